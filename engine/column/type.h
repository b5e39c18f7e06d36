// The types of columns and expressions. A type is immutable, and lives in its maker's arena or is
// static.
#pragma once

#include "engine/base/arena.h"
#include "kernels/encoding.h"

enum type_kind {
    TYPE_NULL, // of the bare `null` and of an all-null column; stored as bool
    TYPE_BOOL,
    TYPE_INT8,
    TYPE_INT16,
    TYPE_INT32,
    TYPE_INT64,
    TYPE_UINT8,
    TYPE_UINT16,
    TYPE_UINT32,
    TYPE_UINT64,
    TYPE_FLOAT32,
    TYPE_FLOAT64,
    TYPE_DECIMAL,   // i128: the value times 10^scale
    TYPE_DATE,      // i32 days since 1970
    TYPE_TIME,      // i64 units since midnight
    TYPE_TIMESTAMP, // i64 units since 1970 in UTC
    TYPE_DURATION,  // i64 units
    TYPE_INTERVAL,  // i128: see kernels/time/interval.h
    TYPE_STRING,
    TYPE_BINARY,
    TYPE_LIST,
    TYPE_STRUCT,
    TYPE_UNSUPPORTED, // a file's column that is an error to use
};

enum { DECIMAL_DIGITS = 38, TYPE_DEPTH_LIMIT = 64 };

// What is known of the values of a string type.
enum meaning { MEANS_TEXT, MEANS_JSON, MEANS_UUID };

struct field {
    const char *name;
    const struct type *type;
};

struct type {
    enum type_kind kind;
    int precision;
    int scale;        // digits after the point; of a second for times: 0, 3, 6 or 9
    const char *note; // a timestamp's zone or NULL; the file's name for an unsupported type
    int field_count;  // a list has one, its element
    const struct field *fields;
    // Both are explained below. type_equal looks at neither.
    bool is_wide_integer;
    enum meaning meaning;
};

// The decimal(38,0) that integers widen to, as in their sums. Division, medians and clients treat
// it as an integer, and any other decimal as a real number. Arrow's fields mark it with this key.
extern const struct type wide_integer;
#define WIDE_INTEGER_KEY "sluice:integer"

// Strings that hold valid JSON, or a UUID as uuid.h spells it. Only readers, the binder and the
// writer of JSON Lines treat them apart: kernels see ordinary strings. Arrow's fields give their
// full name under this key.
extern const struct type json_text_type, uuid_text_type;
#define MEANING_KEY "sluice:text"

// Any kind before TYPE_LIST but decimal. Times are in microseconds, with no zone.
const struct type *type_of(enum type_kind kind);
const struct type *type_decimal(struct arena *arena, int precision, int scale);
const struct type *type_temporal(struct arena *arena, enum type_kind kind, int scale,
                                 const char *zone);
const struct type *type_list(struct arena *arena, const struct type *element);
// Borrows `fields`.
const struct type *type_struct(struct arena *arena, const struct field *fields, int field_count);
const struct type *type_copy(struct arena *arena, const struct type *type);

// As replies spell it: "decimal(15,2)", "list<int32>", "struct<a: bool, b: date>", and
// "timestamp(ns,UTC)" or "time(ms)" unless the unit is microseconds and there is no zone.
const char *type_name(struct arena *arena, const struct type *type);
// The same, but with "hugeint", "json" and "uuid", so that type_parse gives all of it back.
const char *type_full_name(struct arena *arena, const struct type *type);
// As DuckDB spells it: "BIGINT", "VARCHAR[]".
const char *type_sql_name(struct arena *arena, const struct type *type);
// In double quotes, unless it is one word.
struct text;
void type_print_field_name(struct text *text, const char *name);
// Reads what type_name writes, and SQL's names, in any letter case. NULL if it is neither.
const struct type *type_parse(struct arena *arena, const char *name);

bool type_equal(const struct type *a, const struct type *b);
// Whether they are equal, and their strings mean the same at every depth.
bool type_same(const struct type *a, const struct type *b);
bool type_has_meaning(const struct type *type); // at any depth
const struct type *type_without_meaning(struct arena *arena, const struct type *type);
bool type_is_integer(const struct type *type);
bool type_is_exact(const struct type *type); // an integer or a decimal
bool type_is_float(const struct type *type);
bool type_is_nested(const struct type *type);
static inline bool type_is_number(const struct type *type) {
    return type_is_exact(type) || type_is_float(type);
}
static inline bool type_is_bytes(const struct type *type) {
    return type->kind == TYPE_STRING || type->kind == TYPE_BINARY;
}
static inline bool type_is_dated(const struct type *type) {
    return type->kind == TYPE_DATE || type->kind == TYPE_TIMESTAMP;
}
bool type_is_supported(const struct type *type); // at every depth
int type_depth(const struct type *type);         // 1 for a flat type

// For flat types.
enum storage type_storage(const struct type *type);
// The least and greatest stored value of a type that is stored as an integer or bool.
void type_range(const struct type *type, i128 *low, i128 *high);
int storage_bytes(enum storage storage); // 0 for strings
void storage_range(enum storage storage, i128 *low, i128 *high);
bool storage_is_float(enum storage storage);
// What an integer becomes in an integer storage that may be too narrow for it.
i128 storage_wrap(enum storage storage, i128 value);
// Value `row` of a plain array: an integer, or the bits of a float.
i128 storage_load(enum storage storage, const void *values, int64_t row);
void storage_store(enum storage storage, void *values, int64_t row, i128 value);
i128 power_of_ten(int exponent);

// A column is stored as flat parts, numbered in pre-order: a flat type is one; a list is its
// offsets, then its element's parts; a struct is its validity, then each field's parts.
int type_part_count(const struct type *type);
