// Gives a scan whose columns are not loaded only the row groups that its filter or its limit can
// use, so that the others are not read. It runs before any pass loads columns.
//
//   filter day = '2024-03-01'            filter day = '2024-03-01'
//     scan trips (365 groups)      =>      scan trips (the one group that has that day)
//
// If a limit on the filter is the result, the first rows of those groups are tried alone.
#include "engine/catalog/excerpt.h"
#include "engine/column/infinity.h"
#include "engine/plan/optimise/optimise.h"
#include "kernels/calendar.h"

// Local files are not worth it in a join, which mostly reads them whole.
bool optimise_may_narrow_scans(struct planner *planner) {
    struct steps steps = step_order(planner);
    int scans = 0;
    bool has_excerpts = false;
    for (int i = 0; i < steps.count; i++) {
        scans += steps.items[i]->kind == STEP_SCAN || steps.items[i]->kind == STEP_SHARED;
        if (steps.items[i]->kind != STEP_SCAN) continue;
        if (table_is_remote(steps.items[i]->table)) return true;
        has_excerpts |= table_has_excerpts(steps.items[i]->table);
    }
    return has_excerpts && scans == 1;
}

// In units of 10^-scale, of seconds for a date. False if it overflows.
static bool rescale(const struct type *type, int scale, i128 *value) {
    int sign = infinity_sign(type, *value);
    if (sign) {
        *value = sign * I128_MAX;
        return true;
    }
    i128 unit = type->kind == TYPE_DATE ? SECONDS_PER_DAY : 1;
    return !__builtin_mul_overflow(*value, power_of_ten(scale - type->scale), value) &&
           !__builtin_mul_overflow(*value, unit, value);
}

// Sets *order as strcmp would for a bound and a literal, unless that cannot be told.
static bool compare(const struct type *type, i128 bound, str text, const struct expr *literal,
                    int *order) {
    if (type->kind == TYPE_STRING) {
        str other = literal->literal.text;
        size_t common = (size_t)LESSER(text.length, other.length);
        *order = (common ? memcmp(text.data, other.data, common) : 0)
                     ?: (text.length > other.length) - (text.length < other.length);
        return true;
    }
    int scale = GREATER(type->scale, literal->type->scale);
    i128 other = literal->literal.integer;
    if (!rescale(type, scale, &bound) || !rescale(literal->type, scale, &other)) return false;
    *order = (bound > other) - (bound < other);
    return true;
}

static bool may_meet(const struct type *type, const struct value_bounds *bounds,
                     enum function function, const struct expr *literal) {
    int low, high;
    if (!bounds->are_known || literal->kind != EXPR_LITERAL || literal->literal.is_null ||
        !compare(type, bounds->low, bounds->low_text, literal, &low) ||
        !compare(type, bounds->high, bounds->high_text, literal, &high))
        return true;
    switch (function) {
    case FUNCTION_LESS: return low < 0;
    case FUNCTION_LESS_EQUAL: return low <= 0;
    case FUNCTION_GREATER: return high > 0;
    case FUNCTION_GREATER_EQUAL: return high >= 0;
    default: return low <= 0 && high >= 0;
    }
}

// Which of the table's columns an argument is, or -1.
static int column_of(const struct step *scan, const struct expr *argument) {
    const struct expr *column = expr_bare_column(argument);
    for (int i = 0; column && i < scan->outputs.count; i++)
        if (scan->outputs.ids[i] == column->column) return scan->sources[i];
    return -1;
}

static void apply_comparison(const struct step *scan, const struct expr *call, bool *wanted) {
    int side = call->function != FUNCTION_IN && call->arguments[0]->is_constant;
    int column = column_of(scan, call->arguments[side]);
    if (column < 0) return;
    const struct type *type = scan->table->columns[column].type;
    const struct value_bounds *bounds = table_group_bounds(scan->table, column);
    enum function function = side ? function_mirrored(call->function) : call->function;
    for (int64_t group = 0; group < table_group_count(scan->table); group++) {
        bool meets = false;
        for (int i = 0; wanted[group] && !meets && i < call->argument_count; i++)
            meets = i != side && may_meet(type, &bounds[group], function, call->arguments[i]);
        wanted[group] = meets;
    }
}

