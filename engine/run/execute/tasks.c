#include "engine/run/execute/tasks.h"

#include "engine/run/execute/first_rows.h"
#include "engine/run/execute/materialize.h"
#include "engine/run/sizing/speculation.h"

// Past this much that could be released, waiting for that costs little beside the work.
enum { IDLE_BYTES = 64 << 20, IDLE_BUDGET_SHARE = 32 };

static struct sort_job sort_job_of(struct execution *execution, const struct task *task) {
    struct sort_job job = {
        .keys.count = task->key_count,
        .rows = sizes_rows(&execution->sizes, execution->physical->buffers[task->buffer].capacity)};
    for (int i = 0; i < task->key_count; i++)
        job.keys.key[i] = (struct sort_key){NULL, task->keys[i].bits, task->keys[i].descending};
    return job;
}

static int64_t summed_count(struct execution *execution, const struct task *task) {
    return sizes_rows(&execution->sizes, execution->physical->buffers[task->buffer].capacity) + 1;
}

int64_t task_scratch_bytes(struct execution *execution, const struct task *task) {
    struct device *device = execution->engine->device;
    if (task->kind == TASK_PREFIX_SUM)
        return device->prefix_sum_scratch_bytes(device, summed_count(execution, task));
    if (task->kind != TASK_SORT) return 0;
    struct sort_job job = sort_job_of(execution, task);
    return job.rows ? device->sort_scratch_bytes(device, &job) : 0;
}

static enum status launch_primitive(struct execution *execution, const struct task *task,
                                    struct error *error) {
    struct device *device = execution->engine->device;
    struct buffer *scratch = &execution_lease(execution, false)->buffer;
    int64_t scratch_bytes = task_scratch_bytes(execution, task);
    enum status status = scratch_bytes ? execution_acquire(execution, scratch_bytes, task->name,
                                                           "scratch", scratch, error)
                                       : STATUS_OK;
    if (status != STATUS_OK) return status;
    void *target = execution->buffers[task->buffer].buffer.data;
    execution->statistics->kernels++;
    if (task->kind == TASK_PREFIX_SUM) {
        device->prefix_sum(execution_stream(execution), target, summed_count(execution, task),
                           scratch->data);
        return STATUS_OK;
    }
    struct sort_job job = sort_job_of(execution, task);
    int counter = sizes_pending_counter(&execution->sizes,
                                        execution->physical->buffers[task->buffer].capacity);
    for (int i = 0; i < task->key_count; i++)
        job.keys.key[i].values = execution_address(execution, task->keys[i].column);
    job.count = counter ? execution_counter(execution, counter) : NULL;
    job.order = target;
    job.halt = &((struct run_state *)execution->state.data)->halt;
    job.scratch = scratch->data;
    if (job.rows) device->sort(execution_stream(execution), &job);
    return STATUS_OK;
}

// The device's own sort takes its count from the host, and cannot be halted.
static bool is_large_sort(struct execution *execution, int number) {
    const struct task *task = &execution->physical->tasks[number];
    return number < execution->physical->task_count && task->kind == TASK_SORT &&
           sort_job_of(execution, task).rows > SMALL_SORT_ROWS;
}

static enum status launch_task(struct execution *execution, int number, bool *must_wait,
                               struct error *error) {
    const struct physical_plan *physical = execution->physical;
    const struct task *task = &physical->tasks[number];
    enum status status = STATUS_OK;
    execution->task = number;
    for (int i = 0; i < task->made_count && status == STATUS_OK; i++)
        if (!physical->capacities[physical->buffers[task->made[i]].capacity].is_bytes)
            status = execution_place(execution, task->made[i], error);
    if (status == STATUS_OK && task->pipeline && task->pipeline->enough_rows)
        status = first_rows_launch(execution, task->pipeline, must_wait, error);
    else if (status == STATUS_OK)
        status = task->pipeline ? pipeline_launch(execution, task->pipeline, must_wait, error)
                                : launch_primitive(execution, task, error);
    if (status == STATUS_OUT_OF_MEMORY) error_locate(error, step_origin(task->step));
    return status;
}

void tasks_undo(struct execution *execution, int first, int end) {
    struct device *device = execution->engine->device;
    for (int i = 0; i < execution->lease_count; i++)
        if (execution->leases[i].task >= first)
            execution_release_lease(execution, &execution->leases[i]);
    for (int number = first; number < end; number++) {
        const struct task *task = &execution->physical->tasks[number];
        for (int i = 0; i < task->made_count; i++)
            execution_release(execution, &execution->buffers[task->made[i]].buffer);
        for (int i = 0; i < task->counted_count; i++) {
            execution->sizes.of[task->counted[i]].is_counted = false;
            execution->host_state->counters[task->counted[i]] = 0;
        }
    }
    execution->host_state->halt = 0;
    memset(execution->host_state->culprit, 0, sizeof(struct full_buffer));
    execution->unlaunched_rows = 0;
    execution->first_unchecked_task = first;
    size_t size_bytes = (size_t)execution->state.size_bytes;
    device->upload(execution_stream(execution), execution->state.data,
                   arena_copy(&execution->staging, execution->host_state, size_bytes),
                   (int64_t)size_bytes);
}

