// Sorts the conditions of a join, and of the filters after it, into keys, filters on either side
// and what must be tested on each pair.
//
//   filter b.y > 1 and a.k = 5               join (inner) on a.k = b.k where a.x < b.x
//     join (left) on a.k = b.k and a.x < b.x   filter a.k = 5
//       a                             =>         a
//       b                                      filter b.y > 1 and b.k = 5
//                                                b
#include "engine/plan/optimise/conditions.h"
#include "engine/plan/optimise/properties.h"

enum { LEFT = 1, RIGHT = 2, BOTH = LEFT | RIGHT };

struct condition_sorting {
    struct planner *planner;
    struct step *join;
    struct column_set right; // the columns of its right side
    struct join_filters filters;
    struct exprs rest;
    int movable; // the sides that the join's own conditions may be moved to
    int guarded; // the sides whose rows have been through every condition so far
    int side;    // that an implied condition is being sought for
};

static int sides_of(const struct condition_sorting *sorting, const struct expr *expr) {
    struct column_set reads = term_reads(sorting->planner, expr);
    return (column_set_within(reads, sorting->right) ? 0 : LEFT) |
           (column_set_meets(reads, sorting->right) ? RIGHT : 0);
}

// A value that has too many digits for the finer scale equals nothing, as null does.
static const struct expr *at_scale(struct planner *planner, const struct expr *number, int scale) {
    if (number->type->scale == scale) return number;
    const struct type *type = type_decimal(planner->arena, DECIMAL_DIGITS, scale);
    const struct expr *cast = TERM_CALL(planner, FUNCTION_CAST, type, number);
    return cast->may_fail ? TERM_CALL(planner, FUNCTION_TRY_CAST, type, number) : cast;
}

// A key is computed for every row of its side, so one that may fail must be guarded.
static bool take_key(struct condition_sorting *sorting, const struct expr *condition) {
    struct planner *planner = sorting->planner;
    struct step *join = sorting->join;
    bool nulls_match = expr_is_call(condition, FUNCTION_NOT_DISTINCT);
    if ((!nulls_match && !expr_is_call(condition, FUNCTION_EQUAL)) || condition->is_volatile)
        return false;
    int first = sides_of(sorting, condition->arguments[0]) == RIGHT;
    const struct expr *left = condition->arguments[first], *right = condition->arguments[!first];
    if (sides_of(sorting, left) != LEFT || sides_of(sorting, right) != RIGHT) return false;
    if (nulls_match && planner->plan->options.optimise)
        nulls_match = !proves_never_null(planner, join->other, right) &&
                      !proves_never_null(planner, join->input, left);
    if (nulls_match && (condition->may_fail || left->type->scale != right->type->scale))
        return false;
    if (!(sorting->guarded & LEFT) && !(left = condition_unfailing(planner, left))) return false;
    if (!(sorting->guarded & RIGHT) && !(right = condition_unfailing(planner, right))) return false;
    int scale = GREATER(left->type->scale, right->type->scale);
    struct join_key key = {at_scale(planner, left, scale), at_scale(planner, right, scale),
                           nulls_match};
    for (int i = 0; i < join->key_count; i++)
        if (join->keys[i].left == key.left && join->keys[i].right == key.right &&
            (nulls_match || !join->keys[i].nulls_match))
            return true;
    ARENA_PUSH(planner->arena, join->keys, join->key_count) = key;
    return true;
}

// Returns the sides that it went to, or 0.
static int move_down(struct condition_sorting *sorting, struct condition condition, int movable) {
    int sides = sides_of(sorting, condition.expr);
    if (sides == 0) sides = movable;
    if (condition.expr->may_fail || sides == 0 || (sides & ~movable) ||
        (sides == BOTH && !condition.expr->is_constant))
        return 0;
    struct planner *planner = sorting->planner;
    if (sides & LEFT)
        conditions_push(planner, &sorting->filters.left, condition.expr, condition.role);
    if (sides & RIGHT)
        conditions_push(planner, &sorting->filters.right, condition.expr, condition.role);
    return sides;
}

static const struct expr *part_on_side(void *context, const struct expr *part) {
    const struct condition_sorting *sorting = context;
    return sides_of(sorting, part) == sorting->side ? part : NULL;
}

