// Follows a recipe: the tree of each form, and the pass that fills it. Also the way back.
#include "engine/column/encode/numbers.h"
#include "engine/column/tree.h"

static i64 block_count(i64 length) { return (length + BLOCK_ROWS - 1) / BLOCK_ROWS; }

// Words hold 64 bits, so the plain values of a wider column are stored in 64 too.
static enum storage word_storage(enum storage target) {
    return target == STORAGE_I128 ? STORAGE_I64 : target;
}

// A plain node for `count` of the source's words, at `values` or written in place.
static struct draft *plain_words(const struct numbers *numbers, i64 count, const void *values) {
    const struct study *study = &numbers->study;
    return draft_plain(numbers->scratch, word_storage(study->target), count, values,
                       word_value(study->target, study->whole.low),
                       word_value(study->target, study->whole.high));
}

static void store_word(const struct numbers *numbers, void *values, i64 row, i64 word) {
    enum storage target = numbers->study.target;
    storage_store(word_storage(target), values, row, word_value(target, word));
}

static struct draft *packed_plane(struct scratch *scratch, i64 length, int width, u64 high) {
    return draft_new(scratch,
                     (struct draft){.encoding = ENCODING_BITPACKED,
                                    .storage = STORAGE_U32,
                                    .length = length,
                                    .width = width,
                                    .high = LESSER(high, (1UL << width) - 1),
                                    .data_bytes = block_count(length) * width * (BLOCK_ROWS / 8)});
}

static u32 *plane_block(const struct draft *plane, i64 start) {
    return plane ? (u32 *)plane->place + start / BLOCK_ROWS * plane->width * BLOCK_LANES : NULL;
}

static struct draft *filled(struct draft *draft, void (*fill)(void *), void *context) {
    draft->fill = fill;
    draft->context = context;
    return draft;
}

static void fill_packed(void *context) {
    struct numbers *numbers = context;
    const struct recipe *recipe = &numbers->recipe;
    const struct divisor divisor = divisor_of(recipe->divisor);
    struct number_cursor cursor = {.source = &numbers->source,
                                   .filter = recipe->filtered ? &numbers->study.filter : NULL};
    i64 patches = 0;
    while (cursor_next(&cursor)) {
        i64 base = recipe->reference;
        if (recipe->form == FORM_FRAMES) {
            base = block_lowest(cursor.words);
            storage_store(recipe->wide_frames ? STORAGE_U64 : STORAGE_U32, numbers->references,
                          cursor.start / BLOCK_ROWS,
                          word_distance(base, recipe->reference) / divisor.value);
        }
        block_pack(cursor.words, base, &divisor, recipe->width,
                   plane_block(numbers->low_plane, cursor.start),
                   plane_block(numbers->high_plane, cursor.start));
        for (int i = 0, left = cursor.exception_count; left; i++) {
            if (!cursor_is_exception(&cursor, i)) continue;
            numbers->patch_rows[patches] = cursor.start + i;
            store_word(numbers, numbers->patch_values, patches++, cursor_raw(&cursor)[i]);
            left--;
        }
    }
}

// The packed differences, which are at most `high`.
static struct draft *draft_planes(struct numbers *numbers, u64 high) {
    struct scratch *scratch = numbers->scratch;
    const i64 length = numbers->source.length;
    const int width = numbers->recipe.width;
    struct draft *draft = numbers->low_plane =
        packed_plane(scratch, length, LESSER(width, 32), high);
    if (width > 32) {
        draft = draft_over(scratch, ENCODING_PLANES, draft);
        draft->second = numbers->high_plane = packed_plane(scratch, length, width - 32, high >> 32);
        draft->storage = STORAGE_U64;
        draft->width = 32;
        draft->high = high;
    }
    return filled(draft, fill_packed, numbers);
}

static struct draft *draft_frames(struct numbers *numbers, const struct profile *profile, u64 low,
                                  u64 high) {
    struct scratch *scratch = numbers->scratch;
    const i64 blocks = block_count(numbers->source.length);
    const enum storage storage = numbers->recipe.wide_frames ? STORAGE_U64 : STORAGE_U32;
    numbers->references = SCRATCH_NEW(scratch, u64, blocks);
    if (!numbers->references) return NULL;
    struct draft *draft =
        draft_over(scratch, ENCODING_FRAMES,
                   draft_planes(numbers, profile->frame_range / numbers->recipe.divisor));
    draft->second = draft_plain(scratch, storage, blocks, numbers->references, low, high);
    draft->storage = storage;
    draft->low = low;
    draft->high = high;
    return draft;
}

