// Each window function, from the places of its row's partition, peers or frame.
#include "engine/lower/aggregate/aggregate_function.h"
#include "engine/lower/aggregate/quantile.h"
#include "engine/lower/list/nested.h"
#include "engine/lower/window/window.h"

// A function being built for the row of a builder over the places.
struct framed {
    struct window_call *call;
    struct pipeline_builder *builder;
    const struct type *type;
    struct row_spans spans;
    reg count, has_rows; // of the rows in them that the function takes
};

static struct value own_value(const struct window_call *call, struct pipeline_builder *builder,
                              const struct expr *expr) {
    return window_value(call, builder, expr, builder->row, 0);
}

// Whether the function takes the builder's row; 0 if it takes all.
static reg is_taken(const struct window_call *call, struct pipeline_builder *builder) {
    const struct aggregate *aggregate = call->aggregate;
    struct ir *ir = builder->ir;
    reg takes =
        aggregate->filter ? value_is_true(builder, own_value(call, builder, aggregate->filter)) : 0;
    const struct expr *arguments[] = {aggregate->argument, aggregate->second};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (arguments[i] && !aggregate_traits(aggregate->function)->takes_nulls)
            takes = ir_and(ir, takes, own_value(call, builder, arguments[i]).valid);
    return takes && ir_is_fixed_at(ir, takes, 1) ? 0 : takes;
}

static void mark_taken(struct window_call *call) {
    if (call->is_prepared) return;
    struct pipeline_builder *scratch =
        builder_over(call->window->lowering, call->window->rows, "sorted rows");
    if (is_taken(call, scratch))
        call->taken = marks_add(call->window, is_taken(call, window_gatherer(call->window)));
}

static struct value ranking(struct window_call *call, struct pipeline_builder *builder,
                            const struct type *type) {
    struct sorted_window *window = call->window;
    struct ir *ir = builder->ir;
    enum aggregate_function function = call->aggregate->function;
    struct row_span partition = window_partition(window, builder);
    reg one = ir_fixed(ir, 1), next = ir_add(ir, builder->row, one), number;
    reg size = ir_subtract(ir, partition.stop, partition.first);
    if (function == AGGREGATE_ROW_NUMBER) {
        number = ir_subtract(ir, next, partition.first);
    } else if (function == AGGREGATE_DENSE_RANK) {
        const struct marks *peers = window_peer_marks(window);
        number = ir_subtract(ir, marks_before(builder, peers, next),
                             marks_before(builder, peers, partition.first));
    } else if (function == AGGREGATE_CUME_DIST) {
        reg reached = ir_subtract(ir, window_peers(window, builder).stop, partition.first);
        return (struct value){type, .data = IR(ir, divide_f64, reached, size)};
    } else {
        reg before = ir_subtract(ir, window_peers(window, builder).first, partition.first);
        if (function == AGGREGATE_PERCENT_RANK)
            return (struct value){type,
                                  .data = IR(ir, divide_f64, before,
                                             ir_greatest(ir, ir_subtract(ir, size, one), one))};
        number = ir_add(ir, before, one);
    }
    return (struct value){type, .data = place_among(builder, window->rows, number)};
}

// The first buckets have one row more than the others.
static struct value bucket(struct window_call *call, struct pipeline_builder *builder) {
    struct ir *ir = builder->ir;
    struct value wanted = own_value(call, builder, call->aggregate->argument);
    struct row_span partition = window_partition(call->window, builder);
    reg one = ir_fixed(ir, 1), size = ir_subtract(ir, partition.stop, partition.first),
        at = ir_subtract(ir, builder->row, partition.first);
    ir_require(ir, ir_less_equal(ir, one, wanted.data), wanted.valid, 0,
               (struct check){STATUS_INVALID_EXPRESSION, call->aggregate->origin,
                              "ntile takes a count of 1 or more."});
    reg buckets = ir_greatest(ir, ir_least(ir, wanted.data, size), one),
        small = ir_divide(ir, size, buckets), larger = ir_remainder(ir, size, buckets);
    reg number = ir_greatest(ir, ir_divide(ir, at, ir_add(ir, small, one)),
                             ir_divide(ir, ir_subtract(ir, at, larger), small));
    wanted.data = place_among(builder, call->window->rows, ir_add(ir, number, one));
    return wanted;
}

