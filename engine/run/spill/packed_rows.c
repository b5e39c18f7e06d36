// A block is its number of rows, and then each array, before its children: whether it has validity,
// and its validity, offsets and values. Strings keep their bytes. All else is words, which are
// written as the least of them, a width, and each one's distance from the least in so many bytes.
#include "engine/run/spill/packed_rows.h"

#include "engine/catalog/temporary.h"
#include "engine/run/host_admission.h"

// A distance is loaded and stored as a whole word, so there must be room for one after the last.
enum { WORD = sizeof(int64_t) };

// Integers of `size_bytes`, one in each value of an array. A value of 16 bytes has two.
struct words {
    int64_t count;
    int size_bytes, stride_bytes;
};

// Calls a function with the size and the stride as constants, so that its loops are tight.
#define FOR_STRIDE(stride_bytes, function, count, ...)                                             \
    ((stride_bytes) == 1   ? function((struct words){count, 1, 1}, __VA_ARGS__)                    \
     : (stride_bytes) == 2 ? function((struct words){count, 2, 2}, __VA_ARGS__)                    \
     : (stride_bytes) == 4 ? function((struct words){count, 4, 4}, __VA_ARGS__)                    \
     : (stride_bytes) == 8 ? function((struct words){count, 8, 8}, __VA_ARGS__)                    \
                           : function((struct words){count, 8, 16}, __VA_ARGS__))

INLINE int64_t load_word(const u8 *from, int size_bytes) {
    u64 word = 0;
    int unused_bits = 8 * (WORD - size_bytes);
    memcpy(&word, from, (size_t)size_bytes);
    return (int64_t)(word << unused_bits) >> unused_bits;
}

struct packer {
    struct row_buffer *to;
    struct error *error;
};

static bool put_bytes(struct packer packer, const void *bytes, int64_t size_bytes) {
    u8 *to = row_buffer_more_packed(packer.to, size_bytes, packer.error);
    if (to) memcpy(to, bytes, (size_t)size_bytes);
    return to;
}

INLINE bool put_words(struct words words, struct packer packer, const u8 *from) {
    int64_t low = I64_MAX, high = I64_MIN;
    for (int64_t i = 0; i < words.count; i++) {
        int64_t word = load_word(from + i * words.stride_bytes, words.size_bytes);
        low = LESSER(low, word), high = GREATER(high, word);
    }
    int width = high > low ? WORD - __builtin_clzll((u64)high - (u64)low) / 8 : 0;
    u8 *to = row_buffer_more_packed(packer.to, WORD + 1 + words.count * width, packer.error);
    if (!to) return false;
    to = mempcpy(to, &low, WORD);
    *to++ = (u8)width;
    for (int64_t i = 0; width && i < words.count; i++, to += width) {
        u64 distance = (u64)load_word(from + i * words.stride_bytes, words.size_bytes) - (u64)low;
        memcpy(to, &distance, WORD);
    }
    return true;
}

static bool put_values(struct packer packer, const void *values, int value_bytes, int64_t start,
                       int64_t stop) {
    for (int at = 0; at < value_bytes; at += WORD)
        if (!FOR_STRIDE(value_bytes, put_words, stop - start, packer,
                        (const u8 *)values + start * value_bytes + at))
            return false;
    return true;
}

static bool put_arrays(struct packer packer, const struct array *arrays, int count, int64_t start,
                       int64_t stop) {
    for (const struct array *array = arrays; array < arrays + count && start < stop; array++) {
        bool has_valid = array->valid;
        int64_t first = array->offsets ? array->offsets[start] : start,
                end = array->offsets ? array->offsets[stop] : stop;
        if (!put_bytes(packer, &has_valid, 1) ||
            (has_valid && !put_values(packer, array->valid, 1, start, stop)) ||
            (array->offsets && !put_values(packer, array->offsets, WORD, start, stop + 1)) ||
            !(array->children
                  ? put_arrays(packer, array->children, array->type->field_count, first, end)
              : array->offsets
                  ? put_bytes(packer, (const u8 *)array->values + first, end - first)
                  : put_values(packer, array->values, storage_bytes(array->storage), start, stop)))
            return false;
    }
    return true;
}

enum status packed_rows_add(struct row_buffer *to, const struct row_buffer *from, int64_t start,
                            int64_t stop, struct error *error) {
    struct packer packer = {to, error};
    int64_t rows = stop - start;
    return !rows || (put_bytes(packer, &rows, WORD) &&
                     put_arrays(packer, from->columns, from->column_count, start, stop))
               ? STATUS_OK
               : error->status;
}

// A block of no rows ends them.
enum status packed_rows_write(const struct row_buffer *from, struct spill_space *space,
                              struct table *table, bool to_disk, struct error *error) {
    struct buffer bytes;
    enum status status =
        pool_acquire(space->host, from->packed_bytes + WORD, space->label, &bytes, error);
    if (status != STATUS_OK) return status;
    memset(mempcpy(bytes.data, from->packed.data, (size_t)from->packed_bytes), 0, WORD);
    return temporary_add_packed(table, &bytes, from->rows, to_disk, error);
}