// Gives the sides what follows for them from a condition that cannot go there itself.
static void move_implied(struct condition_sorting *sorting, const struct expr *condition,
                         int movable) {
    struct planner *planner = sorting->planner;
    int sides = sides_of(sorting, condition);
    for (int side = LEFT; side <= RIGHT; side++) {
        if (!(movable & sides & side)) continue;
        sorting->side = side;
        const struct expr *implied = condition_implied(planner, condition, part_on_side, sorting);
        if (!implied && sides == side) implied = condition_relaxed(planner, condition);
        if (implied) move_down(sorting, (struct condition){implied, CONDITION_IMPLIED}, side);
    }
}

// `not in` is an anti join on `a = b or a is null or b is null`, which is a key without nulls.
static const struct expr *without_null_tests(struct condition_sorting *sorting,
                                             const struct expr *condition) {
    struct planner *planner = sorting->planner;
    if (!expr_is_call(condition, FUNCTION_OR) || !planner->plan->options.optimise) return condition;
    struct exprs choices = {0}, kept = {0};
    term_split(planner, FUNCTION_OR, condition, &choices);
    for (int i = 0; i < choices.count; i++) {
        const struct expr *choice = choices.items[i];
        int side = expr_is_call(choice, FUNCTION_IS_NULL) ? sides_of(sorting, choice) : 0;
        const struct step *input = side == LEFT ? sorting->join->input : sorting->join->other;
        if ((side != LEFT && side != RIGHT) ||
            !proves_never_null(planner, input, choice->arguments[0]))
            EXPRS_PUSH(planner, &kept, choice);
    }
    return kept.count && kept.count < choices.count ? term_connect(planner, FUNCTION_OR, kept)
                                                    : condition;
}

// `a = b or (a is null and b is null)` keeps the rows that `a is not distinct from b` does.
static const struct expr *with_nulls_matching(struct planner *planner, const struct expr *any) {
    if (!expr_is_call(any, FUNCTION_OR) || any->argument_count != 2 || any->may_fail) return any;
    int first = !expr_is_call(any->arguments[0], FUNCTION_EQUAL);
    const struct expr *equal = any->arguments[first], *both = any->arguments[!first];
    if (!expr_is_call(equal, FUNCTION_EQUAL) || term_of(equal)->has_lists ||
        !expr_is_call(both, FUNCTION_AND) || both->argument_count != 2)
        return any;
    const struct expr *a = TERM_TEST(planner, FUNCTION_IS_NULL, equal->arguments[0]),
                      *b = TERM_TEST(planner, FUNCTION_IS_NULL, equal->arguments[1]);
    int place = both->arguments[0] != a;
    if (both->arguments[place] != a || both->arguments[!place] != b) return any;
    return TERM_TEST(planner, FUNCTION_NOT_DISTINCT, equal->arguments[0], equal->arguments[1]);
}

static void take_condition(struct condition_sorting *sorting, struct condition condition) {
    int moved = move_down(sorting, condition, sorting->movable);
    if (condition.role != CONDITION_REQUIRED) {
        if (!moved && condition.role == CONDITION_IMPLIED)
            move_implied(sorting, condition.expr, sorting->movable);
        return;
    }
    if (!moved && !take_key(sorting, with_nulls_matching(sorting->planner, condition.expr)) &&
        !take_key(sorting, condition.expr = without_null_tests(sorting, condition.expr))) {
        move_implied(sorting, condition.expr, sorting->movable);
        EXPRS_PUSH(sorting->planner, &sorting->rest, condition.expr);
    }
    sorting->guarded &= moved;
}

static bool any_rejects_nulls(const struct condition_sorting *sorting, struct conditions filters,
                              int side) {
    for (int i = 0; i < filters.count; i++)
        if (condition_rejects_nulls(filters.items[i].expr, sorting->right, side == RIGHT))
            return true;
    return false;
}

// An outer join need not make the rows that a filter is sure to drop.
static void narrow_outer_join(struct condition_sorting *sorting, struct conditions filters) {
    struct step *join = sorting->join;
    if (join->join == JOIN_FULL && any_rejects_nulls(sorting, filters, LEFT)) {
        join->join = JOIN_LEFT;
    } else if (join->join == JOIN_FULL && any_rejects_nulls(sorting, filters, RIGHT)) {
        step_swap_sides(join);
        join->join = JOIN_LEFT;
        sorting->right = step_columns(sorting->planner, join->other);
    }
    if (join->join == JOIN_LEFT && any_rejects_nulls(sorting, filters, RIGHT))
        join->join = JOIN_INNER;
}

