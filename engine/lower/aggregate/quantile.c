#include "engine/lower/aggregate/quantile.h"

#include "engine/lower/expr/infinite.h"
#include "engine/lower/window/rank_index.h"
#include "engine/plan/algebra/quantile_place.h"

enum {
    FEWEST_BUCKETED_ROWS = 1 << 16, // fewer are sorted sooner than they are read again
    ROWS_PER_BUCKET = 16,
    BUDGET_BYTES_PER_BUCKET = 256,
    MOST_BUCKETS = 1 << 22,
    MOST_BUCKET_BITS = 16,
    FEWEST_BUCKET_BITS = 6,
    FEWEST_FLOAT_BUCKET_BITS = 13, // the sign and the exponent tell few values apart
    GUESSED_KEPT_SHARE = 32,
};

// A value's bucket is the top `bits` of its key word.
struct buckets {
    struct key_format format;
    int bits, shift;
    int starts; // a buffer: for each group and bucket, the rows of all before it
    // For each group: the buckets of the two values around the answer, and its rows before those.
    struct buffer_column low, high, before;
};

// Integers are taken as they are, which is narrower than as floats.
static struct value argument_of(const struct aggregator *aggregator,
                                struct pipeline_builder *builder) {
    const struct expr *exact = aggregator_exact_argument(aggregator);
    struct value value =
        evaluate(builder, NULL,
                 exact && type_is_integer(exact->type) ? exact : aggregator->aggregate->argument);
    value.valid = 0;
    return value;
}

static struct buckets *plan_buckets(const struct aggregator *aggregator,
                                    struct pipeline_builder *builder, struct value value) {
    struct lowering *lowering = builder->lowering;
    const struct capacity *groups =
        &lowering->physical->capacities[aggregator->accumulators->groups];
    struct buckets buckets = {.format = key_format_of(builder->ir, value, false, false)};
    if (aggregator->aggregate->distinct || groups->kind != CAPACITY_FIXED ||
        buckets.format.key_word_count != 1 || builder->estimated_rows < FEWEST_BUCKETED_ROWS ||
        builder->row_bound > I32_MAX)
        return NULL;
    int64_t most = LESSER(LESSER((int64_t)builder->estimated_rows / ROWS_PER_BUCKET, MOST_BUCKETS),
                          lowering->target.device_bytes / BUDGET_BYTES_PER_BUCKET);
    int bits = key_word_bits(buckets.format.most[0]);
    buckets.bits =
        LESSER(key_word_bits((u64)(most / groups->bound)) - 1, LESSER(bits, MOST_BUCKET_BITS));
    buckets.shift = bits - buckets.bits;
    int fewest = type_is_float(value.type) ? FEWEST_FLOAT_BUCKET_BITS : FEWEST_BUCKET_BITS;
    if (buckets.bits < LESSER(bits, fewest)) return NULL;
    return arena_copy(lowering->arena, &buckets, sizeof buckets);
}

static bool is_quantile(const struct aggregate *aggregate) {
    return aggregate->function == AGGREGATE_QUANTILE ||
           aggregate->function == AGGREGATE_QUANTILE_DISC;
}

const struct aggregator *quantile_leader(const struct aggregator *earlier, int count,
                                         const struct aggregate *aggregate) {
    for (int i = 0; i < count && is_quantile(aggregate); i++) {
        const struct aggregate *other = earlier[i].aggregate;
        if (is_quantile(other) && other->argument == aggregate->argument &&
            other->filter == aggregate->filter && other->distinct == aggregate->distinct)
            return &earlier[i];
    }
    return NULL;
}

void quantile_add(struct aggregator *aggregator, struct pipeline_builder *builder, reg group) {
    if (aggregator->leader) return;
    struct value value = argument_of(aggregator, builder);
    aggregator->buckets = plan_buckets(aggregator, builder, value);
    if (!aggregator->buckets)
        aggregator_collect_picks(aggregator, builder, group, &(struct sort_field){.value = value},
                                 1, value);
}

static reg nearest_integer(struct pipeline_builder *builder, reg real) {
    const struct type *wide = type_decimal(builder->lowering->arena, DECIMAL_DIGITS, 0);
    return value_cast(builder, (struct value){type_of(TYPE_FLOAT64), .data = real}, wide, true,
                      (struct origin){0})
        .data;
}

