// Tables of rows that a plan has worked out, which are known to nothing else. One grows a segment
// at a time, and may be scanned once it has all its rows. One thread at a time.
#pragma once

#include "engine/catalog/catalog.h"
#include "engine/catalog/spill_space.h"
#include "engine/column/array.h"

// An empty one, for table_release. `space` and `columns` must outlive it.
struct table *temporary_open(struct catalog *catalog, struct spill_space *space,
                             const struct field *columns, int column_count);

struct plain_segment {
    struct table *table;
    int64_t rows; // at least one, and at most SEGMENT_ROWS
    const struct array *columns;
    bool is_hurried; // see encoder_hurry
};

// Encodes the next segment of each of several tables, in parallel. They have the same columns.
MUST_CHECK enum status temporary_append(const struct plain_segment *segments, int count,
                                        bool to_disk, struct error *error);
// Takes over rows in a form of the caller's own. The table counts them, but cannot be scanned until
// they have all been taken back, oldest first, and appended as segments.
MUST_CHECK enum status temporary_add_packed(struct table *table, struct buffer *bytes, int64_t rows,
                                            bool to_disk, struct error *error);
// For any table.
bool temporary_has_packed(struct table *table);
// Gives the oldest few, for the caller to release, and returns how many.
int temporary_take_packed(struct table *table, struct extent **out);
// Drops all its rows.
void temporary_clear(struct table *table);
