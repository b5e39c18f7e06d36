#include "engine/memory/residency.h"

#include "engine/base/arena.h"
#include "engine/device/pages.h"
#include "engine/memory/footprint.h"
#include "engine/memory/ledger.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

enum presence { ABSENT, CLAIMED, COPYING, PRESENT };

// Outlives its copy, so that eviction knows when a returning item was last used.
struct resident {
    TAILQ_ENTRY(resident) link; // in the pool's `hot` or `cold`, while present and unpinned
    const void *address;
    bool reads_map; // the device reads a mapped file at `address`
    int64_t used_at;
    int32_t pins;
    atomic_int sharers;      // its owners besides the first
    enum presence presence;  // CLAIMED lasts only while the claimant holds the lock
    struct pinning *pinning; // that is copying it, while no thread attends to that
    int32_t staged_copies;   // up to COPIES_BEFORE_LOCKING
    bool is_hot, is_unlockable;
    bool is_unused; // it was prefetched, and has not been pinned since
    struct allocation allocation;
};

// The items of one pin that need a copy.
struct claims {
    struct movable **items;
    int64_t count;
    struct demand demand;
};

// Whichever thread first needs its copies waits for them, so a pin never waits for a thread that is
// busy with something else, and two pins cannot wait for each other.
struct pinning {
    struct pool *pool;
    struct stream *stream;
    struct movable *const *items;
    int64_t count;
    const void **addresses;
    struct claims claims;
    int64_t direct_bytes;
    enum { ATTENDED, UNATTENDED, ENDED } stage;
    struct error failure;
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
    if (resident->reads_map) pages_unload(resident->address, resident->allocation.size_bytes);
    resident->reads_map = false;
    ledger_empty(&resident->allocation);
    ledger_strike(&resident->allocation);
    resident->presence = ABSENT;
    resident->is_hot = false;
}

// A returning item displaces what has not been used since it last was. Otherwise the newest cold
// copy goes: a scan then recycles its own last batch, so it spares the hot set, and keeps its
// first batches for the next time round.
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

// Pins every item, or none if one of them is being copied: that one is returned.
static struct resident *pin_all(struct pool *pool, struct movable *const *items, int64_t count,
                                const void **addresses, struct claims *claims) {
    claims->count = claims->demand.size_bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        struct resident *resident = items[i]->resident;
        if (!resident) resident = items[i]->resident = heap_allocate(sizeof *resident);
        if (resident->presence == ABSENT) resident->allocation.pool = pool;
        if (resident->presence == PRESENT) {
            if (!resident->pins) protect(pool, resident);
            resident->is_hot = !resident->is_unused;
            addresses[i] = resident->address;
        } else if (resident->presence == COPYING) {
            unpin_all(pool, items, i);
            return resident;
        } else if (resident->presence == ABSENT) {
            claim(claims, items[i], count);
        }
        resident->pins++;
        resident->is_unused = false;
    }
    return NULL;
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

// For the item's claimant. A mapped file is left alone: it is there because the host's budget has
// no room for it.
static bool lock_if_returning(struct device *device, const struct movable *item,
                              const struct watch *watch) {
    struct resident *resident = item->resident;
    struct allocation *host = item->host.allocation;
    if (!host || !host->data || host->data != item->host.data) return false;
    int64_t own_bytes = pages_own_bytes(host->size_bytes);
    if (resident->staged_copies < COPIES_BEFORE_LOCKING) {
        resident->staged_copies++;
    } else if (!host->locker && own_bytes && !resident->is_unlockable) {
        struct error reason = {0};
        if (watch_check(watch, &reason) != STATUS_OK)
            error_release(&reason);
        else if (device->lock_pages(device, host->data, own_bytes))
            host->locker = device;
        else
            resident->is_unlockable = true;
    }
    return host->locker;
}

