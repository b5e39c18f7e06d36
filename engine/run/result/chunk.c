#include "engine/run/result/chunk.h"

#include <stdlib.h>

enum { BATCH_ROWS = 1 << 16, BATCH_STRING_BYTES = 8 << 20, UNBUDGETED_BYTES = 4096 };

struct buffer_list {
    struct arena *arena;
    int *buffers;
    int count;
};

static void list_stored(struct buffer_list *list, const struct stored *stored) {
    if (stored->elements) {
        ARENA_PUSH(list->arena, list->buffers, list->count) = stored->elements->buffer;
        list_stored(list, stored->elements->columns);
    }
    for (int i = 0; stored->fields && i < stored->type->field_count; i++)
        list_stored(list, &stored->fields[i]);
}

static struct buffer_list list_buffers(struct execution *execution,
                                       const struct output_plan *output) {
    struct buffer_list list = {.arena = &execution->staging};
    ARENA_PUSH(list.arena, list.buffers, list.count) = output->relation->buffer;
    if (output->strings) ARENA_PUSH(list.arena, list.buffers, list.count) = output->strings;
    for (int i = 0; i < output->relation->column_count; i++)
        list_stored(&list, &output->relation->columns[i]);
    return list;
}

// A heap is one column, so only its used start matters.
static int64_t copied_bytes(struct execution *execution, int buffer) {
    const struct buffer_plan *plan = &execution->physical->buffers[buffer];
    int64_t size_bytes = execution->buffers[buffer].buffer.size_bytes;
    return execution->physical->capacities[plan->capacity].is_bytes
               ? LESSER(size_bytes, sizes_buffer_bytes(&execution->sizes, buffer))
               : size_bytes;
}

int64_t chunk_bytes(struct execution *execution, const struct output_plan *output) {
    struct buffer_list list = list_buffers(execution, output);
    int64_t size_bytes = 0;
    for (int i = 0; i < list.count; i++) size_bytes += copied_bytes(execution, list.buffers[i]);
    return size_bytes;
}

int64_t chunk_used_bytes(struct execution *execution, const struct output_plan *output) {
    struct buffer_list list = list_buffers(execution, output);
    int64_t size_bytes = 0;
    for (int i = 0; i < list.count; i++)
        size_bytes += LESSER(execution->buffers[list.buffers[i]].buffer.size_bytes,
                             sizes_buffer_bytes(&execution->sizes, list.buffers[i]));
    return size_bytes;
}

// Takes a buffer of about this size out of a chunk, or else frees that one's room for another.
static struct buffer take_spent(struct chunk *spent, int place, int64_t size_bytes) {
    struct buffer taken = {0},
                  *old = place < spent->copy_count ? &spent->copies[place].bytes : &taken;
    if (old->allocation && old->size_bytes >= size_bytes &&
        old->size_bytes <= size_bytes + size_bytes / 8) {
        taken = *old;
        *old = (struct buffer){0};
    } else if (old->allocation) {
        buffer_release(old);
    }
    return taken;
}

enum status chunk_download(struct execution *execution, const struct output_plan *output,
                           struct chunk *chunk, struct chunk *spent, struct error *error) {
    struct engine *engine = execution->engine;
    struct buffer_list list = list_buffers(execution, output);
    struct label label = {admission_owner(execution->entrant), "result", "result"};
    chunk->copies = heap_allocate(sizeof *chunk->copies * (size_t)list.count);
    for (int i = 0; i < list.count; i++) {
        const struct placed_buffer *placed = &execution->buffers[list.buffers[i]];
        struct host_copy *copy = &chunk->copies[chunk->copy_count++];
        *copy = (struct host_copy){list.buffers[i], .column_rows = placed->column_rows,
                                   .device_address = placed->buffer.data};
        int64_t size_bytes = copied_bytes(execution, copy->buffer);
        if (!size_bytes) continue;
        copy->bytes = take_spent(spent, i, size_bytes);
        if (!copy->bytes.data &&
            pool_acquire(engine->host_pool, size_bytes, label, &copy->bytes, error) != STATUS_OK)
            return error->status;
        engine->device->download(execution_stream(execution), copy->bytes.data, placed->buffer.data,
                                 size_bytes);
    }
    return STATUS_OK;
}

int64_t chunk_held_bytes(const struct chunk *chunk) {
    int64_t size_bytes = 0;
    for (int i = 0; i < chunk->copy_count; i++) size_bytes += chunk->copies[i].bytes.size_bytes;
    return size_bytes;
}

enum status chunk_keep(struct chunk *chunk, struct spill_space *space, bool to_disk,
                       struct error *error) {
    enum status status = STATUS_OK;
    for (int i = 0; i < chunk->copy_count && status == STATUS_OK; i++) {
        struct host_copy *copy = &chunk->copies[i];
        status = extent_make(space, &copy->bytes, to_disk, NULL, &copy->kept, error);
        copy->bytes = (struct buffer){(void *)copy->kept.data, .size_bytes = copy->kept.size_bytes};
    }
    return status;
}

