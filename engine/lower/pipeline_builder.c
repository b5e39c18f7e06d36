#include "engine/lower/pipeline_builder.h"

#include "engine/lower/scan/scan.h"

enum { FIRST_LOOKUP_SLOTS = 32, FIRST_HEAP_BYTES = 64 << 10 };

struct lookup_entry {
    uint32_t key; // plus one
    void *value;
};

static struct lookup_entry *lookup_entry(const struct code_lookup *lookup, uint32_t key) {
    for (uint32_t at = (uint32_t)(hash_word(key) >> 32);; at++) {
        struct lookup_entry *entry = &lookup->entries[at & (lookup->slots - 1)];
        if (!entry->key || entry->key == key) return entry;
    }
}

void **lookup_at(struct arena *arena, struct code_lookup *lookup, uint32_t key) {
    if (2 * lookup->count >= lookup->slots) {
        struct code_lookup old = *lookup;
        lookup->slots = GREATER(2 * old.slots, (uint32_t)FIRST_LOOKUP_SLOTS);
        lookup->entries = ARENA_NEW(arena, struct lookup_entry, lookup->slots);
        for (uint32_t i = 0; i < old.slots; i++)
            if (old.entries[i].key) *lookup_entry(lookup, old.entries[i].key) = old.entries[i];
    }
    struct lookup_entry *entry = lookup_entry(lookup, key + 1);
    lookup->count += !entry->key;
    entry->key = key + 1;
    return &entry->value;
}

bool lowering_failed(const struct lowering *lowering) {
    return lowering->error->status != STATUS_OK;
}

void lowering_poll(struct lowering *lowering) {
    enum { BYTES_BETWEEN_POLLS = 4 << 20 };
    size_t size_bytes = lowering->arena->size_bytes;
    if (!lowering_failed(lowering) && size_bytes > MOST_PLAN_BYTES)
        error_set(lowering->error, STATUS_LIMIT_EXCEEDED,
                  "The plan's programs pass the limit of 1 GiB. Use fewer steps, or select the "
                  "columns that you need early.");
    bool is_due = size_bytes - lowering->polled_bytes > BYTES_BETWEEN_POLLS;
    if (is_due) lowering->polled_bytes = size_bytes;
    if (lowering_failed(lowering) || plan_charge(lowering->plan, lowering->error) != STATUS_OK ||
        (is_due && watch_check(lowering->plan->watch, lowering->error) != STATUS_OK))
        longjmp(lowering->abandoned, 1);
}

int capacity_add(struct lowering *lowering, struct capacity capacity) {
    struct physical_plan *physical = lowering->physical;
    ARENA_PUSH(lowering->arena, physical->capacities, physical->capacity_count) = capacity;
    return physical->capacity_count - 1;
}

int capacity_fixed(struct lowering *lowering, int64_t rows) {
    return capacity_add(lowering,
                        (struct capacity){CAPACITY_FIXED, .estimate = rows, .bound = rows});
}

int capacity_slice(struct lowering *lowering, int capacity, int64_t offset, int64_t limit) {
    struct capacity whole = lowering->physical->capacities[capacity];
    if (!offset && limit == NO_LIMIT) return capacity;
    // Kernels can stop at a count that only the device knows, but not subtract from it.
    for (int at = capacity; offset && at; at = lowering->physical->capacities[at].follows)
        lowering->physical->capacities[at].must_be_counted = true;
    int64_t bound = LESSER(GREATER(whole.bound - offset, 0), limit);
    return capacity_add(lowering, (struct capacity){CAPACITY_SLICE, LESSER(whole.estimate, bound),
                                                    bound, offset, .follows = capacity});
}

int capacity_blocks(struct lowering *lowering, int capacity, int shift) {
    struct capacity whole = lowering->physical->capacities[capacity];
    for (int at = capacity; at; at = lowering->physical->capacities[at].follows)
        lowering->physical->capacities[at].must_be_counted = true;
    if (!shift) return capacity;
    return capacity_add(lowering, (struct capacity){CAPACITY_SLICE, (whole.estimate >> shift) + 1,
                                                    (whole.bound >> shift) + 1, .shift = shift,
                                                    .follows = capacity});
}

int64_t capacity_bound(const struct lowering *lowering, int capacity) {
    return lowering->physical->capacities[capacity].bound;
}

// Lowering may work on a changed copy of a step.
static const struct step *step_in_plan(const struct lowering *lowering, const struct step *step) {
    return step ? lowering->plan->steps[step->number] : NULL;
}

