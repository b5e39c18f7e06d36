// The driver table on the CUDA runtime: the device, its memory and its queues.
#include "engine/base/arena.h"
#include "engine/base/log.h"
#include "engine/device/cuda/cuda_state.h"

#include <stdio.h>
#include <stdlib.h>

enum { OLDEST_ARCHITECTURE = 75 };

struct cuda *cuda_enter(struct driver *driver) {
    static __thread int entered = -1;
    struct cuda *cuda = (struct cuda *)driver;
    if (entered != cuda->ordinal && cudaSetDevice(cuda->ordinal) == cudaSuccess)
        entered = cuda->ordinal;
    return cuda;
}

static bool is_lost(struct driver *driver) {
    return __atomic_load_n(&((struct cuda *)driver)->is_lost, __ATOMIC_RELAXED);
}

static enum status lose(struct cuda *cuda, cudaError_t result, struct error *error) {
    if (!__atomic_exchange_n(&cuda->is_lost, true, __ATOMIC_RELAXED))
        log_line("the GPU has failed: %s", cudaGetErrorString(result));
    return error_set(error, STATUS_DEVICE_LOST,
                     "The GPU has failed (%s). Try again once the server has restarted.",
                     cudaGetErrorString(result));
}

enum status cuda_check(struct cuda *cuda, cudaError_t result, const char *doing,
                       struct error *error) {
    if (result == cudaSuccess) return STATUS_OK;
    // A fault that poisons the process is returned by every later call.
    cudaError_t lasting = cudaStreamSynchronize(cuda->pool_stream);
    cudaGetLastError();
    if (lasting != cudaSuccess) return lose(cuda, lasting, error);
    if (result == cudaErrorMemoryAllocation)
        return error_set(error, STATUS_OUT_OF_MEMORY,
                         "CUDA had no memory of its own for %s. Lower --device-memory, or stop the "
                         "other programs that use the GPU.",
                         doing);
    return error_set(error, STATUS_INTERNAL, "CUDA refused %s: %s.", doing,
                     cudaGetErrorString(result));
}

// For calls whose failure has no caller to tell.
static bool succeeds(struct cuda *cuda, cudaError_t result, const char *doing) {
    if (result == cudaSuccess) return true;
    struct error error = {0};
    if (cuda_check(cuda, result, doing, &error) == STATUS_INTERNAL) log_line("%s", error.detail);
    return false;
}

bool cuda_makes_room(struct cuda *cuda, cudaError_t result) {
    if (result != cudaErrorMemoryAllocation) return false;
    cudaGetLastError();
    return cuda->pool && cudaStreamSynchronize(cuda->pool_stream) == cudaSuccess &&
           cudaMemPoolTrimTo(cuda->pool, 0) == cudaSuccess;
}

static int64_t free_bytes(struct driver *driver) {
    size_t size_bytes = 0, total_bytes = 0;
    struct cuda *cuda = cuda_enter(driver);
    succeeds(cuda, cudaMemGetInfo(&size_bytes, &total_bytes), "measuring memory");
    return (int64_t)size_bytes;
}

static void *allocate(struct driver *driver, int64_t size_bytes) {
    struct cuda *cuda = cuda_enter(driver);
    void *data = NULL;
    cudaError_t result;
    int tries = 0;
    do
        result = cuda->pool ? cudaMallocFromPoolAsync(&data, (size_t)size_bytes, cuda->pool,
                                                      cuda->pool_stream)
                            : cudaMalloc(&data, (size_t)size_bytes);
    while (tries++ == 0 && cuda_makes_room(cuda, result));
    if (result == cudaSuccess) result = cudaStreamSynchronize(cuda->pool_stream);
    return succeeds(cuda, result, "an allocation") ? data : NULL;
}

static void release(struct driver *driver, void *data) {
    struct cuda *cuda = cuda_enter(driver);
    succeeds(cuda, cuda->pool ? cudaFreeAsync(data, cuda->pool_stream) : cudaFree(data),
             "a release");
}

static enum status pinned_allocate(struct driver *driver, int64_t size_bytes, void **out,
                                   struct error *error) {
    struct cuda *cuda = cuda_enter(driver);
    cudaError_t result = cudaHostAlloc(out, (size_t)size_bytes, cudaHostAllocMapped);
    if (result != cudaSuccess) *out = NULL;
    return cuda_check(cuda, result, "pinning host memory", error);
}

static void pinned_release(struct driver *driver, void *data) {
    struct cuda *cuda = cuda_enter(driver);
    succeeds(cuda, cudaFreeHost(data), "unpinning host memory");
}

