// `pivot` and `unpivot`, each as a query of its own and as standard SQL's clause after a table.
#include "engine/plan/syntax/parser.h"

static struct items parse_bracketed_items(struct parser *parser, enum item_form form) {
    lexer_expect(&parser->lexer, "(");
    struct items items = parse_items(parser, form);
    lexer_expect(&parser->lexer, ")");
    return items;
}

static void parse_key(struct parser *parser, struct pivot_syntax *pivot) {
    struct lexer *lexer = &parser->lexer;
    struct pivot_key key = {.value = parse_before_in(parser)};
    if (lexer_accept(lexer, "in")) {
        if (parser_sees_query(parser))
            key.query = parse_subquery(parser, SYNTAX_SCALAR, NULL)->query;
        else
            key.listed = parse_bracketed_items(parser, ITEM_NAMED);
    }
    ARENA_PUSH(parser_arena(parser), pivot->keys, pivot->key_count) = key;
}

static void parse_groups(struct parser *parser, struct pivot_syntax *pivot) {
    pivot->has_groups = lexer_accept_words(&parser->lexer, "group by");
    if (pivot->has_groups) pivot->groups = parse_items(parser, ITEM_BARE);
}

// on key [in (...)], ... using aggregate, ... group by name, ...
static void parse_pivot_query(struct parser *parser, struct pivot_syntax *pivot) {
    struct lexer *lexer = &parser->lexer;
    for (bool has_more = lexer_accept(lexer, "on"); has_more; has_more = lexer_accept(lexer, ","))
        parse_key(parser, pivot);
    if (lexer_accept(lexer, "using")) pivot->aggregates = parse_items(parser, ITEM_NAMED);
    parse_groups(parser, pivot);
}

// (aggregate, ... for key in (...) ... group by name, ...)
static void parse_pivot_clause(struct parser *parser, struct pivot_syntax *pivot) {
    struct lexer *lexer = &parser->lexer;
    lexer_expect(lexer, "(");
    pivot->aggregates = parse_items(parser, ITEM_NAMED);
    lexer_expect(lexer, "for");
    do parse_key(parser, pivot);
    while (!token_is(lexer->token, ")") && !token_is(lexer->token, "group"));
    parse_groups(parser, pivot);
    lexer_expect(lexer, ")");
}

static void add_value_column(struct parser *parser, struct pivot_syntax *pivot, const char *name) {
    ARENA_PUSH(parser_arena(parser), pivot->value_columns.items, pivot->value_columns.count) = name;
}

// on column, ... [into name n value v, ...]
static void parse_unpivot_query(struct parser *parser, struct pivot_syntax *pivot) {
    struct lexer *lexer = &parser->lexer;
    lexer_expect(lexer, "on");
    pivot->columns = parse_items(parser, ITEM_NAMED_OR_STAR);
    if (!lexer_accept_words(lexer, "into name")) {
        pivot->name_column = "name";
        add_value_column(parser, pivot, "value");
        return;
    }
    pivot->name_column = lexer_name(lexer);
    if (!lexer_accept(lexer, "values")) lexer_expect(lexer, "value");
    if (token_is(lexer->token, "(")) {
        pivot->value_columns = parse_names(parser);
        return;
    }
    do add_value_column(parser, pivot, lexer_name(lexer));
    while (lexer_accept(lexer, ","));
}

// [include nulls] (v for n in (column, ...))
static void parse_unpivot_clause(struct parser *parser, struct pivot_syntax *pivot) {
    struct lexer *lexer = &parser->lexer;
    pivot->keeps_nulls = lexer_accept_words(lexer, "include nulls");
    if (!pivot->keeps_nulls) lexer_accept_words(lexer, "exclude nulls");
    lexer_expect(lexer, "(");
    if (token_is(lexer->token, "("))
        pivot->value_columns = parse_names(parser);
    else
        add_value_column(parser, pivot, lexer_name(lexer));
    lexer_expect(lexer, "for");
    pivot->name_column = lexer_name(lexer);
    lexer_expect(lexer, "in");
    pivot->columns = parse_bracketed_items(parser, ITEM_NAMED_OR_STAR);
    lexer_expect(lexer, ")");
}

struct from_syntax *parse_pivot(struct parser *parser, struct from_syntax *input) {
    bool is_pivot = token_is_among(parser->lexer.token, "pivot pivot_wider ");
    int position = parser->lexer.token.position;
    lexer_advance(&parser->lexer);
    struct from_syntax *node = parser_from_node(parser, is_pivot ? FROM_PIVOT : FROM_UNPIVOT,
                                                input ? input : parse_from(parser));
    node->position = position;
    node->pivot = ARENA_NEW(parser_arena(parser), struct pivot_syntax, 1);
    if (is_pivot)
        (input ? parse_pivot_clause : parse_pivot_query)(parser, node->pivot);
    else
        (input ? parse_unpivot_clause : parse_unpivot_query)(parser, node->pivot);
    return node;
}
