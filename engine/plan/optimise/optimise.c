// The order in which the passes run.
#include "engine/plan/optimise/optimise.h"

#include "engine/plan/algebra/verify.h"
#include "engine/plan/optimise/estimate/estimate.h"

#include <stdlib.h>

struct steps optimise_anchored_order(struct planner *planner) {
    struct steps steps = step_order(planner);
    for (int i = 0; i < steps.count; i++) {
        struct step *step = steps.items[i];
        if (step->kind == STEP_SHARED && !step_is_removed(step->input))
            algebra_move(planner, step->input);
    }
    steps = step_order(planner);
    for (int i = 0; i < steps.count; i++) steps.items[i]->number = i;
    return steps;
}

enum pass {
    PASS_SORTS,
    PASS_MERGE_GROUPINGS,
    PASS_RANGES,
    PASS_FILTERS,
    PASS_LIMITS,
    PASS_EMPTY,
    PASS_SET_JOINS,
    PASS_SIMPLIFY,
    PASS_KEY_FILTERS,
    PASS_EARLY_GROUPING,
    PASS_JOIN_ORDER,
    PASS_LIST_JOINS,
    PASS_RUNNING_TOTALS,
    PASS_FINER_GROUPING,
    PASS_TOTALS,
    PASS_UNION_JOINS,
    PASS_MERGE_JOINS,
    PASS_REPEATS,
    PASS_SHARING,
    PASS_UNIONS,
    PASS_CONDITION_KEYS,
    PASSES
};

// What a plan must have for a pass to be of use.
#define HAS(kind) (1U << STEP_##kind)
static const struct {
    const char *name;
    unsigned any_of;
    bool needs_pruning;
} passes[PASSES] = {
    [PASS_SORTS] = {"sorts", HAS(SORT), false},
    [PASS_MERGE_GROUPINGS] = {"merge groupings", HAS(JOIN) | HAS(UNION), true},
    [PASS_RANGES] = {"ranges", HAS(JOIN) | HAS(SHARED) | HAS(UNNEST) | HAS(WINDOW), true},
    [PASS_FILTERS] = {"filters", HAS(FILTER) | HAS(JOIN), false},
    [PASS_LIMITS] = {"limits", HAS(LIMIT) | HAS(WINDOW), false},
    [PASS_EMPTY] = {"empty", HAS(FILTER) | HAS(LIMIT) | HAS(JOIN), true},
    [PASS_SET_JOINS] = {"set joins", HAS(UNION), true},
    [PASS_SIMPLIFY] = {"simplify", HAS(JOIN), true},
    [PASS_KEY_FILTERS] = {"key filters", HAS(JOIN), true},
    [PASS_EARLY_GROUPING] = {"early grouping", HAS(JOIN), true},
    [PASS_JOIN_ORDER] = {"join order", HAS(JOIN), true},
    [PASS_LIST_JOINS] = {"list joins", HAS(JOIN), false},
    [PASS_RUNNING_TOTALS] = {"running totals", HAS(JOIN), true},
    [PASS_FINER_GROUPING] = {"finer grouping", HAS(AGGREGATE), true},
    [PASS_TOTALS] = {"totals", HAS(AGGREGATE), false},
    [PASS_MERGE_JOINS] = {"merge joins", HAS(JOIN), true},
    [PASS_UNION_JOINS] = {"union joins", HAS(UNION), true},
    [PASS_REPEATS] = {"repeats", HAS(JOIN), true},
    [PASS_SHARING] = {"sharing", HAS(SHARED), false},
    [PASS_UNIONS] = {"unions", HAS(UNION), true},
    [PASS_CONDITION_KEYS] = {"condition keys", HAS(JOIN), true},
};

struct pass_progress {
    struct planner *planner;
    const char *verifies;
    unsigned kinds; // a bit for each kind of step that the plan may have
    bool is_pruned, has_shards;
};

static void prune(struct pass_progress *progress) {
    if (progress->is_pruned) return;
    optimise_prune(progress->planner);
    if (progress->verifies) plan_verify(progress->planner, "prune");
    progress->is_pruned = true;
}

// Returns whether it may have changed the plan.
static bool apply(struct planner *planner, enum pass pass) {
    switch (pass) {
    case PASS_SORTS: optimise_sorts(planner); break;
    case PASS_MERGE_GROUPINGS: return optimise_merge(planner, false);
    case PASS_RANGES: optimise_ranges(planner); return false;
    case PASS_FILTERS: optimise_filters(planner); break;
    case PASS_LIMITS: optimise_limits(planner); break;
    case PASS_EMPTY: return optimise_empty(planner);
    case PASS_SET_JOINS: return optimise_set_joins(planner);
    case PASS_SIMPLIFY: return optimise_simplify(planner);
    case PASS_KEY_FILTERS: return optimise_key_filters(planner);
    case PASS_EARLY_GROUPING: return optimise_early_grouping(planner);
    case PASS_JOIN_ORDER: optimise_join_order(planner); break;
    case PASS_LIST_JOINS: return optimise_list_joins(planner);
    case PASS_RUNNING_TOTALS: return optimise_running_totals(planner);
    case PASS_FINER_GROUPING: return optimise_finer_grouping(planner);
    case PASS_TOTALS: return optimise_totals(planner);
    case PASS_MERGE_JOINS: return optimise_merge(planner, true);
    case PASS_UNION_JOINS: return optimise_union_joins(planner);
    case PASS_REPEATS: return optimise_repeats(planner);
    case PASS_SHARING: return optimise_sharing(planner);
    case PASS_UNIONS: optimise_unions(planner); break;
    case PASS_CONDITION_KEYS: return optimise_condition_keys(planner);
    case PASSES: break;
    }
    return true;
}

