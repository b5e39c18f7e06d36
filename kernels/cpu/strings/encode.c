// The CPU's loops that spell bytes in hexadecimal and in base64.
#include "kernels/cpu/strings/strings.h"

// Longer strings go to the operation itself, which knows the limit of a result's length.
enum { LONGEST_ENCODED_BYTES = 1 << 16, HEX_STEP_BYTES = 16, BASE64_STEP_BYTES = 24 };

INLINE __m256i in_both_halves(const void *sixteen) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(sixteen));
}

// These write whole vectors, and return where the text ends.
INLINE u8 *write_hex(u8 *to, str bytes) {
    for (i64 at = 0; at < bytes.length; at += HEX_STEP_BYTES) {
        const __m256i pairs = _mm256_cvtepu8_epi16(load_16(bytes.data + at, bytes.length - at));
        const __m256i digits =
            (_mm256_srli_epi16(pairs, 4) | _mm256_slli_epi16(pairs, 8)) & _mm256_set1_epi8(15);
        _mm256_storeu_si256((void *)(to + 2 * at),
                            _mm256_shuffle_epi8(in_both_halves("0123456789ABCDEF"), digits));
    }
    return to + 2 * bytes.length;
}

// The method of Muła and Lemire: each three bytes go to a word, and two products move its four
// digits into place.
INLINE __m256i base64_of(__m256i bytes) {
    static const u8 spread[] = {1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10};
    // What to add to a small letter's digit, to each from 52 on, and to a capital's.
    static const i8 offsets[16] = {'a' - 26, [1 ... 10] = '0' - 52, '+' - 62, '/' - 63, 'A'};
    const __m256i words = _mm256_shuffle_epi8(
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 1, 2, 0, 3, 4, 5, 0)),
        in_both_halves(spread));
    const __m256i digits =
        _mm256_mulhi_epu16(words & _mm256_set1_epi32(0x0FC0FC00), _mm256_set1_epi32(0x04000040)) |
        _mm256_mullo_epi16(words & _mm256_set1_epi32(0x003F03F0), _mm256_set1_epi32(0x01000010));
    const __m256i places = _mm256_subs_epu8(digits, _mm256_set1_epi8(51)) |
                           (_mm256_cmpgt_epi8(_mm256_set1_epi8(26), digits) & _mm256_set1_epi8(13));
    return _mm256_add_epi8(digits, _mm256_shuffle_epi8(in_both_halves(offsets), places));
}

INLINE u8 *write_base64(u8 *to, str bytes) {
    u8 *next = to;
    for (i64 at = 0; at < bytes.length; at += BASE64_STEP_BYTES, next += sizeof(__m256i))
        _mm256_storeu_si256((void *)next, base64_of(load_32(bytes.data + at, bytes.length - at)));
    memcpy(to + (4 * (u32)bytes.length + 2) / 3, (const u8[]){'=', '='}, 2);
    return to + 4UL * (((u32)bytes.length + 2) / 3);
}

bool OWN_NAME(cpu_encode_strings)(struct tile tile, const struct instruction *instruction,
                                  struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, str)
    if (!mask0) return false;
    const bool is_hex = instruction->opcode == OP_to_hex;
    i64 size_bytes = 0;
    for (u32 row = 0; row < tile.rows; row++) {
        if (operand0[row].length > LONGEST_ENCODED_BYTES) return false;
        size_bytes += is_hex ? 2 * operand0[row].length : (operand0[row].length + 2) / 3 * 4;
    }
    u8 *room = scratch_take(worker, size_bytes + VECTOR_BYTES);
    if (!room) return false;
    for (u32 row = 0; row < tile.rows; row++) {
        fetch_later(operand0, row);
        u8 *end = is_hex ? write_hex(room, operand0[row]) : write_base64(room, operand0[row]);
        result[row] = str_of(room, end - room);
        room = end;
    }
    return true;
}
