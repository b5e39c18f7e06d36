// An expression as it was written, before its names and types are known.
#pragma once

#include "engine/plan/planner.h"

// A server has one database.
#define DATABASE_NAME "sluice"

enum syntax_kind {
    SYNTAX_NULL,
    SYNTAX_TRUE,
    SYNTAX_FALSE,
    SYNTAX_NUMBER, // `text`
    SYNTAX_STRING, // `text`
    SYNTAX_PARAMETER,
    SYNTAX_NAME,
    SYNTAX_FIELD, // `name` of the argument, or a column of the alias that the argument names
    // Operators too, named by their symbols, or in capitals so that no function's name is one.
    SYNTAX_CALL,
    SYNTAX_CAST, // to the type that `name` spells
    SYNTAX_TRY_CAST,
    SYNTAX_INTERVAL, // the argument counts the unit `name`, or is a text if `name` is NULL
    SYNTAX_LAMBDA,   // the body, then the parameters as names
    SYNTAX_STAR,     // `star`
    SYNTAX_PLACE,    // #2: `text` is the place of a column
    // Subqueries, which have a `query`.
    SYNTAX_SCALAR,
    SYNTAX_EXISTS,
    SYNTAX_ARRAY,
    SYNTAX_ANY, // whether the argument is `name`, such as "<", to some row; `all` and `in` use it
    SYNTAX_ANY_ELEMENT, // the same with a list, the second argument, in place of the `query`
    SYNTAX_BOUND, // never written: it lets the binder build syntax around an expression, `bound`
};

// An expression with what may stand around it.
struct item {
    struct syntax *syntax;
    const char *name; // after `as`, or NULL
    bool descending, nulls_first;
};

struct items {
    struct item *items;
    int count;
};

// What follows `over`. Without a written frame it has the default one, and a window that it names
// has been copied in.
struct window_syntax {
    int position;
    const char *base; // the window that it names, until that is copied in
    struct items partition, orders;
    bool has_frame;
    enum frame_unit unit;
    struct frame_bound_syntax {
        enum frame_edge edge;
        struct syntax *offset; // of EDGE_PRECEDING and EDGE_FOLLOWING
    } start, end;
    enum frame_exclusion exclusion;
};

// `[alias.]* [exclude ...] [replace ...] [rename ...]`, alone or in `columns(...)`.
struct star_syntax {
    const char *alias;
    struct items excluded, replaced, renamed;
    bool is_repeating; // in `columns(...)`: the expression around it is repeated for each column
    struct syntax *pattern; // of `columns('regex')` or `columns(['a', 'b'])`
};

struct syntax {
    enum syntax_kind kind;
    int position, depth, count;
    const char *start, *stop; // its text, or NULL if it is no expression by itself
    const char *name;
    str text;
    const char *token; // where a leaf is written
    struct syntax **arguments;
    const char *label; // of a named argument or a struct's field
    struct syntax *filter;
    struct items orders; // `order by` inside a call
    struct window_syntax *over;
    struct star_syntax *star;
    struct query_syntax *query;
    const struct expr *bound;
    bool distinct, ignores_nulls;
};

// Whether two expressions have the same tokens, in any letter case. A `?` is like no other.
bool syntax_is_alike(struct planner *planner, const struct syntax *a, const struct syntax *b);

// What may stand around the expression of a step.
enum item_form { ITEM_BARE, ITEM_NAMED, ITEM_NAMED_OR_STAR, ITEM_ORDER };

// Reads a JSON string, which lies at the planner's pointer.
struct item syntax_parse(struct planner *planner, const json_t *string, enum item_form form);
// Reads an expression that the planner itself holds, and so is well formed.
struct syntax *syntax_parse_own(struct planner *planner, const char *text);
