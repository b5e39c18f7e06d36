// `pivot` is a grouping with a filtered aggregate for each value of its keys, and `unpivot` unnests
// a list of the columns.
#include "engine/plan/bind/names.h"
#include "engine/plan/bind/sql/evaluate.h"
#include "engine/plan/bind/sql/query.h"
#include "engine/plan/bind/star.h"
#include "engine/plan/bind/subquery/subquery.h"

#define ITEMS_PUSH(planner, list) ARENA_PUSH((planner)->arena, (list).items, (list).count)

static bool is_row(const struct syntax *syntax) {
    return syntax->kind == SYNTAX_CALL && strcmp(syntax->name, "row") == 0;
}

// A row's values, or else the one that it is.
static struct items parts_of(struct planner *planner, struct syntax *syntax) {
    struct items parts = {0};
    for (int i = 0; i < (is_row(syntax) ? syntax->count : 1); i++)
        ITEMS_PUSH(planner, parts).syntax = is_row(syntax) ? syntax->arguments[i] : syntax;
    return parts;
}

static const char *joined_names(struct planner *planner, const char *first, const char *second) {
    return first && second ? arena_print(planner->arena, "%s_%s", first, second)
           : first         ? first
                           : second;
}

static struct syntax *both(struct planner *planner, struct syntax *first, struct syntax *second) {
    return first && second ? bind_syntax_around(planner, "AND", first, second)
           : first         ? first
                           : second;
}

static struct syntax *as_text(struct planner *planner, struct syntax *value) {
    struct syntax *cast = bind_syntax_around(planner, "varchar", value, NULL);
    cast->kind = SYNTAX_CAST;
    return cast;
}

struct pivot_values {
    const struct surroundings *around;
    const struct from_syntax *from;
    const struct pivot_key *key;
};

// The key's distinct values in the order of their text, or those of its subquery.
static struct named_rows *bind_key_values(struct planner *planner, const void *context) {
    const struct pivot_values *values = context;
    const struct pivot_key *key = values->key;
    struct named_rows *rows = key->query ? bind_query(planner, values->around, key->query)
                                         : bind_from(planner, values->around, values->from->left);
    struct item item = {
        as_text(planner, key->query
                             ? bind_syntax_of(planner, relation_values(planner, rows).items[0])
                             : key->value),
        .name = "value"};
    struct query_syntax query = {QUERY_SELECT,
                                 values->from->position,
                                 .items = {&item, 1},
                                 .is_distinct = !key->query,
                                 .orders = {&item, !key->query},
                                 .orders_by_all = !key->query};
    return bind_select_over(planner, values->around, &query, rows);
}

// For one of the values in `in (...)`: the test for it, and its name. A bare name is a string.
static struct item listed_case(struct planner *planner, const struct surroundings *around,
                               struct syntax *key, struct item listed) {
    struct items keys = parts_of(planner, key), values = parts_of(planner, listed.syntax);
    struct item found = {0};
    planner->position = listed.syntax->position;
    if (keys.count != values.count)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "This has %d values, and the pivot's key has %d.", values.count, keys.count);
    for (int i = 0; i < keys.count; i++) {
        struct syntax *value = values.items[i].syntax;
        const char *name = value->name;
        if (value->kind == SYNTAX_NAME) {
            value = bind_syntax_of(planner, term_string(planner, name));
        } else if (value->kind == SYNTAX_NUMBER || value->kind == SYNTAX_STRING) {
            name = (const char *)value->text.data;
            expr_settle(bind_expr(&(struct binder){.planner = planner}, value));
        } else if (!listed.name) {
            struct exprs text = evaluate_texts(planner, around, value);
            name = text.count ? (const char *)text.items[0]->literal.text.data : "NULL";
        }
        found.syntax =
            both(planner, found.syntax,
                 bind_syntax_around(planner, "IS NOT DISTINCT FROM", keys.items[i].syntax, value));
        found.name = listed.name ? listed.name : joined_names(planner, found.name, name);
    }
    return found;
}

static struct items cases_of(struct planner *planner, const struct surroundings *around,
                             const struct from_syntax *from, const struct pivot_key *key) {
    struct items cases = {0};
    for (int i = 0; i < key->listed.count; i++) {
        struct item listed = listed_case(planner, around, key->value, key->listed.items[i]);
        ITEMS_PUSH(planner, cases) = listed;
    }
    if (cases.count) return cases;
    struct exprs texts =
        evaluate_column(planner, bind_key_values, &(struct pivot_values){around, from, key});
    for (int i = 0; i < texts.count; i++) {
        struct syntax *test = bind_syntax_around(planner, "=", as_text(planner, key->value),
                                                 bind_syntax_of(planner, texts.items[i]));
        ITEMS_PUSH(planner, cases) =
            (struct item){test, .name = (const char *)texts.items[i]->literal.text.data};
    }
    return cases;
}

