// Finds a cheap order for a graph's joins. Up to MOST_PARTS relations, dynamic programming tries
// every tree without a needless cross product. Of more, the cheapest joins are made greedily until
// so many parts are left.
#include "engine/plan/optimise/join_graph.h"

#include <stdlib.h>

enum { MOST_PARTS = 12, PARTS_AFTER_GREED = 10 };

// In units of a row that probes a table. A table of more rows than fit the caches costs more to
// build, and to fetch a match from.
static const f64 BUILD_COST = 5, MATCH_COST = 1.5, CACHED_ROWS = 1 << 19, UNCACHED_FACTOR = 2;
// A semi or anti join on keys alone builds only a set.
static const f64 SET_COST = 2;
static const f64 MOST_ROWS = 1e100;

// The share of a relation's pairs with the rows of larger ones that match in all their classes.
static f64 key_selectivity(const struct join_graph *graph, int relation, relations earlier) {
    const struct graph_pair *pairs = &graph->pairs[relation * graph->relation_count];
    f64 selectivity = 1;
    for (u64 covered = 0;;) {
        struct graph_pair best = {0, 1};
        int most = 0;
        u64 shared = 0;
        EACH_RELATION(other, earlier & graph->relations[relation].neighbours) {
            u64 fresh = pairs[other].classes & ~covered;
            shared |= fresh;
            int count = fresh & (fresh - 1) ? __builtin_popcountll(fresh) : fresh != 0;
            if (count > most || (count && count == most && pairs[other].domain < best.domain))
                best = pairs[other], most = count;
        }
        if (most == 0) return selectivity;
        selectivity /= best.classes & covered
                           ? pow(best.domain, (f64)most / __builtin_popcountll(best.classes))
                           : best.domain;
        covered |= best.classes;
        if (!(shared & ~covered)) return selectivity;
    }
}

f64 join_graph_rows(const struct join_graph *graph, relations set) {
    if (!(set & (set - 1))) return graph->relations[__builtin_ctzll(set)].step->estimated_rows;
    f64 rows = 1;
    EACH_RELATION(number, set) {
        const struct graph_relation *relation = &graph->relations[number];
        rows *= relation->attachment
                    ? relation->factor
                    : relation->step->estimated_rows *
                          key_selectivity(graph, (int)number, set & (RELATION(number) - 1));
        rows = fmin(rows, MOST_ROWS);
    }
    for (int i = 0; i < graph->action_count && rows > 1; i++)
        if (!(graph->actions[i].needs & ~set)) rows *= graph->actions[i].selectivity;
    return fmax(rows, 1);
}

// Some relations that have been joined.
struct join_part {
    relations set;
    relations keyed; // the relations that have a key in common with one of them
    f64 rows, cost;
    f64 feared_rows; // those that building it is reckoned with
};

static struct join_part part_of(const struct join_graph *graph, relations set, f64 cost) {
    struct join_part part = {set, .rows = join_graph_rows(graph, set), .cost = cost};
    int doubtful_joins = GREATER(__builtin_popcountll(set & graph->repeating) - 1, 0);
    part.feared_rows = part.rows * fmin(pow(DOUBT_PER_JOIN, doubtful_joins), MOST_DOUBT);
    EACH_RELATION(number, set) part.keyed |= graph->relations[number].keyed;
    return part;
}

// The relation that the part is, if that must be joined on its own.
static const struct graph_relation *waiting(const struct join_graph *graph, relations set) {
    const struct graph_relation *relation = &graph->relations[__builtin_ctzll(set)];
    return !(set & (set - 1)) && relation->required ? relation : NULL;
}

enum link { LINK_FORBIDDEN, LINK_NONE, LINK_CONDITION, LINK_KEY };

