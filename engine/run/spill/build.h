// Makes the steps and expressions of rewritten plans, in the spill's arena.
#pragma once

#include "engine/run/spill/job.h"

column_id column_new(struct spill *spill, const struct type *type);
struct columns columns_plus(struct spill *spill, struct columns columns, column_id column);
struct field *columns_fields(struct spill *spill, struct columns columns);

const struct expr *expr_column(struct spill *spill, column_id column);
const struct expr *expr_integer(struct spill *spill, const struct type *type, i128 value);
const struct expr *expr_null(struct spill *spill, const struct type *type);
const struct expr *expr_call(struct spill *spill, enum function function, const struct type *type,
                             const struct expr *const *arguments, int count);
#define EXPR_OF(spill, function, type, ...)                                                        \
    expr_call(spill, function, type, (const struct expr *[]){__VA_ARGS__},                         \
              (int)COUNT_OF(((const struct expr *[]){__VA_ARGS__})))
#define EXPR_TEST(spill, function, ...) EXPR_OF(spill, function, type_of(TYPE_BOOL), __VA_ARGS__)
// `value` where `condition` (NULL is true) holds, else null.
const struct expr *expr_where(struct spill *spill, const struct expr *value,
                              const struct expr *condition);
// Which of `count` parts these keys hash to. Each `salt` deals them out anew.
const struct expr *expr_partition(struct spill *spill, const struct expr *const *keys,
                                  int key_count, int64_t salt, int count);

// Whether it holds rows or groups on the device, rather than passing them on.
bool step_holds(const struct step *step);
// The scan under nothing but filters and projections, or NULL.
struct step *step_plain_scan(struct step *step);

// A copy, which stands for the same step.
struct step *step_copy(struct spill *spill, const struct step *step);
// A step of its own over `input`, with the same outputs, that errors place where `like` is.
struct step *step_new(struct spill *spill, enum step_kind kind, const struct step *like,
                      struct step *input);
struct step *step_over(struct spill *spill, const struct step *step, struct step *input);
struct step *step_filter(struct spill *spill, struct step *input, const struct expr *condition,
                         f64 share);
// A projection that defines nothing yet.
struct step *step_project(struct spill *spill, struct step *input, struct columns outputs);
void step_define(struct spill *spill, struct step *step, column_id column, const struct expr *expr);
// Defines a new column, and makes it an output too.
column_id step_add_output(struct spill *spill, struct step *step, const struct expr *expr);
// Gives column sources[i] of `input` as outputs.ids[i].
struct step *step_rename(struct spill *spill, struct step *input, struct columns outputs,
                         const column_id *sources);
// For a step that has a plain scan: the same over `rows` of those that the scan reads, from
// `first`.
struct step *step_slice(struct spill *spill, struct step *step, int64_t first, int64_t rows);
// Likewise, in up to `count` slices of about one size.
struct parts step_slices(struct spill *spill, struct step *step, int count);

void parts_add(struct spill *spill, struct parts *parts, struct step *step);
