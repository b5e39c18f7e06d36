// A join on a value being in the other side's list gets that list's elements as its key.
//
//   join where list_contains(a.ids, b.id)        join on e = b.id
//     a                                     =>     unnest list_distinct(a.ids) as e
//     b                                              a
//                                                  b
#include "engine/plan/bind/bind.h"
#include "engine/plan/bind/relation.h"
#include "engine/plan/optimise/conditions.h"
#include "engine/plan/optimise/optimise.h"

struct membership {
    const struct expr *list, *value;
};

static bool is_literal_truth(const struct expr *expr, bool truth) {
    if (expr->kind != EXPR_LITERAL || expr->openness != EXPR_SETTLED) return false;
    return (!expr->literal.is_null && expr->literal.integer) == truth;
}

// `any` is bound as `case when found then true when unknown then null else false end`.
static bool is_true_as_first_condition(const struct expr *test) {
    return expr_is_call(test, FUNCTION_CASE) && test->argument_count == 5 &&
           is_literal_truth(test->arguments[1], true) &&
           is_literal_truth(test->arguments[3], false) &&
           is_literal_truth(test->arguments[4], false);
}

// Of `list_contains(list, value)` or `value = any(list)`; for any other test, `list` is NULL.
static struct membership membership_of(const struct expr *test) {
    if (test->may_fail || test->is_volatile) return (struct membership){0};
    if (expr_is_call(test, FUNCTION_LIST_CONTAINS))
        return (struct membership){test->arguments[0], test->arguments[1]};
    if (is_true_as_first_condition(test)) test = test->arguments[0];
    if (!expr_is_call(test, FUNCTION_LIST_ANY)) return (struct membership){0};
    const struct expr *lambda = test->arguments[1], *body = lambda->arguments[0];
    for (int side = 0; side < 2 && expr_is_call(body, FUNCTION_EQUAL); side++) {
        const struct expr *element = body->arguments[side], *value = body->arguments[!side];
        if (element->kind == EXPR_COLUMN && element->column == lambda->column &&
            term_of(value)->level == INT_MAX)
            return (struct membership){test->arguments[0], value};
    }
    return (struct membership){0};
}

// The input that has the list, if its rows may be repeated or dropped; else NULL.
static struct step **side_to_unnest(struct planner *planner, struct step *join,
                                    struct membership member) {
    if (!member.list || join->join == JOIN_FULL) return NULL;
    struct column_set left = step_columns(planner, join->input),
                      right = step_columns(planner, join->other);
    if (term_reads_only(planner, member.list, right) &&
        term_reads_only(planner, member.value, left))
        return &join->other;
    return join->join == JOIN_INNER && term_reads_only(planner, member.list, left) &&
                   term_reads_only(planner, member.value, right)
               ? &join->input
               : NULL;
}

static bool join_on_elements(struct planner *planner, struct step *join) {
    struct exprs parts = {0};
    term_split(planner, FUNCTION_AND, join->condition, &parts);
    for (int i = 0; i < parts.count; i++) {
        struct membership member = membership_of(parts.items[i]);
        struct step **side = side_to_unnest(planner, join, member);
        if (!side) continue;
        planner->pointer = join->pointer;
        *side = unnest_step(planner, *side, "element",
                            bind_function(planner, "list_distinct", &member.list, 1));
        parts.items[i] = TERM_TEST(planner, FUNCTION_EQUAL, member.value,
                                   term_column(planner, (*side)->definitions[0].column));
        join->condition = term_connect(planner, FUNCTION_AND, parts);
        join_sort_filters(planner, join, (struct conditions){0}, false);
        return true;
    }
    return false;
}

bool optimise_list_joins(struct planner *planner) {
    struct steps steps = step_order(planner);
    bool has_changed = false;
    for (int i = 0; i < steps.count; i++) {
        struct step *step = steps.items[i];
        if (step->kind == STEP_JOIN && !step->key_count && step->condition &&
            term_of(step->condition)->has_lists)
            has_changed |= join_on_elements(planner, step);
    }
    return has_changed;
}
