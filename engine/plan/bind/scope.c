#include "engine/plan/bind/scope.h"

#include "engine/plan/syntax/syntax.h"

#include <string.h>
#include <strings.h>

enum { MOST_LISTED_COLUMNS = 12 };

struct named *scope_add(struct planner *planner, struct scope *scope, const char *name,
                        column_id column) {
    if (scope->count == MOST_COLUMNS)
        planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                     "The rows here pass the limit of 16,384 columns. Select fewer first.");
    struct named *entry = ARENA_NEW(planner->arena, struct named, 1);
    *entry = (struct named){.name = name, .column = column};
    ARENA_PUSH(planner->arena, scope->entries, scope->count) = entry;
    lookup_add(planner->arena, &scope->by_name, lookup_hash_name(name), entry);
    return entry;
}

struct named *scope_set(struct planner *planner, struct scope *scope, const char *name,
                        column_id column) {
    struct named *entry = scope_find(planner, scope, name);
    if (!entry) return scope_add(planner, scope, name, column);
    *entry = (struct named){.name = name, .column = column};
    return entry;
}

static _Noreturn void fail_ambiguous(struct planner *planner, const char *name) {
    if (planner->query_depth)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "The name \"%s\" is ambiguous: more than one column here has it. Put its "
                     "table's name or alias in front, as in t.%s.",
                     name, name);
    planner_fail(planner, planner->position ? STATUS_INVALID_EXPRESSION : STATUS_INVALID_PLAN,
                 "The name \"%s\" is ambiguous: both sides of a join have it. Give the join an "
                 "alias, as in \"as\": \"r\", and write r.%s for the right side's column.",
                 name, name);
}

bool named_is_in(const struct named *entry, const char *table) {
    if (!entry->table) return false;
    const char *dot = strchr(entry->table, '.');
    if (!dot && !strchr(table, '.')) return strcasecmp(entry->table, table) == 0;
    if (strncasecmp(table, DATABASE_NAME ".", sizeof DATABASE_NAME) == 0 &&
        strchr(table + sizeof DATABASE_NAME, '.'))
        table += sizeof DATABASE_NAME;
    return strcasecmp(entry->table, table) == 0 ||
           (dot ? strcasecmp(dot + 1, table) == 0
                : strncasecmp(table, "main.", 5) == 0 && strcasecmp(entry->table, table + 5) == 0);
}

struct scope scope_all_named(struct planner *planner, const struct scope *scope, const char *name) {
    struct scope found[2] = {0};
    struct candidates candidates = {&scope->by_name, lookup_hash_name(name), 0};
    for (struct named *entry; (entry = lookup_next(&candidates));) {
        struct scope *list = &found[strcmp(entry->name, name) == 0];
        if (strcasecmp(entry->name, name) == 0)
            ARENA_PUSH(planner->arena, list->entries, list->count) = entry;
    }
    return found[found[1].count > 0];
}

struct named *scope_find(struct planner *planner, const struct scope *scope, const char *name) {
    return scope_find_in(planner, scope, NULL, name);
}

struct named *scope_find_in(struct planner *planner, const struct scope *scope, const char *table,
                            const char *name) {
    struct named *exact = NULL, *loose = NULL, *rival = NULL;
    for (; scope; scope = scope->beside) {
        struct candidates candidates = {&scope->by_name, lookup_hash_name(name), 0};
        for (struct named *entry; (entry = lookup_next(&candidates));) {
            if (table ? !named_is_in(entry, table) : entry->is_shadowed) continue;
            if (strcmp(entry->name, name) == 0) {
                if (exact) fail_ambiguous(planner, name);
                exact = entry;
            } else if (strcasecmp(entry->name, name) == 0) {
                rival = loose;
                loose = entry;
            }
        }
    }
    if (exact || !rival) return exact ? exact : loose;
    if (strcmp(rival->name, loose->name) == 0) fail_ambiguous(planner, loose->name);
    planner_fail(planner, STATUS_INVALID_EXPRESSION,
                 "The name \"%s\" is ambiguous: it could be \"%s\" or \"%s\". Write it in the "
                 "letter case of the one you mean.",
                 name, rival->name, loose->name);
}

static const char *listing(struct planner *planner, const struct scope *scope) {
    const char *list = "";
    int count = 0;
    for (int i = 0; i < scope->count; i++) {
        const struct named *entry = scope->entries[i];
        if ((entry->table && entry->is_hidden) || count++ >= MOST_LISTED_COLUMNS) continue;
        list = arena_print(planner->arena, "%s%s%.60s", list,
                           count > 1 ? ", " : " The columns here are ", entry->name);
    }
    if (count > MOST_LISTED_COLUMNS)
        return arena_print(planner->arena, "%s and %d more.", list, count - MOST_LISTED_COLUMNS);
    return count ? arena_print(planner->arena, "%s.", list) : list;
}

void scope_fail_unknown(struct planner *planner, const struct scope *scope, const char *name,
                        bool is_quoted) {
    struct suggestion suggestion = {.word = name};
    for (const struct scope *part = scope; part; part = part->beside)
        for (int i = 0; i < part->count; i++) {
            const char *candidate = part->entries[i]->name, *dot = strrchr(candidate, '.');
            const char *table = part->entries[i]->table;
            if (table && part->entries[i]->is_hidden) continue;
            if (table && strchr(name, '.'))
                candidate = arena_print(planner->arena, "%s.%s", table, candidate);
            suggestion_offer(&suggestion, candidate);
            if (dot && strcasecmp(dot + 1, name) == 0)
                suggestion = (struct suggestion){name, candidate, 0};
        }
    const char *quoting =
        is_quoted ? " Double quotes are for names; a string takes single ones."
        : strstr(name, "“") || strstr(name, "‘")
            ? " Curly quotes are no quotes in SQL; write straight ones."
        : planner->position && suggestion.best && strpbrk(suggestion.best, " -+*/%()[]:#@?")
            ? " Write it with those double quotes."
            : "";
    planner_fail(planner, STATUS_UNKNOWN_COLUMN, "There is no column \"%.200s\".%s%s", name,
                 suggestion.best ? planner_hint(planner, &suggestion) : listing(planner, scope),
                 quoting);
}

struct named *scope_require(struct planner *planner, const struct scope *scope, const char *name) {
    struct named *entry = scope_find(planner, scope, name);
    if (!entry) scope_fail_unknown(planner, scope, name, false);
    return entry;
}

int scope_count_exact(const struct scope *scope, const char *name) {
    struct candidates candidates = {&scope->by_name, lookup_hash_name(name), 0};
    int count = 0;
    for (const struct named *entry; (entry = lookup_next(&candidates));)
        count += !entry->is_hidden && strcmp(entry->name, name) == 0;
    return count;
}

void scope_check_distinct(struct planner *planner, const struct scope *scope) {
    for (int i = 0; i < scope->count; i++)
        if (scope_count_exact(scope, scope->entries[i]->name) > 1)
            fail_ambiguous(planner, scope->entries[i]->name);
}
