// `try(x)` becomes `case when FAILS then null else x end`. FAILS tests the parts of `x` in the
// order in which they would run, so each test is reached only where its arguments raise no error.
#include "engine/plan/bind/bind.h"

// A test that can never hold is NULL.
struct trial {
    const struct call *call;
    struct planner *planner;
    struct lookup known;
};

struct tried {
    const struct expr *expr, *fails;
};

static const struct expr *failure_of(struct trial *trial, const struct expr *expr);

static const struct expr *either(struct trial *trial, const struct expr *a, const struct expr *b) {
    return a && b ? TERM_TEST(trial->planner, FUNCTION_OR, a, b) : a ? a : b;
}

static const struct expr *unless(struct trial *trial, const struct expr *decides,
                                 const struct expr *then, const struct expr *otherwise) {
    if (!then && !otherwise) return NULL;
    const struct expr *never = term_integer(trial->planner, TYPE_BOOL, false);
    return bind_choice(trial->planner, decides, then ? then : never, otherwise ? otherwise : never);
}

// Of `case`, `coalesce`, `and` and `or`, which may leave their later arguments out.
static const struct expr *failure_of_branches(struct trial *trial, const struct expr *expr) {
    const struct expr *const *x = expr->arguments;
    int last = expr->argument_count - 1, stride = expr->function == FUNCTION_CASE ? 2 : 1;
    const struct expr *fails = failure_of(trial, x[last]);
    for (int i = last - stride; i >= 0; i -= stride) {
        const struct expr *decides =
            expr->function == FUNCTION_COALESCE ? term_is_not_null(trial->planner, x[i])
            : expr->function == FUNCTION_AND    ? TERM_TEST(trial->planner, FUNCTION_NOT, x[i])
                                                : x[i];
        const struct expr *then = stride == 2 ? failure_of(trial, x[i + 1]) : NULL;
        fails = unless(trial, decides, then, fails);
        fails = either(trial, failure_of(trial, x[i]), fails);
    }
    return fails;
}

static const struct expr *for_some(struct planner *planner, const struct expr *list,
                                   const struct expr *lambda) {
    return TERM_TEST(planner, FUNCTION_LIST_ANY, list, lambda);
}

static const struct expr *cast_fails(struct trial *trial, const struct expr *value,
                                     const struct type *type) {
    struct planner *planner = trial->planner;
    if (value->type->kind == TYPE_NULL || type_equal(value->type, type)) return NULL;
    if (type->kind == TYPE_LIST) {
        struct made_lambda lambda = term_open_lambda(planner, value);
        const struct expr *fails = cast_fails(trial, lambda.element, type->fields[0].type);
        return fails ? for_some(planner, value, term_close_lambda(planner, lambda, fails)) : NULL;
    }
    if (type->kind != TYPE_STRUCT)
        return EXPAND(trial->call, "x, cast_x", "x is not null and cast_x is null", value,
                      TERM_CALL(planner, FUNCTION_TRY_CAST, type, value));
    const struct expr *fails = NULL;
    for (int i = 0; i < type->field_count; i++)
        fails = either(trial, fails,
                       cast_fails(trial, term_field(planner, value, i), type->fields[i].type));
    return fails;
}

// A 64-bit result is worked out in 38 digits, which hold it. A wider one is judged as a float,
// with a margin in which it is left to run: an error is better there than a null for a value that
// fits.
static const struct expr *overflows(struct trial *trial, const struct expr *expr) {
    struct planner *planner = trial->planner;
    if (!type_is_exact(expr->type) || !type_is_exact(expr->arguments[0]->type)) return NULL;
    if (expr->type->kind == TYPE_INT64) {
        const struct expr *wide[2];
        for (int i = 0; i < expr->argument_count; i++)
            wide[i] = coerce_cast(planner, expr->arguments[i], &wide_integer, false);
        return cast_fails(
            trial, term_call(planner, expr->function, 0, &wide_integer, expr->argument_count, wide),
            expr->type);
    }
    if (expr->function > FUNCTION_MULTIPLY) return NULL;
    const struct expr *rough =
        bind_arithmetic(planner, expr->function,
                        coerce_to(planner, expr->arguments[0], TYPE_FLOAT64), expr->arguments[1]);
    return EXPAND(trial->call, "x, most", "abs(x) > most * (1 + 1e-14)", rough,
                  term_real(planner, (f64)power_of_ten(DECIMAL_DIGITS - expr->type->scale)));
}

