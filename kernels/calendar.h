// The Gregorian calendar, carried back before its start, with a year 0. A date is days since
// 1970-01-01; a time or timestamp is ticks of 10^-scale seconds, and no day has a leap second.
#pragma once

#include "kernels/prelude.h"

enum { SECONDS_PER_DAY = 86400, DAYS_PER_ERA = 146097 }; // the calendar repeats every 400 years

struct civil {
    i32 year, month, day; // the last two count from 1
};

// `b` is positive in both.
INLINE i64 floor_divide(i64 a, i64 b) { return a / b - (a % b < 0); }
INLINE i64 floor_modulo(i64 a, i64 b) { return a % b + (a % b < 0 ? b : 0); }

// The scale is 0, 3, 6 or 9.
INLINE i64 ticks_per_second(int scale) {
    return scale == 6 ? 1000000 : scale == 9 ? 1000000000 : scale == 3 ? 1000 : 1;
}

INLINE bool is_leap_year(i64 year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

INLINE i32 days_in_month(i64 year, i32 month) {
    return month == 2 ? 28 + is_leap_year(year) : 30 + ((month + (month >> 3)) & 1);
}

// Years run from March here, so that the leap day is the last. Every step is unsigned, 32 bits wide
// and free of branches, for any date.
INLINE struct civil civil_of_days(i32 days) {
    // I32_MIN is day 131,235 of the era that starts 14,695 eras before the year 0.
    u32 since_first = (u32)days + 0x80000000U;
    u32 quarter_days = 4 * (since_first % DAYS_PER_ERA + 131235) + 3;
    u32 century = 4 * (since_first / DAYS_PER_ERA) + quarter_days / DAYS_PER_ERA;
    u32 of_century = quarter_days % DAYS_PER_ERA | 3;
    u32 of_year = of_century % 1461 / 4;
    u32 month = (5 * of_year + 2) / 153, is_next_year = month >= 10;
    struct civil date = {(i32)(100 * century + of_century / 1461 + is_next_year) - 14695 * 400,
                         (i32)(month + 3 - 12 * is_next_year),
                         (i32)(of_year - (153 * month + 2) / 5 + 1)};
    return date;
}

// The month is from 1 to 12, and the year is within 2^50 of 0. The day may run past the month.
INLINE i64 days_of_civil(i64 year, i32 month, i32 day) {
    i64 from_march = year - (month <= 2), era = floor_divide(from_march, 400);
    u32 of_era = (u32)(from_march - 400 * era);
    u32 of_year = (153 * (u32)(month + (month <= 2 ? 9 : -3)) + 2) / 5;
    return era * DAYS_PER_ERA + (365 * of_era + of_era / 4 - of_era / 100 + of_year) + day - 719469;
}
