// Queries: `with`, `select`, `values`, the set operations, and what orders and limits their rows.
#include "engine/plan/syntax/parse_group.h"

#include <strings.h>

static struct query_syntax *query_node(struct parser *parser, enum query_kind kind) {
    struct query_syntax *query = ARENA_NEW(parser_arena(parser), struct query_syntax, 1);
    *query = (struct query_syntax){.kind = kind, .position = parser->lexer.token.position};
    planner_count_nodes(parser->lexer.planner, 1);
    planner_poll(parser->lexer.planner);
    return query;
}

static void deepen(struct parser *parser, struct query_syntax *query, int inner_depth) {
    query->depth = GREATER(query->depth, inner_depth + 1);
    parser_check_depth(parser, query->depth);
}

static void add_operand(struct parser *parser, struct query_syntax *query,
                        struct query_syntax *operand) {
    ARENA_PUSH(parser_arena(parser), query->operands, query->operand_count) = operand;
    deepen(parser, query, operand->depth);
}

static struct query_syntax *select_all(struct parser *parser, struct query_syntax *query,
                                       struct from_syntax *from) {
    struct syntax *star = parser_node(parser, SYNTAX_STAR, query->position, NULL, NULL);
    star->star = ARENA_NEW(parser_arena(parser), struct star_syntax, 1);
    ARENA_PUSH(parser_arena(parser), query->items.items, query->items.count).syntax = star;
    query->from = from;
    deepen(parser, query, from->depth);
    return query;
}

static void parse_select_list(struct parser *parser, struct query_syntax *query) {
    struct lexer *lexer = &parser->lexer;
    query->is_distinct = lexer_accept(lexer, "distinct");
    if (!query->is_distinct) lexer_accept(lexer, "all");
    if (query->is_distinct && lexer_accept(lexer, "on")) {
        lexer_expect(lexer, "(");
        query->distinct_on = parse_items(parser, ITEM_BARE);
        lexer_expect(lexer, ")");
    }
    if (token_is(lexer->token, "top") && lexer_peek(lexer).kind == TOKEN_NUMBER)
        lexer_refuse(lexer, "\"top\"", "End the query with \"limit n\".");
    query->items = parse_items(parser, ITEM_NAMED_OR_STAR);
}

static void parse_named_windows(struct parser *parser, struct query_syntax *query) {
    struct lexer *lexer = &parser->lexer;
    do {
        struct window_definition definition = {.name = lexer_name(lexer)};
        lexer_expect(lexer, "as");
        definition.window = parse_window(parser);
        parser_check_depth(parser, query->window_count);
        ARENA_PUSH(parser_arena(parser), query->windows, query->window_count) = definition;
    } while (lexer_accept(lexer, ","));
}

// As in DuckDB, it samples what `from` gives, wherever it is written.
static void parse_using_sample(struct parser *parser, struct query_syntax *query) {
    if (query->from && lexer_accept_words(&parser->lexer, "using sample"))
        query->from = parse_sample(parser, query->from);
}

static struct query_syntax *parse_select(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct query_syntax *query = query_node(parser, QUERY_SELECT);
    int first_window = parser->window_count, unnamed_outside = parser->unnamed_count;
    parser->unnamed_count = 0;
    if (lexer_accept(lexer, "from")) query->from = parse_from(parser);
    if (lexer_accept(lexer, "select"))
        parse_select_list(parser, query);
    else if (query->from)
        select_all(parser, query, query->from);
    else
        lexer_fail(lexer, "a query, such as \"select ...\"");
    if (token_is(lexer->token, "into"))
        lexer_refuse(lexer, "\"select into\"", "Write \"create table name as select ...\".");
    if (!query->from && lexer_accept(lexer, "from")) query->from = parse_from(parser);
    parse_using_sample(parser, query);
    if (lexer_accept(lexer, "where")) query->where = parse_any(parser);
    if (lexer_accept_words(lexer, "group by")) parse_group_by(parser, query);
    if (lexer_accept(lexer, "having")) query->having = parse_any(parser);
    if (lexer_accept(lexer, "window")) parse_named_windows(parser, query);
    if (lexer_accept(lexer, "qualify")) query->qualify = parse_any(parser);
    parse_using_sample(parser, query);
    parser_resolve_windows(parser, first_window, query->windows, query->window_count);
    if (query->from) deepen(parser, query, query->from->depth);
    parser->unnamed_count = unnamed_outside;
    return query;
}

static struct query_syntax *parse_values(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct query_syntax *query = query_node(parser, QUERY_VALUES);
    lexer_advance(lexer);
    do {
        struct syntax *row = parser_node(parser, SYNTAX_CALL, lexer->token.position, "row", NULL);
        lexer_expect(lexer, "(");
        if (token_is(lexer->token, ")")) lexer_fail(lexer, "a value");
        parse_list(parser, row, ")");
        planner_poll(lexer->planner);
        ARENA_PUSH(parser_arena(parser), query->items.items, query->items.count).syntax = row;
    } while (lexer_accept(lexer, ",") && token_is(lexer->token, "("));
    return query;
}

