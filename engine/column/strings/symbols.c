// A table grows over a few rounds. Each compresses the sample with the last table, and keeps the
// symbols, and the pairs of neighbouring ones, that covered the most bytes.
#include "engine/column/strings/symbols.h"

#include <stdlib.h>

enum {
    ROUNDS = 8,
    LONG_SLOT_BITS = 11,
    TOKENS = 2 * SYMBOL_CODES, // the codes, and then the escaped bytes
    LONGEST_SYMBOL_BYTES = 8,
    PAIRS = 1 << 16,
};

// Finds the symbol to take at a place. An answer has a byte for its code, then its length in four
// bits, and above those how many bytes it writes.
struct finder {
    // Symbols of three bytes or more, of which no two share a slot.
    struct long_symbols {
        u64 words[1 << LONG_SLOT_BITS], masks[1 << LONG_SLOT_BITS];
        u16 answers[1 << LONG_SLOT_BITS];
    } longs;
    // By the next two bytes. Then by the next byte: at the end of a string, and at its last byte.
    u16 shorts[PAIRS + 2 * SYMBOL_CODES];
};

struct symbol_candidate {
    u64 word;
    u32 length, gain;
};

static u64 mask_of(u32 length) { return ~0UL >> (64 - 8 * length); }
static u32 long_slot(u64 word) { return ((u32)word << 8) * 0x9E3779B1U >> (32 - LONG_SLOT_BITS); }

static u16 answer_of(u32 code, u32 length) {
    return (u16)((1 + (code == SYMBOL_ESCAPE)) << 12 | length << 8 | code);
}
static u64 length_of(u64 answer) { return answer >> 8 & 15; }

static void finder_fill(struct finder *finder, const struct symbols *symbols) {
    u16 *by_byte = finder->shorts + PAIRS + SYMBOL_CODES;
    memset(finder, 0, sizeof *finder);
    for (size_t i = 0; i < COUNT_OF(finder->longs.words); i++) finder->longs.words[i] = 1;
    for (int i = 0; i < SYMBOL_CODES; i++) by_byte[i] = answer_of(SYMBOL_ESCAPE, 1);
    for (u32 code = 0; code < SYMBOL_CODES; code++)
        if (symbols->lengths[code] == 1) by_byte[symbols->words[code]] = answer_of(code, 1);
    for (int i = 0; i < PAIRS; i++) finder->shorts[i] = by_byte[(u8)i];
    for (u32 code = 0; code < SYMBOL_CODES; code++) {
        const u64 word = symbols->words[code];
        const u32 length = symbols->lengths[code], slot = long_slot(word);
        if (length == 2) finder->shorts[word] = answer_of(code, length);
        if (length <= 2) continue;
        finder->longs.words[slot] = word;
        finder->longs.masks[slot] = mask_of(length);
        finder->longs.answers[slot] = answer_of(code, length);
    }
}

// The empty statements keep the choices from becoming branches, which would be mispredicted.
INLINE u64 find(const struct finder *finder, const u8 *at, u64 bytes_left) {
    u64 word;
    memcpy(&word, at, sizeof word);
    const u32 slot = long_slot(word);
    u64 pair = (u16)word, last = PAIRS + bytes_left * SYMBOL_CODES + (u8)word;
    __asm__("" : "+r"(pair), "+r"(last));
    u64 shorter = finder->shorts[bytes_left > 1 ? pair : last],
        longer = finder->longs.answers[slot];
    __asm__("" : "+r"(shorter), "+r"(longer));
    longer = length_of(longer) <= bytes_left ? longer : shorter;
    __asm__("" : "+r"(longer));
    return (word & finder->longs.masks[slot]) == finder->longs.words[slot] ? longer : shorter;
}

struct training {
    struct finder finder;
    u32 singles[TOKENS];
    u16 pairs[TOKENS][TOKENS];
    struct symbol_candidate candidates[TOKENS + SYMBOL_SAMPLE_BYTES];
};

