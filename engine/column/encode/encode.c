// The encoder's first half: each segment on its own.
#include "engine/column/encode/encoder.h"

#include <stdlib.h>

// The samples of all segments together come to about this many words.
enum { VECTOR_SAMPLES = 1 << 14 };

struct encoder *encoder_open(struct pool *host, struct label label, int64_t segment_count) {
    struct encoder *encoder = heap_allocate(sizeof *encoder);
    struct arena *arena = &encoder->arena;
    encoder->host = host;
    encoder->label = label;
    encoder->vector = vector_new(segment_count);
    encoder->pieces = ARENA_NEW(arena, struct encoded_piece, segment_count);
    encoder->studies = ARENA_NEW(arena, struct study, segment_count);
    encoder->recipes = ARENA_NEW(arena, struct recipe, segment_count);
    encoder->dictionaries = ARENA_NEW(arena, struct dictionary, segment_count);
    encoder->segment_count = segment_count;
    encoder->dictionary_limit_bytes = LARGEST_DICTIONARY_BYTES;
    encoder->compressed_from_bytes = I64_MAX;
    encoder->most_samples = (int)LESSER(VECTOR_SAMPLES / GREATER(segment_count, 1) + 1, BLOCK_ROWS);
    for (i64 i = 0; i < segment_count; i++)
        encoder->pieces[i].sample = ARENA_NEW(arena, i64, encoder->most_samples);
    pthread_mutex_init(&encoder->lock, NULL);
    return encoder;
}

void encoder_limit_dictionary(struct encoder *encoder, int64_t size_bytes) {
    encoder->dictionary_limit_bytes = LESSER(size_bytes, LARGEST_DICTIONARY_BYTES);
}

void encoder_compress_from(struct encoder *encoder, int64_t size_bytes) {
    encoder->compressed_from_bytes = size_bytes;
}

void encoder_postpone_dictionary(struct encoder *encoder, int64_t size_bytes) {
    encoder->postponed_limit_bytes = size_bytes;
}

void encoder_hurry(struct encoder *encoder) { encoder->is_hurried = true; }

void encoder_close(struct encoder *encoder) {
    if (!encoder) return;
    for (i64 i = 0; i < encoder->segment_count; i++) {
        segment_release(&encoder->dictionaries[i].strings);
        buffer_release(&encoder->pieces[i].set_rows);
    }
    string_set_close(encoder->set);
    vector_release(encoder->vector);
    pthread_mutex_destroy(&encoder->lock);
    arena_release(&encoder->arena);
    free(encoder);
}

struct scratch encoder_scratch(const struct encoder *encoder, struct error *error) {
    return (struct scratch){.host = encoder->host, .label = encoder->label, .error = error};
}

bool encoder_put_draft(struct encoder *encoder, struct scratch *scratch, i64 segment,
                       struct draft *draft) {
    struct segment *old = &encoder->vector->segments[segment], made;
    if (!draft_write(scratch, draft, &made)) return false;
    made.statistics = old->statistics;
    segment_release(old);
    *old = made;
    return true;
}

void encoder_keep_sample(struct encoder *encoder, i64 segment, const i64 *words, int count) {
    struct encoded_piece *piece = &encoder->pieces[segment];
    piece->sample_count = LESSER(count, encoder->most_samples);
    for (int i = 0; i < piece->sample_count; i++)
        piece->sample[i] = words[i * count / piece->sample_count];
}

static struct numbers *study_numbers(struct encoder *encoder, struct scratch *scratch, i64 segment,
                                     const struct number_source *source, enum content content) {
    struct numbers *numbers = numbers_new(scratch, source);
    struct number_sample sample;
    sample.count = 0;
    if (!numbers_study(numbers, encoder->is_hurried ? NULL : &sample)) return NULL;
    // Room to spare here is little beside the strings, and saves copying them to match widths.
    if (content == CONTENT_STRINGS) recipe_loosen(&numbers->recipe);
    struct encoded_piece *piece = &encoder->pieces[segment];
    piece->content = content;
    piece->has_values = !source_is_all_null(&numbers->source);
    piece->written = numbers->recipe;
    encoder_keep_sample(encoder, segment, sample.words, sample.count);
    encoder->studies[segment] = numbers->study;
    encoder->recipes[segment] = numbers->recipe;
    numbers->statistics.is_tight = piece->has_values && !numbers->statistics.may_be_nan;
    encoder->vector->segments[segment].statistics = numbers->statistics;
    return numbers;
}

