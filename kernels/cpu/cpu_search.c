// The CPU's loops over hash tables and sorted values.
#include "kernels/cpu/cpu.h"

#include <immintrin.h>

// A later row's entry is fetched first, so that waits for memory overlap with work.
enum { AHEAD = 32 };

// A search often runs on into the next line.
INLINE void fetch_entries(i64 table, i32 shift, i64 hash, u64 entry_bytes) {
    const u64 first = (u64)table + slot_first(shift, hash) * entry_bytes;
    __builtin_prefetch((const void *)first);
    __builtin_prefetch((const void *)(first + 2 * entry_bytes));
}

// Operands 0 to 2 are the table, its shift and the hash.
#define EACH_SEARCH(entry, call)                                                                   \
    BIND_RESULT(i32)                                                                               \
    BIND(0, i64)                                                                                   \
    BIND(1, i32)                                                                                   \
    BIND(2, i64)                                                                                   \
    if (mask0 || mask1 || !mask2) return false;                                                    \
    const i64 table = *operand0;                                                                   \
    const i32 shift = *operand1;                                                                   \
    for (u32 later = 0; later < tile.rows + AHEAD; later++) {                                      \
        if (later < tile.rows) fetch_entries(table, shift, operand2[later], sizeof(entry));        \
        if (later < AHEAD) continue;                                                               \
        const u32 row = later - AHEAD;                                                             \
        const i64 hash = operand2[row];                                                            \
        result[row] = call;                                                                        \
    }                                                                                              \
    return true;

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define WIDE_CASES(T)                                                                              \
    case OP_insert_##T: {                                                                          \
        BIND(3, i32)                                                                               \
        BIND(4, T)                                                                                 \
        BIND(5, b8)                                                                                \
        EACH_SEARCH(struct wide_entry,                                                             \
                    op_insert_##T(worker, table, shift, hash, AT(3, row), AT(4, row), AT(5, row))) \
    }                                                                                              \
    case OP_find_##T: {                                                                            \
        BIND(3, i32)                                                                               \
        BIND(4, T)                                                                                 \
        EACH_SEARCH(struct wide_entry, op_find_##T(table, shift, hash, AT(3, row), AT(4, row)))    \
    }
// NOLINTEND(bugprone-macro-parentheses)

// Each round looks at one entry for every row that is still searching, with no branch on what it
// holds. The first has every row, and is vector code but for its loads. A row that meets a free
// entry gets -1.
INLINE void find_words(const u64 *table, i32 shift, const i64 *hashes, const i64 *keys, u32 rows,
                       i32 *restrict slots) {
    _Alignas(64) u64 firsts[TILE_ROWS];
    _Alignas(64) b8 collides[TILE_ROWS];
    for (u64 row = 0; row < rows; row++) slots[row] = (i32)slot_first(shift, hashes[row]);
    _Pragma("GCC unroll 8") for (u64 row = 0; row < rows; row++) firsts[row] =
        atomic_peek_u64(table + slots[row]);
    for (u64 row = 0; row < rows; row++) {
        collides[row] = (firsts[row] != 0) & (firsts[row] != (u64)keys[row]);
        slots[row] =
            (i32)(slot_next(shift, (u32)slots[row] + collides[row] - 1) | -(u32)(firsts[row] == 0));
    }
    i32 searching[TILE_ROWS];
    rows = cpu_select_rows(collides, rows, searching);
    for (int step = 1; rows && step < LONGEST_SEARCH; step++) {
        u32 kept = 0;
        for (u32 at = 0; at < rows; at++) {
            i32 row = searching[kept] = searching[at];
            u32 slot = (u32)slots[row];
            u64 held = atomic_peek_u64(table + slot);
            u32 goes_on = (held != 0) & (held != (u64)keys[row]);
            slots[row] = (i32)(slot_next(shift, slot + goes_on - 1) | -(u32)(held == 0));
            kept += goes_on;
        }
        rows = kept;
    }
    for (u32 at = 0; at < rows; at++) slots[searching[at]] = -1;
}

INLINE bool search_words(struct tile tile, const struct instruction *instruction,
                         struct worker *worker) {
    BIND_RESULT(i32)
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, i64)
    BIND(3, i64)
    if (mask0 || mask1 || !mask2 || !mask3) return false;
    find_words((const u64 *)*operand0, *operand1, operand2, operand3, tile.rows, result);
    if (instruction->opcode == OP_find_word) return true;
    BIND(4, b8)
    _Alignas(64) b8 is_missing[TILE_ROWS];
    for (u64 row = 0; row < tile.rows; row++) {
        is_missing[row] = result[row] < 0;
        result[row] *= 2;
    }
    i32 missing[TILE_ROWS];
    for (u32 at = 0, count = cpu_select_rows(is_missing, tile.rows, missing); at < count; at++) {
        u32 row = (u32)missing[at];
        result[row] =
            op_insert_word(worker, *operand0, *operand1, operand2[row], operand3[row], AT(4, row));
    }
    return true;
}

