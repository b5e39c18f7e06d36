// Divides windows by their partitions, unless those are too few. Where the order of the rows is
// seen afterwards, each row is numbered on its way into a part, and the results are put back in
// order by ranges of those numbers.
#include "engine/run/spill/window.h"

#include "engine/plan/distribute/keys.h"
#include "engine/plan/distribute/partial.h"
#include "engine/run/spill/partitioner.h"

struct column_maker {
    struct planner *planner;
    struct step *projection;
    const struct aggregate *call; // whose expressions these are; NULL for the keys
};

// An argument is only worked out for the rows that pass the filter, so that no other raises an
// error.
static void make_column(void *context, const struct expr **slot) {
    const struct column_maker *maker = context;
    const struct aggregate *call = maker->call;
    const struct expr *expr = *slot;
    struct columns *outputs = &maker->projection->outputs;
    if (call && expr->is_constant) return;
    if (call && expr->may_fail && !aggregate_traits(call->function)->needs_window &&
        slot != &call->filter && slot != &call->frame.key && slot != &call->frame.start.offset &&
        slot != &call->frame.end.offset)
        expr = partial_where(maker->planner, expr, call->filter);
    column_id column = algebra_column_for(maker->planner, maker->projection, "value", expr);
    if (!columns_have(*outputs, column))
        ARENA_PUSH(maker->planner->arena, outputs->ids, outputs->count) = column;
    *slot = term_column(maker->planner, column);
}

// The same window over a projection that works out all its expressions, once for each row.
static struct step *over_columns(struct spill *spill, const struct step *step) {
    struct planner *planner = &spill->planner;
    struct step *window = step_over(spill, step, algebra_project(planner, step->input));
    struct column_maker maker = {planner, window->input, NULL};
    struct columns *outputs = &window->input->outputs;
    for (int i = 0; i < step->outputs.count; i++)
        if (columns_have(step->input->outputs, step->outputs.ids[i]))
            ARENA_PUSH(planner->arena, outputs->ids, outputs->count) = step->outputs.ids[i];
    for (int i = 0; i < window->order_count; i++) make_column(&maker, &window->orders[i].expr);
    for (int i = 0; i < window->aggregate_count; i++) {
        maker.call = &window->aggregates[i];
        aggregate_visit_exprs(&window->aggregates[i], make_column, &maker);
    }
    window->input->estimated_rows = step->input->estimated_rows;
    return window;
}

// Each row meets the aggregates of its partition, which are then divided as any grouping is.
static struct step *as_join(struct spill *spill, const struct job *job, const struct step *window) {
    struct planner *planner = &spill->planner;
    struct step *input = spill_unless_plain(spill, job, window->input, step_sees_order(window));
    struct step *groups = algebra_aggregate(planner, input);
    struct step *join = algebra_join(planner, JOIN_INNER, input, groups, NULL);
    groups->aggregates = window->aggregates;
    groups->aggregate_count = window->aggregate_count;
    groups->estimated_rows = GREATER(window->estimated_partitions, 1);
    groups->is_skewed = window->is_skewed;
    join->build_is_unique = true;
    for (int i = 0; i < window->partition_count; i++) {
        const struct expr *key = window->orders[i].expr;
        struct join_key pair = {
            key, term_column(planner, algebra_define(planner, groups, "key", key)), true};
        ARENA_PUSH(planner->arena, join->keys, join->key_count) = pair;
    }
    return join;
}

static struct parts divide_in_any_order(struct spill *spill, const struct job *job,
                                        struct step *step, int count) {
    struct parts parts = {0};
    if (!step->partition_count || step->is_skewed || step->estimated_partitions < 2 * count) {
        struct step *window = over_columns(spill, step);
        parts = window_is_grouping(step) ? parts_of_one(spill, as_join(spill, job, window))
                                         : divide_large_window(spill, job, window, count);
    }
    return parts.count || !step->partition_count ? parts : divide_by_keys(spill, job, step, count);
}

struct numbered_ranges {
    int64_t rows; // of each range
};

static void route_by_number(const struct partitioner *partitioner, struct batch batch,
                            int64_t start, int64_t stop, u8 *parts) {
    const struct numbered_ranges *ranges = partitioner->context;
    const int64_t *numbers = batch.columns[partitioner->columns.count - 1].values;
    for (int64_t row = start; row < stop; row++)
        parts[row - start] = (u8)(numbers[row] / ranges->rows);
}

// Whether anything says in which order its rows come.
static bool has_order(const struct step *step) {
    while (step->kind != STEP_SORT && step->kind != STEP_SCAN && step->kind != STEP_UNION) {
        if (step->kind == STEP_JOIN || step->kind == STEP_AGGREGATE) return false;
        step = step->input;
    }
    return true;
}

// Whether some step's values depend on the order in which a window gives its rows.
static bool depends_on_window_order(struct spill *spill) {
    const struct plan *plan = spill->query->plan;
    bool *follows_window = ARENA_NEW(spill->planner.arena, bool, plan->step_count);
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = plan->steps[i], *inputs[] = {step->input, step->other};
        for (size_t k = 0; k < COUNT_OF(inputs) && inputs[k] && step->kind != STEP_JOIN; k++)
            follows_window[i] |=
                inputs[k]->kind == STEP_WINDOW || follows_window[inputs[k]->number];
        if (follows_window[i] && step_sees_order(step)) return true;
    }
    return false;
}

// Whether the result shows the order of some window's rows, with none on the way that may reorder
// them. A job may lack the steps above a window, so this goes by the whole plan.
static bool promises_window_order(struct spill *spill) {
    const struct plan *plan = spill->query->plan;
    bool *is_shown = ARENA_NEW(spill->planner.arena, bool, plan->step_count);
    for (int i = 0; i < plan->output_count; i++) is_shown[plan->outputs[i].step->number] = true;
    for (int i = plan->step_count - 1; i >= 0; i--) {
        const struct step *step = plan->steps[i];
        if (!is_shown[i] || step->may_reorder) continue;
        if (step->kind == STEP_WINDOW) return true;
        if (step->input) is_shown[step->input->number] = true;
        if (step->other) is_shown[step->other->number] = true;
    }
    return false;
}

struct parts divide_window(struct spill *spill, const struct job *job, struct step *step,
                           int count) {
    struct planner *planner = &spill->planner;
    bool is_promised = promises_window_order(spill) && has_order(step);
    if (!(is_promised || depends_on_window_order(spill)) || !job_sees_order(spill, job, step))
        return divide_in_any_order(spill, job, step, count);
    if (keys_are_volatile(keys_of(planner, step, true)))
        return divide_by_keys(spill, job, step, count);

    column_id number = planner_column(planner, "number", type_of(TYPE_INT64));
    struct parts windows = parts_by_writing(spill, job, step, count, &number);
    if (!windows.count) return windows;
    int64_t rows = 0;
    for (int i = 0; i < windows.count; i++) rows += windows.steps[i]->input->limit;
    struct columns columns = algebra_clone(planner, step)->outputs;
    ARENA_PUSH(planner->arena, columns.ids, columns.count) = number;
    struct partitioner *partitioner = partitioner_open(spill, columns, count);
    partitioner->route = route_by_number;
    partitioner->context = &(struct numbered_ranges){rows / count + 1};
    struct step **scans = partitioner_fill(partitioner, job, windows, columns, false);
    struct parts ranges = {.passes = 1 / job->passes};
    struct sort_order order = {.expr = term_column(planner, number)};
    for (int i = 0; i < count; i++)
        parts_add(spill, &ranges, algebra_sort(planner, scans[i], &order, 1));
    return ranges;
}