static bool lock_pages(struct driver *driver, void *data, int64_t size_bytes) {
    struct cuda *cuda = cuda_enter(driver);
    cudaError_t result = cudaHostRegister(data, (size_t)size_bytes, cudaHostRegisterDefault);
    if (result == cudaSuccess) return true;
    cudaGetLastError();
    if (!__atomic_exchange_n(&cuda->has_refused_lock, true, __ATOMIC_RELAXED))
        log_line("CUDA cannot lock host memory (%s), so some columns will stream more slowly",
                 cudaGetErrorString(result));
    return false;
}

static void unlock_pages(struct driver *driver, void *data) {
    struct cuda *cuda = cuda_enter(driver);
    succeeds(cuda, cudaHostUnregister(data), "unlocking host memory");
}

static enum status queue_open(struct driver *driver, enum queue_priority priority,
                              struct queue **out, struct error *error) {
    struct cuda *cuda = cuda_enter(driver);
    cudaStream_t stream;
    cudaError_t result =
        cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, cuda->priorities[priority]);
    if (result != cudaSuccess) return cuda_check(cuda, result, "a new stream", error);
    *out = heap_allocate(sizeof **out);
    **out = (struct queue){cuda, stream};
    return STATUS_OK;
}

static void queue_close(struct queue *queue) {
    struct cuda *cuda = cuda_enter(&queue->cuda->driver);
    succeeds(cuda, cudaStreamDestroy(queue->stream), "closing a stream");
    free(queue);
}

static enum status copy(struct queue *queue, enum direction direction, void *to, const void *from,
                        int64_t size_bytes, struct error *error) {
    struct cuda *cuda = cuda_enter(&queue->cuda->driver);
    enum cudaMemcpyKind kind =
        direction == TO_DEVICE ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    return cuda_check(cuda, cudaMemcpyAsync(to, from, (size_t)size_bytes, kind, queue->stream),
                      "a copy", error);
}

// Between copies that are queued one by one, the link idles for a moment.
static enum status upload_locked(struct queue *queue, const struct upload_batch *batch,
                                 struct error *error) {
    cuda_enter(&queue->cuda->driver);
    struct cudaMemcpyAttributes attributes = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream,
                                              .flags = cudaMemcpyFlagPreferOverlapWithCompute};
    size_t first = 0;
    // A batch does not translate addresses as a single copy does.
    if (queue->cuda->driver.reaches_locked_pages &&
        cudaMemcpyBatchAsync(batch->to, batch->from, batch->size_bytes, batch->count, &attributes,
                             &first, 1, queue->stream) == cudaSuccess)
        return STATUS_OK;
    // A failed batch does not say which copy is at fault. Repeating the others does no harm.
    cudaGetLastError();
    enum status status = STATUS_OK;
    for (size_t i = 0; i < batch->count && status == STATUS_OK; i++)
        status = copy(queue, TO_DEVICE, batch->to[i], batch->from[i], (int64_t)batch->size_bytes[i],
                      error);
    return status;
}

// Work that fails while it runs leaves nothing that can be trusted.
static enum status poll_queue(struct queue *queue, bool *is_idle, struct error *error) {
    struct cuda *cuda = cuda_enter(&queue->cuda->driver);
    cudaError_t result = cudaStreamQuery(queue->stream);
    *is_idle = result != cudaErrorNotReady;
    return result == cudaSuccess || !*is_idle ? STATUS_OK : lose(cuda, result, error);
}

static enum status finish(struct queue *queue, struct error *error) {
    struct cuda *cuda = cuda_enter(&queue->cuda->driver);
    cudaError_t result = cudaStreamSynchronize(queue->stream);
    return result == cudaSuccess ? STATUS_OK : lose(cuda, result, error);
}

static void close_cuda(struct driver *driver) {
    struct cuda *cuda = cuda_enter(driver);
    if (cuda->pool_stream) {
        cudaStreamSynchronize(cuda->pool_stream);
        cudaStreamDestroy(cuda->pool_stream);
    }
    if (cuda->pool) cudaMemPoolDestroy(cuda->pool);
    free(cuda);
}

