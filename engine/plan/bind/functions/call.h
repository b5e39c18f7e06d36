// The way from a call to its signature, and what the binders of functions share.
#pragma once

#include "engine/plan/bind/coerce.h"
#include "engine/plan/syntax/syntax.h"

struct binder;

// Of SYNTAX_CALL, and of SYNTAX_CAST or SYNTAX_TRY_CAST.
const struct expr *bind_call(const struct binder *binder, const struct syntax *syntax);
const struct expr *bind_cast(const struct binder *binder, const struct syntax *syntax);
// Of a lambda outside a lambda's place, which is JSON's arrow after a name.
const struct expr *bind_arrow(const struct binder *binder, const struct syntax *syntax);
const struct expr *bind_written_interval(const struct binder *binder, const struct syntax *syntax);

// Whether SYNTAX_CALL names an aggregate, and has no window.
bool call_is_aggregate(const struct syntax *syntax);

// A call on its way to the function that binds it. The planner's position is the call's.
struct call {
    const struct binder *binder;
    struct planner *planner;
    const struct signature *signature;
    const struct syntax *syntax;
    const char *name;
    int count;
    const struct expr **arguments; // NULL for those that `unbound` names
};

enum { ANY_COUNT = INT_MAX, ALL_UNBOUND = -1 };

struct signature {
    const char *name;
    const struct expr *(*bind)(const struct call *call);
    int least, most; // arguments
    int function;    // for `bind` to use as it likes, and so is
    int option;
    int unbound; // a bit for each argument that `bind` takes as syntax
};

// Each table ends with an entry that has no name.
extern const struct signature operator_signatures[], comparison_signatures[], scalar_signatures[],
    time_signatures[], interval_signatures[], time_text_signatures[], list_signatures[],
    json_signatures[], bit_signatures[], print_signatures[], aggregate_signatures[],
    formula_signatures[], struct_signatures[], reduce_signatures[], try_signatures[];

// A function that is written in terms of others. `head` is as in "lpad(s string, n int64)": each
// argument is converted to the type after its name, if there is one. Several may share a name.
extern const struct macro { const char *head, *body; } macros[];
// The call as the macro's body.
const struct expr *bind_macro(const struct call *call, const struct macro *macro);
// The call as one of this function, whose row gives its types.
const struct expr *bind_typed(const struct call *call, enum function function);
// Binds an expression of our own at the place of `call`, with these values for the names that
// `parameters` lists, as in EXPAND(call, "a, b", "a * b + 1", first, second).
const struct expr *call_expand(const struct call *call, const char *parameters, const char *body,
                               const struct expr *const *values, int count);
#define EXPAND(call, parameters, body, ...)                                                        \
    call_expand(call, parameters, body, (const struct expr *[]){__VA_ARGS__},                      \
                COUNT_OF(((const struct expr *[]){__VA_ARGS__})))
// Visits each name that a plan may call, some more than once.
void call_visit_names(struct arena *arena, void (*visit)(void *context, const char *name),
                      void *context);
// The names of those that DuckDB has and we lack, parted by spaces.
extern const char unsupported_functions[];

// An argument where the function wants this kind of value; see coerce_argument.
const struct expr *call_argument(const struct call *call, int index, enum type_kind kind);
// The same for the type that `word` starts with, as the table of functions spells it.
const struct expr *call_argument_as(const struct call *call, int index, const char *word);
// `names` are parted by spaces.
bool call_is_among(const struct call *call, const char *names);
// Makes a literal of a pattern or a format that is computed without reading a row.
void call_work_out_texts(const struct call *call);
// Binds an argument that was left unbound.
const struct expr *call_bind(const struct call *call, int index);
// An argument that must be a literal of this kind. NULL if it is null.
const struct literal *call_literal(const struct call *call, int index, enum type_kind kind);

