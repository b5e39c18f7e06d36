#include "engine/run/query.h"

#include "engine/run/part.h"
#include "engine/run/sizing/history.h"

enum { SPAN_BUDGET_SHARE = 3 };

struct watch query_watch(const struct plan_options *options, struct client client) {
    return (struct watch){clock_now_us() + 1000 * options->timeout_ms,
                          options->timeout_ms,
                          client.left,
                          .client = client.context,
                          .only_reads = client.only_reads,
                          .request_time_us = client.request_time_us};
}

static enum status enter(struct query *query, struct client client, struct plan_options *options,
                         struct error *error) {
    enum status status = plan_read_options(query->request, options, error);
    if (status != STATUS_OK) return status;
    if (engine_is_lost(query->engine))
        return error_set(error, STATUS_DEVICE_LOST,
                         "The GPU has failed, and the server must be restarted.");
    if (query->entrant) return STATUS_OK;
    query->watch = query_watch(options, client);
    return admission_enter(query->engine->admission, options->id, options->priority, &query->watch,
                           client.socket, &query->entrant, error);
}

struct lowering_target query_target(const struct query *query, int64_t device_bytes) {
    return (struct lowering_target){query->engine->device->has_warps, device_bytes,
                                    query->engine->cuts,
                                    .span_bytes = device_bytes / SPAN_BUDGET_SHARE};
}

void query_prepare(struct query *query, const struct physical_plan *physical, struct arena *arena,
                   struct execution *out) {
    execution_open(out, query->engine, query->entrant, physical, &query->statistics, arena);
    out->space = &query->space;
    out->confidence = history_recall(query->engine->history, physical->key, out->sizes.learned,
                                     physical->capacity_count);
}

static enum status build(struct query *query, bool has_fingerprint, struct error *error) {
    struct prepared_plan *prepared = query->prepared = heap_allocate(sizeof *prepared);
    struct plan *plan = &prepared->plan;
    prepared->request = json_incref(query->request);
    if (has_fingerprint) plan->fingerprint = fingerprint_copy(&query->fingerprint, &plan->arena);
    plan->runner = &query->part_runner;
    plan->trial_rows = query->trial_rows;
    enum status status = plan_build(query->engine->catalog, query->request,
                                    admission_owner(query->entrant), &query->watch, plan, error);
    struct lowering_target target =
        query_target(query, pool_limit_bytes(query->engine->device_pool));
    if (status == STATUS_OK)
        status = physical_plan_lower(plan, &target, &prepared->physical, error);
    return status == STATUS_OK ? plan_charge(plan, error) : status;
}

static void open_space(struct query *query) {
    const struct engine *engine = query->engine;
    query->space = (struct spill_space){engine->host_pool,
                                        engine->disk_pool,
                                        {admission_owner(query->entrant), "spilled rows", "spill"},
                                        .folder = engine->spill_folder.data,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
}

enum status query_open_unplanned(struct query *query, struct engine *engine, json_t *request,
                                 struct client client, struct plan_options *options,
                                 struct error *error) {
    query->engine = engine;
    query->request = json_incref(request);
    query->part_runner = (struct part_runner){part_run, query};
    enum status status = enter(query, client, options, error);
    if (status == STATUS_OK) open_space(query);
    return status;
}

enum status query_open(struct query *query, struct engine *engine, json_t *request,
                       struct client client, bool uses_cache, struct error *error) {
    struct plan_options options;
    enum status status = query_open_unplanned(query, engine, request, client, &options, error);
    if (status != STATUS_OK) return status;
    uses_cache &=
        options.plan_cache && fingerprint_read(request, &query->arena, &query->fingerprint);
    if (uses_cache)
        query->prepared =
            plan_cache_take(engine->plans, &query->fingerprint, &query->watch, &query->arena);
    query->was_cached = query->prepared;
    if (!query->was_cached) status = build(query, uses_cache, error);
    if (status != STATUS_OK) return status;
    query->plan = &query->prepared->plan;
    query->physical = &query->prepared->physical;
    query->plan->options = options;
    query_prepare(query, query->physical, &query->arena, &query->execution);
    return STATUS_OK;
}

static bool has_stopped(void *watch) {
    struct error reason = {0};
    bool is_cancelled = watch_check(watch, &reason) == STATUS_CANCELLED;
    error_release(&reason);
    return is_cancelled;
}

enum status query_open_part(struct query *query, const struct query *whole, struct plan *part,
                            struct physical_plan *physical, struct error *error) {
    struct watch watch = {whole->watch.deadline_us, whole->watch.timeout_ms, has_stopped,
                          .client = (void *)&whole->watch};
    *query = (struct query){
        whole->engine, whole->request,      watch, whole->entrant, .prepared = whole->prepared,
        .plan = part,  .physical = physical};
    open_space(query);
    struct lowering_target target =
        query_target(query, pool_limit_bytes(query->engine->device_pool));
    enum status status = physical_plan_lower(part, &target, physical, error);
    if (status == STATUS_OK) query_prepare(query, physical, &query->arena, &query->execution);
    return status;
}

void query_close_part(struct query *query, struct query *whole) {
    if (query->execution.engine) execution_end(&query->execution);
    spill_space_close(&query->space);
    whole->statistics.kernels += query->statistics.kernels;
    whole->statistics.interpreted_kernels += query->statistics.interpreted_kernels;
    whole->statistics.rows_scanned += query->statistics.rows_scanned;
    whole->statistics.run_us += query->statistics.run_us;
    arena_release(&query->arena);
    json_decref(query->statistics.tasks);
}

void query_locate(const struct query *query, struct error *error) {
    if (query->was_cached)
        fingerprint_move_position(query->plan->fingerprint, &query->fingerprint, error);
}

static void release_plan(struct query *query) {
    if (query->execution.engine) execution_end(&query->execution);
    if (query->plan)
        plan_cache_give(query->engine->plans, query->prepared);
    else
        prepared_plan_release(query->prepared);
    spill_space_close(&query->space);
    text_release(&query->fingerprint.bytes);
    arena_release(&query->arena);
    json_decref(query->statistics.tasks);
    json_decref(query->request);
}

void query_reset(struct query *query) {
    release_plan(query);
    admission_release(query->entrant);
    admission_resize_host(query->entrant, 0, 0);
    // Another thread may be writing to the watch.
    memset(&query->arena, 0, sizeof *query - offsetof(struct query, arena));
}

void query_close(struct query *query) {
    release_plan(query);
    admission_leave(query->entrant);
}
