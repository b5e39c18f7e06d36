// Functions of JSON in strings, and lists and structs as text.
#include "engine/plan/bind/bind.h"

#include "kernels/ops/ops_json.h"

#include <float.h>

// The value at a path, of a text that is taken for JSON.
static const struct expr *found(const struct call *call, const struct expr *json,
                                const struct expr *path) {
    if (type_is_integer(path->type))
        return EXPAND(call, "j, i", "_json_find(j, '$[' || i || ']')", json, path);
    path = coerce_argument(call->planner, path, TYPE_STRING, call->name);
    return EXPAND(call, "j, p", "_json_find(j, p)", json, path);
}

// Where the first [*] or .* of a path starts, or NULL.
static const char *wildcard_in(const struct expr *path) {
    if (!is_string_literal(path)) return NULL;
    expr_settle(path);
    const char *text = (const char *)path->literal.text.data;
    bool is_quoted = false;
    for (const char *at = text; *text == '$' && *at; at++) {
        is_quoted ^= *at == '"';
        if (!is_quoted &&
            (strncmp(at, "[*]", 3) == 0 || (strncmp(at, ".*", 2) == 0 && at[2] != '*')))
            return at;
    }
    return NULL;
}

static const struct expr *checked_path(const struct call *call, const struct expr *value,
                                       const struct expr *path) {
    if (path->type->kind != TYPE_STRING) return value;
    const char *message = "'{}' is not a path. Write one as '$.key[0]' or '/key/0'.";
    if (!is_string_literal(path))
        return bind_required(call->planner, value, EXPAND(call, "p", "_json_is_path(p)", path),
                             path, message);
    if (op_json_is_path(path->literal.text)) return value;
    planner_fail(call->planner, STATUS_INVALID_EXPRESSION, "'%.200s%s", path->literal.text.data,
                 message + 3);
}

// The values that a path with wildcards leads to, from each of a list of values.
static const struct expr *all_found(const struct call *call, const struct expr *values,
                                    const struct expr *path) {
    struct planner *planner = call->planner;
    for (const char *wildcard; true;) {
        const char *text = (const char *)path->literal.text.data;
        wildcard = wildcard_in(path);
        const struct expr *start =
            !wildcard ? path
                      : term_string(planner, arena_print(planner->arena, "%.*s",
                                                         (int)(wildcard - text), text));
        values = EXPAND(call, "l, p",
                        "list_filter(list_transform(l, j -> _json_find(j, p)), j -> j is not null)",
                        checked_path(call, values, start), start);
        if (!wildcard) return values;
        values = EXPAND(call, "l, bracket",
                        "flatten(list_transform(list_filter(l, j -> starts_with(j, bracket)), j -> "
                        "_json_members(j, false)))",
                        values, term_string(planner, *wildcard == '[' ? "[" : "{"));
        path = term_string(
            planner, arena_print(planner->arena, "$%s", wildcard + (*wildcard == '[' ? 3 : 2)));
    }
}

static const char *const answers[] = {
    "_known_json(_json_tidy(v))",
    "_json_text(v)",
    "if(starts_with(v, '{') or starts_with(v, '[') or v = 'null', null, _json_tidy(v))",
    "v is not null",
    "_json_type(v)",
    "list_transform(_json_members(v, true), k -> _json_text(k))",
    "if(v is null, null, if(starts_with(v, '['), len(_json_members(v, false)), 0))",
};
enum { AS_JSON, AS_TEXT, AS_SCALAR, AS_EXISTENCE, AS_TYPE, AS_KEYS, AS_LENGTH };

static const struct expr *answer_at(const struct call *call, const struct expr *json,
                                    const struct expr *path) {
    const char *answer = answers[call->signature->option];
    const char *of_each = arena_print(call->planner->arena,
                                      "if(j is null, null, list_transform(l, v -> %s))", answer);
    if (path->type->kind == TYPE_LIST)
        return EXPAND(call, "j, l", of_each, json,
                      EXPAND(call, "j, l", "list_transform(l, p -> _json_find(j, p))", json, path));
    if (wildcard_in(path))
        return EXPAND(call, "j, l", of_each, json,
                      all_found(call, EXPAND(call, "j", "[j]", json), path));
    const struct expr *value = EXPAND(call, "v", answer, found(call, json, path));
    if (call->signature->option == AS_EXISTENCE)
        value = EXPAND(call, "j, p, v", "if(j is null or p is null, null, v)", json, path, value);
    return checked_path(call, value, path);
}