// From the last row back, so that strings that keep getting better replace the best once a tile.
INLINE bool offer_texts(struct tile tile, const struct instruction *instruction,
                        struct worker *worker) {
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, str)
    BIND(3, b8)
    BIND(4, b8)
    if (!mask4) return false;
    i32 rows[TILE_ROWS];
    for (u32 count = cpu_select_rows(operand4, tile.rows, rows); count--;)
        op_offer_text(worker, *operand0, AT(1, rows[count]), AT(2, rows[count]), *operand3, true);
    return true;
}

// All rows take each step of their binary searches together, so their loads do not wait for one
// another. A search that starts near its answer has little to wait for.
INLINE bool seek_together(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i32)
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, i32)
    BIND(3, i64)
    BIND(4, b8)
    BIND(5, i32)
    if (mask0 || !mask3 || mask4 || mask5 || *operand5 >= 0) return false;
    const i64 *values = (const i64 *)*operand0;
    const b8 takes_equal = *operand4;
    _Alignas(64) i32 firsts[TILE_ROWS], counts[TILE_ROWS];
    _Alignas(64) i64 middles[TILE_ROWS];
    i32 longest = 0;
    for (u64 row = 0; row < tile.rows; row++) {
        counts[row] = AT(2, row) - AT(1, row);
        firsts[row] = AT(1, row);
        longest |= counts[row];
    }
    for (; longest > 0; longest /= 2) {
        // A finished search reads the first value, which a longer one shows to be there.
        for (u64 row = 0; row < tile.rows; row++)
            middles[row] = values[(firsts[row] + (counts[row] >> 1)) & -(counts[row] > 0)];
        for (u64 row = 0; row < tile.rows; row++) {
            i32 is_passed =
                (middles[row] < operand3[row]) | ((middles[row] == operand3[row]) & !takes_equal);
            firsts[row] += (counts[row] - (counts[row] >> 1)) & -is_passed;
            counts[row] >>= 1;
        }
    }
    memcpy(result, firsts, tile.rows * sizeof *result);
    return true;
}

WIDE static bool test_blocks(struct tile tile, const struct instruction *instruction) {
    enum { LANES = 8 };
    BIND_RESULT(u32)
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, u32)
    BIND(3, i64)
    if (mask0) return false;
    for (u32 row = 0; row < tile.rows; row++) {
        const i64 *values = (const i64 *)*operand0 + AT(1, row);
        const __m512i limit = _mm512_set1_epi64(AT(3, row));
        const u32 count = AT(2, row), wanted = _bzhi_u32(~0U, count);
        u32 bits = 0;
        for (u32 at = 0; at < (count > LANES ? TREE_BLOCK : LANES); at += LANES) {
            const __mmask8 lanes = (__mmask8)(wanted >> at);
            bits |= (u32)_mm512_mask_cmple_epi64_mask(
                        lanes, _mm512_maskz_loadu_epi64(lanes, values + at), limit)
                    << at;
        }
        result[row] = bits;
    }
    return true;
}

WIDE static bool pick_bits(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(u32)
    BIND(0, u32)
    BIND(1, u32)
    if (!mask0 || !mask1) return false;
    for (u64 row = 0; row < tile.rows; row++)
        result[row] = _tzcnt_u32(_pdep_u32(1U << operand1[row] % 32, operand0[row])) % 32;
    return true;
}

VECTORISED bool cpu_run_search(struct tile tile, const struct instruction *instruction,
                               struct worker *worker) {
    switch (instruction->opcode) {
        WIDE_CASES(i128)
        WIDE_CASES(str)
    case OP_insert_pair: {
        BIND(3, i64)
        BIND(4, i64)
        BIND(5, b8)
        EACH_SEARCH(u128,
                    op_insert_pair(worker, table, shift, hash, AT(3, row), AT(4, row), AT(5, row)))
    }
    case OP_find_pair: {
        BIND(3, i64)
        BIND(4, i64)
        EACH_SEARCH(u128, op_find_pair(table, shift, hash, AT(3, row), AT(4, row)))
    }
    case OP_insert_word:
    case OP_find_word: return search_words(tile, instruction, worker);
    case OP_seek_i64: return seek_together(tile, instruction);
    case OP_at_most_bits: return has_wide_vectors() && test_blocks(tile, instruction);
    case OP_nth_bit: return has_wide_vectors() && pick_bits(tile, instruction);
    case OP_offer_text: return offer_texts(tile, instruction, worker);
    default: return false;
    }
}
