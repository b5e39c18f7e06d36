#include "engine/plan/bind/star.h"

#include "engine/plan/bind/names.h"
#include "engine/plan/bind/sql/evaluate.h"
#include "engine/plan/bind/sql/query.h"

#include <ctype.h>
#include <strings.h>

static void add_item(struct planner *planner, struct items *items, struct item item) {
    ARENA_PUSH(planner->arena, items->items, items->count) = item;
}

// A step's join puts its alias in front of the names.
static bool is_under(const struct named *entry, const char *alias) {
    size_t alias_bytes = strlen(alias);
    return named_is_in(entry, alias) ||
           (strncasecmp(entry->name, alias, alias_bytes) == 0 && entry->name[alias_bytes] == '.');
}

// What the star gives before its exceptions. Each entry has a value, and its place as its `column`.
static struct scope candidates_of(const struct binder *binder, const char *alias) {
    struct planner *planner = binder->planner;
    struct scope found = {0};
    for (int i = 0; i < binder->scope->count; i++) {
        const struct named *entry = binder->scope->entries[i];
        if (alias && !is_under(entry, alias)) continue;
        // What a full or right join made of two columns goes by the left one's table.
        struct named *last = found.count ? found.entries[found.count - 1] : NULL;
        if (entry->is_shadowed && last && !last->table && strcmp(last->name, entry->name) == 0) {
            last->table = entry->table;
            continue;
        }
        struct named *copy = scope_add(planner, &found, entry->name, found.count);
        copy->table = entry->table;
        copy->is_shadowed = entry->is_shadowed && !alias;
        copy->is_hidden = entry->is_hidden && !(alias && (entry->is_shadowed || !entry->table));
        copy->value = term_column(planner, entry->column);
    }
    if (found.count || !alias) return found;
    const struct named *entry = scope_find(planner, binder->scope, alias);
    const struct expr *value =
        entry ? term_column(planner, entry->column) : bind_outer_row(binder, alias);
    if (!value || value->type->kind != TYPE_STRUCT)
        planner_fail(
            planner, STATUS_UNKNOWN_COLUMN, "\"%.200s\" is neither a struct nor %s.", alias,
            planner->query_depth ? "a table of this query" : "a name given by a join's \"as\"");
    for (int i = 0; i < value->type->field_count; i++)
        scope_add(planner, &found, value->type->fields[i].name, i)->value =
            term_field(planner, value, i);
    return found;
}

// The columns that an exception names: a name that both sides of a join have means both.
static struct scope named_by(struct planner *planner, const struct scope *columns,
                             const char *alias, const struct syntax *syntax) {
    planner->position = syntax->position;
    const char *name = bind_path(planner, syntax);
    if (!name)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "A star's exceptions are names of columns.");
    const char *aliased = alias ? arena_print(planner->arena, "%s.%s", alias, name) : NULL;
    struct scope found = scope_all_named(planner, columns, name);
    if (!found.count && aliased) found = scope_all_named(planner, columns, aliased);
    if (found.count) return found;
    struct named *entry = bind_find_column(planner, columns, syntax);
    if (!entry) scope_fail_unknown(planner, columns, name, false);
    ARENA_PUSH(planner->arena, found.entries, found.count) = entry;
    return found;
}

// Without one table's column, a name that `using` has paired stands where the next table has it.
static void exclude(struct planner *planner, struct scope *columns, struct named *entry) {
    struct scope twins = scope_all_named(planner, columns, entry->name);
    struct named *next = NULL;
    for (int i = 0; i < twins.count && !entry->is_hidden; i++)
        if (twins.entries[i]->is_shadowed && (!next || twins.entries[i]->column < next->column))
            next = twins.entries[i];
    if (next) *next = (struct named){next->name, next->column, entry->value, .table = next->table};
    entry->is_hidden = true;
    entry->is_shadowed = false;
}

// An excluded entry becomes hidden, and a replaced one gets its syntax.
static void apply_exceptions(struct planner *planner, const struct star_syntax *star,
                             struct scope *columns) {
    for (int i = 0; i < star->excluded.count; i++) {
        struct scope found =
            named_by(planner, columns, star->alias, star->excluded.items[i].syntax);
        if (found.count == 1) exclude(planner, columns, found.entries[0]);
        for (int k = 0; k < found.count; k++) found.entries[k]->is_hidden = true;
    }
    for (int i = 0; i < star->replaced.count; i++) {
        struct item item = star->replaced.items[i];
        struct syntax name = {SYNTAX_NAME, item.syntax->position, .name = item.name};
        struct scope found = named_by(planner, columns, star->alias, &name);
        for (int k = 0; k < found.count; k++) found.entries[k]->is_hidden |= k > 0;
        found.entries[0]->syntax = item.syntax;
    }
    struct scope *renamed = ARENA_NEW(planner->arena, struct scope, star->renamed.count);
    for (int i = 0; i < star->renamed.count; i++)
        renamed[i] = named_by(planner, columns, star->alias, star->renamed.items[i].syntax);
    for (int i = 0; i < star->renamed.count; i++)
        for (int k = 0; k < renamed[i].count; k++)
            renamed[i].entries[k]->name = star->renamed.items[i].name;
}

