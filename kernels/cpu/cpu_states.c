// The CPU's loops for aggregate states. A local cell holds a whole block's sum, so no partial sum
// overflows, nor carries into the cell that shares its word.
#include "kernels/cpu/cpu_states.h"

static const b8 ones_then_zeros[2 * GROUP_ROWS] = {[0 ... GROUP_ROWS - 1] = 1};
static const _Alignas(64) u64 zeros[GROUP_ROWS];

INLINE bool has_one_group(const struct group_states *states) {
    return states->lines == 1 && !states->is_tagged;
}

// Once every line that the tile meets has an owner, only fetching the owners is not vector code.
INLINE void place_tagged(struct tile tile, const struct instruction *instruction,
                         const struct group_states *states) {
    BIND_RESULT(i32)
    BIND(0, i32)
    BIND(1, b8)
    const u32 *tags = local_tags(states), last = states->lines - 1;
    EACH_GROUP {
        const u64 used = rows_in_group(tile, group);
        u32 owners[GROUP_ROWS], least = states->lines;
        if (least) {
            _Pragma("GCC unroll 4") for (u64 i = 0; i < used; i++) owners[i] = tags[IN(0) & last];
            for (u64 i = 0; i < used; i++) least = LESSER(least, owners[i]);
        }
        if (least)
            for (u64 i = 0; i < used; i++)
                OUT = owners[i] == (u32)IN(0) + 1 ? IN(0) & (i32)last : ~IN(0);
        else
            for (u64 i = 0; i < used; i++) OUT = op_state_place(states, IN(0), IN(1));
    }
}

