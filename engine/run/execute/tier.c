#include "engine/run/execute/tier.h"

#include "engine/run/execute/batches.h"

#include <stdlib.h>

enum {
    // Longer programs take the compiler too long to be worth it unasked.
    COMPILED_OPERATION_LIMIT = 4000,
    NEAR_ARGUMENT_ROWS = 1 << 24, // with fewer, updating a graph costs more than they save
    GUESSED_TURNS = 16,           // of a row's loops
};

int shared_limit_bytes(const struct execution *execution) {
    int own = execution->engine->device->shared_limit_bytes,
        asked = execution->physical->plan->options.shared_limit_bytes;
    return asked ? LESSER(asked, own) : own;
}

struct assembly pipeline_assembly(const struct execution *execution,
                                  const struct pipeline *pipeline) {
    struct assembly *kept = &pipeline->memo->assembly;
    if (kept->instructions) return *kept;
    struct arena scratch = {0};
    *kept = program_assemble(&pipeline->program, execution->engine->device->has_warps, &scratch);
    kept->instructions = arena_copy(&execution->physical->plan->arena, kept->instructions,
                                    sizeof *kept->instructions * kept->count);
    arena_release(&scratch);
    return *kept;
}

static struct form pipeline_form(const struct execution *execution,
                                 const struct pipeline *pipeline) {
    struct pipeline_memo *memo = pipeline->memo;
    if (!memo->has_form)
        memo->form = program_form(&pipeline->program, &execution->physical->plan->arena,
                                  pipeline->has_whole_blocks &&
                                      shared_limit_bytes(execution) >= QUEUE_BYTES);
    memo->has_form = true;
    return memo->form;
}

struct geometry pipeline_geometry(struct execution *execution, const struct pipeline *pipeline,
                                  int64_t rows, const struct assembly *assembly,
                                  struct kernel_recipe *recipe) {
    struct geometry_request request = {execution->engine->device->has_warps, !assembly,
                                       shared_limit_bytes(execution), .rows = rows};
    const struct states_plan *states = pipeline->states;
    if (states) {
        const struct buffer_plan *table = &execution->physical->buffers[states->buffer];
        request.groups = sizes_rows(&execution->sizes, table->capacity);
        request.group_bytes = table->row_bytes;
    }
    if (assembly) {
        request.warp_bytes = assembly->warp_bytes;
        request.program_bytes =
            (int64_t)sizeof(struct instruction) * (assembly->count - assembly->row_program);
        return geometry_choose(pipeline, request);
    }
    *recipe = (struct kernel_recipe){&pipeline->program, pipeline_form(execution, pipeline),
                                     .has_near_arguments =
                                         pipeline->estimated_rows >= NEAR_ARGUMENT_ROWS};
    request.warp_bytes = form_has_queue(&recipe->form) ? QUEUE_BYTES : 0;
    request.dictionary_bytes = recipe->form.dictionary_bytes;
    struct geometry geometry = geometry_choose(pipeline, request);
    recipe->states = geometry.states;
    recipe->copies_dictionary = geometry.copies_dictionary;
    if (states) recipe->cells = states->cells, recipe->cell_count = states->cell_count;
    return geometry;
}

static bool may_compile(const struct execution *execution, const struct pipeline *pipeline) {
    enum tier tier = execution->physical->plan->options.tier;
    return execution->engine->device->has_warps &&
           (tier == TIER_COMPILED ||
            (tier == TIER_AUTO && pipeline->program.live_count <= COMPILED_OPERATION_LIMIT));
}

static struct kernel_request request_of(const struct kernel_recipe *recipe, int64_t rows) {
    const struct program *program = recipe->program;
    f64 cost = (f64)rows * program->row_operations * (program->has_loops ? GUESSED_TURNS : 1);
    return (struct kernel_request){recipe_key(recipe), recipe_write_source, recipe, cost};
}

static int costliest_first(const void *a, const void *b) {
    f64 x = ((const struct kernel_request *)a)->cost, y = ((const struct kernel_request *)b)->cost;
    return (x < y) - (x > y);
}

enum status tier_compile_ahead(struct execution *execution, const struct pipeline *first,
                               struct error *error) {
    if (first->memo->is_requested || !may_compile(execution, first)) return STATUS_OK;
    const struct physical_plan *physical = execution->physical;
    struct device *device = execution->engine->device;
    struct arena arena = {0};
    // Asking for a size settles it, so the guesses are made in a copy.
    struct execution guess = *execution;
    guess.sizes.of = arena_copy(&arena, execution->sizes.of,
                                sizeof *guess.sizes.of * (size_t)physical->capacity_count);
    struct kernel_request *requests =
        ARENA_NEW(&arena, struct kernel_request, physical->task_count);
    size_t count = 0;
    for (int i = 0; i < physical->task_count; i++) {
        const struct pipeline *pipeline = physical->tasks[i].pipeline;
        if (!pipeline || !may_compile(execution, pipeline)) continue;
        pipeline->memo->is_requested = true;
        int64_t rows = pipeline->rows ? sizes_rows(&guess.sizes, pipeline->rows)
                                      : pipeline_range(pipeline, 0, INT64_MAX / 2).rows;
        if (!rows) continue;
        struct kernel_recipe *recipe = ARENA_NEW(&arena, struct kernel_recipe, 1);
        pipeline_geometry(&guess, pipeline, rows, NULL, recipe);
        requests[count++] = request_of(recipe, rows);
    }
    qsort(requests, count, sizeof *requests, costliest_first);
    enum status status = STATUS_OK;
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = device->kernel_take(device, &requests[i], NULL, NULL, error);
    arena_release(&arena);
    return status;
}

enum status tier_choose(struct execution *execution, const struct pipeline *pipeline, int64_t rows,
                        struct tier_choice *choice, struct error *error) {
    struct device *device = execution->engine->device;
    const struct plan *plan = execution->physical->plan;
    bool is_running = choice->resident_blocks;
    if (choice->kernel) return STATUS_OK;
    if (may_compile(execution, pipeline)) {
        struct geometry geometry =
            pipeline_geometry(execution, pipeline, rows, NULL, &choice->recipe);
        struct kernel_request request = request_of(&choice->recipe, rows);
        if (is_running) request.cost = INFINITY;
        enum status status = device->kernel_take(
            device, &request, plan->options.tier == TIER_COMPILED ? plan->watch : NULL,
            &choice->kernel, error);
        if (status != STATUS_OK) return status;
        if (choice->kernel) choice->geometry = geometry;
    }
    if (choice->kernel) {
        execution_lease(execution, true)->kernel = choice->kernel;
        choice->warp_bytes = QUEUE_BYTES;
    } else if (is_running) {
        return STATUS_OK;
    } else {
        choice->assembly = pipeline_assembly(execution, pipeline);
        choice->warp_bytes = choice->assembly.warp_bytes;
        choice->geometry = pipeline_geometry(execution, pipeline, rows, &choice->assembly, NULL);
    }
    choice->resident_blocks =
        device->has_warps
            ? device->resident_blocks(device, choice->kernel, choice->geometry.threads,
                                      choice->geometry.shared_bytes)
            : device->processors;
    return plan_charge(execution->physical->plan, error);
}
