// Functions of numbers and of strings.
#include "engine/plan/bind/bind.h"

#include <ctype.h>

static const struct expr *like(const struct call *call) {
    for (int i = 0; i < call->count; i++) call->arguments[i] = call_argument(call, i, TYPE_STRING);
    return term_call(call->planner, call->signature->function, 0, type_of(TYPE_BOOL), call->count,
                     call->arguments);
}

static const struct expr *whole(struct planner *planner, int64_t value) {
    return term_integer(planner, TYPE_INT64, value);
}

static const struct expr *is_negative(struct planner *planner, const struct expr *number) {
    return bind_comparison(planner, FUNCTION_LESS, number, term_integer(planner, TYPE_INT32, 0));
}

static const struct expr *number_of(const struct call *call) {
    const struct expr *value =
        literal_beside(call->planner, call->arguments[0], type_of(TYPE_FLOAT64));
    return coerce_number(call->planner, value, call->name);
}

static const struct expr *absolute(const struct call *call) {
    const struct expr *value = number_of(call);
    if (value->type->kind >= TYPE_UINT8 && value->type->kind <= TYPE_UINT64) return value;
    if (type_is_integer(value->type)) value = coerce_to(call->planner, value, TYPE_INT64);
    return TERM_CALL(call->planner, FUNCTION_ABS, value->type, value);
}

static const struct expr *sign(const struct call *call) {
    return TERM_CALL(call->planner, FUNCTION_SIGN, type_of(TYPE_INT8), number_of(call));
}

static const struct expr *to_whole(struct planner *planner, enum function function,
                                   const struct expr *value) {
    if (type_is_integer(value->type)) return coerce_to(planner, value, TYPE_FLOAT64);
    const struct type *type = value->type;
    if (type->kind == TYPE_DECIMAL && type->scale == 0) return value;
    if (type->kind == TYPE_DECIMAL) type = type_decimal(planner->arena, type->precision, 0);
    return TERM_CALL(planner, function, type, value);
}

static const struct expr *floor_or_ceil(const struct call *call) {
    return to_whole(call->planner, call->signature->function, number_of(call));
}

const struct expr *bind_truncated(struct planner *planner, const struct expr *number) {
    if (type_is_integer(number->type)) return number;
    return bind_choice(planner, is_negative(planner, number),
                       to_whole(planner, FUNCTION_CEIL, number),
                       to_whole(planner, FUNCTION_FLOOR, number));
}

static const struct expr *truncated(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *value = number_of(call);
    if (call->count == 1) return bind_truncated(planner, value);
    if (type_is_float(value->type))
        return coerce_cast(planner, EXPAND(call, "x, n", "_cut(x, n)", value, call->arguments[1]),
                           value->type, false);
    const struct literal *digits = call_literal(call, 1, TYPE_INT64);
    if (!digits) return term_null(planner, value->type);
    int scale = value->type->scale;
    if (digits->integer >= scale) return value;
    if (digits->integer <= scale - DECIMAL_DIGITS) return EXPAND(call, "x", "round(x - x)", value);
    const struct expr *unit =
        term_literal(planner, type_decimal(planner->arena, DECIMAL_DIGITS, scale),
                     (struct literal){.integer = power_of_ten(scale - (int)digits->integer)}, NULL);
    return EXPAND(call, "x, n", "round(x, n)",
                  coerce_cast(planner, EXPAND(call, "x, unit", "x - x % unit", value, unit),
                              value->type, false),
                  call->arguments[1]);
}

static const struct expr *is_finite(const struct call *call) {
    const struct expr *value = call->arguments[0];
    if (!type_is_dated(value->type)) return bind_typed(call, FUNCTION_ISFINITE);
    return EXPAND(call, "t", "t > '-infinity' and t < 'infinity'", value);
}

static const struct expr *is_infinite(const struct call *call) {
    if (type_is_dated(call->arguments[0]->type))
        return EXPAND(call, "t", "not isfinite(t)", call->arguments[0]);
    return EXPAND(call, "x", "abs(x) = 'inf'::float64", call_argument(call, 0, TYPE_FLOAT64));
}

