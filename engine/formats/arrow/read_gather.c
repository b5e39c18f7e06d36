#include "engine/formats/arrow/read_gather.h"

#include "engine/base/text.h"
#include "engine/column/uuid.h"
#include "engine/formats/arrow/read_convert.h"
#include "engine/formats/bitmap.h"
#include "kernels/ops/ops_json.h"

#include <assert.h>

enum {
    NARROW_DECIMAL_DIGITS = 18,
    VALUE_LIMIT_BYTES = 1 << 30,
    SLACK_BYTES = 2 * SEGMENT_PADDING_BYTES, // a segment's last buffer is rounded up, and padded
    SPARE_STRINGS = 4096
};

// Rows of a level, on their way into the collector at the same depth.
struct gather_stretch {
    const struct level *level;
    int64_t start, count; // `start` includes the level's offset
    const u8 *valid;      // a byte for each of them, or NULL
};

static u8 *values_of(const struct collector *collector) {
    return (u8 *)collector->values.data + ARRAY_HEADROOM_BYTES;
}

static bool has_room(const struct buffer *buffer, int64_t size_bytes) {
    return ARRAY_HEADROOM_BYTES + size_bytes + SLACK_BYTES <= buffer->size_bytes;
}

static enum status reserve(struct gather *gather, struct buffer *buffer, int64_t size_bytes,
                           struct error *error) {
    if (has_room(buffer, size_bytes)) return STATUS_OK;
    size_bytes += ARRAY_HEADROOM_BYTES + SLACK_BYTES;
    struct buffer grown;
    enum status status = pool_acquire(gather->host, GREATER(size_bytes, buffer->size_bytes * 2),
                                      gather->label, &grown, error);
    if (status != STATUS_OK) return status;
    if (buffer->data) memcpy(grown.data, buffer->data, (size_t)buffer->size_bytes);
    buffer_release(buffer);
    *buffer = grown;
    return STATUS_OK;
}

// Room for `count` more rows, and for the rest of a segment so that it need not grow again.
static enum status reserve_rows(struct gather *gather, const struct collector *into,
                                struct buffer *buffer, int64_t count, int row_bytes,
                                struct error *error) {
    int64_t rows = GREATER(into->length + count, gather->expected_rows) + 1;
    return reserve(gather, buffer, rows * row_bytes, error);
}

static bool is_text(const struct collector *collector) {
    return !type_is_nested(collector->type) && collector->storage == STORAGE_STRING;
}

INLINE int64_t offset_at(const struct level *level, int64_t row) {
    return level->storage == STORAGE_I64 ? ((const i64 *)level->offsets)[row]
                                         : ((const i32 *)level->offsets)[row];
}

// Makes room for the validity of `count` more rows, which are valid unless the caller says not.
static enum status add_validity(struct gather *gather, struct collector *into, int64_t count,
                                bool may_be_null, struct error *error) {
    if (!may_be_null && !into->has_nulls) return STATUS_OK;
    enum status status = reserve_rows(gather, into, &into->valid, count, 1, error);
    if (status != STATUS_OK) return status;
    int64_t known = into->has_nulls ? into->length : 0;
    memset((u8 *)into->valid.data + known, 1, (size_t)(into->length + count - known));
    into->has_nulls = true;
    return STATUS_OK;
}

// Makes room for more strings or lists. The offsets always start with 0.
static enum status reserve_offsets(struct gather *gather, struct collector *into, int64_t count,
                                   struct error *error) {
    enum status status =
        into->is_coded
            ? reserve(gather, &into->offsets, (into->string_count + count + 1) * 8, error)
            : reserve_rows(gather, into, &into->offsets, count, 8, error);
    if (status == STATUS_OK) *(i64 *)into->offsets.data = 0;
    return status;
}

static enum status too_large(struct gather *gather, struct error *error) {
    return error_set(error, STATUS_LIMIT_EXCEEDED,
                     "A value of column \"%s\" is larger than the limit of 1 GiB on one string or "
                     "list. Split it over several rows.",
                     gather->label.name);
}

