// An encoded segment as kernels read it: one block of bytes, with the root node first, that holds
// no pointer. Every reference is a distance in bytes from the node that holds it, so one copy moves
// a segment to the device or to disk. Nodes are 16-byte aligned, and buffers 128-byte aligned, from
// the segment's start. SEGMENT_PADDING_BYTES of readable bytes follow the last buffer.
#pragma once

#include "kernels/prelude.h"

enum { BLOCK_SHIFT = 10, BLOCK_ROWS = 1 << BLOCK_SHIFT, SEGMENT_PADDING_BYTES = 128 };

// How one value is held. STORAGE_BOOL is a byte, 0 or 1.
enum storage {
    STORAGE_BOOL,
    STORAGE_I8,
    STORAGE_I16,
    STORAGE_I32,
    STORAGE_I64,
    STORAGE_U8,
    STORAGE_U16,
    STORAGE_U32,
    STORAGE_U64,
    STORAGE_I128,
    STORAGE_F32,
    STORAGE_F64,
    STORAGE_STRING,
};

// Row i of each. `first` and `second` are the children; A, B and so on are the node's fields. An
// integer or bool node's children may have any integer or bool storage: their values are converted,
// and the result wraps in the node's own storage. A row is null if a row that it reads is null.
enum encoding {
    ENCODING_PLAIN,     // DATA[i]; not for strings
    ENCODING_CONSTANT,  // the bits A, with B above them for 128; not for strings
    ENCODING_SEQUENCE,  // A + i * B
    ENCODING_BITPACKED, // packed value A + i of DATA, WIDTH bits, zero-extended. FastLanes layout,
                        // in lanes as wide as the storage (8 to 64 bits); A < BLOCK_ROWS
    ENCODING_AFFINE,    // A + first[i] * B: frame of reference, common divisor, or plain widening
    ENCODING_FRAMES,    // first[i] + second[(A + i) >> BLOCK_SHIFT]: a reference per block
    ENCODING_PLANES,    // first[i] + (second[i] << WIDTH): WIDTH is 32, or 64 for STORAGE_I128
    ENCODING_ZIGZAG,    // (first[i] >> 1) ^ -(first[i] & 1)
    ENCODING_ALP,     // first[i] * A * B, left to right; A and B are bits of the node's float type
    ENCODING_DICT,    // second[first[i]]; `second` has COUNT >= 1 rows. Only a null code may lie
                      // outside
    ENCODING_RUNEND,  // first[j], for the first of the COUNT positions that is above i
    ENCODING_PATCHED, // second[j] if position j of the COUNT >= 1 is i, else first[i]
    ENCODING_CHUNKED, // chunk j, for the first of the COUNT positions (the chunks' ends) that is
                      // above i. A is the distance to an i64 pair per chunk: its first row, and the
                      // distance from this node to its root
    ENCODING_NULLABLE, // first[i], null unless second[i] (which has no nulls). A null row still
                       // decodes safely
    ENCODING_STRINGS,  // the bytes DATA[first[i] .. first[i + 1]); `first` has one row more, and no
                       // nulls
};

// Positions (of RUNEND, PATCHED and CHUNKED) rise, and lie at DATA as u32 if the node's LENGTH fits
// in 31 bits (B is then 4), else as i64 (B is 8). One more follows them that is above every row.
// INDEX is u32 entries: entry k counts the positions <= (k << WIDTH) - 1, for k from 0 to ((LENGTH
// - 1) >> WIDTH) + 1. WIDTH is chosen for about one position an entry, or fewer.
//
// Where a PATCHED node's positions are many, A is the distance to its marks, and is otherwise 0: a
// u64 for every 32 rows, with a bit for each that is patched, and above those how many were before.
enum node_field {
    NODE_KIND, // node_kind()
    NODE_LENGTH,
    NODE_WIDTH,
    NODE_COUNT,
    NODE_A,
    NODE_B,
    NODE_DATA, // this and the fields below are distances; 0 where unused
    NODE_INDEX,
    NODE_FIRST,
    NODE_SECOND,
    NODE_FIELDS,
};