static struct draft *draft_patches(struct numbers *numbers, struct draft *first, i64 exceptions) {
    const i64 count = GREATER(exceptions, 1);
    numbers->patch_rows = SCRATCH_NEW(numbers->scratch, i64, count);
    numbers->patch_values = numbers->patch_rows ? SCRATCH_NEW(numbers->scratch, u64, count) : NULL;
    if (!numbers->patch_values) return NULL;
    // A segment that is patched only to match the others has one patch, past its last row.
    numbers->patch_rows[0] = first->length;
    store_word(numbers, numbers->patch_values, 0, numbers->study.whole.low);
    return draft_patched(numbers->scratch, first, numbers->patch_rows,
                         plain_words(numbers, count, numbers->patch_values));
}

static struct draft *draft_packed(struct numbers *numbers) {
    const struct recipe *recipe = &numbers->recipe;
    const struct study *study = &numbers->study;
    const struct profile *profile = recipe->filtered ? &study->filtered : &study->whole;
    const u64 low = word_distance(profile->low, recipe->reference) / recipe->divisor;
    const u64 high = word_distance(profile->high, recipe->reference) / recipe->divisor;
    struct draft *draft = recipe->form == FORM_FRAMES ? draft_frames(numbers, profile, low, high)
                                                      : draft_planes(numbers, high);
    if (!draft) return NULL;
    draft = draft_over(numbers->scratch, ENCODING_AFFINE, draft);
    draft->storage = study->target == STORAGE_F32   ? STORAGE_I32
                     : study->target == STORAGE_F64 ? STORAGE_I64
                                                    : study->target;
    draft->a = (i64)word_value(draft->storage, recipe->reference);
    draft->b = (i64)recipe->divisor;
    draft->low = word_value(draft->storage, profile->low);
    draft->high = word_value(draft->storage, profile->high);
    if (storage_is_float(study->target))
        draft = draft_alp(numbers->scratch, draft, study->filter.alp);
    return recipe->patched ? draft_patches(numbers, draft, profile->exceptions) : draft;
}

static void fill_plain(void *context) {
    const struct numbers *numbers = context;
    const enum storage storage = word_storage(numbers->study.target);
    const i64 value_bytes = storage_bytes(storage);
    struct number_cursor cursor = {.source = &numbers->source};
    while (cursor_next(&cursor)) {
        u64 last[BLOCK_ROWS];
        u8 *place = (u8 *)numbers->low_plane->place + cursor.start * value_bytes;
        block_store(storage, cursor.words, cursor.count == BLOCK_ROWS ? (void *)place : last);
        if (cursor.count < BLOCK_ROWS) memcpy(place, last, (size_t)(cursor.count * value_bytes));
    }
}

static void fill_wide(void *context) {
    const struct numbers *numbers = context;
    const struct number_source *source = &numbers->source;
    i128 *values = numbers->low_plane->place;
    for (i64 row = 0; row < source->length; row++)
        values[row] = !source->valid || source->valid[row]
                          ? storage_load(source->storage, source->values, row)
                          : numbers->low_plane->low;
}

static struct draft *draft_unpacked(struct numbers *numbers) {
    const struct number_source *source = &numbers->source;
    const i64 length = source->length;
    if (source->storage == word_storage(source->target) && source->storage != STORAGE_BOOL &&
        !source->null_count && !source->map && !source->base)
        return plain_words(numbers, length, source->values);
    numbers->low_plane = numbers->study.too_wide
                             ? draft_plain(numbers->scratch, STORAGE_I128, length, NULL,
                                           numbers->statistics.low, numbers->statistics.high)
                             : plain_words(numbers, length, NULL);
    return filled(numbers->low_plane, numbers->study.too_wide ? fill_wide : fill_plain, numbers);
}

static struct draft *draft_steps(const struct numbers *numbers) {
    const struct study *study = &numbers->study;
    const struct profile *whole = &study->whole;
    return draft_sequence(numbers->scratch, word_storage(study->target), study->length,
                          word_value(study->target, whole->rises ? whole->low : whole->high),
                          whole->rises ? (i64)whole->divisor : -(i64)whole->divisor);
}

static struct draft *draft_dictionary(struct numbers *numbers) {
    struct scratch *scratch = numbers->scratch;
    if (!numbers->dictionary && !numbers_collect(numbers)) return NULL;
    if (!numbers->dictionary) return draft_unpacked(numbers);
    const i64 count = numbers->study.distinct;
    void *values = SCRATCH_NEW(scratch, u64, count);
    if (!values) return NULL;
    for (i64 i = 0; i < count; i++) store_word(numbers, values, i, numbers->dictionary[i]);
    struct numbers *codes =
        numbers_new(scratch, &(struct number_source){.storage = STORAGE_U16,
                                                     .target = STORAGE_U32,
                                                     .length = numbers->source.length,
                                                     .values = numbers->codes});
    codes->recipe = (struct recipe){FORM_PACKED, .width = numbers->recipe.width, .divisor = 1};
    return draft_dict(scratch, draft_planes(codes, (u64)count - 1),
                      plain_words(numbers, count, values));
}