// Room for the strings so far and `count` more, which take `size_bytes` together. The rest of a
// segment is taken to be like them, since growing step by step touches three times the memory.
// The margin also takes their offsets, if the buffer becomes a segment.
static enum status reserve_text(struct gather *gather, struct collector *into, int64_t size_bytes,
                                int64_t count, struct error *error) {
    enum { GUESS_BUDGET_SHARE = 128 };
    if (has_room(&into->values, size_bytes)) return STATUS_OK;
    if (!into->is_coded) {
        int64_t steps = gather->expected_rows / (into->string_count + count + 1) + 1;
        size_bytes =
            GREATER(size_bytes, LESSER((size_bytes + size_bytes / 4) * steps,
                                       pool_limit_bytes(gather->host) / GUESS_BUDGET_SHARE));
    }
    return reserve(gather, &into->values, size_bytes, error);
}

// They go on from offsets[0].
static void copy_offsets(struct gather_stretch span, i64 *restrict offsets) {
    const int64_t shift = offsets[0] - offset_at(span.level, span.start);
    for (int64_t i = 1; i <= span.count; i++)
        offsets[i] = offset_at(span.level, span.start + i) + shift;
}

// Appends to the strings, which are rows or else entries of the dictionary.
static enum status add_strings(struct gather *gather, struct collector *into,
                               struct gather_stretch span, struct error *error) {
    enum status status = reserve_offsets(gather, into, span.count, error);
    if (status != STATUS_OK) return status;
    i64 *offsets = (i64 *)into->offsets.data + into->string_count;
    int64_t first = offset_at(span.level, span.start);
    int64_t size_bytes = offset_at(span.level, span.start + span.count) - first;
    status = reserve_text(gather, into, offsets[0] + size_bytes, span.count, error);
    if (status != STATUS_OK) return status;
    if (size_bytes)
        memcpy(values_of(into) + offsets[0], (const u8 *)span.level->values + first,
               (size_t)size_bytes);
    copy_offsets(span, offsets);
    for (int64_t i = 0; size_bytes > VALUE_LIMIT_BYTES && i < span.count; i++)
        if (offsets[i + 1] - offsets[i] > VALUE_LIMIT_BYTES) return too_large(gather, error);
    into->string_count += span.count;
    return STATUS_OK;
}

INLINE int64_t code_at(struct gather_stretch span, int64_t i) {
    return span.level->child->offset +
           (span.level->storage == STORAGE_I32
                ? ((const i32 *)span.level->values)[span.start + i]
                : (int64_t)storage_load(span.level->storage, span.level->values, span.start + i));
}

// Appends the strings that codes stand for.
static enum status add_decoded(struct gather *gather, struct collector *into,
                               struct gather_stretch span, struct error *error) {
    const struct level *strings = span.level->child;
    enum status status = reserve_offsets(gather, into, span.count, error);
    if (status != STATUS_OK) return status;
    i64 *offsets = (i64 *)into->offsets.data + into->string_count;
    for (int64_t i = 0; i < span.count; i++) {
        offsets[i + 1] = offsets[i];
        if (span.valid && !span.valid[i]) continue;
        int64_t code = code_at(span, i);
        if (strings->validity && !bitmap_at(strings->validity, code))
            ((u8 *)into->valid.data)[into->string_count + i] = 0;
        else
            offsets[i + 1] += offset_at(strings, code + 1) - offset_at(strings, code);
    }
    status = reserve_text(gather, into, offsets[span.count], span.count, error);
    for (int64_t i = 0; status == STATUS_OK && i < span.count; i++)
        if (offsets[i + 1] > offsets[i])
            memcpy(values_of(into) + offsets[i],
                   (const u8 *)strings->values + offset_at(strings, code_at(span, i)),
                   (size_t)(offsets[i + 1] - offsets[i]));
    into->string_count += span.count;
    return status;
}

