#include "engine/base/arena.h"
#include "engine/device/gpu/gpu_arguments.h"
#include "engine/device/gpu/gpu_state.h"

#include <stdio.h>
#include <stdlib.h>

// Small buffers are kept here: it saves two driver calls each, and a repeated plan gets the same
// addresses, so that its graph needs no update.
enum { RECYCLED_TO_BYTES = 16 << 20, BLOCK_UNIT_BYTES = 512 };
// Long beside the wait between two slices, and short beside compiling.
enum { SLICE_US = 20000 };

static struct gpu *gpu_of(struct device *device) { return (struct gpu *)device; }

static int64_t block_bytes(int64_t size_bytes) {
    return (GREATER(size_bytes, 1) + BLOCK_UNIT_BYTES - 1) & -BLOCK_UNIT_BYTES;
}

static void release_block(void *context, void *data, int64_t size_bytes) {
    struct driver *driver = context;
    (void)size_bytes;
    driver->release(driver, data);
}

static void release(struct device *device, void *data, int64_t size_bytes) {
    struct gpu *gpu = gpu_of(device);
    if (size_bytes <= RECYCLED_TO_BYTES)
        recycler_give(gpu->buffers, data, block_bytes(size_bytes));
    else if (data)
        gpu->driver->release(gpu->driver, data);
}

static void *allocate(struct device *device, int64_t size_bytes) {
    struct gpu *gpu = gpu_of(device);
    int64_t rounded_bytes = block_bytes(size_bytes);
    void *data =
        size_bytes <= RECYCLED_TO_BYTES ? recycler_take(gpu->buffers, rounded_bytes) : NULL;
    if (!data) data = gpu->driver->allocate(gpu->driver, rounded_bytes);
    if (!data) {
        recycler_flush(gpu->buffers);
        data = gpu->driver->allocate(gpu->driver, rounded_bytes);
    }
    if (!data) release(device, NULL, size_bytes);
    return data;
}

static bool lock_pages(struct device *device, void *data, int64_t size_bytes) {
    return gpu_of(device)->driver->lock_pages(gpu_of(device)->driver, data, size_bytes);
}

static void unlock_pages(struct device *device, void *data) {
    gpu_of(device)->driver->unlock_pages(gpu_of(device)->driver, data);
}

static bool is_lost(struct device *device) {
    return gpu_of(device)->driver->is_lost(gpu_of(device)->driver);
}

static int64_t prefix_sum_scratch_bytes(struct device *device, int64_t count) {
    struct driver *driver = gpu_of(device)->driver;
    return count <= SMALL_SUM_VALUES ? 0 : driver->prefix_sum_scratch_bytes(driver, count);
}

static int64_t sort_scratch_bytes(struct device *device, const struct sort_job *job) {
    struct driver *driver = gpu_of(device)->driver;
    return job->rows <= SMALL_SORT_ROWS ? 0 : driver->sort_scratch_bytes(driver, job);
}

static enum status kernel_take(struct device *device, const struct kernel_request *request,
                               const struct watch *patience, struct kernel **out,
                               struct error *error) {
    return kernel_cache_take(gpu_of(device)->kernels, request, patience, out, error);
}

static void kernel_give(struct device *device, struct kernel *kernel) {
    kernel_cache_give(gpu_of(device)->kernels, kernel);
}

static struct kernel_counts kernel_counts(struct device *device) {
    return kernel_cache_counts(gpu_of(device)->kernels);
}

static int resident_blocks(struct device *device, struct kernel *kernel, int threads,
                           int shared_bytes) {
    struct gpu *gpu = gpu_of(device);
    struct occupancy wanted = {kernel ? kernel->serial : 0, threads, shared_bytes, 0};
    u64 hash = hash_word(wanted.serial << 32 ^ (u64)threads << 20 ^ (u64)shared_bytes);
    struct occupancy *slot = &gpu->occupancies[(hash >> 32) % OCCUPANCIES];
    pthread_mutex_lock(&gpu->lock);
    if (slot->serial == wanted.serial && slot->threads == threads &&
        slot->shared_bytes == shared_bytes)
        wanted.blocks = slot->blocks;
    pthread_mutex_unlock(&gpu->lock);

    if (!wanted.blocks) {
        const void *function = kernel ? kernel->function : gpu->driver->interpreter;
        // With none, the launch fails and says why, where an empty grid would do nothing.
        int blocks = gpu->driver->resident_blocks(gpu->driver, function, threads, shared_bytes);
        wanted.blocks = GREATER(blocks, 1);
        pthread_mutex_lock(&gpu->lock);
        *slot = wanted;
        pthread_mutex_unlock(&gpu->lock);
    }
    return wanted.blocks * device->processors;
}

