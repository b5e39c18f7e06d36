// Aggregate and window functions. A call adds an aggregate to its grouping or its window, and
// stands for that one's column.
#include "engine/plan/bind/bind_window.h"

enum { ROOT = 1, POPULATION = 2 };

static _Noreturn void fail_call(const struct call *call, const char *problem) {
    call->planner->position = call->syntax->position;
    planner_fail(call->planner, STATUS_INVALID_EXPRESSION, "\"%s\" %s", call->name, problem);
}

// For the call's arguments. Those of a window function may hold aggregates.
static struct binder inner_binder(const struct call *call) {
    struct binder inner = *call->binder;
    inner.windowing = NULL;
    inner.lambda = NULL;
    if (call->syntax->over) return inner;
    inner.grouping = NULL;
    inner.select = NULL;
    inner.aliases = NULL;
    inner.prefers_aliases = false;
    return inner;
}

static void check_place(const struct call *call) {
    enum aggregate_function function = call->signature->function;
    if (call->syntax->over && !call->binder->windowing)
        fail_call(call,
                  "with \"over\" is a window function. It belongs in a select list, "
                  "\"qualify\" or \"order by\", or in a select, derive or filter step, and not "
                  "inside an aggregate or another window function.");
    if (!call->syntax->over && aggregate_traits(function)->needs_window)
        fail_call(call, "is a window function, and needs \"over (...)\" after it.");
    if (!call->syntax->over && !call->binder->grouping)
        fail_call(call,
                  "is an aggregate. It belongs in a select list or \"having\", or in the list "
                  "of an aggregate step, and not inside another aggregate. For the elements "
                  "of a list there are len, list_sum, list_avg, list_min and list_max.");
    if (aggregate_traits(function)->needs_window && call->syntax->distinct)
        fail_call(call, "takes no \"distinct\".");
    if (aggregate_traits(function)->needs_window && call->syntax->filter && call->count == 0)
        fail_call(call, "takes no \"filter\".");
    if (call->syntax->orders.count > MOST_AGGREGATE_ORDERS)
        fail_call(call, "passes the limit of 12 keys in its \"order by\".");
}

static void take_only(struct planner *planner, struct aggregate *aggregate,
                      const struct expr *condition) {
    aggregate->filter = aggregate->filter
                            ? TERM_TEST(planner, FUNCTION_AND, aggregate->filter, condition)
                            : condition;
}

static void skip_nulls(struct planner *planner, struct aggregate *aggregate,
                       const struct expr *value) {
    take_only(planner, aggregate, term_is_not_null(planner, value));
}

// The call's aggregate, with its arguments bound over the rows that come in.
static struct aggregate start(const struct call *call) {
    struct planner *planner = call->planner;
    const struct syntax *syntax = call->syntax;
    check_place(call);
    struct binder rows = inner_binder(call);
    struct aggregate aggregate = {.function = call->signature->function,
                                  .distinct = syntax->distinct,
                                  .origin = planner_origin(planner)};
    for (int i = 0; i < call->count; i++)
        call->arguments[i] = bind_expr(&rows, syntax->arguments[i]);
    if (syntax->filter) aggregate.filter = bind_condition(&rows, syntax->filter, "filter");
    for (int i = 0; i < syntax->orders.count; i++) {
        struct item item = syntax->orders.items[i];
        const struct expr *key = bind_expr(&rows, item.syntax);
        aggregate.orders[aggregate.order_count++] =
            (struct sort_order){coerce_to_key(planner, coerce_comparable(planner, key)),
                                item.descending, item.nulls_first};
    }
    // Lowering tells plain intervals apart by their lengths, but sees only the keys of nested ones.
    bool tells_apart = aggregate.distinct ? !aggregate_traits(aggregate.function)->ignores_repeats
                                          : aggregate.function == AGGREGATE_MODE ||
                                                aggregate.function == AGGREGATE_ENTROPY;
    if (call->count && tells_apart && type_is_nested(call->arguments[0]->type))
        call->arguments[0] = coerce_canonical(planner, call->arguments[0]);
    if (call->count) aggregate.argument = call->arguments[0];
    if (call->count && syntax->ignores_nulls) skip_nulls(planner, &aggregate, aggregate.argument);
    planner->position = syntax->position;
    return aggregate;
}

const struct expr *bind_aggregate_arguments(const struct call *call) { return start(call).filter; }

