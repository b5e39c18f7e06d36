// The CSV and JSON files of a table in the data folder, and Arrow files in a bucket. They are
// converted or copied into the store's scratch space, or into memory if its disk is full.
#include "engine/catalog/catalog_state.h"

#include "engine/catalog/store/rewrite.h"
#include "engine/formats/arrow/unpack.h"
#include "engine/formats/checksum.h"
#include "engine/formats/read_names.h"
#include "engine/formats/s3/bucket.h"

#include <unistd.h>

enum { MOST_WARNINGS = 1000 };

struct text_member {
    struct input_file input; // of the plain text
    bool is_unpacked;        // so `input` is a file in scratch/, or
    struct spool memory;     // this
    struct textfile *text;
    const char *omission; // why it is left out
};

struct data_conversion {
    struct catalog_walk *walk;
    const char *name;
    struct textfile_options options;
    struct source **sources;
    struct text_member *members; // for each of the walk's files
    bool has_other_kinds;        // than .json
    pthread_mutex_t lock;        // of the walk's arena
};

static enum status open_spool(struct data_conversion *conversion, bool in_memory, struct spool *out,
                              struct error *error) {
    struct catalog *catalog = conversion->walk->catalog;
    struct label label = {conversion->options.owner, "text", "converted"};
    return in_memory ? spool_open_memory(catalog->column_cache.host, label, out, error)
                     : spool_open(&catalog->store, out, error);
}

// Makes a plain, local copy. On disk it keeps no descriptor, as a table may have any number.
static enum status unpack_member(struct data_conversion *conversion, struct text_member *member,
                                 bool in_memory, struct error *error) {
    struct catalog *catalog = conversion->walk->catalog;
    struct unpacking unpacking = {catalog->column_cache.host, conversion->options.owner,
                                  conversion->walk->watch,
                                  .limit_bytes = catalog->unpacked_limit_bytes};
    struct spool spool;
    enum status status = open_spool(conversion, in_memory, &spool, error);
    if (status == STATUS_OK) status = rewrite_unpacked(&member->input, unpacking, &spool, error);
    if (status == STATUS_OK) {
        member->input = spool_as_input(&spool, member->input.title);
        pthread_mutex_lock(&conversion->lock);
        member->input.path = arena_print(&conversion->walk->arena, "%s", spool.path);
        pthread_mutex_unlock(&conversion->lock);
        member->is_unpacked = spool.is_kept = true;
    }
    if (status == STATUS_OK && in_memory)
        member->memory = spool;
    else
        spool_close(&spool);
    return status;
}

static void close_member(struct text_member *member) {
    textfile_close(member->text);
    if (member->is_unpacked && !member->memory.path) unlink(member->input.path);
    spool_close(&member->memory);
    *member = (struct text_member){0};
}

// Writers leave an empty file for a part without rows, and .json files that describe the others.
static enum status judge_member(struct data_conversion *conversion, const struct data_file *file,
                                struct text_member *member, struct error *error) {
    if (conversion->walk->count > 1 && !member->input.stamp.size_bytes)
        member->omission = "it is empty";
    if (member->omission || !conversion->has_other_kinds || !file->may_describe) return STATUS_OK;
    enum json_content content;
    enum status status = textfile_json_content(&member->input, &content, error);
    if (content != JSON_HOLDS_ROWS)
        member->omission = "it holds neither an array of objects nor several objects";
    return status;
}

static enum status fetch_member(void *context, int64_t index, struct error *error) {
    struct data_conversion *conversion = context;
    const struct data_file *file = &conversion->walk->files[index];
    struct text_member *member = &conversion->members[index];
    if (conversion->sources[index]) return STATUS_OK;
    member->input = file->input;
    char start[FORMAT_MAGIC_BYTES];
    int64_t size_bytes =
        file->needs_copy ? 0 : LESSER(FORMAT_MAGIC_BYTES, file->input.stamp.size_bytes);
    enum status status = input_read(&file->input, 0, start, size_bytes, error);
    if (status == STATUS_OK && (file->needs_copy || unpack_is_needed(start, size_bytes)))
        status = unpack_member(conversion, member, false, error);
    if (status != STATUS_DISK_FULL) return status;
    error_release(error);
    return unpack_member(conversion, member, true, error);
}

static enum status fetch_members(struct data_conversion *conversion, struct error *error) {
    struct catalog_walk *walk = conversion->walk;
    struct bucket *bucket = walk->catalog->data.bucket;
    struct prefetch *prefetch = bucket ? prefetch_open(bucket, walk->watch) : NULL;
    for (int i = 0; prefetch && i < walk->count; i++)
        if (!conversion->sources[i])
            prefetch_add(prefetch, &walk->files[i].input, 0, walk->files[i].input.stamp.size_bytes);
    enum status status = prefetch_run(prefetch, walk->catalog->column_cache.workers, walk->count,
                                      fetch_member, conversion, error);
    return prefetch_end(prefetch, status, error);
}

// Hands the copy of an Arrow file over to its source.
static enum status open_copy(struct data_conversion *conversion, int64_t index,
                             struct error *error) {
    struct text_member *member = &conversion->members[index];
    struct source **source = &conversion->sources[index];
    if (source_open(&member->input, &conversion->walk->catalog->column_cache.readers,
                    conversion->name, source, error) != STATUS_OK)
        return error->status;
    (*source)->fingerprint = source_fingerprint(&conversion->walk->files[index].input);
    (*source)->is_doomed = !member->memory.path;
    if (member->memory.path) source_take_spool(*source, &member->memory);
    member->is_unpacked = false;
    return STATUS_OK;
}

