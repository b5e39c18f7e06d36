// What the name of a source means where it is written: a `with` entry, a view or a table.
#pragma once

#include "engine/plan/bind/relation.h"
#include "engine/plan/syntax/query.h"

// What a plan's text can name.
struct surroundings {
    const struct surroundings *outer;
    const struct parameter_scope *parameters;
    const char *schema; // where a bare name is looked for before `main`, or NULL
    struct scope names; // of `with`; a name's `column` is its place in `entries`
    struct subplan *entries;
    const struct subplan *within;    // the entry whose text this is
    struct correlation *correlation; // of the innermost subquery around it, or NULL
};

// A `with` entry or a view: bound when first used, and run once however often it is.
struct subplan {
    const char *name, *pointer;
    const json_t *json;
    const struct with_syntax *with; // in place of `json`
    struct planner *owner;          // that met `with`
    const struct surroundings *surroundings;
    const struct parameter_scope *parameters; // of a view: those it was bound with
    int64_t wanted_rows; // of a recursion: it may end once it has so many, unless this is 0
    struct table *table; // if the name turned out to be a table's
    struct tables {
        struct table **items;
        int count;
    } rows; // if there are any, the rows that it has been worked out to have
    const struct outer_columns *outer; // which those rows end with, or NULL

    // What it is in the plan that used it last.
    uint64_t plan_serial;
    bool is_binding;
    struct step *first_use;
    struct named *columns;
    int column_count;
    int64_t step_total, node_total;
};

// New surroundings, with nothing more to name yet.
struct surroundings *surroundings_inside(struct planner *planner, const struct surroundings *outer);
// New ones in which only tables and views have names.
struct surroundings *surroundings_bare(struct planner *planner,
                                       const struct parameter_scope *parameters);
// New ones that also have this entry, whose own text sees `outer`.
struct surroundings *surroundings_with(struct planner *planner, const struct surroundings *outer,
                                       const struct with_syntax *with);
// The `with` entry of this name, or NULL. An entry does not hide a table from its own text.
struct subplan *surroundings_find(struct planner *planner, const struct surroundings *around,
                                  const char *name);
struct binder surroundings_binder(struct planner *planner, const struct surroundings *around,
                                  const struct scope *scope);
struct named_rows *bind_named_source(struct planner *planner, const struct surroundings *around,
                                     const char *name);
// Fills in the plan's outputs.
void bind_request(struct planner *planner, const json_t *request);
// Makes the rows one of the plan's outputs.
void bind_output(struct planner *planner, const char *name, const struct named_rows *relation);
