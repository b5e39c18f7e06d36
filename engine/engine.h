// The engine as the server sees it. Any thread may call; a result belongs to one thread at a time.
// Every json_t that is returned is the caller's.
#pragma once

#include "engine/base/log.h"
#include "engine/base/text.h"

#include <stdint.h>

struct engine;
struct result;

struct budget {
    int64_t size_bytes; // or 0, for
    double fraction;    // this much of what there is
};

struct engine_options {
    const char *data_directory, *store_directory; // either may be NULL
    const char *backend;
    int device_ordinal;
    struct budget device_memory, host_memory;
    int threads; // or 0 for the usable cores
};

MUST_CHECK enum status engine_open(const struct engine_options *options, struct engine **out,
                                   struct error *error);
// Cancels every plan and refuses new ones, so that waiting callers return.
void engine_stop(struct engine *engine);
void engine_close(struct engine *engine);
const char *engine_backend(const struct engine *engine);
bool engine_is_lost(struct engine *engine);

// Lets the engine notice that nobody waits for an answer. `left` may be called from any thread.
struct client {
    bool (*left)(void *context);
    void *context;
};

// Runs a plan as far as its first rows, so that most failures come before any byte of the reply.
// The result keeps its own reference to `plan`.
MUST_CHECK enum status engine_submit(struct engine *engine, json_t *plan, struct client client,
                                     struct result **out, struct error *error);
void result_close(struct result *result);
MUST_CHECK enum status engine_explain(struct engine *engine, json_t *plan, struct client client,
                                      json_t **out, struct error *error);

json_t *engine_plans(struct engine *engine);
MUST_CHECK enum status engine_cancel(struct engine *engine, const char *id, struct error *error);
json_t *engine_memory(struct engine *engine);
