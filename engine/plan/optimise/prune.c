// Works out, from the outputs down, which columns each step has to give, and drops the rest.
//
//   select y                            derive a + 1 as y
//     derive a + 1 as y, b * 2 as z  =>   scan t (a)
//       scan t (a, b, c)
#include "engine/plan/optimise/optimise.h"

// The columns that are wanted of the step at hand, and then of its input.
struct wanted {
    struct planner *planner;
    int *marks; // by column: `mark` if it is in `list`, and has not been taken out
    int mark;
    int *rights; // by column: `mark` if it comes from the right side of the step at hand
    column_id *list;
    int count;
    struct columns *asked; // by step: what its readers want of it
    int *places;           // by column, for the step at hand
};

static void want(struct wanted *wanted, column_id column) {
    if (wanted->marks[column] == wanted->mark) return;
    wanted->marks[column] = wanted->mark;
    wanted->list[wanted->count++] = column;
}

static void start_with(struct wanted *wanted, const column_id *columns, int count) {
    wanted->mark++;
    wanted->count = 0;
    wanted->planner->walk++;
    for (int i = 0; i < count; i++) want(wanted, columns[i]);
}

static void want_read(struct wanted *wanted, const struct expr *expr) {
    if (!expr || !term_of(expr)->reads_columns || term_of(expr)->walk == wanted->planner->walk)
        return;
    term_of(expr)->walk = wanted->planner->walk;
    if (expr->kind == EXPR_COLUMN) want(wanted, expr->column);
    for (int i = 0; i < expr->argument_count; i++) want_read(wanted, expr->arguments[i]);
}

static void want_slot(void *wanted, const struct expr **slot) { want_read(wanted, *slot); }

// Whether the column was wanted. It no longer is, since the step at hand makes it.
static bool take(struct wanted *wanted, column_id column) {
    bool was_wanted = wanted->marks[column] == wanted->mark;
    wanted->marks[column] = 0;
    return was_wanted;
}

static void mark_right(void *context,
                       column_id *column) { // NOLINT(readability-non-const-parameter)
    struct wanted *wanted = context;
    wanted->rights[*column] = wanted->mark;
}

// The wanted columns of the right side, or the others. They share `like` if they are the same.
static struct columns listed(struct wanted *wanted, bool of_right, struct columns like) {
    column_id *ids = wanted->list + wanted->count;
    int count = 0;
    for (int i = 0; i < wanted->count; i++) {
        column_id column = wanted->list[i];
        if (wanted->marks[column] == wanted->mark &&
            (wanted->rights[column] == wanted->mark) == of_right)
            ids[count++] = column;
    }
    size_t size_bytes = sizeof *ids * (size_t)count;
    if (count && count <= like.count && memcmp(ids, like.ids, size_bytes) == 0)
        return (struct columns){count, like.ids};
    return (struct columns){count, arena_copy(wanted->planner->arena, ids, size_bytes)};
}

static struct columns all_wanted(struct wanted *wanted, struct columns like) {
    return listed(wanted, false, like);
}

// Takes in the projections right below it, so that a long run of them is one step. Those
// are left without an input.
static void prune_projection(struct wanted *wanted, struct step *step) {
    struct definition *kept = NULL;
    int count = 0;
    struct step *part = step;
    while (part->kind == STEP_PROJECT) {
        for (int i = part->definition_count - 1; i >= 0; i--) {
            if (!take(wanted, part->definitions[i].column)) continue;
            want_read(wanted, part->definitions[i].expr);
            ARENA_PUSH(wanted->planner->arena, kept, count) = part->definitions[i];
        }
        struct step *below = part->input;
        part->input = NULL;
        part = below;
    }
    step->input = part;
    step->definition_count = 0;
    while (count--) algebra_define_as(wanted->planner, step, kept[count].column, kept[count].expr);
}

static void prune_grouping(struct wanted *wanted, struct step *step) {
    int count = 0;
    for (int i = 0; i < step->aggregate_count; i++)
        if (take(wanted, step->aggregates[i].column))
            step->aggregates[count++] = step->aggregates[i];
    step->aggregate_count = count;
    if (step->kind != STEP_WINDOW)
        start_with(wanted, NULL, 0);
    else if (!count)
        step_remove(step);
}

