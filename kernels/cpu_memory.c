// The CPU's loops for decoding, loading and storing. They gain from operands that are the same for
// every row, and from rows that are neighbours.
#include "kernels/cpu.h"

enum {
    LANES = BLOCK_ROWS / 32,
    NEARBY_BLOCKS = 4,
    ROWS_WORTH_A_BLOCK = 48, // fewer are quicker to unpack one by one
    FILLED_ROWS = 16,
};

#define EACH_USED_ROW _Pragma("GCC unroll 4") for (u64 i = 0; i < tile.rows; i++)

// Whether the last operand, `rows`, counts up by one.
INLINE bool is_in_order(struct tile tile, const struct instruction *instruction, const i32 *rows) {
    return instruction->reads_row || cpu_are_consecutive(rows, tile.rows);
}

INLINE void unpack_block(const u32 *restrict words, u32 width, u64 block, u32 *restrict values) {
    u32 mask = ~0U >> (32 - width);
    words += block * width * LANES;
    for (u32 at = 0; at < BLOCK_ROWS; at += LANES) {
        u32 bit = lane_row(at, 32) * width, shift = bit % 32;
        const u32 *low = words + (u64)bit / 32 * LANES,
                  *high = shift + width > 32 ? low + LANES : low;
        // A block is read out of order, which hides the stream from the hardware's prefetcher.
        __builtin_prefetch(low + 2 * (u64)width * LANES);
        __builtin_prefetch(low + 2 * (u64)width * LANES + LANES / 2);
        u32 *to = values + at;
        for (u64 lane = 0; lane < LANES; lane++)
            to[lane] = (low[lane] >> shift | high[lane] << 1 << (31 - shift)) & mask;
    }
}

// Finding the places is vector code, and the loads that follow have no branch to wait behind.
INLINE void unpack_scattered(const u32 *words, u32 width, const u32 *rows, u32 count,
                             u32 *restrict values) {
    u64 places[TILE_ROWS];
    u32 shifts[TILE_ROWS], mask = ~0U >> (32 - width);
    for (u64 i = 0; i < count; i++) {
        u32 bit = lane_row(rows[i] % BLOCK_ROWS, 32) * width;
        places[i] = (u64)((rows[i] >> BLOCK_SHIFT) * width + bit / 32) * LANES + rows[i] % LANES;
        shifts[i] = bit % 32;
    }
    for (u64 i = 0; i < count; i++) {
        const u32 *low = words + places[i], *high = low + (u64)(shifts[i] + width > 32) * LANES;
        values[i] = (u32)(((u64)*high << 32 | *low) >> shifts[i]) & mask;
    }
}

INLINE bool unpack_tile(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(u32)
    BIND(0, i64)
    BIND(1, u32)
    BIND(2, u32)
    const u32 *words = (const u32 *)*operand0, width = *operand1, *rows = operand2;
    if (!width) return false;
    _Alignas(64) u32 values[NEARBY_BLOCKS * BLOCK_ROWS];
    if (tile.rows >= ROWS_WORTH_A_BLOCK && is_in_order(tile, instruction, (const i32 *)rows)) {
        u32 skipped = rows[0] % BLOCK_ROWS, done = LESSER(tile.rows, BLOCK_ROWS - skipped);
        if (tile.rows - done < ROWS_WORTH_A_BLOCK) {
            unpack_block(words, width, rows[0] >> BLOCK_SHIFT, skipped ? values : result);
            if (skipped) memcpy(result, values + skipped, done * sizeof(u32));
            for (u32 i = done; i < tile.rows; i++) result[i] = unpack_u32(words, width, rows[i]);
            return true;
        }
    }
    u32 least = ~0U, most = 0;
    for (u32 i = 0; i < tile.rows; i++) {
        least = LESSER(least, rows[i]);
        most = GREATER(most, rows[i]);
    }
    u32 first = least >> BLOCK_SHIFT, blocks = (most >> BLOCK_SHIFT) - first + 1;
    if (blocks > NEARBY_BLOCKS || tile.rows < blocks * ROWS_WORTH_A_BLOCK) {
        unpack_scattered(words, width, rows, tile.rows, result);
        return true;
    }
    for (u64 i = 0; i < blocks; i++) unpack_block(words, width, first + i, values + i * BLOCK_ROWS);
    if (cpu_are_consecutive((const i32 *)rows, tile.rows))
        memcpy(result, values + least % BLOCK_ROWS, tile.rows * sizeof(u32));
    else
        EACH_USED_ROW result[i] = values[rows[i] - first * BLOCK_ROWS];
    return true;
}

