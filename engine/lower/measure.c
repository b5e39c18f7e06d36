#include "engine/lower/measure.h"

#include <stddef.h>

enum { PICK_GROUP, PICK_VALUE, PICK_COLUMNS };

// Opens guards on the rows that the function takes, and gives its arguments for them.
static void open_arguments(const struct measure *measure, struct flow *flow, reg group,
                           struct value *argument, struct value *order) {
    const struct aggregate *aggregate = measure->aggregate;
    struct ir *ir = flow->ir;
    if (aggregate->filter)
        ir_open_guard(ir, value_is_true(flow, evaluate(flow, NULL, aggregate->filter)));
    if (aggregate->argument) *argument = evaluate(flow, NULL, aggregate->argument);
    if (aggregate->order) *order = evaluate(flow, NULL, aggregate->order);
    ir_open_guard(ir, ir_and(ir, argument->valid, order->valid));
    argument->valid = order->valid = 0;
    if (!aggregate->distinct || !aggregate->argument) return;

    struct value keys[] = {value_of_integer(group), *argument, *order};
    struct key_table *seen = key_table_new(flow, keys, aggregate->order ? 3 : 2);
    key_table_hash(flow, measure->step, seen,
                   GREATER(measure->step->estimated_rows, flow->estimated_rows / 16), 0);
    reg is_new = 0;
    key_table_insert(flow, seen, keys, &is_new);
    ir_open_guard(ir, is_new);
}

static void collect_picks(struct measure *measure, struct flow *flow, reg group,
                          struct sort_field key, struct value value) {
    struct sort_field fields[] = {{.value = value_of_integer(group)}, key};
    struct value payload[PICK_COLUMNS] = {value_of_integer(group), value};
    measure->picks =
        sorted_collect(flow, measure->step, fields, COUNT_OF(fields), payload, PICK_COLUMNS);
}

static int add_group_buffer(const struct measure *measure, struct lowering *lowering,
                            const char *what, int64_t size_bytes) {
    return buffer_add(lowering,
                      (struct buffer_plan){step_label(lowering, measure->step, what), "totals",
                                           measure->step->pointer, measure->sums->groups,
                                           size_bytes, .is_zeroed = true});
}

// A key of one limb is its own cell. For others the cell holds the start of the best key so far,
// and only rows that match up to it go on: strings to their group's best, and the rest to a sort.
static void add_extreme(struct measure *measure, struct flow *flow, reg group, struct value key,
                        struct value value) {
    struct ir *ir = flow->ir;
    enum aggregate_function function = measure->aggregate->function;
    bool is_greatest = function == AGGREGATE_MAX || function == AGGREGATE_ARG_MAX;
    measure->extreme = limb_format_of(ir, key, !is_greatest, false);
    if (measure->extreme.limb_count == 1) {
        measure->cell = sums_raise(measure->sums,
                                   limbs_encode(ir, &measure->extreme, key, NULL).limb[0], 0, NULL);
        return;
    }
    struct sort_field field = {key, is_greatest, false};
    reg may_win;
    sums_raise(measure->sums, sort_priority(ir, &field, 1), 0, &may_win);
    if (measure->extreme.kind == CLASS_str) {
        measure->best_texts =
            add_group_buffer(measure, flow->lowering, "best strings", sizeof(struct best_text));
        IR(ir, offer_text, buffer_start(flow, measure->best_texts), group, key.data,
           ir_bool(ir, is_greatest), may_win);
        return;
    }
    ir_open_if(ir, may_win);
    struct flow few = *flow;
    flow->is_dense = false;
    flow->estimated_rows = LESSER(flow->estimated_rows, 16 * measure->step->estimated_rows);
    collect_picks(measure, flow, group, field, value);
    flow->is_dense = few.is_dense;
    flow->estimated_rows = few.estimated_rows;
}

