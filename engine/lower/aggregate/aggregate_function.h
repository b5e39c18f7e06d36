// One aggregate function: what it adds for each row, and how a group's answer is read.
#pragma once

#include "engine/lower/aggregate/accumulators.h"
#include "engine/lower/aggregate/keys.h"
#include "engine/lower/sort/sort.h"

// An aggregate step's keys and groups; for a window over whole partitions, its partitions.
int grouping_key_count(const struct step *step);
const struct expr *grouping_key(const struct step *step, int key);
f64 grouping_estimate(const struct step *step);

enum { PICK_GROUP, PICK_VALUE, PICK_COLUMNS };

struct aggregator {
    const struct step *step;
    const struct aggregate *aggregate;
    struct accumulators *accumulators;
    struct counted count; // of the rows that it took; an extreme needs none
    bool takes_all;       // so no group is without one
    struct exact_sum exact, squares;
    i64 cell, squares_cell;
    struct key_format extreme;
    bool is_raised; // its cell holds the key word plus one, so that zero is none
    int best_texts; // a buffer, in place of `cell`
    // It holds the deviations of moments, or in `cell` the best row's priority or the entropy.
    struct accumulators *second_pass;
    i64 deviation_cell;
    struct relation *winners;
    int has_winner; // a buffer
    struct comoment *comoment;
    struct frequencies *frequencies; // a mode's or an entropy's
    struct buckets *buckets;         // a quantile's, if it has few groups
    const struct aggregator *leader; // an earlier quantile of the same values, which sorts them
    // What no cell can hold is picked from rows sorted by group.
    struct sorted *picks;
    int first_picks; // a buffer: for each group, its first place among them
};

void aggregator_add(struct aggregator *aggregator, struct pipeline_builder *builder,
                    struct accumulators *accumulators, reg group);
// Adds the tasks that follow the pipeline of aggregator_add.
void aggregator_finish(struct aggregator *aggregator, struct lowering *lowering, int groups);
// Some functions read the input again once that pipeline has ended. The first of them opens
// *accumulators.
bool aggregator_has_second_pass(const struct aggregator *aggregator);
void aggregator_add_again(struct aggregator *aggregator, struct pipeline_builder *builder,
                          struct accumulators **accumulators, reg group);
struct value aggregator_read(const struct aggregator *aggregator, struct pipeline_builder *builder,
                             reg group);

// A sum or an average of exact numbers, from their sum: `low`, plus `high` (or 0) times 2^64.
reg exact_answer(struct ir *ir, const struct aggregate *aggregate, const struct type *type, reg low,
                 reg high, reg count);

// For the files of single functions.
// What tells distinct values apart: the length of an interval, and any other value as it is.
struct value aggregator_comparable(struct ir *ir, struct value value);
// Opens guards on the rows that the function takes, and gives its arguments for them.
void aggregator_open_arguments(const struct aggregator *aggregator,
                               struct pipeline_builder *builder, reg group, struct value *argument,
                               struct value *order);
// The integer or decimal that the argument is a cast of, to a float; or NULL.
const struct expr *aggregator_exact_argument(const struct aggregator *aggregator);
reg aggregator_mean(const struct aggregator *aggregator, struct pipeline_builder *builder,
                    reg group); // of floats
// Zeroed, with a row for each group.
int aggregator_add_buffer(const struct aggregator *aggregator, struct lowering *lowering,
                          const char *what, int64_t size_bytes);
void aggregator_collect_picks(struct aggregator *aggregator, struct pipeline_builder *builder,
                              reg group, const struct sort_field *keys, int key_count,
                              struct value value);
// Of the rows that get here, the first of each group writes its value down.
void aggregator_write_winner(struct aggregator *aggregator, struct pipeline_builder *builder,
                             reg group, struct value value, reg when);
// The value `skipped` places into the group's picks, or null where it has none.
struct value aggregator_pick(const struct aggregator *aggregator, struct pipeline_builder *builder,
                             reg group, reg skipped, reg exists);
// The 64 bits that bit_or or bit_xor came to, as an integer of this type.
reg bits_answer(struct ir *ir, const struct type *type, reg word);
