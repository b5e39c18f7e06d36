// Casts between flat types.
#include "engine/column/zone.h"
#include "engine/lower/expr/infinite.h"
#include "engine/lower/expr/scalar.h"
#include "engine/lower/expr/zone.h"
#include "engine/lower/list/nested.h"

struct cast {
    struct ir *ir;
    struct value value; // not coded
    const struct type *from, *to;
    struct origin origin;
    reg is_readable; // whether a string spells a value of the type; 0 is true
    reg fits;        // whether the type can hold the value
};

// As a number, a duration counts its own unit.
static int number_scale(const struct type *type) {
    return type->kind == TYPE_DECIMAL ? type->scale : 0;
}

static bool is_whole_or_exact(const struct type *type) {
    return type->kind == TYPE_BOOL || type->kind == TYPE_DURATION || type_is_exact(type);
}

static i32 form_of(const struct type *type) {
    return type->kind == TYPE_DATE   ? FORM_DATE
           : type->kind == TYPE_TIME ? FORM_TIME
           : type->note              ? FORM_ZONED_TIMESTAMP
                                     : FORM_TIMESTAMP;
}

static reg moment_form(struct ir *ir, const struct type *type) {
    return ir_fixed(ir, form_of(type));
}

static bool is_all_fraction(const struct type *type) {
    return type->kind == TYPE_DECIMAL && type->scale == type->precision;
}

static reg word_constant(struct ir *ir, const char *word) {
    str text = str_of((const u8 *)word, (i64)strlen(word));
    return ir_argument_bits(ir, CLASS_str, (union bits){.as_str = text});
}

// Any flat value but binary, as a string.
static reg written(struct ir *ir, struct value value) {
    const struct type *type = value.type;
    if (type->kind == TYPE_STRING) return value.data;
    if (type->kind == TYPE_BOOL)
        return ir_select(ir, value.data, word_constant(ir, "true"), word_constant(ir, "false"));
    if (type->kind == TYPE_INTERVAL)
        return ir_assume(ir, IR(ir, format_interval, value.data),
                         (struct range){0, INTERVAL_TEXT_BYTES});
    reg text;
    if (type_is_float(type))
        text = IR(ir, format_real, ir_convert(ir, value.data, CLASS_f64),
                  ir_bool(ir, type->kind == TYPE_FLOAT32));
    else if (is_whole_or_exact(type))
        text = IR(ir, format_exact, value.data, ir_fixed(ir, number_scale(type)),
                  ir_bool(ir, is_all_fraction(type)));
    else
        text = IR(ir, format_moment, value.data, moment_form(ir, type), ir_fixed(ir, type->scale));
    return ir_assume(ir, text, (struct range){0, FORMAT_BYTES});
}

static reg to_string(const struct cast *cast) {
    struct ir *ir = cast->ir;
    reg zone = zone_of(ir, cast->from, cast->origin), instant = cast->value.data;
    if (!zone) return written(ir, cast->value);
    i128 step = type_step(cast->from);
    reg local = IR(ir, format_moment, zone_local(ir, zone, instant, step),
                   ir_fixed(ir, FORM_TIMESTAMP), ir_fixed(ir, cast->from->scale));
    return ir_assume(ir, IR(ir, append_offset, local, zone_offset_at(ir, zone, instant, step)),
                     (struct range){0, FORMAT_BYTES});
}

// What the host needs to write a number as `written` would.
static struct number_culprit as_culprit(struct ir *ir, struct value value) {
    const struct type *type = value.type;
    struct number_culprit culprit = {.low = value.data};
    if (type_is_float(type)) {
        culprit.style = number_style(WRITER_REAL, 0, type->kind == TYPE_FLOAT32);
        culprit.low = IR(ir, bits_f64, ir_convert(ir, value.data, CLASS_f64));
    } else if (is_whole_or_exact(type)) {
        if (ir_class(ir, value.data) == CLASS_i128)
            culprit.high = ir_shift_right(ir, value.data, 64);
        culprit.style = number_style(culprit.high ? WRITER_WIDE : WRITER_NARROW, number_scale(type),
                                     is_all_fraction(type));
    } else {
        culprit.style = number_style(WRITER_MOMENT, type->scale, form_of(type));
    }
    return culprit;
}

