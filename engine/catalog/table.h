// One immutable version of a table. Its columns are read and encoded when first asked for. Any
// thread may call.
#pragma once

#include "engine/base/watch.h"
#include "engine/column/vector.h"

struct table {
    const char *name; // "inline" for a plan's own columns
    uint64_t version; // differs between any two tables of one process
    int64_t rows;
    int column_count;
    const struct field *columns;
    const int *first_part; // of each column; see type_part_count
    // If set, one more column follows those, in `columns` and `first_part`: each row's position.
    bool has_rowid;
    int64_t segment_count;        // none is empty
    const int64_t *segment_start; // segment_count + 1 rows
};

// Loads these parts, together and in parallel, unless they are loaded. The vectors stay until
// table_unhold with the same parts, which is owed only on success.
MUST_CHECK enum status table_hold(struct table *table, const int *parts, int count,
                                  const struct watch *watch, struct vector **vectors,
                                  struct error *error);
// The same for a plan that only filters by the parts that are flagged in `is_filtered`, by their
// number. A dictionary would cost it more than it saves, so it may get a provisional vector, which
// it has to release too. The dictionary is then built after table_unhold, or by the next hold.
MUST_CHECK enum status table_hold_filtered(struct table *table, const int *parts, int count,
                                           const bool *is_filtered, const struct watch *watch,
                                           struct vector **vectors, struct error *error);
void table_unhold(struct table *table, const int *parts, int count);

// Of all its columns, `rowid` too.
static inline int table_part_count(const struct table *table) {
    return table->first_part[table->column_count] + table->has_rowid;
}

// Whether it is a plan's own, and so is never seen again.
bool table_is_inline(const struct table *table);

// The `columns` that a plan wrote for it, borrowed; or NULL.
json_t *table_inline_columns(const struct table *table);

void table_retain(struct table *table);
void table_release(struct table *table);
// Whether its name now means something else, so that whoever caches it should let go.
bool table_is_retired(const struct table *table);
