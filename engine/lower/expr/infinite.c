#include "engine/lower/expr/infinite.h"

#include "engine/column/infinity.h"

#include <string.h>

void infinite_set_aside(struct ir *ir, struct value *value, struct infinite *infinite) {
    if (!type_is_dated(value->type)) return;
    i128 end = infinity_of(value->type);
    struct range range = ir_range(ir, value->data);
    if (range.high < end && range.low > -end) return;
    reg is_negative = ir_equal(ir, value->data, ir_fixed(ir, -end));
    reg holds = ir_or(ir, is_negative, ir_equal(ir, value->data, ir_fixed(ir, end)));
    value->data = ir_select(ir, holds, ir_fixed(ir, 0), value->data);
    *infinite = infinite->holds ? (struct infinite){ir_or(ir, infinite->holds, holds),
                                                    ir_or(ir, infinite->is_negative, is_negative)}
                                : (struct infinite){holds, is_negative};
}

static reg infinity_as(struct ir *ir, const struct type *type, int sign) {
    if (type_is_dated(type)) return ir_fixed(ir, (i128)sign * infinity_of(type));
    const char *name = sign < 0 ? "-infinity" : "infinity";
    return ir_argument_bits(ir, CLASS_str,
                            (union bits){.as_str = str_of((const u8 *)name, (i64)strlen(name))});
}

struct value infinite_put_back(struct ir *ir, struct value result, struct infinite infinite) {
    if (!infinite.holds) return result;
    if (type_is_dated(result.type) || result.type->kind == TYPE_STRING)
        result.data =
            ir_select(ir, infinite.holds,
                      ir_select(ir, infinite.is_negative, infinity_as(ir, result.type, -1),
                                infinity_as(ir, result.type, 1)),
                      result.data);
    else
        result.valid = ir_and(ir, result.valid, ir_not(ir, infinite.holds));
    return result;
}

bool infinite_is_ruled_out(const struct pipeline_builder *builder, const struct expr *expr) {
    return expr->is_constant && !builder->lowering->plan->has_infinite_literal;
}