// The least rank that has the fraction of all values at or before it. The slack keeps the rounding
// of 0.07 * 100 from adding a rank.
static reg discrete_rank(struct pipeline_builder *builder, f64 fraction, reg count, reg last) {
    struct ir *ir = builder->ir;
    const f64 slack = 1 - 0x1p-50;
    reg reach = IR(ir, multiply_f64, count,
                   ir_argument_bits(ir, CLASS_f64, (union bits){.as_f64 = fabs(fraction) * slack}));
    reg rank = ir_convert(ir, nearest_integer(builder, reach), CLASS_i32);
    rank = IR(ir, subtract_i32, rank, IR(ir, less_f64, reach, rank));
    return fraction < 0 ? IR(ir, subtract_i32, last, rank) : rank;
}

struct ranks quantile_ranks(struct pipeline_builder *builder, const struct aggregate *aggregate,
                            reg count) {
    struct ir *ir = builder->ir;
    reg last = ir_greatest(ir, ir_subtract(ir, count, ir_fixed(ir, 1)), ir_fixed(ir, 0));
    if (aggregate->function == AGGREGATE_QUANTILE_DISC) {
        reg rank = discrete_rank(builder, aggregate->fraction, count, last);
        return (struct ranks){.below = rank, .above = rank};
    }
    if (aggregate->argument->type->kind == TYPE_DECIMAL) {
        struct ratio ratio = quantile_ratio(aggregate->fraction);
        reg whole = ir_argument(ir, ratio.denominator);
        reg parts = ir_multiply(ir, last, ir_argument(ir, ratio.numerator));
        reg rank = ir_least(ir, ir_divide(ir, parts, whole), last);
        reg rest = ir_remainder(ir, parts, whole);
        rank = ir_convert(ir, rank, CLASS_i32);
        return (struct ranks){rank, IR(ir, add_i32, rank, ir_less(ir, ir_fixed(ir, 0), rest)), rest,
                              whole, aggregate->fraction < 0};
    }
    reg place = IR(ir, multiply_f64, last,
                   ir_argument_bits(ir, CLASS_f64, (union bits){.as_f64 = aggregate->fraction}));
    reg below = ir_convert(ir, nearest_integer(builder, place), CLASS_i32);
    below = IR(ir, subtract_i32, below, IR(ir, less_f64, place, below));
    reg share = IR(ir, subtract_f64, place, below);
    return (struct ranks){below,
                          IR(ir, add_i32, below, IR(ir, less_f64, ir_zero(ir, CLASS_f64), share)),
                          .share = share};
}

static reg bucket_place(struct ir *ir, const struct buckets *buckets, reg group, reg bucket) {
    return IR(ir, add_i32, IR(ir, shift_left_i32, group, ir_fixed(ir, buckets->bits)), bucket);
}

// How many of the group's values lie in the buckets before this one.
static reg rows_before(struct pipeline_builder *builder, const struct buckets *buckets, reg group,
                       reg bucket) {
    struct ir *ir = builder->ir;
    reg starts = buffer_start(builder, buckets->starts), zero = ir_fixed(ir, 0);
    return IR(ir, subtract_i32,
              ir_load(ir, STORAGE_I32, starts, bucket_place(ir, buckets, group, bucket)),
              ir_load(ir, STORAGE_I32, starts, bucket_place(ir, buckets, group, zero)));
}

static reg bucket_at_rank(struct pipeline_builder *builder, const struct buckets *buckets,
                          reg group, reg rank) {
    struct ir *ir = builder->ir;
    reg bucket = ir_fixed(ir, 0);
    for (int bit = buckets->bits - 1; bit >= 0; bit--) {
        reg later = ir_add(ir, bucket, ir_fixed(ir, 1 << bit));
        bucket = ir_select(ir, ir_less(ir, rank, rows_before(builder, buckets, group, later)),
                           bucket, later);
    }
    return bucket;
}