static const struct expr *rounded(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *value = number_of(call);
    const struct type *type = value->type;
    const struct expr *digits = whole(planner, 0);
    if (call->count > 1)
        digits = coerce_argument(planner, call->arguments[1], TYPE_INT64, call->name);
    if (type_is_float(type)) return TERM_CALL(planner, FUNCTION_ROUND, type, value, digits);
    if (call->count > 1 && !call_literal(call, 1, TYPE_INT64)) return term_null(planner, type);

    i128 kept = digits->literal.integer;
    if (kept >= type->scale) return value;
    // Rounding to tens can carry into a digit that the type lacks.
    if (type->kind == TYPE_DECIMAL)
        type = type_decimal(planner->arena,
                            LESSER(type->precision + (type->scale == 0), DECIMAL_DIGITS),
                            (int)GREATER(kept, 0));
    else
        type = type->kind == TYPE_UINT64 ? &wide_integer : type_of(TYPE_INT64);
    return TERM_CALL(planner, FUNCTION_ROUND, type, value, digits);
}

static const struct expr *pi(const struct call *call) { return term_real(call->planner, M_PI); }

static const struct expr *length(const struct call *call) {
    const struct expr *value = call->arguments[0];
    if (value->type->kind != TYPE_LIST) return bind_typed(call, FUNCTION_LENGTH);
    return TERM_CALL(call->planner, FUNCTION_LIST_LENGTH, type_of(TYPE_INT64), value);
}

static const struct expr *contains(const struct call *call) {
    if (call->arguments[0]->type->kind != TYPE_LIST) return bind_typed(call, FUNCTION_CONTAINS);
    return bind_list_contains(call->planner, call->arguments[0], call->arguments[1]);
}

// A place that counts from the end if it is negative, as one from the start.
static const struct expr *from_start(struct planner *planner, const struct expr *text,
                                     const struct expr *place) {
    const struct expr *size = TERM_CALL(planner, FUNCTION_LENGTH, place->type, text);
    const struct expr *back =
        bind_arithmetic(planner, FUNCTION_ADD,
                        bind_arithmetic(planner, FUNCTION_ADD, place, whole(planner, 1)), size);
    return bind_choice(planner, is_negative(planner, place), back, place);
}

// Unlike `greatest`, null stays null.
static const struct expr *at_least(struct planner *planner, const struct expr *value, int least) {
    const struct expr *bound = whole(planner, least);
    return bind_choice(planner, TERM_TEST(planner, FUNCTION_LESS, value, bound), bound, value);
}

const struct expr *bind_string_slice(struct planner *planner, const struct expr *text,
                                     const struct expr *first, const struct expr *last) {
    first = at_least(planner, from_start(planner, text, first), 1);
    const struct expr *count =
        bind_arithmetic(planner, FUNCTION_SUBTRACT, from_start(planner, text, last), first);
    count = at_least(planner, bind_arithmetic(planner, FUNCTION_ADD, count, whole(planner, 1)), 0);
    return TERM_CALL(planner, FUNCTION_SUBSTRING, type_of(TYPE_STRING), text, first, count);
}

// A negative count says how many characters to leave out at the other end.
static const struct expr *end_of(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *text = coerce_argument(planner, call->arguments[0], TYPE_STRING, call->name);
    const struct expr *count = coerce_argument(planner, call->arguments[1], TYPE_INT64, call->name);
    const struct expr *size = TERM_CALL(planner, FUNCTION_LENGTH, count->type, text),
                      *one = whole(planner, 1);
    if (term_of(count)->rough >= 0)
        expr_settle(count);
    else
        count = bind_choice(
            planner, is_negative(planner, count),
            at_least(planner, bind_arithmetic(planner, FUNCTION_ADD, size, count), 0), count);
    if (!call->signature->option)
        return TERM_CALL(planner, FUNCTION_SUBSTRING, type_of(TYPE_STRING), text, one, count);
    const struct expr *skipped =
        at_least(planner, bind_arithmetic(planner, FUNCTION_SUBTRACT, size, count), 0);
    return TERM_CALL(planner, FUNCTION_SUBSTRING, type_of(TYPE_STRING), text,
                     bind_arithmetic(planner, FUNCTION_ADD, skipped, one));
}

