// Lowering's own state. Each step turns its input's builder, a pipeline that is still being built,
// into its own: by adding operations, or by ending it in a sink and starting another from what that
// holds.
#pragma once

#include "engine/lower/physical_plan.h"
#include "engine/lower/value.h"

#include <setjmp.h>

// No run that ends sees this many rows, so it bounds what nothing else does.
#define ROW_BOUND_LIMIT (1L << 52)

// The most that a builder's order may take, which leaves room to put many builders end to end.
enum { ORDER_BITS = 110 };

struct lowering {
    struct arena *arena;
    struct plan *plan;
    struct physical_plan *physical;
    struct lowering_target target;
    struct error *error;
    void **built; // by step: what its sink left, so that its builder can be had again
    struct merged_rows **shared; // by step: its rows, if several steps read them
    struct expr_facts *facts;    // by expression
    bool *is_offered;            // by step: it has had its chance to share a scan
    int evaluation_depth;
    size_t polled_bytes; // the arena's size when the watch was last asked
    jmp_buf abandoned;
};

// A join's bitmap of keys, which rows further down can be tested against early.
struct runtime_filter {
    struct runtime_filter *next;
    column_id column;
    int buffer;
    struct range keys;
    f64 selectivity;
    struct pipeline_builder *applied; // the last builder that dropped the rows that fail it
};

// What the steps above ask of a builder.
struct pipeline_request {
    struct runtime_filter *runtime_filters;
    bool wants_order;
};

// From a number to a pointer.
struct code_lookup {
    struct lookup_entry *entries;
    uint32_t count, slots;
};

struct pipeline_builder {
    struct lowering *lowering;
    struct ir *ir;
    struct pipeline *pipeline;
    struct scan *scan; // if the source is a table
    struct code_lookup columns, evaluated;
    struct region *row_place; // where the current row's columns are built
    reg row, position;        // in the segment, and in the whole source
    int source_rows;          // a capacity
    bool is_dense;            // each row of the source gives exactly one row
    bool has_loops;           // or it may give several
    bool is_shared;           // several sinks read it, each under its own filters
    bool commits_early;       // costly columns wait to be built
    // An integer that sorts the rows into their order, or 0 if they have none. It follows the
    // source if it never falls from one source row to the next.
    reg order;
    bool order_follows_source;
    int64_t row_bound;
    f64 estimated_rows;
    struct runtime_filter **runtime_filters; // yet to be applied
    int runtime_filter_count;
    struct lazy **unbuilt; // derived columns
    int unbuilt_count;
};

void **lookup_at(struct arena *arena, struct code_lookup *lookup, uint32_t key);
bool lowering_failed(const struct lowering *lowering);
// Between steps and expressions: jumps to `abandoned` once lowering has failed, timed out or grown
// too large.
void lowering_poll(struct lowering *lowering);

int capacity_add(struct lowering *lowering, struct capacity capacity);
int capacity_fixed(struct lowering *lowering, int64_t rows);
// At most `limit` of its rows, after `offset`.
int capacity_slice(struct lowering *lowering, int capacity, int64_t offset, int64_t limit);
// How many blocks of 2^shift rows it has. The host then always learns its count, which
// ARGUMENT_CAPACITY gives to later tasks.
int capacity_blocks(struct lowering *lowering, int capacity, int shift);
int64_t capacity_bound(const struct lowering *lowering, int capacity);
int buffer_add(struct lowering *lowering, struct buffer_plan buffer);
// Adds a column to the end of a buffer's rows.
struct buffer_column buffer_extend(struct lowering *lowering, int buffer, int64_t size_bytes);
reg buffer_address(struct pipeline_builder *builder, struct buffer_column column);
reg buffer_start(struct pipeline_builder *builder, int buffer);
// "hash table (/steps/2)"
const char *step_label(struct lowering *lowering, const struct step *step, const char *what);
struct task *task_add(struct lowering *lowering, const struct step *step, const char *what);

struct pipeline_builder *lower_step(struct lowering *lowering, const struct step *step,
                                    struct pipeline_request request);