// Where the call itself fails. Those of floats give NaN or an infinity here, but raise in DuckDB.
static const struct expr *own_failure(struct trial *trial, const struct expr *expr) {
    const struct call *call = trial->call;
    const struct expr *const *x = expr->arguments;
    switch (expr->function) {
    case FUNCTION_CAST: return expr->may_fail ? cast_fails(trial, x[0], expr->type) : NULL;
    case FUNCTION_ADD:
    case FUNCTION_SUBTRACT:
    case FUNCTION_MULTIPLY:
    case FUNCTION_INTEGER_DIVIDE:
    case FUNCTION_NEGATE:
    case FUNCTION_ABS: return expr->may_fail ? overflows(trial, expr) : NULL;
    case FUNCTION_SQRT: return EXPAND(call, "x", "x < 0", x[0]);
    case FUNCTION_LN:
    case FUNCTION_LOG10:
    case FUNCTION_LOG2: return EXPAND(call, "x", "x <= 0", x[0]);
    case FUNCTION_ASIN:
    case FUNCTION_ATANH:
    case FUNCTION_ACOS: return EXPAND(call, "x", "abs(x) > 1 and not isnan(x)", x[0]);
    case FUNCTION_SIN:
    case FUNCTION_COS:
    case FUNCTION_TAN: return EXPAND(call, "x", "isinf(x)", x[0]);
    case FUNCTION_TO_TIMESTAMP: return EXPAND(call, "s", "abs(s) * 1e6 > pow(2, 63)", x[0]);
    case FUNCTION_FACTORIAL: return EXPAND(call, "n", "n > 33", x[0]);
    case FUNCTION_MAKE_DATE:
        return EXPAND(call, "y, m, d", "try_cast(printf('%04d-%d-%d', y, m, d) as date) is null",
                      x[0], x[1], x[2]);
    default: return NULL;
    }
}

static const struct expr *failure_of_call(struct trial *trial, const struct expr *expr) {
    const struct expr *const *x = expr->arguments, *fails = NULL;
    if (expr->function == FUNCTION_CASE || expr->function == FUNCTION_COALESCE ||
        expr->function == FUNCTION_AND || expr->function == FUNCTION_OR)
        return failure_of_branches(trial, expr);
    if (expr->function == FUNCTION_REQUIRE) {
        fails =
            either(trial, failure_of(trial, x[1]), TERM_TEST(trial->planner, FUNCTION_NOT, x[1]));
        return either(trial, fails, failure_of(trial, x[0]));
    }
    for (int i = 0; i < expr->argument_count; i++) {
        const struct expr *part = failure_of(trial, x[i]);
        if (part && x[i]->kind == EXPR_LAMBDA) part = for_some(trial->planner, x[0], part);
        fails = either(trial, fails, part);
    }
    return either(trial, fails, own_failure(trial, expr));
}

// That of a lambda is a lambda.
static const struct expr *failure_of(struct trial *trial, const struct expr *expr) {
    struct planner *planner = trial->planner;
    if (!expr->argument_count) return NULL;
    struct candidates candidates = {&trial->known, lookup_mix(0, (uint64_t)expr->number), 0};
    for (const struct tried *known; (known = lookup_next(&candidates));)
        if (known->expr == expr) return known->fails;
    struct tried tried = {expr, expr->kind == EXPR_LAMBDA ? failure_of(trial, expr->arguments[0])
                                                          : failure_of_call(trial, expr)};
    if (tried.fails && expr->kind == EXPR_LAMBDA)
        tried.fails = term_lambda(planner, expr->column, expr->option, tried.fails);
    lookup_add(planner->arena, &trial->known, candidates.hash,
               arena_copy(planner->arena, &tried, sizeof tried));
    return tried.fails;
}

static const struct expr *attempt(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *value = call->arguments[0];
    if (value->is_volatile)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"try\" around \"random\", \"uuid\" or \"error\" is not supported.");
    const struct expr *fails = failure_of(&(struct trial){.call = call, .planner = planner}, value);
    return fails ? bind_choice(planner, fails, term_null(planner, value->type), value) : value;
}

const struct signature try_signatures[] = {
    {"try", attempt, 1, .most = 1},
    {0},
};