// Every combination of the keys' values.
static struct items all_cases(struct planner *planner, const struct surroundings *around,
                              const struct from_syntax *from) {
    struct items all = {0};
    ITEMS_PUSH(planner, all).syntax = NULL;
    for (int k = 0; k < from->pivot->key_count; k++) {
        struct items own = cases_of(planner, around, from, &from->pivot->keys[k]), product = {0};
        if ((int64_t)own.count * all.count > MOST_COLUMNS)
            planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                         "The pivot passes the limit of 16,384 columns. List the values that you "
                         "need with \"in\".");
        for (int i = 0; i < all.count * own.count; i++) {
            struct item first = all.items[i / own.count], second = own.items[i % own.count];
            struct item combined = {both(planner, first.syntax, second.syntax),
                                    .name = joined_names(planner, first.name, second.name)};
            ITEMS_PUSH(planner, product) = combined;
        }
        all = product;
    }
    return all;
}

// A copy in which each aggregate sees only the rows that pass `test`.
static struct syntax *with_filter(struct planner *planner, const struct syntax *syntax,
                                  struct syntax *test) {
    planner_count_nodes(planner, 1);
    struct syntax *copy = arena_copy(planner->arena, syntax, sizeof *syntax);
    if (syntax->kind == SYNTAX_CALL && call_is_aggregate(syntax)) {
        copy->filter = both(planner, test, syntax->filter);
        return copy;
    }
    copy->arguments = ARENA_NEW(planner->arena, struct syntax *, syntax->count);
    for (int i = 0; i < syntax->count; i++)
        copy->arguments[i] = with_filter(planner, syntax->arguments[i], test);
    return copy;
}

// A copy of the rows' names, in which use_up can hide some while expressions still see all.
static struct scope *unused_columns(struct planner *planner, const struct named_rows *rows) {
    struct named_rows *copy = relation_of(planner, NULL);
    relation_append(planner, copy, &rows->scope);
    return &copy->scope;
}

// Hides the columns that the expression names.
static void use_up(const struct binder *binder, const struct scope *unused,
                   const struct syntax *syntax) {
    struct named *entry = bind_find_column(binder->planner, unused, syntax);
    if (syntax->kind == SYNTAX_BOUND || syntax->kind == SYNTAX_PLACE) {
        struct column_set read = term_reads(binder->planner, bind_expr(binder, syntax));
        for (int i = 0; i < unused->count; i++)
            unused->entries[i]->is_hidden |= column_set_has(read, unused->entries[i]->column);
    }
    if (entry) entry->is_hidden = true;
    for (int i = 0; !entry && i < syntax->count; i++) use_up(binder, unused, syntax->arguments[i]);
    for (int i = 0; i < syntax->orders.count; i++)
        use_up(binder, unused, syntax->orders.items[i].syntax);
    if (syntax->filter) use_up(binder, unused, syntax->filter);
}

static struct items visible_columns(struct planner *planner, const struct scope *scope) {
    struct items columns = {0};
    for (int i = 0; i < scope->count; i++)
        if (!scope->entries[i]->is_hidden)
            ITEMS_PUSH(planner, columns) = (struct item){
                bind_syntax_of(planner, term_column(planner, scope->entries[i]->column)),
                .name = scope->entries[i]->name};
    return columns;
}

struct named_rows *bind_pivot(struct planner *planner, const struct surroundings *around,
                              const struct from_syntax *from) {
    const struct pivot_syntax *pivot = from->pivot;
    struct items cases = all_cases(planner, around, from);
    struct named_rows *rows = bind_from(planner, around, from->left);
    struct binder binder = surroundings_binder(planner, around, &rows->scope);
    struct items aggregates = star_expand_all(&binder, pivot->aggregates);
    if (!aggregates.count)
        ITEMS_PUSH(planner, aggregates).syntax = bind_syntax_call(planner, "count", NULL, 0);
    struct scope *unused = unused_columns(planner, rows);
    for (int i = 0; i < aggregates.count; i++) use_up(&binder, unused, aggregates.items[i].syntax);
    for (int i = 0; i < pivot->key_count; i++) use_up(&binder, unused, pivot->keys[i].value);
    struct query_syntax query = {QUERY_SELECT, from->position, .has_groups = true,
                                 .groups = pivot->has_groups ? pivot->groups
                                                             : visible_columns(planner, unused)};
    for (int i = 0; i < query.groups.count; i++)
        ITEMS_PUSH(planner, query.items) = query.groups.items[i];
    for (int64_t i = 0; i < (int64_t)cases.count * aggregates.count; i++) {
        struct item test = cases.items[i / aggregates.count],
                    aggregate = aggregates.items[i % aggregates.count];
        bool is_named = aggregate.name || aggregates.count > 1 || !test.name;
        struct item item = {
            with_filter(planner, aggregate.syntax, test.syntax),
            .name = joined_names(planner, test.name,
                                 is_named ? bind_result_name(&binder, aggregate) : NULL)};
        ITEMS_PUSH(planner, query.items) = item;
    }
    return bind_select_over(planner, around, &query, rows);
}

