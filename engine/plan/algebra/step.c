#include "engine/plan/algebra/step.h"

static void visit_slot(const struct expr **slot, expr_visitor *visit, void *context) {
    if (*slot) visit(context, slot);
}

void step_visit_exprs(struct step *step, expr_visitor *visit, void *context) {
    for (int i = 0; i < step->definition_count; i++) visit(context, &step->definitions[i].expr);
    for (int i = 0; i < step->aggregate_count; i++)
        aggregate_visit_exprs(&step->aggregates[i], visit, context);
    for (int i = 0; i < step->order_count; i++) visit(context, &step->orders[i].expr);
    for (int i = 0; i < step->key_count; i++) {
        visit(context, &step->keys[i].left);
        visit(context, &step->keys[i].right);
    }
    visit_slot(&step->condition, visit, context);
    visit_slot(&step->histogram.value, visit, context);
    visit_slot(&step->histogram.weight, visit, context);
}

void step_visit_made(struct step *step, column_visitor *visit, void *context) {
    for (int i = 0; step_has_sources(step) && i < step->outputs.count; i++)
        visit(context, &step->outputs.ids[i]);
    for (int i = 0; i < step->definition_count; i++) visit(context, &step->definitions[i].column);
    for (int i = 0; i < step->aggregate_count; i++) visit(context, &step->aggregates[i].column);
    if (step->kind != STEP_HISTOGRAM) return;
    visit(context, &step->histogram.low_column);
    visit(context, &step->histogram.high_column);
    visit(context, &step->histogram.count_column);
}

bool step_passes_columns(const struct step *step) {
    switch (step->kind) {
    case STEP_FILTER:
    case STEP_PROJECT:
    case STEP_JOIN:
    case STEP_SORT:
    case STEP_LIMIT:
    case STEP_WINDOW:
    case STEP_UNNEST: return true;
    case STEP_SCAN:
    case STEP_AGGREGATE:
    case STEP_HISTOGRAM:
    case STEP_UNION:
    case STEP_SHARED: break;
    }
    return false;
}

bool step_sees_order(const struct step *step) {
    for (int i = 0; i < step->aggregate_count; i++) {
        const struct aggregate *aggregate = &step->aggregates[i];
        if (aggregate_traits(aggregate->function)->sees_order ||
            aggregate->frame.unit == FRAME_ROWS)
            return true;
    }
    return false;
}

bool window_is_grouping(const struct step *window) {
    for (int i = 0; i < window->aggregate_count; i++)
        if (!aggregate_takes_partition(&window->aggregates[i])) return false;
    return window->order_count == window->partition_count;
}

static void note_volatile(void *found, const struct expr **slot) {
    *(bool *)found |= (*slot)->is_volatile;
}

bool step_is_volatile(const struct step *step) {
    bool found = false;
    step_visit_exprs((struct step *)step, note_volatile, &found);
    return found;
}

const struct expr *step_resolve(const struct step *step, const struct expr *expr) {
    for (; step->kind == STEP_PROJECT; step = step->input)
        for (int i = step->definition_count - 1; i >= 0 && expr->kind == EXPR_COLUMN; i--)
            if (step->definitions[i].column == expr->column) expr = step->definitions[i].expr;
    return expr;
}

bool step_has_sources(const struct step *step) {
    return step->kind == STEP_SCAN || step->kind == STEP_UNION || step->kind == STEP_SHARED;
}

struct gathering {
    struct planner *planner;
    column_id *ids;
    int count;
};

static void gather_column(void *context, column_id *slot) {
    struct gathering *all = context;
    ARENA_PUSH(all->planner->arena, all->ids, all->count) = *slot;
}

static void gather_reads(void *context, const struct expr **slot) {
    struct gathering *all = context;
    struct column_set reads = term_reads(all->planner, *slot);
    for (int i = 0; i < reads.count; i++) gather_column(all, &(column_id){reads.ids[i]});
}

struct column_set step_made(struct planner *planner, const struct step *step) {
    struct gathering all = {.planner = planner};
    step_visit_made((struct step *)step, gather_column, &all);
    return column_set_of(planner, all.ids, all.count);
}

void step_visit_columns(struct planner *planner, const struct step *step, column_visitor *visit,
                        void *context) {
    struct steps tops = {0};
    STEPS_PUSH(planner, &tops, (struct step *)step);
    for (int i = 0; i < tops.count; i++) {
        for (struct step *at = tops.items[i];; at = at->input) {
            planner_poll(planner);
            step_visit_made(at, visit, context);
            if (!step_passes_columns(at)) break;
            if (at->other && at->join != JOIN_SEMI && at->join != JOIN_ANTI)
                STEPS_PUSH(planner, &tops, at->other);
        }
    }
}

