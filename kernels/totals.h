// Running totals by group. The table in device memory has an entry of cells for each group, and
// starts as zeros, which is nothing for every kind of cell. A block first sums in its shared
// memory: in a copy for each thread if the groups are few, in fewer copies with atomics if they are
// more, and past that in lines that the first groups to come claim, which catches the frequent
// ones. The CPU has the same table and tags, but its own way to add (cpu_totals.h).
#pragma once

#include "kernels/worker.h"

// No block takes more source rows, which is what proves that a narrow local cell is enough.
enum { BLOCK_ROWS_LIMIT_SHIFT = 20 };

// Integers are never negative: lowering adds a bias.
enum cell_kind {
    CELL_SUM32,
    CELL_SUM64,
    CELL_SUM_CARRIED, // 64 bits, whose overflows go straight to a 16-byte cell of the table
    CELL_SUM_REAL,
    CELL_MAX,
};

// A cell is described by one word, so that it can be a constant operand.
INLINE i64 cell_make(enum cell_kind kind, u32 table_bytes, u32 table_offset, u32 local_offset) {
    return (i64)kind << 56 | (i64)table_bytes << 48 | (i64)table_offset << 24 | local_offset;
}
INLINE enum cell_kind cell_kind(i64 cell) { return (enum cell_kind)(cell >> 56); }
INLINE u32 cell_table_bytes(i64 cell) { return (u32)(cell >> 48) & 0xFF; }
INLINE u32 cell_table_offset(i64 cell) { return (u32)(cell >> 24) & 0xFFFFFF; }
INLINE u32 cell_local_offset(i64 cell) { return (u32)cell & 0xFFFFFF; }

// One array for each cell, indexed by line * copies + copy, so that lanes fall in different banks.
INLINE u8 *local_cells(const struct totals *totals, i64 cell) {
    u32 offset = cell_local_offset(cell) * totals->lines * totals->copies;
    return totals->local + offset;
}

// After the cells: for each line, its group plus one.
INLINE u32 *local_tags(const struct totals *totals) {
    return (u32 *)local_cells(totals, totals->line_bytes);
}

INLINE u8 *table_cell(const struct totals *totals, i64 cell, u32 group) {
    return in_device_memory((i64)totals->table) + (u64)group * totals->entry_bytes +
           cell_table_offset(cell);
}

INLINE void table_add(const struct totals *totals, i64 cell, u32 group, u128 amount) {
    u64 *at = (u64 *)table_cell(totals, cell, group), low = (u64)amount;
    if (cell_table_bytes(cell) == 4) {
        atomic_add_u32((u32 *)at, (u32)low);
    } else if (cell_table_bytes(cell) == 8) {
        atomic_add_u64(at, low);
    } else {
        u64 high = (u64)(amount >> 64) + (atomic_add_u64(at, low) + low < low);
        if (high) atomic_add_u64(at + 1, high);
    }
}

INLINE void raise_to(u64 *at, u64 value) {
    if (value > atomic_peek_u64(at)) atomic_max_u64(at, value);
}

// Where the other operations add: an index into the local cells, or ~group for the table.
INLINE i32 op_total_place(const struct totals *totals, i32 group, b8 when) {
    u32 copy = thread_index() & (totals->copies - 1);
    if (!totals->is_tagged) return (i32)((u32)group * totals->copies + copy);
    if (!totals->lines) return ~group;
    u32 line = (u32)group & (totals->lines - 1), *tag = local_tags(totals) + line,
        owner = atomic_peek_u32(tag);
    if (!owner && when) owner = atomic_claim_u32(tag, (u32)group + 1);
    if (!owner || owner == (u32)group + 1) return (i32)(line * totals->copies + copy);
    return ~group;
}

INLINE bool place_is_in_table(const struct totals *totals, i32 place) {
    return totals->is_tagged && place < 0;
}

INLINE u32 place_group(const struct totals *totals, i32 place) {
    u32 line = (u32)place / totals->copies;
    return totals->is_tagged ? atomic_peek_u32(local_tags(totals) + line) - 1 : line;
}

INLINE b8 op_total_sum32(const struct totals *totals, i64 cell, i32 place, i32 amount, b8 when) {
    u32 *cells = (u32 *)local_cells(totals, cell);
    if (place_is_in_table(totals, place)) {
        if (when) table_add(totals, cell, (u32)~place, (u32)amount);
    } else if (totals->is_private) {
        if (when) cells[place] += (u32)amount;
    } else if (when || 2 * totals->copies >= WARP_LANES) {
        // With lanes in different banks, adding zero costs less than a branch.
        atomic_add_u32(cells + place, when ? (u32)amount : 0);
    }
    return 0;
}

