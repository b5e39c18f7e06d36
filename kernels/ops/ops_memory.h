// Operations that read or write memory.
#pragma once

#include "kernels/encoding.h"
#include "kernels/group_states.h"
#include "kernels/hash_table.h"
#include "kernels/text/best_text.h"

INLINE u8 *element_at(i64 address, i32 stride_bytes, i32 index) {
    return in_device_memory(address) + (u64)(u32)index * (u32)stride_bytes;
}

// X(as stored, register class)
#define NUMBER_TYPES(X)                                                                            \
    X(b8, b8)                                                                                      \
    X(i8, i32) X(u8, i32) X(i16, i32) X(u16, i32) X(i32, i32) X(i64, i64) X(f32, f32) X(f64, f64)
#define STORED_TYPES(X)                                                                            \
    NUMBER_TYPES(X)                                                                                \
    X(i128, i128) X(str, str)

// `reload` is for memory that this launch wrote.
#define STORED_FUNCTIONS(stored, T)                                                                \
    INLINE T op_load_##stored(i64 address, i32 stride_bytes, i32 index) {                          \
        return READ((const stored *)element_at(address, stride_bytes, index));                     \
    }                                                                                              \
    INLINE T op_reload_##stored(i64 address, i32 stride_bytes, i32 index) {                        \
        return *(const stored *)element_at(address, stride_bytes, index);                          \
    }                                                                                              \
    INLINE b8 op_store_##stored(struct worker *worker, i64 address, i32 index, T value, b8 when) { \
        (void)worker;                                                                              \
        if (when) *(stored *)element_at(address, sizeof(stored), index) = value;                   \
        return 0;                                                                                  \
    }
