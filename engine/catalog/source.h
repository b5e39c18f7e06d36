// A Parquet or Arrow file, shared by the versions of a table that hold it. Its columns and row
// groups are always known. Its reader, which holds all the rest of its metadata, is closed when
// memory is short and opened again when needed. Any thread may call.
#pragma once

#include "engine/catalog/cache/reader_cache.h"
#include "engine/catalog/store/seal.h"
#include "engine/formats/arrow/read_bridge.h"

#include <stdatomic.h>

struct source {
    struct input_file file;
    struct reader_contents contents;
    struct shared_row *row; // holds contents.row
    int64_t metadata_bytes; // that its reader holds
    char *owner;
    // Of the file that the rows came from, which may be a text file that `file` was converted from.
    uint64_t fingerprint;
    const struct store *store; // if it is one of files/,
    struct seal seal;          // and what its manifest says of it
    struct spool memory;       // that holds the file, if no disk does
    atomic_bool is_doomed;     // the last release deletes the file
    atomic_int references;
    atomic_bool is_confirmed; // of an object: its footer is known to be that of the stamped version

    struct reader_cache *readers;
    pthread_mutex_t opening; // of the next two, while anybody has borrowed them
    struct reader *reader;
    struct buffer checksums;
    // Under the reader cache's lock.
    int borrowers;
    int64_t idle_bytes; // 0 unless it is listed
    TAILQ_ENTRY(source) idle_link;
};

uint64_t source_fingerprint(const struct input_file *file);

// Copies `file`. `table` is the name that its memory is listed under.
MUST_CHECK enum status source_open(const struct input_file *file, struct reader_cache *readers,
                                   const char *table, struct source **out, struct error *error);
// The same for a temporary file of ours, as it is now.
MUST_CHECK enum status source_open_path(const char *path, const char *title,
                                        struct reader_cache *readers, const char *table,
                                        struct source **out, struct error *error);
MUST_CHECK enum status source_open_stored(const struct store *store, struct seal seal,
                                          const char *title, struct reader_cache *readers,
                                          const char *table, struct source **out,
                                          struct error *error);
// These two only while no other thread has it. The first leaves *memory zeroed.
void source_take_spool(struct source *source, struct spool *memory);
void source_retitle(struct source *source, const char *title);
struct source *source_retain(struct source *source);
// NULL is fine.
void source_release(struct source *source);
int64_t source_rows(const struct source *source);

// Keeps source->reader open until source_return_reader, which is owed only on success.
MUST_CHECK enum status source_borrow_reader(struct source *source, struct error *error);
void source_return_reader(struct source *source);
