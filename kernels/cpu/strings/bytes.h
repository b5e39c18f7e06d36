// Up to 64 bytes of a string as one vector, and tests of them that give a bit for each byte. The
// vector is one register with AVX-512, and two with AVX2. No load branches on a string's length.
#pragma once

#include "kernels/cpu/cpu.h"

#include <immintrin.h>

enum { VECTOR_BYTES = 64 };

INLINE u64 first_lanes(i64 count) { return _bzhi_u64(~0UL, (u32)LESSER(count, VECTOR_BYTES)); }

static const u8 ones_then_zeros[2 * VECTOR_BYTES] = {[0 ... VECTOR_BYTES - 1] = 0xFF};

// A vector's worth of bytes, of which the first `count` are all ones and the rest zeros.
INLINE const u8 *leading_ones(i64 count) {
    return ones_then_zeros + VECTOR_BYTES - LESSER(count, VECTOR_BYTES);
}

// Each load takes the first `count` bytes, or as many as fit, and `data` may be anything if that is
// none. After them come zeros, but for load_loosely, which may give any bytes there. So may
// load_32_in_slack, the quickest, which takes the rest of a string that is not empty and has_slack.
#ifdef __AVX512BW__

enum { REGISTER_BYTES = 64 };
typedef u8 byte_register __attribute__((vector_size(REGISTER_BYTES)));
struct byte_vector {
    byte_register parts[1];
};

INLINE __m128i load_16(const u8 *data, i64 count) {
    return _mm_maskz_loadu_epi8((__mmask16)first_lanes(count), data);
}

INLINE __m256i load_32(const u8 *data, i64 count) {
    return _mm256_maskz_loadu_epi8((__mmask32)first_lanes(count), data);
}

INLINE struct byte_vector load_vector(const u8 *data, i64 count) {
    return (struct byte_vector){{(byte_register)_mm512_maskz_loadu_epi8(first_lanes(count), data)}};
}

INLINE struct byte_vector load_loosely(const u8 *data, i64 count) {
    return load_vector(data, count);
}

INLINE bool has_slack(str text) { return (void)text, true; }

INLINE __m256i load_32_in_slack(const u8 *data, i64 count) { return load_32(data, count); }

INLINE u64 equal_lanes(byte_register a, byte_register b) {
    return _mm512_cmpeq_epi8_mask((__m512i)a, (__m512i)b);
}

// The bytes are signed.
INLINE u64 lesser_lanes(byte_register a, byte_register b) {
    return _mm512_cmplt_epi8_mask((__m512i)a, (__m512i)b);
}

#else

enum { REGISTER_BYTES = 32, LEAST_PAGE_BYTES = 4096 };
typedef u8 byte_register __attribute__((vector_size(REGISTER_BYTES)));
struct byte_vector {
    byte_register parts[2];
};

// The compiler must not reason about loads that pass the ends of what this points into.
INLINE const u8 *hidden(const u8 *data) {
    __asm__("" : "+r"(data));
    return data;
}

// AVX2 has no load of single bytes, so these read past the string, which is safe within a page.
// Near a page's end they read before it, and the bytes go through `spare`, which has room for twice
// `size_bytes`. Returns where `size_bytes` can be read.
INLINE const u8 *readable(const u8 *data, i64 count, i64 size_bytes, u8 *spare) {
    count = LESSER(count, size_bytes);
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    data = count ? memcpy(spare, data, (size_t)count) : spare;
#else
    data = hidden(count ? data : ones_then_zeros);
    if (__builtin_expect((i64)((u64)data % LEAST_PAGE_BYTES) > LEAST_PAGE_BYTES - size_bytes, 0)) {
        memcpy(spare, data + count - size_bytes, (size_t)size_bytes);
        data = spare + size_bytes - count;
    }
#endif
    return hidden(data);
}

INLINE __m128i load_16(const u8 *data, i64 count) {
    u8 spare[2 * sizeof(__m128i)];
    return _mm_loadu_si128((const void *)readable(data, count, sizeof(__m128i), spare)) &
           _mm_loadu_si128((const void *)leading_ones(count));
}

INLINE __m256i load_32(const u8 *data, i64 count) {
    u8 spare[2 * sizeof(__m256i)];
    return _mm256_loadu_si256((const void *)readable(data, count, sizeof(__m256i), spare)) &
           _mm256_loadu_si256((const void *)leading_ones(count));
}

INLINE bool has_slack(str text) {
    return ((u64)text.data + (u64)text.length - 1) % LEAST_PAGE_BYTES <
           LEAST_PAGE_BYTES - sizeof(__m256i);
}

INLINE __m256i load_32_in_slack(const u8 *data, i64 count) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return load_32(data, count);
#else
    return (void)count, _mm256_loadu_si256((const void *)hidden(data));
#endif
}

INLINE struct byte_vector load_whole(const u8 *data) {
    return (struct byte_vector){
        {(byte_register)_mm256_loadu_si256((const void *)data),
         (byte_register)_mm256_loadu_si256((const void *)(data + REGISTER_BYTES))}};
}

INLINE struct byte_vector load_loosely(const u8 *data, i64 count) {
    u8 spare[2 * VECTOR_BYTES];
    return load_whole(readable(data, count, VECTOR_BYTES, spare));
}

INLINE struct byte_vector load_vector(const u8 *data, i64 count) {
    const struct byte_vector bytes = load_loosely(data, count),
                             kept = load_whole(leading_ones(count));
    return (struct byte_vector){{bytes.parts[0] & kept.parts[0], bytes.parts[1] & kept.parts[1]}};
}

INLINE u64 equal_lanes(byte_register a, byte_register b) {
    return (u32)_mm256_movemask_epi8(_mm256_cmpeq_epi8((__m256i)a, (__m256i)b));
}

INLINE u64 lesser_lanes(byte_register a, byte_register b) {
    return (u32)_mm256_movemask_epi8(_mm256_cmpgt_epi8((__m256i)b, (__m256i)a));
}

#endif

#define EACH_PART                                                                                  \
    UNROLLED_EVERYWHERE for (i64 part = 0; part < VECTOR_BYTES / REGISTER_BYTES; part++)

INLINE byte_register repeated(int byte) { return (byte_register){0} + (u8)byte; }

INLINE void store_vector(u8 *to, struct byte_vector bytes) {
    EACH_PART memcpy(to + part * REGISTER_BYTES, &bytes.parts[part], REGISTER_BYTES);
}

INLINE u64 bytes_same(struct byte_vector a, struct byte_vector b) {
    u64 bits = 0;
    EACH_PART bits |= equal_lanes(a.parts[part], b.parts[part]) << part * REGISTER_BYTES;
    return bits;
}

INLINE u64 bytes_equal(struct byte_vector bytes, int byte) {
    struct byte_vector wanted;
    EACH_PART wanted.parts[part] = repeated(byte);
    return bytes_same(bytes, wanted);
}

// Those among the `count` values from `first` on. The sum makes `first` the least signed byte.
INLINE u64 bytes_from(struct byte_vector bytes, int first, int count) {
    u64 bits = 0;
    EACH_PART bits |= lesser_lanes(bytes.parts[part] + (u8)(0x80 - first), repeated(0x80 + count))
                      << part * REGISTER_BYTES;
    return bits;
}