void measure_add(struct measure *measure, struct flow *flow, struct sums *sums, reg group) {
    struct ir *ir = flow->ir;
    struct region *here = ir_here(ir);
    reg all_rows = ir_mask(ir);
    struct value argument = {0}, order = {0};
    open_arguments(measure, flow, group, &argument, &order);
    measure->sums = sums;
    measure->takes_all = ir_mask(ir) == all_rows && measure->step->definition_count;
    measure->count = sums_count(sums, 0);
    switch (measure->aggregate->function) {
    case AGGREGATE_COUNT: break;
    case AGGREGATE_SUM:
    case AGGREGATE_AVG:
    case AGGREGATE_VAR_SAMP:
        if (type_is_float(argument.type))
            measure->cell = sums_add_real(sums, argument.data, 0);
        else
            measure->exact = sums_add_exact(sums, argument.data, 0);
        break;
    case AGGREGATE_MIN:
    case AGGREGATE_MAX: add_extreme(measure, flow, group, argument, argument); break;
    case AGGREGATE_ARG_MIN:
    case AGGREGATE_ARG_MAX: add_extreme(measure, flow, group, order, argument); break;
    case AGGREGATE_QUANTILE:
        collect_picks(measure, flow, group, (struct sort_field){.value = argument}, argument);
        break;
    }
    ir_close_to(ir, here);
}

static reg group_at(struct flow *flow, const struct sorted *picks, reg place) {
    return stored_load(flow, &picks->relation->columns[PICK_GROUP], sorted_row(flow, picks, place),
                       0)
        .data;
}

void measure_finish(struct measure *measure, struct lowering *lowering, int groups) {
    if (!measure->picks) return;
    const struct step *step = measure->step;
    sorted_finish(lowering, step, measure->picks);
    measure->first_picks = buffer_add(
        lowering, (struct buffer_plan){step_label(lowering, step, "starts of groups"), "totals",
                                       step->pointer, groups, .row_bytes = sizeof(i32)});
    struct flow *flow = flow_over(lowering, measure->picks->relation->capacity, "sorted rows");
    struct ir *ir = flow->ir;
    reg zero = ir_fixed(ir, 0), group = group_at(flow, measure->picks, flow->row);
    reg before = group_at(flow, measure->picks,
                          ir_greatest(ir, ir_subtract(ir, flow->row, ir_fixed(ir, 1)), zero));
    reg is_first =
        ir_or(ir, ir_equal(ir, flow->row, zero), ir_not(ir, ir_equal(ir, before, group)));
    ir_store(ir, STORAGE_I32, buffer_start(flow, measure->first_picks), group, flow->row, is_first);
    flow_finish(flow, step, "find where groups start");
}

static reg mean_of(const struct measure *measure, struct flow *flow, reg group) {
    reg count = sums_read_count(flow, measure->sums, measure->count, group);
    return IR(flow->ir, divide_f64,
              sums_read(flow, measure->sums, measure->cell, STORAGE_F64, group), count);
}

// Summing squares about the mean loses no digits to cancellation, as one pass would.
static void add_deviations(struct measure *measure, struct flow *flow, struct sums *sums,
                           reg group) {
    struct ir *ir = flow->ir;
    struct value argument = {0}, order = {0};
    open_arguments(measure, flow, group, &argument, &order);
    reg deviation = IR(ir, subtract_f64, argument.data, mean_of(measure, flow, group));
    measure->deviations = sums;
    measure->deviation_cell = sums_add_real(sums, IR(ir, multiply_f64, deviation, deviation), 0);
}

// Harmless where the group has none.
static struct value read_extreme(const struct measure *measure, struct flow *flow, reg group) {
    struct ir *ir = flow->ir;
    struct limbs limbs = {0};
    if (measure->best_texts) {
        reg entries = buffer_start(flow, measure->best_texts),
            stride_bytes = ir_fixed(ir, sizeof(struct best_text));
        reg addresses = ir_add(ir, entries, ir_fixed(ir, offsetof(struct best_text, address)));
        limbs.string =
            IR(ir, str_of, ir_load_strided(ir, STORAGE_I64, addresses, stride_bytes, group),
               ir_load_strided(ir, STORAGE_I32, entries, stride_bytes, group));
    } else {
        limbs.limb[0] = sums_read(flow, measure->sums, measure->cell, STORAGE_I64, group);
    }
    return limbs_decode(ir, &measure->extreme, limbs);
}

