// Types as text: how replies spell them, and how requests may.
#include "engine/base/text.h"
#include "engine/column/type.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { MILLISECONDS = 3, MICROSECONDS = 6, NANOSECONDS = 9, LONGEST_NUMBER_DIGITS = 9 };

// The first name of a kind is ours, and the others are SQL's.
static const struct {
    const char *names;
    enum type_kind kind;
} spellings[] = {
    {"null", TYPE_NULL},
    {"bool boolean logical", TYPE_BOOL},
    {"int8 tinyint int1", TYPE_INT8},
    {"int16 smallint short int2", TYPE_INT16},
    {"int32 integer int signed int4", TYPE_INT32},
    {"int64 bigint long", TYPE_INT64},
    {"uint8 utinyint", TYPE_UINT8},
    {"uint16 usmallint", TYPE_UINT16},
    {"uint32 uinteger", TYPE_UINT32},
    {"uint64 ubigint", TYPE_UINT64},
    {"float32 float real float4", TYPE_FLOAT32},
    {"float64 double float8", TYPE_FLOAT64},
    {"decimal numeric dec", TYPE_DECIMAL},
    {"date", TYPE_DATE},
    {"time", TYPE_TIME},
    {"timestamp datetime timestamp_us", TYPE_TIMESTAMP},
    {"duration", TYPE_DURATION},
    {"interval", TYPE_INTERVAL},
    {"string varchar text char bpchar character nvarchar", TYPE_STRING},
    {"binary blob bytea varbinary", TYPE_BINARY},
    {"list", TYPE_LIST},
    {"struct", TYPE_STRUCT},
};

static const struct {
    const char *name;
    struct type type;
} shorthands[] = {
    {"hugeint", {.kind = TYPE_DECIMAL, .precision = DECIMAL_DIGITS, .is_wide_integer = true}},
    {"json", {.kind = TYPE_STRING, .meaning = MEANS_JSON}},
    {"uuid", {.kind = TYPE_STRING, .meaning = MEANS_UUID}},
    {"timestamp_s", {.kind = TYPE_TIMESTAMP}},
    {"timestamp_ms", {.kind = TYPE_TIMESTAMP, .scale = MILLISECONDS}},
    {"timestamp_ns", {.kind = TYPE_TIMESTAMP, .scale = NANOSECONDS}},
    {"timestamptz", {.kind = TYPE_TIMESTAMP, .scale = MICROSECONDS, .note = "UTC"}},
};

static const char *const units[] = {"s", "ms", "us", "ns"};

static bool is_word_character(char character) {
    return isalnum((u8)character) || character == '_' || (u8)character >= 0x80;
}

void type_print_field_name(struct text *text, const char *name) {
    bool is_word = *name != 0;
    for (const char *at = name; *at; at++) is_word &= is_word_character(*at);
    if (!is_word) text_append(text, "\"", 1);
    for (const char *at = name; *at; at++) {
        if (*at == '"') text_append(text, at, 1);
        text_append(text, at, 1);
    }
    if (!is_word) text_append(text, "\"", 1);
}