static const struct expr *add_to_grouping(const struct call *call, struct aggregate wanted,
                                          const struct type *type) {
    struct planner *planner = call->planner;
    struct grouping *grouping = call->binder->grouping;
    struct candidates candidates = {&grouping->known, aggregate_hash(&wanted), 0};
    for (const struct aggregate *known; (known = lookup_next(&candidates));)
        if (aggregate_equal(known, &wanted)) return term_column(planner, known->column);

    struct step *step = grouping->step;
    if (step->aggregate_count == MOST_COLUMNS)
        planner_fail(
            planner, STATUS_LIMIT_EXCEEDED,
            "Each aggregate is a column, and this step passes the limit of 16,384 columns.");
    const char *name = arena_print(planner->arena, "%s#%d", call->name, step->aggregate_count + 1);
    wanted.column = algebra_add_aggregate(planner, step, name, type, wanted);
    lookup_add(planner->arena, &grouping->known, candidates.hash,
               arena_copy(planner->arena, &wanted, sizeof wanted));
    return term_column(planner, wanted.column);
}

// A frame that starts with its partition has each distinct value once if only the value's first row
// counts. That row is found by one more window.
static void count_first_rows(const struct call *call, struct window window,
                             struct aggregate *wanted) {
    struct planner *planner = call->planner;
    struct exprs keys = {0};
    for (int i = 0; i < window.partition.count; i++)
        EXPRS_PUSH(planner, &keys, window.partition.items[i]);
    const struct expr *no = term_integer(planner, TYPE_BOOL, false),
                      *takes = wanted->filter
                                   ? TERM_TEST(planner, FUNCTION_COALESCE, wanted->filter, no)
                                   : NULL;
    if (takes) EXPRS_PUSH(planner, &keys, takes);
    const struct expr *value = coerce_comparable(planner, wanted->argument);
    EXPRS_PUSH(planner, &keys,
               takes ? bind_choice(planner, takes, value, term_null(planner, value->type)) : value);
    window.partition = keys;
    const struct expr *number = windowing_add(
        call, window, (struct aggregate){.function = AGGREGATE_ROW_NUMBER}, type_of(TYPE_INT64));
    take_only(planner, wanted,
              TERM_TEST(planner, FUNCTION_EQUAL, number, term_integer(planner, TYPE_INT64, 1)));
    wanted->distinct = false;
}

// For any other frame, the distinct values are picked from a list of all.
static const struct expr *through_list(const struct call *call, struct window window,
                                       struct aggregate wanted, const struct type *type) {
    static const char *const answers[AGGREGATE_FUNCTIONS] = {[AGGREGATE_COUNT] =
                                                                 "coalesce(len(l), 0)",
                                                             [AGGREGATE_SUM] = "list_sum(l)",
                                                             [AGGREGATE_AVG] = "list_avg(l)",
                                                             [AGGREGATE_LIST] = "l"};
    bool is_quantile =
        wanted.function == AGGREGATE_QUANTILE || wanted.function == AGGREGATE_QUANTILE_DISC;
    const char *answer =
        is_quantile && call->count == 1 ? "list_median(l)" : answers[wanted.function];
    if (!answer)
        fail_call(call,
                  "with \"distinct\" is not supported over a frame that excludes rows, or that "
                  "starts after its partition does.");
    bool keeps_order = wanted.function == AGGREGATE_LIST;
    if (!keeps_order) skip_nulls(call->planner, &wanted, wanted.argument);
    wanted.function = AGGREGATE_LIST;
    wanted.distinct = false;
    const struct expr *all =
        windowing_add(call, window, wanted, type_list(call->planner->arena, wanted.argument->type));
    const struct expr *each_once = EXPAND(
        call, "l",
        keeps_order
            ? "list_filter(l, (x, i) -> not list_any(l[1:i - 1], y -> x is not distinct from y))"
            : "list_distinct(l)",
        all);
    return coerce_cast(call->planner, EXPAND(call, "l", answer, each_once), type, false);
}

// A rank, `lead` or `lag` with an order of its own goes by that order within its frame.
static void take_own_order(const struct call *call, struct window *window,
                           struct aggregate *wanted) {
    if (!aggregate_takes_partition(&(struct aggregate){.frame = window->frame}) ||
        wanted->function == AGGREGATE_DENSE_RANK)
        fail_call(call, "with an \"order by\" of its own is not supported over this frame. Put it "
                        "in \"over\".");
    struct window own = {.partition = window->partition};
    for (int i = 0; i < wanted->order_count; i++)
        ARENA_PUSH(call->planner->arena, own.orders, own.order_count) = wanted->orders[i];
    for (int i = 0; aggregate_traits(wanted->function)->sees_order && i < window->order_count; i++)
        ARENA_PUSH(call->planner->arena, own.orders, own.order_count) = window->orders[i];
    *window = own;
    wanted->order_count = 0;
}

