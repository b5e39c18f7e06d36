// The CPU's loops for strings. AVX-512 can load just a string's own bytes, without a branch on its
// length. That settles most rows, and the operation itself is called for those left in doubt.
#include "kernels/cpu.h"

#include <immintrin.h>

enum { VECTOR_BYTES = 64, SIEVED_PIECES = 4, AHEAD_BYTES = 2048 };

// The rows whose result is still open.
struct doubts {
    i32 rows[TILE_ROWS];
    u32 count;
};

#define EACH_DOUBT(doubts)                                                                         \
    for (u32 at = 0, row; at < (doubts).count && (row = (u32)(doubts).rows[at], true); at++)

WIDE INLINE u64 first_lanes(i64 count) { return _bzhi_u64(~0UL, (u32)LESSER(count, VECTOR_BYTES)); }

// Strings mostly lie one after another, so this fetches those of later rows.
INLINE void fetch_after(const u8 *data) {
    __builtin_prefetch((const void *)((u64)data + AHEAD_BYTES));
}

// Up to eight bytes, padded with zeros.
WIDE INLINE u64 leading_word(str text) {
    fetch_after(text.data);
    return (u64)_mm_cvtsi128_si64(_mm_maskz_loadu_epi8(first_lanes(text.length) & 0xFF, text.data));
}

WIDE static void doubt_all(struct doubts *doubts, u32 rows) {
    for (u32 row = 0; row < rows; row++) doubts->rows[row] = (i32)row;
    doubts->count = rows;
}

// Keeps the rows that start with the part's first eight bytes.
WIDE static void sieve_by_start(struct doubts *doubts, const str *texts, str part) {
    u64 wanted = leading_word(part), mask = _bzhi_u64(~0UL, 8 * (u32)LESSER(part.length, 8));
    u32 kept = 0;
    for (u32 at = 0, count = doubts->count; at < count; at++) {
        i32 row = doubts->rows[kept] = doubts->rows[at];
        kept += (leading_word(texts[row]) & mask) == wanted;
    }
    doubts->count = kept;
}

// Keeps the rows that somewhere have the part's first, middle and last bytes, rightly spaced.
WIDE static void sieve_by_content(struct doubts *doubts, const str *texts, str part) {
    if (!part.length) return;
    const i64 places[] = {0, part.length / 2, part.length - 1};
    __m512i wanted[3];
    for (int i = 0; i < 3; i++) wanted[i] = _mm512_set1_epi8((char)part.data[places[i]]);
    u32 kept = 0;
    for (u32 at = 0, count = doubts->count; at < count; at++) {
        i32 row = doubts->rows[kept] = doubts->rows[at];
        const u8 *data = texts[row].data;
        u64 hits = 0;
        for (i64 left = texts[row].length - part.length + 1; left > 0; data += VECTOR_BYTES) {
            fetch_after(data);
            u64 lanes = first_lanes(left), matches = lanes;
            for (int i = 0; i < 3; i++)
                matches &= _mm512_cmpeq_epi8_mask(_mm512_maskz_loadu_epi8(lanes, data + places[i]),
                                                  wanted[i]);
            hits |= matches;
            left -= VECTOR_BYTES;
        }
        kept += hits != 0;
    }
    doubts->count = kept;
}

WIDE static void sieve_by_pattern(struct doubts *doubts, const str *texts, str compiled) {
    for (i64 at = 0, count = 0; at < compiled.length && count < SIEVED_PIECES; count++) {
        u64 head = text_word_at(compiled, at);
        str piece = str_of(compiled.data + at + 8, (u32)head);
        at += 8 + piece.length;
        if (head & PIECE_HAS_ANY) continue;
        if (head & PIECE_AT_START)
            sieve_by_start(doubts, texts, piece);
        else
            sieve_by_content(doubts, texts, piece);
    }
}

WIDE static bool match(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(b8)
    BIND(0, str)
    BIND(1, str)
    if (!mask0 || mask1) return false;
    const str part = *operand1;
    struct doubts doubts;
    doubt_all(&doubts, tile.rows);
    memset(result, 0, tile.rows);
    if (instruction->opcode == OP_like) {
        sieve_by_pattern(&doubts, operand0, part);
        EACH_DOUBT(doubts) result[row] = op_like(operand0[row], part);
    } else if (instruction->opcode == OP_contains) {
        sieve_by_content(&doubts, operand0, part);
        EACH_DOUBT(doubts) result[row] = op_contains(operand0[row], part);
    } else {
        BIND(2, i32)
        if (mask2 || *operand2) return false;
        sieve_by_start(&doubts, operand0, part);
        EACH_DOUBT(doubts) result[row] = op_has_at(operand0[row], part, 0);
    }
    return true;
}

// Against one string, the first eight bytes decide nearly every row.
WIDE static bool compare(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(b8)
    BIND(0, str)
    BIND(1, str)
    if (!mask0 == !mask1) return false;
    const str *texts = mask0 ? operand0 : operand1;
    const u64 bound = __builtin_bswap64(leading_word(mask0 ? *operand1 : *operand0));
    const bool is_less = instruction->opcode == OP_less_str, wants_below = (mask0 != 0) == is_less;
    _Alignas(64) u64 words[TILE_ROWS];
    _Alignas(64) b8 ties[TILE_ROWS];
    for (u32 row = 0; row < tile.rows; row++) words[row] = leading_word(texts[row]);
    for (u32 row = 0; row < tile.rows; row++) {
        u64 word = __builtin_bswap64(words[row]);
        result[row] = (word < bound) == wants_below;
        ties[row] = word == bound;
    }
    struct doubts doubts;
    doubts.count = cpu_select_rows(ties, tile.rows, doubts.rows);
    EACH_DOUBT(doubts)
    result[row] =
        is_less ? op_less_str(AT(0, row), AT(1, row)) : op_greater_str(AT(0, row), AT(1, row));
    return true;
}

// A short ASCII string has as many characters as bytes.
WIDE static bool measure(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i32)
    BIND(0, str)
    if (!mask0) return false;
    for (u32 row = 0; row < tile.rows; row++) {
        str text = operand0[row];
        fetch_after(text.data);
        __m512i bytes = _mm512_maskz_loadu_epi8(first_lanes(text.length), text.data);
        bool is_plain = text.length <= VECTOR_BYTES && !_mm512_movepi8_mask(bytes);
        result[row] = is_plain ? op_str_length(text) : op_count_characters(text);
    }
    return true;
}

// The compiler does not vectorise the pairing of addresses and lengths.
WIDE static bool pair(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(str)
    BIND(0, i64)
    BIND(1, i32)
    if (!mask0 || !mask1) return false;
    const __m512i low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11),
                  high = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
    for (u32 row = 0; row < tile.rows; row += 8) {
        __m512i addresses = _mm512_loadu_si512(operand0 + row),
                lengths = _mm512_cvtepi32_epi64(_mm256_loadu_epi32(operand1 + row));
        _mm512_storeu_si512(result + row, _mm512_permutex2var_epi64(addresses, low, lengths));
        _mm512_storeu_si512(result + row + 4, _mm512_permutex2var_epi64(addresses, high, lengths));
    }
    return true;
}

bool cpu_run_text(struct tile tile, const struct instruction *instruction) {
    if (!has_wide_vectors()) return false;
    switch (instruction->opcode) {
    case OP_like:
    case OP_contains:
    case OP_has_at: return match(tile, instruction);
    case OP_less_str:
    case OP_greater_str: return compare(tile, instruction);
    case OP_count_characters: return measure(tile, instruction);
    case OP_str_of: return pair(tile, instruction);
    default: return false;
    }
}
