// Joins. One side is built into a table, and the other streams past it. When the rows of the built
// side are what is asked for, matches mark them, and a later pipeline reads the marks.
#include "engine/lower/join/join_choices.h"
#include "engine/lower/join/join_extremes.h"
#include "engine/lower/join/join_range.h"
#include "engine/lower/merge.h"

// A bitmap that lets more rows through than this is not worth testing ahead of its join.
static const f64 PUSHED_SELECTIVITY = 0.5;

enum {
    // A probing row walks no more of a key's rows than these to mark them.
    MOST_MARKED_ROWS = 128, // while there is room to put it aside
    MOST_MARKED_BESIDE_EXTREMES = 16,
    ASIDE_BUDGET_SHARE = 8,
    ASIDE_ROW_BYTES = 48,
    ASIDE_COLUMN_BYTES = 16
};

static const f64 MASKED_MATCH_SHARE = 0.75;

struct join {
    const struct step *step;
    struct join_table *table;
    bool keeps_probe, keeps_built; // its rows without a match are in the answer
    bool marks_slots;              // with no further condition, all rows of a key match alike
    int marks;                     // a buffer
    struct join *aside;            // with the right side's rows that were put aside, or NULL
    struct merged_rows *merged;
    struct runtime_filter *probe_runtime_filters;
};

struct probe {
    struct pipeline_builder *builder;
    const struct join *join;
    struct matches matches;
    reg is_new; // the candidate at hand has not come before; 0 is true
};

static struct matches find_candidates(struct pipeline_builder *builder,
                                      const struct join_table *table, const struct value *keys) {
    struct matches matches = join_table_find(builder, table, keys);
    if (table->range) join_range_narrow(builder, table, &matches);
    return matches;
}

static struct probe probe_open(struct lowering *lowering, const struct join *join) {
    const struct step *step = join->step;
    const struct join_table *table = join->table;
    struct pipeline_builder *builder =
        lower_step(lowering, step->builds_left ? step->other : step->input,
                   (struct pipeline_request){.runtime_filters = join->probe_runtime_filters});
    struct probe probe = {builder, .join = join};
    builder->order = 0;
    struct runtime_filter *runtime_filter = table->runtime_filter;
    if (builder->runtime_filter_count || !runtime_filter ||
        builder->estimated_rows < (f64)builder->row_bound / 4)
        builder_commit(builder);
    if (runtime_filter && runtime_filter->applied != builder) {
        const struct join_key *key = &step->keys[table->runtime_filter_key];
        probe.matches.found = runtime_filter_test(
            builder, runtime_filter,
            builder_evaluate(builder, step->builds_left ? key->right : key->left));
        if (!join->keeps_probe) builder_filter(builder, probe.matches.found);
    }
    if (!table->keys) return probe;
    builder_commit(builder);
    probe.matches = find_candidates(builder, table, join_keys(builder, step, !step->builds_left));
    return probe;
}

// Binds the built side's columns to a row of its own. Returns whether the further condition holds.
static reg bind_match(struct probe *probe, reg row) {
    struct pipeline_builder *builder = probe->builder;
    const struct join *join = probe->join;
    builder->row_place = ir_here(builder->ir);
    relation_bind(builder, join->table->relation, join->table->payload, row, 0);
    return join->step->condition
               ? ir_and(builder->ir, probe->is_new,
                        value_is_true(builder, evaluate(builder, NULL, join->step->condition)))
               : 0;
}

static reg match_row(struct probe *probe, reg index) {
    struct ir *ir = probe->builder->ir;
    probe->is_new = 0;
    if (probe->join->table->choices)
        return join_choices_row(probe->builder, probe->join->table, &probe->matches, index,
                                &probe->is_new);
    if (probe->join->table->is_unique) return probe->matches.first;
    return ir_load(ir, STORAGE_I32, buffer_start(probe->builder, probe->join->table->rows),
                   IR(ir, add_i32, probe->matches.first, index));
}

// Where `searches` (0 is true) fails, the loop takes one turn, which has no candidate.
static reg open_loop(const struct probe *probe, reg searches, reg until) {
    struct ir *ir = probe->builder->ir;
    const struct join_range *range = probe->join->table->range;
    if (range) return join_range_open(probe->builder, range, &probe->matches, searches, until);
    return ir_open_each(ir, ir_select(ir, searches, probe->matches.count, ir_fixed(ir, 1)), until);
}

