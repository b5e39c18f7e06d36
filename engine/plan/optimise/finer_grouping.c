// Where many totals each take the rows with one value of a key, as a pivot's do, groups by that key
// first. Each filter is then tested for each group, and not for each row.
//
//   aggregate sum(x) filter (k = 1),          aggregate sum(s) filter (k = 1),
//             sum(x) filter (k = 2), ...  =>            sum(s) filter (k = 2), ... by g
//             by g                              aggregate sum(x) as s by g, k
//
// A total that cannot be combined, such as a median, is picked from the one group that passes.
#include "engine/plan/optimise/estimate/estimate.h"
#include "engine/plan/optimise/optimise.h"

enum { FEWEST_FILTERED_TOTALS = 16, MOST_FILTER_KEYS = 4, FEWEST_ROWS_PER_GROUP = 4 };

// Whether equal values of the type can be told apart, as 0.0 and -0.0 can.
static bool has_equal_forms(const struct type *type) {
    return type_is_float(type) || type_is_nested(type) || type->kind == TYPE_INTERVAL;
}

// What a filter's part compares with a constant, or NULL. A cast to text is left for the groups,
// if it keeps different values apart.
static const struct expr *key_tested_by(const struct expr *test) {
    if ((!expr_is_call(test, FUNCTION_EQUAL) && !expr_is_call(test, FUNCTION_NOT_DISTINCT)) ||
        !test->arguments[1]->is_constant || test->may_fail || test->is_volatile)
        return NULL;
    const struct expr *key = test->arguments[0];
    if (expr_is_call(key, FUNCTION_CAST) && key->type->kind == TYPE_STRING &&
        (type_is_exact(key->arguments[0]->type) || key->arguments[0]->type->kind == TYPE_DATE))
        key = key->arguments[0];
    return has_equal_forms(key->type) ? NULL : key;
}

// The parts of a total's filter: those that test keys, and those by which it skips nulls.
struct filter_parts {
    struct exprs tests, skips;
};

static struct filter_parts parts_of(struct planner *planner, const struct aggregate *total) {
    struct filter_parts parts = {0};
    struct exprs all = {0};
    term_split(planner, FUNCTION_AND, total->filter, &all);
    for (int i = 0; i < all.count; i++) {
        const struct expr *part = all.items[i];
        bool skips =
            expr_is_call(part, FUNCTION_NOT) && expr_is_call(part->arguments[0], FUNCTION_IS_NULL);
        struct exprs *list = skips ? &parts.skips : &parts.tests;
        EXPRS_PUSH(planner, list, part);
    }
    return parts;
}

static int place_of(struct exprs keys, const struct expr *key) {
    int place = 0;
    while (place < keys.count && keys.items[place] != key) place++;
    return place;
}

static void note_risk(void *is_risky, const struct expr **slot) {
    *(bool *)is_risky |= (*slot)->may_fail || (*slot)->is_volatile;
}

// Whether its filter fixes each of the keys, so that it takes the rows of one finer group.
static bool can_pick(struct planner *planner, const struct aggregate *total, struct exprs keys) {
    struct exprs tests = parts_of(planner, total).tests;
    for (int i = 0; i < keys.count; i++) {
        int k = 0;
        while (k < tests.count && key_tested_by(tests.items[k]) != keys.items[i]) k++;
        if (k == tests.count) return false;
    }
    // A sum that is not taken in parts is one that could overflow on rows that no filter takes.
    if (total->function == AGGREGATE_SUM || total->function == AGGREGATE_AVG) return false;
    return total->function != AGGREGATE_LIST || !has_equal_forms(total->argument->type);
}

