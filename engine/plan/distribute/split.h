// POST /split: a plan as the plans that a cluster runs (docs/cluster.md).
#pragma once

#include "engine/plan/plan.h"

struct split_request {
    json_t *plan;
    const json_t *sharded; // an array of names
    int shard_count; // guides the choice between copying a join's side and sending both by keys
    // For each part that decides what the plan is and reads shards, the array of texts that it
    // gave. The reply is the split of the first part that has none. If this is NULL, such a part is
    // refused.
    const json_t *values;
};

// `runner` runs the parts that read no sharded table. The caller owns *out.
MUST_CHECK enum status plan_split(struct catalog *catalog, const struct split_request *request,
                                  const struct watch *watch, const struct part_runner *runner,
                                  json_t **out, struct error *error);
