// Rows in a form that costs next to nothing for each block, so that a part can be written a few
// rows at a time. Nothing can scan them: a table's packed rows become its segments before it is
// read.
#pragma once

#include "engine/run/query.h"
#include "engine/run/spill/row_buffer.h"

// Adds rows [start, stop) of `from` to the packed rows of `to`, as one block.
MUST_CHECK enum status packed_rows_add(struct row_buffer *to, const struct row_buffer *from,
                                       int64_t start, int64_t stop, struct error *error);
// Copies a buffer's packed rows to the end of a temporary table that has no segments.
MUST_CHECK enum status packed_rows_write(const struct row_buffer *from, struct spill_space *space,
                                         struct table *table, bool to_disk, struct error *error);
// Turns all of a temporary table's into segments of about `segment_bytes` as plain values.
MUST_CHECK enum status packed_rows_unpack(struct query *query, struct table *table,
                                          int64_t segment_bytes, struct error *error);
