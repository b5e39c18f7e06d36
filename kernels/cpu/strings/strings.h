// What the CPU's loops for strings share. AVX-512 can load just a string's own bytes, without a
// branch on its length.
#pragma once

#include "kernels/cpu/cpu.h"

#include <immintrin.h>

enum { VECTOR_BYTES = 64, AHEAD_BYTES = 2048, AHEAD_ROWS = 24 };

// OP_json_is_valid and OP_json_find, where has_wide_vectors.
bool cpu_run_json(struct tile tile, const struct instruction *instruction);

WIDE INLINE u64 first_lanes(i64 count) { return _bzhi_u64(~0UL, (u32)LESSER(count, VECTOR_BYTES)); }

// Strings mostly lie one after another, so this fetches those of later rows.
INLINE void fetch_after(const u8 *data) {
    __builtin_prefetch((const void *)((u64)data + AHEAD_BYTES));
}

// For those that do not, as a dictionary's. The register is not uniform.
INLINE void fetch_later(const str *texts, u32 row) {
    __builtin_prefetch(texts[(row + AHEAD_ROWS) % TILE_ROWS].data);
}

WIDE INLINE bool is_short(str text) { return text.length < VECTOR_BYTES; }

WIDE INLINE __m512i load_short(str text) {
    fetch_after(text.data);
    return _mm512_maskz_loadu_epi8(first_lanes(text.length), text.data);
}

// `a` is short. Strings of different lengths are not read.
WIDE INLINE bool is_same_short(str a, str b) {
    const bool is_as_long = a.length == b.length;
    const u64 lanes = first_lanes(a.length) & -(u64)is_as_long;
    return is_as_long & !_mm512_cmpneq_epi8_mask(_mm512_maskz_loadu_epi8(lanes, a.data),
                                                 _mm512_maskz_loadu_epi8(lanes, b.data));
}
