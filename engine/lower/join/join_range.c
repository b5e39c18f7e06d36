#include "engine/lower/join/join_range.h"

#include "engine/lower/join/join_linear.h"
#include "engine/lower/sort/sort.h"
#include "engine/lower/window/rank_index.h"

enum {
    FEWEST_SORTED_ROWS = 64, // fewer are tested sooner than they are searched
    MOST_BLOCK_LEVELS = 3,
};

// Both sides become 64-bit ordinals, of which the built row's is at most the probing row's wherever
// the inequality holds. The ends of the range are for nulls and for what bounds nothing.
static const struct range ordinals = {I64_MIN + 2, I64_MAX - 2};

struct inequality {
    const struct expr *built, *probing;
    bool is_reversed, is_strict; // the built value is the greater; they may not be equal
    const struct expr *open;     // one of the two, if the inequality holds where that is null
    const struct linear *linear; // if the sides are its sums; `built` is then just its first term
    int wide_values; // if the built values pass 64 bits: a buffer of them all, in their order
    const struct relation *texts; // the same if they are strings
};

struct join_range {
    struct inequality bounds[2], passed; // the last that found no room among them
    int count;
    bool is_tight, is_band; // the second bounds the same value from the other side
    bool are_disjoint;      // the rows' ranges do not overlap, so candidates are few
    int rows, keys;         // a capacity, and a buffer of the first bound's ordinals in their order
    struct block_tree tree; // of the second's
    int reach;              // a buffer: -1 less the least of those so far in each key's rows
};

static bool is_of_side(struct lowering *lowering, const struct expr *expr, const struct step *side,
                       const struct step *other) {
    return !expr->is_volatile && expr_reads_any(lowering, expr, side->outputs) &&
           !expr_reads_any(lowering, expr, other->outputs) && !type_is_nested(expr->type) &&
           !expr_escapes_catch(lowering, expr);
}

// Reads `a < b`, or `a < b or b is null`.
static bool read_inequality(struct lowering *lowering, const struct step *step,
                            const struct expr *test, struct inequality *out) {
    *out = (struct inequality){0};
    test = expr_inequality(test, &out->open);
    if (!test) return false;
    const struct step *built = step->builds_left ? step->input : step->other,
                      *probing = step->builds_left ? step->other : step->input;
    int side = is_of_side(lowering, test->arguments[1], built, probing);
    out->built = test->arguments[side];
    out->probing = test->arguments[!side];
    out->is_reversed = side == function_is_less(test->function);
    out->is_strict = test->function == FUNCTION_LESS || test->function == FUNCTION_GREATER;
    return is_of_side(lowering, out->built, built, probing) &&
           is_of_side(lowering, out->probing, probing, built) &&
           (!out->open || out->open == out->built || out->open == out->probing);
}

static bool make_band(const struct inequality *a, const struct inequality *b) {
    return a->built == b->built && a->is_reversed != b->is_reversed;
}

static void take_inequality(struct join_range *range, struct inequality found) {
    if (range->count < 2) {
        range->bounds[range->count++] = found;
        return;
    }
    // Two bounds on one value narrow the most. Of three on different values, the last may be the
    // first of two such.
    range->is_tight = false;
    if (make_band(&range->bounds[0], &range->bounds[1])) return;
    if (make_band(&range->passed, &found)) range->bounds[0] = range->passed;
    for (int i = 0; i < 2; i++)
        if (make_band(&range->bounds[i], &found)) {
            range->bounds[!i] = found;
            break;
        }
    range->passed = found;
}

static void take_inequalities(struct lowering *lowering, const struct step *step,
                              const struct expr *test, struct join_range *range) {
    struct inequality found;
    if (test->kind == EXPR_CALL && test->function == FUNCTION_AND) {
        for (int i = 0; i < test->argument_count; i++)
            take_inequalities(lowering, step, test->arguments[i], range);
    } else if (read_inequality(lowering, step, test, &found)) {
        take_inequality(range, found);
    } else {
        range->is_tight = false;
        struct linear sums[2];
        for (int i = 0, count = join_linear_read(lowering, step, test, sums); i < count; i++)
            take_inequality(
                range,
                (struct inequality){sums[i].terms->expr, .is_reversed = sums[i].terms->factor < 0,
                                    .linear = arena_copy(lowering->arena, &sums[i], sizeof *sums)});
    }
}

