// The versions of a table that start with the same file share their encoded segments, and their
// files in the cache, so that new rows cost about their own encoding.
#include "engine/catalog/table_state.h"

#include "engine/formats/checksum.h"

#include <stdlib.h>

enum {
    // Fewer rows are read from their files about as fast as from the cache.
    CACHED_FROM_ROWS = 1 << 13,
    // A vector is written again once the cache lacks one in this many of its rows.
    UNSAVED_SHARE = 16,
};

struct lineage {
    uint64_t key;
    // Holds the strings of the labels, which outlive the version that made a segment.
    struct arena arena;
    const char *owner, **names;

    // Under the column cache's lock.
    LIST_HEAD(, table_state) versions; // the newest first
    int64_t *saved_rows;               // of each part
    int references;
};

static uint64_t checksum_word(uint64_t word, uint64_t seed) {
    return checksum_bytes(&word, sizeof word, seed);
}

static uint64_t *find_origins(struct table_state *table) {
    const int64_t *starts = table->table.segment_start;
    uint64_t *origins = ARENA_NEW(&table->arena, uint64_t, table->table.segment_count), files = 0;
    for (int64_t i = 0, member = 0, rows = 0; i < table->table.segment_count; i++) {
        for (; rows < starts[i + 1]; member++) {
            rows += source_rows(table->members[member].source);
            files = checksum_word(table->members[member].source->fingerprint, files);
        }
        origins[i] = checksum_bytes(&starts[i], 2 * sizeof *starts, files);
    }
    return origins;
}

static struct lineage *found(const struct table_state *table, uint64_t key) {
    struct lineage *lineage = heap_allocate(sizeof *lineage);
    lineage->key = key;
    lineage->owner = arena_print(&lineage->arena, "%s", table->owner);
    lineage->names = ARENA_NEW(&lineage->arena, const char *, table->part_count);
    lineage->saved_rows = ARENA_NEW(&lineage->arena, int64_t, table->part_count);
    for (int i = 0; i < table->part_count; i++)
        lineage->names[i] = arena_print(&lineage->arena, "%s", table->parts[i].name);
    return lineage;
}

void lineage_join(struct table_state *table, const struct table_state *earlier) {
    struct column_cache *column_cache = table->column_cache;
    if (!column_cache->cache || table->table.rows < CACHED_FROM_ROWS) return;
    uint64_t key = checksum_word(table->members[0].source->fingerprint + table->selection,
                                 checksum_string(type_full_name(&table->arena, table->row),
                                                 (uint64_t)column_cache_piece_bytes(column_cache)));
    struct lineage *lineage = earlier ? earlier->lineage : NULL;
    if (!lineage || lineage->key != key) lineage = found(table, key);
    table->lineage = lineage;
    table->origins = find_origins(table);
    table->owner = lineage->owner;
    for (int i = 0; i < table->part_count; i++) table->parts[i].name = lineage->names[i];
    pthread_mutex_lock(&column_cache->lock);
    LIST_INSERT_HEAD(&lineage->versions, table, version_link);
    lineage->references++;
    pthread_mutex_unlock(&column_cache->lock);
}

struct table_state *lineage_leave(struct table_state *table) {
    if (!table->lineage) return NULL;
    LIST_REMOVE(table, version_link);
    return LIST_FIRST(&table->lineage->versions);
}

void lineage_release(struct table_state *table) {
    struct lineage *lineage = table->lineage;
    if (!lineage) return;
    pthread_mutex_lock(&table->column_cache->lock);
    bool is_last = !--lineage->references;
    pthread_mutex_unlock(&table->column_cache->lock);
    if (!is_last) return;
    for (int i = 0; table->is_retired && i < table->part_count; i++)
        cache_remove(table->column_cache->cache, part_key(&table->parts[i]));
    arena_release(&lineage->arena);
    free(lineage);
}

static ptrdiff_t number_of(const struct part *part) { return part - part->table->parts; }

struct cache_key part_key(const struct part *part) {
    const struct table_state *table = part->table;
    return (struct cache_key){table->lineage->key + (uint64_t)number_of(part), table->origins,
                              table->table.segment_count};
}

struct head_start lineage_offer(const struct part *from, const struct table_state *to) {
    struct head_start start = from->inherited;
    if (from->loaded.vector)
        start = (struct head_start){from->loaded.vector, from->loaded.vector->segment_count};
    if (!start.vector || !start.vector->notes) return (struct head_start){0};
    int64_t most = LESSER(start.segment_count, to->table.segment_count), count = 0;
    while (count < most && from->table->origins[count] == to->origins[count]) count++;
    return (struct head_start){count ? start.vector : NULL, count};
}

struct head_start lineage_take(struct part *part) {
    struct table_state *table = part->table, *version;
    struct head_start best = {0};
    pthread_mutex_lock(&table->column_cache->lock);
    LIST_FOREACH(version, &table->lineage->versions, version_link) {
        struct head_start offer = lineage_offer(&version->parts[number_of(part)], table);
        if (offer.segment_count > best.segment_count) best = offer;
    }
    if (best.vector) vector_retain(best.vector);
    head_start_release(&part->inherited);
    int64_t *saved_rows = &table->lineage->saved_rows[number_of(part)];
    *saved_rows = LESSER(*saved_rows, table->table.segment_start[best.segment_count]);
    pthread_mutex_unlock(&table->column_cache->lock);
    return best;
}

void lineage_note_saved(const struct part *part, int64_t segment_count) {
    part->table->lineage->saved_rows[number_of(part)] =
        part->table->table.segment_start[segment_count];
}

bool lineage_wants_saved(const struct part *part) {
    const struct table_state *table = part->table;
    return table->table.rows - table->lineage->saved_rows[number_of(part)] >
           table->table.rows / UNSAVED_SHARE;
}
