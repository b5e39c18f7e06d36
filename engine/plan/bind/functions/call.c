#include "engine/plan/bind/bind.h"

#include "engine/plan/syntax/hints.h"

#include <ctype.h>

static const struct signature *const tables[] = {
    operator_signatures, comparison_signatures, aggregate_signatures, scalar_signatures,
    time_signatures,     interval_signatures,   time_text_signatures, list_signatures,
    json_signatures,     bit_signatures,        print_signatures,     formula_signatures,
    struct_signatures,   reduce_signatures,     try_signatures};

static bool has_word(const char *words, const char *word) {
    size_t size_bytes = strlen(word);
    for (const char *at = words; size_bytes && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[size_bytes] || at[size_bytes] == ' '))
            return true;
    return false;
}

bool call_is_among(const struct call *call, const char *names) {
    return has_word(names, call->name);
}

static const struct type *type_at(struct planner *planner, const char *word) {
    return type_parse(planner->arena,
                      arena_print(planner->arena, "%.*s", (int)strcspn(word, ",? )"), word));
}

const struct expr *call_argument(const struct call *call, int index, enum type_kind kind) {
    return coerce_argument(call->planner, call->arguments[index], kind, call->name);
}

const struct expr *call_argument_as(const struct call *call, int index, const char *word) {
    const struct expr *argument = call->arguments[index];
    if (strncmp(word, "list", 4) == 0) return bind_as_list(call->planner, argument, call->name);
    if (strncmp(word, "hugeint", 7) == 0)
        return type_is_exact(argument->type) && !argument->type->scale
                   ? argument
                   : call_argument(call, index, TYPE_INT64);
    if (strncmp(word, "bytes", 5) != 0)
        return call_argument(call, index, type_at(call->planner, word)->kind);
    return argument->type->kind == TYPE_BINARY ? argument : call_argument(call, index, TYPE_STRING);
}

const struct expr *bind_typed(const struct call *call, enum function function) {
    const char *types = function_rows[function].types, *word = types;
    for (int i = 0; i < call->count; i++, word = strchr(word, ' ') + 1)
        call->arguments[i] = call_argument_as(call, i, word);
    return term_call(call->planner, function, 0, type_at(call->planner, strstr(types, "-> ") + 3),
                     call->count, call->arguments);
}

static const struct expr *typed(const struct call *call) {
    return bind_typed(call, call->signature->function);
}

static const struct expr *expanded(const struct call *call) {
    return bind_macro(call, &macros[call->signature->option]);
}

static int count_of(const char *text, char character) {
    int count = 0;
    for (; *text; text++) count += *text == character;
    return count;
}

// Each of these two leaves `out` alone if it has no such name.
static void find_typed(const char *name, struct signature *out) {
    for (int function = 0; function < FUNCTION_COUNT; function++) {
        const char *types = function_rows[function].types;
        if (!types || !has_word(function_rows[function].names, name)) continue;
        int most = count_of(types, ',') + 1;
        *out = (struct signature){name, typed, most - count_of(types, '?'), most,
                                  .function = function};
    }
}

// Of several, the one with `count` parameters.
static void find_macro(const char *name, int count, struct signature *out) {
    size_t size_bytes = strlen(name);
    for (const struct macro *macro = macros; macro->head; macro++) {
        if (macro->head[0] != name[0] || strncmp(macro->head, name, size_bytes) != 0 ||
            macro->head[size_bytes] != '(')
            continue;
        int own = count_of(macro->head, ',') + (macro->head[size_bytes + 1] != ')');
        if (!out->name) *out = (struct signature){name, expanded, own, .most = own};
        out->least = LESSER(out->least, own);
        out->most = GREATER(out->most, own);
        if (own == count) out->bind = expanded, out->option = (int)(macro - macros);
    }
}

void call_visit_names(struct arena *arena, void (*visit)(void *context, const char *name),
                      void *context) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct signature *entry = tables[i]; entry->name; entry++)
            if (islower((u8)entry->name[0])) visit(context, entry->name);
    for (const struct function_row *row = function_rows; row < function_rows + FUNCTION_COUNT;
         row++)
        for (const char *at = row->names; row->types && *at; at += strspn(at, " ")) {
            int size_bytes = (int)strcspn(at, " ");
            if (islower((u8)*at)) visit(context, arena_print(arena, "%.*s", size_bytes, at));
            at += size_bytes;
        }
    for (const struct macro *macro = macros; macro->head; macro++)
        if (islower((u8)macro->head[0]))
            visit(context, arena_print(arena, "%.*s", (int)strcspn(macro->head, "("), macro->head));
}

static void offer(void *suggestion, const char *name) { suggestion_offer(suggestion, name); }

static _Noreturn void fail_unknown(struct planner *planner, const char *name) {
    const char *hint = hint_about(HINT_FUNCTION, name);
    if (has_word(unsupported_functions, name))
        planner_fail(planner, STATUS_INVALID_EXPRESSION, "The function \"%s\" is not supported.%s",
                     name, hint ? hint : "");
    struct suggestion suggestion = {.word = name};
    call_visit_names(planner->arena, offer, &suggestion);
    planner_fail(planner, STATUS_INVALID_EXPRESSION, "There is no function \"%.200s\".%s", name,
                 hint ? hint : planner_hint(planner, &suggestion));
}

