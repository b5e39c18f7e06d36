// The rows of several flows, written to one relation.
#pragma once

#include "engine/lower/relation.h"

struct merge_source {
    struct flow *flow;
    struct columns columns;
};

struct merged_rows {
    struct relation *relation;
    enum { ROWS_UNORDERED, ROWS_IN_ORDER, ROWS_TAGGED } order; // a tag is the last column
};

// Finishes the flows. With `keeps_order`, each one's rows follow those of the one before.
struct merged_rows *merge_flows(struct lowering *lowering, const struct step *step,
                                const struct merge_source *sources, int count, bool keeps_order);
struct flow *flow_over_merged(struct lowering *lowering, const struct merged_rows *rows,
                              struct columns columns);
