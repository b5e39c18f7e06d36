#include "engine/plan/bind/names.h"

#include "engine/plan/bind/source.h"
#include "engine/plan/bind/subquery/subquery.h"

#include <stdlib.h>
#include <strings.h>

// Aliases of aliases give names such as a.b.c.
enum { MOST_PATH_PARTS = 16 };

const char *bind_path(struct planner *planner, const struct syntax *syntax) {
    if (syntax->kind == SYNTAX_NAME) return syntax->name;
    if (syntax->kind != SYNTAX_FIELD || syntax->depth >= MOST_PATH_PARTS) return NULL;
    const char *start = bind_path(planner, syntax->arguments[0]);
    return start ? arena_print(planner->arena, "%s.%s", start, syntax->name) : NULL;
}

struct named *bind_find_column(struct planner *planner, const struct scope *scope,
                               const struct syntax *syntax) {
    const char *path = bind_path(planner, syntax);
    if (!path) return NULL;
    struct named *entry =
        syntax->kind == SYNTAX_FIELD
            ? scope_find_in(planner, scope, bind_path(planner, syntax->arguments[0]), syntax->name)
            : NULL;
    return entry ? entry : scope_find(planner, scope, path);
}

static const struct expr *usable(struct planner *planner, const struct expr *expr,
                                 const char *name) {
    if (expr->type->kind != TYPE_UNSUPPORTED) return expr;
    planner_fail(planner, STATUS_TYPE_MISMATCH,
                 "\"%s\" has the type %s, which is not supported. Leave it out, or convert it in "
                 "the file.",
                 name, expr->type->note ? expr->type->note : "unknown");
}

static struct named *find_alias(const struct binder *binder, const struct syntax *syntax) {
    struct named *entry =
        binder->aliases ? bind_find_column(binder->planner, binder->aliases, syntax) : NULL;
    return entry && !entry->is_binding ? entry : NULL;
}

// The column or the alias that is all of the name.
static struct named *find_whole(const struct binder *binder, const struct syntax *syntax) {
    struct named *entry = binder->prefers_aliases ? find_alias(binder, syntax) : NULL;
    if (!entry) entry = bind_find_column(binder->planner, binder->scope, syntax);
    return entry ? entry : find_alias(binder, syntax);
}

static const struct expr *value_of(const struct binder *binder, struct named *entry) {
    struct planner *planner = binder->planner;
    if (entry->syntax && !entry->value) {
        struct binder outside = *binder;
        outside.lambda = NULL;
        entry->is_binding = true;
        planner_enter(planner, entry->syntax->depth + 1);
        entry->value = bind_expr(&outside, entry->syntax);
        planner_leave(planner, entry->syntax->depth + 1);
        entry->is_binding = false;
    }
    return entry->value ? entry->value
                        : usable(planner, term_column(planner, entry->column), entry->name);
}

// A table's name stands for its row, as a struct. `outer` leads to the scope, or is NULL.
static const struct expr *whole_row(struct planner *planner, const struct scope *scope,
                                    const char *table, struct correlation *outer) {
    struct field *fields = NULL;
    struct exprs values = {0};
    int count = 0;
    for (int i = 0; i < scope->count; i++) {
        const struct named *entry = scope->entries[i];
        if (!named_is_in(entry, table) || (entry->is_hidden && !entry->is_shadowed)) continue;
        ARENA_PUSH(planner->arena, fields, count).name = entry->name;
        const struct expr *value = term_column(planner, entry->column);
        if (outer) value = correlation_read(outer, value);
        EXPRS_PUSH(planner, &values, value);
    }
    return count ? bind_struct_of(planner, fields, values.items, count) : NULL;
}

// In the binder's own query, where the column with the longest name wins. NULL if there is none.
static const struct expr *resolve(const struct binder *binder, const struct syntax *syntax,
                                  bool is_parameter) {
    struct planner *planner = binder->planner;
    if (is_parameter && syntax->kind == SYNTAX_NAME)
        return bind_lambda_parameter(binder, syntax->name);
    struct named *entry = is_parameter ? NULL : find_whole(binder, syntax);
    if (entry || syntax->kind == SYNTAX_NAME) return entry ? value_of(binder, entry) : NULL;
    // In `t.a`, a column `t` that has no fields leaves the name to a table further out.
    const struct expr *value = resolve(binder, syntax->arguments[0], is_parameter);
    bool has_outer = binder->around && binder->around->correlation;
    if (!value) return NULL;
    if (has_outer && !is_parameter && !type_is_nested(value->type) && !is_json_text(value))
        return NULL;
    planner->position = syntax->position;
    return usable(planner, bind_field(planner, value, syntax->name), syntax->name);
}

static struct correlation *correlation_of(const struct binder *binder) {
    return correlation_around(binder->planner, binder->around);
}

static void refuse_outer_column(const struct binder *binder, const struct syntax *syntax) {
    for (const struct surroundings *at = binder->around; at && at->correlation;
         at = at->correlation->outer->around)
        if (bind_find_column(binder->planner, at->correlation->outer->scope, syntax))
            planner_fail(binder->planner, STATUS_INVALID_EXPRESSION,
                         "A column of an outer query is not supported in a pivot without \"in\", "
                         "in a limit, a pattern or a format, or among the tables whose columns a "
                         "recursion reads. Join its table inside instead.");
}

