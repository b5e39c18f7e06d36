// The CPU's trigonometric and hyperbolic functions, from glibc's vector library. Its results may
// differ from the scalar library's in the last places, so single values go the same way as tiles.
#include "kernels/cpu/cpu.h"
#include "kernels/ops/ops_math.h"

#include <immintrin.h>

// Every function is given two operands, and ignores the second if it has one.
struct vector_function {
    void (*wide)(const f64 *a, const f64 *b, f64 *out);   // 8 values
    void (*narrow)(const f64 *a, const f64 *b, f64 *out); // 4
    f64 (*single)(f64 a, f64 b);
};

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the vector ABI's names
#define ONE(a, b) a
#define TWO(a, b) a, b
#define VECTOR_FUNCTION(name, letters, TAKE)                                                       \
    WIDE __m512d _ZGVeN8##letters##_##name(TAKE(__m512d, __m512d));                                \
    NARROW __m256d _ZGVdN4##letters##_##name(TAKE(__m256d, __m256d));                              \
    static WIDE void wide_##name(const f64 *a, const f64 *b __attribute__((unused)), f64 *out) {   \
        _mm512_storeu_pd(out,                                                                      \
                         _ZGVeN8##letters##_##name(TAKE(_mm512_loadu_pd(a), _mm512_loadu_pd(b)))); \
    }                                                                                              \
    static NARROW void narrow_##name(const f64 *a, const f64 *b __attribute__((unused)),           \
                                     f64 *out) {                                                   \
        _mm256_storeu_pd(out,                                                                      \
                         _ZGVdN4##letters##_##name(TAKE(_mm256_loadu_pd(a), _mm256_loadu_pd(b)))); \
    }                                                                                              \
    static f64 single_##name(f64 a, f64 b __attribute__((unused))) { return name(TAKE(a, b)); }    \
    static const struct vector_function vector_##name = {wide_##name, narrow_##name, single_##name};
#define UNARY(name) VECTOR_FUNCTION(name, v, ONE)
ANGLE_FUNCTIONS(UNARY)
VECTOR_FUNCTION(atan2, vv, TWO)
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

enum { WIDE_VALUES = 8, NARROW_VALUES = 4 };

// `count` is at most WIDE_VALUES.
static void apply(const struct vector_function *function, const f64 *a, const f64 *b, f64 *out,
                  u32 count) {
    if (count < WIDE_VALUES) {
        f64 padded[3][WIDE_VALUES] = {{0}};
        memcpy(padded[0], a, count * sizeof *a);
        memcpy(padded[1], b, count * sizeof *b);
        apply(function, padded[0], padded[1], padded[2], WIDE_VALUES);
        memcpy(out, padded[2], count * sizeof *out);
    } else if (has_wide_vectors()) {
        function->wide(a, b, out);
    } else if (has_fused_vectors()) {
        for (u32 i = 0; i < count; i += NARROW_VALUES) function->narrow(a + i, b + i, out + i);
    } else {
        for (u32 i = 0; i < count; i++) out[i] = function->single(a[i], b[i]);
    }
}

static f64 apply_to_one(const struct vector_function *function, f64 a, f64 b) {
    f64 out;
    apply(function, &a, &b, &out, 1);
    return out;
}

#define SINGLE(name)                                                                               \
    f64 cpu_##name(f64 a) { return apply_to_one(&vector_##name, a, a); }
ANGLE_FUNCTIONS(SINGLE)
f64 cpu_atan2(f64 a, f64 b) { return apply_to_one(&vector_atan2, a, b); }

static const struct vector_function *function_of(enum opcode opcode) {
#define FUNCTION_CASE(name)                                                                        \
    case OP_##name: return &vector_##name;
    switch (opcode) {
        ANGLE_FUNCTIONS(FUNCTION_CASE)
        FUNCTION_CASE(atan2)
    default: return NULL;
    }
}

bool cpu_run_math(struct tile tile, const struct instruction *instruction) {
    const enum opcode opcode = instruction->opcode;
    if ((opcode == OP_exp || opcode == OP_log || opcode == OP_pow) && has_fused_vectors()) {
        cpu_run_power(tile, instruction);
        return true;
    }
    const struct vector_function *function = function_of(opcode);
    if (!function) return false;
    BIND_RESULT(f64)
    BIND(0, f64)
    const u32 second = instruction->operand[opcode == OP_atan2];
    const f64 *operand1 = (const f64 *)register_at(tile, second, sizeof(f64));
    const u32 mask1 = register_mask(second);
    for (u32 row = 0; row < tile.rows; row += WIDE_VALUES)
        apply(function, &AT(0, row), &AT(1, row), &result[row],
              LESSER(tile.rows - row, (u32)WIDE_VALUES));
    return true;
}
