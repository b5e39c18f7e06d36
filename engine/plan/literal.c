// Literals made from text, and from other literals.
#include "engine/plan/coerce.h"

#include "kernels/text_parse.h"

static const struct expr *stored(struct planner *planner, const struct type *type, i128 value,
                                 const void *source) {
    return term_literal(planner, type, (struct literal){.integer = value}, source);
}

static const struct expr *whole_number(struct planner *planner, i128 value, const void *source) {
    const struct type *type = value >= I32_MIN && value <= I32_MAX   ? type_of(TYPE_INT32)
                              : value >= I64_MIN && value <= I64_MAX ? type_of(TYPE_INT64)
                                                                     : &wide_integer;
    return stored(planner, type, value, source);
}

const struct expr *literal_number(struct planner *planner, str text, bool always_exact,
                                  const void *source) {
    struct numeral number;
    size_t size_bytes = (size_t)text.length;
    bool has_exponent = memchr(text.data, 'e', size_bytes) || memchr(text.data, 'E', size_bytes);
    if ((always_exact || !has_exponent) && scan_numeral(scanner_of(text), &number) &&
        -number.exponent <= DECIMAL_DIGITS) {
        int scale = (int)GREATER(-number.exponent, 0);
        i128 value = 0;
        if (parse_exact(text, scale, &value, NULL)) {
            if (scale == 0 && !memchr(text.data, '.', size_bytes))
                return whole_number(planner, value, source);
            i64 whole_digits = GREATER(number.count + number.exponent, *number.digits.at != '.');
            int precision = (int)LESSER(GREATER(whole_digits + scale, 1), DECIMAL_DIGITS);
            return stored(planner, type_decimal(planner->arena, precision, scale), value, source);
        }
    }
    struct literal real = {0};
    if (!parse_f64(text, &real.real)) return NULL;
    return term_literal(planner, type_of(TYPE_FLOAT64), real, source);
}

// The coarsest scale, from `scale` on, that loses nothing of the moment.
static int exact_scale(struct moment moment, int scale) {
    while (scale < 9 && moment.nanoseconds % (1000000000 / ticks_per_second(scale)) != 0)
        scale = scale < 6 ? 6 : 9;
    return scale;
}

static const struct expr *moment_beside(struct planner *planner, const struct expr *string,
                                        const struct type *type) {
    struct moment moment;
    const void *source = term_of(string)->source;
    if (!parse_moment(string->literal.text, &moment)) return NULL;
    if (type->kind == TYPE_DATE && moment.has_date && moment.nanoseconds == 0)
        return stored(planner, type, moment.days, source);
    if (type->kind == TYPE_DATE) type = type_of(TYPE_TIMESTAMP);
    int scale = exact_scale(moment, type->scale);
    if (scale != type->scale) type = type_temporal(planner->arena, type->kind, scale, type->note);
    i64 ticks = ticks_of_nanoseconds(moment.nanoseconds, scale);
    if (type->kind == TYPE_TIME || moment_ticks(moment, scale, type->note, &ticks))
        return stored(planner, type, ticks, source);
    // Outside the centuries that nanoseconds span.
    if (scale == 9 && moment_ticks(moment, 6, type->note, &ticks))
        return stored(planner, type_of(TYPE_TIMESTAMP), ticks, source);
    return NULL;
}

const struct expr *literal_beside(struct planner *planner, const struct expr *expr,
                                  const struct type *type) {
    if (!is_string_literal(expr) || type->kind == TYPE_STRING || type->kind == TYPE_NULL)
        return expr;
    const struct expr *read = NULL;
    if (type_is_exact(type) || type->kind == TYPE_DURATION)
        read = literal_number(planner, expr->literal.text, true, term_of(expr)->source);
    else if (type_is_dated(type) || type->kind == TYPE_TIME)
        read = moment_beside(planner, expr, type);
    // A text that is no such value fails where a row meets it, as any cast does.
    return read ? read : coerce_cast(planner, expr, type, false);
}

const struct expr *literal_cast(struct planner *planner, const struct expr *literal,
                                const struct type *type) {
    const struct type *from = literal->type;
    const void *source = term_of(literal)->source;
    if (literal->literal.is_null) return term_literal(planner, type, literal->literal, source);
    if (from->kind == TYPE_STRING && type_is_dated(type)) {
        const struct expr *read = moment_beside(planner, literal, type);
        return read && type_equal(read->type, type) ? read : NULL;
    }
    i128 value = literal->literal.integer, low, high;
    if (type_is_integer(from) && type_is_float(type)) {
        struct literal real = {.real = type->kind == TYPE_FLOAT32 ? (f32)value : (f64)value};
        return term_literal(planner, type, real, source);
    }
    if (!type_is_exact(from) || !type_is_exact(type) || type->scale < from->scale) return NULL;
    type_range(type, &low, &high);
    if (__builtin_mul_overflow(value, power_of_ten(type->scale - from->scale), &value)) return NULL;
    return value >= low && value <= high ? stored(planner, type, value, source) : NULL;
}
