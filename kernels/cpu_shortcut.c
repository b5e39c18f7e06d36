// The CPU's loops for operations that have a quick form for most values.
#include "kernels/cpu.h"

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
// Vectors divide only doubles. Their quotient has the right whole part for integers this small, and
// fits if the divisor is positive.
#define DIVIDE_CASE(T, is_small)                                                                   \
    case OP_divide_##T: {                                                                          \
        BIND_RESULT(T)                                                                             \
        BIND(0, T)                                                                                 \
        BIND(1, T)                                                                                 \
        EACH_GROUP {                                                                               \
            const u64 used = LESSER(tile.rows - group, (u32)GROUP_ROWS);                           \
            T misfits = 0;                                                                         \
            for (u64 i = 0; i < used; i++) misfits |= !(is_small) | (IN(1) <= 0);                  \
            if (misfits)                                                                           \
                for (u64 i = 0; i < used; i++) OUT = op_divide_##T(IN(0), IN(1));                  \
            else                                                                                   \
                for (u64 i = 0; i < used; i++) OUT = (T)((f64)IN(0) / (f64)IN(1));                 \
        }                                                                                          \
        return true;                                                                               \
    }

#define COPY_CASE(T)                                                                               \
    case OP_copy_##T: {                                                                            \
        BIND_RESULT(T)                                                                             \
        BIND(0, T)                                                                                 \
        RUN_FAST(T, op_copy_##T(IN(0)))                                                            \
        return true;                                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

VECTORISED bool cpu_run_shortcut(struct tile tile, const struct instruction *instruction) {
    switch (instruction->opcode) {
        DIVIDE_CASE(i32, true)
        DIVIDE_CASE(i64, (u64)IN(0) + (1UL << 52) < 1UL << 53)
        EACH_CLASS(COPY_CASE)
    case OP_fail: return !rows_holding(tile, instruction, 2);
    case OP_fail_number: return !rows_holding(tile, instruction, 4);
    default: return false;
    }
}
