// The CPU's loops that look into strings. Vectors settle most rows, and the operation itself is
// called for those left in doubt.
#include "kernels/cpu/strings/strings.h"

enum { SIEVED_PIECES = 4 };

// Up to eight bytes, padded with zeros.
INLINE u64 leading_word(str text) {
    fetch_after(text.data);
    return (u64)_mm_cvtsi128_si64(load_16(text.data, text.length));
}

static void doubt_all(struct doubts *doubts, u32 rows) {
    for (u32 row = 0; row < rows; row++) doubts->rows[row] = (i32)row;
    doubts->count = rows;
}

// Keeps the rows that start with the part's first eight bytes.
static void sieve_by_start(struct doubts *doubts, const str *texts, str part) {
    u64 wanted = leading_word(part), mask = _bzhi_u64(~0UL, 8 * (u32)LESSER(part.length, 8));
    u32 kept = 0;
    for (u32 at = 0, count = doubts->count; at < count; at++) {
        i32 row = doubts->rows[kept] = doubts->rows[at];
        kept += (leading_word(texts[row]) & mask) == wanted;
    }
    doubts->count = kept;
}

// Keeps the rows that somewhere have the part's first, middle and last bytes, rightly spaced.
static void sieve_by_content(struct doubts *doubts, const str *texts, str part) {
    if (!part.length) return;
    const i64 places[] = {0, part.length / 2, part.length - 1};
    const u8 wanted[] = {part.data[places[0]], part.data[places[1]], part.data[places[2]]};
    u32 kept = 0;
    for (u32 at = 0, count = doubts->count; at < count; at++) {
        i32 row = doubts->rows[kept] = doubts->rows[at];
        const u8 *data = texts[row].data;
        u64 hits = 0;
        for (i64 left = texts[row].length - part.length + 1; left > 0; data += VECTOR_BYTES) {
            fetch_after(data);
            u64 matches = first_lanes(left);
            for (int i = 0; i < 3; i++)
                matches &= bytes_equal(load_loosely(data + places[i], left), wanted[i]);
            hits |= matches;
            left -= VECTOR_BYTES;
        }
        kept += hits != 0;
    }
    doubts->count = kept;
}

static void sieve_by_pattern(struct doubts *doubts, const str *texts, str compiled) {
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

static bool match(struct tile tile, const struct instruction *instruction) {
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
        EACH_UNVERIFIED(doubts) result[row] = op_like(operand0[row], part);
    } else if (instruction->opcode == OP_contains) {
        sieve_by_content(&doubts, operand0, part);
        EACH_UNVERIFIED(doubts)
        result[row] = is_short(operand0[row]) && part.length && part.length <= LONGEST_PART_BYTES
                          ? matches_in(operand0[row], part) != 0
                          : op_contains(operand0[row], part);
    } else {
        BIND(2, i32)
        if (mask2 || *operand2) return false;
        sieve_by_start(&doubts, operand0, part);
        EACH_UNVERIFIED(doubts) result[row] = op_has_at(operand0[row], part, 0);
    }
    return true;
}

// The first eight bytes of each string, as numbers that order as they do, laid out as the strings.
static void read_starts(const str *texts, u32 mask, u32 rows, u64 *restrict words) {
    if (!mask) {
        const u64 same = __builtin_bswap64(leading_word(*texts));
        for (u32 row = 0; row < GROUP_ROWS; row++) words[row] = same;
        return;
    }
    const bool are_scattered =
        (u64)texts[rows / 2].data - (u64)texts->data > (u64)rows * VECTOR_BYTES;
    _Pragma("GCC unroll 4") for (u64 row = 0; row < rows; row++) {
        if (are_scattered) fetch_later(texts, (u32)row);
        words[row] = __builtin_bswap64(leading_word(texts[row]));
    }
}

// The first eight bytes decide nearly every row.
static bool compare(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(b8)
    BIND(0, str)
    BIND(1, str)
    const bool is_less = instruction->opcode == OP_less_str;
    _Alignas(64) u64 words[2][TILE_ROWS];
    _Alignas(64) b8 ties[TILE_ROWS];
    read_starts(operand0, mask0, tile.rows, words[0]);
    read_starts(operand1, mask1, tile.rows, words[1]);
    EACH_GROUP _Pragma("GCC ivdep") for (u64 i = 0; i < GROUP_ROWS; i++) {
        const u64 a = words[0][(group & mask0) + i], b = words[1][(group & mask1) + i];
        OUT = (a < b) == is_less;
        ties[group + i] = a == b;
    }
    struct doubts doubts;
    doubts.count = cpu_select_rows(ties, tile.rows, doubts.rows);
    EACH_UNVERIFIED(doubts)
    result[row] =
        is_less ? op_less_str(AT(0, row), AT(1, row)) : op_greater_str(AT(0, row), AT(1, row));
    return true;
}

