// The instructions that the interpreter runs.
#pragma once

#include "kernels/ops.h"

enum { OPERANDS = 6 };

enum register_class {
#define X(T) CLASS_##T,
    EACH_CLASS(X)
#undef X
};

enum opcode {
#define OP1(trait, name, ...) OP_##name,
#define OP2 OP1
#define OP3 OP1
#define OP4 OP1
#define OP5 OP1
#define OP6 OP1
    OPS
#include "kernels/ops_end.h"
        OP_COUNT
};