// Returns the bytes of the codes.
static i64 count_tokens(struct training *training, const str *sample, i64 count) {
    i64 code_bytes = 0;
    memset(training->singles, 0, sizeof training->singles);
    memset(training->pairs, 0, sizeof training->pairs);
    for (const str *string = sample; string < sample + count; string++)
        for (i64 at = 0, last = -1; at < string->length;) {
            const u64 answer =
                find(&training->finder, string->data + at, (u64)(string->length - at));
            const u32 byte = SYMBOL_CODES + string->data[at],
                      token = (u8)answer == SYMBOL_ESCAPE ? byte : (u8)answer;
            training->singles[token]++;
            // A symbol might also do better with just the next byte, or give way to its first.
            training->singles[byte] += length_of(answer) > 1;
            if (last >= 0) training->pairs[last][token]++;
            if (last >= 0 && length_of(answer) > 1) training->pairs[last][byte]++;
            code_bytes += 1 + (token == byte);
            last = token;
            at += (i64)length_of(answer);
        }
    return code_bytes;
}

static struct symbol_candidate candidate_of(const struct symbols *symbols, u32 token) {
    return token < SYMBOL_CODES
               ? (struct symbol_candidate){symbols->words[token], symbols->lengths[token], 0}
               : (struct symbol_candidate){token - SYMBOL_CODES, 1, 0};
}

static i64 list_candidates(struct training *training, const struct symbols *symbols,
                           bool may_join) {
    enum { LEAST_PAIR_COUNT = 3, LONE_BYTE_WORTH = 4 }; // one that is left out costs two codes
    i64 count = 0;
    for (u32 token = 0; token < TOKENS; token++) {
        struct symbol_candidate first = candidate_of(symbols, token);
        if (!training->singles[token]) continue;
        first.gain =
            training->singles[token] * (first.length == 1 ? LONE_BYTE_WORTH : first.length);
        training->candidates[count++] = first;
        for (u32 next = 0; may_join && first.length < LONGEST_SYMBOL_BYTES && next < TOKENS;
             next++) {
            const u32 times = training->pairs[token][next];
            if (times < LEAST_PAIR_COUNT || count >= SYMBOL_SAMPLE_BYTES) continue;
            const struct symbol_candidate second = candidate_of(symbols, next);
            const u32 length = LESSER(first.length + second.length, (u32)LONGEST_SYMBOL_BYTES);
            training->candidates[count++] = (struct symbol_candidate){
                first.word | second.word << 8 * first.length, length, times * length};
        }
    }
    return count;
}

static int by_bytes(const void *left, const void *right) {
    const struct symbol_candidate *a = left, *b = right;
    return a->word != b->word ? (a->word > b->word) - (a->word < b->word)
                              : (int)a->length - (int)b->length;
}

static int best_first(const void *left, const void *right) {
    const struct symbol_candidate *a = left, *b = right;
    return a->gain != b->gain ? (a->gain < b->gain) - (a->gain > b->gain) : by_bytes(a, b);
}

static void keep_best(struct symbol_candidate *candidates, i64 count, struct symbols *out) {
    qsort(candidates, (size_t)count, sizeof *candidates, by_bytes);
    i64 distinct = 0;
    for (i64 i = 0; i < count; i++)
        if (distinct && !by_bytes(&candidates[distinct - 1], &candidates[i]))
            candidates[distinct - 1].gain += candidates[i].gain;
        else
            candidates[distinct++] = candidates[i];
    qsort(candidates, (size_t)distinct, sizeof *candidates, best_first);
    bool is_taken[1 << LONG_SLOT_BITS] = {0};
    *out = (struct symbols){0};
    for (i64 i = 0, code = 0; i < distinct && code < SYMBOL_ESCAPE; i++) {
        const struct symbol_candidate *candidate = &candidates[i];
        if (candidate->length > 2 && is_taken[long_slot(candidate->word)]) continue;
        is_taken[long_slot(candidate->word)] |= candidate->length > 2;
        out->words[code] = candidate->word;
        out->lengths[code++] = (u8)candidate->length;
    }
}