static void close_gpu(struct device *device) {
    struct gpu *gpu = gpu_of(device);
    struct driver *driver = gpu->driver;
    gpu_streams_close(gpu);
    kernel_cache_close(gpu->kernels);
    recycler_close(gpu->buffers);
    link_close(gpu->link);
    if (gpu->control) driver->queue_close(gpu->control);
    if (gpu->stopped) driver->pinned_release(driver, gpu->stopped);
    driver->close(driver);
    free(gpu);
}

// Sends a word there and back on a stream of each urgency. A device that cannot run our kernels is
// found out at the start, and the first plan finds a stream ready.
static enum status try_out(struct device *device, bool urgent, struct error *error) {
    struct stream *stream = NULL;
    u64 sent = 0x0123456789ABCDEF, received = 0;
    void *word = allocate(device, sizeof sent);
    enum status status = word ? device->stream_take(device, urgent, &stream, error)
                              : error_set(error, STATUS_OUT_OF_MEMORY, "its memory is full");
    if (status == STATUS_OK) {
        device->upload(stream, word, &sent, sizeof sent);
        device->download(stream, &received, word, sizeof sent);
        status = device->wait(stream, error);
        device->stream_give(stream);
    }
    if (status == STATUS_OK && received != sent)
        status = error_set(error, STATUS_INTERNAL, "a copy to it and back changed the data");
    if (word) release(device, word, sizeof sent);
    return status;
}

static enum status start(struct gpu *gpu, const struct device_options *options,
                         struct error *error) {
    struct driver *driver = gpu->driver;
    void *stopped = NULL;
    enum status status = driver->pinned_allocate(driver, sizeof *gpu->stopped, &stopped, error);
    if (status != STATUS_OK) return status;
    gpu->stopped = stopped;
    *gpu->stopped = HALT_STOPPED;
    gpu->free_spinners = workers_count(options->workers) / 2;
    gpu->buffers = recycler_open(driver->free_bytes(driver) / 512, release_block, driver);
    gpu->kernels = kernel_cache_open(&driver->toolchain, options->cache_directory,
                                     workers_count(options->workers));

    status = driver->queue_open(driver, QUEUE_CONTROL, &gpu->control, error);
    if (status == STATUS_OK) status = link_open(driver, options->workers, &gpu->link, error);
    if (status == STATUS_OK) status = try_out(&gpu->device, false, error);
    if (status == STATUS_OK) status = try_out(&gpu->device, true, error);
    gpu->device.free_bytes = driver->free_bytes(driver);
    return status;
}

enum status gpu_open(struct driver *driver, const struct device_options *options,
                     struct device **out, struct error *error) {
    struct gpu *gpu = heap_allocate(sizeof *gpu);
    gpu->driver = driver;
    gpu->device = (struct device){
        .backend = "cuda",
        .has_warps = true,
        .processors = driver->processors,
        .shared_limit_bytes = driver->shared_limit_bytes,
        .has_watchdog = driver->has_watchdog,
        .slice_us = SLICE_US,
        .close = close_gpu,
        .is_lost = is_lost,
        .allocate = allocate,
        .release = release,
        .lock_pages = lock_pages,
        .unlock_pages = unlock_pages,
        .prefix_sum_scratch_bytes = prefix_sum_scratch_bytes,
        .sort_scratch_bytes = sort_scratch_bytes,
        .kernel_take = kernel_take,
        .kernel_give = kernel_give,
        .resident_blocks = resident_blocks,
        .kernel_counts = kernel_counts,
    };
    snprintf(gpu->device.model, sizeof gpu->device.model, "%s", driver->model);
    pthread_mutex_init(&gpu->lock, NULL);
    pthread_mutex_init(&gpu->control_lock, NULL);
    gpu_streams_open(gpu);

    enum status status = start(gpu, options, error);
    if (status != STATUS_OK) close_gpu(&gpu->device);
    *out = status == STATUS_OK ? &gpu->device : NULL;
    return status;
}