static struct value shifted(struct window_call *call, struct pipeline_builder *builder) {
    const struct aggregate *aggregate = call->aggregate;
    struct ir *ir = builder->ir;
    struct row_span partition = window_partition(call->window, builder);
    struct value offset = own_value(call, builder, aggregate->second);
    reg zero = ir_fixed(ir, 0), one = ir_fixed(ir, 1), from = builder->row, stays = 0;
    reg distance =
        ir_least(ir, ir_greatest(ir, offset.data, ir_fixed(ir, -I32_MAX)), ir_fixed(ir, I32_MAX));
    // A row that is not taken lies between two that are.
    if (call->taken) {
        reg is_forward = ir_less(ir, zero, distance);
        from = ir_subtract(ir,
                           marks_before(builder, call->taken,
                                        ir_add(ir, from, ir_convert(ir, is_forward, CLASS_i32))),
                           ir_convert(ir, is_forward, CLASS_i32));
        stays = ir_equal(ir, distance, zero);
    }
    reg number = ir_add(ir, from, distance);
    reg exists =
        ir_and(ir, ir_less_equal(ir, marks_before(builder, call->taken, partition.first), number),
               ir_less_equal(ir, ir_add(ir, number, one),
                             marks_before(builder, call->taken, partition.stop)));
    reg place =
        marks_place(call->window, builder, call->taken, ir_select(ir, exists, number, zero));
    if (stays) place = ir_select(ir, stays, builder->row, place), exists = ir_or(ir, exists, stays);
    struct value value =
        window_value(call, builder, aggregate->argument, place, ir_and(ir, exists, offset.valid));
    if (!aggregate->third) return value;
    reg falls_back = ir_and(ir, ir_not(ir, exists), offset.valid);
    return value_select(builder, falls_back, own_value(call, builder, aggregate->third), value);
}

static bool is_extreme(enum aggregate_function function) {
    return function == AGGREGATE_MIN || function == AGGREGATE_MAX ||
           function == AGGREGATE_ARG_MIN || function == AGGREGATE_ARG_MAX;
}

// The key of an extreme, which is least for the best row.
static struct sort_field extreme_key(const struct window_call *call,
                                     struct pipeline_builder *builder) {
    const struct aggregate *aggregate = call->aggregate;
    struct value key =
        own_value(call, builder, aggregate->second ? aggregate->second : aggregate->argument);
    key.valid = 0;
    return (struct sort_field){key, .descending = aggregate->function == AGGREGATE_MAX ||
                                                  aggregate->function == AGGREGATE_ARG_MAX};
}

// Whether a tree's 64 bits hold the key, and beside it the place where that is needed.
static bool fits_a_tree(struct window_call *call, struct pipeline_builder *builder) {
    struct sort_field key = extreme_key(call, builder);
    call->extreme = key_format_of(builder->ir, key.value, key.descending, false);
    return call->extreme.key_word_count == 1 &&
           (!call->aggregate->second || key_word_bits(call->extreme.most[0]) < 32);
}

// For each place, one more than the last place before it with the same value, or 0. A frame then
// has as many distinct values as it has rows whose number is at most its first place.
static void index_repeats(struct window_call *call, struct pipeline_builder *builder, int numbers) {
    struct ir *ir = builder->ir;
    const struct sorted *sorted = call->by_value;
    reg one = ir_fixed(ir, 1), place = sorted_row(builder, sorted, builder->row),
        earlier = sorted_row(builder, sorted,
                             ir_greatest(ir, ir_subtract(ir, builder->row, one), ir_fixed(ir, 0)));
    reg number = ir_select(ir, sorted_repeats_previous(builder, sorted),
                           IR(ir, add_i32, earlier, one), ir_fixed(ir, 0));
    reg counts = stored_load(builder, sorted->relation->columns, place, 0).data;
    ir_store(ir, STORAGE_I32, buffer_start(builder, numbers), place,
             ir_select(ir, counts, number, rows_counted(builder, call->window->rows)), 0);
}

