#include "kernels/cpu/cpu.h"

VECTORISED void cpu_sequence(u32 *numbers, u32 rows, u32 first, u32 step) {
    for (const u32 *end = numbers + rows; numbers < end; numbers += GROUP_ROWS) {
        for (u32 i = 0; i < GROUP_ROWS; i++) numbers[i] = first + i * step;
        first += GROUP_ROWS * step;
    }
}

VECTORISED bool cpu_run_fast(struct tile tile, const struct instruction *instruction) {
    switch (instruction->opcode) {
#define CHOSEN(trait, run) ON_##trait(run, NO_CASE)
#include "kernels/ops/ops_chosen.h"
    default: return false;
    }
    return true;
}