static const struct expr *finish(const struct call *call, struct aggregate wanted,
                                 const struct type *type) {
    const struct aggregate_traits *traits = aggregate_traits(wanted.function);
    bool compares = wanted.distinct || !(traits->needs_window || wanted.function == AGGREGATE_LIST);
    if (wanted.argument && compares)
        wanted.argument = coerce_to_key(call->planner, wanted.argument);
    if (!traits->sees_order && !traits->needs_window) wanted.order_count = 0;
    if (traits->ignores_repeats) wanted.distinct = false;
    if (!call->syntax->over) return add_to_grouping(call, wanted, type);

    struct binder rows = inner_binder(call);
    struct window window = bind_window(&rows, call->syntax->over);
    call->planner->position = call->syntax->position;
    if (traits->ignores_frame && wanted.order_count) take_own_order(call, &window, &wanted);
    wanted.frame = window.frame;
    if (wanted.distinct && !aggregate_takes_partition(&wanted) && !wanted.frame.exclusion &&
        wanted.frame.start.edge == EDGE_UNBOUNDED_PRECEDING)
        count_first_rows(call, window, &wanted);
    if (wanted.distinct && !aggregate_takes_partition(&wanted) &&
        (wanted.function != AGGREGATE_COUNT || wanted.frame.exclusion))
        return through_list(call, window, wanted, type);
    return windowing_add(call, window, wanted, type);
}

// For a function that gives a value of its argument's type.
static const struct expr *finish_picking(const struct call *call, struct aggregate wanted) {
    const struct type *type = coerce_to_key(call->planner, wanted.argument)->type;
    return coerce_from_key(call->planner, finish(call, wanted, type), wanted.argument->type);
}

static const struct expr *count(const struct call *call) {
    struct planner *planner = call->planner;
    struct aggregate aggregate = start(call);
    const struct expr *value = aggregate.argument;
    if (!value && aggregate.distinct)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "count(distinct ...) needs a value. For distinct rows, aggregate by their "
                     "columns first.");
    aggregate.distinct |= call->signature->option;
    if (value) aggregate.argument = coerce_comparable(planner, value);
    if (value && type_is_nested(value->type) && !aggregate.distinct)
        aggregate.argument = bind_choice(planner, TERM_TEST(planner, FUNCTION_IS_NULL, value),
                                         term_null(planner, type_of(TYPE_BOOL)),
                                         term_integer(planner, TYPE_BOOL, true));
    return finish(call, aggregate, type_of(TYPE_INT64));
}

// Floats are added up as float64.
static const struct expr *addend(const struct call *call, const struct expr *value) {
    value = coerce_number(call->planner, value, call->name);
    return type_is_float(value->type) ? coerce_to(call->planner, value, TYPE_FLOAT64) : value;
}

// Each field is added up by itself.
static const struct expr *sum_of_intervals(const struct call *call, struct aggregate aggregate) {
    struct planner *planner = call->planner;
    struct interval fields = bind_interval_fields(planner, aggregate.argument);
    const struct expr *whole = aggregate.argument,
                      *sums[] = {fields.months, fields.days, fields.microseconds};
    aggregate.function = AGGREGATE_SUM;
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        aggregate.argument = EXPAND(call, "i, field", "if(i is null, null, field)", whole, sums[i]);
        sums[i] = finish(call, aggregate, aggregate_sum_type(planner->arena, sums[i]->type));
    }
    aggregate.function = AGGREGATE_COUNT;
    const struct expr *count = call->signature->function == AGGREGATE_AVG
                                   ? finish(call, aggregate, type_of(TYPE_INT64))
                                   : term_integer(planner, TYPE_INT64, 1);
    return EXPAND(call, "m, d, us, n", "_shared(m, d, us, n)", sums[0], sums[1], sums[2], count);
}

static bool takes_intervals(struct aggregate aggregate) {
    return aggregate.argument->type->kind == TYPE_INTERVAL && !aggregate.distinct;
}

// `option` says that it counts a condition.
static const struct expr *sum(const struct call *call) {
    struct aggregate aggregate = start(call);
    const struct expr *value = aggregate.argument;
    if (call->signature->option)
        value = coerce_argument(call->planner, value, TYPE_BOOL, call->name);
    if (takes_intervals(aggregate)) return sum_of_intervals(call, aggregate);
    if (value->type->kind == TYPE_BOOL) value = coerce_to(call->planner, value, TYPE_INT8);
    aggregate.argument = addend(call, value);
    return finish(call, aggregate,
                  aggregate_sum_type(call->planner->arena, aggregate.argument->type));
}

static const struct expr *average(const struct call *call) {
    struct aggregate aggregate = start(call);
    const struct expr *value = aggregate.argument;
    if (takes_intervals(aggregate)) return sum_of_intervals(call, aggregate);
    bool is_moment = type_is_dated(value->type) || value->type->kind == TYPE_TIME;
    aggregate.argument = is_moment ? bind_microseconds(call->planner, value) : addend(call, value);
    const struct type *type = is_moment ? aggregate.argument->type : type_of(TYPE_FLOAT64);
    const struct expr *mean = finish(call, aggregate, type);
    if (!type_is_dated(type)) return mean;
    aggregate.argument = EXPAND(call, "t", "if(isinf(t), t, null)", aggregate.argument);
    aggregate.function = AGGREGATE_MAX;
    return EXPAND(call, "a, b", "coalesce(a, b)", finish(call, aggregate, type), mean);
}

