// Calls: their arguments, which SQL parts with keywords for some, and the clauses after them.
#include "engine/plan/syntax/parser.h"

#include "kernels/text/scanner.h"

#include <string.h>

static bool parse_lambda_parameters(struct parser *parser, struct syntax **names, int *count) {
    struct lexer *lexer = &parser->lexer, start = *lexer;
    bool has_keyword = token_is(lexer->token, "lambda") && token_is_name(lexer_peek(lexer));
    if (has_keyword) lexer_advance(lexer);
    bool has_brackets = !has_keyword && lexer_accept(lexer, "(");
    struct lexer first = *lexer;
    for (*count = 0; *count < 2 && token_is_name(lexer->token);) {
        ++*count;
        lexer_advance(lexer);
        if (*count == 2 || !(has_keyword || has_brackets) || !lexer_accept(lexer, ",")) break;
    }
    if (*count == 0 || (has_brackets && !lexer_accept(lexer, ")")) ||
        !lexer_accept(lexer, has_keyword ? ":" : "->")) {
        *lexer = start;
        return false;
    }
    struct lexer body = *lexer;
    *lexer = first;
    for (int i = 0; i < *count; i++, lexer_advance(lexer))
        names[i] = parse_leaf(parser, SYNTAX_NAME);
    *lexer = body;
    return true;
}

struct syntax *parser_lambda(struct parser *parser, struct syntax *body, struct syntax *parameter) {
    struct syntax *lambda = parser_node(parser, SYNTAX_LAMBDA, parameter->position, NULL, body);
    parser_append(parser, lambda, parameter);
    return lambda;
}

struct syntax *parse_lambda_or_any(struct parser *parser) {
    struct token first = parser->lexer.token;
    struct syntax *names[2];
    int count = 0;
    if (!parse_lambda_parameters(parser, names, &count)) return parse_any(parser);
    struct syntax *lambda =
        parser_node(parser, SYNTAX_LAMBDA, first.position, NULL, parse_any(parser));
    for (int i = 0; i < count; i++) parser_append(parser, lambda, names[i]);
    return lambda;
}

// Whether `x -> ...` is a path into JSON. A function of lists may have a constant for a lambda.
static bool sees_json_path(const struct parser *parser, const struct syntax *call) {
    struct lexer ahead = parser->lexer;
    if (!token_is(lexer_peek(&ahead), "->")) return false;
    lexer_advance(&ahead);
    enum token_kind next = lexer_peek(&ahead).kind;
    return (next == TOKEN_STRING || next == TOKEN_NUMBER) &&
           !(call->count == 1 &&
             (strncmp(call->name, "list_", 5) == 0 || strncmp(call->name, "array_", 6) == 0));
}

static struct syntax *parse_argument(struct parser *parser, const struct syntax *call) {
    struct lexer *lexer = &parser->lexer;
    struct token first = lexer->token;
    if (token_is_name(first) &&
        (token_is(lexer_peek(lexer), ":=") || token_is(lexer_peek(lexer), "=>"))) {
        const char *label = lexer_name(lexer);
        lexer_advance(lexer);
        struct syntax *value = parse_any(parser);
        value->label = label;
        return value;
    }
    return sees_json_path(parser, call) ? parse_any(parser) : parse_lambda_or_any(parser);
}

// trim([both | leading | trailing] [characters] from text)
static bool parse_trim(struct parser *parser, struct syntax *call) {
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept(lexer, "leading"))
        call->name = "ltrim";
    else if (lexer_accept(lexer, "trailing"))
        call->name = "rtrim";
    else
        lexer_accept(lexer, "both");
    struct syntax *first = token_is(lexer->token, "from") ? NULL : parse_any(parser);
    if (lexer_accept(lexer, "from")) parser_append(parser, call, parse_any(parser));
    if (first) parser_append(parser, call, first);
    return lexer_accept(lexer, ",");
}

// substring(text [from start] [for length])
static bool parse_substring(struct parser *parser, struct syntax *call) {
    struct lexer *lexer = &parser->lexer;
    parser_append(parser, call, parse_any(parser));
    struct syntax *length = lexer_accept(lexer, "for") ? parse_any(parser) : NULL;
    struct syntax *start = lexer_accept(lexer, "from") ? parse_any(parser) : NULL;
    if (!length && lexer_accept(lexer, "for")) length = parse_any(parser);
    if (start || length) parser_append(parser, call, start ? start : parser_number(parser, "1"));
    if (length) parser_append(parser, call, length);
    return lexer_accept(lexer, ",");
}

// position(part in text) is strpos(text, part).
static bool parse_position(struct parser *parser, struct syntax *call) {
    struct syntax *first = parse_expression(parser, BINDS_CONCATENATION);
    call->name = "strpos";
    if (lexer_accept(&parser->lexer, "in")) parser_append(parser, call, parse_any(parser));
    parser_append(parser, call, first);
    return lexer_accept(&parser->lexer, ",");
}

// As in DuckDB, count(t.*) is count(*).
static bool accept_counted_star(struct lexer *lexer) {
    struct lexer ahead = *lexer;
    while (token_is_name(ahead.token) && token_is(lexer_peek(&ahead), ".")) {
        lexer_advance(&ahead);
        lexer_advance(&ahead);
    }
    if (!lexer_accept(&ahead, "*") || token_is(ahead.token, "columns")) return false;
    *lexer = ahead;
    return true;
}

