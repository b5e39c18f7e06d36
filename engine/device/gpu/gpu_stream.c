// A GPU stream holds work back in three lists, so as to make few driver calls. In running order:
//   gathered   launches that may become a graph
//   transfers  small copies and zeroing, which become one launch
//   shipment   large copies in one direction, which go over the link once the queue is idle
// Adding to a list first passes on those below it.
#include "engine/base/arena.h"
#include "engine/base/log.h"
#include "engine/device/gpu/gpu_state.h"
#include "engine/device/gpu/replay.h"
#include "engine/device/gpu/transfers.h"
#include "engine/device/stream.h"

#include <assert.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STAGING_BYTES = 512 << 10,
    SMALL_COPY_BYTES = 256 << 10,
    DONE_FLAGS = 1024,            // the start of the staging memory
    EARLY_ZEROED_BYTES = 4 << 20, // more is best zeroed just before its use, while it is cached
    // The copy engine rests for about 1.5 µs between copies, so a kernel fetches smaller ones. A
    // few blocks for each keep the link full, and leave the processors to other work.
    FETCHED_COPY_BYTES = 1 << 20,
    FETCHED_BYTES_PER_BLOCK = 96 << 10,
    GATHERED_COMMANDS = 96,
    SHIPPED_COPIES = 1024,
    ARRIVALS = 256,
    // A wait spins, and then sleeps for a small share of the time that it has taken. In between it
    // yields, but only among many waiters: to a busy process, a yield loses a whole time slice.
    SPIN_US = 30,
    YIELD_US = 4000,
    WATCH_US = 5000,
};

// A download that will be in the staging memory once the queue is idle.
struct arrival {
    void *to;
    const u8 *staged;
    int64_t size_bytes;
};

struct gpu_stream {
    struct stream stream;
    struct gpu_stream *next_idle;
    struct gpu *gpu;
    struct driver *driver;
    struct queue *queue;
    bool is_urgent, is_busy, is_stopped;

    u8 *staging;
    int64_t staged_bytes;
    int arrival_count;
    struct arrival arrivals[ARRIVALS];

    enum graph_use *graph_use; // set while gathering
    int gathered_count;
    struct command gathered[GATHERED_COMMANDS];
    struct command *last_transfers; // among those, or NULL
    struct replay replay;

    struct transfers transfers;

    enum direction direction;
    int shipped_count;
    struct link_copy shipment[SHIPPED_COPIES];
};

static struct gpu_stream *own(struct stream *stream) { return (struct gpu_stream *)stream; }

static bool has_failed(const struct gpu_stream *self) { return stream_has_failed(&self->stream); }

static void launch_gathered(struct gpu_stream *self) {
    struct error *failure = &self->stream.failure;
    if (self->gathered_count && !has_failed(self)) {
        self->is_busy = true;
        failure->status = replay_launch(&self->replay, self->driver, self->queue, self->gathered,
                                        self->gathered_count, self->graph_use, failure);
    }
    self->gathered_count = 0;
    self->last_transfers = NULL;
}

static void submit(struct gpu_stream *self, const void *function, u64 serial, struct grid grid,
                   const void *argument, size_t argument_bytes) {
    if (self->gathered_count == GATHERED_COMMANDS) launch_gathered(self);
    if (has_failed(self)) return;
    struct command *command = &self->gathered[self->gathered_count];
    command->function = function;
    command->serial = serial;
    command->grid = grid;
    command->argument_bytes = (int)argument_bytes;
    memcpy(command->argument, argument, argument_bytes);
    if (self->graph_use) {
        self->gathered_count++;
        if (function == self->driver->transfer) self->last_transfers = command;
    } else {
        self->is_busy = true;
        self->stream.failure.status =
            self->driver->launch(self->queue, command, &self->stream.failure);
    }
}

static void submit_transfers(struct gpu_stream *self) {
    if (!self->transfers.count) return;
    submit(self, self->driver->transfer, 0,
           (struct grid){(int)transfers_blocks(&self->transfers), TRANSFER_THREADS, 0},
           &self->transfers, sizeof self->transfers);
    self->transfers = (struct transfers){0};
}

// It writes the halt word at each look, since queued work may yet overwrite it.
static void look_at_watch(struct gpu_stream *self) {
    struct error error = {0};
    if (!self->is_stopped && watch_check(self->stream.watch, &error) != STATUS_OK) {
        self->is_stopped = true;
        if (!has_failed(self)) error_move(&error, &self->stream.failure);
    }
    if (self->is_stopped && self->stream.halt) {
        struct gpu *gpu = self->gpu;
        pthread_mutex_lock(&gpu->control_lock);
        if (self->driver->copy(gpu->control, TO_DEVICE, self->stream.halt, gpu->stopped,
                               sizeof *gpu->stopped, &error) == STATUS_OK)
            self->driver->finish(gpu->control, &error);
        pthread_mutex_unlock(&gpu->control_lock);
    }
    error_release(&error);
}

