// Divides joins: by their keys, or, without keys or with one key too large, in chunks of rows.
#include "engine/run/spill/partitioner.h"

// Sorting both sides costs about as much as so many chunks that each read all of the other side.
enum { FEWEST_SORTED_CHUNKS = 6 };

// The rows of one side that have no match, with nulls for the other's columns.
static struct step *unmatched(struct spill *spill, const struct step *join, bool of_left) {
    struct step *anti = algebra_clone(&spill->planner, join);
    anti->is_skewed = true;
    anti->join = JOIN_ANTI;
    anti->build_is_unique = false;
    anti->builds_left = true;
    if (!of_left) {
        anti->input = join->other;
        anti->other = join->input;
        for (int i = 0; i < join->key_count; i++)
            anti->keys[i] = (struct join_key){join->keys[i].right, join->keys[i].left,
                                              join->keys[i].nulls_match};
    }
    anti->estimated_rows = anti->input->estimated_rows;
    struct step *padded = algebra_project(&spill->planner, anti);
    for (int i = 0; i < join->outputs.count; i++) {
        column_id column = join->outputs.ids[i];
        if (!columns_have(anti->input->outputs, column))
            algebra_define_as(&spill->planner, padded, column,
                              term_null(&spill->planner, spill->plan.columns[column].type));
    }
    return padded;
}

// No chunk of one side can tell that a row of the other has no match, so those are found apart.
static void take_apart(struct spill *spill, const struct step *join, struct parts *out) {
    struct step *inner = algebra_clone(&spill->planner, join);
    inner->is_skewed = true;
    inner->join = JOIN_INNER;
    parts_add(spill, out, inner);
    parts_add(spill, out, unmatched(spill, join, true));
    if (join->join == JOIN_FULL) parts_add(spill, out, unmatched(spill, join, false));
}

struct step *join_of_chunk(struct spill *spill, const struct step *join, struct step *built,
                           struct step *probing, int count) {
    struct step *part = step_over(spill, join, join->builds_left ? built : probing);
    part->other = join->builds_left ? probing : built;
    part->estimated_rows = GREATER(join->estimated_rows / count, 1);
    return part;
}

// Each chunk of the built side meets the other. For a semi or anti join, the left is built.
static void add_chunks(struct spill *spill, const struct job *job, struct step *join, int count,
                       struct parts *out) {
    bool builds_left =
        join->join != JOIN_INNER || join->input->estimated_rows < join->other->estimated_rows ||
        (join->builds_left && join->input->estimated_rows == join->other->estimated_rows);
    if (builds_left != join->builds_left) {
        join->builds_left = builds_left;
        join->build_is_unique = false;
        parts_add(spill, out, join);
        return;
    }
    if (count >= FEWEST_SORTED_CHUNKS) *out = divide_range_join(spill, job, join, count);
    if (out->count) return;
    struct parts chunks = step_slices(spill, builds_left ? join->input : join->other, count);
    out->passes = 1;
    for (int i = 0; i < chunks.count && chunks.count > 1; i++)
        parts_add(spill, out,
                  join_of_chunk(spill, join, chunks.steps[i],
                                builds_left ? join->other : join->input, chunks.count));
}

struct parts divide_join(struct spill *spill, const struct job *job, struct step *step, int count) {
    if (step->key_count && !step->is_skewed) return divide_by_keys(spill, job, step, count);
    struct step *join = step_over(spill, step, spill_unless_plain(spill, job, step->input, false));
    join->other = spill_unless_plain(spill, job, step->other, false);
    struct parts parts = {.passes = 1};
    if (join->join == JOIN_LEFT || join->join == JOIN_FULL)
        take_apart(spill, join, &parts);
    else
        add_chunks(spill, job, join, count, &parts);
    return parts;
}
