// What operators stand between: literals, names and SQL's special forms.
#include "engine/plan/syntax/parser.h"

#include "kernels/text/scanner.h"

#include <string.h>
#include <strings.h>

struct syntax *parser_number(struct parser *parser, const char *text) {
    struct syntax *node =
        parser_node(parser, SYNTAX_NUMBER, parser->lexer.token.position, NULL, NULL);
    node->text = str_of((const u8 *)text, (i64)strlen(text));
    return node;
}

struct syntax *parse_leaf(struct parser *parser, enum syntax_kind kind) {
    struct lexer *lexer = &parser->lexer;
    struct syntax *node = parser_node(parser, kind, lexer->token.position, NULL, NULL);
    if (kind == SYNTAX_NAME) {
        node->name = lexer_name(lexer);
        return node;
    }
    node->token = lexer->token.start;
    node->text = token_text(parser_arena(parser), lexer->token);
    node->name = (const char *)node->text.data;
    lexer_advance(lexer);
    return node;
}

// In SQL, `int8` counts bytes, as in DuckDB. Our own spelling, as in `list<int8>`, counts bits.
static const char *with_sql_int8(struct parser *parser, const char *type) {
    if (!parser->is_in_query || strchr(type, '<')) return type;
    struct lexer lexer = lexer_open(parser->lexer.planner, type, strlen(type));
    lexer.token.position = parser->lexer.token.position;
    char *made = arena_allocate(parser_arena(parser), 2 * strlen(type) + 1), *end = made;
    for (; lexer.token.kind != TOKEN_END; lexer_advance(&lexer)) {
        if (!token_is(lexer.token, "int8") || token_is_name(lexer_peek(&lexer))) continue;
        end = stpcpy(mempcpy(end, type, (size_t)(lexer.token.start - type)), "int64");
        type = lexer.token.stop;
    }
    stpcpy(end, type);
    return made;
}

static bool sees_list_suffix(const struct lexer *lexer) {
    struct lexer ahead = *lexer;
    if (!lexer_accept(&ahead, "[")) return false;
    if (ahead.token.kind == TOKEN_NUMBER) lexer_advance(&ahead);
    return token_is(ahead.token, "]");
}

const char *parse_type(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct token first = lexer->token;
    if (first.kind == TOKEN_QUOTED_NAME) return with_sql_int8(parser, lexer_name(lexer));
    if (first.kind != TOKEN_WORD) lexer_fail(lexer, "a type");
    lexer_advance(lexer);
    if (!lexer_accept(lexer, "precision")) lexer_accept(lexer, "varying");
    if (token_is(lexer->token, "(")) lexer_skip_brackets(lexer, '(', ')');
    if ((token_is(first, "list") || token_is(first, "struct")) &&
        lexer->token.kind == TOKEN_SYMBOL && *lexer->token.start == '<')
        lexer_skip_brackets(lexer, '<', '>');
    if (lexer_accept(lexer, "with") || lexer_accept(lexer, "without")) {
        lexer_expect(lexer, "time");
        lexer_expect(lexer, "zone");
    }
    while (sees_list_suffix(lexer)) lexer_skip_brackets(lexer, '[', ']');
    int size_bytes = (int)(lexer->taken - first.start);
    return with_sql_int8(parser,
                         arena_print(parser_arena(parser), "%.*s%s", size_bytes, first.start,
                                     lexer_accept(lexer, "array") ? "[]" : ""));
}

static struct syntax *parse_cast(struct parser *parser, enum syntax_kind kind) {
    struct lexer *lexer = &parser->lexer;
    int position = lexer->token.position;
    lexer_advance(lexer);
    lexer_expect(lexer, "(");
    struct syntax *value = parse_any(parser);
    lexer_expect(lexer, "as");
    struct syntax *cast = parser_node(parser, kind, position, parse_type(parser), value);
    lexer_expect(lexer, ")");
    return cast;
}

// date '2024-02-29'
static struct syntax *parse_typed_literal(struct parser *parser) {
    int position = parser->lexer.token.position;
    const char *type = parse_type(parser);
    if (parser->lexer.token.kind != TOKEN_STRING) lexer_fail(&parser->lexer, "a string");
    return parser_node(parser, SYNTAX_CAST, position, type, parse_leaf(parser, SYNTAX_STRING));
}