static void print_type(struct text *text, const struct type *type, bool is_full) {
    if (is_full && (type->is_wide_integer || type->meaning != MEANS_TEXT)) {
        text_print(text, "%s",
                   type->is_wide_integer         ? "hugeint"
                   : type->meaning == MEANS_JSON ? "json"
                                                 : "uuid");
        return;
    }
    if (type->kind == TYPE_UNSUPPORTED) {
        text_print(text, "unsupported(%s)", type->note ? type->note : "");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (spellings[i].kind == type->kind)
            text_append(text, spellings[i].names, strcspn(spellings[i].names, " "));
    if (type->kind == TYPE_DECIMAL) {
        text_print(text, "(%d,%d)", type->precision, type->scale);
    } else if (type->kind >= TYPE_TIME && type->kind <= TYPE_DURATION) {
        if (type->note && *type->note)
            text_print(text, "(%s,%s)", units[type->scale / 3], type->note);
        else if (type->scale != MICROSECONDS)
            text_print(text, "(%s)", units[type->scale / 3]);
    } else if (type_is_nested(type)) {
        text_append(text, "<", 1);
        for (int i = 0; i < type->field_count; i++) {
            if (i) text_append(text, ", ", 2);
            if (type->kind == TYPE_STRUCT) {
                type_print_field_name(text, type->fields[i].name);
                text_append(text, ": ", 2);
            }
            print_type(text, type->fields[i].type, is_full);
        }
        text_append(text, ">", 1);
    }
}

static const char *name_of(struct arena *arena, const struct type *type, bool is_full) {
    struct text text = {0};
    print_type(&text, type, is_full);
    const char *name = arena_copy(arena, text.data, text.size_bytes + 1);
    text_release(&text);
    return name;
}

const char *type_name(struct arena *arena, const struct type *type) {
    return name_of(arena, type, false);
}

const char *type_full_name(struct arena *arena, const struct type *type) {
    return name_of(arena, type, true);
}

struct type_parser {
    struct arena *arena;
    const char *at;
};

static void skip_spaces(struct type_parser *parser) {
    while (isspace((u8)*parser->at)) parser->at++;
}

static bool take_symbol(struct type_parser *parser, char symbol) {
    skip_spaces(parser);
    if (*parser->at != symbol) return false;
    parser->at++;
    return true;
}

static size_t next_word_bytes(struct type_parser *parser) {
    skip_spaces(parser);
    size_t size_bytes = 0;
    while (is_word_character(parser->at[size_bytes])) size_bytes++;
    return size_bytes;
}

// Takes the next word if it is one of `words`, which spaces separate.
static bool take_word(struct type_parser *parser, const char *words) {
    size_t size_bytes = next_word_bytes(parser);
    while (*words) {
        size_t word_bytes = strcspn(words, " ");
        if (word_bytes == size_bytes && strncasecmp(words, parser->at, size_bytes) == 0) {
            parser->at += size_bytes;
            return true;
        }
        words += word_bytes + (words[word_bytes] == ' ');
    }
    return false;
}

// -1 if there is none.
static int take_number(struct type_parser *parser) {
    skip_spaces(parser);
    int number = 0, digits = 0;
    for (; digits < LONGEST_NUMBER_DIGITS && isdigit((u8)*parser->at); digits++)
        number = number * 10 + (*parser->at++ - '0');
    return digits ? number : -1;
}

static const char *take_field_name(struct type_parser *parser) {
    if (!take_symbol(parser, '"')) {
        size_t size_bytes = next_word_bytes(parser);
        parser->at += size_bytes;
        return size_bytes
                   ? arena_print(parser->arena, "%.*s", (int)size_bytes, parser->at - size_bytes)
                   : NULL;
    }
    const char *end = parser->at;
    while (*end && (*end != '"' || end[1] == '"')) end += *end == '"' ? 2 : 1;
    if (!*end) return NULL;
    char *name = arena_allocate(parser->arena, (size_t)(end - parser->at) + 1);
    for (char *to = name; parser->at < end; parser->at += *parser->at == '"' ? 2 : 1)
        *to++ = *parser->at;
    parser->at++;
    return name;
}

static const struct type *parse_decimal(struct type_parser *parser) {
    int precision = 18, scale = 3; // as in DuckDB
    if (take_symbol(parser, '(')) {
        precision = take_number(parser);
        scale = take_symbol(parser, ',') ? take_number(parser) : 0;
        if (!take_symbol(parser, ')')) return NULL;
    }
    if (precision < 1 || precision > DECIMAL_DIGITS || scale < 0 || scale > precision) return NULL;
    return type_decimal(parser->arena, precision, scale);
}

// SQL's float(bits).
static const struct type *parse_float(struct type_parser *parser) {
    if (!take_symbol(parser, '(')) return type_of(TYPE_FLOAT32);
    int bits = take_number(parser);
    if (bits < 1 || bits > 53 || !take_symbol(parser, ')')) return NULL;
    return type_of(bits <= 24 ? TYPE_FLOAT32 : TYPE_FLOAT64);
}

// A unit's name or SQL's count of digits, as a scale; -1 if it is neither.
static int take_unit(struct type_parser *parser) {
    for (int i = 0; i < (int)COUNT_OF(units); i++)
        if (take_word(parser, units[i])) return 3 * i;
    int digits = take_number(parser);
    return digits < 0 || digits > NANOSECONDS ? -1 : (digits + 2) / 3 * 3;
}

static const struct type *parse_temporal(struct type_parser *parser, enum type_kind kind) {
    int scale = MICROSECONDS;
    const char *zone = NULL;
    if (take_symbol(parser, '(')) {
        scale = take_unit(parser);
        if (kind == TYPE_TIMESTAMP && take_symbol(parser, ',')) {
            skip_spaces(parser);
            size_t size_bytes = strcspn(parser->at, ") ");
            if (!size_bytes) return NULL;
            zone = arena_print(parser->arena, "%.*s", (int)size_bytes, parser->at);
            parser->at += size_bytes;
        }
        if (scale < 0 || !take_symbol(parser, ')')) return NULL;
    }
    bool with = kind == TYPE_TIMESTAMP && take_word(parser, "with");
    if (with || take_word(parser, "without")) {
        if (!take_word(parser, "time") || !take_word(parser, "zone")) return NULL;
        if (with && !zone) zone = "UTC";
    }
    return type_temporal(parser->arena, kind, scale, zone);
}

static const struct type *parse_type(struct type_parser *parser, int depth);

static const struct type *parse_fields(struct type_parser *parser, char closer, int depth) {
    if (take_symbol(parser, closer)) return type_struct(parser->arena, NULL, 0);
    struct field *fields = NULL;
    int count = 0;
    json_t *seen = json_object();
    bool good;
    do {
        struct field field = {take_field_name(parser), NULL};
        take_symbol(parser, ':');
        if (field.name && !json_object_get(seen, field.name))
            field.type = parse_type(parser, depth + 1);
        good = field.type != NULL;
        if (!good) break;
        json_object_set_nocheck(seen, field.name, json_true());
        ARENA_PUSH(parser->arena, fields, count) = field;
    } while (take_symbol(parser, ','));
    json_decref(seen);
    return good && take_symbol(parser, closer) ? type_struct(parser->arena, fields, count) : NULL;
}

static const struct type *parse_nested(struct type_parser *parser, enum type_kind kind, int depth) {
    char closer = '>';
    if (take_symbol(parser, '('))
        closer = ')';
    else if (!take_symbol(parser, '<'))
        return NULL;
    if (kind == TYPE_STRUCT) return parse_fields(parser, closer, depth);
    const struct type *element = parse_type(parser, depth + 1);
    return element && take_symbol(parser, closer) ? type_list(parser->arena, element) : NULL;
}

// What follows the name of a kind.
static const struct type *parse_kind(struct type_parser *parser, enum type_kind kind, int depth) {
    switch (kind) {
    case TYPE_DECIMAL: return parse_decimal(parser);
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_DURATION: return parse_temporal(parser, kind);
    case TYPE_LIST:
    case TYPE_STRUCT: return parse_nested(parser, kind, depth);
    case TYPE_FLOAT32: return parse_float(parser);
    case TYPE_FLOAT64: take_word(parser, "precision"); return type_of(kind);
    case TYPE_STRING:
        take_word(parser, "varying");
        if (take_symbol(parser, '(') && (take_number(parser) < 0 || !take_symbol(parser, ')')))
            return NULL;
        return type_of(kind);
    default: return type_of(kind);
    }
}

// map(K, V) is a list of its entries.
static const struct type *parse_map(struct type_parser *parser, int depth) {
    struct field entry[] = {{.name = "key"}, {.name = "value"}};
    for (size_t i = 0; i < COUNT_OF(entry); i++)
        if (!take_symbol(parser, i ? ',' : '(') || !(entry[i].type = parse_type(parser, depth + 2)))
            return NULL;
    if (!take_symbol(parser, ')')) return NULL;
    return type_list(parser->arena,
                     type_struct(parser->arena, arena_copy(parser->arena, entry, sizeof entry),
                                 COUNT_OF(entry)));
}

static const struct type *parse_named(struct type_parser *parser, int depth) {
    if (take_word(parser, "map")) return parse_map(parser, depth);
    for (size_t i = 0; i < COUNT_OF(shorthands); i++)
        if (take_word(parser, shorthands[i].name)) return &shorthands[i].type;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (take_word(parser, spellings[i].names))
            return parse_kind(parser, spellings[i].kind, depth);
    return NULL;
}

static const struct type *parse_type(struct type_parser *parser, int depth) {
    const struct type *type = depth > TYPE_DEPTH_LIMIT ? NULL : parse_named(parser, depth);
    while (type && take_symbol(parser, '[')) {
        take_number(parser); // a fixed-size list is a plain one
        if (!take_symbol(parser, ']') || depth + type_depth(type) > TYPE_DEPTH_LIMIT) return NULL;
        type = type_list(parser->arena, type);
    }
    return type;
}

const struct type *type_parse(struct arena *arena, const char *name) {
    struct type_parser parser = {arena, name};
    const struct type *type = parse_type(&parser, 1);
    skip_spaces(&parser);
    return *parser.at ? NULL : type;
}
