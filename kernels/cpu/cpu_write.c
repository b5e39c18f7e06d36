// The CPU's loops that make strings. A tile's strings take their room at once, and the operation
// itself is called for those that are long or unusual.
#include "kernels/cpu/strings/strings.h"

#include <pthread.h>

enum { NUMBER_ROOM_BYTES = 32, TWO_BYTE_CODES = 0x800 };

// The 24 digits of a number as bytes from 0 to 9, and then 8 zeros. Each step halves the parts.
WIDE INLINE __m256i digits_of(u64 number) {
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

WIDE static bool format_exacts(struct tile tile, const struct instruction *instruction,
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
    const u32 point = DIGITS - (u32)scale, end = DIGITS + (scale > 0),
              fraction = (1U << DIGITS) - (1U << point);
    for (u64 row = 0; row < tile.rows; row++, room += NUMBER_ROOM_BYTES) {
        const i64 value = (i64)operand0[row];
        const __m256i digits = digits_of(value < 0 ? -(u64)value : (u64)value),
                      text = digits | _mm256_set1_epi8('0');
        _mm256_storeu_epi8(room, text);
        if (scale) _mm256_mask_storeu_epi8(room + 1, fraction, text);
        room[point] = '.';
        u32 start = _tzcnt_u32(_mm256_test_epi8_mask(digits, digits) | 1U << (point - 1));
        room[start - 1] = '-';
        start -= value < 0;
        result[row] = str_of(room + start, end - start);
        if (__builtin_expect(value != operand0[row], 0))
            result[row] = op_format_exact(worker, operand0[row], scale, false);
    }
    return true;
}

VECTORISED static bool format_moments(struct tile tile, const struct instruction *instruction,
                                      struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, i32)
    const i32 form = *operand1, scale = *operand2;
    const bool has_clock = form == FORM_TIMESTAMP && scale == 6;
    if (!mask0 || mask1 || mask2 || !(has_clock || form == FORM_DATE)) return false;
    u8 *room = scratch_take(worker, (i64)tile.rows * NUMBER_ROOM_BYTES);
    if (!room) return false;
    const i64 per_day = SECONDS_PER_DAY * 1000000L;
    _Alignas(64) i64 days[TILE_ROWS];
    _Alignas(64) u32 dates[TILE_ROWS];
    for (u64 row = 0; row < tile.rows; row++)
        days[row] = has_clock ? floor_divide(operand0[row], per_day) : operand0[row];
    for (u64 row = 0; row < tile.rows; row++) dates[row] = date_number((i32)days[row]);
    for (u64 row = 0; row < tile.rows; row++, room += NUMBER_ROOM_BYTES) {
        if (!is_plain_date(days[row])) {
            result[row] = op_format_moment(worker, operand0[row], form, scale);
            continue;
        }
        struct text_writer writer = writer_open(room);
        write_plain_date(&writer, dates[row]);
        if (has_clock) write_plain_clock(&writer, operand0[row] - days[row] * per_day);
        result[row] = writer_close(&writer);
    }
    return true;
}

// Returns where the copy ends.
WIDE INLINE u8 *copy_short(u8 *to, str text) {
    _mm512_mask_storeu_epi8(to, first_lanes(text.length), load_short(text));
    return to + text.length;
}

WIDE static i64 short_bytes(const str *texts, u32 mask, u32 rows) {
    i64 size_bytes = 0;
    for (u32 row = 0; row < (mask ? rows : 1); row++)
        size_bytes += is_short(texts[row]) ? texts[row].length : 0;
    return mask ? size_bytes : size_bytes * rows;
}

WIDE static bool concatenate(struct tile tile, const struct instruction *instruction,
                             struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, str)
    BIND(1, str)
    u8 *room = scratch_take(worker, short_bytes(operand0, mask0, tile.rows) +
                                        short_bytes(operand1, mask1, tile.rows));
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

WIDE INLINE u64 bytes_from(__m512i bytes, int first, int count) {
    return _mm512_cmplt_epu8_mask(_mm512_sub_epi8(bytes, _mm512_set1_epi8((char)first)),
                                  _mm512_set1_epi8((char)count));
}

// Changes the characters that start in the vector at `at`, and returns the places of those whose
// length would change.
WIDE INLINE u64 change_vector(u8 *text, i64 size_bytes, i64 at, bool upper) {
    const u64 lanes = first_lanes(size_bytes - at);
    const __m512i bytes = _mm512_maskz_loadu_epi8(lanes, text + at);
    _mm512_storeu_si512(
        text + at, bytes ^ _mm512_maskz_set1_epi8(bytes_from(bytes, upper ? 'a' : 'A', 26), 32));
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
WIDE static bool change_case(struct tile tile, const struct instruction *instruction,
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

// As %f. A float below 2^52 is its significand over a power of two, so 128 bits round it exactly.
static bool print_reals(struct tile tile, const struct instruction *instruction,
                        struct worker *worker) {
    enum { MOST_PLACES = 9, FRACTION_BITS = 52, BIAS = 1023 };
    BIND_RESULT(str)
    BIND(0, f64)
    BIND(1, i64)
    BIND(2, i64)
    if (!mask0 || mask1 || mask2 || *operand1 != 'f' || (u64)*operand2 > MOST_PLACES) return false;
    u8 *room = scratch_take(worker, (i64)tile.rows * FORMAT_BYTES);
    if (!room) return false;
    for (u32 row = 0; row < tile.rows; row++, room += FORMAT_BYTES) {
        const f64 value = operand0[row];
        const u64 bits = f64_bits(fabs(value));
        if (!(fabs(value) < 1e9)) {
            result[row] = op_print_real(worker, value, 'f', *operand2);
            continue;
        }
        // From a shift of 127 on, all rounds to zero.
        const int shift = LESSER(BIAS + FRACTION_BITS - (int)(bits >> FRACTION_BITS), 127);
        const u128 scaled = (u128)(bits % (1UL << FRACTION_BITS) | 1UL << FRACTION_BITS) *
                            small_powers_of_ten[*operand2];
        const u128 rounded =
            (scaled + ((u128)1 << (shift - 1)) - 1 + (scaled >> shift & 1)) >> shift;
        result[row] = write_plain_number(room, (u64)rounded, signbit(value) != 0, (i32)*operand2);
    }
    return true;
}

bool cpu_run_write(struct tile tile, const struct instruction *instruction, struct worker *worker) {
    switch (instruction->opcode) {
    case OP_format_moment: return format_moments(tile, instruction, worker);
    case OP_print_real: return print_reals(tile, instruction, worker);
    case OP_format_exact: return has_wide_vectors() && format_exacts(tile, instruction, worker);
    case OP_concatenate: return has_wide_vectors() && concatenate(tile, instruction, worker);
    case OP_change_case: return has_wide_vectors() && change_case(tile, instruction, worker);
    default: return false;
    }
}