static reg open_candidates(const struct probe *probe, reg until) {
    struct ir *ir = probe->builder->ir;
    if (!probe->join->table->is_unique) return open_loop(probe, 0, until);
    if (probe->matches.found || ir_mask(ir)) ir_open_if(ir, probe->matches.found);
    return 0;
}

static int64_t fan_out(const struct probe *probe) {
    const struct join_table *table = probe->join->table;
    return table->is_unique
               ? 1
               : GREATER(capacity_bound(probe->builder->lowering, table->relation->capacity), 1);
}

static void mark(const struct probe *probe, reg row, reg when) {
    struct ir *ir = probe->builder->ir;
    if (probe->join->marks)
        ir_store(ir, STORAGE_BOOL, buffer_start(probe->builder, probe->join->marks),
                 probe->join->marks_slots ? probe->matches.slot : row, ir_bool(ir, true), when);
}

// On a CPU, gathering the rows that match costs more than carrying a few that do not along.
static bool masks_misses(const struct probe *probe) {
    const struct step *step = probe->join->step;
    const struct join_table *table = probe->join->table;
    return !probe->builder->lowering->target.has_warps && table->is_unique && table->has_row &&
           !table->is_sieved && !step->condition && !probe->join->marks &&
           step->estimated_rows >=
               MASKED_MATCH_SHARE * (step->builds_left ? step->other : step->input)->estimated_rows;
}

// Each match becomes a row.
static void enter_matches(struct probe *probe) {
    if (masks_misses(probe)) {
        struct ir *ir = probe->builder->ir;
        reg row = ir_select(ir, probe->matches.found, probe->matches.first, ir_fixed(ir, 0));
        builder_filter(probe->builder, probe->matches.found);
        builder_enter_loop(probe->builder, 1);
        bind_match(probe, row);
        return;
    }
    reg row = match_row(probe, open_candidates(probe, 0));
    builder_enter_loop(probe->builder, fan_out(probe));
    builder_filter(probe->builder, bind_match(probe, row));
    mark(probe, row, 0);
}

static reg has_match(struct probe *probe) {
    struct pipeline_builder *builder = probe->builder;
    struct ir *ir = builder->ir;
    const struct join_extremes *extremes = probe->join->table->extremes;
    if (!probe->join->step->condition) return ir_truth(ir, probe->matches.found);
    if (extremes)
        return ir_and(ir, probe->matches.found,
                      join_extremes_test(extremes, builder, probe->matches.slot));
    struct region *here = ir_here(ir);
    reg any = ir_variable(ir, ir_bool(ir, false), (struct range){0, 1});
    const struct join_range *range = probe->join->table->range;
    bool tries_first = range && join_range_is_tight(range);
    if (probe->join->table->is_unique || tries_first)
        ir_open_if(ir, tries_first ? probe->matches.found : 0);
    reg index = tries_first ? ir_fixed(ir, 0) : open_candidates(probe, any);
    ir_set(ir, any, ir_bool(ir, true), bind_match(probe, match_row(probe, index)));
    ir_close_to(ir, builder->row_place = here);
    return ir_read(ir, any);
}

// Each match becomes a row, and so does a probing row without one.
static void enter_matches_or_nulls(struct probe *probe) {
    struct pipeline_builder *builder = probe->builder;
    struct ir *ir = builder->ir;
    const struct join_table *table = probe->join->table;
    reg matched = has_match(probe), row = probe->matches.first;
    if (!table->is_unique) {
        reg index = open_loop(probe, matched, 0);
        builder_enter_loop(builder, fan_out(probe));
        struct region *here = ir_here(ir);
        reg found_row = ir_variable(ir, ir_fixed(ir, 0), class_range(CLASS_i32)),
            keeps = ir_variable(ir, ir_bool(ir, true), (struct range){0, 1});
        ir_open_if(ir, matched);
        row = match_row(probe, index);
        ir_set(ir, found_row, row, 0);
        ir_set(ir, keeps, bind_match(probe, row), 0);
        ir_close_to(ir, builder->row_place = here);
        row = ir_read(ir, found_row);
        if (probe->join->step->condition) builder_filter(builder, ir_read(ir, keeps));
    }
    // A new region, so that nothing remembered of the columns as they were bound is used.
    ir_open_guard(ir, 0);
    builder->row_place = ir_here(ir);
    relation_bind(builder, table->relation, table->payload, row, matched);
    mark(probe, row, matched);
}

