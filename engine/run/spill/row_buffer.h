// Rows on the host as plain arrays that grow, in memory of the host's budget. Different columns may
// be appended to at once.
#pragma once

#include "engine/column/array.h"
#include "engine/memory/pool.h"

struct row_buffer {
    struct pool *host;
    struct label label;
    struct arena arena;
    int64_t rows; // kept by whoever appends
    int column_count;
    struct array *columns; // valid until the next append
    struct row_buffer_memory *memory;
};

struct row_buffer *row_buffer_open(struct pool *host, struct label label,
                                   const struct field *columns, int column_count);
// Drops its rows. If it `keeps_memory`, the next rows need no more.
void row_buffer_clear(struct row_buffer *row_buffer, bool keeps_memory);
// NULL is fine.
void row_buffer_close(struct row_buffer *row_buffer);
MUST_CHECK enum status row_buffer_append(struct row_buffer *row_buffer, int column,
                                         const struct array *from, struct selection rows,
                                         struct error *error);

// What rows [start, stop) of these columns take as plain values.
int64_t arrays_bytes(const struct array *columns, int count, int64_t start, int64_t stop);
// For a flat value that is not null: a number that never falls as the values rise.
int64_t array_rank(const struct array *array, int64_t row);
// The sign of a[i] - b[j], for flat values of one type. NaN is above all numbers, and null above
// it.
int arrays_compare(const struct array *a, int64_t i, const struct array *b, int64_t j);
