#include "engine/run/result/produce.h"

#include "engine/run/execute/batches.h"
#include "engine/run/execute/tasks.h"
#include "engine/run/host_admission.h"
#include "engine/run/sizing/forecast.h"
#include "engine/run/sizing/history.h"

#include <stdlib.h>

// A result this small is copied whole before its rows are counted, which saves a wait.
enum { SPECULATIVE_COPY_BYTES = 256 << 10, BATCH_GROWTH = 4 };

void production_advance(struct production *production) {
    struct chunk *chunk = production->first;
    production->first = chunk->next;
    if (production->first || production->is_complete) chunk_release(chunk);
    chunk_release(&production->spent);
    production->spent = *chunk;
    free(chunk);
}

void production_release(struct production *production) {
    while (production->first) production_advance(production);
    chunk_release(&production->spent);
    *production = (struct production){0};
}

struct download {
    struct execution *execution;
    const struct output_plan *output;
    struct chunk *chunk;
};

static enum status download_if_small(void *context, struct error *error) {
    struct download *download = context;
    chunk_release(download->chunk);
    if (chunk_bytes(download->execution, download->output) > SPECULATIVE_COPY_BYTES)
        return STATUS_OK;
    return chunk_download(download->execution, download->output, download->chunk,
                          &(struct chunk){0}, error);
}

// Runs the batch's tasks into `chunk`, unless *excess says that the batch is too large.
static enum status run_batch(struct execution *execution, const struct output_plan *output,
                             struct chunk *chunk, struct chunk *spent, f64 *excess,
                             struct error *error) {
    struct sizes *sizes = &execution->sizes;
    struct download download = {execution, output, chunk};
    struct batch_run run = {output->first_batched_task, download_if_small, .context = &download};
    sizes->of[output->batch].room = execution->batch_rows;
    enum status status =
        tasks_run(execution, output->first_batched_task, output->end_task, &run, error);
    *excess = run.excess;
    if (status != STATUS_OK || run.excess) return status;
    chunk->rows = sizes_rows(sizes, output->relation->capacity);
    if (output->relation->capacity == output->batch)
        chunk->rows =
            LESSER(chunk->rows,
                   GREATER(sizes_rows(sizes, output->source_rows) - execution->batch_start, 0));
    if (chunk->copy_count || !chunk->rows) return STATUS_OK;
    status = chunk_download(execution, output, chunk, spent, error);
    return status == STATUS_OK ? execution_wait(execution, error) : status;
}

static void start_again(struct execution *execution, const struct output_plan *output,
                        bool forgets) {
    tasks_undo(execution, output->first_batched_task, output->end_task);
    for (int task = output->first_batched_task; task < output->end_task; task++) {
        for (int i = 0; i < execution->physical->tasks[task].counted_count; i++) {
            int capacity = execution->physical->tasks[task].counted[i];
            execution->sizes.of[capacity].room = 0;
            if (forgets) execution->sizes.learned[capacity] = 0;
        }
    }
}

// The pipeline that the output's batches divide, if it scans a table; or NULL.
static const struct pipeline *batched_scan(const struct physical_plan *physical,
                                           const struct output_plan *output) {
    for (int task = output->first_batched_task; task < output->end_task; task++) {
        const struct pipeline *pipeline = physical->tasks[task].pipeline;
        if (pipeline && pipeline->is_batched && pipeline->scan) return pipeline;
    }
    return NULL;
}

// Moves on to the next row that is not in a skipped segment, or to `end`. A batch would otherwise
// grow over such segments, and then be far too large.
static void pass_skipped(const struct pipeline *scan, struct production *production, int64_t end) {
    if (!scan) return;
    const struct span *span = scan->spans, *last = span + scan->span_count;
    while (span < last && span->position + span->stop <= production->next_row) span++;
    production->next_row =
        span < last ? GREATER(production->next_row, span->position + span->start) : end;
}

