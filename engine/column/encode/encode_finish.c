// The encoder's second half: what can be decided only once every segment is known.
#include "engine/column/encode/encoder.h"
#include "engine/column/strings/dictionary_merge.h"

enum {
    // Coded strings are written out to match the other segments unless that makes them far larger.
    EXPANSION_LIMIT = 8,
    EXPANSION_ALLOWANCE_BYTES = 4 << 20,
    // Merging a set of this many strings with other dictionaries costs less than a pass over a
    // segment.
    SMALL_SET_STRINGS = 1 << 15,
};

struct finish;
typedef bool segment_step(struct finish *finish, struct scratch *scratch, i64 segment);

struct finish {
    struct encoder *encoder;
    struct workers *workers;
    const struct watch *watch;
    struct scratch scratch;
    segment_step *step;
    u32 **maps;             // from each segment's codes to the vector's
    struct recipe *recipes; // that the segments are to follow
    bool nullable;
};

static enum status run_step(void *context, int64_t segment, struct error *error) {
    struct finish *finish = context;
    if (watch_check(finish->watch, error) != STATUS_OK) return error->status;
    struct scratch scratch = encoder_scratch(finish->encoder, error);
    return scratch_end(&scratch, finish->step(finish, &scratch, segment));
}

static bool each_segment(struct finish *finish, segment_step *step) {
    finish->step = step;
    return workers_run(finish->workers, finish->encoder->segment_count, run_step, finish,
                       finish->scratch.error) == STATUS_OK;
}

static const struct node *root_of(const struct finish *finish, i64 segment) {
    return segment_root(&finish->encoder->vector->segments[segment]);
}

static i64 count_content(const struct encoder *encoder, enum content content) {
    i64 count = 0;
    for (i64 i = 0; i < encoder->segment_count; i++) count += encoder->pieces[i].content == content;
    return count;
}

static bool code_strings(struct finish *finish, struct scratch *scratch, i64 segment) {
    struct array strings;
    return finish->encoder->pieces[segment].content != CONTENT_STRINGS ||
           (strings_decode(scratch, root_of(finish, segment), &strings) &&
            encoder_put_strings(finish->encoder, scratch, segment, &strings, CODING_ALWAYS));
}

static bool translate_codes(struct finish *finish, struct scratch *scratch, i64 segment) {
    struct encoder *encoder = finish->encoder;
    const u32 *map = finish->maps[segment];
    const i64 last = (i64)encoder->vector->segments[segment].statistics.high;
    segment_release(&encoder->dictionaries[segment].strings);
    // The map rises, so it changes nothing if it leaves the segment's last code alone.
    if (!map || map[last] == last) return true;
    struct number_source codes;
    if (!numbers_decode(scratch, root_of(finish, segment), false, &codes)) return false;
    codes.map = map;
    return encoder_put_numbers(encoder, scratch, segment, &codes, CONTENT_CODES);
}

static bool is_same_bytes(const struct dictionary *a, const struct dictionary *b) {
    return a->strings.bytes.host.data == b->strings.bytes.host.data;
}

// Gives the vector one dictionary, unless that would be too large.
static bool merge_dictionaries(struct finish *finish) {
    struct encoder *encoder = finish->encoder;
    struct arena *arena = &finish->scratch.arena;
    struct dictionary *inputs = ARENA_NEW(arena, struct dictionary, encoder->segment_count);
    i64 *input_of = ARENA_NEW(arena, i64, encoder->segment_count), count = 0, first = 0;
    for (i64 i = 0; i < encoder->segment_count; i++) {
        // Segments with only nulls have no strings to give, and a new one's code 0 suits any
        // dictionary.
        if (!encoder->pieces[i].has_values && !encoder->pieces[i].shares_dictionary) continue;
        if (!count) first = i;
        if (!count || !is_same_bytes(&inputs[count - 1], &encoder->dictionaries[i]))
            inputs[count++] = encoder->dictionaries[i];
        input_of[i] = count - 1;
    }
    u32 **maps = ARENA_NEW(arena, u32 *, encoder->segment_count);
    struct segment merged = {0}, *own = &encoder->dictionaries[first].strings;
    if (count > 1 && !dictionary_merge(&finish->scratch, finish->workers, finish->watch, inputs,
                                       count, maps, &merged))
        return false;
    // If it holds every string, the first stays, and with it any copy that the device has.
    if (count <= 1 || merged.length == own->length) {
        segment_release(&merged);
        merged = *own;
        *own = (struct segment){0};
    }
    if (!merged.length) return true;
    encoder->vector->dictionary = ARENA_NEW(&encoder->vector->arena, struct dictionary, 1);
    encoder->vector->dictionary->strings = merged;

    finish->maps = ARENA_NEW(arena, u32 *, encoder->segment_count);
    for (i64 i = 0; i < encoder->segment_count; i++)
        if (encoder->pieces[i].has_values) finish->maps[i] = maps[input_of[i]];
    return each_segment(finish, translate_codes);
}

