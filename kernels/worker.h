// What a thread keeps from row to row, and how it stops a launch.
#pragma once

#include "kernels/atomic.h"
#include "kernels/launch.h"

enum { KEPT_PIECE_BYTES = WARP_LANES > 1 ? 256 : 16384, TICKS_PER_POLL = 1024 };

// A thread's own part of a heap.
struct piece {
    u8 *start, *next, *end;
};

struct worker {
    const struct launch *launch;
    struct piece scratch, kept;
};

INLINE struct worker worker_open(const struct launch *launch) {
    struct worker worker = {launch, {0, 0, 0}, {0, 0, 0}};
    return worker;
}

INLINE bool launch_is_halted(const struct launch *launch) {
    return atomic_peek_u32(launch->halt) != 0;
}

// The first reason to halt stands. Returns whether this was it.
INLINE bool launch_halt(const struct launch *launch, u32 reason) {
    return !launch_is_halted(launch) && atomic_claim_u32(launch->halt, reason) == 0;
}

// Names the buffer that has no more room.
INLINE void launch_halt_full(const struct launch *launch, i64 buffer) {
    if (launch_halt(launch, HALT_FULL)) ((struct full_buffer *)launch->culprit)->buffer = buffer;
}

// For loops inside a row: looks at the halt word now and then.
INLINE bool launch_tick_halts(const struct launch *launch, u32 *ticks) {
    return ++*ticks % TICKS_PER_POLL == 0 && launch_is_halted(launch);
}

// Each piece is twice the last, up to `largest_bytes`, so that threads seldom meet at the counter.
INLINE u8 *piece_take(struct piece *piece, const struct heap *heap, u64 size_bytes,
                      u64 largest_bytes) {
    if (size_bytes > (u64)(piece->end - piece->next)) {
        u64 doubled_bytes = LESSER(2 * (u64)(piece->end - piece->start), largest_bytes);
        u64 piece_bytes = GREATER(doubled_bytes, size_bytes);
        u64 at = atomic_add_u64(heap->used_bytes, piece_bytes);
        if (at + piece_bytes > heap->size_bytes) {
            // The counter now says what is needed, so later requests must add only their own size.
            piece->start = piece->next = piece->end = 0;
            return 0;
        }
        piece->start = piece->next = heap->data + at;
        piece->end = piece->start + piece_bytes;
    }
    piece->next += size_bytes;
    return piece->next - size_bytes;
}

// 16-byte aligned memory that lasts while the current row is worked on. If it is NULL there was no
// room: return an empty string, and the launch will run again with more.
INLINE u8 *scratch_take(struct worker *worker, i64 size_bytes) {
    u8 *room =
        piece_take(&worker->scratch, &worker->launch->scratch, ((u64)size_bytes | 15) + 1, ~0UL);
    if (!room) launch_halt_full(worker->launch, (i64)worker->launch->scratch.data);
    return room;
}

INLINE void scratch_reset(struct worker *worker) { worker->scratch.next = worker->scratch.start; }

// The string, somewhere that outlives the launch. Without room it is empty, and the launch goes on
// counting what it would need.
INLINE str worker_keep(struct worker *worker, str text) {
    const struct launch *launch = worker->launch;
    bool in_scratch = (u64)text.data - (u64)launch->scratch.data < launch->scratch.size_bytes;
    if (!text.length || !(launch->keeps_all || in_scratch)) return text;
    u8 *copy = piece_take(&worker->kept, &launch->kept, (u64)text.length, KEPT_PIECE_BYTES);
    if (!copy) return str_of(0, 0);
    memcpy(copy, text.data, (u64)text.length);
    return str_of(copy, text.length);
}
