// Walks expressions, remembering what it has built.
#include "engine/lower/ir/formula.h"
#include "engine/lower/list/nested.h"
#include "engine/lower/relation.h"
#include "engine/lower/scan/decode.h"

// Derived columns refer to one another, so this is deeper than any one expression.
enum { EVALUATION_DEPTH_LIMIT = 4000 };

struct evaluated {
    const struct bindings *bindings;
    struct region *place;
    struct value value;
};

struct value lazy_value(struct pipeline_builder *builder, struct lazy *lazy) {
    if (!lazy->make || (lazy->place && ir_is_inside(builder->ir, lazy->place))) return lazy->value;
    lowering_poll(builder->lowering);
    lazy->value = lazy->make(builder, lazy);
    lazy->place = ir_here(builder->ir);
    return lazy->value;
}

struct lazy *lazy_of(struct pipeline_builder *builder, struct value value) {
    return arena_copy(builder->lowering->arena, &(struct lazy){.value = value},
                      sizeof(struct lazy));
}

struct value value_null(struct pipeline_builder *builder, const struct type *type) {
    if (type_is_nested(type)) return nested_null(builder, type);
    return (struct value){type, ir_bool(builder->ir, false),
                          .data = ir_zero(builder->ir, class_of_storage(type_storage(type)))};
}

reg value_is_true(struct pipeline_builder *builder, struct value value) {
    return ir_and(builder->ir, value.valid, value.data);
}

struct value value_plain(struct pipeline_builder *builder, struct value value) {
    if (!value.coded) return value;
    struct dictionary *dictionary = value.coded->dictionary;
    reg address =
        ir_late(builder->ir, CLASS_i64,
                (struct argument){ARGUMENT_DICTIONARY, .source = &dictionary->strings.bytes});
    return (struct value){
        value.type, value.valid,
        .data = decode_tree(builder->ir, dictionary->shape, address, value.data).data};
}

struct value value_select(struct pipeline_builder *builder, reg condition, struct value a,
                          struct value b) {
    struct ir *ir = builder->ir;
    if (type_is_nested(a.type)) return nested_select(builder, condition, a, b);
    reg valid = a.valid || b.valid ? ir_select(ir, condition, a.valid, b.valid) : 0;
    // What a null holds does not matter, so it need not widen the other's range or undo its codes.
    if (b.valid && ir_is_fixed_at(ir, b.valid, 0))
        return (struct value){a.type, valid, a.data, .coded = a.coded};
    if (a.valid && ir_is_fixed_at(ir, a.valid, 0))
        return (struct value){a.type, valid, b.data, .coded = b.coded};
    if (a.coded != b.coded) a = value_plain(builder, a), b = value_plain(builder, b);
    return (struct value){a.type, valid, ir_select(ir, condition, a.data, b.data),
                          .coded = a.coded};
}

static bool call_works_on_text(const struct expr *call) {
    if (call->function == FUNCTION_CAST || call->function == FUNCTION_TRY_CAST)
        return type_is_bytes(call->type) != type_is_bytes(call->arguments[0]->type);
    return function_rows[call->function].cost == COST_TEXT;
}

static bool takes_later_arguments_lazily(const struct expr *expr) {
    return expr_is_call(expr, FUNCTION_CASE) || expr_is_call(expr, FUNCTION_COALESCE) ||
           expr_is_call(expr, FUNCTION_AND) || expr_is_call(expr, FUNCTION_OR);
}

const struct expr_facts *expr_facts(struct lowering *lowering, const struct expr *expr) {
    struct expr_facts *facts = &lowering->facts[expr->number];
    if (facts->is_known) return facts;
    facts->is_known = true;
    facts->only_column = expr->kind == EXPR_COLUMN ? expr->column : NO_COLUMN;
    if (expr->is_volatile) facts->only_column = MANY_COLUMNS;
    if (expr->is_constant || expr->kind == EXPR_COLUMN) return facts;
    if (expr->kind == EXPR_CALL) {
        facts->works_on_text = call_works_on_text(expr);
        facts->is_costly = facts->works_on_text || function_rows[expr->function].cost != COST_CHEAP;
    }
    for (int i = 0; i < expr->argument_count; i++) {
        const struct expr_facts *inner = expr_facts(lowering, expr->arguments[i]);
        facts->is_costly |= inner->is_costly;
        facts->works_on_text |= inner->works_on_text;
        facts->may_fail_in_branch |=
            inner->may_fail_in_branch ||
            (expr->may_fail && type_is_nested(expr->arguments[i]->type)) ||
            (i && expr->arguments[i]->may_fail && takes_later_arguments_lazily(expr));
        if (inner->only_column == NO_COLUMN) continue;
        bool is_alone = facts->only_column == NO_COLUMN || facts->only_column == inner->only_column;
        facts->only_column = is_alone ? inner->only_column : MANY_COLUMNS;
    }
    return facts;
}

bool expr_escapes_catch(struct lowering *lowering, const struct expr *expr) {
    const struct expr_facts *facts = expr_facts(lowering, expr);
    return facts->works_on_text && facts->may_fail_in_branch;
}

