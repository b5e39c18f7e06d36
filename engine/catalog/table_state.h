// The inside of a table, for the files of this folder.
#pragma once

#include "engine/base/workers.h"
#include "engine/catalog/cache/disk_cache.h"
#include "engine/catalog/schema.h"
#include "engine/catalog/source.h"
#include "engine/catalog/table.h"

#include <pthread.h>
#include <sys/queue.h>

// One of a table's files.
struct table_member {
    struct source *source;
    const struct schema_mapping *columns; // NULL if its columns are exactly the table's
    json_t *partition;
};

// A row group that has rows.
struct table_stretch {
    int member, group;
    int64_t first_row;
};

// Segments that start where a row group does, and are read in one sweep. There are several only
// if one row group is too large for a segment.
struct run {
    int64_t first_stretch, first_segment, segment_count;
};

struct part {
    struct table_state *table;
    const struct type *type;
    const char *name; // "column" or "column.field"
    int parent;       // or -1
    int field;        // its place in the parent, or among the columns
    int depth, end;   // the parts below it come before `end`

    // Under the column cache's lock.
    struct loaded loaded;
    struct head_start inherited; // provisional, or from a version that is gone; until it is loaded
    int holds;
    bool is_loading, is_unsaved;
    bool may_be_provisional; // for the thread that is loading it
    bool is_unfinished;
    TAILQ_ENTRY(part) idle_link, unsaved_link, unfinished_link;
};

struct table_state {
    struct table table;
    struct column_cache *column_cache;
    struct arena arena;
    const char *owner;
    const struct type *row;
    atomic_int references;
    atomic_bool is_retired;
    bool is_inline; // its vectors cannot be loaded again

    json_t *inline_columns;            // what catalog_inline_table made it of
    struct temporary_table *temporary; // the rows of a table that temporary_open made

    struct part *parts;
    int part_count;
    struct table_member *members;
    int member_count;
    struct table_stretch *stretches;
    int64_t stretch_count;
    struct run *runs;
    int64_t run_count;
    // Its files' readers cannot all stay open. So runs have few files, and a load reads all its
    // columns of one run before it goes on to the next.
    bool reads_by_run;

    struct excerpts *excerpts; // NULL for a small local table, and for an excerpt
    uint64_t selection;        // of an excerpt: a checksum of its groups and of all the files

    struct lineage *lineage; // NULL if its vectors are not worth caching
    const uint64_t *origins; // as in struct cache_key
    LIST_ENTRY(table_state) version_link;
};

static inline struct table_state *table_state_of(struct table *table) {
    return (struct table_state *)table;
}

TAILQ_HEAD(parts, part);

// What all tables share: the means to load vectors, and the lists of those that are loaded.
struct column_cache {
    struct pool *host;
    struct workers *workers;
    struct disk_cache *cache; // or NULL
    int64_t device_bytes;     // the budget that vectors must pass through, or 0
    bool device_is_host;
    struct pool *device; // if it needs copies of them
    struct reader_cache readers;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct parts idle;       // loaded and not held, least recently used first
    struct parts unsaved;    // loaded and not yet in the cache
    struct parts unfinished; // provisional, each with a reference to its table
    struct part *saving;
    pthread_t saver;
    bool has_saver, is_finishing, is_closing;
};

// column_cache.c. All tables are released before it closes.
void column_cache_open(struct column_cache *column_cache);
// Waits until the cache has what is loaded.
void column_cache_flush(struct column_cache *column_cache);
void column_cache_close(struct column_cache *column_cache);
// A pool_reclaimer, whose context is the column cache.
int64_t column_cache_reclaim(void *context, int64_t wanted_bytes);
// Releases the vectors of a table that nobody holds.
void column_cache_remove(struct table_state *table);
// The most that one vector's segment, or its dictionary, should take.
int64_t column_cache_piece_bytes(const struct column_cache *column_cache);
struct encoder *column_cache_encoder(const struct column_cache *column_cache, struct label label,
                                     int64_t segment_count);
// How long a thread may wait before it checks its watch again.
struct timespec watch_next_check(void);
// Takes the lock, unless the watch stops the wait.
MUST_CHECK enum status watch_lock(const struct watch *watch, pthread_mutex_t *lock,
                                  struct error *error);

// table.c
struct table_recipe {
    const char *name;
    struct source *const *sources; // at least one
    json_t *const *partitions;     // one for each source (see partition_row), or NULL
    int count;
    enum schema_rule rule;
    const struct type *row;            // if set, the first source is merged into this
    const struct table_state *earlier; // the version that it is to replace, or NULL
    const bool *kept_groups;           // for an excerpt: a flag for each row group that has rows,
    int64_t kept_rows;                 // and how many of their rows it takes
};

MUST_CHECK enum status table_open(struct column_cache *column_cache,
                                  const struct table_recipe *recipe, struct table **out,
                                  struct error *error);
// With no columns yet, and one reference.
struct table_state *table_new(struct column_cache *column_cache, const char *name,
                              const char *owner);
// `row` must live as long as the table.
void table_set_columns(struct table_state *table, const struct type *row);
// Releases the catalog's reference to a table that it no longer lists. NULL is fine.
void table_retire(struct table *table);
// As GET /tables/NAME gives it.
json_t *table_describe(struct table *table);

// layout.c: cuts the members' rows into segments.
void table_lay_out(struct table_state *table, const struct table_recipe *recipe);

// excerpt.c
void excerpts_open(struct table_state *table, enum schema_rule rule);
void excerpts_close(struct table_state *table);

// load.c. `parts` rise. On failure nothing is left to release.
MUST_CHECK enum status table_load(struct table_state *table, const int *parts, int count,
                                  const struct watch *watch, struct loaded *out,
                                  struct error *error);
// Reads every value once, and keeps none.
MUST_CHECK enum status table_verify(struct table *table, const struct watch *watch,
                                    struct error *error);

// temporary.c. As table_load.
MUST_CHECK enum status temporary_load(struct table_state *table, const int *parts, int count,
                                      const struct watch *watch, struct loaded *out,
                                      struct error *error);

// lineage.c
void lineage_join(struct table_state *table, const struct table_state *earlier);
// Once the table's vectors are released.
void lineage_release(struct table_state *table);
struct cache_key part_key(const struct part *part);
// The most that any version has in memory of a part that is held, for the caller to release.
struct head_start lineage_take(struct part *part);
// These need the column cache's lock. The first returns the newest version that is left, if any.
struct table_state *lineage_leave(struct table_state *table);
// What one version's part has that another can use. The vector is borrowed.
struct head_start lineage_offer(const struct part *from, const struct table_state *to);
void lineage_note_saved(const struct part *part, int64_t segment_count);
bool lineage_wants_saved(const struct part *part);

static inline struct label part_label(const struct part *part, const char *kind) {
    return (struct label){part->table->owner, part->name, kind};
}
