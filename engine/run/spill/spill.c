// Makes a job of each of a plan's outputs, and chooses the rewrite for one that does not fit.
#include "engine/base/log.h"
#include "engine/run/host_admission.h"
#include "engine/run/spill/partitioner.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEEPEST_JOB = 400,
    SPARE_REWRITES = 64, // besides a few for each step
    HASHING_SHARE = 16,  // of the budget, as lowering is told it, to keep direct tables small
    RESULT_HOST_SHARE = 6,
    LEAST_DEVICE_BYTES = 2 << 20,
    LEAST_BUFFERED_COLUMN_BYTES = 1 << 10,
    LEAST_BUFFERED_PART_BYTES = 24 << 10,
    AMPLE_BUFFERED_COLUMN_BYTES = 128 << 10,
};

// A plan with the options and columns of another, that owns nothing yet.
static struct plan plan_like(const struct plan *plan, const struct query *query) {
    struct plan like = *plan;
    like.arena = (struct arena){0};
    like.dependencies = NULL;
    like.charge = (struct buffer){0};
    like.owner = admission_owner(query->entrant);
    like.fingerprint = NULL;
    like.open_count = like.reading_count = 0;
    return like;
}

struct spill *spill_open(struct query *query) {
    struct spill *spill = heap_allocate(sizeof *spill);
    *spill = (struct spill){
        query, plan_like(query->plan, query),
        .planner = {.plan = &spill->plan, .arena = &spill->plan.arena, .walk = query->plan->walk},
        .device_bytes = pool_limit_bytes(query->engine->device_pool)};
    // Its expressions will remember things that lie in the spill's arena.
    if (query->prepared) query->prepared->is_spent = true;
    return spill;
}

void spill_close(struct spill *spill) {
    if (spill) plan_release(&spill->plan);
    free(spill);
}

void spill_report(const struct spill *spill, struct error *error) {
    const struct query *query = spill->query;
    if (spill->part_count)
        report_add_tried(error, "divided the work into %" PRId64 " parts", spill->part_count);
    if (query->statistics.spilled_bytes)
        report_add_tried(error, "spilled %s of rows",
                         size_text(query->statistics.spilled_bytes).text);
    if (query->space.written_bytes)
        report_add_tried(error, "wrote %s to the disk", size_text(query->space.written_bytes).text);
}

// The columns of written rows lie side by side, so they are opened in one pass.
static enum status load_written(struct spill *spill, struct plan *plan, struct table *table,
                                struct error *error) {
    if (!table || !table_is_inline(table)) return STATUS_OK;
    if (partitioner_unpack(spill, table, error) != STATUS_OK) return error->status;
    int count = table->first_part[table->column_count],
        *parts = ARENA_NEW(&plan->arena, int, count);
    for (int i = 0; i < count; i++) parts[i] = i;
    return plan_load(plan, table, parts, count, error);
}

enum status attempt_open(struct spill *spill, const struct job *job, struct attempt **out,
                         struct error *error) {
    struct query *query = spill->query;
    struct attempt *attempt = *out = heap_allocate(sizeof *attempt);
    struct plan *plan = &attempt->plan;
    attempt->spill = spill;
    attempt->siblings = job->siblings;
    attempt->output = (struct output){.step = job->root,
                                      .column_count = job->columns.count,
                                      .columns = job->columns.ids,
                                      .is_unordered = !job->is_ordered};
    *plan = plan_like(&spill->plan, query);
    plan->outputs = &attempt->output;
    plan->steps = job->steps.items;
    plan->step_count = job->steps.count;
    for (int i = 0; i < plan->step_count; i++) {
        if (!plan->steps[i]->table) continue;
        table_retain(plan->steps[i]->table);
        plan_keep_table(plan, plan->steps[i]->table);
    }
    struct lowering_target target = query_target(query, spill->device_bytes);
    target.weighs_nested = spill->weighs_nested;
    if (job->hashes_all) target.device_bytes /= HASHING_SHARE;
    enum status status = watch_check(&query->watch, error);
    for (int i = 0; i < plan->step_count && status == STATUS_OK; i++)
        status = load_written(spill, plan, plan->steps[i]->table, error);
    if (status == STATUS_OK) status = physical_plan_lower(plan, &target, &attempt->physical, error);
    if (status != STATUS_OK) return status;
    query_prepare(query, &attempt->physical, &plan->arena, &attempt->execution);
    attempt->execution.sizes.device_bytes = spill->device_bytes;
    siblings_recall(job->siblings, &attempt->execution.sizes, &attempt->production);
    return STATUS_OK;
}

void attempt_close(struct attempt *attempt) {
    if (!attempt) return;
    if (attempt->production.is_complete)
        siblings_record(attempt->siblings, attempt->spill->planner.arena, &attempt->execution.sizes,
                        &attempt->production);
    production_release(&attempt->production);
    physical_plan_release(&attempt->physical);
    plan_release(&attempt->plan);
    free(attempt);
}

