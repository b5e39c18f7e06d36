// The objects below s3://bucket/prefix, through Apache Arrow's file system, with the settings of
// the usual AWS variables. Any thread may call. An error never repeats what the service said, since
// that can hold a credential.
#pragma once

#include "engine/base/arena.h"
#include "engine/base/watch.h"
#include "engine/base/workers.h"
#include "engine/formats/read_file.h"
#include "engine/memory/pool.h"

bool bucket_is_named(const char *place);
// At most once in a process. `host` must outlive it.
MUST_CHECK enum status bucket_open(const char *url, struct pool *host, struct bucket **out,
                                   struct error *error);
// NULL is fine.
void bucket_close(struct bucket *bucket);

struct bucket_entry {
    const char *relative; // below the prefix; that of a folder ends in a slash
    const char *url;      // the path for an input_file
    struct file_stamp stamp;
};

enum bucket_listing {
    BUCKET_TOP, // the objects and folders right below the prefix, without their stamps
    // All objects below `relative` if it ends in a slash, or else that one as BUCKET_TOP last saw
    // it.
    BUCKET_TABLE,
};

// The entries lie in the arena, in no order. A prefix without any object is NOT_FOUND.
MUST_CHECK enum status bucket_list(struct bucket *bucket, enum bucket_listing listing,
                                   const char *relative, const struct watch *watch,
                                   struct arena *arena, struct bucket_entry **out, int *count,
                                   struct error *error);

// Starts a BUCKET_TABLE listing that is about to be asked for.
void bucket_list_ahead(struct bucket *bucket, const char *relative);

// As input_read. Outside prefetch_run it costs two requests, one after the other.
MUST_CHECK enum status bucket_read(const struct input_file *file, int64_t offset, void *out,
                                   int64_t size_bytes, struct error *error);

// Bytes that some tasks are about to read. They are fetched in the order in which they were added,
// many at a time, in a bounded share of the host's budget. Each is let go once it has been read.
// One thread at a time.
struct prefetch;

struct prefetch *prefetch_open(struct bucket *bucket, const struct watch *watch);
// With no bytes, the object is only checked.
void prefetch_add(struct prefetch *prefetch, const struct input_file *file, int64_t offset,
                  int64_t size_bytes);
// Spares the check of an object that the tasks read with a single request, and without failing.
// Those bytes are all of one version, but that may be a later one than the stamp's.
void prefetch_trust_single_requests(struct prefetch *prefetch);
// As workers_run, once. Here and below the prefetch may be NULL.
MUST_CHECK enum status prefetch_run(struct prefetch *prefetch, struct workers *workers,
                                    int64_t count, task_function *task, void *context,
                                    struct error *error);
// Frees a prefetch that has run. Returns `status`, which is that of the work so far, unless an
// object changed under the tasks. So their work must not be seen before this returns OK.
MUST_CHECK enum status prefetch_end(struct prefetch *prefetch, enum status status,
                                    struct error *error);
