// Finds the segments whose statistics rule out a comparison with constants, or a place among the
// first rows of a sort.
#include "engine/column/infinity.h"
#include "engine/column/zone.h"
#include "engine/lower/expr/place.h"
#include "engine/lower/expr/scalar.h"
#include "engine/lower/scan/scan.h"

#include <stdlib.h>

// Values of every ordered type, on one line. Rounding to it keeps their order but may join
// neighbours, so a strict bound counts only where the values are small enough to stay apart.
typedef long double point;

struct zone_interval {
    point low, high;
    bool excludes_low, excludes_high;
};

// A comparison of a scan's column, which is the call's argument `side`, with constants.
struct segment_test {
    const struct expr *call;
    int side, reader; // which is 0 if the test is for all
    struct late_constant *constants;
    const struct type *type;
    const struct vector *vector;
    struct statistics common;   // if these bounds meet the constants, so do those of every segment
    struct zone_interval fixed; // in place of a call
};

static point point_of(const struct type *type, i128 stored) {
    if (type_is_dated(type) && (stored >= infinity_of(type) || stored <= -infinity_of(type)))
        return stored > 0 ? (point)I128_MAX : (point)I128_MIN;
    return type->kind == TYPE_DATE ? (point)stored * SECONDS_PER_DAY
                                   : (point)stored / (point)power_of_ten(type->scale);
}

static bool is_sharp(const struct type *type, i128 stored) {
    return type->scale <= 9 && stored > -(1L << 60) && stored < 1L << 60;
}

// Where a constant lies among the vector's stored values. False if that cannot be told.
static bool locate(const struct late_constant *constant, const struct vector *vector, point *out,
                   bool *sharp) {
    const struct type *type = constant->type;
    struct literal literal = late_constant_now(constant);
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
    struct place_of_constant place = place_among_codes(vector->dictionary, literal.text);
    *out = (point)(place.floor + place.ceiling) / 2;
    return true;
}

static bool reaches_up_to(struct zone_interval wanted, point high) {
    return wanted.excludes_low ? high > wanted.low : high >= wanted.low;
}

static bool reaches_down_to(struct zone_interval wanted, point low) {
    return wanted.excludes_high ? low < wanted.high : low <= wanted.high;
}

