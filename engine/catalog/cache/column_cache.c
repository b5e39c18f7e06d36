// Who holds which vector: loading each once, dropping those that nobody uses when memory is short,
// and, in the background, finishing provisional ones and writing new ones to the cache.
#include "engine/catalog/table_state.h"

#include "engine/column/encode/encode.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { WATCH_INTERVAL_NS = 50 * 1000 * 1000 };

struct timespec watch_next_check(void) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WATCH_INTERVAL_NS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + WATCH_INTERVAL_NS) % 1000000000;
    return until;
}

enum status watch_lock(const struct watch *watch, pthread_mutex_t *lock, struct error *error) {
    for (;;) {
        struct timespec until = watch_next_check();
        if (pthread_mutex_timedlock(lock, &until) == 0) return STATUS_OK;
        if (watch_check(watch, error) != STATUS_OK) return error->status;
    }
}

// A power of two, so that the cache outlives a small change in the device's free memory.
static int64_t share_of_device(const struct column_cache *column_cache, int64_t size_bytes) {
    enum { PIECE_BUDGET_SHARE = 32 };
    while (column_cache->device_bytes &&
           size_bytes > column_cache->device_bytes / PIECE_BUDGET_SHARE + 1)
        size_bytes /= 2;
    return size_bytes;
}

int64_t column_cache_piece_bytes(const struct column_cache *column_cache) {
    return share_of_device(column_cache, 1L << 30);
}

struct encoder *column_cache_encoder(const struct column_cache *column_cache, struct label label,
                                     int64_t segment_count) {
    struct encoder *encoder = encoder_open(column_cache->host, label, segment_count);
    encoder_limit_dictionary(encoder, share_of_device(column_cache, 1L << 32));
    // Most work on compressed strings is slower, so they are for columns that crowd others out. A
    // CPU loses more time to them, and has no link to spare.
    int64_t crowding_bytes = column_cache->device_bytes / (column_cache->device_is_host ? 4 : 16);
    if (crowding_bytes) encoder_compress_from(encoder, crowding_bytes);
    return encoder;
}

// Whether dropping it would free memory, and harm nobody.
static bool is_idle(const struct part *part) {
    bool has_memory = part->inherited.vector || (part->loaded.vector && !part->loaded.mapping);
    return has_memory && !part->holds && !part->table->is_inline;
}

// These need the lock.
static void hold(struct column_cache *column_cache, struct part *part) {
    if (is_idle(part)) TAILQ_REMOVE(&column_cache->idle, part, idle_link);
    part->holds++;
}

static void unhold(struct column_cache *column_cache, struct part *part) {
    assert(part->holds > 0);
    part->holds--;
    if (is_idle(part)) TAILQ_INSERT_TAIL(&column_cache->idle, part, idle_link);
}

static void mark_saved(struct column_cache *column_cache, struct part *part) {
    if (part->is_unsaved) TAILQ_REMOVE(&column_cache->unsaved, part, unsaved_link);
    part->is_unsaved = false;
}

static void unlist(struct column_cache *column_cache, struct part *part) {
    if (is_idle(part)) TAILQ_REMOVE(&column_cache->idle, part, idle_link);
    mark_saved(column_cache, part);
}

// Called, and returns, with the lock held. A failure is left for the next plan to meet.
static void finish_vector(struct column_cache *column_cache, struct part *part) {
    struct table *table = &part->table->table;
    const int number = (int)(part - part->table->parts);
    const bool is_wanted = part->inherited.vector && !table_is_retired(table);
    struct vector *vector;
    struct error ignored = {0};
    TAILQ_REMOVE(&column_cache->unfinished, part, unfinished_link);
    part->is_unfinished = false;
    column_cache->is_finishing = true;
    pthread_mutex_unlock(&column_cache->lock);
    if (is_wanted && table_hold(table, &number, 1, NULL, &vector, &ignored) == STATUS_OK)
        table_unhold(table, &number, 1);
    error_release(&ignored);
    table_release(table);
    pthread_mutex_lock(&column_cache->lock);
    column_cache->is_finishing = false;
    pthread_cond_broadcast(&column_cache->changed);
}

static void *save_vectors(void *argument) {
    struct column_cache *column_cache = argument;
    // Requests come before saving. On Linux this changes the calling thread alone.
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + 5);
    pthread_mutex_lock(&column_cache->lock);
    while (!column_cache->is_closing) {
        if (!TAILQ_EMPTY(&column_cache->unfinished)) {
            finish_vector(column_cache, TAILQ_FIRST(&column_cache->unfinished));
            continue;
        }
        struct part *part = column_cache->saving = TAILQ_FIRST(&column_cache->unsaved);
        if (!part) {
            pthread_cond_wait(&column_cache->changed, &column_cache->lock);
            continue;
        }
        mark_saved(column_cache, part);
        pthread_mutex_unlock(&column_cache->lock);
        cache_save(column_cache->cache, part_key(part), part->loaded.vector,
                   part_label(part, "column"), NULL);
        pthread_mutex_lock(&column_cache->lock);
        lineage_note_saved(part, part->table->table.segment_count);
        column_cache->saving = NULL;
        pthread_cond_broadcast(&column_cache->changed);
    }
    pthread_mutex_unlock(&column_cache->lock);
    return NULL;
}

