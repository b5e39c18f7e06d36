// Counts how often each value comes in each group, for a mode and for an entropy.
#pragma once

#include "engine/lower/aggregate/aggregate_function.h"

void frequencies_add(struct aggregator *aggregator, struct pipeline_builder *builder, reg group,
                     struct value value);
// In a later pass over the same rows: the count of the row's value.
reg frequency_of_row(const struct aggregator *aggregator, struct pipeline_builder *builder,
                     reg group);

// Adds a pipeline over the counts, which leaves each group's entropy in the aggregator's cell.
void entropy_add_pass(struct aggregator *aggregator, struct lowering *lowering);