static void choose_buckets(const struct aggregator *aggregator, struct lowering *lowering) {
    struct buckets *buckets = aggregator->buckets;
    int buffer = aggregator_add_buffer(aggregator, lowering, "buckets of quantiles", 0);
    struct pipeline_builder *builder =
        builder_over(lowering, aggregator->accumulators->groups, "groups");
    struct ranks ranks = quantile_ranks(builder, aggregator->aggregate,
                                        accumulators_read_count(builder, aggregator->accumulators,
                                                                aggregator->count, builder->row));
    reg low = bucket_at_rank(builder, buckets, builder->row, ranks.below);
    reg values[] = {low, bucket_at_rank(builder, buckets, builder->row, ranks.above),
                    rows_before(builder, buckets, builder->row, low)};
    struct buffer_column *columns[] = {&buckets->low, &buckets->high, &buckets->before};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        *columns[i] = buffer_extend(lowering, buffer, sizeof(i32));
        ir_store(builder->ir, STORAGE_I32, buffer_address(builder, *columns[i]), builder->row,
                 values[i], 0);
    }
    builder_finish(builder, aggregator->step, "find the buckets of quantiles");
}

static void count_buckets(struct aggregator *aggregator, struct pipeline_builder *builder,
                          reg group, reg bucket) {
    struct lowering *lowering = builder->lowering;
    struct buckets *buckets = aggregator->buckets;
    int all = capacity_fixed(lowering, capacity_bound(lowering, aggregator->accumulators->groups)
                                           << buckets->bits);
    struct accumulators *counts = accumulators_open(
        builder, aggregator->step, all, bucket_place(builder->ir, buckets, group, bucket));
    accumulators_count(counts, 0);
    buckets->starts = counts->plan->buffer;
    lowering->physical->buffers[buckets->starts].extra_rows = 1;
    builder_finish(builder, aggregator->step, "count values by bucket");
    numbers_sum(lowering, aggregator->step, buckets->starts);
    if (buckets->shift) choose_buckets(aggregator, lowering);
}

void quantile_follow(struct aggregator *aggregator, struct lowering *lowering) {
    const struct buckets *counted = aggregator->leader ? aggregator->leader->buckets : NULL;
    if (!counted) return;
    aggregator->buckets = arena_copy(lowering->arena, counted, sizeof *counted);
    if (counted->shift) choose_buckets(aggregator, lowering);
}

static reg load_of_group(struct pipeline_builder *builder, struct buffer_column column, reg group) {
    return ir_load(builder->ir, STORAGE_I32, buffer_address(builder, column), group);
}

bool quantile_wants_pass(const struct aggregator *aggregator) {
    const struct buckets *buckets = aggregator->buckets;
    return buckets && (!buckets->starts || (buckets->shift && !aggregator->picks));
}

void quantile_add_pass(struct aggregator *aggregator, struct pipeline_builder *builder, reg group) {
    const struct buckets *buckets = aggregator->buckets;
    struct ir *ir = builder->ir;
    aggregator_open_arguments(aggregator, builder, group, &(struct value){0}, &(struct value){0});
    struct value value = argument_of(aggregator, builder);
    reg fits = 0, key_word = normalized_key_encode(ir, &buckets->format, value, &fits).key_word[0];
    reg bucket = ir_low_bits(ir, ir_shift_right(ir, key_word, buckets->shift), buckets->bits);
    if (!buckets->starts) {
        count_buckets(aggregator, builder, group, bucket);
        return;
    }
    builder_filter(
        builder, ir_and(ir, ir_less_equal(ir, load_of_group(builder, buckets->low, group), bucket),
                        ir_less_equal(ir, bucket, load_of_group(builder, buckets->high, group))));
    builder_commit(builder);
    builder->estimated_rows /= GUESSED_KEPT_SHARE;
    aggregator_collect_picks(aggregator, builder, group, &(struct sort_field){.value = value}, 1,
                             value);
    builder_finish(builder, aggregator->step, "collect the values near quantiles");
}

