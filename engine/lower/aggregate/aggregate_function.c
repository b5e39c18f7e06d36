#include "engine/lower/aggregate/aggregate_function.h"

#include "engine/lower/aggregate/comoment.h"
#include "engine/lower/aggregate/frequencies.h"
#include "engine/lower/aggregate/ordered.h"
#include "engine/lower/aggregate/quantile.h"
#include "engine/lower/aggregate/variance.h"

#include <assert.h>
#include <stddef.h>

int grouping_key_count(const struct step *step) {
    return step->kind == STEP_WINDOW ? step->partition_count : step->definition_count;
}

const struct expr *grouping_key(const struct step *step, int key) {
    return step->kind == STEP_WINDOW ? step->orders[key].expr : step->definitions[key].expr;
}

f64 grouping_estimate(const struct step *step) {
    if (step->kind != STEP_WINDOW) return step->estimated_rows;
    return step->estimated_partitions ? step->estimated_partitions : sqrt(step->estimated_rows);
}

struct value aggregator_comparable(struct ir *ir, struct value value) {
    if (value.type->kind != TYPE_INTERVAL) return value;
    return (struct value){type_of(TYPE_INT64), value.valid,
                          .data = IR(ir, interval_length, value.data)};
}

void aggregator_open_arguments(const struct aggregator *aggregator,
                               struct pipeline_builder *builder, reg group, struct value *argument,
                               struct value *order) {
    const struct aggregate *aggregate = aggregator->aggregate;
    struct ir *ir = builder->ir;
    if (aggregate->filter)
        ir_open_guard(ir, value_is_true(builder, evaluate(builder, NULL, aggregate->filter)));
    if (aggregate->argument) *argument = evaluate(builder, NULL, aggregate->argument);
    if (aggregate->second) *order = evaluate(builder, NULL, aggregate->second);
    if (!aggregate_traits(aggregate->function)->takes_nulls) {
        reg has_third = aggregate->third ? evaluate(builder, NULL, aggregate->third).valid : 0;
        ir_open_guard(ir, ir_and(ir, ir_and(ir, argument->valid, order->valid), has_third));
        argument->valid = order->valid = 0;
    }
    if (!aggregate->distinct || !aggregate->argument) return;

    struct value keys[] = {value_of_integer(group), aggregator_comparable(ir, *argument), *order};
    struct key_table *seen = key_table_new(builder, keys, aggregate->second ? 3 : 2);
    key_table_hash(builder, aggregator->step, seen,
                   GREATER(grouping_estimate(aggregator->step), builder->estimated_rows / 16), 0);
    reg is_new = 0;
    key_table_insert(builder, seen, keys, &is_new);
    ir_open_guard(ir, is_new);
}

void aggregator_collect_picks(struct aggregator *aggregator, struct pipeline_builder *builder,
                              reg group, const struct sort_field *keys, int key_count,
                              struct value value) {
    struct sort_field *fields =
        ARENA_NEW(builder->lowering->arena, struct sort_field, key_count + 1);
    fields[0].value = value_of_integer(group);
    for (int i = 0; i < key_count; i++) fields[i + 1] = keys[i];
    struct value payload[PICK_COLUMNS] = {value_of_integer(group), value};
    aggregator->picks =
        sorted_collect(builder, aggregator->step, fields, key_count + 1, payload, PICK_COLUMNS);
}

int aggregator_add_buffer(const struct aggregator *aggregator, struct lowering *lowering,
                          const char *what, int64_t size_bytes) {
    return buffer_add(lowering,
                      (struct buffer_plan){step_label(lowering, aggregator->step, what), "totals",
                                           aggregator->step, aggregator->accumulators->groups,
                                           size_bytes, .is_zeroed = true});
}

