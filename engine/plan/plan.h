// A request's plan: parsed, bound to one version of each table, typed and optimised. Building it
// runs nothing, though it loads the columns whose statistics it needs. One thread at a time.
#pragma once

#include "engine/catalog/catalog.h"
#include "engine/plan/algebra/aggregates.h"
#include "engine/plan/cache/fingerprint.h"

struct columns {
    int count;
    column_id *ids;
};
bool columns_have(struct columns columns, column_id column);

struct definition {
    column_id column;
    const struct expr *expr;
};

enum join_kind { JOIN_INNER, JOIN_LEFT, JOIN_FULL, JOIN_SEMI, JOIN_ANTI };

// Both sides have one flat type, or are exact numbers of one scale.
struct join_key {
    const struct expr *left, *right;
    bool nulls_match;
};

enum step_kind {
    STEP_SCAN,    // rows [offset, offset + limit) of `table`; outputs[i] is its column sources[i]
    STEP_FILTER,  // `condition`
    STEP_PROJECT, // adds `definitions`, each over the input and those before it; every input column
                  // stays visible
    STEP_AGGREGATE, // `definitions` are the keys; and `aggregates`
    STEP_HISTOGRAM, // `definitions` are the keys; and `histogram`
    STEP_JOIN,      // of `input`, the left, and `other`; a cross join is an inner one without keys
    STEP_SORT,      // by `orders`, keeping the first `limit`
    STEP_LIMIT,     // `offset` and `limit`
    STEP_UNNEST,    // definitions[0] is the new column and the list
    STEP_UNION,     // outputs[i] is input's sources[i], then other's other_sources[i], of one type
    // Adds a column for each of `aggregates`, over the rows that agree in the first
    // `partition_count` of `orders`, sorted by the others. It keeps its input's rows, and their
    // order unless it `may_reorder`.
    STEP_WINDOW,
    STEP_SHARED, // reads `input`, which other SHARED steps read too and which runs once; outputs[i]
                 // is its sources[i]
};

#define NO_LIMIT INT64_MAX

struct step {
    enum step_kind kind;
    int number; // dense in the plan, below plan->step_count
    const char *pointer;
    struct step *input, *other;
    // In a finished plan, the columns that later steps read, and no others. Until then only a step
    // with `sources` has them, and they are the columns that it makes.
    struct columns outputs;
    f64 estimated_rows;
    f64 formula_rows; // the estimate without samples
    int walk;         // the planner's last walk that came here
    bool is_domain;   // of a subquery, while it is bound: more rows would change no answer
    bool is_skewed;   // spilling has divided it by its keys, and that made it little smaller

    struct table *table;
    bool is_shard; // the table stands for a larger one: it may guide estimates, but proves nothing
    int *sources, *other_sources;
    int64_t offset, limit;
    const struct expr *condition; // of a join: what must hold besides its keys, or NULL
    int definition_count, aggregate_count, order_count, key_count;
    struct definition *definitions;
    struct aggregate *aggregates;
    struct sort_order *orders;

    int partition_count;
    f64 estimated_partitions;
    // If not 0, the window may leave out rows whose ranks are all above this.
    int64_t rank_limit;
    bool may_reorder; // if the window sorts its rows, it leaves them so

    enum join_kind join;
    struct join_key *keys;
    bool builds_left;
    bool build_is_unique; // proven: no two rows of the side to build have the same keys
    bool has_weak_keys;   // by the estimates, they leave its condition many pairs for each row

    struct {
        const struct expr *value,
            *weight; // float64, or lists of it to any depth; `weight` may be NULL
        int64_t bins;
        int64_t first_row, row_count; // without keys: only these of its rows, if there is a count
        f64 low, high;
        column_id low_column, high_column, count_column;
    } histogram;
};
// The first step, from this one down, that is no projection; or that is no filter or unnest either.
struct step *step_under_projections(const struct step *step);
struct step *step_under_streaming(const struct step *step);
// Whether the values that an aggregate or window step makes depend on the order of its input.
bool step_sees_order(const struct step *step);
// Whether a window needs no sort, since it only gives each row aggregates of its whole partition.
bool window_is_grouping(const struct step *window);

struct output {
    const char *name; // NULL for a plan with `from`
    struct step *step;
    int column_count;
    struct field *fields;
    column_id *columns; // one may appear twice
    bool is_unordered;  // its rows may come in any order
};

enum tier { TIER_AUTO, TIER_INTERPRETED, TIER_COMPILED };
enum priority { PRIORITY_INTERACTIVE, PRIORITY_NORMAL, PRIORITY_BATCH };