// What one call of spill_divide works on.
struct division {
    struct spill *spill;
    struct jobs *jobs;
    struct shortage shortage;
    struct exhaustion exhaustion;
};

// The scan, with the columns of a step that shares it.
static struct step *scan_for(struct spill *spill, const struct step *shared,
                             const struct step *scan) {
    struct column_map places = {0};
    for (int i = 0; i < scan->outputs.count; i++)
        column_map_set(&spill->planner, &places, scan->outputs.ids[i], scan->sources[i]);
    struct step *own = algebra_clone(&spill->planner, scan);
    own->outputs = shared->outputs;
    own->sources = ARENA_NEW(spill->planner.arena, int, own->outputs.count);
    for (int i = 0; i < own->outputs.count; i++)
        own->sources[i] = column_map_get(&places, shared->sources[i]);
    return own;
}

// Jobs are trees. So a sub-plan that several steps read is written out first, unless it is no more
// than a scan. Returns the copy of each step, by its number.
static struct step **copy_as_trees(struct spill *spill) {
    const struct plan *plan = spill->query->plan;
    struct step **copies = ARENA_NEW(spill->planner.arena, struct step *, plan->step_count);
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = plan->steps[i];
        struct step **input = step->input ? &copies[step->input->number] : NULL;
        if (step->kind != STEP_SHARED) {
            copies[i] = step_over(spill, step, input ? *input : NULL);
            copies[i]->other = step->other ? copies[step->other->number] : NULL;
            continue;
        }
        if ((*input)->kind != STEP_SCAN) {
            spill->division_count++;
            *input = spill_step(spill, &(struct job){.passes = 1}, *input, true);
        }
        copies[i] = scan_for(spill, step, *input);
    }
    return copies;
}

static bool is_one_tree(const struct plan *plan) {
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i]->kind == STEP_SHARED) return false;
    return plan->output_count == 1;
}

static struct job job_of_output(const struct plan *plan, int number, struct step **copies) {
    const struct output *output = &plan->outputs[number];
    return (struct job){copies[output->step->number],
                        {output->column_count, output->columns},
                        number,
                        .is_ordered = !output->is_unordered,
                        .passes = 1};
}

// Another process has taken some of the device, so what there was room for becomes the budget.
static bool lowers_budget(struct spill *spill, struct exhaustion exhaustion) {
    if (!exhaustion.is_refused || spill->device_bytes <= LEAST_DEVICE_BYTES) return false;
    spill->device_bytes =
        GREATER(LESSER(exhaustion.wanted_bytes, spill->device_bytes) / 4 * 3, LEAST_DEVICE_BYTES);
    return true;
}

// Whether the same steps may fit once they are lowered in another way, which it then asks for.
static bool lowers_otherwise(const struct division *division, struct job *job) {
    struct spill *spill = division->spill;
    const struct shortage *shortage = &division->shortage;
    if (lowers_budget(spill, division->exhaustion)) return true;
    if (!spill->weighs_nested && shortage->pinning_bytes > spill->device_bytes / 3)
        return spill->weighs_nested = true;
    if (!job->hashes_all && shortage->direct_bytes > spill->device_bytes / 4 &&
        shortage->firm_bytes - shortage->direct_bytes < spill->device_bytes / 2)
        return job->hashes_all = true;
    return false;
}

// What a step that only passes rows on holds is there for the sake of one below it.
static struct step *find_culprit(const struct job *job, const struct shortage *shortage) {
    struct step *step = (struct step *)shortage->step;
    // A limit at the very end holds nothing.
    if (!step)
        step = job->root->kind == STEP_LIMIT && !job->root->offset ? job->root->input : job->root;
    while (step && !step_holds(step)) step = step->input;
    return step;
}

static int count_parts(const struct spill *spill, const struct step *step,
                       const struct shortage *shortage) {
    struct spill_space *space = &spill->query->space;
    int64_t room_bytes =
        GREATER((spill->device_bytes - shortage->other_bytes) / 2, spill->device_bytes / 4);
    int64_t needed = shortage->step_bytes / room_bytes + 1, wanted = needed;
    // Such a part gives all the rows that it holds, which should not need the disk a second time.
    if (step->kind == STEP_SORT || step->kind == STEP_WINDOW)
        wanted = GREATER(
            needed,
            shortage->step_bytes / (pool_limit_bytes(space->host) / RESULT_HOST_SHARE + 1) + 1);
    // Each part may need a row buffer.
    int64_t width = step->input->outputs.count + 1;
    host_grow_buffers(spill->query->entrant, space,
                      LESSER(wanted, MOST_PARTS) * width * AMPLE_BUFFERED_COLUMN_BYTES);
    int64_t most = LESSER(space->buffer_bytes / GREATER(width * LEAST_BUFFERED_COLUMN_BYTES,
                                                        LEAST_BUFFERED_PART_BYTES),
                          MOST_PARTS);
    // If the parts must be divided again anyway, both rounds get large buffers.
    if (needed > most) wanted = (int64_t)sqrt((f64)wanted) + 1;
    return (int)GREATER(LESSER(wanted, most), 2);
}

