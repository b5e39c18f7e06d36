#include "engine/formats/arrow/read_convert.h"

#include "engine/base/clones.h"
#include "kernels/calendar.h"

#include <float.h>

bool convert_is_possible(const struct type *from, const struct type *to) {
    if (from->kind == TYPE_UNSUPPORTED && to->kind == TYPE_UNSUPPORTED) return type_equal(from, to);
    // A UUID would arrive as its text, beside others that are 16 bytes.
    return from->kind == TYPE_NULL || from->kind == to->kind ||
           (from->kind == TYPE_STRING && from->meaning != MEANS_UUID && to->kind == TYPE_BINARY) ||
           (type_is_number(from) && type_is_number(to)) ||
           (type_is_dated(from) && type_is_dated(to));
}

static int whole_digits(const struct type *type) {
    if (type->kind == TYPE_DECIMAL) return type->precision - type->scale;
    i128 low, high;
    type_range(type, &low, &high);
    int digits = 0;
    for (; high; high /= 10) digits++;
    return digits;
}

static const struct type *common_exact_type(struct arena *arena, const struct type *a,
                                            const struct type *b) {
    if (type_is_integer(a) && type_is_integer(b)) {
        i128 a_low, a_high, b_low, b_high, low, high;
        type_range(a, &a_low, &a_high);
        type_range(b, &b_low, &b_high);
        const struct type *best = NULL;
        for (enum type_kind kind = TYPE_INT8; kind <= TYPE_UINT64; kind++) {
            type_range(type_of(kind), &low, &high);
            if (low <= LESSER(a_low, b_low) && high >= GREATER(a_high, b_high) &&
                (!best || whole_digits(type_of(kind)) < whole_digits(best)))
                best = type_of(kind);
        }
        if (best) return best;
    }
    int scale = GREATER(a->scale, b->scale), digits = GREATER(whole_digits(a), whole_digits(b));
    return type_decimal(arena, LESSER(digits + scale, DECIMAL_DIGITS), scale);
}

const struct type *convert_common_type(struct arena *arena, const struct type *a,
                                       const struct type *b) {
    if (type_equal(a, b)) return a->meaning == b->meaning ? a : type_of(TYPE_STRING);
    if (!convert_is_possible(a, b)) return convert_is_possible(b, a) ? a : NULL;
    if (!convert_is_possible(b, a)) return b;
    if (type_is_exact(a) && type_is_exact(b)) return common_exact_type(arena, a, b);
    if (type_is_number(a)) return type_of(TYPE_FLOAT64);
    return type_temporal(arena, type_is_dated(a) ? TYPE_TIMESTAMP : a->kind,
                         GREATER(a->scale, b->scale), a->note ? a->note : b->note);
}

// What a stored 1 is worth, in a unit that is common to the two types.
static i128 worth(const struct type *type, const struct type *other) {
    i128 unit = power_of_ten(GREATER(other->scale - type->scale, 0));
    return type->kind == TYPE_DATE && other->kind != TYPE_DATE ? unit * SECONDS_PER_DAY : unit;
}

// A fraction such as 0.1 has no exact float. It counts as unchanged when the float prints as it,
// which is certain up to DBL_DIG digits.
static bool exact_to_float(i128 value, i128 unit, f64 *out) {
    if (value % unit == 0) {
        i128 whole = value / unit;
        *out = (f64)whole;
        return (i128)*out == whole;
    }
    for (; value % 10 == 0; value /= 10) unit /= 10;
    *out = (f64)value / (f64)unit;
    return fabs((f64)value) < (f64)power_of_ten(DBL_DIG) && (i128)(f64)unit == unit;
}

static bool float_to_exact(f64 value, i128 unit, i128 *out) {
    if (!(fabs(value) < 1e38)) return false;
    if (value == trunc(value)) return !__builtin_mul_overflow((i128)value, unit, out);
    // The shortest decimal that reads back as this float.
    for (i128 tried = 10; tried <= LESSER(unit, power_of_ten(22)); tried *= 10) {
        f64 scaled = nearbyint(value * (f64)tried);
        if (scaled / (f64)tried == value)
            return !__builtin_mul_overflow((i128)scaled, unit / tried, out);
    }
    return false;
}

static bool convert_to_floats(const struct array *from, enum storage storage, void *out) {
    i128 unit = power_of_ten(from->type->scale);
    for (int64_t row = 0; row < from->length; row++) {
        f64 value = 0;
        if (from->valid && !from->valid[row]) {
        } else if (type_is_float(from->type)) {
            value = array_float_at(from, row);
        } else if (!exact_to_float(storage_load(from->storage, from->values, row), unit, &value)) {
            return false;
        }
        if (storage == STORAGE_F64) {
            ((f64 *)out)[row] = value;
        } else {
            ((f32 *)out)[row] = (f32)value;
            if ((f32)value != value && !isnan(value)) return false;
        }
    }
    return true;
}

static bool convert_to_integers(const struct array *from, const struct type *type,
                                enum storage storage, void *out) {
    i128 multiplier = worth(from->type, type), divisor = worth(type, from->type), low, high;
    type_range(type, &low, &high);
    for (int64_t row = 0; row < from->length; row++) {
        i128 value = 0;
        if (from->valid && !from->valid[row]) {
        } else if (type_is_float(from->type)) {
            if (!float_to_exact(array_float_at(from, row), multiplier, &value)) return false;
        } else {
            value = storage_load(from->storage, from->values, row);
            if (multiplier > 1 && __builtin_mul_overflow(value, multiplier, &value)) return false;
            if (divisor > 1 && value % divisor) return false;
            if (divisor > 1) value /= divisor;
        }
        if (value < low || value > high) return false;
        storage_store(storage, out, row, value);
    }
    return true;
}

bool convert_values(const struct array *from, const struct type *type, enum storage storage,
                    void *out) {
    bool is_same = type_equal(from->type, type);
    int64_t length = from->length;
    if (is_same && from->storage == storage) {
        memcpy(out, from->values, (size_t)(length * storage_bytes(storage)));
    } else if (is_same && from->storage == STORAGE_I128 && storage == STORAGE_I64) {
        for (int64_t row = 0; row < length; row++)
            ((i64 *)out)[row] = ((const i64 *)from->values)[2 * row];
    } else if (is_same && from->storage == STORAGE_I32 && storage == STORAGE_I64) {
        for (int64_t row = 0; row < length; row++)
            ((i64 *)out)[row] = ((const i32 *)from->values)[row];
    } else {
        return type_is_float(type) ? convert_to_floats(from, storage, out)
                                   : convert_to_integers(from, type, storage, out);
    }
    return true;
}

BLOCK_LOOP bool convert_narrow(const struct array *from, i32 *restrict out) {
    const i64 *restrict wide = from->values, length = from->length;
    if (from->storage == STORAGE_I32) memcpy(out, from->values, (size_t)length * sizeof *out);
    if (from->storage != STORAGE_I64) return from->storage == STORAGE_I32;
    u64 lost = 0;
    for (i64 row = 0; row < length; row++) {
        out[row] = (i32)wide[row];
        lost |= (u64)wide[row] - (u64)I32_MIN;
    }
    return !(lost >> 32);
}
