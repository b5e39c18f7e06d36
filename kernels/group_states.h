// Aggregate states by group. The table in device memory has an entry of cells for each group, and
// starts as zeros, which is nothing for every kind of cell. A block first sums in its shared
// memory: in a copy for each thread if the groups are few, in fewer copies with atomics if they are
// more, and past that in lines that the first groups to come claim, which catches the frequent
// ones. The CPU has the same table and tags, but its own way to add (cpu_states.h).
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
    // These are *combined* cells, which share one operation.
    CELL_OR,
    CELL_XOR,
    CELL_PRODUCT, // the bits in which a float differs from 1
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
INLINE u8 *local_cells(const struct group_states *states, i64 cell) {
    u32 offset = cell_local_offset(cell) * states->lines * states->copies;
    return states->local + offset;
}

// After the cells: for each line, its group plus one.
INLINE u32 *local_tags(const struct group_states *states) {
    return (u32 *)local_cells(states, states->line_bytes);
}

INLINE u8 *table_cell(const struct group_states *states, i64 cell, u32 group) {
    return in_device_memory((i64)states->table) + (u64)group * states->entry_bytes +
           cell_table_offset(cell);
}

INLINE void table_add(const struct group_states *states, i64 cell, u32 group, u128 amount) {
    u64 *at = (u64 *)table_cell(states, cell, group), low = (u64)amount;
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

INLINE bool cell_is_combined(i64 cell) { return cell_kind(cell) >= CELL_OR; }

INLINE u64 cell_combined(enum cell_kind kind, u64 a, u64 b) {
    const u64 one = f64_bits(1);
    if (kind == CELL_PRODUCT) return f64_bits(f64_of_bits(a ^ one) * f64_of_bits(b ^ one)) ^ one;
    return kind == CELL_OR ? a | b : a ^ b;
}

INLINE void combine_shared(enum cell_kind kind, u64 *at, u64 word) {
    if (kind == CELL_XOR) {
        atomic_xor_u64(at, word);
        return;
    }
    u64 known = atomic_peek_u64(at);
    if (kind == CELL_PRODUCT)
        while (!atomic_replace_u64(at, &known, cell_combined(kind, known, word))) continue;
    else if (word & ~known)
        atomic_or_u64(at, word);
}

// Where the other operations add: an index into the local cells, or ~group for the table.
INLINE i32 op_state_place(const struct group_states *states, i32 group, b8 when) {
    u32 copy = thread_index() & (states->copies - 1);
    if (!states->is_tagged) return (i32)((u32)group * states->copies + copy);
    if (!states->lines) return ~group;
    u32 line = (u32)group & (states->lines - 1), *tag = local_tags(states) + line,
        owner = atomic_peek_u32(tag);
    if (!owner && when) owner = atomic_claim_u32(tag, (u32)group + 1);
    if (!owner || owner == (u32)group + 1) return (i32)(line * states->copies + copy);
    return ~group;
}

INLINE bool place_is_in_table(const struct group_states *states, i32 place) {
    return states->is_tagged && place < 0;
}

INLINE u32 place_group(const struct group_states *states, i32 place) {
    u32 line = (u32)place / states->copies;
    return states->is_tagged ? atomic_peek_u32(local_tags(states) + line) - 1 : line;
}

INLINE b8 op_state_sum32(const struct group_states *states, i64 cell, i32 place, i32 amount,
                         b8 when) {
    u32 *cells = (u32 *)local_cells(states, cell);
    if (place_is_in_table(states, place)) {
        if (when) table_add(states, cell, (u32)~place, (u32)amount);
    } else if (states->is_private) {
        if (when) cells[place] += (u32)amount;
    } else if (when || 2 * states->copies >= WARP_LANES) {
        // With lanes in different banks, adding zero costs less than a branch.
        atomic_add_u32(cells + place, when ? (u32)amount : 0);
    }
    return 0;
}

// Returns whether the local cell overflowed.
INLINE b8 op_state_sum64(const struct group_states *states, i64 cell, i32 place, i64 amount,
                         b8 when) {
    u64 *cells = (u64 *)local_cells(states, cell), added = when ? (u64)amount : 0;
    if (place_is_in_table(states, place)) {
        if (added) table_add(states, cell, (u32)~place, added);
        return 0;
    }
    if (states->is_private) return when && (cells[place] += added) < added;
    if (!added) return 0;
    // Shared memory adds 32 bits in hardware, but 64 only by a loop that retries.
    u32 *halves = (u32 *)(cells + place), low = (u32)added;
    u64 high = (added >> 32) + (atomic_add_u32(halves, low) + low < low);
    return high && (atomic_add_u32(halves + 1, (u32)high) + high) >> 32;
}

INLINE b8 op_state_sum_carried(const struct group_states *states, i64 cell, i32 place, i64 amount,
                               b8 when) {
    if (op_state_sum64(states, cell, place, amount, when))
        atomic_add_u64((u64 *)table_cell(states, cell, place_group(states, place)) + 1, 1);
    return 0;
}

INLINE b8 op_state_sum_real(const struct group_states *states, i64 cell, i32 place, f64 amount,
                            b8 when) {
    f64 *cells = (f64 *)local_cells(states, cell);
    if (place_is_in_table(states, place)) {
        if (when) atomic_add_f64((f64 *)table_cell(states, cell, (u32)~place), amount);
    } else if (states->is_private) {
        if (when) cells[place] += amount;
    } else if (when) {
        atomic_add_f64(cells + place, amount);
    }
    return 0;
}

INLINE b8 op_state_combine(const struct group_states *states, i64 cell, i32 place, i64 word,
                           b8 when) {
    u64 *cells = (u64 *)local_cells(states, cell);
    if (!when) return 0;
    if (place_is_in_table(states, place))
        combine_shared(cell_kind(cell), (u64 *)table_cell(states, cell, (u32)~place), (u64)word);
    else if (states->is_private)
        cells[place] = cell_combined(cell_kind(cell), cells[place], (u64)word);
    else
        combine_shared(cell_kind(cell), cells + place, (u64)word);
    return 0;
}

// Unsigned. Returns whether the value could still be the greatest.
INLINE b8 op_state_max(const struct group_states *states, i64 cell, i32 place, i64 value, b8 when) {
    u64 *cells = (u64 *)local_cells(states, cell), offered = when ? (u64)value : 0;
    if (states->is_private && !place_is_in_table(states, place)) {
        cells[place] = GREATER(cells[place], offered);
        return when & (cells[place] == offered);
    }
    if (!when) return 0;
    u64 *at = place_is_in_table(states, place) ? (u64 *)table_cell(states, cell, (u32)~place)
                                               : cells + place;
    u64 known = atomic_peek_u64(at);
    if (offered > known) atomic_max_u64(at, offered);
    return offered >= known;
}

#define STATE_OPS                                                                                  \
    OP2(STATE, state_place, i32, i32, b8)                                                          \
    OP4(STATE, state_sum32, b8, i64, i32, i32, b8)                                                 \
    OP4(STATE, state_sum64, b8, i64, i32, i64, b8)                                                 \
    OP4(STATE, state_sum_carried, b8, i64, i32, i64, b8)                                           \
    OP4(STATE, state_sum_real, b8, i64, i32, f64, b8)                                              \
    OP4(STATE, state_combine, b8, i64, i32, i64, b8)                                               \
    OP4(STATE, state_max, b8, i64, i32, i64, b8)

INLINE u64 states_local_bytes(const struct group_states *states) {
    return (u64)states->lines * (states->line_bytes * states->copies + (states->is_tagged ? 4 : 0));
}

// Every thread of the block calls this and states_close.
INLINE void states_open(const struct group_states *states) {
    u32 words = (u32)(states_local_bytes(states) / 4);
    for (u32 i = thread_index(); i < words; i += block_threads()) ((u32 *)states->local)[i] = 0;
    block_sync();
}

INLINE void states_merge(const struct group_states *states, i64 cell, u32 line) {
    const u8 *cells = local_cells(states, cell);
    u128 sum = 0;
    u64 greatest = 0, combined = 0;
    f64 real = 0;
    ROLLED for (u32 i = 0; i < states->copies; i++) {
        // Each thread starts at another copy, to stay out of its neighbours' bank.
        u32 place = line * states->copies + ((i + thread_index()) & (states->copies - 1));
        u64 word = cell_kind(cell) == CELL_SUM32 ? ((const u32 *)cells)[place]
                                                 : ((const u64 *)cells)[place];
        sum += word;
        greatest = GREATER(greatest, word);
        if (cell_kind(cell) == CELL_SUM_REAL) real += f64_of_bits(word);
        if (cell_is_combined(cell)) combined = cell_combined(cell_kind(cell), combined, word);
    }
    if (!greatest) return;
    u32 group = place_group(states, (i32)(line * states->copies));
    if (cell_kind(cell) == CELL_MAX)
        raise_to((u64 *)table_cell(states, cell, group), greatest);
    else if (cell_kind(cell) == CELL_SUM_REAL)
        atomic_add_f64((f64 *)table_cell(states, cell, group), real);
    else if (cell_is_combined(cell))
        combine_shared(cell_kind(cell), (u64 *)table_cell(states, cell, group), combined);
    else
        table_add(states, cell, group, sum);
}

INLINE void states_close(const struct group_states *states, const struct launch *launch) {
    block_sync();
    ROLLED for (u32 i = thread_index(); i < states->lines * launch->cell_count;
                i += block_threads())
        states_merge(states, READ(launch->cells + i % launch->cell_count), i / launch->cell_count);
}