static const struct expr *product(const struct call *call) {
    struct aggregate aggregate = start(call);
    aggregate.argument = call_argument(call, 0, TYPE_FLOAT64);
    return finish(call, aggregate, aggregate.argument->type);
}

// `option` says that it works on the complements.
static const struct expr *bitwise(const struct call *call) {
    struct aggregate aggregate = start(call);
    const char *form = call->signature->option ? "~x" : "x";
    if (!type_is_integer(aggregate.argument->type))
        aggregate.argument = call_argument(call, 0, TYPE_INT64);
    aggregate.argument = EXPAND(call, "x", form, aggregate.argument);
    return EXPAND(call, "x", form, finish(call, aggregate, aggregate.argument->type));
}

static const struct expr *finish_list(const struct call *call, struct aggregate aggregate) {
    struct planner *planner = call->planner;
    const struct type *element = aggregate.argument->type;
    const struct type *type = coerce_checked(planner, type_list(planner->arena, element));
    aggregate.function = AGGREGATE_LIST;
    if (!aggregate.distinct || !type_is_nested(element)) return finish(call, aggregate, type);
    const struct expr *keys =
        finish(call, aggregate, type_list(planner->arena, type_of(TYPE_BINARY)));
    struct made_lambda lambda = term_open_lambda(planner, keys);
    return bind_transformed(planner, keys, lambda,
                            coerce_from_key(planner, lambda.element, element));
}

static const struct expr *gathered(const struct call *call) {
    return finish_list(call, start(call));
}

// max(x, n) and arg_max(x, key, n): the start of a sorted list.
static const struct expr *best_few(const struct call *call, struct aggregate aggregate) {
    struct planner *planner = call->planner;
    const struct literal *count = call_literal(call, call->count - 1, TYPE_INT64);
    if (!planner->lacks_parameter && (!count || count->integer < 1))
        fail_call(call, "takes a count of 1 or more.");
    const struct expr *key = aggregate.second ? aggregate.second : aggregate.argument;
    if (aggregate.second) skip_nulls(planner, &aggregate, aggregate.argument);
    skip_nulls(planner, &aggregate, key);
    aggregate.orders[0] = (struct sort_order){
        coerce_to_key(planner, key),
        aggregate.function == AGGREGATE_MAX || aggregate.function == AGGREGATE_ARG_MAX, false};
    aggregate.order_count = 1;
    aggregate.second = NULL;
    const struct expr *all = finish_list(call, aggregate);
    return TERM_CALL(planner, FUNCTION_LIST_SLICE, all->type, all,
                     term_integer(planner, TYPE_INT64, 1),
                     term_integer(planner, TYPE_INT64, count ? count->integer : 1));
}

// arg_max(x, key order by y) is first(x order by key desc, y).
static void settle_ties(const struct call *call, struct aggregate *aggregate) {
    if (aggregate->order_count == MOST_AGGREGATE_ORDERS)
        fail_call(call, "passes the limit of 11 keys in its \"order by\".");
    skip_nulls(call->planner, aggregate, aggregate->argument);
    skip_nulls(call->planner, aggregate, aggregate->second);
    memmove(aggregate->orders + 1, aggregate->orders,
            (size_t)aggregate->order_count++ * sizeof *aggregate->orders);
    aggregate->orders[0] =
        (struct sort_order){aggregate->second, aggregate->function == AGGREGATE_ARG_MAX, false};
    aggregate->function = AGGREGATE_FIRST;
    aggregate->second = NULL;
}

// `option` says that it takes a condition.
static const struct expr *extreme(const struct call *call) {
    struct aggregate aggregate = start(call);
    if (call->signature->option)
        aggregate.argument =
            coerce_argument(call->planner, aggregate.argument, TYPE_BOOL, call->name);
    bool has_key =
        aggregate.function == AGGREGATE_ARG_MIN || aggregate.function == AGGREGATE_ARG_MAX;
    if (has_key) aggregate.second = coerce_to_key(call->planner, call->arguments[1]);
    if (call->count > 1 + has_key) return best_few(call, aggregate);
    if (has_key && aggregate.order_count) settle_ties(call, &aggregate);
    return finish_picking(call, aggregate);
}

enum { SKIPS_NULLS = 1, HAS_KEY = 2, NEEDS_KEY = 4 };

