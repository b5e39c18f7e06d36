// What the rewrites of this folder share. As in the planner, a failure jumps back to the entry
// point, spill_divide, which releases what the rewrite has made. A job's steps are never changed: a
// rewrite copies the path down to what it replaces. Only the steps of a job have their `outputs`.
#pragma once

#include "engine/run/spill/spill.h"

// The most parts that one division makes. A part that is still too large is divided again.
enum { MOST_PARTS = 256 };

// Where a job's rows go, a batch at a time. Embed one at the start of what `take` needs.
struct sink {
    enum status (*take)(struct sink *sink, struct batch batch, struct error *error);
};

// Steps whose rows, end to end, are those of the step that was divided. With none, it cannot be.
struct parts {
    struct step **steps;
    int count;
    f64 passes;                 // over their tables, in all
    int first_table, end_table; // the spill's that nothing but these parts reads
};
void parts_add(struct spill *spill, struct parts *parts, struct step *step);
struct parts parts_of_one(struct spill *spill, struct step *step);

// job.c. Pushes a job like `like` for each part.
void jobs_push(struct spill *spill, struct jobs *jobs, struct job like, struct parts parts);
// Also notes whether they are volatile.
void job_set_steps(struct job *job, struct steps steps);
// Runs the parts now, for the sake of `outer`.
void parts_run(struct spill *spill, const struct job *outer, struct parts parts,
               struct columns columns, bool is_ordered, struct sink *sink);
// Whether reading a job's tables this many times more is better than writing its rows out.
bool job_may_reread(const struct job *job, f64 passes);
// Whether it holds rows or groups on the device, rather than passing them on.
bool step_holds(const struct step *step);
// A copy of the step over another input.
struct step *step_over(struct spill *spill, const struct step *step, struct step *input);

// slice.c. The scan under nothing but filters and projections, or NULL.
struct step *step_plain_scan(struct step *step);
// For a step that has one: the same over `rows` of those that the scan reads, from `first`.
struct step *step_slice(struct spill *spill, struct step *step, int64_t first, int64_t rows);
// Likewise, in up to `count` slices of about one size.
struct parts step_slices(struct spill *spill, struct step *step, int count);

// place.c. Runs what it must, and gives the roots of the jobs that are left once the parts have
// taken the place of `step`.
struct parts job_place_parts(struct spill *spill, const struct job *job, struct step *step,
                             struct parts parts);
// The same after writing out a step in the middle of a job that has many small ones, if it can.
struct parts job_cut(struct spill *spill, const struct job *job);
// Whether anything above the step shows the order of its rows.
bool job_sees_order(struct spill *spill, const struct job *job, const struct step *step);
// Runs the partial phase of `step` on these parts of its input, and gives the rest of it.
struct step *step_combine(struct spill *spill, const struct job *job, const struct step *step,
                          struct parts inputs);

// Each divides one kind of step into about `count` parts, for a job in which it did not fit.
typedef struct parts divider(struct spill *spill, const struct job *job, struct step *step,
                             int count);
divider divide_grouping, divide_join, divide_sort, divide_limit, divide_union, divide_window;
// join_ranges.c: for a join whose sides have plain scans, if its condition bounds them both ways.
divider divide_range_join;
// join.c. The join over one of `count` chunks of its built side.
struct step *join_of_chunk(struct spill *spill, const struct step *join, struct step *built,
                           struct step *probing, int count);
// quantile.c: for an aggregate that has nothing but one quantile.
divider divide_quantile;
// partition.c: for a step that has keys.
divider divide_by_keys;
// The same without reading an input twice. If `number` is set, that column numbers the input's
// rows.
struct parts parts_by_writing(struct spill *spill, const struct job *job, struct step *step,
                              int count, const column_id *number);

// restrict.c. Parts that each read the step's inputs again, and keep only their own keys.
struct parts parts_by_filter(struct spill *spill, struct step *step, int count);
