// Strings that are known to hold JSON or a UUID. The binder tells these types from the plain one by
// their addresses, so the knowledge follows a value through columns, lists and structs, but is lost
// in a table and in type_copy. Everything after the binder sees ordinary strings.
#pragma once

#include "engine/column/type.h"

extern const struct type json_text_type, uuid_text_type;

// Of two equal types: whether the same is known of their strings, at every depth.
bool text_types_agree(const struct type *a, const struct type *b);
// As type_copy, but with all that is known.
const struct type *text_types_copy(struct arena *arena, const struct type *type);
