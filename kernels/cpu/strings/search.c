// The CPU's loop that finds and inserts strings in a hash table.
#include "kernels/cpu/strings/strings.h"

enum { NEAR_ENTRIES = 4, AHEAD = 32, TEXT_AHEAD = 12 };

// Gives each row the first entry with its hash's state, or else the one that ends a short search.
// Each round looks at one entry for every row that is still searching, with no branch on its state.
INLINE void find_likely(const struct wide_entry *table, i32 shift, const i64 *hashes, u32 rows,
                        u32 *slots, u32 *states) {
    u32 searching[TILE_ROWS], count = 0;
    for (u32 row = 0; row < LESSER(rows, (u32)AHEAD); row++)
        __builtin_prefetch(table + slot_first(shift, hashes[row]));
    for (u32 row = 0; row < rows; row++) {
        __builtin_prefetch(table + slot_first(shift, hashes[LESSER(row + AHEAD, rows - 1)]));
        const u32 slot = slots[row] = slot_first(shift, hashes[row]);
        const u32 state = states[row] = atomic_acquire_u32(&table[slot].state);
        const bool goes_on = (state > ENTRY_BUSY) & (state != entry_state(hashes[row]));
        __builtin_prefetch(table + slot + goes_on);
        searching[count] = row;
        count += goes_on;
    }
    for (int step = 1; count && step < NEAR_ENTRIES; step++) {
        u32 kept = 0;
        for (u32 at = 0; at < count; at++) {
            const u32 row = searching[kept] = searching[at];
            const u32 slot = slots[row] = slot_next(shift, slots[row]);
            const u32 state = states[row] = atomic_acquire_u32(&table[slot].state);
            const bool goes_on = (state > ENTRY_BUSY) & (state != entry_state(hashes[row]));
            __builtin_prefetch(table + slot + goes_on);
            kept += goes_on;
        }
        count = kept;
    }
}

// A short string that is in the table already is found without a branch on its length.
bool OWN_NAME(cpu_search_strings)(struct tile tile, const struct instruction *instruction,
                                  struct worker *worker) {
    BIND_RESULT(i32)
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, i64)
    BIND(3, i32)
    BIND(4, str)
    BIND(5, b8)
    if (mask0 || mask1 || !mask2) return false;
    const struct wide_entry *table = (const struct wide_entry *)*operand0;
    const i32 shift = *operand1;
    const bool inserts = instruction->opcode == OP_insert_str;
    u32 slots[TILE_ROWS], states[TILE_ROWS];
    find_likely(table, shift, operand2, tile.rows, slots, states);
    _Alignas(64) b8 is_likely[TILE_ROWS], is_open[TILE_ROWS];
    for (u64 row = 0; row < tile.rows; row++) {
        is_likely[row] = states[row] == entry_state(operand2[row]);
        is_open[row] = inserts | (states[row] != 0);
        result[row] = -1;
    }
    struct doubts doubts;
    doubts.count = cpu_select_rows(is_likely, tile.rows, doubts.rows);
    EACH_UNVERIFIED(doubts) {
        const u8 *later =
            table[slots[doubts.rows[LESSER(at + TEXT_AHEAD, doubts.count - 1)]]].key.as_str.data;
        // It is compared as a whole vector, which reaches into the next line.
        __builtin_prefetch(later);
        __builtin_prefetch((const void *)((u64)later + VECTOR_BYTES - 1));
        const struct wide_entry *entry = table + slots[row];
        const str key = AT(4, row);
        is_open[row] = !(entry->previous == AT(3, row) && is_short(key) &&
                         is_same_short(key, entry->key.as_str));
        result[row] = (i32)slots[row] << inserts;
    }
    doubts.count = cpu_select_rows(is_open, tile.rows, doubts.rows);
    EACH_UNVERIFIED(doubts)
    result[row] = inserts ? op_insert_str(worker, (i64)table, shift, operand2[row], AT(3, row),
                                          AT(4, row), AT(5, row))
                          : op_find_str((i64)table, shift, operand2[row], AT(3, row), AT(4, row));
    return true;
}