static struct syntax *parse_case(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct syntax *node = parser_node(parser, SYNTAX_CALL, lexer->token.position, "CASE", NULL);
    lexer_advance(lexer);
    if (!token_is(lexer->token, "when")) {
        node->name = "CASE OF";
        parser_append(parser, node, parse_any(parser));
    }
    lexer_expect(lexer, "when");
    do {
        parser_append(parser, node, parse_any(parser));
        lexer_expect(lexer, "then");
        parser_append(parser, node, parse_any(parser));
    } while (lexer_accept(lexer, "when"));
    parser_append(parser, node,
                  lexer_accept(lexer, "else")
                      ? parse_any(parser)
                      : parser_node(parser, SYNTAX_NULL, lexer->token.position, NULL, NULL));
    lexer_expect(lexer, "end");
    return node;
}

static struct syntax *parse_struct(struct parser *parser, int position) {
    struct lexer *lexer = &parser->lexer;
    struct syntax *node = parser_node(parser, SYNTAX_CALL, position, "struct_pack", NULL);
    do {
        if (lexer->token.kind == TOKEN_STRING) lexer->token.kind = TOKEN_QUOTED_NAME;
        const char *label = lexer_name(lexer);
        lexer_expect(lexer, ":");
        struct syntax *value = parse_any(parser);
        value->label = label;
        parser_append(parser, node, value);
    } while (lexer_accept(lexer, ",") && !token_is(lexer->token, "}"));
    lexer_expect(lexer, "}");
    return node;
}

// map {k: v, ...} is map([k, ...], [v, ...]).
static struct syntax *parse_map(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    int position = lexer->token.position;
    struct syntax *keys = parser_node(parser, SYNTAX_CALL, position, "list_value", NULL),
                  *values = parser_node(parser, SYNTAX_CALL, position, "list_value", NULL);
    lexer_advance(lexer);
    lexer_expect(lexer, "{");
    while (!token_is(lexer->token, "}")) {
        parser_append(parser, keys, parse_any(parser));
        lexer_expect(lexer, ":");
        parser_append(parser, values, parse_any(parser));
        if (!lexer_accept(lexer, ",")) break;
    }
    lexer_expect(lexer, "}");
    struct syntax *map = parser_node(parser, SYNTAX_CALL, position, "map", keys);
    parser_append(parser, map, values);
    return map;
}

static bool is_interval_unit(struct token token) {
    static const char *const units[] = {"year",        "month",       "day",      "hour",
                                        "minute",      "second",      "week",     "quarter",
                                        "millisecond", "microsecond", "decade",   "century",
                                        "centurie",    "millennium",  "millennia"};
    if (token.kind != TOKEN_WORD) return false;
    token.stop -= ascii_lower((u8)token.stop[-1]) == 's';
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (token_is(token, units[i])) return true;
    return false;
}

static struct syntax *parse_primary(struct parser *parser);

static struct syntax *parse_interval(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    int position = lexer->token.position;
    lexer_advance(lexer);
    // In parentheses a fraction is dropped, as in DuckDB, which refuses a bare one.
    struct token amount = lexer->token;
    if (amount.kind == TOKEN_NUMBER &&
        memchr(amount.start, '.', (size_t)(amount.stop - amount.start)))
        lexer_fail(lexer, "a whole number (write a fraction as in interval '1.5 days')");
    bool needs_unit = amount.kind == TOKEN_NUMBER || token_is(amount, "(");
    struct syntax *node =
        parser_node(parser, SYNTAX_INTERVAL, position, NULL, parse_primary(parser));
    if (is_interval_unit(lexer->token))
        node->name = lexer_name(lexer);
    else if (needs_unit)
        lexer_fail(lexer, "a unit such as day or month");
    return node;
}

