// The tables of the data folder. The kernel reports local changes, so a request normally costs one
// look at its queue. Because it cannot report those on a network disk, the files are also looked at
// again every second or so.
#include "engine/catalog/catalog_state.h"

#include "engine/base/log.h"
#include "engine/formats/checksum.h"
#include "engine/formats/s3/bucket.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

// On a slow disk, looking again takes at most one part in this many of one thread's time.
enum { RECHECK_US = 1000000, RECHECK_SHARE = 3 };

static int64_t next_check_us(const struct catalog_walk *walk, int64_t started_us) {
    int64_t now_us = clock_now_us();
    return walk->is_unwatched
               ? 0
               : started_us + GREATER(RECHECK_US, (now_us - started_us) * RECHECK_SHARE);
}

static enum status open_bucket(struct catalog *catalog, const char *url, struct error *error) {
    struct data_folder *data = &catalog->data;
    struct catalog_walk walk = {.catalog = catalog};
    json_t *listing = NULL;
    data->path = heap_string(url);
    data->notifier = -1;
    enum status status = bucket_open(url, catalog->column_cache.host, &data->bucket, error);
    if (status == STATUS_OK) status = walk_bucket_names(&walk, &listing, error);
    if (status == STATUS_OK) json_object_update_new(data->listing, listing);
    data->listed_generation = data->generation;
    data->relist_us = next_check_us(&walk, clock_now_us());
    walk_release(&walk);
    return status;
}

enum status data_open(struct catalog *catalog, const char *path, struct error *error) {
    struct data_folder *data = &catalog->data;
    data->generation = 1;
    data->listing = json_object();
    if (!path) return STATUS_OK;
    if (bucket_is_named(path)) return open_bucket(catalog, path, error);
    DIR *folder = opendir(path);
    if (!folder)
        return error_set(error, STATUS_INVALID_FILE,
                         "The data folder %s cannot be read: %m. Name a folder with --data.", path);
    closedir(folder);
    data->path = heap_string(path);
    data->notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return STATUS_OK;
}

void data_close(struct data_folder *data) {
    if (data->path && data->notifier >= 0) close(data->notifier);
    json_decref(data->listing);
    bucket_close(data->bucket);
    free(data->path);
}

// Brings the listing up to date, and returns the names that have left it, if any may have. With
// data->lock held.
static json_t *relist(struct catalog *catalog) {
    struct data_folder *data = &catalog->data;
    char events[4096];
    while (data->notifier >= 0 && read(data->notifier, events, sizeof events) > 0)
        data->generation++;
    int64_t now_us = clock_now_us();
    if (data->listed_generation == data->generation && now_us < data->relist_us) return NULL;

    struct catalog_walk walk = {.catalog = catalog};
    json_t *listing = walk_names(&walk), *gone = NULL, *paths;
    if (listing) {
        const char *name;
        gone = json_array();
        json_object_foreach(data->listing, name, paths) {
            if (!json_object_get(listing, name)) json_array_append_new(gone, json_string(name));
        }
        json_decref(data->listing);
        data->listing = listing;
        data->listed_generation = data->generation;
        data->relist_us = next_check_us(&walk, now_us);
    }
    walk_release(&walk);
    return gone;
}

static void forget(struct registry_entry *entry) {
    table_retire(entry->table);
    entry->table = NULL;
    entry->fingerprint = 0;
    json_decref(entry->detected);
    json_decref(entry->left_out);
    entry->detected = entry->left_out = NULL;
    error_release(&entry->failure);
}

// Takes `gone`. Without data->lock, because an entry may be busy opening.
static void forget_all(struct data_folder *data, json_t *gone) {
    for (size_t i = 0; i < json_array_size(gone); i++) {
        const char *name = json_string_value(json_array_get(gone, i));
        struct registry_entry *entry = registry_take(&data->registry, name, false);
        if (!entry) continue;
        pthread_mutex_lock(&entry->opening);
        forget(entry);
        registry_define(&data->registry, entry, NULL);
        pthread_mutex_unlock(&entry->opening);
        registry_give_back(&data->registry, entry);
    }
    json_decref(gone);
}

void data_names(struct catalog *catalog, json_t *names) {
    struct data_folder *data = &catalog->data;
    if (!data->path) return;
    const char *name;
    json_t *paths;
    pthread_mutex_lock(&data->lock);
    json_t *gone = relist(catalog);
    json_object_foreach(data->listing, name, paths) json_array_append_new(names, json_string(name));
    pthread_mutex_unlock(&data->lock);
    forget_all(data, gone);
}

static enum status find_files(struct catalog_walk *walk, const char *name, const json_t *paths,
                              struct error *error) {
    const char *chosen = NULL;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *relative = json_string_value(json_array_get(paths, i));
        int before = walk->count;
        enum status status = walk_table(walk, relative, error);
        if (status != STATUS_OK) return status;
        if (walk->count == before) continue;
        if (chosen)
            return error_set(error, STATUS_INVALID_FILE,
                             "Both %s and %s in the data folder would be the table \"%s\". Rename "
                             "or remove one.",
                             chosen, relative, name);
        chosen = relative;
    }
    return STATUS_OK;
}

static uint64_t fingerprint_of(const struct catalog_walk *walk) {
    uint64_t fingerprint = 0;
    for (int i = 0; i < walk->count; i++) {
        uint64_t own = source_fingerprint(&walk->files[i].input);
        fingerprint = checksum_bytes(&own, sizeof own, fingerprint);
    }
    return fingerprint;
}