void column_cache_open(struct column_cache *column_cache) {
    pthread_mutex_init(&column_cache->lock, NULL);
    pthread_cond_init(&column_cache->changed, NULL);
    reader_cache_open(&column_cache->readers, column_cache->host,
                      workers_count(column_cache->workers));
    TAILQ_INIT(&column_cache->idle);
    TAILQ_INIT(&column_cache->unsaved);
    TAILQ_INIT(&column_cache->unfinished);
    column_cache->has_saver = column_cache->cache && !pthread_create(&column_cache->saver, NULL,
                                                                     save_vectors, column_cache);
}

void column_cache_flush(struct column_cache *column_cache) {
    pthread_mutex_lock(&column_cache->lock);
    while (column_cache->saving || !TAILQ_EMPTY(&column_cache->unsaved) ||
           column_cache->is_finishing || !TAILQ_EMPTY(&column_cache->unfinished))
        pthread_cond_wait(&column_cache->changed, &column_cache->lock);
    pthread_mutex_unlock(&column_cache->lock);
}

void column_cache_close(struct column_cache *column_cache) {
    pthread_mutex_lock(&column_cache->lock);
    column_cache->is_closing = true;
    pthread_cond_broadcast(&column_cache->changed);
    pthread_mutex_unlock(&column_cache->lock);
    if (column_cache->has_saver) pthread_join(column_cache->saver, NULL);
    reader_cache_close(&column_cache->readers);
    pthread_cond_destroy(&column_cache->changed);
    pthread_mutex_destroy(&column_cache->lock);
}

int64_t column_cache_reclaim(void *context, int64_t wanted_bytes) {
    struct column_cache *column_cache = context;
    int64_t freed_bytes = reader_cache_reclaim(&column_cache->readers, wanted_bytes, false);
    pthread_mutex_lock(&column_cache->lock);
    for (struct part *part;
         freed_bytes < wanted_bytes && (part = TAILQ_FIRST(&column_cache->idle));) {
        // Saving takes no memory from the pool, so it cannot be waiting for this thread.
        if (part == column_cache->saving) {
            pthread_cond_wait(&column_cache->changed, &column_cache->lock);
            continue;
        }
        unlist(column_cache, part);
        freed_bytes += (part->loaded.vector ?: part->inherited.vector)->size_bytes;
        // Under the lock, which keeps the table and so the buffers' labels alive.
        loaded_release(&part->loaded);
        head_start_release(&part->inherited);
    }
    pthread_mutex_unlock(&column_cache->lock);
    return freed_bytes +
           reader_cache_reclaim(&column_cache->readers, wanted_bytes - freed_bytes, true);
}

// With the lock held.
static void bequeath(struct column_cache *column_cache, const struct part *part,
                     struct part *heir) {
    struct head_start offer = lineage_offer(part, heir->table);
    if (heir->loaded.vector || heir->is_loading ||
        offer.segment_count <= heir->inherited.segment_count)
        return;
    hold(column_cache, heir);
    head_start_release(&heir->inherited);
    vector_retain(offer.vector);
    heir->inherited = offer;
    unhold(column_cache, heir);
}

void column_cache_remove(struct table_state *table) {
    struct column_cache *column_cache = table->column_cache;
    if (!table->is_inline) {
        pthread_mutex_lock(&column_cache->lock);
        struct table_state *heir = lineage_leave(table);
        for (int i = 0; i < table->part_count; i++) {
            unlist(column_cache, &table->parts[i]);
            if (heir) bequeath(column_cache, &table->parts[i], &heir->parts[i]);
        }
        while (column_cache->saving && column_cache->saving->table == table)
            pthread_cond_wait(&column_cache->changed, &column_cache->lock);
        pthread_mutex_unlock(&column_cache->lock);
    }
    for (int i = 0; i < table->part_count; i++) {
        loaded_release(&table->parts[i].loaded);
        head_start_release(&table->parts[i].inherited);
    }
}

