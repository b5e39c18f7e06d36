// The CPU's loops that make strings. A tile's strings take their room at once, and the operation
// itself is called for those that are long or unusual.
#include "kernels/cpu/strings/strings.h"

#include <pthread.h>

enum { NUMBER_ROOM_BYTES = 32, TWO_BYTE_CODES = 0x800, WIDEST_PADDED = 1024 };

// The 24 digits of a number as bytes from 0 to 9, and then 8 zeros. Each step halves the parts.
INLINE __m256i digits_of(u64 number) {
    enum { PART = 100000000 };
    const u64 upper = number / PART;
    const __m256i eights =
        _mm256_setr_epi64x((i64)(upper / PART), (i64)(upper % PART), (i64)(number % PART), 0);
    __m256i high = _mm256_srli_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(109951163)), 40);
    const __m256i fours =
        high | _mm256_slli_epi64(eights - _mm256_mul_epu32(high, _mm256_set1_epi64x(10000)), 32);
    high = _mm256_srli_epi16(_mm256_mulhi_epu16(fours, _mm256_set1_epi16(5243)), 3);
    const __m256i pairs =
        high | _mm256_slli_epi32(fours - _mm256_mullo_epi16(high, _mm256_set1_epi16(100)), 16);
    high = _mm256_mulhi_epu16(pairs, _mm256_set1_epi16(6554));
    return high | _mm256_slli_epi16(pairs - _mm256_mullo_epi16(high, _mm256_set1_epi16(10)), 8);
}

static bool format_exacts(struct tile tile, const struct instruction *instruction,
                          struct worker *worker) {
    enum { DIGITS = 24 };
    BIND_RESULT(str)
    BIND(0, i128)
    BIND(1, i32)
    BIND(2, b8)
    const i32 scale = *operand1;
    if (!mask0 || mask1 || mask2 || *operand2 || (u32)scale > 18) return false;
    u8 *room = scratch_take(worker, (i64)tile.rows * NUMBER_ROOM_BYTES);
    if (!room) return false;
    const u32 point = DIGITS - (u32)scale, end = DIGITS + (scale > 0);
    const __m256i is_whole = _mm256_loadu_si256((const void *)leading_ones(point));
    for (u64 row = 0; row < tile.rows; row++, room += NUMBER_ROOM_BYTES) {
        const i64 value = (i64)operand0[row];
        const __m256i digits = digits_of(value < 0 ? -(u64)value : (u64)value),
                      text = digits | _mm256_set1_epi8('0');
        // The digits after the point move up by a byte.
        const __m256i moved =
            _mm256_alignr_epi8(text, _mm256_permute2x128_si256(text, text, 8), 15);
        _mm256_storeu_si256((void *)room, _mm256_blendv_epi8(moved, text, is_whole));
        room[point] = '.';
        const u32 nonzero =
            (u32)_mm256_movemask_epi8(_mm256_cmpgt_epi8(digits, _mm256_setzero_si256()));
        u32 start = _tzcnt_u32(nonzero | 1U << (point - 1));
        room[start - 1] = '-';
        start -= value < 0;
        result[row] = str_of(room + start, end - start);
        if (__builtin_expect(value != operand0[row], 0))
            result[row] = op_format_exact(worker, operand0[row], scale, false);
    }
    return true;
}

// Writes a whole vector, and returns where the copy ends.
INLINE u8 *copy_short(u8 *to, str text) {
    store_vector(to, load_short(text));
    return to + text.length;
}

static i64 short_bytes(const str *texts, u32 mask, u32 rows) {
    i64 size_bytes = 0;
    for (u32 row = 0; row < (mask ? rows : 1); row++)
        size_bytes += is_short(texts[row]) ? texts[row].length : 0;
    return mask ? size_bytes : size_bytes * rows;
}

static bool concatenate(struct tile tile, const struct instruction *instruction,
                        struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, str)
    BIND(1, str)
    u8 *room = scratch_take(worker, short_bytes(operand0, mask0, tile.rows) +
                                        short_bytes(operand1, mask1, tile.rows) + VECTOR_BYTES);
    if (!room) return false;
    for (u32 row = 0; row < tile.rows; row++) {
        if (mask0) fetch_later(operand0, row);
        if (mask1) fetch_later(operand1, row);
        const str a = AT(0, row), b = AT(1, row);
        if (is_short(a) && is_short(b)) {
            result[row] = str_of(room, a.length + b.length);
            room = copy_short(copy_short(room, a), b);
        } else {
            result[row] = op_concatenate(worker, a, b);
        }
    }
    return true;
}

