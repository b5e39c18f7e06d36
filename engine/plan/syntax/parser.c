// Operators, by precedence climbing.
#include "engine/plan/syntax/parser.h"

#include "kernels/text/scanner.h"

#include <string.h>
#include <strings.h>

static const struct infix {
    const char *spelling, *name;
    enum precedence precedence;
} infixes[] = {
    {"+", "+", BINDS_SUM},
    {"-", "-", BINDS_SUM},
    {"*", "*", BINDS_PRODUCT},
    {"/", "/", BINDS_PRODUCT},
    {"//", "//", BINDS_PRODUCT},
    {"%", "%", BINDS_PRODUCT},
    {"^", "pow", BINDS_POWER},
    {"**", "pow", BINDS_POWER},
    {"||", "||", BINDS_CONCATENATION},
    {"&", "&", BINDS_CONCATENATION},
    {"|", "|", BINDS_CONCATENATION},
    {"<<", "<<", BINDS_CONCATENATION},
    {">>", ">>", BINDS_CONCATENATION},
    {"->", "->", BINDS_CONCATENATION},
    {"->>", "->>", BINDS_CONCATENATION},
    {"~", "~", BINDS_CONCATENATION},
    {"!~", "~", BINDS_CONCATENATION},
    {"~~", "LIKE", BINDS_CONCATENATION},
    {"!~~", "LIKE", BINDS_CONCATENATION},
    {"~~*", "ILIKE", BINDS_CONCATENATION},
    {"!~~*", "ILIKE", BINDS_CONCATENATION},
    {"~~~", "glob", BINDS_CONCATENATION},
    {"^@", "starts_with", BINDS_CONCATENATION},
    {"&&", "list_has_any", BINDS_CONCATENATION},
    {"@>", "list_has_all", BINDS_CONCATENATION},
    {"<@", "list_has_all", BINDS_CONCATENATION},
    {"<->", "list_distance", BINDS_CONCATENATION},
    {"<=>", "list_cosine_distance", BINDS_CONCATENATION},
    {"=", "=", BINDS_COMPARISON},
    {"==", "=", BINDS_COMPARISON},
    {"<>", "<>", BINDS_COMPARISON},
    {"!=", "<>", BINDS_COMPARISON},
    {"<", "<", BINDS_COMPARISON},
    {"<=", "<=", BINDS_COMPARISON},
    {">", ">", BINDS_COMPARISON},
    {">=", ">=", BINDS_COMPARISON},
    {"and", "AND", BINDS_AND},
    {"or", "OR", BINDS_OR},
    {"is", NULL, BINDS_IS},
    {"isnull", NULL, BINDS_IS},
    {"notnull", NULL, BINDS_IS},
    {"not", NULL, BINDS_PATTERN},
    {"between", NULL, BINDS_PATTERN},
    {"in", NULL, BINDS_PATTERN},
    {"like", NULL, BINDS_PATTERN},
    {"ilike", NULL, BINDS_PATTERN},
    {"similar", NULL, BINDS_PATTERN},
    {"glob", NULL, BINDS_PATTERN},
    {"at", NULL, BINDS_ZONE},
    {"collate", NULL, BINDS_ZONE},
};

void parser_check_depth(struct parser *parser, int depth) {
    if (depth <= MOST_EXPRESSION_DEPTH) return;
    parser->lexer.planner->position = parser->lexer.token.position;
    planner_fail(parser->lexer.planner, STATUS_LIMIT_EXCEEDED,
                 "The %s passes the depth limit of 1,000. Name parts of it in %s.",
                 parser->is_in_query ? "query" : "expression",
                 parser->is_in_query ? "\"with\"" : "a derive step");
}

void parser_enter(struct parser *parser) { parser_check_depth(parser, parser->depth++); }

void parser_leave(struct parser *parser) { parser->depth--; }

struct syntax *parse_any(struct parser *parser) {
    return parse_expression(parser, BINDS_OR);
}

struct syntax *parser_node(struct parser *parser, enum syntax_kind kind, int position,
                           const char *name, struct syntax *first) {
    struct planner *planner = parser->lexer.planner;
    planner_count_nodes(planner, 1);
    struct syntax *node = ARENA_NEW(planner->arena, struct syntax, 1);
    *node = (struct syntax){.kind = kind, .position = position, .name = name};
    if (first) parser_append(parser, node, first);
    return node;
}

