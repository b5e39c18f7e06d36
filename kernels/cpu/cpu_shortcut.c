// The CPU's loops for operations that have a quick form for most values.
#include "kernels/cpu/cpu.h"

#include <immintrin.h>

INLINE i32 small_quotient_i32(i32 a, i32 b) { return (i32)((f64)a / b); }

// AVX2 converts no wide integers. But from 2^52 to 2^53, a double's bits count up by ones.
INLINE i64 small_quotient_i64(i64 a, i64 b) {
    const u64 offset = f64_bits(0x1p52), sign = -(u64)(a < 0);
    const f64 size = f64_of_bits(offset + (((u64)a ^ sign) - sign)) - 0x1p52;
    const f64 quotient = trunc(size / (f64_of_bits(offset + (u64)b) - 0x1p52));
    return (i64)(((f64_bits(quotient + 0x1p52) - offset) ^ sign) - sign);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
// Vectors divide only doubles. Their quotient has the right whole part for integers this small, and
// fits if the divisor is positive.
#define DIVIDE_CASE(T, is_small)                                                                   \
    case OP_divide_##T: {                                                                          \
        BIND_RESULT(T)                                                                             \
        BIND(0, T)                                                                                 \
        BIND(1, T)                                                                                 \
        EACH_GROUP {                                                                               \
            const u64 used = rows_in_group(tile, group);                                           \
            T misfits = 0;                                                                         \
            for (u64 i = 0; i < used; i++) misfits |= !(is_small) | (IN(1) <= 0);                  \
            if (misfits)                                                                           \
                for (u64 i = 0; i < used; i++) OUT = op_divide_##T(IN(0), IN(1));                  \
            else                                                                                   \
                for (u64 i = 0; i < used; i++) OUT = small_quotient_##T(IN(0), IN(1));             \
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

enum { SORT_LANES = 8, SORT_VECTORS = 4 };

// An insertion sort in registers: each place keeps its value, or takes the greater of the new one
// and the one below it.
WIDE INLINE void sort_in_vectors(i64 *values, u32 count, u64 vectors) {
    __m512i sorted[SORT_VECTORS];
    for (u64 i = 0; i < vectors; i++) sorted[i] = _mm512_set1_epi64(I64_MAX);
    for (u32 at = 0; at < count; at++) {
        const __m512i value = _mm512_set1_epi64(values[at]);
        for (u64 i = vectors; i--;) {
            __m512i below =
                _mm512_alignr_epi64(sorted[i], i ? sorted[i - 1] : value, SORT_LANES - 1);
            sorted[i] = _mm512_min_epi64(sorted[i], _mm512_max_epi64(below, value));
        }
    }
    for (u64 i = 0; i < vectors; i++)
        _mm512_mask_storeu_epi64(values + i * SORT_LANES, _bzhi_u32(~0U, count) >> i * SORT_LANES,
                                 sorted[i]);
}

WIDE static void sort_lists(struct tile tile, const struct instruction *instruction,
                            struct worker *worker) {
    BIND(0, i64)
    BIND(1, i32)
    EACH_ROW {
        if (IN(1) > SORT_LANES * SORT_VECTORS)
            op_sort_i64(worker, IN(0), IN(1));
        else if (IN(1) > SORT_LANES)
            sort_in_vectors((i64 *)IN(0), (u32)IN(1), SORT_VECTORS);
        else if (IN(1) > 1)
            sort_in_vectors((i64 *)IN(0), (u32)IN(1), 1);
    }
}

// A tile's rows mostly share a few months, so each of those is worked out once.
INLINE bool look_up_months(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i64)
    BIND(0, i32)
    if (!mask0 || !tile.rows) return false;
    i32 least = *operand0, most = least;
    for (u64 row = 0; row < tile.rows; row++) {
        least = LESSER(least, operand0[row]);
        most = GREATER(most, operand0[row]);
    }
    const u32 spread = (u32)most - (u32)least;
    if (spread >= tile.rows / 2) return false;
    i64 first_days[TILE_ROWS / 2];
    for (u32 i = 0; i <= spread; i++) first_days[i] = op_first_of_month(least + (i32)i);
    for (u64 row = 0; row < tile.rows; row++) result[row] = first_days[operand0[row] - least];
    return true;
}

VECTORISED bool cpu_run_shortcut(struct tile tile, const struct instruction *instruction,
                                 struct worker *worker) {
    switch (instruction->opcode) {
        DIVIDE_CASE(i32, true)
        DIVIDE_CASE(i64, (((u64)IN(0) + (1UL << 52)) >> 53 | (u64)IN(1) >> 52) == 0)
        EACH_CLASS(COPY_CASE)
    case OP_sort_i64:
        if (has_wide_vectors()) sort_lists(tile, instruction, worker);
        return has_wide_vectors();
    case OP_first_of_month: return look_up_months(tile, instruction);
    case OP_fail: return !rows_holding(tile, instruction, 2);
    case OP_fail_number: return !rows_holding(tile, instruction, 4);
    default: return false;
    }
}