bool encoder_put_numbers(struct encoder *encoder, struct scratch *scratch, i64 segment,
                         const struct number_source *source, enum content content) {
    struct numbers *numbers = study_numbers(encoder, scratch, segment, source, content);
    return numbers && encoder_put_draft(encoder, scratch, segment, numbers_draft(numbers));
}

static bool put_uncoded(struct encoder *encoder, struct scratch *scratch, i64 segment,
                        const struct array *strings) {
    strings = strings_expand(scratch, strings);
    if (!strings) return false;
    struct number_source source = strings_offsets(strings);
    struct numbers *offsets = study_numbers(encoder, scratch, segment, &source, CONTENT_STRINGS);
    if (!offsets) return false;
    bool has_nulls = array_has_nulls(strings);
    struct draft *draft = strings_draft(scratch, strings, numbers_draft(offsets), has_nulls);
    if (!draft) return false;
    encoder->vector->segments[segment].statistics =
        (struct statistics){.may_be_null = has_nulls, .low = draft->low, .high = draft->high};
    return encoder_put_draft(encoder, scratch, segment, draft);
}

static bool put_in_set(struct encoder *encoder, struct scratch *scratch, i64 segment,
                       const struct array *strings, const u32 *numbers) {
    struct encoded_piece *piece = &encoder->pieces[segment];
    const size_t length = (size_t)strings->length;
    piece->has_nulls = array_has_nulls(strings);
    if (pool_acquire(encoder->host, (i64)(length * (sizeof *numbers + piece->has_nulls)) + 1,
                     encoder->set->label, &piece->set_rows, scratch->error) != STATUS_OK)
        return false;
    memcpy(piece->set_rows.data, numbers, length * sizeof *numbers);
    if (piece->has_nulls) memcpy((u32 *)piece->set_rows.data + length, strings->valid, length);
    piece->content = CONTENT_IN_SET;
    segment_release(&encoder->dictionaries[segment].strings);
    segment_release(&encoder->vector->segments[segment]);
    encoder->vector->segments[segment].length = (i64)length;
    return true;
}

// Strings that come as codes are coded faster than they are written out.
static bool may_postpone(const struct encoder *encoder, const struct array *strings) {
    return !strings->dictionary && strings->length &&
           strings->offsets[strings->length] - strings->offsets[0] <
               encoder->postponed_limit_bytes / encoder->segment_count;
}

static struct coding coding_of(struct encoder *encoder, const struct array *strings,
                               enum coding_rule rule) {
    pthread_mutex_lock(&encoder->lock);
    if (!encoder->set) encoder->set = string_set_open(encoder->host, encoder->label);
    pthread_mutex_unlock(&encoder->lock);
    // Once the column is to have a dictionary, a poor estimate of its size does not undo that.
    const bool insists = rule != CODING_IF_REPEATED;
    return (struct coding){insists, encoder->set,
                           insists ? LARGEST_DICTIONARY_BYTES : encoder->dictionary_limit_bytes,
                           .only_set = rule == CODING_IN_SET,
                           .avoids_set = !insists && may_postpone(encoder, strings)};
}

