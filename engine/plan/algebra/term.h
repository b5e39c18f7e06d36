// Makes expressions. Each is the first member of a term, which holds what the planner knows of it.
// Equal expressions are made once, so comparing two is comparing their addresses.
#pragma once

#include "engine/plan/algebra/column_set.h"

#include <limits.h>

struct term {
    struct expr expr;
    // The parameter that a literal came from. Two are never merged for holding equal values, so
    // that the values sent do not change the plan's shape.
    const void *source;
    bool reads_columns;          // of a step, and not only lambdas' parameters
    column_id sole_column;       // if it reads just one, or else -1
    struct column_set reads;     // which those are, once term_reads has been asked
    const struct term *read_for; // the last term for which term_reads came here
    int level;                   // of the outermost lambda whose parameter it reads, or INT_MAX
    int depth;
    bool has_lists; // it or something under it is a list or a struct
    f64 magnitude;  // of an exact number: a bound on its absolute value, judging by types alone
    f64 rough;      // a constant's value in the units of term_units, or NaN if that is not known
    int walk;       // the last walk that came here, and what it made of this term
    const struct expr *image;
};

// A growing array.
struct exprs {
    const struct expr **items;
    int count;
};
#define EXPRS_PUSH(planner, exprs, item)                                                           \
    (ARENA_PUSH((planner)->arena, (exprs)->items, (exprs)->count) = (item))

static inline struct term *term_of(const struct expr *expr) { return (struct term *)expr; }

// A stored integer as a number, or a date or a time as days.
f64 term_units(const struct type *type, i128 stored);

// A constant's rough value, which is thereby settled.
f64 term_settled_value(const struct expr *expr);

// `source` may be NULL. A text is borrowed.
const struct expr *term_literal(struct planner *planner, const struct type *type,
                                struct literal literal, const void *source);
// One whose value a reading will set again. An equal one that exists is returned as it is.
struct expr *term_open_literal(struct planner *planner, const struct type *type,
                               struct literal literal, const void *source, enum openness openness);
const struct expr *term_null(struct planner *planner, const struct type *type);
const struct expr *term_integer(struct planner *planner, enum type_kind kind, i128 value);
const struct expr *term_real(struct planner *planner, f64 value);
const struct expr *term_string(struct planner *planner, const char *text);
const struct expr *term_column(struct planner *planner, column_id column);
// `level` counts the lambdas around the one in question.
const struct expr *term_lambda_parameter(struct planner *planner, column_id column, int level);
const struct expr *term_lambda(struct planner *planner, column_id column, int level,
                               const struct expr *body);
// To make a lambda over `list`, open it, make its body of the parameters, and close it. Closing
// may give an equal lambda that has other parameters.
struct made_lambda {
    const struct expr *element, *index, *list;
};
struct made_lambda term_open_written_lambda(struct planner *planner, const struct expr *list,
                                            const char *element, const char *index, int level);
struct made_lambda term_open_lambda(struct planner *planner, const struct expr *list);
const struct expr *term_close_lambda(struct planner *planner, struct made_lambda lambda,
                                     const struct expr *body);
const struct expr *term_field(struct planner *planner, const struct expr *value, int number);
// Copies `arguments`.
const struct expr *term_call(struct planner *planner, enum function function, int option,
                             const struct type *type, int count,
                             const struct expr *const *arguments);
#define TERM_CALL(planner, function, type, ...)                                                    \
    term_call(planner, function, 0, type, COUNT_OF(((const struct expr *[]){__VA_ARGS__})),        \
              (const struct expr *[]){__VA_ARGS__})
#define TERM_TEST(planner, function, ...)                                                          \
    TERM_CALL(planner, function, type_of(TYPE_BOOL), __VA_ARGS__)
const struct expr *term_is_not_null(struct planner *planner, const struct expr *value);
// AND or OR of any number of operands; NULL for none.
const struct expr *term_connect(struct planner *planner, enum function function,
                                struct exprs operands);

// Written out in the plan or a parameter, and not empty.
bool term_is_constant_list(const struct expr *expr);
// A view of the arguments of `*slot` if it calls `function`, or else of itself unless it is NULL.
static inline struct exprs term_operands(enum function function, const struct expr *const *slot) {
    if (!*slot || !expr_is_call(*slot, function))
        return (struct exprs){(const struct expr **)slot, *slot != NULL};
    return (struct exprs){(const struct expr **)(*slot)->arguments, (*slot)->argument_count};
}
// Appends the operands of nested ANDs, or of nested ORs, in order and each once.
void term_split(struct planner *planner, enum function function, const struct expr *expr,
                struct exprs *operands);

// Rebuilds `expr`, putting what `replace` gives in place of each part for which it is not NULL.
// `replace` may not start a walk of its own.
typedef const struct expr *term_replacer(void *context, const struct expr *expr);
const struct expr *term_rewrite(struct planner *planner, const struct expr *expr,
                                term_replacer *replace, void *context);

// Puts for each column the one that `map` leads to.
const struct expr *term_rename(struct planner *planner, const struct expr *expr,
                               const struct column_map *map);
// The columns that `expr`, which may be NULL, reads. It is remembered, and starts no walk.
struct column_set term_reads(struct planner *planner, const struct expr *expr);
// Whether it reads some of these columns, and no other.
bool term_reads_only(struct planner *planner, const struct expr *expr, struct column_set columns);

// Whether it moves a date or a timestamp by a constant, whose value then decides if it can fail.
bool term_shifts_time(const struct expr *expr);
// Fills in `magnitude`, `rough` and `may_fail` of a new term whose arguments have theirs.
void term_judge(struct term *term);
