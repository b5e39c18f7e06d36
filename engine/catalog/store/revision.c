#include "engine/catalog/store/revision.h"

#include "engine/base/log.h"
#include "engine/catalog/store/rewrite.h"

#include <unistd.h>

struct revision revision_open(struct change *change, const struct table_state *old) {
    const json_t *before = change->entry->definition;
    json_t *keys = old ? json_copy(json_object_get(before, "keys")) : json_object();
    json_t *key_files = old ? json_copy(json_object_get(before, "key_files")) : json_array();
    if (!old) keys_forget(change->entry);
    return (struct revision){
        change, old, .added = json_array(),
        .manifest = json_pack("{s[] so so}", "files", "keys", keys, "key_files", key_files)};
}

void revision_keep(struct revision *revision, int member) {
    const json_t *before = json_object_get(revision->change->entry->definition, "files");
    json_array_append(json_object_get(revision->manifest, "files"),
                      json_array_get(before, (size_t)member));
    ARENA_PUSH(&revision->arena, revision->sources, revision->source_count) =
        source_retain(revision->old->members[member].source);
}

enum status revision_take_file(struct revision *revision, struct spool *spool,
                               const char *extension, json_t *records, struct error *error) {
    struct catalog *catalog = revision->change->catalog;
    json_t *record = NULL;
    enum status status = spool_place(spool, extension, error);
    if (status == STATUS_OK)
        status =
            seal_make(&catalog->store, spool->name, catalog->column_cache.workers, &record, error);
    if (status != STATUS_OK) return status;
    json_array_append_new(records, record);
    json_array_append_new(revision->added, json_string(spool->name));
    spool->is_kept = true;
    return STATUS_OK;
}

static const char *extension_for(const struct spool *spool) {
    char magic[FORMAT_MAGIC_BYTES] = {0};
    (void)!pread(spool->descriptor, magic, sizeof magic, 0);
    enum file_format format = format_of(magic, sizeof magic);
    return format == FORMAT_PARQUET      ? ".parquet"
           : format == FORMAT_ARROW_FILE ? ".arrow"
                                         : ".arrows";
}

// Whether every value of a new file can be read, as one of the table's.
static enum status check_rows(const struct revision *revision, struct source *source, bool is_ours,
                              struct error *error) {
    const struct change *change = revision->change;
    if (!source->contents.row->field_count)
        return error_set(error, STATUS_INVALID_FILE,
                         "The body has no columns, and a table needs one.");
    bool is_first = revision->source_count == 1; // which gives the columns
    struct table *trial = NULL;
    struct table_recipe recipe = {change->entry->name, &source, .count = 1, .rule = SCHEMA_KEEP,
                                  .row = is_first || !revision->old ? NULL : revision->old->row};
    enum status status = table_open(&change->catalog->column_cache, &recipe, &trial, error);
    if (status == STATUS_OK && (!is_ours || table_state_of(trial)->members[0].columns ||
                                type_has_meaning(source->contents.row)))
        status = table_verify(trial, change->watch, error);
    table_release(trial);
    return status;
}

// A table that was made before some of the files' types were understood holds them as plainer ones,
// so its new files are read as its first is.
static void note_reading(const struct revision *revision, json_t *record) {
    const json_t *before = json_object_get(revision->change->entry->definition, "files");
    struct seal first = seal_of(json_array_get(before, 0));
    if (!revision->old || first.has_logical_types)
        json_object_set_new(record, "logical_types", json_true());
    if (!revision->old || first.has_meanings) json_object_set_new(record, "meanings", json_true());
}

