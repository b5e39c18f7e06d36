// Groups by finer keys first, so that costly work is done for each of those groups and not for each
// row. One kind of work is making a key's text from a few values.
//
//   aggregate sum(x) by dayname(d)        =>  aggregate sum(s) by names[w]
//                                               aggregate sum(x) as s by dayofweek(d) + 1 as w
//
// The other is testing the filters of many totals that each take the rows with one value of a key,
// as a pivot's do.
//
//   aggregate sum(x) filter (k = 1),          aggregate sum(s) filter (k = 1),
//             sum(x) filter (k = 2), ...  =>            sum(s) filter (k = 2), ... by g
//             by g                              aggregate sum(x) as s by g, k
//
// A total that cannot be combined, such as a median, is picked from the one group that passes.
#include "engine/plan/optimise/estimate/estimate.h"
#include "engine/plan/optimise/optimise.h"

enum { FEWEST_FILTERED_TOTALS = 16, MOST_FILTER_KEYS = 4, FEWEST_ROWS_PER_GROUP = 4 };
// Making text costs less than a pivot's filters, so it takes more rows to pay for a second step.
enum { FEWEST_LABELLED_ROWS = 20000, FEWEST_ROWS_PER_LABEL = 16, MOST_LABEL_PARTS = 64 };

struct finer_grouping {
    struct step *grouping; // the one to replace, or a copy that reads what is under its projections
    struct exprs keys;     // none if it does not suit
    bool is_pivot;
};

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