static bool poll_queue(struct gpu_stream *self) {
    struct error error = {0};
    bool is_idle = false;
    if (self->driver->poll(self->queue, &is_idle, &error) == STATUS_OK) return is_idle;
    error_move(&error, &self->stream.failure);
    return true;
}

// Waits until the last launch has set its `flags`, or, without any, until the driver says so.
static void await_idle(struct gpu_stream *self, u32 flags) {
    int64_t start_us = clock_now_us(), polled_us = 0, watched_us = 0;
    for (u32 seen = 0;;) {
        while (seen < flags && __atomic_load_n(&self->staging[seen], __ATOMIC_ACQUIRE)) seen++;
        if (flags && seen == flags) return;
        int64_t waited_us = clock_now_us() - start_us;
        if (!flags || waited_us - polled_us >= self->driver->poll_us) {
            if (poll_queue(self)) return;
            polled_us = waited_us;
        }
        if (waited_us - watched_us >= WATCH_US) {
            look_at_watch(self);
            watched_us = waited_us;
        }
        if (waited_us >= YIELD_US)
            usleep((useconds_t)LESSER(waited_us / 256, 1000));
        else if (waited_us >= SPIN_US && self->gpu->free_spinners < 0)
            sched_yield();
    }
}

// Runs the gathered launches and the transfers to their end.
static void drain(struct gpu_stream *self) {
    u32 blocks = transfers_blocks(&self->transfers), flags = blocks <= DONE_FLAGS ? blocks : 0;
    if (flags) self->transfers.done = memset(self->staging, 0, flags);
    submit_transfers(self);
    launch_gathered(self);
    if (self->is_busy) {
        self->gpu->free_spinners--;
        await_idle(self, has_failed(self) ? 0 : flags);
        self->gpu->free_spinners++;
    }
    for (int i = 0; i < self->arrival_count && !has_failed(self); i++)
        memcpy(self->arrivals[i].to, self->arrivals[i].staged,
               (size_t)self->arrivals[i].size_bytes);
    self->is_busy = false;
    self->arrival_count = 0;
    self->staged_bytes = DONE_FLAGS;
}

static void ship(struct gpu_stream *self) {
    if (!self->shipped_count) return;
    drain(self);
    if (!has_failed(self))
        self->stream.failure.status =
            link_run(self->gpu->link, self->direction, self->shipment, self->shipped_count,
                     self->stream.watch, &self->stream.failure);
    self->shipped_count = 0;
}

static void add_shipped(struct gpu_stream *self, enum direction direction, void *to,
                        const void *from, int64_t size_bytes) {
    bool must_wait = self->direction != direction || self->shipped_count == SHIPPED_COPIES;
    for (int i = 0; i < self->shipped_count && !must_wait; i++)
        must_wait = bytes_overlap(self->shipment[i].to, (u64)self->shipment[i].size_bytes, to,
                                  (u64)size_bytes);
    if (must_wait) ship(self);
    self->direction = direction;
    self->shipment[self->shipped_count++] = (struct link_copy){to, from, size_bytes, 0};
}

static u64 filling_blocks(const struct gpu_stream *self) {
    return 16 * (u64)self->driver->processors;
}

static struct transfer transfer_of(void *to, const void *from, int64_t size_bytes) {
    return (struct transfer){to, from, .size_bytes = (u64)size_bytes};
}

static void add_transfer(struct gpu_stream *self, struct transfer item, u64 most_blocks) {
    if (!transfers_accept(&self->transfers, item)) submit_transfers(self);
    transfers_add(&self->transfers, item, most_blocks);
}

// Room for a small copy, aligned as `device_address` is, or NULL.
static u8 *stage(struct gpu_stream *self, const void *device_address, int64_t size_bytes) {
    int64_t at = ((self->staged_bytes + 127) & -128) + (int64_t)((u64)device_address % 16);
    if (self->shipped_count || size_bytes > SMALL_COPY_BYTES || at + size_bytes > STAGING_BYTES)
        return NULL;
    self->staged_bytes = at + size_bytes;
    return self->staging + at;
}

static void upload(struct stream *stream, void *to, const void *from, int64_t size_bytes) {
    struct gpu_stream *self = own(stream);
    if (size_bytes <= 0 || has_failed(self)) return;
    u8 *staged = stage(self, to, size_bytes);
    if (staged)
        add_transfer(self, transfer_of(to, memcpy(staged, from, (size_t)size_bytes), size_bytes),
                     filling_blocks(self));
    else
        add_shipped(self, TO_DEVICE, to, from, size_bytes);
}

