// Summaries of ranges of rows, and searches of sorted ones: for window frames and range joins.
//
// A block tree summarises any range of its values in a time that hardly depends on its length. Each
// level has its values, then for each the summary from the start of its block of 32 up to it, then
// that from it to the block's end. The whole blocks' summaries are the values of the next level. So
// a range takes two entries from each level, until what is left of it lies in one block.
#pragma once

#include "kernels/ops/ops_core.h"
#include "kernels/worker.h"

enum { TREE_BLOCK_SHIFT = 5, TREE_BLOCK = 1 << TREE_BLOCK_SHIFT, TREE_ARRAYS = 3 };

INLINE u32 tree_blocks(u32 values) { return (values + TREE_BLOCK - 1) >> TREE_BLOCK_SHIFT; }

// The rows and means of x and y, and the sum of (x - mean) * (y - mean).
struct pair_moments {
    f64 rows, x, y, products;
};

// The rows and mean of one value, and its central moments times the rows.
struct power_moments {
    f64 rows, mean, second, third, fourth;
};

// Both merge as Chan, Golub and LeVeque, and Pebay, describe.
INLINE struct pair_moments pairs_merged(struct pair_moments a, struct pair_moments b) {
    if (a.rows == 0) return b;
    if (b.rows == 0) return a;
    f64 share = b.rows / (a.rows + b.rows), x = b.x - a.x, y = b.y - a.y;
    a.products += b.products + x * y * a.rows * share;
    a.x += x * share;
    a.y += y * share;
    a.rows += b.rows;
    return a;
}

INLINE struct power_moments powers_merged(struct power_moments a, struct power_moments b) {
    if (a.rows == 0) return b;
    if (b.rows == 0) return a;
    f64 rows = a.rows + b.rows, p = a.rows / rows, q = b.rows / rows, gap = b.mean - a.mean;
    f64 square = gap * gap, between = square * a.rows * q;
    a.fourth += b.fourth + between * square * (p * p - p * q + q * q) +
                6 * square * (p * p * b.second + q * q * a.second) +
                4 * gap * (p * b.third - q * a.third);
    a.third += b.third + between * gap * (p - q) + 3 * gap * (p * b.second - q * a.second);
    a.second += b.second + between;
    a.mean += gap * q;
    a.rows = rows;
    return a;
}

// X(name, entry, merge, the summary of nothing, class of the answer, the answer of `all`)
#define TREE_KINDS(X)                                                                              \
    X(sum_i64, i64, op_add_i64, 0, i64, all)                                                       \
    X(sum_i128, i128, op_add_i128, 0, i128, all)                                                   \
    X(sum_f64, f64, op_add_f64, 0, f64, all)                                                       \
    X(product, f64, op_multiply_f64, 1, f64, all)                                                  \
    X(bit_or, i64, op_or_i64, 0, i64, all)                                                         \
    X(bit_xor, i64, op_xor_i64, 0, i64, all)                                                       \
    X(least, i64, op_least_i64, I64_MAX, i64, all)                                                 \
    X(pairs, struct pair_moments, pairs_merged, {0}, f64, all.products)                            \
    X(powers, struct power_moments, powers_merged, {0}, f64, power == 2 ? all.third : all.fourth)

