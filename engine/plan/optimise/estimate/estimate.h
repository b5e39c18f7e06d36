// Guesses how many rows each step gives, from the statistics of the columns that the scans read.
// Columns are taken to be uniform and independent, except where a sample of a large table shows
// otherwise. An estimator goes over the steps from the inputs up, and a pass may rewrite the steps
// that it has yet to reach. It makes no expressions, so a cached plan can be estimated again.
#pragma once

#include "engine/plan/algebra/algebra.h"

// The rows that a column's values were first seen in: a table's, or a grouping's.
struct row_source {
    const struct step *step;
    const struct expr *condition; // of the filter right above a scan, or NULL
    f64 rows;                     // after that filter
};

// What is known of an expression's values.
struct value_statistics {
    f64 distinct;    // the number of values that they are drawn from, or 0 if that is not known
    f64 present;     // at most so many of those are left after the joins so far
    f64 table_rows;  // of the table that they come from
    f64 low, high;   // in the units of term_units; NaN if not known
    f64 selectivity; // of a condition: the share of the rows that pass
    struct row_source *source;       // NULL if they come from several
    const struct table *table;       // whose values they are, even after a grouping
    const struct table *narrowed_by; // a join with some of its rows has left only their keys
    int table_column;                // if `source` is a scan: which column they are, or -1
    int stamp;                       // when they were worked out, or 0 if they have not been
    bool is_whole, may_be_null, is_aggregate;
    bool is_plain_text; // strings without a dictionary
};

struct estimator {
    struct planner *planner;
    bool takes_samples;
    int sampled_key_count;
    int stamp; // rises with each step, because filters and joins narrow the columns' statistics
    struct value_statistics *columns, *exprs; // by id and by number
    int column_room, expr_room;
};

// Keys that repeat on both sides of a join multiply each other's skew, which no statistic shows. So
// before rows are built into a table, they count as this many times more for each such join.
enum { DOUBT_PER_JOIN = 8, MOST_DOUBT = 4096 };

// The plan must be pruned, or else columns that nothing reads are loaded.
struct estimator estimator_open(struct planner *planner, struct steps steps);
// Sets `estimated_rows` of a step whose inputs have theirs.
void estimate_step(struct estimator *estimator, struct step *step);
// Of every step that the outputs need, which it returns as step_order does.
struct steps estimate_plan(struct planner *planner);
// The same for a finished plan, by the formulas alone. With its columns loaded, it cannot fail.
void estimate_without_samples(struct planner *planner);

// How many groups so many rows form.
f64 estimate_groups(struct estimator *estimator, const struct expr *const *keys, int count,
                    f64 rows);
// One in how many pairs of rows match on these keys, if the sides have so many rows.
f64 estimate_key_domain(struct estimator *estimator, const struct join_key *keys, int count,
                        f64 left_rows, f64 right_rows);
// How many rows a join gives for each of its left side's, if that has so many.
f64 estimate_join_factor(struct estimator *estimator, const struct step *join, f64 left_rows);

// statistics.c
struct value_statistics statistics_of(struct estimator *estimator, const struct expr *expr);
// The pointer is good until the next call.
struct value_statistics *statistics_of_column(struct estimator *estimator, column_id column);
struct value_statistics statistics_unknown(void);
// Loads the scan's flat columns together, and notes their statistics.
void statistics_read_scan(struct estimator *estimator, const struct step *scan,
                          struct row_source *source);
// Of a column of a scan, which this loads if need be. NULL if it is nested.
const struct vector *statistics_vector(struct planner *planner, const struct step *scan,
                                       int output);
void statistics_load_scan(struct planner *planner, const struct step *scan);
// Whether next to none of them repeat.
static inline bool statistics_are_unique(struct value_statistics values) {
    return values.table_rows > 0 && values.table_rows < 1.2 * values.distinct;
}
// How many different values are among so many rows.
f64 statistics_among(struct value_statistics values, f64 rows);

// selectivity.c
f64 selectivity_of_call(struct estimator *estimator, const struct expr *test);
// Of a condition on the pairs of a join, or NULL. It allows for the filters that an `or` implies.
f64 selectivity_of_pairs(struct estimator *estimator, const struct expr *condition);
// Notes that fewer values are left of the columns that the condition tests on their own.
void selectivity_narrow(struct estimator *estimator, const struct expr *condition);