// Whether each built row's range ends where that of the next row with its keys starts, as an as-of
// join has it.
static bool are_consecutive(const struct step *step, const struct join_range *range) {
    const struct step *window =
        step_under_projections(step->builds_left ? step->input : step->other);
    const struct expr *start = range->bounds[0].built, *end = range->bounds[1].built;
    if (range->count < 2 || end->kind != EXPR_COLUMN || window->kind != STEP_WINDOW ||
        window->partition_count != step->key_count ||
        window->order_count == window->partition_count ||
        window->orders[window->partition_count].expr != start)
        return false;
    for (int i = 0; i < window->aggregate_count; i++) {
        const struct aggregate *lead = &window->aggregates[i];
        if (lead->column == end->column)
            return lead->function == AGGREGATE_LEAD && lead->argument == start;
    }
    return false;
}

struct join_range *join_range_plan(struct lowering *lowering, const struct step *step) {
    struct join_range range = {.is_tight = true};
    if (step->condition) take_inequalities(lowering, step, step->condition, &range);
    range.are_disjoint = are_consecutive(step, &range);
    return range.count ? arena_copy(lowering->arena, &range, sizeof range) : NULL;
}

// One side of an inequality in the builder's row.
struct ordinal {
    reg data, is_open, valid; // `is_open` is 0 if it never is
    bool is_exact;
};

static void build_columns(struct pipeline_builder *builder, const struct expr *expr,
                          struct code_lookup *seen) {
    void **mark = lookup_at(builder->lowering->arena, seen, (uint32_t)expr->number);
    if (*mark) return;
    *mark = builder;
    if (expr->kind == EXPR_COLUMN && builder_binding(builder, expr->column))
        builder_column(builder, expr->column);
    for (int i = 0; i < expr->argument_count; i++) build_columns(builder, expr->arguments[i], seen);
}

// A row whose side fails bounds nothing, and raises its error only when the condition meets it.
static struct value evaluate_side(struct pipeline_builder *builder, const struct expr *expr,
                                  reg *fails) {
    if (!expr->may_fail) return value_plain(builder, evaluate(builder, NULL, expr));
    struct code_lookup checked = builder->evaluated;
    build_columns(builder, expr, &(struct code_lookup){0});
    builder->evaluated = (struct code_lookup){0};
    ir_catch_begin(builder->ir);
    struct value value = value_plain(builder, evaluate(builder, NULL, expr));
    *fails = ir_catch_end(builder->ir);
    builder->evaluated = checked;
    return value;
}

static reg clamped(struct ir *ir, reg value, struct range bounds, bool *is_exact) {
    if (range_holds(bounds, ir_range(ir, value))) return value;
    *is_exact = false;
    return ir_assume(
        ir,
        ir_least(ir, ir_greatest(ir, value, ir_fixed(ir, bounds.low)), ir_fixed(ir, bounds.high)),
        bounds);
}

static struct ordinal ordinal_of_sum(struct pipeline_builder *builder, const struct linear *linear,
                                     bool is_built) {
    struct ir *ir = builder->ir;
    struct ordinal ordinal = {0};
    reg values[MOST_LINEAR_TERMS], any_fails = ir_bool(ir, false);
    for (int i = 0; i < linear->count; i++) {
        if (linear->terms[i].is_built != is_built) continue;
        reg fails = 0;
        struct value value = evaluate_side(builder, linear->terms[i].expr, &fails);
        values[i] = value.data;
        ordinal.valid = ir_and(ir, ordinal.valid, value.valid);
        if (fails) any_fails = ir_or(ir, any_fails, fails);
    }
    ordinal.data = ordinal_of(ir, join_linear_side(ir, linear, is_built, values, &ordinal.is_open));
    ordinal.is_open = ir_or(ir, ir_and(ir, ordinal.is_open, ordinal.valid), any_fails);
    return ordinal;
}

