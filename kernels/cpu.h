// The parts of the CPU's interpreter, which are compiled apart because only some gain from wide
// vectors. Most return whether the instruction was one of its own.
#pragma once

#include "kernels/tile.h"

// The sanitizer is not ready when the loader picks among clones.
#ifdef __SANITIZE_THREAD__
#define VECTORISED
#else
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#endif

// For loops written in AVX-512, which run only where has_wide_vectors.
#define WIDE __attribute__((target("arch=x86-64-v4")))

INLINE bool has_wide_vectors(void) {
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq");
}

INLINE bool is_uniform(const struct instruction *instruction, int operand) {
    return instruction->operand[operand] & OPERAND_UNIFORM;
}

// Every FAST operation.
bool cpu_run_fast(struct tile tile, const struct instruction *instruction);
// Every TOTAL operation, between a block's opening and closing of its totals.
void cpu_run_totals(struct tile tile, const struct instruction *instruction,
                    const struct totals *totals);
void cpu_totals_open(const struct totals *totals);
void cpu_totals_close(const struct totals *totals, const struct launch *launch);
// The rest take an instruction only where the tile allows something quicker than a row at a time.
// Loads, stores and decoding.
bool cpu_run_memory(struct tile tile, const struct instruction *instruction);
bool cpu_run_search(struct tile tile, const struct instruction *instruction, struct worker *worker);
// Work on many strings with the same other operands.
bool cpu_run_text(struct tile tile, const struct instruction *instruction, struct worker *worker);
// OP_parse_exact and OP_parse_real, where has_wide_vectors.
bool cpu_parse_wide(struct tile tile, const struct instruction *instruction);
// Trigonometric and hyperbolic functions.
bool cpu_run_math(struct tile tile, const struct instruction *instruction);
// Division, copies and checks.
bool cpu_run_shortcut(struct tile tile, const struct instruction *instruction);
// Gathers, updates of variables and work on scratch memory.
bool cpu_run_scoped(struct tile tile, const struct instruction *instruction);

// Fills an `each` scope's only tile, if no outer row has more than one iteration.
bool cpu_fill_singles(struct tile tile, const struct instruction *instruction, u32 outer_rows,
                      u32 *rows);
// The places of the rows that hold, and how many they are.
u32 cpu_select_rows(const b8 *holds, u32 rows, i32 *places);
u32 cpu_count_rows(const b8 *holds, u32 rows);
// Whether there are any, and each is one more than the last.
bool cpu_are_consecutive(const i32 *numbers, u32 count);

// How many rows an operand of class b8 holds for.
INLINE u32 rows_holding(struct tile tile, const struct instruction *instruction, int operand) {
    const b8 *holds = register_at(tile, instruction->operand[operand], sizeof(b8));
    return is_uniform(instruction, operand) ? *holds * tile.rows : cpu_count_rows(holds, tile.rows);
}

host_kernel interpret_on_cpu;
