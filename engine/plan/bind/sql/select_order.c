// The end of a `select`: its projection, `distinct`, `order by` and `limit`.
#include "engine/plan/bind/asof.h"
#include "engine/plan/bind/names.h"
#include "engine/plan/bind/sql/evaluate.h"
#include "engine/plan/bind/sql/select.h"
#include "engine/plan/bind/star.h"
#include "engine/plan/bind/subquery/subquery.h"

// A bare name, a number or an entry's text is a column of the result before it is anything else.
static const struct expr *bind_key(struct select_state *select, const struct binder *binder,
                                   const struct syntax *syntax) {
    struct planner *planner = select->planner;
    if (bind_is_place(syntax) || syntax->kind == SYNTAX_PLACE)
        return select->outputs.entries[bind_place(planner, syntax, select->outputs.count)]->value;
    for (int i = 0; binder->prefers_aliases && syntax->count && i < select->items.count; i++)
        if (!select->entries[i]->value->is_volatile &&
            are_written_alike(planner, select->items.items[i].syntax, syntax))
            return select->entries[i]->value;
    if (syntax->kind != SYNTAX_NAME) return bind_expr(binder, syntax);
    struct scope named = scope_all_named(planner, &select->aliases, syntax->name);
    if (named.count) return named.entries[named.count - 1]->value;
    named = scope_all_named(planner, &select->outputs, syntax->name);
    for (int i = 1; i < named.count; i++)
        if (named.entries[i]->value != named.entries[0]->value) named.count = 0;
    return named.count ? named.entries[0]->value : bind_expr(binder, syntax);
}

void select_bind_orders(struct select_state *select, const struct binder *binder) {
    struct planner *planner = select->planner;
    const struct query_syntax *query = select->query;
    struct items keys = star_expand_all(binder, query->distinct_on);
    for (int i = 0; i < keys.count; i++) {
        const struct expr *key = bind_key(select, binder, keys.items[i].syntax);
        EXPRS_PUSH(planner, &select->distinct_on, key);
    }
    keys = star_expand_all(binder, query->orders);
    for (int i = 0; i < (query->orders_by_all ? select->outputs.count : keys.count); i++) {
        struct item item = keys.items[query->orders_by_all ? 0 : i];
        if (item.syntax->kind == SYNTAX_STRING || item.syntax->kind == SYNTAX_PARAMETER) {
            planner->position = item.syntax->position;
            planner_fail(planner, STATUS_INVALID_EXPRESSION,
                         "A string or a parameter is the same in every row, so it would order "
                         "nothing. Name a column, in double quotes if it needs them.");
        }
        const struct expr *key = query->orders_by_all ? select->outputs.entries[i]->value
                                                      : bind_key(select, binder, item.syntax);
        ARENA_PUSH(planner->arena, select->orders, select->order_count) =
            (struct sort_order){key, item.descending, item.nulls_first};
    }
}

static struct step *sort_of(const struct select_state *select) {
    struct step *sort = algebra_sort(select->planner, select->rows, NULL, 0);
    for (int i = 0; i < select->order_count; i++)
        sort_add_order(select->planner, sort, select->orders[i]);
    return sort;
}

// Keeps the first row, in the query's order, of those with the same keys.
static void keep_first_rows(struct select_state *select, struct exprs keys) {
    const struct step *sort = sort_of(select);
    select->rows = first_rows(select->planner, select->rows, keys, sort->orders, sort->order_count);
}

static void keep_distinct_rows(struct select_state *select) {
    struct planner *planner = select->planner;
    struct group_keys keys = {planner, .step = algebra_aggregate(planner, select->rows)};
    struct exprs values = {0};
    for (int i = 0; i < select->outputs.count; i++) {
        group_keys_add(&keys, select->outputs.entries[i]->name, select->outputs.entries[i]->value);
        EXPRS_PUSH(planner, &values, select->outputs.entries[i]->value);
    }
    group_keys_close(&keys);
    for (int i = 0; i < select->order_count; i++) {
        if (group_keys_cover(&keys, select->orders[i].expr)) continue;
        keep_first_rows(select, values);
        return;
    }
    for (int i = 0; i < select->outputs.count; i++)
        group_keys_apply(&keys, &select->outputs.entries[i]->value);
    for (int i = 0; i < select->order_count; i++) group_keys_apply(&keys, &select->orders[i].expr);
    select->rows = keys.step;
}

static void join_subqueries(void *context, const struct expr **slot) {
    struct select_state *select = context;
    subqueries_join(select->planner, &select->rows, *slot);
}

// A value that is not the same each time, such as random(), is worked out once for all its readers.
static void fix_volatile(struct select_state *select) {
    struct planner *planner = select->planner;
    for (int i = 0; i < select->outputs.count; i++) {
        struct named *output = select->outputs.entries[i];
        const struct expr *value = output->value;
        if (!value->is_volatile || !(select->order_count || select->query->is_distinct)) continue;
        select->rows = algebra_project(planner, select->rows);
        output->value =
            term_column(planner, algebra_define(planner, select->rows, output->name, value));
        for (int k = 0; k < select->order_count; k++)
            if (select->orders[k].expr == value) select->orders[k].expr = output->value;
    }
}