// A part that runs now has a planner of its own, so it gets syntax and no expression of ours.
static struct syntax *leaf(struct planner *planner, enum syntax_kind kind, const char *text) {
    struct syntax made = {kind, planner->position,
                          .text = str_of((const u8 *)text, (i64)strlen(text))};
    return arena_copy(planner->arena, &made, sizeof made);
}

// `columns(['a', 'b'])` lists names, and `columns('regex')` or `columns(c -> ...)` tests them.
static void apply_pattern(const struct binder *binder, struct syntax *pattern,
                          struct scope *columns) {
    struct planner *planner = binder->planner;
    struct syntax *names = bind_syntax_call(planner, "list_value", NULL, 0);
    for (int i = 0; i < columns->count; i++) {
        if (columns->entries[i]->is_hidden) continue;
        ARENA_PUSH(planner->arena, names->arguments, names->count) =
            leaf(planner, SYNTAX_STRING, columns->entries[i]->name);
        columns->entries[i]->is_hidden = true;
    }
    if (pattern->kind == SYNTAX_STRING || pattern->kind == SYNTAX_PARAMETER) {
        struct syntax *name = ARENA_NEW(planner->arena, struct syntax, 1),
                      *lambda = ARENA_NEW(planner->arena, struct syntax, 1);
        *name = (struct syntax){SYNTAX_NAME, pattern->position, .name = "name"};
        *lambda = *bind_syntax_around(
            planner, NULL, bind_syntax_around(planner, "regexp_matches", name, pattern), name);
        lambda->kind = SYNTAX_LAMBDA;
        pattern = lambda;
    }
    if (pattern->kind == SYNTAX_LAMBDA)
        pattern = bind_syntax_around(planner, "list_filter", names, pattern);
    struct exprs chosen = evaluate_texts(planner, binder->around,
                                         bind_syntax_around(planner, "unnest", pattern, NULL));
    for (int i = 0; i < chosen.count; i++) {
        struct syntax name = {SYNTAX_NAME, pattern->position,
                              .name = (const char *)chosen.items[i]->literal.text.data};
        struct scope found = named_by(planner, columns, NULL, &name);
        for (int k = 0; k < found.count; k++)
            found.entries[k]->is_hidden = found.entries[k]->is_shadowed;
    }
    if (!chosen.count)
        planner_fail(planner, STATUS_UNKNOWN_COLUMN, "No column's name matches this pattern.");
}

static const struct syntax *find_star(const struct syntax *syntax);

static const struct syntax *find_star_among(struct items items) {
    const struct syntax *found = NULL;
    for (int i = 0; !found && i < items.count; i++) found = find_star(items.items[i].syntax);
    return found;
}

static const struct syntax *find_star(const struct syntax *syntax) {
    const struct syntax *found = syntax->star ? syntax : NULL;
    for (int i = 0; !found && i < syntax->count; i++) found = find_star(syntax->arguments[i]);
    if (!found) found = find_star_among(syntax->orders);
    if (!found && syntax->over)
        found = find_star_among(syntax->over->partition) ?: find_star_among(syntax->over->orders);
    return found || !syntax->filter ? found : find_star(syntax->filter);
}

static struct syntax *with_value(struct planner *planner, struct syntax *syntax,
                                 const struct syntax *star, const struct syntax *value);

static struct items each_with_value(struct planner *planner, struct items items,
                                    const struct syntax *star, const struct syntax *value) {
    items.items =
        arena_copy(planner->arena, items.items, sizeof *items.items * (size_t)items.count);
    for (int i = 0; i < items.count; i++)
        items.items[i].syntax = with_value(planner, items.items[i].syntax, star, value);
    return items;
}

// A copy with `value` in place of the stars, which must all be written alike.
static struct syntax *with_value(struct planner *planner, struct syntax *syntax,
                                 const struct syntax *star, const struct syntax *value) {
    planner_count_nodes(planner, 1);
    struct syntax *copy = arena_copy(planner->arena, syntax->star ? value : syntax, sizeof *syntax);
    if (syntax->star) {
        planner->position = syntax->position;
        if (syntax != star && !are_written_alike(planner, syntax, star))
            planner_fail(planner, STATUS_INVALID_EXPRESSION,
                         "One expression can repeat over only one \"columns(...)\".");
        copy->label = syntax->label;
        return copy;
    }
    if (syntax->count) copy->start = copy->stop = NULL;
    copy->arguments = ARENA_NEW(planner->arena, struct syntax *, syntax->count);
    for (int i = 0; i < syntax->count; i++)
        copy->arguments[i] = with_value(planner, syntax->arguments[i], star, value);
    copy->orders = each_with_value(planner, syntax->orders, star, value);
    if (syntax->over) {
        copy->over = arena_copy(planner->arena, syntax->over, sizeof *syntax->over);
        copy->over->partition = each_with_value(planner, syntax->over->partition, star, value);
        copy->over->orders = each_with_value(planner, syntax->over->orders, star, value);
    }
    if (syntax->filter) copy->filter = with_value(planner, syntax->filter, star, value);
    return copy;
}

