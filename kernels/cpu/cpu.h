// The parts of the CPU's interpreter, which are compiled apart because only some gain from wide
// vectors. Most return whether the instruction was one of its own.
#pragma once

#include "kernels/interpreter/tile.h"

// The sanitizer is not ready when the loader picks among clones.
#ifdef __SANITIZE_THREAD__
#define VECTORISED
#else
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#endif

// For loops written in AVX-512, which run only where has_wide_vectors.
#define WIDE __attribute__((target("arch=x86-64-v4")))
// For those in AVX2, where has_fused_vectors.
#define NARROW __attribute__((target("arch=x86-64-v3")))

INLINE bool has_wide_vectors(void) {
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq");
}

INLINE bool has_fused_vectors(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
}

INLINE bool is_uniform(const struct instruction *instruction, int operand) {
    return instruction->operand[operand] & OPERAND_UNIFORM;
}

INLINE u32 rows_in_group(struct tile tile, u32 group) {
    return LESSER(tile.rows - group, (u32)GROUP_ROWS);
}

// Every FAST operation.
bool cpu_run_fast(struct tile tile, const struct instruction *instruction);
// Every STATE operation, between a block's opening and closing of its states.
void cpu_run_states(struct tile tile, const struct instruction *instruction,
                    const struct group_states *states);
void cpu_states_open(const struct group_states *states);
void cpu_states_close(const struct group_states *states, const struct launch *launch);
// The rest take an instruction only where the tile allows something quicker than a row at a time.
// Loads, stores and decoding.
bool cpu_run_memory(struct tile tile, const struct instruction *instruction);
bool cpu_run_search(struct tile tile, const struct instruction *instruction, struct worker *worker);
// Work on many strings with the same other operands, where has_wide_vectors or has_fused_vectors.
bool cpu_run_strings_avx512(struct tile tile, const struct instruction *instruction,
                            struct worker *worker);
bool cpu_run_strings_avx2(struct tile tile, const struct instruction *instruction,
                          struct worker *worker);
// The printing of times and floats.
bool cpu_run_write(struct tile tile, const struct instruction *instruction, struct worker *worker);
// OP_exp, OP_log and OP_pow, where has_fused_vectors.
void cpu_run_power(struct tile tile, const struct instruction *instruction);
// Those, and trigonometric and hyperbolic functions.
bool cpu_run_math(struct tile tile, const struct instruction *instruction);
// Division, copies, checks and the sorting of lists.
bool cpu_run_shortcut(struct tile tile, const struct instruction *instruction,
                      struct worker *worker);
// Gathers, updates of variables and work on scratch memory.
bool cpu_run_scoped(struct tile tile, const struct instruction *instruction);

// Fills an `each` scope's next tile, moves its progress on, and returns the tile's rows.
u32 cpu_fill_each(struct tile tile, const struct instruction *instruction, i32 outer_rows,
                  i32 *outer_row, i32 *index);
// first, first + step, and so on, in whole groups.
void cpu_sequence(u32 *numbers, u32 rows, u32 first, u32 step);
// The places of the rows that hold, and how many they are.
u32 cpu_select_rows(const b8 *holds, u32 rows, i32 *places);
u32 cpu_count_rows(const b8 *holds, u32 rows);
// Whether there are any, and each is one more than the last.
bool cpu_are_consecutive(const i32 *numbers, u32 count);

enum { NEARBY_ROWS = 4 * BLOCK_ROWS };
struct bounds {
    u32 least, most;
};
// Or the widest there are, if a glance shows that they lie too far apart for it to matter.
struct bounds cpu_bounds(const u32 *numbers, u32 count);
// Each result is the value at that row's index. Both have room for whole groups. `bounds` are the
// indexes', of which there is at least one.
void cpu_gather_u32(u32 *result, const u32 *values, const u32 *indexes, u32 rows,
                    struct bounds bounds);
void cpu_gather_u64(u64 *result, const u64 *values, const u32 *indexes, u32 rows,
                    struct bounds bounds);

// How many rows an operand of class b8 holds for.
INLINE u32 rows_holding(struct tile tile, const struct instruction *instruction, int operand) {
    const b8 *holds = register_at(tile, instruction->operand[operand], sizeof(b8));
    return is_uniform(instruction, operand) ? *holds * tile.rows : cpu_count_rows(holds, tile.rows);
}

host_kernel interpret_on_cpu;