void window_sort_values(struct window_call *call) {
    const struct aggregate *aggregate = call->aggregate;
    struct sorted_window *window = call->window;
    struct lowering *lowering = window->lowering;
    enum aggregate_function function = aggregate->function;
    bool is_quantile = function == AGGREGATE_QUANTILE || function == AGGREGATE_QUANTILE_DISC;
    if (!is_quantile && !aggregate->distinct && !aggregate->order_count && !is_extreme(function) &&
        function != AGGREGATE_MODE)
        return;
    struct pipeline_builder *builder = builder_over(lowering, window->rows, "sorted rows");
    struct ir *ir = builder->ir;
    if (is_extreme(function) && fits_a_tree(call, builder)) return;
    // The rows that it does not take come last. Ties stay in the order of their places.
    struct value taken = {type_of(TYPE_BOOL), .data = ir_truth(ir, is_taken(call, builder))};
    struct sort_field fields[MOST_AGGREGATE_ORDERS + 1] = {{taken, .descending = true}};
    int count = 1;
    for (const struct sort_order *order = aggregate->orders; count <= aggregate->order_count;
         order++)
        fields[count++] = (struct sort_field){own_value(call, builder, order->expr),
                                              order->descending, order->nulls_first};
    if (count == 1) fields[count++] = extreme_key(call, builder);
    call->by_value =
        sorted_collect(builder, window->step, fields, count, &taken, aggregate->distinct);
    builder_finish(builder, window->step, "collect a window's values");
    sorted_finish(lowering, window->step, call->by_value);

    builder = builder_over(lowering, window->rows, "sorted values");
    call->ranks = numbers_add(lowering, window->step, "ranks", window->rows);
    if (aggregate->distinct)
        index_repeats(call, builder, call->ranks);
    else
        ir_store(builder->ir, STORAGE_I32, buffer_start(builder, call->ranks),
                 sorted_row(builder, call->by_value, builder->row), builder->row, 0);
    builder_finish(builder, window->step, "rank a window's values");
    if (function == AGGREGATE_MODE) {
        mode_index(call, call->by_value);
        call->by_value = NULL;
    } else if (!is_extreme(function)) {
        call->index = rank_index_build(lowering, window->step, call->ranks);
    }
}

static void add_tree(struct window_call *call, int number, enum tree_kind kind, const reg *fields) {
    struct sorted_window *window = call->window;
    ARENA_PUSH(window->lowering->arena, window->trees, window->tree_count) = call->trees[number] =
        block_tree_write(window->gatherer, window->step, kind, fields);
}

// The place of the taken row that has `skipped` others before it in the frame, by the call's own
// order if it has one. It is harmless unless the row `exists`.
static reg nth_place(const struct framed *framed, struct pipeline_builder *builder, reg skipped,
                     reg exists) {
    struct window_call *call = framed->call;
    struct ir *ir = builder->ir;
    reg zero = ir_fixed(ir, 0);
    skipped = ir_convert(ir, skipped, CLASS_i32);
    if (call->by_value) {
        reg rank = rank_index_select(builder, &call->index, framed->spans, skipped);
        return sorted_row(builder, call->by_value, ir_select(ir, exists, rank, zero));
    }
    reg number = zero;
    for (int i = 0; i < framed->spans.count; i++) {
        struct row_span span = framed->spans.items[i];
        reg first = marks_before(builder, call->taken, span.first);
        number = ir_select(ir, i ? ir_less_equal(ir, zero, skipped) : 0,
                           IR(ir, add_i32, first, skipped), number);
        skipped = IR(ir, subtract_i32, skipped,
                     IR(ir, subtract_i32, marks_before(builder, call->taken, span.stop), first));
    }
    return marks_place(call->window, builder, call->taken, ir_select(ir, exists, number, zero));
}

static struct value nth_value(const struct framed *framed, reg skipped, reg exists) {
    return window_value(framed->call, framed->builder, framed->call->aggregate->argument,
                        nth_place(framed, framed->builder, skipped, exists), exists);
}

