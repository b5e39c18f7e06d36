// Logic, conversions and exact arithmetic, steered by the registers' ranges.
#include "engine/lower/ir/graph.h"

static const struct range everything = {I128_MIN, I128_MAX};

struct range class_range(enum register_class kind) {
    switch (kind) {
    case CLASS_b8: return (struct range){0, 1};
    case CLASS_i32: return (struct range){I32_MIN, I32_MAX};
    case CLASS_i64: return (struct range){I64_MIN, I64_MAX};
    case CLASS_str: return (struct range){0, I32_MAX};
    default: return everything;
    }
}

enum register_class class_of_storage(enum storage storage) {
    switch (storage) {
    case STORAGE_BOOL: return CLASS_b8;
    case STORAGE_F32: return CLASS_f32;
    case STORAGE_F64: return CLASS_f64;
    case STORAGE_STRING: return CLASS_str;
    default: return CLASS_i32;
    }
}

bool range_holds(struct range outer, struct range inner) {
    return outer.low <= inner.low && inner.high <= outer.high;
}

enum register_class class_of_range(struct range range) {
    if (range_holds(class_range(CLASS_i32), range)) return CLASS_i32;
    return range_holds(class_range(CLASS_i64), range) ? CLASS_i64 : CLASS_i128;
}

struct range range_union(struct range a, struct range b) {
    return (struct range){LESSER(a.low, b.low), GREATER(a.high, b.high)};
}

int range_bits(struct range range) {
    u128 span = (u128)range.high - (u128)range.low;
    return span >> 64 ? 128 - leading_zeros((u64)(span >> 64))
           : span     ? 64 - leading_zeros((u64)span)
                      : 0;
}

struct range range_add(struct range a, struct range b) {
    struct range sum;
    bool overflows = __builtin_add_overflow(a.low, b.low, &sum.low) ||
                     __builtin_add_overflow(a.high, b.high, &sum.high);
    return overflows ? everything : sum;
}

static struct range range_subtract(struct range a, struct range b) {
    struct range rest;
    bool overflows = __builtin_sub_overflow(a.low, b.high, &rest.low) ||
                     __builtin_sub_overflow(a.high, b.low, &rest.high);
    return overflows ? everything : rest;
}

struct range range_multiply(struct range a, struct range b) {
    struct range product = {I128_MAX, I128_MIN};
    for (int corner = 0; corner < 4; corner++) {
        i128 value;
        if (__builtin_mul_overflow(corner & 1 ? a.low : a.high, corner & 2 ? b.low : b.high,
                                   &value))
            return everything;
        product = range_union(product, (struct range){value, value});
    }
    return product;
}

static bool is_integer(enum register_class kind) { return kind >= CLASS_i32 && kind <= CLASS_i128; }

static reg convert_integer(struct ir *ir, reg value, enum register_class from,
                           enum register_class kind) {
    const struct operation *op = ir_op_of(ir, value);
    bool was_widened = op->opcode == OP_i64_of_i32 || op->opcode == OP_i64_of_u32 ||
                       op->opcode == OP_i128_of_i64 || op->opcode == OP_i128_of_u64;
    if (kind < from && was_widened) return ir_view(ir, op->operands[0], class_range(from - 1));
    if (kind == CLASS_b8 && op->opcode == OP_i32_of_b8)
        return ir_view(ir, op->operands[0], class_range(kind));
    static const enum opcode wider[] = {OP_i32_of_b8, OP_i64_of_i32, OP_i128_of_i64};
    static const enum opcode narrower[] = {OP_b8_of_i32, OP_i32_of_i64, OP_i64_of_i128};
    return ir_operation(ir, kind > from ? wider[from] : narrower[from - 1], (reg[OPERANDS]){value});
}

static reg convert_to_real(struct ir *ir, reg value, enum register_class kind) {
    bool single = kind == CLASS_f32;
    switch (ir_class(ir, value)) {
    case CLASS_b8:
    case CLASS_i32: return single ? IR(ir, f32_of_i32, value) : IR(ir, f64_of_i32, value);
    case CLASS_i64: return single ? IR(ir, f32_of_i64, value) : IR(ir, f64_of_i64, value);
    case CLASS_i128: return ir_convert(ir, IR(ir, f64_of_i128, value), kind);
    default: return single ? IR(ir, f32_of_f64, value) : IR(ir, f64_of_f32, value);
    }
}