// The arguments that SQL parts with keywords. Returns whether ordinary ones may follow.
static bool parse_special_arguments(struct parser *parser, struct syntax *call) {
    struct lexer *lexer = &parser->lexer;
    if (strcmp(call->name, "trim") == 0) return parse_trim(parser, call);
    if (strcmp(call->name, "substring") == 0) return parse_substring(parser, call);
    if (strcmp(call->name, "position") == 0) return parse_position(parser, call);
    if (strcmp(call->name, "count") == 0 && !call->distinct && accept_counted_star(lexer))
        return false;
    if (strcmp(call->name, "extract") != 0) return true;
    enum token_kind kind = lexer->token.kind;
    if (kind != TOKEN_WORD && kind != TOKEN_STRING) lexer_fail(lexer, "a part of a date");
    parser_append(parser, call, parse_leaf(parser, SYNTAX_STRING));
    lexer_expect(lexer, "from");
    return true;
}

static void parse_null_treatment(struct parser *parser, struct syntax *call) {
    if (lexer_accept_words(&parser->lexer, "ignore nulls"))
        call->ignores_nulls = true;
    else
        lexer_accept_words(&parser->lexer, "respect nulls");
}

// percentile_cont(f) within group (order by x) is quantile_cont(x, f).
static void parse_within_group(struct parser *parser, struct syntax *call) {
    struct lexer *lexer = &parser->lexer;
    lexer_expect(lexer, "(");
    if (!lexer_accept_words(lexer, "order by")) lexer_fail(lexer, "\"order by\"");
    call->orders = parse_items(parser, ITEM_ORDER);
    bool is_percentile = strncmp(call->name, "percentile_", 11) == 0 && call->count == 1;
    if (is_percentile || (strcmp(call->name, "mode") == 0 && call->count == 0)) {
        if (call->orders.count != 1) lexer_fail(lexer, "one value to order by");
        struct item order = call->orders.items[0];
        struct syntax *fraction = is_percentile ? call->arguments[--call->count] : NULL;
        parser_append(parser, call, order.syntax);
        if (is_percentile) {
            call->name = arena_print(parser_arena(parser), "quantile_%s", call->name + 11);
            parser_append(parser, call, fraction);
        }
        if (!order.descending) call->orders.count = 0;
    }
    lexer_expect(lexer, ")");
}

static void deepen(struct parser *parser, struct syntax *call, struct items items) {
    for (int i = 0; i < items.count; i++)
        call->depth = GREATER(call->depth, items.items[i].syntax->depth + 1);
    parser_check_depth(parser, call->depth);
}

static void parse_suffixes(struct parser *parser, struct syntax *call) {
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept_words(lexer, "within group")) parse_within_group(parser, call);
    if (lexer_accept(lexer, "filter")) {
        lexer_expect(lexer, "(");
        lexer_accept(lexer, "where");
        call->filter = parse_any(parser);
        call->depth = GREATER(call->depth, call->filter->depth + 1);
        lexer_expect(lexer, ")");
    }
    // Unless `over` follows, these words belong to a call around this one: lag(f(x) ignore nulls).
    struct lexer ahead = *lexer;
    if (lexer_accept_words(&ahead, "ignore nulls over") ||
        lexer_accept_words(&ahead, "respect nulls over"))
        parse_null_treatment(parser, call);
    deepen(parser, call, call->orders);
    if (!lexer_accept(lexer, "over")) return;
    call->over = parse_window(parser);
    deepen(parser, call, call->over->partition);
    deepen(parser, call, call->over->orders);
}

void parser_skip_function_schema(struct parser *parser) {
    if (!token_is_among(parser->lexer.token, "main pg_catalog ")) return;
    struct lexer ahead = parser->lexer;
    lexer_advance(&ahead);
    if (lexer_accept(&ahead, ".") && ahead.token.kind == TOKEN_WORD &&
        token_is(lexer_peek(&ahead), "("))
        parser->lexer = ahead;
}

// Two functions give rows, by unnesting a list.
static struct syntax *unnested_if_rows(struct parser *parser, struct syntax *call) {
    if (strcmp(call->name, "regexp_split_to_table") == 0)
        call->name = "string_split_regex";
    else if (strcmp(call->name, "generate_subscripts") == 0)
        call->name = "_subscripts";
    else
        return call;
    return parser_node(parser, SYNTAX_CALL, call->position, "unnest", call);
}

struct syntax *parse_call(struct parser *parser, struct syntax *receiver) {
    struct lexer *lexer = &parser->lexer;
    str name = token_text(parser_arena(parser), lexer->token);
    char *lower = arena_allocate(parser_arena(parser), (size_t)name.length + 1);
    for (i64 i = 0; i < name.length; i++) lower[i] = (char)ascii_lower(name.data[i]);
    struct syntax *call = parser_node(parser, SYNTAX_CALL, lexer->token.position, lower, receiver);
    if (parser->is_in_query && strcmp(lower, "typeof") == 0) call->name = "_sql_typeof";
    lexer_advance(lexer);
    lexer_expect(lexer, "(");
    call->distinct = lexer_accept(lexer, "distinct");
    if (parser->is_in_query && !call->distinct) lexer_accept(lexer, "all");
    bool has_more = receiver || parse_special_arguments(parser, call);
    while (has_more && !token_is(lexer->token, ")") &&
           !(token_is(lexer->token, "order") && token_is(lexer_peek(lexer), "by"))) {
        parser_append(parser, call, parse_argument(parser, call));
        has_more = lexer_accept(lexer, ",");
    }
    parse_null_treatment(parser, call);
    if (lexer_accept_words(lexer, "order by")) call->orders = parse_items(parser, ITEM_ORDER);
    parse_null_treatment(parser, call);
    lexer_expect(lexer, ")");
    parse_suffixes(parser, call);
    return unnested_if_rows(parser, call);
}
