#include "engine/lower/sort/top.h"

#include "engine/lower/aggregate/accumulators.h"
#include "engine/lower/sort/normalized_key.h"
#include "engine/lower/sort/sort.h"

enum {
    FEWEST_BUCKETS = 64,
    SAMPLED_BLOCK_BITS = 3, // one block in eight
    FEWEST_SAMPLED_ROWS = 1 << 20,
    SAMPLED_ROWS_PER_WANTED = 1 << 14,
    TELLING_BITS = 16, // fewer than these before a string leave the order to it
};

// The top bits of a hash of the source row's position.
static reg deal(struct pipeline_builder *builder, int bits) {
    struct ir *ir = builder->ir;
    reg mixed = IR(ir, multiply_i32, builder->position, ir_fixed(ir, (i32)0x9E3779B1));
    return ir_low_bits(ir, ir_shift_right(ir, mixed, 32 - bits), bits);
}

static void keep_zeros(struct pipeline_builder *builder, reg number) {
    builder_filter(builder, ir_equal(builder->ir, number, ir_fixed(builder->ir, 0)));
    builder_commit(builder);
}

static struct pipeline_builder *commit_if_sparse(struct pipeline_builder *builder) {
    if (builder->estimated_rows < (f64)builder->row_bound / 2) builder_commit(builder);
    return builder;
}

static struct pipeline_builder *read_again(struct lowering *lowering, const struct step *step,
                                           int64_t wanted) {
    struct pipeline_builder *builder =
        lower_step(lowering, step->input, (struct pipeline_request){.wants_order = true});
    scan_skip_beyond_first(builder, step, wanted);
    return commit_if_sparse(builder);
}

// An element that is read once for all rows.
static reg load_once(struct pipeline_builder *builder, enum opcode opcode,
                     struct buffer_column column, int size_bytes, reg index) {
    return ir_operation_anywhere(
        builder->ir, opcode,
        (reg[OPERANDS]){buffer_address(builder, column), ir_fixed(builder->ir, size_bytes), index});
}

// Whether the rows are groups, whose positions are their slots and so the same in both passes.
static bool are_groups(const struct step *step) {
    while (step->kind == STEP_PROJECT || step->kind == STEP_FILTER) step = step->input;
    return step->kind == STEP_AGGREGATE;
}

// Groups have no order to break their ties, and all that tied with the bound would be sorted.
static reg priority_of(struct pipeline_builder *builder, const struct step *step) {
    int count;
    struct sort_field *fields = sort_fields_of(builder, step, true, &count);
    if (count == step->order_count && are_groups(step->input))
        fields[count++].value = value_of_integer(builder->position);
    return sort_priority(builder->ir, fields, count);
}

// Rows are dealt into buckets, which each keep their best priority. At least k rows are as good as
// the k-th best of those.
static struct pipeline_builder *bound_by_buckets(struct pipeline_builder *builder,
                                                 const struct step *step, int64_t wanted) {
    struct lowering *lowering = builder->lowering;
    struct ir *ir = builder->ir;
    int bucket_bits = key_word_bits((u64)GREATER(4 * wanted, FEWEST_BUCKETS) - 1);
    int buckets = capacity_fixed(lowering, 1L << bucket_bits);
    bool samples =
        builder->scan &&
        builder->estimated_rows >= fmax(FEWEST_SAMPLED_ROWS, SAMPLED_ROWS_PER_WANTED * (f64)wanted);
    if (samples)
        keep_zeros(builder, ir_low_bits(ir, ir_shift_right(ir, builder->position, BLOCK_SHIFT),
                                        SAMPLED_BLOCK_BITS));
    reg priority = priority_of(builder, step);
    struct accumulators *best =
        accumulators_open(builder, step, buckets, deal(builder, bucket_bits));
    i64 cell = accumulators_raise(best, priority, 0, NULL);
    builder_finish(builder, step, "find a bound for the first rows");

    struct sort_column *key = arena_copy(
        lowering->arena, &(struct sort_column){{best->plan->buffer, 0}, .bits = PRIORITY_BITS},
        sizeof *key);
    struct buffer_plan order = {step_label(lowering, step, "order of buckets"), "sort", step,
                                buckets, .row_bytes = sizeof(u32)};
    struct sorted ranking = {NULL, buffer_add(lowering, order), 1, key};
    sorted_finish(lowering, step, &ranking);

    builder = read_again(lowering, step, wanted);
    reg bucket = load_once(builder, OP_load_i32, (struct buffer_column){ranking.order, 0},
                           sizeof(u32), ir_argument(builder->ir, (1L << bucket_bits) - wanted));
    reg bound = load_once(builder, OP_load_i64, key->column, (int)cell_table_bytes(cell), bucket);
    builder_filter(builder, ir_less_equal(builder->ir, bound, priority_of(builder, step)));
    builder->estimated_rows = (f64)(2 * wanted << (samples ? SAMPLED_BLOCK_BITS : 0));
    return builder;
}