reg ir_convert(struct ir *ir, reg value, enum register_class kind) {
    enum register_class from = ir_class(ir, value);
    if (from == kind) return value;
    if (from == CLASS_str || kind == CLASS_str || (from > CLASS_i128 && kind <= CLASS_i128)) {
        ir_refuse(ir, STATUS_INTERNAL, (struct origin){0},
                  "Lowering took a register of class %s for %s. Please report this plan.",
                  class_descriptions[from].name, class_descriptions[kind].name);
        return ir_zero(ir, kind);
    }
    if (kind > CLASS_i128) {
        reg real = convert_to_real(ir, value, kind);
        ir->views[real].source = value;
        return real;
    }
    struct view before = ir->views[value];
    for (; from != kind; from = ir_class(ir, value)) value = convert_integer(ir, value, from, kind);
    if (range_holds(class_range(kind), before.range)) {
        before.op = ir->views[value].op;
        ir->views[value] = before;
    }
    return value;
}

reg ir_assume(struct ir *ir, reg value, struct range range) {
    enum register_class kind = ir_class(ir, value);
    struct view view = ir->views[value];
    range = (struct range){GREATER(range.low, view.range.low), LESSER(range.high, view.range.high)};
    // Ranges that do not meet describe code that no row reaches.
    if (range.low > range.high || kind == CLASS_f32 || kind == CLASS_f64) return value;
    view.range = range;
    value = ir_add_view(ir, view);
    return is_integer(kind) ? ir_convert(ir, value, LESSER(kind, class_of_range(range))) : value;
}

reg ir_truth(struct ir *ir, reg a) { return a ? a : ir_bool(ir, true); }

// What a register negates, or 0.
static reg negated(struct ir *ir, reg a) {
    const struct operation *op = ir_op_of(ir, a), *second = &ir->ops[op->operands[1]];
    bool is_negation = op->opcode == OP_xor_b8 && second->is_fixed && second->value.as_b8;
    return is_negation ? ir_view(ir, op->operands[0], class_range(CLASS_b8)) : 0;
}

// `low < x` and `x < high` as one test, if they are such and the bounds are every row's; else 0.
static reg between(struct ir *ir, reg above, reg below) {
    const struct operation *first = ir_op_of(ir, above), *second = ir_op_of(ir, below);
    op_id low = first->operands[0], value = first->operands[1], high = second->operands[1];
    if (first->opcode != OP_less_i32 || second->opcode != OP_less_i32 ||
        second->operands[0] != value || ir->ops[low].scope->depth || ir->ops[high].scope->depth ||
        !ir->ops[value].scope->depth)
        return 0;
    struct range any = class_range(CLASS_i32);
    reg start = ir_add(ir, ir_view(ir, low, any), ir_fixed(ir, 1));
    reg count = ir_greatest(ir, ir_subtract(ir, ir_view(ir, high, any), start), ir_fixed(ir, 0));
    return IR(ir, inside, ir_view(ir, value, any), start, count);
}

// Whether `a` is an `and` that holds only where `b` does, as far as a glance shows.
static bool implies(const struct ir *ir, op_id a, op_id b, int depth) {
    const struct operation *whole = &ir->ops[a], *part = &ir->ops[b];
    if (a == b || !depth || whole->opcode != OP_and_b8) return a == b;
    if (part->opcode == OP_and_b8 && implies(ir, a, part->operands[0], depth - 1) &&
        implies(ir, a, part->operands[1], depth - 1))
        return true;
    return implies(ir, whole->operands[0], b, depth - 1) ||
           implies(ir, whole->operands[1], b, depth - 1);
}

reg ir_and(struct ir *ir, reg a, reg b) {
    enum { GLANCED_DEPTH = 3 };
    if (!a || ir_is_fixed_at(ir, b, 0)) return b;
    if (!b || ir_is_fixed_at(ir, b, 1) || ir_is_fixed_at(ir, a, 0) ||
        implies(ir, ir->views[a].op, ir->views[b].op, GLANCED_DEPTH))
        return a;
    if (ir_is_fixed_at(ir, a, 1)) return b;
    reg both = between(ir, a, b) ?: between(ir, b, a);
    if (both) return both;
    reg not_a = negated(ir, a), not_b = negated(ir, b);
    if (not_a && not_b) return ir_not(ir, IR(ir, or_b8, not_a, not_b));
    return not_b   ? IR(ir, and_not_b8, a, not_b)
           : not_a ? IR(ir, and_not_b8, b, not_a)
                   : IR(ir, and_b8, a, b);
}

