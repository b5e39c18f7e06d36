// The aggregates that are written in terms of others. In a formula, y is the first argument and x
// the second. Each aggregate in it takes the call's own `distinct`, `filter` and `over`.
#include "engine/plan/bind/bind.h"

// These take float64, and the rows in which no argument is null.
#define SXX "comoment(x, x, 1)"
#define SYY "comoment(y, y, 1)"
#define SXY "comoment(x, y, 1)"
#define KURTOSIS "(count(y) * comoment(y, y, 3) / pow(" SYY ", 2))"
#define STATISTICS(X)                                                                              \
    X(corr, 2, SXY " / (sqrt(" SXX ") * sqrt(" SYY "))")                                           \
    X(covar_pop, 2, SXY " / count(x)")                                                             \
    X(covar_samp, 2, "case when count(x) > 1 then " SXY " / (count(x) - 1) end")                   \
    X(regr_avgx, 2, "avg(x)")                                                                      \
    X(regr_avgy, 2, "avg(y)")                                                                      \
    X(regr_count, 2, "count(x)")                                                                   \
    X(regr_intercept, 2, "avg(y) - avg(x) * " SXY " / nullif(" SXX ", 0)")                         \
    X(regr_r2, 2,                                                                                  \
      "case when " SXX " = 0 then null when " SYY " = 0 then 1 else pow(" SXY ", 2) / (" SXX       \
      " * " SYY ") end")                                                                           \
    X(regr_slope, 2, SXY " / " SXX)                                                                \
    X(regr_sxx, 2, SXX)                                                                            \
    X(regr_sxy, 2, SXY)                                                                            \
    X(regr_syy, 2, SYY)                                                                            \
    X(weighted_avg, 2, "sum(y * x) / sum(x)")                                                      \
    X(wavg, 2, "sum(y * x) / sum(x)")                                                              \
    X(skewness, 1,                                                                                 \
      "case when count(y) <= 2 then null when " SYY " = 0 then 'nan'::float64 else "               \
      "sqrt(count(y) - 1) * count(y) / (count(y) - 2) * comoment(y, y, 2) / pow(" SYY              \
      ", 1.5) end")                                                                                \
    X(kurtosis, 1,                                                                                 \
      "case when count(y) > 3 and " SYY " <> 0 then ((count(y) + 1) * " KURTOSIS                   \
      " - 3 * (count(y) - 1)) * (count(y) - 1) / (count(y) - 2) / (count(y) - 3) end")             \
    X(kurtosis_pop, 1, "case when " SYY " <> 0 then " KURTOSIS " - 3 end")                         \
    X(sem, 1, "sqrt(" SYY ") / count(y)")                                                          \
    X(geomean, 1, "exp(avg(ln(y)))")                                                               \
    X(geometric_mean, 1, "exp(avg(ln(y)))")

// These take values of any type. Only JSON's take nulls.
#define COUNTS "_runs(list(y order by y))"
#define HISTOGRAM "if(count(y) > 0, " COUNTS ", null)"
#define COLLECTIONS(X)                                                                             \
    X(histogram, 1, HISTOGRAM)                                                                     \
    X(approx_top_k, 2, "if(count(y) > 0, _most_frequent(" COUNTS ", x), null)")                    \
    X(mad, 1, "_deviation(list(y order by y))")                                                    \
    X(json_group_array, 1, "('[' || string_agg(coalesce(to_json(y), 'null')) || ']')::json")       \
    X(json_group_object, 2,                                                                        \
      "('{' || string_agg(_json_quote(y::string) || ':' || coalesce(to_json(x), 'null')) || "      \
      "'}')::json")

#define FORMULAS(X) STATISTICS(X) COLLECTIONS(X)
#define FORMULA_NUMBER(name, count, body) FORMULA_##name,
#define FORMULA_BODY(name, count, body) body,
enum { FORMULAS(FORMULA_NUMBER) };

