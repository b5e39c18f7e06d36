// The CPU's loops for reading numbers, each of which is one vector, and times.
#include "kernels/cpu/strings/strings.h"

INLINE u32 places_of(__m128i bytes, __m128i wanted) {
    return (u32)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, wanted));
}

// As read_plain_number, for up to 16 bytes.
INLINE bool read_short_number(str text, struct plain_number *out) {
    if (text.length == 0 || text.length > 16) return false;
    fetch_after(text.data);
    i32 length = (i32)text.length;
    __m128i bytes = load_16(text.data, length), zeros = _mm_set1_epi8('0');
    // A minus sign is taken for a leading zero.
    u32 minus = places_of(bytes, _mm_set1_epi8('-')) & 1;
    __m128i digits = _mm_subs_epu8(bytes, zeros);
    u32 others = (_bzhi_u32(~0U, (u32)length) - minus) &
                 ~places_of(bytes, _mm_add_epi8(_mm_min_epu8(digits, _mm_set1_epi8(9)), zeros));
    u32 points = places_of(bytes, _mm_set1_epi8('.'));
    i32 whole = trailing_zeros(points | 1U << length), count = length - (points != 0);
    if (others != (points & -points) || whole == (i32)minus) return false;

    // The digits move to the end, past the point. A negative place gives zero.
    __m128i places =
        _mm_add_epi8(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                     _mm_set1_epi8((char)(count - 16)));
    places = _mm_sub_epi8(places, _mm_cmpgt_epi8(places, _mm_set1_epi8((char)(whole - 1))));
    __m128i pairs =
        _mm_maddubs_epi16(_mm_shuffle_epi8(digits, places), _mm_set1_epi16(1 << 8 | 10));
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
    u64 eights = (u64)_mm_cvtsi128_si64(
        _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000)));
    *out = (struct plain_number){(u32)eights * 100000000UL + (eights >> 32), count - whole, minus};
    return true;
}

INLINE i128 read_exact(str text, i32 scale) {
    struct plain_number plain;
    i128 value = 0;
    return read_short_number(text, &plain) && plain_as_exact(plain, scale, &value)
               ? value
               : op_parse_exact(text, scale);
}

INLINE i64 read_real(str text, b8 is_single) {
    struct plain_number plain;
    u64 bits = 0;
    return !is_single && read_short_number(text, &plain) && plain_as_f64(plain, &bits)
               ? (i64)bits
               : op_parse_real(text, is_single);
}

// The years that a plain moment has are all within the range of microseconds.
INLINE i64 read_moment(str text, i32 form, i32 scale) {
    struct moment moment;
    fetch_after(text.data);
    bool is_usual = form == FORM_DATE || (form != FORM_TIME && scale == 6);
    if (!is_usual || !read_plain_moment(text, &moment)) return op_parse_moment(text, form, scale);
    return form == FORM_DATE
               ? moment.days
               : moment.days * (SECONDS_PER_DAY * 1000000L) + moment.nanoseconds / 1000;
}

bool OWN_NAME(cpu_parse_strings)(struct tile tile, const struct instruction *instruction) {
    BIND(0, str)
    if (instruction->opcode == OP_parse_exact) {
        BIND_RESULT(i128)
        BIND(1, i32)
        RUN_PURE(i128, read_exact(IN(0), IN(1)))
    } else if (instruction->opcode == OP_parse_moment) {
        BIND_RESULT(i64)
        BIND(1, i32)
        BIND(2, i32)
        RUN_PURE(i64, read_moment(IN(0), IN(1), IN(2)))
    } else {
        BIND_RESULT(i64)
        BIND(1, b8)
        RUN_PURE(i64, read_real(IN(0), IN(1)))
    }
    return true;
}
