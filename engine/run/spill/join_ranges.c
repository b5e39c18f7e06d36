// Chunks of a join whose condition bounds one side from below and from above. Both sides are sorted
// and written out, so the other side's zone maps skip the rows that a chunk cannot reach.
//
//   events join spans on first <= t and t < last
//   for each chunk of sorted spans: it joins (sorted events where min(first) <= t <= max(last))
#include "engine/run/spill/partitioner.h"

// `built <= probing`, or the reverse.
struct join_bound {
    const struct expr *built, *probing;
    const struct expr *open;     // one of the two, if the bound also holds where that is null
    bool is_upper;               // the built value is the greater
    const struct array *extents; // of each chunk: its furthest value, and whether any is null
};

static bool is_of_side(struct planner *planner, const struct expr *expr, const struct step *side) {
    return !expr->is_volatile &&
           term_reads_only(planner, expr,
                           column_set_of(planner, side->outputs.ids, side->outputs.count));
}

// Reads `a < b`, or `a < b or b is null`. Written strings have no zone maps.
static bool read_bound(struct planner *planner, const struct step *built,
                       const struct step *probing, const struct expr *test,
                       struct join_bound *out) {
    const struct expr *open;
    test = expr_inequality(test, &open);
    if (!test) return false;
    int side = is_of_side(planner, test->arguments[1], built);
    *out = (struct join_bound){test->arguments[side], test->arguments[!side], open,
                               .is_upper = side == function_is_less(test->function)};
    const struct type *type = out->built->type;
    return is_of_side(planner, out->built, built) && is_of_side(planner, out->probing, probing) &&
           !type_is_nested(type) && type_storage(type) != STORAGE_STRING &&
           (!open || open == out->built ||
            (open == out->probing && type_equal(type, out->probing->type)));
}

// A lower and an upper bound, on one value if there are such. An open one comes second.
static bool choose_bounds(struct planner *planner, const struct step *join,
                          struct join_bound *out) {
    const struct step *built = join->builds_left ? join->input : join->other,
                      *probing = join->builds_left ? join->other : join->input;
    struct exprs tests = {0};
    if (join->condition) term_split(planner, FUNCTION_AND, join->condition, &tests);
    struct join_bound *all = ARENA_NEW(planner->arena, struct join_bound, tests.count);
    int count = 0;
    for (int i = 0; i < tests.count; i++)
        count += read_bound(planner, built, probing, tests.items[i], &all[count]);
    bool is_found = false;
    for (const struct join_bound *a = all; a < all + count; a++)
        for (const struct join_bound *b = all; b < all + count; b++) {
            bool is_band = a->built == b->built || a->probing == b->probing;
            if (a->open || a->is_upper == b->is_upper || (is_found && !is_band)) continue;
            out[0] = *a, out[1] = *b;
            is_found = true;
        }
    return is_found;
}

// Open rows reach to the end, so they are kept apart from the others.
static struct step *write_sorted(struct spill *spill, const struct job *job, struct step *rows,
                                 struct columns columns, const struct expr *key,
                                 const struct expr *open) {
    struct planner *planner = &spill->planner;
    const struct sort_order orders[] = {
        {.expr = open ? TERM_TEST(planner, FUNCTION_IS_NULL, open) : NULL}, {.expr = key}};
    struct step *sort = algebra_sort(planner, rows, orders + !open, open ? 2 : 1);
    return spill_parts(spill, job, parts_of_one(spill, sort), columns, true);
}

static void measure(struct spill *spill, const struct job *job, struct parts chunks,
                    struct join_bound *bound) {
    struct planner *planner = &spill->planner;
    struct step *extents = algebra_aggregate(planner, NULL);
    const struct expr *is_null = TERM_TEST(planner, FUNCTION_IS_NULL, bound->built);
    column_id *columns = ARENA_NEW(planner->arena, column_id, 2);
    columns[0] = algebra_add_aggregate(
        planner, extents, "extent", bound->built->type,
        (struct aggregate){.function = bound->is_upper ? AGGREGATE_MAX : AGGREGATE_MIN,
                           .argument = bound->built});
    columns[1] =
        algebra_add_aggregate(planner, extents, "nulls", type_of(TYPE_INT64),
                              (struct aggregate){.function = AGGREGATE_COUNT, .filter = is_null});
    extents->estimated_rows = 1;
    struct parts parts = {.passes = 1};
    for (int i = 0; i < chunks.count; i++)
        parts_add(spill, &parts, step_over(spill, extents, chunks.steps[i]));
    bound->extents = parts_collect(spill, job, parts, (struct columns){2, columns});
}

