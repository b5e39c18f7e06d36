#include "kernels/cpu.h"

VECTORISED bool cpu_run_fast(struct tile tile, const struct instruction *instruction) {
    bool makes_text = instruction->opcode == OP_str_of || instruction->opcode == OP_select_str;
    if (makes_text && cpu_run_text(tile, instruction, NULL)) return true;
    switch (instruction->opcode) {
#define CHOSEN(trait, run) ON_##trait(run, NO_CASE)
#include "kernels/ops_chosen.h"
    default: return false;
    }
    return true;
}
