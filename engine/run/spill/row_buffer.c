#include "engine/run/spill/row_buffer.h"

#include "kernels/ops/ops_core.h"

#include <stdlib.h>

// Readers of plain values may load a word past the last, and a short string is copied with more.
enum { SLACK_BYTES = 48, FIRST_BYTES = 256 };

static bool has_offsets(const struct type *type) {
    return type->kind == TYPE_LIST ||
           (type->kind != TYPE_STRUCT && type_storage(type) == STORAGE_STRING);
}

static void open_array(struct arena *arena, const struct type *type, struct array *array,
                       struct row_buffer_memory *memory) {
    struct array *children = ARENA_NEW(arena, struct array, type->field_count);
    memory->children = ARENA_NEW(arena, struct row_buffer_memory, type->field_count);
    *array = (struct array){type, .children = type_is_nested(type) ? children : NULL};
    for (int i = 0; i < type->field_count; i++)
        open_array(arena, type->fields[i].type, &children[i], &memory->children[i]);
}

static void clear_array(struct array *array, struct row_buffer_memory *memory, bool keeps_memory) {
    static const int64_t nothing[2] = {0};
    const struct type *type = array->type;
    *array = (struct array){type, .offsets = has_offsets(type) ? nothing : NULL,
                            .children = array->children};
    if (!type_is_nested(type)) array->storage = type_storage(type), array->values = nothing;
    for (int i = 0; i < type->field_count; i++)
        clear_array((struct array *)&array->children[i], &memory->children[i], keeps_memory);
    if (keeps_memory) return;
    buffer_release(&memory->valid);
    buffer_release(&memory->values);
    buffer_release(&memory->offsets);
}

void row_buffer_clear(struct row_buffer *row_buffer, bool keeps_memory) {
    row_buffer->rows = row_buffer->packed_bytes = 0;
    if (!keeps_memory) buffer_release(&row_buffer->packed);
    for (int i = 0; i < row_buffer->column_count; i++)
        clear_array(&row_buffer->columns[i], &row_buffer->memory[i], keeps_memory);
}

struct row_buffer *row_buffer_open(struct pool *host, struct label label,
                                   const struct field *columns, int column_count) {
    struct row_buffer *row_buffer = heap_allocate(sizeof *row_buffer);
    *row_buffer = (struct row_buffer){.host = host, .label = label, .column_count = column_count};
    row_buffer->columns = ARENA_NEW(&row_buffer->arena, struct array, column_count);
    row_buffer->memory = ARENA_NEW(&row_buffer->arena, struct row_buffer_memory, column_count);
    for (int i = 0; i < column_count; i++)
        open_array(&row_buffer->arena, columns[i].type, &row_buffer->columns[i],
                   &row_buffer->memory[i]);
    row_buffer_clear(row_buffer, false);
    return row_buffer;
}

void row_buffer_close(struct row_buffer *row_buffer) {
    if (!row_buffer) return;
    row_buffer_clear(row_buffer, false);
    arena_release(&row_buffer->arena);
    free(row_buffer);
}

struct appender {
    const struct row_buffer *row_buffer;
    struct error *error;
};

// Returns the place after the used bytes; NULL, with the error set, if the budget has no room.
static void *extend(struct appender appender, struct buffer *buffer, int64_t used_bytes,
                    int64_t more_bytes) {
    int64_t size_bytes = used_bytes + more_bytes + SLACK_BYTES;
    if (size_bytes > buffer->size_bytes) {
        struct buffer larger;
        size_bytes = GREATER(size_bytes, GREATER(used_bytes + used_bytes / 2, FIRST_BYTES));
        if (pool_acquire(appender.row_buffer->host, size_bytes, appender.row_buffer->label, &larger,
                         appender.error) != STATUS_OK)
            return NULL;
        if (buffer->data) memcpy(larger.data, buffer->data, (size_t)used_bytes);
        buffer_release(buffer);
        *buffer = larger;
    }
    return (u8 *)buffer->data + used_bytes;
}

u8 *row_buffer_more_packed(struct row_buffer *row_buffer, int64_t size_bytes, struct error *error) {
    u8 *place = extend((struct appender){row_buffer, error}, &row_buffer->packed,
                       row_buffer->packed_bytes, size_bytes);
    if (place) row_buffer->packed_bytes += size_bytes;
    return place;
}

