#include "engine/memory/residency.h"

#include "engine/base/arena.h"
#include "engine/memory/ledger.h"

#include <assert.h>
#include <stdlib.h>

enum presence { ABSENT, CLAIMED, COPYING, PRESENT };

// Outlives its copy, so that eviction knows when a returning item was last used.
struct resident {
    TAILQ_ENTRY(resident) link; // in the pool's `hot` or `cold`, while present and unpinned
    const void *address;
    int64_t used_at;
    int32_t pins;
    enum presence presence; // CLAIMED lasts only while the claimant holds the lock
    bool is_hot;
    struct allocation allocation;
};

// The items of one pin that need a copy.
struct claims {
    struct movable **items;
    int64_t count;
    struct demand demand;
};

static struct residents *list_of(struct pool *pool, const struct resident *resident) {
    return resident->is_hot ? &pool->hot : &pool->cold;
}

static void protect(struct pool *pool, struct resident *resident) {
    TAILQ_REMOVE(list_of(pool, resident), resident, link);
    resident->allocation.is_evictable = false;
    pool->evictable_bytes -= resident->allocation.size_bytes;
}

static void expose(struct pool *pool, struct resident *resident) {
    resident->used_at = pool->clock;
    TAILQ_INSERT_TAIL(list_of(pool, resident), resident, link);
    resident->allocation.is_evictable = true;
    pool->evictable_bytes += resident->allocation.size_bytes;
}

static void drop_copy(struct resident *resident) {
    ledger_empty(&resident->allocation);
    ledger_strike(&resident->allocation);
    resident->presence = ABSENT;
    resident->is_hot = false;
}

// A returning item displaces what has not been used since it last was. Otherwise the newest cold
// copy goes: a scan then recycles its own last window, so it spares the hot set, and keeps its
// first windows for the next time round.
static struct resident *choose_victim(struct pool *pool, int64_t used_at) {
    struct resident *cold = TAILQ_FIRST(&pool->cold), *hot = TAILQ_FIRST(&pool->hot);
    if (!cold) return hot;
    if (used_at == NOT_A_COPY || cold->used_at < used_at) return cold;
    if (hot && hot->used_at < used_at) return hot;
    return TAILQ_LAST(&pool->cold, residents);
}

bool ledger_evict(struct pool *pool, int64_t used_at, struct demand *demand) {
    struct resident *victim = choose_victim(pool, used_at);
    if (!victim) return false;
    demand->evicted_copies++;
    demand->evicted_bytes += victim->allocation.size_bytes;
    protect(pool, victim);
    drop_copy(victim);
    return true;
}

static void abandon(struct resident *resident) {
    if (resident->presence == COPYING) drop_copy(resident);
}

// A claim ends with its last pin.
static void unpin_all(struct pool *pool, struct movable *const *items, int64_t count) {
    pool->clock++;
    for (int64_t i = 0; i < count; i++) {
        struct resident *resident = items[i]->resident;
        assert(resident->pins > 0);
        if (--resident->pins) continue;
        if (resident->presence == PRESENT)
            expose(pool, resident);
        else
            resident->presence = ABSENT;
    }
}

static void claim(struct claims *claims, struct movable *item, int64_t most) {
    static const struct label unlabelled = {"cache", "constants", "column"};
    struct resident *resident = item->resident;
    if (!claims->items) claims->items = heap_allocate((size_t)most * sizeof(struct movable *));
    claims->items[claims->count++] = item;
    resident->presence = CLAIMED;
    resident->allocation.label = item->host.allocation ? item->host.allocation->label : unlabelled;
    resident->allocation.size_bytes = item->host.size_bytes;
    claims->demand.size_bytes += item->host.size_bytes;
    claims->demand.label = resident->allocation.label;
}

// Pins every item, or none if another thread is copying one of them.
static bool pin_all(struct pool *pool, struct movable *const *items, int64_t count,
                    const void **addresses, struct claims *claims) {
    claims->count = claims->demand.size_bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        struct resident *resident = items[i]->resident;
        if (!resident) {
            resident = items[i]->resident = heap_allocate(sizeof *resident);
            resident->allocation.pool = pool;
        }
        if (resident->presence == PRESENT) {
            if (!resident->pins) protect(pool, resident);
            resident->is_hot = true;
            addresses[i] = resident->address;
        } else if (resident->presence == COPYING) {
            unpin_all(pool, items, i);
            return false;
        } else if (resident->presence == ABSENT) {
            claim(claims, items[i], count);
        }
        resident->pins++;
    }
    return true;
}