static bool has_own_clauses(const struct query_syntax *query) {
    return query->with_count || query->orders.count || query->limit || query->offset;
}

static struct query_syntax *parse_term(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    if (token_is(lexer->token, "values")) return parse_values(parser);
    if (token_is_among(lexer->token, "select from ")) return parse_select(parser);
    struct query_syntax *query = query_node(parser, QUERY_SELECT);
    if (token_is_among(lexer->token, "pivot unpivot pivot_wider pivot_longer "))
        return select_all(parser, query, parse_pivot(parser, NULL));
    if (lexer_accept(lexer, "table")) return select_all(parser, query, parse_from_item(parser));
    if (token_is_among(lexer->token, "describe desc summarize show ")) {
        struct query_syntax *listing = parse_show(parser, query);
        if (listing) add_operand(parser, query, listing);
        if (listing) return query;
        lexer_accept(lexer, "table");
        struct query_syntax *described = query_node(parser, QUERY_SELECT);
        add_operand(parser, query,
                    parser_sees_query(parser)
                        ? parse_query(parser)
                        : select_all(parser, described, parse_from_item(parser)));
        return query;
    }
    if (!lexer_accept(lexer, "(")) lexer_fail(lexer, "a query, such as \"select ...\"");
    struct query_syntax *inner = parse_query(parser);
    lexer_expect(lexer, ")");
    if (inner->kind == QUERY_SELECT && !has_own_clauses(inner)) return inner;
    query->kind = QUERY_NESTED;
    add_operand(parser, query, inner);
    return query;
}

// `intersect` binds more tightly than the others. A run of one operation is one node.
static struct query_syntax *parse_set_operations(struct parser *parser, bool is_tight) {
    struct lexer *lexer = &parser->lexer;
    struct query_syntax *left = is_tight ? parse_term(parser) : parse_set_operations(parser, true);
    while (token_is_among(lexer->token, is_tight ? "intersect " : "union except ")) {
        struct query_syntax *next =
            query_node(parser, is_tight                          ? QUERY_INTERSECT
                               : token_is(lexer->token, "union") ? QUERY_UNION
                                                                 : QUERY_EXCEPT);
        lexer_advance(lexer);
        next->is_all = lexer_accept(lexer, "all");
        if (!next->is_all) lexer_accept(lexer, "distinct");
        next->is_by_name = next->kind == QUERY_UNION && lexer_accept_words(lexer, "by name");
        if (left->kind != next->kind || left->is_all != next->is_all ||
            left->is_by_name != next->is_by_name) {
            add_operand(parser, next, left);
            left = next;
        }
        add_operand(parser, left,
                    is_tight ? parse_term(parser) : parse_set_operations(parser, true));
    }
    return left;
}

static void accept_rows(struct lexer *lexer) {
    if (token_is_among(lexer->token, "row rows ")) lexer_advance(lexer);
}

// After "fetch": first [n] rows only, or with ties
static void parse_fetch(struct parser *parser, struct query_syntax *query) {
    struct lexer *lexer = &parser->lexer;
    if (!lexer_accept(lexer, "next")) lexer_expect(lexer, "first");
    query->limit = token_is_among(lexer->token, "row rows ") ? parser_number(parser, "1")
                                                             : parse_operand(parser);
    accept_rows(lexer);
    query->keeps_ties = query->orders.count && lexer_accept_words(lexer, "with ties");
    if (!query->keeps_ties && !lexer_accept(lexer, "only"))
        lexer_fail(lexer, "\"only\", or after \"order by\" also \"with ties\",");
}

static void parse_modifiers(struct parser *parser, struct query_syntax *query) {
    struct lexer *lexer = &parser->lexer;
    int first_window = parser->window_count;
    if (lexer_accept_words(lexer, "order by")) {
        query->orders_by_all = token_is(lexer->token, "all");
        query->orders = parse_items(parser, ITEM_ORDER);
        parser_resolve_windows(parser, first_window, query->windows, query->window_count);
    }
    for (;;) {
        if (!query->limit && lexer_accept(lexer, "limit")) {
            query->limit =
                token_is(lexer->token, "all") ? parse_leaf(parser, SYNTAX_NULL) : parse_any(parser);
            query->is_percent = lexer_accept(lexer, "%") || lexer_accept(lexer, "percent");
            if (token_is(lexer->token, ","))
                lexer_refuse(lexer, "\"limit m, n\"", "Write \"limit n offset m\".");
        } else if (!query->limit && lexer_accept(lexer, "fetch")) {
            parse_fetch(parser, query);
        } else if (!query->offset && lexer_accept(lexer, "offset")) {
            query->offset = parse_any(parser);
            accept_rows(lexer);
        } else if (lexer_accept_words(lexer, "for update") ||
                   lexer_accept_words(lexer, "for share")) {
            lexer_refuse(lexer, "Locking rows", "A query reads one version of each table.");
        } else {
            return;
        }
    }
}