void chunk_release(struct chunk *chunk) {
    for (int i = 0; i < chunk->copy_count; i++) {
        buffer_release(&chunk->copies[i].bytes);
        extent_release(&chunk->copies[i].kept);
    }
    free(chunk->copies);
    *chunk = (struct chunk){0};
}

void batch_memory_release(struct batch_memory *memory) {
    for (int i = 0; i < memory->buffer_count; i++) buffer_release(&memory->buffers[i]);
    arena_release(&memory->arena);
    memory->buffer_count = 0;
}

struct chunk_reader {
    const struct chunk *chunk;
    const struct host_copy *strings;
    struct batch_memory *memory;
    struct error *error;
};

// NULL, with the reader's error set, if the budget has no room.
static void *allocate(struct chunk_reader *reader, int64_t size_bytes) {
    struct batch_memory *memory = reader->memory;
    if (size_bytes <= UNBUDGETED_BYTES) return arena_allocate(&memory->arena, (size_t)size_bytes);
    struct buffer *buffer = &ARENA_PUSH(&memory->arena, memory->buffers, memory->buffer_count);
    return pool_acquire(memory->host, size_bytes, memory->label, buffer, reader->error) == STATUS_OK
               ? buffer->data
               : NULL;
}

static const struct host_copy *copy_of(const struct chunk *chunk, int buffer) {
    for (int i = 0; i < chunk->copy_count; i++)
        if (chunk->copies[i].buffer == buffer) return &chunk->copies[i];
    return NULL;
}

static const void *column_of(const struct chunk_reader *reader, struct buffer_column column) {
    const struct host_copy *copy = copy_of(reader->chunk, column.buffer);
    return (const u8 *)copy->bytes.data + column.offset * copy->column_rows;
}

static const void *read_fixed(struct chunk_reader *reader, struct buffer_column column,
                              size_t value_bytes, struct selection rows) {
    const u8 *values = column_of(reader, column);
    if (!rows.listed) return values + (size_t)rows.first * value_bytes;
    u8 *gathered = allocate(reader, rows.count * (int64_t)value_bytes);
    for (int64_t i = 0; gathered && i < rows.count; i++)
        memcpy(gathered + (size_t)i * value_bytes, values + (size_t)rows.listed[i] * value_bytes,
               value_bytes);
    return gathered;
}

// Where a column's strings lie: in a dictionary, or in the copy of the device's heap.
struct string_source {
    const void *values;
    const u32 *code_offsets; // NULL without a dictionary
    const u8 *bytes, *end, *device_address;
};

static struct string_source strings_of(const struct chunk_reader *reader,
                                       const struct stored *stored) {
    const void *values = column_of(reader, stored->data);
    if (stored->coded) {
        const struct dictionary *dictionary = stored->coded->dictionary;
        const u32 *offsets = dictionary_offsets(dictionary);
        const u8 *bytes = dictionary_bytes(dictionary);
        return (struct string_source){values, offsets, bytes,
                                      .end = bytes + offsets[dictionary->strings.length]};
    }
    const struct host_copy *heap = reader->strings;
    if (!heap || !heap->bytes.data) return (struct string_source){.values = values};
    const u8 *bytes = heap->bytes.data;
    return (struct string_source){values, NULL, bytes, bytes + heap->bytes.size_bytes,
                                  heap->device_address};
}

static inline str string_at(const struct string_source *strings, int64_t row) {
    if (strings->code_offsets) {
        const u32 *offset = strings->code_offsets + ((const i32 *)strings->values)[row];
        return str_of(strings->bytes + offset[0], offset[1] - offset[0]);
    }
    str text = ((const str *)strings->values)[row];
    return text.length ? str_of(strings->bytes + (text.data - strings->device_address), text.length)
                       : text;
}

static int64_t longest_coded(const struct stored *stored) {
    return (int64_t)stored->coded->dictionary->shape->node.high;
}

enum { SHORT_BYTES = 32 }; // one copy of a fixed size is much quicker than a call

// Codes of short strings take one pass, since room for the longest is little. A segment's padding
// covers what is read past the last.
static bool read_short_codes(struct chunk_reader *reader, const struct stored *stored,
                             struct selection rows, int64_t *offsets, struct array *out) {
    _Static_assert((int)SEGMENT_PADDING_BYTES >= SHORT_BYTES, "");
    const struct string_source strings = strings_of(reader, stored);
    const u8 *valid = out->valid;
    u8 *bytes = allocate(reader, rows.count * longest_coded(stored) + SHORT_BYTES);
    for (int64_t i = 0, total = 0; bytes && i < rows.count; i++) {
        const u32 mask = -(u32)(!valid || valid[i]);
        const u32 *offset =
            strings.code_offsets + (((const u32 *)strings.values)[selection_row(rows, i)] & mask);
        memcpy(bytes + total, strings.bytes + offset[0], SHORT_BYTES);
        offsets[i + 1] = total += (offset[1] - offset[0]) & mask;
    }
    return (out->values = bytes);
}