static struct value numbered_value(const struct framed *framed) {
    struct ir *ir = framed->builder->ir;
    struct value number = own_value(framed->call, framed->builder, framed->call->aggregate->second);
    reg is_inside = ir_and(ir, ir_less(ir, ir_fixed(ir, 0), number.data),
                           ir_less_equal(ir, number.data, framed->count));
    return nth_value(framed, ir_subtract(ir, number.data, ir_fixed(ir, 1)),
                     ir_and(ir, is_inside, number.valid));
}

struct frame_elements {
    struct elements elements;
    struct framed framed;
};

static struct value frame_element(struct pipeline_builder *builder, const struct elements *elements,
                                  reg index) {
    const struct framed *framed = &((const struct frame_elements *)elements)->framed;
    return window_value(framed->call, builder, framed->call->aggregate->argument,
                        nth_place(framed, builder, index, 0), 0);
}

static struct value frame_list(const struct framed *framed) {
    struct pipeline_builder *builder = framed->builder;
    reg zero = ir_fixed(builder->ir, 0);
    // Its elements are built later, so what they read is asked for now.
    nth_place(framed, builder, zero, framed->has_rows);
    struct frame_elements elements = {{frame_element, framed->type->fields[0].type}, *framed};
    return (struct value){
        framed->type, framed->has_rows,
        .list = list_of_stored(builder,
                               arena_copy(builder->lowering->arena, &elements, sizeof elements),
                               zero, framed->count)};
}

static struct value frame_quantile(const struct framed *framed) {
    struct ranks ranks = quantile_ranks(framed->builder, framed->call->aggregate, framed->count);
    struct value low = nth_value(framed, ranks.below, framed->has_rows);
    if (!ranks.share) return low;
    return quantile_between(framed->builder, low,
                            nth_value(framed, ranks.above, framed->has_rows).data, ranks);
}

static void write_extremes(struct window_call *call) {
    struct pipeline_builder *builder = window_gatherer(call->window);
    struct ir *ir = builder->ir;
    reg key;
    if (call->run_keys) {
        key = mode_running_score(call, builder);
    } else if (call->by_value) {
        key = numbers_load(builder, call->ranks, builder->row);
    } else {
        key = normalized_key_encode(ir, &call->extreme, extreme_key(call, builder).value, NULL)
                  .key_word[0];
        key = call->aggregate->second ? word_append(ir, key, builder->row, 32)
                                      : IR(ir, xor_i64, key, ir_fixed(ir, I64_MIN));
    }
    key = ir_select(ir, is_taken(call, builder), key, ir_fixed(ir, I64_MAX));
    add_tree(call, 0, TREE_least, &key);
}

static struct value frame_extreme(const struct framed *framed) {
    struct window_call *call = framed->call;
    struct pipeline_builder *builder = framed->builder;
    struct ir *ir = builder->ir;
    if (!call->is_prepared) write_extremes(call);
    reg least = block_tree_fold(builder, call->trees[0], framed->spans, 0), zero = ir_fixed(ir, 0);
    if (call->by_value || call->aggregate->second || call->run_keys) {
        reg place = ir_select(ir, framed->has_rows, ir_low_bits(ir, least, 31), zero);
        if (call->by_value) place = sorted_row(builder, call->by_value, place);
        return window_value(call, builder, call->aggregate->argument, place, framed->has_rows);
    }
    least = ir_select(ir, framed->has_rows, IR(ir, xor_i64, least, ir_fixed(ir, I64_MIN)), zero);
    struct value value =
        normalized_key_decode(ir, &call->extreme, (struct normalized_key){.key_word = {least}});
    value.valid = framed->has_rows;
    return value;
}

