// Parameters, lambdas, and the way from each kind of syntax to what binds it.
#include "engine/plan/bind/bind.h"

#include "engine/plan/algebra/constant.h"
#include "engine/plan/bind/names.h"
#include "engine/plan/bind/sql/select.h"
#include "engine/plan/bind/subquery/subquery.h"

#include <stdlib.h>
#include <strings.h>

struct lambda_frame {
    const struct lambda_frame *outer;
    const struct syntax *syntax;
    struct made_lambda made;
    int level;
};

const json_t *parameter_find(struct planner *planner, const struct parameter_scope *parameters,
                             const char *name) {
    char *end = NULL;
    size_t number = strtoul(name, &end, 10);
    for (const struct parameter_scope *at = parameters; at; at = at->next) {
        const json_t *value = json_is_array(at->values) && !*end
                                  ? json_array_get(at->values, number - 1)
                                  : json_object_get(at->values, name);
        if (value) return value;
    }
    struct suggestion suggestion = {.word = name};
    for (const struct parameter_scope *at = parameters; at; at = at->next) {
        const char *key;
        json_t *value;
        json_object_foreach((json_t *)at->values, key, value) {
            planner_poll(planner);
            if (strcasecmp(key, name) == 0) return value;
            suggestion_offer(&suggestion, key);
        }
    }
    if (!planner->checked_view)
        planner_fail(planner, STATUS_INVALID_PLAN,
                     "The parameter $%s has no value. Give it one in \"params\".%s", name,
                     planner_hint(planner, &suggestion));
    planner->lacks_parameter = true;
    return NULL;
}

static const struct expr *nested_parameter(struct planner *planner, const json_t *value) {
    int count = (int)(json_is_array(value) ? json_array_size(value) : json_object_size(value));
    planner_count_nodes(planner, count);
    const struct expr **members = ARENA_NEW(planner->arena, const struct expr *, count);
    if (json_is_array(value)) {
        for (int i = 0; i < count; i++)
            members[i] = parameter_value(planner, json_array_get(value, (size_t)i), NULL);
        return bind_list_of(planner, members, count);
    }
    struct field *fields = ARENA_NEW(planner->arena, struct field, count);
    const char *key;
    json_t *member;
    count = 0;
    json_object_foreach((json_t *)value, key, member) {
        fields[count].name = key;
        members[count++] = parameter_value(planner, member, NULL);
    }
    return bind_struct_of(planner, fields, members, count);
}

const struct expr *parameter_value(struct planner *planner, const json_t *value,
                                   const struct type *only_compared) {
    if (!value || json_is_null(value)) return term_null(planner, type_of(TYPE_NULL));
    if (json_is_array(value) || json_is_object(value)) return nested_parameter(planner, value);
    if (json_is_boolean(value))
        return term_literal(planner, type_of(TYPE_BOOL),
                            (struct literal){.integer = json_is_true(value)}, planner);
    str text = constant_text_of_json(planner->arena, value);
    planner_count_nodes(planner, text.length >> 10);
    return literal_spelled(
        planner, (struct spelling){value, text, json_is_string(value), true, only_compared});
}

const struct expr *bind_parameter(const struct binder *binder, const struct syntax *syntax,
                                  const struct type *only_compared) {
    struct planner *planner = binder->planner;
    planner->position = syntax->position;
    if (syntax->kind == SYNTAX_PARAMETER)
        return parameter_value(planner, parameter_find(planner, binder->parameters, syntax->name),
                               only_compared);
    return literal_spelled(planner,
                           (struct spelling){syntax->token, syntax->text,
                                             syntax->kind == SYNTAX_STRING, false, only_compared});
}

const struct expr *bind_lambda_parameter(const struct binder *binder, const char *name) {
    for (const struct lambda_frame *frame = binder->lambda; frame; frame = frame->outer) {
        int found = 0;
        for (int i = frame->syntax->count - 1; i > 0; i--) {
            const char *own = frame->syntax->arguments[i]->name;
            if (strcmp(own, name) == 0 || (!found && strcasecmp(own, name) == 0)) found = i;
        }
        if (found) return found == 1 ? frame->made.element : frame->made.index;
    }
    return NULL;
}

const struct expr *bind_lambda(const struct binder *binder, const struct syntax *syntax,
                               const struct expr *list, bool is_test) {
    struct planner *planner = binder->planner;
    int position = planner->position;
    planner->position = syntax->position;
    if (syntax->kind != SYNTAX_LAMBDA)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "A lambda is needed here, such as x -> x > 0 or (x, i) -> x * i.");
    int level = binder->lambda ? binder->lambda->level + 1 : 0;
    struct lambda_frame frame = {
        binder->lambda, syntax,
        term_open_written_lambda(planner, list, syntax->arguments[1]->name,
                                 syntax->count > 2 ? syntax->arguments[2]->name : "", level),
        level};
    struct binder inner = *binder;
    inner.lambda = &frame;
    const struct expr *body = is_test ? bind_condition(&inner, syntax->arguments[0], "lambda")
                                      : bind_expr(&inner, syntax->arguments[0]);
    planner->position = position;
    return term_close_lambda(planner, frame.made, body);
}