// Whether it is a check of a document, around that document or a value that was extracted from it.
static bool is_checked(const struct expr *text) {
    return expr_is_call(text, FUNCTION_REQUIRE) &&
           expr_is_call(text->arguments[1], FUNCTION_JSON_VALID) &&
           (expr_is_call(text->arguments[0], FUNCTION_JSON_TIDY) ||
            text->arguments[0] == text->arguments[2]);
}

const struct expr *bind_json_scalar(struct planner *planner, const struct expr *value) {
    if (!is_json_text(value)) return value;
    return bind_function(planner, "->>", (const struct expr *[]){value, term_string(planner, "$")},
                         2);
}

// The check is kept outside, so that the rest can be done once for each string of a dictionary. A
// value that was itself extracted needs neither a check of its own nor tidying.
static const struct expr *extract(const struct call *call) {
    const struct expr *json = call_argument(call, 0, TYPE_STRING), *whole = json;
    if (is_checked(json)) {
        whole = json->arguments[2];
        json = json->arguments[0] == whole ? whole : json->arguments[0]->arguments[0];
    }
    const struct expr *path =
        call->count > 1 ? call->arguments[1] : term_string(call->planner, "$");
    return EXPAND(call, "v, j", "_if_json(v, j)", answer_at(call, json, path), whole);
}

// `json` is a value that has been found in a valid document, or null.
static const struct expr *converted(const struct call *call, const struct expr *json,
                                    const struct type *type, bool is_lenient) {
    struct planner *planner = call->planner;
    if (type->meaning == MEANS_JSON)
        return EXPAND(call, "j", "_known_json(nullif(_json_tidy(j), 'null'))", json);
    if (!type_is_nested(type))
        return coerce_cast(planner, EXPAND(call, "j", "_json_text(j)", json), type, is_lenient);
    if (type->kind == TYPE_LIST && bind_is_map(type))
        json = EXPAND(call, "j",
                      "if(starts_with(j, '{'), _json_pairs(j, _json_members(j, true)), j)", json);
    const struct expr *value;
    if (type->kind == TYPE_LIST) {
        const struct expr *members = EXPAND(call, "j", "_json_members(j, false)", json);
        struct made_lambda lambda = term_open_lambda(planner, members);
        value = bind_transformed(planner, members, lambda,
                                 converted(call, lambda.element, type->fields[0].type, is_lenient));
    } else {
        const struct expr **fields =
            ARENA_NEW(planner->arena, const struct expr *, type->field_count);
        for (int i = 0; i < type->field_count; i++) {
            const struct expr *path =
                EXPAND(call, "key", "'/' || replace(replace(key, '~', '~0'), '/', '~1')",
                       term_string(planner, type->fields[i].name));
            fields[i] = converted(call, found(call, json, path), type->fields[i].type, is_lenient);
        }
        value = term_call(planner, FUNCTION_STRUCT, 0, type, type->field_count, fields);
    }
    const struct expr *fits = EXPAND(
        call, "j", type->kind == TYPE_LIST ? "starts_with(j, '[')" : "starts_with(j, '{')", json);
    value = bind_choice(planner, fits, value, term_null(planner, type));
    if (is_lenient) return value;
    return bind_required(
        planner, value, EXPAND(call, "fits, j", "fits or j = 'null'", fits, json), json,
        type->kind == TYPE_LIST ? "The JSON {} is not an array." : "The JSON {} is not an object.");
}

static bool holds_struct(const struct type *type) {
    while (type->kind == TYPE_LIST) type = type->fields[0].type;
    return type->kind == TYPE_STRUCT;
}

// A text such as [a, 'b', NULL] or {k: 1} as JSON, token by token. A colon ends a bare word only
// where there may be keys.
static const struct expr *json_spelling(const struct call *call, const struct expr *text,
                                        const struct type *type) {
    const char *marks = holds_struct(type) ? "\\[\\]{},:" : "\\[\\]{},";
    const char *token = arena_print(
        call->planner->arena,
        "(?s)'(?:[^'\\\\]|\\\\.)*'|\"(?:[^\"\\\\]|\\\\.)*\"|[^%s\\s](?:[^%s]*[^%s\\s])?|\\S", marks,
        marks, marks);
    return EXPAND(call, "s, token",
                  "if(not json_valid(s), _joined(list_transform(regexp_extract_all(s, token), t -> "
                  "_json_token(t))), s)",
                  text, term_string(call->planner, token));
}

const struct expr *bind_from_json(const struct call *call, const struct expr *text,
                                  const struct type *type, bool is_lenient) {
    const struct expr *json = is_json_text(text) ? text : json_spelling(call, text, type);
    const struct expr *is_readable =
        EXPAND(call, "s, j", "json_valid(s) or json_valid(j)", text, json);
    if (is_lenient)
        is_readable = EXPAND(call, "holds, s", "holds or left(ltrim(s), 1) not in ('[', '{', '(')",
                             is_readable, text);
    return bind_required(
        call->planner,
        converted(call, EXPAND(call, "j", "_json_find(j, '$')", json), type, is_lenient),
        is_readable, text,
        "A cast of '{}' to a list or a struct is not supported. Write it as JSON, or as in '[a, "
        "NULL]'.");
}

