// Hands each call to what lowers it.
#include "engine/lower/expr/scalar.h"

#include "engine/lower/expr/infinite.h"
#include "engine/lower/ir/graph.h"
#include "engine/lower/list/nested.h"

#include <assert.h>

static const struct function_lowering {
    strict_lowering *strict;
    whole_lowering *whole;
    enum opcode opcode; // if it has neither
    bool is_match, is_nested, is_nullable, is_bounded;
} lowerings[FUNCTION_COUNT] = {
#define OPERATION(op) .opcode = OP_##op
#define NULLABLE(op) .opcode = OP_##op, .is_nullable = true
#define BOUNDED(op) .opcode = OP_##op, .is_bounded = true
#define STRICT(function) .strict = function
#define MATCH(function) .strict = function, .is_match = true
#define WHOLE(function) .whole = function
#define NESTED(function) .whole = function, .is_nested = true
#define X(name, names, types, risk, cost, lowering) {lowering},
    FUNCTIONS(X)
#undef X
};

struct value scalar_argument(const struct scalar_call *call, int number) {
    const struct expr *expr = call->expr;
    return (expr->is_constant || lowerings[expr->function].is_match ? evaluate_loosely : evaluate)(
        call->builder, call->bindings, expr->arguments[number]);
}

void scalar_require(const struct scalar_call *call, reg holds, enum status status,
                    const char *message) {
    if (unless_certain(call->ir, holds))
        ir_require(call->ir, holds, call->valid, 0,
                   (struct check){status, call->expr->origin, message});
}

void scalar_require_fit(const struct scalar_call *call, reg fits) {
    if (!unless_certain(call->ir, fits)) return;
    struct arena *arena = ir_arena(call->ir);
    const struct type *type = call->expr->type;
    const char *remedy = type->kind == TYPE_DECIMAL ? "Cast an operand to float64"
                         : type_is_integer(type)    ? "Cast an operand to decimal(38,0) or float64"
                                                    : "Check the operands' units";
    scalar_require(call, fits, STATUS_OVERFLOW,
                   arena_print(arena,
                               "A result does not fit %s. %s, or filter such rows out first.",
                               type_name(arena, type), remedy));
}

reg scalar_table(struct ir *ir, str table) {
    op_id *op =
        ir_follower(ir, ir_bool(ir, false), (u128)table.length << 64 | (uintptr_t)table.data);
    if (!*op) *op = ir_constant(ir, CLASS_str, (union bits){.as_str = table}, false);
    return ir_view(ir, *op, (struct range){table.length, table.length});
}

reg unless_certain(const struct ir *ir, reg condition) {
    union bits known;
    return condition && ir_known(ir, condition, &known) && known.as_b8 ? 0 : condition;
}

reg scalar_made_text(struct scalar_call *call, reg made) {
    struct ir *ir = call->ir;
    reg outcome = IR(ir, text_outcome, made);
    scalar_require(call, ir_not(ir, ir_equal(ir, outcome, ir_fixed(ir, TEXT_OVERFLOWED))),
                   STATUS_LIMIT_EXCEEDED, TOO_LONG_A_STRING);
    reg is_made = ir_equal(ir, outcome, ir_fixed(ir, TEXT_MADE));
    call->valid = ir_and(ir, call->valid, is_made);
    return ir_select(ir, is_made, made, ir_zero(ir, CLASS_str));
}

bool scalar_take_operands(struct scalar_call *call) {
    const struct expr *expr = call->expr;
    assert(expr->argument_count <= (int)COUNT_OF(call->operands));
    for (int i = 0; i < expr->argument_count; i++) {
        if (expr->arguments[i]->type->kind == TYPE_NULL) return false;
        call->operands[i] = value_plain(call->builder, scalar_argument(call, i));
        call->valid = ir_and(call->ir, call->valid, call->operands[i].valid);
    }
    return true;
}

static reg one_operation(struct scalar_call *call, const struct function_lowering *lowering) {
    reg operands[OPERANDS] = {0};
    for (int i = 0; i < call->expr->argument_count; i++) operands[i] = call->operands[i].data;
    reg result = ir_operation(call->ir, lowering->opcode, operands), fits = 0;
    if (lowering->is_bounded)
        result = ir_checked(call->ir, result, type_bounds(call->expr->type), &fits);
    scalar_require_fit(call, fits);
    return lowering->is_nullable ? scalar_made_text(call, result) : result;
}

static bool uses_calendar(enum function function) {
    switch (function) {
    case FUNCTION_ADD:
    case FUNCTION_SUBTRACT:
    case FUNCTION_ADD_INTERVAL:
    case FUNCTION_DATE_PART:
    case FUNCTION_DATE_TRUNC:
    case FUNCTION_DATE_DIFF:
    case FUNCTION_TIME_BUCKET:
    case FUNCTION_EPOCH:
    case FUNCTION_TICKS:
    case FUNCTION_STRFTIME: return true;
    default: return false;
    }
}

struct value evaluate_function(struct pipeline_builder *builder, const struct bindings *bindings,
                               const struct expr *call) {
    const struct function_lowering *lowering = &lowerings[call->function];
    struct scalar_call lowered = {builder, builder_ir(builder), bindings, call, .valid = 0};
    struct value value;
    if (lowering->is_nested)
        return nested_evaluate_outside(builder, bindings, call, &value) ? value
                                                                        : lowering->whole(&lowered);
    if (ir_failed(lowered.ir)) return value_null(builder, call->type);
    if (lowering->whole) return lowering->whole(&lowered);
    if (!scalar_take_operands(&lowered)) return value_null(builder, call->type);
    struct infinite infinite = {0};
    for (int i = 0; uses_calendar(call->function) && i < call->argument_count; i++)
        if (!infinite_is_ruled_out(builder, call->arguments[i]))
            infinite_set_aside(lowered.ir, &lowered.operands[i], &infinite);
    reg data = lowering->strict ? lowering->strict(&lowered) : one_operation(&lowered, lowering);
    return infinite_put_back(lowered.ir, (struct value){call->type, lowered.valid, .data = data},
                             infinite);
}