int buffer_add(struct lowering *lowering, struct buffer_plan buffer) {
    struct physical_plan *physical = lowering->physical;
    buffer.last_task = -1;
    buffer.step = step_in_plan(lowering, buffer.step);
    ARENA_PUSH(lowering->arena, physical->buffers, physical->buffer_count) = buffer;
    return physical->buffer_count - 1;
}

struct buffer_column buffer_extend(struct lowering *lowering, int buffer, int64_t size_bytes) {
    int64_t *row_bytes = &lowering->physical->buffers[buffer].row_bytes;
    *row_bytes += size_bytes;
    return (struct buffer_column){buffer, *row_bytes - size_bytes};
}

reg buffer_address(struct pipeline_builder *builder, struct buffer_column column) {
    return ir_late(builder->ir, CLASS_i64,
                   (struct argument){ARGUMENT_BUFFER, column.buffer, .amount = column.offset});
}

reg buffer_start(struct pipeline_builder *builder, int buffer) {
    return buffer_address(builder, (struct buffer_column){buffer, 0});
}

const char *step_label(struct lowering *lowering, const struct step *step, const char *what) {
    bool is_placed = step && step->pointer && step->pointer[0];
    return is_placed ? arena_print(lowering->arena, "%s (%s)", what, step->pointer) : what;
}

struct task *task_add(struct lowering *lowering, const struct step *step, const char *what) {
    struct physical_plan *physical = lowering->physical;
    struct task *task = &ARENA_PUSH(lowering->arena, physical->tasks, physical->task_count);
    *task = (struct task){.name = what, .step = step_in_plan(lowering, step)};
    return task;
}

struct ir *builder_ir(const struct pipeline_builder *builder) {
    return builder->ir;
}

struct pipeline_builder *builder_new(struct lowering *lowering, const char *source) {
    struct pipeline_builder *builder = ARENA_NEW(lowering->arena, struct pipeline_builder, 1);
    builder->lowering = lowering;
    builder->ir = ir_open(lowering->arena, &lowering->physical->checks,
                          &lowering->physical->formulas, lowering->error);
    builder->ir->is_for_cpu = !lowering->target.has_warps;
    builder->pipeline = ARENA_NEW(lowering->arena, struct pipeline, 1);
    builder->pipeline->source = source;
    builder->pipeline->memo = ARENA_NEW(lowering->arena, struct pipeline_memo, 1);
    builder->row_place = ir_here(builder->ir);
    builder->is_dense = builder->order_follows_source = true;
    return builder;
}

struct pipeline_builder *builder_over(struct lowering *lowering, int capacity, const char *source) {
    enum { ROWS_WORTH_UNROLLING = 1 << 22 };
    struct pipeline_builder *builder = builder_new(lowering, source);
    const struct capacity *rows = &lowering->physical->capacities[capacity];
    builder->source_rows = builder->pipeline->rows = capacity;
    builder->row_bound = LESSER(rows->bound, BUFFER_ROW_LIMIT);
    builder->estimated_rows = (f64)rows->estimate;
    builder->pipeline->has_whole_blocks = rows->estimate >= ROWS_WORTH_UNROLLING;
    builder->row = builder->position = builder->order =
        ir_source(builder->ir, OP_ROW, 0, (struct range){0, GREATER(builder->row_bound - 1, 0)});
    return builder;
}

static int heap_add(struct lowering *lowering, const struct step *step, enum capacity_kind kind,
                    const char *what) {
    int capacity = capacity_add(lowering, (struct capacity){kind, .is_bytes = true,
                                                            .estimate = FIRST_HEAP_BYTES,
                                                            .bound = ROW_BOUND_LIMIT});
    return buffer_add(lowering, (struct buffer_plan){step_label(lowering, step, what), "strings",
                                                     step, capacity, .row_bytes = 1});
}

struct task *builder_finish(struct pipeline_builder *builder, const struct step *step,
                            const char *what) {
    struct lowering *lowering = builder->lowering;
    struct pipeline *pipeline = builder->pipeline;
    pipeline->program = program_finish(builder->ir);
    pipeline->estimated_rows = lowering->physical->capacities[builder->source_rows].estimate;
    while (builder->scan && scan_take_elements(builder))
        pipeline->program = program_finish(builder->ir);
    if (builder->scan) scan_finish(builder);
    if (pipeline->program.makes_strings)
        pipeline->scratch = heap_add(lowering, step, CAPACITY_SCRATCH, "scratch memory");
    if (pipeline->program.keeps_strings)
        pipeline->kept = heap_add(lowering, step, CAPACITY_COUNTED, "strings");
    struct task *task = task_add(lowering, step, what);
    task->pipeline = pipeline;
    return task;
}