// [e for x in l if c] is list_transform(list_filter(l, x -> c), x -> e).
static struct syntax *parse_comprehension(struct parser *parser, struct syntax *element) {
    struct lexer *lexer = &parser->lexer;
    struct syntax *name = parse_leaf(parser, SYNTAX_NAME);
    if (token_is(lexer->token, ","))
        lexer_refuse(lexer, "An index in a list comprehension",
                     "Write list_transform(list, (x, i) -> ...).");
    lexer_expect(lexer, "in");
    struct syntax *list = parse_any(parser);
    struct syntax *bodies[] = {lexer_accept(lexer, "if") ? parse_any(parser) : NULL, element};
    lexer_expect(lexer, "]");
    for (int i = !bodies[0]; i < 2; i++) {
        struct syntax *lambda = parser_lambda(parser, bodies[i], name);
        list = parser_node(parser, SYNTAX_CALL, element->position,
                           i ? "list_transform" : "list_filter", list);
        parser_append(parser, list, lambda);
    }
    return list;
}

static struct syntax *parse_list_value(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct syntax *list =
        parser_node(parser, SYNTAX_CALL, lexer->token.position, "list_value", NULL);
    lexer_expect(lexer, "[");
    if (!token_is(lexer->token, "]")) {
        parser_append(parser, list, parse_any(parser));
        if (lexer_accept(lexer, "for")) return parse_comprehension(parser, list->arguments[0]);
        if (!token_is(lexer->token, "]")) lexer_expect(lexer, ",");
    }
    parse_list(parser, list, "]");
    return list;
}

// A subquery, a row such as (a, b), or one expression.
static struct syntax *parse_bracketed(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    int position = lexer->token.position;
    if (parser_sees_query(parser)) return parse_subquery(parser, SYNTAX_SCALAR, NULL);
    lexer_advance(lexer);
    struct syntax *inner = parse_any(parser);
    if (!lexer_accept(lexer, ",")) {
        lexer_expect(lexer, ")");
        return inner;
    }
    struct syntax *row = parser_node(parser, SYNTAX_CALL, position, "row", inner);
    parse_list(parser, row, ")");
    return row;
}

// decimal(4,2) '1.5'
static bool sees_sized_literal(const struct lexer *lexer) {
    struct lexer ahead = *lexer;
    if (!token_is_among(ahead.token, "decimal numeric varchar char timestamp time ")) return false;
    do lexer_advance(&ahead);
    while (token_is(ahead.token, "(") || token_is(ahead.token, ",") ||
           ahead.token.kind == TOKEN_NUMBER);
    return lexer_accept(&ahead, ")") && ahead.token.kind == TOKEN_STRING;
}

// A word before a bracket.
static struct syntax *parse_applied(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    if (sees_sized_literal(lexer)) return parse_typed_literal(parser);
    if (token_is(lexer->token, "cast")) return parse_cast(parser, SYNTAX_CAST);
    if (token_is(lexer->token, "try_cast")) return parse_cast(parser, SYNTAX_TRY_CAST);
    if (lexer_accept(lexer, "exists")) return parse_subquery(parser, SYNTAX_EXISTS, NULL);
    if (lexer_accept(lexer, "array")) return parse_subquery(parser, SYNTAX_ARRAY, NULL);
    if (token_is(lexer->token, "columns")) return parse_star(parser);
    return parse_call(parser, NULL);
}

static struct syntax *parse_word(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    if (parser->is_in_query) parser_skip_function_schema(parser);
    struct token word = lexer->token, next = lexer_peek(lexer);
    if (token_is(word, "null")) return parse_leaf(parser, SYNTAX_NULL);
    if (token_is(word, "true")) return parse_leaf(parser, SYNTAX_TRUE);
    if (token_is(word, "false")) return parse_leaf(parser, SYNTAX_FALSE);
    if (token_is(word, "case")) return parse_case(parser);
    if (token_is(word, "array") && token_is(next, "[")) {
        lexer_advance(lexer);
        return parse_list_value(parser);
    }
    bool is_call = token_is(next, "(");
    if (!parser_sees_name(parser) &&
        !(is_call && token_is_among(word, "left right array glob cast ")))
        lexer_fail(lexer, "a value (put a column of this name in double quotes)");
    if (token_is(word, "interval") &&
        (next.kind == TOKEN_STRING || next.kind == TOKEN_NUMBER || next.kind == TOKEN_PARAMETER ||
         token_is(next, "?") || is_call))
        return parse_interval(parser);
    if (token_is(word, "n") && next.kind == TOKEN_STRING && next.start == word.stop) {
        lexer_advance(lexer); // SQL's national strings, which are like any other
        return parse_leaf(parser, SYNTAX_STRING);
    }
    if (token_is_among(word, "x b ") && next.kind == TOKEN_STRING && next.start == word.stop)
        lexer_refuse(lexer, "A string of hexadecimal digits or bits",
                     "Write unhex('4A') or unbin('1001010').");
    if (next.kind == TOKEN_STRING ||
        (token_is_among(word, "timestamp time ") && token_is_among(next, "with without ")) ||
        (token_is(word, "double") && token_is(next, "precision")))
        return parse_typed_literal(parser);
    if (token_is(word, "map") && token_is(next, "{")) return parse_map(parser);
    return is_call ? parse_applied(parser) : parse_leaf(parser, SYNTAX_NAME);
}