u8 *row_buffer_more_valid(const struct row_buffer *row_buffer, struct array *array,
                          struct row_buffer_memory *memory, int64_t rows, struct error *error) {
    u8 *valid = extend((struct appender){row_buffer, error}, &memory->valid, array->length, rows);
    if (!valid) return NULL;
    if (!array->valid) memset(memory->valid.data, 1, (size_t)array->length);
    array->valid = memory->valid.data;
    return memset(valid, 1, (size_t)rows);
}

int64_t *row_buffer_more_offsets(const struct row_buffer *row_buffer, struct array *array,
                                 struct row_buffer_memory *memory, int64_t rows,
                                 struct error *error) {
    enum { WORD = sizeof(int64_t) };
    int64_t end = array->offsets[array->length];
    int64_t *offsets = extend((struct appender){row_buffer, error}, &memory->offsets,
                              array->length * WORD, (rows + 1) * WORD);
    if (!offsets) return NULL;
    array->offsets = memory->offsets.data;
    *offsets = end;
    return offsets;
}

u8 *row_buffer_more_values(const struct row_buffer *row_buffer, struct array *array,
                           struct row_buffer_memory *memory, int64_t used, int64_t count,
                           struct error *error) {
    int value_bytes = storage_bytes(array->storage) ?: 1;
    u8 *values = extend((struct appender){row_buffer, error}, &memory->values, used * value_bytes,
                        count * value_bytes);
    if (values) array->values = memory->values.data;
    return values;
}

static void copy_fixed(u8 *to, const u8 *from, size_t value_bytes, struct selection rows) {
#define COPY_LISTED(size_bytes)                                                                    \
    for (int64_t i = 0; i < rows.count; i++)                                                       \
    memcpy(to + (size_t)i * (size_bytes), from + (size_t)rows.listed[i] * (size_bytes), size_bytes)
    if (!rows.listed)
        memcpy(to, from + (size_t)rows.first * value_bytes, (size_t)rows.count * value_bytes);
    else if (value_bytes == 1)
        COPY_LISTED(1);
    else if (value_bytes == 2)
        COPY_LISTED(2);
    else if (value_bytes == 4)
        COPY_LISTED(4);
    else if (value_bytes == 8)
        COPY_LISTED(8);
    else if (value_bytes == 16)
        COPY_LISTED(16);
    else
        COPY_LISTED(value_bytes);
#undef COPY_LISTED
}

static bool append_valid(struct appender appender, struct array *to,
                         struct row_buffer_memory *memory, const struct array *from,
                         struct selection rows) {
    if (!to->valid && !from->valid) return true;
    u8 *valid = row_buffer_more_valid(appender.row_buffer, to, memory, rows.count, appender.error);
    if (valid && from->valid) copy_fixed(valid, from->valid, 1, rows);
    return valid;
}

static bool append_offsets(struct appender appender, struct array *to,
                           struct row_buffer_memory *memory, const struct array *from,
                           struct selection rows) {
    int64_t *offsets =
        row_buffer_more_offsets(appender.row_buffer, to, memory, rows.count, appender.error);
    if (!offsets) return false;
    for (int64_t i = 0; i < rows.count; i++) {
        const int64_t *bounds = &from->offsets[selection_row(rows, i)];
        offsets[i + 1] = offsets[i] + bounds[1] - bounds[0];
    }
    return true;
}

// What lies between the offsets of some neighbouring rows.
static struct selection inside(const struct array *array, int64_t first, int64_t count) {
    return (struct selection){NULL, array->offsets[first],
                              array->offsets[first + count] - array->offsets[first]};
}

static bool append_array(struct appender appender, struct array *to,
                         struct row_buffer_memory *memory, const struct array *from,
                         struct selection rows);

// The bytes of strings whose offsets have been appended.
static bool append_bytes(struct appender appender, struct array *to,
                         struct row_buffer_memory *memory, const struct array *from,
                         struct selection rows) {
    const int64_t *offsets = to->offsets + to->length;
    if (!row_buffer_more_values(appender.row_buffer, to, memory, offsets[0],
                                offsets[rows.count] - offsets[0], appender.error))
        return false;
    u8 *bytes = memory->values.data;
    if (!rows.listed)
        copy_fixed(bytes + offsets[0], from->values, 1, inside(from, rows.first, rows.count));
    const int64_t *starts = from->offsets, last_start = starts[from->length] - SLACK_BYTES;
    for (int64_t i = 0; rows.listed && i < rows.count; i++) {
        int64_t start = starts[rows.listed[i]], size_bytes = offsets[i + 1] - offsets[i];
        // One copy of a fixed size is much quicker than a call.
        if (size_bytes <= SLACK_BYTES && start <= last_start)
            memcpy(bytes + offsets[i], (const u8 *)from->values + start, SLACK_BYTES);
        else
            memcpy(bytes + offsets[i], (const u8 *)from->values + start, (size_t)size_bytes);
    }
    return true;
}

