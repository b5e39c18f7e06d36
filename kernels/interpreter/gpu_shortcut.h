// The GPU interpreter's quick way through the commonest instructions: unrolled over the tile, with
// the registers known to be in shared memory, and what is the same for every row read once.
#pragma once

#include "kernels/interpreter/claim.h"
#include "kernels/interpreter/gpu_scope.h"

// The four operations on two bools, for all of a lane's rows at once.
INLINE void run_logic(struct tile tile, const struct instruction *instruction, u32 opcode) {
    BIND_RESULT(b8)
    BIND(0, b8)
    BIND(1, b8)
    const u64 a = flags_of(operand0, mask0), b = flags_of(operand1, mask1);
    *(u64 *)result = opcode == OP_and_b8   ? a & b
                     : opcode == OP_or_b8  ? a | b
                     : opcode == OP_xor_b8 ? a ^ b
                                           : a & ~b;
}

// The instruction, saying in a way that the compiler sees which of its first two operands are
// uniform.
INLINE struct instruction instruction_known(const struct instruction *instruction, u32 uniforms) {
    struct instruction known = *instruction;
    UNROLLED for (u32 i = 0; i < 2; i++) known.operand[i] =
        uniforms >> i & 1 ? known.operand[i] | OPERAND_UNIFORM
                          : known.operand[i] & ~OPERAND_UNIFORM;
    return known;
}

