// Works out the parts of a condition that are the same for every row.
#include "engine/plan/algebra/constant.h"
#include "engine/plan/optimise/conditions.h"
#include "engine/plan/optimise/properties.h"

// Expressions are graphs, so a walk that remembers nothing must be short.
enum { MOST_VISITS = 1024 };

struct folder {
    struct planner *planner;
    const struct step *input;
    int visits_left;
};

static const struct expr *truth(struct planner *planner, bool value) {
    return term_integer(planner, TYPE_BOOL, value);
}

static bool is_truth(const struct expr *expr, bool value) {
    return expr->kind == EXPR_LITERAL && expr->type->kind == TYPE_BOOL && !expr->literal.is_null &&
           term_settled_value(expr) == value;
}

// The literal that `expr` is, or that a projection right below defines it as; else NULL.
static const struct expr *literal_of(const struct step *input, const struct expr *expr) {
    expr = step_resolve(input, expr);
    return expr->kind == EXPR_LITERAL && !expr->literal.is_null ? expr : NULL;
}

// A cached plan checks that the two still compare as they do now.
static const struct expr *fold_equal(struct folder *folder, const struct expr *test) {
    struct plan *plan = folder->planner->plan;
    const struct expr *a = literal_of(folder->input, test->arguments[0]);
    const struct expr *b = a ? literal_of(folder->input, test->arguments[1]) : NULL;
    if (!b || !type_equal(a->type, b->type) || type_is_float(a->type)) return test;
    struct literal_tie tie = {a, b, literal_equal(a->type, &a->literal, &b->literal)};
    ARENA_PUSH(folder->planner->arena, plan->ties, plan->tie_count) = tie;
    return truth(folder->planner, tie.are_equal == (test->function == FUNCTION_EQUAL));
}

static const struct expr *fold(struct folder *folder, const struct expr *test);

static const struct expr *fold_connective(struct folder *folder, const struct expr *test) {
    struct planner *planner = folder->planner;
    bool decides = test->function == FUNCTION_OR;
    struct exprs kept = {0};
    for (int i = 0; i < test->argument_count; i++) {
        const struct expr *part = fold(folder, test->arguments[i]);
        if (is_truth(part, decides)) return part;
        if (!is_truth(part, !decides)) EXPRS_PUSH(planner, &kept, part);
    }
    return kept.count ? term_connect(planner, test->function, kept) : truth(planner, !decides);
}

static const struct expr *fold(struct folder *folder, const struct expr *test) {
    struct planner *planner = folder->planner;
    if (test->kind != EXPR_CALL || test->is_volatile || --folder->visits_left < 0) return test;
    const struct expr *first;
    switch (test->function) {
    case FUNCTION_AND:
    case FUNCTION_OR: return fold_connective(folder, test);
    case FUNCTION_NOT:
        first = fold(folder, test->arguments[0]);
        if (is_truth(first, true) || is_truth(first, false))
            return truth(planner, is_truth(first, false));
        return first == test->arguments[0] ? test : TERM_TEST(planner, FUNCTION_NOT, first);
    case FUNCTION_IS_NULL:
        return !test->may_fail && proves_never_null(planner, folder->input, test->arguments[0])
                   ? truth(planner, false)
                   : test;
    case FUNCTION_NOT_DISTINCT:
        if (!is_truth(test->arguments[1], true)) return test;
        first = fold(folder, test->arguments[0]);
        return is_truth(first, true) || is_truth(first, false) ? first : test;
    case FUNCTION_EQUAL:
    case FUNCTION_NOT_EQUAL: return fold_equal(folder, test);
    default: return test;
    }
}

const struct expr *condition_fold(struct planner *planner, const struct step *input,
                                  const struct expr *condition) {
    if (!condition || !planner->plan->options.optimise) return condition;
    condition = fold(&(struct folder){planner, input, MOST_VISITS}, condition);
    return is_truth(condition, true) ? NULL : condition;
}
