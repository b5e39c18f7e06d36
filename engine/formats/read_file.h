// A file that is read as it was when first seen, or not at all. It holds no descriptor between
// reads, so a table may have any number of them. Any thread may call.
#pragma once

#include "engine/base/file.h"

// The strings are borrowed.
struct input_file {
    const char *path;
    const char *title; // how messages begin: "The file trips/a.parquet", "The body"
    struct file_stamp stamp;
    // Bytes that were read ahead, if any. Reads that lie within them do not open the file.
    const char *ahead;
    int64_t ahead_offset, ahead_bytes;
    // Of each block, if they are known. Every read is then checked against them, and of the stamp
    // only the size is used.
    const uint64_t *checksums;
    bool is_growing; // we only add to it, so all but the size of its stamp may change
    // For the tables of earlier versions:
    bool keeps_bytes;      // Parquet's UUID and INTERVAL are binary
    bool ignores_meanings; // only our own mark makes a column JSON or a UUID
    struct bucket *bucket; // if `path` is the URL of an object there
};

enum { CHECKED_BLOCK_BYTES = 16 << 10 }; // the store's format depends on it

// Sets the stamp of a file that only this program writes.
MUST_CHECK enum status input_stamp_ours(struct input_file *file, struct error *error);
// CONFLICT once the file has changed; INVALID_FILE if the bytes lie outside it or cannot be read.
MUST_CHECK enum status input_read(const struct input_file *file, int64_t offset, void *out,
                                  int64_t size_bytes, struct error *error);

// Takes the next piece of a file that is being made.
typedef enum status byte_writer(void *context, const void *data, size_t size_bytes,
                                struct error *error);

enum file_format { FORMAT_UNKNOWN, FORMAT_PARQUET, FORMAT_ARROW_FILE, FORMAT_ARROW_STREAM };
enum { FORMAT_MAGIC_BYTES = 8 };

// Knows a format by a file's first bytes.
enum file_format format_of(const void *start, int64_t size_bytes);
// For a file that starts as a kind that is often tried but cannot be read: what it is and what to
// do, from "is" on. Else NULL. `start` is a string.
const char *format_advice(const char *start);

// Where a known extension starts in `name`, or NULL. That of a text file takes in a codec's, as in
// ".csv.gz".
const char *extension_of(const char *name);

enum text_format { TEXT_NONE, TEXT_CSV, TEXT_JSON };
// `extension` is from extension_of, or NULL.
enum text_format extension_text_format(const char *extension);
bool extension_is_parquet(const char *extension);
// Whether it is .json, which documents of every sort have.
bool extension_may_describe(const char *extension);
