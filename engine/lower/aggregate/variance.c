#include "engine/lower/aggregate/variance.h"

// One pass is trusted while it loses no more than five bits.
static const f64 MOST_CANCELLATION = 32;

// False if the sums might not fit.
static bool add_exact_moments(struct aggregator *aggregator, struct pipeline_builder *builder) {
    enum { MOST_BITS = 31, MOST_SUM_BITS = 63 };
    struct ir *ir = builder->ir;
    const struct expr *exact = aggregator_exact_argument(aggregator);
    if (!exact) return false;
    reg value = evaluate(builder, NULL, exact).data;
    struct range range = ir_range(ir, value);
    int bits = range_bits(range);
    if (bits > MOST_BITS || bits + key_word_bits((u64)builder->row_bound) > MOST_SUM_BITS)
        return false;
    value = ir_subtract(ir, value, ir_argument(ir, range.low));
    aggregator->exact = accumulators_add_exact(aggregator->accumulators, value, 0);
    aggregator->squares =
        accumulators_add_exact(aggregator->accumulators, ir_multiply(ir, value, value), 0);
    return true;
}

void variance_add(struct aggregator *aggregator, struct pipeline_builder *builder, reg value) {
    if (add_exact_moments(aggregator, builder)) return;
    aggregator->cell = accumulators_add_real(aggregator->accumulators, value, 0);
    aggregator->squares_cell = accumulators_add_real(
        aggregator->accumulators, IR(builder->ir, multiply_f64, value, value), 0);
}

// The sum of squares about the mean, from the first pass.
static reg estimate_deviations(const struct aggregator *aggregator,
                               struct pipeline_builder *builder, reg group, reg *is_doubtful) {
    struct ir *ir = builder->ir;
    reg sum = accumulators_read(builder, aggregator->accumulators, aggregator->cell, STORAGE_F64,
                                group),
        squares = accumulators_read(builder, aggregator->accumulators, aggregator->squares_cell,
                                    STORAGE_F64, group),
        count =
            accumulators_read_count(builder, aggregator->accumulators, aggregator->count, group);
    reg deviations = IR(ir, subtract_f64, squares,
                        IR(ir, multiply_f64, sum, aggregator_mean(aggregator, builder, group)));
    reg most = IR(ir, multiply_f64, deviations, ir_fixed_real(ir, CLASS_f64, MOST_CANCELLATION));
    reg is_finite = ir_less(ir, squares, ir_fixed_real(ir, CLASS_f64, INFINITY));
    *is_doubtful = ir_and(ir, ir_less(ir, ir_fixed(ir, 1), count),
                          ir_or(ir, ir_less(ir, most, squares), ir_not(ir, is_finite)));
    return deviations;
}

int variance_find_doubt(const struct aggregator *aggregators, int count,
                        struct lowering *lowering) {
    const struct step *step = aggregators->step;
    int doubt =
        buffer_add(lowering, (struct buffer_plan){step_label(lowering, step, "doubt of variances"),
                                                  "totals", step, capacity_fixed(lowering, 1),
                                                  sizeof(u32), .is_zeroed = true});
    struct pipeline_builder *builder =
        builder_over(lowering, aggregators->accumulators->groups, "groups");
    for (int i = 0; i < count; i++) {
        if (!aggregator_has_second_pass(&aggregators[i])) continue;
        reg is_doubtful;
        estimate_deviations(&aggregators[i], builder, builder->row, &is_doubtful);
        IR(builder->ir, set_bit, buffer_start(builder, doubt), ir_fixed(builder->ir, 0),
           is_doubtful);
    }
    builder_finish(builder, step, "check the variances");
    return doubt;
}

void variance_add_deviations(struct aggregator *aggregator, struct pipeline_builder *builder,
                             struct accumulators *accumulators, reg group) {
    struct ir *ir = builder->ir;
    struct value argument = {0}, order = {0};
    aggregator_open_arguments(aggregator, builder, group, &argument, &order);
    reg deviation =
        IR(ir, subtract_f64, argument.data, aggregator_mean(aggregator, builder, group));
    aggregator->second_pass = accumulators;
    aggregator->deviation_cell =
        accumulators_add_real(accumulators, IR(ir, multiply_f64, deviation, deviation), 0);
}

static reg exact_deviations(const struct aggregator *aggregator, struct pipeline_builder *builder,
                            reg group, reg count) {
    struct ir *ir = builder->ir;
    reg sum = accumulators_read_count(builder, aggregator->accumulators, aggregator->exact.limbs[0],
                                      group),
        squares = accumulators_read_count(builder, aggregator->accumulators,
                                          aggregator->squares.limbs[0], group);
    reg spread = ir_subtract(ir, ir_multiply(ir, count, squares), ir_multiply(ir, sum, sum));
    f64 unit = (f64)power_of_ten(aggregator_exact_argument(aggregator)->type->scale);
    return IR(ir, divide_f64, spread,
              IR(ir, multiply_f64, count, ir_fixed_real(ir, CLASS_f64, unit * unit)));
}

struct value variance_read(const struct aggregator *aggregator, struct pipeline_builder *builder,
                           reg group) {
    struct ir *ir = builder->ir;
    reg count =
            accumulators_read_count(builder, aggregator->accumulators, aggregator->count, group),
        deviations;
    if (aggregator->second_pass) {
        reg is_doubtful, estimate = estimate_deviations(aggregator, builder, group, &is_doubtful);
        deviations = ir_select(ir, is_doubtful,
                               accumulators_read(builder, aggregator->second_pass,
                                                 aggregator->deviation_cell, STORAGE_F64, group),
                               estimate);
    } else {
        deviations = exact_deviations(aggregator, builder, group, count);
    }
    return (struct value){
        type_of(TYPE_FLOAT64), ir_less(ir, ir_fixed(ir, 1), count),
        .data = IR(ir, divide_f64, deviations, ir_subtract(ir, count, ir_fixed(ir, 1)))};
}