static enum link link_between(const struct join_graph *graph, const struct join_part *left,
                              const struct join_part *right) {
    const struct graph_relation *late = waiting(graph, right->set);
    if (waiting(graph, left->set) || (late && (late->required & ~left->set))) return LINK_FORBIDDEN;
    if (late && late->attachment) return late->attachment->key_count ? LINK_KEY : LINK_CONDITION;
    if (left->keyed & right->set) return LINK_KEY;
    enum link link = LINK_NONE;
    for (int i = 0; i < graph->action_count; i++) {
        const struct graph_action *action = &graph->actions[i];
        if (action->column >= 0 || (action->needs & ~(left->set | right->set)) ||
            !(action->needs & left->set) || !(action->needs & right->set))
            continue;
        for (int side = 0; side < 2 && action->key_sides[0]; side++)
            if (!(action->key_sides[side] & ~left->set) &&
                !(action->key_sides[!side] & ~right->set))
                return LINK_KEY;
        link = LINK_CONDITION;
    }
    return link;
}

static f64 lookup_cost(f64 probing, f64 built, f64 matches, f64 build_cost) {
    f64 factor = built > CACHED_ROWS ? UNCACHED_FACTOR : 1;
    return probing + factor * (built * build_cost + matches * MATCH_COST);
}

// Of the join alone.
static f64 join_cost(const struct join_graph *graph, const struct join_part *left,
                     const struct join_part *right, f64 rows, enum link link) {
    if (link != LINK_KEY) return left->rows * right->rows + rows + LESSER(left->rows, right->rows);
    const struct graph_relation *late = waiting(graph, right->set);
    const struct step *join = late ? late->attachment : NULL;
    bool builds_set = join && join->join != JOIN_LEFT && !join->condition;
    return fmin(
        lookup_cost(left->rows, right->feared_rows, builds_set ? 0 : rows,
                    builds_set ? SET_COST : BUILD_COST),
        lookup_cost(right->rows, left->feared_rows, rows, join ? 2 * BUILD_COST : BUILD_COST));
}

// An attachment goes on the right, and otherwise the smaller part does.
static bool goes_right(const struct join_graph *graph, const struct join_part *a,
                       const struct join_part *b) {
    bool a_waits = waiting(graph, a->set), b_waits = waiting(graph, b->set);
    return a_waits != b_waits ? a_waits
                              : a->rows < b->rows || (a->rows == b->rows && a->set > b->set);
}

bool join_graph_is_connected(const struct join_graph *graph, relations set) {
    relations reached = 0, before;
    EACH_RELATION(number, set)
    if (!reached && !graph->relations[number].required) reached = RELATION(number);
    do {
        before = reached;
        EACH_RELATION(number, set & ~reached) {
            const struct graph_relation *relation = &graph->relations[number];
            if (relation->required ? !(relation->required & ~reached)
                                   : (relation->neighbours & reached) != 0)
                reached |= RELATION(number);
        }
    } while (reached != before);
    return set && reached == set;
}

struct join_search {
    const struct join_graph *graph;
    struct join_part parts[MOST_RELATIONS];
    int count;
    struct join_tree tree;
};

// Makes the cheapest join of two parts. One without a condition is the last resort.
static void join_greedily(struct join_search *search, f64 (*known_rows)[MOST_RELATIONS]) {
    const struct join_graph *graph = search->graph;
    int best[2] = {0};
    f64 least = INFINITY;
    bool is_best_linked = false;
    for (int i = 0; i < search->count; i++) {
        planner_poll(graph->planner);
        for (int k = 0; k < search->count; k++) {
            const struct join_part *left = &search->parts[i], *right = &search->parts[k];
            if (k == i || goes_right(graph, left, right)) continue;
            enum link link = link_between(graph, left, right);
            if (link == LINK_FORBIDDEN || (is_best_linked && link == LINK_NONE)) continue;
            f64 *rows = &known_rows[__builtin_ctzll(left->set)][__builtin_ctzll(right->set)];
            if (*rows == 0) *rows = join_graph_rows(graph, left->set | right->set);
            // The rows that it leaves are what the later joins pay for.
            f64 cost = join_cost(graph, left, right, *rows, link) + BUILD_COST * *rows;
            if (cost >= least && is_best_linked == (link != LINK_NONE)) continue;
            least = cost, best[0] = i, best[1] = k, is_best_linked = link != LINK_NONE;
        }
    }
    struct join_part left = search->parts[best[0]], right = search->parts[best[1]];
    struct join_part both = part_of(graph, left.set | right.set, left.cost + right.cost);
    both.cost += join_cost(graph, &left, &right, both.rows, link_between(graph, &left, &right));
    search->tree.joins[search->tree.count++] = (struct graph_join){left.set, right.set};
    for (int i = 0, first = __builtin_ctzll(both.set); i < MOST_RELATIONS; i++)
        known_rows[i][first] = known_rows[first][i] = 0;
    search->parts[best[0]] = both;
    search->parts[best[1]] = search->parts[--search->count];
}