// The grouping's keys and then those of its filters; or none if it does not suit.
static struct exprs finer_keys(struct planner *planner, struct step *grouping) {
    struct exprs keys = {0};
    int filtered_count = 0;
    for (int i = 0; i < grouping->definition_count; i++)
        EXPRS_PUSH(planner, &keys, grouping->definitions[i].expr);
    for (int i = 0; i < grouping->aggregate_count; i++) {
        struct aggregate *total = &grouping->aggregates[i];
        bool is_risky = false;
        aggregate_visit_exprs(total, note_risk, &is_risky);
        if (is_risky) return (struct exprs){0};
        struct exprs tests = parts_of(planner, total).tests;
        filtered_count += tests.count > 0;
        for (int k = 0; k < tests.count; k++) {
            const struct expr *key = key_tested_by(tests.items[k]);
            if (key && place_of(keys, key) == keys.count) EXPRS_PUSH(planner, &keys, key);
            if (!key || keys.count > grouping->definition_count + MOST_FILTER_KEYS)
                return (struct exprs){0};
        }
    }
    struct exprs added = {keys.items + grouping->definition_count,
                          keys.count - grouping->definition_count};
    if (filtered_count < FEWEST_FILTERED_TOTALS || !added.count) return (struct exprs){0};
    for (int i = 0; i < grouping->aggregate_count; i++)
        if (!early_grouping_takes(&grouping->aggregates[i]) &&
            !can_pick(planner, &grouping->aggregates[i], added))
            return (struct exprs){0};
    return keys;
}

static const struct expr *key_in_place(void *context, const struct expr *expr) {
    const struct aggregate_stages *stages = context;
    for (int i = 0; i < stages->partial->definition_count; i++)
        if (stages->partial->definitions[i].expr == expr)
            return term_column(stages->planner, stages->partial->definitions[i].column);
    return term_of(expr)->reads_columns ? NULL : expr;
}

static void group_finely_first(struct planner *planner, struct step *grouping, struct exprs keys) {
    planner->pointer = grouping->pointer;
    struct aggregate_stages stages = {planner,
                                      .partial = algebra_aggregate(planner, grouping->input)};
    stages.combining = algebra_aggregate(planner, stages.partial);
    struct step *finish = algebra_project(planner, stages.combining);
    for (int i = 0; i < keys.count; i++) {
        column_id column = algebra_define(planner, stages.partial, "key", keys.items[i]);
        if (i < grouping->definition_count)
            algebra_define_as(planner, stages.combining, grouping->definitions[i].column,
                              term_column(planner, column));
    }
    for (int i = 0; i < grouping->aggregate_count; i++) {
        struct aggregate total = grouping->aggregates[i];
        planner_poll(planner);
        struct filter_parts parts = parts_of(planner, &total);
        const struct expr *test = term_connect(planner, FUNCTION_AND, parts.tests);
        stages.filter = test ? term_rewrite(planner, test, key_in_place, &stages) : NULL;
        total.filter = term_connect(planner, FUNCTION_AND, parts.skips);
        algebra_define_as(planner, finish, total.column,
                          early_grouping_takes(&total) ? aggregate_split(&stages, &total)
                                                       : aggregate_pick(&stages, &total));
    }
    *grouping = *finish;
}

static bool has_many_totals(const struct step *step) {
    return step->kind == STEP_AGGREGATE && step->aggregate_count >= FEWEST_FILTERED_TOTALS;
}

bool optimise_finer_grouping(struct planner *planner) {
    struct steps steps = step_order(planner);
    struct exprs *keys = ARENA_NEW(planner->arena, struct exprs, steps.count);
    int last = -1;
    for (int i = 0; i < steps.count; i++)
        if (has_many_totals(steps.items[i]) &&
            (keys[i] = finer_keys(planner, steps.items[i])).count)
            last = i;
    if (last < 0) return false;
    struct estimator estimator = estimator_open(planner, steps);
    for (int i = 0; i <= last; i++) {
        f64 rows = keys[i].count ? steps.items[i]->input->estimated_rows : 0;
        if (keys[i].count && FEWEST_ROWS_PER_GROUP * estimate_groups(&estimator, keys[i].items,
                                                                     keys[i].count, rows) >
                                 rows)
            keys[i].count = 0;
        estimate_step(&estimator, steps.items[i]);
    }
    bool has_changed = false;
    for (int i = 0; i <= last; i++) {
        if (keys[i].count) group_finely_first(planner, steps.items[i], keys[i]);
        has_changed |= keys[i].count > 0;
    }
    return has_changed;
}