// Without the lock. Each batch crosses the link while the next is allocated. A failure leaves no
// copy under way.
static enum status queue_copies(struct pinning *pinning, const struct watch *watch) {
    struct device *device = pinning->pool->device;
    struct claims *claims = &pinning->claims;
    struct upload_batch batch = {0};
    for (int64_t i = 0; i < claims->count; i++) {
        const struct movable *item = claims->items[i];
        enum status status =
            ledger_fill(&item->resident->allocation, &claims->demand, &pinning->failure);
        if (status != STATUS_OK) {
            struct error ignored = {0};
            if (device->wait(pinning->stream, &ignored) != STATUS_OK) error_release(&ignored);
            return status;
        }
        if (!lock_if_returning(device, item, watch)) continue;
        batch.to[batch.count] = item->resident->allocation.data;
        batch.from[batch.count] = item->host.data;
        batch.size_bytes[batch.count++] = (size_t)item->host.size_bytes;
        pinning->direct_bytes += item->host.size_bytes;
        if (batch.count < BATCHED_UPLOADS) continue;
        device->upload_locked(pinning->stream, &batch);
        batch.count = 0;
    }
    if (batch.count) device->upload_locked(pinning->stream, &batch);
    for (int64_t i = 0; i < claims->count; i++) {
        const struct movable *item = claims->items[i];
        if (!item->host.allocation || !item->host.allocation->locker)
            device->upload(pinning->stream, item->resident->allocation.data, item->host.data,
                           item->host.size_bytes);
    }
    return STATUS_OK;
}

// These are called, and return, with the lock held.
static void end_pinning(struct pinning *pinning, enum status status) {
    struct pool *pool = pinning->pool;
    struct claims *claims = &pinning->claims;
    if (status == STATUS_OK) {
        for (int64_t i = 0; i < claims->count; i++) {
            const struct movable *item = claims->items[i];
            item->resident->presence = PRESENT;
            item->resident->address =
                pool->device->reads_host ? item->host.data : item->resident->allocation.data;
            bool is_mapped = item->host.allocation && item->host.allocation->mapped;
            item->resident->reads_map = is_mapped && pool->device->reads_host;
            if (is_mapped && !pool->device->reads_host)
                pages_unload(item->host.data, item->host.size_bytes);
        }
        for (int64_t i = 0; i < pinning->count; i++)
            pinning->addresses[i] = pinning->items[i]->resident->address;
    } else {
        // Its present items stay pinned for the report: evicting them would not have helped.
        for (int64_t i = 0; i < claims->count; i++) abandon(claims->items[i]->resident);
        if (status == STATUS_OUT_OF_MEMORY) ledger_refuse(pool, &claims->demand, &pinning->failure);
        unpin_all(pool, pinning->items, pinning->count);
    }
    pinning->stage = ENDED;
    pthread_cond_broadcast(&pool->copies_ended);
}

static void set_attended(struct pinning *pinning, bool is_attended) {
    pinning->stage = is_attended ? ATTENDED : UNATTENDED;
    for (int64_t i = 0; i < pinning->claims.count; i++)
        pinning->claims.items[i]->resident->pinning = is_attended ? NULL : pinning;
}

static void attend(struct pinning *pinning) {
    struct pool *pool = pinning->pool;
    set_attended(pinning, true);
    pthread_mutex_unlock(&pool->lock);
    enum status status = pool->device->wait(pinning->stream, &pinning->failure);
    pthread_mutex_lock(&pool->lock);
    end_pinning(pinning, status);
}

static enum status begin_pinning(struct pinning *pinning, const struct watch *watch) {
    struct pool *pool = pinning->pool;
    enum status status = enter_claims(pool, &pinning->claims) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
    if (status == STATUS_OK && !pool->device->reads_host) {
        pthread_mutex_unlock(&pool->lock);
        status = queue_copies(pinning, watch);
        pthread_mutex_lock(&pool->lock);
    }
    if (status != STATUS_OK || pool->device->reads_host) {
        end_pinning(pinning, status);
    } else {
        set_attended(pinning, false);
        pthread_cond_broadcast(&pool->copies_ended);
    }
    return status;
}