// From a structure such as {"a": ["INTEGER"]}, or NULL.
static const struct type *described_type(struct arena *arena, const json_t *structure) {
    if (json_is_string(structure)) return type_parse(arena, json_string_value(structure));
    if (json_array_size(structure) == 1) {
        const struct type *element = described_type(arena, json_array_get(structure, 0));
        return element ? type_list(arena, element) : NULL;
    }
    struct field *fields = ARENA_NEW(arena, struct field, json_object_size(structure));
    int count = 0;
    const char *key;
    const json_t *member;
    json_object_foreach((json_t *)structure, key, member) {
        fields[count] =
            (struct field){arena_print(arena, "%s", key), described_type(arena, member)};
        if (!fields[count++].type) return NULL;
    }
    return count ? type_struct(arena, fields, count) : NULL;
}

// `option` says that a value of another type gives null.
static const struct expr *from_json(const struct call *call) {
    const struct literal *written = call_literal(call, 1, TYPE_STRING);
    if (!written) return term_null(call->planner, type_of(TYPE_NULL));
    json_t *structure = json_loadb((const char *)written->text.data, (size_t)written->text.length,
                                   JSON_DECODE_ANY, NULL);
    const struct type *type = described_type(call->planner->arena, structure);
    json_decref(structure);
    if (!type)
        planner_fail(
            call->planner, STATUS_INVALID_EXPRESSION,
            "\"%s\" takes a structure such as '{\"name\": \"VARCHAR\", \"ids\": [\"INTEGER\"]}'.",
            call->name);
    const struct expr *text = call_argument(call, 0, TYPE_STRING);
    return EXPAND(call, "v, j", "_if_json(v, j)",
                  converted(call, EXPAND(call, "j", "_json_find(j, '$')", text),
                            coerce_checked(call->planner, type), call->signature->option),
                  text);
}

static const struct expr *known_as_json(const struct call *call, const struct expr *text) {
    return bind_known_as(call->planner, text, &json_text_type);
}

// `option` is the meaning.
static const struct expr *known(const struct call *call) {
    return bind_known_as(call->planner, call_argument(call, 0, TYPE_STRING),
                         call->signature->option == MEANS_JSON ? &json_text_type : &uuid_text_type);
}

static const struct expr *joined(struct planner *planner, const struct expr *a,
                                 const struct expr *b) {
    return TERM_CALL(planner, FUNCTION_CONCAT, type_of(TYPE_STRING), a, b);
}

static const struct expr *member_text(struct planner *planner, const struct expr *value,
                                      bool as_json) {
    const struct type *string = type_of(TYPE_STRING);
    const struct expr *text = type_is_nested(value->type)
                                  ? coerce_nested_text(planner, value, as_json)
                                  : coerce_to(planner, value, TYPE_STRING);
    if (as_json && is_json_text(value))
        text = TERM_CALL(planner, FUNCTION_JSON_TIDY, string, text);
    else if (as_json && (type_is_float(value->type) ||
                         (value->type->kind == TYPE_DECIMAL && value->type->scale &&
                          value->type->precision <= DBL_DIG)))
        text = bind_function(planner, "_json_real", &value, 1);
    else if (!type_is_nested(value->type) && !type_is_number(value->type) &&
             value->type->kind > TYPE_BOOL)
        text =
            TERM_CALL(planner, as_json ? FUNCTION_JSON_QUOTE : FUNCTION_QUOTE_MEMBER, string, text);
    return TERM_CALL(planner, FUNCTION_COALESCE, string, text,
                     term_string(planner, as_json ? "null" : "NULL"));
}

// In halves, so that many fields make no deep expression.
static const struct expr *fields_text(struct planner *planner, const struct expr *value, int first,
                                      int count, bool as_json) {
    if (count > 1)
        return joined(planner,
                      joined(planner, fields_text(planner, value, first, count / 2, as_json),
                             term_string(planner, as_json ? "," : ", ")),
                      fields_text(planner, value, first + count / 2, count - count / 2, as_json));
    const struct expr *field = expr_is_call(value, FUNCTION_STRUCT)
                                   ? value->arguments[first]
                                   : term_field(planner, value, first);
    const struct expr *text = member_text(planner, field, as_json);
    const char *name = value->type->fields[first].name;
    if (as_json)
        return joined(planner,
                      joined(planner, member_text(planner, term_string(planner, name), true),
                             term_string(planner, ":")),
                      text);
    return coerce_is_row(value->type)
               ? text
               : joined(planner, term_string(planner, arena_print(planner->arena, "'%s': ", name)),
                        text);
}

