#include "engine/plan/bind/literal.h"

#include "engine/base/log.h"
#include "engine/plan/algebra/constant.h"
#include "engine/plan/bind/coerce.h"

static struct parameter *parameter_at(struct planner *planner, const void *at) {
    const struct fingerprint *fingerprint = planner->plan->fingerprint;
    if (!fingerprint) return NULL;
    for (int i = (int)planner->parameters_by_address.count; i < fingerprint->parameter_count; i++)
        lookup_add(planner->arena, &planner->parameters_by_address,
                   lookup_mix(0, (uintptr_t)fingerprint->parameters[i].at),
                   &fingerprint->parameters[i]);
    struct candidates candidates = {&planner->parameters_by_address, lookup_mix(0, (uintptr_t)at),
                                    0};
    struct parameter *parameter = lookup_next(&candidates);
    while (parameter && parameter->at != at) parameter = lookup_next(&candidates);
    return parameter;
}

static const struct expr *note(struct planner *planner, struct reading reading,
                               struct constant constant, const void *source,
                               enum openness openness) {
    struct plan *plan = planner->plan;
    if (openness == EXPR_SETTLED)
        return term_literal(planner, constant.type, constant.value, source);
    int known_count = plan->expr_count;
    reading.literal = term_open_literal(planner, constant.type, constant.value, source, openness);
    reading.is_first = plan->expr_count > known_count;
    ARENA_PUSH(planner->arena, plan->readings, plan->reading_count) = reading;
    return reading.literal;
}

// Whether it is written as an integer, but could only be read as a float.
static bool is_too_long(struct spelling spelling, const struct type *read) {
    bool is_whole = type_is_float(read) && !spelling.is_parameter;
    for (i64 i = 0; is_whole && i < spelling.text.length; i++)
        is_whole = !strchr(".eE", spelling.text.data[i]);
    return is_whole;
}

// *is_compared says whether the constant is in the form for `only_compared`.
static bool read_spelling(struct arena *arena, struct spelling spelling, int least_scale,
                          struct constant *out, bool *is_compared) {
    struct constant plain = {type_of(TYPE_STRING), {.text = spelling.text}};
    if (!spelling.is_string &&
        !constant_of_number(arena, spelling.text, spelling.is_parameter, &plain))
        return false;
    *is_compared = !spelling.is_string && spelling.only_compared &&
                   constant_compared(arena, plain, spelling.only_compared, least_scale, out);
    if (!*is_compared) *out = plain;
    return !is_too_long(spelling, plain.type);
}

const struct expr *literal_spelled(struct planner *planner, struct spelling spelling) {
    struct constant constant = {0};
    bool is_compared;
    if (!read_spelling(planner->arena, spelling, 0, &constant, &is_compared))
        planner_fail(planner, STATUS_INVALID_EXPRESSION, "%s",
                     constant.type
                         ? "An integer may have at most 38 digits. For a float, write e0 after it."
                         : "This is not a number.");
    const void *source = spelling.is_parameter ? spelling.at : NULL;
    struct parameter *parameter = parameter_at(planner, spelling.at);
    if (!parameter) return term_literal(planner, constant.type, constant.value, source);
    if (parameter->is_written && !parameter->pointer) {
        parameter->pointer = planner->pointer;
        parameter->is_settled = false;
    }
    struct reading reading = {READ_PARAMETER,
                              (int)(parameter - planner->plan->fingerprint->parameters),
                              .is_negated = spelling.text.length > parameter->text.length,
                              .type = is_compared ? spelling.only_compared : NULL};
    return note(planner, reading, constant, source, parameter->varies ? EXPR_VARYING : EXPR_OPEN);
}

const struct expr *literal_beside(struct planner *planner, const struct expr *expr,
                                  const struct type *type) {
    if (!is_string_literal(expr) || type->kind == TYPE_STRING || type->kind == TYPE_NULL)
        return expr;
    struct constant read;
    if (constant_beside(planner->arena, expr->literal.text, type, &read))
        return note(planner, (struct reading){READ_BESIDE, .from = expr, .type = type}, read,
                    term_of(expr)->source, expr->openness);
    // A text that is no such value fails where a row meets it, as any cast does.
    if (!type_is_float(type)) expr_settle(expr);
    return coerce_cast(planner, expr, type, false);
}