// Whether a row of the built side matches one of those that were put aside.
static reg matches_aside(struct pipeline_builder *builder, const struct join *join) {
    const struct value *keys = join_table_keys(builder, join->step, join->table);
    return has_match(&(struct probe){
        builder, join->aside, .matches = find_candidates(builder, join->aside->table, keys)});
}

// The built side's rows that did, or did not, match.
static struct pipeline_builder *builder_over_marks(struct lowering *lowering,
                                                   const struct join *join, bool wants_marked) {
    const struct join_table *table = join->table;
    struct pipeline_builder *builder =
        builder_over(lowering, table->relation->capacity, "rows to join");
    struct ir *ir = builder->ir;
    relation_bind(builder, table->relation, table->payload, builder->row, 0);
    reg slot = table->is_unique || table->choices
                   ? 0
                   : ir_load(ir, STORAGE_I32, buffer_start(builder, table->slots), builder->row);
    reg has_slot = slot ? ir_less(ir, ir_fixed(ir, -1), slot) : 0;
    if (slot) slot = ir_greatest(ir, slot, ir_fixed(ir, 0));
    reg is_marked = ir_load(ir, STORAGE_BOOL, buffer_start(builder, join->marks),
                            join->marks_slots ? slot : builder->row);
    if (join->marks_slots) is_marked = ir_and(ir, is_marked, has_slot);
    if (table->extremes)
        is_marked = ir_or(ir, is_marked,
                          ir_and(ir, has_slot, join_extremes_test(table->extremes, builder, slot)));
    if (join->aside) is_marked = ir_or(ir, is_marked, matches_aside(builder, join));
    builder_filter(builder, wants_marked ? is_marked : ir_not(ir, is_marked));
    builder->order = 0;
    return builder;
}

// The rows become a table, which each built row searches up to its first match.
static struct join *put_aside(struct probe *probe, reg count) {
    struct pipeline_builder *builder = probe->builder;
    struct lowering *lowering = builder->lowering;
    struct ir *ir = builder->ir;
    struct step *step = arena_copy(lowering->arena, probe->join->step, sizeof *step);
    step->builds_left = false;
    struct join *aside = ARENA_NEW(lowering->arena, struct join, 1);
    *aside = (struct join){step, .table = ARENA_NEW(lowering->arena, struct join_table, 1)};
    int64_t most_rows =
        LESSER(lowering->target.device_bytes / ASIDE_BUDGET_SHARE /
                   (ASIDE_ROW_BYTES + ASIDE_COLUMN_BYTES * (int64_t)step->other->outputs.count),
               SLOT_LIMIT / 2);
    int tickets = buffer_add(
        lowering,
        (struct buffer_plan){step_label(lowering, step, "count of rows put aside"), "join", step,
                             capacity_fixed(lowering, 1), sizeof(u64), .is_zeroed = true});
    reg ticket = IR(ir, claim, buffer_start(builder, tickets), ir_fixed(ir, 1), 0);
    ir_open_guard(ir, ir_less(ir, ticket, ir_argument(ir, most_rows)));
    ir_set(ir, count, ir_fixed(ir, 0), 0);
    builder->estimated_rows = 0;
    join_table_collect(builder, step, aside->table, GREATER(most_rows, 1));
    return aside;
}

// Marking never ends early, so it would be quadratic in a key that both sides repeat. A probing row
// of such a key goes into its extremes, or is put aside, and then has no rows to mark.
static void divert_repeated_keys(struct probe *probe, struct join *join) {
    struct pipeline_builder *builder = probe->builder;
    struct ir *ir = builder->ir;
    const struct join_table *table = join->table;
    struct region *here = ir_here(ir);
    reg count = ir_variable(ir, probe->matches.count, ir_range(ir, probe->matches.count));
    int most = table->extremes ? MOST_MARKED_BESIDE_EXTREMES : MOST_MARKED_ROWS;
    ir_open_if(ir, ir_less(ir, ir_fixed(ir, most), probe->matches.count));
    if (table->extremes) {
        ir_set(ir, count, ir_fixed(ir, 0), 0);
        join_extremes_add(table->extremes, builder, table->keys->slots, probe->matches.slot);
    } else {
        join->aside = put_aside(probe, count);
    }
    ir_close_to(ir, here);
    probe->matches.count = ir_read(ir, count);
}

