// Makes jobs of steps, and runs them.
#include "engine/run/spill/job.h"

#include "engine/plan/optimise/optimise.h"
#include "engine/run/result/runner.h"

enum { MOST_PASSES = 16 };

void parts_add(struct spill *spill, struct parts *parts, struct step *step) {
    ARENA_PUSH(spill->planner.arena, parts->steps, parts->count) = step;
}

struct parts parts_of_one(struct spill *spill, struct step *step) {
    struct parts parts = {.passes = 1};
    parts_add(spill, &parts, step);
    return parts;
}

bool job_may_reread(const struct job *job, f64 passes) {
    return !job->is_volatile && job->passes * passes <= MOST_PASSES;
}

bool step_holds(const struct step *step) {
    return step->kind != STEP_SCAN && step->kind != STEP_FILTER && step->kind != STEP_PROJECT &&
           step->kind != STEP_UNNEST;
}

struct step *step_over(struct spill *spill, const struct step *step, struct step *input) {
    struct step *copy = algebra_clone(&spill->planner, step);
    copy->input = input;
    return copy;
}

// A step that a rewrite has not estimated keeps its input's rows.
static struct step *copy_tree(struct spill *spill, const struct step *step) {
    if (!step) return NULL;
    struct step *copy = step_over(spill, step, copy_tree(spill, step->input));
    copy->other = copy_tree(spill, step->other);
    if (!copy->estimated_rows && copy->input) copy->estimated_rows = copy->input->estimated_rows;
    return copy;
}

static void note_volatile(void *job, const struct expr **slot) {
    ((struct job *)job)->is_volatile |= (*slot)->is_volatile;
}

void job_set_steps(struct job *job, struct steps steps) {
    job->steps = steps;
    for (int i = 0; i < steps.count; i++) step_visit_exprs(steps.items[i], note_volatile, job);
}

static void finish_job(struct spill *spill, struct job *job, const struct step *root) {
    struct output output = {.step = copy_tree(spill, root),
                            .column_count = job->columns.count,
                            .columns = job->columns.ids};
    spill->plan.outputs = arena_copy(spill->planner.arena, &output, sizeof output);
    spill->plan.output_count = 1;
    optimise_prune(&spill->planner);
    job->root = spill->plan.outputs->step;
    job->is_volatile = false;
    job_set_steps(job, (struct steps){spill->plan.steps, spill->plan.step_count});
}

void jobs_push(struct spill *spill, struct jobs *jobs, struct job like, struct parts parts) {
    struct job *made = ARENA_NEW(spill->planner.arena, struct job, parts.count);
    like.passes *= parts.passes;
    like.siblings = ARENA_NEW(spill->planner.arena, struct sibling_sizes, 1);
    for (int i = 0; i < parts.count; i++) {
        made[i] = like;
        finish_job(spill, &made[i], parts.steps[i]);
    }
    // Nothing fails from here on, so the tables are held by jobs that the caller knows of.
    for (const struct job *job = made + parts.count; job-- > made;) {
        ARENA_PUSH(spill->planner.arena, jobs->items, jobs->count) = *job;
        for (int i = 0; i < job->steps.count; i++)
            if (job->steps.items[i]->table) table_retain(job->steps.items[i]->table);
    }
    // Each then goes as soon as its last job has run.
    for (int i = parts.first_table; i < parts.end_table; i++) {
        table_release(spill->tables[i]);
        spill->tables[i] = NULL;
    }
}

void jobs_pop(struct jobs *jobs) {
    const struct job *job = &jobs->items[--jobs->count];
    for (int i = 0; i < job->steps.count; i++) table_release(job->steps.items[i]->table);
}

void parts_run(struct spill *spill, const struct job *outer, struct parts parts,
               struct columns columns, bool is_ordered, struct sink *sink) {
    struct error *error = spill->planner.error;
    struct jobs jobs = {0};
    jobs_push(spill, &jobs,
              (struct job){.columns = columns,
                           .is_ordered = is_ordered,
                           .passes = outer->passes,
                           .depth = outer->depth + 1},
              parts);
    struct runner runner;
    struct batch batch;
    runner_open_nested(&runner, spill, jobs);
    enum status status;
    while ((status = runner_next(&runner, 0, &batch, error)) == STATUS_OK && batch.rows &&
           (status = sink->take(sink, batch, error)) == STATUS_OK)
        continue;
    runner_close(&runner);
    planner_check(&spill->planner, status);
}
