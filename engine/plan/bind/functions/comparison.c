// Comparisons, `between` and `in`.
#include "engine/plan/bind/bind.h"

#include "engine/column/infinity.h"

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

// Nanoseconds span only six centuries.
static bool is_out_of_reach(const struct expr *bound, const struct type *type) {
    return type->kind == TYPE_TIMESTAMP && bound->kind == EXPR_LITERAL &&
           type_is_dated(bound->type) && fabs(term_of(bound)->rough) > term_units(type, I64_MAX) &&
           !infinity_sign(bound->type, bound->literal.integer);
}

// Such a bound equals no value, and only an infinity lies beyond it.
static const struct expr *compare_out_of_reach(struct planner *planner, enum function function,
                                               const struct expr *value, const struct expr *bound) {
    expr_settle(bound);
    if (function == FUNCTION_NOT_DISTINCT) return term_integer(planner, TYPE_BOOL, false);
    struct literal end = {.integer = infinity_of(value->type)};
    if (!function_is_inequality(function)) {
        function = function == FUNCTION_EQUAL ? FUNCTION_GREATER : FUNCTION_LESS_EQUAL;
    } else if (bound->literal.integer > 0) {
        function = function_is_less(function) ? FUNCTION_LESS : FUNCTION_GREATER_EQUAL;
    } else {
        function = function_is_less(function) ? FUNCTION_LESS_EQUAL : FUNCTION_GREATER;
        end.integer = -end.integer;
    }
    planner->plan->has_infinite_literal = true;
    return TERM_TEST(planner, function, value,
                     term_literal(planner, value->type, end, term_of(bound)->source));
}

// A UUID equals any string that spells it.
static const struct expr *beside_uuid(struct planner *planner, const struct expr *value,
                                      const struct expr *other) {
    if (other->type->meaning != MEANS_UUID || value->type->meaning == MEANS_UUID ||
        value->type->kind != TYPE_STRING)
        return value;
    if (is_string_literal(value)) return literal_cast(planner, value, other->type) ?: value;
    value = bind_json_scalar(planner, value);
    return bind_function(planner, "_uuid_or_same", &value, 1);
}

// As in DuckDB, a string column is read as the other side's type, but only to test equality.
static const struct expr *read_as(struct planner *planner, const struct expr *value,
                                  const struct type *other) {
    if (value->type->kind != TYPE_STRING || value->kind == EXPR_LITERAL ||
        other->kind == TYPE_NULL || other->kind == TYPE_STRING)
        return value;
    return coerce_cast(planner, bind_json_scalar(planner, value), other, false);
}

// Of two lists or structs of one type, neither null. Inside them, null equals null.
static const struct expr *have_same_members(struct planner *planner, const struct expr *a,
                                            const struct expr *b) {
    struct exprs tests = {0};
    if (a->type->kind == TYPE_STRUCT) {
        for (int i = 0; i < a->type->field_count; i++)
            EXPRS_PUSH(planner, &tests,
                       bind_comparison(planner, FUNCTION_NOT_DISTINCT, term_field(planner, a, i),
                                       term_field(planner, b, i)));
        return tests.count ? term_connect(planner, FUNCTION_AND, tests)
                           : term_integer(planner, TYPE_BOOL, true);
    }
    const struct type *count = type_of(TYPE_INT64);
    struct made_lambda lambda = term_open_lambda(planner, a);
    const struct expr *other =
        TERM_CALL(planner, FUNCTION_LIST_INDEX, b->type->fields[0].type, b, lambda.index);
    const struct expr *same =
        bind_comparison(planner, FUNCTION_NOT_DISTINCT, lambda.element, other);
    return TERM_TEST(
        planner, FUNCTION_AND,
        TERM_TEST(planner, FUNCTION_EQUAL, TERM_CALL(planner, FUNCTION_LIST_LENGTH, count, a),
                  TERM_CALL(planner, FUNCTION_LIST_LENGTH, count, b)),
        TERM_TEST(planner, FUNCTION_LIST_ALL, a, term_close_lambda(planner, lambda, same)));
}

// Whether they could come from the two sides of a join.
static bool lie_apart(struct planner *planner, const struct expr *a, const struct expr *b) {
    return term_of(a)->reads_columns && term_of(b)->reads_columns && term_of(a)->level == INT_MAX &&
           term_of(b)->level == INT_MAX &&
           !column_set_meets(term_reads(planner, a), term_reads(planner, b));
}

