// The CPU's loops for running totals. Rows of one group are added up before they reach its cell: a
// whole tile's if there is one group, and neighbours' if the cell is in the table that all share.
// A local cell holds a whole block's sum, so no such partial sum overflows.
#include "kernels/cpu.h"

#include <immintrin.h>

enum { AHEAD = 16 }; // how many cells of the table are being fetched

// Which of a group's rows are in use and act.
WIDE INLINE u64 acting_bits(struct tile tile, const b8 *when, u32 group) {
    __m512i bytes = _mm512_loadu_si512(when);
    return _bzhi_u64(_mm512_test_epi8_mask(bytes, bytes), LESSER(tile.rows - group, 64U));
}

// Runs by where their cell is, which no branch could predict.
struct sorted_runs {
    u16 local[TILE_ROWS], in_table[TILE_ROWS];
    u32 local_count, table_count;
};

INLINE void sort_runs(struct sorted_runs *runs, const i32 *places, u32 count) {
    u32 in_table = 0;
    for (u32 i = 0; i < count; i++) {
        runs->local[i - in_table] = runs->in_table[in_table] = (u16)i;
        in_table += places[i] < 0;
    }
    runs->local_count = count - in_table;
    runs->table_count = in_table;
}

// Once a line has an owner, a row's place takes no branch.
INLINE bool place_tagged(struct tile tile, const struct instruction *instruction,
                         const struct totals *totals) {
    BIND_RESULT(i32)
    BIND(0, i32)
    BIND(2, b8)
    if (!mask0 || !totals->lines || totals->copies != 1) return false;
    const u32 *tags = local_tags(totals);
    for (u32 i = 0; i < tile.rows; i++) {
        u32 group = (u32)operand0[i], line = group & (totals->lines - 1), owner = tags[line];
        result[i] = owner ? (i32)(~group ^ ((~group ^ line) & -(u32)(owner == group + 1)))
                          : op_total_place(totals, (i32)group, (i32)i, AT(2, i));
    }
    return true;
}

// The value or zero, without a branch.
INLINE u32 kept_if_u32(u32 value, bool holds) { return value & -(u32)holds; }
INLINE u64 kept_if_u64(u64 value, bool holds) { return value & -(u64)holds; }
INLINE f64 kept_if_f64(f64 value, bool holds) {
    return f64_of_bits(kept_if_u64(f64_bits(value), holds));
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
// The sum of the amounts that act. Several vectors of sums keep additions from waiting in line.
#define SUM_FUNCTIONS(name, T, vector, suffix)                                                     \
    WIDE static T wide_##name(struct tile tile, const struct instruction *instruction) {           \
        enum { LANES = 64 / sizeof(T), VECTORS = GROUP_ROWS / LANES };                             \
        BIND(2, T)                                                                                 \
        BIND(3, b8)                                                                                \
        vector sums[VECTORS] = {0};                                                                \
        EACH_GROUP {                                                                               \
            u64 bits = acting_bits(tile, operand3 + (group & mask3), group);                       \
            for (u64 i = 0; i < VECTORS; i++)                                                      \
                sums[i] = _mm512_mask_add_##suffix(                                                \
                    sums[i], bits >> i * LANES, sums[i],                                           \
                    _mm512_loadu_##suffix(operand2 + (group & mask2) + i * LANES));                \
        }                                                                                          \
        for (u64 i = 1; i < VECTORS; i++) sums[0] = _mm512_add_##suffix(sums[0], sums[i]);         \
        T lanes[LANES], sum = 0;                                                                   \
        _mm512_storeu_##suffix(lanes, sums[0]);                                                    \
        for (u64 i = 0; i < LANES; i++) sum += lanes[i];                                           \
        return sum;                                                                                \
    }
SUM_FUNCTIONS(sum32, u32, __m512i, epi32)
SUM_FUNCTIONS(sum64, u64, __m512i, epi64)
SUM_FUNCTIONS(sum_real, f64, __m512d, pd)