#define FAST_BODY(name, T, holds, ...)                                                             \
    {                                                                                              \
        BIND_RESULT(T)                                                                             \
        holds RUN_ALL(T, op_##name(__VA_ARGS__))                                                   \
        return true;                                                                               \
    }
#define FAST_CASE(name, ...)                                                                       \
    case OP_##name: FAST_BODY(name, __VA_ARGS__)
// A body of its own for some mix of uniform operands and others, which spares a third of the work.
#define FAST_WAY(uniforms, ...)                                                                    \
    {                                                                                              \
        known = instruction_known(instruction, uniforms);                                          \
        instruction = &known;                                                                      \
        FAST_BODY(__VA_ARGS__)                                                                     \
    }
#define FAST_CASE1(name, T, A)                                                                     \
    case OP_##name:                                                                                \
        if (instruction->operand[0] & OPERAND_UNIFORM) return false;                               \
        FAST_WAY(0, name, T, HOLD(0, A), HELD(0))
#define FAST_CASE2(name, T, A, B)                                                                  \
    case OP_##name:                                                                                \
        if (OP_##name >= OP_and_b8 && OP_##name <= OP_and_not_b8)                                  \
            return run_logic(tile, instruction, OP_##name), true;                                  \
        if (instruction->operand[0] & OPERAND_UNIFORM) {                                           \
            if (instruction->operand[1] & OPERAND_UNIFORM) return false;                           \
            FAST_WAY(1, name, T, HOLD(0, A) HOLD(1, B), HELD(0), HELD(1))                          \
        }                                                                                          \
        if (instruction->operand[1] & OPERAND_UNIFORM)                                             \
            FAST_WAY(2, name, T, HOLD(0, A) HOLD(1, B), HELD(0), HELD(1))                          \
        FAST_WAY(0, name, T, HOLD(0, A) HOLD(1, B), HELD(0), HELD(1))
#define FAST_CASE3(name, T, A, B, C)                                                               \
    FAST_CASE(name, T, HOLD(0, A) HOLD(1, B) HOLD(2, C), HELD(0), HELD(1), HELD(2))
#define FAST_CASE4(name, T, A, B, C, D)                                                            \
    FAST_CASE(name, T, HOLD(0, A) HOLD(1, B) HOLD(2, C) HOLD(3, D), HELD(0), HELD(1), HELD(2),     \
              HELD(3))
#define COPY_CASE(T) FAST_CASE(copy_##T, T, HOLD(0, T), HELD(0))

// Reads an operand of indexes, or works it out if it `is_row`. Unused rows get the tile's first, so
// that loading them is safe.
INLINE void hold_indexes(i32 *held, struct tile tile, u32 operand, bool is_row, u32 first_row) {
    if (is_row) {
        UNROLLED for (u32 i = 0; i < TILE_ROWS; i++) held[i] = (i32)(first_row + i * WARP_LANES);
    } else {
        hold_i32(held, (const i32 *)register_at(tile, operand, sizeof(i32)),
                 register_mask(operand));
    }
    if (tile.size == TILE_SLOTS) return;
    const i32 first = (i32)warp_read((u32)held[0], 0);
    UNROLLED for (u32 i = 0; i < TILE_ROWS; i++) held[i] = i < tile.rows ? held[i] : first;
}

INLINE bool are_uniform(const struct instruction *instruction, int count) {
    u32 all = OPERAND_UNIFORM;
    UNROLLED for (int i = 0; i < count; i++) all &= instruction->operand[i];
    return all;
}

// `by_row` does the work where the last operand is the tile's own rows and `suits` holds.
#define LOAD_CASE(name, T, suits, by_row)                                                          \
    case OP_##name: {                                                                              \
        if (!tile.size || !are_uniform(instruction, 2)) return !tile.size;                         \
        BIND_RESULT(T)                                                                             \
        const i64 address = *WHOLE(i64, tile, instruction->operand[0]);                            \
        const i32 size = *WHOLE(i32, tile, instruction->operand[1]);                               \
        if (OP_##name == OP_unpack_u32 && instruction->reads_row)                                  \
            prefetch_next_block(address, (u32)size, first_row);                                    \
        if (instruction->reads_row && tile.size == TILE_SLOTS && (suits)) {                        \
            by_row;                                                                                \
        } else {                                                                                   \
            i32 indexes[TILE_ROWS];                                                                \
            hold_indexes(indexes, tile, instruction->operand[2], instruction->reads_row,           \
                         first_row);                                                               \
            RUN_ALL(T, op_##name(address, size, indexes[i]))                                       \
        }                                                                                          \
        return true;                                                                               \
    }
#define LOOK_UP_CASE(name, T)                                                                      \
    case OP_##name: {                                                                              \
        if (!tile.size || !are_uniform(instruction, 1)) return !tile.size;                         \
        BIND_RESULT(T)                                                                             \
        const i64 address = *WHOLE(i64, tile, instruction->operand[0]);                            \
        i32 indexes[TILE_ROWS];                                                                    \
        hold_indexes(indexes, tile, instruction->operand[1], false, 0);                            \
        RUN_ALL(T, op_##name(address, indexes[i]))                                                 \
        return true;                                                                               \
    }

// The used rows for which a bool operand holds.
INLINE u64 acting_rows(struct tile tile, u32 operand) {
    return flags_of(register_at(tile, operand, sizeof(b8)), register_mask(operand)) &
           flags_in_use(tile);
}

// The 32 bits of a lane from `bit` on. After an array that has any bits, its padding may be read.
INLINE u32 lane_bits_at(i64 words, u32 bit, u32 lane) {
    const u32 *word = (const u32 *)element_at(words, sizeof(u32), (i32)((bit & -32U) | lane));
    return join_u32(READ(word), READ(word + 32), bit % 32);
}

// In a tile that starts at a multiple of its size, all of a thread's rows lie in one lane, as four
// pairs of neighbours. A narrow pair comes out of one word.
INLINE void unpack_aligned(i32 *result, i64 words, u32 width, u32 first_row, u32 lane) {
    const u32 first_bit = ((first_row >> BLOCK_SHIFT) * 32 + (first_row >> 7 & 7)) * width;
    const u32 mask = low_mask_u32(width);
#define BITS_OF(i) lane_bits_at(words, first_bit + lane_row((i)*WARP_LANES, 32) * width, lane)
    if (width > 16) {
        RUN_ALL(i32, (i32)(BITS_OF(i) & mask))
        return;
    }
    const u32 pairs[] = {BITS_OF(0), BITS_OF(1), BITS_OF(2), BITS_OF(3)};
#undef BITS_OF
    RUN_ALL(i32, (i32)(pairs[i % 4] >> (i / 4 * width) & mask))
}

// A warp works on one tile at a time, so it asks for the next block as it starts on one. An address
// past the data is ignored.
INLINE void prefetch_next_block(i64 words, u32 width, u32 first_row) {
    const u32 lane = first_row % BLOCK_ROWS;
    if (lane < width)
        prefetch_far(
            element_at(words, 128, (i32)(((first_row >> BLOCK_SHIFT) + 1) * width + lane)));
}

#define STORE_CASE(stored, T)                                                                      \
    case OP_store_##stored: {                                                                      \
        if (!are_uniform(instruction, 1)) return false;                                            \
        stored *values = (stored *)in_device_memory(*WHOLE(i64, tile, instruction->operand[0]));   \
        if (instruction->indexes_by_row && tile.size == TILE_SLOTS &&                              \
            (instruction->operand[3] & ~instruction->operand[2] & OPERAND_UNIFORM)) {              \
            T all[TILE_ROWS];                                                                      \
            hold_##T(                                                                              \
                all,                                                                               \
                (T *)register_at(tile, instruction->operand[2] & ~OPERAND_UNIFORM, sizeof(T)),     \
                ~0U);                                                                              \
            if (!*WHOLE(b8, tile, instruction->operand[3])) return true;                           \
            UNROLLED for (u32 i = 0; i < TILE_ROWS; i++)(values + first_row)[i * WARP_LANES] =     \
                (stored)all[i];                                                                    \
            return true;                                                                           \
        }                                                                                          \
        HOLD(2, T)                                                                                 \
        const u64 acting = acting_rows(tile, instruction->operand[3]);                             \
        if (instruction->indexes_by_row) {                                                         \
            UNROLLED for (u32 i = 0; i < TILE_ROWS; i++) if (flag_at(acting, i))(                  \
                values + first_row)[i * WARP_LANES] = (stored)HELD(2);                             \
        } else {                                                                                   \
            HOLD(1, i32)                                                                           \
            UNROLLED for (u32 i = 0; i < TILE_ROWS; i++) if (flag_at(acting, i))                   \
                values[(u32)HELD(1)] = (stored)HELD(2);                                            \
        }                                                                                          \
        return true;                                                                               \
    }
#define MEMORY_CASES(stored, T)                                                                    \
    LOAD_CASE(load_##stored, T, size == sizeof(stored),                                            \
              RUN_ALL(T, READ((const stored *)address + first_row + (u64)i * WARP_LANES)))         \
    STORE_CASE(stored, T)

// With one group all carries go to one cell, so a warp takes them there together.
INLINE void sum_carried_alone(struct tile tile, const struct instruction *instruction,
                              const struct group_states *own, u64 acting) {
    const i64 cell = *WHOLE(i64, tile, instruction->operand[0]);
    HOLD(2, i64)
    u128 sum = 0;
    UNROLLED for (u32 i = 0; i < TILE_ROWS; i++) sum += flag_at(acting, i) ? (u64)HELD(2) : 0;
    u32 carries = (u32)(sum >> 64) + op_state_sum64(own, cell, (i32)thread_index(), (i64)sum, true);
    if (!warp_any(carries != 0)) return;
    carries = warp_running_sum(carries);
    if (tile.lane == WARP_LANES - 1) atomic_add_u64((u64 *)table_cell(own, cell, 0) + 1, carries);
}

// With one group, a thread adds its rows up before it goes to its cell.
#define STATE_CASE(name, T)                                                                        \
    case OP_state_##name: {                                                                        \
        BIND(1, i32)                                                                               \
        const i64 cell = *WHOLE(i64, tile, instruction->operand[0]);                               \
        const u64 acting = acting_rows(tile, instruction->operand[3]);                             \
        if (!states->is_private) {                                                                 \
            BIND(2, T)                                                                             \
            EACH_ROW op_state_##name(states, cell, IN(1), IN(2), flag_at(acting, (u32)i));         \
            return true;                                                                           \
        }                                                                                          \
        struct group_states own = *states;                                                         \
        own.is_tagged = false;                                                                     \
        HOLD(2, T)                                                                                 \
        if (own.lines == 1 && OP_state_##name == OP_state_sum_carried) {                           \
            sum_carried_alone(tile, instruction, &own, acting);                                    \
        } else if (own.lines == 1) {                                                               \
            T sum = 0;                                                                             \
            UNROLLED for (u32 i = 0; i < TILE_ROWS; i++) sum =                                     \
                op_add_##T(sum, flag_at(acting, i) ? HELD(2) : 0);                                 \
            op_state_##name(&own, cell, (i32)thread_index(), sum, true);                           \
        } else {                                                                                   \
            UNROLLED for (u32 i = 0; i < TILE_ROWS; i++)                                           \
                op_state_##name(&own, cell, IN(1), HELD(2), flag_at(acting, i));                   \
        }                                                                                          \
        return true;                                                                               \
    }

// With one group, a thread goes to its cell once.
INLINE void raise_alone(struct tile tile, const struct instruction *instruction,
                        const struct group_states *states) {
    const u64 acting = acting_rows(tile, instruction->operand[3]);
    HOLD(2, i64)
    u64 greatest = 0;
    UNROLLED for (u32 i = 0; i < TILE_ROWS; i++) greatest =
        GREATER(greatest, flag_at(acting, i) ? (u64)HELD(2) : 0);
    op_state_max(states, *WHOLE(i64, tile, instruction->operand[0]), (i32)thread_index(),
                 (i64)greatest, true);
}

// Common operations that go a row at a time, but call nothing. Leaving the shortcuts for one would
// cost several times its own work.
INLINE bool run_by_rows(struct tile tile, const struct instruction *instruction,
                        const struct launch *launch, const struct group_states *states) {
    struct worker own = worker_open(launch), *worker = &own;
    if (instruction->is_ordered) return false;
    switch (instruction->opcode) {
        CASE2(PURE, divide_i32, i32, i32, i32)
        CASE1(PURE, str_length, i32, str)
        CASE1(PURE, count_ones, i32, i32)
        CASE3(LOAD, load_str, str, i64, i32, i32)
        CASE4(FETCH, find_word, i32, i64, i32, i64, i64)
        CASE5(FETCH, find_pair, i32, i64, i32, i64, i64, i64)
        CASE4(STATE, state_max, b8, i64, i32, i64, b8)
        CASE3(EFFECT, set_bit, b8, i64, i32, b8)
        CASE3(EFFECT, count_up, i32, i64, i32, b8)
        CASE3(EFFECT, come_first, b8, i64, i32, b8)
        CASE5(EFFECT, insert_word, i32, i64, i32, i64, i64, b8)
        CASE6(EFFECT, insert_pair, i32, i64, i32, i64, i64, i64, b8)
    case OP_claim: interpret_claim(tile, instruction); break;
    default: return false;
    }
    // After a table has filled, the general way inserts the keys again, and then halts.
    bool inserts = instruction->opcode == OP_insert_word || instruction->opcode == OP_insert_pair;
    return !inserts || !warp_any(launch_is_halted(launch));
}

// Looks at all the rows' entries of the index before it searches between any.
INLINE void search_tile(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i32)
    BIND(0, i64)
    BIND(1, i64)
    BIND(2, i32)
    BIND(3, i32)
    i32 rows[TILE_ROWS];
    hold_indexes(rows, tile, instruction->operand[3], false, 0);
    const u32 *index = (const u32 *)*operand1, shift = (u32)*operand2;
    u32 found[TILE_ROWS], differences = 0;
    UNROLLED for (u32 i = 0; i < TILE_ROWS; i++) {
        const u32 *entry = index + ((u32)rows[i] >> shift);
        found[i] = READ(entry);
        differences |= found[i] ^ READ(entry + 1);
    }
    RUN_ALL(i32, (i32)found[i])
    if (differences) RUN_PURE(i32, op_search_i32(*operand0, (i64)index, (i32)shift, IN(3)))
}