// A string as it is. Otherwise an integer of up to 128 bits that rises with the side's value, in
// the scale of both sides.
static struct ordinal key_of_side(struct pipeline_builder *builder, const struct inequality *bound,
                                  bool is_built) {
    struct ir *ir = builder->ir;
    const struct expr *expr = is_built ? bound->built : bound->probing,
                      *other = is_built ? bound->probing : bound->built;
    struct ordinal ordinal = {.is_exact = true};
    struct value value = evaluate_side(builder, expr, &ordinal.is_open);
    reg data = ir_class(ir, value.data) == CLASS_str ? value.data : ordinal_of(ir, value.data);
    if (type_is_exact(expr->type) && other->type->scale > expr->type->scale) {
        i128 factor = power_of_ten(other->type->scale - expr->type->scale),
             most = class_range(CLASS_i128).high / factor;
        data = ir_multiply(ir, clamped(ir, data, (struct range){-most, most}, &ordinal.is_exact),
                           ir_fixed(ir, factor));
    }
    ordinal.data = data;
    ordinal.valid = value.valid;
    return ordinal;
}

// Zero or the empty string for a row that is null or has failed.
static reg defined_key(struct ir *ir, struct ordinal side) {
    reg has_value = side.is_open ? ir_and(ir, side.valid, ir_not(ir, side.is_open)) : side.valid;
    return ir_select(ir, has_value, side.data, ir_zero(ir, ir_class(ir, side.data)));
}

// Twice the built strings below it, plus one if it is among them. That compares with each one's as
// the strings do. A loop cannot read its own variables, so the search is written out.
static reg rank_among_texts(struct pipeline_builder *builder, const struct join_range *range,
                            const struct relation *texts, reg text) {
    struct ir *ir = builder->ir;
    reg count = rows_counted(builder, range->rows), below = ir_fixed(ir, 0),
        is_among = ir_bool(ir, false);
    int64_t most = capacity_bound(builder->lowering, range->rows);
    for (int64_t stride = 1L << (63 - leading_zeros((u64)most)); stride; stride /= 2) {
        reg place = ir_add(ir, below, ir_fixed(ir, stride - 1)), exists = ir_less(ir, place, count);
        reg other = value_plain(builder, stored_load(builder, texts->columns, place, exists)).data;
        is_among = ir_or(ir, is_among, ir_and(ir, exists, ir_equal(ir, other, text)));
        below = ir_select(ir, ir_and(ir, exists, ir_less(ir, other, text)),
                          ir_add(ir, below, ir_fixed(ir, stride)), below);
    }
    return ir_add(ir, ir_add(ir, below, below), ir_convert(ir, is_among, CLASS_i32));
}

// The built values below it, plus those up to it. That compares with each one's as the values do.
static reg rank_among_built(struct pipeline_builder *builder, const struct join_range *range,
                            const struct inequality *bound, reg value) {
    struct ir *ir = builder->ir;
    struct row_span all = {ir_fixed(ir, 0), rows_counted(builder, range->rows)};
    reg values = buffer_start(builder, bound->wide_values);
    reg below = sorted_seek(ir, STORAGE_I128, values, all, value, true, 0);
    return ir_add(ir, below, sorted_seek(ir, STORAGE_I128, values, all, value, false, below));
}

static struct ordinal ordinal_of_side(struct pipeline_builder *builder,
                                      const struct join_range *range, int number, bool is_built) {
    const struct inequality *bound = &range->bounds[number];
    if (bound->linear) return ordinal_of_sum(builder, bound->linear, is_built);
    struct ir *ir = builder->ir;
    const struct expr *expr = is_built ? bound->built : bound->probing;
    struct ordinal ordinal = key_of_side(builder, bound, is_built);
    reg data = bound->texts
                   ? rank_among_texts(builder, range, bound->texts, defined_key(ir, ordinal))
               : bound->wide_values ? rank_among_built(builder, range, bound, ordinal.data)
                                    : ordinal.data;
    if (bound->is_reversed) data = ir_subtract(ir, ir_fixed(ir, -1), data);
    if (!is_built && bound->is_strict) data = ir_subtract(ir, data, ir_fixed(ir, 1));
    // While the built values are inside, cutting a probing value changes no comparison.
    struct range inner = {ordinals.low + 1, ordinals.high - 1};
    if (is_built && !range_holds(inner, ir_range(ir, data))) ordinal.is_exact = false;
    ordinal.data = clamped(ir, data, ordinals, &(bool){0});
    if (bound->open == expr && ordinal.valid)
        ordinal.is_open = ordinal.is_open ? ir_or(ir, ordinal.is_open, ir_not(ir, ordinal.valid))
                                          : ir_not(ir, ordinal.valid);
    return ordinal;
}

