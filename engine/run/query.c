#include "engine/run/query.h"

#include "engine/run/history.h"

enum { SPAN_BUDGET_SHARE = 3 };

static enum status enter(struct query *query, struct client client, struct error *error) {
    struct plan_options options;
    enum status status = plan_read_options(query->request, &options, error);
    if (status != STATUS_OK) return status;
    if (engine_is_lost(query->engine))
        return error_set(error, STATUS_DEVICE_LOST,
                         "The GPU has failed, and the server must be restarted.");
    query->watch = (struct watch){clock_now_us() + 1000 * options.timeout_ms, options.timeout_ms,
                                  client.left, .client = client.context};
    return admission_enter(query->engine->admission, options.id, options.priority, &query->watch,
                           &query->entrant, error);
}

struct lowering_target query_target(const struct query *query, int64_t device_bytes) {
    return (struct lowering_target){query->engine->device->has_warps, device_bytes,
                                    query->engine->cuts,
                                    .span_bytes = device_bytes / SPAN_BUDGET_SHARE};
}

void query_prepare(struct query *query, const struct blueprint *blueprint, struct execution *out) {
    execution_open(out, query->engine, query->entrant, blueprint, &query->statistics);
    history_recall(query->engine->history, blueprint->key, out->sizes.learned,
                   blueprint->capacity_count);
}

void step_own_pointer(struct arena *arena, struct step *step) {
    const char *pointer = step->pointer ? step->pointer : "";
    step->pointer = arena_copy(arena, pointer, strlen(pointer) + 1);
}

enum status query_open(struct query *query, struct engine *engine, json_t *request,
                       struct client client, struct error *error) {
    query->engine = engine;
    query->request = json_incref(request);
    struct lowering_target target = query_target(query, pool_limit_bytes(engine->device_pool));
    enum status status = enter(query, client, error);
    if (status == STATUS_OK)
        status = plan_build(engine->catalog, request, admission_owner(query->entrant),
                            &query->watch, &query->plan, error);
    for (int i = 0; status == STATUS_OK && i < query->plan.step_count; i++)
        step_own_pointer(&query->plan.arena, query->plan.steps[i]);
    if (status == STATUS_OK)
        status = blueprint_lower(&query->plan, &target, &query->blueprint, error);
    if (status != STATUS_OK) return status;
    query_prepare(query, &query->blueprint, &query->execution);
    return plan_charge(&query->plan, error);
}

void query_close(struct query *query) {
    if (query->execution.engine) execution_end(&query->execution);
    blueprint_release(&query->blueprint);
    plan_release(&query->plan);
    admission_leave(query->entrant);
    json_decref(query->statistics.tasks);
    json_decref(query->request);
}
