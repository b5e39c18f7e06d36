// POST /split: a plan as the plans that a cluster runs (docs/cluster.md).
#pragma once

#include "engine/plan/plan.h"

// `sharded` is an array of names. `shard_count` guides the choice between copying a join's side and
// sending both by their keys. `runner` runs the parts that decide what the plan is, which may read
// no sharded table. The caller owns *out.
MUST_CHECK enum status plan_split(struct catalog *catalog, json_t *request, const json_t *sharded,
                                  int shard_count, const struct watch *watch,
                                  const struct part_runner *runner, json_t **out,
                                  struct error *error);
