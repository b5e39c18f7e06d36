#include "engine/plan/bind/coerce.h"
#include "engine/column/infinity.h"
#include "engine/column/zone.h"
#include "kernels/ops/ops_json.h"
#include "kernels/time/interval_text.h"

#include <string.h>
#include <strings.h>

enum { MOST_TYPE_PARTS = 4 * MOST_COLUMNS };

const char *coerce_name(struct planner *planner, const struct type *type) {
    return arena_print(planner->arena, "%.200s", type_name(planner->arena, type));
}

// Types share their members, so a small expression could otherwise describe an enormous one.
static void check_type(struct planner *planner, const struct type *type, int depth, int *parts) {
    planner_poll(planner);
    if (depth > MOST_TYPE_DEPTH)
        planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                     "This value's type passes the depth limit of 64 nested lists and structs.");
    if (++*parts > MOST_TYPE_PARTS)
        planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                     "This value's type passes the limit of %d fields in all.", MOST_TYPE_PARTS);
    for (int i = 0; i < type->field_count; i++)
        check_type(planner, type->fields[i].type, depth + 1, parts);
}

const struct type *coerce_checked(struct planner *planner, const struct type *type) {
    int parts = 0;
    check_type(planner, type, 0, &parts);
    return type;
}

static bool is_numeric(const struct type *type) {
    return type_is_number(type) || type->kind == TYPE_BOOL || type->kind == TYPE_DURATION;
}

// Where the field `wanted` of another struct is in this one, or -1. `likely` is tried first.
static int field_like(const struct type *type, const char *wanted, int likely) {
    if (likely < type->field_count && strcmp(type->fields[likely].name, wanted) == 0) return likely;
    for (int i = 0; i < type->field_count; i++)
        if (strcasecmp(type->fields[i].name, wanted) == 0) return i;
    return -1;
}

bool coerce_is_row(const struct type *type) {
    bool is_row = type->kind == TYPE_STRUCT;
    for (int i = 0; is_row && i < type->field_count; i++) {
        char name[16];
        snprintf(name, sizeof name, "v%d", i + 1);
        is_row = strcmp(type->fields[i].name, name) == 0;
    }
    return is_row;
}

// Where field `number` of `other` is in `type`, or -1.
static int field_for(const struct type *type, const struct type *other, int number) {
    int at = field_like(type, other->fields[number].name, number);
    return at < 0 && type->field_count == other->field_count &&
                   (coerce_is_row(type) || coerce_is_row(other))
               ? number
               : at;
}

static bool can_cast(const struct type *from, const struct type *to) {
    if (from->kind == TYPE_NULL || (to->meaning == MEANS_JSON && type_is_supported(from)))
        return true;
    if (from->kind == TYPE_UNSUPPORTED || to->kind == TYPE_UNSUPPORTED) return type_equal(from, to);
    if (type_is_nested(from) || type_is_nested(to)) {
        if (from->kind != to->kind) return false;
        bool shares_field = to->field_count == 0;
        for (int i = 0; i < to->field_count; i++) {
            int at = to->kind == TYPE_LIST ? 0 : field_for(from, to, i);
            if (at >= 0 && !can_cast(from->fields[at].type, to->fields[i].type)) return false;
            shares_field |= at >= 0;
        }
        return shares_field;
    }
    if (from->kind == to->kind || to->kind == TYPE_STRING) return true;
    if (from->kind == TYPE_STRING) return to->kind != TYPE_NULL;
    if (from->kind == TYPE_INTERVAL || to->kind == TYPE_INTERVAL)
        return from->kind == TYPE_DURATION || to->kind == TYPE_DURATION;
    if (type_is_dated(from))
        return type_is_dated(to) || (from->kind == TYPE_TIMESTAMP && to->kind == TYPE_TIME);
    return is_numeric(from) && is_numeric(to);
}

static bool takes_uuid_bytes(const struct type *from, const struct type *to) {
    return from->meaning == MEANS_UUID && to->kind == TYPE_BINARY;
}

