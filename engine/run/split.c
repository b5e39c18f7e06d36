// POST /split: reads the request, and keeps the work within the plan's time.
#include "engine/plan/distribute/split.h"
#include "engine/run/query.h"
#include "engine/run/state.h"

#include <string.h>

enum { USUAL_SHARDS = 8, MOST_SHARDS = 1000000 };

static bool are_names(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *name = json_array_get(list, i);
        if (!json_is_string(name) || strlen(json_string_value(name)) != json_string_length(name))
            return false;
    }
    return json_is_array(list);
}

static bool are_lists_of_texts(const json_t *lists) {
    for (size_t i = 0; i < json_array_size(lists); i++) {
        const json_t *list = json_array_get(lists, i);
        if (!json_is_array(list)) return false;
        for (size_t k = 0; k < json_array_size(list); k++)
            if (!json_is_string(json_array_get(list, k))) return false;
    }
    return json_is_array(lists);
}

enum status engine_split(struct engine *engine, json_t *request, struct client client, json_t **out,
                         struct error *error) {
    json_t *plan = json_object_get(request, "plan"), *sharded = json_object_get(request, "sharded");
    json_t *shards = json_object_get(request, "shards"),
           *values = json_object_get(request, "values");
    json_int_t shard_count = shards ? json_integer_value(shards) : USUAL_SHARDS;
    *out = NULL;
    if (!plan || !are_names(sharded) || json_object_size(request) != 2U + !!shards + !!values ||
        (values && !are_lists_of_texts(values)) || shard_count < 1 || shard_count > MOST_SHARDS)
        return error_set(error, STATUS_INVALID_REQUEST,
                         "The body must be {\"plan\": PLAN, \"sharded\": [\"table\", ...]}, with "
                         "no other keys but \"shards\" (their number, from 1 to %d) and \"values\" "
                         "(lists of strings).",
                         MOST_SHARDS);
    struct plan_options options;
    struct query query = {0};
    enum status status = query_open_unplanned(&query, engine, plan, client, &options, error);
    if (status == STATUS_OK)
        status = plan_split(engine->catalog,
                            &(struct split_request){plan, sharded, (int)shard_count, values},
                            &query.watch, &query.part_runner, out, error);
    query_close(&query);
    return status;
}