static void mark_matches(struct lowering *lowering, struct join *join) {
    struct probe probe = probe_open(lowering, join);
    if (join->marks_slots) {
        mark(&probe, 0, probe.matches.found);
    } else {
        if (join->table->extremes || fan_out(&probe) > MOST_MARKED_ROWS)
            divert_repeated_keys(&probe, join);
        enter_matches(&probe);
    }
    builder_finish(probe.builder, join->step, "mark the rows that match");
    if (join->aside) join_table_index(lowering, join->aside->step, join->aside->table, false, true);
}

// The matches, then the built side's rows that had none.
static struct merged_rows *merge_with_unmatched(struct lowering *lowering,
                                                const struct join *join) {
    const struct step *step = join->step;
    struct probe probe = probe_open(lowering, join);
    if (join->keeps_probe)
        enter_matches_or_nulls(&probe);
    else
        enter_matches(&probe);
    probe.builder->estimated_rows = step->estimated_rows;
    struct pipeline_builder *rest = builder_over_marks(lowering, join, false);
    for (int i = 0; i < step->outputs.count; i++) {
        column_id column = step->outputs.ids[i];
        if (!builder_binding(rest, column))
            builder_bind(rest, column,
                         lazy_of(rest, value_null(rest, lowering->plan->columns[column].type)));
    }
    struct merge_source sources[] = {{probe.builder, step->outputs}, {rest, step->outputs}};
    return merge_builders(lowering, step, sources, COUNT_OF(sources), false);
}

static struct join *join_open(struct lowering *lowering, const struct step *step,
                              struct runtime_filter *runtime_filters) {
    struct join *join = ARENA_NEW(lowering->arena, struct join, 1);
    bool keeps_left = step->join != JOIN_INNER && step->join != JOIN_SEMI,
         keeps_right = step->join == JOIN_FULL;
    join->step = step;
    join->keeps_probe = step->builds_left ? keeps_right : keeps_left;
    join->keeps_built = step->builds_left ? keeps_left : keeps_right;
    // A runtime filter from above may drop a side's rows only if that leaves no other row to be
    // filled with nulls.
    struct runtime_filter *for_left = keeps_right ? NULL : runtime_filters,
                          *for_right = step->join == JOIN_INNER ? runtime_filters : NULL;
    struct join_table *table = join->table = join_table_build(
        lowering, step, step->builds_left ? for_left : for_right, !join->keeps_probe);
    join->probe_runtime_filters = step->builds_left ? for_right : for_left;
    if (table->runtime_filter && !join->keeps_probe &&
        table->runtime_filter->selectivity < PUSHED_SELECTIVITY &&
        lowering->plan->options.optimise) {
        table->runtime_filter->next = join->probe_runtime_filters;
        join->probe_runtime_filters = table->runtime_filter;
    }
    if (!join->keeps_built && !(step->builds_left && step->join == JOIN_SEMI)) return join;

    join->marks_slots = !step->condition && !table->is_unique;
    join->marks = buffer_add(
        lowering,
        (struct buffer_plan){step_label(lowering, step, "marks of matches"), "join", step,
                             join->marks_slots ? table->keys->slots : table->relation->capacity, 1,
                             .is_zeroed = true});
    if (step->join == JOIN_SEMI || step->join == JOIN_ANTI)
        mark_matches(lowering, join);
    else
        join->merged = merge_with_unmatched(lowering, join);
    return join;
}

struct pipeline_builder *lower_join(struct lowering *lowering, const struct step *step,
                                    struct pipeline_request request) {
    if (!lowering->built[step->number])
        lowering->built[step->number] = join_open(lowering, step, request.runtime_filters);
    const struct join *join = lowering->built[step->number];
    if (join->merged) return builder_over_merged(lowering, join->merged, step->outputs);
    if (join->marks) return builder_over_marks(lowering, join, step->join == JOIN_SEMI);

    struct probe probe = probe_open(lowering, join);
    if (step->join == JOIN_INNER)
        enter_matches(&probe);
    else if (step->join == JOIN_LEFT)
        enter_matches_or_nulls(&probe);
    else if (step->join == JOIN_ANTI)
        builder_filter(probe.builder, ir_not(probe.builder->ir, has_match(&probe)));
    else if (join->table->keys)
        builder_filter(probe.builder, has_match(&probe));
    return probe.builder;
}
