#include "engine/plan/bind/bind_window.h"

#include "engine/plan/bind/subquery/subquery.h"

// How many steps down a call looks for a window with its keys.
enum { MOST_STEPS_SEARCHED = 64 };

static struct frame_bound bind_row_bound(const struct binder *binder,
                                         struct frame_bound_syntax bound) {
    if (!bound.offset) return (struct frame_bound){bound.edge, NULL};
    const struct expr *count = coerce_number(
        binder->planner,
        literal_beside(binder->planner, bind_expr(binder, bound.offset), type_of(TYPE_INT64)),
        "rows");
    return (struct frame_bound){bound.edge, coerce_to(binder->planner, count, TYPE_INT64)};
}

// The key moved by the offset, which may be an interval. A split plan has that value as `_edge(x)`.
static const struct expr *bind_range_edge(const struct binder *binder, struct sort_order order,
                                          struct frame_bound_syntax bound) {
    if (!bound.offset) return order.expr;
    if (bound.offset->kind == SYNTAX_NULL)
        planner_fail(binder->planner, STATUS_INVALID_EXPRESSION,
                     "A frame's offset cannot be null.");
    if (bound.offset->kind == SYNTAX_CALL && bound.offset->count == 1 &&
        strcmp(bound.offset->name, "_edge") == 0)
        return bind_expr(binder, bound.offset->arguments[0]);
    struct syntax key = {SYNTAX_BOUND, .position = bound.offset->position, .bound = order.expr};
    struct syntax moved = {SYNTAX_CALL, .position = bound.offset->position, .count = 2,
                           .name = (bound.edge == EDGE_PRECEDING) != order.descending ? "-" : "+",
                           .arguments = (struct syntax *[]){&key, bound.offset}};
    return bind_expr(binder, &moved);
}

static void bind_range(const struct binder *binder, const struct window_syntax *syntax,
                       struct window *window) {
    struct planner *planner = binder->planner;
    planner->position = syntax->position;
    if (window->order_count != 1)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "A range frame with an offset needs exactly one key in \"order by\".");
    struct sort_order order = window->orders[0];
    // A time of day would wrap around at midnight.
    if (order.expr->type->kind == TYPE_TIME)
        order.expr =
            bind_arithmetic(planner, FUNCTION_ADD, term_integer(planner, TYPE_DATE, 0), order.expr);
    const struct expr *values[] = {order.expr, bind_range_edge(binder, order, syntax->start),
                                   bind_range_edge(binder, order, syntax->end)};
    planner->position = syntax->position;
    // Adding an interval gives microseconds, whatever the key had.
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i]->type->kind == TYPE_TIMESTAMP)
            values[i] = bind_microseconds(planner, values[i]);
    coerce_together(planner, values, COUNT_OF(values), "range");
    for (size_t i = 0; i < COUNT_OF(values); i++) values[i] = coerce_comparable(planner, values[i]);
    window->frame.key = values[0];
    if (syntax->start.offset) window->frame.start.offset = values[1];
    if (syntax->end.offset) window->frame.end.offset = values[2];
}

struct window bind_window(const struct binder *binder, const struct window_syntax *syntax) {
    struct planner *planner = binder->planner;
    struct window window = {.frame = {syntax->unit,
                                      {syntax->start.edge, NULL},
                                      {syntax->end.edge, NULL},
                                      .exclusion = syntax->exclusion}};
    for (int i = 0; i < syntax->partition.count; i++)
        EXPRS_PUSH(
            planner, &window.partition,
            coerce_comparable(planner, bind_expr(binder, syntax->partition.items[i].syntax)));
    for (int i = 0; i < syntax->orders.count; i++) {
        struct item item = syntax->orders.items[i];
        struct sort_order order = {bind_expr(binder, item.syntax), item.descending,
                                   item.nulls_first};
        ARENA_PUSH(planner->arena, window.orders, window.order_count) = order;
    }
    struct frame *frame = &window.frame;
    if (frame->unit != FRAME_RANGE) {
        frame->start = bind_row_bound(binder, syntax->start);
        frame->end = bind_row_bound(binder, syntax->end);
    } else if (syntax->start.offset || syntax->end.offset) {
        bind_range(binder, syntax, &window);
    }
    for (int i = 0; i < window.order_count; i++)
        window.orders[i].expr = coerce_comparable(planner, window.orders[i].expr);
    if (frame->unit == FRAME_ROWS || window.order_count) return window;
    // Without an order, all rows are peers.
    if (frame->start.edge == EDGE_CURRENT_ROW) frame->start.edge = EDGE_UNBOUNDED_PRECEDING;
    if (frame->end.edge == EDGE_CURRENT_ROW) frame->end.edge = EDGE_UNBOUNDED_FOLLOWING;
    return window;
}

