// How the store knows that a file of files/ is as it was written. Each block has a checksum, and
// the manifest has the file's size and a checksum of those. A large file's own are kept in
// checksums/, so that reading one column need not read all; if they are lost they are worked out
// again. Any thread may call.
#pragma once

#include "engine/catalog/store/store.h"

// What a manifest says of a file.
struct seal {
    const char *name;
    bool has_checksum; // format 1 has neither it nor the size
    int64_t size_bytes;
    uint64_t checksum;
    bool has_logical_types; // or else Parquet's UUID and INTERVAL are read as bytes
    bool has_meanings;      // or else what other writers mark as JSON or UUID is a plain type
};

// Borrows from `record`, an element of a manifest's list of files.
struct seal seal_of(const json_t *record);
json_t *checksum_json(uint64_t checksum);

// Reads the file through, and makes its record.
MUST_CHECK enum status seal_make(const struct store *store, const char *name,
                                 struct workers *workers, json_t **record, struct error *error);
// Makes reads of `file`, which has its path and title, checked. *checksums must outlive them, and
// is the caller's to release even on failure.
MUST_CHECK enum status seal_load(const struct store *store, struct seal seal, struct pool *host,
                                 struct label label, struct input_file *file,
                                 struct buffer *checksums, struct error *error);
