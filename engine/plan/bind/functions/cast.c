// Casts as they are written, to a type by its name.
#include "engine/plan/bind/bind.h"

#include "engine/plan/syntax/hints.h"

#include <strings.h>

const struct expr *bind_known_as(struct planner *planner, const struct expr *call,
                                 const struct type *type) {
    if (call->kind != EXPR_CALL) return TERM_CALL(planner, FUNCTION_CAST, type, call);
    return term_call(planner, call->function, call->option, type, call->argument_count,
                     call->arguments);
}

// JSON is a string, which a cast checks.
static const struct expr *cast_to_json(const struct binder *binder, const struct syntax *syntax) {
    struct call call = {binder, binder->planner, .syntax = syntax};
    const struct expr *value = call_bind(&call, 0);
    if (is_json_text(value)) return value;
    return EXPAND(&call, "j",
                  value->type->kind != TYPE_STRING  ? "to_json(j)"
                  : syntax->kind == SYNTAX_TRY_CAST ? "_known_json(if(json_valid(j), j, null))"
                                                    : "_known_json(_if_json(j, j))",
                  value);
}

// A UUID is a string too, in the usual spelling.
static const struct expr *cast_to_uuid(const struct binder *binder, const struct syntax *syntax) {
    struct call call = {binder, binder->planner, .syntax = syntax};
    const struct expr *value = call_bind(&call, 0);
    if (value->type == &uuid_text_type) return value;
    value = value->type->kind == TYPE_BINARY
                ? EXPAND(&call, "b", "hex(b)", value)
                : coerce_argument(call.planner, bind_json_scalar(call.planner, value), TYPE_STRING,
                                  "uuid");
    value = EXPAND(&call, "s",
                   syntax->kind == SYNTAX_TRY_CAST
                       ? "_as_uuid(s)"
                       : "_made(_as_uuid(s), s, 'The string ''{}'' is not a UUID. Use try_cast to "
                         "get null for such rows.')",
                   value);
    return bind_known_as(call.planner, value, &uuid_text_type);
}

static _Noreturn void fail_type(struct planner *planner, const char *name) {
    const char *hint =
        hint_about(HINT_TYPE, arena_print(planner->arena, "%.*s", (int)strcspn(name, "([ "), name));
    if (hint)
        planner_fail(planner, STATUS_INVALID_EXPRESSION, "The type \"%.200s\" is not supported.%s",
                     name, hint);
    planner_fail(
        planner, STATUS_INVALID_EXPRESSION,
        "\"%.200s\" is not a type. Types are bool, int8 to int64, uint8 to uint64, "
        "float32, float64, decimal(p,s) with up to 38 digits, date, time, timestamp, interval, "
        "string, binary, list<T> and struct<name: T>.",
        name);
}

const struct expr *bind_cast(const struct binder *binder, const struct syntax *syntax) {
    struct planner *planner = binder->planner;
    if (strcasecmp(syntax->name, "json") == 0) return cast_to_json(binder, syntax);
    if (strcasecmp(syntax->name, "uuid") == 0) return cast_to_uuid(binder, syntax);
    const struct type *type = type_parse(planner->arena, syntax->name);
    if (!type) fail_type(planner, syntax->name);
    const struct expr *value = bind_expr(binder, syntax->arguments[0]);
    planner->position = syntax->position;
    struct call call = {binder, planner, .syntax = syntax};
    if (type_is_nested(type) && value->type->kind == TYPE_STRING) {
        if (strncasecmp(syntax->name, "json[]", sizeof "json[]") == 0)
            return EXPAND(&call, "j", "j -> '$[*]'", value);
        return bind_from_json(&call, value, coerce_checked(planner, type),
                              syntax->kind == SYNTAX_TRY_CAST);
    }
    if (type->kind != TYPE_STRING) value = bind_json_scalar(planner, value);
    // `timestamptz` names no zone: a timestamp keeps its own, or takes the request's.
    if (type->note && !strchr(syntax->name, ','))
        type = type_temporal(planner->arena, type->kind, type->scale,
                             value->type->note ?: coerce_zoned(planner, NULL)->note);
    value =
        coerce_cast(planner, value, coerce_checked(planner, type), syntax->kind == SYNTAX_TRY_CAST);
    // JSON or a UUID that is cast to a string is from then on only that.
    return text_types_agree(value->type, type) ? value
                                               : TERM_CALL(planner, FUNCTION_CAST, type, value);
}