// A key of one key word is its own cell. For others the cell holds the start of the best key so
// far, and only rows that match up to it go on: strings to their group's best, and the rest to a
// sort.
static void add_extreme(struct aggregator *aggregator, struct pipeline_builder *builder, reg group,
                        struct value key, struct value value) {
    struct ir *ir = builder->ir;
    enum aggregate_function function = aggregator->aggregate->function;
    bool is_greatest = function == AGGREGATE_MAX || function == AGGREGATE_ARG_MAX;
    aggregator->extreme = key_format_of(ir, key, !is_greatest, false);
    if (aggregator->extreme.key_word_count == 1) {
        reg key_word = normalized_key_encode(ir, &aggregator->extreme, key, NULL).key_word[0];
        aggregator->is_raised = aggregator->extreme.most[0] != ~0UL;
        if (aggregator->is_raised) key_word = IR(ir, add_i64, key_word, ir_fixed(ir, 1));
        if (!aggregator->is_raised)
            aggregator->count = accumulators_count(aggregator->accumulators, 0);
        aggregator->cell = accumulators_raise(aggregator->accumulators, key_word, 0, NULL);
        return;
    }
    struct sort_field field = {key, is_greatest, false};
    reg may_win;
    accumulators_raise(aggregator->accumulators, sort_priority(ir, &field, 1), 0, &may_win);
    if (aggregator->extreme.kind == CLASS_str) {
        aggregator->best_texts = aggregator_add_buffer(aggregator, builder->lowering,
                                                       "best strings", sizeof(struct best_text));
        IR(ir, offer_text, buffer_start(builder, aggregator->best_texts), group, key.data,
           ir_bool(ir, is_greatest), may_win);
        return;
    }
    aggregator->count = accumulators_count(aggregator->accumulators, 0);
    ir_open_if(ir, may_win);
    struct pipeline_builder few = *builder;
    builder->is_dense = false;
    builder->estimated_rows =
        LESSER(builder->estimated_rows, 16 * grouping_estimate(aggregator->step));
    aggregator_collect_picks(aggregator, builder, group, &field, 1, value);
    builder->is_dense = few.is_dense;
    builder->estimated_rows = few.estimated_rows;
}

const struct expr *aggregator_exact_argument(const struct aggregator *aggregator) {
    const struct expr *argument = aggregator->aggregate->argument;
    bool is_cast = argument->kind == EXPR_CALL && argument->function == FUNCTION_CAST &&
                   argument->type->kind == TYPE_FLOAT64;
    return is_cast && type_is_exact(argument->arguments[0]->type) ? argument->arguments[0] : NULL;
}

void aggregator_add(struct aggregator *aggregator, struct pipeline_builder *builder,
                    struct accumulators *accumulators, reg group) {
    struct ir *ir = builder->ir;
    struct region *here = ir_here(ir);
    reg all_rows = ir_mask(ir);
    struct value argument = {0}, order = {0};
    aggregator_open_arguments(aggregator, builder, group, &argument, &order);
    aggregator->accumulators = accumulators;
    aggregator->takes_all = ir_mask(ir) == all_rows && grouping_key_count(aggregator->step);
    enum aggregate_function function = aggregator->aggregate->function;
    bool is_extreme = function == AGGREGATE_MIN || function == AGGREGATE_MAX ||
                      function == AGGREGATE_ARG_MIN || function == AGGREGATE_ARG_MAX;
    if (!is_extreme) aggregator->count = accumulators_count(accumulators, 0);
    switch (function) {
    case AGGREGATE_COUNT: break;
    case AGGREGATE_VAR_SAMP: variance_add(aggregator, builder, argument.data); break;
    case AGGREGATE_SUM:
    case AGGREGATE_AVG:
        if (type_is_float(argument.type))
            aggregator->cell = accumulators_add_real(accumulators, argument.data, 0);
        else
            aggregator->exact = accumulators_add_exact(accumulators, argument.data, 0);
        break;
    case AGGREGATE_PRODUCT:
        aggregator->cell = accumulators_combine(accumulators, CELL_PRODUCT, argument.data);
        break;
    case AGGREGATE_BIT_OR:
    case AGGREGATE_BIT_XOR:
        aggregator->cell = accumulators_combine(
            accumulators, function == AGGREGATE_BIT_OR ? CELL_OR : CELL_XOR, argument.data);
        break;
    case AGGREGATE_MIN:
    case AGGREGATE_MAX: add_extreme(aggregator, builder, group, argument, argument); break;
    case AGGREGATE_ARG_MIN:
    case AGGREGATE_ARG_MAX: add_extreme(aggregator, builder, group, order, argument); break;
    case AGGREGATE_QUANTILE:
    case AGGREGATE_QUANTILE_DISC: quantile_add(aggregator, builder, group); break;
    case AGGREGATE_COMOMENT: comoment_add(aggregator, builder); break;
    case AGGREGATE_ENTROPY:
    case AGGREGATE_MODE: frequencies_add(aggregator, builder, group, argument); break;
    case AGGREGATE_FIRST:
    case AGGREGATE_LAST: first_add(aggregator, builder); break;
    case AGGREGATE_LIST: list_add(aggregator, builder, group, argument); break;
    default: assert(!"a window function in a grouping");
    }
    ir_close_to(ir, here);
}

