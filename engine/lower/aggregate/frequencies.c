#include "engine/lower/aggregate/frequencies.h"

enum { MOST_DIRECT_SLOTS = 1 << 17, ROWS_PER_DIRECT_SLOT = 8, ROWS_PER_GUESSED_VALUE = 16 };

// The counts of a direct table are states of further groups, so threads do not meet at them.
struct frequencies {
    struct key_table *values; // by group and value
    struct accumulators *accumulators;
    struct counted counted;
    int counts; // of a hashed table: a buffer, by slot
};

void frequencies_add(struct aggregator *aggregator, struct pipeline_builder *builder, reg group,
                     struct value value) {
    struct lowering *lowering = builder->lowering;
    const struct step *step = aggregator->step;
    struct value keys[] = {value_of_integer(group), aggregator_comparable(builder->ir, value)};
    struct frequencies *own = aggregator->frequencies =
        ARENA_NEW(lowering->arena, struct frequencies, 1);
    struct key_table *values = own->values = key_table_new(builder, keys, COUNT_OF(keys));
    if (lowering->plan->options.direct_index &&
        lowering->physical->capacities[aggregator->accumulators->groups].kind == CAPACITY_FIXED &&
        (f64)values->combinations <=
            LESSER(builder->estimated_rows / ROWS_PER_DIRECT_SLOT, MOST_DIRECT_SLOTS)) {
        key_table_index_directly(lowering, values);
        own->accumulators = accumulators_open(builder, step, values->slots,
                                              key_table_insert(builder, values, keys, NULL));
        own->counted = accumulators_count(own->accumulators, 0);
        return;
    }
    key_table_hash(
        builder, step, values,
        GREATER(grouping_estimate(step), builder->estimated_rows / ROWS_PER_GUESSED_VALUE), 0);
    own->counts = buffer_add(
        lowering, (struct buffer_plan){step_label(lowering, step, "counts of values"), "totals",
                                       step, values->slots, sizeof(u32), .is_zeroed = true});
    own->counted.most = (u128)LESSER(builder->row_bound, (int64_t)UINT32_MAX);
    IR(builder->ir, count_up, buffer_start(builder, own->counts),
       key_table_insert(builder, values, keys, NULL), ir_acting(builder->ir, 0));
}

static reg count_at(const struct frequencies *own, struct pipeline_builder *builder, reg slot) {
    struct ir *ir = builder->ir;
    if (own->accumulators)
        return accumulators_read_count(builder, own->accumulators, own->counted, slot);
    reg count = ir_load(ir, STORAGE_I32, buffer_start(builder, own->counts), slot);
    return ir_assume(ir, IR(ir, i64_of_u32, count), (struct range){0, (i128)own->counted.most});
}

reg frequency_of_row(const struct aggregator *aggregator, struct pipeline_builder *builder,
                     reg group) {
    struct value keys[] = {
        value_of_integer(group),
        aggregator_comparable(builder->ir,
                              evaluate(builder, NULL, aggregator->aggregate->argument))};
    keys[1].valid = 0;
    reg found;
    return count_at(aggregator->frequencies, builder,
                    key_table_find(builder, aggregator->frequencies->values, keys, &found));
}

void entropy_add_pass(struct aggregator *aggregator, struct lowering *lowering) {
    const struct key_table *values = aggregator->frequencies->values;
    struct pipeline_builder *builder = builder_over(lowering, values->slots, "counts of values");
    struct ir *ir = builder->ir;
    reg count = count_at(aggregator->frequencies, builder, builder->row);
    builder_filter(builder, ir_less(ir, ir_fixed(ir, 0), count));
    builder_commit(builder);
    reg group = key_table_read(builder, values, builder->row)->data;
    reg all = accumulators_read_count(builder, aggregator->accumulators, aggregator->count, group);
    aggregator->second_pass =
        accumulators_open(builder, aggregator->step, aggregator->accumulators->groups, group);
    aggregator->cell = accumulators_add_real(aggregator->second_pass,
                                             IR(ir, multiply_f64, IR(ir, divide_f64, count, all),
                                                IR(ir, log2, IR(ir, divide_f64, all, count))),
                                             0);
    builder_finish(builder, aggregator->step, "sum the entropies");
}