static void note_left_out(struct registry_entry *entry, const struct catalog_walk *walk) {
    json_decref(entry->left_out);
    entry->left_out = entry->table ? walk_warnings(walk) : NULL;
}

// Looks for changes that the kernel did not report. Called with entry->opening held, which it lets
// go meanwhile, so that of many requests only one waits for a large folder.
static bool looks_unchanged(struct catalog *catalog, struct registry_entry *entry,
                            const json_t *paths) {
    if (!entry->recheck_us || !entry->fingerprint) return false;
    struct catalog_walk walk = {.catalog = catalog};
    struct error error = {0};
    int64_t started_us = clock_now_us(), claim_us = entry->recheck_us = started_us + RECHECK_US;
    pthread_mutex_unlock(&entry->opening);
    bool is_read = find_files(&walk, entry->name, paths, &error) == STATUS_OK;
    uint64_t fingerprint = fingerprint_of(&walk);
    pthread_mutex_lock(&entry->opening);
    bool is_same = is_read && fingerprint == entry->fingerprint;
    if (is_same && entry->recheck_us == claim_us) {
        entry->recheck_us = next_check_us(&walk, started_us);
        note_left_out(entry, &walk);
    }
    error_release(&error);
    walk_release(&walk);
    return is_same;
}

// With entry->opening held. A failure that will last is kept in the entry; any other is returned.
static enum status refresh(struct catalog *catalog, struct registry_entry *entry,
                           const struct watch *watch, struct error *error) {
    struct catalog_walk walk = {.catalog = catalog, .watch = watch};
    int64_t started_us = clock_now_us();
    enum status status = find_files(&walk, entry->name, entry->definition, error);
    entry->recheck_us = next_check_us(&walk, started_us);

    uint64_t fingerprint = status == STATUS_OK ? fingerprint_of(&walk) : 0;
    if (!fingerprint || fingerprint != entry->fingerprint) {
        struct table *table = NULL;
        json_t *detected = NULL;
        if (fingerprint) status = data_open_table(&walk, entry, &table, &detected, error);
        forget(entry);
        entry->table = table;
        entry->detected = detected;
        if (failure_is_lasting(status) && !error->is_denial) {
            error_move(error, &entry->failure);
            status = STATUS_OK;
        }
        if (status == STATUS_OK) entry->fingerprint = fingerprint;
    }
    if (status != STATUS_OK) entry->recheck_us = 0;
    note_left_out(entry, &walk);
    walk_release(&walk);
    return status;
}

// A table's first use lists its objects, which need not wait for the listing of the names. With
// data->lock held.
static void list_ahead(struct data_folder *data, const char *name) {
    if (!data->bucket || clock_now_us() < data->relist_us) return;
    const json_t *path = json_array_get(json_object_get(data->listing, name), 0);
    struct registry_entry *entry = registry_take(&data->registry, name, false);
    if (path && !entry) bucket_list_ahead(data->bucket, json_string_value(path));
    registry_give_back(&data->registry, entry);
}

// The paths that have this name now, for the caller to release; or NULL.
static json_t *paths_of(struct catalog *catalog, const char *name, uint64_t *generation) {
    struct data_folder *data = &catalog->data;
    if (!data->path) return NULL;
    pthread_mutex_lock(&data->lock);
    list_ahead(data, name);
    json_t *gone = relist(catalog), *paths = json_incref(json_object_get(data->listing, name));
    *generation = data->generation;
    pthread_mutex_unlock(&data->lock);
    forget_all(data, gone);
    return paths;
}

bool data_has(struct catalog *catalog, const char *name) {
    uint64_t generation;
    struct catalog_walk walk = {.catalog = catalog};
    struct error error = {0};
    json_t *paths = paths_of(catalog, name, &generation);
    bool found = find_files(&walk, name, paths, &error) != STATUS_OK || walk.count;
    json_decref(paths);
    error_release(&error);
    walk_release(&walk);
    return found;
}

static json_t *detected_of(const struct registry_entry *entry) {
    if (!json_array_size(entry->left_out)) return json_incref(entry->detected);
    json_t *detected = entry->detected ? json_deep_copy(entry->detected) : json_object();
    if (!json_object_get(detected, "warnings"))
        json_object_set_new(detected, "warnings", json_array());
    json_array_extend(json_object_get(detected, "warnings"), entry->left_out);
    return detected;
}

enum status data_find(struct catalog *catalog, const char *name, const struct watch *watch,
                      struct catalog_entry *out, json_t **detected, struct error *error) {
    struct data_folder *data = &catalog->data;
    uint64_t generation = 0;
    json_t *paths = paths_of(catalog, name, &generation);
    if (!paths) return STATUS_OK;

    struct registry_entry *entry = registry_take(&data->registry, name, true);
    enum status status = watch_lock(watch, &entry->opening, error);
    if (status != STATUS_OK) goto done;
    if (!entry->definition || entry->generation < generation ||
        (clock_now_us() >= entry->recheck_us && !looks_unchanged(catalog, entry, paths))) {
        registry_define(&data->registry, entry, json_incref(paths));
        entry->generation = generation;
        status = refresh(catalog, entry, watch, error);
    }
    if (entry->failure.status != STATUS_OK) status = failure_copy(&entry->failure, error);
    if (entry->table) table_retain(out->table = entry->table);
    if (detected) *detected = detected_of(entry);
    pthread_mutex_unlock(&entry->opening);
done:
    registry_give_back(&data->registry, entry);
    json_decref(paths);
    return status;
}
