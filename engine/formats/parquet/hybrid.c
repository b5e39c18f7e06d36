// A run starts with a varint. If that is odd, half of it counts groups of eight values, which are
// packed from the low bit up. If it is even, half of it counts repeats of the value that follows.
#include "engine/formats/parquet/hybrid.h"

#include "engine/base/clones.h"
#include "engine/formats/parquet/varint.h"
#include "kernels/encoding.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

static bool enter_run(struct hybrid *hybrid) {
    const i64 header = varint_take(&hybrid->next, hybrid->end), width = hybrid->width;
    if (header < 2) return false;
    const i64 room_bytes = hybrid->end - hybrid->next;
    hybrid->left = header / 2;
    hybrid->packed = NULL;
    hybrid->bit = hybrid->value = 0;
    if (header % 2) {
        // Some writers leave the last group's padding out.
        const i64 groups = hybrid->left, size_bytes = LESSER(groups * width, room_bytes);
        hybrid->left = size_bytes < groups * width ? size_bytes * 8 / width : groups * 8;
        if (width) hybrid->packed = hybrid->next;
        hybrid->next += size_bytes;
        return hybrid->left > (groups - 1) * 8;
    }
    if ((width + 7) / 8 > room_bytes) return false;
    for (int bit = 0; bit < width; bit += 8) hybrid->value |= (u32)*hybrid->next++ << bit;
    return !((u64)hybrid->value >> width);
}

#ifdef __x86_64__
// Eight values lie within 32 bytes, and each within two of their words. Returns how many it wrote.
__attribute__((target("avx2"))) static i64 unpack_groups(const struct hybrid *hybrid, i64 count,
                                                         u32 *out) {
    const int width = hybrid->width;
    const __m256i ones = _mm256_set1_epi32(1), mask = _mm256_set1_epi32((int)(~0U >> (32 - width)));
    const __m256i bits = _mm256_add_epi32(
        _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width)),
        _mm256_set1_epi32((int)(hybrid->bit % 8)));
    const __m256i first = _mm256_srli_epi32(bits, 5), second = _mm256_add_epi32(first, ones);
    const __m256i down = _mm256_and_si256(bits, _mm256_set1_epi32(31));
    const __m256i up = _mm256_sub_epi32(_mm256_set1_epi32(32), down);
    const u8 *const end = hybrid->end;
    i64 done = 0;
    for (const u8 *at = hybrid->packed + hybrid->bit / 8; done < count && end - at >= 32;
         at += width, done += 8) {
        const __m256i words = _mm256_loadu_si256((const __m256i *)at);
        const __m256i low = _mm256_srlv_epi32(_mm256_permutevar8x32_epi32(words, first), down);
        const __m256i high = _mm256_sllv_epi32(_mm256_permutevar8x32_epi32(words, second), up);
        _mm256_storeu_si256((__m256i *)(out + done),
                            _mm256_and_si256(_mm256_or_si256(low, high), mask));
    }
    return done;
}
#endif

static void unpack(struct hybrid *hybrid, i64 count, u32 *out) {
    const i64 width = hybrid->width;
    i64 done = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) done = unpack_groups(hybrid, count, out);
#endif
    for (i64 bit = hybrid->bit + done * width; done < count; done++, bit += width) {
        const u8 *at = hybrid->packed + bit / 8;
        u64 word = 0;
        if (hybrid->end - at >= (i64)sizeof word)
            memcpy(&word, at, sizeof word);
        else
            memcpy(&word, at, (size_t)(hybrid->end - at));
        out[done] = (u32)(word >> bit % 8) & ~0U >> (32 - width);
    }
    hybrid->bit += count * width;
}

bool hybrid_read(struct hybrid *hybrid, int64_t count, uint32_t *out) {
    for (i64 taken; count; count -= taken, out += taken) {
        if (!hybrid->left && !enter_run(hybrid)) return false;
        taken = LESSER(count, hybrid->left);
        hybrid->left -= taken;
        const u32 value = hybrid->value;
        if (hybrid->packed)
            unpack(hybrid, taken, out);
        else
            for (i64 i = 0; i < taken; i += HYBRID_SLACK_VALUES)
                for (int k = 0; k < HYBRID_SLACK_VALUES; k++) out[i + k] = value;
    }
    return true;
}

bool hybrid_skip_run(struct hybrid *hybrid, int64_t count, uint32_t value) {
    struct hybrid after = *hybrid;
    if ((!after.left && !enter_run(&after)) || after.packed || after.value != value ||
        after.left < count)
        return false;
    after.left -= count;
    *hybrid = after;
    return true;
}

BLOCK_LOOP uint32_t hybrid_greatest(const uint32_t *values, int64_t count) {
    u32 high = 0;
    for (i64 i = 0; i < count; i++) high = GREATER(high, values[i]);
    return high;
}

bool hybrid_look_up(const uint32_t *restrict codes, int64_t count, const void *restrict entries,
                    int64_t entry_count, int entry_bytes, void *restrict out) {
    if (hybrid_greatest(codes, count) >= entry_count) return false;
#define LOOK_UP(type)                                                                              \
    for (i64 i = 0; i < count; i++) ((type *)out)[i] = ((const type *)entries)[codes[i]]
    switch (entry_bytes) {
    case 1: LOOK_UP(u8); break;
    case 4: LOOK_UP(u32); break;
    case 8: LOOK_UP(u64); break;
    default: LOOK_UP(u128);
    }
    return true;
}
