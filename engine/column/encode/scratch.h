// The temporary memory of one job on one thread, released together. A function that takes a scratch
// fails by returning NULL or false, with the cause in the scratch's `error`.
#pragma once

#include "engine/base/arena.h"
#include "engine/memory/pool.h"

// Starts zeroed but for the first three.
struct scratch {
    struct pool *host;
    struct label label;
    struct error *error;
    struct buffer *holder; // of the array that it encodes (see struct array), or NULL
    struct arena arena;    // for bookkeeping
    struct buffer *buffers;
    int64_t buffer_count;
    char *next, *end; // what is left of the latest buffer
};

// Uninitialised, 16-byte aligned and counted against the host's budget.
MUST_CHECK void *scratch_take(struct scratch *scratch, int64_t size_bytes);
// Counts memory that is held elsewhere for as long as the scratch.
MUST_CHECK bool scratch_charge(struct scratch *scratch, int64_t size_bytes);
// Takes over a buffer, and returns its data.
void *scratch_adopt(struct scratch *scratch, struct buffer buffer);
void scratch_release(struct scratch *scratch);
// Releases it, and turns the outcome of a function that took it into a status.
enum status scratch_end(struct scratch *scratch, bool succeeded);

#define SCRATCH_NEW(scratch, type, count)                                                          \
    ((type *)scratch_take(scratch, (int64_t)sizeof(type) * (count)))
