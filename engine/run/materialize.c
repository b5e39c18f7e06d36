#include "engine/run/materialize.h"

#include "engine/run/arguments.h"

enum {
    STREAMED_BYTES = 256 << 20,
    STREAMED_BUDGET_SHARE = 4,
    STREAMED_LAUNCH_BYTES = 32 << 10,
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

static int64_t span_bytes(const struct pipeline *pipeline, int64_t span) {
    int64_t size_bytes = 0;
    for (int i = 0; i < pipeline->program.root_count; i++)
        size_bytes += pipeline->inputs[pipeline->program.roots[i]].segments[span]->host.size_bytes;
    return size_bytes;
}

static struct span clipped(const struct pipeline *pipeline, struct span span, int64_t start,
                           int64_t rows) {
    if (!pipeline->is_windowed) return span;
    span.start = GREATER(span.start, start - span.position);
    span.stop = LESSER(span.stop, start + rows - span.position);
    return span;
}

struct scan_range pipeline_range(const struct pipeline *pipeline, int64_t start, int64_t rows) {
    struct scan_range range = {0};
    for (int64_t i = 0; i < pipeline->span_count; i++) {
        struct span span = clipped(pipeline, pipeline->spans[i], start, rows);
        if (span.stop <= span.start) continue;
        if (!range.rows) range.first_span = i;
        range.end_span = i + 1;
        range.rows += span.stop - span.start;
        range.size_bytes += span_bytes(pipeline, i);
    }
    return range;
}

// Columns that strings point into stay to the end of the plan, so they may take less.
bool pipeline_streams(const struct pipeline *pipeline, int64_t size_bytes, int64_t held_bytes,
                      int64_t device_bytes) {
    int64_t room_bytes = device_bytes - held_bytes - device_bytes / 32;
    return size_bytes > (pipeline->kept && !pipeline->is_export ? room_bytes / 2 : room_bytes);
}

int64_t streaming_bytes(int64_t device_bytes) {
    return LESSER(STREAMED_BYTES, device_bytes / STREAMED_BUDGET_SHARE);
}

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

// Lists the segments of spans [first, end) in `lease`, and in *tables, which lies in `arena`.
static void list_spans(struct execution *execution, const struct pipeline *pipeline, int64_t first,
                       int64_t end, struct arena *arena, struct lease *lease,
                       struct launch_tables *tables) {
    const struct program *program = &pipeline->program;
    *tables = (struct launch_tables){
        ARENA_NEW(arena, struct span, end - first), end - first,
        .roots = ARENA_NEW(arena, const void *, (end - first) * program->root_count)};
    lease->pins =
        heap_resize(NULL, sizeof(struct movable *) * (size_t)((end - first) * program->root_count));
    for (int64_t i = first; i < end; i++) {
        tables->spans[i - first] =
            clipped(pipeline, pipeline->spans[i], execution->window_start, execution->window_rows);
        execution->statistics->rows_scanned +=
            tables->spans[i - first].stop - tables->spans[i - first].start;
        for (int root = 0; root < program->root_count; root++)
            lease->pins[lease->pin_count++] = pipeline->inputs[program->roots[root]].segments[i];
    }
}

// A streamed scan. Two windows take turns: one is copied while the other is computed.
struct windows {
    struct execution *execution;
    struct prepared *prepared;
    int64_t next_span, end_span;
    int64_t state_bytes, launch_bytes; // held besides the windows: throughout, and by a launch
    int64_t most_bytes;                // for both windows
    struct window {
        struct stream *stream;
        struct lease lease; // without `pins` unless the window has been started
        struct launch_tables tables;
        struct arena arena;
    } turns[2];
};

// The room for a scan's windows. It gives all but the least of it to a plan that deserves it more,
// and takes it back once there is plenty. A plan that has had to start again no longer gives way.
static int64_t share_room(const struct windows *windows, int64_t least_bytes) {
    struct execution *execution = windows->execution;
    struct entrant *entrant = execution->entrant;
    int64_t state_bytes = windows->state_bytes + windows->launch_bytes,
            most_bytes = windows->most_bytes;
    int64_t room_bytes = admission_reserved_bytes(entrant) - state_bytes;
    if (room_bytes > least_bytes && !execution->was_requeued && admission_should_yield(entrant)) {
        // The window under way is still pinned, so the rest of the room goes at the next.
        int64_t held_bytes =
            execution->held_bytes + (execution->is_busy ? 0 : windows->launch_bytes);
        admission_shrink(entrant, GREATER(state_bytes, held_bytes) + least_bytes);
        return least_bytes;
    }
    if (room_bytes >= most_bytes || (admission_unreserved_bytes(execution->engine->admission) >=
                                         most_bytes * 5 / 4 - room_bytes &&
                                     admission_resize(entrant, state_bytes + most_bytes)))
        return most_bytes;
    return room_bytes;
}

// Where the next window ends, and whether it fits beside what is held and `coming_bytes`.
static bool plan_window(const struct windows *windows, int64_t coming_bytes, int64_t *end) {
    const struct pipeline *pipeline = windows->prepared->pipeline;
    int64_t size_bytes = span_bytes(pipeline, windows->next_span);
    int64_t window_bytes = share_room(windows, size_bytes * 5 / 2) / 2;
    for (*end = windows->next_span + 1;
         *end < windows->end_span && size_bytes + span_bytes(pipeline, *end) <= window_bytes;
         ++*end)
        size_bytes += span_bytes(pipeline, *end);
    return windows->execution->held_bytes + coming_bytes + size_bytes + STREAMED_LAUNCH_BYTES / 2 <=
           admission_reserved_bytes(windows->execution->entrant);
}

static enum status start_window(struct windows *windows, struct window *window, int64_t end,
                                struct error *error) {
    struct execution *execution = windows->execution;
    struct device *device = execution->engine->device;
    bool is_urgent = execution->blueprint->plan->options.priority == PRIORITY_INTERACTIVE;
    enum status status =
        window->stream ? STATUS_OK : device->stream_take(device, is_urgent, &window->stream, error);
    if (status != STATUS_OK) return status;
    window->lease.task = execution->task;
    list_spans(execution, windows->prepared->pipeline, windows->next_span, end, &window->arena,
               &window->lease, &window->tables);
    windows->next_span = end;
    return execution_start_pin(execution, &window->lease, window->stream, window->tables.roots,
                               error);
}

// Returns with `window` started, and the launch before it ended.
static enum status turn_to(struct windows *windows, struct window *window, struct error *error) {
    struct execution *execution = windows->execution;
    int64_t end = 0;
    bool overlaps = window->lease.pins || plan_window(windows, 0, &end);
    enum status status = overlaps ? STATUS_OK : execution_wait(execution, error);
    if (status == STATUS_OK && !window->lease.pins)
        status = start_window(windows, window, end, error);
    // Copies that need the host's help get it while the device computes.
    if (status == STATUS_OK && !residency_is_direct(window->lease.pinning))
        status = execution_finish_pin(execution, &window->lease, error);
    return status == STATUS_OK && overlaps ? execution_wait(execution, error) : status;
}

static enum status launch_window(struct windows *windows, struct window *window, int64_t *done_rows,
                                 struct error *error) {
    struct execution *execution = windows->execution;
    struct prepared *prepared = windows->prepared;
    enum status status = execution_finish_pin(execution, &window->lease, error);
    if (status != STATUS_OK) return status;
    *execution_lease(execution, false) = window->lease;
    window->lease = (struct lease){0};
    // Each window has all of the scratch memory again.
    if (prepared->launch.scratch.data)
        execution->engine->device->zero(execution_stream(execution),
                                        prepared->launch.scratch.used_bytes, sizeof(u64));
    int64_t before_bytes = execution->held_bytes;
    status = launch_spans(execution, prepared, window->tables, false, error);
    if (!*done_rows) windows->launch_bytes = execution->held_bytes - before_bytes;
    for (int64_t i = 0; i < window->tables.span_count; i++)
        *done_rows += window->tables.spans[i].stop - window->tables.spans[i].start;
    arena_release(&window->arena);
    return status;
}

static enum status stream_spans(struct execution *execution, struct prepared *prepared,
                                struct scan_range range, struct error *error) {
    int64_t device_bytes = execution->sizes.device_bytes, done_rows = 0, end;
    // While no other plan wants the memory, it takes up to twice what it was admitted with.
    int64_t most_bytes =
        LESSER(streaming_bytes(2 * device_bytes), (device_bytes - execution->held_bytes) * 3 / 4);
    struct windows windows = {execution,
                              prepared,
                              range.first_span,
                              range.end_span,
                              execution->held_bytes + STREAMED_LAUNCH_BYTES,
                              .most_bytes = most_bytes};
    enum status status = STATUS_OK;
    for (int turn = 0; status == STATUS_OK; turn ^= 1) {
        struct window *window = &windows.turns[turn];
        if (!window->lease.pins && windows.next_span == range.end_span) break;
        status = turn_to(&windows, window, error);
        if (status != STATUS_OK || execution->host_state->halt) break;
        // The next copies are queued before these are waited for, so that the link never rests.
        // That needs the first launch to have shown how much room a launch takes.
        if (done_rows && windows.next_span < range.end_span &&
            plan_window(&windows, windows.launch_bytes, &end))
            status = start_window(&windows, &windows.turns[!turn], end, error);
        if (status == STATUS_OK) status = launch_window(&windows, window, &done_rows, error);
        admission_progress(execution->entrant, done_rows, range.rows);
    }
    for (size_t i = 0; i < COUNT_OF(windows.turns); i++) {
        struct window *window = &windows.turns[i];
        execution_release_lease(execution, &window->lease);
        arena_release(&window->arena);
        if (window->stream) execution->engine->device->stream_give(window->stream);
    }
    return status;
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
    if (streams) return stream_spans(execution, prepared, range, error);

    struct launch_tables tables;
    bool is_lasting = pipeline->kept && !pipeline->is_export;
    struct lease *lease = execution_lease(execution, is_lasting);
    list_spans(execution, pipeline, range.first_span, range.end_span, &execution->staging, lease,
               &tables);
    status = execution_pin(execution, lease, tables.roots, error);
    return status == STATUS_OK ? launch_spans(execution, prepared, tables, is_lasting, error)
                               : status;
}

static enum status launch_over_numbers(struct execution *execution, struct prepared *prepared,
                                       struct error *error) {
    const struct pipeline *pipeline = prepared->pipeline;
    struct span span =
        clipped(pipeline, (struct span){.stop = sizes_rows(&execution->sizes, pipeline->rows)},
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