static bool is_finished(const struct execution *execution, int buffer, int next) {
    return execution->buffers[buffer].buffer.data &&
           execution->physical->buffers[buffer].last_task < next;
}

void tasks_release_before(struct execution *execution, int next) {
    for (int i = 1; i < execution->physical->buffer_count; i++)
        if (is_finished(execution, i, next))
            execution_release(execution, &execution->buffers[i].buffer);
}

static bool holds_much_idle(const struct execution *execution, int next) {
    int64_t idle_bytes = 0,
            enough_bytes = LESSER(IDLE_BYTES, execution->sizes.device_bytes / IDLE_BUDGET_SHARE);
    if (execution->held_bytes <= enough_bytes) return false;
    for (int i = 1; i < execution->physical->buffer_count; i++)
        if (is_finished(execution, i, next)) idle_bytes += execution->buffers[i].buffer.size_bytes;
    for (int i = 0; i < execution->lease_count; i++) {
        const struct lease *lease = &execution->leases[i];
        // Pinned columns are in nobody's way until the budget is tight.
        if (!lease->is_lasting)
            idle_bytes +=
                lease->buffer.size_bytes +
                (execution->held_bytes > execution->sizes.device_bytes / 4 ? lease->pinned_bytes
                                                                           : 0);
    }
    return idle_bytes > enough_bytes;
}

static enum status report_check(const struct execution *execution, struct error *error) {
    const struct run_state *state = execution->host_state;
    const struct check *check = &execution->physical->checks.all[state->halt - HALT_FAILED];
    const char *mark = strstr(check->message, "{}"), *culprit = (const char *)state->culprit + 1;
    int length = state->culprit[0];
    u8 room[2 * FORMAT_BYTES];
    if (length == CULPRIT_IS_NUMBER) {
        struct worker worker = {&(struct launch){.halt = NULL},
                                .scratch = {room, room, room + sizeof room}};
        str number = format_culprit(&worker, state->culprit);
        culprit = (const char *)number.data;
        length = (int)number.length;
    }
    bool is_cut = length == CULPRIT_BYTES - 1;
    if (mark)
        error_set(error, check->status, "%.*s%.*s%s%s", (int)(mark - check->message),
                  check->message, is_cut ? (int)utf8_valid_bytes(culprit, (size_t)length) : length,
                  culprit, is_cut ? "..." : "", mark + 2);
    else
        error_set(error, check->status, "%s", check->message);
    return error_locate(error, check->origin);
}

static int64_t task_rows(struct execution *execution, const struct task *task) {
    const struct pipeline *pipeline = task->pipeline;
    if (pipeline && !pipeline->rows)
        return pipeline_range(pipeline, execution->batch_start, execution->batch_rows).rows;
    return sizes_rows(&execution->sizes, pipeline
                                             ? pipeline->rows
                                             : execution->physical->buffers[task->buffer].capacity);
}

static enum status grow_full_buffer(struct execution *execution, int first, int end,
                                    struct error *error) {
    struct full_buffer full;
    memcpy(&full, execution->host_state->culprit, sizeof full);
    int64_t rows_left = (int64_t)full.rows_left + execution->unlaunched_rows;
    for (int number = first; number < end; number++) {
        const struct task *task = &execution->physical->tasks[number];
        for (int i = 0; i < task->made_count; i++) {
            const struct buffer_plan *buffer = &execution->physical->buffers[task->made[i]];
            if ((i64)execution->buffers[task->made[i]].buffer.data != full.buffer) continue;
            int64_t rows = task_rows(execution, task);
            if (sizes_grow(&execution->sizes, buffer->capacity, rows - rows_left, rows))
                return STATUS_OK;
            error_set(error, STATUS_LIMIT_EXCEEDED,
                      "This step has more distinct keys than fit the limit of %d slots. Filter "
                      "before it.",
                      SLOT_LIMIT);
            return error_locate(error, step_origin(buffer->step));
        }
    }
    return error_set(
        error, STATUS_INTERNAL,
        "A kernel halted for room in a buffer that it does not own. Please report this plan.");
}

