// A stream is its content's size as a varint, and then elements. The low two bits of an element's
// first byte tell a literal (0) from a copy of earlier content whose offset takes 1, 2 or 4 bytes.
#include "engine/formats/parquet/snappy.h"

#include "engine/formats/parquet/varint.h"
#include "kernels/encoding.h"

#include <string.h>

enum {
    LITERAL,
    NEAR_COPY,
    COPY,
    FAR_COPY,
    LONGEST_SHORT_LITERAL = 60,
    LONGEST_COPY = 64,
    GREATEST_RATIO = LONGEST_COPY / 3 + 1,
    STEP_BYTES = 16,
    MARGIN_BYTES = LONGEST_COPY + 2 * STEP_BYTES, // what one quick element may read or write
    // Pairs are tried again after this much content, unless they last long enough to pay for the
    // mispredicted branch that ends them.
    STRETCH_BYTES = 4 << 10,
    WORTHWHILE_PAIRS_BYTES = 48,
};

// By an element's first byte: its length, or 0xFF if it is of a rare kind, under what that byte has
// of its offset.
#define MEANING(tag)                                                                               \
    (((tag)&3) == NEAR_COPY ? (((tag) >> 2 & 7) + 4) | (tag) >> 5 << 8                             \
     : ((tag)&3) == COPY || (((tag)&3) == LITERAL && (tag) >> 2 < LONGEST_SHORT_LITERAL)           \
         ? ((tag) >> 2) + 1                                                                        \
         : 0xFF)
#define MEANINGS_4(tag) MEANING(tag), MEANING((tag) + 1), MEANING((tag) + 2), MEANING((tag) + 3)
#define MEANINGS_16(tag)                                                                           \
    MEANINGS_4(tag), MEANINGS_4((tag) + 4), MEANINGS_4((tag) + 8), MEANINGS_4((tag) + 12)
#define MEANINGS_64(tag)                                                                           \
    MEANINGS_16(tag), MEANINGS_16((tag) + 16), MEANINGS_16((tag) + 32), MEANINGS_16((tag) + 48)
static const u16 meanings[256] = {MEANINGS_64(0), MEANINGS_64(64), MEANINGS_64(128),
                                  MEANINGS_64(192)};

static const u16 offset_masks[4] = {[NEAR_COPY] = 0xFF, [COPY] = 0xFFFF};

struct snappy_cursor {
    const u8 *in, *in_end;
    u8 *start, *out, *out_end;
};

int64_t snappy_content_bytes(const uint8_t *stream, int64_t size_bytes) {
    const i64 stated_bytes = varint_take(&stream, stream + size_bytes);
    return stated_bytes <= LESSER(size_bytes * GREATEST_RATIO, I32_MAX) ? stated_bytes : -1;
}

INLINE void move_step(u8 *to, const u8 *from) {
    u8 bytes[STEP_BYTES];
    memcpy(bytes, from, sizeof bytes);
    memcpy(to, bytes, sizeof bytes);
}

static bool is_near_end(const struct snappy_cursor *cursor) {
    return cursor->in_end - cursor->in <= MARGIN_BYTES ||
           cursor->out_end - cursor->out <= MARGIN_BYTES;
}

// A number of eight bytes is mostly a literal of its low bytes, and a copy of an earlier one's high
// bytes. One load has both elements, and one store writes the number, so that the next can load it
// at once. Returns how much it wrote.
static i64 take_pairs(struct snappy_cursor *cursor) {
    if (is_near_end(cursor)) return 0;
    const u8 *in = cursor->in, *const in_limit = cursor->in_end - MARGIN_BYTES;
    u8 *out = cursor->out, *const first = out, *const start = cursor->start;
    const u8 *const out_limit = cursor->out_end - MARGIN_BYTES;
    while (in < in_limit && out < out_limit) {
        u64 word, number;
        memcpy(&word, in, sizeof word);
        const u64 extra_bits = 2 * (word & 0x0C), copy = word >> 16 >> extra_bits;
        const u64 kind = copy & 3, meaning = meanings[(u8)copy];
        const u64 offset = (copy >> 8 & offset_masks[kind]) | (meaning & 0xFF00);
        const u64 length = extra_bits / 8 + 1 + (meaning & 0xFF);
        if (word & 0xF3 || length > sizeof number || offset < sizeof number ||
            offset > (u64)(out - start))
            break;
        memcpy(&number, out - offset, sizeof number);
        const u64 copied = ~0xFFUL << extra_bits;
        number = (number & copied) | (word >> 8 & ~copied);
        memcpy(out, &number, sizeof number);
        out += length;
        in += 3 + extra_bits / 8;
        __asm__("" : "+r"(in)); // so that only one addition waits for `kind`
        in += kind;
    }
    cursor->in = in;
    cursor->out = out;
    return out - first;
}

