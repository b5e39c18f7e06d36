// The CPU's loops for decoding, loading and storing. They gain from operands that are the same for
// every row, and from rows that are neighbours.
#include "kernels/cpu/cpu.h"

enum {
    LANES = BLOCK_ROWS / 32,
    SPARSEST_ROWS = 20, // rows that are further apart are quicker to unpack one by one
    FILLED_ROWS = 16,
    LINE_BYTES = 64,
};

static const b8 every_row[TILE_ROWS] = {[0 ... TILE_ROWS - 1] = 1};

#define EACH_USED_ROW _Pragma("GCC unroll 4") for (u64 i = 0; i < tile.rows; i++)

// Whether the last operand, `rows`, counts up by one.
INLINE bool is_in_order(struct tile tile, const struct instruction *instruction, const i32 *rows) {
    return instruction->reads_row || cpu_are_consecutive(rows, tile.rows);
}

// Rows `from` to `stop` of a block, both multiples of LANES.
INLINE void unpack_block(const u32 *restrict words, u32 width, u32 from, u32 stop,
                         u32 *restrict to) {
    const u32 mask = ~0U >> (32 - width);
    for (u32 at = from; at < stop; at += LANES, to += LANES) {
        u32 bit = lane_row(at, 32) * width, shift = bit % 32;
        const u32 *low = words + (u64)bit / 32 * LANES,
                  *high = shift + width > 32 ? low + LANES : low;
        // A block is read out of order, which hides the stream from the hardware's prefetcher.
        __builtin_prefetch(low + 2 * (u64)width * LANES);
        __builtin_prefetch(low + 2 * (u64)width * LANES + LANES / 2);
        for (u64 lane = 0; lane < LANES; lane++)
            to[lane] = (low[lane] >> shift | high[lane] << 1 << (31 - shift)) & mask;
    }
}

