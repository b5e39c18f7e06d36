// Opens and closes lambdas. Those over one list that differ only in their parameters' names are
// made once, like any other equal expressions, so `select m['a'] ... group by m['a']` finds its
// key.
#include "engine/plan/algebra/term.h"

// Expressions are graphs, so a walk that remembers nothing must be short. Lambdas that are too
// large to compare stay apart.
enum { MOST_HASHED = 64, MOST_COMPARED = 1 << 14 };

struct known_lambda {
    const struct expr *list, *lambda;
};

// The lambdas around two expressions that are being compared, the innermost first.
struct lambda_pair {
    column_id first, second;
    const struct lambda_pair *outer;
};

static uint64_t hash_without_parameters(const struct expr *expr, int *visits_left) {
    if (term_of(expr)->level == INT_MAX && expr->kind != EXPR_LAMBDA)
        return lookup_mix(1, (uint64_t)expr->number);
    uint64_t hash = expr->function;
    for (int i = 0; i < expr->argument_count && --*visits_left > 0; i++)
        hash = lookup_mix(hash, hash_without_parameters(expr->arguments[i], visits_left));
    return hash;
}

static bool are_paired(const struct lambda_pair *pair, column_id first, column_id second) {
    while (pair && first != pair->first && first != pair->first + 1) pair = pair->outer;
    return pair && first - pair->first == second - pair->second;
}

static bool are_alike(const struct expr *a, const struct expr *b, const struct lambda_pair *pair,
                      int *visits_left) {
    if (a == b) return true;
    if (--*visits_left < 0 || a->kind != b->kind || a->kind == EXPR_LITERAL ||
        a->argument_count != b->argument_count || !type_same(a->type, b->type) ||
        a->type->is_wide_integer != b->type->is_wide_integer)
        return false;
    if (a->kind == EXPR_COLUMN) return are_paired(pair, a->column, b->column);
    if (a->kind == EXPR_LAMBDA)
        return are_alike(a->arguments[0], b->arguments[0],
                         &(struct lambda_pair){a->column, b->column, pair}, visits_left);
    bool is_alike = a->function == b->function && a->option == b->option;
    for (int i = 0; is_alike && i < a->argument_count; i++)
        is_alike = are_alike(a->arguments[i], b->arguments[i], pair, visits_left);
    return is_alike;
}

struct made_lambda term_open_written_lambda(struct planner *planner, const struct expr *list,
                                            const char *element, const char *index, int level) {
    column_id column = planner_column(planner, element, list->type->fields[0].type);
    planner_column(planner, index, type_of(TYPE_INT64));
    return (struct made_lambda){term_lambda_parameter(planner, column, level),
                                term_lambda_parameter(planner, column + 1, level), list};
}

struct made_lambda term_open_lambda(struct planner *planner, const struct expr *list) {
    // Inside every written lambda, and inside those that were opened before it.
    int level = MOST_EXPRESSION_DEPTH + planner->plan->column_count;
    return term_open_written_lambda(planner, list, "element", "index", level);
}

const struct expr *term_close_lambda(struct planner *planner, struct made_lambda lambda,
                                     const struct expr *body) {
    struct known_lambda made = {lambda.list, term_lambda(planner, lambda.element->column,
                                                         term_of(lambda.element)->level, body)};
    struct candidates candidates = {&planner->lambdas,
                                    lookup_mix(hash_without_parameters(body, &(int){MOST_HASHED}),
                                               (uint64_t)lambda.list->number),
                                    0};
    int visits_left = MOST_COMPARED;
    for (const struct known_lambda *known; visits_left > 0 && (known = lookup_next(&candidates));)
        if (known->list == made.list && are_alike(known->lambda, made.lambda, NULL, &visits_left))
            return known->lambda;
    lookup_add(planner->arena, &planner->lambdas, candidates.hash,
               arena_copy(planner->arena, &made, sizeof made));
    return made.lambda;
}