static const struct expr *extent_of(struct planner *planner, const struct join_bound *bound,
                                    int chunk) {
    const struct array *values = bound->extents;
    struct literal literal = {.is_null = array_is_null(values, chunk)};
    if (!literal.is_null && storage_is_float(values->storage))
        literal.real = array_float_at(values, chunk);
    else if (!literal.is_null)
        literal.integer = storage_load(values->storage, values->values, chunk);
    return term_literal(planner, bound->built->type, literal, NULL);
}

// The probing value, with one that every chunk reaches in place of an open end.
static const struct expr *closed_value(struct planner *planner, const struct join_bound *bound) {
    if (bound->open != bound->probing) return bound->probing;
    const struct array *values = bound->extents;
    int nearest = 0;
    for (int i = 1; i < values->length; i++)
        if (array_is_null(values, nearest) ||
            (!array_is_null(values, i) &&
             (arrays_compare(values, i, values, nearest) < 0) == bound->is_upper))
            nearest = i;
    return TERM_CALL(planner, FUNCTION_COALESCE, bound->probing->type, bound->probing,
                     extent_of(planner, bound, nearest));
}

static struct step *within_reach(struct planner *planner, struct step *rows,
                                 const struct join_bound *bound, column_id value, int chunk) {
    if (bound->open && ((const int64_t *)bound->extents[1].values)[chunk] &&
        (bound->open == bound->built || array_is_null(bound->extents, chunk)))
        return rows;
    return algebra_filter(planner, rows,
                          TERM_TEST(planner,
                                    bound->is_upper ? FUNCTION_LESS_EQUAL : FUNCTION_GREATER_EQUAL,
                                    term_column(planner, value), extent_of(planner, bound, chunk)));
}

static struct parts sorted_chunks(struct spill *spill, const struct job *job, struct step *step,
                                  int count) {
    struct planner *planner = &spill->planner;
    struct join_bound bounds[2];
    struct parts parts = {.passes = 1 / job->passes};
    if (!choose_bounds(planner, step, bounds)) return parts;
    const struct expr *open = bounds[1].open;
    struct step *built = step->builds_left ? step->input : step->other,
                *probing = step->builds_left ? step->other : step->input;
    built = write_sorted(spill, job, built, built->outputs, bounds->built,
                         open == bounds[1].built ? open : NULL);
    struct parts chunks = step_slices(spill, built, count);
    if (chunks.count < 2) return parts;

    struct columns columns = algebra_clone(planner, probing)->outputs;
    probing = algebra_project(planner, probing);
    column_id values[2];
    for (int i = 0; i < 2; i++) {
        measure(spill, job, chunks, &bounds[i]);
        values[i] =
            algebra_column_for(planner, probing, "value", closed_value(planner, &bounds[i]));
        if (!columns_have(columns, values[i]))
            ARENA_PUSH(planner->arena, columns.ids, columns.count) = values[i];
    }
    probing = write_sorted(spill, job, probing, columns, term_column(planner, values[0]),
                           open == bounds[1].probing ? open : NULL);
    for (int i = 0; i < chunks.count; i++) {
        struct step *reached = probing;
        for (int k = 0; k < 2; k++)
            reached = within_reach(planner, reached, &bounds[k], values[k], i);
        reached->estimated_rows = GREATER(probing->estimated_rows / chunks.count, 1);
        parts_add(spill, &parts,
                  join_of_chunk(spill, step, chunks.steps[i], reached, chunks.count));
    }
    return parts;
}

// A bound may fail in a row that the rest of the condition keeps from it. Whether that is an error
// is left to the join itself.
struct parts divide_range_join(struct spill *spill, const struct job *job, struct step *step,
                               int count) {
    struct planner *planner = &spill->planner, outer = *planner;
    struct parts *parts = ARENA_NEW(planner->arena, struct parts, 1);
    if (!setjmp(planner->failure)) *parts = sorted_chunks(spill, job, step, count);
    memcpy(planner->failure, outer.failure, sizeof outer.failure);
    enum status status = planner->error->status;
    if (status == STATUS_OVERFLOW || status == STATUS_INVALID_VALUE)
        error_release(planner->error);
    else
        planner_check(planner, status);
    return *parts;
}