// The best way found to join a subset of the parts, by a bit for each.
struct join_subplan {
    struct join_part part; // `set` is 0 while there is none
    unsigned left;
};

static void try_splits(const struct join_search *search, struct join_subplan *best,
                       unsigned subset) {
    const struct join_graph *graph = search->graph;
    struct join_subplan *own = &best[subset];
    unsigned rest = subset & (subset - 1);
    for (unsigned other = rest; other; other = (other - 1) & rest) {
        unsigned sides[] = {subset ^ other, other};
        if (!best[sides[0]].part.set || !best[sides[1]].part.set) continue;
        int flip = goes_right(graph, &best[sides[0]].part, &best[sides[1]].part);
        const struct join_part *left = &best[sides[flip]].part, *right = &best[sides[!flip]].part;
        if (own->part.set && left->cost + right->cost >= own->part.cost) continue;
        enum link link = link_between(graph, left, right);
        if (link < LINK_CONDITION) continue;
        if (!own->part.set) own->part = part_of(graph, left->set | right->set, INFINITY);
        f64 cost = left->cost + right->cost + join_cost(graph, left, right, own->part.rows, link);
        if (cost < own->part.cost) own->part.cost = cost, own->left = sides[flip];
    }
}

static void add_joins(struct join_tree *tree, const struct join_subplan *best, unsigned subset) {
    unsigned left = best[subset].left, right = subset ^ left;
    if (!left) return;
    add_joins(tree, best, left);
    add_joins(tree, best, right);
    tree->joins[tree->count++] = (struct graph_join){best[left].part.set, best[right].part.set};
}

// Joins the largest subsets that need no cross product. False if there is none of two parts.
static bool join_exhaustively(struct join_search *search) {
    unsigned all = (1U << search->count) - 1;
    struct join_subplan *best = heap_allocate(sizeof *best * (all + 1));
    for (unsigned subset = 1; subset <= all; subset++) {
        if (subset & (subset - 1))
            try_splits(search, best, subset);
        else
            best[subset].part = search->parts[__builtin_ctz(subset)];
    }
    int before = search->count;
    search->count = 0;
    for (unsigned rest = all; rest;) {
        unsigned largest = 0;
        for (unsigned subset = rest; subset; subset = (subset - 1) & rest)
            if (best[subset].part.set && __builtin_popcount(subset) > __builtin_popcount(largest))
                largest = subset;
        add_joins(&search->tree, best, largest);
        search->parts[search->count++] = best[largest].part;
        rest ^= largest;
    }
    free(best);
    return search->count < before;
}

struct join_tree join_search(const struct join_graph *graph, relations set) {
    struct join_search search = {.graph = graph};
    f64 known_rows[MOST_RELATIONS][MOST_RELATIONS]; // of two parts, by the first relation of each
    EACH_RELATION(number, set) {
        search.parts[search.count++] = part_of(graph, RELATION(number), 0);
        memset(known_rows[number], 0, sizeof known_rows[number]);
    }
    if (search.count > MOST_PARTS)
        while (search.count > PARTS_AFTER_GREED) join_greedily(&search, known_rows);
    while (search.count > 1) {
        planner_poll(graph->planner);
        if (join_exhaustively(&search)) continue;
        EACH_RELATION(number, set) memset(known_rows[number], 0, sizeof known_rows[number]);
        join_greedily(&search, known_rows);
    }
    return search.tree;
}
