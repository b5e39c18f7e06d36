#include "engine/run/materialize.h"

#include "engine/run/arguments.h"

enum {
    COMPILED_OPERATION_LIMIT =
        4000, // longer programs take the compiler too long to be worth it unasked
    SMALLEST_UNIT_SHIFT = 5,
    INTERPRETED_UNIT_SHIFT = 13, // moving on to a unit is slow there, beside moving on to a tile
    GPU_UNITS_PER_WARP = 8,
    CPU_UNITS_PER_BLOCK = 8,
    CPU_ROWS_PER_MERGED_CELL = 64,
    REGISTERS_BUDGET_SHARE = 8,
};

// What all of a pipeline's launches share.
struct prepared {
    const struct pipeline *pipeline;
    struct arena arena;
    struct kernel *kernel;
    struct assembly assembly;
    struct kernel_recipe recipe;
    struct geometry geometry;
    int64_t warp_bytes;
    struct launch launch;
    int resident_blocks;
};

int shared_limit_bytes(const struct execution *execution) {
    int own = execution->engine->device->shared_limit_bytes,
        asked = execution->blueprint->plan->options.shared_limit_bytes;
    return asked ? LESSER(asked, own) : own;
}

struct geometry pipeline_geometry(struct execution *execution, const struct pipeline *pipeline,
                                  int64_t rows, struct arena *arena,
                                  const struct assembly *assembly, struct kernel_recipe *recipe) {
    struct geometry_request request = {execution->engine->device->has_warps, !assembly,
                                       shared_limit_bytes(execution), .rows = rows};
    const struct totals_plan *totals = pipeline->totals;
    if (totals) {
        const struct buffer_plan *table = &execution->blueprint->buffers[totals->buffer];
        request.groups = sizes_rows(&execution->sizes, table->capacity);
        request.group_bytes = table->row_bytes;
    }
    if (assembly) {
        request.warp_bytes = assembly->warp_bytes;
        request.program_bytes =
            (int64_t)sizeof(struct instruction) * (assembly->count - assembly->row_program);
        return geometry_choose(pipeline, request);
    }
    *recipe = (struct kernel_recipe){
        &pipeline->program, .form = program_form(&pipeline->program, arena,
                                                 pipeline->has_whole_blocks &&
                                                     request.shared_limit_bytes >= QUEUE_BYTES)};
    request.warp_bytes = recipe->form.tail ? QUEUE_BYTES : 0;
    struct geometry geometry = geometry_choose(pipeline, request);
    recipe->totals = geometry.totals;

    if (totals) recipe->cells = totals->cells, recipe->cell_count = totals->cell_count;
    return geometry;
}

// The compiled kernel if it is ready or must be waited for, and otherwise the interpreter.
static enum status choose_kernel(struct execution *execution, struct prepared *prepared,
                                 int64_t rows, struct error *error) {
    struct device *device = execution->engine->device;
    const struct plan *plan = execution->blueprint->plan;
    const struct pipeline *pipeline = prepared->pipeline;
    bool waits = plan->options.tier == TIER_COMPILED;
    if (device->has_warps &&
        (waits || (plan->options.tier == TIER_AUTO &&
                   pipeline->program.live_count <= COMPILED_OPERATION_LIMIT))) {
        prepared->geometry =
            pipeline_geometry(execution, pipeline, rows, &prepared->arena, NULL, &prepared->recipe);
        prepared->warp_bytes = QUEUE_BYTES;
        enum status status = device->kernel_take(
            device, recipe_key(&prepared->recipe), recipe_write_source, &prepared->recipe,
            waits ? plan->watch : NULL, &prepared->kernel, error);
        if (status != STATUS_OK) return status;
    }
    if (prepared->kernel) {
        execution_lease(execution, true)->kernel = prepared->kernel;
    } else {
        prepared->assembly =
            program_assemble(&pipeline->program, device->has_warps, &prepared->arena);
        prepared->warp_bytes = prepared->assembly.warp_bytes;
        prepared->geometry = pipeline_geometry(execution, pipeline, rows, &prepared->arena,
                                               &prepared->assembly, NULL);
    }
    prepared->resident_blocks =
        device->has_warps
            ? device->resident_blocks(device, prepared->kernel, prepared->geometry.threads,
                                      prepared->geometry.shared_bytes)
            : device->processors;
    return STATUS_OK;
}

static struct heap heap_of(struct execution *execution, int buffer) {
    const struct buffer *placed = &execution->buffers[buffer].buffer;
    int capacity = execution->blueprint->buffers[buffer].capacity;
    if (!placed->data) return (struct heap){0};
    return (struct heap){placed->data, execution_counter(execution, capacity),
                         (u64)sizes_rows(&execution->sizes, capacity)};
}

