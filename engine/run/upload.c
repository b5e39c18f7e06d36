// A request's body on its way into the store: spooled to disk, turned into a Parquet or Arrow file
// if it is not one, and committed.
#include "engine/catalog/store/change.h"
#include "engine/catalog/store/intake.h"
#include "engine/catalog/store/rewrite.h"
#include "engine/formats/read_names.h"
#include "engine/formats/text/early_survey.h"
#include "engine/run/result/result.h"
#include "engine/run/state.h"

#include <iconv.h>
#include <stdlib.h>

enum { TRANSCODED_BYTES = 128 << 10, KEY_LIMIT_BYTES = 255, PLAN_LIMIT_BYTES = 64 << 20 };
enum { SURVEY_STEP_BYTES = 8 << 20 };

struct upload {
    struct engine *engine;
    struct arena arena;
    struct upload_options options; // with the table's own name
    const char *charset;
    struct textfile_options text;
    enum text_format called; // by its name, its content type or its parameters
    bool is_called_json;     // by its name, which a plan's file has too
    struct watch watch;

    struct spool body;
    struct intake *intake;       // while the body arrives
    struct early_survey *survey; // likewise
    struct textfile *head_start;
    int64_t fed_bytes;
    json_t *detected;
};

static const char *copy(struct upload *upload, const char *string) {
    return string ? arena_print(&upload->arena, "%s", string) : NULL;
}

static struct label label_of(const struct upload *upload) {
    return (struct label){upload->text.owner, "body", "upload"};
}

static void read_content_type(struct upload *upload, const char *header) {
    static const struct {
        const char *name;
        enum text_format format;
    } types[] = {{"text/csv", TEXT_CSV},
                 {"application/csv", TEXT_CSV},
                 {"text/tab-separated-values", TEXT_CSV},
                 {"application/x-ndjson", TEXT_JSON},
                 {"application/ndjson", TEXT_JSON},
                 {"application/jsonl", TEXT_JSON},
                 {"application/x-jsonlines", TEXT_JSON}};
    size_t length = strcspn(header, "; \t");
    for (size_t i = 0; i < COUNT_OF(types) && !upload->called; i++)
        if (length == strlen(types[i].name) && !strncasecmp(header, types[i].name, length))
            upload->called = types[i].format;
    upload->text.is_called_form = !strcasecmp(header, "application/x-www-form-urlencoded");
    const char *charset = strcasestr(header, "charset=");
    if (!charset || upload->charset) return;
    charset += strlen("charset=");
    charset += *charset == '"';
    upload->charset = arena_print(&upload->arena, "%.*s", (int)strcspn(charset, "\"; \t"), charset);
}

static void copy_options(struct upload *upload, const struct upload_options *from) {
    const char *extension = extension_of(from->name);
    size_t length = extension ? (size_t)(extension - from->name) : strlen(from->name);
    const char *name = arena_print(&upload->arena, "%.*s", (int)length, from->name);
    upload->options = (struct upload_options){
        .name = name,
        .append = from->append,
        .idempotency_key = from->append ? copy(upload, from->idempotency_key) : NULL,
        .parameters = json_incref(from->parameters),
        .limit_bytes = from->limit_bytes,
        .measure_json = from->measure_json,
        .parse_json = from->parse_json};
    upload->charset = json_string_value(json_object_get(from->parameters, "charset"));
    upload->text = (struct textfile_options){.parameters = from->parameters,
                                             .is_uploaded = true,
                                             .host = upload->engine->host_pool,
                                             .owner = arena_print(&upload->arena, "table %s", name),
                                             .workers = upload->engine->workers,
                                             .watch = &upload->watch};
    upload->is_called_json = extension_may_describe(extension);
    upload->called = upload->is_called_json ? TEXT_NONE : extension_text_format(extension);
    if (from->content_type) read_content_type(upload, from->content_type);
}

static enum change_kind kind_of(const struct upload *upload) {
    return upload->options.append ? CHANGE_OLD_TABLE : CHANGE_PUT_TABLE;
}

static enum status check_key(const char *key, struct error *error) {
    size_t size_bytes = key ? strlen(key) : 0;
    if (!key || (size_bytes && size_bytes <= KEY_LIMIT_BYTES &&
                 utf8_valid_bytes(key, size_bytes) == size_bytes))
        return STATUS_OK;
    return error_set(error, STATUS_INVALID_REQUEST, "An Idempotency-Key is 1 to %d bytes of UTF-8.",
                     KEY_LIMIT_BYTES);
}

