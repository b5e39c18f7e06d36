#include "kernels/cpu.h"

VECTORISED bool cpu_run_fast(struct tile tile, const struct instruction *instruction) {
    if (instruction->opcode == OP_str_of && cpu_run_text(tile, instruction)) return true;
    switch (instruction->opcode) {
#define OP1(trait, ...) ON_##trait(CASE1, NO_CASE)(trait, __VA_ARGS__)
#define OP2(trait, ...) ON_##trait(CASE2, NO_CASE)(trait, __VA_ARGS__)
#define OP3(trait, ...) ON_##trait(CASE3, NO_CASE)(trait, __VA_ARGS__)
#define OP4(trait, ...) ON_##trait(CASE4, NO_CASE)(trait, __VA_ARGS__)
#define OP5(trait, ...) ON_##trait(CASE5, NO_CASE)(trait, __VA_ARGS__)
#define OP6(trait, ...) ON_##trait(CASE6, NO_CASE)(trait, __VA_ARGS__)
        OPS
#include "kernels/ops_end.h"
            default : return false;
    }
    return true;
}