INLINE bool are_all_equal(const i32 *numbers, u32 count) {
    if (numbers[0] != numbers[count - 1]) return false;
    i32 differences = 0;
    for (u64 i = 0; i < count; i++) differences |= numbers[i] ^ numbers[0];
    return !differences;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
// A group that lies in one frame or run, or that has no patch, loads once.
#define LOAD_GATHERED(stored, T, stride_bytes)                                                     \
    EACH_GROUP {                                                                                   \
        const i32 *indexes = operand2 + group;                                                     \
        if (tile.rows - group < GROUP_ROWS) {                                                      \
            for (u64 i = 0; i < tile.rows - group; i++)                                            \
                OUT = op_load_##stored(address, stride_bytes, indexes[i]);                         \
        } else if (are_all_equal(indexes, GROUP_ROWS)) {                                           \
            const T value = op_load_##stored(address, stride_bytes, *indexes);                     \
            for (u64 i = 0; i < GROUP_ROWS; i++) OUT = value;                                      \
        } else {                                                                                   \
            _Pragma("GCC unroll 8") for (u64 i = 0; i < GROUP_ROWS; i++) OUT =                     \
                op_load_##stored(address, stride_bytes, indexes[i]);                               \
        }                                                                                          \
    }

#define LOAD_CASE(stored, T)                                                                       \
    case OP_load_##stored: {                                                                       \
        BIND_RESULT(T)                                                                             \
        BIND(0, i64)                                                                               \
        BIND(1, i32)                                                                               \
        BIND(2, i32)                                                                               \
        if (mask0 || mask1 || !mask2) return false;                                                \
        const i64 address = *operand0;                                                             \
        const i32 stride_bytes = *operand1;                                                        \
        if (stride_bytes != sizeof(stored)) {                                                      \
            EACH_USED_ROW result[i] = op_load_##stored(address, stride_bytes, operand2[i]);        \
        } else if (is_in_order(tile, instruction, operand2)) {                                     \
            const i64 first = (i64)element_at(address, sizeof(stored), *operand2);                 \
            for (u64 i = 0; i < tile.rows; i++)                                                    \
                result[i] = op_load_##stored(first + (i64)(i * sizeof(stored)), 0, 0);             \
        } else {                                                                                   \
            LOAD_GATHERED(stored, T, sizeof(stored))                                               \
        }                                                                                          \
        return true;                                                                               \
    }

#define STORE_CASE(stored, T)                                                                      \
    case OP_store_##stored: {                                                                      \
        BIND(0, i64)                                                                               \
        BIND(1, i32)                                                                               \
        BIND(2, T)                                                                                 \
        if (mask0 || !mask1 || !mask2 || !instruction->is_unread ||                                \
            rows_holding(tile, instruction, 3) < tile.rows)                                        \
            return false;                                                                          \
        const i64 address = *operand0;                                                             \
        const i64 first = (i64)element_at(address, sizeof(stored), *operand1);                     \
        if (cpu_are_consecutive(operand1, tile.rows))                                              \
            for (u64 i = 0; i < tile.rows; i++)                                                    \
                op_store_##stored(0, first + (i64)(i * sizeof(stored)), 0, operand2[i], true);     \
        else                                                                                       \
            EACH_USED_ROW op_store_##stored(0, address, operand1[i], operand2[i], true);           \
        return true;                                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