void parser_append(struct parser *parser, struct syntax *node, struct syntax *argument) {
    ARENA_PUSH(parser->lexer.planner->arena, node->arguments, node->count) = argument;
    node->depth = GREATER(node->depth, argument->depth + 1);
    parser_check_depth(parser, node->depth);
}

struct syntax *parser_span(const struct parser *parser, struct syntax *node, const char *start) {
    node->start = start;
    node->stop = parser->lexer.taken;
    return node;
}

void parse_list(struct parser *parser, struct syntax *node, const char *close) {
    while (!token_is(parser->lexer.token, close)) {
        parser_append(parser, node, parse_expression(parser, BINDS_OR));
        if (!lexer_accept(&parser->lexer, ",")) break;
    }
    lexer_expect(&parser->lexer, close);
}

static struct syntax *negated_if(struct parser *parser, bool is_negated, struct syntax *test) {
    return is_negated ? parser_node(parser, SYNTAX_CALL, test->position, "NOT", test) : test;
}

bool parser_ignores_case(const struct syntax *syntax) {
    return syntax->kind == SYNTAX_CALL && strcmp(syntax->name, "NOCASE") == 0;
}

// If one side of a comparison has `collate nocase`, all of its sides are put in lower case.
static void collate(struct parser *parser, struct syntax *test) {
    bool ignores_case = false;
    for (int i = 0; i < test->count; i++) ignores_case |= parser_ignores_case(test->arguments[i]);
    for (int i = 0; ignores_case && i < test->count; i++) {
        struct syntax **side = &test->arguments[i];
        if (parser_ignores_case(*side))
            (*side)->name = "lower";
        else
            *side = parser_node(parser, SYNTAX_CALL, (*side)->position, "lower", *side);
    }
    test->depth += ignores_case;
}

static struct syntax *parse_is(struct parser *parser, struct syntax *left) {
    struct lexer *lexer = &parser->lexer;
    struct syntax *test = parser_node(parser, SYNTAX_CALL, lexer->token.position, "IS NULL", left);
    if (lexer_accept(lexer, "isnull")) return test;
    if (lexer_accept(lexer, "notnull")) return negated_if(parser, true, test);
    lexer_advance(lexer);
    bool is_negated = lexer_accept(lexer, "not");
    if (lexer_accept(lexer, "true")) {
        test->name = "IS TRUE";
    } else if (lexer_accept(lexer, "false")) {
        test->name = "IS FALSE";
    } else if (lexer_accept(lexer, "distinct")) {
        lexer_expect(lexer, "from");
        test->name = "IS NOT DISTINCT FROM";
        parser_append(parser, test, parse_expression(parser, BINDS_COMPARISON));
        is_negated = !is_negated;
    } else if (!lexer_accept(lexer, "null") && !lexer_accept(lexer, "unknown")) {
        lexer_fail(lexer, "null, true, false or \"distinct from\"");
    }
    return negated_if(parser, is_negated, test);
}

static struct syntax *parse_any_row(struct parser *parser, const char *comparison,
                                    struct syntax *left) {
    struct syntax *test = parse_subquery(parser, SYNTAX_ANY, left);
    test->name = comparison;
    return test;
}

static const char *opposite(const char *comparison) {
    static const char *const pairs[] = {"=", "<>", "<", ">=", ">", "<="};
    size_t i = 0;
    while (strcmp(pairs[i], comparison) != 0) i++;
    return pairs[i ^ 1];
}

// `x < all (...)` is `not x >= any (...)`. A list in the brackets stands for its elements.
static struct syntax *parse_quantified(struct parser *parser, const char *comparison,
                                       struct syntax *left) {
    struct lexer *lexer = &parser->lexer;
    bool is_all = token_is(lexer->token, "all");
    if (is_all) comparison = opposite(comparison);
    lexer_advance(lexer);
    if (parser_sees_query(parser))
        return negated_if(parser, is_all, parse_any_row(parser, comparison, left));
    struct syntax *test =
        parser_node(parser, SYNTAX_ANY_ELEMENT, lexer->token.position, comparison, left);
    parser_append(parser, test, parse_operand(parser));
    return negated_if(parser, is_all, test);
}