struct plan_options {
    const char *id;       // or NULL
    const char *timezone; // or NULL for UTC; it lasts as long as the process
    int64_t timeout_ms;
    enum priority priority;
    enum tier tier;
    bool spill, graph, profile;
    // For comparing ways to one answer. Each is true unless the plan turns it off.
    bool optimise, reorder_joins, direct_index, skip_segments, plan_cache;
    enum { BUILD_AUTO, BUILD_LEFT, BUILD_RIGHT } build_side;
    int shared_limit_bytes; // lowers the device's own limit, or 0
    int counted_step;       // whose number of rows is the result in place of the plan's own, or -1
};

// Of a plan's arena. The other limits multiply: thousands of steps may each carry thousands of
// columns.
enum { MOST_PLAN_BYTES = 1 << 30 };

// What a part of a query gave: a table, or if `arena` is set the strings of its one column, in that
// arena and without nulls.
struct part_result {
    struct table *table;
    struct arena *arena;
    str *texts;
    int text_count;
};

// Runs a part of a query that is still being bound: a finished plan with one output.
struct part_runner {
    enum status (*run)(void *context, struct plan *part, struct part_result *out,
                       struct error *error);
    void *context;
};

struct plan {
    struct arena arena;
    struct plan_options options;
    int output_count;
    struct output *outputs;
    int column_count, expr_count, step_count;
    int walk;              // where the next planner's count of walks starts
    struct field *columns; // by column_id
    struct step **steps;   // by number; each comes after its inputs
    struct plan_dependencies *dependencies;
    const struct watch *watch;
    const struct part_runner *runner; // set by the caller of plan_build, or NULL
    const json_t *sharded;            // while it is being split: those tables' names, as keys
    struct pool *host;                // which the arena counts against, if any
    const char *owner;
    struct buffer charge;
    // If the caller of plan_build sets the first, a filter under a limit may be given only so many
    // of its table's rows. The second is then the limit, and a result with fewer rows is wrong.
    int64_t trial_rows, required_rows;

    // To use it again: its request's fingerprint, if the caller of plan_build has set one, how its
    // literals were read, and its open constants, each after those that it is made from.
    struct fingerprint *fingerprint;
    struct reading *readings;
    const struct expr **open;
    struct literal_tie { // the plan holds only while these two are equal, or while they differ
        const struct expr *first, *second;
        bool are_equal;
    } * ties;
    int reading_count, open_count, tie_count;
    bool is_sampled;
    bool has_infinite_literal; // a date or a timestamp, which is always settled
};

// Reads only `options`, so that a plan can be registered and timed before anything slow. `out->id`
// is borrowed from `request`.
MUST_CHECK enum status plan_read_options(const json_t *request, struct plan_options *out,
                                         struct error *error);
// `out` starts zeroed, and is released even on failure. It borrows `request`, `owner` (the label of
// its memory) and `watch`.
MUST_CHECK enum status plan_build(struct catalog *catalog, const json_t *request, const char *owner,
                                  const struct watch *watch, struct plan *out, struct error *error);
// Checks a plan as the view `name`, whose parameters may be given only when it is used.
MUST_CHECK enum status plan_check_view(struct catalog *catalog, const char *name,
                                       const json_t *view, struct error *error);
// The same, giving its columns as a struct in `arena` unless `row` is NULL. It loads none.
MUST_CHECK enum status plan_view_columns(struct catalog *catalog, const char *name,
                                         const json_t *view, const struct watch *watch,
                                         struct arena *arena, const struct type **row,
                                         struct error *error);
// Counts what the arena has grown by against the host's budget. Cheap if that is nothing.
MUST_CHECK enum status plan_charge(struct plan *plan, struct error *error);
// Takes over a reference, which the plan's release gives up.
void plan_keep_table(struct plan *plan, struct table *table);
// Loads one part of a table of this plan, and holds it until the plan is released.
MUST_CHECK enum status plan_vector(struct plan *plan, struct table *table, int part,
                                   struct vector **out, struct error *error);
// What the optimiser chose, for people: an array with a line of text for each step, inputs first.
// The caller owns it.
json_t *plan_describe(const struct plan *plan);
void plan_release(struct plan *plan);

// Gives up its tables, so that it keeps none alive while it waits to be used again. False if it
// cannot be.
bool plan_let_go(struct plan *plan);
// Takes them again, and gives its literals the values of `asked`, which has the plan's fingerprint.
// Strings then lie in `arena`. Unless it fits, only plan_let_go or plan_release may follow.
enum reuse { REUSE_FITS, REUSE_OTHER_VALUES, REUSE_NEVER };
enum reuse plan_reuse(struct plan *plan, struct catalog *catalog, const struct fingerprint *asked,
                      struct arena *arena);