static cudaError_t describe(struct cuda *cuda) {
    struct cudaDeviceProp properties;
    cudaError_t result = cudaGetDeviceProperties(&properties, cuda->ordinal);
    if (result != cudaSuccess) return result;
    snprintf(cuda->driver.model, sizeof cuda->driver.model, "%s", properties.name);
    cuda->driver.processors = properties.multiProcessorCount;
    cuda->driver.shared_limit_bytes = (int)properties.sharedMemPerBlockOptin;
    cuda->driver.reaches_locked_pages = properties.canUseHostPointerForRegisteredMem;
    int has_watchdog = 0;
    cudaDeviceGetAttribute(&has_watchdog, cudaDevAttrKernelExecTimeout, cuda->ordinal);
    cuda->driver.has_watchdog = has_watchdog;
    cuda->has_pools = properties.memoryPoolsSupported;
    cuda->architecture = 10 * properties.major + properties.minor;

    // A lower number runs first. The control queue has a level of its own, so that it never shares
    // a hardware channel with the kernel that it is to stop.
    int lowest = 0, highest = 0;
    result = cudaDeviceGetStreamPriorityRange(&lowest, &highest);
    cuda->priorities[QUEUE_NORMAL] = lowest;
    cuda->priorities[QUEUE_URGENT] = GREATER(lowest - 1, highest);
    cuda->priorities[QUEUE_CONTROL] = highest;
    return result;
}

static cudaError_t open_pool(struct cuda *cuda) {
    struct cudaMemPoolProps pool = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = cuda->ordinal},
    };
    uint64_t kept_bytes = UINT64_MAX;
    cudaError_t result = cudaMemPoolCreate(&cuda->pool, &pool);
    if (result) return result;
    return cudaMemPoolSetAttribute(cuda->pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes);
}

static cudaError_t start(struct cuda *cuda) {
    cudaError_t result = cudaSetDevice(cuda->ordinal);
    if (!result) result = describe(cuda);
    if (!result)
        result = cudaStreamCreateWithPriority(&cuda->pool_stream, cudaStreamNonBlocking,
                                              cuda->priorities[QUEUE_CONTROL]);
    if (!result && cuda->has_pools) result = open_pool(cuda);
    return result ? result : cuda_launching_open(cuda);
}

// CUDA writes version 12.4 as 12040.
static enum status check_machine(int ordinal, struct error *error) {
    int version = 0, count = 0;
    if (cudaDriverGetVersion(&version) != cudaSuccess || !version)
        return error_set(error, STATUS_INTERNAL, "no NVIDIA driver is installed");
    if (version / 1000 < CUDART_VERSION / 1000)
        return error_set(error, STATUS_INTERNAL,
                         "the NVIDIA driver is for CUDA %d.%d, and one for CUDA %d is needed, "
                         "which is version 580 or later",
                         version / 1000, version % 1000 / 10, CUDART_VERSION / 1000);
    cudaError_t result = cudaGetDeviceCount(&count);
    if (result) return error_set(error, STATUS_INTERNAL, "%s", cudaGetErrorString(result));
    if (ordinal < 0 || ordinal >= count)
        return error_set(error, STATUS_INTERNAL, "GPU %d was asked for, and they number 0 to %d",
                         ordinal, count - 1);
    return STATUS_OK;
}

static enum status explain_start(const struct cuda *cuda, cudaError_t result, struct error *error) {
    if (result != cudaErrorNoKernelImageForDevice && result != cudaErrorUnsupportedPtxVersion)
        return error_set(error, STATUS_INTERNAL, "%s", cudaGetErrorString(result));
    if (cuda->architecture < OLDEST_ARCHITECTURE)
        return error_set(error, STATUS_INTERNAL, "the %s is sm_%d, and sm_%d or later is needed",
                         cuda->driver.model, cuda->architecture, OLDEST_ARCHITECTURE);
    return error_set(
        error, STATUS_INTERNAL,
        "this build has no code that the driver can run on the %s; build it with CUDA_ARCHS=sm_%d",
        cuda->driver.model, cuda->architecture);
}

enum status cuda_driver_open(int ordinal, struct driver **out, struct error *error) {
    // Streams that share one of the default 8 channels wait for each other's kernels.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    if (check_machine(ordinal, error) != STATUS_OK) return error->status;

    struct cuda *cuda = heap_allocate(sizeof *cuda);
    cuda->ordinal = ordinal;
    cuda->driver = (struct driver){
        .poll_us = 500,
        .close = close_cuda,
        .is_lost = is_lost,
        .free_bytes = free_bytes,
        .allocate = allocate,
        .release = release,
        .pinned_allocate = pinned_allocate,
        .pinned_release = pinned_release,
        .lock_pages = lock_pages,
        .unlock_pages = unlock_pages,
        .queue_open = queue_open,
        .queue_close = queue_close,
        .copy = copy,
        .upload_locked = upload_locked,
        .poll = poll_queue,
        .finish = finish,
    };
    cudaError_t result = start(cuda);
    if (result) {
        explain_start(cuda, result, error);
        close_cuda(&cuda->driver);
        return error->status;
    }
    *out = &cuda->driver;
    return STATUS_OK;
}