// Takes elements in whole steps, until one is rare or damaged, either end is near, or it has
// written a stretch. Literals and copies alternate at random, so no branch tells them apart.
static void take_quickly(struct snappy_cursor *cursor, i64 stretch_end) {
    const u8 *in = cursor->in, *const start = cursor->start;
    u8 *out = cursor->out;
    if (is_near_end(cursor)) return;
    const u8 *const in_limit = cursor->in_end - MARGIN_BYTES;
    const u8 *const out_limit = start + LESSER(stretch_end, cursor->out_end - start - MARGIN_BYTES);
    for (u64 tag = *in; in < in_limit && out < out_limit;) {
        const u64 kind = tag & 3, length = meanings[tag] & 0xFF, if_literal = -(u64)!kind;
        u16 next;
        memcpy(&next, in + 1, sizeof next);
        const u64 offset = (next & offset_masks[kind]) | (meanings[tag] & 0xFF00);
        if (length > (offset | (if_literal & LONGEST_COPY)) || offset > (u64)(out - start)) break;
        const u8 *from =
            (const u8 *)((((u64)out - offset) & ~if_literal) | ((u64)(in + 1) & if_literal));
        move_step(out, from);
        if (length > STEP_BYTES)
            for (int at = STEP_BYTES; at < LONGEST_COPY; at += STEP_BYTES)
                move_step(out + at, from + at);
        out += length;
        // Each tag waits for the one before, so both that may come next are loaded at once.
        const u64 literal_bytes = (tag >> 2) + 1;
        u64 after_literal = in[literal_bytes + 1], after_copy = in[kind + 1];
        __asm__("" : "+r"(after_literal), "+r"(after_copy));
        tag = kind ? after_copy : after_literal;
        in += kind + 1 + (literal_bytes & if_literal);
    }
    cursor->in = in;
    cursor->out = out;
}

static bool take_number(struct snappy_cursor *cursor, i64 size_bytes, i64 *out) {
    if (size_bytes > cursor->in_end - cursor->in) return false;
    *out = 0;
    for (int i = 0; i < size_bytes; i++) *out |= (i64)*cursor->in++ << 8 * i;
    return true;
}

static bool take_literal(struct snappy_cursor *cursor, i64 length) {
    if (length > LONGEST_SHORT_LITERAL) {
        if (!take_number(cursor, length - LONGEST_SHORT_LITERAL, &length)) return false;
        length++;
    }
    if (length > LESSER(cursor->in_end - cursor->in, cursor->out_end - cursor->out)) return false;
    memcpy(cursor->out, cursor->in, (size_t)length);
    cursor->in += length;
    cursor->out += length;
    return true;
}

static bool take_element(struct snappy_cursor *cursor) {
    const int tag = *cursor->in++, kind = tag & 3;
    i64 length = (tag >> 2) + 1, offset;
    if (kind == LITERAL) return take_literal(cursor, length);
    if (!take_number(cursor, kind == FAR_COPY ? 4 : kind, &offset)) return false;
    if (kind == NEAR_COPY) length = (tag >> 2 & 7) + 4, offset |= tag >> 5 << 8;
    u8 *out = cursor->out;
    if (!offset || offset > out - cursor->start || length > cursor->out_end - out) return false;
    cursor->out += length;
    // A copy may overlap itself, and then repeats. Each turn doubles what there is to copy from.
    for (const u8 *from = out - offset; out < cursor->out; out += offset, offset *= 2) {
        offset = LESSER(offset, cursor->out - out);
        memcpy(out, from, (size_t)offset);
    }
    return true;
}

bool snappy_decode(const uint8_t *stream, int64_t size_bytes, uint8_t *out) {
    struct snappy_cursor cursor = {stream, stream + size_bytes, .start = out, .out = out};
    cursor.out_end = out + varint_take(&cursor.in, cursor.in_end);
    for (i64 credit_bytes = 0, stretch_end = 0; cursor.in < cursor.in_end;) {
        if (!take_element(&cursor)) return false;
        if (cursor.out - out >= stretch_end) {
            credit_bytes += take_pairs(&cursor) - WORTHWHILE_PAIRS_BYTES;
            credit_bytes = LESSER(credit_bytes, (i64)STRETCH_BYTES);
            if (credit_bytes >= 0) continue;
            credit_bytes = WORTHWHILE_PAIRS_BYTES;
            stretch_end = cursor.out - out + STRETCH_BYTES;
        }
        take_quickly(&cursor, stretch_end);
    }
    return cursor.out == cursor.out_end;
}