bool bind_is_place(const struct syntax *syntax) {
    return syntax->kind == SYNTAX_NUMBER && !strpbrk((const char *)syntax->text.data, ".eE");
}

struct syntax *bind_syntax_of(struct planner *planner, const struct expr *bound) {
    struct syntax syntax = {SYNTAX_BOUND, planner->position, .bound = bound};
    return arena_copy(planner->arena, &syntax, sizeof syntax);
}

struct syntax *bind_syntax_call(struct planner *planner, const char *name,
                                const struct expr *const *arguments, int count) {
    struct syntax call = {SYNTAX_CALL, planner->position, .name = name};
    for (int i = 0; i < count; i++)
        ARENA_PUSH(planner->arena, call.arguments, call.count) =
            bind_syntax_of(planner, arguments[i]);
    return arena_copy(planner->arena, &call, sizeof call);
}

struct syntax *bind_syntax_around(struct planner *planner, const char *name, struct syntax *first,
                                  struct syntax *second) {
    struct syntax *call = bind_syntax_call(planner, name, NULL, 0);
    ARENA_PUSH(planner->arena, call->arguments, call->count) = first;
    if (second) ARENA_PUSH(planner->arena, call->arguments, call->count) = second;
    return call;
}

const struct expr *bind_function(struct planner *planner, const char *name,
                                 const struct expr *const *arguments, int count) {
    struct binder binder = {.planner = planner, .scope = &(struct scope){0}};
    return bind_call(&binder, bind_syntax_call(planner, name, arguments, count));
}

// An aggregate of nothing but an outer query's columns is that query's.
static const struct expr *bind_any_call(const struct binder *binder, const struct syntax *call) {
    if (binder->select && strcmp(call->name, "unnest") == 0)
        return select_bind_unnest(binder, call);
    bool is_grouping =
        strcmp(call->name, "grouping") == 0 || strcmp(call->name, "grouping_id") == 0;
    bool is_inner = binder->around && binder->around->correlation;
    struct correlation *outer = is_inner && (is_grouping || call_is_aggregate(call))
                                    ? bind_nearest_outer(binder, call)
                                    : NULL;
    if (outer) binder = outer->outer;
    const struct expr *value =
        (is_grouping && binder->select ? select_bind_grouping : bind_call)(binder, call);
    return outer ? correlation_read(outer, value) : value;
}

static const struct expr *bind_subquery_or_key(const struct binder *binder,
                                               const struct syntax *syntax) {
    struct key_subqueries *keys = binder->key_subqueries;
    for (int i = 0; keys && i < keys->count; i++)
        if (are_written_alike(binder->planner, keys->items[i].syntax, syntax))
            return keys->items[i].value;
    const struct expr *value = (syntax->query ? bind_subquery : bind_any_element)(binder, syntax);
    if (keys && !keys->is_closed)
        ARENA_PUSH(binder->planner->arena, keys->items, keys->count) =
            (struct key_subquery){syntax, value};
    return value;
}

static const struct expr *bind_column_at(const struct binder *binder, const struct syntax *place) {
    struct planner *planner = binder->planner;
    // In a join's condition, the left side's names are beside the right side's.
    struct named_rows all = {0};
    if (binder->scope->beside) relation_append(planner, &all, binder->scope->beside);
    relation_append(planner, &all, binder->scope);
    struct exprs columns = relation_values(planner, &all);
    return columns.items[bind_place(planner, place, columns.count)];
}

const struct expr *bind_expr(const struct binder *binder, const struct syntax *syntax) {
    struct planner *planner = binder->planner;
    planner->position = syntax->position;
    switch (syntax->kind) {
    case SYNTAX_NULL: return term_null(planner, type_of(TYPE_NULL));
    case SYNTAX_TRUE:
    case SYNTAX_FALSE: return term_integer(planner, TYPE_BOOL, syntax->kind == SYNTAX_TRUE);
    case SYNTAX_NUMBER:
    case SYNTAX_STRING:
    case SYNTAX_PARAMETER: return bind_parameter(binder, syntax, NULL);
    case SYNTAX_BOUND: return syntax->bound;
    case SYNTAX_NAME:
    case SYNTAX_FIELD: return bind_name(binder, syntax);
    case SYNTAX_CALL: return bind_any_call(binder, syntax);
    case SYNTAX_PLACE: return bind_column_at(binder, syntax);
    case SYNTAX_SCALAR:
    case SYNTAX_EXISTS:
    case SYNTAX_ARRAY:
    case SYNTAX_ANY:
    case SYNTAX_ANY_ELEMENT: return bind_subquery_or_key(binder, syntax);
    case SYNTAX_STAR:
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "A star is not supported here. It can stand in \"select\", \"where\" and "
                     "\"order by\".");
    case SYNTAX_INTERVAL: return bind_written_interval(binder, syntax);
    case SYNTAX_CAST:
    case SYNTAX_TRY_CAST: return bind_cast(binder, syntax);
    default: return bind_arrow(binder, syntax);
    }
}

const struct expr *bind_condition(const struct binder *binder, const struct syntax *syntax,
                                  const char *what) {
    const struct expr *value = bind_expr(binder, syntax);
    binder->planner->position = syntax->position;
    return coerce_argument(binder->planner, value, TYPE_BOOL, what);
}
