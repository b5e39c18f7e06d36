#include "engine/plan/optimise/join_graph.h"

#include "engine/plan/optimise/conditions.h"

enum role { ROLE_OUTSIDE, ROLE_INSIDE, ROLE_ROOT };

struct join_graph_walk {
    struct planner *planner;
    enum role *roles; // by step number
};

static bool can_reorder(struct planner *planner, const struct step *step) {
    if (step->kind != STEP_JOIN) return false;
    switch (step->join) {
    case JOIN_INNER: break;
    case JOIN_LEFT:
    case JOIN_SEMI:
    case JOIN_ANTI: return true;
    case JOIN_FULL: return false;
    }
    for (int i = 0; i < step->key_count; i++)
        if (!condition_unfailing(planner, step->keys[i].left) ||
            !condition_unfailing(planner, step->keys[i].right))
            return false;
    return true;
}

// The join that lies under filters and projections, if it can be part of a region.
static struct step *join_under(struct planner *planner, struct step *step) {
    bool has_volatile = false;
    for (;; step = step->input) {
        has_volatile |= step_is_volatile(step);
        if (step->kind != STEP_FILTER && step->kind != STEP_PROJECT) break;
    }
    return !has_volatile && can_reorder(planner, step) ? step : NULL;
}

static void mark_inside(struct join_graph_walk *walk, struct step *step, int *joins_left) {
    struct step *join = *joins_left ? join_under(walk->planner, step) : NULL;
    if (!join) return;
    --*joins_left;
    for (; step != join->input; step = step->input) walk->roles[step->number] = ROLE_INSIDE;
    if (join->join == JOIN_INNER) mark_inside(walk, join->other, joins_left);
    mark_inside(walk, join->input, joins_left);
}

// A region's root is a join, or the filter right above one.
static void mark_regions(struct join_graph_walk *walk, struct steps steps) {
    for (int i = steps.count - 1; i >= 0; i--) {
        struct step *step = steps.items[i];
        const struct step *join = step->kind == STEP_FILTER ? step->input : step;
        if (walk->roles[i] != ROLE_OUTSIDE || join->kind != STEP_JOIN) continue;
        int joins_left = MOST_RELATIONS - 1;
        mark_inside(walk, step, &joins_left);
        if (walk->roles[i] == ROLE_INSIDE) walk->roles[i] = ROLE_ROOT;
    }
}

static bool is_inside(const struct join_graph *graph, const struct join_graph_walk *walk,
                      const struct step *step) {
    return step == graph->root || walk->roles[step->number] == ROLE_INSIDE;
}

// The rows of the table that the relation streams from.
static f64 size_of(const struct step *step) { return step_under_streaming(step)->estimated_rows; }

static void list_relations(struct join_graph *graph, const struct join_graph_walk *walk,
                           struct step *step, struct step *join) {
    if (!is_inside(graph, walk, step)) {
        int at = graph->relation_count++;
        for (; at && size_of(graph->relations[at - 1].step) < size_of(step); at--)
            graph->relations[at] = graph->relations[at - 1];
        bool is_attached = join->join != JOIN_INNER && join->other == step;
        graph->relations[at] =
            (struct graph_relation){step, is_attached ? join : NULL, .pointer = join->pointer};
        return;
    }
    while (step->kind != STEP_JOIN) step = step->input;
    list_relations(graph, walk, step->input, step);
    list_relations(graph, walk, step->other, step);
}

relations join_graph_needs(const struct join_graph *graph, const struct expr *expr) {
    struct column_set reads = term_reads(graph->planner, expr);
    relations needs = 0;
    for (int i = 0; i < reads.count; i++) {
        int owner = column_map_get(&graph->owners, reads.ids[i]);
        needs |=
            owner < MOST_RELATIONS ? RELATION(owner) : graph->actions[owner - MOST_RELATIONS].needs;
    }
    return needs;
}