static const struct expr *concatenation(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *a = call->arguments[0], *b = call->arguments[1];
    if (a->type->kind == TYPE_LIST || b->type->kind == TYPE_LIST) {
        const struct expr *both = bind_list_concat(planner, a, b);
        const struct expr *either_null =
            TERM_TEST(planner, FUNCTION_OR, TERM_TEST(planner, FUNCTION_IS_NULL, a),
                      TERM_TEST(planner, FUNCTION_IS_NULL, b));
        return bind_choice(planner, either_null, term_null(planner, both->type), both);
    }
    enum type_kind kind =
        a->type->kind == TYPE_BINARY && b->type->kind == TYPE_BINARY ? TYPE_BINARY : TYPE_STRING;
    return TERM_CALL(planner, FUNCTION_CONCAT, type_of(kind), coerce_to(planner, a, kind),
                     coerce_to(planner, b, kind));
}

// In halves, so that many parts make no deep expression.
const struct expr *bind_concatenation(struct planner *planner, const struct expr *const *parts,
                                      int count) {
    if (count == 1) return parts[0];
    return TERM_CALL(planner, FUNCTION_CONCAT, type_of(TYPE_STRING),
                     bind_concatenation(planner, parts, count / 2),
                     bind_concatenation(planner, parts + count / 2, count - count / 2));
}

static const struct expr *empty_if_null(struct planner *planner, const struct expr *value) {
    if (is_string_literal(value)) return value;
    return TERM_CALL(planner, FUNCTION_COALESCE, type_of(TYPE_STRING),
                     coerce_to(planner, value, TYPE_STRING), term_string(planner, ""));
}

static const struct expr *concat(const struct call *call) {
    const struct expr **parts = call->arguments;
    bool has_list = false;
    for (int i = 0; i < call->count; i++) has_list |= parts[i]->type->kind == TYPE_LIST;
    for (int i = 0; i < call->count; i++)
        parts[i] = !has_list ? empty_if_null(call->planner, parts[i])
                   : i       ? bind_list_concat(call->planner, parts[i - 1], parts[i])
                             : parts[i];
    return has_list ? parts[call->count - 1]
                    : bind_concatenation(call->planner, parts, call->count);
}

// Every part that is not null follows a separator, of which the first is then left out.
static const struct expr *concat_with(const struct call *call) {
    const struct expr *separator = coerce_to(call->planner, call->arguments[0], TYPE_STRING);
    for (int i = 1; i < call->count; i++)
        call->arguments[i] = EXPAND(call, "separator, x", "coalesce(separator || x::string, '')",
                                    separator, call->arguments[i]);
    return EXPAND(call, "s, separator", "substring(s, length(separator) + 1)",
                  bind_concatenation(call->planner, call->arguments + 1, call->count - 1),
                  separator);
}

static const struct expr *repeat(const struct call *call) {
    enum type_kind kind = call->arguments[0]->type->kind;
    if (kind == TYPE_LIST)
        return EXPAND(call, "l, n",
                      "if(l is null, null, flatten(list_transform(_count_up(n), i -> l)))",
                      call->arguments[0], call->arguments[1]);
    return bind_typed(call, FUNCTION_REPEAT);
}

static const struct expr *next_after(const struct call *call) {
    const struct expr **x = call->arguments;
    if (coerce_together(call->planner, x, 2, call->name)->kind != TYPE_FLOAT32)
        return bind_typed(call, FUNCTION_NEXT_AFTER);
    return term_call(call->planner, FUNCTION_NEXT_AFTER_SINGLE, 0, x[0]->type, 2, x);
}

// `option` says whether it finds every match. The third argument is a group's number, or a list
// that names the groups from the first on.
static const struct expr *regexp_extract(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr **x = call->arguments,
                      *options = call->count > 3 ? x[3] : term_string(planner, "");
    const struct expr *group = call->count > 2 ? x[2] : whole(planner, 0);
    if (call->count == 3 && is_string_literal(group) && !call->signature->option)
        options = group, group = whole(planner, 0);
    const char *formula = call->signature->option ? "_regexp_extract_all(s, p, n, options)"
                                                  : "_regexp_extract(s, p, n, options)";
    if (!term_is_constant_list(group))
        return EXPAND(call, "s, p, n, options", formula, x[0], x[1], group, options);
    int count = group->argument_count;
    struct field *fields = bind_named_fields(call, group);
    const struct expr **values = ARENA_NEW(planner->arena, const struct expr *, count);
    for (int i = 0; i < count; i++)
        values[i] =
            EXPAND(call, "s, p, n, options", formula, x[0], x[1], whole(planner, i + 1), options);
    return call->signature->option ? bind_zip(planner, fields, values, count)
                                   : EXPAND(call, "s, groups", "if(s is null, null, groups)", x[0],
                                            bind_struct_of(planner, fields, values, count));
}