static struct syntax *parse_question_mark(struct parser *parser) {
    struct syntax *parameter = parse_leaf(parser, SYNTAX_PARAMETER);
    parameter->name = arena_print(parser_arena(parser), "%d", ++parser->question_marks);
    return parameter;
}

static struct syntax *parse_primary(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    int position = lexer->token.position;
    switch (lexer->token.kind) {
    case TOKEN_WORD: return parse_word(parser);
    case TOKEN_QUOTED_NAME:
        return token_is(lexer_peek(lexer), "(") ? parse_call(parser, NULL)
                                                : parse_leaf(parser, SYNTAX_NAME);
    case TOKEN_STRING: return parse_leaf(parser, SYNTAX_STRING);
    case TOKEN_NUMBER: return parse_leaf(parser, SYNTAX_NUMBER);
    case TOKEN_PARAMETER: return parse_leaf(parser, SYNTAX_PARAMETER);
    default: break;
    }
    if (token_is(lexer->token, "?")) return parse_question_mark(parser);
    if (token_is(lexer->token, "*") && token_is(lexer_peek(lexer), "columns") &&
        lexer_accept(lexer, "*"))
        return parser_node(parser, SYNTAX_CALL, position, "unpack", parse_word(parser));
    if (token_is(lexer->token, "[")) return parse_list_value(parser);
    if (token_is(lexer->token, "(")) return parse_bracketed(parser);
    if (lexer_accept(lexer, "{")) return parse_struct(parser, position);
    if (!token_is(lexer->token, "#") || lexer_peek(lexer).kind != TOKEN_NUMBER)
        lexer_fail(lexer, "a value");
    lexer_advance(lexer);
    return parse_leaf(parser, SYNTAX_PLACE);
}

static struct syntax *parse_index(struct parser *parser, struct syntax *value, int position) {
    struct lexer *lexer = &parser->lexer;
    struct syntax *call =
        parser_node(parser, SYNTAX_CALL, position, parser->is_own ? "list_extract" : "[]", value);
    bool has_start = !token_is(lexer->token, ":");
    parser_append(parser, call, has_start ? parse_any(parser) : parser_number(parser, "1"));
    if (lexer_accept(lexer, ":")) {
        call->name = "list_slice";
        parser_append(parser, call,
                      token_is(lexer->token, "]") ? parser_number(parser, "-1")
                                                  : parse_any(parser));
    }
    if (token_is(lexer->token, ":") && !has_start)
        lexer_refuse(lexer, "A slice with a step and no start",
                     "Write both ends, as in l[1:-1:2].");
    if (lexer_accept(lexer, ":")) parser_append(parser, call, parse_any(parser));
    lexer_expect(lexer, "]");
    return call;
}

struct syntax *parse_operand(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    const char *start = lexer->token.start;
    struct syntax *value = parse_primary(parser);
    for (;;) {
        parser_span(parser, value, start);
        int position = lexer->token.position;
        if (lexer_accept(lexer, "::"))
            value = parser_node(parser, SYNTAX_CAST, position, parse_type(parser), value);
        else if (lexer_accept(lexer, "["))
            value = parse_index(parser, value, position);
        else if (!lexer_accept(lexer, "."))
            return value;
        else if (lexer->token.kind == TOKEN_WORD && token_is(lexer_peek(lexer), "("))
            value = parse_call(parser, value);
        else
            value = parser_node(parser, SYNTAX_FIELD, position + 1, lexer_name(lexer), value);
    }
}
