// A budget of memory in which every byte has an owner and a name. There is one pool for the device,
// one for the host, and one for spills on disk. Any thread may call.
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
// A pool that can only be charged.
struct pool *pool_open_disk(int64_t limit_bytes);
// Call it while no other thread uses the pool.
void pool_set_limit(struct pool *pool, int64_t limit_bytes);
// Every buffer and movable has been released.
void pool_close(struct pool *pool);

// Uninitialised memory, usable at once on any stream. Evicts what it must. On failure *out is
// empty, and an OUT_OF_MEMORY error carries the report of every allocation.
MUST_CHECK enum status pool_acquire(struct pool *pool, int64_t size_bytes, struct label label,
                                    struct buffer *out, struct error *error);
// Counts memory that something else allocates against the budget. `out->data` is NULL.
MUST_CHECK enum status pool_charge(struct pool *pool, int64_t size_bytes, struct label label,
                                   struct buffer *out, struct error *error);
// Makes a buffer of bytes that are mapped from a file. They take none of the budget, since their
// pages leave the process when the device is done with them. Release it before unmapping them.
struct buffer pool_map(struct pool *pool, const void *data, int64_t size_bytes, struct label label);
// Whether so much is free, once what nobody uses has been released for it.
bool pool_make_room(struct pool *pool, int64_t size_bytes);
// No queued device work may still use it. An empty buffer is fine.
void buffer_release(struct buffer *buffer);
// Gives back the end of a buffer of host memory that no device knows, as pages_shrink does.
void buffer_shrink(struct buffer *buffer, int64_t size_bytes);
struct label buffer_label(const struct buffer *buffer);
// Gives a buffer to another owner. A device's copy of it keeps the label that it was made with.
void buffer_relabel(struct buffer *buffer, struct label label);

// Asked to release about `wanted_bytes` that nobody uses, when the budget is full. Returns how much
// it released, and is asked again until that is 0. It runs inside pool_acquire and pool_charge, on
// their caller's thread, with no lock of the pool held: it may release buffers but not acquire any,
// and must not wait for a lock that such a caller may hold.
typedef int64_t pool_reclaimer(void *context, int64_t wanted_bytes);
// Call it while no other thread uses the pool. NULL removes the hook.
void pool_set_reclaimer(struct pool *pool, pool_reclaimer *reclaim, void *context);

int64_t pool_limit_bytes(const struct pool *pool);
int64_t pool_in_use_bytes(struct pool *pool);
// The most that could be acquired now: what is free, and what evicting would free.
int64_t pool_available_bytes(struct pool *pool);
// `limit_bytes`, `in_use_bytes`, `peak_bytes` and `allocations`, as GET /memory gives them.
json_t *pool_describe(struct pool *pool);

// Sets the OUT_OF_MEMORY error that acquiring `size_bytes` would fail with, and returns its status.
// `error->extra` holds `memory`, `requested_bytes`, `tried` and what pool_describe gives.
enum status pool_refuse(struct pool *pool, int64_t size_bytes, struct label label,
                        struct error *error);
// The same for bytes that the budget had room for, but the device, the system or the disk had not.
enum status pool_refuse_as_full(struct pool *pool, int64_t size_bytes, struct label label,
                                struct error *error);
// Adds what a pool holds to the `tiers` of such an error. Any other error is left alone.
void report_add_tier(struct error *error, struct pool *pool);
// Adds a phrase to the `tried` of such an error. Any other error is left alone.
void report_add_tried(struct error *error, const char *format, ...) PRINTF_LIKE(2);
// Takes spilling out of the ways out that such an error gives.
void report_rule_out_spilling(struct error *error);
// Logs such an error with its largest allocations. For when it is final, not when a plan recovers.
void report_log(const struct error *error);