// Adds to what other SHARED steps may have asked already.
static void ask_sources(struct wanted *wanted, const struct step *input, const int *sources,
                        int count) {
    struct columns *asked = &wanted->asked[input->number];
    start_with(wanted, asked->ids, asked->count);
    for (int i = 0; i < count; i++) want(wanted, sources[i]);
    *asked = all_wanted(wanted, *asked);
}

static void prune_sources(struct wanted *wanted, struct step *step, struct columns asked) {
    const struct step old = *step;
    struct arena *arena = wanted->planner->arena;
    for (int i = 0; i < old.outputs.count; i++) wanted->places[old.outputs.ids[i]] = i;
    step->outputs.count = 0;
    for (int i = 0; i < asked.count; i++) {
        int place = wanted->places[asked.ids[i]];
        ARENA_PUSH(arena, step->outputs.ids, step->outputs.count) = asked.ids[i];
        step->sources = arena_grow(arena, step->sources, (size_t)i, sizeof(int));
        step->sources[i] = old.sources[place];
        if (!step->other) continue;
        step->other_sources = arena_grow(arena, step->other_sources, (size_t)i, sizeof(int));
        step->other_sources[i] = old.other_sources[place];
    }
    if (step->input) ask_sources(wanted, step->input, step->sources, asked.count);
    if (step->other) ask_sources(wanted, step->other, step->other_sources, asked.count);
}

static void prune_step(struct wanted *wanted, struct step *step) {
    struct columns asked = wanted->asked[step->number];
    start_with(wanted, asked.ids, asked.count);
    switch (step->kind) {
    case STEP_SCAN:
    case STEP_UNION:
    case STEP_SHARED: prune_sources(wanted, step, asked); return;
    case STEP_PROJECT: prune_projection(wanted, step); break;
    case STEP_AGGREGATE:
    case STEP_WINDOW:
    case STEP_HISTOGRAM: prune_grouping(wanted, step); break;
    case STEP_UNNEST: take(wanted, step->definitions[0].column); break;
    case STEP_FILTER:
    case STEP_JOIN:
    case STEP_SORT:
    case STEP_LIMIT: break;
    }
    step->outputs = asked;
    if (step->kind != STEP_PROJECT) step_visit_exprs(step, want_slot, wanted);
    if (step->other) {
        step_visit_columns(wanted->planner, step->other, mark_right, wanted);
        wanted->asked[step->other->number] = listed(wanted, true, asked);
    }
    wanted->asked[step->input->number] = listed(wanted, false, asked);
}

// A grouping of everything still has to count to one row.
static void keep_an_aggregate(struct planner *planner, struct step *step) {
    if (step->kind != STEP_AGGREGATE || step->definition_count || step->aggregate_count) return;
    ARENA_PUSH(planner->arena, step->aggregates, step->aggregate_count) =
        (struct aggregate){.column = planner_column(planner, "count", type_of(TYPE_INT64)),
                           .function = AGGREGATE_COUNT,
                           .origin = {step->pointer, 0}};
}

void optimise_prune(struct planner *planner) {
    struct plan *plan = planner->plan;
    struct wanted wanted = {
        .planner = planner,
        .marks = ARENA_NEW(planner->arena, int, plan->column_count),
        .rights = ARENA_NEW(planner->arena, int, plan->column_count),
        .list = ARENA_NEW(planner->arena, column_id, 2 * (size_t)plan->column_count)};
    struct steps steps = step_order(planner);
    wanted.places = ARENA_NEW(planner->arena, int, plan->column_count);
    wanted.asked = ARENA_NEW(planner->arena, struct columns, steps.count);
    for (int i = 0; i < steps.count; i++) steps.items[i]->number = i;
    for (int i = 0; i < plan->output_count; i++) {
        start_with(&wanted, plan->outputs[i].columns, plan->outputs[i].column_count);
        wanted.asked[plan->outputs[i].step->number] = all_wanted(&wanted, (struct columns){0});
    }
    for (int i = steps.count - 1; i >= 0; i--) {
        struct step *step = steps.items[i];
        planner_poll(planner);
        if (step->input || step->kind == STEP_SCAN) prune_step(&wanted, step);
    }
    for (int i = 0; i < steps.count; i++) {
        struct step *step = steps.items[i];
        if (step->kind == STEP_SHARED && step_is_removed(step->input))
            step->input = step->input->input;
    }
    steps = step_order(planner);
    plan->steps = steps.items;
    plan->step_count = steps.count;
    for (int i = 0; i < steps.count; i++) {
        steps.items[i]->number = i;
        keep_an_aggregate(planner, steps.items[i]);
    }
}