static void download(struct stream *stream, void *to, const void *from, int64_t size_bytes) {
    struct gpu_stream *self = own(stream);
    if (size_bytes <= 0 || has_failed(self)) return;
    u8 *staged = self->arrival_count < ARRIVALS ? stage(self, from, size_bytes) : NULL;
    if (staged) {
        add_transfer(self, transfer_of(staged, from, size_bytes), filling_blocks(self));
        self->arrivals[self->arrival_count++] = (struct arrival){to, staged, size_bytes};
    } else {
        add_shipped(self, TO_HOST, to, from, size_bytes);
    }
}

static void zero(struct stream *stream, void *data, int64_t size_bytes) {
    if (size_bytes <= 0) return;
    ship(own(stream));
    add_transfer(own(stream), transfer_of(data, NULL, size_bytes), filling_blocks(own(stream)));
}

// It joins transfers that are already gathered, which saves the graph a node.
static void fill_fresh(struct stream *stream, void *to, const void *from, int64_t size_bytes) {
    struct gpu_stream *self = own(stream);
    struct command *early = self->last_transfers;
    struct transfers *batch = early ? (struct transfers *)early->argument : NULL;
    bool joins = batch && batch->count < BATCHED_TRANSFERS && size_bytes > 0 &&
                 size_bytes <= EARLY_ZEROED_BYTES;
    u8 *staged = joins && from ? stage(self, to, size_bytes) : NULL;
    if (staged) memcpy(staged, from, (size_t)size_bytes);
    if (staged || (joins && !from)) {
        transfers_add(batch, transfer_of(to, staged, size_bytes), filling_blocks(self));
        early->grid.blocks = (int)transfers_blocks(batch);
    } else if (from) {
        upload(stream, to, from, size_bytes);
    } else {
        zero(stream, to, size_bytes);
    }
}

static struct gpu_stream *after_copies(struct stream *stream) {
    ship(own(stream));
    submit_transfers(own(stream));
    return own(stream);
}

// For the driver's own algorithms, which go straight to the queue. NULL after a failure.
static struct queue *open_queue(struct gpu_stream *self) {
    launch_gathered(self);
    self->is_busy = true;
    return has_failed(self) ? NULL : self->queue;
}

static bool is_for_kernel(const struct gpu_stream *self, const struct upload_batch *batch) {
    size_t size_bytes = 0;
    for (size_t i = 0; i < batch->count; i++) size_bytes += batch->size_bytes[i];
    return self->driver->reaches_locked_pages && batch->count >= BATCHED_TRANSFERS / 2 &&
           size_bytes < batch->count * FETCHED_COPY_BYTES;
}

static void fetch_locked(struct gpu_stream *self, const struct upload_batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        add_transfer(self, transfer_of(batch->to[i], batch->from[i], (int64_t)batch->size_bytes[i]),
                     batch->size_bytes[i] / FETCHED_BYTES_PER_BLOCK + 1);
    submit_transfers(self);
    launch_gathered(self);
}

static void upload_locked(struct stream *stream, const struct upload_batch *batch) {
    if (!batch->count) return;
    struct gpu_stream *self = after_copies(stream);
    if (is_for_kernel(self, batch))
        fetch_locked(self, batch);
    else if (open_queue(self))
        stream->failure.status = self->driver->upload_locked(self->queue, batch, &stream->failure);
}

static void launch_kernel(struct stream *stream, struct kernel *kernel, const struct launch *launch,
                          struct grid grid) {
    static_assert(sizeof *launch <= COMMAND_ARGUMENT_BYTES, "a command holds its argument");
    static_assert(sizeof(struct transfers) <= COMMAND_ARGUMENT_BYTES, "likewise");
    static_assert(sizeof(struct small_sort) <= COMMAND_ARGUMENT_BYTES, "likewise");
    if (grid.blocks <= 0) return;
    struct gpu_stream *self = after_copies(stream);
    submit(self, kernel ? kernel->function : self->driver->interpreter, kernel ? kernel->serial : 0,
           grid, launch, sizeof *launch);
}

static void prefix_sum(struct stream *stream, u32 *values, int64_t count, void *scratch) {
    if (count <= 0) return;
    struct gpu_stream *self = after_copies(stream);
    if (count <= SMALL_SUM_VALUES) {
        struct small_sum job = {values, (u64)count};
        submit(self, self->driver->small_prefix_sum, 0,
               (struct grid){1, SMALL_THREADS, SMALL_SUM_SHARED_BYTES}, &job, sizeof job);
    } else if (open_queue(self)) {
        stream->failure.status =
            self->driver->prefix_sum(self->queue, values, count, scratch, &stream->failure);
    }
}

