#include "engine/plan/bind/sql/select.h"

#include "engine/plan/bind/names.h"
#include "engine/plan/bind/star.h"
#include "engine/plan/bind/subquery/subquery.h"

// An entry is bound when it is first needed, which may be in `where` or `group by`.
static void list_entries(struct select_state *select) {
    struct planner *planner = select->planner;
    select->items = star_expand_all(&select->binder, select->query->items);
    planner->position = select->query->position;
    if (select->items.count == 0)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "This \"select\" leaves no column. Keep at least one.");
    select->entries = ARENA_NEW(planner->arena, struct named *, select->items.count);
    for (int i = 0; i < select->items.count; i++) {
        struct item item = select->items.items[i];
        bool is_alias = item.name && item.syntax->kind != SYNTAX_BOUND;
        select->entries[i] = is_alias ? scope_add(planner, &select->aliases, item.name, 0)
                                      : ARENA_NEW(planner->arena, struct named, 1);
        select->entries[i]->syntax = item.syntax;
    }
}

const struct expr *select_entry_value(struct select_state *select, const struct binder *binder,
                                      int index) {
    struct named *entry = select->entries[index];
    entry->is_binding = true;
    if (!entry->value) entry->value = bind_expr(binder, entry->syntax);
    entry->is_binding = false;
    return entry->value;
}

// `columns(...)` repeats a condition, and all must hold.
static const struct expr *bind_clause(const struct binder *binder, struct syntax *syntax,
                                      const char *what) {
    struct items repeated = {0};
    struct exprs conditions = {0};
    if (syntax) star_expand(binder, (struct item){.syntax = syntax}, &repeated);
    for (int i = 0; i < repeated.count; i++) {
        const struct expr *condition = bind_condition(binder, repeated.items[i].syntax, what);
        EXPRS_PUSH(binder->planner, &conditions, condition);
    }
    return term_connect(binder->planner, FUNCTION_AND, conditions);
}

// An entry sees the aliases before it.
static void bind_entries(struct select_state *select, struct binder binder) {
    struct planner *planner = select->planner;
    struct scope earlier = {0};
    binder.aliases = &earlier;
    for (int i = 0; i < select->items.count; i++) {
        struct item item = select->items.items[i];
        select->has_struct_unnest = false;
        const struct expr *value = select_entry_value(select, &binder, i);
        if (select->entries[i]->name) scope_set(planner, &earlier, item.name, 0)->value = value;
        if (!select->has_struct_unnest) {
            scope_add(planner, &select->outputs, bind_result_name(&binder, item), 0)->value = value;
            continue;
        }
        if (item.syntax->kind != SYNTAX_CALL || strcmp(item.syntax->name, "unnest") != 0)
            planner_fail(
                planner, STATUS_INVALID_EXPRESSION,
                "\"unnest\" of a struct gives several columns, so it must be a whole entry.");
        for (int k = 0; k < value->type->field_count; k++)
            scope_add(planner, &select->outputs, value->type->fields[k].name, 0)->value =
                term_field(planner, value, k);
    }
}

// After a grouping, an alias wins over a column that is no key, and is not among those `kept`.
static struct scope aliases_over_groups(struct select_state *select, struct column_set kept) {
    struct planner *planner = select->planner;
    struct scope winners = {0};
    for (int i = 0; i < select->aliases.count; i++) {
        const struct named *alias = select->aliases.entries[i];
        struct scope columns = scope_all_named(planner, select->binder.scope, alias->name);
        if (columns.count != 1 ||
            !(column_set_has(kept, columns.entries[0]->column) ||
              group_keys_find(&select->keys, term_column(planner, columns.entries[0]->column))))
            scope_set(planner, &winners, alias->name, 0)->value = alias->value;
    }
    return winners;
}

static void visit_if_set(const struct expr **slot, expr_visitor *visit, void *context) {
    if (*slot) visit(context, slot);
}

void select_visit_results(struct select_state *select, expr_visitor *visit, void *context) {
    for (int i = 0; i < select->outputs.count; i++)
        visit(context, &select->outputs.entries[i]->value);
    for (int i = 0; i < select->distinct_on.count; i++)
        visit(context, &select->distinct_on.items[i]);
    for (int i = 0; i < select->order_count; i++) visit(context, &select->orders[i].expr);
    for (int i = 0; i < select->unnested_count; i++) visit(context, &select->unnested[i].list);
    windowing_visit_exprs(&select->windowing, visit, context);
    visit_if_set(&select->having, visit, context);
    visit_if_set(&select->qualify, visit, context);
}

