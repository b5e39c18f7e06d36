// Divides a step by its keys: by reading its inputs once for each part while that is cheap, and
// else by writing each part's rows to a table of its own.
#include "engine/plan/distribute/keys.h"
#include "engine/run/spill/partitioner.h"

// With this many parts, one that has most of the rows has them from a few keys.
enum { FEWEST_WRITTEN_PARTS = 4 };
// Written rows lie in short segments, so reading them costs as much as several passes over a table.
enum { WRITTEN_PASSES = 4 };

// The device has worked the part out, as a column after those that are kept.
static void route_by_column(const struct partitioner *partitioner, struct batch batch,
                            int64_t start, int64_t stop, u8 *parts) {
    memcpy(parts, (const u8 *)batch.columns[partitioner_given_count(partitioner)].values + start,
           (size_t)(stop - start));
}

// Gives a scan of each part of one input.
static struct step **write_side(struct spill *spill, const struct job *job, struct step *step,
                                bool is_left, const column_id *number, int count) {
    struct planner *planner = &spill->planner;
    struct step *input = is_left ? step->input : step->other;
    struct step *routed = algebra_project(planner, input);
    struct columns columns = algebra_clone(planner, input)->outputs;
    struct columns kept = algebra_clone(planner, input)->outputs;
    if (number) ARENA_PUSH(planner->arena, kept.ids, kept.count) = *number;
    ARENA_PUSH(planner->arena, columns.ids, columns.count) =
        algebra_define(planner, routed, "part",
                       keys_partition(planner, keys_of(planner, step, is_left), job->salt, count));
    struct partitioner *partitioner = partitioner_open(spill, kept, count);
    partitioner->route = route_by_column;
    partitioner->numbers_rows = number;
    return partitioner_fill(partitioner, job, parts_of_one(spill, routed), columns,
                            number || step_sees_order(step));
}

static bool is_empty(const struct step *part) {
    bool has_left = part->input->limit, has_right = part->other && part->other->limit;
    if (part->kind != STEP_JOIN || part->join == JOIN_LEFT || part->join == JOIN_ANTI)
        return !has_left;
    return part->join == JOIN_FULL ? !has_left && !has_right : !has_left || !has_right;
}

struct parts parts_by_writing(struct spill *spill, const struct job *job, struct step *step,
                              int count, const column_id *number) {
    int64_t built_rows = 0;
    int first_table = spill->table_count;
    count = GREATER(count, FEWEST_WRITTEN_PARTS);
    struct step **left = write_side(spill, job, step, true, number, count),
                **right = step->other ? write_side(spill, job, step, false, NULL, count) : NULL,
                **built = right && !step->builds_left ? right : left;
    for (int i = 0; i < count; i++) built_rows += built[i]->limit;
    // The parts' tables are new, so the passes over the old ones no longer count.
    struct parts parts = {.passes = WRITTEN_PASSES / job->passes, first_table, spill->table_count};
    for (int i = 0; i < count; i++) {
        // Twice now the keys have not parted the rows, so they are one group, and that is too
        // large.
        if (built[i]->limit == built_rows && step->is_skewed) return (struct parts){0};
        struct step *part = step_over(spill, step, left[i]);
        part->other = right ? right[i] : NULL;
        part->estimated_rows = GREATER(step->estimated_rows / count, 1);
        part->estimated_partitions = GREATER(step->estimated_partitions / count, 1);
        part->is_skewed |= built[i]->limit >= built_rows / 4 * 3;
        if (!is_empty(part) || (!parts.count && i + 1 == count)) parts_add(spill, &parts, part);
    }
    return parts;
}

// A key such as random() would choose a row's part with one value, and its group with another.
static struct step *with_keys_as_columns(struct planner *planner, const struct step *step) {
    struct step *copy = algebra_clone(planner, step);
    copy->input = algebra_project(planner, step->input);
    for (int i = 0; i < keys_count(copy); i++) {
        const struct expr **key = keys_slot(copy, i, true);
        *key = term_column(planner, algebra_column_for(planner, copy->input, "key", *key));
    }
    return copy;
}

struct parts divide_by_keys(struct spill *spill, const struct job *job, struct step *step,
                            int count) {
    if (keys_are_volatile(keys_of(&spill->planner, step, true)))
        return parts_of_one(spill, with_keys_as_columns(&spill->planner, step));
    struct parts parts = parts_by_filter(spill, step, count);
    if (job_may_reread(job, parts.passes)) return parts;
    return parts_by_writing(spill, job, step, count, NULL);
}