bool encoder_put_strings(struct encoder *encoder, struct scratch *scratch, i64 segment,
                         const struct array *strings, enum coding_rule rule) {
    struct sketch sketch = {0};
    struct coded_strings coded = {0};
    if (rule != CODING_NEVER &&
        !strings_code(scratch, strings, coding_of(encoder, strings, rule), &sketch, &coded))
        return false;
    pthread_mutex_lock(&encoder->lock);
    sketch_merge(&encoder->sketch, &sketch);
    pthread_mutex_unlock(&encoder->lock);
    if (coded.set_numbers) return put_in_set(encoder, scratch, segment, strings, coded.set_numbers);
    // Those that the set would not take stay as they were.
    if (rule == CODING_IN_SET) return true;
    if (!coded.dictionary) return put_uncoded(encoder, scratch, segment, strings);

    struct segment *dictionary = &encoder->dictionaries[segment].strings;
    if (!draft_write(scratch, coded.dictionary, dictionary)) return false;
    dictionary->statistics.low = coded.dictionary->low;
    dictionary->statistics.high = coded.dictionary->high;
    return encoder_put_numbers(encoder, scratch, segment, &coded.codes, CONTENT_CODES);
}

static struct array slice_rows(const struct array *array, i64 start, i64 length) {
    struct array slice = *array;
    slice.length = length;
    if (slice.valid) slice.valid += start;
    if (slice.offsets && !slice.dictionary)
        slice.offsets += start;
    else if (slice.values)
        slice.values = (const u8 *)slice.values +
                       start * storage_bytes(slice.dictionary ? STORAGE_I32 : slice.storage);
    return slice;
}

// The rows of the array that holds a part.
static struct array find_part(const struct array *array, int part) {
    i64 start = 0, length = array->length;
    const struct type *type = array->type;
    while (part > 0) {
        if (type->kind == TYPE_LIST && length) {
            length = array->offsets[start + length] - array->offsets[start];
            start = array->offsets[start];
        }
        int field = 0;
        for (part--; part >= type_part_count(type->fields[field].type); field++)
            part -= type_part_count(type->fields[field].type);
        array = &array->children[field];
        type = type->fields[field].type;
    }
    struct array slice = slice_rows(array, length ? start : 0, length);
    slice.type = type;
    return slice;
}

static bool nulls_are_empty(const struct array *lists) {
    bool are_empty = true;
    for (i64 row = 0; lists->valid && row < lists->length; row++)
        are_empty &= lists->valid[row] || lists->offsets[row] == lists->offsets[row + 1];
    return are_empty;
}

static bool add_part(struct encoder *encoder, struct scratch *scratch, i64 segment,
                     const struct array *part) {
    if (part->type->kind == TYPE_LIST) {
        struct number_source offsets = strings_offsets(part);
        offsets.valid = part->valid;
        i64 shortest;
        offsets_bound_lengths(part->offsets, part->length, &shortest,
                              &encoder->pieces[segment].longest_list);
        if (!encoder_put_numbers(encoder, scratch, segment, &offsets, CONTENT_OFFSETS))
            return false;
        encoder->vector->segments[segment].statistics.nulls_are_empty = nulls_are_empty(part);
        return true;
    }
    if (part->type->kind != TYPE_STRUCT && type_storage(part->type) == STORAGE_STRING)
        return encoder_put_strings(encoder, scratch, segment, part,
                                   encoder->is_hurried ? CODING_NEVER : CODING_IF_REPEATED);
    struct number_source source;
    return numbers_source(scratch, part, &source) &&
           encoder_put_numbers(encoder, scratch, segment, &source, CONTENT_VALUES);
}

enum status encoder_add(struct encoder *encoder, int64_t segment, const struct array *column,
                        int part, struct error *error) {
    struct scratch scratch = encoder_scratch(encoder, error);
    struct array rows = find_part(column, part);
    scratch.holder = column->holder;
    return scratch_end(&scratch, add_part(encoder, &scratch, segment, &rows));
}

void encoder_prefetch(struct encoder *encoder, int64_t segment, struct pool *device) {
    const enum content content = encoder->pieces[segment].content;
    if (content == CONTENT_VALUES || content == CONTENT_CODES)
        residency_prefetch(device, &encoder->vector->segments[segment].bytes);
}