static enum status prepare(struct execution *execution, struct prepared *prepared, int64_t rows,
                           bool streams, struct error *error) {
    const struct pipeline *pipeline = prepared->pipeline;
    bool keeps_all = streams || pipeline->is_export;
    enum status status = execution_place(execution, pipeline->scratch, error);
    if (status == STATUS_OK && (keeps_all || pipeline->scratch))
        status = execution_place(execution, pipeline->kept, error);
    if (status == STATUS_OK) status = choose_kernel(execution, prepared, rows, error);
    if (status != STATUS_OK) return status;
    struct run_state *state = execution->state.data;
    prepared->launch = (struct launch){
        .halt = &state->halt,
        .culprit = state->culprit,
        .root_count = (u32)pipeline->program.root_count,
        .scratch = heap_of(execution, pipeline->scratch),
        .kept = heap_of(execution, pipeline->kept),
        .keeps_all = keeps_all,
        .totals = prepared->geometry.totals,
        .cell_count = pipeline->totals ? (u32)pipeline->totals->cell_count : 0,
        .warp_offset_bytes = prepared->geometry.warp_offset_bytes,
        .warp_bytes = (u32)prepared->warp_bytes,
        .shared_program_bytes = prepared->geometry.shared_program_bytes,
        .row_program = prepared->assembly.row_program,
    };
    if (pipeline->totals)
        prepared->launch.totals.table = execution->buffers[pipeline->totals->buffer].buffer.data;
    return STATUS_OK;
}

static int crowding_of(const struct execution *execution, const struct pipeline *pipeline) {
    return execution->sizes.of[execution->blueprint->buffers[pipeline->scratch].capacity].crowding;
}

// For the memory that each block takes for itself.
static int64_t affordable_blocks(const struct execution *execution,
                                 const struct prepared *prepared) {
    const struct sizes *sizes = &execution->sizes;
    int crowding = crowding_of(execution, prepared->pipeline);
    int64_t blocks = crowding ? prepared->resident_blocks >> crowding : INT64_MAX;
    if (prepared->geometry.spills_warps)
        blocks =
            LESSER(blocks, sizes->device_bytes / REGISTERS_BUDGET_SHARE / prepared->warp_bytes);
    return GREATER(blocks, 1);
}

// Numbers the spans' units, and chooses how many blocks share them.
static void deal_out(const struct execution *execution, struct prepared *prepared,
                     struct span *spans, int64_t count) {
    const struct geometry *geometry = &prepared->geometry;
    struct launch *launch = &prepared->launch;
    bool has_warps = execution->engine->device->has_warps;
    int64_t rows = 0, warps = has_warps ? geometry->threads / GPU_WARP_LANES : 1;
    for (int64_t i = 0; i < count; i++) rows += spans[i].stop - spans[i].start;
    // Few rows go out in small units, so that they still fill the device.
    u32 shift = has_warps && !prepared->kernel ? INTERPRETED_UNIT_SHIFT : BLOCK_SHIFT, units = 0;
    bool needs_blocks = !has_warps || (prepared->kernel && prepared->recipe.form.is_unrolled);
    while (!needs_blocks && shift > SMALLEST_UNIT_SHIFT &&
           rows >> shift < prepared->resident_blocks * warps * (shift > BLOCK_SHIFT ? 8 : 1))
        shift--;
    // The rows of a unit may all hold scratch memory at once.
    int crowding = crowding_of(execution, prepared->pipeline);
    if (crowding && prepared->resident_blocks >> (crowding - 2) <= 1 &&
        !(prepared->kernel && needs_blocks))
        shift = SMALLEST_UNIT_SHIFT;
    // Units are numbered in 32 bits.
    while (rows >> shift > I32_MAX) shift++;
    for (int64_t i = 0; i < count; i++) {
        spans[i].first_unit = units;
        spans[i].end_unit = units +=
            (u32)(((spans[i].stop - 1) >> shift) - (spans[i].start >> shift) + 1);
    }
    int64_t per_block = has_warps ? warps : CPU_UNITS_PER_BLOCK;
    int64_t waves = geometry->spills_warps || prepared->pipeline->scratch ? 1 : geometry->waves;
    // A block's start costs a GPU about as much as a unit, so each warp should have many.
    if (has_warps)
        waves = GREATER(
            LESSER(waves, units / (prepared->resident_blocks * warps * GPU_UNITS_PER_WARP)), 1);
    int64_t blocks = LESSER((units + per_block - 1) / per_block,
                            prepared->resident_blocks *
                                (has_warps || geometry->spills_warps ? waves : geometry->waves));
    blocks = LESSER(blocks, affordable_blocks(execution, prepared));
    if (launch->cell_count && !has_warps) {
        // Every block ends with an atomic for each of its cells, on lines that all threads want.
        int64_t cells = GREATER((int64_t)geometry->totals.lines * launch->cell_count, 1);
        int64_t rounds = rows / (cells * CPU_ROWS_PER_MERGED_CELL * prepared->resident_blocks);
        blocks = LESSER(blocks, GREATER(rounds, 1) * prepared->resident_blocks);
    }
    if (launch->cell_count) {
        int64_t least = ((units - 1) >> (BLOCK_ROWS_LIMIT_SHIFT - shift)) + 1;
        if (least > blocks)
            blocks = (least + prepared->resident_blocks - 1) / prepared->resident_blocks *
                     prepared->resident_blocks;
    }
    launch->unit_shift = shift;
    launch->span_count = (u32)count;
    launch->blocks = (u32)blocks;
}