// Whether every struct in `from` has its fields where `to` has them, and no string has to be
// checked or decoded, as FUNCTION_CAST needs.
static bool are_aligned(const struct type *from, const struct type *to) {
    if (from->kind == TYPE_NULL) return true;
    if (from->field_count != to->field_count || (to->meaning && to->meaning != from->meaning) ||
        takes_uuid_bytes(from, to))
        return false;
    for (int i = 0; i < to->field_count; i++)
        if ((to->kind == TYPE_STRUCT && field_for(from, to, i) != i) ||
            !are_aligned(from->fields[i].type, to->fields[i].type))
            return false;
    return true;
}

// Struct fields are matched by name, and a missing one is null.
static const struct expr *rearrange(struct planner *planner, const struct expr *expr,
                                    const struct type *type, bool is_lenient) {
    if (type->kind == TYPE_LIST) {
        struct made_lambda lambda = term_open_lambda(planner, expr);
        const struct expr *body =
            coerce_cast(planner, lambda.element, type->fields[0].type, is_lenient);
        return TERM_CALL(planner, FUNCTION_LIST_TRANSFORM, type, expr,
                         term_close_lambda(planner, lambda, body));
    }
    const struct expr **fields = ARENA_NEW(planner->arena, const struct expr *, type->field_count);
    for (int i = 0; i < type->field_count; i++) {
        int at = field_for(expr->type, type, i);
        const struct expr *field =
            at < 0 ? term_null(planner, type_of(TYPE_NULL)) : term_field(planner, expr, at);
        fields[i] = coerce_cast(planner, field, type->fields[i].type, is_lenient);
    }
    return TERM_CALL(planner, FUNCTION_CASE, type, TERM_TEST(planner, FUNCTION_IS_NULL, expr),
                     term_null(planner, type),
                     term_call(planner, FUNCTION_STRUCT, 0, type, type->field_count, fields));
}

// Converts a list of constants once, in place of each element that is picked from it.
static const struct expr *pick_converted(struct planner *planner, const struct expr *pick,
                                         const struct type *type) {
    const struct expr *list = pick->arguments[0];
    const struct expr **elements =
        ARENA_NEW(planner->arena, const struct expr *, list->argument_count);
    for (int i = 0; i < list->argument_count; i++)
        elements[i] = coerce_cast(planner, list->arguments[i], type, false);
    list = term_call(planner, FUNCTION_LIST, 0, type_list(planner->arena, type),
                     list->argument_count, elements);
    return TERM_CALL(planner, FUNCTION_LIST_INDEX, type, list, pick->arguments[1]);
}

const struct expr *coerce_interval_text(struct planner *planner, const struct expr *text) {
    i128 totals[INTERVAL_FIELDS] = {0};
    expr_settle(text);
    if (!parse_interval_fields(text->literal.text, totals)) return NULL;
    const struct expr *fields[INTERVAL_FIELDS];
    const char *source = term_of(text)->source;
    for (int i = 0; i < INTERVAL_FIELDS; i++)
        fields[i] =
            term_literal(planner, type_of(TYPE_INT64), (struct literal){.integer = totals[i]},
                         source ? source + i : NULL);
    return term_call(planner, FUNCTION_INTERVAL, 0, type_of(TYPE_INTERVAL), INTERVAL_FIELDS,
                     fields);
}

const struct type *coerce_zoned(struct planner *planner, const char *name) {
    const struct zone *zone = zone_find(name ?: planner->plan->options.timezone ?: "UTC");
    if (!zone)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"%.200s\" is not a time zone. " UNKNOWN_ZONE_ADVICE, name);
    return type_temporal(planner->arena, TYPE_TIMESTAMP, type_of(TYPE_TIMESTAMP)->scale,
                         zone->name);
}

