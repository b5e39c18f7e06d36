#include "engine/catalog/catalog_state.h"

#include "engine/base/text.h"

#include <stdlib.h>

static bool is_same_folder(const char *a, const char *b) {
    struct stat left, right;
    return a && b && stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

enum status catalog_open(const struct catalog_options *options, struct catalog **out,
                         struct error *error) {
    *out = NULL;
    if (is_same_folder(options->data_directory, options->store_directory))
        return error_set(error, STATUS_CONFLICT,
                         "--data and --store name the same folder, but the data folder is never "
                         "written to. Give the store its own.");
    struct catalog *catalog = heap_allocate(sizeof *catalog);
    catalog->unpacked_limit_bytes = options->unpacked_limit_bytes ?: INT64_MAX;
    catalog->column_cache.host = options->host;
    catalog->column_cache.workers = options->workers;
    registry_open(&catalog->stored);
    registry_open(&catalog->schemas);
    registry_open(&catalog->data.registry);
    pthread_mutex_init(&catalog->data.lock, NULL);

    enum status status = data_open(catalog, options->data_directory, error);
    if (status == STATUS_OK) status = store_open(&catalog->store, options->store_directory, error);
    if (status == STATUS_OK && catalog->store.path) {
        struct arena arena = {0};
        catalog->store.cache = catalog->column_cache.cache =
            cache_open(store_path(&arena, &catalog->store, "cache", NULL), options->cache_bytes,
                       options->host, options->workers);
        arena_release(&arena);
    }
    column_cache_open(&catalog->column_cache);
    if (status != STATUS_OK) {
        catalog_close(catalog);
        return status;
    }
    stored_open(catalog);
    schemas_open(catalog);
    pool_set_reclaimer(options->host, catalog_reclaim, catalog);
    *out = catalog;
    return STATUS_OK;
}

void catalog_close(struct catalog *catalog) {
    if (!catalog) return;
    column_cache_flush(&catalog->column_cache);
    pool_set_reclaimer(catalog->column_cache.host, NULL, NULL);
    registry_close(&catalog->stored);
    registry_close(&catalog->schemas);
    registry_close(&catalog->data.registry);
    column_cache_close(&catalog->column_cache);
    cache_close(catalog->column_cache.cache);
    store_close(&catalog->store);
    data_close(&catalog->data);
    pthread_mutex_destroy(&catalog->data.lock);
    free(catalog);
}

void catalog_suit_device(struct catalog *catalog, struct pool *device, bool is_host) {
    catalog->column_cache.device_is_host = is_host;
    catalog->column_cache.device_bytes = pool_limit_bytes(device);
    catalog->column_cache.device = is_host ? NULL : device;
}

int64_t catalog_reclaim(void *catalog, int64_t wanted_bytes) {
    return column_cache_reclaim(&((struct catalog *)catalog)->column_cache, wanted_bytes);
}

static bool is_found(enum status status, const struct catalog_entry *entry) {
    return status != STATUS_OK || entry->table || entry->view;
}

// What was uploaded hides a file that has come into the data folder since.
static enum status find_exact(struct catalog *catalog, const char *name, const struct watch *watch,
                              struct catalog_entry *out, json_t **detected, struct error *error) {
    *out = (struct catalog_entry){0};
    enum status status = stored_find(catalog, name, out, error);
    return is_found(status, out) ? status : data_find(catalog, name, watch, out, detected, error);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// Sorted and distinct, and then NULL.
static const char **all_names(struct catalog *catalog, struct arena *arena) {
    json_t *found = json_array();
    registry_names(&catalog->stored, found);
    data_names(catalog, found);
    size_t count = json_array_size(found), kept = 0;
    const char **names = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = arena_print(arena, "%s", json_string_value(json_array_get(found, i)));
    json_decref(found);
    qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        if (!kept || strcmp(names[kept - 1], names[i]) != 0) names[kept++] = names[i];
    names[kept] = NULL;
    return names;
}

enum status catalog_unknown(struct catalog *catalog, const char *name, struct error *error) {
    struct arena arena = {0};
    // An upload drops the extension from its table's name.
    const char *end = extension_of(name) ?: strchr(name, 0);
    struct suggestion suggestion = {.word = arena_print(&arena, "%.*s", (int)(end - name), name)};
    for (const char **at = all_names(catalog, &arena); *at; at++)
        if (strcmp(*at, name) != 0) suggestion_offer(&suggestion, *at);
    error_set(error, STATUS_UNKNOWN_TABLE, "There is no table or view named \"%.200s\". %s", name,
              suggestion.best ? arena_print(&arena, "Did you mean \"%s\"?", suggestion.best)
                              : "GET /tables and GET /views list them.");
    arena_release(&arena);
    return STATUS_UNKNOWN_TABLE;
}

static enum status find(struct catalog *catalog, const char *name, const struct watch *watch,
                        struct catalog_entry *out, json_t **detected, struct error *error) {
    enum status status = find_exact(catalog, name, watch, out, detected, error);
    if (is_found(status, out)) return status;
    struct arena arena = {0};
    for (const char **at = all_names(catalog, &arena); *at && !is_found(status, out); at++)
        if (strcasecmp(*at, name) == 0)
            status = find_exact(catalog, *at, watch, out, detected, error);
    arena_release(&arena);
    return is_found(status, out) ? status : catalog_unknown(catalog, name, error);
}

enum status catalog_find(struct catalog *catalog, const char *name, const struct watch *watch,
                         struct catalog_entry *out, struct error *error) {
    return find(catalog, name, watch, out, NULL, error);
}

// Takes the table and `detected`, or describes the failure.
static json_t *describe(const char *name, struct table *table, json_t *detected,
                        const struct error *failure) {
    json_t *out = table ? table_describe(table)
                        : json_pack("{ss sn s[] ss ss}", "name", name, "rows", "columns", "error",
                                    failure->detail, "error_code", status_code(failure->status));
    if (detected) json_object_set_new(out, "detected", detected);
    table_release(table);
    return out;
}

static enum catalog_kind stored_kind(struct catalog *catalog, const char *name) {
    struct registry_entry *entry = registry_take(&catalog->stored, name, false);
    if (!entry) return CATALOG_NOTHING;
    pthread_mutex_lock(&entry->opening);
    enum catalog_kind kind = !entry->definition ? CATALOG_NOTHING
                             : entry->is_view   ? CATALOG_VIEW
                                                : CATALOG_TABLE;
    pthread_mutex_unlock(&entry->opening);
    registry_give_back(&catalog->stored, entry);
    return kind;
}

static struct catalog_name resolve_exact(struct catalog *catalog, const char *name) {
    enum catalog_kind kind = stored_kind(catalog, name);
    return (struct catalog_name){name,
                                 !kind && data_has(catalog, name) ? CATALOG_DATA_TABLE : kind};
}

struct catalog_name catalog_resolve(struct catalog *catalog, struct arena *arena,
                                    const char *name) {
    struct catalog_name exact = resolve_exact(catalog, name), other;
    if (exact.kind) return exact;
    for (const char **at = all_names(catalog, arena); *at; at++)
        if (strcasecmp(*at, name) == 0 && (other = resolve_exact(catalog, *at)).kind) return other;
    return exact;
}

const struct catalog_name *catalog_names(struct catalog *catalog, struct arena *arena) {
    struct catalog_name *names = NULL;
    int count = 0;
    for (const char **at = all_names(catalog, arena); *at; at++) {
        struct catalog_name name = resolve_exact(catalog, *at);
        if (name.kind) ARENA_PUSH(arena, names, count) = name;
    }
    ARENA_PUSH(arena, names, count) = (struct catalog_name){0};
    return names;
}

enum status catalog_describe_table(struct catalog *catalog, const char *name, json_t **out,
                                   struct error *error) {
    struct catalog_entry entry;
    json_t *detected = NULL;
    *out = NULL;
    enum status status = find(catalog, name, NULL, &entry, &detected, error);
    json_decref(entry.view);
    if (entry.view)
        return error_set(error, STATUS_UNKNOWN_TABLE,
                         "\"%s\" is a view, not a table. GET /views lists it.", name);
    if (status != STATUS_OK && !failure_is_lasting(status)) return status;
    *out = describe(name, entry.table, detected, error);
    error_release(error);
    return STATUS_OK;
}

// Takes `table`. Thousands of files often have the same columns, whose JSON is then held once.
static void add_description(json_t *list, json_t *table) {
    json_t *before = json_object_get(json_array_get(list, json_array_size(list) - 1), "columns");
    if (json_equal(before, json_object_get(table, "columns")))
        json_object_set(table, "columns", before);
    json_array_append_new(list, table);
}

static json_t *list(struct catalog *catalog, bool views) {
    struct arena arena = {0};
    json_t *out = json_array();
    for (const char **at = all_names(catalog, &arena); *at; at++) {
        if ((stored_kind(catalog, *at) == CATALOG_VIEW) != views) continue;
        struct catalog_entry entry;
        struct error error = {0};
        json_t *detected = NULL;
        enum status status = find_exact(catalog, *at, NULL, &entry, &detected, &error);
        if (views && entry.view)
            json_array_append_new(out, json_pack("{ss sO}", "name", *at, "plan", entry.view));
        else if (views && status != STATUS_OK)
            json_array_append_new(out, json_pack("{ss ss}", "name", *at, "error", error.detail));
        else if (!views && (entry.table || status != STATUS_OK))
            add_description(out, describe(*at, entry.table, detected, &error));
        if (views) {
            table_release(entry.table);
            json_decref(detected);
        }
        json_decref(entry.view);
        error_release(&error);
    }
    arena_release(&arena);
    return out;
}

json_t *catalog_tables(struct catalog *catalog) { return list(catalog, false); }

json_t *catalog_views(struct catalog *catalog) { return list(catalog, true); }

struct pool *catalog_host(const struct catalog *catalog) {
    return catalog->column_cache.host;
}