static bool run(struct pass_progress *progress, enum pass pass) {
    if (!(progress->kinds & passes[pass].any_of)) return false;
    bool reorders = pass == PASS_JOIN_ORDER || pass == PASS_EARLY_GROUPING;
    if (reorders && !progress->planner->plan->options.reorder_joins) return false;
    // These would add joins, keys and groupings across shards. Each shard runs them for itself.
    if (progress->has_shards &&
        (pass == PASS_KEY_FILTERS || pass == PASS_EARLY_GROUPING || pass == PASS_RUNNING_TOTALS ||
         pass == PASS_FINER_GROUPING || pass == PASS_CONDITION_KEYS))
        return false;
    if (passes[pass].needs_pruning) prune(progress);
    bool has_changed = apply(progress->planner, pass);
    // A merge that fails may still have added columns.
    bool is_merge = pass == PASS_MERGE_GROUPINGS || pass == PASS_MERGE_JOINS;
    progress->is_pruned &= !has_changed && !is_merge;
    if (is_merge && has_changed) progress->kinds |= HAS(SHARED);
    if (pass == PASS_SET_JOINS && has_changed) progress->kinds |= HAS(JOIN);
    if (progress->verifies) plan_verify(progress->planner, passes[pass].name);
    if (is_merge && has_changed) run(progress, PASS_SHARING);
    return has_changed;
}

static void run_all(struct pass_progress *progress) {
    run(progress, PASS_SORTS);
    run(progress, PASS_SHARING);
    if (progress->planner->plan->options.skip_segments &&
        optimise_may_narrow_scans(progress->planner)) {
        run(progress, PASS_FILTERS);
        run(progress, PASS_LIMITS);
        prune(progress);
        optimise_row_groups(progress->planner);
    }
    run(progress, PASS_MERGE_GROUPINGS);
    run(progress, PASS_RANGES);
    run(progress, PASS_FILTERS);
    run(progress, PASS_LIMITS);
    if (run(progress, PASS_SET_JOINS)) run(progress, PASS_FILTERS);
    bool is_simpler = run(progress, PASS_EMPTY);
    is_simpler |= run(progress, PASS_SIMPLIFY);
    is_simpler |= run(progress, PASS_SHARING);
    if (run(progress, PASS_KEY_FILTERS) || is_simpler) run(progress, PASS_FILTERS);
    if (run(progress, PASS_EARLY_GROUPING)) {
        run(progress, PASS_SIMPLIFY);
        run(progress, PASS_FILTERS);
    }
    run(progress, PASS_JOIN_ORDER);
    run(progress, PASS_LIST_JOINS);
    run(progress, PASS_RUNNING_TOTALS);
    if (progress->kinds & HAS(JOIN)) run(progress, PASS_UNION_JOINS);
    run(progress, PASS_MERGE_JOINS);
    run(progress, PASS_REPEATS);
    run(progress, PASS_FINER_GROUPING);
    run(progress, PASS_TOTALS);
    if (run(progress, PASS_UNIONS)) run(progress, PASS_SIMPLIFY);
    run(progress, PASS_CONDITION_KEYS);
}

// The plan seeds it, so a failure can be repeated.
static void run_shuffled(struct pass_progress *progress) {
    u64 chance = (u64)progress->planner->plan->expr_count;
    for (int i = 0; i < 2 * PASSES; i++)
        run(progress, (chance = lookup_mix(chance, (u64)i + 1)) % PASSES);
    run(progress, PASS_FILTERS);
}

// The columns that go no further than a filter on their scan. The plan is pruned.
static void note_filtered_columns(struct planner *planner) {
    struct plan *plan = planner->plan;
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *filter = plan->steps[i], *scan = filter->input;
        if (filter->kind != STEP_FILTER || scan->kind != STEP_SCAN) continue;
        struct column_set passed =
            column_set_of(planner, filter->outputs.ids, filter->outputs.count);
        for (int k = 0; k < scan->outputs.count; k++)
            if (!column_set_has(passed, scan->outputs.ids[k]))
                plan_note_filtered(plan, scan->table, scan->table->first_part[scan->sources[k]]);
    }
}

// A cached plan compares later estimates with these, and takes no samples for them.
static void note_formula_rows(struct planner *planner) {
    struct plan *plan = planner->plan;
    f64 *sampled = ARENA_NEW(planner->arena, f64, plan->step_count);
    for (int i = 0; i < plan->step_count; i++) sampled[i] = plan->steps[i]->estimated_rows;
    if (plan->is_sampled && plan->open_count) estimate_without_samples(planner);
    for (int i = 0; i < plan->step_count; i++) {
        plan->steps[i]->formula_rows = plan->steps[i]->estimated_rows;
        plan->steps[i]->estimated_rows = sampled[i];
    }
}

void optimise_plan(struct planner *planner) {
    struct pass_progress progress = {planner, .verifies = getenv("SLUICE_VERIFY_PLANS")};
    struct steps steps = step_order(planner);
    for (int i = 0; i < steps.count; i++) {
        progress.kinds |= 1U << steps.items[i]->kind;
        progress.has_shards |= steps.items[i]->is_shard;
    }
    if (progress.verifies) plan_verify(planner, "binding");
    if (!planner->plan->options.optimise) {
        run(&progress, PASS_FILTERS);
    } else {
        run_all(&progress);
        if (progress.verifies && strcmp(progress.verifies, "shuffle") == 0) run_shuffled(&progress);
    }
    prune(&progress);
    note_filtered_columns(planner);
    optimise_methods(planner);
    note_formula_rows(planner);
    if (progress.verifies) plan_verify(planner, "methods");
}