// NULL unless the string literal names an infinity.
static const struct expr *infinite_literal(struct planner *planner, const struct expr *text,
                                           const struct type *type) {
    struct literal value = {.integer = infinity_named(type, text->literal.text)};
    if (!value.integer) return NULL;
    expr_settle(text);
    planner->plan->has_infinite_literal = true;
    return term_literal(planner, type, value, term_of(text)->source);
}

const struct expr *coerce_cast(struct planner *planner, const struct expr *expr,
                               const struct type *type, bool is_lenient) {
    if (type->meaning) return coerce_to_meaning(planner, expr, type->meaning, is_lenient);
    if (type_equal(expr->type, type) && expr->type->is_wide_integer == type->is_wide_integer &&
        (!type_has_meaning(type) || are_aligned(expr->type, type)))
        return expr;
    if (type_is_nested(expr->type) && type->kind == TYPE_STRING)
        return coerce_nested_text(planner, expr, false);
    if (takes_uuid_bytes(expr->type, type)) return coerce_uuid_bytes(planner, expr);
    if (!can_cast(expr->type, type))
        planner_fail(planner, STATUS_TYPE_MISMATCH, "A value of type %s cannot be cast to %s.",
                     coerce_name(planner, expr->type), coerce_name(planner, type));
    const struct expr *literal =
        expr->kind == EXPR_LITERAL ? literal_cast(planner, expr, type) : NULL;
    if (type->kind == TYPE_INTERVAL && is_string_literal(expr) && !is_lenient)
        literal = coerce_interval_text(planner, expr);
    if (type_is_dated(type) && is_string_literal(expr) && !literal)
        literal = infinite_literal(planner, expr, type);
    if (literal) return literal;
    if (expr->type->kind == TYPE_NULL && !expr->is_volatile) return term_null(planner, type);
    if (type_is_float(type) && type_is_exact(expr->type) &&
        expr_is_call(expr, FUNCTION_LIST_INDEX) && term_is_constant_list(expr->arguments[0]))
        return pick_converted(planner, expr, type);
    if (!are_aligned(expr->type, type)) return rearrange(planner, expr, type, is_lenient);
    return TERM_CALL(planner, is_lenient ? FUNCTION_TRY_CAST : FUNCTION_CAST, type, expr);
}

const struct expr *coerce_to(struct planner *planner, const struct expr *expr,
                             enum type_kind kind) {
    return coerce_cast(planner, expr, type_of(kind), false);
}

// For a nested value where a single one is wanted, which no cast mends; else `otherwise`.
static const char *way_out(const struct type *type, const char *otherwise) {
    if (type->kind == TYPE_STRUCT) return "Take one of its fields, as in s.field.";
    if (type->kind != TYPE_LIST) return otherwise;
    return "Reach its elements with a lambda, as in list_transform(l, x -> x * 2) or "
           "list_any(l, x -> x > 0), with a function such as list_sum, or with an \"unnest\" step.";
}

static _Noreturn void fail_wanting(struct planner *planner, const struct expr *expr,
                                   const char *wanted, const char *what) {
    planner_fail(planner, STATUS_TYPE_MISMATCH, "\"%s\" needs %s, but %.200s is of type %s. %s",
                 what, wanted, expr_text(planner->arena, planner->plan, expr),
                 coerce_name(planner, expr->type),
                 way_out(expr->type, "Cast it, as in cast(x as TYPE)."));
}

