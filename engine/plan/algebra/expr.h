// A bound, typed expression. Immutable, in the plan's arena, and a graph: equal subexpressions are
// one object, so a walk must remember where it has been.
#pragma once

#include "engine/column/type.h"
#include "engine/plan/algebra/functions.h"
#include "kernels/time/date_part.h"

// Unique in a plan. Columns and lambdas' parameters are both named by one.
typedef int column_id;

// Of a flat type, or a null of any.
struct literal {
    bool is_null;
    union {
        i128 integer; // as the type stores it; bools too
        f64 real;     // float32 too, already rounded
        str text;     // in the arena, or in the JSON that the plan holds
    };
};

enum expr_kind { EXPR_LITERAL, EXPR_COLUMN, EXPR_CALL, EXPR_LAMBDA };

// Whether a constant may have another value, of the same type and not null, when its plan is used
// again. A varying one is expected to. Whoever lets the value of one that is not settled change the
// plan or its programs must call expr_settle.
enum openness { EXPR_SETTLED, EXPR_OPEN, EXPR_VARYING };

struct expr {
    enum expr_kind kind;
    int number; // dense in the plan, below plan->expr_count: for tables kept by expression
    const struct type *type; // a lambda's is its body's
    struct origin origin;
    struct literal literal;
    column_id column; // a lambda's element; its 1-based int64 index is `column + 1`
    enum function function;
    int option;
    int argument_count; // a lambda has one, its body
    const struct expr *const *arguments;
    bool may_fail;    // it or something under it could raise an error, judging by types alone
    bool is_constant; // it reads no column and no outer lambda's parameter
    // It or something under it must run just where it is written, once for each row, as random()
    // must. Such an expression is not constant, and counts as one that may fail.
    bool is_volatile;
    enum openness openness;
};

// Keeps the plan from being used again with another value of this constant.
void expr_settle(const struct expr *expr);
// The column under casts that change no value, or NULL.
const struct expr *expr_bare_column(const struct expr *expr);

// As a person would write it, for /explain and messages.
struct plan;
const char *expr_text(struct arena *arena, const struct plan *plan, const struct expr *expr);

static inline bool expr_is_call(const struct expr *expr, enum function function) {
    return expr->kind == EXPR_CALL && expr->function == function;
}

// The inequality of `a < b`, or of `a < b or c is null`; else NULL. *open is `c`, or NULL.
static inline const struct expr *expr_inequality(const struct expr *test,
                                                 const struct expr **open) {
    bool is_open = expr_is_call(test, FUNCTION_OR) && test->argument_count == 2 &&
                   expr_is_call(test->arguments[1], FUNCTION_IS_NULL);
    *open = is_open ? test->arguments[1]->arguments[0] : NULL;
    if (is_open) test = test->arguments[0];
    return test->kind == EXPR_CALL && function_is_inequality(test->function) ? test : NULL;
}
