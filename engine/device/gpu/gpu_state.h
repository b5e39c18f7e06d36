// What the GPU backend holds. For gpu.c, which is the device, and gpu_stream.c, which is its
// streams.
#pragma once

#include "engine/device/gpu/gpu.h"
#include "engine/device/gpu/link.h"
#include "engine/device/recycler.h"

#include <pthread.h>
#include <stdatomic.h>

enum { OCCUPANCIES = 512 };

struct gpu {
    struct device device;
    struct driver *driver;
    struct link *link;
    struct kernel_cache *kernels;
    struct recycler *buffers;
    atomic_int free_spinners; // how many more threads may wait without yielding; can be negative

    // For writing to a halt word past the kernels that are running.
    pthread_mutex_t control_lock;
    struct queue *control;
    u32 *stopped; // pinned, and holds HALT_STOPPED

    pthread_mutex_t lock;               // of what follows
    struct gpu_stream *idle_streams[2]; // by urgency
    struct occupancy {
        u64 serial;
        int threads, shared_bytes, blocks;
    } occupancies[OCCUPANCIES];
};

// Fills in the device's functions that take or make a stream.
void gpu_streams_open(struct gpu *gpu);
void gpu_streams_close(struct gpu *gpu);