static reg differs(struct ir *ir, reg value, i128 other) {
    return ir_not(ir, ir_equal(ir, value, ir_fixed(ir, other)));
}

static reg from_string(struct cast *cast) {
    struct ir *ir = cast->ir;
    const struct type *to = cast->to;
    reg text = cast->value.data, read;
    if (to->kind == TYPE_BINARY) {
        read = IR(ir, unescape_bytes, text);
        cast->is_readable = ir_or(ir, differs(ir, IR(ir, str_length, read), 0),
                                  ir_equal(ir, text, ir_zero(ir, CLASS_str)));
        return read;
    }
    if (to->kind == TYPE_BOOL || type_is_float(to)) {
        bool is_single = to->kind == TYPE_FLOAT32;
        read = type_is_float(to) ? IR(ir, parse_real, text, ir_bool(ir, is_single))
                                 : IR(ir, parse_bool, text);
        cast->is_readable = differs(ir, read, -1);
        if (to->kind == TYPE_BOOL) return ir_equal(ir, read, ir_fixed(ir, 1));
        return is_single ? IR(ir, f32_of_bits, read) : IR(ir, f64_of_bits, read);
    }
    if (is_whole_or_exact(to)) {
        read = IR(ir, parse_exact, text, ir_fixed(ir, to->kind == TYPE_DECIMAL ? to->scale : -1));
        return ir_checked(ir, read, type_bounds(to), &cast->is_readable);
    }
    if (to->kind == TYPE_INTERVAL)
        return ir_checked(ir, IR(ir, parse_interval, text), type_bounds(to), &cast->is_readable);
    read = IR(ir, parse_moment, text, moment_form(ir, to), ir_fixed(ir, to->scale));
    struct range bounds = type_bounds(to);
    bounds.low += bounds.low == I64_MIN;
    read = ir_checked(ir, read, bounds, &cast->is_readable);
    reg zone = zone_of(ir, to, cast->origin);
    if (!zone) return read;
    return ir_select(ir, IR(ir, has_offset, text), read,
                     zone_instant(ir, zone, read, type_step(to)));
}

static reg from_exact(struct cast *cast) {
    struct ir *ir = cast->ir;
    reg value = cast->value.data;
    if (cast->from->kind == TYPE_BOOL) value = ir_convert(ir, value, CLASS_i32);
    int scale = number_scale(cast->from), added = number_scale(cast->to) - scale;
    if (cast->to->kind == TYPE_BOOL) return differs(ir, value, 0);
    if (type_is_float(cast->to)) {
        if (scale || ir_class(ir, value) == CLASS_i128) value = exact_to_real(ir, value, scale);
        return ir_convert(ir, value, type_real_class(cast->to));
    }
    struct range bounds = type_bounds(cast->to);
    if (added > 0)
        return ir_checked_multiply(ir, value, ir_fixed(ir, power_of_ten(added)), bounds,
                                   &cast->fits);
    return ir_checked(ir, exact_round_divide(ir, value, power_of_ten(-added)), bounds, &cast->fits);
}

// Halves round to even for integers, and away from zero for decimals.
static reg from_real(struct cast *cast) {
    struct ir *ir = cast->ir;
    const struct type *to = cast->to;
    reg value = cast->value.data, wide = ir_convert(ir, value, CLASS_f64);
    if (to->kind == TYPE_BOOL) return ir_not(ir, ir_equal(ir, wide, real_fixed(ir, 0)));
    if (to->kind == TYPE_FLOAT64) return wide;
    if (to->kind == TYPE_FLOAT32) {
        reg narrow = ir_convert(ir, value, CLASS_f32);
        cast->fits = ir_or(ir, real_is_finite(ir, narrow), ir_not(ir, real_is_finite(ir, wide)));
        return narrow;
    }
    struct range bounds = type_bounds(to);
    if (to->kind != TYPE_DECIMAL) {
        cast->fits = ir_less_equal(ir, real_fixed(ir, (f64)bounds.low), wide);
        return exact_of_whole(ir, IR(ir, round_to_even, wide), bounds, &cast->fits);
    }
    reg whole = IR(ir, round_away,
                   IR(ir, multiply_f64, wide, real_fixed(ir, (f64)power_of_ten(to->scale))));
    // As in DuckDB, the scaled value has only the source's precision.
    whole = ir_convert(ir, ir_convert(ir, whole, ir_class(ir, value)), CLASS_f64);
    return exact_of_whole(ir, whole, bounds, &cast->fits);
}

