// `list_reduce`. Lambdas run for all elements at once, so it takes those that join their result so
// far with a value of the element alone, and becomes a function of the list of these values:
//
//   list_reduce(l, (a, x) -> a + x * 2)   =>   l[1] + list_sum(list_transform(l[2:], x -> x * 2))
#include "engine/plan/bind/bind.h"

#include <strings.h>

// In `whole`, `a` is the first result, and `l` the values that are joined to it.
static const struct reduction {
    const char *name, *whole;
    bool commutes;
} reductions[] = {
    {"+", "if(list_count(l) = len(l), a + coalesce(list_sum(l), 0), null)", true},
    {"-", "if(list_count(l) = len(l), a - coalesce(list_sum(l), 0), null)", false},
    {"||", "if(list_count(l) = len(l), a || _joined(l), null)", false},
    {"concat", "if(len(l) = 0, a::string, concat(a, _joined(l)))", false},
    {"least", "least(a, list_min(l))", true},
    {"greatest", "greatest(a, list_max(l))", true},
    {"AND", "a and list_all(l, x -> x is not false) and nullif(list_count(l) = len(l), false)",
     true},
    {"OR", "a or list_any(l, x -> x) or nullif(list_count(l) < len(l), true)", true},
};

static _Noreturn void refuse(const struct call *call) {
    planner_fail(call->planner, STATUS_INVALID_EXPRESSION,
                 "This lambda of \"%s\" is not supported. It must be like (a, x) -> a + f(x), with "
                 "+, -, ||, concat, least, greatest, and or or. For a product there is "
                 "list_product, and for anything else \"with recursive\".",
                 call->name);
}

static bool is_name(const struct syntax *syntax, const char *name) {
    return syntax->kind == SYNTAX_NAME && strcasecmp(syntax->name, name) == 0;
}

static bool mentions(const struct syntax *syntax, const char *name) {
    for (int i = 0; i < syntax->count; i++)
        if (mentions(syntax->arguments[i], name)) return true;
    return is_name(syntax, name);
}

// What `body` joins to the result so far, which is called `name`: `b || c` of `(a || b) || c`. NULL
// if it is no such expression.
static struct syntax *joined_value(struct planner *planner, const struct reduction *reduction,
                                   const struct syntax *body, const char *name) {
    if (body->kind != SYNTAX_CALL || body->count < 2 || strcmp(body->name, reduction->name) != 0)
        return NULL;
    struct syntax *rest = NULL;
    bool has_result = false;
    for (int i = 0; i < body->count; i++) {
        struct syntax *part = body->arguments[i];
        if (mentions(part, name)) {
            if (has_result || (i && !reduction->commutes)) return NULL;
            has_result = true;
            if (is_name(part, name)) continue;
            part = joined_value(planner, reduction, part, name);
            if (!part) return NULL;
        }
        // What is subtracted adds up.
        const char *joiner = strcmp(body->name, "-") == 0 ? "+" : body->name;
        rest = rest ? bind_syntax_around(planner, joiner, rest, part) : part;
    }
    return has_result ? rest : NULL;
}

static const struct expr *reduce(const struct call *call) {
    struct planner *planner = call->planner;
    const struct syntax *written = call->syntax->arguments[1];
    if (written->kind != SYNTAX_LAMBDA || written->count != 3) refuse(call);
    const struct reduction *reduction = reductions;
    struct syntax *value;
    while (!(value = joined_value(planner, reduction, written->arguments[0],
                                  written->arguments[1]->name)))
        if (++reduction == reductions + COUNT_OF(reductions)) refuse(call);

    const struct expr *list = bind_as_list(planner, call->arguments[0], call->name);
    bool has_first = call->count > 2;
    const struct expr *first =
        has_first ? call->arguments[2] : EXPAND(call, "l", "list_first(l)", list);
    struct syntax lambda = *written;
    lambda.arguments = (struct syntax *[]){value, written->arguments[2]};
    lambda.count = 2;
    struct syntax *rest =
        bind_syntax_of(planner, has_first ? list : EXPAND(call, "l", "l[2:]", list));
    const struct expr *values =
        bind_expr(call->binder, bind_syntax_around(planner, "list_transform", rest, &lambda));
    if (type_is_nested(first->type) || type_is_nested(values->type->fields[0].type)) refuse(call);
    const struct expr *result =
        bind_unless_null(planner, list, EXPAND(call, "a, l", reduction->whole, first, values));
    return has_first ? result
                     : bind_required(
                           planner, result, EXPAND(call, "l", "len(l) > 0", list),
                           term_string(planner, call->name),
                           "\"{}\" has an empty list. Give it a first value as a third argument.");
}

const struct signature reduce_signatures[] = {
    {"list_reduce", reduce, 2, 3, .unbound = 2},
    {"array_reduce", reduce, 2, 3, .unbound = 2},
    {"reduce", reduce, 2, 3, .unbound = 2},
    {0},
};
