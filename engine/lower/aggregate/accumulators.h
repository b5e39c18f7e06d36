// Builds a pipeline's states by group (kernels/group_states.h), and reads them in later pipelines.
// Each cell is as narrow as the values' ranges and the number of rows allow.
#pragma once

#include "engine/lower/pipeline_builder.h"

struct accumulators {
    struct states_plan *plan;
    // If it is not its pipeline's first: where its groups start, and which cells of those before it
    // it has reused.
    int64_t first_group;
    int earlier_cell_count;
    bool *is_reused;
    struct pipeline_builder *builder;
    int groups; // a capacity
    reg place;  // of the current row's group
    struct sum_use *uses;
    int use_count;
};

// A cell of integers, and the most that it can come to.
struct counted {
    i64 cell;
    u128 most;
    i64 upper_cell; // or 0. With one, `cell` takes only the low 32 bits of each amount.
};

// A sum of integers of any sign and width.
struct exact_sum {
    int limb_count;
    struct counted limbs[2]; // the second is of the bits above 64
    i128 bias[2];
};

// A pipeline has one, or several with fixed capacities.
// `groups` is a capacity, which `group` is below on every row.
struct accumulators *accumulators_open(struct pipeline_builder *builder, const struct step *step,
                                       int groups, reg group);
// These act where `when` (0 is true) holds and the row is not masked. Equal ones share a cell.
struct counted accumulators_count(struct accumulators *accumulators, reg when);
struct exact_sum accumulators_add_exact(struct accumulators *accumulators, reg amount, reg when);
i64 accumulators_add_real(struct accumulators *accumulators, reg amount, reg when);
// Of an integer's low 64 bits, or for CELL_PRODUCT of a float64.
i64 accumulators_combine(struct accumulators *accumulators, enum cell_kind kind, reg value);
// Of unsigned 64 bits. *may_win, unless NULL, is false only for a value that is not the greatest.
i64 accumulators_raise(struct accumulators *accumulators, reg value, reg when, reg *may_win);

reg accumulators_read_count(struct pipeline_builder *builder,
                            const struct accumulators *accumulators, struct counted counted,
                            reg group);
// `count` is how many were added. The second half is of the bits above 64, and is set if there are
// any.
void accumulators_read_exact(struct pipeline_builder *builder,
                             const struct accumulators *accumulators, const struct exact_sum *sum,
                             reg group, reg count, reg halves[2]);
reg accumulators_read_product(struct pipeline_builder *builder,
                              const struct accumulators *accumulators, i64 cell, reg group);
// As STORAGE_F64 or STORAGE_I64.
reg accumulators_read(struct pipeline_builder *builder, const struct accumulators *accumulators,
                      i64 cell, enum storage storage, reg group);