// Returns whether the local cell overflowed.
INLINE b8 op_total_sum64(const struct totals *totals, i64 cell, i32 place, i64 amount, b8 when) {
    u64 *cells = (u64 *)local_cells(totals, cell), added = when ? (u64)amount : 0;
    if (place_is_in_table(totals, place)) {
        if (added) table_add(totals, cell, (u32)~place, added);
        return 0;
    }
    if (totals->is_private) return when && (cells[place] += added) < added;
    if (!added) return 0;
    // Shared memory adds 32 bits in hardware, but 64 only by a loop that retries.
    u32 *halves = (u32 *)(cells + place), low = (u32)added;
    u64 high = (added >> 32) + (atomic_add_u32(halves, low) + low < low);
    return high && (atomic_add_u32(halves + 1, (u32)high) + high) >> 32;
}

INLINE b8 op_total_sum_carried(const struct totals *totals, i64 cell, i32 place, i64 amount,
                               b8 when) {
    if (op_total_sum64(totals, cell, place, amount, when))
        atomic_add_u64((u64 *)table_cell(totals, cell, place_group(totals, place)) + 1, 1);
    return 0;
}

INLINE b8 op_total_sum_real(const struct totals *totals, i64 cell, i32 place, f64 amount, b8 when) {
    f64 *cells = (f64 *)local_cells(totals, cell);
    if (place_is_in_table(totals, place)) {
        if (when) atomic_add_f64((f64 *)table_cell(totals, cell, (u32)~place), amount);
    } else if (totals->is_private) {
        if (when) cells[place] += amount;
    } else if (when) {
        atomic_add_f64(cells + place, amount);
    }
    return 0;
}

// Unsigned. Returns whether the value could still be the greatest.
INLINE b8 op_total_max(const struct totals *totals, i64 cell, i32 place, i64 value, b8 when) {
    u64 *cells = (u64 *)local_cells(totals, cell), offered = when ? (u64)value : 0;
    if (totals->is_private && !place_is_in_table(totals, place)) {
        cells[place] = GREATER(cells[place], offered);
        return when & (cells[place] == offered);
    }
    if (!when) return 0;
    u64 *at = place_is_in_table(totals, place) ? (u64 *)table_cell(totals, cell, (u32)~place)
                                               : cells + place;
    u64 known = atomic_peek_u64(at);
    if (offered > known) atomic_max_u64(at, offered);
    return offered >= known;
}

#define TOTAL_OPS                                                                                  \
    OP2(TOTAL, total_place, i32, i32, b8)                                                          \
    OP4(TOTAL, total_sum32, b8, i64, i32, i32, b8)                                                 \
    OP4(TOTAL, total_sum64, b8, i64, i32, i64, b8)                                                 \
    OP4(TOTAL, total_sum_carried, b8, i64, i32, i64, b8)                                           \
    OP4(TOTAL, total_sum_real, b8, i64, i32, f64, b8)                                              \
    OP4(TOTAL, total_max, b8, i64, i32, i64, b8)

INLINE u64 totals_local_bytes(const struct totals *totals) {
    return (u64)totals->lines * (totals->line_bytes * totals->copies + (totals->is_tagged ? 4 : 0));
}

// Every thread of the block calls this and totals_close.
INLINE void totals_open(const struct totals *totals) {
    u32 words = (u32)(totals_local_bytes(totals) / 4);
    for (u32 i = thread_index(); i < words; i += block_threads()) ((u32 *)totals->local)[i] = 0;
    block_sync();
}

INLINE void totals_merge(const struct totals *totals, i64 cell, u32 line) {
    const u8 *cells = local_cells(totals, cell);
    u128 sum = 0;
    u64 greatest = 0;
    f64 real = 0;
    ROLLED for (u32 i = 0; i < totals->copies; i++) {
        // Each thread starts at another copy, to stay out of its neighbours' bank.
        u32 place = line * totals->copies + ((i + thread_index()) & (totals->copies - 1));
        u64 word = cell_kind(cell) == CELL_SUM32 ? ((const u32 *)cells)[place]
                                                 : ((const u64 *)cells)[place];
        sum += word;
        greatest = GREATER(greatest, word);
        if (cell_kind(cell) == CELL_SUM_REAL) real += f64_of_bits(word);
    }
    if (!greatest) return;
    u32 group = place_group(totals, (i32)(line * totals->copies));
    if (cell_kind(cell) == CELL_MAX)
        raise_to((u64 *)table_cell(totals, cell, group), greatest);
    else if (cell_kind(cell) == CELL_SUM_REAL)
        atomic_add_f64((f64 *)table_cell(totals, cell, group), real);
    else
        table_add(totals, cell, group, sum);
}

INLINE void totals_close(const struct totals *totals, const struct launch *launch) {
    block_sync();
    ROLLED for (u32 i = thread_index(); i < totals->lines * launch->cell_count;
                i += block_threads())
        totals_merge(totals, READ(launch->cells + i % launch->cell_count), i / launch->cell_count);
}
