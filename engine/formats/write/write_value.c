#include "engine/formats/write/write_value.h"

#include "engine/column/infinity.h"
#include "kernels/text/json.h"
#include "kernels/text/text_format.h"
#include "kernels/time/interval_text.h"

#include <emmintrin.h>

enum {
    NUMBER_BYTES = INTERVAL_TEXT_BYTES + 2, // the longest, with its quotes
    ESCAPE_BYTES = 6,
    STRETCH_BYTES = 3 << 10, // of a string at a time, so that the worst case needs little room
};

static inline void put(struct write_buffer *out, char character) {
    write_buffer_append(out, &character, 1);
}

static char *put_escaped(char *to, u8 byte) {
    if (byte >= ' ' && byte != '"' && byte != '\\') {
        *to = (char)byte;
        return to + 1;
    }
    *to++ = '\\';
    switch (byte) {
    case '"':
    case '\\': *to = (char)byte; return to + 1;
    case '\n': *to = 'n'; return to + 1;
    case '\r': *to = 'r'; return to + 1;
    case '\t': *to = 't'; return to + 1;
    default:
        to += put_word(to, "u00");
        to[0] = (char)('0' + (byte >> 4));
        to[1] = "0123456789abcdef"[byte & 15];
        return to + 2;
    }
}

static char *escape(char *to, const u8 *from, const u8 *end) {
    while (end - from >= 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)from);
        __m128i control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1)), bytes);
        __m128i special = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                       _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        int plain = __builtin_ctz(_mm_movemask_epi8(_mm_or_si128(control, special)) | 1 << 16);
        _mm_storeu_si128((__m128i *)to, bytes);
        to += plain;
        from += plain;
        if (plain < 16) to = put_escaped(to, *from++);
    }
    while (from < end) to = put_escaped(to, *from++);
    return to;
}

static char *base64(char *to, const u8 *from, const u8 *end) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (int64_t left = end - from; left > 0; left -= 3, from += 3, to += 4) {
        u32 bits = from[0] << 16 | (left > 1 ? from[1] << 8 : 0) | (left > 2 ? from[2] : 0);
        to[0] = digits[bits >> 18];
        to[1] = digits[bits >> 12 & 63];
        to[2] = left > 1 ? digits[bits >> 6 & 63] : '=';
        to[3] = left > 2 ? digits[bits & 63] : '=';
    }
    return to;
}

static inline void write_quoted(struct write_buffer *out, const u8 *data, int64_t size_bytes,
                                char *encode(char *, const u8 *, const u8 *)) {
    put(out, '"');
    for (int64_t at = 0; at < size_bytes; at += STRETCH_BYTES) {
        int64_t length = LESSER(size_bytes - at, STRETCH_BYTES);
        char *to = write_buffer_reserve(out, length * ESCAPE_BYTES);
        if (!to) return;
        out->size_bytes = encode(to, data + at, data + at + length) - out->data;
    }
    put(out, '"');
}

void write_value_string(struct write_buffer *out, const char *string) {
    write_quoted(out, (const u8 *)string, (int64_t)strlen(string), escape);
}

// Encloses the `length` bytes at to + quotes, if `quotes` is 1.
static inline int quote(char *to, int quotes, int length) {
    if (quotes) to[0] = to[length + 1] = '"';
    return length + 2 * quotes;
}

static int put_not_finite(char *to, int quotes, f64 value) {
    const char *word = isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
    return quote(to, quotes, put_word(to + quotes, word));
}

static int put_moment(char *to, i64 ticks, const struct type *type) {
    if (infinity_name(type, ticks)) return put_word(to, infinity_name(type, ticks));
    if (type->kind == TYPE_DATE) return format_date(to, ticks);
    int length = format_timestamp(to, ticks, type->scale, 'T');
    if (type->note) to[length++] = 'Z';
    return length;
}

#define VALUE(type) ((const type *)array->values)[row]

