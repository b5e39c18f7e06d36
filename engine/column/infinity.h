// Infinite dates and timestamps. As in the files that DuckDB writes, infinity is the greatest value
// that the type stores, and -infinity is its negative. So they compare and sort like any other.
#pragma once

#include "engine/column/type.h"
#include "kernels/text/scanner.h"

static inline i64 infinity_of(const struct type *type) {
    return type->kind == TYPE_DATE ? I32_MAX : I64_MAX;
}

// 1 for infinity and -1 for -infinity; 0 for any other value, of any type. Each type has its own
// infinities, so they cannot be converted to another's units by multiplying.
static inline int infinity_sign(const struct type *type, i128 value) {
    return type_is_dated(type) ? (value == infinity_of(type)) - (value == -infinity_of(type)) : 0;
}

// "infinity" or "-infinity"; NULL for any other value.
static inline const char *infinity_name(const struct type *type, i128 value) {
    int sign = infinity_sign(type, value);
    return sign > 0 ? "infinity" : sign < 0 ? "-infinity" : NULL;
}

// The infinity of the type that the text names, in any letter case; or 0.
static inline i64 infinity_named(const struct type *type, str name) {
    if (!type_is_dated(type)) return 0;
    return (is_word(name, "infinity") - is_word(name, "-infinity")) * infinity_of(type);
}