static divider *divider_of(const struct step *step) {
    switch (step->kind) {
    case STEP_AGGREGATE:
    case STEP_HISTOGRAM: return divide_grouping;
    case STEP_JOIN: return divide_join;
    case STEP_SORT: return divide_sort;
    case STEP_LIMIT: return divide_limit;
    case STEP_WINDOW: return divide_window;
    case STEP_UNION: return divide_union;
    case STEP_SCAN:
    case STEP_FILTER:
    case STEP_PROJECT:
    case STEP_UNNEST:
    case STEP_SHARED: break;
    }
    return NULL;
}

// The roots of the jobs that take this one's place; none if nothing more can be done.
static struct parts rewrite(const struct division *division, struct job *job) {
    struct spill *spill = division->spill;
    const struct plan *plan = spill->query->plan;
    const struct shortage *shortage = &division->shortage;
    if (++job->rewrite_count > 8 * plan->step_count + SPARE_REWRITES) return (struct parts){0};
    if (lowers_otherwise(division, job)) return parts_of_one(spill, job->root);
    struct step *step = find_culprit(job, shortage);
    if (!step || !plan->options.spill || job->depth >= DEEPEST_JOB) return (struct parts){0};
    spill->planner.pointer = step->pointer;
    job->salt = ++spill->division_count;
    struct parts parts = {0};
    if (shortage->step_bytes < spill->device_bytes / 4) parts = job_cut(spill, job);
    if (parts.count) return parts;

    int first_table = spill->table_count;
    parts = divider_of(step)(spill, job, step, count_parts(spill, step, shortage));
    if (!parts.count) return job_cut(spill, job);
    parts.first_table = first_table;
    parts.end_table = spill->table_count;
    spill->part_count += parts.count;
    return job_place_parts(spill, job, step, parts);
}

static void push_parts(const struct division *division, struct jobs *jobs, struct job job,
                       struct parts roots) {
    if (roots.count > 1)
        job = (struct job){.columns = job.columns,
                           .output = job.output,
                           .is_ordered = job.is_ordered,
                           .passes = job.passes,
                           .depth = job.depth + 1};
    jobs_push(division->spill, jobs, job, roots);
}

static bool divide_plan(struct division *division) {
    struct spill *spill = division->spill;
    const struct plan *plan = spill->query->plan;
    if (!is_one_tree(plan) && !plan->options.spill) return false;
    struct step **copies = copy_as_trees(spill);
    struct parts roots = {0};
    for (int i = plan->output_count - 1; i >= 0; i--) {
        struct job job = job_of_output(plan, i, copies);
        if (is_one_tree(plan)) {
            const struct step *step = division->shortage.step;
            division->shortage.step = step ? copies[step->number] : NULL;
            job_set_steps(&job, (struct steps){copies, plan->step_count});
            roots = rewrite(division, &job);
        }
        push_parts(division, division->jobs, job,
                   roots.count ? roots : parts_of_one(spill, job.root));
    }
    return roots.count || !is_one_tree(plan);
}

static bool divide_job(struct division *division) {
    struct jobs *jobs = division->jobs, made = {0};
    struct job job = *jobs_next(jobs);
    struct parts roots = rewrite(division, &job);
    if (!roots.count) return false;
    push_parts(division, &made, job, roots);
    jobs_pop(jobs);
    for (int i = 0; i < made.count; i++)
        ARENA_PUSH(division->spill->planner.arena, jobs->items, jobs->count) = made.items[i];
    return true;
}

static enum status attempt_division(struct division *division, bool *is_divided) {
    if (setjmp(division->spill->planner.failure)) return division->spill->planner.error->status;
    *is_divided = division->jobs->count ? divide_job(division) : divide_plan(division);
    return STATUS_OK;
}

enum status spill_divide(struct spill *spill, struct jobs *jobs, const struct shortage *shortage,
                         struct exhaustion exhaustion, bool *is_divided, struct error *error) {
    struct planner *planner = &spill->planner, outer = *planner;
    int table_count = spill->table_count, row_buffer_count = spill->row_buffer_count;
    struct spill_space *space = &spill->query->space;
    bool was_collecting = space->is_collecting;
    *is_divided = false;
    space->is_collecting = true;
    planner->error = error;
    enum status status =
        attempt_division(&(struct division){spill, jobs, *shortage, exhaustion}, is_divided);
    while (spill->table_count > table_count) table_release(spill->tables[--spill->table_count]);
    while (spill->row_buffer_count > row_buffer_count)
        row_buffer_close(spill->row_buffers[--spill->row_buffer_count]);
    // A rewrite runs jobs, whose own rewrites come here again.
    memcpy(planner->failure, outer.failure, sizeof outer.failure);
    planner->pointer = outer.pointer;
    space->is_collecting = was_collecting;
    return status;
}
