#include "engine/lower/expr/place.h"

#include "engine/column/infinity.h"
#include "engine/lower/expr/scalar.h"
#include "engine/lower/ir/formula.h"
#include "engine/lower/ir/program.h"

bool late_constant_of(const struct ir *ir, struct value value, struct late_constant *out) {
    union bits valid = {.as_b8 = true};
    if (value.coded || type_is_nested(value.type) || !ir_op_of(ir, value.data)->is_known ||
        (value.valid && !ir_known(ir, value.valid, &valid)))
        return false;
    *out = (struct late_constant){value.type, !valid.as_b8, NULL, ir, ir_op_id(ir, value.data)};
    return true;
}

bool late_constant_find(struct pipeline_builder *builder, const struct bindings *bindings,
                        const struct expr *expr, struct late_constant *out) {
    if (expr->kind != EXPR_LITERAL)
        return expr->is_constant &&
               late_constant_of(builder_ir(builder), evaluate_loosely(builder, bindings, expr),
                                out);
    *out = (struct late_constant){expr->type, expr->literal.is_null, .literal = expr};
    return true;
}

struct literal late_constant_now(const struct late_constant *constant) {
    return constant->literal ? constant->literal->literal
                             : ir_present_value(constant->ir, constant->op);
}

bool value_known(const struct ir *ir, struct value value, struct literal *out) {
    struct late_constant constant;
    if (!late_constant_of(ir, value, &constant) || !ir_known(ir, value.data, NULL)) return false;
    *out = late_constant_now(&constant);
    out->is_null = constant.is_null;
    return true;
}

struct scale_of_values scale_of(const struct ir *ir, struct value value) {
    return (struct scale_of_values){ir_range(ir, value.data), value.type,
                                    value.coded ? value.coded->dictionary : NULL};
}

struct place_of_constant place_among_codes(const struct dictionary *dictionary, str text) {
    int64_t rank = dictionary_rank(dictionary, text);
    bool is_present =
        rank < dictionary->strings.length && text_equal(dictionary_string(dictionary, rank), text);
    return (struct place_of_constant){rank - !is_present, rank};
}

// An infinity is the other type's own, and a finite constant lies between the two.
static struct place_of_constant within_infinities(const struct type *among, int sign,
                                                  struct place_of_constant place) {
    i128 end = infinity_of(among);
    if (sign) return (struct place_of_constant){sign * end, sign * end};
    if (place.floor >= end) return (struct place_of_constant){end - 1, end};
    return place.ceiling <= -end ? (struct place_of_constant){-end, 1 - end} : place;
}

struct place_of_constant place_constant(const struct scale_of_values *among,
                                        const struct type *type, const struct literal *constant) {
    struct place_of_constant place;
    if (among->dictionary) {
        place = place_among_codes(among->dictionary, constant->text);
    } else if (type_step(among->type) > type_step(type)) {
        i128 factor = type_step(among->type) / type_step(type), rest = constant->integer % factor;
        i128 whole = constant->integer / factor;
        place = (struct place_of_constant){whole - (rest < 0), whole + (rest > 0)};
    } else {
        if (__builtin_mul_overflow(constant->integer, type_step(type) / type_step(among->type),
                                   &place.floor))
            place.floor = constant->integer < 0 ? I128_MIN : I128_MAX;
        place.ceiling = place.floor;
    }
    if (type_is_dated(type) && type_step(among->type) != type_step(type))
        place = within_infinities(among->type, infinity_sign(type, constant->integer), place);
    struct range range = among->range;
    if (place.floor > range.high) return (struct place_of_constant){range.high, range.high + 1};
    if (place.ceiling < range.low) return (struct place_of_constant){range.low - 1, range.low};
    return place;
}

// The integer that a row's is tested against: by `=` for EQUAL, else by `<` or `>`.
struct bound {
    struct formula formula;
    struct scale_of_values among;
    struct late_constant constant;
    enum function relation;
};

static i128 bound_now(const struct bound *bound) {
    struct literal now = late_constant_now(&bound->constant);
    struct place_of_constant place = place_constant(&bound->among, bound->constant.type, &now);
    switch (bound->relation) {
    case FUNCTION_LESS: return place.ceiling;
    case FUNCTION_LESS_EQUAL: return place.floor + 1;
    case FUNCTION_GREATER: return place.floor;
    case FUNCTION_GREATER_EQUAL: return place.ceiling - 1;
    default: return place.floor == place.ceiling ? place.floor : bound->among.range.low - 1;
    }
}

static bool compute_bound(const struct formula *formula, struct arena *arena, union bits *out) {
    (void)arena;
    out->as_i128 = bound_now((const struct bound *)formula);
    return range_holds(formula->assumed, (struct range){out->as_i128, out->as_i128});
}

static u128 bound_key(const struct bound *bound) {
    const struct scale_of_values *among = &bound->among;
    const i128 parts[] = {among->range.low, among->range.high, type_step(among->type),
                          type_step(bound->constant.type), (i128)(uintptr_t)among->dictionary};
    u128 key = bound->relation;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = key_mix(key_mix(key, (u64)parts[i]), (u64)(parts[i] >> 64));
    return key;
}

static reg bound_of(struct ir *ir, struct bound bound, reg origin) {
    i128 now = bound_now(&bound);
    if (!formula_of(ir_op_of(ir, origin))) return ir_argument_from(ir, origin, now);
    // It lies at most one outside the values, but that must not widen the comparison unasked.
    struct range values = bound.among.range;
    enum register_class kind = class_of_range(range_union(values, (struct range){now, now}));
    struct range widest = class_range(kind);
    bound.formula.assumed = (struct range){values.low - (values.low > widest.low),
                                           values.high + (values.high < widest.high)};
    op_id *op = ir_follower(ir, origin, bound_key(&bound));
    if (!*op) {
        *op = ir_constant(ir, kind, (union bits){.as_i128 = now}, false);
        formula_add(ir, arena_copy(ir->arena, &bound, sizeof bound), *op);
    }
    return ir_view(ir, *op, bound.formula.assumed);
}

reg place_compare(struct ir *ir, enum function relation, struct value value,
                  struct value constant) {
    struct late_constant late = {constant.type, .ir = ir, .op = ir_op_id(ir, constant.data)};
    reg bound = bound_of(
        ir, (struct bound){{.compute = compute_bound}, scale_of(ir, value), late, relation},
        constant.data);
    if (relation == FUNCTION_EQUAL) return ir_equal(ir, value.data, bound);
    return function_is_less(relation) ? ir_less(ir, value.data, bound)
                                      : ir_less(ir, bound, value.data);
}