// The dictionary moves out of the way, so that the rows keep the buffers of earlier segments.
static enum status stop_coding(struct gather *gather, struct collector *into, struct error *error) {
    if (!into->is_coded) return STATUS_OK;
    const size_t offsets_bytes = (size_t)(into->string_count + 1) * sizeof(i64);
    const int64_t text_bytes = ((const i64 *)into->offsets.data)[into->string_count];
    struct buffer moved = {0};
    enum status status = reserve(gather, &moved, (int64_t)offsets_bytes + text_bytes, error);
    if (status != STATUS_OK) return status;
    struct level strings = {
        .storage = STORAGE_I64,
        .values = memcpy((u8 *)moved.data + offsets_bytes, values_of(into), (size_t)text_bytes),
        .offsets = memcpy(moved.data, into->offsets.data, offsets_bytes)};
    struct level codes = {.storage = STORAGE_I32, .values = into->codes.data, .child = &strings};
    into->is_coded = false;
    into->string_count = 0;
    struct gather_stretch all = {&codes, 0, into->length,
                                 into->has_nulls ? into->valid.data : NULL};
    status = add_decoded(gather, into, all, error);
    buffer_release(&moved);
    return status;
}

// Dictionaries are kept unless they have far more strings than there are rows.
static bool can_keep_codes(const struct gather *gather, const struct collector *into,
                           const struct level *codes) {
    const struct level *strings = codes->child;
    if (!gather->is_for_encoder || (into->length && !into->is_coded)) return false;
    int64_t rows = GREATER(into->length + codes->length, gather->expected_rows);
    int64_t most_strings = LESSER(rows + SPARE_STRINGS, I32_MAX);
    return codes->dictionary_id == into->last_dictionary_id ||
           (!strings->validity && strings->length &&
            into->string_count + strings->length <= most_strings);
}

static enum status add_codes(struct gather *gather, struct collector *into,
                             struct gather_stretch span, struct error *error) {
    const struct level *level = span.level, *strings = level->child;
    enum status status = reserve_rows(gather, into, &into->codes, span.count, 4, error);
    into->is_coded = true;
    if (status == STATUS_OK && level->dictionary_id != into->last_dictionary_id) {
        into->last_dictionary_id = level->dictionary_id;
        into->last_dictionary_start = into->string_count;
        status = add_strings(
            gather, into, (struct gather_stretch){strings, strings->offset, strings->length, NULL},
            error);
    }
    if (status != STATUS_OK) return status;
    u32 *codes = (u32 *)into->codes.data + into->length, first = (u32)into->last_dictionary_start;
    const u32 *narrow = (const u32 *)level->values + span.start;
    if (level->storage == STORAGE_I32)
        for (int64_t i = 0; i < span.count; i++) codes[i] = first + narrow[i];
    else
        for (int64_t i = 0; i < span.count; i++)
            codes[i] = first + (u32)storage_load(level->storage, level->values, span.start + i);
    for (int64_t i = 0; span.valid && i < span.count; i++) codes[i] &= -(u32)span.valid[i];
    return STATUS_OK;
}

// False for a null.
static bool string_at(struct gather_stretch span, int64_t i, str *out) {
    if (span.valid && !span.valid[i]) return false;
    bool is_coded = span.level->layout == LAYOUT_CODES;
    const struct level *strings = is_coded ? span.level->child : span.level;
    int64_t row = is_coded ? code_at(span, i) : span.start + i;
    if (is_coded && strings->validity && !bitmap_at(strings->validity, row)) return false;
    int64_t start = offset_at(strings, row), size_bytes = offset_at(strings, row + 1) - start;
    *out = str_of(size_bytes ? (const u8 *)strings->values + start : (const u8 *)"", size_bytes);
    return true;
}

static enum status refuse_string(const struct gather *gather, const struct gather_source *source,
                                 str text, const char *wanted, struct error *error) {
    enum { SHOWN_BYTES = 60 };
    const char *start = (const char *)text.data;
    return error_set(error, STATUS_TYPE_MISMATCH,
                     "%s has the value '%.*s' in column \"%s\", which is not %s. Mend it, or make "
                     "the column a string.",
                     source->title,
                     (int)utf8_valid_bytes(start, (size_t)LESSER(text.length, SHOWN_BYTES)), start,
                     gather->label.name, wanted);
}

