// Launches a pipeline: makes its columns resident, all at once or a window at a time, and writes
// their addresses and its buffers' into the launch.
#pragma once

#include "engine/run/windows.h"

// `assembly` is NULL for a compiled kernel, whose `recipe` is then filled.
struct geometry pipeline_geometry(struct execution *execution, const struct pipeline *pipeline,
                                  int64_t rows, struct arena *arena,
                                  const struct assembly *assembly, struct kernel_recipe *recipe);
int shared_limit_bytes(const struct execution *execution);

// *must_wait is set if what it did has to be checked before anything reads it.
MUST_CHECK enum status pipeline_launch(struct execution *execution, const struct pipeline *pipeline,
                                       bool *must_wait, struct error *error);
