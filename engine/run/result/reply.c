// Pulls a result's batches through a writer, one piece of the reply at a time.
#include "engine/formats/write/write.h"
#include "engine/run/result/chunk.h"
#include "engine/run/result/read_ahead.h"
#include "engine/run/state.h"

#include <stdlib.h>

// A piece ends with the first write that passes this size.
enum { PIECE_BYTES = 256 << 10 };
// Past its first pieces a reply is made ahead, by all workers, if the host has room to spare.
enum { AHEAD_FROM_BYTES = 2 << 20, SHARE_BYTES = 512 << 10, AHEAD_ROOM_BYTES = 512 << 20 };

struct reply {
    struct workers *workers;
    struct result *result; // NULL once it is read
    enum reply_format format;
    struct writer *writer;
    struct write_buffer bytes;
    struct plan_stats stats;
    int output;
    bool in_output;
    struct batch batch;
    int64_t position;         // in the batch
    struct read_ahead *ahead; // whose thread then has all of the above but `result` itself
    int64_t given_bytes;
    int64_t lately_rows, lately_bytes; // of the output, to size its shares
    char owner[];                      // of `bytes`, which outlive the result
};

static struct reply *reply_new(struct engine *engine, const char *owner, enum reply_format format) {
    size_t owner_bytes = strlen(owner) + 1;
    struct reply *reply = heap_allocate(sizeof *reply + owner_bytes);
    reply->workers = engine->workers;
    reply->format = format;
    reply->bytes.host = engine->host_pool;
    reply->bytes.label =
        (struct label){memcpy(reply->owner, owner, owner_bytes), "reply", "result"};
    switch (format) {
    case REPLY_JSON: reply->writer = writer_open_json(&reply->bytes, engine->workers); break;
    case REPLY_ARROW: reply->writer = writer_open_arrow(&reply->bytes); break;
    case REPLY_PARQUET: reply->writer = writer_open_parquet(&reply->bytes); break;
    case REPLY_TEXT: reply->writer = writer_open_text(&reply->bytes); break;
    case REPLY_CSV:
    case REPLY_EXACT_CSV:
        reply->writer = writer_open_csv(&reply->bytes, engine->workers, format == REPLY_CSV);
        break;
    case REPLY_JSON_LINES:
    case REPLY_JSON_OBJECTS:
        reply->writer =
            writer_open_objects(&reply->bytes, engine->workers, format == REPLY_JSON_OBJECTS);
        break;
    }
    return reply;
}

struct reply *reply_open(struct engine *engine, struct result *result, enum reply_format format) {
    struct reply *reply = reply_new(engine, result_owner(result), format);
    reply->result = result;
    return reply;
}

enum status reply_of_count(struct engine *engine, int64_t count, struct plan_stats stats,
                           enum reply_format format, struct reply **out, struct error *error) {
    struct reply *reply = *out = reply_new(engine, "statement", format);
    struct writer *writer = reply->writer;
    struct field field = {"count", type_of(TYPE_INT64)};
    int64_t values[2] = {count}; // writers may load a word past the last
    struct array column = {field.type, 1, .storage = STORAGE_I64, .values = values};
    reply->stats = stats;
    enum status status = writer->begin(writer, NULL, &field, 1, error);
    if (status == STATUS_OK) status = writer->rows(writer, &column, &(int64_t){0}, 1, error);
    if (status == STATUS_OK) status = writer->end(writer, error);
    if (status == STATUS_OK && writer->finish)
        status = writer->finish(writer, stats.json.data, error);
    writer->close(writer);
    return status;
}

static void close_source(struct reply *reply) {
    if (!reply->result) return;
    read_ahead_close(reply->ahead);
    reply->ahead = NULL;
    reply->writer->close(reply->writer);
    result_close(reply->result);
    reply->result = NULL;
}

static enum status begin_output(struct reply *reply, struct error *error) {
    if (reply->format >= REPLY_PARQUET && result_output_count(reply->result) > 1)
        return error_set(
            error, STATUS_INVALID_REQUEST,
            "Parquet, CSV and JSON Lines hold one table, but this plan has %d outputs. Ask for "
            "one at a time, or for JSON or Arrow.",
            result_output_count(reply->result));
    struct result_output output = result_output(reply->result, reply->output);
    reply->in_output = true;
    reply->lately_rows = reply->lately_bytes = 0;
    return reply->writer->begin(reply->writer, output.name, output.columns, output.column_count,
                                error);
}

static enum status finish(struct reply *reply, struct error *error) {
    struct writer *writer = reply->writer;
    reply->stats = result_stats(reply->result);
    enum status status =
        writer->finish ? writer->finish(writer, reply->stats.json.data, error) : STATUS_OK;
    close_source(reply);
    return status;
}

static enum status write_rows(struct reply *reply, struct error *error) {
    reply->lately_rows -= reply->position;
    reply->lately_bytes -= (int64_t)reply->bytes.size_bytes;
    enum status status = reply->writer->rows(reply->writer, reply->batch.columns, &reply->position,
                                             reply->batch.rows, error);
    reply->lately_rows += reply->position;
    reply->lately_bytes += (int64_t)reply->bytes.size_bytes;
    return status;
}

static enum status advance(struct reply *reply, struct error *error) {
    struct writer *writer = reply->writer;
    if (reply->position < reply->batch.rows) return write_rows(reply, error);
    if (reply->output == result_output_count(reply->result)) return finish(reply, error);
    if (!reply->in_output) return begin_output(reply, error);

