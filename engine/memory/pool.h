// A budget of memory in which every byte has an owner and a name. There is one pool for the device
// and one for the host. Any thread may call.
#pragma once

#include "engine/base/status.h"
#include "engine/device/device.h"

#include <stdint.h>

struct pool;

// The strings are borrowed, and must outlive the buffer.
struct label {
    const char *owner; // "table NAME", "plan ID" or "cache"
    const char *name;
    const char *kind; // "column", "hash table", "result", ...
};

// Starts zeroed. May be moved by assignment.
struct buffer {
    void *data; // 128-byte aligned; in the device pool, an address for the device alone
    int64_t size_bytes;
    struct allocation *allocation;
};

// With a NULL device, the pool is of host memory.
struct pool *pool_open(struct device *device, int64_t limit_bytes);
void pool_close(struct pool *pool);

// Uninitialised memory, usable at once on any stream. Evicts what it must. On failure *out is
// empty, and an OUT_OF_MEMORY error carries the report of every allocation.
MUST_CHECK enum status pool_acquire(struct pool *pool, int64_t size_bytes, struct label label,
                                    struct buffer *out, struct error *error);
// Counts memory that something else allocates against the budget. `out->data` is NULL.
MUST_CHECK enum status pool_charge(struct pool *pool, int64_t size_bytes, struct label label,
                                   struct buffer *out, struct error *error);
// No queued device work may still use it. An empty buffer is fine.
void buffer_release(struct buffer *buffer);

int64_t pool_limit_bytes(const struct pool *pool);
// `limit_bytes`, `in_use_bytes`, `peak_bytes` and `allocations`, as GET /memory gives them.
json_t *pool_describe(struct pool *pool);
