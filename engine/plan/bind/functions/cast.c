// Casts as they are written, to a type by its name.
#include "engine/plan/bind/bind.h"

#include "engine/plan/syntax/hints.h"

#include <string.h>

const struct expr *bind_known_as(struct planner *planner, const struct expr *call,
                                 const struct type *type) {
    if (call->kind != EXPR_CALL) return TERM_CALL(planner, FUNCTION_CAST, type, call);
    return term_call(planner, call->function, call->option, type, call->argument_count,
                     call->arguments);
}

const struct expr *coerce_to_meaning(struct planner *planner, const struct expr *value,
                                     enum meaning meaning, bool is_lenient) {
    const struct type *type = meaning == MEANS_JSON ? &json_text_type : &uuid_text_type;
    if (value->type->meaning == meaning) return value;
    if (value->type->kind == TYPE_NULL && !value->is_volatile) return term_null(planner, type);
    const struct expr *literal = is_string_literal(value) && meaning == MEANS_UUID
                                     ? literal_cast(planner, value, type)
                                     : NULL;
    if (literal) return literal;
    const char *name = is_lenient ? "_as_uuid" : "_checked_uuid";
    if (meaning == MEANS_JSON)
        name = value->type->kind != TYPE_STRING || value->type->meaning == MEANS_UUID ? "to_json"
               : is_lenient                                                           ? "_as_json"
                            : "_checked_json";
    else if (value->type->kind == TYPE_BINARY)
        value = bind_function(planner, "hex", &value, 1);
    else
        value = coerce_argument(planner, bind_json_scalar(planner, value), TYPE_STRING, "uuid");
    return bind_known_as(planner, bind_function(planner, name, &value, 1), type);
}

const struct expr *coerce_uuid_bytes(struct planner *planner, const struct expr *uuid) {
    return bind_function(planner, "_uuid_bytes", &uuid, 1);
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
    const struct type *type = type_parse(planner->arena, syntax->name);
    if (!type) fail_type(planner, syntax->name);
    const struct expr *value = bind_expr(binder, syntax->arguments[0]);
    planner->position = syntax->position;
    struct call call = {binder, planner, .syntax = syntax};
    if (type_is_nested(type) && value->type->kind == TYPE_STRING)
        return bind_from_json(&call, value, coerce_checked(planner, type),
                              syntax->kind == SYNTAX_TRY_CAST);
    if (type->kind != TYPE_STRING) value = bind_json_scalar(planner, value);
    // `timestamptz` names no zone: a timestamp keeps its own, or takes the request's.
    if (type->note && !strchr(syntax->name, ','))
        type = type_temporal(planner->arena, type->kind, type->scale,
                             value->type->note ?: coerce_zoned(planner, NULL)->note);
    value =
        coerce_cast(planner, value, coerce_checked(planner, type), syntax->kind == SYNTAX_TRY_CAST);
    // JSON or a UUID that is cast to a string is from then on only that.
    return type_same(value->type, type) ? value : TERM_CALL(planner, FUNCTION_CAST, type, value);
}
