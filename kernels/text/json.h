// Reads JSON in place. As in DuckDB, it may have trailing commas, NaN and infinities. Only
// json_is_valid checks it; the rest give something harmless for a text that is not JSON.
#pragma once

#include "kernels/text/scanner.h"
#include "kernels/text/text_search.h"

enum { JSON_DEPTH_LIMIT = 128, NO_CHARACTER = 0x110000 };

INLINE u32 json_byte(str json, i32 at) { return at < json.length ? json.data[at] : 0; }

INLINE i32 json_skip_spaces(str json, i32 at) {
    for (u32 byte; (byte = json_byte(json, at)) <= ' ' &&
                   (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');)
        at++;
    return at;
}

// The next quote, backslash or control character from `at` on, or the text's end.
INLINE i32 json_next_mark(str json, i32 at) {
    if (at >= json.length) return (i32)json.length;
    u64 address = (u64)(json.data + at), wanted = ~0UL << 8 * (address & 7);
    const text_word *words = (const text_word *)(address & ~7UL);
    for (at -= (i32)(address & 7); at < json.length; at += 8, wanted = ~0UL) {
        // Flipping the second bit brings the quote next to the control characters.
        u64 word = *words++, low = word & EACH_BYTE(0x7F);
        u64 plain = ((low ^ EACH_BYTE(2)) + EACH_BYTE(0x7F - ' ')) &
                    ((low ^ EACH_BYTE('\\')) + EACH_BYTE(0x7F));
        u64 marks = ~(plain | word) & EACH_BYTE(0x80) & wanted;
        if (marks) return LESSER(at + trailing_zeros(marks) / 8, (i32)json.length);
    }
    return (i32)json.length;
}

INLINE u32 json_read_hex(str json, i32 *at) {
    u32 code = 0;
    for (int i = 0; i < 4; i++, ++*at) {
        if (hex_digit(json_byte(json, *at)) == 16) return NO_CHARACTER;
        code = 16 * code + hex_digit(json.data[*at]);
    }
    return code;
}

// The character of the escape whose backslash is at `at`, or NO_CHARACTER; and where it stops.
struct json_escape {
    u32 code;
    i32 stop;
};
OUTLINE struct json_escape json_read_escape(str json, i32 at) {
    struct json_escape bad = {NO_CHARACTER, at + 1}, read = {json_byte(json, at + 1), at + 2};
    switch (read.code) {
    case '"':
    case '\\':
    case '/': return read;
    case 'b': read.code = '\b'; return read;
    case 'f': read.code = '\f'; return read;
    case 'n': read.code = '\n'; return read;
    case 'r': read.code = '\r'; return read;
    case 't': read.code = '\t'; return read;
    case 'u': break;
    default: return bad;
    }
    read.code = json_read_hex(json, &read.stop);
    if (read.code - 0xD800 >= 0x800) return read.code == NO_CHARACTER ? bad : read;
    if (read.code >= 0xDC00 || json_byte(json, read.stop++) != '\\' ||
        json_byte(json, read.stop++) != 'u')
        return bad;
    u32 low = json_read_hex(json, &read.stop) - 0xDC00;
    read.code = 0x10000 + ((read.code - 0xD800) << 10) + low;
    return low < 0x400 ? read : bad;
}

// Each of these takes the place where something starts, and returns where it stops, or else -1.
INLINE i32 json_skip_string(str json, i32 at) {
    for (at++;;) {
        at = json_next_mark(json, at);
        u32 byte = json_byte(json, at);
        if (byte != '\\') return byte == '"' ? at + 1 : -1;
        struct json_escape escape = json_read_escape(json, at);
        if (escape.code == NO_CHARACTER) return -1;
        at = escape.stop;
    }
}

INLINE i32 json_skip_digits(str json, i32 at) {
    if (!is_ascii_digit(json_byte(json, at))) return -1;
    do at++;
    while (is_ascii_digit(json_byte(json, at)));
    return at;
}

// Words' bytes, from the last to the first.
#define TRUE_SPELLING 0x65757274
#define NULL_SPELLING 0x6C6C756E
#define FALSE_SPELLING 0x65736C6166UL

INLINE i32 json_skip_word(str json, i32 start, i32 at) {
    u64 word = at < json.length ? text_word_at(json, at) : 0, lower = word | EACH_BYTE(0x20);
    if (at == start && ((u32)word == TRUE_SPELLING || (u32)word == NULL_SPELLING)) return at + 4;
    if (at == start && word << 24 == FALSE_SPELLING << 24) return at + 5;
    if (lower == 0x7974696E69666E69UL) return at + 8; // infinity
    return (lower & 0xFFFFFF) == 0x666E69 || (lower & 0xFFFFFF) == 0x6E616E ? at + 3
                                                                            : -1; // inf, nan
}

// A number, or a word such as true.
INLINE i32 json_skip_scalar(str json, i32 start) {
    i32 at = start + (json_byte(json, start) == '-');
    if (!is_ascii_digit(json_byte(json, at))) return json_skip_word(json, start, at);
    at = json.data[at] == '0' ? at + 1 : json_skip_digits(json, at);
    if (json_byte(json, at) == '.') at = json_skip_digits(json, at + 1);
    if (at < 0 || (json_byte(json, at) | 0x20) != 'e') return at;
    u32 sign = json_byte(json, at + 1);
    return json_skip_digits(json, at + 1 + (sign == '+' || sign == '-'));
}

// Any value, which it checks.
OUTLINE i32 json_skip_value(str json, i32 at) {
    u128 objects = 0; // a bit for each open level, the innermost lowest
    for (i32 depth = 0;;) {
        u32 byte = json_byte(json, at);
        bool is_opening = byte == '{' || byte == '[';
        if (is_opening && depth++ == JSON_DEPTH_LIMIT) return -1;
        if (is_opening) objects = objects << 1 | (byte == '{');
        at = is_opening    ? at + 1
             : byte == '"' ? json_skip_string(json, at)
                           : json_skip_scalar(json, at);
        for (bool is_parted = is_opening;; is_parted = false, at++, depth--, objects >>= 1) {
            if (at < 0 || depth == 0) return at;
            at = json_skip_spaces(json, at);
            if (!is_parted && (is_parted = json_byte(json, at) == ','))
                at = json_skip_spaces(json, at + 1);
            if (json_byte(json, at) == (objects & 1 ? '}' : ']')) continue;
            if (!is_parted) return -1;
            break;
        }
        if (!(objects & 1)) continue;
        if (json_byte(json, at) != '"' || (at = json_skip_string(json, at)) < 0) return -1;
        at = json_skip_spaces(json, at);
        if (json_byte(json, at) != ':') return -1;
        at = json_skip_spaces(json, at + 1);
    }
}

// A member of an object or an array. Only an object's has a key, which is without its quotes.
struct json_member {
    i32 key_start, key_stop, value;
};

// The member after the bracket or the value that ends just before `at`. False if there is none.
INLINE bool json_next_member(str json, i32 at, bool has_keys, struct json_member *out) {
    if (at < 0) return false;
    at = json_skip_spaces(json, at);
    if (json_byte(json, at) == ',') at = json_skip_spaces(json, at + 1);
    out->key_start = at + 1;
    if (has_keys) {
        if (json_byte(json, at) != '"' || (at = json_skip_string(json, at)) < 0) return false;
        out->key_stop = at - 1;
        at = json_skip_spaces(json, at);
        if (json_byte(json, at) != ':') return false;
        at = json_skip_spaces(json, at + 1);
    }
    out->value = at;
    return at < json.length && json.data[at] != ']';
}

// One step of a path: "$.a[2]", "$.\"a b\"[#-1]", the pointer "/a/2", or a bare key.
struct json_step {
    str key;
    u32 escape; // in the key: '~' in a pointer, a backslash in quotes, or else 0
    bool has_key, has_index;
    i32 index; // from the end if it is negative
};

INLINE bool json_read_index(struct scanner in, bool is_pointer, i32 *out) {
    bool has_end = !is_pointer && scan_byte(&in, '#'), is_back = !is_pointer && scan_byte(&in, '-');
    *out = I32_MAX;
    if (has_end && !is_back) return scan_is_done(&in);
    if (!scan_digits(&in, 9, out)) return false;
    if (is_back) *out = -*out;
    return scan_is_done(&in);
}

// Returns where the step stops, or -1 if the path is malformed.
INLINE i32 json_read_step(str path, i32 at, struct json_step *step) {
    u32 form = path.data[0], opening = path.data[at];
    bool is_quoted = form == '$' && opening == '.' && json_byte(path, at + 1) == '"';
    i32 start = form == '$' || form == '/' ? at + 1 + is_quoted : at, stop = start;
    for (u32 byte; stop < path.length; stop += 1 + (is_quoted && byte == '\\')) {
        byte = path.data[stop];
        if (form != '$'      ? form == '/' && byte == '/'
            : is_quoted      ? byte == '"'
            : opening == '[' ? byte == ']'
                             : byte == '.' || byte == '[')
            break;
    }
    bool is_closed = is_quoted || (form == '$' && opening == '[');
    if (stop + is_closed > path.length) return -1;
    struct scanner digits = {path.data + start, path.data + stop};
    step->key = text_slice(path, start, stop);
    step->escape = form == '/' ? '~' : is_quoted ? '\\' : 0;
    step->has_key = form != '$' || opening == '.';
    step->has_index =
        (form == '/' || !step->has_key) && json_read_index(digits, form == '/', &step->index);
    bool is_good = form != '$' ||
                   (opening == '[' ? step->has_index
                                   : opening == '.' &&
                                         (is_quoted || (stop > start && path.data[start] != '*')));
    return is_good ? stop + is_closed : -1;
}

OUTLINE bool json_is_escaped_key(str written, str key, u32 escape) {
    i64 at = 0, place = 0;
    while (at < written.length && place < key.length) {
        u32 code = read_character(written, &at), wanted = read_character(key, &place);
        if (code == '\\') {
            struct json_escape read = json_read_escape(written, (i32)at - 1);
            code = read.code, at = read.stop;
        }
        if (escape && wanted == escape && place < key.length) {
            wanted = read_character(key, &place);
            if (escape == '~') wanted = wanted == '1' ? '/' : '~';
        }
        if (code != wanted) return false;
    }
    return at == written.length && place == key.length;
}

// An escape is longer than its character, so most keys are told apart by a glance.
INLINE bool json_is_key(str written, const struct json_step *step) {
    if (!written.length || !step->key.length) return written.length == step->key.length;
    u32 first = written.data[0], wanted = step->key.data[0];
    if (first != wanted && first != '\\' && wanted != step->escape) return false;
    return (!step->escape && written.length <= step->key.length &&
            json_next_mark(written, 0) == written.length)
               ? text_equal(written, step->key)
               : json_is_escaped_key(written, step->key, step->escape);
}

// Where the member that the step names starts, in the value at `at`; or -1.
INLINE i32 json_take_step(str json, i32 at, const struct json_step *step) {
    bool has_keys = json_byte(json, at) == '{';
    if (has_keys ? !step->has_key : json_byte(json, at) != '[' || !step->has_index) return -1;
    struct json_member member = {0, 0, 0};
    // Counting from the end takes a first walk, which finds nothing.
    for (i32 index = has_keys ? 0 : step->index;;) {
        i32 count = 0;
        for (i32 next = at + 1; json_next_member(json, next, has_keys, &member);
             next = json_skip_value(json, member.value))
            if (has_keys ? json_is_key(text_slice(json, member.key_start, member.key_stop), step)
                         : count++ == index)
                return member.value;
        if (index >= 0 || (index += count) < 0) return -1;
    }
}