// The first row to come with its group's extreme writes its value down. No other row reads it.
static void add_winners(struct measure *measure, struct flow *flow, reg group) {
    struct lowering *lowering = flow->lowering;
    const struct aggregate *aggregate = measure->aggregate;
    struct ir *ir = flow->ir;
    if (aggregate->filter)
        ir_open_guard(ir, value_is_true(flow, evaluate(flow, NULL, aggregate->filter)));
    struct value order = evaluate(flow, NULL, aggregate->order),
                 best = read_extreme(measure, flow, group);
    if (order.coded != best.coded) order = value_plain(flow, order), best = value_plain(flow, best);
    ir_open_if(ir, ir_and(ir, order.valid, ir_equal(ir, order.data, best.data)));
    flow->row_place = ir_here(ir);
    struct value value = evaluate(flow, NULL, aggregate->argument);
    measure->has_winner =
        add_group_buffer(measure, lowering, "groups with a best row", sizeof(u32));
    ir_open_guard(ir, IR(ir, come_first, buffer_start(flow, measure->has_winner), group,
                         ir_acting(ir, value.valid)));
    value.valid = 0;
    measure->winners = relation_new(lowering, measure->step, "best rows", measure->sums->groups, 1);
    stored_offer(flow, measure->winners->columns, &value);
    relation_lay_out(lowering, measure->winners, false);
    stored_write(flow, measure->winners->columns, group, value);
}

bool measure_has_second_pass(const struct measure *measure) {
    return measure->aggregate->function == AGGREGATE_VAR_SAMP ||
           (measure->aggregate->order && !measure->picks);
}

void measure_add_again(struct measure *measure, struct flow *flow, struct sums **sums, reg group) {
    struct region *here = ir_here(flow->ir), *row_place = flow->row_place;
    if (measure->aggregate->order) {
        add_winners(measure, flow, group);
    } else {
        if (!*sums) *sums = sums_open(flow, measure->step, measure->sums->groups, group);
        add_deviations(measure, flow, *sums, group);
    }
    ir_close_to(flow->ir, here);
    flow->row_place = row_place;
}

// The value `skipped` places into the group's picks, or null where it has none.
static struct value pick(const struct measure *measure, struct flow *flow, reg group, reg skipped,
                         reg exists) {
    struct ir *ir = flow->ir;
    reg row = ir_variable(ir, ir_fixed(ir, 0), class_range(CLASS_i32));
    ir_open_if(ir, exists);
    reg first = ir_load(ir, STORAGE_I32, buffer_start(flow, measure->first_picks), group);
    ir_set(ir, row, sorted_row(flow, measure->picks, IR(ir, add_i32, first, skipped)), 0);
    ir_close(ir);
    return stored_load(flow, &measure->picks->relation->columns[PICK_VALUE], ir_read(ir, row),
                       ir_truth(ir, exists));
}

static reg nearest_integer(struct flow *flow, reg real) {
    const struct type *wide = type_decimal(flow->lowering->arena, DECIMAL_DIGITS, 0);
    return value_cast(flow, (struct value){type_of(TYPE_FLOAT64), .data = real}, wide, true,
                      (struct origin){0})
        .data;
}

static struct value read_quantile(const struct measure *measure, struct flow *flow, reg group,
                                  reg count, reg exists) {
    struct ir *ir = flow->ir;
    reg last = ir_greatest(ir, ir_subtract(ir, count, ir_fixed(ir, 1)), ir_fixed(ir, 0));
    reg place =
        IR(ir, multiply_f64, last,
           ir_argument_bits(ir, CLASS_f64, (union bits){.as_f64 = measure->aggregate->fraction}));
    reg below = ir_convert(ir, nearest_integer(flow, place), CLASS_i32);
    below = IR(ir, subtract_i32, below, IR(ir, less_f64, place, below));
    reg share = IR(ir, subtract_f64, place, below),
        is_between = IR(ir, less_f64, ir_zero(ir, CLASS_f64), share);
    struct value low = pick(measure, flow, group, below, exists);
    if (low.coded || ir_class(ir, low.data) == CLASS_str || ir_class(ir, low.data) == CLASS_b8)
        return low;
    reg high = pick(measure, flow, group, IR(ir, add_i32, below, is_between), exists).data;
    if (type_is_float(low.type)) {
        reg rest = IR(ir, subtract_f64, ir_fixed_real(ir, CLASS_f64, 1), share);
        reg mixed = IR(ir, add_f64, IR(ir, multiply_f64, low.data, rest),
                       IR(ir, multiply_f64, high, share));
        low.data = ir_select(ir, ir_equal(ir, low.data, high), low.data,
                             ir_convert(ir, mixed, ir_class(ir, low.data)));
        return low;
    }
    reg gap = IR(ir, multiply_f64, IR(ir, subtract_f64, high, low.data), share);
    if (class_of_range(range_add(ir_range(ir, high), ir_range(ir, high))) != CLASS_i128)
        gap = IR(ir, multiply_f64, ir_subtract(ir, high, low.data), share);
    reg step = nearest_integer(flow, gap);
    // A decimal is cut toward zero, and a time is rounded.
    if (low.type->kind == TYPE_DECIMAL) {
        step = IR(ir, subtract_i128, step, IR(ir, less_f64, gap, step));
        reg is_cut_up = ir_and(ir, IR(ir, less_f64, step, gap),
                               ir_less(ir, IR(ir, add_i128, low.data, step), ir_fixed(ir, 0)));
        step = IR(ir, add_i128, step, is_cut_up);
    }
    low.data = ir_assume(
        ir, ir_least(ir, ir_greatest(ir, IR(ir, add_i128, low.data, step), low.data), high),
        ir_range(ir, high));
    return low;
}