static struct syntax *parse_zone(struct parser *parser, struct syntax *moment) {
    struct lexer *lexer = &parser->lexer;
    int position = lexer->token.position;
    if (lexer_accept(lexer, "collate")) {
        struct lexer before = *lexer;
        const char *name = lexer_name(lexer);
        if (strcasecmp(name, "c") == 0 || strcasecmp(name, "posix") == 0 ||
            strcasecmp(name, "binary") == 0)
            return moment;
        if (strcasecmp(name, "nocase") == 0)
            return parser_node(parser, SYNTAX_CALL, position, "NOCASE", moment);
        lexer_refuse(&before, "A \"collate\" other than \"C\" or \"nocase\"",
                     "Strings compare by their bytes; use lower() to ignore case.");
    }
    if (!lexer_accept_words(lexer, "at time zone")) lexer_fail(lexer, "\"at time zone\"");
    struct syntax *call = parser_node(parser, SYNTAX_CALL, position, "timezone",
                                      parse_expression(parser, BINDS_SIGN));
    parser_append(parser, call, moment);
    return call;
}

struct syntax *parse_pattern(struct parser *parser, struct syntax *left) {
    struct lexer *lexer = &parser->lexer;
    struct syntax *test = parser_node(parser, SYNTAX_CALL, lexer->token.position, NULL, left);
    bool is_negated = lexer_accept(lexer, "not");
    if (lexer_accept(lexer, "between")) {
        test->name = "BETWEEN";
        if (token_is(lexer->token, "symmetric"))
            lexer_refuse(lexer, "\"between symmetric\"", "Use least and greatest for its ends.");
        parser_append(parser, test, parse_expression(parser, BINDS_CONCATENATION));
        lexer_expect(lexer, "and");
        parser_append(parser, test, parse_expression(parser, BINDS_CONCATENATION));
    } else if (lexer_accept(lexer, "in")) {
        if (token_is(lexer->token, "(") && parser_sees_query(parser))
            return negated_if(parser, is_negated, parse_any_row(parser, "=", left));
        bool is_spelt_out = lexer_accept(lexer, "(");
        test->name = is_spelt_out ? "IN" : "IN LIST";
        if (is_spelt_out && token_is(lexer->token, ")")) lexer_fail(lexer, "a value");
        if (is_spelt_out) parse_list(parser, test, ")");
        if (!is_spelt_out) parser_append(parser, test, parse_operand(parser));
    } else if (token_is(lexer->token, "like") || token_is(lexer->token, "ilike")) {
        test->name = token_is(lexer->token, "like") ? "LIKE" : "ILIKE";
        lexer_advance(lexer);
        parser_append(parser, test, parse_expression(parser, BINDS_CONCATENATION));
        if (lexer_accept(lexer, "escape"))
            parser_append(parser, test, parse_expression(parser, BINDS_CONCATENATION));
    } else if (token_is(lexer->token, "glob") || token_is(lexer->token, "similar")) {
        test->name = token_is(lexer->token, "glob") ? "glob" : "regexp_full_match";
        if (!lexer_accept(lexer, "glob") && !lexer_accept_words(lexer, "similar to"))
            lexer_fail(lexer, "\"similar to\"");
        parser_append(parser, test, parse_expression(parser, BINDS_CONCATENATION));
    } else if (lexer_accept(lexer, "null")) {
        test->name = "IS NULL";
    } else {
        lexer_fail(lexer, "between, in, like or ilike");
    }
    if (strcmp(test->name, "BETWEEN") == 0 || strcmp(test->name, "IN") == 0 ||
        (strcmp(test->name, "LIKE") == 0 && test->count == 2))
        collate(parser, test);
    return negated_if(parser, is_negated, test);
}

static struct syntax *parse_operators(struct parser *parser, enum precedence least,
                                      bool ends_at_in);