static struct value value_at_rank(const struct aggregator *aggregator,
                                  struct pipeline_builder *builder, reg group, reg rank,
                                  reg exists) {
    const struct buckets *buckets = aggregator->buckets;
    struct ir *ir = builder->ir;
    struct value value;
    if (aggregator->leader && !buckets) aggregator = aggregator->leader;
    if (aggregator->picks) {
        if (buckets)
            rank = IR(ir, subtract_i32, rank, load_of_group(builder, buckets->before, group));
        value = aggregator_pick(aggregator, builder, group, rank, exists);
    } else {
        reg key_word = ir_least(ir, bucket_at_rank(builder, buckets, group, rank),
                                ir_argument(ir, buckets->format.most[0]));
        value = normalized_key_decode(ir, &buckets->format,
                                      (struct normalized_key){.key_word = {key_word}});
        value.valid = exists;
    }
    const struct type *type = aggregator->aggregate->argument->type;
    return type_is_integer(value.type)
               ? value_cast(builder, value, type, false, aggregator->aggregate->origin)
               : value;
}

struct value quantile_read(const struct aggregator *aggregator, struct pipeline_builder *builder,
                           reg group, reg count, reg exists) {
    struct ranks ranks = quantile_ranks(builder, aggregator->aggregate, count);
    struct value low = value_at_rank(aggregator, builder, group, ranks.below, exists);
    if (!ranks.share) return low;
    return quantile_between(
        builder, low, value_at_rank(aggregator, builder, group, ranks.above, exists).data, ranks);
}

// Exactly. Each value is first divided by `whole`, so that no product passes 128 bits.
static reg decimal_between(struct ir *ir, struct value low, reg high, struct ranks ranks) {
    const reg ends[] = {low.data, high}, zero = ir_fixed(ir, 0);
    const reg weights[] = {ir_subtract(ir, ranks.whole, ranks.share), ranks.share};
    reg sum = zero, rest = zero;
    for (int i = 0; i < 2; i++) {
        sum = ir_add(ir, sum, ir_multiply(ir, ir_divide(ir, ends[i], ranks.whole), weights[i]));
        rest =
            ir_add(ir, rest, ir_multiply(ir, ir_remainder(ir, ends[i], ranks.whole), weights[i]));
    }
    sum = ir_add(ir, sum, ir_floor_divide(ir, rest, ranks.whole));
    reg is_inexact = ir_not(ir, ir_equal(ir, ir_remainder(ir, rest, ranks.whole), zero));
    reg goes_up =
        quantile_cuts_to_zero(low.type) ? ir_less(ir, sum, zero) : ir_bool(ir, ranks.is_from_top);
    return IR(ir, add_i128, sum, ir_and(ir, is_inexact, goes_up));
}

// Rounded, and infinite if either is.
static reg time_between(struct pipeline_builder *builder, struct value low, reg high, reg share) {
    struct ir *ir = builder->ir;
    reg gap = IR(ir, multiply_f64, IR(ir, subtract_f64, high, low.data), share);
    if (class_of_range(range_add(ir_range(ir, high), ir_range(ir, high))) != CLASS_i128)
        gap = IR(ir, multiply_f64, ir_subtract(ir, high, low.data), share);
    struct value ends[] = {low, {low.type, .data = high}};
    struct infinite infinite = {0};
    for (int i = 0; i < 2; i++) infinite_set_aside(ir, &ends[i], &infinite);
    low.data = IR(ir, add_i128, low.data, nearest_integer(builder, gap));
    return infinite_put_back(ir, low, infinite).data;
}

struct value quantile_between(struct pipeline_builder *builder, struct value low, reg high,
                              struct ranks ranks) {
    struct ir *ir = builder->ir;
    reg share = ranks.share;
    if (type_is_float(low.type)) {
        reg rest = IR(ir, subtract_f64, ir_fixed_real(ir, CLASS_f64, 1), share);
        reg mixed = IR(ir, add_f64, IR(ir, multiply_f64, low.data, rest),
                       IR(ir, multiply_f64, high, share));
        low.data = ir_select(ir, ir_equal(ir, low.data, high), low.data,
                             ir_convert(ir, mixed, ir_class(ir, low.data)));
        return low;
    }
    reg between = low.type->kind == TYPE_DECIMAL ? decimal_between(ir, low, high, ranks)
                                                 : time_between(builder, low, high, share);
    low.data =
        ir_assume(ir, ir_least(ir, ir_greatest(ir, between, low.data), high), ir_range(ir, high));
    return low;
}
