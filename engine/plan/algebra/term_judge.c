// Whether an expression can raise an error, and roughly what a constant is worth.
#include "engine/plan/algebra/term.h"

#include "kernels/time/interval.h"

static const f64 DAYS_PER_MONTH = 30.436875, USUAL_SHIFT_DAYS = 7500;
// Rough values stay this far inside a type's range before they are taken to fit.
static const f64 MARGIN = 0.99;

f64 term_units(const struct type *type, i128 stored) {
    if (type->kind == TYPE_TIMESTAMP || type->kind == TYPE_TIME)
        return (f64)stored / (f64)ticks_per_second(type->scale) / SECONDS_PER_DAY;
    return type->kind == TYPE_DECIMAL ? (f64)stored / (f64)power_of_ten(type->scale) : (f64)stored;
}

static bool is_stored_as_integer(const struct type *type) {
    return type->kind >= TYPE_BOOL && type->kind <= TYPE_DURATION && !type_is_float(type);
}

static void range_of(const struct type *type, f64 *low, f64 *high) {
    if (type->kind == TYPE_DECIMAL) {
        *high = __builtin_powi(10, type->precision - type->scale);
        *low = -*high;
        return;
    }
    i128 least, greatest;
    type_range(type, &least, &greatest);
    *low = term_units(type, least);
    *high = term_units(type, greatest);
}

static f64 rough_value(const struct expr *expr) {
    if (expr->kind == EXPR_LITERAL) {
        if (expr->literal.is_null) return NAN;
        if (type_is_float(expr->type)) return expr->literal.real;
        return is_stored_as_integer(expr->type) ? term_units(expr->type, expr->literal.integer)
                                                : NAN;
    }
    if (expr->kind != EXPR_CALL || !expr->is_constant) return NAN;
    f64 x[4] = {NAN, NAN, NAN, NAN};
    for (int i = 0; i < expr->argument_count && i < 4; i++)
        x[i] = term_of(expr->arguments[i])->rough;
    switch (expr->function) {
    case FUNCTION_ADD: return x[0] + x[1];
    case FUNCTION_SUBTRACT: return x[0] - x[1];
    case FUNCTION_MULTIPLY: return x[0] * x[1];
    case FUNCTION_DIVIDE: return x[0] / x[1];
    case FUNCTION_NEGATE: return -x[0];
    case FUNCTION_CAST: return expr->type->kind == TYPE_STRING ? NAN : x[0];
    case FUNCTION_ADD_INTERVAL:
        // Parts that cancel out could still overflow on the way.
        if (fabs(x[1]) > 1e5 || fabs(x[2]) > 1e6 || fabs(x[3]) > 1e17) return NAN;
        return x[0] + x[1] * DAYS_PER_MONTH + x[2] + x[3] / 1e6 / SECONDS_PER_DAY;
    default: return NAN;
    }
}

// A bound on the exact result of arithmetic, or infinity.
static f64 result_bound(const struct expr *expr) {
    f64 a = term_of(expr->arguments[0])->magnitude;
    f64 b = term_of(expr->arguments[expr->argument_count - 1])->magnitude;
    switch (expr->function) {
    case FUNCTION_ADD:
    case FUNCTION_SUBTRACT: return a + b;
    case FUNCTION_MULTIPLY: return a * b;
    case FUNCTION_MODULO: return GREATER(a, b);
    case FUNCTION_ROUND: return 2 * a + 1;
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL: return a + 1;
    default: return a;
    }
}

static f64 interval_bound(const struct expr *expr) {
    f64 bounds[INTERVAL_FIELDS];
    for (int i = 0; i < INTERVAL_FIELDS; i++) {
        const struct term *field = term_of(expr->arguments[i]);
        bounds[i] = isnan(field->rough) ? field->magnitude : fabs(field->rough);
    }
    return (bounds[0] * DAYS_PER_INTERVAL_MONTH + bounds[1]) * MICROSECONDS_PER_DAY + bounds[2];
}

static bool cast_may_fail(const struct type *from, const struct type *to) {
    if (from->kind == TYPE_NULL) return false;
    if (type_is_nested(from) || type_is_nested(to)) {
        bool may_fail = from->kind != to->kind || from->field_count != to->field_count;
        for (int i = 0; i < to->field_count && !may_fail; i++)
            may_fail = cast_may_fail(from->fields[i].type, to->fields[i].type);
        return may_fail;
    }
    if (to->kind == TYPE_STRING) return false;
    if (type_storage(from) == STORAGE_STRING) return from->kind != to->kind;
    if (to->kind == TYPE_BOOL || to->kind == TYPE_FLOAT64) return false;
    if (to->kind == TYPE_TIME) return from->kind == TYPE_TIMESTAMP; // which may be infinite
    if (to->kind == TYPE_FLOAT32) return from->kind == TYPE_FLOAT64;
    if (type_is_float(from) || from->kind == TYPE_INTERVAL || to->kind == TYPE_INTERVAL)
        return true;
    f64 from_low, from_high, low, high;
    range_of(from, &from_low, &from_high);
    range_of(to, &low, &high);
    bool rounds_up = from->kind == TYPE_DECIMAL && to->scale < from->scale;
    return from_low < low || from_high > high || (rounds_up && from_high == high);
}