struct unpacker {
    struct row_buffer *to;
    const u8 *next;
    struct error *error;
};

static const u8 *take_bytes(struct unpacker *unpacker, int64_t size_bytes) {
    unpacker->next += size_bytes;
    return unpacker->next - size_bytes;
}

static int64_t take_word(struct unpacker *unpacker) {
    return load_word(take_bytes(unpacker, WORD), WORD);
}

// Takes the width and the distances, and adds those to `low`.
INLINE void take_words(struct words words, struct unpacker *unpacker, int64_t low, u8 *to) {
    int width = *unpacker->next;
    const u8 *from = unpacker->next + 1;
    u64 mask = width ? ~0UL >> 8 * (WORD - width) : 0;
    for (int64_t i = 0; i < words.count; i++, from += width) {
        u64 word = ((u64)load_word(from, WORD) & mask) + (u64)low;
        memcpy(to + i * words.stride_bytes, &word, (size_t)words.size_bytes);
    }
    unpacker->next = from;
}

static void take_values(struct unpacker *unpacker, u8 *to, int value_bytes, int64_t count) {
    for (int at = 0; at < value_bytes; at += WORD)
        FOR_STRIDE(value_bytes, take_words, count, unpacker, take_word(unpacker), to + at);
}

static bool take_arrays(struct unpacker *unpacker, struct array *arrays,
                        struct row_buffer_memory *memory, int count, int64_t rows) {
    const struct row_buffer *to = unpacker->to;
    struct error *error = unpacker->error;
    for (struct array *array = arrays; array < arrays + count && rows; array++, memory++) {
        bool has_valid = *unpacker->next++;
        if (has_valid || array->valid) {
            u8 *valid = row_buffer_more_valid(to, array, memory, rows, error);
            if (!valid) return false;
            if (has_valid) take_values(unpacker, valid, 1, rows);
        }
        int64_t first = array->length, length = rows;
        if (array->offsets) {
            int64_t *offsets = row_buffer_more_offsets(to, array, memory, rows, error);
            if (!offsets) return false;
            take_word(unpacker); // where they began in the buffer that they were packed from
            take_words((struct words){rows + 1, WORD, WORD}, unpacker, first = *offsets,
                       (u8 *)offsets);
            length = offsets[rows] - first;
        }
        array->length += rows;
        if (array->children) {
            if (!take_arrays(unpacker, (struct array *)array->children, memory->children,
                             array->type->field_count, length))
                return false;
            continue;
        }
        u8 *values = row_buffer_more_values(to, array, memory, first, length, error);
        if (!values) return false;
        if (array->offsets)
            memcpy(values, take_bytes(unpacker, length), (size_t)length);
        else
            take_values(unpacker, values, storage_bytes(array->storage), rows);
    }
    return true;
}

// The segments are soon read and released, so they get no more than the quickest encoding.
static enum status end_segment(struct query *query, struct table *table, struct row_buffer *buffer,
                               struct error *error) {
    struct plain_segment segment = {table, buffer->rows, buffer->columns, .is_hurried = true};
    bool to_disk;
    enum status status = watch_check(&query->watch, error);
    if (status == STATUS_OK)
        status = host_choose_tier(query->entrant, &query->space, row_buffer_bytes(buffer), &to_disk,
                                  error);
    if (status == STATUS_OK) status = temporary_append(&segment, 1, to_disk, error);
    row_buffer_clear(buffer, true);
    return status;
}

static enum status take_extent(struct query *query, struct table *table, struct unpacker unpacker,
                               int64_t segment_bytes) {
    struct row_buffer *buffer = unpacker.to;
    enum status status = STATUS_OK;
    for (int64_t rows; status == STATUS_OK && (rows = take_word(&unpacker));) {
        buffer->rows += rows;
        if (!take_arrays(&unpacker, buffer->columns, buffer->memory, buffer->column_count, rows))
            return unpacker.error->status;
        if (row_buffer_bytes(buffer) >= segment_bytes || buffer->rows >= SEGMENT_ROWS / 2)
            status = end_segment(query, table, buffer, unpacker.error);
    }
    return status;
}

enum status packed_rows_unpack(struct query *query, struct table *table, int64_t segment_bytes,
                               struct error *error) {
    struct row_buffer *buffer =
        row_buffer_open(query->space.host, query->space.label, table->columns, table->column_count);
    enum status status = STATUS_OK;
    while (status == STATUS_OK && temporary_has_packed(table)) {
        struct extent *extents;
        int count = temporary_take_packed(table, &extents);
        for (int i = 0; i < count && status == STATUS_OK; i++)
            if ((status = extent_check(&extents[i], error)) == STATUS_OK)
                status = take_extent(
                    query, table, (struct unpacker){buffer, extents[i].data, error}, segment_bytes);
        extents_release(extents, count);
    }
    if (status == STATUS_OK && buffer->rows) status = end_segment(query, table, buffer, error);
    row_buffer_close(buffer);
    return status;
}
