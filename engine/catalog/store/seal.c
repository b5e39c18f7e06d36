#include "engine/catalog/store/seal.h"

#include "engine/formats/checksum.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCKS_A_READ = 16,
    BLOCKS_A_TASK = 256,
    // A smaller file is read through in less time than its checksums take to write.
    KEPT_FROM_BYTES = 1 << 20,
};

struct seal seal_of(const json_t *record) {
    const char *checksum = json_string_value(json_object_get(record, "checksum"));
    return (struct seal){json_string_value(json_object_get(record, "name")),
                         checksum != NULL,
                         json_integer_value(json_object_get(record, "size_bytes")),
                         checksum ? strtoul(checksum, NULL, 16) : 0,
                         json_is_true(json_object_get(record, "logical_types")),
                         json_is_true(json_object_get(record, "meanings"))};
}

json_t *checksum_json(uint64_t checksum) { return json_sprintf("%016lx", checksum); }

static int64_t block_count(int64_t size_bytes) {
    return (size_bytes + CHECKED_BLOCK_BYTES - 1) / CHECKED_BLOCK_BYTES;
}

struct summing {
    struct input_file file;
    uint64_t *checksums;
};

static int64_t task_count(const struct summing *summing) {
    return (block_count(summing->file.stamp.size_bytes) + BLOCKS_A_TASK - 1) / BLOCKS_A_TASK;
}

static int64_t checksums_bytes(const struct summing *summing) {
    return block_count(summing->file.stamp.size_bytes) * (int64_t)sizeof(uint64_t);
}

static uint64_t total_of(const struct summing *summing) {
    return checksum_bytes(summing->checksums, checksums_bytes(summing), 0);
}

static enum status sum_blocks(void *context, int64_t task, struct error *error) {
    const struct summing *summing = context;
    const int64_t block = CHECKED_BLOCK_BYTES, start = task * BLOCKS_A_TASK * block;
    int64_t end = LESSER(start + BLOCKS_A_TASK * block, summing->file.stamp.size_bytes);
    char *bytes = heap_resize(NULL, (size_t)LESSER(BLOCKS_A_READ * block, end - start));
    enum status status = STATUS_OK;
    for (int64_t at = start; status == STATUS_OK && at < end; at += BLOCKS_A_READ * block) {
        int64_t count = LESSER(BLOCKS_A_READ * block, end - at);
        status = input_read(&summing->file, at, bytes, count, error);
        for (int64_t i = 0; status == STATUS_OK && i < count; i += block)
            summing->checksums[(at + i) / block] =
                checksum_bytes(bytes + i, LESSER(block, count - i), 0);
    }
    free(bytes);
    return status;
}

static int open_kept(const struct store *store, const char *name, int flags) {
    struct arena arena = {0};
    int descriptor = open(store_path(&arena, store, "checksums", name), flags | O_CLOEXEC, 0600);
    arena_release(&arena);
    return descriptor;
}

// Neither atomic nor durable, because what is read back is checked.
static void keep(const struct store *store, const char *name, const struct summing *summing) {
    if (summing->file.stamp.size_bytes < KEPT_FROM_BYTES) return;
    int descriptor = open_kept(store, name, O_WRONLY | O_CREAT | O_TRUNC);
    if (descriptor < 0) return;
    (void)!file_write(descriptor, summing->checksums, checksums_bytes(summing));
    close(descriptor);
}

static bool read_kept(const struct store *store, struct seal seal, const struct summing *summing) {
    if (seal.size_bytes < KEPT_FROM_BYTES) return false;
    int descriptor = open_kept(store, seal.name, O_RDONLY);
    if (descriptor < 0) return false;
    bool is_read = file_read(descriptor, 0, summing->checksums, checksums_bytes(summing));
    close(descriptor);
    return is_read && total_of(summing) == seal.checksum;
}

enum status seal_make(const struct store *store, const char *name, struct workers *workers,
                      json_t **record, struct error *error) {
    struct arena arena = {0};
    struct summing summing = {
        .file = {store_path(&arena, store, "files", name),
                 .title = arena_print(&arena, "The store's file files/%s", name)}};
    enum status status = input_stamp_ours(&summing.file, error);
    summing.checksums = arena_allocate(&arena, (size_t)checksums_bytes(&summing));
    if (status == STATUS_OK)
        status = workers_run(workers, task_count(&summing), sum_blocks, &summing, error);
    if (status == STATUS_OK) {
        keep(store, name, &summing);
        *record = json_pack("{ss sI so}", "name", name, "size_bytes",
                            (json_int_t)summing.file.stamp.size_bytes, "checksum",
                            checksum_json(total_of(&summing)));
    }
    arena_release(&arena);
    return status;
}

static enum status sum_again(const struct store *store, struct seal seal, struct summing *summing,
                             struct error *error) {
    for (int64_t i = 0; i < task_count(summing); i++)
        if (sum_blocks(summing, i, error) != STATUS_OK) return error->status;
    if (total_of(summing) != seal.checksum)
        return error_set(error, STATUS_INVALID_FILE,
                         "%s is damaged: its checksum is wrong. Restore it, or replace the table.",
                         summing->file.title);
    keep(store, seal.name, summing);
    return STATUS_OK;
}

enum status seal_load(const struct store *store, struct seal seal, struct pool *host,
                      struct label label, struct input_file *file, struct buffer *checksums,
                      struct error *error) {
    struct summing summing = {.file = {file->path, .title = file->title}};
    if (input_stamp_ours(&summing.file, error) != STATUS_OK) return error->status;
    if (summing.file.stamp.size_bytes != seal.size_bytes)
        return error_set(error, STATUS_INVALID_FILE,
                         "%s is damaged: it has %ld bytes, and was written with %ld. Restore it, "
                         "or replace the table.",
                         file->title, summing.file.stamp.size_bytes, seal.size_bytes);
    if (pool_acquire(host, checksums_bytes(&summing), label, checksums, error) != STATUS_OK)
        return error->status;
    summing.checksums = checksums->data;
    if (!read_kept(store, seal, &summing) && sum_again(store, seal, &summing, error) != STATUS_OK)
        return error->status;
    // Other threads read the stamp of a file that was open before.
    if (!file->stamp.size_bytes) file->stamp.size_bytes = seal.size_bytes;
    file->checksums = summing.checksums;
    return STATUS_OK;
}
