#include "engine/catalog/cache/reader_cache.h"

#include "engine/catalog/source.h"

#include <search.h>
#include <stdlib.h>

// Idle readers take at most this share of the host's budget, so that listing many files leaves the
// columns in memory.
enum { BUDGET_SHARE = 8 };

void reader_cache_open(struct reader_cache *cache, struct pool *host, int threads) {
    *cache = (struct reader_cache){.host = host, .busy_count = threads};
    pthread_mutex_init(&cache->lock, NULL);
    TAILQ_INIT(&cache->idle);
}

void reader_cache_close(struct reader_cache *cache) { pthread_mutex_destroy(&cache->lock); }

int64_t reader_cache_limit_bytes(const struct reader_cache *cache) {
    return pool_limit_bytes(cache->host) / BUDGET_SHARE;
}

// These two need the lock.
static void unlist(struct reader_cache *cache, struct source *source) {
    if (!source->idle_bytes) return;
    TAILQ_REMOVE(&cache->idle, source, idle_link);
    cache->idle_count--;
    cache->idle_bytes -= source->idle_bytes;
    source->idle_bytes = 0;
}

static int64_t close_oldest(struct reader_cache *cache, int64_t wanted_bytes, int kept_count) {
    int64_t freed_bytes = 0;
    while (freed_bytes < wanted_bytes && cache->idle_count > kept_count) {
        struct source *source = TAILQ_FIRST(&cache->idle);
        freed_bytes += source->idle_bytes;
        unlist(cache, source);
        reader_close(source->reader);
        source->reader = NULL;
        buffer_release(&source->checksums);
    }
    return freed_bytes;
}

int64_t reader_cache_reclaim(struct reader_cache *cache, int64_t wanted_bytes, bool newest_too) {
    pthread_mutex_lock(&cache->lock);
    int64_t freed_bytes = close_oldest(cache, wanted_bytes, newest_too ? 0 : cache->busy_count);
    pthread_mutex_unlock(&cache->lock);
    return freed_bytes;
}

void reader_cache_pin(struct reader_cache *cache, struct source *source) {
    pthread_mutex_lock(&cache->lock);
    unlist(cache, source);
    source->borrowers++;
    pthread_mutex_unlock(&cache->lock);
}

void reader_cache_unpin(struct reader_cache *cache, struct source *source) {
    pthread_mutex_lock(&cache->lock);
    if (!--source->borrowers && source->reader) {
        source->idle_bytes = GREATER(source->metadata_bytes, 1);
        TAILQ_INSERT_TAIL(&cache->idle, source, idle_link);
        cache->idle_count++;
        cache->idle_bytes += source->idle_bytes;
        close_oldest(cache, cache->idle_bytes - reader_cache_limit_bytes(cache), cache->busy_count);
    }
    pthread_mutex_unlock(&cache->lock);
}

// Types with odd field names can be spelled alike. Those are then not shared.
static int compare_rows(const void *a, const void *b) {
    return strcmp(((const struct shared_row *)a)->name, ((const struct shared_row *)b)->name);
}

struct shared_row *reader_cache_share(struct reader_cache *cache, const struct type *row) {
    struct arena scratch = {0};
    struct shared_row wanted = {.name = type_full_name(&scratch, row)};
    pthread_mutex_lock(&cache->lock);
    struct shared_row **found = (struct shared_row **)tfind(&wanted, &cache->rows, compare_rows);
    struct shared_row *shared = found && type_equal((*found)->type, row) ? *found : NULL;
    if (!shared) {
        shared = heap_allocate(sizeof *shared);
        shared->type = type_copy(&shared->arena, row);
        if (!found) {
            shared->name = arena_print(&shared->arena, "%s", wanted.name);
            tsearch(shared, &cache->rows, compare_rows);
        }
    }
    shared->references++;
    pthread_mutex_unlock(&cache->lock);
    arena_release(&scratch);
    return shared;
}

void reader_cache_unshare(struct reader_cache *cache, struct shared_row *row) {
    if (!row) return;
    pthread_mutex_lock(&cache->lock);
    bool is_last = !--row->references;
    if (is_last && row->name) tdelete(row, &cache->rows, compare_rows);
    pthread_mutex_unlock(&cache->lock);
    if (!is_last) return;
    arena_release(&row->arena);
    free(row);
}
