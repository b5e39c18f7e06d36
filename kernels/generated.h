// What every generated kernel is made of. It leaves out the operations that few need, since reading
// their headers takes a quarter of the time that a small kernel takes to compile.
#pragma once

#include "kernels/cursor.h"
#include "kernels/ops/ops_memory.h"
#include "kernels/spread.h"
#include "kernels/variable.h"

// In a whole block of 32-bit lanes, lane t of a warp has value 32 * step + t at each step, and all
// of them lie in its own `width` words. With the width and the step constant, those stay in
// registers.
INLINE void lane_load(u32 *held, i64 words, u32 width, i64 first_row) {
    const u32 *own =
        (const u32 *)words + (u64)(first_row >> BLOCK_SHIFT) * width * 32 + lane_index();
    UNROLLED for (u32 word = 0; word < width; word++) held[word] = READ(own + (u64)word * 32);
}

INLINE i32 lane_unpack(const u32 *held, u32 width, u32 step) {
    u32 bit = lane_row(32 * step, 32) * width, shift = bit % 32, value = held[bit / 32] >> shift;
    if (shift + width > 32) value |= held[bit / 32 + 1] << (32 - shift);
    return (i32)(value & ~0U >> (32 - width));
}

// Asks for a column's part of a whole block, of `bits` to a row, ahead of the loads that would each
// wait for a line of it in turn.
INLINE void block_foresee(i64 address, u32 bits, i64 first_row) {
    const i64 line_bytes = 128, start = address + first_row / 8 * bits + lane_index() * line_bytes;
    UNROLLED for (u32 line = 0; line < bits; line += WARP_LANES) {
        if (line + lane_index() < bits) prefetch_far((const u8 *)start + line * line_bytes);
    }
}

// A warp walks through its lists' elements in order, but asks for too few at a time to cover the
// memory's delay. The address need not exist.
INLINE void elements_foresee(i64 address, i32 stride_bytes, i32 index) {
#ifdef __CUDACC__
    const i64 ahead_bytes = 512;
    asm volatile("prefetch.global.L1 [%0];"
                 :
                 : "l"(address + (i64)stride_bytes * index + ahead_bytes));
#else
    (void)address, (void)stride_bytes, (void)index;
#endif
}

// The cache serves a warp's scattered reads a few lines at a time, and shared memory all 32 banks
// at once. So a block copies the dictionary of its first span to just before the warps' parts.
// Every thread calls this, and gets the address of what was copied.
INLINE u8 *dictionary_room(const struct launch *launch, u8 *shared, i32 room_bytes) {
    return shared + launch->warp_offset_bytes - room_bytes;
}
INLINE i64 dictionary_copy(u8 *room, i64 address, i32 size_bytes) {
    UNROLLED_A_LITTLE for (u32 i = thread_index(); i * sizeof(i128) < (u32)size_bytes;
                           i += block_threads())((i128 *)room)[i] = READ((const i128 *)address + i);
    block_sync();
    return address;
}

// The rows of a unit that passed its first conditions, in order, so that full warps do the rest.
INLINE u16 *queue_of(const struct launch *launch, u8 *shared) {
    u32 offset = launch->warp_offset_bytes + thread_index() / WARP_LANES * launch->warp_bytes;
    return (u16 *)(shared + offset);
}

// Of the lanes' 32 x 32 bits. It turns a column of a block's rows for each lane into a run of them,
// or back.
INLINE u32 warp_transpose(u32 bits) {
    u32 low_bits = 0x0000FFFF;
    UNROLLED for (u32 half = 16; half; half /= 2, low_bits ^= low_bits << half) {
        u32 theirs = (u32)warp_exchange(bits, half);
        bits = lane_index() & half ? (bits & ~low_bits) | (theirs >> half & low_bits)
                                   : (bits & low_bits) | (theirs << half & ~low_bits);
    }
    return bits;
}

// Which of this lane's run of a whole block's rows have a patch.
INLINE u32 lane_marks(i64 marks, i64 first_row) {
    return (u32)READ((const u64 *)marks + first_row / 32 + lane_index());
}

// Bit s of `passed` is for this lane's row at step s. Returns how many rows the warp has.
INLINE u32 queue_fill(u16 *queue, u32 passed) {
    if (!warp_any(passed != 0)) return 0;
    passed = warp_transpose(passed);
    u64 total;
    u32 at = (u32)warp_prefix_sum((u64)count_ones(passed), &total);
    warp_sync();
    for (; passed; passed &= passed - 1)
        queue[at++] = (u16)(32 * lane_index() + (u32)trailing_zeros(passed));
    warp_sync();
    return (u32)total;
}

// A warp takes as long as its slowest row, so rows whose work grows steeply with some count go
// together: for triples of a list with a mean length of 3, that spares three turns in four. The
// count rides above the row's number, and is gone after queue_sort.
INLINE void queue_weigh(u16 *entry, i64 count) {
    *entry |= (u16)(LESSER(count, 0xFFFF >> BLOCK_SHIFT) << BLOCK_SHIFT);
}

// Heaviest first, by a bitonic network that compares one way only and so takes any length.
INLINE void queue_sort(u16 *queue, u32 count) {
    ROLLED for (u32 half = 1; half < count; half *= 2) {
        ROLLED for (u32 gap = half; gap; gap /= 2) {
            ROLLED for (u32 pair = lane_index(), low; (low = 2 * pair - (pair & (gap - 1))) < count;
                        pair += WARP_LANES) {
                u32 high = low ^ (gap == half ? 2 * gap - 1 : gap);
                if (high >= count) continue;
                u16 a = queue[low], b = queue[high];
                queue[low] = GREATER(a, b);
                queue[high] = LESSER(a, b);
            }
            warp_sync();
        }
    }
    ROLLED for (u32 at = lane_index(); at < count; at += WARP_LANES) queue[at] &= BLOCK_ROWS - 1;
    warp_sync();
}
