// The threads that load, encode and run the CPU backend. Any thread may submit, a task too.
#pragma once

#include "engine/base/status.h"

#include <stdint.h>

struct workers;

// `threads` counts the caller, which always takes part: one thread starts none.
struct workers *workers_open(int threads);
void workers_close(struct workers *workers);
int workers_count(const struct workers *workers);

typedef enum status task_function(void *context, int64_t index, struct error *error);

// Runs tasks 0 to count - 1, started in that order, and returns when all have ended. After a
// failure no more are started, and `error` holds the first.
MUST_CHECK enum status workers_run(struct workers *workers, int64_t count, task_function *task,
                                   void *context, struct error *error);
