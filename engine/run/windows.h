// The segments that a scan reads, and streaming them through the device in windows when they do not
// fit at once. For materialize.c, on the execution's thread.
#pragma once

#include "engine/run/arguments.h"
#include "engine/run/materialize.h"

// What a windowed pipeline reads of `span` for rows [start, start + rows) of its source.
struct span span_clip(const struct pipeline *pipeline, struct span span, int64_t start,
                      int64_t rows);
// Lists the segments of spans [first, end) in `lease`, and in *tables, which lies in `arena`.
void spans_list(struct execution *execution, const struct pipeline *pipeline, int64_t first,
                int64_t end, struct arena *arena, struct lease *lease,
                struct launch_tables *tables);

// Queues the work on one window, whose segments stay pinned until the execution's next wait.
typedef enum status window_launcher(struct execution *execution, void *context,
                                    struct launch_tables tables, struct error *error);
// Returns with the last window's work queued, or early if a kernel has halted.
MUST_CHECK enum status windows_stream(struct execution *execution, const struct pipeline *pipeline,
                                      struct scan_range range, window_launcher *launch,
                                      void *context, struct error *error);
