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
