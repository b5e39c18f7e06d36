// Rows as JSON objects: one a line, or as one array.
#include "engine/formats/write/write.h"
#include "engine/formats/write/write_shares.h"
#include "engine/formats/write/write_value.h"

#include <stdlib.h>

struct object_writer {
    struct write_shares shares;
    bool is_array, has_rows;
    const struct field *columns;
    // What comes before each column's value, such as `,"name":`, and where that starts.
    struct write_buffer keys;
    size_t *key_starts;
};

static void format_rows(const struct writer *writer, struct write_buffer *out,
                        const struct array *columns, int64_t first, int64_t end) {
    const struct object_writer *objects = (const struct object_writer *)writer;
    const size_t *starts = objects->key_starts;
    for (int64_t row = first; row < end; row++) {
        if (objects->is_array) write_buffer_string(out, ",");
        write_buffer_string(out, "{");
        for (int i = 0; i < objects->shares.column_count; i++) {
            write_buffer_append(out, objects->keys.data + starts[i], starts[i + 1] - starts[i]);
            write_value_as(out, &columns[i], row,
                           objects->is_array ? NULL : objects->columns[i].type);
        }
        write_buffer_string(out, "}");
        if (!objects->is_array) write_buffer_string(out, "\n");
    }
}

static enum status begin(struct writer *writer, const char *name, const struct field *columns,
                         int column_count, struct error *error) {
    (void)name;
    struct object_writer *objects = (struct object_writer *)writer;
    objects->columns = columns;
    objects->shares.column_count = column_count;
    objects->key_starts = heap_allocate(((size_t)column_count + 1) * sizeof(size_t));
    for (int i = 0; i < column_count; i++) {
        if (i) write_buffer_string(&objects->keys, ",");
        write_value_string(&objects->keys, columns[i].name);
        write_buffer_string(&objects->keys, ":");
        objects->key_starts[i + 1] = objects->keys.size_bytes;
    }
    return write_buffer_check(&objects->keys, error);
}

static enum status rows(struct writer *writer, const struct array *columns, int64_t *position,
                        int64_t length, struct error *error) {
    struct object_writer *objects = (struct object_writer *)writer;
    struct write_buffer *out = objects->shares.out;
    size_t start = out->size_bytes;
    enum status status = write_shares_rows(writer, columns, position, length, error);
    // In place of the first row's comma.
    if (status == STATUS_OK && objects->is_array && !objects->has_rows) out->data[start] = '[';
    objects->has_rows = true;
    return status;
}

static enum status end(struct writer *writer, struct error *error) {
    struct object_writer *objects = (struct object_writer *)writer;
    if (objects->is_array)
        write_buffer_string(objects->shares.out, objects->has_rows ? "]\n" : "[]\n");
    return write_buffer_check(objects->shares.out, error);
}

static void close_writer(struct writer *writer) {
    struct object_writer *objects = (struct object_writer *)writer;
    write_shares_release(&objects->shares);
    write_buffer_release(&objects->keys);
    free(objects->key_starts);
    free(objects);
}

struct writer *writer_open_objects(struct write_buffer *out, struct workers *workers,
                                   bool is_array) {
    struct object_writer *objects = heap_allocate(sizeof *objects);
    *objects = (struct object_writer){
        .shares = {{begin, rows, end, NULL, close_writer, write_shares_apart},
                   out,
                   workers,
                   .format = format_rows},
        .is_array = is_array,
        .keys = {.host = out->host, .label = out->label}};
    return &objects->shares.writer;
}
