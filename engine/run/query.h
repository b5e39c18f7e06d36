// A request from its JSON to its physical plan: what running it and explaining it have in common.
#pragma once

#include "engine/run/execute/execution.h"
#include "engine/run/plan_cache.h"

// Starts zeroed, and stays at one address.
struct query {
    struct engine *engine;
    json_t *request;
    struct watch watch;
    struct entrant *entrant;
    struct arena arena; // this and all below are of one attempt
    struct fingerprint fingerprint;
    struct prepared_plan *prepared; // holds the next two
    struct plan *plan;              // NULL until it is built whole
    struct physical_plan *physical;
    bool was_cached;
    int64_t trial_rows; // for its plan; set before query_open
    struct part_runner part_runner;
    struct spill_space space;
    struct execution execution; // open, but not begun
    struct run_statistics statistics;
};

// Its time starts now.
struct watch query_watch(const struct plan_options *options, struct client client);

// query_close is owed even after a failure.
MUST_CHECK enum status query_open(struct query *query, struct engine *engine, json_t *request,
                                  struct client client, bool uses_cache, struct error *error);
// The same without a plan, for a caller that builds its own with the query's `part_runner`.
MUST_CHECK enum status query_open_unplanned(struct query *query, struct engine *engine,
                                            json_t *request, struct client client,
                                            struct plan_options *options, struct error *error);
void query_close(struct query *query);
// Readies an open query for query_open again. It keeps its id, its deadline and any cancellation.
void query_reset(struct query *query);
// The same for a part of `whole` that runs while that is bound. It borrows the rest, and lowers
// `part` into `physical`.
MUST_CHECK enum status query_open_part(struct query *query, const struct query *whole,
                                       struct plan *part, struct physical_plan *physical,
                                       struct error *error);
void query_close_part(struct query *query, struct query *whole);
// Makes a failure's position that in this request's text, and not in the one first planned.
void query_locate(const struct query *query, struct error *error);

// For the query's own physical plan, and those of its parts.
struct lowering_target query_target(const struct query *query, int64_t device_bytes);
void query_prepare(struct query *query, const struct physical_plan *physical, struct arena *arena,
                   struct execution *out);