static bool repeat(struct tile tile, const struct instruction *instruction, struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, str)
    BIND(1, i64)
    const str text = *operand0;
    if (mask0 || !mask1) return false;
    i64 most = 0;
    for (u32 row = 0; row < tile.rows; row++) most = GREATER(most, operand1[row]);
    // Each result is the start of the longest.
    const str longest = op_repeat(worker, text, most);
    if (most > LONGEST_STRING_BYTES || longest.length != most * text.length) return false;
    for (u32 row = 0; row < tile.rows; row++)
        result[row] = str_of(longest.data, GREATER(operand1[row], 0) * text.length);
    return true;
}

// A short string, over and over.
struct filling {
    struct byte_vector bytes;
    i64 step_bytes; // of the whole copies among them
};

static struct filling filling_of(str text) {
    u8 bytes[VECTOR_BYTES];
    for (i64 i = 0; i < VECTOR_BYTES; i++) bytes[i] = text.data[i % text.length];
    return (struct filling){load_vector(bytes, VECTOR_BYTES),
                            VECTOR_BYTES / text.length * text.length};
}

// Writes whole vectors, and returns where `size_bytes` end.
INLINE u8 *fill(u8 *to, const struct filling *filling, i64 size_bytes) {
    i64 at = 0;
    do store_vector(to + at, filling->bytes);
    while ((at += filling->step_bytes) < size_bytes);
    return to + size_bytes;
}

// For short strings that one character fills.
static bool pad(struct tile tile, const struct instruction *instruction, struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, str)
    BIND(1, i64)
    BIND(2, str)
    BIND(3, b8)
    const str character = *operand2;
    if (!mask0 || mask2 || mask3 || count_characters(character) != 1 || !is_short(character))
        return false;
    i64 lacking[TILE_ROWS], size_bytes = short_bytes(operand0, mask0, tile.rows);
    for (u32 row = 0; row < tile.rows; row++) {
        lacking[row] = is_short(operand0[row]) && (u64)AT(1, row) <= WIDEST_PADDED
                           ? AT(1, row) - count_ones(character_starts(operand0[row]))
                           : -1;
        size_bytes += GREATER(lacking[row], 0) * character.length;
    }
    u8 *room = scratch_take(worker, size_bytes + VECTOR_BYTES);
    if (!room) return false;
    const struct filling filling = filling_of(character);
    for (u32 row = 0; row < tile.rows; row++) {
        const str text = operand0[row];
        if (lacking[row] < 0) {
            result[row] = op_pad(worker, text, AT(1, row), character, *operand3);
            continue;
        }
        const i64 filled_bytes = lacking[row] * character.length;
        result[row] = str_of(room, text.length + filled_bytes);
        room = *operand3 ? copy_short(fill(room, &filling, filled_bytes), text)
                         : fill(copy_short(room, text), &filling, filled_bytes);
    }
    return true;
}

// By `upper` and code: the bytes of the character's other case, or zeros if they are not two.
static u8 two_byte_cases[2][TWO_BYTE_CODES][2];

static void fill_two_byte_cases(void) {
    for (int upper = 0; upper < 2; upper++) {
        for (u32 code = 0x80; code < TWO_BYTE_CODES; code++) {
            u32 changed = change_character(code, upper);
            if (character_bytes(changed) == 2)
                write_character(two_byte_cases[upper][code], changed);
        }
    }
}