static void add_once(struct planner *planner, struct exprs *keys, const struct expr *key) {
    if (place_of(*keys, key) == keys->count) EXPRS_PUSH(planner, keys, key);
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
static struct exprs pivot_keys(struct planner *planner, struct step *grouping) {
    if (grouping->aggregate_count < FEWEST_FILTERED_TOTALS) return (struct exprs){0};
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
            if (key) add_once(planner, &keys, key);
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

// A label is a key that is text made from other values, its sources.
struct label_search {
    struct exprs sources;
    int part_count;
};

static bool is_cheap(struct label_search *search, const struct expr *part) {
    if (part->is_constant || part->kind != EXPR_CALL) return true;
    if (function_rows[part->function].cost == COST_TEXT || ++search->part_count > MOST_LABEL_PARTS)
        return false;
    for (int i = 0; i < part->argument_count; i++)
        if (!is_cheap(search, part->arguments[i])) return false;
    return true;
}

// The sources are the largest parts that are not made text. Every row will compute them, so they
// must not be able to fail, and one in a branch must be cheap. False if that cannot be had.
static bool add_sources(struct planner *planner, struct label_search *search,
                        const struct expr *part, bool is_in_branch) {
    if (part->is_constant) return true;
    if (++search->part_count > MOST_LABEL_PARTS) return false;
    bool is_made = part->kind == EXPR_CALL && part->type->kind == TYPE_STRING;
    if (!is_made && !part->may_fail && part->kind != EXPR_LAMBDA && !has_equal_forms(part->type)) {
        add_once(planner, &search->sources, part);
        return !is_in_branch || is_cheap(search, part);
    }
    if (part->kind != EXPR_CALL) return false;
    bool branches = expr_is_call(part, FUNCTION_CASE) || expr_is_call(part, FUNCTION_COALESCE);
    for (int i = 0; i < part->argument_count; i++)
        if (!add_sources(planner, search, part->arguments[i], is_in_branch || (branches && i > 0)))
            return false;
    return true;
}

// None if it is no label. A function of one string runs once for each of its dictionary's anyway.
static struct exprs sources_of(struct planner *planner, const struct expr *key) {
    struct label_search search = {0};
    if (key->type->kind != TYPE_STRING || !add_sources(planner, &search, key, false) ||
        (search.sources.count == 1 && search.sources.items[0]->type->kind == TYPE_STRING))
        return (struct exprs){0};
    return search.sources;
}

// The grouping's keys, with each label's sources in its place; or none if it has no label.
static struct exprs label_keys(struct planner *planner, const struct step *grouping) {
    for (int i = 0; i < grouping->aggregate_count; i++)
        if (!early_grouping_takes(&grouping->aggregates[i])) return (struct exprs){0};
    struct exprs keys = {0};
    bool has_label = false;
    for (int i = 0; i < grouping->definition_count; i++) {
        const struct expr *key = grouping->definitions[i].expr;
        if (key->is_volatile) return (struct exprs){0};
        struct exprs sources = sources_of(planner, key);
        has_label |= sources.count > 0;
        if (!sources.count) add_once(planner, &keys, key);
        for (int k = 0; k < sources.count; k++) add_once(planner, &keys, sources.items[k]);
    }
    return has_label ? keys : (struct exprs){0};
}

static struct finer_grouping finer_grouping_of(struct planner *planner, struct step *step) {
    if (step->kind != STEP_AGGREGATE) return (struct finer_grouping){0};
    struct exprs keys = pivot_keys(planner, step);
    bool has_text_key = false;
    for (int i = 0; i < step->definition_count; i++)
        has_text_key |= step->definitions[i].expr->type->kind == TYPE_STRING;
    if (keys.count || !has_text_key) return (struct finer_grouping){step, keys, true};
    if (step->input->kind == STEP_PROJECT)
        step = grouping_without_projections(planner, step) ?: step;
    return (struct finer_grouping){step, label_keys(planner, step), false};
}

static bool pays(struct estimator *estimator, struct finer_grouping finer) {
    f64 rows = finer.grouping->input->estimated_rows;
    if (!finer.is_pivot && rows < FEWEST_LABELLED_ROWS) return false;
    return estimate_groups(estimator, finer.keys.items, finer.keys.count, rows) <=
           rows / (finer.is_pivot ? FEWEST_ROWS_PER_GROUP : FEWEST_ROWS_PER_LABEL);
}

// A group keeps only one of a value's equal forms, so such a key cannot stand for a row's value.
static const struct expr *key_in_place(void *context, const struct expr *expr) {
    const struct aggregate_stages *stages = context;
    for (int i = 0; i < stages->partial->definition_count; i++)
        if (stages->partial->definitions[i].expr == expr && !has_equal_forms(expr->type))
            return term_column(stages->planner, stages->partial->definitions[i].column);
    return term_of(expr)->reads_columns ? NULL : expr;
}

static struct step *grouped_finely_first(struct planner *planner, struct finer_grouping finer) {
    const struct step *grouping = finer.grouping;
    planner->pointer = grouping->pointer;
    struct aggregate_stages stages = {planner,
                                      .partial = algebra_aggregate(planner, grouping->input)};
    stages.combining = algebra_aggregate(planner, stages.partial);
    struct step *finish = algebra_project(planner, stages.combining);
    for (int i = 0; i < finer.keys.count; i++)
        algebra_define(planner, stages.partial, "key", finer.keys.items[i]);
    for (int i = 0; i < grouping->definition_count; i++) {
        struct definition key = grouping->definitions[i];
        int place = place_of(finer.keys, key.expr);
        algebra_define_as(planner, stages.combining, key.column,
                          place < finer.keys.count
                              ? term_column(planner, stages.partial->definitions[place].column)
                              : term_rewrite(planner, key.expr, key_in_place, &stages));
    }
    for (int i = 0; i < grouping->aggregate_count; i++) {
        struct aggregate total = grouping->aggregates[i];
        planner_poll(planner);
        if (finer.is_pivot) {
            struct filter_parts parts = parts_of(planner, &total);
            const struct expr *test = term_connect(planner, FUNCTION_AND, parts.tests);
            stages.filter = test ? term_rewrite(planner, test, key_in_place, &stages) : NULL;
            total.filter = term_connect(planner, FUNCTION_AND, parts.skips);
        }
        algebra_define_as(planner, finish, total.column,
                          early_grouping_takes(&total) ? aggregate_split(&stages, &total)
                                                       : aggregate_pick(&stages, &total));
    }
    return finish;
}

bool optimise_finer_grouping(struct planner *planner) {
    struct steps steps = step_order(planner);
    struct finer_grouping *finer = ARENA_NEW(planner->arena, struct finer_grouping, steps.count);
    int last = -1;
    for (int i = 0; i < steps.count; i++)
        if ((finer[i] = finer_grouping_of(planner, steps.items[i])).keys.count) last = i;
    if (last < 0) return false;
    struct estimator estimator = estimator_open(planner, steps);
    for (int i = 0; i <= last; i++) {
        if (finer[i].keys.count && !pays(&estimator, finer[i])) finer[i].keys.count = 0;
        estimate_step(&estimator, steps.items[i]);
    }
    bool has_changed = false;
    for (int i = 0; i <= last; i++) {
        if (finer[i].keys.count) *steps.items[i] = *grouped_finely_first(planner, finer[i]);
        has_changed |= finer[i].keys.count > 0;
    }
    return has_changed;
}