// Unsets the groups in which the condition is never true. Parts that lie deep are not looked at.
static void apply(struct planner *planner, const struct step *scan, const struct expr *condition,
                  int depth, bool *wanted) {
    enum { MOST_DEPTH = 3 };
    if (condition->kind != EXPR_CALL || depth > MOST_DEPTH) return;
    planner_poll(planner);
    enum function function = condition->function;
    if (function == FUNCTION_EQUAL || function == FUNCTION_IN || function_is_inequality(function))
        apply_comparison(scan, condition, wanted);
    for (int i = 0; function == FUNCTION_AND && i < condition->argument_count; i++)
        apply(planner, scan, condition->arguments[i], depth + 1, wanted);
    if (function != FUNCTION_OR) return;
    size_t count = (size_t)table_group_count(scan->table);
    bool *any = ARENA_NEW(planner->arena, bool, 2 * count), *own = any + count;
    for (int i = 0; i < condition->argument_count; i++) {
        apply(planner, scan, condition->arguments[i], depth + 1, memcpy(own, wanted, count));
        for (size_t group = 0; group < count; group++) any[group] |= own[group];
    }
    memcpy(wanted, any, count);
}

// The limit of a result that is only this scan's rows, filtered and in their order; or NO_LIMIT.
static int64_t limit_on_result(const struct plan *plan, const struct step *scan) {
    const struct step *limit = step_under_projections(plan->outputs->step), *below = limit->input;
    if (plan->output_count > 1 || plan->options.counted_step >= 0 || limit->kind != STEP_LIMIT)
        return NO_LIMIT;
    while (below->kind == STEP_PROJECT || below->kind == STEP_FILTER) below = below->input;
    return below == scan ? limit->limit : NO_LIMIT;
}

static int64_t rows_of_group_before(const struct table *table, int64_t group, int64_t end_row) {
    return GREATER(
        LESSER(table_group_start(table, group + 1), end_row) - table_group_start(table, group), 0);
}

// Unsets the groups after the first `rows` that are wanted, and returns the row at which those end.
static int64_t keep_first_rows(const struct table *table, int64_t rows, bool *wanted) {
    int64_t end_row = table->rows;
    for (int64_t group = 0; group < table_group_count(table); group++) {
        if (!wanted[group]) continue;
        int64_t own_rows = rows_of_group_before(table, group, table->rows);
        if (rows >= 0 && rows < own_rows) end_row = table_group_start(table, group) + rows;
        wanted[group] = rows > 0;
        rows -= own_rows;
    }
    return end_row;
}

static void narrow_scan(struct planner *planner, struct step *scan, const struct expr *condition) {
    struct table *table = scan->table;
    for (int i = 0; i < scan->outputs.count; i++)
        if (scan->sources[i] == table->column_count) return; // `rowid` counts all rows
    if (!table_has_excerpts(table) || table_has_loaded(table, scan->sources, scan->outputs.count))
        return;
    int64_t count = table_group_count(table);
    bool *wanted = ARENA_NEW(planner->arena, bool, count);
    for (int64_t group = 0; group < count; group++)
        wanted[group] = table_group_start(table, group + 1) > scan->offset &&
                        table_group_start(table, group) - scan->offset < scan->limit;
    struct plan *plan = planner->plan;
    bool is_filtered = condition && !scan->offset && scan->limit == NO_LIMIT;
    if (is_filtered) apply(planner, scan, condition, 0, wanted);
    bool is_trial = is_filtered && limit_on_result(plan, scan) < plan->trial_rows;
    int64_t end_row = is_trial ? keep_first_rows(table, plan->trial_rows, wanted)
                               : (int64_t)LESSER((i128)scan->offset + scan->limit, table->rows);
    struct table *excerpt =
        table_excerpt(table, wanted, end_row, scan->sources, scan->outputs.count);
    if (!excerpt) return;
    // The groups were chosen by the values of this request's literals.
    plan_use_once(plan);
    plan_keep_table(plan, scan->table = excerpt);
    int64_t offset = scan->offset, kept_rows = 0;
    for (int64_t group = 0; group < count; group++)
        if (wanted[group])
            kept_rows += rows_of_group_before(table, group, end_row);
        else
            scan->offset -= rows_of_group_before(table, group, offset);
    if (!is_trial || end_row == table->rows) return;
    // The excerpt may have later groups, without those in between.
    scan->limit = kept_rows;
    plan->required_rows = limit_on_result(plan, scan);
}

void optimise_row_groups(struct planner *planner) {
    struct steps steps = step_order(planner);
    // A split plan names whole tables again, and only a shard's scan has nothing proven of it.
    bool is_split = false;
    for (int i = 0; i < steps.count; i++) is_split |= steps.items[i]->is_shard;
    // An excerpt has no excerpts, so a scan under a filter is narrowed by that and not again.
    for (int i = steps.count - 1; i >= 0; i--) {
        struct step *step = steps.items[i];
        struct step *scan = step->kind == STEP_FILTER ? step_under_projections(step->input) : step;
        if (scan->kind == STEP_SCAN && scan->is_shard == is_split)
            narrow_scan(planner, scan, step->condition);
    }
}