reg ir_or(struct ir *ir, reg a, reg b) {
    if (!a || !b || ir_is_fixed_at(ir, a, 1) || ir_is_fixed_at(ir, b, 1)) return ir_bool(ir, true);
    return ir_is_fixed_at(ir, a, 0) ? b : ir_is_fixed_at(ir, b, 0) ? a : IR(ir, or_b8, a, b);
}

reg ir_not(struct ir *ir, reg a) {
    reg undone = a ? negated(ir, a) : 0;
    return undone ? undone : IR(ir, xor_b8, a, ir_bool(ir, true));
}

static enum register_class wider_class(const struct ir *ir, reg a, reg b) {
    return GREATER(ir_class(ir, a), ir_class(ir, b));
}

// The class in which an operation on both, with such a result, is exact.
static enum register_class exact_class(const struct ir *ir, reg a, reg b, struct range result) {
    return class_of_range(range_union(result, range_union(ir_range(ir, a), ir_range(ir, b))));
}

reg ir_select(struct ir *ir, reg condition, reg a, reg b) {
    if (!condition || ir_is_fixed_at(ir, condition, 1)) return ir_truth(ir, a);
    if (ir_is_fixed_at(ir, condition, 0)) return ir_truth(ir, b);
    a = ir_truth(ir, a), b = ir_truth(ir, b);
    struct range range = range_union(ir_range(ir, a), ir_range(ir, b));
    if (ir->views[a].op == ir->views[b].op) return ir_view(ir, ir->views[a].op, range);
    enum register_class kind = wider_class(ir, a, b);
    if (is_integer(kind)) kind = class_of_range(range);
    reg opposite = negated(ir, condition);
    reg operands[OPERANDS] = {opposite ? opposite : condition, opposite ? b : a, opposite ? a : b};
    reg chosen = ir_operation(ir, CLASS_OPCODE(select, kind), operands);
    return ir_assume(ir, chosen, range);
}

// `x + offset` against a bound is `x` against `bound - offset`, which is computed once.
static void move_offset(struct ir *ir, reg *value, reg *bound) {
    struct view view = ir->views[*value];
    if (!view.base || !ir_is_uniform(ir, *bound)) return;
    if (class_of_range(range_subtract(ir_range(ir, *bound), ir_range(ir, view.offset))) ==
        CLASS_i128)
        return;
    *bound = ir_subtract(ir, *bound, view.offset);
    *value = view.base;
}

static reg compare(struct ir *ir, reg a, reg b, bool is_less) {
    a = ir_truth(ir, a), b = ir_truth(ir, b);
    switch (wider_class(ir, a, b)) {
    case CLASS_f32: return is_less ? IR(ir, less_f32, a, b) : IR(ir, equal_f32, a, b);
    case CLASS_f64: return is_less ? IR(ir, less_f64, a, b) : IR(ir, equal_f64, a, b);
    case CLASS_str: return is_less ? IR(ir, less_str, a, b) : IR(ir, equal_str, a, b);
    case CLASS_b8: return is_less ? ir_and(ir, b, ir_not(ir, a)) : ir_not(ir, IR(ir, xor_b8, a, b));
    default: break;
    }
    if (ir->views[a].op == ir->views[b].op) return ir_bool(ir, !is_less);
    move_offset(ir, &a, &b);
    move_offset(ir, &b, &a);
    enum register_class kind = exact_class(ir, a, b, ir_range(ir, a));
    return is_less ? IR_INTEGER(ir, less, kind, a, b) : IR_INTEGER(ir, equal, kind, a, b);
}

reg ir_equal(struct ir *ir, reg a, reg b) { return compare(ir, a, b, false); }
reg ir_less(struct ir *ir, reg a, reg b) { return compare(ir, a, b, true); }
reg ir_less_equal(struct ir *ir, reg a, reg b) { return ir_not(ir, ir_less(ir, b, a)); }

