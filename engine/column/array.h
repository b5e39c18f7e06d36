// Plain values on the host: what files and JSON are read into on their way to the encoder, and what
// results are written from. A view: it owns nothing.
#pragma once

#include "engine/column/type.h"

enum { ARRAY_HEADROOM_BYTES = 2 << 10 };

struct array {
    const struct type *type;
    int64_t length;
    const uint8_t *valid; // a byte a row, 0 for null; NULL if no row is
    // Flat types. Results always use type_storage(type); the encoder takes any integer storage
    // that holds the values. What a null row holds means nothing.
    enum storage storage;
    const void *values;           // fixed-width values, or the bytes of strings
    const int64_t *offsets;       // strings and lists: length + 1, into `values` or children[0]
    const struct array *children; // a list's elements; a struct's fields
    // For the encoder only: if set, `values` are STORAGE_I32 codes into these strings, which have
    // no nulls.
    const struct array *dictionary;
    // For the encoder only: if set, `values` start ARRAY_HEADROOM_BYTES into this buffer of its
    // pool. It may make a segment of the buffer in place of copying them, which leaves *holder
    // empty.
    struct buffer *holder;
};

// Rows of an array: those listed, or else `count` from `first`.
struct selection {
    const int32_t *listed;
    int64_t first, count;
};

static inline int64_t selection_row(struct selection rows, int64_t i) {
    return rows.listed ? rows.listed[i] : rows.first + i;
}

static inline bool array_is_null(const struct array *array, int64_t row) {
    return array->valid && !array->valid[row];
}

static inline bool array_has_nulls(const struct array *array) {
    return array->valid && memchr(array->valid, 0, (size_t)array->length);
}

// A value of a float32 or float64 array.
static inline f64 array_float_at(const struct array *array, int64_t row) {
    return array->storage == STORAGE_F32 ? ((const f32 *)array->values)[row]
                                         : ((const f64 *)array->values)[row];
}
