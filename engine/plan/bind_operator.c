// Arithmetic, comparisons, logic and conditionals.
#include "engine/plan/bind.h"

static const struct type *exact_result(struct planner *planner, enum function function,
                                       const struct type *a, const struct type *b) {
    if (type_is_integer(a) && type_is_integer(b) && a->kind != TYPE_UINT64 &&
        b->kind != TYPE_UINT64)
        return type_of(TYPE_INT64);
    int scale = function == FUNCTION_MULTIPLY ? a->scale + b->scale : GREATER(a->scale, b->scale);
    if (scale > DECIMAL_DIGITS)
        planner_fail(planner, STATUS_TYPE_MISMATCH,
                     "This product would have %d digits after the point, and a decimal holds 38. "
                     "Round a factor, or cast it to float64.",
                     scale);
    return type_decimal(planner->arena, DECIMAL_DIGITS, scale);
}

// NULL if neither is a date or a time.
static const struct expr *calendar_arithmetic(struct planner *planner, enum function function,
                                              const struct expr *a, const struct expr *b) {
    enum type_kind first = a->type->kind, second = b->type->kind;
    if (function == FUNCTION_ADD && second == TYPE_DATE && first != TYPE_DATE)
        return calendar_arithmetic(planner, function, b, a);
    if (first == TYPE_NULL && second == TYPE_DATE) a = coerce_to(planner, a, first = TYPE_DATE);
    if (first == TYPE_DATE && second == TYPE_DATE && function == FUNCTION_SUBTRACT)
        return TERM_CALL(planner, function, type_of(TYPE_INT64), a, b);
    if (first == TYPE_DATE && second == TYPE_TIME && function == FUNCTION_ADD) {
        const struct expr *zero = term_integer(planner, TYPE_INT64, 0);
        const struct expr *ends[] = {term_integer(planner, TYPE_TIME, 0),
                                     bind_microseconds(planner, b)};
        const struct expr *since =
            term_call(planner, FUNCTION_DATE_DIFF, PART_MICROSECOND, zero->type, 2, ends);
        return bind_shifted(planner, a, (struct interval){zero, zero, since}, false);
    }
    if (first == TYPE_DATE &&
        (second == TYPE_NULL || (type_is_exact(b->type) && b->type->scale == 0)))
        return TERM_CALL(planner, function, a->type, a,
                         type_is_integer(b->type) ? b : coerce_to(planner, b, TYPE_INT64));
    if (!type_is_dated(a->type) && !type_is_dated(b->type) && first != TYPE_TIME &&
        second != TYPE_TIME)
        return NULL;
    planner_fail(planner, STATUS_TYPE_MISMATCH,
                 "There is no %s %c %s. Add or subtract an interval, such as interval 1 day, or "
                 "use date_diff for the distance between two times.",
                 coerce_name(planner, a->type), function == FUNCTION_ADD ? '+' : '-',
                 coerce_name(planner, b->type));
}

const struct expr *bind_arithmetic(struct planner *planner, enum function function,
                                   const struct expr *a, const struct expr *b) {
    static const char *const symbols[] = {
        [FUNCTION_ADD] = "+",    [FUNCTION_SUBTRACT] = "-",        [FUNCTION_MULTIPLY] = "*",
        [FUNCTION_DIVIDE] = "/", [FUNCTION_INTEGER_DIVIDE] = "//", [FUNCTION_MODULO] = "%"};
    if (function == FUNCTION_ADD || function == FUNCTION_SUBTRACT) {
        const struct expr *moved = calendar_arithmetic(planner, function, a, b);
        if (moved) return moved;
    }
    a = coerce_number(planner, a, symbols[function]);
    b = coerce_number(planner, b, symbols[function]);
    // A decimal(38,0) is also what wide integer arithmetic and sums give, and divides as one.
    bool are_whole =
        (type_is_integer(a->type) || a->type->precision - a->type->scale == DECIMAL_DIGITS) &&
        (type_is_integer(b->type) || b->type->precision - b->type->scale == DECIMAL_DIGITS);
    bool is_real =
        function == FUNCTION_DIVIDE || (function == FUNCTION_INTEGER_DIVIDE && !are_whole);
    if (type_is_exact(a->type) && type_is_exact(b->type) && !is_real)
        return TERM_CALL(planner, function, exact_result(planner, function, a->type, b->type), a,
                         b);

    const struct type *type = coerce_common_type(planner, a->type, b->type);
    if (!type_is_float(type)) type = type_of(TYPE_FLOAT64);
    a = coerce_cast(planner, a, type, false);
    b = coerce_cast(planner, b, type, false);
    if (function != FUNCTION_INTEGER_DIVIDE) return TERM_CALL(planner, function, type, a, b);
    return bind_choice(
        planner, bind_comparison(planner, FUNCTION_EQUAL, b, term_integer(planner, TYPE_INT32, 0)),
        term_null(planner, type), TERM_CALL(planner, FUNCTION_DIVIDE, type, a, b));
}

