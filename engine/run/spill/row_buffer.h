// Rows on the host as plain arrays that grow, in memory of the host's budget. Different columns may
// be appended to at once.
#pragma once

#include "engine/column/array.h"
#include "engine/memory/pool.h"

// What holds one array.
struct row_buffer_memory {
    struct buffer valid, values, offsets;
    struct row_buffer_memory *children;
};

struct row_buffer {
    struct pool *host;
    struct label label;
    struct arena arena;
    int64_t rows; // kept by whoever appends
    int column_count;
    struct array *columns; // valid until the next append
    struct row_buffer_memory *memory;
    struct buffer packed; // its rows may lie here instead: see packed_rows.h
    int64_t packed_bytes;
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
// What its rows take, in the form that it has them.
int64_t row_buffer_bytes(const struct row_buffer *row_buffer);

// These make room at the end, with a word to spare, and return where it starts; or NULL, with the
// error set. The rows start out valid, and the first of the offsets is the last so far.
u8 *row_buffer_more_packed(struct row_buffer *row_buffer, int64_t size_bytes, struct error *error);
u8 *row_buffer_more_valid(const struct row_buffer *row_buffer, struct array *array,
                          struct row_buffer_memory *memory, int64_t rows, struct error *error);
int64_t *row_buffer_more_offsets(const struct row_buffer *row_buffer, struct array *array,
                                 struct row_buffer_memory *memory, int64_t rows,
                                 struct error *error);
// The values of strings are their bytes.
u8 *row_buffer_more_values(const struct row_buffer *row_buffer, struct array *array,
                           struct row_buffer_memory *memory, int64_t used, int64_t count,
                           struct error *error);

// What rows [start, stop) of these columns take as plain values.
int64_t arrays_bytes(const struct array *columns, int count, int64_t start, int64_t stop);
// For a flat value that is not null: a number that never falls as the values rise.
int64_t array_rank(const struct array *array, int64_t row);
// The sign of a[i] - b[j], for flat values of one type. NaN is above all numbers, and null above
// it.
int arrays_compare(const struct array *a, int64_t i, const struct array *b, int64_t j);
