// The aggregates that go by the order of a group's rows: first, last, list and mode.
//
// `first` finds each group's highest sort priority in one pass, and the row that has it in a
// second. A mode is the first value by falling frequency, so it counts the values in a pass before
// those.
#pragma once

#include "engine/lower/aggregate/aggregate_function.h"

// For first and last.
void first_add(struct aggregator *aggregator, struct pipeline_builder *builder);
// The second pass of those and of a mode.
void first_add_winners(struct aggregator *aggregator, struct pipeline_builder *builder, reg group);

// Ends the builder, which reads the input again.
void mode_add_pass(struct aggregator *aggregator, struct pipeline_builder *builder, reg group);

void list_add(struct aggregator *aggregator, struct pipeline_builder *builder, reg group,
              struct value value);
// Fills in `answer`, which has its type and validity.
struct value list_read(const struct aggregator *aggregator, struct pipeline_builder *builder,
                       reg group, reg count, struct value answer);