const struct expr *coerce_argument(struct planner *planner, const struct expr *expr,
                                   enum type_kind kind, const char *what) {
    const struct type *from = expr->type;
    bool converts = from->kind == kind || from->kind == TYPE_NULL || is_string_literal(expr);
    if (kind == TYPE_BOOL) converts |= type_is_number(from) || from->kind == TYPE_STRING;
    if (kind == TYPE_FLOAT64) converts |= type_is_number(from) || from->kind == TYPE_DURATION;
    if (kind == TYPE_INT64)
        converts |= (type_is_exact(from) && from->scale == 0) || from->kind == TYPE_DURATION;
    if (kind == TYPE_INTERVAL) converts |= from->kind == TYPE_DURATION;
    if (kind == TYPE_DATE || kind == TYPE_TIMESTAMP) converts |= type_is_dated(from);
    if (converts) return coerce_to(planner, expr, kind);
    fail_wanting(planner, expr,
                 kind == TYPE_BOOL       ? "a condition"
                 : kind == TYPE_FLOAT64  ? "a number"
                 : kind == TYPE_INT64    ? "an integer"
                 : kind == TYPE_INTERVAL ? "an interval"
                 : kind == TYPE_BINARY   ? "a binary value"
                 : kind != TYPE_STRING   ? "a date or a timestamp"
                                         : "a string",
                 what);
}

const struct expr *coerce_number(struct planner *planner, const struct expr *expr,
                                 const char *what) {
    if (type_is_number(expr->type)) return expr;
    if (expr->type->kind != TYPE_NULL && expr->type->kind != TYPE_DURATION)
        fail_wanting(planner, expr, "a number", what);
    return coerce_to(planner, expr, TYPE_INT64);
}

static int whole_digits(const struct type *type) {
    static const int digits[] = {
        [TYPE_INT8] = 3,  [TYPE_INT16] = 5,  [TYPE_INT32] = 10,  [TYPE_INT64] = 19,
        [TYPE_UINT8] = 3, [TYPE_UINT16] = 5, [TYPE_UINT32] = 10, [TYPE_UINT64] = 20};
    return type->kind == TYPE_DECIMAL ? type->precision - type->scale : digits[type->kind];
}

// `a` is of the earlier kind.
static const struct type *common_number(struct planner *planner, const struct type *a,
                                        const struct type *b) {
    if (type_is_float(b)) return b;
    if (type_is_float(a) || a->kind == TYPE_BOOL) return type_is_float(a) ? a : b;
    if (type_is_whole(a) && b->is_wide_integer) return b;
    if (b->kind == TYPE_DECIMAL) {
        int scale = GREATER(a->scale, b->scale);
        int precision = GREATER(whole_digits(a), whole_digits(b)) + scale;
        return type_decimal(planner->arena, LESSER(precision, DECIMAL_DIGITS), scale);
    }
    if (a->kind >= TYPE_UINT8 || b->kind <= TYPE_INT64) return b;
    if (b->kind == TYPE_UINT64) return &wide_integer;
    enum type_kind holds_unsigned = b->kind - TYPE_UINT8 + TYPE_INT16;
    return type_of(GREATER(a->kind, holds_unsigned));
}

static const struct type *common_struct(struct planner *planner, const struct type *a,
                                        const struct type *b) {
    if (coerce_is_row(a) && !coerce_is_row(b)) return common_struct(planner, b, a);
    struct field *fields = ARENA_NEW(planner->arena, struct field, a->field_count + b->field_count);
    int count = a->field_count;
    for (int i = 0; i < count; i++) fields[i] = a->fields[i];
    for (int i = 0; i < b->field_count; i++) {
        planner_poll(planner);
        int at = field_for(a, b, i);
        if (at < 0)
            fields[count++] = b->fields[i];
        else if (!(fields[at].type =
                       coerce_common_type(planner, fields[at].type, b->fields[i].type)))
            return NULL;
    }
    if (count == a->field_count + b->field_count) return NULL;
    return coerce_checked(planner, type_struct(planner->arena, fields, count));
}