static const struct signature *find_signature(struct planner *planner,
                                              const struct syntax *syntax) {
    const char *name = syntax->name;
    struct signature found = {0};
    for (size_t i = 0; i < COUNT_OF(tables) && !found.name; i++)
        for (const struct signature *entry = tables[i]; entry->name && !found.name; entry++) {
            if (entry->name[0] != name[0] || strcmp(entry->name, name) != 0) continue;
            if (tables[i] == aggregate_signatures || tables[i] == formula_signatures) return entry;
            found = *entry;
        }
    if (!found.name) find_typed(name, &found);
    if (!found.name || syntax->count < found.least || syntax->count > found.most)
        find_macro(name, syntax->count, &found);
    if (!found.name) fail_unknown(planner, name);
    if (syntax->distinct || syntax->filter || syntax->over || syntax->orders.count ||
        syntax->ignores_nulls)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"%s\" is not an aggregate, so it takes no \"distinct\", \"order by\", "
                     "\"ignore nulls\", \"filter\" or \"over\".",
                     name);
    return arena_copy(planner->arena, &found, sizeof found);
}

static bool has_signature(const struct signature *table, const char *name) {
    while (table->name && strcmp(table->name, name) != 0) table++;
    return table->name;
}

bool call_is_aggregate(const struct syntax *syntax) {
    return !syntax->over && (has_signature(aggregate_signatures, syntax->name) ||
                             has_signature(formula_signatures, syntax->name));
}

static void check_argument_count(const struct call *call) {
    int least = call->signature->least, most = call->signature->most;
    if (call->count >= least && call->count <= most) return;
    struct arena *arena = call->planner->arena;
    const char *range = least == most       ? arena_print(arena, "%d", least)
                        : most == ANY_COUNT ? arena_print(arena, "%d or more", least)
                                            : arena_print(arena, "%d to %d", least, most);
    planner_fail(call->planner, STATUS_INVALID_EXPRESSION, "\"%s\" takes %s argument%s, not %d.",
                 call->name, range, most == 1 && least == 1 ? "" : "s", call->count);
}

const struct expr *call_bind(const struct call *call, int index) {
    const struct expr *argument = bind_expr(call->binder, call->syntax->arguments[index]);
    call->planner->position = call->syntax->position;
    return argument;
}

const struct literal *call_literal(const struct call *call, int index, enum type_kind kind) {
    const struct expr *argument = call_argument(call, index, kind);
    expr_settle(argument);
    if (argument->kind == EXPR_LITERAL)
        return argument->literal.is_null ? NULL : &argument->literal;
    call->planner->position = call->syntax->arguments[index]->position;
    planner_fail(call->planner, STATUS_INVALID_EXPRESSION,
                 "Argument %d of \"%s\" must be a literal or a parameter.", index + 1, call->name);
}

const struct expr *bind_call(const struct binder *binder, const struct syntax *syntax) {
    struct planner *planner = binder->planner;
    struct call call = {binder,
                        planner,
                        find_signature(planner, syntax),
                        syntax,
                        syntax->name,
                        syntax->count,
                        ARENA_NEW(planner->arena, const struct expr *, syntax->count)};
    check_argument_count(&call);
    for (int i = 0; i < call.count; i++)
        if (!((unsigned)call.signature->unbound >> LESSER(i, 31) & 1))
            call.arguments[i] = call_bind(&call, i);
    call_work_out_texts(&call);
    return call.signature->bind(&call);
}

// `j -> 'a' ->> 'b' = 'c'` was read as a lambda of `j`. Puts the arrow before the body's first
// operand.
static struct syntax *with_arrow(struct planner *planner, const struct syntax *lambda,
                                 const struct syntax *body) {
    struct syntax *made = arena_copy(planner->arena, body, sizeof *body);
    if (body->kind == SYNTAX_CALL && body->count && body->arguments[0]->position < body->position) {
        made->arguments = arena_copy(planner->arena, body->arguments,
                                     sizeof *body->arguments * (size_t)body->count);
        made->arguments[0] = with_arrow(planner, lambda, body->arguments[0]);
        return made;
    }
    struct syntax *sides[] = {lambda->arguments[1], made};
    struct syntax arrow = {SYNTAX_CALL, lambda->position, .count = 2, .name = "->",
                           .arguments = arena_copy(planner->arena, sides, sizeof sides)};
    return arena_copy(planner->arena, &arrow, sizeof arrow);
}

const struct expr *bind_arrow(const struct binder *binder, const struct syntax *syntax) {
    const struct syntax *first = syntax->arguments[0];
    while (first->kind == SYNTAX_CALL && first->count &&
           first->arguments[0]->position < first->position)
        first = first->arguments[0];
    if (syntax->count == 2 &&
        (first->kind != SYNTAX_NAME || strcmp(first->name, syntax->arguments[1]->name) != 0))
        return bind_expr(binder, with_arrow(binder->planner, syntax, syntax->arguments[0]));
    planner_fail(binder->planner, STATUS_INVALID_EXPRESSION,
                 "A lambda can only follow the list in a call such as list_filter(l, x -> x > 0).");
}