// first and last; with SKIPS_NULLS any_value, and with HAS_KEY the forms of arg_min that take
// nulls.
static const struct expr *end_value(const struct call *call) {
    struct planner *planner = call->planner;
    struct aggregate aggregate = start(call);
    if (call->signature->option & SKIPS_NULLS) {
        // Any value will do, and the least is found in one pass.
        if (!aggregate.order_count && !call->syntax->over)
            aggregate.function = AGGREGATE_MIN;
        else
            skip_nulls(planner, &aggregate, aggregate.argument);
    }
    if (call->signature->option & NEEDS_KEY) skip_nulls(planner, &aggregate, call->arguments[1]);
    if (call->signature->option & HAS_KEY) {
        aggregate.orders[0] = (struct sort_order){coerce_to_key(planner, call->arguments[1]),
                                                  aggregate.function == AGGREGATE_LAST, false};
        aggregate.order_count = 1;
        aggregate.function = AGGREGATE_FIRST;
    }
    return finish_picking(call, aggregate);
}

static const struct expr *most_frequent(const struct call *call) {
    struct aggregate aggregate = start(call);
    if (aggregate.distinct) fail_call(call, "takes no \"distinct\".");
    if (!call->syntax->over || !aggregate.order_count) return finish_picking(call, aggregate);
    struct binder rows = inner_binder(call);
    struct aggregate framed = {.frame = bind_window(&rows, call->syntax->over).frame};
    if (aggregate_takes_partition(&framed)) return finish_picking(call, aggregate);
    // A frame settles ties only by its own order.
    return EXPAND(call, "l", "list_mode(l)", finish_list(call, aggregate));
}

static const struct expr *entropy(const struct call *call) {
    struct aggregate aggregate = start(call);
    if (!call->syntax->over)
        return EXPAND(call, "e", "coalesce(e, 0)", finish(call, aggregate, type_of(TYPE_FLOAT64)));
    skip_nulls(call->planner, &aggregate, aggregate.argument);
    aggregate.orders[0] = (struct sort_order){
        .expr = coerce_to_key(call->planner, coerce_comparable(call->planner, aggregate.argument))};
    aggregate.order_count = 1;
    return EXPAND(call, "l", "coalesce(_entropy(_runs(l), len(l)), 0)",
                  finish_list(call, aggregate));
}

static const struct expr *spread(const struct call *call) {
    struct planner *planner = call->planner;
    struct aggregate aggregate = start(call);
    aggregate.argument = coerce_argument(planner, aggregate.argument, TYPE_FLOAT64, call->name);
    const struct expr *result = finish(call, aggregate, type_of(TYPE_FLOAT64));
    if (call->signature->option & POPULATION) {
        aggregate.function = AGGREGATE_COUNT;
        const struct expr *size = finish(call, aggregate, type_of(TYPE_INT64));
        const struct expr *one = term_integer(planner, TYPE_INT64, 1);
        const struct expr *share = bind_arithmetic(
            planner, FUNCTION_DIVIDE, bind_arithmetic(planner, FUNCTION_SUBTRACT, size, one), size);
        result = bind_choice(planner, TERM_TEST(planner, FUNCTION_EQUAL, size, one),
                             term_real(planner, 0),
                             bind_arithmetic(planner, FUNCTION_MULTIPLY, result, share));
    }
    return call->signature->option & ROOT ? TERM_CALL(planner, FUNCTION_SQRT, result->type, result)
                                          : result;
}

// `within group` gives one expression for both. A subquery would bind to a new column each time.
static bool orders_by_argument(const struct call *call) {
    const struct syntax *key = call->syntax->orders.items->syntax;
    struct binder rows = inner_binder(call);
    return key == call->syntax->arguments[0] ||
           bind_expr(&rows, key) == bind_expr(&rows, call->syntax->arguments[0]);
}

// A negative fraction counts from the top, and so does `order by x desc`.
static const struct expr *quantile_at(const struct call *call, struct aggregate aggregate,
                                      const struct expr *fraction) {
    fraction = literal_beside(call->planner, fraction, type_of(TYPE_INT64));
    f64 value = fraction->type->kind == TYPE_NULL && call->planner->lacks_parameter
                    ? 0
                    : term_settled_value(fraction);
    if (!type_is_number(fraction->type) && fraction->type->kind != TYPE_NULL) value = NAN;
    if (!(value >= -1 && value <= 1))
        planner_fail(call->planner, STATUS_INVALID_EXPRESSION,
                     "The fraction of \"%s\" must be a constant from 0 to 1.", call->name);
    if (aggregate.order_count == 1 && aggregate.orders->descending && orders_by_argument(call))
        value = value == 0 ? 1 : -value;
    bool sees_direction = aggregate.function == AGGREGATE_QUANTILE_DISC ||
                          aggregate.argument->type->kind == TYPE_DECIMAL;
    aggregate.fraction = value < 0 && !sees_direction ? 1 + value : value;
    return finish_picking(call, aggregate);
}

