#include "engine/plan/algebra/quantile_place.h"

#include <math.h>

// The first convergent of the continued fraction that lies within a float's error of it.
struct ratio quantile_ratio(f64 fraction) {
    const i128 one = (i128)1 << 62, error = one >> 52, scaled = (i128)ldexp(fabs(fraction), 62);
    struct ratio before = {0, 1}, last = {1, 0};
    for (i128 a = scaled, b = one;;) {
        i128 times = a / b, rest = a % b;
        struct ratio next = {(i64)(times * last.numerator + before.numerator),
                             (i64)(times * last.denominator + before.denominator)};
        before = last;
        last = next;
        // Euclid's remainder is the distance to the convergent, times its denominator.
        if (rest <= error * last.denominator) break;
        a = b;
        b = rest;
    }
    if (fraction < 0) last.numerator = last.denominator - last.numerator;
    return last;
}

int64_t quantile_rank(f64 fraction, int64_t count, f64 *between) {
    struct ratio ratio = quantile_ratio(fraction);
    i128 parts = (i128)GREATER(count - 1, 0) * ratio.numerator, rest = parts % ratio.denominator;
    *between =
        (f64)(rest && fraction < 0 ? rest - ratio.denominator : rest) / (f64)ratio.denominator;
    return (int64_t)(parts / ratio.denominator);
}