// Batches shrink when their rows take too much, and grow when they take little.
static enum status produce_batch(struct execution *execution, const struct output_plan *output,
                                 struct production *production, struct error *error) {
    struct sizes *sizes = &execution->sizes;
    bool is_dense = output->relation->capacity == output->batch;
    const struct pipeline *scan = batched_scan(execution->physical, output);
    if (!production->batch_rows)
        production->batch_rows = GREATER(forecast_batch_rows(execution, output), 1);
    pass_skipped(scan, production, sizes_rows(sizes, output->source_rows));
    execution->batch_start = production->next_row;
    execution->batch_rows = LESSER(production->batch_rows,
                                   sizes_rows(sizes, output->source_rows) - production->next_row);
    if (is_dense)
        execution->batch_rows = LESSER(execution->batch_rows, output->limit - production->rows);

    struct chunk *chunk = heap_allocate(sizeof *chunk);
    // Listed at once, so that it outlives a copy that a failure leaves under way.
    *(production->first ? &production->last->next : &production->first) = chunk;
    production->last = chunk;
    f64 excess;
    enum status status = run_batch(execution, output, chunk, &production->spent, &excess, error);
    chunk_release(&production->spent);
    if (status != STATUS_OK || excess) chunk->rows = 0;
    if (status != STATUS_OK) return status;
    if (excess) {
        int64_t rows =
            scan ? pipeline_range(scan, execution->batch_start, execution->batch_rows).rows
                 : execution->batch_rows;
        production->batch_rows = GREATER((int64_t)((f64)rows / excess), 1);
    } else {
        production->rows += chunk->rows = LESSER(chunk->rows, output->limit - production->rows);
        production->next_row += execution->batch_rows;
        pass_skipped(scan, production, sizes_rows(sizes, output->source_rows));
        production->is_complete = production->rows == output->limit ||
                                  production->next_row >= sizes_rows(sizes, output->source_rows);
        if (!production->is_complete &&
            chunk_used_bytes(execution, output) * BATCH_GROWTH < sizes_batch_bytes(sizes))
            production->batch_rows = LESSER(production->batch_rows * BATCH_GROWTH, INT64_MAX / 16);
    }
    if (!chunk->rows) chunk_release(chunk);
    if (!production->is_complete) start_again(execution, output, excess);
    return STATUS_OK;
}

// Moves a chunk, which more will follow before any is read, to where there is room for it.
static enum status keep(struct execution *execution, struct chunk *chunk, struct error *error) {
    bool to_disk;
    enum status status = host_choose_tier(execution->entrant, execution->space,
                                          chunk_held_bytes(chunk), &to_disk, error);
    return status == STATUS_OK ? chunk_keep(chunk, execution->space, to_disk, error) : status;
}

static enum status run_outputs(struct execution *execution, struct production *outputs,
                               struct error *error) {
    const struct physical_plan *physical = execution->physical;
    struct chunk *last = NULL;
    enum status status = execution_begin(execution, error);
    for (int i = 0, next_task = 0; i < physical->plan->output_count && status == STATUS_OK; i++) {
        const struct output_plan *output = &physical->outputs[i];
        status = tasks_run(execution, next_task, output->first_batched_task, NULL, error);
        for (bool pauses = false; status == STATUS_OK && !outputs[i].is_complete && !pauses;) {
            if (last && last->rows) status = keep(execution, last, error);
            if (status == STATUS_OK) status = produce_batch(execution, output, &outputs[i], error);
            last = outputs[i].last;
            pauses = physical->is_restartable && last && last->rows;
        }
        if (status == STATUS_OK && outputs[i].is_complete)
            tasks_release_before(execution, next_task = output->end_task);
    }
    return status;
}

enum status produce(struct execution *execution, struct production *outputs,
                    struct shortage *shortage, struct error *error) {
    const struct physical_plan *physical = execution->physical;
    sizes_reset(&execution->sizes, 0);
    int64_t size_bytes = LESSER(GREATER(forecast_of(execution).peak_bytes, execution->least_bytes),
                                execution->sizes.device_bytes);
    execution->has_mispredicted = false;
    execution->statistics->runs++;
    enum status status = admission_reserve(execution->entrant, size_bytes, NULL, error);
    int64_t start_us = clock_now_us();
    if (status == STATUS_OK) status = run_outputs(execution, outputs, error);
    if (ran_out_on_device(error)) *shortage = shortage_of(execution);
    execution_end(execution);
    admission_release(execution->entrant);
    execution->statistics->run_us += clock_now_us() - start_us;
    if (status != STATUS_OK) {
        for (int i = 0; !physical->is_restartable && i < physical->plan->output_count; i++)
            production_release(&outputs[i]);
        return status;
    }
    execution->least_bytes = 0;
    history_record(execution->engine->history, physical->key, execution->sizes.learned,
                   physical->capacity_count, LESSER(execution->confidence + 1, 1));
    return STATUS_OK;
}