const struct expr *bind_outer_row(const struct binder *binder, const char *table) {
    for (struct correlation *at = correlation_of(binder); at; at = correlation_of(at->outer)) {
        const struct expr *row = whole_row(binder->planner, at->outer->scope, table, at);
        if (row) return row;
    }
    return NULL;
}

static const struct expr *resolve_outwards(const struct binder *binder,
                                           const struct syntax *syntax) {
    const struct expr *value = resolve(binder, syntax, false);
    for (struct correlation *at = correlation_of(binder); !value && at;
         at = correlation_of(at->outer))
        if ((value = resolve(at->outer, syntax, false))) return correlation_read(at, value);
    if (value || syntax->kind != SYNTAX_NAME) return value;
    value = whole_row(binder->planner, binder->scope, syntax->name, NULL);
    return value ? value : bind_outer_row(binder, syntax->name);
}

bool bind_knows_name(const struct binder *binder, const struct syntax *syntax) {
    return bind_lambda_parameter(binder, syntax->name) || resolve_outwards(binder, syntax);
}

static bool is_call_without_brackets(const struct syntax *syntax) {
    static const char *const names[] = {"current_date",
                                        "current_time",
                                        "current_timestamp",
                                        "localtime",
                                        "localtimestamp",
                                        "current_schema",
                                        "current_catalog",
                                        "current_user",
                                        "current_role",
                                        "session_user",
                                        "user"};
    for (size_t i = 0; syntax->kind == SYNTAX_NAME && i < COUNT_OF(names); i++)
        if (strcasecmp(syntax->name, names[i]) == 0) return true;
    return false;
}

const struct expr *bind_name(const struct binder *binder, const struct syntax *syntax) {
    struct planner *planner = binder->planner;
    const struct syntax *root = syntax;
    while (root->kind == SYNTAX_FIELD) root = root->arguments[0];
    if (root->kind != SYNTAX_NAME || syntax->depth >= MOST_PATH_PARTS) {
        const struct expr *value = bind_expr(binder, syntax->arguments[0]);
        planner->position = syntax->position;
        return usable(planner, bind_field(planner, value, syntax->name), syntax->name);
    }
    planner->position = root->position;
    const struct expr *value = bind_lambda_parameter(binder, root->name)
                                   ? resolve(binder, syntax, true)
                                   : resolve_outwards(binder, syntax);
    if (value) return value;
    if (is_call_without_brackets(syntax)) {
        char *name = arena_print(planner->arena, "%s", syntax->name);
        for (char *at = name; *at; at++) *at = *at == '_' ? *at : (char)(*at | 0x20);
        return bind_expr(binder, bind_syntax_call(planner, name, NULL, 0));
    }
    refuse_outer_column(binder, syntax);
    scope_fail_unknown(planner, binder->scope, bind_path(planner, syntax),
                       syntax->start && *syntax->start == '"');
}

int bind_place(struct planner *planner, const struct syntax *syntax, int count) {
    char *end = NULL;
    long place = strtol((const char *)syntax->text.data, &end, 10);
    planner->position = syntax->position;
    if (syntax->token) literal_settle_text(planner, syntax->token, syntax->token + 1);
    if (*end || place < 1 || place > count)
        planner_fail(planner, STATUS_UNKNOWN_COLUMN,
                     "No column is at this place: they count from 1 to %d. Use a name.", count);
    return (int)place - 1;
}

const char *bind_result_name(const struct binder *binder, struct item item) {
    struct planner *planner = binder->planner;
    const struct syntax *syntax = item.syntax;
    if (item.name) return item.name;
    const struct named *column = bind_find_column(planner, binder->scope, syntax);
    if (column) return column->name;
    if (!syntax->start ||
        (planner->query_depth && (syntax->kind == SYNTAX_NAME || syntax->kind == SYNTAX_FIELD)))
        return syntax->name ? syntax->name : "value";
    literal_settle_text(planner, syntax->start, syntax->stop);
    return arena_print(planner->arena, "%.*s", (int)(syntax->stop - syntax->start), syntax->start);
}

static bool starts_with_column(const struct binder *binder, const struct syntax *syntax) {
    for (; !find_whole(binder, syntax); syntax = syntax->arguments[0])
        if (syntax->kind == SYNTAX_NAME) return false;
    return true;
}

// How many queries out the nearest name is from, or INT_MAX.
static int nearest_level(const struct binder *binder, const struct syntax *syntax) {
    if (syntax->query || syntax->kind == SYNTAX_LAMBDA || syntax->kind == SYNTAX_BOUND) return 0;
    if (bind_path(binder->planner, syntax)) {
        int level = 0;
        for (; !starts_with_column(binder, syntax); binder = correlation_of(binder)->outer, level++)
            if (!correlation_of(binder)) return 0;
        return level;
    }
    int level = syntax->filter ? nearest_level(binder, syntax->filter) : INT_MAX;
    for (int i = 0; i < syntax->count && level; i++)
        level = LESSER(level, nearest_level(binder, syntax->arguments[i]));
    for (int i = 0; i < syntax->orders.count && level; i++)
        level = LESSER(level, nearest_level(binder, syntax->orders.items[i].syntax));
    return level;
}

struct correlation *bind_nearest_outer(const struct binder *binder, const struct syntax *syntax) {
    struct correlation *at = correlation_of(binder);
    int level = at ? nearest_level(binder, syntax) : 0;
    if (level == 0 || level == INT_MAX) return NULL;
    while (--level) at = correlation_of(at->outer);
    return at;
}
