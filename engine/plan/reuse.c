// Fits a plan to another request with the same outline.
#include "engine/plan/literal.h"
#include "engine/plan/optimise.h"

// Joins are planned again once a step's rows are expected to differ by this factor, unless they
// are too few for the choice of sides to matter.
enum { ESTIMATE_FACTOR = 4, FEW_ROWS = 1 << 16 };

static bool has_join(const struct plan *plan) {
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i]->kind == STEP_JOIN) return true;
    return false;
}

static bool has_many_rows(const struct plan *plan) {
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i]->kind == STEP_SCAN && plan->steps[i]->limit > FEW_ROWS) return true;
    return false;
}

// Whether a constant can raise an error decides where its condition is tested. This also brings
// the rough values up to date.
static bool risks_hold(struct plan *plan) {
    for (int i = 0; i < plan->open_count; i++) {
        struct term *term = term_of(plan->open[i]);
        bool planned = term->expr.may_fail;
        term_judge(term);
        bool now = term->expr.may_fail;
        term->expr.may_fail = planned;
        if (now != planned) return false;
    }
    return true;
}

static bool estimates_hold(struct plan *plan, struct arena *arena) {
    if (!has_join(plan) || !has_many_rows(plan)) return true;
    f64 *planned = ARENA_NEW(arena, f64, plan->step_count);
    for (int i = 0; i < plan->step_count; i++) planned[i] = plan->steps[i]->estimated_rows;
    // With its columns loaded, estimating cannot fail.
    struct error unused;
    optimise_estimate(&(struct planner){.plan = plan, .arena = arena, .error = &unused});
    bool hold = true;
    for (int i = 0; i < plan->step_count; i++) {
        f64 now = fmax(plan->steps[i]->estimated_rows, FEW_ROWS), then = fmax(planned[i], FEW_ROWS);
        hold &= now < ESTIMATE_FACTOR * then && then < ESTIMATE_FACTOR * now;
        plan->steps[i]->estimated_rows = planned[i];
    }
    return hold;
}

enum reuse plan_reuse(struct plan *plan, struct catalog *catalog, const struct outline *asked,
                      struct arena *arena) {
    for (int i = 0; i < asked->given_count; i++) {
        const struct given *own = &plan->outline->givens[i];
        if (own->is_settled && !given_equal(own, &asked->givens[i])) return REUSE_OTHER_VALUES;
    }
    if (!plan_take_again(plan, catalog, arena)) return REUSE_NEVER;
    return literal_read_again(plan, asked, arena) && risks_hold(plan) && estimates_hold(plan, arena)
               ? REUSE_FITS
               : REUSE_OTHER_VALUES;
}
