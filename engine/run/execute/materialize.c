#include "engine/run/execute/materialize.h"

#include "engine/run/execute/arguments.h"
#include "engine/run/execute/morsels.h"
#include "engine/run/execute/slices.h"
#include "engine/run/execute/span_filters.h"

enum { REGISTERS_BUDGET_SHARE = 8 };

// What all of a pipeline's launches share.
struct prepared {
    const struct pipeline *pipeline;
    int64_t rows;
    struct tier_choice tier;
    struct launch launch;
    struct pace pace;
    int64_t spilled_bytes; // of the interpreter's registers, which last until the next wait
};

static struct heap heap_of(struct execution *execution, int buffer) {
    const struct buffer *placed = &execution->buffers[buffer].buffer;
    int capacity = execution->physical->buffers[buffer].capacity;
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
    if (status != STATUS_OK) return status;
    prepared->rows = rows;
    struct run_state *state = execution->state.data;
    prepared->launch = (struct launch){
        .halt = &state->halt,
        .culprit = state->culprit,
        .root_count = (u32)pipeline->program.root_count,
        .scratch = heap_of(execution, pipeline->scratch),
        .kept = heap_of(execution, pipeline->kept),
        .keeps_all = keeps_all,
        .cell_count = pipeline->states ? (u32)pipeline->states->cell_count : 0,
    };
    return STATUS_OK;
}

static enum status choose_tier(struct execution *execution, struct prepared *prepared,
                               struct error *error) {
    const struct pipeline *pipeline = prepared->pipeline;
    const struct tier_choice *tier = &prepared->tier;
    struct launch *launch = &prepared->launch;
    enum status status = tier_choose(execution, pipeline, prepared->rows, &prepared->tier, error);
    launch->states = tier->geometry.states;
    launch->warp_offset_bytes = tier->geometry.warp_offset_bytes;
    launch->warp_bytes = (u32)tier->warp_bytes;
    launch->shared_program_bytes = tier->geometry.shared_program_bytes;
    launch->row_program = tier->assembly.row_program;
    if (pipeline->states)
        launch->states.table = execution->buffers[pipeline->states->buffer].buffer.data;
    return status;
}

static int crowding_of(const struct execution *execution, const struct pipeline *pipeline) {
    return execution->sizes.of[execution->physical->buffers[pipeline->scratch].capacity].crowding;
}

// For the memory that each block takes for itself.
static int64_t affordable_blocks(const struct execution *execution,
                                 const struct prepared *prepared) {
    const struct sizes *sizes = &execution->sizes;
    int crowding = crowding_of(execution, prepared->pipeline);
    const struct tier_choice *tier = &prepared->tier;
    int64_t blocks = crowding ? tier->resident_blocks >> crowding : INT64_MAX;
    if (tier->geometry.spills_warps)
        blocks = LESSER(blocks, sizes->device_bytes / REGISTERS_BUDGET_SHARE / tier->warp_bytes);
    return GREATER(blocks, 1);
}

static enum status plan_morsels(struct execution *execution, struct prepared *prepared,
                                struct slice slice, struct error *error) {
    const struct tier_choice *tier = &prepared->tier;
    struct launch *launch = &prepared->launch;
    struct morsels morsels = {prepared->pipeline,
                              &tier->geometry,
                              execution->engine->device->has_warps,
                              tier->kernel,
                              tier->kernel && tier->recipe.form.is_unrolled,
                              tier->resident_blocks,
                              crowding_of(execution, prepared->pipeline),
                              affordable_blocks(execution, prepared)};
    cut_morsels(&morsels, slice.spans, slice.span_count, launch);
    if (!tier->geometry.spills_warps) return STATUS_OK;
    // Later slices may have more blocks than the first.
    int64_t blocks = slice.is_last ? launch->blocks
                                   : GREATER((int64_t)launch->blocks,
                                             LESSER(morsels.resident_blocks, morsels.most_blocks));
    if (blocks * tier->warp_bytes <= prepared->spilled_bytes) return STATUS_OK;
    struct lease *lease = execution_lease(execution, false);
    struct label label = {admission_owner(execution->entrant), "interpreter's registers", "launch"};
    prepared->spilled_bytes = blocks * tier->warp_bytes;
    // A program of thousands of columns may need more than a small budget for a single block.
    bool is_on_host = execution->engine->device->reads_host &&
                      prepared->spilled_bytes > execution->sizes.device_bytes / 2;
    struct buffer *registers = is_on_host ? &lease->host_buffer : &lease->buffer;
    enum status status = is_on_host ? pool_acquire(execution->engine->host_pool,
                                                   prepared->spilled_bytes, label, registers, error)
                                    : execution_acquire(execution, prepared->spilled_bytes,
                                                        label.name, label.kind, registers, error);
    launch->spilled_warps = registers->data;
    return status;
}