    reply->position = 0;
    enum status status = result_next(reply->result, reply->output, &reply->batch, error);
    if (status != STATUS_OK || reply->batch.rows) return status;
    reply->output++;
    reply->in_output = false;
    return writer->end(writer, error);
}

struct reply_sharing {
    const struct reply *reply;
    struct result_span span;
    int64_t share_rows;
    struct write_buffer *pieces;
};

static enum status write_share(void *context, int64_t index, struct error *error) {
    const struct reply_sharing *sharing = context;
    const struct writer *writer = sharing->reply->writer;
    struct result_span span = sharing->span;
    struct write_buffer piece = sharing->pieces[index]; // off the cache line of its neighbours
    struct batch_memory memory = {piece.host, .label = piece.label};
    int64_t at = span.first + index * sharing->share_rows;
    int64_t end = LESSER(at + sharing->share_rows, span.first + span.rows);
    enum status status = STATUS_OK;
    for (struct batch batch = {0}; status == STATUS_OK && at < end; at += batch.rows) {
        status = chunk_read(span.chunk, span.output, at, end - at, &memory, &batch, error);
        if (status == STATUS_OK)
            status = writer->rows_apart(writer, batch.columns, batch.rows, &piece, error);
        batch_memory_release(&memory);
    }
    sharing->pieces[index] = piece;
    return status;
}

// Has the workers write the rows after the last batch, if it is used up. *rows says how many.
static enum status write_shares(struct reply *reply, struct read_ahead_round *round, int64_t *rows,
                                struct error *error) {
    *rows = 0;
    if (!reply->in_output || !reply->lately_bytes || reply->position < reply->batch.rows)
        return STATUS_OK;
    int64_t share_rows =
        (int64_t)((f64)reply->lately_rows / (f64)reply->lately_bytes * SHARE_BYTES) + 1;
    struct reply_sharing sharing = {
        reply, result_take_span(reply->result, reply->output, share_rows, ROUND_PIECES - 1),
        share_rows, round->pieces + 1};
    if (!(*rows = sharing.span.rows)) return STATUS_OK;
    enum status status = reply_check(reply, error);
    if (status == STATUS_OK)
        status = workers_run(reply->workers, (*rows + share_rows - 1) / share_rows, write_share,
                             &sharing, error);
    reply->lately_rows = *rows;
    reply->lately_bytes = 0;
    for (int i = 1; i < ROUND_PIECES; i++)
        reply->lately_bytes += (int64_t)round->pieces[i].size_bytes;
    return status;
}

// A round's first piece is what the writer itself wrote. The reply's end is left to the caller.
static enum status make_round(void *context, struct read_ahead_round *round, struct error *error) {
    struct reply *reply = context;
    enum status status = STATUS_OK;
    int outputs = result_output_count(reply->result);
    for (int64_t shared_rows = 0; status == STATUS_OK && !shared_rows && reply->output < outputs;) {
        status = write_shares(reply, round, &shared_rows, error);
        if (status != STATUS_OK || shared_rows || reply->bytes.size_bytes >= SHARE_BYTES) break;
        status = advance(reply, error);
    }
    struct write_buffer empty = round->pieces[0];
    round->pieces[0] = reply->bytes;
    reply->bytes = empty;
    round->is_last = reply->output == outputs;
    return status;
}

static bool suits_reading_ahead(const struct reply *reply) {
    // Arrow is little more than a copy. Without a core to spare, it is best sent from the cache.
    int least_threads = reply->format == REPLY_ARROW ? 3 : 2;
    return reply->result && !reply->ahead && reply->given_bytes >= AHEAD_FROM_BYTES &&
           reply->output < result_output_count(reply->result) && reply->writer->rows_apart &&
           workers_count(reply->workers) >= least_threads &&
           pool_available_bytes(reply->bytes.host) >= AHEAD_ROOM_BYTES;
}

enum status reply_read(struct reply *reply, struct reply_piece *out, struct error *error) {
    enum status status = STATUS_OK;
    if (reply->result && !reply->ahead) reply->bytes.size_bytes = 0;
    if (suits_reading_ahead(reply))
        reply->ahead = read_ahead_open(&reply->bytes, make_round, reply);
    const struct write_buffer *piece = NULL;
    if (reply->ahead) status = read_ahead_next(reply->ahead, &piece, error);
    if (piece) {
        *out = (struct reply_piece){piece->data, piece->size_bytes, false};
        return STATUS_OK;
    }
    while (status == STATUS_OK && reply->result && reply->bytes.size_bytes < PIECE_BYTES)
        status = advance(reply, error);
    if (status != STATUS_OK) close_source(reply);
    reply->given_bytes += (int64_t)reply->bytes.size_bytes;
    *out = (struct reply_piece){reply->bytes.data, reply->bytes.size_bytes, !reply->result};
    return status;
}

enum status reply_check(const struct reply *reply, struct error *error) {
    return watch_check(result_watch(reply->result), error);
}

const struct plan_stats *reply_stats(const struct reply *reply) {
    return reply->stats.tier ? &reply->stats : NULL;
}

void reply_close(struct reply *reply) {
    if (!reply) return;
    close_source(reply);
    write_buffer_release(&reply->bytes);
    text_release(&reply->stats.json);
    free(reply);
}
