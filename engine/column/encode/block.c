#include "engine/column/encode/block.h"

#include "engine/column/type.h"

#define EACH_ROW for (int i = 0; i < BLOCK_ROWS; i++)
#define EACH_LANE for (int lane = 0; lane < BLOCK_LANES; lane++)

enum { LANE_BITS = 32 };

BLOCK_LOOP bool block_load(enum storage storage, enum storage target, const void *restrict values,
                           i64 *restrict words) {
    const i64 *wide = values;
    const i32 *narrow = values;
    i64 lost = 0;
    switch (storage) {
    case STORAGE_BOOL: EACH_ROW words[i] = ((const u8 *)values)[i] != 0; break;
    case STORAGE_I8: EACH_ROW words[i] = (i64)((const i8 *)values)[i]; break;
    case STORAGE_I16: EACH_ROW words[i] = ((const i16 *)values)[i]; break;
    case STORAGE_I32: EACH_ROW words[i] = narrow[i]; break;
    case STORAGE_U8: EACH_ROW words[i] = ((const u8 *)values)[i]; break;
    case STORAGE_U16: EACH_ROW words[i] = ((const u16 *)values)[i]; break;
    case STORAGE_U32: EACH_ROW words[i] = ((const u32 *)values)[i]; break;
    case STORAGE_F32: EACH_ROW words[i] = narrow[i] ^ (narrow[i] >> 31 & I32_MAX); break;
    case STORAGE_F64: EACH_ROW words[i] = wide[i] ^ (wide[i] < 0 ? I64_MAX : 0); break;
    case STORAGE_I128:
        for (i64 i = 0; i < BLOCK_ROWS; i++) {
            words[i] = wide[2 * i];
            lost |= (i64)((u64)wide[2 * i + 1] + ((u64)wide[2 * i] >> 63));
        }
        break;
    default:
        EACH_ROW {
            words[i] = wide[i];
            lost |= wide[i];
        }
        lost = storage == STORAGE_U64 && lost < 0;
    }
    if (target == STORAGE_U64) EACH_ROW words[i] ^= I64_MIN;
    return target != STORAGE_I128 || !lost;
}

BLOCK_LOOP void block_narrow(const u64 *restrict values, int value_bytes, void *restrict narrow) {
    switch (value_bytes) {
    case 1: EACH_ROW((u8 *)narrow)[i] = (u8)values[i]; break;
    case 2: EACH_ROW((u16 *)narrow)[i] = (u16)values[i]; break;
    case 4: EACH_ROW((u32 *)narrow)[i] = (u32)values[i]; break;
    default: memcpy(narrow, values, BLOCK_ROWS * sizeof *values);
    }
}

BLOCK_LOOP void block_store(enum storage storage, const i64 *restrict words,
                            void *restrict values) {
    u32 *narrow = values;
    i64 *wide = values;
    switch (storage) {
    case STORAGE_U64: EACH_ROW wide[i] = words[i] ^ I64_MIN; break;
    case STORAGE_F64: EACH_ROW wide[i] = words[i] ^ (words[i] < 0 ? I64_MAX : 0); break;
    case STORAGE_F32: EACH_ROW narrow[i] = (u32)words[i] ^ ((i32)words[i] >> 31 & I32_MAX); break;
    default: block_narrow((const u64 *)words, storage_bytes(storage), values);
    }
}

BLOCK_LOOP void block_scale(u64 *values, u64 factor, u64 addend) {
    if (factor != 1) EACH_ROW values[i] *= factor;
    if (addend) EACH_ROW values[i] += addend;
}

void block_translate(i64 *words, const u32 *map) {
#pragma GCC unroll 8
    EACH_ROW words[i] = map[words[i]];
}

BLOCK_LOOP int block_count_set(const u8 *flags) {
    u16 count = 0;
    EACH_ROW count += flags[i] != 0;
    return count;
}

BLOCK_LOOP void block_keep_within(const i64 *restrict words, i64 low, i64 high,
                                  u8 *restrict flags) {
    EACH_ROW flags[i] &= (words[i] >= low) & (words[i] <= high);
}

// A bit for each of 64 flags that is clear.
static u64 gaps_of(const u8 *flags) {
    const u64 low_bits = 0x7F7F7F7F7F7F7F7FUL;
    u64 gaps = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 64; i += 8) {
        u64 word;
        memcpy(&word, flags + i, sizeof word);
        const u64 are_zero = ~(((word & low_bits) + low_bits) | word | low_bits);
        gaps |= are_zero * 0x0002040810204081UL >> 56 << i;
    }
    return gaps;
}

// It leaves the first row alone.
static void fill_few_gaps(i64 *words, const u8 *flags) {
    for (int start = 0; start < BLOCK_ROWS; start += 64)
        for (u64 gaps = gaps_of(flags + start) & (start ? ~0UL : ~1UL); gaps; gaps &= gaps - 1) {
            i64 *gap = &words[start + trailing_zeros(gaps)];
            *gap = gap[-1];
        }
}

