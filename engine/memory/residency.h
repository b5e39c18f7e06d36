// Copies of immutable host bytes on the device: made on demand, kept until the room is needed.
// Any thread may call. A device that reads host memory in place is charged, and nothing is copied.
// Bytes that are copied again and again get their pages locked, and from then on cross the
// link without the host's help.
#pragma once

#include "engine/memory/pool.h"

// Locking pages costs about as much as it then saves on this many copies.
enum { COPIES_BEFORE_LOCKING = 8 };

// Starts zeroed but for `host`, whose label the device's copy takes. Stays at one address from its
// first pin.
struct movable {
    struct buffer host;
    struct resident *resident; // the device pool's, under its lock
};

// Makes all of them resident and safe from eviction, or none. The copies have ended on return.
// Fills `addresses` and adds the bytes that it copied to *moved_bytes. An item may appear twice.
// It waits for `stream` only if it copies.
MUST_CHECK enum status residency_pin(struct pool *device_pool, struct stream *stream,
                                     struct movable *const *items, int64_t count,
                                     const void **addresses, int64_t *moved_bytes,
                                     struct error *error);

// The same in two steps, so that the next copies can be queued while these are under way.
struct pinning;
// *out is NULL if it fails, or if the pin is complete. Otherwise `stream`, `items` and `addresses`
// are the pinning's until residency_finish. It locks no more pages once `watch` says stop.
MUST_CHECK enum status residency_start(struct pool *device_pool, struct stream *stream,
                                       struct movable *const *items, int64_t count,
                                       const void **addresses, const struct watch *watch,
                                       struct pinning **out, struct error *error);
// Whether nearly all of it is on its way already. The rest is carried when it is finished.
bool residency_is_direct(const struct pinning *pinning);
// Frees *pinning, which may be NULL. On failure nothing is pinned.
MUST_CHECK enum status residency_finish(struct pinning **pinning, int64_t *moved_bytes,
                                        struct error *error);

// Copies an item that no other thread knows yet, if the pool has ample room. The copy may be
// evicted like any other, and a failure is left for the item's first pin to meet.
void residency_prefetch(struct pool *device_pool, struct movable *item);

void residency_unpin(struct pool *device_pool, struct movable *const *items, int64_t count);
// Whether a pin would copy nothing, as of now.
bool residency_holds(struct pool *device_pool, const struct movable *item);
// How much a pin would copy, as of now. An item that appears twice counts twice.
int64_t residency_missing_bytes(struct pool *device_pool, struct movable *const *items,
                                int64_t count);
// Call it before other threads see the item.
void movable_allow_sharing(struct movable *item);
// Another owner of the same host bytes and the same copy, which go with the last of them.
struct movable movable_share(const struct movable *item);
// Releases the host bytes and any copy. It must not be pinned.
void movable_release(struct movable *item);