// What more than one of the tables is built from.
// Binds an aggregate's arguments over the rows that come in, and returns its filter or NULL.
const struct expr *bind_aggregate_arguments(const struct call *call);
const struct expr *bind_arithmetic(struct planner *planner, enum function function,
                                   const struct expr *a, const struct expr *b);
const struct expr *bind_comparison(struct planner *planner, enum function function,
                                   const struct expr *a, const struct expr *b);
// Whether the first value is among the others, as IN tells it. It changes the array.
const struct expr *bind_among(struct planner *planner, const struct expr **values, int count);
const struct expr *bind_choice(struct planner *planner, const struct expr *condition,
                               const struct expr *then, const struct expr *otherwise);
const struct expr *bind_unless_null(struct planner *planner, const struct expr *value,
                                    const struct expr *result);
// `value`, and an error on a row where `holds` is false. The message has {} for the culprit.
const struct expr *bind_required(struct planner *planner, const struct expr *value,
                                 const struct expr *holds, const struct expr *culprit,
                                 const char *message);
const struct expr *bind_truncated(struct planner *planner, const struct expr *number);
const struct expr *bind_field(struct planner *planner, const struct expr *value, const char *name);
// Whether a list has structs of `key` and `value`, as a file's map does.
bool bind_is_map(const struct type *list);
// A list as it is, and a null as one.
const struct expr *bind_as_list(struct planner *planner, const struct expr *value,
                                const char *what);
const struct expr *bind_list_of(struct planner *planner, const struct expr **elements, int count);
// Closes a lambda over the list, and gives its `body` for each element.
const struct expr *bind_transformed(struct planner *planner, const struct expr *list,
                                    struct made_lambda lambda, const struct expr *body);
// A field without a type for each string of a constant list.
struct field *bind_named_fields(const struct call *call, const struct expr *names);
const struct expr *bind_struct_of(struct planner *planner, struct field *fields,
                                  const struct expr **values, int count);
const struct expr *bind_zip(struct planner *planner, struct field *fields,
                            const struct expr **lists, int count);
const struct expr *bind_list_contains(struct planner *planner, const struct expr *list,
                                      const struct expr *value);
const struct expr *bind_list_concat(struct planner *planner, const struct expr *a,
                                    const struct expr *b);
// A call that gives a string, as one that gives JSON or a UUID.
const struct expr *bind_known_as(struct planner *planner, const struct expr *call,
                                 const struct type *type);
// Of JSON, what ->> gives; any other value as it is.
const struct expr *bind_json_scalar(struct planner *planner, const struct expr *value);
// A string that holds JSON as a list or a struct of this type.
const struct expr *bind_from_json(const struct call *call, const struct expr *text,
                                  const struct type *type, bool is_lenient);
// Of at least one string; null if any is.
const struct expr *bind_concatenation(struct planner *planner, const struct expr *const *parts,
                                      int count);
const struct expr *bind_string_slice(struct planner *planner, const struct expr *text,
                                     const struct expr *first, const struct expr *last);
// A date, time or timestamp as a time or timestamp in microseconds.
const struct expr *bind_microseconds(struct planner *planner, const struct expr *moment);

struct interval {
    const struct expr *months, *days, *microseconds; // int64
};
// The fields of an interval, or of a string that spells one.
struct interval bind_interval_fields(struct planner *planner, const struct expr *value);
struct interval bind_interval(const struct binder *binder, const struct syntax *syntax);
// In microseconds, by which intervals compare.
const struct expr *bind_interval_length(struct planner *planner, const struct expr *value);
// Arithmetic on the call's two arguments that takes or gives an interval; NULL if it is no such.
const struct expr *bind_interval_arithmetic(const struct call *call, enum function function);
const struct expr *bind_interval_part(const struct call *call, const struct expr *value, int part);
const struct expr *bind_shifted(struct planner *planner, const struct expr *moment,
                                struct interval interval, bool is_backwards);
// A date, time or timestamp as it is, and a string literal or a null as a timestamp.
const struct expr *bind_moment(struct planner *planner, const struct expr *value);
