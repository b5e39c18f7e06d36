// One value as JSON, for the writers of JSON and of text.
#pragma once

#include "engine/column/array.h"
#include "engine/formats/write/write_buffer.h"

// Where `declared`, the column's type or NULL, has `json`, a document is written as it is and not
// as a string.
void write_value_as(struct write_buffer *out, const struct array *array, int64_t row,
                    const struct type *declared);
static inline void write_value(struct write_buffer *out, const struct array *array, int64_t row) {
    write_value_as(out, array, row, NULL);
}
// The same without quotes, for a value of a fixed width that is not null.
void write_value_bare(struct write_buffer *out, const struct array *array, int64_t row);
// Rows `first` to `end` as JSON lists, each after a comma.
void write_value_rows(struct write_buffer *out, const struct array *columns, int column_count,
                      int64_t first, int64_t end);
// `string` is UTF-8.
void write_value_string(struct write_buffer *out, const char *string);
