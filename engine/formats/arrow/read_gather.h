// Collects batches from any number of files into plain arrays of a table's types: one array for a
// leaf column, and one for each list and struct above it. One thread at a time.
//
// In what it makes, a null list has no elements, and the fields of a null struct are null.
#pragma once

#include "engine/column/array.h"
#include "engine/formats/arrow/read_bridge.h"

// The rows so far of one part.
struct collector {
    const struct type *type;
    enum storage storage;
    bool is_narrowed; // 64-bit integers are kept in 32 bits until one does not fit
    int64_t length;
    bool has_nulls;
    struct buffer valid, values, offsets; // `values` starts with ARRAY_HEADROOM_BYTES
    // While every batch of strings has come with a dictionary, `values` and `offsets` hold those.
    bool is_coded;
    struct buffer codes;
    int64_t string_count, last_dictionary_start;
    uint64_t last_dictionary_id;
    struct array dictionary;
};

// Set `host` and zero the rest. It keeps its memory from one use to the next.
struct gather {
    struct pool *host;
    struct label label;
    bool is_for_encoder; // which takes dictionaries and narrow integers, and may keep `values`
    int64_t expected_rows;
    int depth;
    struct collector collectors[TYPE_DEPTH_LIMIT + 1];
};

// How a file's column corresponds to the path that is being gathered.
struct gather_source {
    const char *title;
    int depth; // how many of the path's types the file has; all rows below them are null
    const struct type *types[TYPE_DEPTH_LIMIT + 1];
};

// Empties it, for the path from a column's type down to a leaf's.
void gather_start(struct gather *gather, const struct type *const *types, int depth);
MUST_CHECK enum status gather_rows(struct gather *gather, const struct gather_source *source,
                                   const struct level *batch, int64_t start, int64_t count,
                                   struct error *error);
MUST_CHECK enum status gather_nulls(struct gather *gather, int64_t count, struct error *error);
// Adds the first value of a flat array, `count` times.
MUST_CHECK enum status gather_repeat(struct gather *gather, const struct array *value,
                                     int64_t count, struct error *error);
// Without `children`. Borrowed until the next call that changes the gather.
struct array gather_array(struct gather *gather, int depth);
void gather_release(struct gather *gather);
