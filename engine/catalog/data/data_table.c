// Makes a table of files in the data folder.
#include "engine/catalog/catalog_state.h"

#include "engine/catalog/data/remote.h"

#include <stdlib.h>

struct opening {
    struct catalog_walk *walk;
    const char *name;
    struct source **sources;
    int first; // of the files that are being opened
};

static int compare_sources(const void *a, const void *b) {
    uint64_t left = (*(struct source *const *)a)->fingerprint;
    uint64_t right = (*(struct source *const *)b)->fingerprint;
    return (left > right) - (left < right);
}

static void keep_unchanged(struct opening *opening, const struct table_state *old) {
    struct catalog_walk *walk = opening->walk;
    size_t count = (size_t)old->member_count;
    struct source **known = ARENA_NEW(&walk->arena, struct source *, count);
    for (size_t i = 0; i < count; i++) known[i] = old->members[i].source;
    qsort((void *)known, count, sizeof(void *), compare_sources);
    for (int i = 0; i < walk->count; i++) {
        struct source wanted = {.fingerprint = source_fingerprint(&walk->files[i].input)};
        struct source *key = &wanted;
        struct source **found = (struct source **)bsearch((void *)&key, (void *)known, count,
                                                          sizeof(void *), compare_sources);
        // A text file's types depend on the other files.
        if (found && !walk->files[i].text_format) opening->sources[i] = source_retain(*found);
    }
}

static bool opens_in_place(const struct opening *opening, int64_t index) {
    const struct data_file *file = &opening->walk->files[index];
    return !opening->sources[index] && !file->text_format && !file->needs_copy;
}

static enum status open_file(void *context, int64_t index, struct error *error) {
    struct opening *opening = context;
    index += opening->first;
    struct column_cache *column_cache = &opening->walk->catalog->column_cache;
    const struct data_file *file = &opening->walk->files[index];
    if (!opens_in_place(opening, index)) return STATUS_OK;
    if (watch_check(opening->walk->watch, error) != STATUS_OK) return error->status;
    return source_open(&file->input, &column_cache->readers, opening->name,
                       &opening->sources[index], error);
}

// In batches, because what was fetched for a footer is held until its batch ends.
static enum status open_files(struct opening *opening, struct error *error) {
    enum { BATCH_FILES = 512 };
    struct catalog_walk *walk = opening->walk;
    struct bucket *bucket = walk->catalog->data.bucket;
    enum status status = STATUS_OK;
    for (; status == STATUS_OK && opening->first < walk->count; opening->first += BATCH_FILES) {
        int count = LESSER(walk->count - opening->first, BATCH_FILES);
        struct prefetch *prefetch = bucket ? remote_open_footers(bucket, walk->watch) : NULL;
        for (int i = opening->first; prefetch && i < opening->first + count; i++)
            if (opens_in_place(opening, i)) remote_announce_footer(prefetch, &walk->files[i].input);
        status = prefetch_run(prefetch, walk->catalog->column_cache.workers, count, open_file,
                              opening, error);
        status = prefetch_end(prefetch, status, error);
    }
    return status;
}

enum status data_open_table(struct catalog_walk *walk, const struct registry_entry *entry,
                            struct table **out, json_t **detected, struct error *error) {
    struct column_cache *column_cache = &walk->catalog->column_cache;
    struct source **sources = ARENA_NEW(&walk->arena, struct source *, walk->count);
    struct opening opening = {walk, entry->name, sources, 0};
    if (entry->table) keep_unchanged(&opening, table_state_of(entry->table));

    enum status status = open_files(&opening, error);
    if (status == STATUS_OK)
        status = data_convert_texts(walk, entry->name, sources, detected, error);
    json_t **partitions = ARENA_NEW(&walk->arena, json_t *, walk->count);
    int count = 0;
    for (int i = 0; i < walk->count; i++) {
        partitions[count] = walk->files[i].partition;
        if (sources[i]) sources[count++] = sources[i];
    }
    if (status == STATUS_OK && !count)
        status = error_set(error, STATUS_INVALID_FILE, "All files of the table \"%s\" are empty.",
                           entry->name);
    struct table_recipe recipe = {entry->name,  sources,
                                  partitions,   count,
                                  SCHEMA_WIDEN, .earlier = table_state_of(entry->table)};
    if (status == STATUS_OK) status = table_open(column_cache, &recipe, out, error);
    for (int i = 0; i < count; i++) source_release(sources[i]);
    return status;
}