static inline int put_fixed(char *to, int quotes, const struct array *array, int64_t row) {
    i64 small = 0;
    switch (array->type->kind) {
    case TYPE_BOOL: return put_word(to, VALUE(b8) ? "true" : "false");
    case TYPE_INT8: small = VALUE(i8); break;
    case TYPE_INT16: small = VALUE(i16); break;
    case TYPE_INT32: small = VALUE(i32); break;
    case TYPE_INT64:
    case TYPE_DURATION: small = VALUE(i64); break;
    case TYPE_UINT8: small = VALUE(u8); break;
    case TYPE_UINT16: small = VALUE(u16); break;
    case TYPE_UINT32: small = VALUE(u32); break;
    case TYPE_UINT64: return format_integer(to, VALUE(u64));
    case TYPE_DECIMAL: return format_decimal(to, VALUE(i128), array->type->scale);
    case TYPE_FLOAT32:
        return isfinite(VALUE(f32)) ? format_f32(to, VALUE(f32))
                                    : put_not_finite(to, quotes, VALUE(f32));
    case TYPE_FLOAT64:
        return isfinite(VALUE(f64)) ? format_f64(to, VALUE(f64))
                                    : put_not_finite(to, quotes, VALUE(f64));
    case TYPE_DATE: return quote(to, quotes, put_moment(to + quotes, VALUE(i32), array->type));
    case TYPE_TIME:
        return quote(to, quotes, format_time(to + quotes, VALUE(i64), array->type->scale));
    case TYPE_INTERVAL: return quote(to, quotes, format_interval(to + quotes, VALUE(i128)));
    case TYPE_TIMESTAMP: return quote(to, quotes, put_moment(to + quotes, VALUE(i64), array->type));
    default: return put_word(to, "null");
    }
    return format_integer(to, small);
}

// On one line, and without the trailing commas that stricter readers refuse.
static void write_document(struct write_buffer *out, str json) {
    for (i32 at = json_skip_spaces(json, 0), next; at < json.length; at = next) {
        i32 stop = GREATER(json.data[at] == '"' ? json_skip_string(json, at) : 0, at + 1);
        next = json_skip_spaces(json, stop);
        u32 after = json_byte(json, next);
        if (json.data[at] != ',' || (after != ']' && after != '}'))
            write_buffer_append(out, json.data + at, (size_t)(stop - at));
    }
}

static void write_list(struct write_buffer *out, const struct array *array, int64_t row,
                       const struct type *declared) {
    put(out, '[');
    for (int64_t i = array->offsets[row]; i < array->offsets[row + 1] && !out->failure; i++) {
        if (i > array->offsets[row]) put(out, ',');
        write_value_as(out, array->children, i, declared ? declared->fields[0].type : NULL);
    }
    put(out, ']');
}

static void write_struct(struct write_buffer *out, const struct array *array, int64_t row,
                         const struct type *declared) {
    put(out, '{');
    for (int i = 0; i < array->type->field_count; i++) {
        if (i) put(out, ',');
        write_value_string(out, array->type->fields[i].name);
        put(out, ':');
        write_value_as(out, &array->children[i], row, declared ? declared->fields[i].type : NULL);
    }
    put(out, '}');
}

void write_value_as(struct write_buffer *out, const struct array *array, int64_t row,
                    const struct type *declared) {
    enum type_kind kind = array->type->kind;
    if (array_is_null(array, row)) {
        write_buffer_string(out, "null");
    } else if (kind == TYPE_STRING || kind == TYPE_BINARY) {
        int64_t start = array->offsets[row], size_bytes = array->offsets[row + 1] - start;
        const u8 *data = size_bytes ? (const u8 *)array->values + start : NULL;
        if (declared && declared->meaning == MEANS_JSON)
            write_document(out, str_of(data, size_bytes));
        else
            write_quoted(out, data, size_bytes, kind == TYPE_STRING ? escape : base64);
    } else if (kind == TYPE_LIST) {
        write_list(out, array, row, declared);
    } else if (kind == TYPE_STRUCT) {
        write_struct(out, array, row, declared);
    } else {
        char *to = write_buffer_reserve(out, NUMBER_BYTES);
        if (to) out->size_bytes += put_fixed(to, 1, array, row);
    }
}

void write_value_bare(struct write_buffer *out, const struct array *array, int64_t row) {
    char *to = write_buffer_reserve(out, NUMBER_BYTES);
    if (to) out->size_bytes += put_fixed(to, 0, array, row);
}

void write_value_rows(struct write_buffer *out, const struct array *columns, int column_count,
                      int64_t first, int64_t end) {
    for (int64_t row = first; row < end; row++) {
        write_buffer_string(out, ",[");
        for (int i = 0; i < column_count; i++) {
            if (i) put(out, ',');
            write_value(out, &columns[i], row);
        }
        put(out, ']');
    }
}
