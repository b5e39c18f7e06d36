// Says which bytes of a table's objects are about to be read, so that they can be fetched ahead.
#pragma once

#include "engine/catalog/table_state.h"
#include "engine/formats/s3/bucket.h"

// A footer that came in one request may be that of a version after the listed one. It still tells
// the truth about that version, so its check waits until the first column is loaded beside it.
struct prefetch *remote_open_footers(struct bucket *bucket, const struct watch *watch);
// What opening a Parquet file usually reads.
void remote_announce_footer(struct prefetch *prefetch, const struct input_file *file);

struct wanted_leaf {
    int part;
    int64_t first_segment; // runs that end before it are not read
};

// For tasks that read these leaves run by run. NULL if the table has no objects.
struct prefetch *remote_announce(struct table_state *table, const struct wanted_leaf *leaves,
                                 int count, const struct watch *watch);
// As prefetch_end, for that one.
MUST_CHECK enum status remote_confirm(struct table_state *table, struct prefetch *prefetch,
                                      enum status status, struct error *error);
