// What the stages of building a plan share; private to engine/plan/. Everything they make lives in
// the plan's arena and everything they borrow is in its dependencies, so a failure has nothing to
// release on its way out, and jumps straight back to the entry point.
#pragma once

#include "engine/base/text.h"
#include "engine/plan/algebra/lookup.h"
#include "engine/plan/plan.h"

#include <setjmp.h>

enum {
    MOST_STEPS = 10000,
    MOST_EXPRESSION_NODES = 1000000,
    MOST_EXPRESSION_DEPTH = 1000,
    MOST_VIEW_DEPTH = 64,
    MOST_TYPE_DEPTH = 64,
    MOST_COLUMNS = 16384,
    MOST_BINS = 10000000,
};

// A view whose text is being bound.
struct view_use {
    const struct view_use *outer;
    const char *name;
    const char *pointer; // where the request names the outermost view
    int depth;
};

struct planner {
    struct plan *plan;
    struct arena *arena;
    struct catalog *catalog;
    const char *owner;
    struct error *error;
    jmp_buf failure;

    // What is being read. Inside a view, `pointer` is into the view's own text.
    const char *pointer;
    int position;
    const struct view_use *view;

    const char *checked_view; // set if the request is a view's definition
    bool lacks_parameter;     // and one of its parameters has been taken as null
    const struct expr *now;   // once it has been asked for
    int random_count;         // of the calls of random()
    int64_t step_total, node_total;
    int depth;       // of the binder's recursion
    int query_depth; // how many SQL queries lie around what is being bound
    struct table *one_row;
    struct lookup unmade_columns; // of subqueries
    int subquery_visit;
    // A part that runs while its query is bound has a planner of its own, with a new serial.
    struct planner *root;
    uint64_t serial, part_count;
    struct lookup terms, sources, lambdas, parameters_by_address, samples;
    int walk, work; // count walks over expressions or steps, and calls of planner_poll
};

// Runs `work` to its end or to its first failure.
MUST_CHECK enum status planner_attempt(struct planner *planner, const json_t *request,
                                       void (*work)(struct planner *, const json_t *));
// Ends the build with an error at the planner's pointer and position.
_Noreturn void planner_fail(struct planner *planner, enum status status, const char *format, ...)
    PRINTF_LIKE(3);
// Ends it with the error that a call has already set, unless `status` is OK.
void planner_check(struct planner *planner, enum status status);
// Lets a timeout, a cancellation or its own size end the build. Cheap enough for each unit of work.
void planner_poll(struct planner *planner);
// The planner's place, in terms of the request.
struct origin planner_origin(const struct planner *planner);
// " Did you mean ...?", or "" if nothing was close.
const char *planner_hint(struct planner *planner, const struct suggestion *suggestion);
// A JSON Pointer one level down.
const char *planner_member(struct planner *planner, const char *pointer, const char *key);
const char *planner_element(struct planner *planner, const char *pointer, size_t index);

// Around each place where the binder recurses, to keep within the stack.
void planner_enter(struct planner *planner, int levels);
void planner_leave(struct planner *planner, int levels);

// Each counts towards a limit, and fails past it.
void planner_count_steps(struct planner *planner, int64_t count);
void planner_count_nodes(struct planner *planner, int64_t count);

// Each call gives the next id.
column_id planner_column(struct planner *planner, const char *name, const struct type *type);

// Optimises a plan whose outputs are bound.
void plan_finish(struct planner *planner);

// Like plan_keep_table, for one that follows from the request's text and takes next to no memory.
// The plan keeps it while it waits to be used again.
void plan_own_table(struct plan *plan, struct table *table);
// Gives up a table that no step reads.
void plan_drop_table(struct plan *plan, struct table *table);
// Keeps the plan from being used again.
void plan_use_once(struct plan *plan);
// Like plan_keep_table, for what the catalog had under a name, which is borrowed. An empty
// entry says that it had nothing.
void plan_keep_entry(struct plan *plan, const char *name, struct catalog_entry entry);
// After plan_let_go. False if a name now means something else, or a column has been loaded again.
bool plan_take_again(struct plan *plan, struct catalog *catalog, struct arena *arena);
// Says, before the part is loaded, that the plan only filters by it.
void plan_note_filtered(struct plan *plan, struct table *table, int part);
// plan_vector for several parts, which are loaded together.
MUST_CHECK enum status plan_load(struct plan *plan, struct table *table, const int *parts,
                                 int count, struct error *error);