static const struct expr *arithmetic(const struct call *call) {
    return bind_arithmetic(call->planner, call->signature->function, call->arguments[0],
                           call->arguments[1]);
}

static const struct expr *signed_number(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *value = coerce_number(planner, call_bind(call, 0), call->name);
    if (call->signature->function == FUNCTION_ADD) return value;
    const struct type *type = value->type;
    if (type_is_integer(type)) type = exact_result(planner, FUNCTION_NEGATE, type, type);
    return TERM_CALL(planner, FUNCTION_NEGATE, type, value);
}

static const struct expr *sum_or_difference(const struct call *call) {
    if (call->count == 1) return signed_number(call);
    struct syntax *const *sides = call->syntax->arguments;
    bool is_minus = call->signature->function == FUNCTION_SUBTRACT;
    int moment = sides[0]->is_interval && !is_minus;
    const struct expr *first = call_bind(call, moment);
    if (!sides[!moment]->is_interval) {
        const struct expr *second = call_bind(call, 1);
        if (first->type->kind != TYPE_TIMESTAMP || !is_string_literal(second))
            return bind_arithmetic(call->planner, call->signature->function, first, second);
    }
    struct interval interval = bind_interval(call->binder, sides[!moment]);
    call->planner->position = call->syntax->position;
    return bind_shifted(call->planner, first, interval, is_minus);
}

static enum function mirrored(enum function function) {
    switch (function) {
    case FUNCTION_LESS: return FUNCTION_GREATER;
    case FUNCTION_LESS_EQUAL: return FUNCTION_GREATER_EQUAL;
    case FUNCTION_GREATER: return FUNCTION_LESS;
    case FUNCTION_GREATER_EQUAL: return FUNCTION_LESS_EQUAL;
    default: return function;
    }
}

// Compares days with days, so that the column is read as it is stored.
static const struct expr *compare_date(struct planner *planner, enum function function,
                                       const struct expr *date, const struct expr *moment) {
    if (function == FUNCTION_EQUAL)
        return TERM_TEST(planner, FUNCTION_AND,
                         compare_date(planner, FUNCTION_GREATER_EQUAL, date, moment),
                         compare_date(planner, FUNCTION_LESS_EQUAL, date, moment));
    if (function == FUNCTION_NOT_EQUAL)
        return TERM_TEST(planner, FUNCTION_NOT,
                         compare_date(planner, FUNCTION_EQUAL, date, moment));
    if (function == FUNCTION_LESS || function == FUNCTION_GREATER_EQUAL) {
        const struct expr *zero = term_integer(planner, TYPE_INT64, 0);
        struct interval tick = {zero, zero, term_integer(planner, TYPE_INT64, -1)};
        moment = bind_shifted(planner, moment, tick, false);
        function = function == FUNCTION_LESS ? FUNCTION_LESS_EQUAL : FUNCTION_GREATER;
    }
    return TERM_TEST(planner, function, date, coerce_to(planner, moment, TYPE_DATE));
}

const struct expr *bind_comparison(struct planner *planner, enum function function,
                                   const struct expr *a, const struct expr *b) {
    if (a->is_constant && !b->is_constant)
        return bind_comparison(planner, mirrored(function), b, a);
    b = literal_beside(planner, b, coerce_flat(planner, a, "comparison")->type);
    coerce_flat(planner, b, "comparison");
    if (a->type->kind == TYPE_DATE && b->type->kind == TYPE_TIMESTAMP && b->is_constant &&
        b->type->scale <= 6 && function != FUNCTION_NOT_DISTINCT)
        return compare_date(planner, function, a, b);
    const struct expr *sides[] = {a, b};
    // As in DuckDB, a string column is read as the other side's type, but only to test equality.
    bool tests_equality = function == mirrored(function);
    for (int i = 0; i < 2 && tests_equality; i++) {
        const struct type *other = sides[!i]->type;
        if (sides[i]->type->kind == TYPE_STRING && sides[i]->kind != EXPR_LITERAL &&
            other->kind != TYPE_NULL)
            sides[i] = coerce_cast(planner, sides[i], other, false);
    }
    coerce_compared(planner, sides, 2);
    return TERM_TEST(planner, function, sides[0], sides[1]);
}