static struct draft *draft_runs(const struct numbers *numbers) {
    const i64 count = numbers->study.whole.runs;
    i64 *ends = SCRATCH_NEW(numbers->scratch, i64, count), run = 0;
    void *values = ends ? SCRATCH_NEW(numbers->scratch, u64, count) : NULL;
    if (!values) return NULL;
    store_word(numbers, values, 0, numbers->source.fill); // in case there are no rows
    struct number_cursor cursor = {.source = &numbers->source};
    while (cursor_next(&cursor)) {
        if (cursor.start == 0) store_word(numbers, values, 0, cursor.words[0]);
        for (i64 i = 0, left = block_summarise(cursor.words).changes; left; i++) {
            if (cursor.words[i] == cursor.words[i - 1]) continue;
            ends[run++] = cursor.start + i;
            store_word(numbers, values, run, cursor.words[i]);
            left--;
        }
    }
    ends[run] = numbers->source.length;
    return draft_runend(numbers->scratch, ends, plain_words(numbers, count, values));
}

static struct draft *draft_values(struct numbers *numbers) {
    const struct study *study = &numbers->study;
    switch (numbers->recipe.form) {
    case FORM_CONSTANT:
        return draft_constant(numbers->scratch, study->target, study->length,
                              word_value(study->target, study->whole.low));
    case FORM_SEQUENCE: return draft_steps(numbers);
    case FORM_PLAIN: return draft_unpacked(numbers);
    case FORM_DICT: return draft_dictionary(numbers);
    case FORM_RUNEND: return draft_runs(numbers);
    default: return draft_packed(numbers);
    }
}

struct flags {
    const struct number_source *source;
    struct draft *plane;
};

static void fill_validity(void *context) {
    const struct flags *flags = context;
    for (i64 start = 0; start < flags->source->length; start += BLOCK_ROWS) {
        u8 valid[BLOCK_ROWS];
        source_validity(flags->source, start, valid);
        block_pack_flags(valid, plane_block(flags->plane, start));
    }
}

struct draft *numbers_validity(struct scratch *scratch, const struct number_source *source,
                               enum validity validity) {
    if (validity == VALIDITY_NONE) return NULL;
    if (validity == VALIDITY_ALL_NULL)
        return draft_constant(scratch, STORAGE_BOOL, source->length, 0);
    struct flags *flags = ARENA_NEW(&scratch->arena, struct flags, 1);
    flags->source = arena_copy(&scratch->arena, source, sizeof *source);
    flags->plane = filled(packed_plane(scratch, source->length, 1, 1), fill_validity, flags);
    return draft_add(scratch, STORAGE_BOOL, flags->plane, 0);
}

struct draft *numbers_draft(struct numbers *numbers) {
    struct scratch *scratch = numbers->scratch;
    struct draft *draft = draft_values(numbers);
    if (!draft) return NULL;
    return draft_nullable(scratch, draft_add(scratch, numbers->study.target, draft, 0),
                          numbers_validity(scratch, &numbers->source, numbers->recipe.validity));
}

void *numbers_decode_values(struct scratch *scratch, const struct node *node, int value_bytes) {
    const i64 blocks = block_count(node->field[NODE_LENGTH]);
    u8 *values = scratch_take(scratch, blocks * BLOCK_ROWS * value_bytes);
    for (i64 block = 0; values && block < blocks; block++) {
        u64 words[BLOCK_ROWS] __attribute__((aligned(64)));
        tree_block(node, block, words);
        block_narrow(words, value_bytes, values + block * BLOCK_ROWS * value_bytes);
    }
    return values;
}

bool numbers_decode_validity(struct scratch *scratch, const struct node *root, const u8 **out) {
    *out = NULL;
    if (node_encoding(root) != ENCODING_NULLABLE) return true;
    *out = numbers_decode_values(scratch, node_follow(root, NODE_SECOND), 1);
    return *out != NULL;
}

bool numbers_decode(struct scratch *scratch, const struct node *root, bool is_offsets,
                    struct number_source *out) {
    *out = (struct number_source){.storage = word_storage(node_storage(root)),
                                  .target = node_storage(root),
                                  .length = root->field[NODE_LENGTH],
                                  .is_offsets = is_offsets};
    if (!storage_is_float(out->storage) && out->storage != STORAGE_BOOL && root->low >= 0 &&
        root->high <= I32_MAX)
        out->storage = root->high <= 0xFF ? STORAGE_U8 : STORAGE_U32;
    out->values = numbers_decode_values(scratch, root, storage_bytes(out->storage));
    return out->values && numbers_decode_validity(scratch, root, &out->valid);
}
