// Launches a pipeline: makes its columns resident, all at once or a window at a time, and writes
// their addresses and its buffers' into the launch.
#pragma once

#include "engine/run/execution.h"

// What a pipeline reads of its source.
struct scan_range {
    int64_t first_span, end_span; // of a table's
    int64_t rows, size_bytes;
};

// Of the positions [start, start + rows) if it is windowed, else of all.
struct scan_range pipeline_range(const struct pipeline *pipeline, int64_t start, int64_t rows);
// Whether columns of this size pass through the device in windows, when so much else is held there.
bool pipeline_streams(const struct pipeline *pipeline, int64_t size_bytes, int64_t held_bytes,
                      int64_t device_bytes);
// The most of them that are then on the device at once.
int64_t streaming_bytes(int64_t device_bytes);
// `assembly` is NULL for a compiled kernel, whose `recipe` is then filled.
struct geometry pipeline_geometry(struct execution *execution, const struct pipeline *pipeline,
                                  int64_t rows, struct arena *arena,
                                  const struct assembly *assembly, struct kernel_recipe *recipe);
int shared_limit_bytes(const struct execution *execution);

// *must_wait is set if what it did has to be checked before anything reads it.
MUST_CHECK enum status pipeline_launch(struct execution *execution, const struct pipeline *pipeline,
                                       bool *must_wait, struct error *error);
