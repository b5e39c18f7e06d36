// Multikey quicksort (Bentley and Sedgewick) on cached words of seven bytes: a string's bytes are
// read once for each level at which it still ties with another, not once for each comparison.
#include "engine/column/strings/strings.h"

#include "kernels/text/text_order.h"

#include <stdlib.h>

enum { FEW_STRINGS = 12, LOOK_AHEAD = 16 };

static void load_prefixes(struct ranked_string *strings, i64 count, i64 depth) {
    for (i64 i = 0; i < count; i++) {
        __builtin_prefetch(strings[LESSER(i + LOOK_AHEAD, count - 1)].data + depth);
        strings[i].prefix = string_key(ranked_text(&strings[i]), depth);
    }
}

static int compare_strings(const void *left, const void *right) {
    const struct ranked_string *a = left, *b = right;
    if (a->prefix != b->prefix) return a->prefix < b->prefix ? -1 : 1;
    return text_compare(ranked_text(a), ranked_text(b));
}

static void insertion_sort(struct ranked_string *strings, i64 count) {
    for (i64 i = 1; i < count; i++) {
        struct ranked_string moving = strings[i];
        i64 at = i;
        for (; at > 0 && compare_strings(&moving, &strings[at - 1]) < 0; at--)
            strings[at] = strings[at - 1];
        strings[at] = moving;
    }
}

// Moves those with a prefix below `bound` to the front, with no branch on a comparison. Returns
// their count.
static i64 partition(struct ranked_string *strings, i64 count, u64 bound) {
    struct ranked_string *next = strings;
    for (i64 first = 0; first < count; first += 64) {
        const i64 end = LESSER(first + 64, count);
        u64 are_below = 0;
        for (i64 i = end; i-- > first;) are_below = 2 * are_below + (strings[i].prefix < bound);
        for (; are_below; are_below &= are_below - 1) {
            struct ranked_string *found = &strings[first + trailing_zeros(are_below)];
            const struct ranked_string moving = *found;
            *found = *next;
            *next++ = moving;
        }
    }
    return next - strings;
}

static i64 count_equal(const struct ranked_string *strings, i64 count, u64 prefix) {
    i64 equal = 0;
    for (i64 i = 0; i < count; i++) equal += strings[i].prefix == prefix;
    return equal;
}

static u64 pick_pivot(const struct ranked_string *strings, i64 count) {
    u64 a = strings[count / 4].prefix, b = strings[count / 2].prefix;
    u64 c = strings[count - 1 - count / 4].prefix;
    return GREATER(LESSER(a, b), LESSER(GREATER(a, b), c));
}

// How far all of the strings agree, given that they do up to `depth`.
static i64 shared_bytes(const struct ranked_string *strings, i64 count, i64 depth) {
    str shared = ranked_text(strings);
    for (i64 i = 1; i < count && shared.length > depth; i++) {
        __builtin_prefetch(strings[LESSER(i + LOOK_AHEAD, count - 1)].data + depth);
        shared.length = string_shared_bytes(shared, ranked_text(&strings[i]), depth);
    }
    return shared.length;
}

// The strings agree in their first `depth` bytes. `splits_left` bounds both the recursion and the
// time that bad pivots can waste.
static void sort_from(struct ranked_string *strings, i64 count, i64 depth, int splits_left) {
    while (count > FEW_STRINGS) {
        if (!splits_left) {
            qsort(strings, (size_t)count, sizeof *strings, compare_strings);
            return;
        }
        const u64 pivot = pick_pivot(strings, count);
        i64 equal = count_equal(strings, count, pivot), below = 0;
        if (equal < count) {
            below = partition(strings, count, pivot);
            sort_from(strings, below, depth, splits_left - 1);
            // A few ties are not worth a pass of their own.
            if (below && equal <= count / 8)
                equal = 0;
            else
                partition(strings + below, count - below, pivot + 1);
            sort_from(strings + below + equal, count - below - equal, depth, splits_left - 1);
        }
        if ((pivot & 0xFF) < KEY_BYTES) return;
        strings += below;
        depth += KEY_BYTES;
        if (equal == count) depth = shared_bytes(strings, count, depth);
        count = equal;
        load_prefixes(strings, count, depth);
    }
    insertion_sort(strings, count);
}

void strings_sort(struct ranked_string *strings, i64 count) {
    if (count < 2) return;
    const i64 depth = shared_bytes(strings, count, 0);
    load_prefixes(strings, count, depth);
    sort_from(strings, count, depth, 2 * (64 - leading_zeros((u64)count)));
}
