// Comparisons, and the least and greatest of values.
#include "engine/column/zone.h"
#include "engine/lower/expr/infinite.h"
#include "engine/lower/expr/place.h"
#include "engine/lower/expr/scalar.h"
#include "engine/lower/list/nested.h"

static bool only_widens(const struct type *from, const struct type *to) {
    if (type_is_dated(from) && type_is_dated(to))
        return type_step(from) >= type_step(to) && !zone_shifts(from, to);
    if (!type_is_exact(from) || !type_is_exact(to) || from->scale > to->scale) return false;
    struct range narrow = type_bounds(from), wide = type_bounds(to);
    i128 factor = type_step(from) / type_step(to);
    return narrow.low >= wide.low / factor && narrow.high <= wide.high / factor;
}

struct value comparison_operand(const struct scalar_call *call, int number) {
    const struct expr *expr = call->expr->arguments[number];
    while (expr->kind == EXPR_CALL && expr->function == FUNCTION_CAST &&
           only_widens(expr->arguments[0]->type, expr->type))
        expr = expr->arguments[0];
    return evaluate_loosely(call->builder, call->bindings, expr);
}

static bool takes_places(struct value value) {
    return value.coded || (value.type->kind > TYPE_BOOL && type_storage(value.type) < STORAGE_F32);
}

// In the finer of the two types' steps. What would pass 38 digits stops at 10^38, which still
// compares rightly with every value of the other side. Infinities of either side go there too.
static reg aligned(struct ir *ir, struct value value, const struct type *other) {
    if (value.type->kind == TYPE_BOOL) return ir_convert(ir, value.data, CLASS_i32);
    if (!takes_places(value) || type_step(value.type) == type_step(other)) return value.data;
    i128 factor = type_step(value.type) / type_step(other), end = power_of_ten(DECIMAL_DIGITS);
    struct infinite infinite = {0};
    infinite_set_aside(ir, &value, &infinite);
    if (factor > 1)
        value.data = ir_multiply(
            ir, exact_clamp(ir, value.data, (struct range){-end / factor, end / factor}),
            ir_fixed(ir, factor));
    if (!infinite.holds) return value.data;
    return ir_select(ir, infinite.holds,
                     ir_select(ir, infinite.is_negative, ir_fixed(ir, -end), ir_fixed(ir, end)),
                     value.data);
}

static reg compare_structs(struct pipeline_builder *builder, enum function relation, struct value a,
                           struct value b, struct origin origin);

// Whether the relation holds where neither is null. It is not NOT_EQUAL or NOT_DISTINCT.
static reg compare_data(struct pipeline_builder *builder, enum function relation, struct value a,
                        struct value b, struct origin origin) {
    struct ir *ir = builder_ir(builder);
    if (a.type->kind == TYPE_NULL || b.type->kind == TYPE_NULL) return ir_bool(ir, false);
    if (a.type->kind == TYPE_STRUCT) return compare_structs(builder, relation, a, b, origin);
    if (a.type->kind == TYPE_LIST) return lists_compare(builder, relation, a.list, b.list, origin);
    struct late_constant constant;
    if (takes_places(a) && late_constant_of(ir, b, &constant))
        return place_compare(ir, relation, a, b);
    if (takes_places(b) && late_constant_of(ir, a, &constant))
        return compare_data(builder, function_mirrored(relation), b, a, origin);
    if (!a.coded || !b.coded || a.coded->dictionary != b.coded->dictionary) {
        a = value_plain(builder, a);
        b = value_plain(builder, b);
    }
    reg left = aligned(ir, a, b.type), right = aligned(ir, b, a.type);
    switch (relation) {
    case FUNCTION_LESS: return ir_less(ir, left, right);
    case FUNCTION_LESS_EQUAL: return ir_less_equal(ir, left, right);
    case FUNCTION_GREATER: return ir_less(ir, right, left);
    case FUNCTION_GREATER_EQUAL: return ir_less_equal(ir, right, left);
    default: return ir_equal(ir, left, right);
    }
}

// Field by field, where a null equals a null and follows every other value.
static reg compare_structs(struct pipeline_builder *builder, enum function relation, struct value a,
                           struct value b, struct origin origin) {
    if (relation == FUNCTION_GREATER || relation == FUNCTION_GREATER_EQUAL)
        return compare_structs(builder, function_mirrored(relation), b, a, origin);
    struct ir *ir = builder_ir(builder);
    reg holds = ir_bool(ir, relation != FUNCTION_LESS);
    for (int i = a.type->field_count - 1; i >= 0 && !ir_failed(ir); i--) {
        struct value x = lazy_value(builder, a.fields[i]), y = lazy_value(builder, b.fields[i]);
        holds =
            ir_and(ir, holds, values_compare(builder, FUNCTION_NOT_DISTINCT, x, y, origin).data);
        if (relation == FUNCTION_EQUAL) continue;
        reg less = compare_data(builder, FUNCTION_LESS, x, y, origin);
        if (y.valid) less = ir_or(ir, less, ir_not(ir, y.valid));
        holds = ir_or(ir, holds, ir_and(ir, less, x.valid));
    }
    return holds;
}

struct value values_compare(struct pipeline_builder *builder, enum function relation,
                            struct value a, struct value b, struct origin origin) {
    struct ir *ir = builder_ir(builder);
    bool is_equality = relation == FUNCTION_NOT_EQUAL || relation == FUNCTION_NOT_DISTINCT;
    reg holds = compare_data(builder, is_equality ? FUNCTION_EQUAL : relation, a, b, origin);
    reg valid = ir_and(ir, a.valid, b.valid);
    if (relation == FUNCTION_NOT_EQUAL) holds = ir_not(ir, holds);
    if (relation == FUNCTION_NOT_DISTINCT) {
        holds = ir_and(ir, holds, valid);
        if (a.valid && b.valid) holds = ir_or(ir, holds, ir_not(ir, ir_or(ir, a.valid, b.valid)));
        valid = 0;
    }
    return (struct value){type_of(TYPE_BOOL), valid, .data = ir_truth(ir, holds)};
}

struct value scalar_compare(struct scalar_call *call) {
    struct value a = comparison_operand(call, 0), b = comparison_operand(call, 1);
    return values_compare(call->builder, call->expr->function, a, b, call->expr->origin);
}

// Least and greatest skip nulls.
struct value scalar_extreme(struct scalar_call *call) {
    struct ir *ir = call->ir;
    bool is_least = call->expr->function == FUNCTION_LEAST;
    struct value best = scalar_argument(call, 0);
    for (int i = 1; i < call->expr->argument_count && !ir_failed(ir); i++) {
        struct value next = scalar_argument(call, i);
        if (!best.valid && !next.valid && !best.coded && takes_places(best)) {
            best.data = (is_least ? ir_least : ir_greatest)(ir, best.data, next.data);
            continue;
        }
        reg is_better = compare_data(call->builder, is_least ? FUNCTION_LESS : FUNCTION_GREATER,
                                     next, best, call->expr->origin);
        if (best.valid) is_better = ir_or(ir, is_better, ir_not(ir, best.valid));
        reg valid = best.valid && next.valid ? ir_or(ir, best.valid, next.valid) : 0;
        best = value_select(call->builder, ir_truth(ir, ir_and(ir, is_better, next.valid)), next,
                            best);
        best.valid = valid;
    }
    return best;
}
