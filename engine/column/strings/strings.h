// Encodes one segment's strings: as they are, or as numbers in the column's set, or as codes into
// their own sorted dictionary, which dictionary_merge.h later joins with those of other segments.
#pragma once

#include "engine/column/array.h"
#include "engine/column/encode/numbers.h"
#include "kernels/text/text_order.h"

#define LARGEST_DICTIONARY_BYTES 0xFFFFFFFFL
enum {
    // Past this a dictionary is too slow to sort and too large to look things up in.
    MOST_DISTINCT_STRINGS = 64 << 20,
    // Strings chosen to collide would take quadratic time, so past this a hash table is given up.
    PROBES_PER_ROW = 32,
};

// For a pass over strings that lie end to end.
INLINE void string_prefetch_after(str string) {
    enum { AHEAD_BYTES = 2 << 10 };
    __builtin_prefetch((const void *)((u64)string.data + AHEAD_BYTES));
    __builtin_prefetch((const void *)((u64)string.data + AHEAD_BYTES + 64));
}

INLINE u64 hash_pair(const u8 *first, const u8 *second, u64 seed) {
    u64 a, b;
    memcpy(&a, first, sizeof a);
    memcpy(&b, second, sizeof b);
    const u64 left = a ^ 0xA0761D6478BD642FUL, right = b ^ seed;
    return (left * right ^ (u64)((u128)left * right >> 64)) + a;
}

// Strings of one length, up to eight bytes, all have different ones.
INLINE u64 string_hash(str string) {
    if (string.length <= 8) return text_hash(string);
    u64 hash = (u64)string.length * 0x9E3779B97F4A7C15UL;
    if (string.length <= 16)
        return hash_word(hash_pair(string.data, string.data + string.length - 8, hash));
    // The last bytes overlap those before them.
    const u8 *last = string.data + string.length - 16;
    for (const u8 *at = string.data; at < last; at += 32) {
        const u8 *next = at + LESSER(last - at, 16L);
        hash +=
            hash_pair(at, at + 8, hash) + hash_pair(next, next + 8, hash ^ 0xD6E8FEB86659FD93UL);
    }
    hash += hash_pair(last, last + 8, hash);
    return hash_word(hash);
}

// A HyperLogLog, which counts distinct strings to within a few percent. Starts zeroed.
enum { SKETCH_SHIFT = 11 };
struct sketch {
    u8 ranks[1 << SKETCH_SHIFT];
};
INLINE void sketch_add(struct sketch *sketch, u64 hash) {
    hash = hash_word(hash);
    u8 *rank = &sketch->ranks[hash >> (64 - SKETCH_SHIFT)];
    u8 seen = (u8)(leading_zeros(hash << SKETCH_SHIFT | 1) + 1);
    *rank = GREATER(*rank, seen);
}
void sketch_merge(struct sketch *into, const struct sketch *other);
i64 sketch_estimate(const struct sketch *sketch);

// Whether strings repeat enough for a dictionary.
bool strings_repeat(i64 distinct, i64 rows);

struct string_set;

// With neither a dictionary nor numbers, they were not coded.
struct coded_strings {
    struct draft *dictionary;   // as struct dictionary holds it
    struct number_source codes; // into that
    u32 *set_numbers;           // or else each row's in the column's set
};

struct coding {
    bool insists;           // even if they do not repeat
    struct string_set *set; // or NULL
    i64 set_limit_bytes;
    bool only_set;   // it takes them even if they are few
    bool avoids_set; // many are left as they are
};

// Adds the strings to the sketch. Codes them if they repeat, unless their dictionary would be too
// large. A few distinct ones get a dictionary of their own, and many go into the set.
MUST_CHECK bool strings_code(struct scratch *scratch, const struct array *strings,
                             struct coding coding, struct sketch *sketch,
                             struct coded_strings *out);

// Strings that have a dictionary, written out in the scratch. Others are returned as they are.
MUST_CHECK const struct array *strings_expand(struct scratch *scratch, const struct array *strings);
// For strings without a dictionary: the source of their offsets, and their node over its draft,
// whose bounds are those of their lengths.
struct number_source strings_offsets(const struct array *strings);
struct draft *strings_draft(struct scratch *scratch, const struct array *strings,
                            struct draft *offsets, bool nullable);
// For lists too.
void offsets_bound_lengths(const i64 *offsets, i64 length, i64 *shortest, i64 *longest);
// The node of a dictionary. Its offsets and bytes are to be written in place.
struct draft *strings_draft_dictionary(struct scratch *scratch, i64 count, i64 size_bytes);

// The strings of a segment that the encoder did not code, borrowing its bytes.
MUST_CHECK bool strings_decode(struct scratch *scratch, const struct node *root, struct array *out);

// The next bytes from `depth`, over how many of them there are, so that a shorter string sorts
// first.
enum { KEY_BYTES = 7 };
INLINE u64 string_key(str string, i64 depth) {
    const i64 size_bytes = LESSER(string.length - depth, (i64)KEY_BYTES);
    const u64 word = size_bytes ? text_word_at(str_of(string.data + depth, size_bytes), 0) : 0;
    return __builtin_bswap64(word) | (u64)size_bytes;
}

// How far two strings agree, given that they do up to `depth`.
INLINE i64 string_shared_bytes(str a, str b, i64 depth) {
    const i64 length = LESSER(a.length, b.length);
    for (u64 x, y; depth + 8 <= length; depth += 8) {
        memcpy(&x, a.data + depth, sizeof x);
        memcpy(&y, b.data + depth, sizeof y);
        if (x != y) return depth + trailing_zeros(x ^ y) / 8;
    }
    while (depth < length && a.data[depth] == b.data[depth]) depth++;
    return depth;
}

// A string among others that is being sorted.
struct ranked_string {
    u64 prefix;
    const u8 *data;
    u32 size_bytes, number;
};
INLINE str ranked_text(const struct ranked_string *string) {
    return str_of(string->data, string->size_bytes);
}
// By their bytes. `prefix` is its own to use.
void strings_sort(struct ranked_string *strings, i64 count);
