#include "kernels/interpreter.h"
#include "kernels/cpu.h"

INLINE void interpret_operation(struct tile tile, const struct instruction *instruction,
                                struct worker *worker, const struct totals *shared_totals) {
    if (cpu_run_fast(tile, instruction) || cpu_run_memory(tile, instruction) ||
        cpu_run_totals(tile, instruction, shared_totals) || cpu_run_scoped(tile, instruction) ||
        cpu_run_search(tile, instruction, worker) || cpu_run_shortcut(tile, instruction) ||
        cpu_run_text(tile, instruction, worker) || cpu_run_math(tile, instruction))
        return;
    // A copy that no store can reach stays in registers.
    struct totals own_totals = *shared_totals;
    const struct totals *totals = &own_totals;
    own_totals.is_private = true;
    switch (instruction->opcode) {
#define CHOSEN(trait, run) ON_##trait(NO_CASE, run)
#include "kernels/ops_chosen.h"
    }
}

VECTORISED static void run_block(const struct launch *launch, u32 block, u8 *shared) {
    interpret_block(launch, block, shared);
}

KERNEL(interpret_on_cpu) { run_block(launch, block, shared); }
