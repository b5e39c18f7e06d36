// The interpreter: sequential code over a thread's own tile. The lanes of a warp run the same
// instruction at all times, on as many rows as each has.
//
// Whoever includes this defines `interpret_operation`, as a switch over the table of operations.
// With warps, that is done here, and so is the entry point.
#pragma once

#include "kernels/interpreter/claim.h"
#include "kernels/interpreter/scope.h"

#ifdef SLUICE_WARPS
#include "kernels/interpreter/gpu_shortcut.h"
// What the shortcuts leave goes a row at a time, in a function of its own, so that it takes none of
// their registers and little of the instruction cache.
#define RUN_FAST RUN_PURE
#define GENERAL OUTLINE
#else
#define GENERAL INLINE
#define states_open cpu_states_open
#define states_close cpu_states_close
#endif

INLINE void interpret_operation(struct tile tile, const struct instruction *instruction,
                                struct worker *worker, const struct group_states *states);

INLINE void interpret_argument(struct tile tile, const struct instruction *instruction,
                               const struct launch *launch) {
    switch (instruction->kind) {
#define X(T)                                                                                       \
    case CLASS_##T: {                                                                              \
        const T value = argument_##T(launch, instruction->operand[0]);                             \
        BIND_RESULT(T)                                                                             \
        RUN_FAST(T, value)                                                                         \
        break;                                                                                     \
    }
        EACH_CLASS(X)
#undef X
    }
}

// Sets the result to first, first + step, and so on.
INLINE void interpret_sequence(struct tile tile, const struct instruction *instruction, i64 first,
                               u32 step) {
    if (instruction->kind == CLASS_i32) {
        BIND_RESULT(i32)
#ifdef SLUICE_WARPS
        RUN_FAST(i32, (i32)((u32)first + (group + (u32)i) * step))
#else
        cpu_sequence((u32 *)result, tile.rows, (u32)first, step);
#endif
    } else {
        BIND_RESULT(i64)
        RUN_FAST(i64, first + (i64)((group + i) * step))
    }
}

// What is the same for every row is worked out for one. A CPU copies it to the rest of its group.
INLINE void fill_group(struct tile tile, const struct instruction *instruction) {
    switch (WARP_LANES == 1 && tile.rows ? instruction->kind : ~0) {
#define X(T)                                                                                       \
    case CLASS_##T: {                                                                              \
        BIND_RESULT(T)                                                                             \
        const T value = *result;                                                                   \
        UNROLLED for (u32 row = 1; row < GROUP_ROWS; row++) RESULT_AT(row) = value;                \
        break;                                                                                     \
    }
        EACH_CLASS(X)
#undef X
    }
}

// Any instruction but OP_END. `span` and `first_row` are the tile's.
GENERAL struct progress interpret_instruction(struct tile tile, const struct instruction *program,
                                              u32 place, u32 span, i64 first_row,
                                              struct worker *worker, u8 *shared) {
    const struct launch *launch = worker->launch;
    const struct instruction instruction = instruction_at(program + place++);
    struct group_states states = launch->states;
    states.local = shared;
    switch (instruction.opcode) {
    case OP_claim: interpret_claim(tile, &instruction); break;
    case OP_ARGUMENT: interpret_argument(tile, &instruction, launch); break;
    case OP_ROOT:
        interpret_sequence(tile, &instruction, span_root(launch, span, instruction.operand[0]), 0);
        break;
    case OP_POSITION: interpret_sequence(tile, &instruction, span_position(launch, span), 0); break;
    case OP_ROW: interpret_sequence(tile, &instruction, first_row, WARP_LANES); break;
    case OP_TILE_ROW: interpret_sequence(tile, &instruction, tile.lane, WARP_LANES); break;
    case OP_OPEN_IF:
    case OP_OPEN_EACH:
    case OP_CLOSE: return scope_step(tile, program, place - 1);
    case OP_GATHER: scope_gather(tile, &instruction); break;
    default:
        if (instruction.opcode < OP_COUNT)
            interpret_operation(tile, &instruction, worker, &states);
        else
            scope_update(tile, &instruction);
    }
    if (instruction.result & OPERAND_UNIFORM) fill_group(tile, &instruction);
    struct progress next = {place, tile_size(tile)};
    return next;
}