static const struct expr *quantile(const struct call *call) {
    struct planner *planner = call->planner;
    struct aggregate aggregate = start(call);
    const struct expr *value = aggregate.argument;
    enum type_kind kind = value->type->kind;
    bool is_mixed = aggregate.function == AGGREGATE_QUANTILE;
    if (is_mixed && kind == TYPE_DATE) value = coerce_to(planner, value, TYPE_TIMESTAMP);
    if (is_mixed && (type_is_whole(value->type) || kind == TYPE_NULL || kind == TYPE_DURATION))
        value = coerce_to(planner, value, TYPE_FLOAT64);
    aggregate.argument = value;
    if (!type_is_number(value->type) && !type_is_dated(value->type) && kind != TYPE_TIME) {
        if (is_mixed && call->count == 2) coerce_number(planner, value, call->name);
        aggregate.function = AGGREGATE_QUANTILE_DISC;
    }
    if (call->count == 1) return quantile_at(call, aggregate, term_real(planner, 0.5));

    const struct expr *fractions = call->arguments[1];
    if (!expr_is_call(fractions, FUNCTION_LIST)) return quantile_at(call, aggregate, fractions);
    if (!fractions->argument_count)
        return EXPAND(call, "x", "if(x is null, null, [x][2:])",
                      quantile_at(call, aggregate, term_real(planner, 0)));
    const struct expr **results =
        ARENA_NEW(planner->arena, const struct expr *, fractions->argument_count);
    for (int i = 0; i < fractions->argument_count; i++)
        results[i] = quantile_at(call, aggregate, fractions->arguments[i]);
    const struct expr *list = bind_list_of(planner, results, fractions->argument_count);
    return bind_choice(planner, TERM_TEST(planner, FUNCTION_IS_NULL, results[0]),
                       term_null(planner, list->type), list);
}

static const struct expr *comoment(const struct call *call) {
    struct aggregate aggregate = start(call);
    const struct literal *power = call_literal(call, 2, TYPE_INT64);
    if (!power || power->integer < 1 || power->integer > 3)
        fail_call(call, "takes a power of 1, 2 or 3.");
    aggregate.power = (int)power->integer;
    aggregate.argument = call_argument(call, 0, TYPE_FLOAT64);
    aggregate.second = call_argument(call, 1, TYPE_FLOAT64);
    if (call->count == 4) aggregate.third = call_argument(call, 3, TYPE_FLOAT64);
    if (call->syntax->over &&
        (aggregate.third || (aggregate.power > 1 && aggregate.argument != aggregate.second)))
        fail_call(call, "in a window takes no weight, and above the power 1 only one value.");
    return finish(call, aggregate, type_of(TYPE_FLOAT64));
}

static const struct expr *ranking(const struct call *call) {
    struct aggregate aggregate = start(call);
    if (call->count) aggregate.argument = call_argument(call, 0, TYPE_INT64);
    if (aggregate.filter) fail_call(call, "takes neither \"filter\" nor \"ignore nulls\".");
    return finish(call, aggregate, type_of(call->signature->option));
}

// lead, lag and nth_value. `option` says that it counts backwards.
static const struct expr *other_row(const struct call *call) {
    struct planner *planner = call->planner;
    struct aggregate aggregate = start(call);
    int sign = call->signature->option ? -1 : 1;
    aggregate.second = term_integer(planner, TYPE_INT64, sign);
    if (call->count > 1) aggregate.second = call_argument(call, 1, TYPE_INT64);
    if (call->count > 1 && sign < 0)
        aggregate.second =
            TERM_CALL(planner, FUNCTION_NEGATE, type_of(TYPE_INT64), aggregate.second);
    if (call->count > 2 && aggregate.argument->type->kind == TYPE_NULL)
        aggregate.argument =
            coerce_cast(planner, aggregate.argument, call->arguments[2]->type, false);
    if (call->count > 2)
        aggregate.third = coerce_cast(planner, call->arguments[2], aggregate.argument->type, false);
    return finish(call, aggregate, aggregate.argument->type);
}

