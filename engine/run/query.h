// A request from its JSON to its blueprint: what running it and explaining it have in common.
#pragma once

#include "engine/run/execution.h"

// Starts zeroed, and stays at one address.
struct query {
    struct engine *engine;
    json_t *request;
    struct watch watch;
    struct entrant *entrant;
    struct plan plan;
    struct blueprint blueprint;
    struct execution execution; // open, but not begun
    struct statistics_of_run statistics;
};

// query_close is owed even after a failure.
MUST_CHECK enum status query_open(struct query *query, struct engine *engine, json_t *request,
                                  struct client client, struct error *error);
void query_close(struct query *query);