#ifdef SLUICE_WARPS
// An operation that the turns of one outer row must run one after another.
GENERAL void interpret_in_order(struct tile tile, const struct instruction *program, u32 place,
                                struct worker *worker, u8 *shared) {
    const struct slots own = own_runs_i64(tile, program[place].operand[0]);
    ROLLED for (u32 slot = own.first; slot < own.end; slot++)
        interpret_instruction(tile_at(tile, slot), program, place, 0, 0, worker, shared);
    warp_sync();
}
#endif

INLINE u32 warp_offset_bytes(const struct launch *launch) {
    return launch->warp_offset_bytes + thread_index() / WARP_LANES * launch->warp_bytes;
}

// Where the copy of the part for tiles lies.
INLINE u8 *shared_program(const struct launch *launch, u8 *shared) {
    return shared + launch->warp_offset_bytes - launch->shared_program_bytes;
}

#ifdef SLUICE_WARPS
// The same value, which the compiler must keep apart from the one given. That one lives across
// calls, and so in memory.
INLINE u32 in_register(u32 value) {
#ifdef __CUDACC__
    value = __shfl_xor_sync(~0U, value, 0);
#endif
    return value;
}

// Likewise an address in shared memory, which the compiler would otherwise add up at each use.
INLINE u8 *shared_in_register(const void *address) {
#ifdef __CUDACC__
    return (u8 *)__cvta_shared_to_generic(in_register((u32)__cvta_generic_to_shared(address)));
#else
    return (u8 *)address;
#endif
}

// Takes the shortcuts from `at` on, perhaps into later tiles of the unit, and returns where they
// end. It has no call in it, so that everything that it uses stays in registers.
INLINE struct progress take_shortcuts(struct cursor *cursor, struct progress from, u32 *ticks,
                                      const struct launch *launch, u8 *shared) {
    const struct instruction *program =
        (const struct instruction *)shared_in_register(shared_program(launch, shared));
    u8 *const registers = shared_in_register(shared + warp_offset_bytes(launch));
    const u32 lane = in_register(lane_index()) % WARP_LANES;
    const u32 whole_tiles = launch->scratch.data ? 0 : (cursor->high - cursor->low) / TILE_SLOTS;
    const u32 later_tiles = whole_tiles ? whole_tiles - 1 : 0;
    u32 first_row = (u32)cursor->first + cursor->low + lane, tiles_left = later_tiles;
    // Places are in bytes here.
    const u32 step = sizeof *program, start = program->is_implied ? step : 0;
    u32 next = GREATER(in_register(from.place) * step, start);
    u32 own_ticks = in_register(*ticks);
    const struct tile any = {registers, lane, 0, 0};
    u32 size = in_register(from.size), rows = tile_resized(any, size).rows;
    for (;;) {
        const struct tile tile = {registers, lane, rows, size};
        const struct instruction instruction =
            instruction_at((const struct instruction *)((const u8 *)program + next));
        // One lane's part of this result may be another's of the last instruction's operands.
        warp_sync();
        if (run_shortcut(tile, &instruction, first_row, launch, shared)) {
            next += step;
        } else if (instruction.opcode == OP_END && tiles_left) {
            next = start;
            tiles_left--;
            first_row += TILE_SLOTS;
        } else if (instruction.opcode >= OP_OPEN_IF && instruction.opcode <= OP_CLOSE &&
                   (own_ticks + 1) % TICKS_PER_POLL) {
            own_ticks++;
            const struct progress at = scope_step(tile, program, next / step);
            next = at.place * step;
            size = at.size;
            rows = tile_resized(any, size).rows;
        } else {
            break;
        }
    }
    cursor->low += (later_tiles - tiles_left) * TILE_SLOTS;
    *ticks = in_register(own_ticks);
    struct progress reached = {in_register(next / step), in_register(size)};
    return reached;
}
#endif