// A null is put on the line through the nearest values on its two sides, or the two nearest on one.
static const struct expr *fill(const struct call *call) {
    struct planner *planner = call->planner;
    struct aggregate aggregate = start(call);
    struct binder rows = inner_binder(call);
    struct window window = bind_window(&rows, call->syntax->over);
    if (aggregate.order_count)
        window.orders = aggregate.orders, window.order_count = aggregate.order_count;
    if (window.order_count != 1) fail_call(call, "needs exactly one key in \"order by\".");
    const struct expr *value = aggregate.argument, *key = window.orders->expr, *known[4];
    const struct type *type = value->type;
    key = EXPAND(call, "k", type_is_number(key->type) ? "k" : "epoch_us(k)", key);
    if (!type_is_dated(type)) coerce_number(planner, value, call->name);
    aggregate.argument = EXPAND(call, "k, v", "{'x': k, 'y': v}", key, value);
    aggregate.order_count = 0;
    skip_nulls(planner, &aggregate, value);
    take_only(planner, &aggregate, EXPAND(call, "k", "isfinite(k)", key));
    for (int i = 0; i < 4; i++) {
        aggregate.second = term_integer(planner, TYPE_INT64, i < 2 ? i - 2 : i - 1);
        known[i] = windowing_add(call, window, aggregate, aggregate.argument->type);
    }
    const struct expr *from = EXPAND(call, "a, b, c", "coalesce(if(c is null, a, b), c, b)",
                                     known[0], known[1], known[2]),
                      *to = EXPAND(call, "b, c, d", "coalesce(if(b is null, d, c), b, c)", known[1],
                                   known[2], known[3]);
    const struct expr *share = EXPAND(
        call, "k, a, b", "case when isfinite(k) then if(a.x = b.x, 0, (k - a.x) / (b.x - a.x)) end",
        key, from, to);
    const struct expr *made = EXPAND(
        call, "a, b, share, digits",
        type->kind == TYPE_TIMESTAMP ? "a.y + to_microseconds(date_diff('us', a.y, b.y) * share)"
        : type_is_float(type)        ? "a.y + (b.y - a.y) * share"
        : type->scale                ? "a.y + trunc((b.y - a.y) * share, digits)"
                                     : "a.y + trunc((b.y - a.y) * share)::hugeint",
        from, to, share, term_integer(planner, TYPE_INT64, type->scale));
    return EXPAND(call, "a, b", "coalesce(a, b)", value, coerce_cast(planner, made, type, true));
}

static const struct expr *joined_text(const struct call *call) {
    struct planner *planner = call->planner;
    struct aggregate aggregate = start(call);
    const struct expr *separator = term_string(planner, ",");
    if (call->count == 2) separator = call_argument(call, 1, TYPE_STRING);
    if (!separator->is_constant) fail_call(call, "takes a constant as its separator.");
    if (call->count == 2) skip_nulls(planner, &aggregate, separator);
    skip_nulls(planner, &aggregate, aggregate.argument);
    aggregate.argument = coerce_to(planner, aggregate.argument, TYPE_STRING);
    return EXPAND(call, "l, separator", "array_to_string(l, separator)",
                  finish_list(call, aggregate), separator);
}

#define AGGREGATE(name, bind, count, function, option)                                             \
    { name, bind, count, count, function, option, ALL_UNBOUND }