// From `first`, a multiple of LANES, to `last`, and on to the next such multiple. It is apart so
// that the registers are its own.
VECTORISED static void unpack_rows(const u32 *words, u32 width, u64 first, u64 last, u32 *values) {
    for (u64 row = first, count; row <= last; row += count) {
        const u32 *block = words + (row >> BLOCK_SHIFT) * width * LANES, from = row % BLOCK_ROWS;
        count = LESSER((last | (LANES - 1)) + 1 - row, BLOCK_ROWS - from);
        if (count == BLOCK_ROWS)
            unpack_block(block, width, 0, BLOCK_ROWS, values + (row - first));
        else
            unpack_block(block, width, from, from + (u32)count, values + (row - first));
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
    const bool is_run = is_in_order(tile, instruction, (const i32 *)rows);
    const struct bounds bounds =
        is_run ? (struct bounds){rows[0], rows[0] + tile.rows - 1} : cpu_bounds(rows, tile.rows);
    const u32 first = bounds.least & -LANES, spread = bounds.most - first;
    if (is_run && first == bounds.least) {
        unpack_rows(words, width, first, bounds.most, result);
    } else if (spread >= LESSER(tile.rows * SPARSEST_ROWS, (u32)NEARBY_ROWS)) {
        unpack_scattered(words, width, rows, tile.rows, result);
    } else {
        _Alignas(64) u32 values[NEARBY_ROWS], indexes[TILE_ROWS];
        unpack_rows(words, width, first, bounds.most, values);
        if (is_run) {
            memcpy(result, values + (bounds.least - first), tile.rows * sizeof(u32));
        } else {
            EACH_GROUP for (u64 i = group; i < group + GROUP_ROWS; i++) indexes[i] =
                rows[i] - first;
            cpu_gather_u32(result, values, indexes, tile.rows,
                           (struct bounds){bounds.least - first, spread});
        }
    }
    return true;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
// The hardware's prefetcher stops at each page, and while other operations run.
#define LOAD_IN_ORDER(stored)                                                                      \
    const stored *from = (const stored *)element_at(address, sizeof(stored), *operand2);           \
    u64 row = 0;                                                                                   \
    for (; row + GROUP_ROWS <= tile.rows; row += GROUP_ROWS) {                                     \
        for (u64 i = 0; i < GROUP_ROWS * sizeof(stored); i += LINE_BYTES)                          \
            __builtin_prefetch((const u8 *)(from + row + TILE_ROWS) + i);                          \
        _Pragma("GCC ivdep") for (u64 i = 0; i < GROUP_ROWS; i++)(result + row)[i] =               \
            (from + row)[i];                                                                       \
    }                                                                                              \
    for (; row < tile.rows; row++) result[row] = from[row];

#define LOAD_CASE(stored, T)                                                                       \
    case OP_load_##stored: {                                                                       \
        BIND_RESULT(T)                                                                             \
        BIND(0, i64)                                                                               \
        BIND(1, i32)                                                                               \
        BIND(2, i32)                                                                               \
        if (mask0 || mask1) return false;                                                          \
        const i64 address = *operand0;                                                             \
        const i32 stride_bytes = *operand1;                                                        \
        const bool is_packed = stride_bytes == sizeof(stored);                                     \
        if (!mask2) {                                                                              \
            const T value = op_load_##stored(address, stride_bytes, *operand2);                    \
            RUN_FAST(T, value)                                                                     \
        } else if (is_packed && is_in_order(tile, instruction, operand2)) {                        \
            LOAD_IN_ORDER(stored)                                                                  \
        } else if (is_packed && sizeof(stored) == sizeof(u32)) {                                   \
            cpu_gather_u32((u32 *)result, (const u32 *)address, (const u32 *)operand2, tile.rows,  \
                           cpu_bounds((const u32 *)operand2, tile.rows));                          \
        } else if (is_packed && sizeof(stored) == sizeof(u64)) {                                   \
            cpu_gather_u64((u64 *)result, (const u64 *)address, (const u32 *)operand2, tile.rows,  \
                           cpu_bounds((const u32 *)operand2, tile.rows));                          \
        } else {                                                                                   \
            EACH_USED_ROW result[i] = op_load_##stored(address, stride_bytes, operand2[i]);        \
        }                                                                                          \
        return true;                                                                               \
    }

// A byte that all rows share is mostly a mark that is there already, and writing it again would
// take its line from the other threads.
#define STORE_CASE(stored, T)                                                                      \
    case OP_store_##stored: {                                                                      \
        BIND(0, i64)                                                                               \
        BIND(1, i32)                                                                               \
        BIND(2, T)                                                                                 \
        BIND(3, b8)                                                                                \
        if (mask0 || !mask1 || !instruction->is_unread) return false;                              \
        stored *const cells = (stored *)*operand0;                                                 \
        const u32 count = rows_holding(tile, instruction, 3);                                      \
        if (count == tile.rows && cpu_are_consecutive(operand1, tile.rows)) {                      \
            stored *const to = cells + (u32)*operand1;                                             \
            EACH_GROUP for (u64 i = 0, used = rows_in_group(tile, group); i < used;                \
                            i++)(to + group)[i] = IN(2);                                           \
        } else if (count == tile.rows && mask2) {                                                  \
            EACH_USED_ROW cells[(u32)operand1[i]] = operand2[i];                                   \
        } else if (count) {                                                                        \
            i32 acting[TILE_ROWS];                                                                 \
            cpu_select_rows(mask3 ? operand3 : every_row, tile.rows, acting);                      \
            for (u64 i = 0; i < count; i++) {                                                      \
                const stored value = AT(2, acting[i]);                                             \
                stored *const to = cells + (u32)operand1[acting[i]];                               \
                if (mask2 || sizeof value > 1 || *(u8 *)to != *(const u8 *)&value) *to = value;    \
            }                                                                                      \
        }                                                                                          \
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

// As count_ones, in steps that every kind of vector has. The compiler would turn the usual form,
// which ends in a product, into its scalar instruction.
INLINE u32 count_ones_in_lanes(u32 bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F;
    bits += bits >> 8;
    return (bits + (bits >> 16)) & 63;
}

INLINE void number_scattered_patches(const u64 *entries, const u32 *rows, u32 count,
                                     i32 *restrict numbers) {
    _Alignas(64) u32 places[TILE_ROWS];
    _Alignas(64) u64 fetched[TILE_ROWS];
    for (u64 i = 0; i < count; i++) places[i] = rows[i] / 32;
    cpu_gather_u64(fetched, entries, places, count, cpu_bounds(places, count));
    for (u64 i = 0; i < count; i++) {
        const u32 up_to_row = (u32)fetched[i] << (31 - rows[i] % 32);
        numbers[i] =
            (i32)(((u32)(fetched[i] >> 32) + count_ones_in_lanes(up_to_row)) & -(up_to_row >> 31)) -
            1;
    }
}

// Consecutive rows from `first`, a multiple of 32, visit only the patches.
#define EACH_PATCHED(marks, first)                                                                 \
    for (u32 start = 0; start < tile.rows; start += 64)                                            \
        for (u64 bits = marks_from(marks, (first) + start, tile.rows - start), row;                \
             bits && (row = start + (u64)trailing_zeros(bits), true); bits &= bits - 1)

INLINE u64 marks_from(i64 marks, u32 first, u32 count) {
    const u64 *entries = (const u64 *)marks + first / 32;
    return (u32)entries[0] | (count > 32 ? entries[1] << 32 : 0);
}

INLINE bool number_patches(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i32)
    BIND(0, i64)
    BIND(1, i32)
    if (mask0 || !mask1) return false;
    const i64 marks = *operand0;
    if (*operand1 % 32 || !is_in_order(tile, instruction, operand1)) {
        number_scattered_patches((const u64 *)marks, (const u32 *)operand1, tile.rows, result);
        return true;
    }
    RUN_FAST(i32, -1)
    EACH_PATCHED(marks, (u32)*operand1) result[row] = op_patch_number(marks, *operand1 + (i32)row);
    return true;
}

INLINE bool patch_reals(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(f64)
    BIND(0, i64)
    BIND(1, i64)
    BIND(2, f64)
    BIND(3, i32)
    if (mask0 || mask1 || !mask3 || *operand3 % 32 || !is_in_order(tile, instruction, operand3))
        return false;
    RUN_FAST(f64, IN(2))
    const f64 *patches = (const f64 *)*operand1 + (((const u64 *)*operand0)[*operand3 / 32] >> 32);
    EACH_PATCHED(*operand0, (u32)*operand3) result[row] = *patches++;
    return true;
}

INLINE bool test_bits(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(b8)
    BIND(0, i64)
    BIND(1, i32)
    if (mask0 || !mask1) return false;
    const u32 *words = (const u32 *)*operand0;
    _Alignas(64) u32 places[TILE_ROWS], fetched[TILE_ROWS];
    EACH_GROUP for (u64 i = 0; i < GROUP_ROWS; i++) places[group + i] = (u32)IN(1) / 32;
    cpu_gather_u32(fetched, words, places, tile.rows, cpu_bounds(places, tile.rows));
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
    case OP_patched_f64: return patch_reals(tile, instruction);
    case OP_set_bit: return set_bits(tile, instruction);
    case OP_test_bit: return test_bits(tile, instruction);
    default: return false;
    }
}