// Runs the span's part, or else that for the tile at the cursor. False if told to halt.
INLINE bool interpret_tile(struct cursor *cursor, bool is_span, u32 size, u32 block,
                           struct worker *worker, const struct launch *launch, u8 *shared) {
    const bool is_copied = !is_span && launch->shared_program_bytes;
    struct progress at = {0, size};
    for (u32 ticks = 0;;) {
#ifdef SLUICE_WARPS
        if (is_copied) at = take_shortcuts(cursor, at, &ticks, launch, shared);
#endif
        const struct instruction *program =
            is_copied ? (const struct instruction *)shared_program(launch, shared)
                      : launch->program + (is_span ? 0 : launch->row_program);
        u16 opcode = program[at.place].opcode;
        if (opcode == OP_END) return true;
        if (opcode >= OP_OPEN_IF && opcode <= OP_CLOSE &&
            warp_any(launch_tick_halts(launch, &ticks)))
            return false;
        u64 warp = ((u64)block * block_threads() + thread_index()) / WARP_LANES;
        struct tile tile = {.registers = launch->spilled_warps
                                             ? launch->spilled_warps + warp * launch->warp_bytes
                                             : shared + warp_offset_bytes(launch),
                            .lane = lane_index()};
        tile = tile_resized(tile, at.size);
#ifdef SLUICE_WARPS
        if (opcode < OP_COUNT && program[at.place].is_ordered) {
            interpret_in_order(tile, program, at.place++, worker, shared);
            continue;
        }
#endif
        at = interpret_instruction(tile, program, at.place, cursor->span,
                                   cursor->first + cursor->low + lane_index(), worker, shared);
        warp_sync();
        const bool takes_room =
            opcode == OP_scratch || (opcode >= OP_insert_word && opcode <= OP_insert_str);
        if (takes_room && warp_any(launch_is_halted(launch))) return false;
    }
}

// Tells the host how early a buffer filled, from which it judges how much larger that should be.
INLINE void report_rows_left(const struct cursor *cursor, const struct launch *launch) {
    if (WARP_LANES == 1 || lane_index() || cursor->next >= cursor->end ||
        atomic_peek_u32(launch->halt) != HALT_FULL)
        return;
    const u32 warps = block_threads() / WARP_LANES;
    const u64 later_units = (cursor->end - cursor->next + warps - 1) / warps;
    atomic_add_u64(&((struct full_buffer *)launch->culprit)->rows_left,
                   (later_units << launch->unit_shift) +
                       (cursor->high - LESSER(cursor->low, cursor->high)));
}

INLINE void interpret_block(const struct launch *launch, u32 block, u8 *shared) {
    struct worker worker = worker_open(launch);
    struct group_states states = launch->states;
    states.local = shared;
    u32 *copy = (u32 *)shared_program(launch, shared);
    for (u32 i = thread_index(); i < launch->shared_program_bytes / 4; i += block_threads())
        copy[i] = READ((const u32 *)(launch->program + launch->row_program) + i);
    states_open(&states);

    struct cursor cursor = cursor_open(launch, block);
    // One call site serves the span's part and the tiles' part, so that the switch exists once.
    u32 size = 1;
    for (bool in_span = false; true;) {
        if (in_span && cursor.low >= cursor.high && !cursor_next_unit(&cursor, launch)) {
            // After a full tile, an empty one sends on the rows that wait in scopes.
            in_span = WARP_LANES > 1 && size == TILE_SLOTS;
            cursor.low = cursor.high;
        }
        if (!in_span && !cursor_next_span(&cursor, launch)) break;
        size = in_span ? LESSER(cursor.high - cursor.low, (u32)TILE_SLOTS) : 1;
        if (launch->scratch.data) scratch_reset(&worker);
        warp_sync();
        if (!interpret_tile(&cursor, !in_span, size, block, &worker, launch, shared)) break;
        cursor.low = in_span ? cursor.low + TILE_SLOTS : cursor.high;
        in_span = true;
    }
    report_rows_left(&cursor, launch);
    states_close(&states, launch);
}

#ifdef SLUICE_WARPS
INLINE void interpret_operation(struct tile tile, const struct instruction *instruction,
                                struct worker *worker, const struct group_states *states) {
    switch (instruction->opcode) {
#define OP1 CASE1
#define OP2 CASE2
#define OP3 CASE3
#define OP4 CASE4
#define OP5 CASE5
#define OP6 CASE6
        OPS
#include "kernels/ops/ops_end.h"
    }
}

KERNEL(interpreter) { interpret_block(launch, block, shared); }
#endif
