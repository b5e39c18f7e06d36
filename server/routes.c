#include "server/routes.h"

#include "server/assets.h"
#include "server/metrics.h"
#include "server/reply/respond.h"
#include "server/sql.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

// A quick plan is spared the system call, and a client that half-closes still gets its answer.
enum { UNWATCHED_US = 100 * 1000 };

static bool client_left(void *context) {
    const struct request *request = context;
    if (clock_now_us() - request->started_us < UNWATCHED_US) return false;
    return poll(&(struct pollfd){.fd = request->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

static struct client client_of(struct request *request) {
    return (struct client){client_left, request, request->only_reads, clock_calendar_us(),
                           request->socket};
}

// Sends *document if the call that was to make it succeeded.
static enum status answer(struct request *request, enum status status, json_t **document) {
    if (status == STATUS_OK) respond_document(request, *document);
    return status;
}

static enum status confirm(struct request *request, enum status status, const char *what) {
    if (status == STATUS_OK) respond_document(request, json_pack("{ss}", what, request->name));
    return status;
}

#define HANDLER(name)                                                                              \
    static enum status name(struct request *request, json_t *body __attribute__((unused)),         \
                            struct error *error __attribute__((unused)))

HANDLER(run_plan) {
    struct result *result;
    enum status status =
        engine_submit(request->server->engine, body, client_of(request), &result, error);
    return status == STATUS_OK ? respond_result(request, result, error) : status;
}

HANDLER(run_sql) { return sql_answer(request, body, client_of(request), error); }

HANDLER(explain_plan) {
    json_t *out;
    return answer(request,
                  engine_explain(request->server->engine, body, client_of(request), &out, error),
                  &out);
}

HANDLER(split_plan) {
    json_t *out;
    return answer(request,
                  engine_split(request->server->engine, body, client_of(request), &out, error),
                  &out);
}

HANDLER(list_plans) {
    respond_document(request, engine_plans(request->server->engine));
    return STATUS_OK;
}

HANDLER(cancel_plan) {
    return confirm(request,
                   engine_cancel(request->server->engine, request->name, client_of(request), error),
                   "cancelled");
}

HANDLER(list_tables) {
    respond_document(request, engine_tables(request->server->engine));
    return STATUS_OK;
}

HANDLER(get_table) {
    json_t *out;
    return answer(request,
                  engine_describe_table(request->server->engine, request->name, &out, error), &out);
}

HANDLER(write_table) {
    json_t *out;
    return answer(request, upload_commit(request->upload, client_of(request), &out, error), &out);
}

HANDLER(delete_table) {
    return confirm(request, engine_delete_table(request->server->engine, request->name, error),
                   "deleted");
}

HANDLER(list_views) {
    respond_document(request, engine_views(request->server->engine));
    return STATUS_OK;
}

HANDLER(get_view) {
    json_t *out;
    return answer(request,
                  engine_describe_view(request->server->engine, request->name, &out, error), &out);
}

HANDLER(put_view) {
    json_t *out;
    return answer(request,
                  engine_put_view(request->server->engine, request->name, body, &out, error), &out);
}

HANDLER(delete_view) {
    return confirm(request, engine_delete_view(request->server->engine, request->name, error),
                   "deleted");
}

HANDLER(get_memory) {
    respond_document(request, engine_memory(request->server->engine));
    return STATUS_OK;
}

HANDLER(get_health) {
    struct engine *engine = request->server->engine;
    if (engine_is_lost(engine))
        return error_set(
            error, STATUS_DEVICE_LOST,
            "The GPU had a fault. The server is exiting, so that it can be restarted.");
    respond_document(request, json_pack("{ssssss}", "status", "ok", "backend",
                                        engine_backend(engine), "version", SLUICE_VERSION));
    return STATUS_OK;
}

HANDLER(get_metrics) {
    struct text text = {0};
    metrics_print(request->server, &text);
    respond_bytes(request, "text/plain; version=0.0.4; charset=utf-8", text.data, text.size_bytes);
    text_release(&text);
    return STATUS_OK;
}

HANDLER(get_asset) {
    const struct route *route = request->route;
    const struct asset *asset = assets_find(strchr(route->path, '{') ? request->path : route->path);
    if (!asset) return error_set(error, STATUS_NOT_FOUND, "The console has no such file.");
    respond_bytes(request, asset->content_type, asset->start, (size_t)(asset->end - asset->start));
    return STATUS_OK;
}

const struct route routes[] = {
    {"POST", "/plan", run_plan, .body = BODY_JSON},
    {"POST", "/sql", run_sql, .body = BODY_JSON, .takes_sql = true},
    {"GET", "/health", get_health, .is_public = true, .is_urgent = true},
    {"POST", "/explain", explain_plan, .body = BODY_JSON},
    {"POST", "/split", split_plan, .body = BODY_JSON},
    {"GET", "/plans", list_plans, .is_urgent = true},
    {"DELETE", "/plans/{id}", cancel_plan, .is_urgent = true},
    {"GET", "/tables", list_tables, .body = BODY_NONE},
    {"GET", "/tables/{name}", get_table, .body = BODY_NONE},
    {"PUT", "/tables/{name}", write_table, .body = BODY_UPLOAD, .writes = true},
    {"POST", "/tables/{name}", write_table, .body = BODY_UPLOAD, .writes = true},
    {"DELETE", "/tables/{name}", delete_table, .writes = true},
    {"GET", "/views", list_views, .body = BODY_NONE},
    {"GET", "/views/{name}", get_view, .body = BODY_NONE},
    {"PUT", "/views/{name}", put_view, .body = BODY_JSON, .writes = true},
    {"DELETE", "/views/{name}", delete_view, .writes = true},
    {"GET", "/memory", get_memory, .body = BODY_NONE},
    {"GET", "/metrics", get_metrics, .is_urgent = true},
    {"GET", "/openapi.json", get_asset, .is_public = true},
    {"GET", "/", get_asset, .is_public = true},
    {"GET", "/console/{file}", get_asset, .is_public = true},
};
const size_t route_count = COUNT_OF(routes);

// What follows the route's path, or NULL if it is another's. A trailing slash makes no difference.
static const char *match(const struct route *route, const char *path) {
    size_t length = strcspn(route->path, "{");
    if (strncmp(path, route->path, length) != 0) return NULL;
    const char *rest = path + length;
    return route->path[length] || !*rest || !strcmp(rest, "/") ? rest : NULL;
}

void routes_find(struct request *request) {
    const char *method = strcmp(request->method, "HEAD") ? request->method : "GET";
    for (size_t i = 0; i < route_count && !request->route; i++)
        if (!strcmp(method, routes[i].method) && (request->name = match(&routes[i], request->path)))
            request->route = &routes[i];
}

struct methods routes_allowed(const char *path) {
    struct methods methods = {""};
    for (size_t i = 0, length = 0; i < route_count; i++) {
        const char *method = routes[i].method;
        if (match(&routes[i], path) && !strstr(methods.text, method))
            length += snprintf(methods.text + length, sizeof methods.text - length, "%s%s%s",
                               length ? ", " : "", method, strcmp(method, "GET") ? "" : ", HEAD");
    }
    return methods;
}

enum status routes_explain_miss(const struct request *request, struct error *error) {
    struct methods allowed = routes_allowed(request->path);
    if (allowed.text[0])
        return error_set(error, STATUS_METHOD_NOT_ALLOWED, "%.250s takes %s, not %.20s.%s",
                         request->path, allowed.text, request->method,
                         strcmp(request->path, "/tables") ? "" : " Uploads go to /tables/NAME.");
    struct suggestion suggestion = {.word = request->path};
    for (size_t i = 0; i < route_count; i++) suggestion_offer(&suggestion, routes[i].path);
    if (suggestion.best)
        return error_set(error, STATUS_NOT_FOUND, "There is no route %.250s. Did you mean %s?",
                         request->path, suggestion.best);
    return error_set(error, STATUS_NOT_FOUND,
                     "There is no route %.250s. Plans go to POST /plan, and GET /openapi.json "
                     "lists the rest.",
                     request->path);
}