const struct expr *coerce_nested_text(struct planner *planner, const struct expr *value,
                                      bool as_json) {
    const struct type *string = type_of(TYPE_STRING);
    const struct expr *inside;
    const char *brackets = value->type->kind == TYPE_LIST           ? "[]"
                           : !as_json && coerce_is_row(value->type) ? "()"
                                                                    : "{}";
    if (value->type->kind == TYPE_LIST) {
        struct made_lambda lambda = term_open_lambda(planner, value);
        // As in DuckDB, a list of JSON has its elements as they are.
        const struct expr *element = !as_json && is_json_text(lambda.element)
                                         ? TERM_CALL(planner, FUNCTION_COALESCE, string,
                                                     lambda.element, term_string(planner, "NULL"))
                                         : member_text(planner, lambda.element, as_json);
        const struct expr *texts =
            TERM_CALL(planner, FUNCTION_LIST_TRANSFORM, type_list(planner->arena, string), value,
                      term_close_lambda(planner, lambda, element));
        inside = TERM_CALL(planner, FUNCTION_LIST_JOIN, string, texts,
                           term_string(planner, as_json ? "," : ", "));
    } else {
        inside = bind_choice(planner, TERM_TEST(planner, FUNCTION_IS_NULL, value),
                             term_null(planner, string),
                             value->type->field_count
                                 ? fields_text(planner, value, 0, value->type->field_count, as_json)
                                 : term_string(planner, ""));
    }
    return joined(planner,
                  joined(planner,
                         term_string(planner, arena_print(planner->arena, "%.1s", brackets)),
                         inside),
                  term_string(planner, brackets + 1));
}

static const struct expr *to_json(const struct call *call) {
    return known_as_json(call,
                         bind_unless_null(call->planner, call->arguments[0],
                                          member_text(call->planner, call->arguments[0], true)));
}

// `option` says whether keys and values come by turns.
static const struct expr *json_of_members(const struct call *call) {
    struct planner *planner = call->planner;
    bool has_keys = call->signature->option;
    if (has_keys && call->count % 2)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"json_object\" takes a value after each key.");
    const struct expr *text = term_string(planner, has_keys ? "{" : "[");
    for (int i = 0; i < call->count; i++) {
        bool is_key = has_keys && i % 2 == 0;
        if (i) text = joined(planner, text, term_string(planner, has_keys && !is_key ? ":" : ","));
        text = joined(planner, text,
                      is_key ? EXPAND(call, "k", "_json_quote(k::string)", call->arguments[i])
                             : member_text(planner, call->arguments[i], true));
    }
    return known_as_json(call, joined(planner, text, term_string(planner, has_keys ? "}" : "]")));
}

#define AT_PATH(name, least, answer)                                                               \
    { name, extract, least, 2, .option = (answer) }

const struct signature json_signatures[] = {
    AT_PATH("->", 2, AS_JSON),
    AT_PATH("json_extract", 2, AS_JSON),
    AT_PATH("json_extract_path", 2, AS_JSON),
    AT_PATH("->>", 2, AS_TEXT),
    AT_PATH("json_extract_string", 2, AS_TEXT),
    AT_PATH("json_extract_path_text", 2, AS_TEXT),
    AT_PATH("json_value", 2, AS_SCALAR),
    AT_PATH("json_exists", 2, AS_EXISTENCE),
    AT_PATH("json_type", 1, AS_TYPE),
    AT_PATH("json_keys", 1, AS_KEYS),
    AT_PATH("json_array_length", 1, AS_LENGTH),
    {"json", extract, 1, 1, .option = AS_JSON},
    {"_known_json", known, 1, 1, .option = MEANS_JSON},
    {"_known_uuid", known, 1, 1, .option = MEANS_UUID},
    {"from_json", from_json, 2, 2, .option = true},
    {"json_transform", from_json, 2, 2, .option = true},
    {"from_json_strict", from_json, 2, 2, .option = false},
    {"json_transform_strict", from_json, 2, 2, .option = false},
    {"to_json", to_json, 1, .most = 1},
    {"json_quote", to_json, 1, .most = 1},
    {"row_to_json", to_json, 1, .most = 1},
    {"array_to_json", to_json, 1, .most = 1},
    {"json_array", json_of_members, 0, ANY_COUNT, .option = false},
    {"json_object", json_of_members, 0, ANY_COUNT, .option = true},
    {0},
};
