#include "engine/catalog/cache/overflow.h"

#include "engine/column/encode/piecewise.h"

#include <stdlib.h>

struct overflow {
    const struct part *part;
    struct cache_writer *writer;
    struct segment_summary summaries[];
};

enum status overflow_open(const struct part *part, struct overflow **out, struct error *error) {
    int64_t count = part->table->table.segment_count;
    *out = heap_allocate(sizeof **out + (size_t)count * sizeof(struct segment_summary));
    (*out)->part = part;
    return cache_writer_open(part->table->column_cache->cache, part_key(part), true,
                             &(*out)->writer, error);
}

enum status overflow_add(struct overflow *overflow, int64_t segment, const struct array *values,
                         struct error *error) {
    const struct column_cache *column_cache = overflow->part->table->column_cache;
    struct vector *vector = NULL;
    enum status status = piecewise_encode(column_cache->host, part_label(overflow->part, "column"),
                                          column_cache->workers, values, 0, false, &vector, error);
    if (status == STATUS_OK) {
        overflow->summaries[segment] = piecewise_summary(vector);
        status = cache_writer_add(overflow->writer, segment, &vector->segments[0], error);
    }
    vector_release(vector);
    return status;
}

enum status overflow_finish(struct overflow *overflow, struct loaded *out, struct error *error) {
    struct vector whole = {0};
    piecewise_sum_up(overflow->summaries, overflow->part->table->table.segment_count, &whole);
    return cache_writer_finish(overflow->writer, &whole, part_label(overflow->part, "column"), out,
                               error);
}

void overflow_close(struct overflow *overflow) {
    if (!overflow) return;
    cache_writer_close(overflow->writer);
    free(overflow);
}

void overflow_move(const struct part *part, struct loaded *loaded) {
    struct disk_cache *cache = part->table->column_cache->cache;
    struct label label = part_label(part, "column");
    struct loaded mapped = {0};
    struct error error = {0};
    if (cache_load(cache, part_key(part), label, true, NULL, NULL, &mapped, &error) == STATUS_OK &&
        !mapped.vector)
        cache_save(cache, part_key(part), loaded->vector, label, &mapped);
    error_release(&error);
    if (!mapped.vector) return;
    loaded_release(loaded);
    *loaded = mapped;
}