// A column's name, or that of the first one in an expression.
static const char *first_name(const struct binder *binder, struct syntax *syntax) {
    if (bind_path(binder->planner, syntax))
        return bind_result_name(binder, (struct item){.syntax = syntax});
    for (int i = 0; syntax->kind == SYNTAX_PLACE && i < binder->scope->count; i++)
        if (binder->scope->entries[i]->column == bind_expr(binder, syntax)->column)
            return binder->scope->entries[i]->name;
    const char *name = NULL;
    for (int i = 0; !name && i < syntax->count; i++)
        name = first_name(binder, syntax->arguments[i]);
    return name;
}

// lists[0] receives the name of the row that `item` becomes, and the others its values.
static void add_unpivoted(const struct binder *binder, const struct scope *unused, struct item item,
                          struct exprs *lists, int value_count) {
    struct planner *planner = binder->planner;
    struct items parts = parts_of(planner, item.syntax);
    const char *name = NULL;
    planner->position = item.syntax->position;
    if (parts.count != value_count)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "This has %d columns, and the unpivot names %d values.", parts.count,
                     value_count);
    for (int i = 0; i < parts.count; i++) {
        struct syntax *part = parts.items[i].syntax;
        if (part->kind == SYNTAX_STRING) {
            literal_settle_text(planner, part->start, part->stop);
            part = arena_copy(planner->arena,
                              &(struct syntax){SYNTAX_NAME, part->position, .name = part->name},
                              sizeof *part);
        }
        const struct expr *value = bind_expr(binder, part);
        EXPRS_PUSH(planner, &lists[i + 1], value);
        name = joined_names(planner, name, first_name(binder, part));
        use_up(binder, unused, part);
    }
    if (!item.name && !name)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "This reads no column. Give it a name with \"as\".");
    EXPRS_PUSH(planner, &lists[0], term_string(planner, item.name ? item.name : name));
}

struct named_rows *bind_unpivot(struct planner *planner, const struct surroundings *around,
                                const struct from_syntax *from) {
    const struct pivot_syntax *pivot = from->pivot;
    struct named_rows *rows = bind_from(planner, around, from->left);
    struct binder binder = surroundings_binder(planner, around, &rows->scope);
    struct items columns = star_expand_all(&binder, pivot->columns);
    int count = pivot->value_columns.count + 1;
    struct exprs *cells = ARENA_NEW(planner->arena, struct exprs, count), lists = {0}, tests = {0};
    struct scope *unused = unused_columns(planner, rows);
    for (int i = 0; i < columns.count; i++)
        add_unpivoted(&binder, unused, columns.items[i], cells, count - 1);
    rows->scope = *unused;
    planner->position = from->position;
    for (int i = 0; i < count; i++) {
        EXPRS_PUSH(planner, &lists, bind_list_of(planner, cells[i].items, cells[i].count));
        subqueries_join(planner, &rows->step, lists.items[i]);
    }
    unnest_together(planner, &rows->step, lists, false);
    rows->step = algebra_project(planner, rows->step);
    for (int i = 0; i < count; i++) {
        const char *name = i ? pivot->value_columns.items[i - 1] : pivot->name_column;
        column_id column = scope_add(planner, &rows->scope, name,
                                     algebra_define(planner, rows->step, name, lists.items[i]))
                               ->column;
        if (i && !pivot->keeps_nulls)
            EXPRS_PUSH(planner, &tests, term_is_not_null(planner, term_column(planner, column)));
    }
    rows->step = algebra_filter(planner, rows->step, term_connect(planner, FUNCTION_AND, tests));
    relation_make_names_distinct(planner, rows);
    return rows;
}