// No summary of a frame's parts gives its mode, unless each part starts with the partition.
static struct value frame_mode(const struct framed *framed) {
    struct window_call *call = framed->call;
    struct pipeline_builder *builder = framed->builder;
    struct ir *ir = builder->ir;
    if (call->aggregate->frame.start.edge == EDGE_UNBOUNDED_PRECEDING && framed->spans.count == 1)
        return frame_extreme(framed);
    struct region *here = ir_here(ir);
    reg zero = ir_fixed(ir, 0), best = ir_variable(ir, zero, class_range(CLASS_i64));
    reg index = ir_open_each(ir, framed->count, 0), is_first = ir_equal(ir, index, zero);
    reg score = mode_open_score(call, builder, framed->spans, nth_place(framed, builder, index, 0),
                                is_first);
    ir_keep_best(ir, best, score, false, is_first, 0);
    ir_close_to(ir, here);
    return window_value(call, builder, call->aggregate->argument,
                        ir_low_bits(ir, ir_read(ir, best), 31), framed->has_rows);
}

// Each tree's sums fit its entries: the widest numbers are summed in two halves.
static void write_sums(struct window_call *call) {
    struct pipeline_builder *builder = window_gatherer(call->window);
    struct ir *ir = builder->ir;
    reg value = own_value(call, builder, call->aggregate->argument).data;
    value = ir_select(ir, is_taken(call, builder), value, ir_zero(ir, ir_class(ir, value)));
    if (ir_class(ir, value) == CLASS_f64) {
        add_tree(call, 0, TREE_sum_f64, &value);
        return;
    }
    struct range rows = {0, builder->row_bound};
    bool is_halved = range_bits(range_union(ir_range(ir, value), rows)) > 94;
    reg parts[] = {is_halved ? ir_low_bits(ir, value, 64) : value, ir_shift_right(ir, value, 64)};
    for (int i = 0; i <= is_halved; i++) {
        call->sums[i] = range_multiply(ir_range(ir, parts[i]), rows);
        add_tree(call, i,
                 class_of_range(call->sums[i]) == CLASS_i128 ? TREE_sum_i128 : TREE_sum_i64,
                 &parts[i]);
    }
}

static struct value frame_sum(const struct framed *framed) {
    struct window_call *call = framed->call;
    struct pipeline_builder *builder = framed->builder;
    struct ir *ir = builder->ir;
    if (!call->is_prepared) write_sums(call);
    struct value value = {framed->type, framed->has_rows,
                          .data = block_tree_fold(builder, call->trees[0], framed->spans, 0)};
    if (call->trees[0].kind == TREE_sum_f64) {
        if (call->aggregate->function == AGGREGATE_AVG)
            value.data = IR(ir, divide_f64, value.data, framed->count);
        return value;
    }
    reg high = call->trees[1].buffer
                   ? ir_assume(ir, block_tree_fold(builder, call->trees[1], framed->spans, 0),
                               call->sums[1])
                   : 0;
    value.data = exact_answer(ir, call->aggregate, framed->type,
                              ir_assume(ir, value.data, call->sums[0]), high, framed->count);
    return value;
}

static void write_combined(struct window_call *call) {
    struct pipeline_builder *builder = window_gatherer(call->window);
    struct ir *ir = builder->ir;
    enum aggregate_function function = call->aggregate->function;
    bool is_product = function == AGGREGATE_PRODUCT;
    reg value = ir_select(
        ir, is_taken(call, builder), own_value(call, builder, call->aggregate->argument).data,
        is_product ? ir_convert(ir, ir_fixed(ir, 1), CLASS_f64) : ir_fixed(ir, 0));
    add_tree(call, 0,
             is_product                     ? TREE_product
             : function == AGGREGATE_BIT_OR ? TREE_bit_or
                                            : TREE_bit_xor,
             &value);
}

static struct value frame_combined(const struct framed *framed) {
    struct window_call *call = framed->call;
    if (!call->is_prepared) write_combined(call);
    reg all = block_tree_fold(framed->builder, call->trees[0], framed->spans, 0);
    if (call->trees[0].kind != TREE_product)
        all = bits_answer(framed->builder->ir, framed->type, all);
    return (struct value){framed->type, framed->has_rows, .data = all};
}