static enum status check_parameters(struct upload *upload, struct error *error) {
    bool implies_csv;
    enum status status = textfile_check_parameters(upload->text.parameters, &implies_csv, error);
    if (status != STATUS_OK || !implies_csv) return status;
    if (upload->called == TEXT_JSON || upload->is_called_json)
        return error_set(error, STATUS_INVALID_REQUEST,
                         "A JSON file takes only the parameters types and charset.");
    upload->called = TEXT_CSV;
    return STATUS_OK;
}

enum status upload_begin(struct engine *engine, const struct upload_options *options,
                         struct upload **out, struct error *error) {
    struct upload *upload = heap_allocate(sizeof *upload);
    upload->engine = engine;
    copy_options(upload, options);
    enum status status =
        change_check(engine->catalog, upload->options.name, kind_of(upload), error);
    if (status == STATUS_OK) status = check_key(upload->options.idempotency_key, error);
    if (status == STATUS_OK) status = check_parameters(upload, error);
    if (status == STATUS_OK)
        status = spool_open(catalog_store(engine->catalog), &upload->body, error);
    if (status == STATUS_OK)
        status = intake_open(&upload->body, engine->host_pool, label_of(upload),
                             upload->options.idempotency_key, &upload->intake, error);
    if (status != STATUS_OK) upload_close(upload);
    *out = status == STATUS_OK ? upload : NULL;
    return status;
}

enum status upload_feed(struct upload *upload, const void *data, size_t size_bytes,
                        struct error *error) {
    int64_t steps = upload->fed_bytes / SURVEY_STEP_BYTES;
    upload->fed_bytes += (int64_t)size_bytes;
    if (upload->fed_bytes / SURVEY_STEP_BYTES > steps && upload->called == TEXT_CSV) {
        if (!steps) upload->survey = early_survey_open(upload->body.path, &upload->text);
        if (upload->survey) early_survey_wake(upload->survey);
    }
    return intake_feed(upload->intake, data, size_bytes, error);
}

// Makes `made` the body, if all went well.
static enum status replace_body(struct upload *upload, struct spool *made, enum status status) {
    spool_close(status == STATUS_OK ? &upload->body : made);
    if (status == STATUS_OK) upload->body = *made;
    upload->text.head_start = NULL;
    return status;
}

// Works in twice TRANSCODED_BYTES at `start`.
static enum status transcode(struct upload *upload, iconv_t converter, char *start,
                             struct spool *made, struct error *error) {
    const size_t half = TRANSCODED_BYTES;
    struct input_file body = spool_as_input(&upload->body, "The body");
    enum status status = STATUS_OK;
    for (int64_t at = 0; status == STATUS_OK && at < body.stamp.size_bytes;) {
        char *in = start, *to = start + half;
        size_t in_left = (size_t)LESSER((int64_t)half, body.stamp.size_bytes - at), to_left = half;
        status = input_read(&body, at, in, (int64_t)in_left, error);
        if (status != STATUS_OK) break;
        // It stops at the end of either half, or at a wrong byte, where it then makes no progress.
        iconv(converter, &in, &in_left, &to, &to_left);
        if (in == start)
            return error_set(
                error, STATUS_INVALID_FILE,
                "The body is not valid %s at byte %ld. Name the charset that it was saved in.",
                upload->charset, at);
        at += in - start;
        if (at == body.stamp.size_bytes) iconv(converter, NULL, NULL, &to, &to_left);
        status = spool_write(made, start + half, half - to_left, error);
    }
    return status;
}

static enum status convert_charset(struct upload *upload, struct error *error) {
    const char *charset = upload->charset;
    if (!charset || !strcasecmp(charset, "utf-8") || !strcasecmp(charset, "utf8")) return STATUS_OK;
    // After a slash, iconv takes orders to drop what it cannot convert.
    iconv_t converter = iconv_open("UTF-8", *charset && !strchr(charset, '/') ? charset : "?");
    if ((intptr_t)converter == -1)
        return error_set(error, STATUS_INVALID_FILE,
                         "The charset \"%.60s\" is unknown. Name one such as utf-8, utf-16, "
                         "iso-8859-1 or windows-1252.",
                         charset);
    struct spool made;
    struct buffer room = {0};
    enum status status = spool_open(upload->body.store, &made, error);
    if (status == STATUS_OK)
        status =
            pool_acquire(upload->text.host, 2L * TRANSCODED_BYTES, label_of(upload), &room, error);
    if (status == STATUS_OK) status = transcode(upload, converter, room.data, &made, error);
    buffer_release(&room);
    iconv_close(converter);
    return replace_body(upload, &made, status);
}