// As a regular expression. A backslash makes the next character stand for itself.
static const struct expr *glob(const struct call *call) {
    const struct literal *written = call_literal(call, 1, TYPE_STRING);
    if (!written) return term_null(call->planner, type_of(TYPE_BOOL));
    char *pattern = ARENA_NEW(call->planner->arena, char, 2 * written->text.length + 1),
         *end = pattern;
    const char *members = NULL; // of the brackets that are open
    for (const char *at = (const char *)written->text.data; *at; at++) {
        if (!members && (*at == '*' || *at == '?')) {
            end = stpcpy(end, *at == '*' ? ".*" : ".");
        } else if (!members && *at == '[') {
            end = stpcpy(end, at[1] == '!' ? "[^" : "[");
            at += at[1] == '!';
            members = at + 1;
        } else if (members && at > members && (*at == ']' || *at == '-')) {
            if ((*end++ = *at) == ']') members = NULL;
        } else {
            at += *at == '\\' && at[1];
            if (ispunct((u8)*at)) *end++ = '\\';
            *end++ = *at;
        }
    }
    return EXPAND(call, "s, p", "regexp_full_match(s, p, 's')", call->arguments[0],
                  term_string(call->planner, pattern));
}

// `option` says that it is spelled as in DuckDB.
static const struct expr *type_as_text(const struct call *call) {
    const struct type *type = call->arguments[0]->type;
    if (!call->signature->option)
        return term_string(call->planner, type_name(call->planner->arena, type));
    return term_string(call->planner, type->is_wide_integer
                                          ? "HUGEINT"
                                          : type_sql_name(call->planner->arena, type));
}

static const struct expr *stray_collation(const struct call *call) {
    planner_fail(call->planner, STATUS_INVALID_EXPRESSION,
                 "\"collate nocase\" is not supported here, but only in a comparison and in "
                 "\"order by\". Use lower() to ignore case.");
}

const struct signature scalar_signatures[] = {
    {"abs", absolute, 1, .most = 1},
    {"sign", sign, 1, .most = 1},
    {"round", rounded, 1, .most = 2},
    {"floor", floor_or_ceil, 1, 1, .function = FUNCTION_FLOOR},
    {"ceil", floor_or_ceil, 1, 1, .function = FUNCTION_CEIL},
    {"ceiling", floor_or_ceil, 1, 1, .function = FUNCTION_CEIL},
    {"trunc", truncated, 1, .most = 2},
    {"isfinite", is_finite, 1, .most = 1},
    {"isinf", is_infinite, 1, .most = 1},
    {"pi", pi, 0, .most = 0},
    {"LIKE", like, 2, 3, .function = FUNCTION_LIKE},
    {"ILIKE", like, 2, 3, .function = FUNCTION_ILIKE},
    {"contains", contains, 2, .most = 2},
    {"length", length, 1, .most = 1},
    {"len", length, 1, .most = 1},
    {"array_length", length, 1, .most = 1},
    {"left", end_of, 2, 2, .option = false},
    {"right", end_of, 2, 2, .option = true},
    {"||", concatenation, 2, .most = 2},
    {"concat", concat, 1, .most = ANY_COUNT},
    {"concat_ws", concat_with, 2, .most = ANY_COUNT},
    {"repeat", repeat, 2, .most = 2},
    {"nextafter", next_after, 2, .most = 2},
    {"regexp_extract", regexp_extract, 2, 4, .option = false},
    {"regexp_extract_all", regexp_extract, 2, 4, .option = true},
    {"glob", glob, 2, .most = 2},
    {"NOCASE", stray_collation, 1, .most = 1},
    {"_sql_typeof", type_as_text, 1, 1, .option = true},
    {"typeof", type_as_text, 1, .most = 1},
    {0},
};