static void project_outputs(struct select_state *select) {
    struct planner *planner = select->planner;
    struct step *step = algebra_project(planner, select->rows);
    for (int i = 0; i < select->outputs.count; i++) {
        struct named *output = select->outputs.entries[i];
        const struct expr *value = output->value;
        bool is_made = value->kind == EXPR_COLUMN && !column_is_outer(planner, value->column);
        output->column =
            is_made ? value->column : algebra_define(planner, step, output->name, value);
        output->value = NULL;
    }
    if (step->definition_count) select->rows = step;
}

// Keeps those after `offset`, up to a share of the count of all.
static void keep_share(struct select_state *select, const struct expr *percent, int64_t offset) {
    struct planner *planner = select->planner;
    percent = coerce_to(planner, percent, TYPE_FLOAT64);
    subqueries_join(planner, &select->rows, percent);
    const struct expr *place = number_rows(planner, &select->rows, (struct exprs){0}, NULL, 0);
    struct aggregate all = {.function = AGGREGATE_COUNT,
                            .frame = {FRAME_ROWS, .end = {EDGE_UNBOUNDED_FOLLOWING}}};
    const struct expr *count = term_column(
        planner, algebra_add_aggregate(planner, select->rows, "count", type_of(TYPE_INT64), all));
    const struct expr *hundred = term_real(planner, 100),
                      *message = term_string(planner, "A limit in percent must be from 0 to 100.");
    percent = bind_function(planner, "coalesce", (const struct expr *[]){percent, hundred}, 2);
    percent = bind_choice(
        planner,
        bind_function(planner, "BETWEEN",
                      (const struct expr *[]){percent, term_real(planner, 0), hundred}, 3),
        percent, bind_function(planner, "error", &message, 1));
    const struct expr *most =
        bind_arithmetic(planner, FUNCTION_MULTIPLY,
                        bind_arithmetic(planner, FUNCTION_DIVIDE, percent, hundred), count);
    place = bind_arithmetic(planner, FUNCTION_SUBTRACT, place,
                            term_integer(planner, TYPE_INT64, offset));
    select->rows = algebra_filter(
        planner, select->rows,
        bind_function(planner, "BETWEEN",
                      (const struct expr *[]){place, term_real(planner, 1), most}, 3));
}

// Keeps the sorted rows whose rank is at most this.
static void keep_ranks(struct select_state *select, int64_t most) {
    struct planner *planner = select->planner;
    const struct step *sort = sort_of(select);
    select->rows =
        algebra_window(planner, select->rows, (struct exprs){0}, sort->orders, sort->order_count);
    column_id rank = algebra_add_aggregate(planner, select->rows, "rank", type_of(TYPE_INT64),
                                           (struct aggregate){.function = AGGREGATE_RANK});
    select->rows =
        algebra_filter(planner, select->rows,
                       TERM_TEST(planner, FUNCTION_LESS_EQUAL, term_column(planner, rank),
                                 term_integer(planner, TYPE_INT64, most)));
}

static void limit_rows(struct select_state *select) {
    const struct query_syntax *query = select->query;
    struct binder constants =
        surroundings_binder(select->planner, select->binder.around, &(struct scope){0});
    int64_t offset = query->offset ? bind_count(&constants, query->offset, "offset", 0) : 0;
    if (query->is_percent) {
        keep_share(select, bind_expr(&constants, query->limit), offset);
        return;
    }
    int64_t limit =
        query->limit ? bind_count(&constants, query->limit, "limit", NO_LIMIT) : NO_LIMIT;
    if (query->keeps_ties && limit && limit < NO_LIMIT - offset) {
        keep_ranks(select, offset + limit);
        limit = NO_LIMIT;
    }
    bool may_be_nearest = limit == 1 && !offset && query->where && select->order_count &&
                          select->rows->kind == STEP_SORT && select->binder.around->correlation;
    struct step *nearest = may_be_nearest ? asof_first_row(select->planner, select->rows) : NULL;
    select->rows = nearest ? nearest : algebra_limit(select->planner, select->rows, offset, limit);
}

struct named_rows *select_finish(struct select_state *select) {
    struct planner *planner = select->planner;
    const struct query_syntax *query = select->query;
    select_visit_results(select, join_subqueries, select);
    fix_volatile(select);
    if (select->distinct_on.count)
        keep_first_rows(select, select->distinct_on);
    else if (query->is_distinct)
        keep_distinct_rows(select);
    struct step *sort = sort_of(select);
    if (sort->order_count) select->rows = sort;
    if (query->limit || query->offset) limit_rows(select);
    project_outputs(select);
    struct named_rows *result = relation_of(planner, select->rows);
    result->scope = select->outputs;
    relation_make_names_distinct(planner, result);
    return result;
}
