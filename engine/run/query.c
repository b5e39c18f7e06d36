#include "engine/run/query.h"

#include "engine/run/history.h"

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

enum status query_open(struct query *query, struct engine *engine, json_t *request,
                       struct client client, struct error *error) {
    query->engine = engine;
    query->request = json_incref(request);
    struct lowering_target target = {engine->device->has_warps,
                                     pool_limit_bytes(engine->device_pool), engine->cuts};
    enum status status = enter(query, client, error);
    if (status == STATUS_OK)
        status = plan_build(engine->catalog, request, admission_owner(query->entrant),
                            &query->watch, &query->plan, error);
    if (status == STATUS_OK)
        status = blueprint_lower(&query->plan, &target, &query->blueprint, error);
    if (status != STATUS_OK) return status;
    execution_open(&query->execution, engine, query->entrant, &query->blueprint,
                   &query->statistics);
    history_recall(engine->history, query->blueprint.key, query->execution.sizes.learned,
                   query->blueprint.capacity_count);
    return STATUS_OK;
}

void query_close(struct query *query) {
    if (query->execution.engine) execution_end(&query->execution);
    blueprint_release(&query->blueprint);
    plan_release(&query->plan);
    admission_leave(query->entrant);
    json_decref(query->statistics.tasks);
    json_decref(query->request);
}
