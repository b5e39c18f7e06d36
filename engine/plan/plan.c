// The way from a request to a plan.
#include "engine/plan/bind/steps/bind_step.h"
#include "engine/plan/optimise/optimise.h"

enum status planner_attempt(struct planner *planner, const json_t *request,
                            void (*work)(struct planner *, const json_t *)) {
    planner->arena = &planner->plan->arena;
    planner->walk = planner->plan->walk;
    if (setjmp(planner->failure)) {
        planner->plan->walk = planner->walk;
        return planner->error->status;
    }
    work(planner, request);
    planner->plan->walk = planner->walk;
    return STATUS_OK;
}

static void read_options(struct planner *planner, const json_t *request) {
    request_options(planner, request, &planner->plan->options);
}

enum status plan_read_options(const json_t *request, struct plan_options *out,
                              struct error *error) {
    struct plan plan = {0};
    enum status status =
        planner_attempt(&(struct planner){.plan = &plan, .error = error}, request, read_options);
    *out = plan.options;
    plan_release(&plan);
    return status;
}

static void count_step(struct planner *planner) {
    struct plan *plan = planner->plan;
    planner->pointer = "/options/count_step";
    if (plan->options.counted_step >= plan->step_count)
        planner_fail(planner, STATUS_INVALID_PLAN, "The plan's steps are numbered from 0 to %d.",
                     plan->step_count - 1);
    struct field *field = ARENA_NEW(planner->arena, struct field, 1);
    column_id *column = ARENA_NEW(planner->arena, column_id, 1);
    struct step *step = algebra_aggregate(planner, plan->steps[plan->options.counted_step]);
    *field = (struct field){"count", type_of(TYPE_INT64)};
    *column = algebra_add_aggregate(planner, step, field->name, field->type,
                                    (struct aggregate){.function = AGGREGATE_COUNT});
    plan->outputs[0] = (struct output){NULL, step, 1, field, .columns = column};
    plan->output_count = 1;
    optimise_prune(planner);
    optimise_methods(planner);
}

static void mark_shards(struct planner *planner) {
    struct steps steps = step_order(planner);
    for (int i = 0; i < steps.count; i++) {
        const struct table *table = steps.items[i]->table;
        steps.items[i]->is_shard = table && !table_is_inline(table) &&
                                   json_object_get(planner->plan->sharded, table->name);
    }
}

void plan_finish(struct planner *planner) {
    planner->position = 0;
    if (planner->plan->sharded) mark_shards(planner);
    optimise_plan(planner);
    if (planner->plan->options.counted_step >= 0) count_step(planner);
}

static void build(struct planner *planner, const json_t *request) {
    read_options(planner, request);
    request_check(planner, request, true);
    bind_request(planner, request);
    plan_finish(planner);
}

enum status plan_build(struct catalog *catalog, const json_t *request, const char *owner,
                       const struct watch *watch, struct plan *out, struct error *error) {
    out->watch = watch;
    out->host = catalog_host(catalog);
    out->owner = owner;
    struct planner planner = {.plan = out, .catalog = catalog, .owner = owner, .error = error};
    return planner_attempt(&planner, request, build);
}

static void check_view(struct planner *planner, const json_t *view) {
    request_check(planner, view, false);
    bind_request(planner, view);
}

enum status plan_view_columns(struct catalog *catalog, const char *name, const json_t *view,
                              const struct watch *watch, struct arena *arena,
                              const struct type **row, struct error *error) {
    struct plan plan = {.watch = watch, .host = catalog_host(catalog), .owner = "cache"};
    struct planner planner = {.plan = &plan,
                              .catalog = catalog,
                              .owner = plan.owner,
                              .error = error,
                              .checked_view = name};
    enum status status = planner_attempt(&planner, view, check_view);
    if (status == STATUS_OK && row)
        *row =
            type_copy(arena, type_struct(arena, plan.outputs->fields, plan.outputs->column_count));
    plan_release(&plan);
    return status;
}

enum status plan_check_view(struct catalog *catalog, const char *name, const json_t *view,
                            struct error *error) {
    return plan_view_columns(catalog, name, view, NULL, NULL, NULL, error);
}

bool columns_have(struct columns columns, column_id column) {
    for (int i = 0; i < columns.count; i++)
        if (columns.ids[i] == column) return true;
    return false;
}

struct step *step_under_projections(const struct step *step) {
    while (step->kind == STEP_PROJECT) step = step->input;
    return (struct step *)step;
}

struct step *step_under_streaming(const struct step *step) {
    while (step->kind == STEP_FILTER || step->kind == STEP_PROJECT || step->kind == STEP_UNNEST)
        step = step->input;
    return (struct step *)step;
}