// The inner relation whose own columns are all that `expr` reads, or -1.
static int owner_of(const struct join_graph *graph, const struct expr *expr) {
    struct column_set reads = term_reads(graph->planner, expr);
    int owner = reads.count ? column_map_get(&graph->owners, reads.ids[0]) : MOST_RELATIONS;
    for (int i = 1; i < reads.count; i++)
        if (column_map_get(&graph->owners, reads.ids[i]) != owner) return -1;
    return owner < MOST_RELATIONS && !graph->relations[owner].attachment ? owner : -1;
}

static struct graph_class *class_of(const struct join_graph *graph, const struct expr *member) {
    for (int i = 0; i < graph->class_count; i++)
        for (int k = 0; k < graph->classes[i].members.count; k++)
            if (graph->classes[i].members.items[k] == member) return &graph->classes[i];
    return NULL;
}

static void add_member(struct join_graph *graph, struct graph_class *class,
                       const struct expr *member) {
    int count = class->members.count, owner = owner_of(graph, member);
    ARENA_PUSH(graph->planner->arena, class->owners, count) = owner;
    EXPRS_PUSH(graph->planner, &class->members, member);
    class->all |= RELATION(owner);
}

static bool add_equality(struct join_graph *graph, const struct expr *a, const struct expr *b) {
    planner_poll(graph->planner);
    if (owner_of(graph, a) < 0 || owner_of(graph, b) < 0 ||
        owner_of(graph, a) == owner_of(graph, b))
        return false;
    struct graph_class *first = class_of(graph, a), *second = class_of(graph, b);
    if (first && second) {
        if (first == second) return true;
        for (int i = 0; i < second->members.count; i++)
            add_member(graph, first, second->members.items[i]);
        *second = graph->classes[--graph->class_count];
    } else if (first || second) {
        add_member(graph, first ? first : second, first ? b : a);
    } else {
        if (graph->class_count == MOST_CLASSES) return false;
        first = &graph->classes[graph->class_count++];
        *first = (struct graph_class){0};
        add_member(graph, first, a);
        add_member(graph, first, b);
    }
    return true;
}

// What reads no column goes to the first of the relations that were under it.
static relations first_inner(const struct join_graph *graph, relations set) {
    EACH_RELATION(number, set) if (!graph->relations[number].attachment) return RELATION(number);
    return set;
}

static struct graph_action *add_action(struct join_graph *graph, const struct expr *expr,
                                       column_id column, relations under) {
    relations needs = expr->may_fail ? under : join_graph_needs(graph, expr);
    graph->may_fail |= expr->may_fail;
    ARENA_PUSH(graph->planner->arena, graph->actions, graph->action_count) =
        (struct graph_action){expr, column, needs ? needs : first_inner(graph, under),
                              .selectivity = 1, .pointer = graph->planner->pointer};
    return &graph->actions[graph->action_count - 1];
}

static void add_condition(struct join_graph *graph, const struct expr *condition, relations under,
                          bool is_key) {
    struct planner *planner = graph->planner;
    bool is_equal = expr_is_call(condition, FUNCTION_EQUAL);
    struct join_key key = {0};
    if (is_equal || expr_is_call(condition, FUNCTION_NOT_DISTINCT))
        key = (struct join_key){condition->arguments[0], condition->arguments[1], !is_equal};
    if (is_equal && condition->may_fail) {
        // A copy that cannot fail joins the relations, wherever they meet.
        const struct expr *left = condition_unfailing(planner, key.left);
        const struct expr *right = condition_unfailing(planner, key.right);
        if (left && right && !left->is_constant && !right->is_constant) {
            add_condition(graph, TERM_TEST(planner, FUNCTION_EQUAL, left, right), under, true);
            if (!is_key) add_action(graph, condition, -1, under);
            return;
        }
    }
    if (is_equal && !condition->may_fail && add_equality(graph, key.left, key.right)) return;
    struct graph_action *action = add_action(graph, condition, -1, under);
    relations left = join_graph_needs(graph, key.left), right = join_graph_needs(graph, key.right);
    if (!left || !right || (left & right) || condition->may_fail) {
        action->selectivity = selectivity_of_pairs(graph->estimator, condition);
        return;
    }
    action->key_sides[0] = left;
    action->key_sides[1] = right;
    action->selectivity =
        1 / estimate_key_domain(graph->estimator, &key, 1,
                                graph->relations[__builtin_ctzll(left)].step->estimated_rows,
                                graph->relations[__builtin_ctzll(right)].step->estimated_rows);
}