// Folds the nulls in. A null meets only what is open, which a condition that is true of nulls
// needs.
static reg folded(struct ir *ir, struct ordinal ordinal, bool is_built) {
    reg least = ir_fixed(ir, I64_MIN), greatest = ir_fixed(ir, I64_MAX);
    reg data = ir_select(ir, ordinal.valid, ordinal.data, is_built ? greatest : least);
    return ordinal.is_open ? ir_select(ir, ordinal.is_open, is_built ? least : greatest, data)
                           : data;
}

static struct pipeline_builder *over_places(struct lowering *lowering,
                                            const struct join_range *range) {
    return builder_over(lowering, range->rows, "rows to join");
}

// Sets the bound's `wide_values` or `texts`, if it needs either. Cut to 64 bits, its values might
// all tie.
static void sort_wide_values(struct lowering *lowering, const struct step *step,
                             const struct join_table *table, struct inequality *bound) {
    if (bound->linear) return;
    struct pipeline_builder *builder = over_places(lowering, table->range);
    struct ir *ir = builder->ir;
    relation_bind(builder, table->relation, table->payload, builder->row, 0);
    struct ordinal side = key_of_side(builder, bound, true);
    bool is_text = ir_class(ir, side.data) == CLASS_str;
    if (!is_text && range_holds(class_range(CLASS_i64), ir_range(ir, side.data))) return;
    reg key = defined_key(ir, side);
    struct sort_field field = {.value = is_text ? (struct value){bound->built->type, .data = key}
                                                : value_of_integer(key)};
    struct sorted *sorted = sorted_collect(builder, step, &field, 1, &field.value, 1);
    builder_finish(builder, step, "collect wide bounds");
    sorted_finish(lowering, step, sorted);

    builder = over_places(lowering, table->range);
    struct value value = stored_load(builder, sorted->relation->columns,
                                     sorted_row(builder, sorted, builder->row), 0);
    if (is_text) {
        bound->texts = relation_collect(builder, step, "wide bounds", &value, 1);
    } else {
        bound->wide_values = buffer_add(
            lowering, (struct buffer_plan){step_label(lowering, step, "wide bounds"), "join", step,
                                           table->range->rows, .row_bytes = sizeof(i128)});
        ir_store(builder->ir, STORAGE_I128, buffer_start(builder, bound->wide_values), builder->row,
                 value.data, 0);
    }
    builder_finish(builder, step, "order wide bounds");
}

static bool have_same_built_values(const struct inequality *a, const struct inequality *b) {
    return !a->linear && !b->linear && a->built == b->built &&
           a->probing->type->scale == b->probing->type->scale;
}

static void sort_rows(struct lowering *lowering, const struct step *step,
                      struct join_table *table) {
    struct pipeline_builder *builder = over_places(lowering, table->range);
    struct ir *ir = builder->ir;
    relation_bind(builder, table->relation, table->payload, builder->row, 0);
    struct ordinal key = ordinal_of_side(builder, table->range, 0, true);
    reg slot =
        ir_assume(ir, ir_load(ir, STORAGE_I32, buffer_start(builder, table->slots), builder->row),
                  (struct range){-1, capacity_bound(lowering, table->keys->slots) - 1});
    // Rows without a key come last, and within a key the open ones first.
    struct sort_field fields[3] = {{.value = value_of_integer(slot)},
                                   {.value = value_of_integer(ir_fixed(ir, 0))},
                                   {.value = value_of_integer(key.data)}};
    fields[0].value.valid = ir_less(ir, ir_fixed(ir, -1), slot);
    if (key.is_open) fields[1].value.data = ir_convert(ir, ir_not(ir, key.is_open), CLASS_i32);
    fields[2].value.valid = key.valid;
    struct sorted *sorted = sorted_collect(builder, step, fields, COUNT_OF(fields), NULL, 0);
    builder_finish(builder, step, "collect the bounds of rows");
    sorted_finish(lowering, step, sorted);
    table->rows = sorted->order;
}

