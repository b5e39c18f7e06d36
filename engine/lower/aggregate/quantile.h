// Quantiles. With many groups, all values are sorted by group. With few, a second pass counts each
// group's values in buckets. Unless each bucket is one value, a third sorts those of the answer's.
// Quantiles of the same values share the sort of all, or the counts.
#pragma once

#include "engine/lower/aggregate/aggregate_function.h"

// The first of `count` earlier aggregators that is a quantile of the same values, or NULL.
const struct aggregator *quantile_leader(const struct aggregator *earlier, int count,
                                         const struct aggregate *aggregate);
// In the pass that counts the values, under the guards of aggregator_open_arguments.
void quantile_add(struct aggregator *aggregator, struct pipeline_builder *builder, reg group);
// Takes over the leader's counts, once that has had its passes.
void quantile_follow(struct aggregator *aggregator, struct lowering *lowering);
// While this holds, quantile_add_pass takes the input afresh, and ends its pipeline.
bool quantile_wants_pass(const struct aggregator *aggregator);
void quantile_add_pass(struct aggregator *aggregator, struct pipeline_builder *builder, reg group);
struct value quantile_read(const struct aggregator *aggregator, struct pipeline_builder *builder,
                           reg group, reg count, reg exists);

// The answer lies `share` of the way from one of `count` sorted values to the next. A discrete
// quantile has no share.
struct ranks {
    reg below, above, share;
    reg whole; // for decimals, whose share is an integer: this is all of the way
    bool is_from_top;
};
struct ranks quantile_ranks(struct pipeline_builder *builder, const struct aggregate *aggregate,
                            reg count);
struct value quantile_between(struct pipeline_builder *builder, struct value low, reg high,
                              struct ranks ranks);