bool symbols_choose(struct scratch *scratch, const str *sample, i64 count, struct symbols *out,
                    f64 *ratio) {
    struct training *training = SCRATCH_NEW(scratch, struct training, 1);
    if (!training) return false;
    i64 size_bytes = 0;
    for (i64 i = 0; i < count; i++) size_bytes += sample[i].length;
    struct symbols symbols = *out = (struct symbols){0};
    *ratio = 0;
    for (int round = 0; round <= ROUNDS; round++) {
        finder_fill(&training->finder, &symbols);
        const f64 reached = (f64)size_bytes / (f64)(count_tokens(training, sample, count) + 1);
        if (reached > *ratio) *ratio = reached, *out = symbols;
        keep_best(training->candidates, list_candidates(training, &symbols, round < ROUNDS - 1),
                  &symbols);
    }
    return true;
}

// Each symbol waits for the one before, so several stretches of rows are compressed in turns.
// More would not stay in registers.
enum { LANES = 3 };

struct symbol_lane {
    i64 row, at, written;
};

// Takes a symbol unless the row is empty, and goes on to the next row if that was its last.
INLINE void take_symbol(const struct finder *finder, const u8 *bytes, const i64 *from, u8 *codes,
                        i64 *offsets, struct symbol_lane *lane) {
    const u64 bytes_left = (u64)(from[lane->row + 1] - lane->at);
    const u8 byte = bytes[lane->at];
    const u64 answer = find(finder, bytes + lane->at, bytes_left);
    codes[lane->written] = (u8)answer;
    codes[lane->written + 1] = byte;
    offsets[lane->row + 1] = lane->written += (i64)(answer >> 12);
    lane->at += (i64)length_of(answer);
    lane->row += length_of(answer) >= bytes_left;
}

bool symbols_compress(struct scratch *scratch, const struct symbols *symbols,
                      const struct array *strings, struct array *out) {
    const i64 *from = strings->offsets, length = strings->length;
    struct finder *finder = SCRATCH_NEW(scratch, struct finder, 1);
    i64 *offsets = finder ? SCRATCH_NEW(scratch, i64, length + 1) : NULL;
    // Only the pages that are written take memory.
    u8 *codes = offsets ? scratch_take(scratch, 2 * (from[length] - from[0] + LANES)) : NULL;
    if (!codes) return false;
    finder_fill(finder, symbols);
    const u8 *bytes = strings->values;
    struct symbol_lane starts[LANES + 1], lanes[LANES];
    for (i64 i = 0; i <= LANES; i++) {
        const i64 row = length * i / LANES;
        starts[i] = (struct symbol_lane){row, from[row], 2 * (from[row] - from[0] + i)};
    }
    memcpy(lanes, starts, sizeof lanes);
    for (i64 turns = 1; turns;) {
        turns = length;
        for (int i = 0; i < LANES; i++) turns = LESSER(turns, starts[i + 1].row - lanes[i].row);
        for (i64 turn = 0; turn < turns; turn++)
#pragma GCC unroll 3
            for (int i = 0; i < LANES; i++)
                take_symbol(finder, bytes, from, codes, offsets, &lanes[i]);
    }
    offsets[0] = 0;
    for (int i = 0; i < LANES; i++) {
        struct symbol_lane lane = lanes[i];
        while (lane.row < starts[i + 1].row)
            take_symbol(finder, bytes, from, codes, offsets, &lane);
        const i64 gap_bytes = starts[i].written - offsets[starts[i].row];
        memmove(codes + offsets[starts[i].row], codes + starts[i].written,
                (size_t)(lane.written - starts[i].written));
        for (i64 row = starts[i].row; row < lane.row; row++) offsets[row + 1] -= gap_bytes;
    }
    *out = *strings;
    out->values = codes;
    out->offsets = offsets;
    return true;
}