// Sums and products wrap, so the class of the result is wide enough whatever the operands' are.
reg ir_add(struct ir *ir, reg a, reg b) {
    if (ir_is_fixed_at(ir, b, 0) && ir_class(ir, a) != CLASS_b8) return a;
    if (ir_is_fixed_at(ir, a, 0) && ir_class(ir, b) != CLASS_b8) return b;
    struct range range = range_add(ir_range(ir, a), ir_range(ir, b));
    reg sum = ir_assume(ir, IR_INTEGER(ir, add, class_of_range(range), a, b), range);
    if (class_of_range(range) != CLASS_i128 && ir_is_uniform(ir, a) != ir_is_uniform(ir, b)) {
        ir->views[sum].base = ir_is_uniform(ir, a) ? b : a;
        ir->views[sum].offset = ir_is_uniform(ir, a) ? a : b;
    }
    return sum;
}

reg ir_subtract(struct ir *ir, reg a, reg b) {
    if (ir_is_fixed_at(ir, b, 0) && ir_class(ir, a) != CLASS_b8) return a;
    struct range range = range_subtract(ir_range(ir, a), ir_range(ir, b));
    move_offset(ir, &a, &b);
    move_offset(ir, &b, &a);
    return ir_assume(ir, IR_INTEGER(ir, subtract, class_of_range(range), a, b), range);
}

reg ir_multiply(struct ir *ir, reg a, reg b) {
    if (ir_is_fixed_at(ir, b, 1) && ir_class(ir, a) != CLASS_b8) return a;
    if (ir_is_fixed_at(ir, a, 1) && ir_class(ir, b) != CLASS_b8) return b;
    struct range range = range_multiply(ir_range(ir, a), ir_range(ir, b));
    enum register_class kind = class_of_range(range);
    if (kind == CLASS_i64 && exact_class(ir, a, b, ir_range(ir, a)) == CLASS_i32)
        return ir_assume(ir, IR(ir, multiply_wide, a, b), range);
    return ir_assume(ir, IR_INTEGER(ir, multiply, kind, a, b), range);
}

static i128 magnitude(struct range range) {
    return range.low == I128_MIN ? I128_MAX : GREATER(-range.low, range.high);
}

reg ir_divide(struct ir *ir, reg a, reg b) {
    if (ir_is_fixed_at(ir, b, 1) && ir_class(ir, a) != CLASS_b8) return a;
    struct range x = ir_range(ir, a), y = ir_range(ir, b),
                 range = {LESSER(x.low, 0), GREATER(x.high, 0)};
    if (y.low > 0)
        range = (struct range){LESSER(x.low / y.low, x.low / y.high),
                               GREATER(x.high / y.low, x.high / y.high)};
    else if (y.low < 0)
        range = x.low == I128_MIN ? everything : (struct range){-magnitude(x), magnitude(x)};
    enum opcode opcode = OP_divide_i32 + (exact_class(ir, a, b, range) - CLASS_i32);
    return ir_assume(ir, ir_operation(ir, opcode, (reg[OPERANDS]){a, b}), range);
}

reg ir_remainder(struct ir *ir, reg a, reg b) {
    struct range x = ir_range(ir, a), y = ir_range(ir, b);
    i128 largest = y.low == I128_MIN ? I128_MAX : GREATER(magnitude(y) - 1, 0);
    struct range range = {GREATER(LESSER(x.low, 0), -largest), LESSER(GREATER(x.high, 0), largest)};
    enum register_class kind = class_of_range(range);
    reg rest =
        IR_INTEGER(ir, subtract, kind, a, IR_INTEGER(ir, multiply, kind, ir_divide(ir, a, b), b));
    if (y.low <= 0 && y.high >= 0)
        rest = ir_select(ir, ir_equal(ir, b, ir_fixed(ir, 0)), ir_fixed(ir, 0), rest);
    return ir_assume(ir, rest, range);
}

static i128 quotient_down(i128 a, i128 b) { return a / b - (a % b < 0); }

reg ir_floor_divide(struct ir *ir, reg a, reg b) {
    struct range x = ir_range(ir, a), y = ir_range(ir, b);
    reg quotient = ir_divide(ir, a, b);
    if (x.low >= 0) return quotient;
    y = (struct range){GREATER(y.low, 1), GREATER(y.high, 1)};
    struct range range = {LESSER(quotient_down(x.low, y.low), quotient_down(x.low, y.high)),
                          GREATER(quotient_down(x.high, y.low), quotient_down(x.high, y.high))};
    reg was_rounded_up = ir_less(ir, ir_remainder(ir, a, b), ir_fixed(ir, 0));
    return ir_assume(ir, IR_INTEGER(ir, subtract, class_of_range(range), quotient, was_rounded_up),
                     range);
}

