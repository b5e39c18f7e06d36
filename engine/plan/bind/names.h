// What a name in an expression means.
#pragma once

#include "engine/plan/bind/bind.h"

// Of SYNTAX_NAME and SYNTAX_FIELD. A lambda's parameter comes first, then a column, an alias, and
// the same in each query around this one.
const struct expr *bind_name(const struct binder *binder, const struct syntax *syntax);
// Of SYNTAX_NAME: whether any of those has that name.
bool bind_knows_name(const struct binder *binder, const struct syntax *syntax);
// The column that a name such as `a`, `t.a` or `schema.t.a` is all of, or NULL.
struct named *bind_find_column(struct planner *planner, const struct scope *scope,
                               const struct syntax *syntax);
// The row of a table of some query around this one, as a struct; or NULL.
const struct expr *bind_outer_row(const struct binder *binder, const char *table);
// "a.b.c" if the syntax is only names and dots; else NULL.
const char *bind_path(struct planner *planner, const struct syntax *syntax);
// Of SYNTAX_PLACE, or of a number that stands for a column: its 0-based place among `count`.
int bind_place(struct planner *planner, const struct syntax *syntax, int count);
// What an entry's column is called.
const char *bind_result_name(const struct binder *binder, struct item item);
// The subquery whose surroundings are the nearest that the names in `syntax` come from. NULL if one
// is of the binder's own query, or there is none.
struct correlation *bind_nearest_outer(const struct binder *binder, const struct syntax *syntax);