static enum status convert_text(struct upload *upload, enum text_format format,
                                struct change *change, struct error *error) {
    struct table *table = NULL;
    struct textfile *text = NULL;
    const struct type *row = NULL;
    struct spool made = {0};
    enum status status = convert_charset(upload, error);
    if (status == STATUS_OK && upload->options.append) status = change_table(change, &table, error);
    if (table)
        upload->text.table = type_struct(&upload->arena, table->columns, table->column_count);
    struct input_file body = spool_as_input(&upload->body, "The body");
    if (status == STATUS_OK) status = textfile_open(&body, format, &upload->text, &text, error);
    if (status == STATUS_OK) status = textfile_settle(text, &row, error);
    if (status == STATUS_OK) status = spool_open(upload->body.store, &made, error);
    made.will_last = true;
    if (status == STATUS_OK) status = rewrite_text(text, row, &upload->text, &made, error);
    if (status == STATUS_OK) {
        upload->detected = textfile_detected(text);
        json_object_set_new(upload->detected, "charset",
                            json_string(name_repair(&upload->arena, upload->charset ?: "utf-8")));
    }
    textfile_close(text);
    return replace_body(upload, &made, status);
}

static enum status write_result(struct upload *upload, struct result *result, struct error *error) {
    if (result_output_count(result) != 1 || !result_output(result, 0).column_count) {
        result_close(result);
        return error_set(error, STATUS_INVALID_PLAN,
                         "A table holds one result with at least one column. Use \"from\" in place "
                         "of \"outputs\".");
    }
    struct reply *reply = reply_open(upload->engine, result, REPLY_ARROW);
    struct spool made;
    enum status status = spool_open(upload->body.store, &made, error);
    made.will_last = true;
    for (struct reply_piece piece = {0}; status == STATUS_OK && !piece.last;) {
        status = reply_read(reply, &piece, error);
        if (status == STATUS_OK) status = spool_write(&made, piece.data, piece.size_bytes, error);
    }
    reply_close(reply);
    return replace_body(upload, &made, status);
}

static enum status run_plan(struct upload *upload, struct client client, struct error *error) {
    struct input_file body = spool_as_input(&upload->body, "The body");
    int64_t size_bytes = body.stamp.size_bytes;
    if (size_bytes > PLAN_LIMIT_BYTES)
        return error_set(error, STATUS_LIMIT_EXCEEDED,
                         "The body is a plan of %s, and the limit on a JSON body is 64 MiB. Upload "
                         "the rows as Parquet, Arrow, CSV or JSON Lines.",
                         size_text(size_bytes).text);
    struct buffer text, tree = {0};
    int64_t tree_bytes = 0;
    json_t *plan = NULL;
    struct result *result = NULL;
    enum status status =
        pool_acquire(upload->text.host, size_bytes, label_of(upload), &text, error);
    if (status == STATUS_OK) status = input_read(&body, 0, text.data, size_bytes, error);
    if (status == STATUS_OK)
        status = upload->options.measure_json(text.data, (size_t)size_bytes, &tree_bytes, error);
    if (status == STATUS_OK)
        status = pool_charge(upload->text.host, tree_bytes, label_of(upload), &tree, error);
    if (status == STATUS_OK)
        status = upload->options.parse_json(text.data, (size_t)size_bytes, &plan, error);
    buffer_release(&text);
    if (status == STATUS_OK) status = engine_submit(upload->engine, plan, client, &result, error);
    if (status == STATUS_OK) status = write_result(upload, result, error);
    json_decref(plan);
    buffer_release(&tree);
    return status;
}

// Gives the body's first bytes, after unpacking it: twice, if a packed file was sent packed.
static enum status read_start(struct upload *upload, char *start, size_t room_bytes,
                              int64_t *size_bytes, struct error *error) {
    struct unpacking unpacking = {upload->text.host, upload->text.owner, &upload->watch,
                                  .limit_bytes = upload->options.limit_bytes ?: INT64_MAX};
    for (int layers = 0;; layers++) {
        struct input_file body = spool_as_input(&upload->body, "The body");
        *size_bytes = LESSER(body.stamp.size_bytes, (int64_t)room_bytes - 1);
        start[*size_bytes] = '\0';
        enum status status = input_read(&body, 0, start, *size_bytes, error);
        if (status != STATUS_OK || layers == 2 || !unpack_is_needed(start, *size_bytes))
            return status;
        struct spool made;
        status = spool_open(upload->body.store, &made, error);
        if (status == STATUS_OK) status = rewrite_unpacked(&body, unpacking, &made, error);
        if (replace_body(upload, &made, status) != STATUS_OK) return status;
    }
}

// Whether an object's first key is one of a plan's.
static bool looks_like_plan(const char *start) {
    const char *key = strchr(start, '"');
    static const char *const keys[] = {"\"from\"",  "\"sql\"",    "\"with\"",   "\"outputs\"",
                                       "\"steps\"", "\"params\"", "\"options\""};
    for (size_t i = 0; key && i < COUNT_OF(keys); i++)
        if (!strncmp(key, keys[i], strlen(keys[i]))) return true;
    return false;
}

