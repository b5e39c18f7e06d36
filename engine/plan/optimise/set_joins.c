// Runs an `intersect` or an `except` of strings without a dictionary as a join, which hashes each
// string fewer times and keeps only one side's. Other values are grouped sooner than they are
// joined.
//
//   filter least(m, n) > 0                              aggregate by a.s
//     aggregate count(*) filter (not side) as m,   =>     join (semi) on a.s = b.s, nulls too
//               count(*) filter (side) as n by s            a, b
//       union
//         a, with false as side
//         b, with true as side
//
// With `filter n = 0` it is an anti join.
#include "engine/plan/optimise/estimate/estimate.h"
#include "engine/plan/optimise/optimise.h"

// The place among the union's columns of this one, or -1 if it is none of them.
static int place_in_union(const struct step *both, const struct expr *expr) {
    for (int i = 0; expr->kind == EXPR_COLUMN && i < both->outputs.count; i++)
        if (both->outputs.ids[i] == expr->column) return i;
    return -1;
}

static bool is_always(struct planner *planner, const struct step *side, column_id column,
                      bool value) {
    return step_resolve(side, term_column(planner, column)) ==
           term_integer(planner, TYPE_BOOL, value);
}

static bool counts_side(struct planner *planner, const struct step *both,
                        const struct aggregate *count, bool is_right) {
    const struct expr *side = count->filter;
    if (count->function != AGGREGATE_COUNT || count->argument || !side ||
        expr_is_call(side, FUNCTION_NOT) == is_right)
        return false;
    int place = place_in_union(both, is_right ? side : side->arguments[0]);
    return place >= 0 && is_always(planner, both->input, both->sources[place], false) &&
           is_always(planner, both->other, both->other_sources[place], true);
}

// The kind of join that the filter and the grouping under it amount to, or else JOIN_INNER.
static enum join_kind join_for(struct planner *planner, const struct step *filter) {
    const struct step *grouping = filter->input, *both = grouping->input;
    if (grouping->kind != STEP_AGGREGATE || both->kind != STEP_UNION ||
        !grouping->definition_count || !grouping->aggregate_count || grouping->aggregate_count > 2)
        return JOIN_INNER;
    for (int i = 0; i < grouping->definition_count; i++)
        if (place_in_union(both, grouping->definitions[i].expr) < 0) return JOIN_INNER;
    const struct expr *counts[2], *zero = term_integer(planner, TYPE_INT64, 0);
    for (int i = 0; i < grouping->aggregate_count; i++) {
        const struct aggregate *count = &grouping->aggregates[i];
        if (!counts_side(planner, both, count, i + 1 == grouping->aggregate_count) ||
            columns_have(filter->outputs, count->column))
            return JOIN_INNER;
        counts[i] = term_column(planner, count->column);
    }
    const struct expr *test = filter->condition;
    bool is_except = grouping->aggregate_count == 1;
    const struct expr *wanted =
        is_except
            ? TERM_TEST(planner, FUNCTION_EQUAL, counts[0], zero)
            : TERM_TEST(planner, FUNCTION_GREATER,
                        TERM_CALL(planner, FUNCTION_LEAST, zero->type, counts[0], counts[1]), zero);
    return test != wanted ? JOIN_INNER : is_except ? JOIN_ANTI : JOIN_SEMI;
}

static bool has_plain_text(struct estimator *estimator, const struct step *both) {
    for (int i = 0; i < both->outputs.count; i++)
        if (statistics_of_column(estimator, both->sources[i])->is_plain_text ||
            statistics_of_column(estimator, both->other_sources[i])->is_plain_text)
            return true;
    return false;
}

static void make_join(struct planner *planner, struct step *filter, enum join_kind kind) {
    struct step *grouping = filter->input, *both = grouping->input;
    struct exprs tests = {0};
    planner->pointer = both->pointer;
    for (int i = 0; i < grouping->definition_count; i++) {
        const struct expr **key = &grouping->definitions[i].expr;
        int place = place_in_union(both, *key);
        *key = term_column(planner, both->sources[place]);
        EXPRS_PUSH(planner, &tests,
                   TERM_TEST(planner, FUNCTION_NOT_DISTINCT, *key,
                             term_column(planner, both->other_sources[place])));
    }
    grouping->input = algebra_join(planner, kind, both->input, both->other,
                                   term_connect(planner, FUNCTION_AND, tests));
    grouping->aggregate_count = 0;
    step_remove(filter);
}

bool optimise_set_joins(struct planner *planner) {
    struct steps steps = step_order(planner);
    enum join_kind *kinds = ARENA_NEW(planner->arena, enum join_kind, steps.count);
    int last = -1;
    for (int i = 0; i < steps.count; i++)
        if (steps.items[i]->kind == STEP_FILTER && (kinds[i] = join_for(planner, steps.items[i])))
            last = i;
    if (last < 0) return false;
    struct estimator estimator = estimator_open(planner, steps);
    for (int i = 0; i <= last; i++) {
        if (kinds[i] && !has_plain_text(&estimator, steps.items[i]->input->input))
            kinds[i] = JOIN_INNER;
        estimate_step(&estimator, steps.items[i]);
    }
    bool has_changed = false;
    for (int i = 0; i <= last; i++) {
        if (kinds[i]) make_join(planner, steps.items[i], kinds[i]);
        has_changed |= kinds[i] != JOIN_INNER;
    }
    return has_changed;
}