static bool read_strings(struct chunk_reader *reader, const struct stored *stored,
                         struct selection rows, struct array *out) {
    const struct string_source strings = strings_of(reader, stored);
    const u8 *valid = out->valid;
    int64_t *offsets = allocate(reader, (rows.count + 1) * (int64_t)sizeof(int64_t)), total = 0;
    if (!offsets) return false;
    offsets[0] = 0;
    out->offsets = offsets;
    if (stored->coded && longest_coded(stored) <= SHORT_BYTES)
        return read_short_codes(reader, stored, rows, offsets, out);
    for (int64_t i = 0; i < rows.count; i++)
        offsets[i + 1] = total +=
            !valid || valid[i] ? string_at(&strings, selection_row(rows, i)).length : 0;
    u8 *bytes = allocate(reader, total + SHORT_BYTES);
    for (int64_t i = 0; bytes && i < rows.count; i++) {
        if (offsets[i + 1] == offsets[i]) continue;
        str text = string_at(&strings, selection_row(rows, i));
        if (text.length <= SHORT_BYTES && strings.end - text.data >= SHORT_BYTES)
            memcpy(bytes + offsets[i], text.data, SHORT_BYTES);
        else
            memcpy(bytes + offsets[i], text.data, (size_t)text.length);
    }
    return (out->values = bytes);
}

static bool read_array(struct chunk_reader *reader, const struct stored *stored,
                       struct selection rows, struct array *out);

static bool read_lists(struct chunk_reader *reader, const struct stored *stored,
                       struct selection rows, struct array *out) {
    const i32 *starts = column_of(reader, stored->data),
              *lengths = column_of(reader, stored->length);
    int64_t *offsets = allocate(reader, (rows.count + 1) * (int64_t)sizeof(int64_t));
    if (!offsets) return false;
    offsets[0] = 0;
    for (int64_t i = 0; i < rows.count; i++)
        offsets[i + 1] =
            offsets[i] + (!out->valid || out->valid[i] ? lengths[selection_row(rows, i)] : 0);
    int32_t *listed = allocate(reader, offsets[rows.count] * (int64_t)sizeof(int32_t));
    if (!listed) return false;
    for (int64_t i = 0; i < rows.count; i++)
        for (int64_t at = offsets[i]; at < offsets[i + 1]; at++)
            listed[at] = (int32_t)(starts[selection_row(rows, i)] + at - offsets[i]);
    struct array *elements = ARENA_NEW(&reader->memory->arena, struct array, 1);
    out->offsets = offsets;
    out->children = elements;
    return read_array(reader, stored->elements->columns,
                      (struct selection){listed, 0, offsets[rows.count]}, elements);
}

static bool read_array(struct chunk_reader *reader, const struct stored *stored,
                       struct selection rows, struct array *out) {
    const struct type *type = stored->type;
    *out = (struct array){type, .length = rows.count};
    if (stored->is_nullable && !(out->valid = read_fixed(reader, stored->valid, 1, rows)))
        return false;
    if (type->kind == TYPE_LIST) return read_lists(reader, stored, rows, out);
    if (type->kind == TYPE_STRUCT) {
        struct array *fields = ARENA_NEW(&reader->memory->arena, struct array, type->field_count);
        out->children = fields;
        for (int i = 0; i < type->field_count; i++)
            if (!read_array(reader, &stored->fields[i], rows, &fields[i])) return false;
        return true;
    }
    out->storage = type_storage(type);
    if (out->storage == STORAGE_STRING) return read_strings(reader, stored, rows, out);
    return (out->values =
                read_fixed(reader, stored->data, (size_t)storage_bytes(out->storage), rows));
}

// Codes can stand for strings of any length, which the batch's size did not count.
static int64_t batch_rows(const struct relation *relation, int64_t most) {
    int64_t row_bytes = 1;
    for (int i = 0; i < relation->column_count; i++)
        if (relation->columns[i].coded) row_bytes += longest_coded(&relation->columns[i]) + 8;
    return LESSER(most, GREATER(LESSER(BATCH_STRING_BYTES / row_bytes, BATCH_ROWS), 1));
}

enum status chunk_read(const struct chunk *chunk, const struct output_plan *output, int64_t first,
                       int64_t most_rows, struct batch_memory *memory, struct batch *out,
                       struct error *error) {
    for (int i = 0; !first && i < chunk->copy_count; i++)
        if (extent_check(&chunk->copies[i].kept, error) != STATUS_OK) return error->status;
    const struct relation *relation = output->relation;
    struct chunk_reader reader = {chunk, copy_of(chunk, output->strings), memory, error};
    struct selection rows = {NULL, first,
                             batch_rows(relation, LESSER(chunk->rows - first, most_rows))};
    struct array *columns = ARENA_NEW(&memory->arena, struct array, relation->column_count);
    for (int i = 0; i < relation->column_count; i++)
        if (!read_array(&reader, &relation->columns[i], rows, &columns[i])) return error->status;
    *out = (struct batch){rows.count, columns};
    return STATUS_OK;
}