// Returns whether it ran the instruction, which the lanes of a warp agree on. `first_row` is this
// lane's, in the outermost scope.
INLINE bool run_shortcut(struct tile tile, const struct instruction *instruction, u32 first_row,
                         const struct launch *launch, u8 *shared) {
    struct instruction known;
    if (instruction->result & OPERAND_UNIFORM) __builtin_unreachable();
    struct group_states block_states = launch->states;
    const struct group_states *states = &block_states;
    block_states.local = shared;
    switch (instruction->opcode) {
#define OP1(trait, ...) ON_##trait(FAST_CASE1, NO_CASE)(__VA_ARGS__)
#define OP2(trait, ...) ON_##trait(FAST_CASE2, NO_CASE)(__VA_ARGS__)
#define OP3(trait, ...) ON_##trait(FAST_CASE3, NO_CASE)(__VA_ARGS__)
#define OP4(trait, ...) ON_##trait(FAST_CASE4, NO_CASE)(__VA_ARGS__)
#define OP5 NO_CASE
#define OP6 NO_CASE
        OPS
#include "kernels/ops/ops_end.h"
        EACH_CLASS(COPY_CASE) NUMBER_TYPES(MEMORY_CASES)
        LOAD_CASE(unpack_u8, i32, false, )
        LOAD_CASE(unpack_u16, i32, false, )
        LOAD_CASE(unpack_u32, i32, size && (first_row - tile.lane) % TILE_SLOTS == 0,
                  unpack_aligned(result, address, (u32)size, first_row, tile.lane))
        LOAD_CASE(unpack_u64, i64, false, )
        LOOK_UP_CASE(patch_number, i32)
        LOOK_UP_CASE(test_bit, b8)
        STATE_CASE(sum32, i32)
        STATE_CASE(sum64, i64)
        STATE_CASE(sum_carried, i64)
        STATE_CASE(sum_real, f64)
    case OP_state_place: {
        BIND_RESULT(i32)
        HOLD(0, i32)
        BIND(1, b8)
        if (states->is_tagged)
            RUN_PURE(i32, op_state_place(states, IN(0), IN(1)))
        else
            RUN_ALL(i32, op_state_place(states, HELD(0), true))
        return true;
    }
    case OP_state_max:
        if (!states->is_private || states->lines != 1 || !instruction->is_unread) break;
        raise_alone(tile, instruction, states);
        return true;
    case OP_search_i32:
        if (!tile.size || !are_uniform(instruction, 3)) return !tile.size;
        search_tile(tile, instruction);
        return true;
    case OP_fail: return !warp_any(acting_rows(tile, instruction->operand[2]) != 0);
    case OP_fail_number: return !warp_any(acting_rows(tile, instruction->operand[4]) != 0);
    case OP_GATHER: scope_gather(tile, instruction); return true;
    case OP_ROW:
    case OP_TILE_ROW: {
        if (instruction->kind != CLASS_i32) return false;
        BIND_RESULT(i32)
        const u32 first = instruction->opcode == OP_ROW ? first_row : tile.lane;
        RUN_ALL(i32, (i32)(first + i * WARP_LANES))
        return true;
    }
    }
    return instruction->opcode < OP_COUNT && run_by_rows(tile, instruction, launch, states);
}
