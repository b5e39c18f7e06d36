// The names of tables and views, and what each means now. Any thread may call.
#pragma once

#include "engine/base/workers.h"
#include "engine/catalog/table.h"
#include "engine/column/array.h"

struct catalog;

struct catalog_options {
    const char *data_directory, *store_directory; // either may be NULL
    struct pool *host;
    struct workers *workers;
    int64_t cache_bytes;          // the most that encoded columns take in the store; 0 to choose
    int64_t unpacked_limit_bytes; // of a compressed file; 0 for no limit
};

MUST_CHECK enum status catalog_open(const struct catalog_options *options, struct catalog **out,
                                    struct error *error);
// Every table has been released. NULL is fine.
void catalog_close(struct catalog *catalog);

struct pool *catalog_host(const struct catalog *catalog);

// Keeps segments and dictionaries small beside the device's budget, and copies those of large
// tables there while they load. Call it before any other use.
void catalog_suit_device(struct catalog *catalog, struct pool *device, bool is_host);

// Drops vectors that nobody holds. catalog_open makes this the host pool's reclaimer; whoever
// replaces that hook calls it from the new one.
int64_t catalog_reclaim(void *catalog, int64_t wanted_bytes);

// Exactly one of the two is set, and the caller releases it.
struct catalog_entry {
    struct table *table;
    json_t *view; // a plan
};

// An exact match wins over one in another letter case. UNKNOWN_TABLE suggests the nearest name.
// Converting text files, or waiting for another thread to, stops when `watch`, if any, says.
MUST_CHECK enum status catalog_find(struct catalog *catalog, const char *name,
                                    const struct watch *watch, struct catalog_entry *out,
                                    struct error *error);

enum catalog_kind { CATALOG_NOTHING, CATALOG_TABLE, CATALOG_DATA_TABLE, CATALOG_VIEW };

struct catalog_name {
    const char *name; // as the catalog spells it
    enum catalog_kind kind;
};

// What catalog_find would find, broken or not. These two open no file.
struct catalog_name catalog_resolve(struct catalog *catalog, struct arena *arena, const char *name);
// Sorted, and ended by one of CATALOG_NOTHING.
const struct catalog_name *catalog_names(struct catalog *catalog, struct arena *arena);
// The error for a name that means nothing.
enum status catalog_unknown(struct catalog *catalog, const char *name, struct error *error);

// A table of a plan's inline `columns` object, found at `pointer`. `owner` labels its memory.
MUST_CHECK enum status catalog_inline_table(struct catalog *catalog, const json_t *columns,
                                            const char *pointer, const char *owner,
                                            const struct watch *watch, struct table **out,
                                            struct error *error);

// Arrays sorted by name, as GET /tables and GET /views list them.
json_t *catalog_tables(struct catalog *catalog);
json_t *catalog_views(struct catalog *catalog);
// A broken table is described too, with its `error`.
MUST_CHECK enum status catalog_describe_table(struct catalog *catalog, const char *name,
                                              json_t **out, struct error *error);