static void queue_launch(struct execution *execution, struct prepared *prepared) {
    const struct tier_choice *tier = &prepared->tier;
    struct launch *launch = &prepared->launch;
    memset(launch->premises, 0, sizeof launch->premises);
    memcpy(launch->premises, execution->premises,
           sizeof *launch->premises * (size_t)execution->premise_count);
    execution->premise_count = 0;
    execution->engine->device->launch(
        execution_stream(execution), tier->kernel, launch,
        (struct grid){(int)launch->blocks, tier->geometry.threads, tier->geometry.shared_bytes});
    execution->statistics->kernels++;
    execution->statistics->interpreted_kernels += !tier->kernel;
}

// Each launch has all of the scratch memory again.
static void clear_scratch(struct execution *execution, const struct launch *launch) {
    if (launch->scratch.data)
        execution->engine->device->zero(execution_stream(execution), launch->scratch.used_bytes,
                                        sizeof(u64));
}

// The arguments are uploaded once, and serve both tiers. A slice then only writes its own spans
// over the table of them all.
static enum status launch_slices(struct execution *execution, struct prepared *prepared,
                                 struct slicer *slicer, struct slice slice, struct error *error) {
    struct launch *launch = &prepared->launch;
    const i64 *roots = launch->roots;
    for (;;) {
        execution->engine->device->upload(execution_stream(execution), (void *)launch->spans,
                                          slice.spans,
                                          slice.span_count * (int64_t)sizeof *slice.spans);
        launch->roots = roots + slice.first_span * launch->root_count;
        queue_launch(execution, prepared);
        if (slice.is_last) return STATUS_OK;
        bool has_halted;
        enum status status = pace_wait(&prepared->pace, execution, slice.rows, &has_halted, error);
        if (status == STATUS_OK && !has_halted) status = choose_tier(execution, prepared, error);
        if (has_halted) execution->unlaunched_rows = slicer->rows_left;
        if (status != STATUS_OK || has_halted) return status;
        clear_scratch(execution, launch);
        slice = slicer_next(
            slicer, pace_rows(&prepared->pace, execution, prepared->pipeline, &prepared->tier));
        status = plan_morsels(execution, prepared, slice, error);
        if (status != STATUS_OK) return status;
    }
}

static enum status launch_spans(struct execution *execution, struct prepared *prepared,
                                struct launch_tables tables, bool is_lasting, struct error *error) {
    const struct tier_choice *tier = &prepared->tier;
    enum status status = choose_tier(execution, prepared, error);
    if (status != STATUS_OK) return status;
    struct slicer slicer = slicer_open(tables.spans, tables.span_count, &execution->staging);
    struct slice slice =
        slicer_next(&slicer, pace_rows(&prepared->pace, execution, prepared->pipeline, tier));
    prepared->spilled_bytes = 0;
    status = plan_morsels(execution, prepared, slice, error);
    if (slice.is_last) tables.spans = slice.spans;
    tables.assembly = &tier->assembly;
    tables.has_near_arguments = !tier->kernel || tier->recipe.has_near_arguments;
    if (status == STATUS_OK)
        status = arguments_upload(execution, prepared->pipeline, tables, is_lasting,
                                  &prepared->launch, error);
    if (status != STATUS_OK) return status;
    if (!slice.is_last) return launch_slices(execution, prepared, &slicer, slice, error);
    queue_launch(execution, prepared);
    return STATUS_OK;
}

static enum status launch_batch(struct execution *execution, void *context,
                                struct launch_tables tables, struct error *error) {
    struct prepared *prepared = context;
    clear_scratch(execution, &prepared->launch);
    return launch_spans(execution, prepared, tables, false, error);
}

static enum status launch_over_table(struct execution *execution, struct prepared *prepared,
                                     bool *must_wait, struct error *error) {
    const struct pipeline *pipeline = prepared->pipeline;
    struct scan_range range =
        pipeline_range(pipeline, execution->batch_start, execution->batch_rows);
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
    if (streams) return batches_stream(execution, pipeline, range, launch_batch, prepared, error);

    struct launch_tables tables;
    bool is_lasting = pipeline->kept && !pipeline->is_export;
    struct lease *lease = execution_lease(execution, is_lasting);
    spans_list(execution, pipeline, range.first_span, range.end_span, &execution->staging, lease,
               &tables);
    status = execution_pin(execution, lease, tables.roots, error);
    if (status != STATUS_OK) return status;
    spans_drop_unmatched(execution, pipeline, range.first_span, &tables);
    return tables.span_count ? launch_spans(execution, prepared, tables, is_lasting, error)
                             : STATUS_OK;
}

static enum status launch_over_numbers(struct execution *execution, struct prepared *prepared,
                                       struct error *error) {
    const struct pipeline *pipeline = prepared->pipeline;
    struct span span =
        span_clip(pipeline, (struct span){.stop = sizes_rows(&execution->sizes, pipeline->rows)},
                  execution->batch_start, execution->batch_rows);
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
    enum status status = tier_compile_ahead(execution, pipeline, error);
    if (status != STATUS_OK) return status;
    return pipeline->rows ? launch_over_numbers(execution, &prepared, error)
                          : launch_over_table(execution, &prepared, must_wait, error);
}