// To a coarser unit, nanoseconds are cut off and microseconds rounded, as in DuckDB.
static reg between_times(struct cast *cast) {
    struct ir *ir = cast->ir;
    const struct type *to = cast->to;
    i128 from_step = type_step(cast->from), to_step = type_step(to);
    reg value = cast->value.data;
    bool shifts = zone_shifts(cast->from, to);
    if (shifts) value = zone_local(ir, zone_of(ir, cast->from, cast->origin), value, from_step);
    if (to->kind == TYPE_TIME && cast->from->kind == TYPE_TIMESTAMP)
        value =
            exact_floor_modulo(ir, value, ir_fixed(ir, type_step(type_of(TYPE_DATE)) / from_step));
    if (to->kind == TYPE_DATE || from_step >= to_step)
        value = exact_recount(ir, value, from_step, to_step);
    else if (to->scale == 6)
        value = ir_divide(ir, value, ir_fixed(ir, to_step / from_step));
    else
        value = exact_round_divide(ir, value, to_step / from_step);
    if (shifts) value = zone_instant(ir, zone_of(ir, to, cast->origin), value, to_step);
    return ir_checked(ir, value, type_bounds(to), &cast->fits);
}

// From a duration or to one, in which a month has 30 days.
static reg with_interval(struct cast *cast) {
    struct ir *ir = cast->ir;
    const i128 microsecond = type_step(type_of(TYPE_DURATION));
    reg value = cast->value.data, zero = ir_fixed(ir, 0);
    if (cast->to->kind == TYPE_DURATION) {
        value = exact_recount(ir, IR(ir, interval_length, value), microsecond, type_step(cast->to));
        return ir_checked(ir, value, type_bounds(cast->to), &cast->fits);
    }
    value = ir_checked(ir, exact_recount(ir, value, type_step(cast->from), microsecond),
                       (struct range){-LONGEST_INTERVAL_US, LONGEST_INTERVAL_US}, &cast->fits);
    return ir_assume(ir, IR(ir, interval_of, zero, zero, value), type_bounds(cast->to));
}

// 0 if there is no such cast.
static reg converted(struct cast *cast) {
    const struct type *from = cast->from, *to = cast->to;
    if (to->kind == TYPE_NULL || to->kind >= TYPE_LIST || from->kind >= TYPE_LIST) return 0;
    if (from->kind == TYPE_BINARY)
        return to->kind == TYPE_STRING ? IR(cast->ir, escape_bytes, cast->value.data) : 0;
    if (to->kind == TYPE_STRING) return to_string(cast);
    if (from->kind == TYPE_STRING) return from_string(cast);
    if (from->kind == TYPE_INTERVAL || to->kind == TYPE_INTERVAL) return with_interval(cast);
    if ((from->kind == to->kind && from->kind >= TYPE_DATE) ||
        (type_is_dated(from) && type_is_dated(to)) ||
        (from->kind == TYPE_TIMESTAMP && to->kind == TYPE_TIME))
        return between_times(cast);
    if (!is_whole_or_exact(to) && !type_is_float(to)) return 0;
    return type_is_float(from) ? from_real(cast) : is_whole_or_exact(from) ? from_exact(cast) : 0;
}

