// What a thread keeps from row to row, and how it stops a launch.
#pragma once

#include "kernels/atomic.h"
#include "kernels/launch.h"

// Memory that a launch takes from, and never gives back. `used_bytes` counts on past the end, which
// tells the host how much to offer next time.
struct heap {
    u8 *data;
    u64 *used_bytes;
    u64 size_bytes;
};

struct worker {
    u32 *halt;
    u8 *shared;
    const struct heap *scratch;
    u8 *scratch_start, *scratch_next, *scratch_end;
};

// The first reason to halt stands. Returns whether this was it.
INLINE bool worker_halt(struct worker *worker, u32 reason) {
    return atomic_peek_u32(worker->halt) == 0 && atomic_claim_u32(worker->halt, reason) == 0;
}

INLINE bool worker_is_halted(const struct worker *worker) {
    return atomic_peek_u32(worker->halt) != 0;
}

// Each piece is twice the last, so a thread soon owns enough for any one tile.
OUTLINE u8 *scratch_grow(struct worker *worker, u64 size_bytes) {
    u64 piece_bytes = GREATER(2 * (u64)(worker->scratch_end - worker->scratch_start), size_bytes);
    u64 at = atomic_add_u64(worker->scratch->used_bytes, piece_bytes);
    if (at + piece_bytes > worker->scratch->size_bytes) {
        worker_halt(worker, HALT_FULL);
        return 0;
    }
    worker->scratch_start = worker->scratch->data + at;
    worker->scratch_next = worker->scratch_start + size_bytes;
    worker->scratch_end = worker->scratch_start + piece_bytes;
    return worker->scratch_start;
}

// 16-byte aligned memory that lasts while the current row is worked on. If it is NULL there was no
// room: return an empty string, and the launch will run again with more.
INLINE u8 *scratch_take(struct worker *worker, i64 size_bytes) {
    u64 padded = ((u64)size_bytes | 15) + 1;
    if (padded > (u64)(worker->scratch_end - worker->scratch_next))
        return scratch_grow(worker, padded);
    worker->scratch_next += padded;
    return worker->scratch_next - padded;
}

INLINE void scratch_reset(struct worker *worker) { worker->scratch_next = worker->scratch_start; }
