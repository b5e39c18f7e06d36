// Deals a launch's rows out. A block takes a run of units, and its warps take turns in it:
//
//   while (cursor_next_span(...)) while (cursor_next_unit(...)) rows [low, high) after `first`
//
// All lanes of a warp move together.
#pragma once

#include "kernels/worker.h"

enum { UNITS_PER_POLL = 16 };

struct cursor {
    u32 next, end; // units
    u32 span, span_end, units_done;
    i64 first; // the unit's first row, which may lie before the span
    u32 low, high;
};

INLINE i64 span_stop(const struct launch *launch, const struct span *span) {
    i64 stop = READ(&span->stop);
    return launch->row_count ? LESSER(stop, (i64)READ(launch->row_count)) : stop;
}

INLINE bool premises_hold(const struct launch *launch) {
    bool hold = true;
    UNROLLED for (u32 i = 0; i < PREMISES; i++) {
        const struct premise *premise = &launch->premises[i];
        hold &= !premise->counter || READ(premise->counter) <= premise->room;
    }
    if (!hold) launch_halt(launch, HALT_PREMISE);
    return hold;
}

// Until its first move, the cursor's span is that of the block's first unit.
INLINE struct cursor cursor_open(const struct launch *launch, u32 block) {
    const struct span *spans = launch->spans;
    u64 units = READ(&spans[launch->span_count - 1].end_unit);
    if (launch->row_count) {
        i64 start = READ(&spans->start), stop = span_stop(launch, spans);
        units = stop > start
                    ? (u64)(((stop - 1) >> launch->unit_shift) - (start >> launch->unit_shift) + 1)
                    : 0;
    }
    struct cursor cursor = {0, 0, 0, 0, 0, 0, 0, 0};
    cursor.next = (u32)(units * block / launch->blocks);
    // Earlier kernels that were halted left their buffers unwritten, and even a span's own
    // operations may take an index from those.
    bool is_halted = warp_any(launch_is_halted(launch));
    if (premises_hold(launch) && !is_halted)
        cursor.end = (u32)(units * (block + 1) / launch->blocks);
    for (u32 last = launch->span_count - 1; last > cursor.span;) {
        u32 middle = (cursor.span + last) / 2;
        if (READ(&spans[middle].end_unit) <= cursor.next)
            cursor.span = middle + 1;
        else
            last = middle;
    }
    cursor.next += thread_index() / WARP_LANES;
    return cursor;
}

INLINE bool cursor_next_span(struct cursor *cursor, const struct launch *launch) {
    if (cursor->next >= cursor->end) return false;
    while (READ(&launch->spans[cursor->span].end_unit) <= cursor->next) cursor->span++;
    cursor->span_end = LESSER(cursor->end, READ(&launch->spans[cursor->span].end_unit));
    return true;
}

INLINE void cursor_stop(struct cursor *cursor) { cursor->end = cursor->span_end = 0; }

INLINE bool cursor_next_unit(struct cursor *cursor, const struct launch *launch) {
    if (++cursor->units_done % UNITS_PER_POLL == 0 && warp_any(launch_is_halted(launch)))
        cursor_stop(cursor);
    if (cursor->next >= cursor->span_end) return false;
    const struct span *span = &launch->spans[cursor->span];
    i64 start = READ(&span->start), stop = span_stop(launch, span);
    cursor->first = ((start >> launch->unit_shift) + (cursor->next - READ(&span->first_unit)))
                    << launch->unit_shift;
    cursor->low = (u32)GREATER(start - cursor->first, 0);
    cursor->high = (u32)LESSER(stop - cursor->first, 1L << launch->unit_shift);
    cursor->next += block_threads() / WARP_LANES;
    return true;
}

// The address of one of the span's segments.
INLINE i64 span_root(const struct launch *launch, u32 span, u32 root) {
    return READ(launch->roots + (u64)span * launch->root_count + root);
}

INLINE i64 span_position(const struct launch *launch, u32 span) {
    return READ(&launch->spans[span].position);
}

#ifndef USED_NEAR_WORDS
#define USED_NEAR_WORDS NEAR_WORDS
#endif

// An argument takes one word, or two for 16 bytes.
#define ARGUMENT(T)                                                                                \
    INLINE T argument_##T(const struct launch *launch, u32 word) {                                 \
        if ((i32)word >= USED_NEAR_WORDS) return READ((const T *)(launch->arguments + word));      \
        T value;                                                                                   \
        memcpy(&value, launch->near_arguments + word, sizeof value);                               \
        return value;                                                                              \
    }
ARGUMENT(b8)
ARGUMENT(i32)
ARGUMENT(i64)
ARGUMENT(i128)
ARGUMENT(f32)
ARGUMENT(f64)
ARGUMENT(str)
#undef ARGUMENT
