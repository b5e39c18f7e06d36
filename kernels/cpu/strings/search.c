// The CPU's loop that finds and inserts strings in a hash table.
#include "kernels/cpu/cpu_search.h"
#include "kernels/cpu/strings/strings.h"

enum { NEAR_ENTRIES = 4 };

// The first entry with this hash's state, or else the one that ends a short search.
INLINE u32 likely_slot(const struct wide_entry *table, i32 shift, i64 hash) {
    u32 slot = slot_first(shift, hash);
    for (int step = 0; step < NEAR_ENTRIES; step++, slot = slot_next(shift, slot)) {
        const u32 state = atomic_acquire_u32(&table[slot].state);
        if (state <= ENTRY_BUSY) break;
        if (state != entry_state(hash)) continue;
        // It is compared as a whole vector, which reaches into the next line.
        __builtin_prefetch(table[slot].key.as_str.data);
        __builtin_prefetch((const void *)((u64)table[slot].key.as_str.data + VECTOR_BYTES - 1));
        break;
    }
    return slot;
}

// A short string that is in the table already is found without a branch on its length, and its
// entry's bytes are fetched halfway between the entry and the search.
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
    u32 slots[TILE_ROWS];
    for (u32 later = 0; later < tile.rows + AHEAD; later++) {
        if (later < tile.rows) fetch_entries((i64)table, shift, operand2[later], sizeof *table);
        if (later - AHEAD / 2 < tile.rows)
            slots[later - AHEAD / 2] = likely_slot(table, shift, operand2[later - AHEAD / 2]);
        if (later < AHEAD) continue;
        const u32 row = later - AHEAD, slot = slots[row];
        const struct wide_entry *entry = table + slot;
        const str key = AT(4, row);
        if (atomic_acquire_u32(&entry->state) == entry_state(operand2[row]) &&
            entry->previous == AT(3, row) && is_short(key) && is_same_short(key, entry->key.as_str))
            result[row] = (i32)slot << inserts;
        else if (inserts)
            result[row] = op_insert_str(worker, (i64)table, shift, operand2[row], AT(3, row), key,
                                        AT(5, row));
        else
            result[row] = op_find_str((i64)table, shift, operand2[row], AT(3, row), key);
    }
    return true;
}