// The interval as stored integers, of those that the vector has, found by bisecting each end.
static struct range stored_range(const struct type *type, const struct statistics *whole,
                                 struct zone_interval wanted) {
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

static bool floats_may_meet(const struct statistics *statistics, struct zone_interval wanted) {
    return (statistics->may_be_nan && wanted.high == INFINITY) ||
           (reaches_up_to(wanted, statistics->float_high) &&
            reaches_down_to(wanted, statistics->float_low));
}

static bool interval_of(const struct segment_test *test, struct zone_interval *out) {
    const struct expr *call = test->call;
    bool sharp = false;
    *out = test->fixed;
    if (!call) return true;
    *out = (struct zone_interval){.low = INFINITY, .high = -INFINITY};
    for (int i = 0; i < call->argument_count - 1; i++) {
        point at;
        if (!locate(&test->constants[i], test->vector, &at, &sharp)) return false;
        *out = (struct zone_interval){.low = LESSER(out->low, at), .high = GREATER(out->high, at)};
    }
    if (call->function == FUNCTION_EQUAL || call->function == FUNCTION_IN) return true;
    bool is_less = function_is_less(call->function);
    bool is_strict = sharp &&
                     (call->function == FUNCTION_LESS || call->function == FUNCTION_GREATER) &&
                     call->arguments[0]->type->scale == call->arguments[1]->type->scale;
    if (is_less == (test->side == 0))
        *out = (struct zone_interval){-INFINITY, out->high, false, is_strict};
    else
        *out = (struct zone_interval){out->low, INFINITY, is_strict, false};
    return true;
}

static struct statistics common_statistics(const struct scan *scan, const struct vector *vector) {
    struct statistics common = {.low = I128_MIN,
                                .high = I128_MAX,
                                .float_low = -INFINITY,
                                .float_high = INFINITY,
                                .may_be_nan = true};
    for (int64_t i = 0; i < scan->piece_count; i++) {
        const struct statistics *own = &vector->segments[scan->pieces[i].segment].statistics;
        common.low = GREATER(common.low, own->low);
        common.high = LESSER(common.high, own->high);
        common.float_low = GREATER(common.float_low, own->float_low);
        common.float_high = LESSER(common.float_high, own->float_high);
        common.may_be_nan &= own->may_be_nan;
    }
    return common;
}

// That of a column whose statistics bound its values, or NULL.
static const struct vector *bounded_vector(struct pipeline_builder *builder,
                                           const struct expr *column) {
    if (!column || !builder->scan || !builder->lowering->plan->options.skip_segments) return NULL;
    const struct vector *vector = scan_vector(builder, column->column);
    return vector && (type_storage(column->type) != STORAGE_STRING || vector->dictionary) ? vector
                                                                                          : NULL;
}

static point bound_of(const struct type *type, const struct statistics *statistics, bool is_high) {
    if (type_is_float(type)) return is_high ? statistics->float_high : statistics->float_low;
    return point_of(type, is_high ? statistics->high : statistics->low);
}

static int greatest_first(const void *a, const void *b) {
    return (*(const point *)a < *(const point *)b) - (*(const point *)a > *(const point *)b);
}

// A value that `wanted` rows reach or pass, going by `sign`: the worst of a piece that has so many,
// or the worst of the best rows of so many segments.
static point sure_bound(struct pipeline_builder *builder, const struct type *type,
                        const struct vector *vector, int sign, int64_t wanted) {
    const struct scan *scan = builder->scan;
    point bound = -INFINITY, *bests = ARENA_NEW(builder->lowering->arena, point, scan->piece_count);
    int64_t count = 0;
    for (int64_t i = 0; i < scan->piece_count; i++) {
        const struct segment *segment = &vector->segments[scan->pieces[i].segment];
        const struct statistics *own = &segment->statistics;
        int64_t rows = scan->pieces[i].table_rows;
        if (rows >= wanted && !own->may_be_null && !own->may_be_nan)
            bound = fmaxl(bound, sign * bound_of(type, own, sign < 0));
        if (own->is_tight && rows == segment->length)
            bests[count++] = sign * bound_of(type, own, sign > 0);
    }
    if (count < wanted) return sign * bound;
    qsort(bests, (size_t)count, sizeof *bests, greatest_first);
    return sign * fmaxl(bound, bests[wanted - 1]);
}

void scan_skip_beyond_first(struct pipeline_builder *builder, const struct step *sort,
                            int64_t wanted) {
    const struct step *below = step_under_projections(sort->input);
    if (below->kind != STEP_SCAN || !sort->order_count) return;
    const struct expr *column = expr_bare_column(sort->orders[0].expr);
    const struct vector *vector = bounded_vector(builder, column);
    if (!vector || (sort->orders[0].nulls_first && vector->statistics.may_be_null)) return;
    // A field's statistics do not tell of its struct's nulls.
    if (!columns_have(below->outputs, column->column)) return;
    const struct type *type = column->type;
    struct zone_interval first = {.low = -INFINITY, .high = INFINITY};
    if (sort->orders[0].descending)
        first.low = sure_bound(builder, type, vector, 1, wanted);
    else
        first.high = sure_bound(builder, type, vector, -1, wanted);
    ARENA_PUSH(builder->lowering->arena, builder->scan->tests, builder->scan->test_count) =
        (struct segment_test){.type = type,
                              .vector = vector,
                              .common = common_statistics(builder->scan, vector),
                              .fixed = first};
}

void scan_skip_segments(struct pipeline_builder *builder, const struct expr *condition) {
    struct arena *arena = builder->lowering->arena;
    if (condition->kind != EXPR_CALL) return;
    enum function function = condition->function;
    if (function != FUNCTION_EQUAL && function != FUNCTION_IN && !function_is_inequality(function))
        return;
    int side = function != FUNCTION_IN && condition->arguments[0]->is_constant;
    const struct expr *column = expr_bare_column(condition->arguments[side]);
    const struct vector *vector = bounded_vector(builder, column);
    if (!vector) return;
    struct late_constant *constants =
        ARENA_NEW(arena, struct late_constant, condition->argument_count - 1);
    for (int i = 0; i < condition->argument_count - 1; i++)
        if (!late_constant_find(builder, NULL, condition->arguments[i + !side], &constants[i]) ||
            constants[i].is_null)
            return;
    ARENA_PUSH(arena, builder->scan->tests, builder->scan->test_count) =
        (struct segment_test){condition,
                              side,
                              builder->scan->reader_count,
                              constants,
                              column->type,
                              vector,
                              .common = common_statistics(builder->scan, vector)};
}

void scan_note_runtime_filter(struct pipeline_builder *builder,
                              const struct runtime_filter *filter) {
    struct scan *scan = builder->scan;
    const struct vector *vector = scan_vector(builder, filter->column);
    if (vector && !vector->dictionary && !builder->is_shared &&
        builder->lowering->plan->options.skip_segments)
        ARENA_PUSH(builder->lowering->arena, scan->key_filters, scan->key_filter_count) =
            (struct scan_key_filter){filter, vector};
}

static bool may_meet(const struct statistics *statistics, const struct zone_interval *floats,
                     struct range stored) {
    return floats ? floats_may_meet(statistics, *floats)
                  : statistics->high >= stored.low && statistics->low <= stored.high;
}

bool scan_mark_skipped(struct scan *scan) {
    bool had_skipped = scan->has_skipped;
    for (int64_t i = 0; had_skipped && i < scan->piece_count; i++) {
        scan->pieces[i].is_skipped = false;
        scan->pieces[i].refusals = scan->pieces[i].last_refuser = 0;
    }
    scan->has_skipped = false;
    for (int number = 0; number < scan->test_count; number++) {
        const struct segment_test *test = &scan->tests[number];
        struct zone_interval wanted;
        if (!interval_of(test, &wanted)) continue;
        const struct zone_interval *floats = type_is_float(test->type) ? &wanted : NULL;
        struct range stored = floats ? (struct range){0}
                                     : stored_range(test->type, &test->vector->statistics, wanted);
        if (may_meet(&test->common, floats, stored)) continue;
        scan->has_skipped = true;
        for (int64_t i = 0; i < scan->piece_count; i++) {
            struct scan_piece *piece = &scan->pieces[i];
            if (may_meet(&test->vector->segments[piece->segment].statistics, floats, stored))
                continue;
            piece->refusals += piece->last_refuser != test->reader;
            piece->last_refuser = test->reader;
            piece->is_skipped |= !test->reader || piece->refusals == scan->reader_count;
        }
    }
    return had_skipped || scan->has_skipped;
}