void builder_bind(struct pipeline_builder *builder, column_id column, struct lazy *value) {
    *lookup_at(builder->lowering->arena, &builder->columns, (uint32_t)column) = value;
}

struct lazy *builder_binding(struct pipeline_builder *builder, column_id column) {
    return *lookup_at(builder->lowering->arena, &builder->columns, (uint32_t)column);
}

// Built for the whole row, wherever it is first asked for, so that it is built once.
struct value builder_column(struct pipeline_builder *builder, column_id column) {
    struct lazy *lazy = builder_binding(builder, column);
    const struct field *field = &builder->lowering->plan->columns[column];
    if (!lazy) {
        ir_refuse(builder->ir, STATUS_INTERNAL, (struct origin){0},
                  "Lowering lost column %s. Please report this plan.", field->name);
        return value_null(builder, field->type);
    }
    struct region *here = ir_here(builder->ir);
    ir_move(builder->ir, builder->row_place);
    struct value value = lazy_value(builder, lazy);
    ir_move(builder->ir, here);
    return value;
}

struct value *builder_columns(struct pipeline_builder *builder, struct columns columns) {
    struct value *values = ARENA_NEW(builder->lowering->arena, struct value, columns.count + 1);
    for (int i = 0; i < columns.count; i++) values[i] = builder_column(builder, columns.ids[i]);
    return values;
}

void builder_filter(struct pipeline_builder *builder, reg condition) {
    if (!condition || ir_is_fixed_at(builder->ir, condition, 1)) return;
    ir_open_guard(builder->ir, condition);
    builder->row_place = ir_here(builder->ir);
    builder->is_dense = false;
}

static void drop_masked_rows(struct pipeline_builder *builder) {
    if (!ir_mask(builder->ir)) return;
    ir_open_if(builder->ir, 0);
    builder->row_place = ir_here(builder->ir);
}

void builder_offer_runtime_filters(struct pipeline_builder *builder, struct columns columns,
                                   struct runtime_filter *runtime_filters) {
    for (struct runtime_filter *runtime_filter = runtime_filters; runtime_filter;
         runtime_filter = runtime_filter->next)
        for (int i = 0; i < columns.count; i++)
            if (columns.ids[i] == runtime_filter->column)
                ARENA_PUSH(builder->lowering->arena, builder->runtime_filters,
                           builder->runtime_filter_count) = runtime_filter;
}

reg runtime_filter_test(struct pipeline_builder *builder,
                        const struct runtime_filter *runtime_filter, struct value key) {
    struct ir *ir = builder->ir;
    reg inside = key.valid, data = ir_checked(ir, key.data, runtime_filter->keys, &inside);
    reg bit = ir_subtract(ir, data, ir_argument(ir, runtime_filter->keys.low));
    // Rows that are out already all read one word, which is cached.
    bit = ir_select(ir, ir_mask(ir), bit, ir_fixed(ir, 0));
    return ir_and(ir, inside, IR(ir, test_bit, buffer_start(builder, runtime_filter->buffer), bit));
}

// The sharpest runtime filter joins the mask; the others see only the rows that are left.
void builder_commit(struct pipeline_builder *builder) {
    while (builder->runtime_filter_count) {
        int sharpest = builder->runtime_filter_count - 1;
        for (int i = 0; i < builder->runtime_filter_count; i++)
            if (builder->runtime_filters[i]->selectivity <
                builder->runtime_filters[sharpest]->selectivity)
                sharpest = i;
        struct runtime_filter *runtime_filter = builder->runtime_filters[sharpest];
        builder->runtime_filters[sharpest] =
            builder->runtime_filters[--builder->runtime_filter_count];
        builder_filter(builder,
                       runtime_filter_test(builder, runtime_filter,
                                           builder_column(builder, runtime_filter->column)));
        runtime_filter->applied = builder;
        scan_note_runtime_filter(builder, runtime_filter);
        drop_masked_rows(builder);
    }
    drop_masked_rows(builder);
}

struct value builder_evaluate(struct pipeline_builder *builder, const struct expr *expr) {
    if (builder->commits_early || expr_facts(builder->lowering, expr)->is_costly)
        builder_commit(builder);
    return evaluate(builder, NULL, expr);
}

void builder_enter_loop(struct pipeline_builder *builder, int64_t fan_out) {
    builder->row_place = ir_here(builder->ir);
    builder->is_dense = false;
    builder->has_loops |= fan_out > 1;
    builder->row_bound = (int64_t)LESSER((i128)builder->row_bound * fan_out, ROW_BOUND_LIMIT);
}