// Puts the arguments in, and gives each aggregate the call's clauses.
static struct syntax *filled(const struct call *call, const struct expr *filter,
                             struct syntax *syntax) {
    if (syntax->kind == SYNTAX_NAME)
        return bind_syntax_of(call->planner, call->arguments[syntax->name[0] == 'x']);
    syntax->position = call->syntax->position;
    for (int i = 0; i < syntax->count; i++)
        syntax->arguments[i] = filled(call, filter, syntax->arguments[i]);
    if (syntax->kind != SYNTAX_CALL || !call_is_aggregate(syntax)) return syntax;
    for (struct item *order = syntax->orders.items;
         order < syntax->orders.items + syntax->orders.count; order++)
        order->syntax = filled(call, filter, order->syntax);
    if (!syntax->orders.count) syntax->orders = call->syntax->orders;
    syntax->filter = filter ? bind_syntax_of(call->planner, filter) : NULL;
    syntax->distinct = call->syntax->distinct;
    syntax->over = call->syntax->over;
    return syntax;
}

static const struct expr *expanded(const struct call *call, const struct expr *filter,
                                   const char *body) {
    return bind_expr(call->binder, filled(call, filter, syntax_parse_own(call->planner, body)));
}

// The key of the bin for the values past the last bound.
static const struct expr *greatest_value(struct planner *planner, const struct type *type) {
    if (type_is_float(type))
        return term_literal(planner, type, (struct literal){.real = INFINITY}, NULL);
    if (type->kind == TYPE_STRING) return term_string(planner, "");
    if (!type_is_exact(type)) return term_null(planner, type);
    i128 low, high;
    type_range(type, &low, &high);
    return term_literal(planner, type, (struct literal){.integer = high}, NULL);
}

// histogram(value, bounds) counts the places of the values' bins.
static const struct expr *binned(const struct call *call, const struct expr *filter) {
    const struct expr **x = call->arguments;
    if (!x[1]->is_constant)
        planner_fail(
            call->planner, STATUS_INVALID_EXPRESSION,
            "Bins of \"histogram\" that read a column are not supported. Give a constant list.");
    const struct expr *bounds =
        EXPAND(call, "l, y", "list_distinct(list_append(l, y))",
               bind_as_list(call->planner, x[1], call->name), term_null(call->planner, x[0]->type));
    x[0] = EXPAND(call, "l, y", "list_count_if(l, b -> b < y) + 1", bounds, x[0]);
    const struct expr *counts = expanded(call, filter, HISTOGRAM);
    return bind_unless_null(call->planner, counts,
                            EXPAND(call, "l, m, beyond", "_binned(l, m, beyond)", bounds, counts,
                                   greatest_value(call->planner, bounds->type->fields[0].type)));
}

static const struct expr *formula(const struct call *call) {
    static const char *const bodies[] = {FORMULAS(FORMULA_BODY)};
    int number = call->signature->option;
    const struct expr *filter = bind_aggregate_arguments(call), **x = call->arguments;
    if (call->count > 1 && call->syntax->distinct)
        planner_fail(call->planner, STATUS_INVALID_EXPRESSION,
                     "\"%s\" with \"distinct\" is not supported.", call->name);
    if (number == FORMULA_approx_top_k) call_literal(call, 1, TYPE_INT64);
    bool is_statistic = number < FORMULA_histogram;
    // One number's nulls are skipped by the aggregates themselves.
    int tested_count = is_statistic ? 2 * (call->count - 1) : number < FORMULA_json_group_array;
    for (int i = 0; i < tested_count; i++) {
        const struct expr *known = EXPAND(call, "v", "v is not null", x[i]);
        filter = filter ? TERM_TEST(call->planner, FUNCTION_AND, filter, known) : known;
    }
    for (int i = 0; is_statistic && i < call->count; i++)
        x[i] = call_argument(call, i, TYPE_FLOAT64);
    if (number == FORMULA_histogram && call->count > 1) return binned(call, filter);
    return expanded(call, filter, bodies[number]);
}

#define FORMULA_SIGNATURE(name, count, body)                                                       \
    {#name,                                                                                        \
     formula,                                                                                      \
     count,                                                                                        \
     (count) + (FORMULA_##name == FORMULA_histogram),                                              \
     AGGREGATE_COMOMENT,                                                                           \
     FORMULA_##name,                                                                               \
     ALL_UNBOUND},

const struct signature formula_signatures[] = {
    FORMULAS(FORMULA_SIGNATURE){0},
};