static void bind_results(struct select_state *select) {
    const struct query_syntax *query = select->query;
    struct binder binder = select->binder;
    binder.grouping = &select->grouping;
    binder.windowing = &select->windowing;
    binder.select = select;
    bind_entries(select, binder);
    struct scope winners;
    if (query->has_groups || query->having || select->keys.step->aggregate_count) {
        winners = aliases_over_groups(select, (struct column_set){0});
        binder.aliases = &winners;
        binder.prefers_aliases = true;
    }
    // `partition by columns(*)` would not mean all the columns at once, so it is refused here.
    if (query->qualify) select->qualify = bind_condition(&binder, query->qualify, "qualify");
    // In `order by`, a column that some key is made of is that column.
    struct binder orders = binder;
    struct scope order_winners;
    if (binder.prefers_aliases && query->orders.count) {
        struct column_set read = {0};
        for (int i = 0; i < select->groups.count; i++)
            read = column_set_union(select->planner, read,
                                    term_reads(select->planner, select->groups.items[i]));
        order_winners = aliases_over_groups(select, read);
        orders.aliases = &order_winners;
    }
    select_bind_orders(select, &orders);
    int unnested_count = select->unnested_count;
    binder.windowing = NULL;
    select->having = bind_clause(&binder, query->having, "having");
    if (select->unnested_count > unnested_count)
        planner_fail(select->planner, STATUS_INVALID_EXPRESSION,
                     "\"unnest\" cannot stand in \"having\".");
}

// A condition comes before the steps that make some of the select's columns, so it cannot read
// them.
static void filter_rows(struct select_state *select, const struct expr *condition,
                        const char *what) {
    struct planner *planner = select->planner;
    struct column_set read = subqueries_reads(planner, condition);
    for (int i = 0; i < select->unnested_count; i++)
        if (column_set_has(read, select->unnested[i].column))
            planner_fail(planner, STATUS_INVALID_EXPRESSION,
                         "\"%s\" cannot read the result of \"unnest\". Filter it in a query around "
                         "this one.",
                         what);
    if (windowing_makes(&select->windowing, read))
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"%s\" cannot read a window function. Use \"qualify\".", what);
    select->rows = subqueries_filter(planner, select->rows, condition);
}

static void refuse_unnested(void *context, const struct expr **slot) {
    struct select_state *select = context;
    struct column_set read = subqueries_reads(select->planner, *slot);
    for (int i = 0; i < select->unnested_count; i++)
        if (column_set_has(read, select->unnested[i].column))
            planner_fail(
                select->planner, STATUS_INVALID_EXPRESSION,
                "A window function cannot read the result of \"unnest\". Put it in a query "
                "around this one.");
}

static const struct expr *defined_column(void *context, const struct expr *expr) {
    const struct select_state *select = context;
    const struct definition *defined = select->rows->definitions;
    return defined->expr == expr ? term_column(select->planner, defined->column) : NULL;
}

// An alias such as `random() as r` that `where` reads has one value there and in the result.
static const struct expr *share_volatile_aliases(struct select_state *select,
                                                 const struct expr *condition) {
    struct planner *planner = select->planner;
    for (int i = 0; condition && i < select->aliases.count; i++) {
        struct named *alias = select->aliases.entries[i];
        if (!alias->value || !alias->value->is_volatile) continue;
        subqueries_join(planner, &select->rows, alias->value);
        select->rows = algebra_project(planner, select->rows);
        algebra_define(planner, select->rows, alias->name, alias->value);
        condition = term_rewrite(planner, condition, defined_column, select);
        for (int k = 0; k < select->aliases.count; k++) {
            const struct expr **value = &select->aliases.entries[k]->value;
            if (*value) *value = term_rewrite(planner, *value, defined_column, select);
        }
    }
    return condition;
}

static part_binder bind_rows_again;

// Binds all up to `where`.
static struct select_state *open_select(struct planner *planner, const struct surroundings *around,
                                        const struct query_syntax *query, struct named_rows *rows) {
    struct select_state *select = ARENA_NEW(planner->arena, struct select_state, 1);
    *select = (struct select_state){planner, query, rows->step,
                                    .binder = surroundings_binder(planner, around, &rows->scope)};
    select->origin = (struct row_origin){bind_rows_again, select};
    if (query->from) select->binder.origin = &select->origin;
    list_entries(select);
    select->binder.aliases = &select->aliases;
    filter_rows(select,
                share_volatile_aliases(select, bind_clause(&select->binder, query->where, "where")),
                "where");
    select->is_filtered = true;
    return select;
}

static struct named_rows *bind_rows_again(struct planner *planner, const void *context) {
    const struct select_state *select = context;
    const struct surroundings *around = select->binder.around;
    struct named_rows *rows = bind_from(planner, around, select->query->from);
    if (select->is_filtered) rows->step = open_select(planner, around, select->query, rows)->rows;
    return rows;
}

struct named_rows *bind_select_over(struct planner *planner, const struct surroundings *around,
                                    const struct query_syntax *query, struct named_rows *rows) {
    struct select_state *select = open_select(planner, around, query, rows);
    select->keys = (struct group_keys){planner, .step = algebra_aggregate(planner, select->rows)};
    select->grouping.step = select->keys.step;
    select_bind_groups(select);
    bind_results(select);
    select_group(select);
    filter_rows(select, select->having, "having");
    windowing_visit_exprs(&select->windowing, refuse_unnested, select);
    bool has_windows = select->windowing.calls.count;
    select->rows = windowing_apply(planner, &select->windowing, select->rows);
    if (has_windows) step_under_projections(select->rows)->may_reorder = true;
    filter_rows(select, select->qualify, "qualify");
    select_unnest(select);
    return select_finish(select);
}
