// What may stand around a whole expression or in its place: a name, a direction, or a star.
#include "engine/plan/syntax/parser.h"

#include <strings.h>

static const char reserved_everywhere[] =
    "and or in is like ilike when then else end as from not where select between distinct ";
static const char reserved_in_queries[] =
    "all anti array asc asof by case cast collate create cross desc describe except fetch for full "
    "glob group having inner intersect into join lateral left limit natural offset on order outer "
    "pivot positional qualify returning right semi similar table tablesample to union unpivot "
    "using "
    "window with null true false ";

bool parser_sees_name(const struct parser *parser) {
    struct token token = parser->lexer.token;
    return token_is_name(token) && !token_is_among(token, reserved_everywhere) &&
           !(parser->is_in_query && token_is_among(token, reserved_in_queries));
}

const char *parse_alias(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    if (!lexer_accept(lexer, "as"))
        return parser->is_in_query && parser_sees_name(parser) ? lexer_name(lexer) : NULL;
    if (parser->is_in_query && lexer->token.kind == TOKEN_STRING)
        return parse_leaf(parser, SYNTAX_STRING)->name;
    return lexer_name(lexer);
}

struct names parse_names(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct names names = {0};
    lexer_expect(lexer, "(");
    do {
        planner_count_nodes(lexer->planner, 1);
        const char *name = lexer_name(lexer);
        ARENA_PUSH(parser_arena(parser), names.items, names.count) = name;
    } while (lexer_accept(lexer, ",") && !token_is(lexer->token, ")"));
    lexer_expect(lexer, ")");
    return names;
}

static void parse_direction(struct lexer *lexer, struct item *item) {
    item->descending = lexer_accept(lexer, "desc");
    if (!item->descending) lexer_accept(lexer, "asc");
    if (!lexer_accept(lexer, "nulls")) return;
    item->nulls_first = lexer_accept(lexer, "first");
    if (!item->nulls_first && !lexer_accept(lexer, "last")) lexer_fail(lexer, "first or last");
}

static struct item parse_item(struct parser *parser, enum item_form form) {
    struct lexer *lexer = &parser->lexer;
    struct item item = {0};
    bool is_named = form == ITEM_NAMED || form == ITEM_NAMED_OR_STAR;
    if (is_named && parser->is_in_query && token_is_name(lexer->token) &&
        token_is(lexer_peek(lexer), ":")) {
        item.name = lexer_name(lexer);
        lexer_advance(lexer);
    }
    bool takes_star = form == ITEM_NAMED_OR_STAR || (form == ITEM_ORDER && parser->is_in_query);
    if (takes_star && !token_is(lexer->token, "columns")) item.syntax = parse_star(parser);
    if (item.syntax && is_named && !item.syntax->star->pattern) return item;
    if (form == ITEM_ORDER && parser->is_in_query && token_is(lexer->token, "all"))
        item.syntax = parse_leaf(parser, SYNTAX_NULL);
    if (!item.syntax) item.syntax = parse_any(parser);
    if (form == ITEM_ORDER && parser_ignores_case(item.syntax)) item.syntax->name = "lower";
    if (form == ITEM_ORDER) parse_direction(lexer, &item);
    if (is_named && !item.name) item.name = parse_alias(parser);
    return item;
}

static bool sees_end_of_items(const struct parser *parser) {
    struct token token = parser->lexer.token;
    return token.kind == TOKEN_END || token_is(token, ")") || token_is(token, ";") ||
           (parser->is_in_query &&
            token_is_among(token, "from where group having window qualify order limit offset union "
                                  "intersect except "));
}

struct items parse_items(struct parser *parser, enum item_form form) {
    struct items items = {0};
    do {
        struct item item = parse_item(parser, form);
        ARENA_PUSH(parser_arena(parser), items.items, items.count) = item;
    } while (lexer_accept(&parser->lexer, ",") && !sees_end_of_items(parser));
    return items;
}

// One item, or several in brackets.
static struct items parse_star_items(struct parser *parser, enum item_form form) {
    struct lexer *lexer = &parser->lexer;
    struct items items = {0};
    if (lexer_accept(lexer, "(")) {
        items = parse_items(parser, form);
        lexer_expect(lexer, ")");
    } else {
        struct item item = form == ITEM_BARE ? (struct item){.syntax = parse_operand(parser)}
                                             : parse_item(parser, form);
        ARENA_PUSH(parser_arena(parser), items.items, items.count) = item;
    }
    for (int i = 0; form == ITEM_NAMED && i < items.count; i++)
        if (!items.items[i].name) lexer_fail(lexer, "\"as\" and a name");
    return items;
}

