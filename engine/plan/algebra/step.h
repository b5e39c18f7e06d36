// What any step reads and makes, and walks over a plan's steps. Every walk is a
// loop, because a plan may be thousands of steps deep.
//
// A plan is a tree of steps, except that several SHARED steps may have one input. Each column is
// made by one step, and its number says nothing about where. The one exception is that a SHARED
// step may pass a column of its input on under the same number.
#pragma once

#include "engine/plan/algebra/term.h"

struct steps {
    struct step **items;
    int count;
};
#define STEPS_PUSH(planner, steps, item)                                                           \
    (ARENA_PUSH((planner)->arena, (steps)->items, (steps)->count) = (item))

// Calls `visit` with the place of each expression that the step has. It may put another there.
void step_visit_exprs(struct step *step, expr_visitor *visit, void *context);
// Likewise for each column that the step makes.
typedef void column_visitor(void *context, column_id *slot);
void step_visit_made(struct step *step, column_visitor *visit, void *context);
// Whether the columns of its inputs can still be read after it. If not, only those that it makes.
bool step_passes_columns(const struct step *step);
bool step_is_volatile(const struct step *step);
// What a column stands for, if one of the projections from `step` down makes it. Otherwise `expr`.
const struct expr *step_resolve(const struct step *step, const struct expr *expr);
// Whether it makes its columns from `sources`: a scan, a union or a shared step.
bool step_has_sources(const struct step *step);

// These three work their answer out on each call.
struct column_set step_made(struct planner *planner, const struct step *step);
// All that a later step could read of it.
struct column_set step_columns(struct planner *planner, const struct step *step);
// All that its expressions and sources read, even of its own columns.
struct column_set step_reads(struct planner *planner, const struct step *step);

// Applies term_rewrite to each of its expressions.
void step_rewrite(struct planner *planner, struct step *step, term_replacer *replace,
                  void *context);
// Makes it read other columns, in its expressions and its sources.
void step_rename_reads(struct planner *planner, struct step *step, const struct column_map *map);

// Exchanges a join's sides, and those of its keys.
void step_swap_sides(struct step *join);
// Whether any of a pruned join's outputs comes from its right side.
bool step_gives_other(struct planner *planner, const struct step *join);

// Takes a step with one input out of the plan, by making it an empty projection.
void step_remove(struct step *step);
bool step_is_removed(const struct step *step);

// The steps that the plan's outputs need, each once and after its inputs. It unlinks the removed
// ones, except right under a SHARED step.
struct steps step_order(struct planner *planner);
// `root` and the steps under it in that order, unchanged. It stops at SHARED steps.
struct steps step_tree(struct planner *planner, struct step *root);
// Visits the columns of step_columns, in no order.
void step_visit_columns(struct planner *planner, const struct step *step, column_visitor *visit,
                        void *context);
