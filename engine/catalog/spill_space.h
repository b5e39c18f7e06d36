// Where one plan keeps the bytes that it has worked out: in host memory, or in a file of its own.
// The file has no name, so nothing is left of it however the process ends. Any thread may call.
#pragma once

#include "engine/memory/pool.h"

#include <pthread.h>
#include <stdatomic.h>

// Starts zeroed but for the first four members, and stays at one address.
struct spill_space {
    struct pool *host, *disk;
    struct label label;
    const char *folder;
    int64_t buffer_bytes; // what the plan has set aside on the host for rows on their way here
    bool is_collecting;   // such rows now
    _Atomic int64_t host_bytes; // of its extents that are in memory
    _Atomic int64_t written_bytes;

    pthread_mutex_t lock;
    int descriptor;
    struct mapping_of_spill *newest; // NULL until there is a file
    int64_t end;
};

// Immutable bytes in a space. Starts zeroed, and may be moved by assignment.
struct extent {
    struct spill_space *space;
    const void *data; // in memory, or in a mapping of the file
    int64_t size_bytes;
    bool is_on_disk;
    struct buffer buffer; // the memory, or the disk's charge
    int64_t offset;
    uint64_t checksum;
};

// Room in the file for several extents in a row, which are then read and released together. What is
// not used of it takes no room on the disk. Starts zeroed.
struct stripe {
    const char *data;
    int64_t offset, size_bytes;
};
enum { STRIPE_EXTENTS = 16 };

// Takes over host memory, which it writes out and releases if `to_disk`. On failure it releases it
// too, and a full disk is OUT_OF_MEMORY. `stripe` may be NULL.
MUST_CHECK enum status extent_make(struct spill_space *space, struct buffer *bytes, bool to_disk,
                                   struct stripe *stripe, struct extent *out, struct error *error);
// Reads one that is on disk back, and fails unless it is as it was written.
MUST_CHECK enum status extent_check(const struct extent *extent, struct error *error);
// Takes the pages of one that is on disk out of the process, until they are touched again.
void extent_unload(const struct extent *extent);
// An empty one is fine.
void extent_release(struct extent *extent);
void extents_release(struct extent *extents, int count);
// All its extents have been released.
void spill_space_close(struct spill_space *space);
// Takes all the file's pages out of the process. Reading an extent also maps its neighbours, which
// unloading that one leaves behind. Not while an extent is being made.
void spill_space_unload(const struct spill_space *space);
