// What a query reads: tables, subqueries, functions, their samples and their joins.
#include "engine/plan/syntax/parser.h"

#include <strings.h>

struct from_syntax *parser_from_node(struct parser *parser, enum from_kind kind,
                                     struct from_syntax *left) {
    struct from_syntax *node = ARENA_NEW(parser_arena(parser), struct from_syntax, 1);
    *node = (struct from_syntax){.kind = kind,
                                 .position = parser->lexer.token.position,
                                 .depth = left ? left->depth + 1 : 0,
                                 .left = left};
    planner_count_nodes(parser->lexer.planner, 1);
    parser_check_depth(parser, node->depth);
    return node;
}

const char *parse_table_name(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    if (lexer->token.kind == TOKEN_STRING)
        lexer_refuse(lexer, "Reading a file by its path",
                     "Upload the file or put it in --data, and name its table.");
    if (!parser_sees_name(parser)) lexer_fail(lexer, "the name of a table");
    const char *first = lexer_name(lexer);
    if (!lexer_accept(lexer, ".")) return first;
    const char *name = lexer_name(lexer);
    if (strcasecmp(first, DATABASE_NAME) == 0 && lexer_accept(lexer, ".")) {
        first = name;
        name = lexer_name(lexer);
    }
    if (token_is(lexer->token, "."))
        lexer_refuse(lexer, "Another database",
                     "A server has one, named \"" DATABASE_NAME "\": write schema.table.");
    return strcasecmp(first, "main") == 0 ? name
                                          : arena_print(parser_arena(parser), "%s.%s", first, name);
}

struct from_syntax *parse_sample(struct parser *parser, struct from_syntax *input) {
    static const char methods[] = "reservoir bernoulli system ";
    struct lexer *lexer = &parser->lexer;
    struct from_syntax *sample = parser_from_node(parser, FROM_SAMPLE, input);
    if (token_is_among(lexer->token, methods)) lexer_advance(lexer);
    bool has_brackets = lexer_accept(lexer, "(");
    if (lexer->token.kind != TOKEN_NUMBER) lexer_fail(lexer, "the size of the sample");
    sample->size = parse_leaf(parser, SYNTAX_NUMBER);
    sample->is_percent = lexer_accept(lexer, "%") || lexer_accept(lexer, "percent");
    if (!sample->is_percent) lexer_accept(lexer, "rows");
    if (has_brackets) lexer_expect(lexer, ")");
    if (!has_brackets && lexer_accept(lexer, "(")) {
        if (!token_is_among(lexer->token, methods))
            lexer_fail(lexer, "reservoir, bernoulli or system");
        lexer_advance(lexer);
        if (lexer_accept(lexer, ",")) sample->seed = parse_operand(parser);
        lexer_expect(lexer, ")");
    }
    if (lexer_accept(lexer, "repeatable")) sample->seed = parse_operand(parser);
    return sample;
}

static struct from_syntax *parse_table(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct from_syntax *node = parser_from_node(parser, FROM_TABLE, NULL);
    lexer_accept(lexer, "lateral");
    parser_skip_function_schema(parser);
    if (token_is(lexer->token, "(") || token_is(lexer->token, "values")) {
        bool is_query = parser_sees_query(parser), has_brackets = lexer_accept(lexer, "(");
        if (is_query) {
            node->kind = FROM_QUERY;
            node->query = parse_query(parser);
            node->depth = node->query->depth + 1;
        } else {
            node = parse_from(parser);
        }
        if (has_brackets) lexer_expect(lexer, ")");
    } else if (lexer->token.kind == TOKEN_WORD && token_is(lexer_peek(lexer), "(")) {
        node->kind = FROM_FUNCTION;
        node->call = parse_call(parser, NULL);
        node->with_ordinality = lexer_accept_words(lexer, "with ordinality");
    } else {
        node->is_stored = token_is(lexer_peek(lexer), ".");
        node->name = parse_table_name(parser);
        node->is_stored &= !strchr(node->name, '.');
        if (!node->is_stored)
            ARENA_PUSH(parser_arena(parser), parser->tables.items, parser->tables.count) =
                node->name;
    }
    return node;
}