static void write_moments(struct window_call *call) {
    struct pipeline_builder *builder = window_gatherer(call->window);
    const struct aggregate *aggregate = call->aggregate;
    struct ir *ir = builder->ir;
    reg x = own_value(call, builder, aggregate->argument).data,
        y = aggregate->second ? own_value(call, builder, aggregate->second).data : x;
    reg rows = ir_convert(ir, ir_truth(ir, is_taken(call, builder)), CLASS_f64);
    if (aggregate->third)
        rows = IR(ir, multiply_f64, rows, own_value(call, builder, aggregate->third).data);
    // Zero, unless a value is not finite.
    reg none = IR(ir, multiply_f64, IR(ir, subtract_f64, x, x), IR(ir, subtract_f64, y, y));
    if (aggregate->power > 1)
        add_tree(call, 0, TREE_powers, (reg[]){rows, x, none, none, none});
    else
        add_tree(call, 0, TREE_pairs, (reg[]){rows, x, y, none});
}

static struct value frame_moment(const struct framed *framed) {
    struct window_call *call = framed->call;
    struct ir *ir = framed->builder->ir;
    if (!call->is_prepared) write_moments(call);
    reg sum =
        block_tree_fold(framed->builder, call->trees[0], framed->spans, call->aggregate->power);
    if (call->aggregate->function == AGGREGATE_COMOMENT)
        return (struct value){framed->type, framed->has_rows, .data = sum};
    reg one = ir_fixed(ir, 1);
    return (struct value){framed->type, ir_less(ir, one, framed->count),
                          .data = IR(ir, divide_f64, sum, ir_subtract(ir, framed->count, one))};
}

static struct framed framed_of(struct window_call *call, struct pipeline_builder *builder,
                               const struct type *type) {
    struct ir *ir = builder->ir;
    struct framed framed = {call, builder, type, window_frame(call, builder),
                            .count = ir_fixed(ir, 0)};
    for (int i = 0; i < framed.spans.count; i++) {
        struct row_span span = framed.spans.items[i];
        framed.count = ir_add(ir, framed.count,
                              ir_subtract(ir, marks_before(builder, call->taken, span.stop),
                                          marks_before(builder, call->taken, span.first)));
    }
    framed.count = place_among(builder, call->window->rows, framed.count);
    framed.has_rows = ir_less(ir, ir_fixed(ir, 0), framed.count);
    return framed;
}

static struct value over_frame(const struct framed *framed) {
    struct window_call *call = framed->call;
    struct ir *ir = framed->builder->ir;
    struct row_span span = framed->spans.items[0];
    switch (call->aggregate->function) {
    case AGGREGATE_COUNT:
        return (struct value){
            framed->type, .data = call->by_value ? rank_index_count(framed->builder, &call->index,
                                                                    span, span.first)
                                                 : framed->count};
    case AGGREGATE_SUM:
    case AGGREGATE_AVG: return frame_sum(framed);
    case AGGREGATE_PRODUCT:
    case AGGREGATE_BIT_OR:
    case AGGREGATE_BIT_XOR: return frame_combined(framed);
    case AGGREGATE_VAR_SAMP:
    case AGGREGATE_COMOMENT: return frame_moment(framed);
    case AGGREGATE_QUANTILE:
    case AGGREGATE_QUANTILE_DISC: return frame_quantile(framed);
    case AGGREGATE_FIRST: return nth_value(framed, ir_fixed(ir, 0), framed->has_rows);
    case AGGREGATE_LAST:
        return nth_value(framed, ir_subtract(ir, framed->count, ir_fixed(ir, 1)), framed->has_rows);
    case AGGREGATE_NTH_VALUE: return numbered_value(framed);
    case AGGREGATE_MODE: return frame_mode(framed);
    case AGGREGATE_LIST: return frame_list(framed);
    default: return frame_extreme(framed);
    }
}

struct value window_answer(struct window_call *call, struct pipeline_builder *builder) {
    const struct aggregate *aggregate = call->aggregate;
    const struct type *type = builder->lowering->plan->columns[aggregate->column].type;
    if (aggregate->function == AGGREGATE_NTILE) return bucket(call, builder);
    if (!aggregate->distinct) mark_taken(call);
    if (aggregate->function == AGGREGATE_LEAD) return shifted(call, builder);
    if (aggregate_traits(aggregate->function)->ignores_frame) return ranking(call, builder, type);
    struct framed framed = framed_of(call, builder, type);
    return over_frame(&framed);
}