enum status residency_start(struct pool *device_pool, struct stream *stream,
                            struct movable *const *items, int64_t count, const void **addresses,
                            const struct watch *watch, struct pinning **out, struct error *error) {
    struct claims claims = {0};
    enum status status = STATUS_OK;
    *out = NULL;
    pthread_mutex_lock(&device_pool->lock);
    for (struct resident *busy; (busy = pin_all(device_pool, items, count, addresses, &claims));)
        if (busy->pinning)
            attend(busy->pinning);
        else
            pthread_cond_wait(&device_pool->copies_ended, &device_pool->lock);
    if (claims.count) {
        *out = heap_allocate(sizeof **out);
        **out = (struct pinning){device_pool, stream, items, count, addresses, .claims = claims};
        status = begin_pinning(*out, watch);
    } else {
        free((void *)claims.items);
    }
    pthread_mutex_unlock(&device_pool->lock);
    if (device_pool->device->reads_host)
        footprint_grow(device_pool->footprint, claims.demand.size_bytes);
    return status == STATUS_OK ? status : residency_finish(out, &(int64_t){0}, error);
}

bool residency_is_direct(const struct pinning *pinning) {
    return !pinning || pinning->direct_bytes >= pinning->claims.demand.size_bytes / 8 * 7;
}

enum status residency_finish(struct pinning **pinning, int64_t *moved_bytes, struct error *error) {
    struct pinning *own = *pinning;
    if (!own) return STATUS_OK;
    pthread_mutex_lock(&own->pool->lock);
    if (own->stage == UNATTENDED) attend(own);
    while (own->stage != ENDED) pthread_cond_wait(&own->pool->copies_ended, &own->pool->lock);
    pthread_mutex_unlock(&own->pool->lock);
    enum status status = own->failure.status;
    if (status == STATUS_OK)
        *moved_bytes += own->claims.demand.size_bytes;
    else
        error_move(&own->failure, error);
    free((void *)own->claims.items);
    free(own);
    *pinning = NULL;
    return status;
}

enum status residency_pin(struct pool *device_pool, struct stream *stream,
                          struct movable *const *items, int64_t count, const void **addresses,
                          int64_t *moved_bytes, struct error *error) {
    struct pinning *pinning;
    enum status status =
        residency_start(device_pool, stream, items, count, addresses, NULL, &pinning, error);
    return status == STATUS_OK ? residency_finish(&pinning, moved_bytes, error) : status;
}

void residency_prefetch(struct pool *device_pool, struct movable *item) {
    // It holds memory that no plan has reserved while it copies, so it must be small.
    enum { BUDGET_SHARE = 256 };
    struct device *device = device_pool->device;
    if (item->host.size_bytes > device_pool->limit_bytes / BUDGET_SHARE ||
        pool_in_use_bytes(device_pool) > device_pool->limit_bytes / 2)
        return;
    struct error ignored = {0};
    struct stream *stream = NULL;
    const void *address;
    if (device->stream_take(device, false, &stream, &ignored) == STATUS_OK &&
        residency_pin(device_pool, stream, &item, 1, &address, &(int64_t){0}, &ignored) ==
            STATUS_OK) {
        item->resident->is_unused = true;
        residency_unpin(device_pool, &item, 1);
    }
    device->stream_give(stream);
    error_release(&ignored);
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

void movable_allow_sharing(struct movable *item) {
    if (!item->resident) item->resident = heap_allocate(sizeof *item->resident);
}

struct movable movable_share(const struct movable *item) {
    item->resident->sharers++;
    return *item;
}

void movable_release(struct movable *item) {
    struct resident *resident = item->resident;
    if (resident && resident->sharers-- > 0) {
        *item = (struct movable){0};
        return;
    }
    if (resident && resident->allocation.pool) {
        struct pool *pool = resident->allocation.pool;
        pthread_mutex_lock(&pool->lock);
        assert(!resident->pins);
        if (resident->presence == PRESENT) {
            protect(pool, resident);
            drop_copy(resident);
        }
        pthread_mutex_unlock(&pool->lock);
    }
    free(resident);
    buffer_release(&item->host);
    item->resident = NULL;
}