static void require_converted(const struct cast *cast, struct origin origin) {
    struct ir *ir = cast->ir;
    struct arena *arena = ir_arena(ir);
    const char *name = type_name(arena, cast->to);
    if (unless_certain(ir, cast->is_readable)) {
        const char *message = arena_print(
            arena, "The string '{}' cannot be read as %s. Use try_cast to get null for such rows.",
            name);
        ir_require(ir, cast->is_readable, cast->value.valid, cast->value.data,
                   (struct check){STATUS_INVALID_VALUE, origin, message});
    }
    if (!unless_certain(ir, cast->fits)) return;
    const char *message = arena_print(arena,
                                      "The value {} does not fit %s. Cast to a wider type, or use "
                                      "try_cast to get null for such rows.",
                                      name);
    struct check check = {STATUS_OVERFLOW, origin, message};
    struct value value = cast->value;
    if (value.type->kind == TYPE_STRING || value.type->kind == TYPE_BOOL ||
        value.type->kind == TYPE_INTERVAL)
        ir_require(ir, cast->fits, value.valid, written(ir, value), check);
    else
        ir_require_number(ir, cast->fits, value.valid, as_culprit(ir, value), check);
}

static void require_escapable(const struct cast *cast, struct origin origin) {
    struct ir *ir = cast->ir;
    if (ir_range(ir, cast->value.data).high <= LONGEST_ESCAPED_BYTES) return;
    reg length = IR(ir, str_length, cast->value.data);
    ir_require(ir, ir_less(ir, length, ir_fixed(ir, LONGEST_ESCAPED_BYTES + 1)), cast->value.valid,
               0,
               (struct check){STATUS_LIMIT_EXCEEDED, origin,
                              "A binary value over 256 MiB cannot be cast to a string, which could "
                              "pass the limit of 1 GiB. Leave it binary."});
}

static struct value cast_value(struct pipeline_builder *builder, struct value value,
                               const struct type *type, bool lenient, bool is_finite,
                               struct origin origin) {
    if (type_equal(value.type, type)) return value;
    if (value.type->kind == TYPE_NULL) return value_null(builder, type);
    if (type_is_nested(value.type) && type_is_nested(type))
        return nested_cast(builder, value, type, lenient, origin);
    struct ir *ir = builder_ir(builder);
    struct cast cast = {ir, value_plain(builder, value), value.type, type, origin, 0, 0};
    struct infinite infinite = {0};
    if (!is_finite) infinite_set_aside(ir, &cast.value, &infinite);
    // The optimiser relies on a cast to give null only for null.
    if (infinite.holds && type->kind == TYPE_TIME && !lenient) {
        ir_require(ir, ir_not(ir, infinite.holds), cast.value.valid, 0,
                   (struct check){STATUS_INVALID_VALUE, origin,
                                  "An infinite timestamp has no time of day. Use try_cast to get "
                                  "null for such rows."});
        infinite.holds = 0;
    }
    struct value result = {type, cast.value.valid, .data = converted(&cast)};
    if (!result.data) {
        ir_refuse(ir, STATUS_TYPE_MISMATCH, origin, "There is no cast from %s to %s.",
                  type_name(ir_arena(ir), value.type), type_name(ir_arena(ir), type));
        return value_null(builder, type);
    }
    if (value.type->kind == TYPE_BINARY) require_escapable(&cast, origin);
    if (lenient)
        result.valid =
            ir_and(ir, result.valid, unless_certain(ir, ir_and(ir, cast.is_readable, cast.fits)));
    else
        require_converted(&cast, origin);
    return infinite_put_back(ir, result, infinite);
}

struct value value_cast(struct pipeline_builder *builder, struct value value,
                        const struct type *type, bool lenient, struct origin origin) {
    return cast_value(builder, value, type, lenient, false, origin);
}

struct value scalar_cast(struct scalar_call *call) {
    const struct expr *expr = call->expr;
    return cast_value(call->builder, scalar_argument(call, 0), expr->type,
                      expr->function == FUNCTION_TRY_CAST,
                      infinite_is_ruled_out(call->builder, expr->arguments[0]), expr->origin);
}
