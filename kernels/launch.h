// What every kernel, interpreted or compiled, is launched with.
#pragma once

#include "kernels/thread.h"

// The halt word is 0 while all is well. Otherwise it is one of these, or HALT_FAILED plus the
// number of the check that failed.
enum { HALT_STOPPED = 1, HALT_FULL, HALT_PREMISE, HALT_FAILED };

enum { CULPRIT_BYTES = 80, NEAR_WORDS = 64, PREMISES = 3 };

// What the culprit's bytes hold after HALT_FULL.
struct full_buffer {
    i64 buffer;    // that has no more room
    u64 rows_left; // of the launch, if it was interpreted on a GPU
};

// Memory that a launch takes from, and never gives back. `used_bytes` counts on past the end, which
// tells the host how much to offer next time.
struct heap {
    u8 *data;
    u64 *used_bytes;
    u64 size_bytes;
};

// Rows [start, stop) of one segment. Work is dealt out in units: aligned runs of 2^unit_shift rows,
// numbered through all spans.
struct span {
    i64 start, stop;
    i64 position; // of the segment's row 0, in the source's order
    u32 first_unit, end_unit;
};

// Where a block sums before it adds to the table in device memory; see group_states.h.
struct group_states {
    u8 *table, *local;
    u32 entry_bytes, line_bytes; // of one group, in `table` and in `local`
    u32 lines, copies;           // `copies` is a power of two, and `lines` too if tagged
    u32 is_private;              // no two threads share a copy
    u32 is_tagged;               // there are more groups than lines, which go to the first comers
};

// That what an earlier launch counted had room, which the host has not waited to see.
struct premise {
    const u64 *counter; // or NULL
    u64 room;
};

// It has no padding, so that equal launches have equal bytes.
struct launch {
    // A copy of the first arguments. A GPU's instructions read these in place, without a register.
    i64 near_arguments[NEAR_WORDS];
    u32 *halt;
    u8 *culprit; // of a failed check: its length, then its first bytes
    u32 blocks;

    u32 unit_shift, span_count, root_count;
    const struct span *spans;
    const i64 *roots;     // the addresses of each span's segments
    const u64 *row_count; // if set, the only span stops here at the latest
    const i64 *arguments;

    struct heap scratch, kept;
    struct premise premises[PREMISES];

    struct group_states states;
    const i64 *cells;
    u32 cell_count;
    u32 keeps_all; // no string outlives the launch unless it is copied to `kept`
    u32 warp_offset_bytes, warp_bytes; // each warp's own part of shared memory

    // For the interpreter.
    const struct instruction *program;
    u8 *spilled_warps;        // holds the warps' parts, if shared memory cannot
    u32 shared_program_bytes; // of the part for tiles, if a copy lies just before the warps' parts
    u32 row_program;          // where the part for each tile starts, after that for each span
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