static bool equal(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(b8)
    BIND(0, str)
    BIND(1, str)
    EACH_ROW {
        fetch_after(mask0 ? IN(0).data : IN(1).data);
        OUT = is_short(IN(0)) ? is_same_short(IN(0), IN(1)) : op_equal_str(IN(0), IN(1));
    }
    return true;
}

// One vector settles a part of up to 16 bytes.
static bool match_at(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(b8)
    BIND(0, str)
    BIND(1, str)
    BIND(2, i32)
    if (!mask0 || mask1 || operand1->length > 16) return false;
    const i64 length = operand1->length;
    const __m128i wanted = load_16(operand1->data, length);
    for (u32 row = 0; row < tile.rows; row++) {
        str text = operand0[row];
        i64 at = AT(2, row);
        bool fits = (at >= 0) & (at + length <= text.length);
        fetch_after(text.data);
        __m128i differences = load_16((const u8 *)((u64)text.data + at), length & -fits) ^ wanted;
        result[row] = fits & _mm_testz_si128(differences, differences);
    }
    return true;
}

static bool rank(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(u64)
    BIND(0, str)
    BIND(1, i32)
    if (!mask0 || mask1 || *operand1) return false;
    read_starts(operand0, mask0, tile.rows, result);
    for (u32 row = 0; row < tile.rows; row++) result[row] ^= (u64)I64_MIN;
    return true;
}

// As text_hash, for a tile's strings at once.
static bool hash(struct tile tile, const struct instruction *instruction) {
    enum { WORDS = 4 };
    BIND_RESULT(u64)
    BIND(0, str)
    if (!mask0) return false;
    _Alignas(64) u64 words[GROUP_ROWS * WORDS] = {0};
    _Alignas(64) b8 is_long[TILE_ROWS];
    EACH_GROUP {
        for (u32 i = 0; i < rows_in_group(tile, group); i++) {
            fetch_later(operand0, group + i);
            fetch_after(IN(0).data);
            _mm256_store_si256((void *)(words + (u64)i * WORDS), load_32(IN(0).data, IN(0).length));
            is_long[group + i] = IN(0).length > 8L * WORDS;
        }
        _Pragma("GCC ivdep") for (u64 i = 0; i < GROUP_ROWS; i++) {
            const i64 length = IN(0).length;
            u64 mixed = (u64)length << 56;
            for (i64 word = 0; word < WORDS; word++)
                mixed ^= (mixed ^ hash_word(mixed + words[i * WORDS + word])) &
                         -(u64)(8 * word < length);
            OUT = mixed;
        }
    }
    struct doubts doubts;
    doubts.count = cpu_select_rows(is_long, tile.rows, doubts.rows);
    EACH_UNVERIFIED(doubts) result[row] = text_hash(operand0[row]);
    return true;
}

// The rest see a short string as one vector, and its places as the bits of a word.

// AMD's CPUs before Zen 3 deposit bits one by one.
INLINE bool has_slow_deposit(void) {
    return __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h");
}

// The place of the bit that has `skipped` others below it, or else `end`.
INLINE i64 place_after(u64 bits, i64 skipped, i64 end) {
    i64 place = (i64)_tzcnt_u64(_pdep_u64(1UL << LESSER(skipped, 63), bits));
    return LESSER(place, end);
}

#define EACH_TEXT(quick, otherwise)                                                                \
    for (u32 row = 0; row < tile.rows; row++) {                                                    \
        const str text = operand0[row];                                                            \
        result[row] = is_short(text) ? (quick) : (otherwise);                                      \
    }

static bool count(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i32)
    BIND(0, str)
    if (!mask0) return false;
    if (instruction->opcode == OP_count_characters) {
        EACH_TEXT(count_ones(character_starts(text)), op_count_characters(text))
        return true;
    }
    BIND(1, str)
    if (!has_simple_part(tile, instruction)) return false;
    const str part = *operand1;
    EACH_TEXT(count_ones(matches_in(text, part)), op_count_matches(text, part))
    return true;
}

// The characters up to the first match, and its own first one.
INLINE i32 place_of(str text, str part) {
    const u64 matches = matches_in(text, part);
    return count_ones(character_starts(text) & (matches ^ (matches - 1))) & -(matches != 0);
}

static bool locate(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i32)
    BIND(0, str)
    BIND(1, str)
    const str part = *operand1;
    if (!mask0 || mask1 || !part.length || part.length > LONGEST_PART_BYTES) return false;
    EACH_TEXT(place_of(text, part), op_find_place(text, part))
    return true;
}