void block_fill_gaps(i64 *words, const u8 *flags, i64 *carry) {
    int first = 0;
    while (first < BLOCK_ROWS && !flags[first]) first++;
    i64 last = first < BLOCK_ROWS ? words[first] : *carry;
    if (block_count_set(flags) >= BLOCK_ROWS / 4 * 3) {
        words[0] = last;
        fill_few_gaps(words, flags);
        *carry = words[BLOCK_ROWS - 1];
        return;
    }
    EACH_ROW {
        // Loading first makes this a conditional move: nulls are seldom predictable.
        i64 word = words[i];
        __asm__("" : "+r"(word));
        last = flags[i] ? word : last;
        words[i] = last;
    }
    *carry = last;
}

BLOCK_LOOP struct block_summary block_summarise(const i64 *words) {
    i64 low = I64_MAX, high = I64_MIN, changes = 0, rises = 0;
    EACH_ROW {
        low = LESSER(low, words[i]);
        high = GREATER(high, words[i]);
        changes += words[i] != words[i - 1];
        rises += words[i] > words[i - 1];
    }
    return (struct block_summary){low, high, changes, rises};
}

BLOCK_LOOP i64 block_lowest(const i64 *words) {
    i64 low = I64_MAX;
    EACH_ROW low = LESSER(low, words[i]);
    return low;
}

struct divisor divisor_of(u64 value) {
    int shift = trailing_zeros(value);
    u64 odd = value >> shift, inverse = odd;
    // Newton's method modulo 2^64: three bits are right at first, and each step doubles that.
    for (int i = 0; i < 5; i++) inverse *= 2 - odd * inverse;
    return (struct divisor){value, inverse, ~0UL / value, shift};
}

u64 greatest_common_divisor(u64 a, u64 b) {
    while (a) {
        u64 remainder = b % a;
        b = a;
        a = remainder;
    }
    return b;
}

BLOCK_LOOP bool block_divisible(const i64 *words, i64 base, const struct divisor *divisor) {
    const u64 inverse = divisor->inverse, largest = divisor->largest_quotient;
    const u64 shift = (u64)divisor->shift;
    u64 bits = 0, misses = 0;
    EACH_ROW {
        u64 distance = word_distance(words[i], base);
        bits |= distance;
        misses += (distance >> shift) * inverse > largest;
    }
    return !misses && !(bits & ((1UL << shift) - 1));
}

// Where in a block the values of one row of the lanes start.
INLINE int row_start(int row) {
    static const int order[] = {0, 4, 2, 6};
    return order[row / 8] * 16 + row % 8 * 128;
}

INLINE void pack_lanes(const u32 *restrict values, int width, u32 *restrict packed) {
    for (int row = 0, bit = 0; row < LANE_BITS && width; row++, bit += width) {
        const u32 *from = values + row_start(row);
        u32 *to = packed + (i64)(bit / LANE_BITS) * BLOCK_LANES;
        int shift = bit % LANE_BITS;
        if (shift)
            EACH_LANE to[lane] |= from[lane] << shift;
        else
            EACH_LANE to[lane] = from[lane];
        if (shift + width > LANE_BITS)
            EACH_LANE to[BLOCK_LANES + lane] = from[lane] >> (LANE_BITS - shift);
    }
}

BLOCK_LOOP void block_pack(const i64 *restrict words, i64 base, const struct divisor *divisor,
                           int width, u32 *restrict low, u32 *restrict high) {
    const u64 inverse = divisor->inverse, shift = (u64)divisor->shift;
    u32 values[BLOCK_ROWS] __attribute__((aligned(64)));
    EACH_ROW values[i] = (u32)(((u64)words[i] - (u64)base) >> shift) * (u32)inverse;
    pack_lanes(values, LESSER(width, LANE_BITS), low);
    if (width <= LANE_BITS) return;
    EACH_ROW values[i] = (u32)((((u64)words[i] - (u64)base) >> shift) * inverse >> LANE_BITS);
    pack_lanes(values, width - LANE_BITS, high);
}

BLOCK_LOOP void block_pack_flags(const u8 *restrict flags, u32 *restrict packed) {
    u32 values[BLOCK_ROWS] __attribute__((aligned(64)));
    EACH_ROW values[i] = flags[i] != 0;
    pack_lanes(values, 1, packed);
}

BLOCK_LOOP void block_unpack(const u32 *restrict packed, int width, u64 *restrict values) {
    if (!width) {
        memset(values, 0, BLOCK_ROWS * sizeof *values);
        return;
    }
    const u32 mask = ~0U >> (LANE_BITS - width);
    for (int row = 0, bit = 0; row < LANE_BITS; row++, bit += width) {
        const u32 *from = packed + (i64)(bit / LANE_BITS) * BLOCK_LANES;
        u64 *to = values + row_start(row);
        int shift = bit % LANE_BITS;
        if (shift + width > LANE_BITS)
            EACH_LANE to[lane] =
                (from[lane] >> shift | from[BLOCK_LANES + lane] << (LANE_BITS - shift)) & mask;
        else
            EACH_LANE to[lane] = from[lane] >> shift & mask;
    }
}
