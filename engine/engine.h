// The engine as the server sees it. Any thread may call; a result belongs to one thread at a time.
// Every json_t that is returned is the caller's.
#pragma once

#include "engine/base/log.h"
#include "engine/base/text.h"

#include <stdint.h>

struct engine;
struct result;

struct budget {
    int64_t size_bytes; // or 0, for
    double fraction;    // this much of what there is
};

struct engine_options {
    const char *data_directory, *store_directory; // either may be NULL
    const char *backend;
    int device_ordinal;
    struct budget device_memory, host_memory;
    int64_t cache_bytes; // of encoded columns in the store, or 0 for a share of its disk
    int64_t spill_bytes; // in the store; without `has_spill_size`, half of its disk's free room
    bool has_spill_size;
    int64_t unpacked_limit_bytes; // of a compressed file in the data folder, or 0 for none
    int threads;                  // or 0 for the usable cores
};

MUST_CHECK enum status engine_open(const struct engine_options *options, struct engine **out,
                                   struct error *error);
// Cancels every plan and refuses new ones, so that waiting callers return.
void engine_stop(struct engine *engine);
void engine_close(struct engine *engine);
const char *engine_backend(const struct engine *engine);
bool engine_is_lost(struct engine *engine);

// Lets the engine notice that nobody waits for an answer. `left` may be called from any thread.
struct client {
    bool (*left)(void *context);
    void *context;
    bool only_reads;         // it may change nothing, and cancel only the plans of others like it
    int64_t request_time_us; // since 1970: what now() gives in all of the request's statements
    int socket;              // which a queued plan sleeps on, in place of asking `left`; or 0
};

// Runs a plan as far as its first rows, so that most failures come before any byte of the reply.
// The result keeps its own reference to `plan`.
MUST_CHECK enum status engine_submit(struct engine *engine, json_t *plan, struct client client,
                                     struct result **out, struct error *error);
void result_close(struct result *result);
MUST_CHECK enum status engine_explain(struct engine *engine, json_t *plan, struct client client,
                                      json_t **out, struct error *error);
// `request` holds a `plan` and the names of its `sharded` tables. *out holds the plans to run on
// each shard and on their results.
MUST_CHECK enum status engine_split(struct engine *engine, json_t *request, struct client client,
                                    json_t **out, struct error *error);

// A result on its way to becoming bytes, a bounded piece at a time. It belongs to one thread at a
// time.
struct reply;
enum reply_format {
    REPLY_JSON,
    REPLY_ARROW,
    REPLY_TEXT,
    // These hold one output.
    REPLY_PARQUET,
    REPLY_CSV,
    REPLY_JSON_LINES,
    REPLY_EXACT_CSV,    // with no ' before text that a spreadsheet would evaluate
    REPLY_JSON_OBJECTS, // an array with an object for each row
};

// Borrowed until the next call. Only the last can be empty.
struct reply_piece {
    const char *data;
    size_t size_bytes;
    bool last;
};

// What a reply's `stats` say, and their JSON text, which is ASCII.
struct plan_stats {
    const char *tier, *graph;
    int64_t kernels, rows_scanned, queued_us, run_us, to_device_bytes, spilled_bytes;
    struct text json;
};

// Takes `result`, and closes it as soon as its rows are read.
struct reply *reply_open(struct engine *engine, struct result *result, enum reply_format format);
// After the last piece or a failure, only reply_stats and reply_close may follow.
MUST_CHECK enum status reply_read(struct reply *reply, struct reply_piece *out,
                                  struct error *error);
// Fails if the plan was cancelled or is out of time. For the waits between pieces, before the last.
MUST_CHECK enum status reply_check(const struct reply *reply, struct error *error);
// Borrowed. NULL before the last piece.
const struct plan_stats *reply_stats(const struct reply *reply);
// NULL is fine.
void reply_close(struct reply *reply);

// Runs the statements of {"sql": ..., "params": ..., "options": ...} in turn, until one fails. *out
// is the last one's reply, for the caller to close even on failure. If any would write and the
// client only reads, none runs.
MUST_CHECK enum status engine_run_sql(struct engine *engine, json_t *request, struct client client,
                                      enum reply_format format, struct reply **out,
                                      struct error *error);

// Counts a request's own memory against the host's budget. *charge starts NULL; each call replaces
// the size before, and a failure leaves nothing counted.
struct charge;
MUST_CHECK enum status engine_charge(struct engine *engine, struct charge **charge,
                                     int64_t size_bytes, struct error *error);
// NULL is fine.
void charge_release(struct charge *charge);

json_t *engine_plans(struct engine *engine);
MUST_CHECK enum status engine_cancel(struct engine *engine, const char *id, struct client client,
                                     struct error *error);
json_t *engine_memory(struct engine *engine);
// How often a compiled kernel was found in `memory` or on `disk`, was `compiled`, or `failed` to
// be.
json_t *engine_kernel_counts(struct engine *engine);
// How often a request was a `hit` or a `miss` among the plans that are already bound and lowered.
json_t *engine_plan_cache_counts(struct engine *engine);

// Tables and views. Names are as the client meant them, already percent-decoded; the engine checks
// them. Calls that write return once the change is on disk.

// {"tables": [...]} and {"views": [...]}, sorted by name.
json_t *engine_tables(struct engine *engine);
json_t *engine_views(struct engine *engine);
MUST_CHECK enum status engine_describe_table(struct engine *engine, const char *name, json_t **out,
                                             struct error *error);
MUST_CHECK enum status engine_delete_table(struct engine *engine, const char *name,
                                           struct error *error);
// *out is the view as engine_views lists it.
MUST_CHECK enum status engine_put_view(struct engine *engine, const char *name, json_t *plan,
                                       json_t **out, struct error *error);
MUST_CHECK enum status engine_describe_view(struct engine *engine, const char *name, json_t **out,
                                            struct error *error);
MUST_CHECK enum status engine_delete_view(struct engine *engine, const char *name,
                                          struct error *error);

// A body on its way to becoming a table, or more rows of one. It belongs to one thread at a time.
struct upload;

// Everything is copied. Any pointer but `name` may be NULL.
struct upload_options {
    const char *name; // with its file extension, if the client gave one
    bool append;
    const char *content_type; // the whole header, with its charset
    const char *idempotency_key;
    json_t *parameters;  // of the query, as an object of strings
    int64_t limit_bytes; // of the body once it is unpacked
    // For a body that turns out to be a plan: the first holds it to the limits on any other JSON
    // body and estimates the memory that the second will take.
    enum status (*measure_json)(const char *text, size_t size_bytes, int64_t *tree_bytes,
                                struct error *error);
    enum status (*parse_json)(const char *text, size_t size_bytes, json_t **out,
                              struct error *error);
};

MUST_CHECK enum status upload_begin(struct engine *engine, const struct upload_options *options,
                                    struct upload **out, struct error *error);
// Spools the body's next bytes to disk. After a failure, only upload_close may follow.
MUST_CHECK enum status upload_feed(struct upload *upload, const void *data, size_t size_bytes,
                                   struct error *error);
// For a body that arrived whole. *out describes the table, with what was `detected` in a body of
// text.
MUST_CHECK enum status upload_commit(struct upload *upload, struct client client, json_t **out,
                                     struct error *error);
// Always owed. Without a commit, nothing has changed. NULL is fine.
void upload_close(struct upload *upload);
