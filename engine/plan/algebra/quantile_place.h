// Where an interpolated quantile of decimals lies. It is worked out in integers, since a float's
// error would change its last digit. A negative fraction counts from the top.
#pragma once

#include "engine/column/type.h"

struct ratio {
    i64 numerator, denominator; // at most 2^53
};

// The part of the way up from the least value. It is a simple ratio that the float stands for, such
// as 3/10 or 1/3.
struct ratio quantile_ratio(f64 fraction);
// The rank of the value at or below the quantile of `count` values. *between is the fraction that
// gives the same quantile of only that value and the next, or 0 if it needs no next one.
int64_t quantile_rank(f64 fraction, int64_t count, f64 *between);

// As in DuckDB. Narrower decimals are cut toward the end that the fraction counts from.
static inline bool quantile_cuts_to_zero(const struct type *decimal) {
    enum { NARROW_DIGITS = 18 };
    return decimal->precision > NARROW_DIGITS;
}
