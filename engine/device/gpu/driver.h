// The little that the GPU backend asks of CUDA. Everything above this table is ordinary C, which
// the tests run over an imitation of it. Any thread may call.
//
// A failure is DEVICE_LOST if the device is unusable from then on, else OUT_OF_MEMORY or INTERNAL.
#pragma once

#include "engine/device/jit/kernel_cache.h"

#include <stddef.h>

struct queue; // runs its work in order
struct graph; // a chain of commands, ready to start as one

enum queue_priority { QUEUE_NORMAL, QUEUE_URGENT, QUEUE_CONTROL };
enum direction { TO_DEVICE, TO_HOST };

enum { COMMAND_ARGUMENT_BYTES = 1072 };

// One launch of a kernel, which has one parameter.
struct command {
    const void *function;
    u64 serial; // of a compiled kernel, whose address may be used again; else 0
    struct grid grid;
    int argument_bytes;
    char argument[COMMAND_ARGUMENT_BYTES] __attribute__((aligned(16)));
};

struct driver {
    char model[256];
    int processors, shared_limit_bytes;
    bool has_watchdog;
    bool reaches_locked_pages; // at the addresses that the host has for them
    int poll_us;               // how long a wait may watch memory alone before it calls `poll`
    // The interpreter, and the kernels of gpu_kernels.h.
    const void *interpreter, *transfer, *small_sort, *small_prefix_sum;
    struct toolchain toolchain;

    void (*close)(struct driver *driver);
    bool (*is_lost)(struct driver *driver);
    int64_t (*free_bytes)(struct driver *driver);

    // NULL if there is no room. The memory is usable on any queue at once.
    void *(*allocate)(struct driver *driver, int64_t size_bytes);
    void (*release)(struct driver *driver, void *data);
    // Host memory that copies and kernels can reach, at the same address.
    enum status (*pinned_allocate)(struct driver *driver, int64_t size_bytes, void **out,
                                   struct error *error);
    void (*pinned_release)(struct driver *driver, void *data);
    // As the device's.
    bool (*lock_pages)(struct driver *driver, void *data, int64_t size_bytes);
    void (*unlock_pages)(struct driver *driver, void *data);

    enum status (*queue_open)(struct driver *driver, enum queue_priority priority,
                              struct queue **out, struct error *error);
    void (*queue_close)(struct queue *queue);
    // The host's side is pinned.
    enum status (*copy)(struct queue *queue, enum direction direction, void *to, const void *from,
                        int64_t size_bytes, struct error *error);
    enum status (*upload_locked)(struct queue *queue, const struct upload_batch *batch,
                                 struct error *error);
    enum status (*launch)(struct queue *queue, const struct command *command, struct error *error);
    enum status (*poll)(struct queue *queue, bool *is_idle, struct error *error);
    enum status (*finish)(struct queue *queue, struct error *error);

    // For more than one block can do.
    int64_t (*prefix_sum_scratch_bytes)(struct driver *driver, int64_t count);
    enum status (*prefix_sum)(struct queue *queue, u32 *values, int64_t count, void *scratch,
                              struct error *error);
    int64_t (*sort_scratch_bytes)(struct driver *driver, const struct sort_job *job);
    enum status (*sort)(struct queue *queue, const struct sort_job *job, struct error *error);

    // On one processor.
    int (*resident_blocks)(struct driver *driver, const void *function, int threads,
                           int shared_bytes);

    // NULL or false on failure, after which the commands can still be launched one by one.
    struct graph *(*graph_build)(struct driver *driver, const struct command *commands, int count);
    bool (*graph_update)(struct graph *graph, int index, const struct command *command);
    enum status (*graph_launch)(struct queue *queue, struct graph *graph, struct error *error);
    void (*graph_release)(struct graph *graph);
};

// In builds with CUDA. On failure the detail is a phrase that says why there is no GPU.
MUST_CHECK enum status cuda_driver_open(int ordinal, struct driver **out, struct error *error);