// A copy in which each `*columns(...)`, or `unpack(...)`, has become an argument for each column.
static struct syntax *unpacked(const struct binder *binder, const struct syntax *syntax) {
    struct planner *planner = binder->planner;
    struct syntax *copy = arena_copy(planner->arena, syntax, sizeof *syntax);
    copy->arguments = NULL;
    copy->count = 0;
    for (int i = 0; i < syntax->count; i++) {
        const struct syntax *argument = syntax->arguments[i];
        struct items items = {0};
        if (argument->kind == SYNTAX_CALL && strcmp(argument->name, "unpack") == 0 &&
            argument->count == 1 && syntax->kind == SYNTAX_CALL && find_star(argument))
            star_expand(binder, (struct item){.syntax = argument->arguments[0]}, &items);
        else
            add_item(planner, &items, (struct item){.syntax = unpacked(binder, argument)});
        for (int k = 0; k < items.count; k++) {
            if (items.items[k].name && strcmp(syntax->name, "struct_pack") == 0)
                items.items[k].syntax->label = items.items[k].name;
            ARENA_PUSH(planner->arena, copy->arguments, copy->count) = items.items[k].syntax;
        }
    }
    return copy;
}

static const char *matched_group(const struct binder *binder, struct syntax *pattern,
                                 const char *name, int group) {
    struct planner *planner = binder->planner;
    const struct syntax *test = pattern && pattern->count ? pattern->arguments[0] : NULL;
    if (test && test->kind == SYNTAX_CALL && strcmp(test->name, "regexp_full_match") == 0 &&
        test->count == 2)
        pattern = test->arguments[1];
    if (!pattern || (pattern->kind != SYNTAX_STRING && pattern->kind != SYNTAX_PARAMETER))
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\\%d in a name needs a regular expression with that group. For the whole "
                     "name, write \\0.",
                     group);
    struct syntax *call =
        bind_syntax_around(planner, "regexp_extract", leaf(planner, SYNTAX_STRING, name), pattern);
    ARENA_PUSH(planner->arena, call->arguments, call->count) =
        leaf(planner, SYNTAX_NUMBER, arena_print(planner->arena, "%d", group));
    struct exprs found = evaluate_texts(planner, binder->around, call);
    return found.count ? (const char *)found.items[0]->literal.text.data : "";
}

// In the name given to a star, \0 is the column's own, and \1 the first group of the pattern.
static const char *new_name(const struct binder *binder, struct syntax *pattern, const char *given,
                            const char *name) {
    const char *made = "";
    for (const char *at; (at = strchr(given, '\\')) && at[1]; given = at + 2) {
        const char *part = at[1] == '0'         ? name
                           : isdigit((u8)at[1]) ? matched_group(binder, pattern, name, at[1] - '0')
                                                : at + 1;
        made = arena_print(binder->planner->arena, "%s%.*s%.*s", made, (int)(at - given), given,
                           part == at + 1 ? 1 : INT_MAX, part);
        planner_poll(binder->planner);
    }
    return arena_print(binder->planner->arena, "%s%s", made, given);
}

void star_expand(const struct binder *binder, struct item item, struct items *out) {
    struct planner *planner = binder->planner;
    if (find_star(item.syntax)) item.syntax = unpacked(binder, item.syntax);
    const struct syntax *star = find_star(item.syntax);
    if (!star) {
        add_item(planner, out, item);
        return;
    }
    planner->position = star->position;
    struct scope columns = candidates_of(binder, star->star->alias);
    apply_exceptions(planner, star->star, &columns);
    if (star->star->pattern) apply_pattern(binder, star->star->pattern, &columns);
    for (int i = 0; i < columns.count; i++) {
        const struct named *entry = columns.entries[i];
        if (entry->is_hidden) continue;
        planner->position = star->position;
        struct item one = item;
        one.syntax =
            with_value(planner, item.syntax, star,
                       entry->syntax ? entry->syntax : bind_syntax_of(planner, entry->value));
        one.name =
            item.name ? new_name(binder, star->star->pattern, item.name, entry->name) : entry->name;
        add_item(planner, out, one);
    }
}

struct items star_expand_all(const struct binder *binder, struct items items) {
    struct items all = {0};
    for (int i = 0; i < items.count; i++) star_expand(binder, items.items[i], &all);
    return all;
}
