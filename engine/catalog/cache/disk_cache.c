// The cache's folder, and reading its files.
#include "engine/catalog/cache/disk_cache_state.h"

#include "engine/base/file.h"
#include "engine/base/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { KEY_DIGITS = 16 };
static const char SUFFIX[] = ".vector";

struct disk_cache_path cache_path_of(const struct disk_cache *cache, struct cache_key key) {
    struct disk_cache_path path;
    snprintf(path.text, sizeof path.text, "%s/%016lx%s", cache->path,
             checksum_bytes(&key.name, sizeof key.name, cache->build), SUFFIX);
    return path;
}

int cache_create_draft(struct disk_cache *cache, struct cache_key key,
                       struct disk_cache_path *out) {
    *out = cache_path_of(cache, key);
    size_t length = strlen(out->text);
    snprintf(out->text + length, sizeof out->text - length, ".%u", cache->drafts++);
    return file_make_folder(cache->path)
               ? open(out->text, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
               : -1;
}

int cache_create_private(struct disk_cache *cache, struct cache_key key) {
    struct disk_cache_path draft;
    int descriptor = cache_create_draft(cache, key, &draft);
    if (descriptor >= 0) unlink(draft.text);
    return descriptor;
}

struct listed_column {
    const char *name;
    struct file_stamp stamp;
};

static bool delete_listed(DIR *listing, const char *name, const char *reason) {
    bool deleted = unlinkat(dirfd(listing), name, 0) == 0;
    if (deleted && reason) log_line("deleted the store's cache/%s, %s", name, reason);
    return deleted;
}

static int newest_first(const void *a, const void *b) {
    int64_t left = ((const struct listed_column *)a)->stamp.modified_ns;
    int64_t right = ((const struct listed_column *)b)->stamp.modified_ns;
    return (left < right) - (left > right);
}

bool cache_trim(struct disk_cache *cache, int64_t kept_bytes, bool is_starting) {
    struct arena arena = {0};
    struct listed_column *files = NULL;
    size_t count = 0;
    DIR *listing = opendir(cache->path);
    for (struct dirent *at; listing && (at = readdir(listing));) {
        struct listed_column file;
        struct stat status;
        if (strspn(at->d_name, "0123456789abcdef") != KEY_DIGITS ||
            strncmp(at->d_name + KEY_DIGITS, SUFFIX, strlen(SUFFIX)) != 0)
            continue;
        if (at->d_name[KEY_DIGITS + strlen(SUFFIX)]) {
            if (is_starting) delete_listed(listing, at->d_name, "a temporary file");
        } else if (fstatat(dirfd(listing), at->d_name, &status, 0) == 0) {
            file.name = arena_print(&arena, "%s", at->d_name);
            file.stamp = file_stamp_of(&status);
            ARENA_PUSH(&arena, files, count) = file;
        }
    }
    if (count) qsort(files, count, sizeof *files, newest_first);
    bool deleted = false;
    cache->size_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (cache->size_bytes + files[i].stamp.size_bytes <= kept_bytes)
            cache->size_bytes += files[i].stamp.size_bytes;
        else
            deleted |= delete_listed(listing, files[i].name,
                                     is_starting ? "to keep within --cache-size" : NULL);
    }
    if (listing) closedir(listing);
    arena_release(&arena);
    return deleted;
}

int64_t cache_free_bytes(const struct disk_cache *cache) {
    struct statvfs disk;
    return file_make_folder(cache->path) && statvfs(cache->path, &disk) == 0
               ? (int64_t)(disk.f_bavail * disk.f_frsize)
               : 0;
}

struct disk_cache *cache_open(const char *folder, int64_t limit_bytes, struct pool *host,
                              struct workers *workers) {
    struct disk_cache *cache = heap_allocate(sizeof *cache);
    struct stat program = {0};
    (void)stat("/proc/self/exe", &program);
    int64_t build[] = {program.st_size, program.st_mtim.tv_sec, program.st_mtim.tv_nsec};
    cache->build = checksum_bytes(build, sizeof build, 0);
    cache->path = heap_string(folder);
    cache->host = host;
    cache->workers = workers;
    pthread_mutex_init(&cache->lock, NULL);
    cache_trim(cache, INT64_MAX, true);
    cache->limit_bytes =
        limit_bytes ? limit_bytes : (cache_free_bytes(cache) + cache->size_bytes) / 4;
    if (cache->size_bytes > cache->limit_bytes) cache_trim(cache, cache->limit_bytes, true);
    return cache;
}

