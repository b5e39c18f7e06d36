#include "kernels/cpu.h"

enum {
    LANES = BLOCK_ROWS / 32,
    NEARBY_BLOCKS = 4,
    ROWS_WORTH_A_BLOCK = 48, // fewer are quicker to unpack one by one
};

INLINE bool is_uniform(const struct instruction *instruction, int operand) {
    return instruction->operand[operand] & OPERAND_UNIFORM;
}

INLINE void unpack_block(const u32 *restrict words, u32 width, u32 *restrict values) {
    u32 mask = ~0U >> (32 - width);
    for (u32 at = 0; at < BLOCK_ROWS; at += LANES) {
        u32 bit = lane_row(at, 32) * width, shift = bit % 32;
        const u32 *low = words + (u64)bit / 32 * LANES,
                  *high = shift + width > 32 ? low + LANES : low;
        u32 *to = values + at;
        for (u64 lane = 0; lane < LANES; lane++)
            to[lane] = (low[lane] >> shift | high[lane] << 1 << (31 - shift)) & mask;
    }
}

// Unpacks whole blocks, if the tile's rows lie close together.
INLINE bool unpack_nearby(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(u32)
    BIND(0, i64)
    BIND(1, u32)
    const u32 *words = (const u32 *)AT(0, 0), width = AT(1, 0);
    const u32 *rows = (const u32 *)register_at(tile, instruction->operand[2], sizeof(u32));
    if (!width) return false;
    if (instruction->reads_row && rows[0] % BLOCK_ROWS == 0) {
        unpack_block(words + (u64)(rows[0] >> BLOCK_SHIFT) * width * LANES, width, result);
        return true;
    }
    u32 least = ~0U, most = 0, gaps = 0;
    for (u32 i = 0; i < tile.rows; i++) {
        least = LESSER(least, rows[i]);
        most = GREATER(most, rows[i]);
        gaps |= rows[i] ^ (rows[0] + i);
    }
    u32 first = least >> BLOCK_SHIFT, blocks = (most >> BLOCK_SHIFT) - first + 1;
    if (blocks > NEARBY_BLOCKS || tile.rows < blocks * ROWS_WORTH_A_BLOCK) return false;
    _Alignas(64) u32 values[NEARBY_BLOCKS * BLOCK_ROWS];
    for (u64 i = 0; i < blocks; i++)
        unpack_block(words + (first + i) * width * LANES, width, values + i * BLOCK_ROWS);
    if (!gaps)
        memcpy(result, values + least % BLOCK_ROWS, tile.rows * sizeof(u32));
    else
        for (u32 i = 0; i < tile.rows; i++) result[i] = values[rows[i] - first * BLOCK_ROWS];
    return true;
}

// With the operands but the last the same for every row, the loop holds them in registers.
#define LOAD_CASE(stored, T)                                                                       \
    case OP_load_##stored: {                                                                       \
        BIND_RESULT(T)                                                                             \
        BIND(0, i64)                                                                               \
        BIND(1, i32)                                                                               \
        BIND(2, i32)                                                                               \
        const i64 address = AT(0, 0);                                                              \
        const i32 stride_bytes = AT(1, 0);                                                         \
        if (instruction->reads_row && stride_bytes == sizeof(T) && sizeof(stored) == sizeof(T))    \
            memcpy(result, element_at(address, stride_bytes, AT(2, 0)), tile.rows * sizeof(T));    \
        else                                                                                       \
            for (u64 i = 0; i < tile.rows; i++)                                                    \
                result[i] = op_load_##stored(address, stride_bytes, operand2[i]);                  \
        return true;                                                                               \
    }

INLINE bool run_load(struct tile tile, const struct instruction *instruction) {
    if (!is_uniform(instruction, 0) || !is_uniform(instruction, 1) || is_uniform(instruction, 2))
        return false;
    switch (instruction->opcode) {
        STORED_TYPES(LOAD_CASE)
    case OP_unpack_u32: return unpack_nearby(tile, instruction);
    default: return false;
    }
}

// With one group, row i of every group of the tile adds to copy i, which is vector code.
#define TOTAL_CASE(name, T)                                                                        \
    case OP_total_##name: {                                                                        \
        BIND_RESULT(b8)                                                                            \
        BIND(0, i64)                                                                               \
        BIND(1, i32)                                                                               \
        BIND(2, T)                                                                                 \
        BIND(3, b8)                                                                                \
        const i64 cell = AT(0, 0);                                                                 \
        if (own.lines > 1 || own.copies != GROUP_ROWS)                                             \
            RUN_PURE(b8, op_total_##name(&own, cell, IN(1), IN(2), IN(3)))                         \
        else                                                                                       \
            RUN_FAST(b8, op_total_##name(&own, cell, (i32)i, IN(2),                                \
                                         IN(3) & (group + (u32)i < tile.rows)))                    \
        return true;                                                                               \
    }

// What a histogram does: one amount for every row that acts, to many groups.
INLINE bool count_by_group(struct tile tile, const struct instruction *instruction,
                           const struct totals *totals) {
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, u32)
    BIND(3, b8)
    if (!mask1 || mask2 || !instruction->is_unread) return false;
    u32 *cells = (u32 *)local_cells(totals, AT(0, 0)), amount = *operand2;
    i32 acting[TILE_ROWS];
    u32 count = mask3 ? cpu_select_rows(operand3, tile.rows, acting) : *operand3 ? tile.rows : 0;
    if (mask3)
        for (u64 i = 0; i < count; i++) cells[operand1[acting[i]]] += amount;
    else
        for (u64 i = 0; i < count; i++) cells[operand1[i]] += amount;
    return true;
}

INLINE bool run_total(struct tile tile, const struct instruction *instruction,
                      const struct totals *totals) {
    if (totals->is_tagged) return false;
    if (instruction->opcode == OP_total_sum32 && totals->lines > 1 &&
        count_by_group(tile, instruction, totals))
        return true;
    struct totals own = *totals;
    own.is_private = true;
    own.is_tagged = false;
    switch (instruction->opcode) {
        TOTAL_CASE(sum32, i32)
        TOTAL_CASE(sum64, i64)
        TOTAL_CASE(sum_real, f64)
        TOTAL_CASE(max, i64)
    case OP_total_place: {
        BIND_RESULT(i32)
        BIND(0, i32)
        RUN_FAST(i32, op_total_place(&own, IN(0), (i32)i, true))
        return true;
    }
    default: return false;
    }
}

INLINE bool none_hold(struct tile tile, const struct instruction *instruction) {
    BIND(2, b8)
    b8 any = 0;
    EACH_GROUP for (u64 i = 0; i < GROUP_ROWS; i++) any |= IN(2) & (group + (u32)i < tile.rows);
    return !any;
}

VECTORISED bool cpu_run_shortcut(struct tile tile, const struct instruction *instruction,
                                 const struct totals *totals) {
    if (instruction->opcode == OP_fail) return none_hold(tile, instruction);
    return run_load(tile, instruction) || run_total(tile, instruction, totals);
}