static bool have_same_keys(const struct step *a, const struct step *b) {
    return a->partition_count == b->partition_count && a->order_count == b->order_count &&
           sort_orders_equal(a->orders, b->orders, a->order_count);
}

// A function of whole partitions needs no sort: it is an aggregate, which takes the order itself.
static void simplify(struct window *window, struct aggregate *function) {
    const struct aggregate_traits *traits = aggregate_traits(function->function);
    function->frame = traits->ignores_frame ? (struct frame){0} : window->frame;
    if (!aggregate_takes_partition(function)) return;
    function->frame.unit = FRAME_RANGE;
    if (traits->sees_order && !function->order_count) {
        // The rows that it cannot be ordered by stay the window's.
        if (window->order_count > MOST_AGGREGATE_ORDERS) return;
        for (; function->order_count < window->order_count; function->order_count++)
            function->orders[function->order_count] = window->orders[function->order_count];
    }
    window->order_count = 0;
}

const struct expr *windowing_add(const struct call *call, struct window window,
                                 struct aggregate function, const struct type *type) {
    struct planner *planner = call->planner;
    struct windowing *windowing = call->binder->windowing;
    simplify(&window, &function);
    for (int i = 0; i < function.order_count; i++)
        function.orders[i].expr = coerce_to_key(planner, function.orders[i].expr);
    struct step *step =
        algebra_window(planner, NULL, window.partition, window.orders, window.order_count);
    struct candidates candidates = {&windowing->known, aggregate_hash(&function), 0};
    for (const struct step *known; (known = lookup_next(&candidates));)
        if (have_same_keys(known, step) && aggregate_equal(known->aggregates, &function))
            return term_column(planner, known->aggregates->column);
    planner_count_steps(planner, 1);
    const char *name = arena_print(planner->arena, "%s#%d", call->name, windowing->calls.count + 1);
    STEPS_PUSH(planner, &windowing->calls, step);
    lookup_add(planner->arena, &windowing->known, candidates.hash, step);
    return term_column(planner, algebra_add_aggregate(planner, step, name, type, function));
}

void windowing_visit_exprs(struct windowing *windowing, expr_visitor *visit, void *context) {
    for (int i = 0; i < windowing->calls.count; i++)
        step_visit_exprs(windowing->calls.items[i], visit, context);
}

bool windowing_makes(const struct windowing *windowing, struct column_set columns) {
    for (int i = 0; i < windowing->calls.count; i++)
        if (column_set_has(columns, windowing->calls.items[i]->aggregates->column)) return true;
    return false;
}

struct dependence {
    struct column_set reads;
    bool is_found;
};

static void note_if_read(void *context, column_id *made) {
    struct dependence *dependence = context;
    dependence->is_found |= column_set_has(dependence->reads, *made);
}

// A window from `top` down that can take the call: it has its keys, and sees the same rows and all
// the columns that it reads. Or NULL.
static struct step *window_like(struct planner *planner, struct step *top,
                                const struct step *call) {
    struct dependence dependence = {.reads = step_reads(planner, call)};
    for (int depth = 0; depth < MOST_STEPS_SEARCHED; depth++, top = top->input) {
        if (top->kind != STEP_WINDOW && top->kind != STEP_PROJECT) break;
        planner_poll(planner);
        step_visit_made(top, note_if_read, &dependence);
        if (dependence.is_found) break;
        if (top->kind == STEP_WINDOW && have_same_keys(top, call) &&
            window_is_grouping(top) == window_is_grouping(call))
            return top;
    }
    return NULL;
}

struct step *windowing_apply(struct planner *planner, struct windowing *windowing,
                             struct step *input) {
    for (int i = 0; i < windowing->calls.count; i++) {
        struct step *call = windowing->calls.items[i];
        call->input = input;
        subqueries_join_under(planner, call);
        struct step *host = window_like(planner, call->input, call);
        if (host)
            ARENA_PUSH(planner->arena, host->aggregates, host->aggregate_count) = *call->aggregates;
        input = host ? call->input : call;
    }
    *windowing = (struct windowing){0};
    return input;
}