static enum status add_uuids(struct gather *gather, struct collector *into,
                             const struct gather_source *source, struct gather_stretch span,
                             struct error *error) {
    if (reserve_offsets(gather, into, span.count, error) != STATUS_OK ||
        reserve_rows(gather, into, &into->values, span.count, UUID_TEXT_BYTES, error) != STATUS_OK)
        return error->status;
    i64 *offsets = (i64 *)into->offsets.data + into->string_count;
    for (int64_t i = 0; i < span.count; i++) {
        str text;
        bool is_valid = string_at(span, i, &text);
        offsets[i + 1] = offsets[i] + (is_valid ? UUID_TEXT_BYTES : 0);
        if (!is_valid)
            ((u8 *)into->valid.data)[into->length + i] = 0;
        else if (!uuid_respell(text, values_of(into) + offsets[i]))
            return refuse_string(gather, source, text, "a UUID", error);
    }
    into->string_count += span.count;
    return STATUS_OK;
}

static enum status add_text(struct gather *gather, struct collector *into,
                            const struct gather_source *source, struct gather_stretch span,
                            struct error *error) {
    if (into->type->meaning == MEANS_UUID) return add_uuids(gather, into, source, span, error);
    str text;
    for (int64_t i = 0; into->type->meaning == MEANS_JSON && i < span.count; i++)
        if (string_at(span, i, &text) && !op_json_is_valid(text))
            return refuse_string(gather, source, text, "JSON", error);
    bool is_coded = span.level->layout == LAYOUT_CODES;
    if (is_coded && can_keep_codes(gather, into, span.level))
        return add_codes(gather, into, span, error);
    enum status status = stop_coding(gather, into, error);
    if (status != STATUS_OK) return status;
    return is_coded ? add_decoded(gather, into, span, error)
                    : add_strings(gather, into, span, error);
}

static enum status widen(struct gather *gather, struct collector *into, struct error *error) {
    enum status status = reserve_rows(gather, into, &into->values, 0, sizeof(i64), error);
    if (status != STATUS_OK) return status;
    for (int64_t row = into->length - 1; row >= 0; row--)
        ((i64 *)values_of(into))[row] = ((const i32 *)values_of(into))[row];
    into->storage = STORAGE_I64;
    into->is_narrowed = false;
    return STATUS_OK;
}

static enum status add_fixed(struct gather *gather, struct collector *into,
                             const struct gather_source *source, struct gather_stretch span,
                             struct error *error) {
    const struct level *level = span.level;
    int row_bytes = storage_bytes(into->storage);
    enum status status = reserve_rows(gather, into, &into->values, span.count, row_bytes, error);
    if (status != STATUS_OK) return status;
    u8 *out = values_of(into) + into->length * row_bytes;
    if (level->layout == LAYOUT_BITS) {
        bitmap_to_flags(level->values, span.start, span.count, out);
        return STATUS_OK;
    }
    struct array from = {.type = source->types[into - gather->collectors],
                         .length = span.count,
                         .valid = span.valid,
                         .storage = level->storage,
                         .values = (const u8 *)level->values +
                                   span.start * storage_bytes(level->storage)};
    if (into->is_narrowed) {
        if (type_equal(from.type, into->type) && convert_narrow(&from, (i32 *)out))
            return STATUS_OK;
        status = widen(gather, into, error);
        return status == STATUS_OK ? add_fixed(gather, into, source, span, error) : status;
    }
    if (convert_values(&from, into->type, into->storage, out)) return STATUS_OK;
    struct arena names = {0};
    error_set(error, STATUS_TYPE_MISMATCH,
              "%s has a value in column \"%s\" (%s) that the table's type %s cannot hold without "
              "loss. Convert the column first, or replace the table.",
              source->title, gather->label.name, type_name(&names, from.type),
              type_name(&names, into->type));
    arena_release(&names);
    return error->status;
}

