// Encoded vectors on disk, one file each, so that a restart need not encode them again. Any file
// may be lost or damaged at any time: it is checked when read, and a bad one is a miss. Any thread
// may call.
#pragma once

#include "engine/base/watch.h"
#include "engine/base/workers.h"
#include "engine/column/vector.h"

struct disk_cache;

struct loaded {
    struct vector *vector;
    bool is_cached;
    // If set, the segments lie in this map of a private copy of the file, and take nothing from the
    // host's budget.
    void *mapping;
    int64_t mapping_bytes;
};

void loaded_release(struct loaded *loaded);

// A vector that has notes, of another version of a table, whose first segments are this one's too.
struct head_start {
    struct vector *vector;
    int64_t segment_count;
};

void head_start_release(struct head_start *start);

struct cache_key {
    uint64_t name;           // shared by the versions of a vector, of which the cache keeps one
    const uint64_t *origins; // of each segment: a checksum of where its rows come from
    int64_t segment_count;
};

// `folder` exists. A limit of 0 stands for a quarter of the room on its disk.
struct disk_cache *cache_open(const char *folder, int64_t limit_bytes, struct pool *host,
                              struct workers *workers);
void cache_close(struct disk_cache *cache);

// A miss is OK, with a NULL out->vector. If `device` is set, segments are prefetched to that pool.
MUST_CHECK enum status cache_load(struct disk_cache *cache, struct cache_key key,
                                  struct label label, bool map, struct pool *device,
                                  const struct watch *watch, struct loaded *out,
                                  struct error *error);
// For when that missed: whatever the cache has of another version. A miss is OK.
MUST_CHECK enum status cache_load_start(struct disk_cache *cache, struct cache_key key,
                                        struct label label, const struct watch *watch,
                                        struct head_start *out, struct error *error);
// Does nothing if there is no room. If `mapped` is set, it receives a map of what was written; else
// the call leaves the pool alone.
void cache_save(struct disk_cache *cache, struct cache_key key, const struct vector *vector,
                struct label label, struct loaded *mapped);
void cache_remove(struct disk_cache *cache, struct cache_key key);
// Returns whether that freed anything.
bool cache_clear(struct disk_cache *cache);

// Writes a vector a segment at a time, for one that does not fit in memory. Any thread may add.
struct cache_writer;
MUST_CHECK enum status cache_writer_open(struct disk_cache *cache, struct cache_key key,
                                         bool will_map, struct cache_writer **out,
                                         struct error *error);
MUST_CHECK enum status cache_writer_add(struct cache_writer *writer, int64_t index,
                                        const struct segment *segment, struct error *error);
// Takes from `summary` all but its segments, and maps the result. `out` is NULL unless `will_map`
// was set.
MUST_CHECK enum status cache_writer_finish(struct cache_writer *writer,
                                           const struct vector *summary, struct label label,
                                           struct loaded *out, struct error *error);
// NULL is fine.
void cache_writer_close(struct cache_writer *writer);