const struct expr *literal_cast(struct planner *planner, const struct expr *literal,
                                const struct type *type) {
    const void *source = term_of(literal)->source;
    if (literal->literal.is_null) return term_literal(planner, type, literal->literal, source);
    struct constant cast;
    if (constant_cast(planner->arena, (struct constant){literal->type, literal->literal}, type,
                      &cast))
        return note(planner, (struct reading){READ_CAST, .from = literal, .type = type}, cast,
                    source, literal->openness);
    // With another value it would be a literal, which other rules then apply to.
    if (type_is_exact(literal->type)
            ? type_is_exact(type) && type->scale >= literal->type->scale
            : (type_is_dated(type) || type->meaning) && is_string_literal(literal))
        expr_settle(literal);
    return NULL;
}

// A view is checked without a request.
static struct constant request_time(const struct plan *plan, const struct type *type) {
    return (struct constant){type, {.integer = plan->watch ? plan->watch->request_time_us : 0}};
}

const struct expr *literal_now(struct planner *planner) {
    if (!planner->now)
        planner->now = note(planner, (struct reading){.kind = READ_CLOCK},
                            request_time(planner->plan, coerce_zoned(planner, NULL)), &planner->now,
                            EXPR_VARYING);
    return planner->now;
}

static struct constant new_seed(void) {
    return (struct constant){type_of(TYPE_INT64), {.integer = clock_calendar_us()}};
}

const struct expr *literal_seed(struct planner *planner) {
    return note(planner, (struct reading){.kind = READ_SEED}, new_seed(), &planner->random_count,
                EXPR_VARYING);
}

void literal_settle_parameter(struct planner *planner, const json_t *value) {
    struct parameter *parameter = parameter_at(planner, value);
    if (parameter) parameter->is_settled = true;
    for (size_t i = 0; planner->plan->fingerprint && i < json_array_size(value); i++)
        literal_settle_parameter(planner, json_array_get(value, i));
}

void literal_settle_text(struct planner *planner, const char *start, const char *stop) {
    const struct fingerprint *fingerprint = planner->plan->fingerprint;
    for (int i = 0; fingerprint && i < fingerprint->parameter_count; i++) {
        struct parameter *parameter = &fingerprint->parameters[i];
        if (!parameter->is_written || (const char *)parameter->at < start ||
            (const char *)parameter->at >= stop)
            continue;
        parameter->pointer = planner->pointer;
        parameter->is_settled = true;
    }
}

static bool read_parameter_again(struct arena *arena, const struct reading *reading,
                                 const struct parameter *parameter, struct constant *out) {
    // Text is read in whole words, which the arena's alignment allows.
    u8 *text = arena_allocate(arena, (size_t)parameter->text.length + 2);
    text[0] = '-';
    memcpy(text + reading->is_negated, parameter->text.data, (size_t)parameter->text.length);
    struct spelling spelling = {NULL, str_of(text, parameter->text.length + reading->is_negated),
                                parameter->is_string, !parameter->is_written, reading->type};
    bool is_compared;
    return read_spelling(arena, spelling, reading->literal->type->scale, out, &is_compared) &&
           is_compared == (reading->type != NULL);
}

static bool read_again(const struct plan *plan, struct arena *arena, const struct reading *reading,
                       const struct fingerprint *asked, struct constant *out) {
    const struct expr *from = reading->from;
    switch (reading->kind) {
    case READ_PARAMETER:
        return read_parameter_again(arena, reading, &asked->parameters[reading->parameter], out);
    case READ_CLOCK: *out = request_time(plan, reading->literal->type); return true;
    case READ_SEED: *out = new_seed(); return true;
    case READ_BESIDE: return constant_beside(arena, from->literal.text, reading->type, out);
    default:
        return constant_cast(arena, (struct constant){from->type, from->literal}, reading->type,
                             out);
    }
}

bool literal_read_again(struct plan *plan, const struct fingerprint *asked, struct arena *arena) {
    for (int i = 0; i < plan->reading_count; i++) {
        const struct reading *reading = &plan->readings[i];
        struct expr *literal = reading->literal;
        struct constant now;
        if (!read_again(plan, arena, reading, asked, &now) ||
            !type_equal(now.type, literal->type) ||
            type_is_whole(now.type) != type_is_whole(literal->type))
            return false;
        if (reading->is_first && literal->openness != EXPR_SETTLED)
            literal->literal = now.value;
        else if (!literal_equal(literal->type, &literal->literal, &now.value))
            return false;
    }
    return true;
}