// Leaves the codes as they are, over the segment's own dictionary.
static bool keep_own_dictionary(struct finish *finish, struct scratch *scratch, i64 segment) {
    struct encoder *encoder = finish->encoder;
    const struct segment *strings = &encoder->dictionaries[segment].strings;
    struct segment *rows = &encoder->vector->segments[segment];
    struct draft *codes = draft_cut(scratch, segment_root(rows), 0, rows->length);
    struct draft *values =
        codes ? draft_cut(scratch, segment_root(strings), 0, strings->length) : NULL;
    if (!values) return false;
    encoder->pieces[segment].content = CONTENT_SETTLED;
    rows->statistics = (struct statistics){
        .may_be_null = rows->statistics.may_be_null, .low = values->low, .high = values->high};
    return encoder_put_draft(encoder, scratch, segment, draft_dict(scratch, codes, values));
}

// A segment that has codes into a dictionary, which goes in *entries.
static bool decode_coded(struct finish *finish, struct scratch *scratch, i64 segment,
                         struct array *entries, struct array *out) {
    const struct node *root = root_of(finish, segment);
    *out = (struct array){.length = root->field[NODE_LENGTH], .dictionary = entries};
    out->values = numbers_decode_values(scratch, root, sizeof(i32));
    return out->values && numbers_decode_validity(scratch, root, &out->valid) &&
           strings_decode(scratch, segment_root(&finish->encoder->dictionaries[segment].strings),
                          entries);
}

// This spares merging a segment's few strings with the set's many, which would copy those again.
static bool move_to_set(struct finish *finish, struct scratch *scratch, i64 segment) {
    const struct encoded_piece *piece = &finish->encoder->pieces[segment];
    struct array entries, strings;
    return piece->content != CONTENT_CODES || piece->shares_dictionary || !piece->has_values ||
           (decode_coded(finish, scratch, segment, &entries, &strings) &&
            encoder_put_strings(finish->encoder, scratch, segment, &strings, CODING_IN_SET));
}

static bool uncode_strings(struct finish *finish, struct scratch *scratch, i64 segment) {
    struct encoder *encoder = finish->encoder;
    if (encoder->pieces[segment].content != CONTENT_CODES) return true;
    struct dictionary *dictionary = &encoder->dictionaries[segment];
    struct array entries, strings;
    if (!decode_coded(finish, scratch, segment, &entries, &strings)) return false;
    const i32 *codes = strings.values;
    i64 size_bytes = 0;
    for (i64 row = 0; row < strings.length; row++)
        size_bytes += dictionary_string(dictionary, codes[row]).length;
    i64 coded_bytes = dictionary->strings.bytes.host.size_bytes + strings.length * 2;
    bool succeeded = size_bytes > EXPANSION_LIMIT * coded_bytes + EXPANSION_ALLOWANCE_BYTES &&
                             !encoder->vector->is_compressed
                         ? keep_own_dictionary(finish, scratch, segment)
                         : encoder_put_strings(encoder, scratch, segment, &strings, CODING_NEVER);
    segment_release(&dictionary->strings);
    return succeeded;
}

static bool deserves_dictionary(const struct encoder *encoder, i64 distinct, i64 rows) {
    const struct string_set *set = encoder->set;
    i64 held_strings = set ? set->count : 0, held_bytes = set ? set->size_bytes : 0;
    for (i64 i = 0; i < encoder->segment_count; i++) {
        const enum content content = encoder->pieces[i].content;
        const struct segment *segment = content == CONTENT_CODES ? &encoder->dictionaries[i].strings
                                                                 : &encoder->vector->segments[i];
        if (content == CONTENT_IN_SET) continue;
        held_strings += segment->length;
        held_bytes += segment->bytes.host.size_bytes;
    }
    const f64 expected_bytes = (f64)held_bytes / (f64)held_strings * (f64)distinct;
    return strings_repeat(distinct, rows) && distinct <= MOST_DISTINCT_STRINGS &&
           expected_bytes < (f64)encoder->dictionary_limit_bytes &&
           !count_content(encoder, CONTENT_SETTLED) && !encoder->vector->is_compressed;
}

