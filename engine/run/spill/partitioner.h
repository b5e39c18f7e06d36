// A sink that deals rows into parts, and makes a temporary table of each. It lasts until the
// rewrite that opened it ends.
#pragma once

#include "engine/run/spill/job.h"
#include "engine/run/spill/row_buffer.h"

struct partitioner {
    struct sink sink;
    struct spill *spill;
    struct columns columns; // the first of the batches'
    bool numbers_rows;      // but the last of them is not: it gets each row's position
    int part_count;
    struct partitioner_part {
        struct row_buffer *buffer; // is written whenever it is full
        struct table *table;
        int64_t rows;
    } * parts;
    // If set, the parts' rows are packed, after each delivery's have been put in order here.
    struct row_buffer *by_part;
    // With several parts: says which each of these rows goes to. Any thread may be asked.
    void (*route)(const struct partitioner *partitioner, struct batch batch, int64_t start,
                  int64_t stop, u8 *parts);
    const void *context;
    int64_t position;     // of the batch's first row, among all that were offered
    int64_t skipped_rows; // so many of the first are not kept
    int64_t wanted_rows;  // nor are a part's, once those before it have so many
};

static inline int partitioner_given_count(const struct partitioner *partitioner) {
    return partitioner->columns.count - partitioner->numbers_rows;
}

struct partitioner *partitioner_open(struct spill *spill, struct columns columns, int part_count);
// Runs the steps into it, and gives a scan of each part. `columns` start with its own.
struct step **partitioner_fill(struct partitioner *partitioner, const struct job *job,
                               struct parts parts, struct columns columns, bool is_ordered);
// The same for one whose sink has been given its rows.
struct step **partitioner_finish(struct partitioner *partitioner);
// Any table needs this before it is read, in case it is a part with packed rows.
MUST_CHECK enum status partitioner_unpack(struct spill *spill, struct table *table,
                                          struct error *error);
// An empty one, which likewise lasts until the rewrite ends.
struct row_buffer *spill_row_buffer(struct spill *spill, struct columns columns);
// Runs steps that give few rows, and gives those as an array for each column, in such a buffer.
const struct array *parts_collect(struct spill *spill, const struct job *job, struct parts parts,
                                  struct columns columns);

// Runs steps that have these columns, and gives a scan of their rows, end to end.
struct step *spill_parts(struct spill *spill, const struct job *job, struct parts parts,
                         struct columns columns, bool is_ordered);
// The same for one step of a job.
struct step *spill_step(struct spill *spill, const struct job *job, struct step *step,
                        bool is_ordered);
// The same in order, with each row's position as one more column.
struct step *spill_numbered(struct spill *spill, const struct job *job, struct step *step,
                            column_id number);
// As spill_step, unless the step has a plain scan, and so is as cheap to read again.
struct step *spill_unless_plain(struct spill *spill, const struct job *job, struct step *step,
                                bool is_ordered);