static reg group_at(struct pipeline_builder *builder, const struct sorted *picks, reg place) {
    return stored_load(builder, &picks->relation->columns[PICK_GROUP],
                       sorted_row(builder, picks, place), 0)
        .data;
}

void aggregator_finish(struct aggregator *aggregator, struct lowering *lowering, int groups) {
    if (!aggregator->picks || aggregator->first_picks) return;
    const struct step *step = aggregator->step;
    sorted_finish(lowering, step, aggregator->picks);
    aggregator->first_picks = buffer_add(
        lowering, (struct buffer_plan){step_label(lowering, step, "starts of groups"), "totals",
                                       step, groups, .row_bytes = sizeof(i32)});
    struct pipeline_builder *builder =
        builder_over(lowering, aggregator->picks->relation->capacity, "sorted rows");
    struct ir *ir = builder->ir;
    reg zero = ir_fixed(ir, 0), group = group_at(builder, aggregator->picks, builder->row);
    reg before = group_at(builder, aggregator->picks,
                          ir_greatest(ir, ir_subtract(ir, builder->row, ir_fixed(ir, 1)), zero));
    reg is_first =
        ir_or(ir, ir_equal(ir, builder->row, zero), ir_not(ir, ir_equal(ir, before, group)));
    ir_store(ir, STORAGE_I32, buffer_start(builder, aggregator->first_picks), group, builder->row,
             is_first);
    builder_finish(builder, step, "find where groups start");
}

reg aggregator_mean(const struct aggregator *aggregator, struct pipeline_builder *builder,
                    reg group) {
    reg count =
        accumulators_read_count(builder, aggregator->accumulators, aggregator->count, group);
    return IR(
        builder->ir, divide_f64,
        accumulators_read(builder, aggregator->accumulators, aggregator->cell, STORAGE_F64, group),
        count);
}

// Harmless where the group has none. It is null there, unless that takes the count.
static struct value read_extreme(const struct aggregator *aggregator,
                                 struct pipeline_builder *builder, reg group) {
    struct ir *ir = builder->ir;
    struct normalized_key key_words = {0};
    reg exists = 0;
    if (aggregator->best_texts) {
        reg entries = buffer_start(builder, aggregator->best_texts),
            stride_bytes = ir_fixed(ir, sizeof(struct best_text));
        reg addresses = ir_add(ir, entries, ir_fixed(ir, offsetof(struct best_text, address)));
        exists =
            ir_not(ir, ir_equal(ir, ir_load_strided(ir, STORAGE_I64, entries, stride_bytes, group),
                                ir_fixed(ir, 0)));
        key_words.string =
            IR(ir, str_of, ir_load_strided(ir, STORAGE_I64, addresses, stride_bytes, group),
               ir_load_strided(ir, STORAGE_I32, entries, stride_bytes, group));
    } else {
        key_words.key_word[0] = accumulators_read(builder, aggregator->accumulators,
                                                  aggregator->cell, STORAGE_I64, group);
    }
    if (aggregator->is_raised) {
        exists = ir_not(ir, ir_equal(ir, key_words.key_word[0], ir_fixed(ir, 0)));
        key_words.key_word[0] = IR(ir, subtract_i64, key_words.key_word[0], exists);
    }
    struct value extreme = normalized_key_decode(ir, &aggregator->extreme, key_words);
    extreme.valid = exists;
    return extreme;
}

void aggregator_write_winner(struct aggregator *aggregator, struct pipeline_builder *builder,
                             reg group, struct value value, reg when) {
    struct lowering *lowering = builder->lowering;
    struct ir *ir = builder->ir;
    aggregator->has_winner =
        aggregator_add_buffer(aggregator, lowering, "groups with a best row", sizeof(u32));
    ir_open_guard(ir, IR(ir, come_first, buffer_start(builder, aggregator->has_winner), group,
                         ir_acting(ir, when)));
    aggregator->winners =
        relation_new(lowering, aggregator->step, "best rows", aggregator->accumulators->groups, 1);
    stored_offer(builder, aggregator->winners->columns, &value);
    relation_lay_out(lowering, aggregator->winners, false);
    stored_write(builder, aggregator->winners->columns, group, value);
}