// The recursion below is bounded by TYPE_DEPTH_LIMIT.
static enum status add_nulls(struct gather *gather, int depth, int64_t count, struct error *error) {
    struct collector *into = &gather->collectors[depth];
    enum status status = add_validity(gather, into, count, true, error);
    if (status != STATUS_OK) return status;
    memset((u8 *)into->valid.data + into->length, 0, (size_t)count);
    if (into->type->kind == TYPE_STRUCT) {
        if (depth + 1 < gather->depth) status = add_nulls(gather, depth + 1, count, error);
    } else if (into->type->kind == TYPE_LIST || (is_text(into) && !into->is_coded)) {
        status = reserve_offsets(gather, into, count, error);
        i64 *offsets = into->offsets.data;
        for (int64_t i = 1; status == STATUS_OK && i <= count; i++)
            offsets[into->length + i] = offsets[into->length];
        into->string_count += count;
    } else {
        struct buffer *values = into->is_coded ? &into->codes : &into->values;
        int row_bytes = into->is_coded ? 4 : storage_bytes(into->storage);
        status = reserve_rows(gather, into, values, count, row_bytes, error);
        if (status == STATUS_OK)
            memset((into->is_coded ? (u8 *)values->data : values_of(into)) +
                       into->length * row_bytes,
                   0, (size_t)(count * row_bytes));
    }
    into->length += count;
    return status;
}

static enum status add_span(struct gather *gather, const struct gather_source *source, int depth,
                            struct gather_stretch span, struct error *error);

// Rows [start, start + count) of the level below `parent`, which may have none.
static enum status add_children(struct gather *gather, const struct gather_source *source,
                                int depth, const struct level *parent, struct gather_stretch rows,
                                struct error *error) {
    if (depth == gather->depth || !rows.count) return STATUS_OK;
    if (depth == source->depth || !parent->child)
        return add_nulls(gather, depth, rows.count, error);
    rows.level = parent->child;
    rows.start += parent->child->offset;
    return add_span(gather, source, depth, rows, error);
}

static enum status add_lists(struct gather *gather, const struct gather_source *source, int depth,
                             struct gather_stretch span, struct error *error) {
    struct collector *into = &gather->collectors[depth];
    enum status status = reserve_offsets(gather, into, span.count, error);
    if (status != STATUS_OK) return status;
    i64 *offsets = (i64 *)into->offsets.data + into->length;
    // Elements go down in stretches, which only a null list that has some interrupts.
    struct gather_stretch elements = {.start = offset_at(span.level, span.start)};
    const int64_t element_count = offset_at(span.level, span.start + span.count) - elements.start;
    if (!span.valid && element_count <= VALUE_LIMIT_BYTES) {
        copy_offsets(span, offsets);
        elements.count = element_count;
        return add_children(gather, source, depth + 1, span.level, elements, error);
    }
    for (int64_t i = 0; status == STATUS_OK && i < span.count; i++) {
        int64_t end = offset_at(span.level, span.start + i + 1);
        int64_t length = end - elements.start - elements.count;
        if (length && span.valid && !span.valid[i]) {
            status = add_children(gather, source, depth + 1, span.level, elements, error);
            elements = (struct gather_stretch){.start = end};
            length = 0;
        }
        if (length > VALUE_LIMIT_BYTES) return too_large(gather, error);
        elements.count += length;
        offsets[i + 1] = offsets[i] + length;
    }
    if (status != STATUS_OK) return status;
    return add_children(gather, source, depth + 1, span.level, elements, error);
}

// On entry, span.valid is that of the struct above.
static enum status add_span(struct gather *gather, const struct gather_source *source, int depth,
                            struct gather_stretch span, struct error *error) {
    struct collector *into = &gather->collectors[depth];
    const struct level *level = span.level;
    if (level->layout == LAYOUT_NULLS) return add_nulls(gather, depth, span.count, error);

    bool may_be_null =
        level->validity || span.valid || (level->layout == LAYOUT_CODES && level->child->validity);
    enum status status = add_validity(gather, into, span.count, may_be_null, error);
    if (status != STATUS_OK) return status;
    if (may_be_null) {
        u8 *valid = (u8 *)into->valid.data + into->length;
        if (level->validity) bitmap_to_flags(level->validity, span.start, span.count, valid);
        for (int64_t i = 0; span.valid && i < span.count; i++) valid[i] &= span.valid[i];
        span.valid = valid;
    }
    if (level->layout == LAYOUT_STRUCT) {
        span.start -= level->offset;
        status = add_children(gather, source, depth + 1, level, span, error);
    } else if (level->layout == LAYOUT_LIST) {
        status = add_lists(gather, source, depth, span, error);
    } else {
        status = is_text(into) ? add_text(gather, into, source, span, error)
                               : add_fixed(gather, into, source, span, error);
    }
    into->length += span.count;
    return status;
}