static const struct expr *comparison(const struct call *call) {
    return bind_comparison(call->planner, call->signature->function, call->arguments[0],
                           call->arguments[1]);
}

static const struct expr *between(const struct call *call) {
    const struct expr **x = call->arguments;
    return TERM_TEST(call->planner, FUNCTION_AND,
                     bind_comparison(call->planner, FUNCTION_GREATER_EQUAL, x[0], x[1]),
                     bind_comparison(call->planner, FUNCTION_LESS_EQUAL, x[0], x[2]));
}

static const struct expr *among(struct planner *planner, const struct expr **values, int count) {
    if (count == 1) return term_integer(planner, TYPE_BOOL, false);
    for (int i = 0; i < count; i++) coerce_flat(planner, values[i], "in");
    const struct type *first = values[1]->type;
    if (values[0]->type->kind == TYPE_STRING && values[0]->kind != EXPR_LITERAL &&
        first->kind != TYPE_NULL)
        values[0] = coerce_cast(planner, values[0], first, false);
    coerce_compared(planner, values, count);
    return term_call(planner, FUNCTION_IN, 0, type_of(TYPE_BOOL), count, values);
}

static const struct expr *in_list(const struct call *call) {
    struct planner *planner = call->planner;
    const struct syntax *list = call->syntax->arguments[1];
    const json_t *array = list->kind == SYNTAX_PARAMETER
                              ? parameter_find(planner, call->binder->parameters, list->name)
                              : NULL;
    if (!json_is_array(array))
        return bind_list_contains(planner, call_bind(call, 1), call->arguments[0]);
    int count = (int)json_array_size(array);
    planner_count_nodes(planner, count);
    const struct expr **values = ARENA_NEW(planner->arena, const struct expr *, count + 1);
    values[0] = call->arguments[0];
    for (int i = 0; i < count; i++)
        values[i + 1] = parameter_value(planner, json_array_get(array, (size_t)i));
    return among(planner, values, count + 1);
}

static const struct expr *in_values(const struct call *call) {
    // `x in ($array)` is what many write for `x in $array`.
    if (call->count == 2 && call->syntax->arguments[1]->kind == SYNTAX_PARAMETER &&
        call->arguments[1]->type->kind == TYPE_LIST)
        return in_list(call);
    return among(call->planner, call->arguments, call->count);
}

static const struct expr *logic(const struct call *call) {
    for (int i = 0; i < call->count; i++) {
        call->planner->position = call->syntax->arguments[i]->position;
        call->arguments[i] =
            coerce_argument(call->planner, call->arguments[i], TYPE_BOOL, call->name);
    }
    return term_call(call->planner, call->signature->function, 0, type_of(TYPE_BOOL), call->count,
                     call->arguments);
}

static const struct expr *is_null(const struct call *call) {
    return TERM_TEST(call->planner, FUNCTION_IS_NULL, call->arguments[0]);
}

static const struct expr *is_truth(const struct call *call) {
    struct planner *planner = call->planner;
    return TERM_TEST(planner, FUNCTION_NOT_DISTINCT,
                     coerce_argument(planner, call->arguments[0], TYPE_BOOL, call->name),
                     term_integer(planner, TYPE_BOOL, call->signature->option));
}

// Conditions and results by turns, and a last result.
static const struct expr *choose(struct planner *planner, const struct expr **branches, int count) {
    int result_count = count / 2 + 1;
    const struct expr **results = ARENA_NEW(planner->arena, const struct expr *, result_count);
    for (int i = 0; i < result_count; i++) results[i] = branches[LESSER(2 * i + 1, count - 1)];
    const struct type *type = coerce_together(planner, results, result_count, "case");
    for (int i = 0; i < result_count; i++) branches[LESSER(2 * i + 1, count - 1)] = results[i];
    for (int i = 0; i + 1 < count; i += 2)
        branches[i] = coerce_argument(planner, branches[i], TYPE_BOOL, "when");
    return term_call(planner, FUNCTION_CASE, 0, type, count, branches);
}