struct attaching {
    struct join_graph *graph;
    struct column_set right;
    relations needs;
    bool may_fail;
};

static void note_needs(void *context, const struct expr **slot) {
    struct attaching *attaching = context;
    struct planner *planner = attaching->graph->planner;
    struct column_set left =
        column_set_minus(planner, term_reads(planner, *slot), attaching->right);
    for (int i = 0; i < left.count; i++)
        attaching->needs |= join_graph_needs(attaching->graph, term_column(planner, left.ids[i]));
    attaching->may_fail |= (*slot)->may_fail;
}

static void attach(struct join_graph *graph, struct graph_relation *relation, relations left) {
    struct attaching attaching = {graph, step_columns(graph->planner, relation->step), 0, false};
    step_visit_exprs(relation->attachment, note_needs, &attaching);
    relation->required = attaching.may_fail || !attaching.needs ? left : attaching.needs;
    graph->may_fail |= attaching.may_fail;
    const struct step *largest = graph->relations[__builtin_ctzll(relation->required)].step;
    relation->factor =
        estimate_join_factor(graph->estimator, relation->attachment, largest->estimated_rows);
}

static void add_streaming(struct join_graph *graph, struct step *step, relations under) {
    struct exprs parts = {0};
    graph->planner->pointer = step->pointer;
    term_split(graph->planner, FUNCTION_AND, step->condition, &parts);
    for (int i = 0; i < parts.count; i++) add_condition(graph, parts.items[i], under, false);
    for (int i = 0; i < step->definition_count; i++) {
        struct definition definition = step->definitions[i];
        add_action(graph, definition.expr, definition.column, under);
        column_map_set(graph->planner, &graph->owners, definition.column,
                       MOST_RELATIONS + graph->action_count - 1);
        struct value_statistics values = statistics_of(graph->estimator, definition.expr);
        *statistics_of_column(graph->estimator, definition.column) = values;
    }
}

// Returns the relations under the step.
static relations gather(struct join_graph *graph, const struct join_graph_walk *walk,
                        struct step *step) {
    for (int i = 0; !is_inside(graph, walk, step); i++)
        if (graph->relations[i].step == step) return RELATION(i);
    struct steps above = {0};
    for (; step->kind != STEP_JOIN; step = step->input) STEPS_PUSH(graph->planner, &above, step);
    relations left = gather(graph, walk, step->input), right = gather(graph, walk, step->other);
    graph->planner->pointer = step->pointer;
    if (step->join == JOIN_INNER) {
        struct exprs parts = condition_of_join(graph->planner, step);
        for (int i = 0; i < parts.count; i++)
            add_condition(graph, parts.items[i], left | right, i < step->key_count);
    } else {
        attach(graph, &graph->relations[__builtin_ctzll(right)], left);
    }
    while (above.count--) add_streaming(graph, above.items[above.count], left | right);
    return left | right;
}

const struct expr *join_graph_member(const struct graph_class *class, relations set) {
    for (int i = 0; (class->all & set) && i < class->members.count; i++)
        if (class->owners[i] == __builtin_ctzll(class->all & set)) return class->members.items[i];
    return NULL;
}

static struct graph_pair pair_of(const struct join_graph *graph, int first, int second) {
    struct join_key keys[MOST_CLASSES];
    struct graph_pair pair = {0, 1};
    int count = 0;
    for (int i = 0; i < graph->class_count; i++) {
        const struct graph_class *class = &graph->classes[i];
        if (!(class->all & RELATION(first)) || !(class->all & RELATION(second))) continue;
        pair.classes |= (u64)1 << i;
        keys[count++] = (struct join_key){join_graph_member(class, RELATION(first)),
                                          join_graph_member(class, RELATION(second)), false};
    }
    pair.domain = estimate_key_domain(graph->estimator, keys, count,
                                      graph->relations[first].step->estimated_rows,
                                      graph->relations[second].step->estimated_rows);
    return pair;
}