// The first row to come with its group's extreme writes its value down. No other row reads it.
static void add_winners(struct aggregator *aggregator, struct pipeline_builder *builder,
                        reg group) {
    const struct aggregate *aggregate = aggregator->aggregate;
    struct ir *ir = builder->ir;
    if (aggregate->filter)
        ir_open_guard(ir, value_is_true(builder, evaluate(builder, NULL, aggregate->filter)));
    struct value order = evaluate(builder, NULL, aggregate->second),
                 best = read_extreme(aggregator, builder, group);
    if (order.coded != best.coded)
        order = value_plain(builder, order), best = value_plain(builder, best);
    ir_open_if(ir, ir_and(ir, order.valid, ir_equal(ir, order.data, best.data)));
    builder->row_place = ir_here(ir);
    struct value value = evaluate(builder, NULL, aggregate->argument);
    reg is_taken = value.valid;
    value.valid = 0;
    aggregator_write_winner(aggregator, builder, group, value, is_taken);
}

bool aggregator_has_second_pass(const struct aggregator *aggregator) {
    switch (aggregator->aggregate->function) {
    case AGGREGATE_VAR_SAMP: return !aggregator->squares.limb_count;
    case AGGREGATE_ARG_MIN:
    case AGGREGATE_ARG_MAX: return !aggregator->picks;
    case AGGREGATE_COMOMENT:
    case AGGREGATE_MODE:
    case AGGREGATE_FIRST:
    case AGGREGATE_LAST: return true;
    default: return false;
    }
}

void aggregator_add_again(struct aggregator *aggregator, struct pipeline_builder *builder,
                          struct accumulators **accumulators, reg group) {
    struct pipeline_builder before = *builder;
    struct region *here = ir_here(builder->ir);
    enum aggregate_function function = aggregator->aggregate->function;
    if (!*accumulators && (function == AGGREGATE_VAR_SAMP || function == AGGREGATE_COMOMENT))
        *accumulators =
            accumulators_open(builder, aggregator->step, aggregator->accumulators->groups, group);
    if (function == AGGREGATE_VAR_SAMP)
        variance_add_deviations(aggregator, builder, *accumulators, group);
    else if (function == AGGREGATE_COMOMENT)
        comoment_add_deviations(aggregator, builder, *accumulators, group);
    else if (aggregate_traits(function)->sees_order)
        first_add_winners(aggregator, builder, group);
    else
        add_winners(aggregator, builder, group);
    ir_close_to(builder->ir, here);
    builder->row_place = before.row_place;
    builder->is_dense = before.is_dense;
    builder->estimated_rows = before.estimated_rows;
}

struct value aggregator_pick(const struct aggregator *aggregator, struct pipeline_builder *builder,
                             reg group, reg skipped, reg exists) {
    struct ir *ir = builder->ir;
    reg row = ir_variable(ir, ir_fixed(ir, 0), class_range(CLASS_i32));
    ir_open_if(ir, exists);
    reg first = ir_load(ir, STORAGE_I32, buffer_start(builder, aggregator->first_picks), group);
    ir_set(ir, row, sorted_row(builder, aggregator->picks, IR(ir, add_i32, first, skipped)), 0);
    ir_close(ir);
    return stored_load(builder, &aggregator->picks->relation->columns[PICK_VALUE], ir_read(ir, row),
                       ir_truth(ir, exists));
}