const struct expr *bind_choice(struct planner *planner, const struct expr *condition,
                               const struct expr *then, const struct expr *otherwise) {
    return choose(planner, (const struct expr *[]){condition, then, otherwise}, 3);
}

static const struct expr *searched_case(const struct call *call) {
    return choose(call->planner, call->arguments, call->count);
}

static const struct expr *simple_case(const struct call *call) {
    const struct expr **x = call->arguments;
    for (int i = 1; i + 1 < call->count; i += 2)
        x[i] = bind_comparison(call->planner, FUNCTION_EQUAL, x[0], x[i]);
    return choose(call->planner, x + 1, call->count - 1);
}

static const struct expr *null_if(const struct call *call) {
    const struct expr **x = call->arguments;
    return bind_choice(call->planner, bind_comparison(call->planner, FUNCTION_EQUAL, x[0], x[1]),
                       term_null(call->planner, x[0]->type), x[0]);
}

static const struct expr *one_of(const struct call *call) {
    enum function function = call->signature->function;
    const struct type *type =
        coerce_together(call->planner, call->arguments, call->count, call->name);
    if (call->count == 1 || type->kind == TYPE_NULL) return call->arguments[0];
    if (function != FUNCTION_COALESCE) coerce_flat(call->planner, call->arguments[0], call->name);
    return term_call(call->planner, function, 0, type, call->count, call->arguments);
}

const struct signature operator_signatures[] = {
    {"+", sum_or_difference, 1, 2, FUNCTION_ADD, .unbound = ALL_UNBOUND},
    {"-", sum_or_difference, 1, 2, FUNCTION_SUBTRACT, .unbound = ALL_UNBOUND},
    {"*", arithmetic, 2, 2, .function = FUNCTION_MULTIPLY},
    {"/", arithmetic, 2, 2, .function = FUNCTION_DIVIDE},
    {"//", arithmetic, 2, 2, .function = FUNCTION_INTEGER_DIVIDE},
    {"%", arithmetic, 2, 2, .function = FUNCTION_MODULO},
    {"mod", arithmetic, 2, 2, .function = FUNCTION_MODULO},
    {"=", comparison, 2, 2, .function = FUNCTION_EQUAL},
    {"<>", comparison, 2, 2, .function = FUNCTION_NOT_EQUAL},
    {"<", comparison, 2, 2, .function = FUNCTION_LESS},
    {"<=", comparison, 2, 2, .function = FUNCTION_LESS_EQUAL},
    {">", comparison, 2, 2, .function = FUNCTION_GREATER},
    {">=", comparison, 2, 2, .function = FUNCTION_GREATER_EQUAL},
    {"IS NOT DISTINCT FROM", comparison, 2, 2, .function = FUNCTION_NOT_DISTINCT},
    {"BETWEEN", between, 3, .most = 3},
    {"IN", in_values, 2, .most = ANY_COUNT},
    {"IN LIST", in_list, 2, 2, .unbound = 2},
    {"AND", logic, 2, ANY_COUNT, .function = FUNCTION_AND},
    {"OR", logic, 2, ANY_COUNT, .function = FUNCTION_OR},
    {"NOT", logic, 1, 1, .function = FUNCTION_NOT},
    {"IS NULL", is_null, 1, .most = 1},
    {"IS TRUE", is_truth, 1, 1, .option = true},
    {"IS FALSE", is_truth, 1, 1, .option = false},
    {"CASE", searched_case, 3, .most = ANY_COUNT},
    {"CASE OF", simple_case, 4, .most = ANY_COUNT},
    {"if", searched_case, 3, .most = 3},
    {"nullif", null_if, 2, .most = 2},
    {"coalesce", one_of, 1, ANY_COUNT, .function = FUNCTION_COALESCE},
    {"ifnull", one_of, 2, 2, .function = FUNCTION_COALESCE},
    {"least", one_of, 1, ANY_COUNT, .function = FUNCTION_LEAST},
    {"greatest", one_of, 1, ANY_COUNT, .function = FUNCTION_GREATEST},
    {0},
};