static reg read_exact(const struct measure *measure, struct flow *flow, reg group, reg count,
                      const struct type *type) {
    struct ir *ir = flow->ir;
    bool is_sum = measure->aggregate->function == AGGREGATE_SUM;
    struct range bounds = class_range(CLASS_i128);
    if (is_sum) type_range(type, &bounds.low, &bounds.high);
    reg fits = 0,
        sum = sums_read_exact(flow, measure->sums, &measure->exact, group, count, bounds, &fits);
    ir_require(ir, fits, 0, 0,
               (struct check){STATUS_OVERFLOW, measure->aggregate->origin,
                              "This sum is too large for its type. Cast its argument to float64."});
    if (is_sum) return sum;
    if (type_is_float(type))
        return IR(ir, divide_f64, exact_to_real(ir, sum, measure->aggregate->argument->type->scale),
                  count);
    count = ir_greatest(ir, count, ir_fixed(ir, 1));
    type_range(type, &bounds.low, &bounds.high);
    return ir_assume(ir, ir_floor_divide(ir, ir_add(ir, sum, ir_shift_right(ir, count, 1)), count),
                     bounds);
}

struct value measure_read(const struct measure *measure, struct flow *flow, reg group) {
    struct ir *ir = flow->ir;
    const struct aggregate *aggregate = measure->aggregate;
    reg count = sums_read_count(flow, measure->sums, measure->count, group);
    struct value value = {flow->lowering->plan->columns[aggregate->column].type,
                          .valid = measure->takes_all ? 0 : ir_less(ir, ir_fixed(ir, 0), count)};
    if (aggregate->function == AGGREGATE_COUNT) return (struct value){value.type, .data = count};
    if (aggregate->function == AGGREGATE_QUANTILE)
        return read_quantile(measure, flow, group, count, value.valid);
    if (measure->picks) return pick(measure, flow, group, ir_fixed(ir, 0), value.valid);
    if (measure->winners) {
        reg flag = ir_load(ir, STORAGE_I32, buffer_start(flow, measure->has_winner), group);
        return stored_load(flow, measure->winners->columns, group,
                           ir_less(ir, ir_fixed(ir, 0), flag));
    }
    if (aggregate->function == AGGREGATE_MIN || aggregate->function == AGGREGATE_MAX) {
        struct value extreme = read_extreme(measure, flow, group);
        extreme.valid = value.valid;
        return extreme;
    }
    if (aggregate->function == AGGREGATE_VAR_SAMP) {
        value.valid = ir_less(ir, ir_fixed(ir, 1), count);
        value.data =
            IR(ir, divide_f64,
               sums_read(flow, measure->deviations, measure->deviation_cell, STORAGE_F64, group),
               ir_subtract(ir, count, ir_fixed(ir, 1)));
    } else if (measure->exact.limb_count) {
        value.data = read_exact(measure, flow, group, count, value.type);
    } else {
        value.data = aggregate->function == AGGREGATE_AVG
                         ? mean_of(measure, flow, group)
                         : sums_read(flow, measure->sums, measure->cell, STORAGE_F64, group);
    }
    return value;
}