// Adds a filter, a projection or an unnest.
void builder_stream(struct pipeline_builder *builder, const struct step *step, bool wants_order);
// A builder with no source yet, and one over the numbers below a capacity.
struct pipeline_builder *builder_new(struct lowering *lowering, const char *source);
struct pipeline_builder *builder_over(struct lowering *lowering, int capacity, const char *source);
// Ends the pipeline, and makes it the next task.
struct task *builder_finish(struct pipeline_builder *builder, const struct step *step,
                            const char *what);

void builder_bind(struct pipeline_builder *builder, column_id column, struct lazy *value);
struct lazy *builder_binding(struct pipeline_builder *builder, column_id column);
struct value builder_column(struct pipeline_builder *builder, column_id column);
struct value *builder_columns(struct pipeline_builder *builder, struct columns columns);
// Masks the rows that fail, which costs no branch.
void builder_filter(struct pipeline_builder *builder, reg condition);
// Goes on with only the rows that are not masked, before work that is worth skipping.
void builder_commit(struct pipeline_builder *builder);
// Commits first if the expression is costly.
struct value builder_evaluate(struct pipeline_builder *builder, const struct expr *expr);
// After opening a loop whose iterations are now the rows, at most `fan_out` for each row before.
void builder_enter_loop(struct pipeline_builder *builder, int64_t fan_out);
// Takes the runtime filters that are on these columns.
void builder_offer_runtime_filters(struct pipeline_builder *builder, struct columns columns,
                                   struct runtime_filter *runtime_filters);
reg runtime_filter_test(struct pipeline_builder *builder,
                        const struct runtime_filter *runtime_filter, struct value key);

// A builder with a row for each string of a coded value's dictionary, and one for null; or NULL if
// that saves little on `rows`. The second call ends it, and looks its answer up for this row.
struct pipeline_builder *builder_over_dictionary(struct pipeline_builder *builder,
                                                 struct value column, f64 rows,
                                                 struct value *string);
struct value builder_answer_by_code(struct pipeline_builder *builder, struct value column,
                                    struct pipeline_builder *strings, struct value answer);

struct expr_facts {
    bool is_known, is_costly, works_on_text;
    bool may_fail_in_branch; // or in a loop over a list
    column_id only_column;   // the one that it reads, or one of these:
#define NO_COLUMN (-1)
#define MANY_COLUMNS (-2)
};
const struct expr_facts *expr_facts(struct lowering *lowering, const struct expr *expr);
// Whether its work on text may fail in a scope of its own, where ir_catch_begin does not reach.
bool expr_escapes_catch(struct lowering *lowering, const struct expr *expr);

struct pipeline_builder *lower_scan(struct lowering *lowering, const struct step *step,
                                    struct pipeline_request request);
// Leaves out the segments in which no row can meet this part of a filter.
void scan_skip_segments(struct pipeline_builder *builder, const struct expr *condition);
// Likewise those with none of the first `wanted` rows of `sort`, whose input the builder is.
void scan_skip_beyond_first(struct pipeline_builder *builder, const struct step *sort,
                            int64_t wanted);
// Turns a finished program that only walks a list into one for each element, if it is such. The
// program must then be finished again.
bool scan_take_elements(struct pipeline_builder *builder);
// Gives the pipeline the spans that are left.
void scan_finish(struct pipeline_builder *builder);
struct pipeline_builder *lower_aggregate(struct lowering *lowering, const struct step *step,
                                         struct pipeline_request request);
struct pipeline_builder *lower_window(struct lowering *lowering, const struct step *step,
                                      struct pipeline_request request);
// A window over whole partitions: it groups its input, then reads it again and looks each row up.
struct pipeline_builder *lower_grouping_window(struct lowering *lowering, const struct step *step,
                                               struct pipeline_request request);
struct pipeline_builder *lower_histogram(struct lowering *lowering, const struct step *step,
                                         struct pipeline_request request);
struct pipeline_builder *lower_join(struct lowering *lowering, const struct step *step,
                                    struct pipeline_request request);
struct pipeline_builder *lower_sort(struct lowering *lowering, const struct step *step,
                                    struct pipeline_request request);
struct pipeline_builder *lower_limit(struct lowering *lowering, const struct step *step,
                                     struct pipeline_request request);
struct pipeline_builder *lower_union(struct lowering *lowering, const struct step *step,
                                     struct pipeline_request request);
struct pipeline_builder *lower_shared(struct lowering *lowering, const struct step *step,
                                      struct pipeline_request request);