static struct value evaluate_literal(struct pipeline_builder *builder, const struct expr *expr) {
    if (expr->literal.is_null) return value_null(builder, expr->type);
    return (struct value){
        expr->type, .data = ir_literal(builder->ir, expr, builder->lowering->plan->fingerprint)};
}

struct pipeline_builder *builder_over_dictionary(struct pipeline_builder *builder,
                                                 struct value column, f64 rows,
                                                 struct value *string) {
    struct lowering *lowering = builder->lowering;
    int64_t count = column.coded ? column.coded->dictionary->strings.length : 0;
    // The dictionary's own builder has count + 1 rows, and must not come this way again.
    if (!count || 2 * (f64)count >= rows) return NULL;
    struct pipeline_builder *strings =
        builder_over(lowering, capacity_fixed(lowering, count + 1), "a dictionary");
    struct ir *ir = strings->ir;
    *string = (struct value){
        column.type, column.valid ? ir_less(ir, strings->row, ir_argument(ir, count)) : 0,
        ir_least(ir, strings->row, ir_argument(ir, count - 1)), .coded = column.coded};
    return strings;
}

struct value builder_answer_by_code(struct pipeline_builder *builder, struct value column,
                                    struct pipeline_builder *strings, struct value answer) {
    struct relation *answers =
        relation_collect(strings, NULL, "answers by dictionary code", &answer, 1);
    builder_finish(strings, NULL, "evaluate for each distinct string");
    reg null_code = ir_argument(builder->ir, column.coded->dictionary->strings.length);
    return stored_load(builder, answers->columns,
                       ir_select(builder->ir, column.valid, column.data, null_code), 0);
}

// Work on the text of one coded column is done for each of its strings. False if that does not
// apply.
static bool evaluate_by_dictionary(struct pipeline_builder *builder, const struct expr *expr,
                                   struct value *out) {
    struct lowering *lowering = builder->lowering;
    const struct expr_facts *facts = expr_facts(lowering, expr);
    if (!facts->works_on_text || facts->only_column < 0 || expr->may_fail ||
        type_is_nested(expr->type) ||
        !type_is_bytes(lowering->plan->columns[facts->only_column].type) ||
        !builder_binding(builder, facts->only_column))
        return false;
    struct value column = builder_column(builder, facts->only_column), string;
    struct pipeline_builder *strings = builder_over_dictionary(
        builder, column, (f64)lowering->physical->capacities[builder->source_rows].estimate,
        &string);
    if (!strings) return false;
    builder_bind(strings, facts->only_column, lazy_of(strings, string));
    *out = builder_answer_by_code(builder, column, strings, evaluate(strings, NULL, expr));
    return true;
}

static struct value evaluate_call(struct pipeline_builder *builder, const struct bindings *bindings,
                                  const struct expr *expr) {
    struct value value;
    if (!bindings && evaluate_by_dictionary(builder, expr, &value)) return value;
    return evaluate_function(builder, bindings, expr);
}

bool is_evaluated(struct pipeline_builder *builder, const struct expr *expr) {
    const struct evaluated *known =
        *lookup_at(builder->lowering->arena, &builder->evaluated, (uint32_t)expr->number);
    return known && ir_is_inside(builder->ir, known->place);
}

struct value evaluate_loosely(struct pipeline_builder *builder, const struct bindings *bindings,
                              const struct expr *expr) {
    struct lowering *lowering = builder->lowering;
    if (lowering->evaluation_depth == EVALUATION_DEPTH_LIMIT)
        ir_refuse(
            builder->ir, STATUS_LIMIT_EXCEEDED, expr->origin,
            "With its derived columns put in, this expression nests deeper than the limit of %d.",
            EVALUATION_DEPTH_LIMIT);
    lowering_poll(lowering);
    if (expr->kind == EXPR_COLUMN) {
        while (bindings && bindings->column != expr->column) bindings = bindings->outer;
        return bindings ? lazy_value(builder, bindings->value)
                        : builder_column(builder, expr->column);
    }
    struct evaluated *known =
        *lookup_at(lowering->arena, &builder->evaluated, (uint32_t)expr->number);
    if (known && (expr->kind == EXPR_LITERAL ||
                  (known->bindings == bindings && ir_is_inside(builder->ir, known->place))))
        return known->value;

    lowering->evaluation_depth++;
    struct value value = expr->kind == EXPR_LITERAL ? evaluate_literal(builder, expr)
                                                    : evaluate_call(builder, bindings, expr);
    lowering->evaluation_depth--;
    if (!known)
        *lookup_at(lowering->arena, &builder->evaluated, (uint32_t)expr->number) = known =
            ARENA_NEW(lowering->arena, struct evaluated, 1);
    *known = (struct evaluated){bindings, ir_here(builder->ir), value};
    return value;
}

struct value evaluate(struct pipeline_builder *builder, const struct bindings *bindings,
                      const struct expr *expr) {
    struct value value = evaluate_loosely(builder, bindings, expr);
    if (expr->is_constant && !type_is_nested(value.type))
        value.data = ir_narrow(builder->ir, value.data);
    return value;
}