struct node {
    i64 field[NODE_FIELDS];
    // Integers and bools: every row decodes within these, null and patched-over rows too. They are
    // the storage's whole range if the node's arithmetic may wrap. Strings: bounds on the length.
    i128 low, high;
};

INLINE i64 node_kind(enum encoding encoding, enum storage storage) {
    return (i64)encoding << 8 | storage;
}
INLINE enum encoding node_encoding(const struct node *node) {
    return (enum encoding)(node->field[NODE_KIND] >> 8);
}
INLINE enum storage node_storage(const struct node *node) {
    return (enum storage)(node->field[NODE_KIND] & 0xFF);
}
INLINE const void *node_follow(const struct node *node, enum node_field field) {
    return (const u8 *)node + node->field[field];
}

// FastLanes: value `at` of a block lies in lane `at % lanes`, at this row of the lane.
INLINE u32 lane_row(u32 at, u32 lane_bits) {
    u32 group = (at & 127 & ~(BLOCK_ROWS / lane_bits - 1)) >> 4;
    return (0x73516240U >> (4 * group) & 7) * 8 + (at >> 7 & 7);
}

// The bits of `low` from `shift` up, filled from `high`.
#define JOIN(lane, both, bits)                                                                     \
    INLINE lane join_##lane(lane low, lane high, u32 shift) {                                      \
        return (lane)(((both)high << (bits) | low) >> shift);                                      \
    }
JOIN(u8, u32, 8)
JOIN(u16, u32, 16)
JOIN(u64, u128, 64)
#ifdef __CUDACC__
INLINE u32 join_u32(u32 low, u32 high, u32 shift) { return __funnelshift_r(low, high, shift); }
#else
JOIN(u32, u64, 32)
#endif
#undef JOIN

// For each lane type: where the lane that holds packed value `row` starts, one value of such a
// lane, and both together. A word of every lane takes 128 bytes. At width 0, the padding is read.
#define UNPACK(lane, bits)                                                                         \
    INLINE const lane *lane_of_##lane(const lane *words, u32 width, u64 row) {                     \
        u32 lines = (u32)(row >> BLOCK_SHIFT) * width;                                             \
        return words + (u32)row % (BLOCK_ROWS / (bits)) + (u64)lines * (BLOCK_ROWS / (bits));      \
    }                                                                                              \
    INLINE lane lane_value_##lane(const lane *words, u32 width, u32 row_of_lane) {                 \
        u32 bit = row_of_lane * width, shift = bit % (bits);                                       \
        words += (u64)(bit / (bits)) * (BLOCK_ROWS / (bits));                                      \
        lane low = READ(words),                                                                    \
             high = shift > (bits)-width ? READ(words + BLOCK_ROWS / (bits)) : 0;                  \
        return join_##lane(low, high, shift) &                                                     \
               (width ? (lane)((lane) ~(lane)0 >> ((bits)-width)) : 0);                            \
    }                                                                                              \
    INLINE lane unpack_##lane(const lane *words, u32 width, u64 row) {                             \
        return lane_value_##lane(lane_of_##lane(words, width, row), width,                         \
                                 lane_row((u32)row, bits));                                        \
    }
UNPACK(u8, 8)
UNPACK(u16, 16)
UNPACK(u32, 32)
UNPACK(u64, 64)
#undef UNPACK

// How many positions are below `row`, or at it too if `inclusive`.
#define POSITIONS_BEFORE(name, position)                                                           \
    INLINE u32 name(const position *positions, const u32 *index, u32 shift, position row,          \
                    bool inclusive) {                                                              \
        u32 low = READ(index + (row >> shift)), high = READ(index + (row >> shift) + 1);           \
        while (low < high) {                                                                       \
            u32 middle = low + (high - low) / 2;                                                   \
            if (READ(positions + middle) < row + inclusive)                                        \
                low = middle + 1;                                                                  \
            else                                                                                   \
                high = middle;                                                                     \
        }                                                                                          \
        return low;                                                                                \
    }
POSITIONS_BEFORE(positions_before_u32, u32)
POSITIONS_BEFORE(positions_before_i64, i64)
#undef POSITIONS_BEFORE
