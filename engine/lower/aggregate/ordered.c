#include "engine/lower/aggregate/ordered.h"

#include "engine/lower/aggregate/frequencies.h"
#include "engine/lower/list/nested.h"

// The keys of the call, and then the rows' own order.
struct aggregate_ordering {
    struct sort_field fields[MOST_AGGREGATE_ORDERS + 2];
    int count;
};

static void add_keys(struct aggregate_ordering *ordering, const struct aggregate *aggregate,
                     struct pipeline_builder *builder) {
    bool is_reversed = aggregate->function == AGGREGATE_LAST;
    for (int i = 0; i < aggregate->order_count; i++) {
        const struct sort_order *order = &aggregate->orders[i];
        ordering->fields[ordering->count++] = (struct sort_field){
            evaluate(builder, NULL, order->expr), order->descending != is_reversed,
            order->nulls_first != is_reversed};
    }
    // Any of its rows may stand for a distinct value, so their places would give no steady order.
    if (aggregate->distinct)
        ordering->fields[ordering->count++].value = evaluate(builder, NULL, aggregate->argument);
    else if (builder->order)
        ordering->fields[ordering->count++] =
            (struct sort_field){value_of_integer(builder->order), .descending = is_reversed};
}

static struct aggregate_ordering ordering_of(const struct aggregator *aggregator,
                                             struct pipeline_builder *builder, reg group) {
    struct aggregate_ordering ordering = {0};
    if (aggregator->frequencies)
        ordering.fields[ordering.count++] = (struct sort_field){
            value_of_integer(frequency_of_row(aggregator, builder, group)), .descending = true};
    add_keys(&ordering, aggregator->aggregate, builder);
    return ordering;
}

static void raise_priority(struct aggregator *aggregator, struct pipeline_builder *builder,
                           struct accumulators *accumulators, reg group) {
    struct aggregate_ordering ordering = ordering_of(aggregator, builder, group);
    aggregator->second_pass = accumulators;
    aggregator->cell = accumulators_raise(
        accumulators, sort_priority(builder->ir, ordering.fields, ordering.count), 0, NULL);
}

void first_add(struct aggregator *aggregator, struct pipeline_builder *builder) {
    raise_priority(aggregator, builder, aggregator->accumulators, 0);
}

// Whether rows of equal priority are equal in all their keys.
static bool is_told_by_priority(struct ir *ir, const struct aggregate_ordering *ordering) {
    struct sort_words words = sort_words_of(ir, ordering->fields, ordering->count);
    return !words.count ||
           (words.count == 1 && words.keys->bits && words.keys->bits <= PRIORITY_BITS);
}

void first_add_winners(struct aggregator *aggregator, struct pipeline_builder *builder, reg group) {
    struct ir *ir = builder->ir;
    struct value value = {0};
    aggregator_open_arguments(aggregator, builder, group, &value, &(struct value){0});
    struct aggregate_ordering ordering = ordering_of(aggregator, builder, group);
    reg best =
        accumulators_read(builder, aggregator->second_pass, aggregator->cell, STORAGE_I64, group);
    ir_open_if(ir, ir_equal(ir, sort_priority(ir, ordering.fields, ordering.count), best));
    if (is_told_by_priority(ir, &ordering)) {
        aggregator_write_winner(aggregator, builder, group, value, 0);
        return;
    }
    builder->is_dense = false;
    builder->estimated_rows = LESSER(builder->estimated_rows, grouping_estimate(aggregator->step));
    aggregator_collect_picks(aggregator, builder, group, ordering.fields, ordering.count, value);
}

void mode_add_pass(struct aggregator *aggregator, struct pipeline_builder *builder, reg group) {
    struct accumulators *accumulators =
        accumulators_open(builder, aggregator->step, aggregator->accumulators->groups, group);
    aggregator_open_arguments(aggregator, builder, group, &(struct value){0}, &(struct value){0});
    raise_priority(aggregator, builder, accumulators, group);
    builder_finish(builder, aggregator->step, "find the highest frequencies");
}

void list_add(struct aggregator *aggregator, struct pipeline_builder *builder, reg group,
              struct value value) {
    struct aggregate_ordering ordering = ordering_of(aggregator, builder, group);
    aggregator_collect_picks(aggregator, builder, group, ordering.fields, ordering.count, value);
}

struct picked_elements {
    struct elements elements;
    const struct sorted *picks;
};

static struct value picked_element(struct pipeline_builder *builder,
                                   const struct elements *elements, reg index) {
    const struct sorted *picks = ((const struct picked_elements *)elements)->picks;
    return stored_load(builder, &picks->relation->columns[PICK_VALUE],
                       sorted_row(builder, picks, index), 0);
}

struct value list_read(const struct aggregator *aggregator, struct pipeline_builder *builder,
                       reg group, reg count, struct value answer) {
    struct ir *ir = builder->ir;
    const struct range places = {0, BUFFER_ROW_LIMIT};
    struct picked_elements picked = {{picked_element, answer.type->fields[0].type},
                                     aggregator->picks};
    reg first = ir_load(ir, STORAGE_I32, buffer_start(builder, aggregator->first_picks), group);
    first = ir_select(ir, ir_less(ir, ir_fixed(ir, 0), count), first, ir_fixed(ir, 0));
    answer.list = list_of_stored(
        builder, arena_copy(builder->lowering->arena, &picked, sizeof picked),
        ir_assume(ir, first, places),
        ir_assume(ir, count, (struct range){0, LESSER(ir_range(ir, count).high, places.high)}));
    return answer;
}
