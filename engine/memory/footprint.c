#include "engine/memory/footprint.h"

#include "engine/base/arena.h"
#include "engine/device/pages.h"
#include "engine/memory/ledger.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { BYTES_BETWEEN_LOOKS = 8 << 20, SLACK_BYTES = 32 << 20, LEAST_PAGE_BYTES = 4096 };

struct footprint {
    struct pool *host;
    struct device *device;
    int64_t limit_bytes;
    _Atomic int64_t grown_bytes;
    pthread_mutex_t lock;
    int64_t firm_bytes; // what was left after the last trim, since trimming that again is in vain
};

struct footprint *footprint_open(struct pool *host, struct pool *device) {
    struct footprint *footprint = heap_allocate(sizeof *footprint);
    *footprint = (struct footprint){host, device->device,
                                    pages_resident_bytes() + host->limit_bytes +
                                        (device->device->reads_host ? device->limit_bytes : 0),
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    return host->footprint = device->footprint = footprint;
}

void footprint_close(struct footprint *footprint) { free(footprint); }

struct mapped_range {
    const char *start, *end;
};

static int by_start(const void *left, const void *right) {
    const struct mapped_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

// A large table has many thousands of segments, so those that lie together share one system call.
// Under a page between two cannot hold any other memory.
static void unload_mapped(struct pool *host) {
    struct arena arena = {0};
    struct mapped_range *ranges = NULL;
    size_t count = 0;
    pthread_mutex_lock(&host->lock);
    const struct allocation *allocation;
    TAILQ_FOREACH(allocation, &host->allocations, link) {
        const char *start = allocation->mapped;
        if (start)
            ARENA_PUSH(&arena, ranges, count) =
                (struct mapped_range){start, start + allocation->mapped_bytes};
    }
    if (count) qsort(ranges, count, sizeof *ranges, by_start);
    for (size_t i = 0; i < count;) {
        struct mapped_range run = ranges[i++];
        for (; i < count && ranges[i].start - run.end < LEAST_PAGE_BYTES; i++)
            if (ranges[i].end > run.end) run.end = ranges[i].end;
        pages_unload(run.start, run.end - run.start);
    }
    pthread_mutex_unlock(&host->lock);
    arena_release(&arena);
}

static void trim(const struct footprint *footprint) {
    if (footprint->device->trim) footprint->device->trim(footprint->device);
    pages_trim();
    unload_mapped(footprint->host);
}

void footprint_grow(struct footprint *footprint, int64_t size_bytes) {
    if (!footprint ||
        atomic_fetch_add(&footprint->grown_bytes, size_bytes) + size_bytes < BYTES_BETWEEN_LOOKS ||
        pthread_mutex_trylock(&footprint->lock))
        return;
    footprint->grown_bytes = 0;
    int64_t resident_bytes = pages_resident_bytes();
    footprint->firm_bytes = LESSER(footprint->firm_bytes, resident_bytes);
    if (resident_bytes + size_bytes >
        GREATER(footprint->limit_bytes, footprint->firm_bytes) + SLACK_BYTES) {
        trim(footprint);
        footprint->firm_bytes = pages_resident_bytes();
    }
    pthread_mutex_unlock(&footprint->lock);
}
