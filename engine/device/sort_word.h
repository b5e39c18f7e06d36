// A row's sort keys as a sequence of 64-bit words that compare as the keys do. For C and CUDA.
#pragma once

#include "kernels/sort_key.h"

#ifdef __CUDACC__
#define EVERYWHERE static inline __host__ __device__
#else
#define EVERYWHERE static inline
#endif

enum { SORT_WORD_TEXT_BYTES = 7 };

// Keys [first, stop), which share one word: a string alone, or as many word keys as fit.
struct sort_group {
    i32 first, stop;
    i32 bits; // 0 for a string
};

EVERYWHERE struct sort_group sort_group_at(const struct sort_keys *keys, i32 first) {
    struct sort_group group = {first, first + 1, keys->key[first].bits};
    while (group.bits && group.stop < keys->count && keys->key[group.stop].bits &&
           group.bits + keys->key[group.stop].bits <= 64)
        group.bits += keys->key[group.stop++].bits;
    return group;
}

// Seven bytes from `at` on, then how many are left, up to 8: so a prefix sorts first.
INLINE u64 sort_word_of_text(str text, i64 at) {
    i64 left = text.length - at;
    if (left <= 0) return 0;
    u64 word = text_word_at(text, at);
#ifdef __CUDACC__
    word = (u64)__byte_perm((u32)word, 0, 0x0123) << 32 | __byte_perm((u32)(word >> 32), 0, 0x0123);
#else
    word = __builtin_bswap64(word);
#endif
    return (word & ~0xFFUL) | (u64)LESSER(left, SORT_WORD_TEXT_BYTES + 1);
}

// `text_at` is where in a string the word starts.
INLINE u64 sort_word(const struct sort_keys *keys, struct sort_group group, i64 text_at, u32 row) {
    const struct sort_key *key = &keys->key[group.first];
    if (!group.bits) {
        u64 word = sort_word_of_text(((const str *)key->values)[row], text_at);
        return key->descending ? ~word : word;
    }
    u64 word = ((const u64 *)key->values)[row];
    for (i32 i = group.first + 1; i < group.stop; i++)
        word = word << keys->key[i].bits | ((const u64 *)keys->key[i].values)[row];
    return word;
}

// Whether the string that gave this word goes on past it.
INLINE bool sort_word_continues(const struct sort_key *key, u64 word) {
    return (u8)(key->descending ? ~word : word) > SORT_WORD_TEXT_BYTES;
}

// A row's first word, or 0 if there are no keys.
INLINE u64 sort_first_word(const struct sort_keys *keys, u32 row) {
    return keys->count ? sort_word(keys, sort_group_at(keys, 0), 0, row) : 0;
}
