// Arithmetic, logic, comparison and conversion. Integer arithmetic wraps: lowering proves or checks
// that it does not.
#pragma once

#include "kernels/text/text_order.h"

#define INTEGER_FUNCTIONS(T, U)                                                                    \
    INLINE T op_add_##T(T a, T b) { return (T)((U)a + (U)b); }                                     \
    INLINE T op_subtract_##T(T a, T b) { return (T)((U)a - (U)b); }                                \
    INLINE T op_multiply_##T(T a, T b) { return (T)((U)a * (U)b); }                                \
    INLINE T op_and_##T(T a, T b) { return a & b; }                                                \
    INLINE T op_or_##T(T a, T b) { return a | b; }                                                 \
    INLINE T op_xor_##T(T a, T b) { return a ^ b; }                                                \
    INLINE T op_shift_left_##T(T a, i32 bits) {                                                    \
        return (T)((U)a << (bits & (8 * sizeof(T) - 1)));                                          \
    }                                                                                              \
    INLINE T op_shift_right_##T(T a, i32 bits) { return a >> (bits & (8 * sizeof(T) - 1)); }       \
    INLINE T op_least_##T(T a, T b) { return LESSER(a, b); }                                       \
    INLINE T op_greatest_##T(T a, T b) { return GREATER(a, b); }                                   \
    INLINE b8 op_equal_##T(T a, T b) { return a == b; }                                            \
    INLINE b8 op_less_##T(T a, T b) { return a < b; }                                              \
    INLINE b8 op_greater_##T(T a, T b) { return a > b; }
INTEGER_FUNCTIONS(i32, u32)
INTEGER_FUNCTIONS(i64, u64)
INTEGER_FUNCTIONS(i128, u128)
#undef INTEGER_FUNCTIONS

