#include "kernels/cpu.h"

VECTORISED bool cpu_run_fast(struct tile tile, const struct instruction *instruction) {
    if (instruction->opcode == OP_str_of && cpu_run_text(tile, instruction)) return true;
    switch (instruction->opcode) {
#define CHOSEN(trait, run) ON_##trait(run, NO_CASE)
#include "kernels/ops_chosen.h"
    default: return false;
    }
    return true;
}