// Whether most rows have no codes yet, and writing the others out takes little.
static bool postpones_dictionary(const struct encoder *encoder) {
    i64 plain_bytes = 0, coded_bytes = 0;
    for (i64 i = 0; i < encoder->segment_count; i++) {
        const struct segment *rows = &encoder->vector->segments[i];
        if (encoder->pieces[i].content == CONTENT_IN_SET) return false;
        if (encoder->pieces[i].content == CONTENT_STRINGS)
            plain_bytes += rows->bytes.host.size_bytes;
        else
            coded_bytes += rows->length * (i64)encoder->dictionaries[i].strings.statistics.high;
    }
    return coded_bytes <= EXPANSION_ALLOWANCE_BYTES && plain_bytes > coded_bytes &&
           plain_bytes <= encoder->postponed_limit_bytes;
}

static bool compress_strings(struct finish *finish, struct scratch *scratch, i64 segment) {
    return encoder_compress(finish->encoder, scratch, segment);
}

static bool settle_strings(struct finish *finish) {
    struct encoder *encoder = finish->encoder;
    const i64 distinct = sketch_estimate(&encoder->sketch);
    i64 rows = 0;
    for (i64 i = 0; i < encoder->segment_count; i++) rows += encoder->vector->segments[i].length;
    bool is_coded = deserves_dictionary(encoder, distinct, rows);
    encoder->vector->is_provisional = is_coded && postpones_dictionary(encoder);
    is_coded &= !encoder->vector->is_provisional;
    if (is_coded && !each_segment(finish, code_strings)) return false;
    is_coded &= !count_content(encoder, CONTENT_STRINGS);
    if (count_content(encoder, CONTENT_IN_SET)) {
        if (is_coded && encoder->set->count > SMALL_SET_STRINGS &&
            !each_segment(finish, move_to_set))
            return false;
        is_coded &= encoder->set->size_bytes <= LARGEST_DICTIONARY_BYTES;
        if (!encoder_empty_set(encoder, finish->workers, finish->watch, is_coded,
                               finish->scratch.error))
            return false;
    }
    if (is_coded && !merge_dictionaries(finish)) return false;
    const struct dictionary *dictionary = encoder->vector->dictionary;
    encoder->vector->distinct_estimate =
        dictionary ? dictionary->strings.length : LESSER(distinct, rows);
    if (dictionary) return true;
    if (!each_segment(finish, uncode_strings)) return false;
    if (encoder->vector->is_provisional) return true;
    return encoder_choose_symbols(encoder, &finish->scratch) &&
           (!encoder->vector->is_compressed || each_segment(finish, compress_strings));
}

static bool follow_recipe(struct finish *finish, struct scratch *scratch, i64 segment) {
    struct encoder *encoder = finish->encoder;
    const enum content content = encoder->pieces[segment].content;
    const struct node *root = root_of(finish, segment);
    if (recipe_equal(&finish->recipes[segment], &encoder->pieces[segment].written) &&
        (content != CONTENT_STRINGS ||
         finish->nullable == (node_encoding(root) == ENCODING_NULLABLE)))
        return true;
    struct array strings;
    struct number_source source;
    if (content == CONTENT_STRINGS) {
        if (!strings_decode(scratch, root, &strings)) return false;
        source = strings_offsets(&strings);
    } else if (!numbers_decode(scratch, root, content == CONTENT_OFFSETS, &source)) {
        return false;
    }
    struct numbers *numbers = numbers_new(scratch, &source);
    numbers->study = encoder->studies[segment];
    numbers->recipe = encoder->pieces[segment].written = finish->recipes[segment];
    if (!encoder->pieces[segment].has_values) numbers->source.fill = numbers->study.whole.low;
    struct draft *draft = numbers_draft(numbers);
    if (content == CONTENT_STRINGS)
        draft = strings_draft(scratch, &strings, draft, finish->nullable);
    return encoder_put_draft(encoder, scratch, segment, draft);
}