static int ordinals_add(struct lowering *lowering, const struct step *step, int rows) {
    return buffer_add(lowering, (struct buffer_plan){step_label(lowering, step, "bounds of rows"),
                                                     "join", step, rows, .row_bytes = sizeof(i64)});
}

static reg sorted_built_row(struct pipeline_builder *builder, const struct join_table *table) {
    return ir_load(builder->ir, STORAGE_I32, buffer_start(builder, table->rows), builder->row);
}

// No row before the first place whose reach meets a bound meets it.
static void write_reach(struct lowering *lowering, const struct step *step,
                        const struct join_table *table) {
    struct join_range *range = table->range;
    struct pipeline_builder *builder = over_places(lowering, range);
    struct ir *ir = builder->ir;
    reg slot = ir_load(ir, STORAGE_I32, buffer_start(builder, table->slots),
                       sorted_built_row(builder, table));
    reg first = ir_load(ir, STORAGE_I32, buffer_start(builder, table->starts),
                        ir_greatest(ir, slot, ir_fixed(ir, 0)));
    struct row_span so_far = {place_among(builder, range->rows, first),
                              ir_add(ir, builder->row, ir_fixed(ir, 1))};
    range->reach = ordinals_add(lowering, step, range->rows);
    ir_store(ir, STORAGE_I64, buffer_start(builder, range->reach), builder->row,
             IR(ir, xor_i64,
                block_tree_fold(builder, range->tree, (struct row_spans){1, {so_far}}, 0),
                ir_fixed(ir, -1)),
             0);
    builder_finish(builder, step, "find how far rows reach");
}

void join_range_index(struct lowering *lowering, const struct step *step,
                      struct join_table *table) {
    struct join_range *range = table->range;
    range->rows = table->relation->capacity;
    struct inequality *bounds = range->bounds;
    sort_wide_values(lowering, step, table, &bounds[0]);
    if (range->count == 2 && have_same_built_values(&bounds[0], &bounds[1])) {
        bounds[1].wide_values = bounds[0].wide_values;
        bounds[1].texts = bounds[0].texts;
    } else if (range->count == 2) {
        sort_wide_values(lowering, step, table, &bounds[1]);
    }
    sort_rows(lowering, step, table);
    struct pipeline_builder *builder = over_places(lowering, range);
    struct ir *ir = builder->ir;
    relation_bind(builder, table->relation, table->payload, sorted_built_row(builder, table), 0);
    struct ordinal keys[2];
    for (int i = 0; i < range->count; i++) {
        keys[i] = ordinal_of_side(builder, range, i, true);
        range->is_tight &= keys[i].is_exact;
    }
    range->keys = ordinals_add(lowering, step, range->rows);
    ir_store(ir, STORAGE_I64, buffer_start(builder, range->keys), builder->row,
             folded(ir, keys[0], true), 0);
    range->is_band = range->count == 2 && make_band(&bounds[0], &bounds[1]) && !keys[0].is_open &&
                     !keys[1].is_open && !bounds[0].open &&
                     have_same_built_values(&bounds[0], &bounds[1]);
    bool has_tree = range->count == 2 && !range->is_band;
    if (has_tree)
        range->tree =
            block_tree_write(builder, step, TREE_least, (reg[]){folded(ir, keys[1], true)});
    builder_finish(builder, step, "order the bounds of rows");
    if (!has_tree) return;
    block_trees_build(lowering, step, &range->tree, 1);
    write_reach(lowering, step, table);
}

bool join_range_suits(const struct lowering *lowering, const struct join_table *table) {
    return lowering->plan->options.optimise && !table->is_unique && !table->extremes &&
           capacity_bound(lowering, table->relation->capacity) >= FEWEST_SORTED_ROWS;
}

bool join_range_has_both_bounds(const struct join_range *range) { return range->count == 2; }

bool join_range_is_tight(const struct join_range *range) { return range->is_tight; }