static struct syntax *star_node(struct parser *parser, int position) {
    struct syntax *node = parser_node(parser, SYNTAX_STAR, position, NULL, NULL);
    node->star = ARENA_NEW(parser_arena(parser), struct star_syntax, 1);
    return node;
}

static struct syntax *parse_columns(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    int position = lexer->token.position;
    lexer_advance(lexer);
    lexer_expect(lexer, "(");
    parser_enter(parser);
    struct syntax *node = parse_star(parser);
    parser_leave(parser);
    if (!node) {
        node = star_node(parser, position);
        node->star->pattern = parse_lambda_or_any(parser);
    }
    node->star->is_repeating = true;
    lexer_expect(lexer, ")");
    return node;
}

// `* like 'a%'` is `columns(name -> name like 'a%')`.
static struct syntax *parse_name_test(struct parser *parser) {
    struct token first = parser->lexer.token;
    struct syntax *name = parser_node(parser, SYNTAX_NAME, first.position, "name", NULL);
    return parser_lambda(parser, parser_span(parser, parse_pattern(parser, name), first.start),
                         name);
}

struct syntax *parse_star(struct parser *parser) {
    struct lexer *lexer = &parser->lexer, ahead = *lexer;
    if (token_is(ahead.token, "columns") && token_is(lexer_peek(&ahead), "("))
        return parse_columns(parser);
    const char *alias = NULL;
    while (token_is_name(ahead.token) && token_is(lexer_peek(&ahead), ".")) {
        alias = lexer_name(&ahead);
        lexer_advance(&ahead);
    }
    if (!lexer_accept(&ahead, "*")) return NULL;
    struct syntax *node = star_node(parser, lexer->token.position);
    *lexer = ahead;
    node->star->alias = alias;
    if (lexer_accept(lexer, "exclude")) node->star->excluded = parse_star_items(parser, ITEM_BARE);
    if (lexer_accept(lexer, "replace")) node->star->replaced = parse_star_items(parser, ITEM_NAMED);
    if (lexer_accept(lexer, "rename")) node->star->renamed = parse_star_items(parser, ITEM_NAMED);
    if (token_is_among(lexer->token, "not like ilike similar glob "))
        node->star->pattern = parse_name_test(parser);
    return node;
}

struct item syntax_parse(struct planner *planner, const json_t *string, enum item_form form) {
    struct parser parser = {
        .lexer = lexer_open(planner, json_string_value(string), json_string_length(string))};
    struct lexer *lexer = &parser.lexer;
    struct item item = parse_item(&parser, form);
    parser_resolve_windows(&parser, 0, NULL, 0);
    if (form != ITEM_BARE && token_is(lexer->token, ","))
        lexer_fail(lexer, "the end (give each expression its own string, as in [\"a\", \"b\"])");
    if (lexer->token.kind == TOKEN_END) return item;
    bool lacks_name = (form == ITEM_NAMED || form == ITEM_NAMED_OR_STAR) && !item.name &&
                      item.syntax->kind != SYNTAX_STAR;
    bool are_two_words =
        !item.name && item.syntax->kind == SYNTAX_NAME && lexer->token.kind == TOKEN_WORD;
    lexer_fail(lexer,
               arena_print(planner->arena, "an operator%s or the end%s",
                           lacks_name ? ", \"as\"" : "",
                           are_two_words ? " (put a name with spaces in double quotes)" : ""));
}

bool syntax_is_alike(struct planner *planner, const struct syntax *a, const struct syntax *b) {
    if (!a->start || !b->start || a->kind != b->kind || a->depth != b->depth) return false;
    struct lexer first = lexer_open(planner, a->start, (size_t)(a->stop - a->start)),
                 second = lexer_open(planner, b->start, (size_t)(b->stop - b->start));
    for (;; lexer_advance(&first), lexer_advance(&second)) {
        struct token x = first.token, y = second.token;
        size_t size_bytes = (size_t)(x.stop - x.start);
        if (size_bytes != (size_t)(y.stop - y.start) || token_is(x, "?") ||
            (x.kind == TOKEN_WORD ? strncasecmp(x.start, y.start, size_bytes)
                                  : memcmp(x.start, y.start, size_bytes)) != 0)
            return false;
        if (x.kind == TOKEN_END) return true;
    }
}

struct syntax *syntax_parse_own(struct planner *planner, const char *text) {
    struct parser parser = {.lexer = lexer_open(planner, text, strlen(text)), .is_own = true};
    return parse_item(&parser, ITEM_BARE).syntax;
}
