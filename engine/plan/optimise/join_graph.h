// A region of joins, apart from the order that they were written in. Its inner joins may be made in
// any order. A semi, anti or left join attaches its right side to whatever has the columns that it
// reads. Filters and projections between the joins are done as soon as their columns are there, or
// if they may fail, once all that came before them is.
#pragma once

#include "engine/plan/optimise/estimate/estimate.h"

// A bit for each relation of a graph.
typedef u64 relations;
enum { MOST_RELATIONS = 64, MOST_CLASSES = 64 };
#define RELATION(number) ((relations)1 << (number))
#define EACH_RELATION(number, set)                                                                 \
    for (relations rest_ = (set), number;                                                          \
         rest_ && (number = (relations)__builtin_ctzll(rest_), true); rest_ &= rest_ - 1)

// An input of the region. They are numbered from the one with the largest table down.
struct graph_relation {
    struct step *step;
    struct step *attachment; // the semi, anti or left join whose right side it is, or NULL
    relations required;      // if not 0, it joins on its own, and only to rows that have all these
    relations neighbours;    // that a key or a condition on two relations connects it to
    relations keyed;         // those of them that it has a key in common with, and itself
    f64 factor;              // of an attachment: the rows that it gives for each row
    const char *pointer;
};

// Expressions on one relation each that must all be equal.
struct graph_class {
    struct exprs members;
    int *owners; // the relation of each
    relations all;
};

// Any other condition, or a projection's definition.
struct graph_action {
    const struct expr *expr;
    column_id column; // that it defines, or -1
    relations needs;
    relations key_sides[2]; // of an equality, what each side needs
    f64 selectivity;
    const char *pointer;
};

// A join of two sets of relations. Those that a tree joins are inputs first.
struct graph_join {
    relations left, right;
};
struct join_tree {
    struct graph_join joins[MOST_RELATIONS];
    int count;
};

struct join_graph {
    struct planner *planner;
    struct estimator *estimator;
    struct step *root;
    struct graph_relation relations[MOST_RELATIONS];
    struct graph_class *classes;
    struct graph_action *actions; // in the order written
    int relation_count, class_count, action_count;
    relations all;
    relations repeating; // whose keys all repeat, and that share no two with another relation
    bool may_fail;       // an action or an attachment
    // For each pair of relations: a bit for each class that they share, and one in how many pairs
    // of their rows match in those.
    struct graph_pair {
        u64 classes;
        f64 domain;
    } * pairs;
    struct column_map owners; // from a column to its relation, or to MOST_RELATIONS + its action
};

// Calls `visit` for each region, inputs first, with its inputs estimated. `reader` is the first
// step above it that is no projection, or NULL. `visit` may rewrite either in place.
typedef void region_visitor(struct join_graph *graph, struct step *reader, void *context);
void join_graph_visit(struct planner *planner, region_visitor *visit, void *context);

// The relations that the columns of `expr` come from.
relations join_graph_needs(const struct join_graph *graph, const struct expr *expr);
// If the set is one relation, its attachment; else NULL.
static inline const struct step *join_graph_attachment(const struct join_graph *graph,
                                                       relations set) {
    return __builtin_popcountll(set) == 1 ? graph->relations[__builtin_ctzll(set)].attachment
                                          : NULL;
}
// The class's member on the largest of these relations, or NULL.
const struct expr *join_graph_member(const struct graph_class *class, relations set);

// join_search.c
f64 join_graph_rows(const struct join_graph *graph, relations set);
// Whether a key or a condition connects all of the set, and its attachments have what they need.
bool join_graph_is_connected(const struct join_graph *graph, relations set);
// The cheapest way found to join the set.
struct join_tree join_search(const struct join_graph *graph, relations set);

// join_order.c
// Steps that join some relations. `renamed` leads from their columns to those that `step` has.
struct joined {
    struct step *step;
    relations set;
    const struct column_map *renamed;
};
struct joined join_build(const struct join_graph *graph, const struct join_tree *tree,
                         relations set);
// Joins one more relation to them.
struct joined join_build_onto(const struct join_graph *graph, struct joined left, int relation);

// key_filters.c
// Makes a grouping that repeats some of the region's joins wait for them, so that they can be
// shared.
void key_filters_hold_back(struct join_graph *graph);