// Changes the characters that start in the vector at `at`, and returns the places of those whose
// length would change.
INLINE u64 change_vector(u8 *text, i64 size_bytes, i64 at, bool upper) {
    const struct byte_vector bytes = load_vector(text + at, size_bytes - at);
    struct byte_vector letters = bytes;
    EACH_PART letters.parts[part] ^=
        (byte_register)(bytes.parts[part] - (u8)(upper ? 'a' : 'A') < 26) & ('a' - 'A');
    store_vector(text + at, letters);
    u64 misfits = 0;
    for (u64 leads = bytes_from(bytes, 0xC0, 32); leads; leads &= leads - 1) {
        u8 *lead = text + at + trailing_zeros(leads);
        const u8 *changed = two_byte_cases[upper][(lead[0] & 31) << 6 | (lead[1] & 63)];
        if (!*changed) misfits |= leads & -leads;
        memcpy(lead, changed, 2);
    }
    // U+3000 to U+9FFF and U+B000 to U+EFFF, which hold the scripts of East Asia, have no case.
    u64 leads =
        bytes_from(bytes, 0xE0, 32) & ~bytes_from(bytes, 0xE3, 7) & ~bytes_from(bytes, 0xEB, 4);
    for (; leads; leads &= leads - 1)
        if (!change_in_place(text, str_of(text, size_bytes), at + trailing_zeros(leads), upper))
            misfits |= leads & -leads;
    return misfits;
}

// Short strings are put end to end, and changed as one.
static bool change_case(struct tile tile, const struct instruction *instruction,
                        struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, str)
    BIND(1, b8)
    if (!mask0 || mask1) return false;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_two_byte_cases);
    const b8 upper = *operand1;
    const i64 size_bytes = short_bytes(operand0, mask0, tile.rows);
    u8 *const room = scratch_take(worker, size_bytes + VECTOR_BYTES), *end = room;
    if (!room) return false;
    i32 ends[TILE_ROWS];
    for (u32 row = 0; row < tile.rows; row++) {
        fetch_later(operand0, row);
        const str text = operand0[row];
        result[row] =
            is_short(text) ? str_of(end, text.length) : op_change_case(worker, text, upper);
        if (is_short(text)) end = copy_short(end, text);
        ends[row] = (i32)(end - room);
    }
    for (i64 at = 0, row = -1; at < size_bytes; at += VECTOR_BYTES) {
        for (u64 misfits = change_vector(room, size_bytes, at, upper); misfits;
             misfits &= misfits - 1) {
            const i64 place = at + trailing_zeros(misfits), redone = row;
            while (row < 0 || ends[row] <= place) row++;
            if (row != redone) result[row] = op_change_case(worker, operand0[row], upper);
        }
    }
    return true;
}

// As op_split_at_text, whose result has a word for each piece: its start, and then its length.
static bool split(struct tile tile, const struct instruction *instruction, struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, str)
    BIND(1, str)
    if (!mask0 || !has_simple_part(tile, instruction)) return false;
    const str separator = *operand1;
    u64 matches[TILE_ROWS];
    i64 piece_count = tile.rows;
    for (u32 row = 0; row < tile.rows; row++) {
        matches[row] = is_short(operand0[row]) ? matches_in(operand0[row], separator) : 0;
        piece_count += count_ones(matches[row]);
    }
    u64 *piece = (u64 *)scratch_take(worker, piece_count * (i64)sizeof *piece);
    if (!piece) return false;
    for (u32 row = 0; row < tile.rows; row++) {
        if (!is_short(operand0[row])) {
            result[row] = op_split_at_text(worker, operand0[row], separator);
            continue;
        }
        u64 ends = matches[row] | 1UL << operand0[row].length;
        result[row] = str_of((const u8 *)piece, count_ones(ends) * (i64)sizeof *piece);
        for (u64 start = 0; ends; ends &= ends - 1) {
            const u64 end = (u64)trailing_zeros(ends);
            *piece++ = start | (end - start) << 32;
            start = end + (u64)separator.length;
        }
    }
    return true;
}

bool OWN_NAME(cpu_make_strings)(struct tile tile, const struct instruction *instruction,
                                struct worker *worker) {
    switch (instruction->opcode) {
    case OP_format_exact: return format_exacts(tile, instruction, worker);
    case OP_concatenate: return concatenate(tile, instruction, worker);
    case OP_repeat: return repeat(tile, instruction, worker);
    case OP_pad: return pad(tile, instruction, worker);
    case OP_split_at_text: return split(tile, instruction, worker);
    default: return change_case(tile, instruction, worker);
    }
}