static bool enter_claims(struct pool *pool, struct claims *claims) {
    if (claims->demand.size_bytes > ledger_free_bytes(pool) + pool->evictable_bytes) return false;
    for (int64_t i = 0; i < claims->count; i++) {
        struct resident *resident = claims->items[i]->resident;
        while (resident->allocation.size_bytes > ledger_free_bytes(pool))
            ledger_evict(pool, resident->used_at, &claims->demand);
        ledger_enter(&resident->allocation);
        resident->presence = COPYING;
    }
    return true;
}

// Without the lock. Everything is allocated first, so that a failure leaves no copy under way.
static enum status copy_claims(struct device *device, struct stream *stream, struct claims *claims,
                               struct error *error) {
    for (int64_t i = 0; i < claims->count; i++) {
        struct resident *resident = claims->items[i]->resident;
        enum status status = ledger_fill(&resident->allocation, &claims->demand, error);
        if (status != STATUS_OK) return status;
    }
    for (int64_t i = 0; i < claims->count; i++) {
        const struct movable *item = claims->items[i];
        device->upload(stream, item->resident->allocation.data, item->host.data,
                       item->host.size_bytes);
    }
    return device->wait(stream, error);
}

// Called, and returns, with the lock held.
static enum status make_present(struct pool *pool, struct stream *stream, struct claims *claims,
                                struct error *error) {
    if (!enter_claims(pool, claims)) return STATUS_OUT_OF_MEMORY;
    enum status status = STATUS_OK;
    if (!pool->device->reads_host) {
        pthread_mutex_unlock(&pool->lock);
        status = copy_claims(pool->device, stream, claims, error);
        pthread_mutex_lock(&pool->lock);
        pthread_cond_broadcast(&pool->copies_ended);
    }
    for (int64_t i = 0; i < claims->count && status == STATUS_OK; i++) {
        const struct movable *item = claims->items[i];
        item->resident->presence = PRESENT;
        item->resident->address =
            pool->device->reads_host ? item->host.data : item->resident->allocation.data;
    }
    return status;
}

enum status residency_pin(struct pool *device_pool, struct stream *stream,
                          struct movable *const *items, int64_t count, const void **addresses,
                          int64_t *moved_bytes, struct error *error) {
    struct claims claims = {0};
    pthread_mutex_lock(&device_pool->lock);
    // It holds nothing while it waits, so two pins cannot wait for each other.
    while (!pin_all(device_pool, items, count, addresses, &claims))
        pthread_cond_wait(&device_pool->copies_ended, &device_pool->lock);

    enum status status =
        claims.count ? make_present(device_pool, stream, &claims, error) : STATUS_OK;
    if (status != STATUS_OK) {
        // Its present items stay pinned for the report: evicting them would not have helped.
        for (int64_t i = 0; i < claims.count; i++) abandon(claims.items[i]->resident);
        if (status == STATUS_OUT_OF_MEMORY) ledger_refuse(device_pool, &claims.demand, error);
        unpin_all(device_pool, items, count);
    } else if (claims.count) {
        for (int64_t i = 0; i < count; i++) addresses[i] = items[i]->resident->address;
        *moved_bytes += claims.demand.size_bytes;
    }
    pthread_mutex_unlock(&device_pool->lock);
    free((void *)claims.items);
    return status;
}

void residency_unpin(struct pool *device_pool, struct movable *const *items, int64_t count) {
    pthread_mutex_lock(&device_pool->lock);
    unpin_all(device_pool, items, count);
    pthread_mutex_unlock(&device_pool->lock);
}

static bool is_present(const struct movable *item) {
    return item->resident && item->resident->presence == PRESENT;
}

bool residency_holds(struct pool *device_pool, const struct movable *item) {
    pthread_mutex_lock(&device_pool->lock);
    bool holds = is_present(item);
    pthread_mutex_unlock(&device_pool->lock);
    return holds;
}

int64_t residency_missing_bytes(struct pool *device_pool, struct movable *const *items,
                                int64_t count) {
    int64_t size_bytes = 0;
    pthread_mutex_lock(&device_pool->lock);
    for (int64_t i = 0; i < count; i++)
        if (!is_present(items[i])) size_bytes += items[i]->host.size_bytes;
    pthread_mutex_unlock(&device_pool->lock);
    return size_bytes;
}

void movable_release(struct movable *item) {
    struct resident *resident = item->resident;
    if (resident) {
        struct pool *pool = resident->allocation.pool;
        pthread_mutex_lock(&pool->lock);
        assert(!resident->pins);
        if (resident->presence == PRESENT) {
            protect(pool, resident);
            drop_copy(resident);
        }
        pthread_mutex_unlock(&pool->lock);
        free(resident);
    }
    buffer_release(&item->host);
    item->resident = NULL;
}
