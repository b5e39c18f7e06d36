// Makes a table of files in the data folder.
#include "engine/catalog/catalog_state.h"

#include <stdlib.h>

struct opening {
    struct walk *walk;
    const char *name;
    struct source **sources;
};

static int compare_sources(const void *a, const void *b) {
    uint64_t left = (*(struct source *const *)a)->fingerprint;
    uint64_t right = (*(struct source *const *)b)->fingerprint;
    return (left > right) - (left < right);
}

static void keep_unchanged(struct opening *opening, const struct table_state *old) {
    struct walk *walk = opening->walk;
    size_t count = (size_t)old->member_count;
    struct source **known = ARENA_NEW(&walk->arena, struct source *, count);
    for (size_t i = 0; i < count; i++) known[i] = old->members[i].source;
    qsort((void *)known, count, sizeof(void *), compare_sources);
    for (int i = 0; i < walk->count; i++) {
        struct source wanted = {.fingerprint = source_fingerprint(&walk->files[i].input)};
        struct source *key = &wanted;
        struct source **found = (struct source **)bsearch((void *)&key, (void *)known, count,
                                                          sizeof(void *), compare_sources);
        if (found) opening->sources[i] = source_retain(*found);
    }
}

static enum status open_file(void *context, int64_t index, struct error *error) {
    struct opening *opening = context;
    const struct data_file *file = &opening->walk->files[index];
    if (opening->sources[index]) return STATUS_OK;
    return source_open(&file->input, opening->walk->catalog->shelf.host, opening->name,
                       &opening->sources[index], error);
}

enum status data_open_table(struct walk *walk, const struct entry *entry, struct table **out,
                            json_t **detected, struct error *error) {
    struct shelf *shelf = &walk->catalog->shelf;
    struct opening opening = {walk, entry->name,
                              ARENA_NEW(&walk->arena, struct source *, walk->count)};
    json_t **partitions = ARENA_NEW(&walk->arena, json_t *, walk->count);
    for (int i = 0; i < walk->count; i++) partitions[i] = walk->files[i].partition;
    if (entry->table) keep_unchanged(&opening, table_state_of(entry->table));
    *detected = NULL;

    enum status status = workers_run(shelf->workers, walk->count, open_file, &opening, error);
    struct table_recipe recipe = {entry->name, opening.sources, partitions,
                                  walk->count, SCHEMA_WIDEN,    NULL};
    if (status == STATUS_OK) status = table_open(shelf, &recipe, out, error);
    for (int i = 0; i < walk->count; i++) source_release(opening.sources[i]);
    return status;
}
