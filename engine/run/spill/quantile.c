// A quantile of groups that may each be too large. The values are sorted by group first. Small
// groups then go to the device many at a time, and of a large one only the two rows around its
// quantile.
#include "engine/plan/algebra/quantile_place.h"
#include "engine/plan/distribute/partial.h"
#include "engine/run/spill/partitioner.h"

enum { BUDGET_BYTES_FOR_A_ROW = 512 };

// Reads the size of each group, in the order of the sorted rows.
struct group_walk {
    struct sink sink;
    struct spill *spill;
    struct step *step;   // over all the sorted rows
    int64_t most_rows;   // of a part
    int64_t first, next; // the rows that no part has yet, and those of the next group
    struct parts parts;
};

static void add_part(struct group_walk *walk, int64_t first, int64_t rows, f64 fraction) {
    struct spill *spill = walk->spill;
    struct step *part =
        step_over(spill, walk->step, step_slice(spill, walk->step->input, first, rows));
    part->aggregates->fraction = fraction;
    part->estimated_rows = LESSER(part->estimated_rows, part->input->estimated_rows);
    parts_add(spill, &walk->parts, part);
}

static void add_small_groups(struct group_walk *walk) {
    if (walk->next > walk->first)
        add_part(walk, walk->first, walk->next - walk->first, walk->step->aggregates->fraction);
    walk->first = walk->next;
}

static void add_large_group(struct group_walk *walk, int64_t values) {
    const struct aggregate *quantile = walk->step->aggregates;
    if (quantile->function == AGGREGATE_QUANTILE &&
        quantile->argument->type->kind == TYPE_DECIMAL) {
        f64 between;
        int64_t rank = quantile_rank(quantile->fraction, values, &between);
        return add_part(walk, walk->first + rank, 1 + (between != 0), between);
    }
    f64 place = quantile->function == AGGREGATE_QUANTILE
                    ? (f64)GREATER(values - 1, 0) * quantile->fraction
                    : GREATER(ceil((f64)values * fabs(quantile->fraction)) - 1, 0);
    if (quantile->fraction < 0) place = (f64)GREATER(values - 1, 0) - place;
    int64_t below = (int64_t)place;
    add_part(walk, walk->first + below, 1 + (place > (f64)below), place - (f64)below);
}

static enum status take_sizes(struct sink *sink, struct batch batch, struct error *error) {
    (void)error;
    struct group_walk *walk = (struct group_walk *)sink;
    const int64_t *rows = batch.columns[0].values, *values = batch.columns[1].values;
    for (int64_t i = 0; i < batch.rows; i++) {
        if (walk->next + rows[i] - walk->first > walk->most_rows) add_small_groups(walk);
        if (rows[i] > walk->most_rows) {
            add_large_group(walk, values[i]);
            walk->first += rows[i];
        }
        walk->next += rows[i];
    }
    return STATUS_OK;
}

static struct step *sort_by(struct planner *planner, struct step *input, const column_id *columns,
                            int count) {
    if (!count) return input;
    struct sort_order *orders = ARENA_NEW(planner->arena, struct sort_order, count);
    for (int i = 0; i < count; i++) orders[i].expr = term_column(planner, columns[i]);
    return algebra_sort(planner, input, orders, count);
}

struct parts divide_quantile(struct spill *spill, const struct job *job, struct step *step,
                             int count) {
    struct planner *planner = &spill->planner;
    int key_count = step->definition_count;
    struct step *values = algebra_project(planner, step->input);
    struct step *groups = algebra_clone(planner, step);
    struct aggregate *quantile = groups->aggregates;
    struct columns columns = {key_count + 1, ARENA_NEW(planner->arena, column_id, key_count + 1)};
    column_id *keys = ARENA_NEW(planner->arena, column_id, key_count);
    for (int i = 0; i < key_count; i++) {
        keys[i] = step->definitions[i].column;
        columns.ids[i] = algebra_define(planner, values, "key", step->definitions[i].expr);
        groups->definitions[i].expr = term_column(planner, columns.ids[i]);
    }
    columns.ids[key_count] = algebra_define(
        planner, values, "value", partial_where(planner, quantile->argument, quantile->filter));
    quantile->argument = term_column(planner, columns.ids[key_count]);
    quantile->filter = NULL;
    groups->input = spill_parts(
        spill, job, parts_of_one(spill, sort_by(planner, values, columns.ids, columns.count)),
        columns, true);
    int64_t rows = groups->input->limit;
    if (rows <= 2) return (struct parts){0};

    struct step *counted = algebra_clone(planner, groups);
    counted->aggregate_count = 0;
    struct aggregate size = {.function = AGGREGATE_COUNT};
    column_id *sizes = ARENA_NEW(planner->arena, column_id, 2);
    sizes[0] = algebra_add_aggregate(planner, counted, "rows", type_of(TYPE_INT64), size);
    size.argument = quantile->argument;
    sizes[1] = algebra_add_aggregate(planner, counted, "values", type_of(TYPE_INT64), size);
    struct group_walk walk = {{take_sizes},
                              spill,
                              groups,
                              LESSER(spill->device_bytes / BUDGET_BYTES_FOR_A_ROW, rows / count),
                              .parts.passes = 1};
    parts_run(spill, &(struct job){.passes = 1, .depth = job->depth},
              parts_of_one(spill, sort_by(planner, counted, keys, key_count)),
              (struct columns){2, sizes}, true, &walk.sink);
    add_small_groups(&walk);
    return walk.parts;
}