static bool unify_shapes(struct finish *finish) {
    struct encoder *encoder = finish->encoder;
    const i64 count = encoder->segment_count;
    if (count_content(encoder, CONTENT_SETTLED)) return true;
    finish->recipes =
        arena_copy(&finish->scratch.arena, encoder->recipes, (size_t)count * sizeof(struct recipe));
    recipes_unify(encoder->studies, finish->recipes, count,
                  encoder->pieces[0].content == CONTENT_STRINGS);
    for (i64 i = 0; i < count; i++)
        finish->nullable |= encoder->vector->segments[i].statistics.may_be_null;
    return each_segment(finish, follow_recipe);
}

static void sum_up_statistics(const struct encoder *encoder) {
    struct vector *vector = encoder->vector;
    bool has_values = false, may_be_null = false;
    for (i64 i = 0; i < vector->segment_count; i++) {
        const struct statistics *statistics = &vector->segments[i].statistics;
        may_be_null |= statistics->may_be_null;
        vector->longest_list = GREATER(vector->longest_list, encoder->pieces[i].longest_list);
        if (!encoder->pieces[i].has_values) continue;
        if (has_values)
            statistics_merge(&vector->statistics, statistics);
        else
            vector->statistics = *statistics;
        has_values = true;
    }
    vector->statistics.may_be_null = may_be_null;
    vector->statistics.rising &= !may_be_null;
    vector->statistics.is_tight = vector->statistics.nulls_are_empty = false;
    // Any bounds are true of a segment without values, and these widen no sum over segments.
    for (i64 i = 0; i < vector->segment_count; i++)
        if (!encoder->pieces[i].has_values) vector->segments[i].statistics = vector->statistics;
}

static i64 estimate_distinct_numbers(struct finish *finish) {
    const struct encoder *encoder = finish->encoder;
    const struct statistics *statistics = &encoder->vector->statistics;
    i64 *words =
        ARENA_NEW(&finish->scratch.arena, i64, encoder->segment_count * encoder->most_samples);
    i64 count = 0, rows = 0, at_most = 0;
    u64 divisor = 0;
    for (i64 i = 0, last = -1; i < encoder->segment_count; i++) {
        const struct encoded_piece *piece = &encoder->pieces[i];
        const struct study *study = &encoder->studies[i];
        if (!piece->has_values) continue;
        memcpy(words + count, piece->sample, (size_t)piece->sample_count * sizeof *words);
        count += piece->sample_count;
        rows += study->length - study->null_count;
        at_most += study->distinct;
        divisor = greatest_common_divisor(divisor, study->too_wide ? 1 : study->whole.divisor);
        if (last >= 0)
            divisor = greatest_common_divisor(
                divisor, word_distance(study->whole.low, encoder->studies[last].whole.low));
        last = i;
    }
    if (!rows || statistics->rising) return rows;
    u128 steps = ((u128)statistics->high - (u128)statistics->low) / GREATER(divisor, 1);
    if (!storage_is_float(encoder->studies[0].target) && steps < (u128)at_most)
        at_most = (i64)steps + 1;
    i64 estimate = count ? sample_estimate_distinct(words, count, rows) : rows;
    return LESSER(estimate, at_most);
}

enum status encoder_finish(struct encoder *encoder, struct workers *workers,
                           const struct watch *watch, struct vector **out, struct error *error) {
    struct finish finish = {encoder, workers, watch, .scratch = encoder_scratch(encoder, error)};
    const bool is_strings =
        count_content(encoder, CONTENT_CODES) || count_content(encoder, CONTENT_STRINGS) ||
        count_content(encoder, CONTENT_SETTLED) || count_content(encoder, CONTENT_IN_SET);
    *out = NULL;
    if (encoder->segment_count &&
        ((is_strings && !encoder->is_hurried && !settle_strings(&finish)) ||
         !unify_shapes(&finish)))
        return scratch_end(&finish.scratch, false);
    sum_up_statistics(encoder);
    if (!is_strings) encoder->vector->distinct_estimate = estimate_distinct_numbers(&finish);
    if (encoder->keeps_notes) encoder_write_notes(encoder);
    vector_complete(encoder->vector);
    *out = encoder->vector;
    encoder->vector = NULL;
    return scratch_end(&finish.scratch, true);
}
