#include "engine/base/arena.h"
#include "engine/base/log.h"
#include "engine/device/pages.h"
#include "engine/memory/footprint.h"
#include "engine/memory/ledger.h"

#include <assert.h>
#include <stdlib.h>

struct pool *pool_open(struct device *device, int64_t limit_bytes) {
    struct pool *pool = heap_allocate(sizeof *pool);
    pool->tier = device ? MEMORY_DEVICE : MEMORY_HOST;
    pool->device = device;
    pool->limit_bytes = limit_bytes;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->copies_ended, NULL);
    TAILQ_INIT(&pool->allocations);
    TAILQ_INIT(&pool->cold);
    TAILQ_INIT(&pool->hot);
    return pool;
}

struct pool *pool_open_disk(int64_t limit_bytes) {
    struct pool *pool = pool_open(NULL, limit_bytes);
    pool->tier = MEMORY_DISK;
    return pool;
}

void pool_set_limit(struct pool *pool, int64_t limit_bytes) { pool->limit_bytes = limit_bytes; }

void pool_close(struct pool *pool) {
    if (!pool) return;
    if (pool->in_use_bytes)
        log_line("%s of %s memory was never released", size_text(pool->in_use_bytes).text,
                 ledger_name(pool));
    pthread_cond_destroy(&pool->copies_ended);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void pool_set_reclaimer(struct pool *pool, pool_reclaimer *reclaim, void *context) {
    pool->reclaim = reclaim;
    pool->reclaim_context = context;
}

void ledger_enter(struct allocation *allocation) {
    struct pool *pool = allocation->pool;
    assert(allocation->size_bytes <= ledger_free_bytes(pool));
    TAILQ_INSERT_TAIL(&pool->allocations, allocation, link);
    pool->in_use_bytes += allocation->size_bytes;
    pool->peak_bytes = GREATER(pool->peak_bytes, pool->in_use_bytes);
}

void ledger_strike(struct allocation *allocation) {
    TAILQ_REMOVE(&allocation->pool->allocations, allocation, link);
    allocation->pool->in_use_bytes -= allocation->size_bytes;
}

void ledger_empty(struct allocation *allocation) {
    struct device *device = allocation->pool->device;
    if (!allocation->data) return;
    if (allocation->locker) allocation->locker->unlock_pages(allocation->locker, allocation->data);
    allocation->locker = NULL;
    if (device)
        device->release(device, allocation->data, allocation->size_bytes);
    else
        pages_release(allocation->data, allocation->size_bytes);
    allocation->data = NULL;
}

// Frees up to `wanted_bytes` by evicting, or else through the hook, around which it drops the lock.
// Returns whether anything came free.
static bool free_some(struct pool *pool, int64_t wanted_bytes, struct demand *demand) {
    int64_t before_bytes = demand->evicted_bytes;
    while (demand->evicted_bytes - before_bytes < wanted_bytes)
        if (!ledger_evict(pool, NOT_A_COPY, demand)) break;
    if (demand->evicted_bytes > before_bytes) return true;
    if (!pool->reclaim) return false;

    pthread_mutex_unlock(&pool->lock);
    int64_t reclaimed_bytes = pool->reclaim(pool->reclaim_context, wanted_bytes);
    pthread_mutex_lock(&pool->lock);
    demand->reclaimed_bytes += reclaimed_bytes;
    return reclaimed_bytes > 0;
}

static bool make_room(struct pool *pool, struct demand *demand) {
    if (demand->size_bytes > pool->limit_bytes) return false;
    for (bool freed = true;;) {
        int64_t missing_bytes = demand->size_bytes - ledger_free_bytes(pool);
        if (missing_bytes <= 0) return true;
        // A request that cannot succeed leaves the copies where they are.
        if (!freed || (!pool->reclaim && missing_bytes > pool->evictable_bytes)) return false;
        freed = free_some(pool, missing_bytes, demand);
    }
}

bool pool_make_room(struct pool *pool, int64_t size_bytes) {
    pthread_mutex_lock(&pool->lock);
    bool has_room = make_room(pool, &(struct demand){.size_bytes = size_bytes});
    pthread_mutex_unlock(&pool->lock);
    return has_room;
}

enum status ledger_fill(struct allocation *allocation, struct demand *demand, struct error *error) {
    struct pool *pool = allocation->pool;
    struct device *device = pool->device;
    // How much is missing is unknown here, so each round frees twice as much as the last.
    for (int64_t wanted_bytes = allocation->size_bytes / 8 + 1;;) {
        allocation->data = device ? device->allocate(device, allocation->size_bytes)
                                  : pages_allocate(allocation->size_bytes);
        if (allocation->data) return STATUS_OK;
        if (device && device->is_lost(device))
            return error_set(error, STATUS_DEVICE_LOST,
                             "The GPU has failed. Try again once the server has restarted.");
        demand->was_refused = true;
        pthread_mutex_lock(&pool->lock);
        bool freed = free_some(pool, wanted_bytes, demand);
        pthread_mutex_unlock(&pool->lock);
        if (!freed) return STATUS_OUT_OF_MEMORY;
        if (wanted_bytes < pool->limit_bytes / 2) wanted_bytes *= 2;
    }
}

static enum status take(struct pool *pool, struct demand *demand, bool needs_memory,
                        struct buffer *out, struct error *error) {
    assert(demand->size_bytes >= 0);
    struct allocation *allocation = heap_allocate(sizeof *allocation);
    *allocation =
        (struct allocation){.pool = pool, .label = demand->label, .size_bytes = demand->size_bytes};
    *out = (struct buffer){0};

    enum status status = STATUS_OK;
    pthread_mutex_lock(&pool->lock);
    if (make_room(pool, demand))
        ledger_enter(allocation);
    else
        status = ledger_refuse(pool, demand, error);
    pthread_mutex_unlock(&pool->lock);

    if (status == STATUS_OK && (!pool->device || pool->device->reads_host))
        footprint_grow(pool->footprint, demand->size_bytes);
    if (status == STATUS_OK && needs_memory) {
        status = ledger_fill(allocation, demand, error);
        if (status != STATUS_OK) {
            pthread_mutex_lock(&pool->lock);
            ledger_strike(allocation);
            if (status == STATUS_OUT_OF_MEMORY) ledger_refuse(pool, demand, error);
            pthread_mutex_unlock(&pool->lock);
        }
    }
    if (status == STATUS_OK)
        *out = (struct buffer){allocation->data, allocation->size_bytes, allocation};
    else
        free(allocation);
    return status;
}

enum status pool_acquire(struct pool *pool, int64_t size_bytes, struct label label,
                         struct buffer *out, struct error *error) {
    return take(pool, &(struct demand){.size_bytes = size_bytes, .label = label}, true, out, error);
}

enum status pool_charge(struct pool *pool, int64_t size_bytes, struct label label,
                        struct buffer *out, struct error *error) {
    return take(pool, &(struct demand){.size_bytes = size_bytes, .label = label}, false, out,
                error);
}

struct buffer pool_map(struct pool *pool, const void *data, int64_t size_bytes,
                       struct label label) {
    struct allocation *allocation = heap_allocate(sizeof *allocation);
    *allocation = (struct allocation){
        .pool = pool, .label = label, .mapped = data, .mapped_bytes = size_bytes};
    pthread_mutex_lock(&pool->lock);
    ledger_enter(allocation);
    pthread_mutex_unlock(&pool->lock);
    footprint_grow(pool->footprint, size_bytes);
    return (struct buffer){(void *)data, size_bytes, allocation};
}

void buffer_release(struct buffer *buffer) {
    struct allocation *allocation = buffer->allocation;
    *buffer = (struct buffer){0};
    if (!allocation) return;
    ledger_empty(allocation);
    pthread_mutex_lock(&allocation->pool->lock);
    ledger_strike(allocation);
    pthread_mutex_unlock(&allocation->pool->lock);
    free(allocation);
}

void buffer_shrink(struct buffer *buffer, int64_t size_bytes) {
    struct allocation *allocation = buffer->allocation;
    assert(allocation->pool->tier == MEMORY_HOST && size_bytes <= buffer->size_bytes);
    pages_shrink(buffer->data, buffer->size_bytes, size_bytes);
    pthread_mutex_lock(&allocation->pool->lock);
    allocation->pool->in_use_bytes -= buffer->size_bytes - size_bytes;
    allocation->size_bytes = buffer->size_bytes = size_bytes;
    pthread_mutex_unlock(&allocation->pool->lock);
}

struct label buffer_label(const struct buffer *buffer) {
    return buffer->allocation->label;
}

void buffer_relabel(struct buffer *buffer, struct label label) {
    if (!buffer->allocation) return;
    pthread_mutex_lock(&buffer->allocation->pool->lock);
    buffer->allocation->label = label;
    pthread_mutex_unlock(&buffer->allocation->pool->lock);
}

int64_t pool_limit_bytes(const struct pool *pool) { return pool->limit_bytes; }

int64_t pool_in_use_bytes(struct pool *pool) {
    pthread_mutex_lock(&pool->lock);
    int64_t size_bytes = pool->in_use_bytes;
    pthread_mutex_unlock(&pool->lock);
    return size_bytes;
}

int64_t pool_available_bytes(struct pool *pool) {
    pthread_mutex_lock(&pool->lock);
    int64_t size_bytes = ledger_free_bytes(pool) + pool->evictable_bytes;
    pthread_mutex_unlock(&pool->lock);
    return size_bytes;
}
