// The driver table, imitated. A queue keeps its work until it is polled, and then runs it on a
// thread of its own, so that a kernel can be stopped while it runs.
#define SLUICE_EMULATED
#include "engine/base/arena.h"
#include "engine/device/gpu/gpu_kernels.h"
#include "engine/device/pages.h"
#include "engine/device/timed_wait.h"
#include "tests/device/emulated.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

// An H100's.
enum {
    SHARED_LIMIT_BYTES = 227 << 10,
    PROCESSOR_SHARED_BYTES = 228 << 10,
    RESERVED_SHARED_BYTES = 1 << 10,
};
// Fewer than an H100's, to keep launches quick.
enum { PROCESSOR_BLOCKS = 2 };

struct emulated {
    struct driver driver;
    bool is_lost; // atomic
};

struct work {
    STAILQ_ENTRY(work) link;
    enum { COPY, LAUNCH, PREFIX_SUM, SORT } kind;
    void *to, *scratch;
    const void *from;
    int64_t count;
    union {
        struct command command;
        struct sort_job job;
    };
};

struct queue {
    struct driver *driver;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, work) work;
    bool has_thread, is_running, is_closing;
};

struct graph {
    int count;
    struct command commands[];
};

static bool is_lost(struct driver *driver) {
    return __atomic_load_n(&((struct emulated *)driver)->is_lost, __ATOMIC_RELAXED);
}

void emulated_driver_lose(struct driver *driver) {
    __atomic_store_n(&((struct emulated *)driver)->is_lost, true, __ATOMIC_RELAXED);
}

static enum status health(struct queue *queue, struct error *error) {
    if (!is_lost(queue->driver)) return STATUS_OK;
    return error_set(
        error, STATUS_DEVICE_LOST,
        "The GPU has failed (an injected fault). Try again once the server has restarted.");
}

// About what CUB asks for.
static int64_t prefix_sum_scratch_bytes(struct driver *driver, int64_t count) {
    return (void)driver, 1024 + count / 256;
}

static int64_t sort_scratch_bytes(struct driver *driver, const struct sort_job *job) {
    bool has_strings = false;
    for (int i = 0; i < job->keys.count; i++) has_strings |= !job->keys.key[i].bits;
    return (void)driver, 16384 + job->rows * (has_strings ? 33 : 21);
}

static int compare_rows(const void *a, const void *b, void *keys) {
    return sort_keys_before(keys, *(const u32 *)a, *(const u32 *)b) ? -1 : 1;
}

static void run_sort(struct sort_job *job) {
    for (int i = 0; i < job->keys.count; i++) {
        const struct sort_key *key = &job->keys.key[i];
        for (int64_t row = 0; key->bits && key->bits < 64 && row < job->rows; row++)
            if (((const u64 *)key->values)[row] >> key->bits)
                emulated_abort("sort key %d has a value of more than %d bits", i, key->bits);
    }
    memset(job->scratch, FRESH_POISON, (size_t)sort_scratch_bytes(NULL, job));
    for (int64_t row = 0; row < job->rows; row++) job->order[row] = (u32)row;
    qsort_r(job->order, (size_t)job->rows, sizeof *job->order, compare_rows, &job->keys);
}

static void run_prefix_sum(const struct work *work) {
    memset(work->scratch, FRESH_POISON, (size_t)prefix_sum_scratch_bytes(NULL, work->count));
    u32 *values = work->to, total = 0;
    for (int64_t i = 0; i < work->count; i++) {
        total += values[i];
        values[i] = total - values[i];
    }
}

// Called, and returns, with the lock held.
static void run_all(struct queue *queue) {
    for (struct work *work; (work = STAILQ_FIRST(&queue->work)); free(work)) {
        STAILQ_REMOVE_HEAD(&queue->work, link);
        if (is_lost(queue->driver)) continue;
        pthread_mutex_unlock(&queue->lock);
        switch (work->kind) {
        case COPY: memcpy(work->to, work->from, (size_t)work->count); break;
        case PREFIX_SUM: run_prefix_sum(work); break;
        case SORT: run_sort(&work->job); break;
        case LAUNCH:
            fibers_run((emulated_kernel *)work->command.function, work->command.argument,
                       work->command.grid);
        }
        pthread_mutex_lock(&queue->lock);
    }
    queue->is_running = false;
    pthread_cond_broadcast(&queue->changed);
}

