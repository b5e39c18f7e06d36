// What every kernel, interpreted or compiled, is launched with.
#pragma once

#include "kernels/thread.h"

// The halt word is 0 while all is well. Otherwise it is one of these, or HALT_FAILED plus the
// number of the check that failed.
enum { HALT_STOPPED = 1, HALT_FULL, HALT_FAILED };

struct launch {
    u32 *halt;
    u32 blocks;
};

// KERNEL(name) { ... } defines an entry point, with `launch`, `block` and `shared` in scope.
#ifdef __CUDACC__
#define KERNEL(name)                                                                               \
    INLINE void name##_body(const struct launch *launch, u32 block, u8 *shared);                   \
    extern "C" __global__ void KERNEL_BOUNDS name(const __grid_constant__ struct launch launch) {  \
        extern __shared__ __align__(16) u8 shared[];                                               \
        name##_body(&launch, blockIdx.x, shared);                                                  \
    }                                                                                              \
    INLINE void name##_body(const struct launch *launch, u32 block, u8 *shared)
#else
#define KERNEL(name) void name(const struct launch *launch, u32 block, u8 *shared)
#endif
typedef void host_kernel(const struct launch *launch, u32 block, u8 *shared);