#define INTEGER_OPS(trait, T)                                                                      \
    OP2(trait, add_##T, T, T, T)                                                                   \
    OP2(trait, subtract_##T, T, T, T)                                                              \
    OP2(trait, multiply_##T, T, T, T)                                                              \
    OP2(trait, and_##T, T, T, T)                                                                   \
    OP2(trait, or_##T, T, T, T)                                                                    \
    OP2(trait, xor_##T, T, T, T)                                                                   \
    OP2(trait, shift_left_##T, T, T, i32)                                                          \
    OP2(trait, shift_right_##T, T, T, i32)                                                         \
    OP2(trait, least_##T, T, T, T)                                                                 \
    OP2(trait, greatest_##T, T, T, T)                                                              \
    OP2(trait, equal_##T, b8, T, T)                                                                \
    OP2(trait, less_##T, b8, T, T)                                                                 \
    OP2(trait, greater_##T, b8, T, T)

// Toward zero; by zero gives zero.
INLINE i32 op_divide_i32(i32 a, i32 b) { return b == -1 ? op_subtract_i32(0, a) : b ? a / b : 0; }
INLINE i64 op_divide_i64(i64 a, i64 b) { return b == -1 ? op_subtract_i64(0, a) : b ? a / b : 0; }
OUTLINE i128 op_divide_i128(i128 a, i128 b) {
    return b == -1 ? op_subtract_i128(0, a) : b ? a / b : 0;
}

// Whether it is one of `count` integers from `first` on; the count is unsigned.
INLINE b8 op_inside(i32 a, i32 first, i32 count) { return (u32)a - (u32)first < (u32)count; }
INLINE i64 op_multiply_wide(i32 a, i32 b) { return (i64)a * b; }
INLINE b8 op_add_overflows(i128 a, i128 b) { return ((a ^ op_add_i128(a, b)) & ~(a ^ b)) < 0; }
INLINE b8 op_subtract_overflows(i128 a, i128 b) {
    return ((a ^ op_subtract_i128(a, b)) & (a ^ b)) < 0;
}
INLINE b8 op_multiply_overflows(i128 a, i128 b) {
    u128 x = a < 0 ? -(u128)a : (u128)a, y = b < 0 ? -(u128)b : (u128)b;
    u128 large = GREATER(x, y), small = LESSER(x, y);
    u128 high = (large >> 64) * (u64)small + ((u128)(u64)large * (u64)small >> 64);
    return small >> 64 || high >> 63;
}

INLINE b8 op_and_b8(b8 a, b8 b) { return a & b; }
INLINE b8 op_or_b8(b8 a, b8 b) { return a | b; }
INLINE b8 op_xor_b8(b8 a, b8 b) { return a ^ b; }
INLINE b8 op_and_not_b8(b8 a, b8 b) { return a & (b ^ 1); }

// NaN equals itself and is above every number; the two zeros are equal. `rank` is an integer in
// that order, from which `unrank` gives the value back, but for the sign of zero.
#define FLOAT_FUNCTIONS(T, I, U, nan_bits)                                                         \
    INLINE T op_add_##T(T a, T b) { return a + b; }                                                \
    INLINE T op_subtract_##T(T a, T b) { return a - b; }                                           \
    INLINE T op_multiply_##T(T a, T b) { return a * b; }                                           \
    INLINE T op_scale_##T(i32 digits, T a, T b) { return (T)digits * a * b; }                      \
    INLINE T op_divide_##T(T a, T b) { return a / b; }                                             \
    INLINE b8 op_equal_##T(T a, T b) { return (a == b) | ((a != a) & (b != b)); }                  \
    INLINE b8 op_less_##T(T a, T b) { return !(a >= b) & (a == a); }                               \
    INLINE b8 op_greater_##T(T a, T b) { return op_less_##T(b, a); }                               \
    INLINE I op_bits_##T(T a) { return (I)T##_bits(a); }                                           \
    INLINE T op_##T##_of_bits(I a) { return T##_of_bits((U)a); }                                   \
    INLINE I mirror_##I(I a) { return a ^ (I)((U)(a >> (8 * sizeof(I) - 1)) >> 1); }               \
    INLINE I op_rank_##T(T a) { return a != a ? (nan_bits) : mirror_##I(op_bits_##T(a + 0)); }     \
    INLINE T op_unrank_##T(I a) { return op_##T##_of_bits(mirror_##I(a)); }
FLOAT_FUNCTIONS(f32, i32, u32, 0x7FC00000)
FLOAT_FUNCTIONS(f64, i64, u64, 0x7FF8000000000000L)
#undef FLOAT_FUNCTIONS

#define FLOAT_OPS(T, I)                                                                            \
    OP2(FAST, add_##T, T, T, T)                                                                    \
    OP2(FAST, subtract_##T, T, T, T)                                                               \
    OP2(FAST, multiply_##T, T, T, T)                                                               \
    OP3(FAST, scale_##T, T, i32, T, T)                                                             \
    OP2(FAST, divide_##T, T, T, T)                                                                 \
    OP2(FAST, equal_##T, b8, T, T)                                                                 \
    OP2(FAST, less_##T, b8, T, T)                                                                  \
    OP2(FAST, greater_##T, b8, T, T)                                                               \
    OP1(FAST, bits_##T, I, T)                                                                      \
    OP1(FAST, T##_of_bits, T, I)                                                                   \
    OP1(FAST, rank_##T, I, T)                                                                      \
    OP1(FAST, unrank_##T, T, I)

INLINE b8 op_equal_str(str a, str b) { return text_equal(a, b); }
INLINE b8 op_less_str(str a, str b) { return text_compare(a, b) < 0; }
INLINE b8 op_greater_str(str a, str b) { return text_compare(a, b) > 0; }
INLINE str op_str_of(i64 address, i32 length) { return str_of((const u8 *)address, length); }
INLINE i64 op_str_address(str a) { return (i64)a.data; }
INLINE i32 op_str_length(str a) { return (i32)a.length; }
// Eight bytes from `at` as an integer that orders as they do, padded with zeros.
INLINE i64 op_str_rank(str a, i32 at) {
    u64 word = at >= 0 && at < a.length ? text_word_at(a, at) : 0;
    word = (word & 0x00FF00FF00FF00FFUL) << 8 | (word >> 8 & 0x00FF00FF00FF00FFUL);
    word = (word & 0x0000FFFF0000FFFFUL) << 16 | (word >> 16 & 0x0000FFFF0000FFFFUL);
    return (i64)(word << 32 | word >> 32) ^ I64_MIN;
}
INLINE i64 op_hash_str(str a) { return (i64)text_hash(a); }
INLINE i64 op_hash_i64(i64 a) { return (i64)hash_word((u64)a); }
INLINE i32 op_count_ones(i32 a) { return count_ones((u32)a); }

#define CHOICE_FUNCTIONS(T)                                                                        \
    INLINE T op_copy_##T(T a) { return a; }                                                        \
    INLINE T op_select_##T(b8 condition, T a, T b) { return condition ? a : b; }
#define CHOICE_OPS(T) OP1(PURE, copy_##T, T, T) OP3(FAST, select_##T, T, b8, T, T)
#define EACH_CLASS(X) X(b8) X(i32) X(i64) X(i128) X(f32) X(f64) X(str)
EACH_CLASS(CHOICE_FUNCTIONS)
#undef CHOICE_FUNCTIONS

// X(to, from, through)
#define INTEGER_CONVERSIONS(X) X(i32, b8, b8) X(b8, i32, bool) X(i64, i32, i32) X(i32, i64, i64)
#define WIDE_CONVERSIONS(X) X(i128, i64, i64) X(i64, i128, i128) X(f64, i128, i128)
#define F32_CONVERSIONS(X) X(f32, i32, i32) X(f32, i64, i64) X(f32, f64, f64)
#define F64_CONVERSIONS(X) X(f64, i32, i32) X(f64, i64, i64) X(f64, f32, f32)
#define CONVERSIONS(X)                                                                             \
    INTEGER_CONVERSIONS(X) WIDE_CONVERSIONS(X) F32_CONVERSIONS(X) F64_CONVERSIONS(X)
#define CONVERSION_FUNCTION(to, from, through)                                                     \
    INLINE to op_##to##_of_##from(from a) { return (to)(through)a; }
#define CONVERSION_OP(to, from, through) OP1(FAST, to##_of_##from, to, from)
CONVERSIONS(CONVERSION_FUNCTION)
#undef CONVERSION_FUNCTION
INLINE i64 op_i64_of_u32(i32 a) { return (u32)a; }
INLINE i128 op_i128_of_u64(i64 a) { return (u64)a; }

#define CORE_OPS                                                                                   \
    INTEGER_OPS(FAST, i32)                                                                         \
    INTEGER_OPS(FAST, i64)                                                                         \
    INTEGER_OPS(PURE, i128)                                                                        \
    OP2(PURE, divide_i32, i32, i32, i32)                                                           \
    OP2(PURE, divide_i64, i64, i64, i64)                                                           \
    OP2(HEAVY, divide_i128, i128, i128, i128)                                                      \
    OP3(FAST, inside, b8, i32, i32, i32)                                                           \
    OP2(FAST, multiply_wide, i64, i32, i32)                                                        \
    OP2(PURE, add_overflows, b8, i128, i128)                                                       \
    OP2(PURE, subtract_overflows, b8, i128, i128)                                                  \
    OP2(PURE, multiply_overflows, b8, i128, i128)                                                  \
    OP2(FAST, and_b8, b8, b8, b8)                                                                  \
    OP2(FAST, or_b8, b8, b8, b8)                                                                   \
    OP2(FAST, xor_b8, b8, b8, b8)                                                                  \
    OP2(FAST, and_not_b8, b8, b8, b8)                                                              \
    FLOAT_OPS(f32, i32)                                                                            \
    FLOAT_OPS(f64, i64)                                                                            \
    OP2(PURE, equal_str, b8, str, str)                                                             \
    OP2(PURE, less_str, b8, str, str)                                                              \
    OP2(PURE, greater_str, b8, str, str)                                                           \
    OP2(FAST, str_of, str, i64, i32)                                                               \
    OP1(PURE, str_address, i64, str)                                                               \
    OP1(PURE, str_length, i32, str)                                                                \
    OP2(PURE, str_rank, i64, str, i32)                                                             \
    OP1(PURE, hash_str, i64, str)                                                                  \
    OP1(FAST, hash_i64, i64, i64)                                                                  \
    OP1(PURE, count_ones, i32, i32)                                                                \
    EACH_CLASS(CHOICE_OPS)                                                                         \
    CONVERSIONS(CONVERSION_OP)                                                                     \
    OP1(FAST, i64_of_u32, i64, i32)                                                                \
    OP1(PURE, i128_of_u64, i128, i64)