static enum status launch_spans(struct execution *execution, struct prepared *prepared,
                                struct launch_tables tables, bool is_lasting, struct error *error) {
    struct device *device = execution->engine->device;
    struct launch *launch = &prepared->launch;
    deal_out(execution, prepared, tables.spans, tables.span_count);
    if (prepared->geometry.spills_warps) {
        struct buffer *registers = &execution_lease(execution, false)->buffer;
        enum status status =
            execution_acquire(execution, launch->blocks * prepared->warp_bytes,
                              "interpreter's registers", "launch", registers, error);
        if (status != STATUS_OK) return status;
        launch->spilled_warps = registers->data;
    }
    tables.assembly = &prepared->assembly;
    enum status status =
        arguments_upload(execution, prepared->pipeline, tables, is_lasting, launch, error);
    if (status != STATUS_OK) return status;
    device->launch(execution_stream(execution), prepared->kernel, launch,
                   (struct grid){(int)launch->blocks, prepared->geometry.threads,
                                 prepared->geometry.shared_bytes});
    execution->statistics->kernels++;
    execution->statistics->interpreted_kernels += !prepared->kernel;
    return STATUS_OK;
}

static enum status launch_window(struct execution *execution, void *context,
                                 struct launch_tables tables, struct error *error) {
    struct prepared *prepared = context;
    // Each window has all of the scratch memory again.
    if (prepared->launch.scratch.data)
        execution->engine->device->zero(execution_stream(execution),
                                        prepared->launch.scratch.used_bytes, sizeof(u64));
    return launch_spans(execution, prepared, tables, false, error);
}

static enum status launch_over_table(struct execution *execution, struct prepared *prepared,
                                     bool *must_wait, struct error *error) {
    const struct pipeline *pipeline = prepared->pipeline;
    struct scan_range range =
        pipeline_range(pipeline, execution->window_start, execution->window_rows);
    if (!range.rows) return STATUS_OK;
    bool streams =
        range.size_bytes && (execution->streams_all ||
                             pipeline_streams(pipeline, range.size_bytes, execution->held_bytes,
                                              execution->sizes.device_bytes));
    if (streams) execution->may_gather = false;
    enum status status = prepare(execution, prepared, range.rows, streams, error);
    if (status != STATUS_OK) return status;
    admission_progress(execution->entrant, 0, range.rows);
    *must_wait |= streams;
    if (streams) return windows_stream(execution, pipeline, range, launch_window, prepared, error);

    struct launch_tables tables;
    bool is_lasting = pipeline->kept && !pipeline->is_export;
    struct lease *lease = execution_lease(execution, is_lasting);
    spans_list(execution, pipeline, range.first_span, range.end_span, &execution->staging, lease,
               &tables);
    status = execution_pin(execution, lease, tables.roots, error);
    return status == STATUS_OK ? launch_spans(execution, prepared, tables, is_lasting, error)
                               : status;
}

static enum status launch_over_numbers(struct execution *execution, struct prepared *prepared,
                                       struct error *error) {
    const struct pipeline *pipeline = prepared->pipeline;
    struct span span =
        span_clip(pipeline, (struct span){.stop = sizes_rows(&execution->sizes, pipeline->rows)},
                  execution->window_start, execution->window_rows);
    if (span.stop <= span.start) return STATUS_OK;
    enum status status = prepare(execution, prepared, span.stop - span.start, false, error);
    if (status != STATUS_OK) return status;
    int counter = sizes_pending_counter(&execution->sizes, pipeline->rows);
    if (counter) prepared->launch.row_count = execution_counter(execution, counter);
    return launch_spans(execution, prepared, (struct launch_tables){&span, .span_count = 1},
                        pipeline->kept && !pipeline->is_export, error);
}

enum status pipeline_launch(struct execution *execution, const struct pipeline *pipeline,
                            bool *must_wait, struct error *error) {
    struct prepared prepared = {.pipeline = pipeline};
    enum status status = pipeline->rows ? launch_over_numbers(execution, &prepared, error)
                                        : launch_over_table(execution, &prepared, must_wait, error);
    *must_wait |= prepared.launch.scratch.data || prepared.launch.kept.data;
    arena_release(&prepared.arena);
    return status;
}
