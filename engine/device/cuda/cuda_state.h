// What the CUDA driver holds. For the cuda*.c files.
#pragma once

#include "engine/device/cuda/cuda_kernels.h"
#include "engine/device/gpu/driver.h"

struct cuda {
    struct driver driver;
    int ordinal, architecture;

    int priorities[QUEUE_CONTROL + 1];
    bool has_pools;
    cudaMemPool_t pool;             // NULL where there are none, as on virtual GPUs
    cudaStream_t pool_stream;       // runs nothing else, so what it allocates is ready at once
    bool is_lost, has_refused_lock; // atomic
};

struct queue {
    struct cuda *cuda;
    cudaStream_t stream;
};

// Makes the device the calling thread's. It precedes every other call to CUDA.
struct cuda *cuda_enter(struct driver *driver);
// Turns the result of a call into a status, and finds out whether the device has survived it.
enum status cuda_check(struct cuda *cuda, cudaError_t result, const char *doing,
                       struct error *error);
// After cudaErrorMemoryAllocation: gives the pool's unused memory back, and says to try once more.
bool cuda_makes_room(struct cuda *cuda, cudaError_t result);

// Fills in the driver's kernels, toolchain, and the functions that launch.
cudaError_t cuda_launching_open(struct cuda *cuda);