void cache_close(struct disk_cache *cache) {
    if (!cache) return;
    free(cache->path);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

void cache_remove(struct disk_cache *cache, struct cache_key key) {
    unlink(cache_path_of(cache, key).text);
}

bool cache_clear(struct disk_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    bool deleted = cache_trim(cache, 0, false);
    pthread_mutex_unlock(&cache->lock);
    return deleted;
}

void loaded_release(struct loaded *loaded) {
    vector_release(loaded->vector);
    if (loaded->mapping) munmap(loaded->mapping, (size_t)loaded->mapping_bytes);
    *loaded = (struct loaded){0};
}

void head_start_release(struct head_start *start) {
    vector_release(start->vector);
    *start = (struct head_start){0};
}

struct disk_cache_reading {
    struct disk_cache *cache;
    int descriptor;
    bool is_private;
    const struct disk_cache_directory *directory;
    struct label label;
    const struct watch *watch;
    struct loaded *out;
    int64_t *start_segments; // set if another version will do
    struct pool *device;
};

static enum status damaged(struct error *error) {
    return error_set(error, STATUS_INVALID_FILE, "A file of the store's cache is damaged.");
}

static enum status read_segment(void *context, int64_t index, struct error *error) {
    struct disk_cache_reading *reading = context;
    const struct disk_cache_entry *entry = &reading->directory->entries[index];
    struct vector *vector = reading->out->vector;
    struct segment *segment =
        index < vector->segment_count ? &vector->segments[index] : &vector->dictionary->strings;
    struct buffer *bytes = &segment->bytes.host;
    enum status status = watch_check(reading->watch, error);
    if (status != STATUS_OK) return status;
    if (reading->out->mapping) {
        *bytes = pool_map(reading->cache->host, (char *)reading->out->mapping + entry->offset,
                          entry->size_bytes, reading->label);
    } else {
        status =
            pool_acquire(reading->cache->host, entry->size_bytes, reading->label, bytes, error);
        if (status == STATUS_OK &&
            !file_read(reading->descriptor, entry->offset, bytes->data, entry->size_bytes))
            return damaged(error);
    }
    if (status != STATUS_OK) return status;
    segment->length = entry->length;
    segment->statistics = entry->statistics;
    if (checksum_bytes(bytes->data, entry->size_bytes, 0) != entry->checksum) return damaged(error);
    if (reading->device) residency_prefetch(reading->device, &segment->bytes);
    return STATUS_OK;
}

// NULL unless it is whole, and its entries lie within the file.
static struct disk_cache_directory *read_directory(int descriptor, int64_t file_bytes,
                                                   struct cache_key key) {
    struct disk_cache_header header;
    if (!file_read(descriptor, 0, &header, sizeof header) || header.has_dictionary >> 1 ||
        header.segment_count < 0 ||
        header.segment_count > file_bytes / (int64_t)sizeof(struct disk_cache_entry))
        return NULL;
    int64_t count = header.segment_count + header.has_dictionary;
    struct disk_cache_directory *directory = heap_allocate((size_t)directory_bytes(count));
    directory->header = header;
    bool is_whole = file_read(descriptor, sizeof header, directory->entries,
                              count * (int64_t)sizeof(struct disk_cache_entry)) &&
                    directory_checksum(directory, key) == header.checksum &&
                    header.notes_bytes >= 0 && header.notes_bytes <= file_bytes;
    for (int64_t i = 0; is_whole && i < count; i++) {
        const struct disk_cache_entry *entry = &directory->entries[i];
        is_whole = entry->offset >= 0 && entry->size_bytes >= (int64_t)sizeof(struct node) &&
                   entry->size_bytes <= file_bytes - entry->offset;
    }
    if (is_whole) return directory;
    free(directory);
    return NULL;
}

static bool is_wanted(const struct disk_cache_reading *reading, struct cache_key key) {
    const struct disk_cache_header *header = &reading->directory->header;
    int64_t count = 0;
    while (count < LESSER(header->segment_count, key.segment_count) &&
           reading->directory->entries[count].origin == key.origins[count])
        count++;
    if (!reading->start_segments)
        return count == header->segment_count && count == key.segment_count;
    *reading->start_segments = count;
    return count && header->notes_bytes;
}

static bool read_notes(const struct disk_cache_reading *reading, struct vector *vector) {
    const struct disk_cache_header *header = &reading->directory->header;
    if (!header->notes_bytes) return true;
    vector->notes_bytes = header->notes_bytes;
    vector->notes = ARENA_NEW(&vector->arena, char, header->notes_bytes);
    return file_read(reading->descriptor, header->notes_offset, vector->notes,
                     header->notes_bytes) &&
           checksum_bytes(vector->notes, header->notes_bytes, 0) == header->notes_checksum;
}

static void *map_privately(const struct disk_cache_reading *reading, struct cache_key key,
                           int64_t size_bytes) {
    if (reading->is_private)
        return mmap(NULL, (size_t)size_bytes, PROT_READ, MAP_SHARED, reading->descriptor, 0);
    int copy = cache_create_private(reading->cache, key);
    if (copy < 0) return MAP_FAILED;
    void *mapping = file_copy(reading->descriptor, copy, size_bytes)
                        ? mmap(NULL, (size_t)size_bytes, PROT_READ, MAP_SHARED, copy, 0)
                        : MAP_FAILED;
    close(copy);
    return mapping;
}

static enum status read_vector(struct disk_cache_reading reading, struct cache_key key, bool map,
                               struct error *error) {
    struct stat file;
    struct loaded *out = reading.out;
    if (fstat(reading.descriptor, &file) != 0) return damaged(error);
    struct disk_cache_directory *directory = read_directory(reading.descriptor, file.st_size, key);
    if (!directory) return damaged(error);
    const struct disk_cache_header *header = &directory->header;
    reading.directory = directory;
    if (!is_wanted(&reading, key)) {
        free(directory);
        return STATUS_OK;
    }

    struct vector *vector = out->vector = vector_new(header->segment_count);
    if (header->has_dictionary)
        vector->dictionary = ARENA_NEW(&vector->arena, struct dictionary, 1);
    vector->statistics = header->statistics;
    vector->distinct_estimate = header->distinct_estimate;
    vector->longest_list = header->longest_list;
    vector->is_compressed = header->is_compressed;
    vector->symbols = header->symbols;
    out->is_cached = true;

    enum status status = STATUS_OK;
    void *mapping = map ? map_privately(&reading, key, file.st_size) : NULL;
    if (mapping == MAP_FAILED) {
        status = errno == ENODATA ? damaged(error)
                                  : file_error("map a file of the store's cache", error);
    } else if (!map && !read_notes(&reading, vector)) { // mapped segments cannot outlive their map
        status = damaged(error);
    } else {
        out->mapping = mapping;
        out->mapping_bytes = file.st_size;
        status = workers_run(reading.cache->workers, header->segment_count + header->has_dictionary,
                             read_segment, &reading, error);
    }
    if (status == STATUS_OK)
        vector_complete(vector);
    else
        loaded_release(out);
    free(directory);
    return status;
}

static enum status read_file(struct disk_cache_reading reading, struct cache_key key, bool map,
                             struct error *error) {
    *reading.out = (struct loaded){0};
    reading.descriptor = open(cache_path_of(reading.cache, key).text, O_RDONLY | O_CLOEXEC);
    if (reading.descriptor < 0) return STATUS_OK;
    enum status status = read_vector(reading, key, map, error);
    futimens(reading.descriptor, NULL);
    close(reading.descriptor);
    if (status != STATUS_INVALID_FILE) return status;
    log_line("the cached column %s of %s is damaged, and is encoded again", reading.label.name,
             reading.label.owner);
    cache_remove(reading.cache, key);
    error_release(error);
    return STATUS_OK;
}

enum status cache_load(struct disk_cache *cache, struct cache_key key, struct label label, bool map,
                       struct pool *device, const struct watch *watch, struct loaded *out,
                       struct error *error) {
    return read_file((struct disk_cache_reading){cache, .label = label, .watch = watch, .out = out,
                                                 .device = device},
                     key, map, error);
}

enum status cache_load_start(struct disk_cache *cache, struct cache_key key, struct label label,
                             const struct watch *watch, struct head_start *out,
                             struct error *error) {
    struct loaded loaded;
    int64_t count = 0;
    struct disk_cache_reading reading = {cache, .label = label, .watch = watch, .out = &loaded,
                                         .start_segments = &count};
    enum status status = read_file(reading, key, false, error);
    *out = (struct head_start){loaded.vector, loaded.vector ? count : 0};
    return status;
}

enum status cache_map(struct disk_cache *cache, int descriptor, struct cache_key key,
                      struct label label, struct loaded *out, struct error *error) {
    return read_vector((struct disk_cache_reading){cache, descriptor, .is_private = true,
                                                   .label = label, .out = out},
                       key, true, error);
}
