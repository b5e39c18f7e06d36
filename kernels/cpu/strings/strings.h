// What the CPU's loops for strings share. This folder is compiled twice, for AVX2 and for AVX-512.
#pragma once

#include "kernels/cpu/strings/bytes.h"

#ifdef __AVX512BW__
#define OWN_NAME(name) name##_avx512
#else
#define OWN_NAME(name) name##_avx2
#endif

enum { AHEAD_BYTES = 2048, AHEAD_ROWS = 24, LONGEST_PART_BYTES = 8 };

// The rows whose result is still open.
struct doubts {
    i32 rows[TILE_ROWS];
    u32 count;
};

#define EACH_UNVERIFIED(doubts)                                                                    \
    for (u32 at = 0, row; at < (doubts).count && (row = (u32)(doubts).rows[at], true); at++)

// Each takes the operations that run.c gives it, and returns false where it has nothing quicker
// than a row at a time.
bool OWN_NAME(cpu_inspect_strings)(struct tile tile, const struct instruction *instruction);
bool OWN_NAME(cpu_run_json)(struct tile tile, const struct instruction *instruction,
                            struct worker *worker);
bool OWN_NAME(cpu_parse_strings)(struct tile tile, const struct instruction *instruction);
bool OWN_NAME(cpu_run_regex)(struct tile tile, const struct instruction *instruction);
bool OWN_NAME(cpu_search_strings)(struct tile tile, const struct instruction *instruction,
                                  struct worker *worker);
bool OWN_NAME(cpu_encode_strings)(struct tile tile, const struct instruction *instruction,
                                  struct worker *worker);
bool OWN_NAME(cpu_make_strings)(struct tile tile, const struct instruction *instruction,
                                struct worker *worker);
// Answers json_is_valid, json_find or json_members, whose second operand is uniform, for documents
// with a common layout. Lists the other rows, and returns how many they are.
u32 OWN_NAME(cpu_read_json_layouts)(struct tile tile, const struct instruction *instruction,
                                    struct worker *worker, i32 *left_rows);

// Strings mostly lie one after another, so this fetches those of later rows.
INLINE void fetch_after(const u8 *data) {
    __builtin_prefetch((const void *)((u64)data + AHEAD_BYTES));
}

// For those that do not, as a dictionary's. The register is not uniform.
INLINE void fetch_later(const str *texts, u32 row) {
    __builtin_prefetch(texts[(row + AHEAD_ROWS) % TILE_ROWS].data);
}

INLINE bool is_short(str text) { return text.length < VECTOR_BYTES; }

// Any bytes may follow the string's.
INLINE struct byte_vector load_short(str text) {
    fetch_after(text.data);
    return load_loosely(text.data, text.length);
}

// Of a short string, a bit for each byte that starts a character.
INLINE u64 character_starts(str text) {
    return first_lanes(text.length) & ~bytes_from(load_short(text), 0x80, 0x40);
}

// `a` is short. Strings of different lengths are not read.
INLINE bool is_same_short(str a, str b) {
    const bool is_as_long = a.length == b.length;
    const i64 count = a.length & -(i64)is_as_long;
    return is_as_long & !(first_lanes(count) &
                          ~bytes_same(load_loosely(a.data, count), load_loosely(b.data, count)));
}

// Where the part starts in a short string. It is not empty, and its matches may overlap.
INLINE u64 matches_in(str text, str part) {
    const struct byte_vector bytes = load_short(text);
    u64 matches = first_lanes(text.length) >> (part.length - 1);
    for (i64 i = 0; i < part.length; i++) matches &= bytes_equal(bytes, part.data[i]) >> i;
    return matches;
}

// Whether operand 1 is one short part, no two of whose matches can overlap.
INLINE bool has_simple_part(struct tile tile, const struct instruction *instruction) {
    BIND(1, str)
    const str part = *operand1;
    return !mask1 && part.length && part.length <= LONGEST_PART_BYTES &&
           !memchr(part.data + 1, part.data[0], (size_t)part.length - 1);
}