static void *serve(void *argument) {
    struct queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (!queue->is_closing)
        if (queue->is_running)
            run_all(queue);
        else
            pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static enum status poll_queue(struct queue *queue, bool *is_idle, struct error *error) {
    pthread_mutex_lock(&queue->lock);
    if (!queue->has_thread && pthread_create(&queue->thread, NULL, serve, queue))
        emulated_abort("the system refused a thread");
    queue->has_thread = true;
    if (!STAILQ_EMPTY(&queue->work)) queue->is_running = true;
    pthread_cond_broadcast(&queue->changed);
    if (queue->is_running) timed_wait(&queue->changed, &queue->lock, 5000);
    *is_idle = !queue->is_running;
    pthread_mutex_unlock(&queue->lock);
    return *is_idle ? health(queue, error) : STATUS_OK;
}

// Only queues that are never polled are finished.
static enum status finish(struct queue *queue, struct error *error) {
    pthread_mutex_lock(&queue->lock);
    run_all(queue);
    pthread_mutex_unlock(&queue->lock);
    return health(queue, error);
}

static enum status enqueue(struct queue *queue, const struct work *work, struct error *error) {
    if (is_lost(queue->driver)) return health(queue, error);
    struct work *kept = memcpy(heap_allocate(sizeof *work), work, sizeof *work);
    pthread_mutex_lock(&queue->lock);
    // The last launch's flags may have ended a wait just before its thread came to rest.
    while (queue->is_running) pthread_cond_wait(&queue->changed, &queue->lock);
    STAILQ_INSERT_TAIL(&queue->work, kept, link);
    pthread_mutex_unlock(&queue->lock);
    return STATUS_OK;
}

static enum status queue_open(struct driver *driver, enum queue_priority priority,
                              struct queue **out, struct error *error) {
    (void)priority, (void)error;
    struct queue *queue = *out = heap_allocate(sizeof *queue);
    queue->driver = driver;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    STAILQ_INIT(&queue->work);
    return STATUS_OK;
}

static void queue_close(struct queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->is_closing = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    if (queue->has_thread) pthread_join(queue->thread, NULL);
    if (!STAILQ_EMPTY(&queue->work)) emulated_abort("a queue was closed with work in it");
    free(queue);
}

static enum status copy(struct queue *queue, enum direction direction, void *to, const void *from,
                        int64_t size_bytes, struct error *error) {
    (void)direction;
    return enqueue(queue, &(struct work){.kind = COPY, .to = to, .from = from, .count = size_bytes},
                   error);
}

static enum status upload_locked(struct queue *queue, const struct upload_batch *batch,
                                 struct error *error) {
    enum status status = STATUS_OK;
    for (size_t i = batch->count; i-- && status == STATUS_OK;)
        status = copy(queue, TO_DEVICE, batch->to[i], batch->from[i], (int64_t)batch->size_bytes[i],
                      error);
    return status;
}

static enum status launch(struct queue *queue, const struct command *command, struct error *error) {
    if (command->grid.shared_bytes > SHARED_LIMIT_BYTES)
        emulated_abort("a launch asks for %d bytes of shared memory", command->grid.shared_bytes);
    return enqueue(queue, &(struct work){.kind = LAUNCH, .command = *command}, error);
}

static enum status prefix_sum(struct queue *queue, u32 *values, int64_t count, void *scratch,
                              struct error *error) {
    return enqueue(
        queue, &(struct work){.kind = PREFIX_SUM, .to = values, .scratch = scratch, .count = count},
        error);
}

static enum status sort(struct queue *queue, const struct sort_job *job, struct error *error) {
    return enqueue(queue, &(struct work){.kind = SORT, .job = *job}, error);
}

static struct graph *graph_build(struct driver *driver, const struct command *commands, int count) {
    (void)driver;
    struct graph *graph = heap_allocate(sizeof *graph + (size_t)count * sizeof *commands);
    graph->count = count;
    memcpy(graph->commands, commands, (size_t)count * sizeof *commands);
    return graph;
}

// A real update may fail too. Here one does whenever the size of a block changes.
static bool graph_update(struct graph *graph, int index, const struct command *command) {
    if (graph->commands[index].grid.threads != command->grid.threads) return false;
    graph->commands[index] = *command;
    return true;
}

static enum status graph_launch(struct queue *queue, struct graph *graph, struct error *error) {
    enum status status = STATUS_OK;
    for (int i = 0; i < graph->count && status == STATUS_OK; i++)
        status = launch(queue, &graph->commands[i], error);
    return status;
}

static void graph_release(struct graph *graph) { free(graph); }

static int resident_blocks(struct driver *driver, const void *function, int threads,
                           int shared_bytes) {
    (void)driver, (void)function, (void)threads;
    return LESSER(PROCESSOR_SHARED_BYTES / (shared_bytes + RESERVED_SHARED_BYTES),
                  PROCESSOR_BLOCKS);
}

static int64_t free_bytes(struct driver *driver) {
    return (void)driver, emulated_setting("SLUICE_TEST_DEVICE_BYTES", 2L << 30);
}

static void *allocate(struct driver *driver, int64_t size_bytes) {
    return is_lost(driver) ? NULL : aligned_alloc(BUFFER_ALIGNMENT_BYTES, (size_t)size_bytes);
}

static void release(struct driver *driver, void *data) { (void)driver, free(data); }

static enum status pinned_allocate(struct driver *driver, int64_t size_bytes, void **out,
                                   struct error *error) {
    (void)driver, (void)error;
    *out = heap_allocate((size_t)size_bytes);
    return STATUS_OK;
}

static bool lock_pages(struct driver *driver, void *data, int64_t size_bytes) {
    return (void)data, (void)size_bytes, !is_lost(driver);
}

static void unlock_pages(struct driver *driver, void *data) { (void)driver, (void)data; }

static void close_driver(struct driver *driver) { free(driver); }

static void transfer_kernel(const void *argument, u32 block, u8 *shared) {
    (void)shared, run_transfers(argument, block);
}

static void small_sort_kernel(const void *argument, u32 block, u8 *shared) {
    (void)block, run_small_sort(argument, shared);
}

static void small_sum_kernel(const void *argument, u32 block, u8 *shared) {
    (void)block, run_small_sum(argument, shared);
}

struct driver *emulated_driver_open(host_kernel *interpreter) {
    struct emulated *emulated = heap_allocate(sizeof *emulated);
    emulated->driver = (struct driver){
        .model = "emulated GPU",
        .processors = (int)emulated_setting("SLUICE_TEST_PROCESSORS", 2),
        .shared_limit_bytes = SHARED_LIMIT_BYTES,
        .reaches_locked_pages = true,
        .interpreter = interpreter,
        .transfer = transfer_kernel,
        .small_sort = small_sort_kernel,
        .small_prefix_sum = small_sum_kernel,
        .toolchain = emulated_toolchain(),
        .close = close_driver,
        .is_lost = is_lost,
        .free_bytes = free_bytes,
        .allocate = allocate,
        .release = release,
        .pinned_allocate = pinned_allocate,
        .pinned_release = release,
        .lock_pages = lock_pages,
        .unlock_pages = unlock_pages,
        .queue_open = queue_open,
        .queue_close = queue_close,
        .copy = copy,
        .upload_locked = upload_locked,
        .launch = launch,
        .poll = poll_queue,
        .finish = finish,
        .prefix_sum_scratch_bytes = prefix_sum_scratch_bytes,
        .prefix_sum = prefix_sum,
        .sort_scratch_bytes = sort_scratch_bytes,
        .sort = sort,
        .resident_blocks = resident_blocks,
        .graph_build = graph_build,
        .graph_update = graph_update,
        .graph_launch = graph_launch,
        .graph_release = graph_release,
    };
    return &emulated->driver;
}