// NOLINTNEXTLINE(bugprone-signed-char-misuse,bugprone-narrowing-conversions): that is their job
STORED_TYPES(STORED_FUNCTIONS)
#undef STORED_FUNCTIONS
#define STORED_OPS(stored, T)                                                                      \
    OP3(LOAD, load_##stored, T, i64, i32, i32)                                                     \
    OP3(FETCH, reload_##stored, T, i64, i32, i32)                                                  \
    OP4(EFFECT, store_##stored, b8, i64, i32, T, b8)

// Where a row's value starts in its 32-bit lane, counting through all the blocks.
INLINE u32 lane_bit_u32(u32 width, u32 row) {
    return ((row >> BLOCK_SHIFT) * 32 + lane_row(row, 32)) * width;
}
INLINE u32 low_mask_u32(u32 width) { return (u32)((1UL << width) - 1); }

#define UNPACK_FUNCTION(lane, T)                                                                   \
    INLINE T op_unpack_##lane(i64 words, i32 width, i32 row) {                                     \
        return (T)unpack_##lane((const lane *)words, (u32)width, (u32)row);                        \
    }
UNPACK_FUNCTION(u8, i32)
UNPACK_FUNCTION(u16, i32)
UNPACK_FUNCTION(u64, i64)
#undef UNPACK_FUNCTION

// The commonest one, in 32-bit arithmetic: a lane has no more bits than the array has rows.
INLINE i32 op_unpack_u32(i64 words, i32 width, i32 row) {
    const u32 bit = lane_bit_u32((u32)width, (u32)row), shift = bit % 32;
    const u32 *word =
        (const u32 *)element_at(words, sizeof(u32), (i32)(bit - shift + (u32)row % 32));
    const u32 low = READ(word), high = shift > 32 - (u32)width ? READ(word + 32) : 0;
    return (i32)(join_u32(low, high, shift) & low_mask_u32((u32)width));
}

// The address itself. It tells the code generator that rows look values up there, that those take
// `size_bytes` in this span, and that they fit `room_bytes` in every span.
INLINE i64 op_dictionary(i64 address, i32 size_bytes, i32 room_bytes) {
    return (void)size_bytes, (void)room_bytes, address;
}

// How many of a node's positions are at or before `row`.
INLINE i32 op_search_i32(i64 positions, i64 index, i32 shift, i32 row) {
    return (i32)positions_before_u32((const u32 *)positions, (const u32 *)index, (u32)shift,
                                     (u32)row, true);
}
INLINE i32 op_search_i64(i64 positions, i64 index, i32 shift, i64 row) {
    return (i32)positions_before_i64((const i64 *)positions, (const u32 *)index, (u32)shift, row,
                                     true);
}

// Which of a node's patches is at `row`, by its marks, or -1.
INLINE i32 op_patch_number(i64 marks, i32 row) {
    u64 entry = READ((const u64 *)marks + ((u32)row >> 5));
    u32 up_to_row = (u32)entry << (31 - (row & 31));
    return (i32)up_to_row < 0 ? (i32)(entry >> 32) + count_ones(up_to_row) - 1 : -1;
}

// The patch at `row`, of these plain ones, or else the value. Only a CPU's programs have it.
INLINE f64 op_patched_f64(i64 marks, i64 patches, f64 value, i32 row) {
    i32 number = op_patch_number(marks, row);
    return number < 0 ? value : READ((const f64 *)patches + number);
}

INLINE b8 op_test_bit(i64 words, i32 bit) {
    return READ((const u32 *)words + ((u32)bit >> 5)) >> (bit & 31) & 1;
}

INLINE void set_bits_of(u32 *word, u32 mask) {
    if (mask && ~atomic_peek_u32(word) & mask) atomic_or_u32(word, mask);
}

INLINE b8 op_set_bit(struct worker *worker, i64 words, i32 bit, b8 when) {
    (void)worker;
    if (when) set_bits_of((u32 *)words + ((u32)bit >> 5), 1U << (bit & 31));
    return 0;
}

// Adds one to a counter, and returns what it held.
INLINE i32 op_count_up(struct worker *worker, i64 counters, i32 index, b8 when) {
    (void)worker;
    return when ? (i32)atomic_count_u32((u32 *)counters + (u32)index) : 0;
}

// Sets a flag, and returns true for the one row that found it clear.
INLINE b8 op_come_first(struct worker *worker, i64 flags, i32 index, b8 when) {
    (void)worker;
    u32 *flag = (u32 *)flags + (u32)index;
    return when && !atomic_peek_u32(flag) && !atomic_claim_u32(flag, 1);
}

// Takes `amount` places from a counter that all rows share, and returns the first. The interpreter
// takes a whole tile's at once.
INLINE i64 op_claim(struct worker *worker, i64 counter, i32 amount, b8 when) {
    (void)worker;
    if (!when) return 0;
    return (i64)(amount == 1 ? atomic_count_u64((u64 *)counter)
                             : atomic_add_u64((u64 *)counter, (u32)amount));
}

INLINE i64 op_scratch(struct worker *worker, i64 size_bytes, b8 when) {
    return when ? (i64)scratch_take(worker, size_bytes) : 0;
}

INLINE str op_keep(struct worker *worker, str text, b8 when) {
    return when ? worker_keep(worker, text) : str_of(0, 0);
}

OUTLINE void report_failure(const struct launch *launch, i32 check, str culprit) {
    if (!launch_halt(launch, HALT_FAILED + (u32)check)) return;
    launch->culprit[0] = (u8)LESSER(culprit.length, CULPRIT_BYTES - 1);
    for (int i = 0; i < launch->culprit[0]; i++) launch->culprit[1 + i] = culprit.data[i];
}

INLINE b8 op_fail(struct worker *worker, i32 check, str culprit, b8 when) {
    if (when) report_failure(worker->launch, check, culprit);
    return 0;
}

#define MEMORY_OPS                                                                                 \
    STORED_TYPES(STORED_OPS)                                                                       \
    OP3(LOAD, unpack_u8, i32, i64, i32, i32)                                                       \
    OP3(LOAD, unpack_u16, i32, i64, i32, i32)                                                      \
    OP3(LOAD, unpack_u32, i32, i64, i32, i32)                                                      \
    OP3(LOAD, unpack_u64, i64, i64, i32, i32)                                                      \
    OP3(PURE, dictionary, i64, i64, i32, i32)                                                      \
    OP4(FETCH, search_i32, i32, i64, i64, i32, i32)                                                \
    OP4(FETCH, search_i64, i32, i64, i64, i32, i64)                                                \
    OP2(LOAD, patch_number, i32, i64, i32)                                                         \
    OP4(FETCH, patched_f64, f64, i64, i64, f64, i32)                                               \
    OP2(LOAD, test_bit, b8, i64, i32)                                                              \
    OP3(EFFECT, set_bit, b8, i64, i32, b8)                                                         \
    OP3(EFFECT, count_up, i32, i64, i32, b8)                                                       \
    OP3(EFFECT, come_first, b8, i64, i32, b8)                                                      \
    OP5(EFFECT, offer_text, b8, i64, i32, str, b8, b8)                                             \
    OP3(EFFECT, claim, i64, i64, i32, b8)                                                          \
    OP2(EFFECT, scratch, i64, i64, b8)                                                             \
    OP2(EFFECT, keep, str, str, b8)                                                                \
    OP3(EFFECT, fail, b8, i32, str, b8)                                                            \
    HASH_OPS                                                                                       \
    STATE_OPS