static struct syntax *parse_infix(struct parser *parser, struct syntax *left,
                                  const struct infix *infix, bool ends_at_in) {
    struct lexer *lexer = &parser->lexer, ahead = *lexer;
    lexer_advance(&ahead);
    if (infix->precedence == BINDS_COMPARISON && token_is_among(ahead.token, "any some all ") &&
        token_is(lexer_peek(&ahead), "(")) {
        *lexer = ahead;
        return parse_quantified(parser, infix->name, left);
    }
    struct syntax *call =
        parser_node(parser, SYNTAX_CALL, lexer->token.position, infix->name, left);
    // A run of `and` or of `or` is one node, so that its length is no depth.
    do {
        lexer_advance(lexer);
        parser_append(parser, call, parse_operators(parser, infix->precedence + 1, ends_at_in));
    } while (infix->precedence <= BINDS_AND && token_is(lexer->token, infix->spelling));
    if (infix->precedence == BINDS_COMPARISON) collate(parser, call);
    if (strcmp(infix->spelling, "<@") == 0) {
        call->arguments[0] = call->arguments[1];
        call->arguments[1] = left;
    }
    return negated_if(parser, strncmp(infix->spelling, "!~", 2) == 0, call);
}

static struct syntax *parse_prefixed(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    int position = lexer->token.position;
    if (lexer_accept(lexer, "not"))
        return parser_node(parser, SYNTAX_CALL, position, "NOT",
                           parse_expression(parser, BINDS_NOT));
    if (token_is(lexer->token, "~") || token_is(lexer->token, "@")) {
        const char *name = token_is(lexer->token, "~") ? "~" : "abs";
        lexer_advance(lexer);
        parser_enter(parser);
        struct syntax *operand = parse_expression(parser, BINDS_SUM);
        parser_leave(parser);
        return parser_node(parser, SYNTAX_CALL, position, name, operand);
    }
    bool is_minus = lexer_accept(lexer, "-");
    if (!is_minus && !lexer_accept(lexer, "+")) return parse_operand(parser);

    struct syntax *operand = parse_expression(parser, BINDS_SIGN);
    if (is_minus && operand->kind == SYNTAX_NUMBER && operand->text.data[0] != '-') {
        const char *text = arena_print(lexer->planner->arena, "-%s", operand->text.data);
        operand->text = str_of((const u8 *)text, operand->text.length + 1);
        operand->position = position;
        return operand;
    }
    return parser_node(parser, SYNTAX_CALL, position, is_minus ? "-" : "+", operand);
}

static const struct infix *next_infix(const struct parser *parser) {
    struct token token = parser->lexer.token;
    if (token.kind == TOKEN_END || *token.start == ',' || *token.start == ')') return NULL;
    // In `limit 10%`, nothing comes after the sign.
    struct token next =
        parser->is_in_query && token_is(token, "%") ? lexer_peek(&parser->lexer) : token;
    if (next.kind == TOKEN_END || token_is(next, ")") || token_is(next, ";") ||
        token_is(next, "offset"))
        return NULL;
    u32 first = ascii_lower((u8)*token.start);
    for (size_t i = 0; i < COUNT_OF(infixes); i++)
        if ((u8)infixes[i].spelling[0] == first && token_is(token, infixes[i].spelling))
            return &infixes[i];
    return NULL;
}

// With `ends_at_in`, the word `in` after an operand is no operator.
static struct syntax *parse_operators(struct parser *parser, enum precedence least,
                                      bool ends_at_in) {
    // An operator's right side is a level down only if it nests further, which its node counts.
    int level = least == BINDS_OR || least == BINDS_NOT || least == BINDS_SIGN;
    parser_check_depth(parser, parser->depth);
    parser->depth += level;
    const char *start = parser->lexer.token.start;
    struct syntax *left = parser_span(parser, parse_prefixed(parser), start);
    bool compared = false;
    for (const struct infix *infix; (infix = next_infix(parser)) && infix->precedence >= least;) {
        if (ends_at_in && token_is(parser->lexer.token, "in")) break;
        if (compared && infix->precedence == BINDS_COMPARISON)
            lexer_fail(&parser->lexer, "\"and\" or \"or\" between two comparisons (conditions are "
                                       "joined with the words and, or and not)");
        compared = infix->precedence == BINDS_COMPARISON;
        if (infix->name)
            left = parse_infix(parser, left, infix, ends_at_in);
        else if (infix->precedence == BINDS_ZONE)
            left = parse_zone(parser, left);
        else
            left = (infix->precedence == BINDS_IS ? parse_is : parse_pattern)(parser, left);
        parser_span(parser, left, start);
    }
    parser->depth -= level;
    return left;
}

struct syntax *parse_expression(struct parser *parser, enum precedence least) {
    return parse_operators(parser, least, false);
}

struct syntax *parse_before_in(struct parser *parser) {
    return parse_operators(parser, BINDS_IS, true);
}
