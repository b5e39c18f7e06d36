// Numbers, dates and times in the spellings of spreadsheets and of many countries. The text has no
// spaces around it.
#pragma once

#include "engine/column/type.h"
#include "kernels/parse_time.h"

enum decimal_mark { MARK_POINT, MARK_COMMA, MARKS };

struct csv_number {
    str text; // without its sign
    enum decimal_mark mark;
    bool is_negative, has_plus, has_leading_zero;
    bool has_fraction, has_exponent; // the latter also for NaN and infinity
    bool depends_on_mark;            // it holds a point or a comma
    i64 whole_digits, scale, significant_digits;
    u64 digits; // all of them, if at most 19 are significant
};

bool csv_read_number(str text, enum decimal_mark mark, struct csv_number *out);
f64 csv_number_f64(const struct csv_number *number);
f32 csv_number_f32(const struct csv_number *number);
// The number times 10^scale. False if that would round it.
bool csv_number_exact(const struct csv_number *number, int scale, i128 *out);

// The commonest spelling, which the loops over all cells try first: perhaps a minus, at most 15
// digits with no needless zero in front, and perhaps a decimal mark between them.
struct csv_plain_number {
    i64 digits;
    int whole_digits, scale;
};

INLINE bool csv_read_plain_number(str text, enum decimal_mark mark, struct csv_plain_number *out) {
    if (text.length < 1 || text.length > 15) return false;
    const u8 *start = text.data + (text.data[0] == '-'), *end = text.data + text.length,
             *point = end;
    i64 digits = 0;
    for (const u8 *at = start; at < end; at++) {
        if (is_ascii_digit(*at))
            digits = 10 * digits + (*at - '0');
        else if (*at == (mark == MARK_POINT ? '.' : ',') && point == end)
            point = at;
        else
            return false;
    }
    if (point == start || point + 1 == end || (*start == '0' && point > start + 1)) return false;
    *out = (struct csv_plain_number){start == text.data ? digits : -digits, (int)(point - start),
                                     point == end ? 0 : (int)(end - point) - 1};
    return digits || start == text.data; // minus zero is a float of its own
}

// Both numbers are exact, so the one division rounds correctly.
INLINE f64 csv_plain_f64(struct csv_plain_number number) {
    static const f64 powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    return (f64)number.digits / powers[number.scale];
}

// Likewise YYYY-MM-DD.
INLINE bool csv_read_plain_date(str text, struct civil *out) {
    const u8 *at = text.data;
    if (text.length != 10 || at[4] != '-' || at[7] != '-') return false;
    u32 digits[] = {at[0] - '0', at[1] - '0', at[2] - '0', at[3] - '0',
                    at[5] - '0', at[6] - '0', at[8] - '0', at[9] - '0'};
    bool are_digits = true;
#pragma GCC unroll 8
    for (size_t i = 0; i < COUNT_OF(digits); i++) are_digits &= digits[i] < 10;
    *out = (struct civil){(i32)(digits[0] * 1000 + digits[1] * 100 + digits[2] * 10 + digits[3]),
                          (i32)(digits[4] * 10 + digits[5]), (i32)(digits[6] * 10 + digits[7])};
    return are_digits && out->month >= 1 && out->month <= 12 && out->day >= 1 &&
           (out->day <= 28 || out->day <= days_in_month(out->year, out->month));
}

// And such a date with HH:MM:SS, up to six more digits, and perhaps a mark of UTC.
struct csv_plain_timestamp {
    struct civil date;
    i64 microseconds; // of the day
    bool has_zone;
};

INLINE bool csv_read_plain_timestamp(str text, struct csv_plain_timestamp *out) {
    const u8 *at = text.data, *end = at + text.length;
    if (text.length < 19 || (at[10] != ' ' && at[10] != 'T') || at[13] != ':' || at[16] != ':' ||
        !csv_read_plain_date(str_of(at, 10), &out->date))
        return false;
    i64 seconds = 0, fraction = 0;
#pragma GCC unroll 3
    for (int i = 11; i < 19; i += 3) {
        u32 tens = at[i] - '0', ones = at[i + 1] - '0';
        if (tens > 5 || ones > 9) return false;
        seconds = 60 * seconds + (10 * tens + ones);
    }
    at += 19;
    if (end - at > 1 && *at == '.' && is_ascii_digit(*++at))
        for (i64 unit = 100000; unit && at < end && is_ascii_digit(*at); unit /= 10)
            fraction += unit * (*at++ - '0');
    out->microseconds = seconds * 1000000 + fraction;
    out->has_zone = at < end;
    size_t left = (size_t)(end - at);
    return seconds < SECONDS_PER_DAY && at[-1] != '.' &&
           (!left || (left == 1 && *at == 'Z') ||
            ((left == 3 || left == 6) && !memcmp(at, "+00:00", left)));
}

// The order of a date such as 01/02/03. Dates that can only be read one way fit every order.
enum date_order { ORDER_DMY, ORDER_MDY, ORDER_YMD, ORDERS };

struct csv_moment {
    struct moment moment;
    bool depends_on_order;
};

// `is_settled`: the client named the order, so spellings that are unusual for it are dates too.
bool csv_read_moment(str text, enum date_order order, bool is_settled, struct csv_moment *out);
// False if it would be rounded, or does not fit.
bool csv_moment_value(struct moment moment, const struct type *type, i128 *out);

// NA, NULL and their like, which are null in a column that is not text.
bool csv_is_missing(str text);