void join_range_narrow(struct pipeline_builder *builder, const struct join_table *table,
                       struct matches *matches) {
    const struct join_range *range = table->range;
    struct ir *ir = builder->ir;
    struct row_span span = {
        place_among(builder, range->rows, matches->first),
        place_among(builder, range->rows, IR(ir, add_i32, matches->first, matches->count))};
    reg keys = buffer_start(builder, range->keys);
    span.stop = sorted_seek(ir, STORAGE_I64, keys, span,
                            folded(ir, ordinal_of_side(builder, range, 0, false), false), false, 0);
    if (range->count == 2) {
        matches->limit = folded(ir, ordinal_of_side(builder, range, 1, false), false);
        span.first = sorted_seek(ir, STORAGE_I64,
                                 range->is_band ? keys : buffer_start(builder, range->reach), span,
                                 IR(ir, xor_i64, matches->limit, ir_fixed(ir, -1)), true,
                                 ir_subtract(ir, span.stop, ir_fixed(ir, 1)));
    }
    matches->first = span.first;
    matches->count = place_among(builder, range->rows, ir_subtract(ir, span.stop, span.first));
    matches->found = ir_less(ir, ir_fixed(ir, 0), matches->count);
}

// Opens a loop over so many blocks from `low` on, in which only those that meet the limit go on.
// They are tested before the loop, so that a warp's lanes go down to their blocks in the same turn.
static reg open_blocks(struct pipeline_builder *builder, const struct join_range *range, int level,
                       reg low, reg count, reg limit, reg until) {
    struct ir *ir = builder->ir;
    reg values = block_tree_level(builder, range->tree, level);
    // A level is there only if the one below has several blocks.
    reg is_absent = level ? ir_less_equal(ir, rows_counted(builder, range->rows),
                                          ir_fixed(ir, 1 << TREE_BLOCK_SHIFT * level))
                          : ir_bool(ir, false);
    if (ir_range(ir, count).high > TREE_BLOCK) {
        reg block =
            place_among(builder, range->rows, ir_add(ir, low, ir_open_each(ir, count, until)));
        ir_open_guard(ir,
                      ir_or(ir, ir_less_equal(ir, ir_load(ir, STORAGE_I64, values, block), limit),
                            is_absent));
        return block;
    }
    reg bits = IR(ir, at_most_bits, values, low, count,
                  ir_select(ir, is_absent, ir_fixed(ir, I64_MAX), limit));
    count = ir_assume(ir, IR(ir, count_ones, bits), (struct range){0, TREE_BLOCK});
    reg place = IR(ir, nth_bit, bits, ir_open_each(ir, count, until));
    return place_among(builder, range->rows, IR(ir, add_i32, low, place));
}

reg join_range_open(struct pipeline_builder *builder, const struct join_range *range,
                    const struct matches *matches, reg searches, reg until) {
    struct ir *ir = builder->ir;
    reg zero = ir_fixed(ir, 0), one = ir_fixed(ir, 1),
        count = ir_select(ir, searches, matches->count, one);
    if (!range->tree.buffer || range->are_disjoint) return ir_open_each(ir, count, until);
    reg first = ir_select(ir, searches, matches->first, zero),
        last = ir_subtract(ir, ir_add(ir, first, count), one),
        limit = ir_select(ir, searches, matches->limit, ir_fixed(ir, I64_MAX)), block = 0;
    int top = 0;
    int64_t bound = capacity_bound(builder->lowering, range->rows);
    while (top < MOST_BLOCK_LEVELS && bound > 1L << TREE_BLOCK_SHIFT * (top + 1)) top++;
    for (int level = top; level >= 0; level--) {
        int shift = TREE_BLOCK_SHIFT * level;
        reg low = ir_shift_right(ir, first, shift), high = ir_shift_right(ir, last, shift);
        if (block) {
            reg start = ir_shift_left(ir, block, TREE_BLOCK_SHIFT);
            low = ir_greatest(ir, low, start);
            high = ir_least(ir, high, ir_add(ir, start, ir_fixed(ir, TREE_BLOCK - 1)));
        }
        reg turns = ir_select(ir, ir_less(ir, zero, count),
                              ir_add(ir, ir_subtract(ir, high, low), one), zero);
        bool are_few = block || bound <= 1L << (shift + TREE_BLOCK_SHIFT);
        turns = ir_assume(ir, turns, (struct range){0, are_few ? TREE_BLOCK : BUFFER_ROW_LIMIT});
        block = open_blocks(builder, range, level, low, turns, limit, until);
    }
    ir_open_if(ir, 0);
    return IR(ir, subtract_i32, block, first);
}