INLINE str take_characters(str text, i64 skipped, i64 count) {
    u64 starts = character_starts(text);
    i64 start = place_after(starts, skipped, text.length);
    return str_of((const u8 *)((u64)text.data + start),
                  place_after(starts, skipped + count, text.length) - start);
}

INLINE str take_part(str text, str separator, i64 skipped) {
    u64 matches = matches_in(text, separator);
    i64 start = skipped ? place_after(matches, skipped - 1, text.length) + separator.length : 0;
    start = LESSER(start, text.length);
    return str_of((const u8 *)((u64)text.data + start),
                  place_after(matches, skipped, text.length) - start);
}

INLINE str take_last_part(str text, str separator) {
    const u64 ends = matches_in(text, separator) << (separator.length - 1);
    const i64 start = VECTOR_BYTES - (i64)_lzcnt_u64(ends);
    return str_of((const u8 *)((u64)text.data + start), text.length - start);
}

static bool cut(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(str)
    BIND(0, str)
    BIND(2, i64)
    const i64 last = *operand2, most = LESSER(last, VECTOR_BYTES);
    if (!mask0 || mask2) return false;
    if (instruction->opcode == OP_split_part && last == -1 && has_simple_part(tile, instruction)) {
        BIND(1, str)
        const str separator = *operand1;
        EACH_TEXT(take_last_part(text, separator), op_split_part(text, separator, last))
        return true;
    }
    if (last < 1 || has_slow_deposit()) return false;
    if (instruction->opcode == OP_substring) {
        BIND(1, i64)
        const i64 start = *operand1;
        if (mask1 || start < 1 || start > VECTOR_BYTES) return false;
        EACH_TEXT(take_characters(text, start - 1, most), op_substring(text, start, last))
        return true;
    }
    BIND(1, str)
    if (!has_simple_part(tile, instruction)) return false;
    const str separator = *operand1;
    EACH_TEXT(take_part(text, separator, most - 1), op_split_part(text, separator, last))
    return true;
}

// The compiler would branch on each row.
static bool choose(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(str)
    BIND(0, b8)
    BIND(1, str)
    BIND(2, str)
    typedef u64 words __attribute__((vector_size(REGISTER_BYTES), aligned(1)));
    words shifts;
    for (u64 word = 0; word < REGISTER_BYTES / sizeof(u64); word++) shifts[word] = word / 2 * 8;
    EACH_GROUP for (u64 i = 0; i < GROUP_ROWS; i += REGISTER_BYTES / sizeof(str)) {
        u32 conditions = 0;
        memcpy(&conditions, &IN(0), REGISTER_BYTES / sizeof(str));
        const words holds = -(((words){0} + conditions) >> shifts & 1);
        *(words *)&OUT = (*(const words *)&IN(1) & holds) | (*(const words *)&IN(2) & ~holds);
    }
    return true;
}

// The compiler does not vectorise the pairing of addresses and lengths.
static bool pair(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(str)
    BIND(0, i64)
    BIND(1, i32)
    if (!mask0 || !mask1) return false;
    enum { MIDDLE_SWAPPED = 0xD8 };
    for (u32 row = 0; row < tile.rows; row += 4) {
        const __m256i addresses = _mm256_permute4x64_epi64(
                          _mm256_loadu_si256((const void *)(operand0 + row)), MIDDLE_SWAPPED),
                      lengths = _mm256_cvtepi32_epi64(_mm_shuffle_epi32(
                          _mm_loadu_si128((const void *)(operand1 + row)), MIDDLE_SWAPPED));
        _mm256_storeu_si256((void *)(result + row), _mm256_unpacklo_epi64(addresses, lengths));
        _mm256_storeu_si256((void *)(result + row + 2), _mm256_unpackhi_epi64(addresses, lengths));
    }
    return true;
}

bool OWN_NAME(cpu_inspect_strings)(struct tile tile, const struct instruction *instruction) {
    switch (instruction->opcode) {
    case OP_like:
    case OP_contains: return match(tile, instruction);
    case OP_has_at: return match_at(tile, instruction) || match(tile, instruction);
    case OP_str_rank: return rank(tile, instruction);
    case OP_substring:
    case OP_split_part: return cut(tile, instruction);
    case OP_equal_str: return equal(tile, instruction);
    case OP_less_str:
    case OP_greater_str: return compare(tile, instruction);
    case OP_count_characters:
    case OP_count_matches: return count(tile, instruction);
    case OP_find_place: return locate(tile, instruction);
    case OP_hash_str: return hash(tile, instruction);
    case OP_select_str: return choose(tile, instruction);
    case OP_str_of: return pair(tile, instruction);
    default: return false;
    }
}