// With one group, row i of every group of the tile can add to copy i, which is vector code.
#define ADD_TO_COPIES(name)                                                                        \
    RUN_FAST(b8, op_total_##name(totals, cell, (i32)i, IN(2), IN(3) & (group + (u32)i < tile.rows)))

// Without branches, `sums` and `places` receive an entry for each run of rows with one place.
#define ADD_RUNS(name, T)                                                                          \
    T sums[TILE_ROWS + 1], sum = 0;                                                                \
    i32 places[TILE_ROWS + 1], last = *operand1;                                                   \
    u32 run = 0;                                                                                   \
    for (u32 i = 0; i < tile.rows; i++) {                                                          \
        bool is_same = operand1[i] == last;                                                        \
        run += !is_same;                                                                           \
        places[run] = last = operand1[i];                                                          \
        sums[run] = sum = kept_if_##T(sum, is_same) + kept_if_##T(AT(2, i), AT(3, i));             \
    }                                                                                              \
    struct sorted_runs runs;                                                                       \
    sort_runs(&runs, places, run + 1);                                                             \
    for (u32 i = 0; i < runs.local_count; i++)                                                     \
        op_total_##name(totals, cell, places[runs.local[i]], sums[runs.local[i]], true);           \
    for (u32 i = 0; i < runs.table_count; i++) {                                                   \
        u32 at = runs.in_table[i], later = runs.in_table[LESSER(i + AHEAD, runs.table_count - 1)]; \
        __builtin_prefetch(table_cell(totals, cell, (u32)~places[later]), 1);                      \
        op_total_##name(totals, cell, places[at], sums[at], sums[at] != 0);                        \
    }

#define ADD_ROWS(name, amount, when)                                                               \
    _Pragma("GCC unroll 4") for (u64 i = 0; i < tile.rows; i++)                                    \
        op_total_##name(totals, cell, operand1[i], amount, when);

#define SUM_CASE(name, T)                                                                          \
    case OP_total_##name: {                                                                        \
        BIND_RESULT(b8)                                                                            \
        BIND(1, i32)                                                                               \
        BIND(2, T)                                                                                 \
        BIND(3, b8)                                                                                \
        const T same = *operand2;                                                                  \
        if (!instruction->is_unread || !mask1) return false;                                       \
        if (totals->lines == 1 && has_wide_vectors()) {                                            \
            op_total_##name(totals, cell, 0, wide_##name(tile, instruction), true);                \
        } else if (has_lane_copies) {                                                              \
            ADD_TO_COPIES(name)                                                                    \
        } else {                                                                                   \
            u32 count = rows_holding(tile, instruction, 3);                                        \
            if (count == tile.rows && mask2) {                                                     \
                ADD_ROWS(name, operand2[i], true)                                                  \
            } else if (count == tile.rows) {                                                       \
                ADD_ROWS(name, same, true)                                                         \
            } else if (count > tile.rows - tile.rows / 4) {                                        \
                ADD_ROWS(name, kept_if_##T(AT(2, i), operand3[i]), true)                           \
            } else if (count) {                                                                    \
                i32 acting[TILE_ROWS];                                                             \
                cpu_select_rows(operand3, tile.rows, acting);                                      \
                _Pragma("GCC unroll 4") for (u64 i = 0; i < count; i++)                            \
                    op_total_##name(totals, cell, operand1[acting[i]], AT(2, acting[i]), true);    \
            }                                                                                      \
        }                                                                                          \
        return true;                                                                               \
    }

#define RUNS_CASE(name, T)                                                                         \
    case OP_total_##name: {                                                                        \
        BIND(2, T)                                                                                 \
        ADD_RUNS(name, T)                                                                          \
        return true;                                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(bugprone-narrowing-conversions): amounts are unsigned, in signed registers
INLINE bool run_local(struct tile tile, const struct instruction *instruction,
                      const struct totals *totals, i64 cell) {
    const bool has_lane_copies = totals->lines == 1 && totals->copies == GROUP_ROWS;
    switch (instruction->opcode) {
        SUM_CASE(sum32, u32)
        SUM_CASE(sum64, u64)
        SUM_CASE(sum_real, f64)
    case OP_total_max: {
        BIND_RESULT(b8)
        BIND(1, i32)
        BIND(2, i64)
        BIND(3, b8)
        if (has_lane_copies) {
            ADD_TO_COPIES(max)
            return true;
        }
        // A cell is seldom raised, so its rows need not wait for one another's stores.
        u64 *cells = (u64 *)local_cells(totals, cell);
        _Alignas(64) u64 offered[TILE_ROWS];
        EACH_GROUP for (u64 i = 0; i < GROUP_ROWS; i++) offered[group + i] =
            kept_if_u64(IN(2), IN(3));
        if (!mask1) return false;
        _Pragma("GCC unroll 4") for (u64 i = 0; i < tile.rows; i++) {
            u64 known = cells[operand1[i]];
            result[i] = offered[i] >= known;
            if (__builtin_expect(offered[i] > known, 0)) cells[operand1[i]] = offered[i];
        }
        RUN_FAST(b8, OUT & IN(3))
        return true;
    }
    default: return false;
    }
}

INLINE bool run_tagged(struct tile tile, const struct instruction *instruction,
                       const struct totals *totals, i64 cell) {
    BIND(1, i32)
    BIND(3, b8)
    if (!instruction->is_unread || !mask1) return false;
    switch (instruction->opcode) {
        RUNS_CASE(sum32, u32)
        RUNS_CASE(sum64, u64)
        RUNS_CASE(sum_real, f64)
    default: return false;
    }
}
// NOLINTEND(bugprone-narrowing-conversions)

VECTORISED bool cpu_run_totals(struct tile tile, const struct instruction *instruction,
                               const struct totals *totals) {
    if (instruction->opcode < OP_total_place || instruction->opcode > OP_total_max || !tile.rows)
        return false;
    // A copy that no store can reach stays in registers.
    struct totals own = *totals;
    own.is_private = true;
    if (instruction->opcode == OP_total_place) {
        BIND_RESULT(i32)
        BIND(0, i32)
        if (own.is_tagged) return place_tagged(tile, instruction, &own);
        RUN_FAST(i32, op_total_place(&own, IN(0), (i32)i, true))
        return true;
    }
    BIND(0, i64)
    return own.is_tagged ? run_tagged(tile, instruction, &own, *operand0)
                         : run_local(tile, instruction, &own, *operand0);
}
