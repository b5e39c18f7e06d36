// Infinite dates and timestamps. As in the files that DuckDB writes, infinity is the greatest value
// that the type stores, and -infinity is its negative. So they compare and sort like any other.
#pragma once

#include "engine/column/type.h"

static inline i64 infinity_of(const struct type *type) {
    return type->kind == TYPE_DATE ? I32_MAX : I64_MAX;
}

// "infinity" or "-infinity"; NULL for any other value, of any type.
static inline const char *infinity_name(const struct type *type, i128 value) {
    if (!type_is_dated(type)) return NULL;
    return value == infinity_of(type)    ? "infinity"
           : value == -infinity_of(type) ? "-infinity"
                                         : NULL;
}