static struct from_syntax *parse_aliased(struct parser *parser, struct from_syntax *input,
                                         const char *name) {
    if (!name && !(name = parse_alias(parser))) return input;
    struct from_syntax *alias = parser_from_node(parser, FROM_ALIAS, input);
    alias->name = name;
    if (token_is(parser->lexer.token, "(")) alias->columns = parse_names(parser);
    return alias;
}

static struct from_syntax *parse_pivots(struct parser *parser, struct from_syntax *rows) {
    while (token_is_among(parser->lexer.token, "pivot unpivot "))
        rows = parse_aliased(parser, parse_pivot(parser, rows), NULL);
    return rows;
}

struct from_syntax *parse_from_item(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    const char *prefix = NULL;
    if (token_is_name(lexer->token) && token_is(lexer_peek(lexer), ":")) {
        prefix = lexer_name(lexer);
        lexer_advance(lexer);
    }
    parser_enter(parser);
    struct from_syntax *item = parse_aliased(parser, parse_table(parser), prefix);
    if (item->kind == FROM_QUERY && !item->name && parser->unnamed_count++)
        item->name = arena_print(parser_arena(parser), "unnamed_subquery%d", parser->unnamed_count);
    if (item->kind == FROM_QUERY && !item->name) item->name = "unnamed_subquery";
    if (lexer_accept(lexer, "tablesample")) item = parse_sample(parser, item);
    item = parse_pivots(parser, item);
    parser_leave(parser);
    return item;
}

// Takes the words up to `join`, and returns whether a condition must follow.
static bool parse_join_words(struct lexer *lexer, struct from_syntax *join) {
    static const char *const words[] = {[WORD_INNER] = "inner",
                                        [WORD_LEFT] = "left",
                                        [WORD_RIGHT] = "right",
                                        [WORD_FULL] = "full",
                                        [WORD_SEMI] = "semi",
                                        [WORD_ANTI] = "anti",
                                        [WORD_POSITIONAL] = "positional"};
    bool is_cross = lexer_accept(lexer, "cross");
    join->is_natural = !is_cross && lexer_accept(lexer, "natural");
    join->is_asof = !is_cross && lexer_accept(lexer, "asof");
    for (size_t word = 0; !is_cross && word < COUNT_OF(words); word++) {
        if (!lexer_accept(lexer, words[word])) continue;
        join->join = word;
        if (word == WORD_LEFT || word == WORD_RIGHT || word == WORD_FULL)
            lexer_accept(lexer, "outer");
        break;
    }
    lexer_expect(lexer, "join");
    return !is_cross && !join->is_natural && join->join != WORD_POSITIONAL;
}

static void set_right(struct parser *parser, struct from_syntax *join, struct from_syntax *right) {
    join->right = right;
    join->depth = GREATER(join->depth, right->depth + 1);
    parser_check_depth(parser, join->depth);
}

static struct from_syntax *parse_joins(struct parser *parser, struct from_syntax *left) {
    struct lexer *lexer = &parser->lexer;
    while (token_is_among(lexer->token,
                          "join inner left right full cross natural semi anti asof positional ")) {
        struct from_syntax *join = left = parser_from_node(parser, FROM_JOIN, left);
        bool has_condition = parse_join_words(lexer, join);
        struct from_syntax *right = parse_from_item(parser);
        // In `a join b join c on x on y`, the inner join is complete first.
        parser_enter(parser);
        set_right(parser, join, has_condition ? parse_joins(parser, right) : right);
        parser_leave(parser);
        if (!has_condition) continue;
        if (lexer_accept(lexer, "using"))
            join->columns = parse_names(parser);
        else if (lexer_accept(lexer, "on"))
            join->on = parse_any(parser);
        else
            lexer_fail(lexer, "\"on\" or \"using\" (for every pair of rows, write \"cross join\")");
        left = parse_pivots(parser, left);
    }
    return left;
}

struct from_syntax *parse_from(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct from_syntax *from = parse_joins(parser, parse_from_item(parser));
    while (lexer_accept(lexer, ",") &&
           (parser_sees_name(parser) || token_is(lexer->token, "(") ||
            token_is(lexer->token, "lateral") || lexer->token.kind == TOKEN_STRING)) {
        from = parser_from_node(parser, FROM_JOIN, from);
        set_right(parser, from, parse_joins(parser, parse_from_item(parser)));
    }
    return from;
}