static const struct expr *compare_nested(struct planner *planner, enum function function,
                                         const struct expr *a, const struct expr *b) {
    const struct expr *sides[] = {a, b};
    coerce_compared(planner, sides, 2);
    for (int i = 0; i < 2; i++) sides[i] = coerce_comparable(planner, sides[i]);
    if (function != function_mirrored(function))
        return TERM_TEST(planner, function, sides[0], sides[1]);
    // A join can look keys up.
    if (function != FUNCTION_NOT_EQUAL && lie_apart(planner, a, b) &&
        type_same(sides[0]->type, sides[1]->type))
        return TERM_TEST(planner, function, coerce_to_key(planner, sides[0]),
                         coerce_to_key(planner, sides[1]));
    const struct expr *same = have_same_members(planner, sides[0], sides[1]);
    a = TERM_TEST(planner, FUNCTION_IS_NULL, a);
    b = TERM_TEST(planner, FUNCTION_IS_NULL, b);
    return bind_choice(planner, TERM_TEST(planner, FUNCTION_OR, a, b),
                       function == FUNCTION_NOT_DISTINCT ? TERM_TEST(planner, FUNCTION_AND, a, b)
                                                         : term_null(planner, a->type),
                       function == FUNCTION_NOT_EQUAL ? TERM_TEST(planner, FUNCTION_NOT, same)
                                                      : same);
}

const struct expr *bind_comparison(struct planner *planner, enum function function,
                                   const struct expr *a, const struct expr *b) {
    if (a->is_constant && !b->is_constant)
        return bind_comparison(planner, function_mirrored(function), b, a);
    if (type_is_nested(a->type) || type_is_nested(b->type))
        return compare_nested(planner, function, a, b);
    b = literal_beside(planner, b, a->type);
    if (is_out_of_reach(b, a->type)) return compare_out_of_reach(planner, function, a, b);
    // No instant comes just before infinity.
    if (a->type->kind == TYPE_DATE && b->type->kind == TYPE_TIMESTAMP && b->is_constant &&
        b->type->scale <= 6 && function != FUNCTION_NOT_DISTINCT &&
        !planner->plan->has_infinite_literal)
        return compare_date(planner, function, a, b);
    const struct expr *sides[] = {beside_uuid(planner, a, b), beside_uuid(planner, b, a)};
    bool tests_equality = function == function_mirrored(function);
    for (int i = 0; i < 2 && tests_equality; i++)
        sides[i] = read_as(planner, sides[i], sides[!i]->type);
    coerce_compared(planner, sides, 2);
    return TERM_TEST(planner, function, coerce_comparable(planner, sides[0]),
                     coerce_comparable(planner, sides[1]));
}

static bool may_be_number(const struct syntax *syntax) {
    return syntax->kind == SYNTAX_NUMBER || syntax->kind == SYNTAX_PARAMETER;
}

// The type that numbers are compared with, if their own does not matter then; else NULL.
static const struct type *number_type_of(const struct expr *other) {
    return !other->is_constant && type_is_number(other->type) ? other->type : NULL;
}

static const struct expr *bind_against(const struct call *call, int index,
                                       const struct type *number_type) {
    const struct syntax *syntax = call->syntax->arguments[index];
    if (!may_be_number(syntax)) return call_bind(call, index);
    const struct expr *value = bind_parameter(call->binder, syntax, number_type);
    call->planner->position = call->syntax->position;
    return value;
}

static const struct expr *comparison(const struct call *call) {
    int first = may_be_number(call->syntax->arguments[0]);
    const struct expr **x = call->arguments;
    x[first] = call_bind(call, first);
    x[!first] = bind_against(call, !first, number_type_of(x[first]));
    return bind_comparison(call->planner, call->signature->function, x[0], x[1]);
}

static const struct expr *between(const struct call *call) {
    const struct expr **x = call->arguments;
    for (int i = 1; i < 3; i++) x[i] = bind_against(call, i, number_type_of(x[0]));
    return TERM_TEST(call->planner, FUNCTION_AND,
                     bind_comparison(call->planner, FUNCTION_GREATER_EQUAL, x[0], x[1]),
                     bind_comparison(call->planner, FUNCTION_LESS_EQUAL, x[0], x[2]));
}