// Consecutive rows take one search, and then walk the positions.
INLINE bool search_in_order(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i32)
    BIND(0, i64)
    BIND(1, i64)
    BIND(2, i32)
    BIND(3, i32)
    if (mask0 || mask1 || mask2 || !mask3) return false;
    const u32 *positions = (const u32 *)*operand0, first = (u32)*operand3;
    if (!is_in_order(tile, instruction, operand3)) return false;
    i32 found = op_search_i32(*operand0, *operand1, *operand2, *operand3);
    // Writing more than a short run needs spares the branch on its length.
    i32 numbers[TILE_ROWS + FILLED_ROWS];
    for (u32 row = 0; row < tile.rows; found++) {
        u32 stop = LESSER(positions[found] - first, tile.rows);
        for (; row < stop; row += FILLED_ROWS)
            for (u64 i = 0; i < FILLED_ROWS; i++) numbers[row + i] = found;
        row = stop;
    }
    memcpy(result, numbers, tile.rows * sizeof(i32));
    return true;
}

// Consecutive rows visit only the patches.
INLINE bool number_patches(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i32)
    BIND(0, i64)
    BIND(1, i32)
    if (mask0 || !mask1 || *operand1 % 32 || !is_in_order(tile, instruction, operand1))
        return false;
    const i64 marks = *operand0;
    const u64 *entries = (const u64 *)marks + *operand1 / 32;
    RUN_FAST(i32, -1)
    for (u32 row = 0; row < tile.rows; row += 64) {
        u64 bits = (u32)entries[row / 32];
        if (row + 32 < tile.rows) bits |= entries[row / 32 + 1] << 32;
        for (; bits; bits &= bits - 1) {
            i32 patched = (i32)row + trailing_zeros(bits);
            result[patched] = op_patch_number(marks, *operand1 + patched);
        }
    }
    return true;
}

// Only fetching the words is not vector code.
INLINE bool test_bits(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(b8)
    BIND(0, i64)
    BIND(1, i32)
    if (mask0 || !mask1) return false;
    const u32 *words = (const u32 *)*operand0;
    _Alignas(64) u32 fetched[TILE_ROWS];
    EACH_USED_ROW fetched[i] = words[(u32)operand1[i] / 32];
    for (u64 i = 0; i < tile.rows; i++) result[i] = fetched[i] >> (operand1[i] & 31) & 1;
    return true;
}

// Neighbours that meet in a word go to it once.
INLINE bool set_bits(struct tile tile, const struct instruction *instruction) {
    BIND(0, i64)
    BIND(1, u32)
    BIND(2, b8)
    if (mask0 || !mask1 || !instruction->is_unread) return false;
    u32 *words = (u32 *)*operand0, places[TILE_ROWS], masks[TILE_ROWS];
    u32 run = 0, last = *operand1 / 32, bits = 0;
    for (u32 i = 0; i < tile.rows; i++) {
        bool is_same = operand1[i] / 32 == last;
        run += !is_same;
        places[run] = last = operand1[i] / 32;
        masks[run] = bits = (bits & -(u32)is_same) | (u32)AT(2, i) << operand1[i] % 32;
    }
    for (u32 i = 0; i <= run; i++) set_bits_of(words + places[i], masks[i]);
    return true;
}

VECTORISED bool cpu_run_memory(struct tile tile, const struct instruction *instruction) {
    if (!tile.rows) return false;
    switch (instruction->opcode) {
        STORED_TYPES(LOAD_CASE)
        STORED_TYPES(STORE_CASE)
    case OP_unpack_u32:
        return is_uniform(instruction, 0) && is_uniform(instruction, 1) &&
               !is_uniform(instruction, 2) && unpack_tile(tile, instruction);
    case OP_search_i32: return search_in_order(tile, instruction);
    case OP_patch_number: return number_patches(tile, instruction);
    case OP_set_bit: return set_bits(tile, instruction);
    case OP_test_bit: return test_bits(tile, instruction);
    default: return false;
    }
}
