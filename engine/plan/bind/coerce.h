// The rules by which types meet and values convert: DuckDB's, except that a string literal is never
// rounded to meet a number or a time. Each call fails with TYPE_MISMATCH where no rule applies.
#pragma once

#include "engine/plan/bind/literal.h"

static inline bool is_string_literal(const struct expr *expr) {
    return expr->kind == EXPR_LITERAL && expr->type->kind == TYPE_STRING && !expr->literal.is_null;
}

static inline bool type_is_whole(const struct type *type) {
    return type_is_integer(type) || type->is_wide_integer;
}

static inline bool is_json_text(const struct expr *expr) {
    return expr->type->meaning == MEANS_JSON;
}

// For messages.
const char *coerce_name(struct planner *planner, const struct type *type);
// Returns a list or struct type, once it is known to be within the limits.
const struct type *coerce_checked(struct planner *planner, const struct type *type);

// As `cast` or `try_cast` does.
const struct expr *coerce_cast(struct planner *planner, const struct expr *expr,
                               const struct type *type, bool is_lenient);
const struct expr *coerce_to(struct planner *planner, const struct expr *expr, enum type_kind kind);
// The same to json or uuid.
const struct expr *coerce_to_meaning(struct planner *planner, const struct expr *value,
                                     enum meaning meaning, bool is_lenient);
// The 16 bytes that a uuid spells.
const struct expr *coerce_uuid_bytes(struct planner *planner, const struct expr *uuid);
// A list or a struct as a string, in SQL's spelling or as JSON.
const struct expr *coerce_nested_text(struct planner *planner, const struct expr *value,
                                      bool as_json);
// Whether it is a struct that row(...) made, whose fields v1, v2, ... meet others by their places.
bool coerce_is_row(const struct type *type);
// The interval that a string literal spells, or NULL.
const struct expr *coerce_interval_text(struct planner *planner, const struct expr *text);
// The type of timestamps in microseconds in this zone, or in the request's for NULL.
const struct type *coerce_zoned(struct planner *planner, const char *name);
// Where a function `what` wants a bool, int64, float64, string, binary, date, timestamp or
// interval.
const struct expr *coerce_argument(struct planner *planner, const struct expr *expr,
                                   enum type_kind kind, const char *what);
// A number as it is; a duration or a null as int64.
const struct expr *coerce_number(struct planner *planner, const struct expr *expr,
                                 const char *what);
// Equal intervals may be spelled differently, as `1 day` and `24 hours` are. These two give the
// value with each interval in it as its length, or spelled in days and microseconds.
const struct expr *coerce_comparable(struct planner *planner, const struct expr *expr);
const struct expr *coerce_canonical(struct planner *planner, const struct expr *expr);
bool coerce_holds_interval(const struct type *type);
// A flat value that sorts as this one does, and from that the value of `type` again. Keys are equal
// where the values are, unless those spell their intervals differently.
const struct expr *coerce_to_key(struct planner *planner, const struct expr *expr);
const struct expr *coerce_from_key(struct planner *planner, const struct expr *key,
                                   const struct type *type);

// The type that holds the values of both, or NULL.
const struct type *coerce_common_type(struct planner *planner, const struct type *a,
                                      const struct type *b);
// Gives the values one type, in place, and returns it.
const struct type *coerce_together(struct planner *planner, const struct expr **values, int count,
                                   const char *what);
// The same for values that are compared, but exact numbers keep their types.
void coerce_compared(struct planner *planner, const struct expr **values, int count);
