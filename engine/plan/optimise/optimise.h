// The passes over a bound plan. Each may run again, and in any order. None changes a result, and
// none lets a row raise an error that it could not raise as the plan was written. Those that return
// a bool say whether they changed anything.
#pragma once

#include "engine/plan/algebra/algebra.h"

// Runs them all, and leaves a finished plan. If the environment has SLUICE_VERIFY_PLANS, the plan
// is verified after each pass. If that is "shuffle", the passes then run again in a random order.
void optimise_plan(struct planner *planner);

// Finds each join's keys and, unless the plan turns optimising off, moves conditions down.
void optimise_filters(struct planner *planner);
// Drops sorts whose order nothing sees.
void optimise_sorts(struct planner *planner);
// Folds limits into sorts and scans, and bounds on a rank into its window.
void optimise_limits(struct planner *planner);
// Runs groupings and top-k on each side of the unions that they read.
void optimise_unions(struct planner *planner);
// Gives a join on membership in a list the elements of that list as its key.
bool optimise_list_joins(struct planner *planner);
// Derives the keys and sums of a grouping that follow from its others.
bool optimise_totals(struct planner *planner);
// Stops sharing the rows that have one reader left. It must follow binding, and each merge.
bool optimise_sharing(struct planner *planner);
// Drops what nothing reads, sets each step's outputs and lists the steps in the plan.
void optimise_prune(struct planner *planner);

// These need the plan pruned since it last changed.
void optimise_row_groups(struct planner *planner);
void optimise_ranges(struct planner *planner);
bool optimise_merge(struct planner *planner, bool merges_joins);
bool optimise_empty(struct planner *planner);
bool optimise_set_joins(struct planner *planner);
bool optimise_simplify(struct planner *planner);
bool optimise_key_filters(struct planner *planner);
bool optimise_early_grouping(struct planner *planner);
void optimise_join_order(struct planner *planner);
bool optimise_running_totals(struct planner *planner);
bool optimise_finer_grouping(struct planner *planner);
bool optimise_union_joins(struct planner *planner);
bool optimise_repeats(struct planner *planner);
bool optimise_condition_keys(struct planner *planner);
// Estimates each step's rows, and picks how each join runs.
void optimise_methods(struct planner *planner);

bool optimise_may_narrow_scans(struct planner *planner);
// A copy of the grouping that reads what is under its input's projections, or NULL.
struct step *grouping_without_projections(struct planner *planner, const struct step *grouping);
// Whether parts of it may be computed before a join.
bool early_grouping_takes(const struct aggregate *aggregate);

// Whether equal values of the type can be told apart, as 0.0 and -0.0 can.
static inline bool has_equal_forms(const struct type *type) {
    return type_is_float(type) || type_is_nested(type) || type->kind == TYPE_INTERVAL;
}

// As step_order, and it numbers the steps. What SHARED steps read is then an empty projection,
// which stays where they all point while a pass changes what is under it.
struct steps optimise_anchored_order(struct planner *planner);