reg exact_answer(struct ir *ir, const struct aggregate *aggregate, const struct type *type, reg low,
                 reg high, reg count) {
    bool is_sum = aggregate->function == AGGREGATE_SUM;
    struct range bounds = class_range(CLASS_i128);
    if (is_sum) type_range(type, &bounds.low, &bounds.high);
    reg fits = 0;
    if (high) {
        // With its carry moved up, the low half cannot hide that the whole fits.
        high = ir_checked_multiply(ir, ir_add(ir, high, ir_shift_right(ir, low, 64)),
                                   ir_fixed(ir, (i128)1 << 64), class_range(CLASS_i128), &fits);
        low = ir_low_bits(ir, low, 64);
    }
    reg sum =
        high ? ir_checked_add(ir, high, low, bounds, &fits) : ir_checked(ir, low, bounds, &fits);
    ir_require(ir, fits, 0, 0,
               (struct check){STATUS_OVERFLOW, aggregate->origin,
                              "This sum is too large for its type. Cast its argument to float64."});
    if (is_sum) return sum;
    if (type_is_float(type))
        return IR(ir, divide_f64, exact_to_real(ir, sum, aggregate->argument->type->scale), count);
    count = ir_greatest(ir, count, ir_fixed(ir, 1));
    type_range(type, &bounds.low, &bounds.high);
    return ir_assume(ir, ir_floor_divide(ir, ir_add(ir, sum, ir_shift_right(ir, count, 1)), count),
                     bounds);
}

reg bits_answer(struct ir *ir, const struct type *type, reg word) {
    struct range bounds;
    type_range(type, &bounds.low, &bounds.high);
    return ir_assume(ir, type->kind == TYPE_UINT64 ? IR(ir, i128_of_u64, word) : word, bounds);
}

struct value aggregator_read(const struct aggregator *aggregator, struct pipeline_builder *builder,
                             reg group) {
    struct ir *ir = builder->ir;
    const struct aggregate *aggregate = aggregator->aggregate;
    if (aggregator->winners) {
        reg flag = ir_load(ir, STORAGE_I32, buffer_start(builder, aggregator->has_winner), group);
        return stored_load(builder, aggregator->winners->columns, group,
                           ir_less(ir, ir_fixed(ir, 0), flag));
    }
    if (aggregator->is_raised || aggregator->best_texts) {
        struct value extreme = read_extreme(aggregator, builder, group);
        if (aggregator->takes_all) extreme.valid = 0;
        return extreme;
    }
    reg count =
        accumulators_read_count(builder, aggregator->accumulators, aggregator->count, group);
    struct value value = {builder->lowering->plan->columns[aggregate->column].type,
                          .valid = aggregator->takes_all ? 0 : ir_less(ir, ir_fixed(ir, 0), count)};
    if (aggregate->function == AGGREGATE_COUNT) return (struct value){value.type, .data = count};
    if (aggregate->function == AGGREGATE_LIST)
        return list_read(aggregator, builder, group, count, value);
    if (aggregate->function == AGGREGATE_COMOMENT) {
        value.data = comoment_read(aggregator, builder, group);
        return value;
    }
    if (aggregate->function == AGGREGATE_QUANTILE || aggregate->function == AGGREGATE_QUANTILE_DISC)
        return quantile_read(aggregator, builder, group, count, value.valid);
    if (aggregator->picks)
        return aggregator_pick(aggregator, builder, group, ir_fixed(ir, 0), value.valid);
    if (aggregate->function == AGGREGATE_MIN || aggregate->function == AGGREGATE_MAX) {
        struct value extreme = read_extreme(aggregator, builder, group);
        extreme.valid = value.valid;
        return extreme;
    }
    if (aggregate->function == AGGREGATE_VAR_SAMP) return variance_read(aggregator, builder, group);
    if (aggregate->function == AGGREGATE_ENTROPY) {
        value.data = accumulators_read(builder, aggregator->second_pass, aggregator->cell,
                                       STORAGE_F64, group);
    } else if (aggregate->function == AGGREGATE_PRODUCT) {
        value.data =
            accumulators_read_product(builder, aggregator->accumulators, aggregator->cell, group);
    } else if (aggregate->function == AGGREGATE_BIT_OR ||
               aggregate->function == AGGREGATE_BIT_XOR) {
        value.data = bits_answer(ir, value.type,
                                 accumulators_read(builder, aggregator->accumulators,
                                                   aggregator->cell, STORAGE_I64, group));
    } else if (aggregator->exact.limb_count) {
        reg halves[2] = {0};
        accumulators_read_exact(builder, aggregator->accumulators, &aggregator->exact, group, count,
                                halves);
        value.data = exact_answer(ir, aggregate, value.type, halves[0], halves[1], count);
    } else {
        value.data = aggregate->function == AGGREGATE_AVG
                         ? aggregator_mean(aggregator, builder, group)
                         : accumulators_read(builder, aggregator->accumulators, aggregator->cell,
                                             STORAGE_F64, group);
    }
    return value;
}