struct column_set step_columns(struct planner *planner, const struct step *step) {
    struct gathering all = {.planner = planner};
    step_visit_columns(planner, step, gather_column, &all);
    return column_set_of(planner, all.ids, all.count);
}

static void visit_sources(struct step *step, column_visitor *visit, void *context) {
    if (!step_has_sources(step) || !step->input) return;
    for (int i = 0; i < step->outputs.count; i++) {
        visit(context, &step->sources[i]);
        if (step->other) visit(context, &step->other_sources[i]);
    }
}

struct column_set step_reads(struct planner *planner, const struct step *step) {
    struct gathering all = {.planner = planner};
    step_visit_exprs((struct step *)step, gather_reads, &all);
    visit_sources((struct step *)step, gather_column, &all);
    return column_set_of(planner, all.ids, all.count);
}

struct rewriting {
    struct planner *planner;
    term_replacer *replace;
    void *context;
    const struct column_map *map;
};

static void rewrite_slot(void *context, const struct expr **slot) {
    const struct rewriting *how = context;
    *slot = how->map ? term_rename(how->planner, *slot, how->map)
                     : term_rewrite(how->planner, *slot, how->replace, how->context);
}

void step_rewrite(struct planner *planner, struct step *step, term_replacer *replace,
                  void *context) {
    step_visit_exprs(step, rewrite_slot, &(struct rewriting){planner, replace, .context = context});
}

static void rename_source(void *map, column_id *slot) { *slot = column_map_get(map, *slot); }

void step_rename_reads(struct planner *planner, struct step *step, const struct column_map *map) {
    step_visit_exprs(step, rewrite_slot, &(struct rewriting){planner, .map = map});
    visit_sources(step, rename_source, (void *)map);
}

void step_swap_sides(struct step *join) {
    struct step *left = join->input;
    join->input = join->other;
    join->other = left;
    join->builds_left = !join->builds_left;
    for (int i = 0; i < join->key_count; i++)
        join->keys[i] =
            (struct join_key){join->keys[i].right, join->keys[i].left, join->keys[i].nulls_match};
}

bool step_gives_other(struct planner *planner, const struct step *join) {
    struct columns own = join->outputs, right = join->other->outputs;
    return column_set_meets(column_set_of(planner, own.ids, own.count),
                            column_set_of(planner, right.ids, right.count));
}

void step_remove(struct step *step) {
    *step = (struct step){
        STEP_PROJECT,     step->number, step->pointer, step->input, .outputs = step->outputs,
        .limit = NO_LIMIT};
}

bool step_is_removed(const struct step *step) {
    return step->kind == STEP_PROJECT && step->definition_count == 0;
}

struct step_ordering {
    struct planner *planner;
    bool is_whole_plan;
    struct steps order, path;
    int path_room;
};

// The step that `link` leads to, if it has yet to be listed.
static struct step *unlisted(const struct step_ordering *ordering, const struct step *reader,
                             struct step **link) {
    bool is_shared = reader && reader->kind == STEP_SHARED;
    if (is_shared && !ordering->is_whole_plan) return NULL;
    while (ordering->is_whole_plan && !is_shared && *link && step_is_removed(*link))
        *link = (*link)->input;
    return *link && (*link)->walk != ordering->planner->walk ? *link : NULL;
}

static void list_from(struct step_ordering *ordering, struct step **root) {
    struct planner *planner = ordering->planner;
    struct steps *path = &ordering->path;
    for (struct step *step = unlisted(ordering, NULL, root); step;) {
        struct step *next = unlisted(ordering, step, &step->input);
        if (!next) next = unlisted(ordering, step, &step->other);
        if (next) {
            if (path->count == ordering->path_room)
                ARENA_PUSH(planner->arena, path->items, ordering->path_room) = NULL;
            path->items[path->count++] = step;
            step = next;
            continue;
        }
        step->walk = planner->walk;
        STEPS_PUSH(planner, &ordering->order, step);
        step = path->count ? path->items[--path->count] : NULL;
    }
}

struct steps step_order(struct planner *planner) {
    struct step_ordering ordering = {planner, .is_whole_plan = true};
    planner->walk++;
    for (int i = 0; i < planner->plan->output_count; i++)
        list_from(&ordering, &planner->plan->outputs[i].step);
    return ordering.order;
}

struct steps step_tree(struct planner *planner, struct step *root) {
    struct step_ordering ordering = {.planner = planner};
    planner->walk++;
    list_from(&ordering, &root);
    return ordering.order;
}