// `build` works on a level whose values are there. Its `unit` is a block on the CPU. On a GPU it is
// one value, since a warp then reads one place at a time and writes whole lines.
//
// `fold` summarises up to three spans of rows, each its first row times 2^32 plus the row after its
// last.
#define TREE_FUNCTIONS(name, T, merge, nothing, R, answer)                                         \
    OUTLINE void tree_build_##name(T *values, u32 count, i32 level, u32 unit) {                    \
        for (; level && count > TREE_BLOCK; level--, count = tree_blocks(count))                   \
            values += TREE_ARRAYS * (u64)count;                                                    \
        u32 own = WARP_LANES > 1 ? unit : unit << TREE_BLOCK_SHIFT,                                \
            first = own - own % TREE_BLOCK;                                                        \
        if (level || count <= TREE_BLOCK || own >= count) return;                                  \
        u32 last = LESSER(first + TREE_BLOCK, count) - 1;                                          \
        T *from_start = values + count, *to_end = from_start + count;                              \
        T forward = nothing, backward = nothing;                                                   \
        for (u32 i = first; i <= last; i++) {                                                      \
            if (WARP_LANES == 1) {                                                                 \
                from_start[i] = forward = merge(forward, values[i]);                               \
                to_end[first + last - i] = backward = merge(values[first + last - i], backward);   \
                continue;                                                                          \
            }                                                                                      \
            T value = values[i];                                                                   \
            if (i <= own) forward = merge(forward, value);                                         \
            if (i >= own) backward = merge(backward, value);                                       \
        }                                                                                          \
        if (WARP_LANES > 1) from_start[own] = forward, to_end[own] = backward;                     \
        if (own == first) to_end[count + (first >> TREE_BLOCK_SHIFT)] = backward;                  \
    }                                                                                              \
    INLINE b8 op_build_##name(struct worker *worker, i64 tree, i32 rows, i32 level, i32 unit,      \
                              b8 when) {                                                           \
        (void)worker;                                                                              \
        if (when) tree_build_##name((T *)tree, (u32)rows, level, (u32)unit);                       \
        return 0;                                                                                  \
    }                                                                                              \
    OUTLINE R op_fold_##name(i64 tree, i32 rows, i64 span, i64 next, i64 last, i32 power) {        \
        T all = nothing;                                                                           \
        for (; span | next | last; span = next, next = last, last = 0) {                           \
            const T *values = (const T *)tree;                                                     \
            u32 count = (u32)rows, first = (u32)(span >> 32), stop = (u32)span;                    \
            while (first < stop && (first ^ (stop - 1)) >> TREE_BLOCK_SHIFT) {                     \
                all = merge(merge(all, values[2 * (u64)count + first]),                            \
                            values[(u64)count + stop - 1]);                                        \
                first = (first >> TREE_BLOCK_SHIFT) + 1;                                           \
                stop = (stop - 1) >> TREE_BLOCK_SHIFT;                                             \
                values += TREE_ARRAYS * (u64)count;                                                \
                count = tree_blocks(count);                                                        \
            }                                                                                      \
            if (first < stop && count > TREE_BLOCK && first % TREE_BLOCK == 0)                     \
                all = merge(all, values[(u64)count + stop - 1]);                                   \
            else                                                                                   \
                for (; first < stop; first++) all = merge(all, values[first]);                     \
        }                                                                                          \
        return (void)power, (answer);                                                              \
    }
// NOLINTNEXTLINE(bugprone-macro-parentheses): T is a type
TREE_KINDS(TREE_FUNCTIONS)
#undef TREE_FUNCTIONS
#define TREE_OPS(name, T, merge, nothing, R, answer)                                               \
    OP5(EFFECT, build_##name, b8, i64, i32, i32, i32, b8)                                          \
    OP6(FETCH, fold_##name, R, i64, i32, i64, i64, i64, i32)

// The first place from `first` to `stop` whose value is above `bound`, or with `takes_equal` not
// below it. A place `near` the answer, in that range, shortens the search; or it is -1.
#define SEEK_FUNCTION(T)                                                                           \
    INLINE bool is_passed_##T(T value, T bound, b8 takes_equal) {                                  \
        return takes_equal ? op_less_##T(value, bound) : !op_less_##T(bound, value);               \
    }                                                                                              \
    OUTLINE i32 op_seek_##T(i64 address, i32 first, i32 stop, T bound, b8 takes_equal, i32 near) { \
        const T *values = (const T *)address;                                                      \
        for (i64 stride = 4, at = near; at >= first && at < stop; stride *= 4) {                   \
            bool is_passed = is_passed_##T(values[at], bound, takes_equal);                        \
            first = is_passed ? (i32)at + 1 : first;                                               \
            stop = is_passed ? stop : (i32)at;                                                     \
            at = is_passed ? near + stride : near - stride;                                        \
        }                                                                                          \
        for (i32 count = stop - first; count > 0; count /= 2)                                      \
            first += is_passed_##T(values[first + count / 2], bound, takes_equal)                  \
                         ? count - count / 2                                                       \
                         : 0;                                                                      \
        return first;                                                                              \
    }
#define SEEK_CLASSES(X) X(i64) X(i128)
SEEK_CLASSES(SEEK_FUNCTION)
#undef SEEK_FUNCTION
#define SEEK_OP(T) OP6(FETCH, seek_##T, i32, i64, i32, i32, T, b8, i32)

// A bit for each of up to 32 values from `first` on, which is set if that is at most `limit`.
INLINE i32 op_at_most_bits(i64 address, i32 first, i32 count, i64 limit) {
    u32 bits = 0;
    const i64 *values = (const i64 *)address + first;
    UNROLLED_A_LITTLE for (i32 i = 0; i < count; i++) bits |= (u32)(READ(values + i) <= limit) << i;
    return (i32)bits;
}

// The place of the set bit that has `skipped` others below it.
INLINE i32 op_nth_bit(i32 bits, i32 skipped) {
    u32 left = (u32)bits;
    ROLLED for (; skipped > 0 && left; skipped--) left &= left - 1;
    return left ? count_ones(left ^ (left - 1)) - 1 : 0;
}

#define WINDOW_OPS                                                                                 \
    TREE_KINDS(TREE_OPS)                                                                           \
    SEEK_CLASSES(SEEK_OP)                                                                          \
    OP4(FETCH, at_most_bits, i32, i64, i32, i32, i64) OP2(PURE, nth_bit, i32, i32, i32)