const struct expr *bind_among(struct planner *planner, const struct expr **values, int count) {
    if (count == 1) return term_integer(planner, TYPE_BOOL, false);
    // Members that are not of one flat type with the value are compared with it one by one.
    bool is_mixed = false;
    for (int i = 0; i < count; i++)
        is_mixed |= type_is_nested(values[i]->type) || values[i]->type->kind == TYPE_INTERVAL ||
                    (values[i]->type->kind == TYPE_STRING && values[i]->kind != EXPR_LITERAL &&
                     values[0]->type->kind != TYPE_STRING);
    const struct type *type = values[0]->type;
    for (int i = 1; i < count; i++)
        is_mixed |= (values[i]->type->meaning == MEANS_UUID && type->meaning != MEANS_UUID) ||
                    (type_is_dated(type) &&
                     is_out_of_reach(literal_beside(planner, values[i], type), type));
    if (is_mixed) {
        for (int i = 1; i < count; i++)
            values[i] = bind_comparison(planner, FUNCTION_EQUAL, values[0], values[i]);
        return term_connect(planner, FUNCTION_OR, (struct exprs){values + 1, count - 1});
    }

    for (int i = 1; i < count; i++) values[i] = beside_uuid(planner, values[i], values[0]);
    values[0] = read_as(planner, values[0], values[1]->type);
    coerce_compared(planner, values, count);
    return term_call(planner, FUNCTION_IN, 0, type_of(TYPE_BOOL), count, values);
}

// One float64 among the members would have them all compared as that.
static const struct type *member_type_of(const struct expr *value) {
    return value->type->kind == TYPE_FLOAT32 ? NULL : number_type_of(value);
}

static const struct expr *in_list(const struct call *call) {
    struct planner *planner = call->planner;
    const struct syntax *list = call->syntax->arguments[1];
    const json_t *array = list->kind == SYNTAX_PARAMETER
                              ? parameter_find(planner, call->binder->parameters, list->name)
                              : NULL;
    if (!json_is_array(array)) {
        const struct expr *whole = call_bind(call, 1);
        // A string where an array was meant must not pass for a search in that string.
        if (whole->type->kind == TYPE_STRING && list->kind != SYNTAX_PARAMETER)
            return EXPAND(call, "s, part", "contains(s, part)", whole, call->arguments[0]);
        return bind_list_contains(planner, whole, call->arguments[0]);
    }
    int count = (int)json_array_size(array);
    planner_count_nodes(planner, count);
    const struct expr **values = ARENA_NEW(planner->arena, const struct expr *, count + 1);
    values[0] = call->arguments[0];
    for (int i = 0; i < count; i++)
        values[i + 1] =
            parameter_value(planner, json_array_get(array, (size_t)i), member_type_of(values[0]));
    return bind_among(planner, values, count + 1);
}

static const struct expr *in_values(const struct call *call) {
    for (int i = 1; i < call->count; i++)
        call->arguments[i] = bind_against(call, i, member_type_of(call->arguments[0]));
    // `x in ($array)` is what many write for `x in $array`.
    if (call->count == 2 && call->syntax->arguments[1]->kind == SYNTAX_PARAMETER &&
        call->arguments[1]->type->kind == TYPE_LIST)
        return in_list(call);
    return bind_among(call->planner, call->arguments, call->count);
}

const struct signature comparison_signatures[] = {
    {"=", comparison, 2, 2, .function = FUNCTION_EQUAL, .unbound = ALL_UNBOUND},
    {"<>", comparison, 2, 2, .function = FUNCTION_NOT_EQUAL, .unbound = ALL_UNBOUND},
    {"<", comparison, 2, 2, .function = FUNCTION_LESS, .unbound = ALL_UNBOUND},
    {"<=", comparison, 2, 2, .function = FUNCTION_LESS_EQUAL, .unbound = ALL_UNBOUND},
    {">", comparison, 2, 2, .function = FUNCTION_GREATER, .unbound = ALL_UNBOUND},
    {">=", comparison, 2, 2, .function = FUNCTION_GREATER_EQUAL, .unbound = ALL_UNBOUND},
    {"IS NOT DISTINCT FROM", comparison, 2, 2, .function = FUNCTION_NOT_DISTINCT,
     .unbound = ALL_UNBOUND},
    {"BETWEEN", between, 3, 3, .unbound = ~1},
    {"IN", in_values, 2, ANY_COUNT, .unbound = ~1},
    {"IN LIST", in_list, 2, 2, .unbound = 2},
    {0},
};
