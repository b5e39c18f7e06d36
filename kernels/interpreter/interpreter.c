#include "kernels/interpreter/interpreter.h"
#include "kernels/cpu/cpu.h"

static bool run_strings(struct tile tile, const struct instruction *instruction,
                        struct worker *worker) {
    if (!has_fused_vectors()) return false;
    return has_wide_vectors() ? cpu_run_strings_avx512(tile, instruction, worker)
                              : cpu_run_strings_avx2(tile, instruction, worker);
}

// Whether one of the loops that are compiled apart took it.
static bool run_specially(struct tile tile, const struct instruction *instruction,
                          struct worker *worker) {
    return cpu_run_memory(tile, instruction) || cpu_run_shortcut(tile, instruction, worker) ||
           run_strings(tile, instruction, worker) || cpu_run_scoped(tile, instruction) ||
           cpu_run_search(tile, instruction, worker) || cpu_run_math(tile, instruction) ||
           cpu_run_write(tile, instruction, worker);
}

INLINE void interpret_operation(struct tile tile, const struct instruction *instruction,
                                struct worker *worker, const struct group_states *states) {
    if (instruction->opcode >= OP_state_place && instruction->opcode <= OP_state_max) {
        cpu_run_states(tile, instruction, states);
        return;
    }
    // The compiler makes no vector code of strings, so for those its loops come second.
    bool is_number = instruction->kind != CLASS_str;
    if ((is_number && cpu_run_fast(tile, instruction)) ||
        run_specially(tile, instruction, worker) || (!is_number && cpu_run_fast(tile, instruction)))
        return;
    switch (instruction->opcode) {
#define CHOSEN(trait, run) ON_##trait(NO_CASE, run)
#include "kernels/ops/ops_chosen.h"
    }
}

VECTORISED static void run_block(const struct launch *launch, u32 block, u8 *shared) {
    interpret_block(launch, block, shared);
}

KERNEL(interpret_on_cpu) { run_block(launch, block, shared); }