// As Excel's "Unicode text" and PowerShell's output start. UTF-32's mark goes on with zeros.
static bool has_utf16_mark(const char *start, int64_t size_bytes) {
    return size_bytes >= 4 && (!memcmp(start, "\xFF\xFE", 2) || !memcmp(start, "\xFE\xFF", 2)) &&
           (start[2] || start[3]);
}

// Leaves a Parquet or Arrow file as the body. *is_ours says whether it was made here.
static enum status convert(struct upload *upload, struct change *change, struct client client,
                           bool *is_ours, struct error *error) {
    char start[256];
    int64_t size_bytes;
    if (read_start(upload, start, sizeof start, &size_bytes, error) != STATUS_OK)
        return error->status;
    *is_ours = format_of(start, size_bytes) == FORMAT_UNKNOWN;
    if (!*is_ours) return STATUS_OK;
    const char *advice = format_advice(start);
    if (advice) return error_set(error, STATUS_INVALID_FILE, "The body %s", advice);
    if (!upload->charset && has_utf16_mark(start, size_bytes)) upload->charset = "utf-16";
    if (upload->called) return convert_text(upload, upload->called, change, error);

    struct input_file body = spool_as_input(&upload->body, "The body");
    enum json_content content;
    if (textfile_json_content(&body, &content, error) != STATUS_OK) return error->status;
    if (content == JSON_HOLDS_ONE_OBJECT && (!upload->is_called_json || looks_like_plan(start)))
        return run_plan(upload, client, error);
    if (content == JSON_HOLDS_ROWS || upload->is_called_json)
        return convert_text(upload, TEXT_JSON, change, error);
    if (json_object_get(upload->text.parameters, "types"))
        return convert_text(upload, TEXT_CSV, change, error);
    return error_set(
        error, STATUS_INVALID_FILE,
        "The body is %s. For CSV, send \"Content-Type: text/csv\" or end the name in .csv.",
        size_bytes ? "not Parquet, Arrow IPC, JSON rows or a plan" : "empty");
}

// A query that spells the name as the older table does would go on reading that one.
static void warn_of_twin(struct upload *upload, const char *twin) {
    if (!upload->detected) upload->detected = json_object();
    if (!json_object_get(upload->detected, "warnings"))
        json_object_set_new(upload->detected, "warnings", json_array());
    json_array_append_new(
        json_object_get(upload->detected, "warnings"),
        json_sprintf(
            "\"%s\" differs only in letter case, and was not replaced. Delete one of the two.",
            twin));
}

enum status upload_commit(struct upload *upload, struct client client, json_t **out,
                          struct error *error) {
    struct change change = {0};
    bool is_repeated = false;
    upload->watch = (struct watch){.client_left = client.left, .client = client.context};
    *out = NULL;
    struct new_rows rows = {.spool = &upload->body,
                            .append = upload->options.append,
                            .key = {upload->options.idempotency_key, 0}};
    enum status status = intake_finish(upload->intake, &rows.key.checksum, error);
    intake_close(upload->intake);
    upload->intake = NULL;
    upload->text.head_start = upload->head_start = early_survey_finish(upload->survey);
    upload->survey = NULL;
    if (status == STATUS_OK)
        status = change_begin(upload->engine->catalog, upload->options.name, kind_of(upload),
                              &upload->watch, &change, error);
    if (status == STATUS_OK) status = change_has_key(&change, rows.key, &is_repeated, error);
    if (status == STATUS_OK && !is_repeated) {
        const char *older =
            catalog_resolve(upload->engine->catalog, &upload->arena, upload->options.name).name;
        status = convert(upload, &change, client, &rows.is_ours, error);
        if (status == STATUS_OK) status = change_write_rows(&change, &rows, error);
        if (strcmp(older, upload->options.name) != 0) warn_of_twin(upload, older);
    }
    if (status == STATUS_OK) status = change_describe(&change, out, error);
    if (status == STATUS_OK && upload->detected)
        json_object_set(*out, "detected", upload->detected);
    change_end(&change);
    // Before the reply, so that a client that hears of a failure finds the disk's room free again.
    spool_close(&upload->body);
    return status;
}

void upload_close(struct upload *upload) {
    if (!upload) return;
    textfile_close(upload->head_start ?: early_survey_finish(upload->survey));
    intake_close(upload->intake);
    spool_close(&upload->body);
    json_decref(upload->detected);
    json_decref(upload->options.parameters);
    arena_release(&upload->arena);
    free(upload);
}
