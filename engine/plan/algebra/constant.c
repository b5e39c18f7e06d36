#include "engine/plan/algebra/constant.h"

#include "engine/column/uuid.h"
#include "engine/column/zone.h"
#include "engine/plan/bind/coerce.h"
#include "kernels/ops/ops_math.h"
#include "kernels/text/text_format.h"
#include "kernels/text/text_parse.h"
#include "kernels/time/zone.h"

static bool stored(const struct type *type, i128 value, struct constant *out) {
    *out = (struct constant){type, {.integer = value}};
    return true;
}

static bool real(const struct type *type, f64 value, struct constant *out) {
    *out = (struct constant){type, {.real = type->kind == TYPE_FLOAT32 ? (f32)value : value}};
    return true;
}

str constant_text_of_json(struct arena *arena, const json_t *value) {
    if (json_is_string(value))
        return str_of((const u8 *)json_string_value(value), (i64)json_string_length(value));
    char digits[FORMAT_BYTES];
    int length = json_is_integer(value) ? format_integer(digits, json_integer_value(value))
                                        : format_f64(digits, json_real_value(value));
    return str_of(arena_copy(arena, digits, (size_t)length), length);
}

static const struct type *whole_type(i128 value) {
    return value >= I32_MIN && value <= I32_MAX   ? type_of(TYPE_INT32)
           : value >= I64_MIN && value <= I64_MAX ? type_of(TYPE_INT64)
                                                  : &wide_integer;
}

bool constant_of_number(struct arena *arena, str text, bool always_exact, struct constant *out) {
    struct numeral number;
    size_t size_bytes = (size_t)text.length;
    bool has_exponent = memchr(text.data, 'e', size_bytes) || memchr(text.data, 'E', size_bytes);
    if ((always_exact || !has_exponent) && scan_numeral(scanner_of(text), &number) &&
        -number.exponent <= DECIMAL_DIGITS) {
        int scale = (int)GREATER(-number.exponent, 0);
        i128 value = 0;
        if (parse_exact(text, scale, &value, NULL)) {
            if (scale == 0 && !memchr(text.data, '.', size_bytes))
                return stored(whole_type(value), value, out);
            i64 whole_digits = GREATER(number.count + number.exponent, *number.digits.at != '.');
            int precision = (int)LESSER(GREATER(whole_digits + scale, 1), DECIMAL_DIGITS);
            return stored(type_decimal(arena, precision, scale), value, out);
        }
    }
    f64 value;
    return parse_f64(text, &value) && real(type_of(TYPE_FLOAT64), value, out);
}

// The coarsest scale, from `scale` on, that loses nothing of the moment.
static int exact_scale(struct moment moment, int scale) {
    while (scale < 9 && moment.nanoseconds % (1000000000 / ticks_per_second(scale)) != 0)
        scale = scale < 6 ? 6 : 9;
    return scale;
}

// Reads a text for a timestamp that has a zone. Without an offset, it is a local time in the zone
// whose name ends it, or else in the type's.
static bool parse_zoned_moment(struct arena *arena, str text, const char *name,
                               struct moment *out) {
    if (!parse_moment(text, out)) {
        const u8 *space = memrchr(text.data, ' ', (size_t)text.length);
        if (!space || !parse_moment(str_of(text.data, space - text.data), out) || out->has_zone)
            return false;
        name = arena_print(arena, "%.*s", (int)(text.data + text.length - space - 1), space + 1);
    }
    if (out->has_zone) return true;
    const struct zone *zone = zone_find(name);
    i64 seconds = (i64)out->days * SECONDS_PER_DAY + out->nanoseconds / ticks_per_second(9);
    if (zone) out->offset_seconds = op_zone_offset(zone->table, seconds, true);
    return zone;
}

static bool moment_beside(struct arena *arena, str text, const struct type *type,
                          struct constant *out) {
    struct moment moment;
    if (type->note ? !parse_zoned_moment(arena, text, type->note, &moment)
                   : !parse_moment(text, &moment))
        return false;
    if (type->kind == TYPE_DATE && moment.has_date && moment.nanoseconds == 0)
        return stored(type, moment.days, out);
    if (type->kind == TYPE_DATE) type = type_of(TYPE_TIMESTAMP);
    int scale = exact_scale(moment, type->scale);
    if (scale != type->scale) type = type_temporal(arena, type->kind, scale, type->note);
    i64 ticks = ticks_of_nanoseconds(moment.nanoseconds, scale);
    if (type->kind == TYPE_TIME || moment_ticks(moment, scale, type->note, &ticks))
        return stored(type, ticks, out);
    // Outside the centuries that nanoseconds span.
    return scale == 9 && moment_ticks(moment, 6, type->note, &ticks) &&
           stored(type_temporal(arena, TYPE_TIMESTAMP, 6, type->note), ticks, out);
}

bool constant_beside(struct arena *arena, str text, const struct type *type, struct constant *out) {
    if (type_is_exact(type) || type->kind == TYPE_DURATION)
        return constant_of_number(arena, text, true, out);
    return (type_is_dated(type) || type->kind == TYPE_TIME) &&
           moment_beside(arena, text, type, out);
}

bool constant_cast(struct arena *arena, struct constant from, const struct type *type,
                   struct constant *out) {
    if (from.type->kind == TYPE_STRING && type->meaning == MEANS_UUID) {
        u8 *text = arena_allocate(arena, UUID_TEXT_BYTES + 1);
        *out = (struct constant){type, {.text = str_of(text, UUID_TEXT_BYTES)}};
        return uuid_respell(from.value.text, text);
    }
    if (from.type->kind == TYPE_STRING && type_is_dated(type))
        return moment_beside(arena, from.value.text, type, out) && type_equal(out->type, type);
    i128 value = from.value.integer, low, high;
    if (type_is_integer(from.type) && type_is_float(type))
        return real(type, type->kind == TYPE_FLOAT32 ? (f32)value : (f64)value, out);
    if (!type_is_exact(from.type) || !type_is_exact(type) || type->scale < from.type->scale)
        return false;
    type_range(type, &low, &high);
    return !__builtin_mul_overflow(value, power_of_ten(type->scale - from.type->scale), &value) &&
           value >= low && value <= high && stored(type, value, out);
}

bool constant_compared(struct arena *arena, struct constant from, const struct type *other,
                       int least_scale, struct constant *out) {
    if (!type_is_exact(from.type))
        return other->kind == TYPE_FLOAT64 && real(other, from.value.real, out);
    if (!type_is_float(other))
        other = type_decimal(arena, DECIMAL_DIGITS, GREATER(from.type->scale, least_scale));
    return constant_cast(arena, from, other, out) ||
           (type_is_float(other) &&
            real(other, op_real_of_exact(from.value.integer, from.type->scale), out));
}

bool literal_equal(const struct type *type, const struct literal *a, const struct literal *b) {
    if (a->is_null || b->is_null) return a->is_null == b->is_null;
    if (type_storage(type) == STORAGE_STRING)
        return a->text.length == b->text.length &&
               memcmp(a->text.data, b->text.data, (size_t)a->text.length) == 0;
    return memcmp(&a->integer, &b->integer, type_is_float(type) ? sizeof(f64) : sizeof(i128)) == 0;
}