void gather_start(struct gather *gather, const struct type *const *types, int depth) {
    gather->depth = depth;
    for (int i = 0; i < depth; i++) {
        struct collector *at = &gather->collectors[i];
        *at = (struct collector){.type = types[i],
                                 .storage = type_is_nested(types[i]) ? STORAGE_BOOL
                                                                     : type_storage(types[i]),
                                 .valid = at->valid,
                                 .values = at->values,
                                 .offsets = at->offsets,
                                 .codes = at->codes};
        if (gather->is_for_encoder && at->type->kind == TYPE_DECIMAL &&
            at->type->precision <= NARROW_DECIMAL_DIGITS)
            at->storage = STORAGE_I64;
        at->is_narrowed = gather->is_for_encoder && at->storage == STORAGE_I64;
        if (at->is_narrowed) at->storage = STORAGE_I32;
    }
}

enum status gather_rows(struct gather *gather, const struct gather_source *source,
                        const struct level *batch, int64_t start, int64_t count,
                        struct error *error) {
    assert(count > 0 && start + count <= batch->length);
    return add_span(gather, source, 0,
                    (struct gather_stretch){batch, batch->offset + start, count, NULL}, error);
}

enum status gather_nulls(struct gather *gather, int64_t count, struct error *error) {
    return add_nulls(gather, 0, count, error);
}

enum status gather_repeat(struct gather *gather, const struct array *value, int64_t count,
                          struct error *error) {
    enum { STEP_ROWS = 1024 };
    static const i32 zeros[STEP_ROWS];
    i128 repeated[STEP_ROWS];
    struct level string = {LAYOUT_STRINGS, STORAGE_I64, .length = 1, .values = value->values,
                           .offsets = value->offsets};
    struct level batch = {LAYOUT_CODES,        STORAGE_I32,
                          .length = STEP_ROWS, .values = zeros,
                          .child = &string,    .dictionary_id = (uintptr_t)value | 1UL << 63};
    if (value->storage != STORAGE_STRING) {
        batch =
            (struct level){LAYOUT_FIXED, value->storage, .length = STEP_ROWS, .values = repeated};
        for (int i = 0; i < STEP_ROWS; i++)
            storage_store(value->storage, repeated, i,
                          storage_load(value->storage, value->values, 0));
    }
    struct gather_source source = {"A folder's name", 1, {value->type}};
    enum status status = STATUS_OK;
    for (; status == STATUS_OK && count > 0; count -= STEP_ROWS)
        status = gather_rows(gather, &source, &batch, 0, LESSER(count, STEP_ROWS), error);
    return status;
}

struct array gather_array(struct gather *gather, int depth) {
    static const i128 nothing[2];
    struct collector *from = &gather->collectors[depth];
    struct array made = {.type = from->type,
                         .length = from->length,
                         .valid = from->has_nulls ? from->valid.data : NULL,
                         .storage = from->storage,
                         .values = from->values.data ? values_of(from) : (const u8 *)nothing,
                         .offsets = from->length ? from->offsets.data : (const i64 *)nothing};
    if (from->is_coded) {
        from->dictionary = made;
        from->dictionary.length = from->string_count;
        from->dictionary.valid = NULL;
        made.values = from->codes.data;
        made.storage = STORAGE_I32;
        made.offsets = NULL;
        made.dictionary = &from->dictionary;
    } else if (gather->is_for_encoder) {
        made.holder = &from->values;
    }
    return made;
}

void gather_release(struct gather *gather) {
    for (size_t i = 0; i < COUNT_OF(gather->collectors); i++) {
        struct collector *at = &gather->collectors[i];
        buffer_release(&at->valid);
        buffer_release(&at->values);
        buffer_release(&at->offsets);
        buffer_release(&at->codes);
    }
}
