// Finds the segments whose statistics rule a comparison with constants out.
#include "engine/lower/scalar.h"
#include "engine/lower/scan.h"

// Values of every ordered type, on one line. Rounding to it keeps their order but may join
// neighbours, so a strict bound counts only where the values are small enough to stay apart.
typedef long double point;

struct interval {
    point low, high;
    bool excludes_low, excludes_high;
};

static point point_of(const struct type *type, i128 stored) {
    return type->kind == TYPE_DATE ? (point)stored * SECONDS_PER_DAY
                                   : (point)stored / (point)power_of_ten(type->scale);
}

static bool is_sharp(const struct type *type, i128 stored) {
    return type->scale <= 9 && stored > -(1L << 60) && stored < 1L << 60;
}

// The column under casts that change no value, or NULL.
static const struct expr *bare_column(const struct expr *expr) {
    while (expr->kind == EXPR_CALL && expr->function == FUNCTION_CAST) {
        const struct type *from = expr->arguments[0]->type, *to = expr->type;
        bool is_kept = (type_is_exact(from) && type_is_exact(to) && to->scale >= from->scale) ||
                       (from->kind == TYPE_FLOAT32 && to->kind == TYPE_FLOAT64) ||
                       ((from->kind == TYPE_DATE || from->kind == TYPE_TIMESTAMP) &&
                        to->kind == TYPE_TIMESTAMP && to->scale >= from->scale);
        if (!is_kept) return NULL;
        expr = expr->arguments[0];
    }
    return expr->kind == EXPR_COLUMN ? expr : NULL;
}

// Where a constant lies among the vector's stored values. False if that cannot be told.
static bool locate(struct flow *flow, const struct expr *constant, const struct vector *vector,
                   point *out, bool *sharp) {
    const struct type *type = constant->type;
    struct literal literal;
    if (type_is_nested(type) || !constant_known(flow, NULL, constant, &literal) || literal.is_null)
        return false;
    *sharp = true;
    if (type_is_float(type)) {
        *out = literal.real;
        return !isnan(*out);
    }
    if (type_storage(type) != STORAGE_STRING) {
        *out = point_of(type, literal.integer);
        *sharp = is_sharp(type, literal.integer);
        return *sharp || !type->scale;
    }
    if (!vector->dictionary) return false;
    int64_t rank = dictionary_rank(vector->dictionary, literal.text);
    bool is_present = rank < vector->dictionary->strings.length &&
                      text_equal(dictionary_string(vector->dictionary, rank), literal.text);
    *out = (point)rank - (is_present ? 0 : 0.5L);
    return true;
}

static bool reaches_up_to(struct interval wanted, point high) {
    return wanted.excludes_low ? high > wanted.low : high >= wanted.low;
}

static bool reaches_down_to(struct interval wanted, point low) {
    return wanted.excludes_high ? low < wanted.high : low <= wanted.high;
}

// The interval as stored integers, of those that the vector has, found by bisecting each end.
static struct range stored_range(const struct type *type, const struct statistics *whole,
                                 struct interval wanted) {
    struct range all = {whole->low, whole->high}, first = all, last = all;
    if (!is_sharp(type, all.low) || !is_sharp(type, all.high)) {
        if (type->scale || range_bits(all) > 64) return all;
        wanted.excludes_low = wanted.excludes_high = false;
    }
    for (first.high++; first.low < first.high;) {
        i128 middle = first.low + (first.high - first.low) / 2;
        first = reaches_up_to(wanted, point_of(type, middle))
                    ? (struct range){first.low, middle}
                    : (struct range){middle + 1, first.high};
    }
    for (last.low--; last.low < last.high;) {
        i128 middle = last.high - (last.high - last.low) / 2;
        last = reaches_down_to(wanted, point_of(type, middle))
                   ? (struct range){middle, last.high}
                   : (struct range){last.low, middle - 1};
    }
    return (struct range){first.low, last.high};
}

static bool floats_may_meet(const struct statistics *statistics, struct interval wanted) {
    return (statistics->may_be_nan && wanted.high == INFINITY) ||
           (reaches_up_to(wanted, statistics->float_high) &&
            reaches_down_to(wanted, statistics->float_low));
}

static bool interval_of(struct flow *flow, const struct expr *call, int side,
                        const struct vector *vector, struct interval *out) {
    bool sharp = false;
    *out = (struct interval){.low = INFINITY, .high = -INFINITY};
    for (int i = 0; i < call->argument_count; i++) {
        point at;
        if (i == side) continue;
        if (!locate(flow, call->arguments[i], vector, &at, &sharp)) return false;
        *out = (struct interval){.low = LESSER(out->low, at), .high = GREATER(out->high, at)};
    }
    if (call->function == FUNCTION_EQUAL || call->function == FUNCTION_IN) return true;
    bool is_less = call->function == FUNCTION_LESS || call->function == FUNCTION_LESS_EQUAL;
    bool is_strict = sharp &&
                     (call->function == FUNCTION_LESS || call->function == FUNCTION_GREATER) &&
                     call->arguments[0]->type->scale == call->arguments[1]->type->scale;
    if (is_less == (side == 0))
        *out = (struct interval){-INFINITY, out->high, false, is_strict};
    else
        *out = (struct interval){out->low, INFINITY, is_strict, false};
    return true;
}

void scan_skip_segments(struct flow *flow, const struct expr *condition) {
    if (!flow->scan || !flow->lowering->plan->options.skip_segments || condition->kind != EXPR_CALL)
        return;
    enum function function = condition->function;
    if (function != FUNCTION_EQUAL && function != FUNCTION_IN &&
        (function < FUNCTION_LESS || function > FUNCTION_GREATER_EQUAL))
        return;
    int side = function != FUNCTION_IN && condition->arguments[0]->is_constant;
    const struct expr *column = bare_column(condition->arguments[side]);
    const struct vector *vector = column ? scan_vector(flow, column->column) : NULL;
    struct interval wanted;
    if (!vector || !interval_of(flow, condition, side, vector, &wanted)) return;
    bool is_float = type_is_float(column->type);
    struct range stored =
        is_float ? (struct range){0} : stored_range(column->type, &vector->statistics, wanted);
    for (int64_t i = 0; i < flow->scan->piece_count; i++) {
        struct scan_piece *piece = &flow->scan->pieces[i];
        const struct statistics *statistics = &vector->segments[piece->segment].statistics;
        piece->is_skipped |= is_float
                                 ? !floats_may_meet(statistics, wanted)
                                 : statistics->high < stored.low || statistics->low > stored.high;
    }
}