// After a wait. *had_room is about tasks [first, end); those before could not lack it. A lack of
// room comes before a failed check, which it may have caused.
static enum status check_outcome(struct execution *execution, int first, int end, bool *had_room,
                                 struct error *error) {
    const struct run_state *state = execution->host_state;
    if (speculation_has_failed(execution, first))
        return error_set(error, STATUS_RESTART, "The plan needs more room than it had before.");
    *had_room = state->halt != HALT_FULL;
    for (int number = execution->first_unchecked_task; number < end; number++) {
        const struct task *task = &execution->physical->tasks[number];
        for (int i = 0; i < task->counted_count; i++) {
            int capacity = task->counted[i];
            sizes_rows(&execution->sizes, capacity);
            if (execution->physical->capacities[capacity].kind == CAPACITY_COUNTED)
                *had_room &=
                    sizes_count(&execution->sizes, capacity, (int64_t)state->counters[capacity]);
        }
    }
    execution->first_unchecked_task = end;
    if (state->halt == HALT_FULL) return grow_full_buffer(execution, first, end, error);
    if (state->halt == HALT_STOPPED)
        return error_set(error, STATUS_CANCELLED, "The plan was cancelled.");
    return state->halt && *had_room ? report_check(execution, error) : STATUS_OK;
}

static int64_t counted_bytes(struct execution *execution, int first, int end) {
    int64_t size_bytes = 0;
    for (int number = first; number < end; number++) {
        const struct task *task = &execution->physical->tasks[number];
        for (int i = 0; i < task->counted_count; i++) {
            const struct size *size = &execution->sizes.of[task->counted[i]];
            if (execution->physical->capacities[task->counted[i]].kind == CAPACITY_COUNTED)
                size_bytes += size->room * size->row_bytes;
        }
    }
    return size_bytes;
}

static void add_to_profile(struct execution *execution, int number, int64_t run_us) {
    enum { MOST_PROFILED_TASKS = 1000 };
    const struct task *task = &execution->physical->tasks[number];
    json_t **tasks = &execution->statistics->tasks;
    if (!*tasks) *tasks = json_array();
    if (json_array_size(*tasks) == MOST_PROFILED_TASKS) return;
    const struct pipeline *pipeline = task->pipeline;
    json_int_t rows = task_rows(execution, task);
    json_array_append_new(*tasks, json_pack("{s:s, s:s*, s:s*, s:I, s:I}", "name", task->name,
                                            "pointer", step_origin(task->step).pointer, "source",
                                            pipeline ? pipeline->source : NULL, "rows", rows,
                                            "run_us", (json_int_t)run_us));
    if (task->step)
        json_object_set_new(json_array_get(*tasks, json_array_size(*tasks) - 1), "step",
                            json_integer(task->step->number));
}

// Runs tasks that fill the same buffers until they have had room.
static enum status run_group(struct execution *execution, int first, int end, bool is_last,
                             struct batch_run *batch, struct error *error) {
    for (;;) {
        bool is_profiled = execution->physical->plan->options.profile;
        bool must_wait = is_last || is_profiled, had_room = false;
        int64_t start_us = is_profiled ? clock_now_us() : 0;
        enum status status = STATUS_OK;
        for (int number = first; number < end && status == STATUS_OK; number++)
            status = launch_task(execution, number, &must_wait, error);
        must_wait = must_wait || status != STATUS_OK ||
                    speculation_needs_wait(execution, first, end) || is_large_sort(execution, end);
        if (status == STATUS_OK && is_last) status = batch->before_last_wait(batch->context, error);
        if (status != STATUS_OK ||
            !(must_wait || holds_much_idle(execution, batch ? batch->first_task : end)))
            return status;
        status = execution_wait(execution, error);
        if (status == STATUS_OK) status = check_outcome(execution, first, end, &had_room, error);
        if (status != STATUS_OK) return status;
        if (is_profiled) add_to_profile(execution, first, clock_now_us() - start_us);
        if (had_room) {
            tasks_release_before(execution, batch ? batch->first_task : end);
            return STATUS_OK;
        }
        f64 excess =
            (f64)counted_bytes(execution, first, end) / (f64)sizes_batch_bytes(&execution->sizes);
        if (batch && excess > 2 && execution->batch_rows > 1) {
            batch->excess = excess;
            return STATUS_OK;
        }
        tasks_undo(execution, first, end);
    }
}

enum status tasks_run(struct execution *execution, int first, int end, struct batch_run *batch,
                      struct error *error) {
    enum status status = STATUS_OK;
    for (int next = first; first < end && status == STATUS_OK && !(batch && batch->excess);
         first = next) {
        while (execution->physical->tasks[next++].runs_with_next) continue;
        status = run_group(execution, first, next, batch && next == end, batch, error);
    }
    return status;
}