const struct signature aggregate_signatures[] = {
    {"count", count, 0, 1, AGGREGATE_COUNT, false, ALL_UNBOUND},
    AGGREGATE("count_star", count, 0, AGGREGATE_COUNT, false),
    AGGREGATE("approx_count_distinct", count, 1, AGGREGATE_COUNT, true),
    AGGREGATE("sum", sum, 1, AGGREGATE_SUM, false),
    AGGREGATE("count_if", sum, 1, AGGREGATE_SUM, true),
    AGGREGATE("avg", average, 1, AGGREGATE_AVG, 0),
    AGGREGATE("mean", average, 1, AGGREGATE_AVG, 0),
    AGGREGATE("product", product, 1, AGGREGATE_PRODUCT, 0),
    AGGREGATE("bit_and", bitwise, 1, AGGREGATE_BIT_OR, true),
    AGGREGATE("bit_or", bitwise, 1, AGGREGATE_BIT_OR, false),
    AGGREGATE("bit_xor", bitwise, 1, AGGREGATE_BIT_XOR, false),
    {"min", extreme, 1, 2, AGGREGATE_MIN, false, ALL_UNBOUND},
    {"max", extreme, 1, 2, AGGREGATE_MAX, false, ALL_UNBOUND},
    AGGREGATE("any_value", end_value, 1, AGGREGATE_FIRST, SKIPS_NULLS),
    AGGREGATE("bool_and", extreme, 1, AGGREGATE_MIN, true),
    AGGREGATE("bool_or", extreme, 1, AGGREGATE_MAX, true),
    {"arg_min", extreme, 2, 3, AGGREGATE_ARG_MIN, false, ALL_UNBOUND},
    {"argmin", extreme, 2, 3, AGGREGATE_ARG_MIN, false, ALL_UNBOUND},
    {"min_by", extreme, 2, 3, AGGREGATE_ARG_MIN, false, ALL_UNBOUND},
    {"arg_max", extreme, 2, 3, AGGREGATE_ARG_MAX, false, ALL_UNBOUND},
    {"argmax", extreme, 2, 3, AGGREGATE_ARG_MAX, false, ALL_UNBOUND},
    {"max_by", extreme, 2, 3, AGGREGATE_ARG_MAX, false, ALL_UNBOUND},
    AGGREGATE("var_samp", spread, 1, AGGREGATE_VAR_SAMP, 0),
    AGGREGATE("variance", spread, 1, AGGREGATE_VAR_SAMP, 0),
    AGGREGATE("var_pop", spread, 1, AGGREGATE_VAR_SAMP, POPULATION),
    AGGREGATE("stddev_samp", spread, 1, AGGREGATE_VAR_SAMP, ROOT),
    AGGREGATE("stddev", spread, 1, AGGREGATE_VAR_SAMP, ROOT),
    AGGREGATE("stddev_pop", spread, 1, AGGREGATE_VAR_SAMP, ROOT | POPULATION),
    AGGREGATE("median", quantile, 1, AGGREGATE_QUANTILE, 0),
    AGGREGATE("quantile_cont", quantile, 2, AGGREGATE_QUANTILE, 0),
    AGGREGATE("countif", sum, 1, AGGREGATE_SUM, true),
    AGGREGATE("quantile", quantile, 2, AGGREGATE_QUANTILE_DISC, 0),
    AGGREGATE("quantile_disc", quantile, 2, AGGREGATE_QUANTILE_DISC, 0),
    AGGREGATE("approx_quantile", quantile, 2, AGGREGATE_QUANTILE_DISC, 0),
    {"reservoir_quantile", quantile, 2, 3, AGGREGATE_QUANTILE_DISC, 0, ALL_UNBOUND},
    AGGREGATE("entropy", entropy, 1, AGGREGATE_ENTROPY, 0),
    AGGREGATE("mode", most_frequent, 1, AGGREGATE_MODE, 0),
    AGGREGATE("first", end_value, 1, AGGREGATE_FIRST, 0),
    AGGREGATE("arbitrary", end_value, 1, AGGREGATE_FIRST, 0),
    AGGREGATE("first_value", end_value, 1, AGGREGATE_FIRST, 0),
    AGGREGATE("last", end_value, 1, AGGREGATE_LAST, 0),
    AGGREGATE("last_value", end_value, 1, AGGREGATE_LAST, 0),
    AGGREGATE("arg_min_null", end_value, 2, AGGREGATE_FIRST, HAS_KEY | NEEDS_KEY),
    AGGREGATE("arg_max_null", end_value, 2, AGGREGATE_LAST, HAS_KEY | NEEDS_KEY),
    AGGREGATE("arg_min_nulls_last", end_value, 2, AGGREGATE_FIRST, HAS_KEY),
    AGGREGATE("arg_max_nulls_last", end_value, 2, AGGREGATE_LAST, HAS_KEY),
    AGGREGATE("list", gathered, 1, AGGREGATE_LIST, 0),
    AGGREGATE("array_agg", gathered, 1, AGGREGATE_LIST, 0),
    AGGREGATE("row_number", ranking, 0, AGGREGATE_ROW_NUMBER, TYPE_INT64),
    AGGREGATE("rank", ranking, 0, AGGREGATE_RANK, TYPE_INT64),
    AGGREGATE("dense_rank", ranking, 0, AGGREGATE_DENSE_RANK, TYPE_INT64),
    AGGREGATE("rank_dense", ranking, 0, AGGREGATE_DENSE_RANK, TYPE_INT64),
    AGGREGATE("percent_rank", ranking, 0, AGGREGATE_PERCENT_RANK, TYPE_FLOAT64),
    AGGREGATE("cume_dist", ranking, 0, AGGREGATE_CUME_DIST, TYPE_FLOAT64),
    AGGREGATE("ntile", ranking, 1, AGGREGATE_NTILE, TYPE_INT64),
    AGGREGATE("nth_value", other_row, 2, AGGREGATE_NTH_VALUE, false),
    AGGREGATE("fill", fill, 1, AGGREGATE_LEAD, 0),
    {"lead", other_row, 1, 3, AGGREGATE_LEAD, false, ALL_UNBOUND},
    {"lag", other_row, 1, 3, AGGREGATE_LEAD, true, ALL_UNBOUND},
    {"string_agg", joined_text, 1, 2, AGGREGATE_LIST, 0, ALL_UNBOUND},
    {"group_concat", joined_text, 1, 2, AGGREGATE_LIST, 0, ALL_UNBOUND},
    {"listagg", joined_text, 1, 2, AGGREGATE_LIST, 0, ALL_UNBOUND},
    {"comoment", comoment, 3, 4, AGGREGATE_COMOMENT, 0, ALL_UNBOUND},
    {0},
};
