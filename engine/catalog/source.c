#include "engine/catalog/source.h"

#include "engine/base/text.h"
#include "engine/formats/checksum.h"

#include <stdlib.h>
#include <unistd.h>

uint64_t source_fingerprint(const struct input_file *file) {
    return checksum_bytes(&file->stamp, sizeof file->stamp, checksum_string(file->path, 0));
}

static enum status open_reader(struct source *source, struct error *error) {
    struct pool *host = source->readers->host;
    enum status status = STATUS_OK;
    if (source->seal.has_checksum)
        status = seal_load(source->store, source->seal, host,
                           (struct label){source->owner, "files", "checksums"}, &source->file,
                           &source->checksums, error);
    if (status == STATUS_OK)
        status = reader_open(&source->file, host, source->owner, &source->reader, error);
    if (status != STATUS_OK) buffer_release(&source->checksums);
    return status;
}

enum status source_borrow_reader(struct source *source, struct error *error) {
    reader_cache_pin(source->readers, source);
    pthread_mutex_lock(&source->opening);
    enum status status = source->reader ? STATUS_OK : open_reader(source, error);
    pthread_mutex_unlock(&source->opening);
    if (status != STATUS_OK) source_return_reader(source);
    return status;
}

void source_return_reader(struct source *source) { reader_cache_unpin(source->readers, source); }

static struct source *source_new(const struct input_file *file, struct reader_cache *readers,
                                 const char *table) {
    struct text owner = {0};
    text_print(&owner, "table %s", table);
    struct source *source = heap_allocate(sizeof *source);
    source->file = (struct input_file){heap_string(file->path),
                                       heap_string(file->title),
                                       .stamp = file->stamp,
                                       .keeps_bytes = file->keeps_bytes,
                                       .ignores_meanings = file->ignores_meanings,
                                       .bucket = file->bucket};
    source->owner = owner.data;
    source->fingerprint = source_fingerprint(file);
    source->references = 1;
    source->readers = readers;
    pthread_mutex_init(&source->opening, NULL);
    return source;
}

// Takes `source`.
static enum status read_contents(struct source *source, struct source **out, struct error *error) {
    *out = NULL;
    if (source_borrow_reader(source, error) != STATUS_OK) {
        source_release(source);
        return error->status;
    }
    struct reader_contents contents = reader_get_contents(source->reader);
    struct row_group *groups = heap_allocate((size_t)(contents.group_count + 1) * sizeof *groups);
    for (int i = 0; i < contents.group_count; i++) groups[i] = contents.groups[i];
    source->metadata_bytes = reader_metadata_bytes(source->reader) + source->checksums.size_bytes;
    source->row = reader_cache_share(source->readers, contents.row);
    source->contents = (struct reader_contents){source->row->type, groups, contents.group_count};
    source_return_reader(source);
    *out = source;
    return STATUS_OK;
}

enum status source_open(const struct input_file *file, struct reader_cache *readers,
                        const char *table, struct source **out, struct error *error) {
    return read_contents(source_new(file, readers, table), out, error);
}

enum status source_open_path(const char *path, const char *title, struct reader_cache *readers,
                             const char *table, struct source **out, struct error *error) {
    struct input_file file = {path, .title = title};
    *out = NULL;
    if (input_stamp_ours(&file, error) != STATUS_OK) return error->status;
    return source_open(&file, readers, table, out, error);
}

enum status source_open_stored(const struct store *store, struct seal seal, const char *title,
                               struct reader_cache *readers, const char *table, struct source **out,
                               struct error *error) {
    struct arena arena = {0};
    struct input_file file = {store_path(&arena, store, "files", seal.name), .title = title,
                              .keeps_bytes = !seal.has_logical_types,
                              .ignores_meanings = !seal.has_meanings};
    enum status status = seal.has_checksum ? STATUS_OK : input_stamp_ours(&file, error);
    *out = NULL;
    if (status == STATUS_OK) {
        struct source *source = source_new(&file, readers, table);
        source->store = store;
        source->seal = seal;
        source->seal.name = strrchr(source->file.path, '/') + 1;
        if (seal.has_checksum) source->fingerprint = checksum_string(seal.name, seal.checksum);
        status = read_contents(source, out, error);
    }
    arena_release(&arena);
    return status;
}

void source_take_spool(struct source *source, struct spool *memory) {
    source->memory = *memory;
    source->memory.label.owner = source->owner;
    buffer_relabel(&source->memory.charge, source->memory.label);
    *memory = (struct spool){0};
}

void source_retitle(struct source *source, const char *title) {
    free((char *)source->file.title);
    source->file.title = heap_string(title);
}

struct source *source_retain(struct source *source) {
    source->references++;
    return source;
}

void source_release(struct source *source) {
    if (!source || --source->references) return;
    reader_cache_pin(source->readers, source);
    reader_close(source->reader);
    buffer_release(&source->checksums);
    reader_cache_unshare(source->readers, source->row);
    spool_close(&source->memory);
    if (source->is_doomed && source->store) store_delete_file(source->store, source->seal.name);
    if (source->is_doomed && !source->store) unlink(source->file.path);
    pthread_mutex_destroy(&source->opening);
    free((void *)source->contents.groups);
    free((char *)source->file.path);
    free((char *)source->file.title);
    free(source->owner);
    free(source);
}

int64_t source_rows(const struct source *source) {
    int64_t rows = 0;
    for (int i = 0; i < source->contents.group_count; i++) rows += source->contents.groups[i].rows;
    return rows;
}
