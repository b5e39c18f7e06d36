// A flow's source, when that is a table.
#pragma once

#include "engine/lower/flow.h"

// The rows that are read of one segment, or of a cut of it.
struct scan_piece {
    struct span span;
    int64_t segment, cut_start, cut_stop; // no cut if cut_stop is 0
    bool is_skipped;
};

struct scan {
    struct table *table;
    struct scan_piece *pieces;
    int64_t piece_count;
    bool has_cuts;
    struct lookup parts;
};

// The vector of a flat column that comes straight from the flow's table, or NULL.
const struct vector *scan_vector(struct flow *flow, column_id column);