static struct with_syntax parse_with_entry(struct parser *parser, bool is_recursive) {
    struct lexer *lexer = &parser->lexer;
    struct with_syntax entry = {.position = lexer->token.position};
    int first_table = parser->tables.count;
    entry.name = lexer_name(lexer);
    if (token_is(lexer->token, "(")) entry.columns = parse_names(parser);
    if (lexer_accept_words(lexer, "using key")) entry.keys = parse_names(parser);
    lexer_expect(lexer, "as");
    if (!lexer_accept(lexer, "materialized")) lexer_accept_words(lexer, "not materialized");
    entry.query = parse_subquery(parser, SYNTAX_SCALAR, NULL)->query;
    while (entry.query->kind == QUERY_NESTED && !has_own_clauses(entry.query))
        entry.query = entry.query->operands[0];
    const char *recurring = arena_print(parser_arena(parser), "recurring.%s", entry.name);
    for (int i = first_table; is_recursive && i < parser->tables.count; i++)
        entry.is_recursive |= strcasecmp(parser->tables.items[i], entry.name) == 0 ||
                              strcasecmp(parser->tables.items[i], recurring) == 0;
    return entry;
}

struct query_syntax *parse_query(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    bool was_in_query = parser->is_in_query;
    parser->is_in_query = true;
    parser_enter(parser);
    struct with_syntax *with = NULL;
    int with_count = 0;
    bool has_more = lexer_accept(lexer, "with"),
         is_recursive = has_more && lexer_accept(lexer, "recursive");
    for (; has_more; has_more = lexer_accept(lexer, ",") && parser_sees_name(parser)) {
        struct with_syntax entry = parse_with_entry(parser, is_recursive);
        ARENA_PUSH(parser_arena(parser), with, with_count) = entry;
    }
    struct query_syntax *query = parse_set_operations(parser, false);
    query->with = with;
    query->with_count = with_count;
    parse_modifiers(parser, query);
    parser_leave(parser);
    parser->is_in_query = was_in_query;
    return query;
}

// In `((select 1) + 2)` the outer bracket holds an expression, and in `((select 1) union ...)` a
// query: what follows each inner bracket tells.
bool parser_sees_query(const struct parser *parser) {
    struct lexer ahead = parser->lexer;
    int open = 0;
    while (open <= MOST_EXPRESSION_DEPTH && lexer_accept(&ahead, "(")) open++;
    if (!token_is_among(
            ahead.token,
            "select from with values table pivot unpivot pivot_wider pivot_longer describe desc "
            "summarize show "))
        return false;
    // Outside queries, some of these words are names of columns.
    struct token next = lexer_peek(&ahead);
    if (!token_is_among(ahead.token, "select from ") && !token_is(next, "(") &&
        (token_is(ahead.token, "values") || !token_is_name(next) ||
         token_is_among(next, "and or is in not like ilike between ")))
        return false;
    for (int depth = open; open > 1 && ahead.token.kind != TOKEN_END;) {
        depth += token_is(ahead.token, "(") - token_is(ahead.token, ")");
        lexer_advance(&ahead);
        if (depth == open - 1 && !token_is(ahead.token, ")") &&
            !token_is_among(ahead.token, "union intersect except order limit offset fetch "))
            return false;
        open = LESSER(open, depth);
    }
    return true;
}

struct syntax *parse_subquery(struct parser *parser, enum syntax_kind kind,
                              struct syntax *argument) {
    struct syntax *node = parser_node(parser, kind, parser->lexer.token.position, NULL, argument);
    lexer_expect(&parser->lexer, "(");
    node->query = parse_query(parser);
    lexer_expect(&parser->lexer, ")");
    node->depth = GREATER(node->depth, node->query->depth + 1);
    return node;
}

struct query_syntax *syntax_parse_query(struct planner *planner, const json_t *string) {
    struct parser parser = {
        .lexer = lexer_open(planner, json_string_value(string), json_string_length(string))};
    struct lexer *lexer = &parser.lexer;
    if (token_is_among(lexer->token, "create drop insert update delete alter explain "))
        lexer_refuse(lexer, "A statement in a plan",
                     "A plan holds one query; send this to POST /sql.");
    struct query_syntax *query = parse_query(&parser);
    bool has_ended = false;
    while (lexer_accept(lexer, ";")) has_ended = true;
    if (lexer->token.kind == TOKEN_END) return query;
    if (has_ended)
        lexer_refuse(lexer, "A second statement in a plan",
                     "Send several statements to POST /sql.");
    lexer_fail(lexer, "the end of the query");
}