static reg extreme(struct ir *ir, reg a, reg b, bool is_least) {
    if (ir->views[a].op == ir->views[b].op) return a;
    if (!is_integer(wider_class(ir, a, b)))
        return ir_select(ir, is_least ? ir_less(ir, b, a) : ir_less(ir, a, b), b, a);
    struct range x = ir_range(ir, a), y = ir_range(ir, b);
    enum register_class kind = exact_class(ir, a, b, x);
    if (is_least)
        return ir_assume(ir, IR_INTEGER(ir, least, kind, a, b),
                         (struct range){LESSER(x.low, y.low), LESSER(x.high, y.high)});
    return ir_assume(ir, IR_INTEGER(ir, greatest, kind, a, b),
                     (struct range){GREATER(x.low, y.low), GREATER(x.high, y.high)});
}

reg ir_least(struct ir *ir, reg a, reg b) { return extreme(ir, a, b, true); }
reg ir_greatest(struct ir *ir, reg a, reg b) { return extreme(ir, a, b, false); }

static int class_bits(enum register_class kind) { return 8 * class_descriptions[kind].size_bytes; }

reg ir_shift_left(struct ir *ir, reg a, int bits) {
    if (!bits) return a;
    i128 factor = (i128)1 << LESSER(bits, 126);
    struct range range =
        bits > 126 ? everything : range_multiply(ir_range(ir, a), (struct range){factor, factor});
    enum register_class kind = class_of_range(range_union(range, (struct range){0, factor}));
    return ir_assume(ir, IR_INTEGER(ir, shift_left, kind, a, ir_fixed(ir, bits)), range);
}

reg ir_shift_right(struct ir *ir, reg a, int bits) {
    if (!bits) return a;
    struct range range = ir_range(ir, a);
    enum register_class kind = class_of_range(range);
    bits = LESSER(bits, class_bits(kind) - 1);
    return ir_assume(ir, IR_INTEGER(ir, shift_right, kind, a, ir_fixed(ir, bits)),
                     (struct range){range.low >> bits, range.high >> bits});
}

reg ir_low_bits(struct ir *ir, reg a, int bits) {
    struct range range = {0, (i128)(((u128)1 << bits) - 1)};
    if (range_holds(range, ir_range(ir, a))) return a;
    reg low = bits == 32 ? IR(ir, i64_of_u32, a)
              : bits == 64
                  ? IR(ir, i128_of_u64, a)
                  : IR_INTEGER(ir, and, class_of_range(range), a, ir_fixed(ir, range.high));
    return ir_assume(ir, low, range);
}

reg ir_checked(struct ir *ir, reg value, struct range bounds, reg *fits) {
    struct range range = ir_range(ir, value);
    if (range_holds(bounds, range)) return value;
    // Clamping keeps whatever else is known of the value.
    reg clamped = value;
    if (range.low < bounds.low) clamped = ir_greatest(ir, clamped, ir_argument(ir, bounds.low));
    if (range.high > bounds.high) clamped = ir_least(ir, clamped, ir_argument(ir, bounds.high));
    *fits = ir_and(ir, *fits, ir_equal(ir, clamped, value));
    return clamped;
}

static reg checked_result(struct ir *ir, reg result, enum opcode overflows, reg a, reg b,
                          struct range bounds, reg *fits) {
    struct range x = ir_range(ir, a), y = ir_range(ir, b);
    struct range range = overflows == OP_add_overflows        ? range_add(x, y)
                         : overflows == OP_subtract_overflows ? range_subtract(x, y)
                                                              : range_multiply(x, y);
    if (range_holds(range, everything))
        *fits = ir_and(ir, *fits, ir_not(ir, ir_operation(ir, overflows, (reg[OPERANDS]){a, b})));
    return ir_checked(ir, result, bounds, fits);
}

reg ir_checked_add(struct ir *ir, reg a, reg b, struct range bounds, reg *fits) {
    return checked_result(ir, ir_add(ir, a, b), OP_add_overflows, a, b, bounds, fits);
}

reg ir_checked_subtract(struct ir *ir, reg a, reg b, struct range bounds, reg *fits) {
    return checked_result(ir, ir_subtract(ir, a, b), OP_subtract_overflows, a, b, bounds, fits);
}

reg ir_checked_multiply(struct ir *ir, reg a, reg b, struct range bounds, reg *fits) {
    return checked_result(ir, ir_multiply(ir, a, b), OP_multiply_overflows, a, b, bounds, fits);
}
