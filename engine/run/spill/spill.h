// Answers a plan whose own state does not fit on the device. The step that needs the most is
// divided into parts, and each part runs as an ordinary plan: a job. The rest of the plan goes on
// from their rows, which are kept as temporary tables. One thread at a time.
#pragma once

#include "engine/plan/algebra/algebra.h"
#include "engine/run/query.h"
#include "engine/run/spill/siblings.h"

struct spill {
    struct query *query;
    struct plan plan; // has the arena, and the query's columns with those that rewrites add
    struct planner planner;
    int64_t device_bytes; // the budget, or less once the device has refused memory within it
    // What the rewrites under way have made, oldest first. Each releases its own when it ends.
    struct table **tables;
    struct row_buffer **row_buffers;
    int table_count, row_buffer_count;
    int64_t division_count, part_count;
    bool weighs_nested; // see lowering_target
};

// A tree of steps whose rows are wanted on the host.
struct job {
    struct step *root;
    struct columns columns;
    int output; // of the query, if its rows go there
    bool is_ordered;
    bool hashes_all;  // it indexes no large table directly
    bool is_volatile; // its expressions may give other values each time
    f64 passes;       // how many times the jobs around it read its tables, counting this one
    int depth, rewrite_count;
    int64_t salt;                   // for hashing keys in the rewrite under way
    struct sibling_sizes *siblings; // shared by the jobs that were made with it
    struct steps steps; // its own, each after its inputs; it holds the tables that they scan
};

// A stack, which starts zeroed: the last job's rows come first.
struct jobs {
    struct job *items;
    int count;
};
static inline struct job *jobs_next(const struct jobs *jobs) {
    return &jobs->items[jobs->count - 1];
}
void jobs_pop(struct jobs *jobs);

// One try at a job, as a plan of its own.
struct attempt {
    struct spill *spill;
    struct sibling_sizes *siblings;
    struct plan plan;
    struct output output;
    struct physical_plan physical;
    struct execution execution;
    struct production production;
};

// The query's plan cannot be used again afterwards.
struct spill *spill_open(struct query *query);
// After its jobs, and before its query. NULL is fine.
void spill_close(struct spill *spill);
// Replaces the next job, which has failed with `shortage`, by jobs that give the same rows. Without
// jobs, it is the query's own physical plan that failed. If the plan forbids spilling, it is only
// tried with smaller tables. Unless *is_divided is set, the next job is as it was.
MUST_CHECK enum status spill_divide(struct spill *spill, struct jobs *jobs,
                                    const struct shortage *shortage, struct exhaustion exhaustion,
                                    bool *is_divided, struct error *error);
// Adds what spilling has done to an OUT_OF_MEMORY error.
void spill_report(const struct spill *spill, struct error *error);

// attempt_close is owed even on failure. NULL is fine.
MUST_CHECK enum status attempt_open(struct spill *spill, const struct job *job,
                                    struct attempt **out, struct error *error);
void attempt_close(struct attempt *attempt);