static void sort(struct stream *stream, const struct sort_job *job) {
    if (job->rows <= 0) return;
    struct gpu_stream *self = after_copies(stream);
    if (job->rows > SMALL_SORT_ROWS) {
        assert(!job->count);
        if (open_queue(self))
            stream->failure.status = self->driver->sort(self->queue, job, &stream->failure);
        return;
    }
    // Zeroed throughout, because a graph is compared with its commands byte by byte.
    struct small_sort small;
    memset(&small, 0, sizeof small);
    small.count = job->count;
    small.halt = job->halt;
    small.order = job->order;
    small.rows = (u32)job->rows;
    for (small.capacity = 8; small.capacity < small.rows;) small.capacity *= 2;
    small.keys.count = job->keys.count;
    memcpy(small.keys.key, job->keys.key, (size_t)job->keys.count * sizeof *small.keys.key);
    submit(self, self->driver->small_sort, 0,
           (struct grid){1, SMALL_THREADS, (int)small.capacity * SMALL_SORT_SHARED_BYTES_PER_ROW},
           &small, sizeof small);
}

static void supervise(struct stream *stream, const struct watch *watch, u32 *halt) {
    stream->watch = watch;
    stream->halt = halt;
}

static void gather(struct stream *stream, enum graph_use *use) { own(stream)->graph_use = use; }

static enum status wait_for(struct stream *stream, struct error *error) {
    struct gpu_stream *self = own(stream);
    ship(self);
    drain(self);
    self->graph_use = NULL;
    self->is_stopped = false;
    return stream_end_wait(stream, error);
}

static void stream_close(struct gpu_stream *self) {
    replay_release(&self->replay, self->driver);
    if (self->queue) self->driver->queue_close(self->queue);
    if (self->staging) self->driver->pinned_release(self->driver, self->staging);
    free(self);
}

static enum status stream_open(struct gpu *gpu, bool urgent, struct gpu_stream **out,
                               struct error *error) {
    struct driver *driver = gpu->driver;
    struct gpu_stream *self = heap_allocate(sizeof *self);
    self->stream.device = &gpu->device;
    self->gpu = gpu;
    self->driver = driver;
    self->is_urgent = urgent;
    self->staged_bytes = DONE_FLAGS;
    void *staging = NULL;
    enum status status = driver->pinned_allocate(driver, STAGING_BYTES, &staging, error);
    self->staging = staging;
    if (status == STATUS_OK)
        status =
            driver->queue_open(driver, urgent ? QUEUE_URGENT : QUEUE_NORMAL, &self->queue, error);
    if (status == STATUS_OK)
        *out = self;
    else
        stream_close(self);
    return status;
}

static enum status stream_take(struct device *device, bool urgent, struct stream **out,
                               struct error *error) {
    struct gpu *gpu = (struct gpu *)device;
    pthread_mutex_lock(&gpu->lock);
    struct gpu_stream *self = gpu->idle_streams[urgent];
    if (self) gpu->idle_streams[urgent] = self->next_idle;
    pthread_mutex_unlock(&gpu->lock);
    enum status status = self ? STATUS_OK : stream_open(gpu, urgent, &self, error);
    *out = self ? &self->stream : NULL;
    return status;
}

static void stream_give(struct stream *stream) {
    if (!stream) return;
    struct gpu_stream *self = own(stream);
    assert(!self->is_busy && !self->gathered_count && !self->transfers.count &&
           !self->shipped_count);
    self->graph_use = NULL;
    supervise(stream, NULL, NULL);
    pthread_mutex_lock(&self->gpu->lock);
    self->next_idle = self->gpu->idle_streams[self->is_urgent];
    self->gpu->idle_streams[self->is_urgent] = self;
    pthread_mutex_unlock(&self->gpu->lock);
}

void gpu_streams_open(struct gpu *gpu) {
    struct device *device = &gpu->device;
    device->stream_take = stream_take;
    device->stream_give = stream_give;
    device->upload = upload;
    device->download = download;
    device->upload_locked = upload_locked;
    device->zero = zero;
    device->fill_fresh = fill_fresh;
    device->launch = launch_kernel;
    device->prefix_sum = prefix_sum;
    device->sort = sort;
    device->supervise = supervise;
    device->gather = gather;
    device->wait = wait_for;
}

void gpu_streams_close(struct gpu *gpu) {
    for (size_t urgency = 0; urgency < COUNT_OF(gpu->idle_streams); urgency++)
        for (struct gpu_stream *self = gpu->idle_streams[urgency], *next; self; self = next) {
            next = self->next_idle;
            stream_close(self);
        }
}
