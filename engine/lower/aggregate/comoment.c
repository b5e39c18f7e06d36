#include "engine/lower/aggregate/comoment.h"

// Cells, for x and y where there are two.
struct comoment {
    i64 weight, sums[2];
    i64 products, deviations[2];
};

static reg weighted(const struct aggregator *aggregator, struct pipeline_builder *builder,
                    reg value) {
    const struct expr *weight = aggregator->aggregate->third;
    return weight ? IR(builder->ir, multiply_f64, value, evaluate(builder, NULL, weight).data)
                  : value;
}

void comoment_add(struct aggregator *aggregator, struct pipeline_builder *builder) {
    const struct aggregate *aggregate = aggregator->aggregate;
    struct accumulators *first = aggregator->accumulators;
    struct comoment *cells = aggregator->comoment =
        ARENA_NEW(builder->lowering->arena, struct comoment, 1);
    if (aggregate->third)
        cells->weight =
            accumulators_add_real(first, evaluate(builder, NULL, aggregate->third).data, 0);
    for (int i = 0; i < 2; i++) {
        reg value = evaluate(builder, NULL, i ? aggregate->second : aggregate->argument).data;
        cells->sums[i] = accumulators_add_real(first, weighted(aggregator, builder, value), 0);
    }
}

static reg whole_weight(const struct aggregator *aggregator, struct pipeline_builder *builder,
                        reg group) {
    return aggregator->aggregate->third
               ? accumulators_read(builder, aggregator->accumulators, aggregator->comoment->weight,
                                   STORAGE_F64, group)
               : accumulators_read_count(builder, aggregator->accumulators, aggregator->count,
                                         group);
}

void comoment_add_deviations(struct aggregator *aggregator, struct pipeline_builder *builder,
                             struct accumulators *accumulators, reg group) {
    struct ir *ir = builder->ir;
    struct comoment *cells = aggregator->comoment;
    struct value values[2] = {{0}};
    aggregator_open_arguments(aggregator, builder, group, &values[0], &values[1]);
    aggregator->second_pass = accumulators;
    reg deviations[2];
    for (int i = 0; i < 2; i++) {
        reg sum = accumulators_read(builder, aggregator->accumulators, cells->sums[i], STORAGE_F64,
                                    group);
        deviations[i] = IR(ir, subtract_f64, values[i].data,
                           IR(ir, divide_f64, sum, whole_weight(aggregator, builder, group)));
        if (aggregator->aggregate->power == 1)
            cells->deviations[i] = accumulators_add_real(
                accumulators, weighted(aggregator, builder, deviations[i]), 0);
    }
    reg product = weighted(aggregator, builder, deviations[1]);
    for (int i = 0; i < aggregator->aggregate->power; i++)
        product = IR(ir, multiply_f64, product, deviations[0]);
    cells->products = accumulators_add_real(accumulators, product, 0);
}

reg comoment_read(const struct aggregator *aggregator, struct pipeline_builder *builder,
                  reg group) {
    struct ir *ir = builder->ir;
    const struct comoment *cells = aggregator->comoment;
    const struct accumulators *second = aggregator->second_pass;
    reg products = accumulators_read(builder, second, cells->products, STORAGE_F64, group);
    if (aggregator->aggregate->power > 1) return products;
    // The deviations would sum to zero but for the rounding of the means. Taking that out gives a
    // column of equal values exactly zero.
    reg x = accumulators_read(builder, second, cells->deviations[0], STORAGE_F64, group),
        y = accumulators_read(builder, second, cells->deviations[1], STORAGE_F64, group);
    return IR(
        ir, subtract_f64, products,
        IR(ir, multiply_f64, x, IR(ir, divide_f64, y, whole_weight(aggregator, builder, group))));
}
