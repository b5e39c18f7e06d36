#include "engine/catalog/source.h"

#include "engine/base/text.h"
#include "engine/formats/checksum.h"

#include <stdlib.h>
#include <unistd.h>

uint64_t source_fingerprint(const struct input_file *file) {
    return checksum_bytes(&file->stamp, sizeof file->stamp, checksum_string(file->path, 0));
}

enum status source_open(const struct input_file *file, struct pool *host, const char *table,
                        struct source **out, struct error *error) {
    struct text owner = {0};
    text_print(&owner, "table %s", table);
    struct source *source = heap_allocate(sizeof *source);
    source->file = (struct input_file){heap_string(file->path), heap_string(file->title),
                                       .stamp = file->stamp};
    source->owner = owner.data;
    source->fingerprint = source_fingerprint(file);
    source->references = 1;
    *out = NULL;
    enum status status = reader_open(&source->file, host, source->owner, &source->reader, error);
    if (status != STATUS_OK) {
        source_release(source);
        return status;
    }
    source->contents = reader_get_contents(source->reader);
    *out = source;
    return STATUS_OK;
}

enum status source_open_path(const char *path, const char *title, struct pool *host,
                             const char *table, struct source **out, struct error *error) {
    struct stat status;
    *out = NULL;
    if (stat(path, &status) != 0)
        return error_set(error, STATUS_INVALID_FILE, "%s cannot be read: %m.", title);
    return source_open(&(struct input_file){path, title, .stamp = file_stamp_of(&status)}, host,
                       table, out, error);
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
    reader_close(source->reader);
    spool_close(&source->memory);
    if (source->is_doomed) unlink(source->file.path);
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