bool term_shifts_time(const struct expr *expr) {
    bool adds = expr_is_call(expr, FUNCTION_ADD) || expr_is_call(expr, FUNCTION_SUBTRACT);
    if (!(adds || expr_is_call(expr, FUNCTION_ADD_INTERVAL) ||
          expr_is_call(expr, FUNCTION_TIME_BUCKET)) ||
        !type_is_dated(expr->type))
        return false;
    for (int i = 1; i < expr->argument_count; i++)
        if (!expr->arguments[i]->is_constant) return false;
    return true;
}

// The most days by which the call moves its date or timestamp, or infinity. For constants it is one
// of two values, so that a cached plan need only check which.
static f64 days_moved(const struct expr *expr) {
    if (!type_is_dated(expr->type)) return INFINITY;
    if (expr_is_call(expr, FUNCTION_DATE_TRUNC))
        return expr->option < PART_YEAR ? INFINITY : USUAL_SHIFT_DAYS;
    if (expr_is_call(expr, FUNCTION_CAST))
        return type_is_dated(expr->arguments[0]->type) ? 2 : INFINITY;
    if (!term_shifts_time(expr) || expr->argument_count > 4) return INFINITY;
    const f64 units[] = {expr->argument_count > 2 ? 31 : 1, 1, 1e-6 / SECONDS_PER_DAY};
    f64 days = 0;
    for (int i = 1; i < expr->argument_count; i++) {
        f64 count = term_of(expr->arguments[i])->rough;
        if (count < 0 && expr->function == FUNCTION_TIME_BUCKET) return INFINITY;
        days += fabs(count) * units[i - 1];
    }
    bool is_empty_bucket = days == 0 && expr->function == FUNCTION_TIME_BUCKET;
    return days < USUAL_SHIFT_DAYS - 2 && !is_empty_bucket ? USUAL_SHIFT_DAYS : INFINITY;
}

// Whether the range of its argument proves that a call on a time, or a cast of a number, is safe.
static bool stays_in_range(struct term *term, f64 low, f64 high) {
    const struct expr *expr = &term->expr;
    if (expr->is_constant || expr->argument_count == 0) return false;
    const struct type *from = expr->arguments[0]->type;
    bool converts = expr_is_call(expr, FUNCTION_CAST) && type_is_exact(from) &&
                    type_is_exact(expr->type) && low < 0;
    f64 bound = term_of(expr->arguments[0])->magnitude + (converts ? 1 : days_moved(expr));
    if (!(bound < MARGIN * high)) return false;
    term->magnitude = bound;
    return true;
}

static bool call_may_fail(struct term *term, f64 high) {
    const struct expr *expr = &term->expr;
    enum function_risk risk = function_rows[expr->function].risk;
    if (risk != RISK_JUDGED) return risk != RISK_SAFE;
    switch (expr->function) {
    case FUNCTION_ADD:
    case FUNCTION_SUBTRACT:
    case FUNCTION_MULTIPLY:
    case FUNCTION_INTEGER_DIVIDE:
    case FUNCTION_MODULO:
    case FUNCTION_NEGATE:
    case FUNCTION_ABS:
    case FUNCTION_ROUND:
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL:
        if (type_is_float(expr->type)) return false;
        term->magnitude = LESSER(term->magnitude, result_bound(expr));
        return term->magnitude >= MARGIN * high;
    case FUNCTION_CAST:
        if (type_is_exact(expr->type) && type_is_exact(expr->arguments[0]->type))
            term->magnitude = LESSER(term->magnitude, result_bound(expr) + 1);
        return cast_may_fail(expr->arguments[0]->type, expr->type);
    case FUNCTION_LIKE:
    case FUNCTION_ILIKE: return expr->argument_count > 2;
    case FUNCTION_DATE_DIFF: return expr->option == PART_MICROSECOND;
    case FUNCTION_INTERVAL: return interval_bound(expr) > MARGIN * LONGEST_INTERVAL_US;
    case FUNCTION_LIST_SUM:
    case FUNCTION_LIST_AVG: return expr->arguments[0]->type->fields[0].type->kind == TYPE_DECIMAL;
    default: return true;
    }
}

void term_judge(struct term *term) {
    struct expr *expr = &term->expr;
    f64 low = -INFINITY, high = INFINITY;
    if (is_stored_as_integer(expr->type)) range_of(expr->type, &low, &high);
    if (expr->type->kind == TYPE_FLOAT32) low = -(high = 3e38);
    term->magnitude = high;
    term->rough = rough_value(expr);
    bool fits = term->rough >= MARGIN * low && term->rough + 1 <= MARGIN * high;
    expr->may_fail = expr->kind == EXPR_CALL && !stays_in_range(term, low, high) &&
                     call_may_fail(term, high) && !fits;
    for (int i = 0; i < expr->argument_count; i++) expr->may_fail |= expr->arguments[i]->may_fail;
}