static int compare_parts(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

// Called, and returns, with the lock held.
static enum status load_claimed(struct table_state *table, int *claimed, int count,
                                const struct watch *watch, struct error *error) {
    struct column_cache *column_cache = table->column_cache;
    struct loaded *loaded = heap_allocate((size_t)count * sizeof *loaded);
    pthread_mutex_unlock(&column_cache->lock);
    qsort(claimed, (size_t)count, sizeof *claimed, compare_parts);
    enum status status = table_load(table, claimed, count, watch, loaded, error);
    pthread_mutex_lock(&column_cache->lock);
    for (int i = 0; i < count; i++) {
        struct part *part = &table->parts[claimed[i]];
        part->is_loading = false;
        if (status != STATUS_OK) continue;
        if (loaded[i].vector->is_provisional) {
            part->inherited = (struct head_start){loaded[i].vector, table->table.segment_count};
            continue;
        }
        part->loaded = loaded[i];
        if (loaded[i].is_cached) lineage_note_saved(part, table->table.segment_count);
        part->is_unsaved = column_cache->has_saver && table->lineage && lineage_wants_saved(part);
        if (part->is_unsaved) TAILQ_INSERT_TAIL(&column_cache->unsaved, part, unsaved_link);
    }
    pthread_cond_broadcast(&column_cache->changed);
    free(loaded);
    return status;
}

// Loads what nobody else is loading, or else waits a little for them. It sets the `vectors` that
// come out provisional, since no later call gets those. With the lock held.
static enum status make_progress(struct table_state *table, const int *parts, int count,
                                 const bool *is_filtered, const struct watch *watch,
                                 struct vector **vectors, struct error *error) {
    int *claimed = heap_allocate((size_t)count * sizeof *claimed), claimed_count = 0;
    for (int i = 0; i < count; i++) {
        struct part *part = &table->parts[parts[i]];
        if (vectors[i] || part->loaded.vector || part->is_loading) continue;
        part->is_loading = true;
        part->may_be_provisional = is_filtered && is_filtered[parts[i]];
        claimed[claimed_count++] = parts[i];
    }
    enum status status;
    if (claimed_count) {
        status = load_claimed(table, claimed, claimed_count, watch, error);
        for (int i = 0; status == STATUS_OK && i < count; i++) {
            const struct part *part = &table->parts[parts[i]];
            if (!part->loaded.vector &&
                bsearch(&parts[i], claimed, (size_t)claimed_count, sizeof *claimed, compare_parts))
                vector_retain(vectors[i] = part->inherited.vector);
        }
    } else {
        struct timespec until = watch_next_check();
        pthread_cond_timedwait(&table->column_cache->changed, &table->column_cache->lock, &until);
        status = watch_check(watch, error);
    }
    free(claimed);
    return status;
}

enum status table_hold_filtered(struct table *table, const int *parts, int count,
                                const bool *is_filtered, const struct watch *watch,
                                struct vector **vectors, struct error *error) {
    struct table_state *state = table_state_of(table);
    struct column_cache *column_cache = state->column_cache;
    enum status status = STATUS_OK;
    for (int i = 0; i < count; i++) vectors[i] = NULL;
    pthread_mutex_lock(&column_cache->lock);
    // Held from the start, so that loading one cannot push another out.
    for (int i = 0; i < count; i++) hold(column_cache, &state->parts[parts[i]]);
    for (int i = 0; status == STATUS_OK && i < count;) {
        if (!vectors[i]) vectors[i] = state->parts[parts[i]].loaded.vector;
        if (vectors[i])
            i++;
        else
            status =
                make_progress(state, parts + i, count - i, is_filtered, watch, vectors + i, error);
    }
    for (int i = 0; status != STATUS_OK && i < count; i++) {
        if (vectors[i] && vectors[i]->is_provisional) vector_release(vectors[i]);
        unhold(column_cache, &state->parts[parts[i]]);
    }
    pthread_mutex_unlock(&column_cache->lock);
    return status;
}

enum status table_hold(struct table *table, const int *parts, int count, const struct watch *watch,
                       struct vector **vectors, struct error *error) {
    return table_hold_filtered(table, parts, count, NULL, watch, vectors, error);
}

// With the lock held.
static void finish_later(struct column_cache *column_cache, struct part *part) {
    const struct vector *vector = part->inherited.vector;
    if (!vector || !vector->is_provisional || part->is_unfinished || !column_cache->has_saver)
        return;
    part->is_unfinished = true;
    table_retain(&part->table->table);
    TAILQ_INSERT_TAIL(&column_cache->unfinished, part, unfinished_link);
    pthread_cond_broadcast(&column_cache->changed);
}

void table_unhold(struct table *table, const int *parts, int count) {
    struct table_state *state = table_state_of(table);
    pthread_mutex_lock(&state->column_cache->lock);
    for (int i = 0; i < count; i++) {
        unhold(state->column_cache, &state->parts[parts[i]]);
        finish_later(state->column_cache, &state->parts[parts[i]]);
    }
    pthread_mutex_unlock(&state->column_cache->lock);
}
