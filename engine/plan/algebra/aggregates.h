// Aggregate and window functions. Each is one row of the table in aggregates.c, which says what the
// planner may assume of it, and how it runs on parts of its input.
#pragma once

#include "engine/plan/algebra/expr.h"

// Unless a line says otherwise, a row counts only if none of its arguments is null.
enum aggregate_function {
    AGGREGATE_COUNT, // count(*) has no argument
    AGGREGATE_SUM,
    AGGREGATE_AVG, // float64, but a date or time gives a timestamp or time
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_PRODUCT, // of float64
    AGGREGATE_BIT_OR,  // of an integer; bit_and is the complement of that of the complements
    AGGREGATE_BIT_XOR,
    AGGREGATE_VAR_SAMP, // of float64; stddev_samp is its root, bool_and and bool_or are min and max
    AGGREGATE_ARG_MIN,  // `argument` where `second` is least
    AGGREGATE_ARG_MAX,
    AGGREGATE_QUANTILE, // interpolated, of numbers and times; see quantile_place.h for decimals
    AGGREGATE_QUANTILE_DISC, // the first value that reaches `fraction`; from the top if negative
    // Of float64 x, y and perhaps a weight: the sum of weight * (x - mean)^power * (y - mean).
    // Covariances, regressions, skewness and kurtosis are made from it.
    AGGREGATE_COMOMENT,
    AGGREGATE_ENTROPY, // in bits; only in a grouping
    AGGREGATE_MODE,    // of equally frequent values, the one that comes first
    // These three go by `orders`, then by the order of the input, and take nulls too.
    AGGREGATE_FIRST,
    AGGREGATE_LAST,
    AGGREGATE_LIST,

    // Only in a window step, where FIRST and LAST are first_value and last_value. `ignore nulls` is
    // a filter, and LEAD and NTH_VALUE count only the rows that pass it.
    AGGREGATE_ROW_NUMBER,
    AGGREGATE_RANK,
    AGGREGATE_DENSE_RANK,
    AGGREGATE_PERCENT_RANK,
    AGGREGATE_CUME_DIST,
    AGGREGATE_NTILE,     // into `argument` buckets
    AGGREGATE_LEAD,      // `argument` at `second` rows further on, or else `third`
    AGGREGATE_NTH_VALUE, // `argument` in row `second` of the frame
    AGGREGATE_FUNCTIONS,
};

struct sort_order {
    const struct expr *expr;
    bool descending, nulls_first;
};
bool sort_orders_equal(const struct sort_order *a, const struct sort_order *b, int count);

enum frame_unit { FRAME_RANGE, FRAME_ROWS, FRAME_GROUPS };
enum frame_edge {
    EDGE_UNBOUNDED_PRECEDING,
    EDGE_PRECEDING,
    EDGE_CURRENT_ROW,
    EDGE_FOLLOWING,
    EDGE_UNBOUNDED_FOLLOWING,
};
enum frame_exclusion { EXCLUDE_NO_OTHERS, EXCLUDE_CURRENT_ROW, EXCLUDE_GROUP, EXCLUDE_TIES };

// The rows of its partition that a window function sees from the current one.
struct frame {
    enum frame_unit unit;
    struct frame_bound {
        enum frame_edge edge;
        // Of EDGE_PRECEDING and EDGE_FOLLOWING: an int64 count of rows or of groups. In a range
        // frame it is the value at the edge, such as `t - interval 1 hour`.
        const struct expr *offset;
    } start, end;
    const struct expr
        *key; // if a range frame has an offset: the ordering key, in the offsets' type
    enum frame_exclusion exclusion;
};

enum { MOST_AGGREGATE_ORDERS = 12 };

// A call of one of these functions. It holds no array of its own, so assignment copies it.
struct aggregate {
    column_id column;
    enum aggregate_function function;
    bool distinct;
    const struct expr *argument, *second, *third, *filter; // each may be NULL
    f64 fraction;
    int power, order_count;
    struct sort_order orders[MOST_AGGREGATE_ORDERS]; // `order by` inside the call
    struct origin origin;
    struct frame frame; // in a window step
};

struct planner;
struct aggregate_stages;

struct aggregate_traits {
    const char *name; // that binds to just this function
    // Its partial, combining and finishing forms, as aggregate_split gives them. NULL if it needs
    // all of a group's rows in one place.
    const struct expr *(*split)(struct aggregate_stages *stages, const struct aggregate *aggregate);
    bool ignores_repeats; // its answer is the same if a row comes twice
    bool holds_rows;      // its memory can grow with the rows of one group
    bool sees_order;      // of its input
    bool takes_nulls;     // as values like any other
    bool needs_window;
    bool ignores_frame;
};
const struct aggregate_traits *aggregate_traits(enum aggregate_function function);

// Calls `visit` with the place of each expression that it has. It may put another there.
typedef void expr_visitor(void *context, const struct expr **slot);
void aggregate_visit_exprs(struct aggregate *aggregate, expr_visitor *visit, void *context);
// Whether two calls give the same values. Their columns and origins may differ.
bool aggregate_equal(const struct aggregate *a, const struct aggregate *b);
uint64_t aggregate_hash(const struct aggregate *aggregate);
// Whether the memory that it takes can grow with the rows of one group.
bool aggregate_grows_with_rows(const struct aggregate *aggregate);
// Whether it is an aggregate whose frame is the whole partition, for every row.
bool aggregate_takes_partition(const struct aggregate *aggregate);
static inline bool aggregate_is_rank(const struct aggregate *aggregate) {
    return aggregate->function == AGGREGATE_ROW_NUMBER || aggregate->function == AGGREGATE_RANK ||
           aggregate->function == AGGREGATE_DENSE_RANK;
}
// Of a sum of numbers of this type.
const struct type *aggregate_sum_type(struct arena *arena, const struct type *type);

// A grouping in two steps. Each part of the input goes through `partial`, whose aggregates are the
// *states*. Then `combining` reads the rows of all parts, with the states under the same columns.
// The caller makes both steps and gives them their keys; the rest starts zeroed.
//
//   avg(x)   partial:   sum(x) as s, count(x) as n
//            combining: sum(s) as S, sum(n) as N
//            merged:    S, coalesce(N, 0)
//            finished:  S / N
struct aggregate_stages {
    struct planner *planner;
    struct step *partial, *combining;
    const struct expr *filter; // if set, the next split combines only the partial rows that pass it
    // For each of the partial step's aggregates: that state of all the parts together, as an
    // expression of the combining step's columns. So states can be merged in several rounds.
    const struct expr **merged;
    struct lookup *known;
};
// False for one with `distinct`, which splits only once its values are keys too.
bool aggregate_can_split(const struct aggregate *aggregate);
// Adds what it needs to both steps, and returns its answer as an expression of the combining step's
// columns, in the type of its own column. A part may have no row, or a row whose states are null.
const struct expr *aggregate_split(struct aggregate_stages *stages,
                                   const struct aggregate *aggregate);
// The same for any aggregate, if the stages' filter passes at most one partial row of a group. Its
// state is not merged.
const struct expr *aggregate_pick(struct aggregate_stages *stages,
                                  const struct aggregate *aggregate);
