// An outer or anti join cannot filter a side that it keeps. A condition on that side alone becomes
// a key, so that a row which fails it is not tested against every row that has its other keys.
//
//   join (left) on a.k = b.k where a.k <> 0   =>   join (left) on a.k = b.k and (a.k <> 0) = true
#include "engine/plan/optimise/conditions.h"
#include "engine/plan/optimise/optimise.h"
#include "engine/plan/optimise/properties.h"

enum { LEFT, RIGHT, SIDES };

static void add_key(struct planner *planner, struct step *join, struct exprs conditions, int side) {
    if (!conditions.count) return;
    const struct expr *all = term_connect(planner, FUNCTION_AND, conditions),
                      *yes = term_integer(planner, TYPE_BOOL, true);
    ARENA_PUSH(planner->arena, join->keys, join->key_count) =
        (struct join_key){side == LEFT ? all : yes, side == LEFT ? yes : all, false};
}

static bool take_keys(struct planner *planner, struct step *join) {
    struct column_set right = step_columns(planner, join->other);
    struct exprs parts = {0}, rest = {0}, own[SIDES] = {0};
    condition_split(planner, join->condition, &parts);
    for (int i = 0; i < parts.count; i++) {
        const struct expr *part = parts.items[i];
        struct column_set reads = term_reads(planner, part);
        int side = column_set_meets(reads, right) ? RIGHT : LEFT;
        bool is_key = reads.count && !part->is_volatile && !part->may_fail &&
                      (side == LEFT || column_set_within(reads, right));
        EXPRS_PUSH(planner, is_key ? &own[side] : &rest, part);
    }
    // With unique keys on one side, there are no more pairs than rows.
    if (rest.count == parts.count || proves_keys_unique(planner, join, true) ||
        proves_keys_unique(planner, join, false))
        return false;
    for (int side = LEFT; side < SIDES; side++) add_key(planner, join, own[side], side);
    join->condition = term_connect(planner, FUNCTION_AND, rest);
    return true;
}

bool optimise_condition_keys(struct planner *planner) {
    bool has_changed = false;
    for (int i = 0; i < planner->plan->step_count; i++) {
        struct step *step = planner->plan->steps[i];
        planner_poll(planner);
        if (step->kind == STEP_JOIN && step->join != JOIN_INNER && step->join != JOIN_SEMI &&
            step->key_count && step->condition)
            has_changed |= take_keys(planner, step);
    }
    return has_changed;
}