// Whether it compares its first argument with constants.
static bool is_bound(const struct expr *condition) {
    if (condition->kind != EXPR_CALL || condition->function == FUNCTION_NOT_EQUAL ||
        !(function_is_comparison(condition->function) || condition->function == FUNCTION_IN))
        return false;
    for (int i = 1; i < condition->argument_count; i++)
        if (!condition->arguments[i]->is_constant) return false;
    return true;
}

static struct conditions bounds_among(struct planner *planner, struct conditions all) {
    struct conditions bounds = {0};
    for (int i = 0; i < all.count; i++)
        if (all.items[i].role != CONDITION_KNOWN && is_bound(all.items[i].expr))
            conditions_push(planner, &bounds, all.items[i].expr, all.items[i].role);
    return bounds;
}

// A bound on one side of a key holds for the other side too.
static void copy_bounds(struct planner *planner, struct conditions from, const struct expr *column,
                        struct conditions *to, const struct expr *equal) {
    bool are_alike = type_equal(column->type, equal->type) ||
                     (type_is_exact(column->type) && type_is_exact(equal->type));
    if (column->kind != EXPR_COLUMN || equal->kind != EXPR_COLUMN || !are_alike) return;
    struct column_map map = {0};
    for (int i = 0; i < from.count; i++) {
        if (from.items[i].expr->arguments[0] != column) continue;
        column_map_set(planner, &map, column->column, equal->column);
        conditions_push(planner, to, term_rename(planner, from.items[i].expr, &map),
                        CONDITION_IMPLIED);
    }
}

static bool is_join(const struct step *step) {
    return step_under_streaming(step)->kind == STEP_JOIN;
}

// What the keys say of each side. They are not null, which may narrow an outer join there.
static void follow_keys(struct condition_sorting *sorting) {
    struct planner *planner = sorting->planner;
    const struct step *join = sorting->join;
    struct join_filters *after = &sorting->filters;
    struct conditions left = bounds_among(planner, after->left),
                      right = bounds_among(planner, after->right);
    for (int i = 0; i < join->key_count; i++) {
        struct join_key key = join->keys[i];
        planner_poll(planner);
        if (sorting->movable & RIGHT)
            copy_bounds(planner, left, key.left, &after->right, key.right);
        if (sorting->movable & LEFT) copy_bounds(planner, right, key.right, &after->left, key.left);
        for (int side = LEFT; side <= RIGHT && !key.nulls_match; side++) {
            if (!(sorting->movable & side) || !is_join(side == LEFT ? join->input : join->other))
                continue;
            const struct expr *is_null =
                TERM_TEST(planner, FUNCTION_IS_NULL, side == LEFT ? key.left : key.right);
            move_down(
                sorting,
                (struct condition){TERM_TEST(planner, FUNCTION_NOT, is_null), CONDITION_KNOWN},
                side);
        }
    }
}

// The sides that a join's own conditions may filter.
static int own_sides(enum join_kind kind) {
    switch (kind) {
    case JOIN_INNER:
    case JOIN_SEMI: return BOTH;
    case JOIN_LEFT:
    case JOIN_ANTI: return RIGHT;
    case JOIN_FULL: break;
    }
    return 0;
}

struct join_filters join_sort_filters(struct planner *planner, struct step *join,
                                      struct conditions filters, bool may_move) {
    struct condition_sorting sorting = {planner, join, step_columns(planner, join->other),
                                        .guarded = join->key_count ? 0 : BOTH};
    narrow_outer_join(&sorting, filters);
    sorting.movable = may_move ? own_sides(join->join) : 0;
    struct exprs own = {0};
    condition_split(planner, join->condition, &own);
    for (int i = 0; i < own.count; i++)
        take_condition(&sorting, (struct condition){own.items[i], CONDITION_REQUIRED});
    int kept_side = join->join == JOIN_FULL || !may_move ? 0 : LEFT;
    for (int i = 0; i < filters.count; i++) {
        struct condition filter = filters.items[i];
        planner_poll(planner);
        if (join->join == JOIN_INNER) {
            take_condition(&sorting, filter);
        } else if (!move_down(&sorting, filter, kept_side) && filter.role != CONDITION_KNOWN) {
            move_implied(&sorting, filter.expr, kept_side);
            if (filter.role == CONDITION_REQUIRED)
                conditions_push(planner, &sorting.filters.above, filter.expr, filter.role);
        }
    }
    follow_keys(&sorting);
    join->condition = term_connect(planner, FUNCTION_AND, sorting.rest);
    return sorting.filters;
}