const struct type *coerce_common_type(struct planner *planner, const struct type *a,
                                      const struct type *b) {
    if (a->kind > b->kind) return coerce_common_type(planner, b, a);
    if (a->kind == TYPE_NULL || type_same(a, b))
        return b->is_wide_integer && a->kind != TYPE_NULL ? a : b;
    if (a->kind == TYPE_STRING && b->kind == TYPE_STRING) return type_of(TYPE_STRING);
    if (a->kind == TYPE_DURATION && b->kind == TYPE_INTERVAL) return b;
    if (b->kind == TYPE_DURATION && a->kind != b->kind)
        return coerce_common_type(planner, a, type_of(TYPE_INT64));
    if (type_is_number(b)) return common_number(planner, a, b);
    if (a->kind == TYPE_DATE && b->kind == TYPE_TIMESTAMP) return b;
    if (a->kind != b->kind || a->kind == TYPE_UNSUPPORTED) return NULL;
    if (a->kind == TYPE_STRUCT) return common_struct(planner, a, b);
    if (a->kind != TYPE_LIST)
        return type_temporal(planner->arena, a->kind, GREATER(a->scale, b->scale),
                             a->note ? a->note : b->note);
    const struct type *element = coerce_common_type(planner, a->fields[0].type, b->fields[0].type);
    return element ? type_list(planner->arena, element) : NULL;
}

// A literal that the type holds takes that type, so that the column beside it needs no cast.
static bool takes_type(struct planner *planner, const struct expr *value, const struct type *type) {
    return value->kind == EXPR_LITERAL && type_is_integer(value->type) && type_is_integer(type) &&
           literal_cast(planner, value, type);
}

// So does a string beside JSON or a UUID, if it is one too.
static bool takes_meaning(struct planner *planner, const struct expr *text,
                          const struct type *type) {
    if (type->meaning != MEANS_JSON) return type->meaning && literal_cast(planner, text, type);
    expr_settle(text);
    return op_json_is_valid(text->literal.text);
}

static const struct type *widen(struct planner *planner, const struct type *type,
                                const struct expr *value, const char *what) {
    const struct type *common = coerce_common_type(planner, type, value->type);
    if (common) return common;
    const char *hint = type_is_dated(type) && type_is_integer(value->type)
                           ? "A date takes single quotes, as in '2024-02-29'."
                           : "Cast one of them.";
    if (type_is_nested(type) != type_is_nested(value->type))
        hint = way_out(type_is_nested(type) ? type : value->type, hint);
    planner_fail(planner, STATUS_TYPE_MISMATCH,
                 "%s%s%s cannot mix a value of type %s with %.200s, which is of type %s. %s",
                 what ? "\"" : "", what ? what : "A comparison", what ? "\"" : "",
                 coerce_name(planner, type), expr_text(planner->arena, planner->plan, value),
                 coerce_name(planner, value->type), hint);
}

// Literals give way to other values, and strings to other literals, which they are then read as.
static const struct type *meet(struct planner *planner, const struct expr **values, int count,
                               const char *what) {
    const struct type *type = type_of(TYPE_NULL);
    for (int i = 0; i < count; i++)
        if (values[i]->kind != EXPR_LITERAL) type = widen(planner, type, values[i], what);
    for (int i = 0; i < count; i++)
        if (values[i]->kind == EXPR_LITERAL && !is_string_literal(values[i]) &&
            !(what && takes_type(planner, values[i], type)))
            type = widen(planner, type, values[i], what);
    for (int i = 0; i < count; i++) {
        if (!is_string_literal(values[i])) continue;
        values[i] = literal_beside(planner, values[i], type);
        if (!(what &&
              (takes_type(planner, values[i], type) || takes_meaning(planner, values[i], type))))
            type = widen(planner, type, values[i], what);
    }
    return type;
}

const struct type *coerce_together(struct planner *planner, const struct expr **values, int count,
                                   const char *what) {
    const struct type *type = meet(planner, values, count, what);
    for (int i = 0; i < count; i++) values[i] = coerce_cast(planner, values[i], type, false);
    return type;
}

void coerce_compared(struct planner *planner, const struct expr **values, int count) {
    const struct type *type = meet(planner, values, count, NULL);
    if (type->kind == TYPE_NULL) type = type_of(TYPE_BOOL);
    for (int i = 0; i < count; i++)
        if (!type_is_exact(type) || !type_is_exact(values[i]->type))
            values[i] = coerce_cast(planner, values[i], type, false);
}