static enum status survey_member(void *context, int64_t index, struct error *error) {
    struct data_conversion *conversion = context;
    const struct data_file *file = &conversion->walk->files[index];
    struct text_member *member = &conversion->members[index];
    if (conversion->sources[index]) return STATUS_OK;
    if (!file->text_format) return open_copy(conversion, index, error);
    enum status status = judge_member(conversion, file, member, error);
    if (status != STATUS_OK || member->omission) return status;
    return textfile_open(&member->input, file->text_format, &conversion->options, &member->text,
                         error);
}

static enum status convert_member(struct data_conversion *conversion, struct text_member *member,
                                  const struct type *row, bool in_memory, struct source **out,
                                  struct error *error) {
    struct column_cache *column_cache = &conversion->walk->catalog->column_cache;
    struct spool spool;
    enum status status = open_spool(conversion, in_memory, &spool, error);
    if (status == STATUS_OK)
        status = rewrite_text(member->text, row, &conversion->options, &spool, error);
    if (status == STATUS_OK)
        status = source_open_path(spool.path, member->input.title, &column_cache->readers,
                                  conversion->name, out, error);
    if (status == STATUS_OK) {
        (*out)->is_doomed = spool.is_kept = !in_memory;
        if (in_memory) source_take_spool(*out, &spool);
    }
    spool_close(&spool);
    return status;
}

// Takes `warning`.
static void add_warning(json_t *warnings, json_t *warning) {
    if (json_array_size(warnings) < MOST_WARNINGS) json_array_append(warnings, warning);
    json_decref(warning);
}

// The first file's dialect stands for the table's. Each file's warnings go under its name.
static void note_member(const struct data_conversion *conversion, const struct text_member *member,
                        json_t **detected, json_t *warnings) {
    const char *title = name_repair(&conversion->walk->arena, member->input.title);
    if (member->omission)
        add_warning(warnings, json_sprintf("%s is left out, because %s.", title, member->omission));
    if (member->omission) return;
    json_t *own = textfile_detected(member->text), *said = json_object_get(own, "warnings");
    for (size_t i = 0; i < json_array_size(said); i++) {
        json_t *warning = json_array_get(said, i);
        add_warning(warnings, conversion->walk->count == 1
                                  ? json_incref(warning)
                                  : json_sprintf("%s: %s", title, json_string_value(warning)));
    }
    if (!*detected) *detected = json_incref(own);
    json_decref(own);
}

// Returns a fingerprint of them all, since each one's values now depend on the others.
static uint64_t pool_members(struct data_conversion *conversion) {
    struct catalog_walk *walk = conversion->walk;
    struct textfile **texts = ARENA_NEW(&walk->arena, struct textfile *, walk->count);
    uint64_t fingerprint = 0;
    int count = 0;
    for (int i = 0; i < walk->count; i++) {
        if (!conversion->members[i].text) continue;
        texts[count++] = conversion->members[i].text;
        uint64_t own = source_fingerprint(&walk->files[i].input);
        fingerprint = checksum_bytes(&own, sizeof own, fingerprint);
    }
    if (count > 1) textfile_pool(texts, count);
    return fingerprint;
}

// Each file already has a chunk in memory for every thread, so they go one at a time.
static enum status convert_members(struct data_conversion *conversion, json_t **detected,
                                   struct error *error) {
    struct catalog_walk *walk = conversion->walk;
    struct source **sources = conversion->sources;
    uint64_t fingerprint = pool_members(conversion);
    json_t *warnings = json_array();
    enum status status = STATUS_OK;
    for (int i = 0; status == STATUS_OK && i < walk->count; i++) {
        struct text_member *member = &conversion->members[i];
        const struct type *row = NULL;
        if (member->text) status = textfile_settle(member->text, &row, error);
        if (row) status = convert_member(conversion, member, row, false, &sources[i], error);
        if (status == STATUS_DISK_FULL) {
            error_release(error);
            status = convert_member(conversion, member, row, true, &sources[i], error);
        }
        if (status != STATUS_OK || !walk->files[i].text_format) continue;
        if (row) sources[i]->fingerprint = source_fingerprint(&walk->files[i].input) + fingerprint;
        note_member(conversion, member, detected, warnings);
        close_member(member);
    }
    if (json_array_size(warnings) && !*detected) *detected = json_object();
    if (json_array_size(warnings)) json_object_set(*detected, "warnings", warnings);
    json_decref(warnings);
    return status;
}

enum status data_convert_texts(struct catalog_walk *walk, const char *name, struct source **sources,
                               json_t **detected, struct error *error) {
    struct textfile_options options = {.host = walk->catalog->column_cache.host,
                                       .owner = arena_print(&walk->arena, "table %s", name),
                                       .workers = walk->catalog->column_cache.workers,
                                       .watch = walk->watch};
    struct data_conversion conversion = {walk,
                                         name,
                                         options,
                                         sources,
                                         ARENA_NEW(&walk->arena, struct text_member, walk->count),
                                         .lock = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; i < walk->count; i++)
        conversion.has_other_kinds |= !walk->files[i].may_describe;
    enum status status = fetch_members(&conversion, error);
    if (status == STATUS_OK)
        status = workers_run(walk->catalog->column_cache.workers, walk->count, survey_member,
                             &conversion, error);
    if (status == STATUS_OK) status = convert_members(&conversion, detected, error);
    for (int i = 0; i < walk->count; i++) close_member(&conversion.members[i]);
    return status;
}
