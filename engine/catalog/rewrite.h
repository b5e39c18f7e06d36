// Writes rows as an Arrow IPC stream into a draft. One thread at a time.
#pragma once

#include "engine/catalog/store.h"
#include "engine/catalog/table_state.h"
#include "engine/formats/write.h"

// Starts zeroed, and stays at one address.
struct row_sink {
    struct draft *draft;
    struct write_buffer buffer;
    struct writer *writer;
};

// `row` is a struct of the columns, and is borrowed until sink_close, which is always owed.
MUST_CHECK enum status sink_open(struct row_sink *sink, struct draft *draft, struct pool *host,
                                 const char *owner, const struct type *row, struct error *error);
MUST_CHECK enum status sink_write(struct row_sink *sink, const struct array *columns, int64_t rows,
                                  struct error *error);
MUST_CHECK enum status sink_finish(struct row_sink *sink, struct error *error);
void sink_close(struct row_sink *sink);

// The first of the table's last files that are worth merging into one; member_count if none are.
// Merging then keeps the number of files, and how often a row is rewritten, logarithmic.
int rewrite_first_member(const struct table_state *table);
// Writes the rows of the members from `first` on.
MUST_CHECK enum status rewrite_members(struct table_state *table, int first, struct draft *draft,
                                       struct error *error);
