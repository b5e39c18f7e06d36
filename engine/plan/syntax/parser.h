// What the parsers of expressions, queries and statements share.
#pragma once

#include "engine/plan/syntax/lexer.h"
#include "engine/plan/syntax/query.h"

// From the loosest, as in DuckDB.
enum precedence {
    BINDS_OR,
    BINDS_AND,
    BINDS_NOT,
    BINDS_IS,
    BINDS_COMPARISON,
    BINDS_PATTERN,       // between, in, like
    BINDS_CONCATENATION, // and all other operators of symbols
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_POWER,
    BINDS_ZONE, // at time zone
    BINDS_SIGN,
};

struct parser {
    struct lexer lexer;
    int depth;
    bool is_in_query;    // where SQL's clause words are no names
    bool is_own;         // a macro's body, in which a subscript is always a place
    struct names tables; // that `from` has named so far
    int question_marks;  // so far; each is the next numbered parameter
    int unnamed_count;   // of the subqueries without an alias in the present `from`
    // Those whose `base` is yet to be copied in.
    struct window_syntax **windows;
    int window_count;
};

static inline struct arena *parser_arena(const struct parser *parser) {
    return parser->lexer.planner->arena;
}
// Around whatever recurses, to keep within the limit on depth.
void parser_enter(struct parser *parser);
void parser_leave(struct parser *parser);
// Fails if a tree of this height passes that limit.
void parser_check_depth(struct parser *parser, int depth);
// Whether the next token could be a name here.
bool parser_sees_name(const struct parser *parser);
// Whether it ends in `collate nocase`, which the binder refuses unless the parser has used it up.
bool parser_ignores_case(const struct syntax *syntax);
// `[as] name`, or NULL.
const char *parse_alias(struct parser *parser);
// `(a, b)`
struct names parse_names(struct parser *parser);
// As type_parse reads it.
const char *parse_type(struct parser *parser);

// Takes operators that bind at least this tightly.
struct syntax *parse_expression(struct parser *parser, enum precedence least);
// A value or a comparison, which the word `in` ends.
struct syntax *parse_before_in(struct parser *parser);
struct syntax *parse_any(struct parser *parser);
// `[not] between`, `in`, `like` or the like, after its left side.
struct syntax *parse_pattern(struct parser *parser, struct syntax *left);
// The same as parse_any, or a lambda.
struct syntax *parse_lambda_or_any(struct parser *parser);
// `body` with one parameter.
struct syntax *parser_lambda(struct parser *parser, struct syntax *body, struct syntax *parameter);
// A value with what follows it: fields, indices, casts.
struct syntax *parse_operand(struct parser *parser);

// `first` may be NULL.
struct syntax *parser_node(struct parser *parser, enum syntax_kind kind, int position,
                           const char *name, struct syntax *first);
// Gives the node the text from `start` to the last token taken, and returns it.
struct syntax *parser_span(const struct parser *parser, struct syntax *node, const char *start);
void parser_append(struct parser *parser, struct syntax *node, struct syntax *argument);
// Appends expressions parted by commas, and takes the closing bracket.
void parse_list(struct parser *parser, struct syntax *node, const char *close);
// The next token as a node of its own.
struct syntax *parse_leaf(struct parser *parser, enum syntax_kind kind);
// A number that nobody wrote.
struct syntax *parser_number(struct parser *parser, const char *text);
// Takes the `main.` or `pg_catalog.` before the name of a function, if that is next.
void parser_skip_function_schema(struct parser *parser);
// `receiver` is what came before the dot of `x.f(y)`, or NULL.
struct syntax *parse_call(struct parser *parser, struct syntax *receiver);
// NULL unless a star is next.
struct syntax *parse_star(struct parser *parser);

// Items parted by commas. A last comma may have none after it.
struct items parse_items(struct parser *parser, enum item_form form);
// After `over` or `as`: a name, or a window in brackets.
struct window_syntax *parse_window(struct parser *parser);
// Copies named windows into those that were parsed from place `first` of parser->windows on.
void parser_resolve_windows(struct parser *parser, int first, const struct window_definition *known,
                            int known_count);

// Whether a query starts here, perhaps inside brackets.
bool parser_sees_query(const struct parser *parser);
struct query_syntax *parse_query(struct parser *parser);
// `(query)`, as a node of this kind.
struct syntax *parse_subquery(struct parser *parser, enum syntax_kind kind,
                              struct syntax *argument);
// Takes `describe`, `summarize` or `show`, and sets the query's kind. Returns its operand if that
// is a listing, or NULL if a table or query is yet to follow.
struct query_syntax *parse_show(struct parser *parser, struct query_syntax *query);
// What follows `from`.
struct from_syntax *parse_from(struct parser *parser);
// A table, a subquery or the like, without joins.
struct from_syntax *parse_from_item(struct parser *parser);
// `[schema.]name`, as the catalog spells it.
const char *parse_table_name(struct parser *parser);
// What follows `using sample` or `tablesample`, applied to `input`.
struct from_syntax *parse_sample(struct parser *parser, struct from_syntax *input);
// From the word `pivot` or `unpivot` on: after `input` as in standard SQL, or as a query if that
// is NULL.
struct from_syntax *parse_pivot(struct parser *parser, struct from_syntax *input);
struct from_syntax *parser_from_node(struct parser *parser, enum from_kind kind,
                                     struct from_syntax *left);