INLINE void place_rows(struct tile tile, const struct instruction *instruction,
                       const struct group_states *states) {
    BIND_RESULT(i32)
    BIND(0, i32)
    const u32 copies = states->copies;
    if (states->is_tagged)
        place_tagged(tile, instruction, states);
    else if (!has_one_group(states))
        RUN_FAST(i32, (i32)((u32)IN(0) * copies + ((u32)i & (copies - 1))))
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define PLUS(a, b) ((a) + (b))
// With `applies` outside the loop, the compiler would fuse its turns and make no vector code.
#define FOLD_EARLIER_GROUPS(Bits, value, combine, applies, acts)                                   \
    while (group && (applies)) {                                                                   \
        group -= GROUP_ROWS;                                                                       \
        for (u64 i = 0; i < GROUP_ROWS; i++) {                                                     \
            const Bits amount = IN(2), bits = (acts) ? amount : 0;                                 \
            lanes[i] = combine(lanes[i], value);                                                   \
        }                                                                                          \
    }
// Folds a value of the rows that act, as many at a time as a group has. The last group comes first,
// as only it may have rows that are not in use.
#define FOLD_FUNCTION(name, T, Bits, value, combine)                                               \
    INLINE T name(struct tile tile, const struct instruction *instruction) {                       \
        BIND(2, Bits)                                                                              \
        BIND(3, b8)                                                                                \
        T lanes[GROUP_ROWS];                                                                       \
        u32 group = (tile.rows - 1) & -GROUP_ROWS;                                                 \
        const b8 *is_used = ones_then_zeros + GROUP_ROWS - (tile.rows - group);                    \
        for (u64 i = 0; i < GROUP_ROWS; i++) {                                                     \
            const Bits amount = IN(2), bits = IN(3) & is_used[i] ? amount : 0;                     \
            lanes[i] = value;                                                                      \
        }                                                                                          \
        FOLD_EARLIER_GROUPS(Bits, value, combine, !mask3 && *operand3, true)                       \
        FOLD_EARLIER_GROUPS(Bits, value, combine, true, IN(3))                                     \
        _Pragma("GCC unroll 6") for (int halving = 1; halving <= 6;                                \
                                     halving++) for (int i = 0; i < GROUP_ROWS >> halving; i++)    \
            lanes[i] = combine(lanes[i], lanes[i + (GROUP_ROWS >> halving)]);                      \
        return lanes[0];                                                                           \
    }
_Static_assert(GROUP_ROWS == 1 << 6, "six halvings leave one lane");
FOLD_FUNCTION(fold_sum32, u32, u32, bits, PLUS)
FOLD_FUNCTION(fold_sum64, u64, u64, bits, PLUS)
FOLD_FUNCTION(fold_high_halves, u64, u64, bits >> 32, PLUS)
FOLD_FUNCTION(fold_sum_real, f64, u64, f64_of_bits(bits), PLUS)
FOLD_FUNCTION(fold_max, u64, u64, bits, GREATER)
FOLD_FUNCTION(fold_or, u64, u64, bits, op_or_i64)
FOLD_FUNCTION(fold_xor, u64, u64, bits, op_xor_i64)
FOLD_FUNCTION(fold_product, f64, u64, f64_of_bits(bits ^ f64_bits(1)), op_multiply_f64)
// NOLINTEND(bugprone-macro-parentheses)

INLINE void carry(const struct group_states *states, i64 cell, i32 place, u64 amount) {
    if (amount)
        atomic_add_u64((u64 *)table_cell(states, cell, place_group(states, place)) + 1, amount);
}

INLINE void state_one_group(struct tile tile, const struct instruction *instruction,
                            const struct group_states *states, i64 cell) {
    u64 *word = piece_lines(states, cell) + cell_word(cell);
    switch (cell_kind(cell)) {
    case CELL_SUM32: *word += (u64)fold_sum32(tile, instruction) << cell_shift(cell); break;
    case CELL_SUM64: *word += fold_sum64(tile, instruction); break;
    case CELL_SUM_REAL: *(f64 *)word += fold_sum_real(tile, instruction); break;
    case CELL_OR: *word |= fold_or(tile, instruction); break;
    case CELL_XOR: *word ^= fold_xor(tile, instruction); break;
    case CELL_PRODUCT:
        *word = cell_combined(CELL_PRODUCT, *word,
                              f64_bits(fold_product(tile, instruction)) ^ f64_bits(1));
        break;
    case CELL_SUM_CARRIED: {
        u128 high = (u128)fold_high_halves(tile, instruction) << 32;
        u128 sum = high + (fold_sum64(tile, instruction) - (u64)high) + *word;
        *word = (u64)sum;
        carry(states, cell, 0, (u64)(sum >> 64));
        break;
    }
    case CELL_MAX: {
        BIND_RESULT(b8)
        BIND(2, u64)
        BIND(3, b8)
        const u64 offered = fold_max(tile, instruction), best = *word = GREATER(*word, offered);
        if (!instruction->is_unread) RUN_FAST(b8, IN(3) & (IN(2) == best))
    }
    }
}

INLINE u64 *cell_at(const struct group_states *states, i64 cell, i32 place) {
    u64 *local = piece_lines(states, cell) + cell_word(cell);
    return place < 0 ? (u64 *)table_cell(states, cell, (u32)~place)
                     : local + ((u32)place << trailing_zeros(piece_words(states, cell)));
}

// A cell is seldom raised, so all are first only read, with no branch to wait behind.
INLINE void raise_cells(struct tile tile, const struct instruction *instruction,
                        const struct group_states *states, i64 cell) {
    BIND_RESULT(b8)
    BIND(1, i32)
    BIND(2, u64)
    BIND(3, b8)
    u64 *local = piece_lines(states, cell) + cell_word(cell);
    const int shift = trailing_zeros(piece_words(states, cell));
    _Alignas(64) b8 raises[TILE_ROWS];
    EACH_GROUP {
        _Alignas(64) u64 *cells[GROUP_ROWS], known[GROUP_ROWS];
        _Alignas(64) u32 offsets[GROUP_ROWS];
        const u32 used = rows_in_group(tile, group);
        if (states->is_tagged) {
            for (u64 i = 0; i < GROUP_ROWS; i++) cells[i] = cell_at(states, cell, IN(1));
            for (u64 i = used; i < GROUP_ROWS; i++) cells[i] = cells[0];
            _Pragma("GCC unroll 8") for (u64 i = 0; i < GROUP_ROWS; i++) known[i] =
                atomic_peek_u64(cells[i]);
        } else {
            for (u64 i = 0; i < GROUP_ROWS; i++)
                offsets[i] = (u32)IN(1) << shift & -(u32)((u32)i < used);
            _Pragma("GCC unroll 8") for (u64 i = 0; i < GROUP_ROWS; i++) known[i] =
                local[offsets[i]];
        }
        _Pragma("GCC ivdep") for (u64 i = 0; i < GROUP_ROWS; i++) {
            OUT = IN(3) & (IN(2) >= known[i]);
            raises[group + i] = IN(3) & (IN(2) > known[i]);
        }
    }
    i32 rows[TILE_ROWS];
    for (u32 at = 0, count = cpu_select_rows(raises, tile.rows, rows); at < count; at++) {
        const u32 row = (u32)rows[at];
        u64 *const best = cell_at(states, cell, AT(1, row));
        const u64 value = AT(2, row), held = atomic_peek_u64(best);
        result[row] = value >= held;
        if (AT(1, row) < 0)
            atomic_max_u64(best, value);
        else
            *best = GREATER(held, value);
    }
}

// For a carried sum, or a combined cell. `kind` is a constant.
INLINE void combine_cells(struct tile tile, const struct instruction *instruction,
                          const struct group_states *states, i64 cell, enum cell_kind kind) {
    BIND(1, i32)
    BIND(2, u64)
    BIND(3, b8)
    u64 *local = piece_lines(states, cell) + cell_word(cell);
    const u32 words = piece_words(states, cell);
    struct queue_set *set =
        states->is_tagged ? cpu_queues_for(states, &(struct bundle){{cell}, 1}) : NULL;
    EACH_ROW {
        const u64 word = IN(2) & -(u64)IN(3);
        if (!set || IN(1) >= 0) {
            u64 *at = local + (u64)IN(1) * words;
            if (kind == CELL_SUM_CARRIED)
                carry(states, cell, IN(1), __builtin_add_overflow(*at, word, at));
            else
                *at = cell_combined(kind, *at, word);
        } else if (word) {
            cpu_queue_add(states, set, (u32)~IN(1), &word, 1);
        }
    }
}

// The operands of the sum that goes to one half of a word, or to all of it.
struct addend {
    const u8 *amounts;
    const b8 *when;
    u32 amount_mask, when_mask;
    bool is_wide;
};

#define ADDEND_AT(T, addend, i) (((const T *)(addend).amounts + (group & (addend).amount_mask))[i])
#define ACTS_AT(addend, i) (((addend).when + (group & (addend).when_mask))[i])

// What a group's rows add to one word, in `room` unless it lies ready elsewhere.
INLINE const u64 *word_column(const struct addend halves[2], u32 group, u64 *restrict room) {
    const struct addend low = halves[0], high = halves[1];
    if (low.is_wide) {
        if (!low.when_mask) return *low.when ? &ADDEND_AT(u64, low, 0) : zeros;
        for (u64 i = 0; i < GROUP_ROWS; i++) {
            const u64 amount = ADDEND_AT(u64, low, i);
            room[i] = ACTS_AT(low, i) ? amount : 0;
        }
        return room;
    }
    // What is the same for every row is still there from the first group.
    if (group && !(low.amount_mask | low.when_mask | high.amount_mask | high.when_mask))
        return room;
    for (u64 i = 0; i < GROUP_ROWS; i++) {
        const u32 first = ADDEND_AT(u32, low, i), second = ADDEND_AT(u32, high, i);
        ((u32 *)room)[2 * i] = ACTS_AT(low, i) ? first : 0;
        ((u32 *)room)[2 * i + 1] = ACTS_AT(high, i) ? second : 0;
    }
    return room;
}

// `reals` has ones in the words that are floats, or is NULL if none is. The others are masked off
// before they are added as floats, since they would look subnormal, which is slow.
#define ADD_PIECE(words)                                                                           \
    {                                                                                              \
        typedef u64 integers __attribute__((vector_size(8 * (words)), aligned(8)));                \
        typedef f64 floats __attribute__((vector_size(8 * (words))));                              \
        const integers a = *(integers *)line, b = *(const integers *)amounts;                      \
        const integers mask = reals ? *(const integers *)reals : (integers){0};                    \
        *(integers *)line =                                                                        \
            reals ? ((a + b) & ~mask) | (integers)((floats)(a & mask) + (floats)(b & mask))        \
                  : a + b;                                                                         \
    }

INLINE void add_piece(u64 *line, const u64 *amounts, const u64 *reals, u32 words) {
    if (words == 1 && reals)
        *(f64 *)line += f64_of_bits(*amounts);
    else if (words == 1)
        *line += *amounts;
    else if (words == 2)
        ADD_PIECE(2)
    else
        ADD_PIECE(4)
}

// A bundle's sums, for one tile.
struct addition {
    const i32 *places;
    u64 *lines; // the bundle's first word, in the first line
    int line_shift;
    struct queue_set *set; // if there are tags
    bool has_runs;
    struct addend halves[2 * PIECE_WORDS];
};

// Whether the first rows often have their neighbour's place, as with sorted keys.
INLINE bool starts_with_runs(const i32 *places, u32 rows) {
    u32 repeats = 0;
    for (u64 i = 1; i < LESSER(rows, GROUP_ROWS + 1U); i++) repeats += places[i] == places[i - 1];
    return repeats > GROUP_ROWS / 4;
}

// A copy of the amounts in which the last row of each run has those of all.
INLINE const u64 *add_up_runs(const i32 *places, u32 used, const u64 *amounts, u64 *copy,
                              const u64 *reals, u32 words) {
    _Alignas(64) b8 is_followed[GROUP_ROWS];
    i32 rows[GROUP_ROWS];
    for (u64 i = 0; i < GROUP_ROWS - 1; i++) is_followed[i] = places[i] == places[i + 1];
    for (u64 i = 0; i < (u64)GROUP_ROWS * words; i++) copy[i] = amounts[i];
    for (u32 at = 0, count = cpu_select_rows(is_followed, used - 1, rows); at < count; at++) {
        u64 *own = copy + (u64)rows[at] * words;
        add_piece(own + words, own, reals, words);
        memset(own, 0, words * sizeof *own);
    }
    return copy;
}

// No branch could predict where a row's cells are, so the rows are sorted by that.
INLINE void add_tagged(const struct group_states *states, const struct addition *addition,
                       const i32 *places, u32 used, const u64 *amounts, const u64 *reals,
                       u32 words) {
    _Alignas(64) b8 is_local[GROUP_ROWS], is_queued[GROUP_ROWS];
    _Alignas(64) u64 running[GROUP_ROWS * PIECE_WORDS];
    if (addition->has_runs) amounts = add_up_runs(places, used, amounts, running, reals, words);
    for (u64 i = 0; i < GROUP_ROWS; i++) {
        u64 bits = 0;
        for (u64 word = 0; word < words; word++) bits |= amounts[i * words + word];
        is_local[i] = (bits != 0) & (places[i] >= 0);
        is_queued[i] = (bits != 0) & (places[i] < 0);
    }
    i32 rows[GROUP_ROWS];
    u64 *const lines = addition->lines;
    const int shift = addition->line_shift;
    for (u32 at = 0, count = cpu_select_rows(is_local, used, rows); at < count; at++)
        add_piece(lines + ((u32)places[rows[at]] << shift), amounts + (u64)rows[at] * words, reals,
                  words);
    struct queue_set *const set = addition->set;
    for (u32 at = 0, count = cpu_select_rows(is_queued, used, rows); at < count; at++)
        cpu_queue_add(states, set, (u32)~places[rows[at]], amounts + (u64)rows[at] * words, words);
}

INLINE void add_rows(struct tile tile, const struct group_states *states,
                     const struct addition *addition, const u64 *reals, u32 words) {
    _Alignas(64) u64 rooms[PIECE_WORDS][GROUP_ROWS], by_row[GROUP_ROWS * PIECE_WORDS];
    u64 *const lines = addition->lines;
    const int shift = addition->line_shift;
    EACH_GROUP {
        const u64 *columns[PIECE_WORDS], used = rows_in_group(tile, group);
        for (u64 word = 0; word < words; word++)
            columns[word] = word_column(addition->halves + 2 * word, group, rooms[word]);
        _Pragma("GCC ivdep") for (u64 i = 0; words > 1 && i < GROUP_ROWS;
                                  i++) for (u64 word = 0; word < words; word++)
            by_row[i * words + word] = columns[word][i];
        const u64 *amounts = words > 1 ? by_row : columns[0];
        const i32 *places = addition->places + group;
        if (addition->set)
            add_tagged(states, addition, places, (u32)used, amounts, reals, words);
        else
            _Pragma("GCC unroll 8") for (u64 i = 0; i < used; i++)
                add_piece(lines + ((u32)places[i] << shift), amounts + i * words, reals, words);
    }
}

// Apart, to leave its loops the processor's registers.
VECTORISED static void add_joined(struct tile tile, const struct group_states *states,
                                  const struct instruction *joined, u32 count) {
    struct bundle bundle = {.count = count};
    for (u32 i = 0; i < count; i++)
        bundle.cells[i] = *(i64 *)register_at(tile, joined[i].operand[0], sizeof(i64));
    const struct word_range range = bundle_words(&bundle);
    struct addition addition;
    addition.places = (const i32 *)register_at(tile, joined->operand[1], sizeof(i32));
    addition.lines = piece_lines(states, bundle.cells[0]) + range.first;
    addition.line_shift = trailing_zeros(piece_words(states, bundle.cells[0]));
    addition.set = states->is_tagged ? cpu_queues_for(states, &bundle) : NULL;
    addition.has_runs = addition.set && starts_with_runs(addition.places, tile.rows);
    for (u32 i = 0; i < 2 * range.count; i++)
        addition.halves[i] = (struct addend){(const u8 *)zeros, (const b8 *)zeros, 0, 0, false};
    u64 reals[PIECE_WORDS] = {0};
    bool has_reals = false;
    for (u32 i = 0; i < count; i++) {
        const struct instruction *instruction = joined + i;
        const i64 cell = bundle.cells[i];
        const u32 word = cell_word(cell) - range.first;
        BIND(2, u8)
        BIND(3, b8)
        addition.halves[2 * word + cell_shift(cell) / 32] =
            (struct addend){operand2, operand3, mask2, mask3, cell_kind(cell) != CELL_SUM32};
        if (cell_kind(cell) == CELL_SUM_REAL) reals[word] = ~0UL, has_reals = true;
    }
    if (has_reals)
        BY_WORDS(range.count, add_rows, tile, states, &addition, reals);
    else
        BY_WORDS(range.count, add_rows, tile, states, &addition, NULL);
}

INLINE void add_sum(struct tile tile, const struct instruction *instruction,
                    const struct group_states *states) {
    struct cpu_states *own = cpu_states_of(states);
    own->joined[own->joined_count++] = *instruction;
    if (instruction->joins_next) return;
    add_joined(tile, states, own->joined, own->joined_count);
    own->joined_count = 0;
}

VECTORISED void cpu_run_states(struct tile tile, const struct instruction *instruction,
                               const struct group_states *shared_states) {
    // A copy that no store can reach stays in registers.
    const struct group_states copy = *shared_states, *states = &copy;
    if (!tile.rows) return;
    if (instruction->opcode == OP_state_place) {
        place_rows(tile, instruction, states);
        return;
    }
    BIND(0, i64)
    const i64 cell = *operand0;
    if (has_one_group(states))
        state_one_group(tile, instruction, states, cell);
    else if (cell_kind(cell) == CELL_SUM_CARRIED)
        combine_cells(tile, instruction, states, cell, CELL_SUM_CARRIED);
    else if (cell_kind(cell) == CELL_OR)
        combine_cells(tile, instruction, states, cell, CELL_OR);
    else if (cell_kind(cell) == CELL_XOR)
        combine_cells(tile, instruction, states, cell, CELL_XOR);
    else if (cell_kind(cell) == CELL_PRODUCT)
        combine_cells(tile, instruction, states, cell, CELL_PRODUCT);
    else if (cell_kind(cell) != CELL_MAX)
        add_sum(tile, instruction, states);
    else
        raise_cells(tile, instruction, states, cell);
}