// Likewise the elements of lists.
static bool append_elements(struct appender appender, struct array *to,
                            struct row_buffer_memory *memory, const struct array *from,
                            struct selection rows) {
    for (int64_t i = 0, step = rows.listed ? 1 : rows.count; i < rows.count; i += step)
        if (!append_array(appender, (struct array *)to->children, memory->children, from->children,
                          inside(from, selection_row(rows, i), step)))
            return false;
    return true;
}

static bool append_array(struct appender appender, struct array *to,
                         struct row_buffer_memory *memory, const struct array *from,
                         struct selection rows) {
    if (!rows.count) return true;
    if (!append_valid(appender, to, memory, from, rows)) return false;
    if (has_offsets(to->type)) {
        if (!append_offsets(appender, to, memory, from, rows) ||
            !(to->type->kind == TYPE_LIST ? append_elements : append_bytes)(appender, to, memory,
                                                                            from, rows))
            return false;
    } else if (to->type->kind == TYPE_STRUCT) {
        for (int i = 0; i < to->type->field_count; i++)
            if (!append_array(appender, (struct array *)&to->children[i], &memory->children[i],
                              &from->children[i], rows))
                return false;
    } else {
        u8 *values = row_buffer_more_values(appender.row_buffer, to, memory, to->length, rows.count,
                                            appender.error);
        if (!values) return false;
        copy_fixed(values, from->values, (size_t)storage_bytes(to->storage), rows);
    }
    to->length += rows.count;
    return true;
}

enum status row_buffer_append(struct row_buffer *row_buffer, int column, const struct array *from,
                              struct selection rows, struct error *error) {
    return append_array((struct appender){row_buffer, error}, &row_buffer->columns[column],
                        &row_buffer->memory[column], from, rows)
               ? STATUS_OK
               : error->status;
}

int64_t row_buffer_bytes(const struct row_buffer *row_buffer) {
    return row_buffer->packed_bytes
               ?: arrays_bytes(row_buffer->columns, row_buffer->column_count, 0, row_buffer->rows);
}

int64_t arrays_bytes(const struct array *columns, int count, int64_t start, int64_t stop) {
    int64_t size_bytes = 0;
    for (const struct array *array = columns; array < columns + count && start < stop; array++) {
        const struct type *type = array->type;
        if (array->valid) size_bytes += stop - start;
        if (has_offsets(type)) size_bytes += (stop - start) * (int64_t)sizeof(int64_t);
        if (type->kind == TYPE_STRUCT)
            size_bytes += arrays_bytes(array->children, type->field_count, start, stop);
        else if (type->kind == TYPE_LIST)
            size_bytes +=
                arrays_bytes(array->children, 1, array->offsets[start], array->offsets[stop]);
        else if (has_offsets(type))
            size_bytes += array->offsets[stop] - array->offsets[start];
        else
            size_bytes += (stop - start) * storage_bytes(array->storage);
    }
    return size_bytes;
}

static str string_at(const struct array *array, int64_t row) {
    return str_of((const u8 *)array->values + array->offsets[row],
                  array->offsets[row + 1] - array->offsets[row]);
}

int64_t array_rank(const struct array *array, int64_t row) {
    if (array->storage == STORAGE_STRING) return op_str_rank(string_at(array, row), 0);
    if (storage_is_float(array->storage)) return op_rank_f64(array_float_at(array, row));
    i128 value = storage_load(array->storage, array->values, row);
    return (int64_t)LESSER(GREATER(value, I64_MIN), I64_MAX);
}

int arrays_compare(const struct array *a, int64_t i, const struct array *b, int64_t j) {
    bool is_null = array_is_null(a, i), other_is_null = array_is_null(b, j);
    if (is_null || other_is_null) return is_null - other_is_null;
    if (a->storage == STORAGE_STRING) return text_compare(string_at(a, i), string_at(b, j));
    if (storage_is_float(a->storage)) {
        f64 x = array_float_at(a, i), y = array_float_at(b, j);
        return isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : (x > y) - (x < y);
    }
    i128 x = storage_load(a->storage, a->values, i), y = storage_load(b->storage, b->values, j);
    return (x > y) - (x < y);
}