// The key words of the row at this place among the sorted ones, and then whether there is one.
static struct relation *copy_row(struct lowering *lowering, const struct step *step,
                                 const struct sorted *sorted, int64_t place) {
    struct pipeline_builder *builder = builder_over(
        lowering, capacity_slice(lowering, sorted->relation->capacity, place, 1), "sorted rows");
    struct ir *ir = builder->ir;
    reg row = sorted_row(builder, sorted, IR(ir, add_i32, builder->row, ir_argument(ir, place)));
    int count = sorted->key_count + 1;
    struct relation *copy =
        relation_new(lowering, step, "bound", capacity_fixed(lowering, 1), count);
    lowering->physical->buffers[copy->buffer].is_zeroed = true;
    struct value *values = ARENA_NEW(lowering->arena, struct value, count);
    for (int i = 0; i < count; i++) {
        values[i] = i < sorted->key_count
                        ? stored_load(builder, &sorted->relation->columns[i], row, 0)
                        : (struct value){type_of(TYPE_BOOL), .data = ir_bool(ir, true)};
        stored_offer(builder, &copy->columns[i], &values[i]);
    }
    relation_lay_out(lowering, copy, false);
    for (int i = 0; i < count; i++)
        stored_write(builder, &copy->columns[i], builder->row, values[i]);
    builder_finish(builder, step, "take the bound");
    return copy;
}

// Whether the row comes after the bound by its first `count` words.
static reg is_beyond(struct pipeline_builder *builder, struct sort_words words,
                     const struct relation *bound, int count) {
    struct ir *ir = builder->ir;
    reg zero = ir_fixed(ir, 0), beyond = 0;
    for (int i = count - 1; i >= 0; i--) {
        bool is_word = words.keys[i].bits;
        reg own = words.values[i].data;
        reg other = load_once(builder, is_word ? OP_load_i64 : OP_load_str, bound->columns[i].data,
                              0, zero);
        if (is_word) {
            own = IR(ir, xor_i64, own, ir_fixed(ir, I64_MIN));
            other = IR(ir, xor_i64, other, ir_fixed(ir, I64_MIN));
        }
        reg is_later = words.keys[i].descending ? ir_less(ir, own, other) : ir_less(ir, other, own);
        beyond =
            beyond ? ir_or(ir, is_later, ir_and(ir, ir_equal(ir, own, other), beyond)) : is_later;
    }
    return ir_and(ir, beyond,
                  load_once(builder, OP_load_b8, bound->columns[words.count].data, 0, zero));
}

// No few bits tell strings apart, so a sample is sorted, and its k-th row is the bound. The sample
// is about as large as the rows within that.
static struct pipeline_builder *bound_by_sample(struct pipeline_builder *builder,
                                                const struct step *step, int64_t wanted) {
    struct lowering *lowering = builder->lowering;
    f64 rows_per_wanted = fmax(builder->estimated_rows / (f64)wanted, 16);
    int count, bits = LESSER(key_word_bits((u64)rows_per_wanted) / 2, 16);
    keep_zeros(builder, deal(builder, bits));
    builder->estimated_rows /= 1 << bits;
    const struct sort_field *fields = sort_fields_of(builder, step, true, &count);
    struct sorted *sample = sorted_collect(builder, step, fields, count, NULL, 0);
    builder_finish(builder, step, "sample the rows");
    sorted_finish(lowering, step, sample);
    const struct relation *bound = copy_row(lowering, step, sample, wanted - 1);

    builder = read_again(lowering, step, wanted);
    fields = sort_fields_of(builder, step, true, &count);
    struct sort_words words = sort_words_of(builder->ir, fields, count);
    // The words up to the first string leave few rows for the rest.
    for (count = 1; words.keys[count - 1].bits;) count++;
    builder_filter(builder, ir_not(builder->ir, is_beyond(builder, words, bound, count)));
    builder_commit(builder);
    builder_filter(builder, ir_not(builder->ir, is_beyond(builder, words, bound, words.count)));
    builder->estimated_rows = (f64)(wanted << bits);
    return builder;
}

// The keys are looked at in a scope that never runs, so that only a sample need compute them.
static bool is_led_by_string(struct pipeline_builder *builder, const struct step *step) {
    struct ir *ir = builder->ir;
    struct region *here = ir_here(ir), *row_place = builder->row_place;
    ir_open_if(ir, ir_bool(ir, false));
    builder->row_place = ir_here(ir);
    bool is_string = false;
    for (int i = 0, bits = 0; i < step->order_count && bits < TELLING_BITS && !is_string; i++) {
        struct key_format format =
            key_format_of(ir, evaluate(builder, NULL, step->orders[i].expr), false, false);
        is_string = format.kind == CLASS_str;
        for (int j = 0; j < format.key_word_count; j++) bits += key_word_bits(format.most[j]);
    }
    ir_close_to(ir, here);
    builder->row_place = row_place;
    return is_string;
}

struct pipeline_builder *top_candidates(struct pipeline_builder *builder, const struct step *step,
                                        int64_t wanted) {
    scan_skip_beyond_first(builder, step, wanted);
    return is_led_by_string(commit_if_sparse(builder), step)
               ? bound_by_sample(builder, step, wanted)
               : bound_by_buckets(builder, step, wanted);
}
