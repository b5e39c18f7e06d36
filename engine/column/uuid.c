#include "engine/column/uuid.h"

static const char DIGITS[] = "0123456789abcdef";

static u8 *put_digit(u8 *to, int count, int digit) {
    if (count == 8 || count == 12 || count == 16 || count == 20) *to++ = '-';
    *to = (u8)DIGITS[digit];
    return to + 1;
}

void uuid_spell(const u8 bytes[UUID_BYTES], u8 out[UUID_TEXT_BYTES]) {
    for (int i = 0; i < 2 * UUID_BYTES; i++)
        out = put_digit(out, i, i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4);
}

bool uuid_respell(str text, u8 out[UUID_TEXT_BYTES]) {
    // One more than each digit's value.
    static const u8 values[256] = {['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, //
                                   ['A'] = 11, 12, 13, 14, 15, 16,              //
                                   ['a'] = 11, 12, 13, 14, 15, 16};
    bool has_braces = text.length > 1 && text.data[0] == '{' && text.data[text.length - 1] == '}';
    int count = 0;
    for (i64 i = has_braces; i < text.length - has_braces; i++) {
        if (text.data[i] == '-') continue;
        if (!values[text.data[i]] || count == 2 * UUID_BYTES) return false;
        out = put_digit(out, count++, values[text.data[i]] - 1);
    }
    return count == 2 * UUID_BYTES;
}