static void connect(struct join_graph *graph, relations set, bool is_key) {
    EACH_RELATION(number, set) {
        graph->relations[number].neighbours |= set & ~RELATION(number);
        if (is_key) graph->relations[number].keyed |= set;
    }
}

static relations repeating(const struct join_graph *graph) {
    relations keyed = 0, looked_up = 0;
    for (int i = 0; i < graph->class_count; i++) {
        const struct graph_class *class = &graph->classes[i];
        keyed |= class->all;
        for (int k = 0; k < class->members.count; k++)
            if (statistics_are_unique(statistics_of(graph->estimator, class->members.items[k])))
                looked_up |= RELATION(class->owners[k]);
    }
    for (int i = 0; i < graph->relation_count * graph->relation_count; i++)
        if (__builtin_popcountll(graph->pairs[i].classes) > 1)
            looked_up |= RELATION(i / graph->relation_count);
    return keyed & ~looked_up;
}

static void read_region(struct join_graph *graph, const struct join_graph_walk *walk) {
    struct planner *planner = graph->planner;
    list_relations(graph, walk, graph->root, NULL);
    int count = graph->relation_count;
    for (int i = 0; i < count; i++) {
        struct column_set columns = step_columns(planner, graph->relations[i].step);
        for (int k = 0; k < columns.count; k++)
            column_map_set(planner, &graph->owners, columns.ids[k], i);
    }
    graph->all = gather(graph, walk, graph->root);
    graph->pairs = ARENA_NEW(planner->arena, struct graph_pair, count * count);
    for (int i = 0; i < graph->class_count; i++) connect(graph, graph->classes[i].all, true);
    for (int i = 0; i < count; i++) {
        planner_poll(planner);
        EACH_RELATION(other, graph->relations[i].neighbours & (RELATION(i) - 1))
        graph->pairs[i * count + (int)other] = pair_of(graph, (int)other, i);
    }
    for (int i = 0; i < graph->action_count; i++) {
        const struct graph_action *action = &graph->actions[i];
        if (action->column < 0 && __builtin_popcountll(action->needs) == 2)
            connect(graph, action->needs, action->key_sides[0] != 0);
    }
    graph->repeating = repeating(graph);
}

// Of the steps that have no estimate yet.
static void estimate_rest(struct estimator *estimator, struct step *step) {
    if (!step || step->estimated_rows > 0) return;
    estimate_rest(estimator, step->input);
    estimate_rest(estimator, step->other);
    estimate_step(estimator, step);
}

void join_graph_visit(struct planner *planner, region_visitor *visit, void *context) {
    struct steps steps = step_order(planner);
    struct join_graph_walk walk = {planner, ARENA_NEW(planner->arena, enum role, steps.count)};
    struct step **readers = ARENA_NEW(planner->arena, struct step *, steps.count);
    struct estimator estimator = estimator_open(planner, steps);
    for (int i = 0; i < steps.count; i++) steps.items[i]->number = i;
    for (int i = steps.count - 1; i >= 0; i--) {
        struct step *step = steps.items[i];
        step->estimated_rows = 0;
        if (step->input)
            readers[step->input->number] = step->kind == STEP_PROJECT ? readers[i] : step;
    }
    mark_regions(&walk, steps);
    struct graph_class classes[MOST_CLASSES];
    for (int i = 0; i < steps.count; i++) {
        struct step *step = steps.items[i];
        planner_poll(planner);
        if (walk.roles[i] == ROLE_ROOT) {
            struct join_graph graph = {planner, &estimator, step, .classes = classes};
            read_region(&graph, &walk);
            visit(&graph, readers[i], context);
            step->number = i;
        }
        if (walk.roles[i] != ROLE_INSIDE) estimate_rest(&estimator, step);
    }
}