enum status revision_add(struct revision *revision, struct spool *spool, bool is_ours,
                         struct error *error) {
    struct catalog *catalog = revision->change->catalog;
    const char *table = revision->change->entry->name;
    json_t *files = json_object_get(revision->manifest, "files");
    if (revision_take_file(revision, spool, extension_for(spool), files, error) != STATUS_OK)
        return error->status;
    json_t *record = json_array_get(files, json_array_size(files) - 1);
    note_reading(revision, record);
    struct seal seal = seal_of(record);
    struct source *source;
    if (source_open_stored(&catalog->store, seal, "The body", &catalog->column_cache.readers, table,
                           &source, error) != STATUS_OK)
        return error->status;
    ARENA_PUSH(&revision->arena, revision->sources, revision->source_count) = source;
    enum status status = check_rows(revision, source, is_ours, error);
    source_retitle(source, stored_title(&revision->arena, table, seal.name));
    return status == STATUS_OK ? spool_sync(spool, error) : status;
}

enum status revision_commit(struct revision *revision, struct append_key key, struct error *error) {
    struct change *change = revision->change;
    const struct table_state *old = revision->old;
    struct table *table = NULL;
    struct table_recipe recipe = {change->entry->name, revision->sources,
                                  .count = revision->source_count, .rule = SCHEMA_KEEP,
                                  .earlier = old};
    enum status status = table_open(&change->catalog->column_cache, &recipe, &table, error);
    if (status == STATUS_OK && old && !revision->may_gain_types &&
        !type_same(old->row, table_state_of(table)->row))
        status = error_set(error, STATUS_INTERNAL, "The table's types would change.");
    if (status == STATUS_OK && key.text) status = keys_add(revision, key, error);
    if (status == STATUS_OK && json_array_size(revision->added) &&
        !file_sync_folder(store_path(&revision->arena, &change->catalog->store, "files", NULL)))
        status = store_write_error(error);
    if (status == STATUS_OK) {
        enum outcome outcome = change_commit(change, revision->manifest, table, false, error);
        if (outcome != OUTCOME_OLD) json_array_clear(revision->added);
        if (outcome >= OUTCOME_NEW_FOR_NOW && key.text) keys_remember(change->entry, key);
        status = outcome_status(outcome, error);
    }
    table_release(table);
    return status;
}

void revision_close(struct revision *revision) {
    size_t index;
    const json_t *name;
    for (int i = 0; i < revision->source_count; i++) source_release(revision->sources[i]);
    json_array_foreach(revision->added, index, name)
        store_delete_file(&revision->change->catalog->store, json_string_value(name));
    json_decref(revision->added);
    json_decref(revision->manifest);
    arena_release(&revision->arena);
}

// Commits the first `kept` files of the table, and then the new one.
static enum status commit_rows(struct change *change, const struct new_rows *rows,
                               const struct table_state *old, int kept, struct error *error) {
    struct revision revision = revision_open(change, old);
    revision.may_gain_types = rows->append;
    for (int i = 0; i < kept; i++) revision_keep(&revision, i);
    enum status status = revision_add(&revision, rows->spool, rows->is_ours, error);
    if (status == STATUS_OK) status = revision_commit(&revision, rows->key, error);
    revision_close(&revision);
    return status;
}

void revision_merge_small_files(struct change *change) {
    struct table_state *table = table_state_of(change->entry->table);
    int kept = rewrite_first_member(table);
    if (kept == table->member_count) return;
    struct error error = {0};
    struct spool spool;
    enum status status = spool_open(&change->catalog->store, &spool, &error);
    if (status == STATUS_OK) status = rewrite_members(table, kept, &spool, &error);
    if (status == STATUS_OK)
        status = commit_rows(change, &(struct new_rows){.spool = &spool, .is_ours = true}, table,
                             kept, &error);
    if (status != STATUS_OK)
        log_line("the small files of table %s were not merged: %s", change->entry->name,
                 error.detail);
    spool_close(&spool);
    error_release(&error);
}

enum status change_write_rows(struct change *change, const struct new_rows *rows,
                              struct error *error) {
    if (!rows->append) return commit_rows(change, rows, NULL, 0, error);
    struct table *table;
    enum status status = change_table(change, &table, error);
    if (status != STATUS_OK) return status;
    status = commit_rows(change, rows, table_state_of(table), table_state_of(table)->member_count,
                         error);
    if (status == STATUS_OK) revision_merge_small_files(change);
    return status;
}
