#include "engine/plan/distribute/shards.h"

#include "engine/plan/distribute/keys.h"

// With more groups on one shard, no single server is asked to merge them all.
enum { MOST_GATHERED_GROUPS = 1 << 18, FEWEST_SHARED_GROUPS = 1 << 12 };

// How much of the order of a step's rows shows in the result.
enum order_need { ORDER_UNSEEN, ORDER_OF_TIES, ORDER_SEEN };

// A step's rows, and where they are.
struct placed_step {
    struct step *step;
    struct columns columns;
    enum placement {
        PLACED_COPIED,  // every server can work them all out
        PLACED_MERGED,  // one server has them all
        PLACED_SHARDED, // each shard has some, and end to end those are the rows
    } placement;
    // Sharded rows that agree in one of these lists of keys are on the shard of those keys' bucket.
    struct exprs bucket_keys[2];
    bool has_order;
    f64 rows;
};

struct placer {
    struct planner *planner;
    int shard_count;
    struct exchanges exchanges;
};

static struct placed_step send(struct placer *placer, struct placed_step from,
                               enum destination destination, struct exprs keys) {
    struct planner *planner = placer->planner;
    struct step *scan = algebra_step(planner, STEP_SCAN, NULL);
    scan->outputs = from.columns;
    scan->number = placer->exchanges.count;
    struct exchange exchange = {{.scan = scan},
                                destination,
                                from.placement == PLACED_SHARDED,
                                from.step,
                                .columns = algebra_clone(planner, scan)->outputs};
    if (destination == TO_BUCKETS) {
        exchange.source = algebra_project(planner, from.step);
        ARENA_PUSH(planner->arena, exchange.columns.ids, exchange.columns.count) =
            algebra_define(planner, exchange.source, "bucket", keys_bucket(planner, keys));
    }
    ARENA_PUSH(planner->arena, placer->exchanges.items, placer->exchanges.count) =
        arena_copy(planner->arena, &exchange, sizeof exchange);
    static const enum placement placements[] = {
        [TO_ONE] = PLACED_MERGED, [TO_ALL] = PLACED_COPIED, [TO_BUCKETS] = PLACED_SHARDED};
    return (struct placed_step){scan,
                                from.columns,
                                placements[destination],
                                {keys},
                                from.has_order && destination != TO_BUCKETS,
                                from.rows};
}

static struct placed_step gather(struct placer *placer, struct placed_step from) {
    return from.placement == PLACED_SHARDED ? send(placer, from, TO_ONE, (struct exprs){0}) : from;
}

static int place_among(struct exprs keys, const struct expr *key) {
    int place = keys.count - 1;
    while (place >= 0 && keys.items[place] != key) place--;
    return place;
}

// If the rows are in buckets by some of `keys`: those among `others` that have the same places.
static struct exprs bucketed_by(struct planner *planner, const struct placed_step *rows,
                                struct exprs keys, struct exprs others) {
    for (size_t i = 0; i < COUNT_OF(rows->bucket_keys); i++) {
        struct exprs found = {0}, own = rows->bucket_keys[i];
        for (int place;
             found.count < own.count && (place = place_among(keys, own.items[found.count])) >= 0;)
            EXPRS_PUSH(planner, &found, others.items[place]);
        if (found.count && found.count == own.count) return found;
    }
    return (struct exprs){0};
}

static bool is_bucketed_by_all(const struct placed_step *rows, struct exprs keys) {
    for (size_t i = 0; keys.count && i < COUNT_OF(rows->bucket_keys); i++)
        if (rows->bucket_keys[i].count == keys.count &&
            !memcmp(rows->bucket_keys[i].items, keys.items,
                    sizeof *keys.items * (size_t)keys.count))
            return true;
    return false;
}

// Brings together the rows that agree in the keys.
static struct placed_step by_keys(struct placer *placer, struct placed_step rows,
                                  struct exprs keys) {
    if (rows.placement != PLACED_SHARDED || bucketed_by(placer->planner, &rows, keys, keys).count)
        return rows;
    return keys.count && !keys_are_volatile(keys) ? send(placer, rows, TO_BUCKETS, keys)
                                                  : gather(placer, rows);
}

// The step, where its input is.
static struct placed_step over(struct placer *placer, const struct step *step,
                               struct placed_step input) {
    struct step *copy = algebra_clone(placer->planner, step);
    copy->input = input.step;
    input.step = copy;
    input.columns = step->outputs;
    input.rows = step->estimated_rows;
    return input;
}

// The same for a step that makes its own columns: `made` hold what `read` did in its input.
static struct placed_step over_renaming(struct placer *placer, const struct step *step,
                                        struct placed_step input, struct exprs read,
                                        struct exprs made) {
    struct placed_step placed = over(placer, step, input);
    placed.bucket_keys[0] = bucketed_by(placer->planner, &input, read, made);
    placed.bucket_keys[1] = (struct exprs){0};
    return placed;
}

static struct exprs terms_of(struct planner *planner, const column_id *columns, int count) {
    struct exprs terms = {0};
    for (int i = 0; i < count; i++) EXPRS_PUSH(planner, &terms, term_column(planner, columns[i]));
    return terms;
}

static struct placed_step grouping_over(struct placer *placer, struct step *step,
                                        struct placed_step input) {
    struct planner *planner = placer->planner;
    struct exprs made = {0};
    for (int i = 0; i < step->definition_count; i++)
        EXPRS_PUSH(planner, &made, term_column(planner, step->definitions[i].column));
    struct placed_step groups =
        over_renaming(placer, step, input, keys_of(planner, step, true), made);
    groups.has_order = step->kind == STEP_HISTOGRAM;
    return groups;
}

// Runs the step's partial phase on each shard, and merges on one server or, by keys, on them all.
static struct placed_step in_phases(struct placer *placer, struct step *step,
                                    struct placed_step input) {
    struct planner *planner = placer->planner;
    struct phases phases = partial_split(planner, step);
    struct placed_step partial = over(placer, phases.partial, input), merged;
    partial.columns = phases.columns;
    if (step->kind == STEP_AGGREGATE && step->definition_count &&
        GREATER(step->estimated_rows, partial.rows) > MOST_GATHERED_GROUPS) {
        merged =
            grouping_over(placer, phases.merge,
                          send(placer, partial, TO_BUCKETS, keys_of(planner, phases.merge, true)));
    } else {
        merged = over(placer, phases.merge, gather(placer, partial));
        merged.has_order = step->kind != STEP_AGGREGATE;
        placer->exchanges.items[placer->exchanges.count - 1]->phases =
            arena_copy(planner->arena, &phases, sizeof phases);
    }
    if (phases.finish != phases.merge) merged = over(placer, phases.finish, merged);
    merged.columns = step->outputs;
    merged.rows = step->estimated_rows;
    return merged;
}

// Whether it has many distinct values, all of one argument, in too few groups to share them out.
static bool has_many_values(const struct step *step) {
    const struct aggregate *first = NULL;
    for (const struct aggregate *call = step->aggregates;
         call < step->aggregates + step->aggregate_count; call++) {
        if (!call->distinct) continue;
        first = first ?: call;
        if (call->argument != first->argument || call->second || call->filter != first->filter)
            return false;
    }
    return !partial_shrinks(step) && step->estimated_rows < FEWEST_SHARED_GROUPS &&
           step->input->estimated_rows > MOST_GATHERED_GROUPS;
}

static struct placed_step place_grouping(struct placer *placer, struct step *step,
                                         struct placed_step input);

// Groups by the values too, which then share the rows out, and aggregates those groups.
static struct placed_step by_values(struct placer *placer, struct step *step,
                                    struct placed_step input) {
    struct phases phases = partial_split(placer->planner, step);
    for (int i = 0; i < phases.merge->aggregate_count; i++)
        phases.merge->aggregates[i].distinct = false;
    phases.partial->outputs = phases.columns;
    struct column_set made = step_made(placer->planner, phases.merge);
    phases.merge->outputs = (struct columns){made.count, (column_id *)made.ids};
    phases.finish->outputs = step->outputs;
    phases.finish->estimated_rows = step->estimated_rows;
    return over(
        placer, phases.finish,
        place_grouping(placer, phases.merge, place_grouping(placer, phases.partial, input)));
}

static struct placed_step place_grouping(struct placer *placer, struct step *step,
                                         struct placed_step input) {
    struct exprs keys = keys_of(placer->planner, step, true);
    bool is_scattered = input.placement == PLACED_SHARDED &&
                        !bucketed_by(placer->planner, &input, keys, keys).count;
    if (is_scattered && partial_is_possible(step))
        return (has_many_values(step) ? by_values : in_phases)(placer, step, input);
    return grouping_over(placer, step, by_keys(placer, input, keys));
}

static struct placed_step place_sort_or_limit(struct placer *placer, struct step *step,
                                              struct placed_step input) {
    if (input.placement == PLACED_SHARDED && partial_is_possible(step))
        return in_phases(placer, step, input);
    struct placed_step placed = over(placer, step, gather(placer, input));
    // Each server would pick other rows.
    if (step->kind == STEP_LIMIT && !input.has_order) placed.placement = PLACED_MERGED;
    placed.has_order = true;
    return placed;
}

static struct placed_step joined(struct placer *placer, const struct step *join,
                                 struct placed_step left, struct placed_step right) {
    struct placed_step pairs = over(placer, join, left);
    pairs.step->other = right.step;
    pairs.placement = GREATER(left.placement, right.placement);
    pairs.has_order = false;
    if (join->join == JOIN_FULL) pairs.bucket_keys[0] = pairs.bucket_keys[1] = (struct exprs){0};
    for (size_t i = 0, own = left.bucket_keys[0].count > 0;
         join->join == JOIN_INNER && own + i < COUNT_OF(pairs.bucket_keys); i++)
        if (right.bucket_keys[i].count) pairs.bucket_keys[own + i] = right.bucket_keys[i];
    return pairs;
}

// For a semi or anti join of copied rows with sharded ones. Each shard says which values of the
// left side have a match there, and one server keeps the rows that have those values, or the rest.
static struct placed_step join_by_matches(struct placer *placer, struct step *join,
                                          struct placed_step left, struct placed_step right) {
    struct planner *planner = placer->planner;
    struct placed_step matches = joined(placer, join, left, right);
    matches.step->join = JOIN_SEMI;
    struct step *values = algebra_aggregate(planner, matches.step);
    struct step *last = algebra_join(planner, join->join, NULL, NULL, NULL);
    struct column_set read = step_reads(planner, join);
    matches.columns = (struct columns){0};
    for (int i = 0; i < left.columns.count; i++) {
        if (!column_set_has(read, left.columns.ids[i])) continue;
        const struct expr *value = term_column(planner, left.columns.ids[i]);
        column_id column = algebra_define(planner, values, "value", value);
        ARENA_PUSH(planner->arena, matches.columns.ids, matches.columns.count) = column;
        ARENA_PUSH(planner->arena, last->keys, last->key_count) =
            (struct join_key){value, term_column(planner, column), true};
    }
    matches.step = last->key_count ? values : algebra_limit(planner, matches.step, 0, 1);
    last->outputs = join->outputs;
    last->estimated_rows = join->estimated_rows;
    return joined(placer, last, left, gather(placer, matches));
}

static f64 values_of(struct placed_step side) { return side.rows * (side.columns.count + 1); }

// One side is sharded. Either the other is on every server, or both go by their keys: whichever
// moves fewer values. Only a side whose rows without a match are dropped can be on every server.
static struct placed_step place_join(struct placer *placer, struct step *join,
                                     struct placed_step left, struct placed_step right) {
    struct planner *planner = placer->planner;
    if (left.placement != PLACED_SHARDED && right.placement != PLACED_SHARDED)
        return joined(placer, join, left, right);
    bool may_copy_left = join->join == JOIN_INNER && right.placement == PLACED_SHARDED,
         may_copy_right = join->join != JOIN_FULL && left.placement == PLACED_SHARDED;
    if ((may_copy_left && left.placement == PLACED_COPIED) ||
        (may_copy_right && right.placement == PLACED_COPIED))
        return joined(placer, join, left, right);
    if (left.placement == PLACED_COPIED && (join->join == JOIN_SEMI || join->join == JOIN_ANTI))
        return join_by_matches(placer, join, left, right);

    struct exprs lefts = keys_of(planner, join, true), rights = keys_of(planner, join, false);
    // If a side is in buckets by some of the keys, the other goes by the same.
    struct placed_step *settled = bucketed_by(planner, &left, lefts, lefts).count ? &left : &right;
    struct exprs own = settled == &left ? lefts : rights;
    if (bucketed_by(planner, settled, own, own).count)
        lefts = bucketed_by(planner, settled, own, lefts),
        rights = bucketed_by(planner, settled, own, rights);
    bool left_stays = is_bucketed_by_all(&left, lefts),
         right_stays = is_bucketed_by_all(&right, rights);
    f64 by_keys_cost =
        !lefts.count ? INFINITY
                     : (left_stays ? 0 : values_of(left)) + (right_stays ? 0 : values_of(right));
    f64 left_cost = may_copy_left ? values_of(left) * placer->shard_count : INFINITY,
        right_cost = may_copy_right ? values_of(right) * placer->shard_count : INFINITY;
    if (right_cost < by_keys_cost && right_cost <= left_cost)
        return joined(placer, join, left, send(placer, right, TO_ALL, (struct exprs){0}));
    if (left_cost < by_keys_cost)
        return joined(placer, join, send(placer, left, TO_ALL, (struct exprs){0}), right);
    if (!lefts.count) return joined(placer, join, gather(placer, left), gather(placer, right));
    if (!left_stays) left = send(placer, left, TO_BUCKETS, lefts);
    return joined(placer, join, left,
                  right_stays ? right : send(placer, right, TO_BUCKETS, rights));
}

// On each shard, the two sides' rows would come in another order, and copied ones too often.
static struct placed_step place_union(struct placer *placer, const struct step *step,
                                      struct placed_step first, struct placed_step second,
                                      enum order_need need) {
    if (first.placement != second.placement || need != ORDER_UNSEEN)
        first = gather(placer, first), second = gather(placer, second);
    struct placed_step both =
        over_renaming(placer, step, first, (struct exprs){0}, (struct exprs){0});
    both.step->other = second.step;
    both.placement = GREATER(first.placement, second.placement);
    both.has_order &= second.has_order;
    return both;
}

static struct placed_step place_scan(struct planner *planner, struct step *scan) {
    for (int i = 0; scan->is_shard && i < scan->outputs.count; i++)
        if (scan->sources[i] == scan->table->column_count)
            planner_fail(planner, STATUS_CANNOT_SPLIT, "A sharded table has no rowid.");
    return (struct placed_step){scan, scan->outputs,
                                scan->is_shard ? PLACED_SHARDED : PLACED_COPIED, .has_order = true,
                                .rows = scan->estimated_rows};
}

// Its readers may run in different stages, each of which would draw other random values.
static struct placed_step draw_once(struct placer *placer, struct placed_step rows) {
    return send(placer, rows, rows.placement == PLACED_SHARDED ? TO_ONE : TO_ALL,
                (struct exprs){0});
}

static struct placed_step place(struct placer *placer, struct step *step,
                                const struct placed_step *all, enum order_need need) {
    struct planner *planner = placer->planner;
    if (step->kind == STEP_SCAN) return place_scan(planner, step);
    struct placed_step input = all[step->input->number];
    switch (step->kind) {
    case STEP_SCAN:
    case STEP_FILTER:
    case STEP_PROJECT:
    case STEP_UNNEST: break;
    case STEP_AGGREGATE:
    case STEP_HISTOGRAM: return place_grouping(placer, step, input);
    case STEP_SORT:
    case STEP_LIMIT: return place_sort_or_limit(placer, step, input);
    case STEP_JOIN: return place_join(placer, step, input, all[step->other->number]);
    case STEP_UNION: return place_union(placer, step, input, all[step->other->number], need);
    case STEP_WINDOW:
        input = need == ORDER_SEEN && input.has_order
                    ? gather(placer, input)
                    : by_keys(placer, input, keys_of(planner, step, true));
        break;
    case STEP_SHARED:
        return over_renaming(placer, step, input,
                             terms_of(planner, step->sources, step->outputs.count),
                             terms_of(planner, step->outputs.ids, step->outputs.count));
    }
    return over(placer, step, input);
}

static enum order_need need_of_input(const struct step *step, enum order_need own) {
    if (step->kind == STEP_LIMIT) return ORDER_SEEN;
    if (step->kind == STEP_SORT)
        return own == ORDER_UNSEEN && step->limit == NO_LIMIT ? own : ORDER_OF_TIES;
    bool has_own_order = step->kind == STEP_WINDOW && step->order_count > step->partition_count;
    if (step_sees_order(step)) return has_own_order ? GREATER(own, ORDER_OF_TIES) : ORDER_SEEN;
    return step->kind == STEP_JOIN || step->kind == STEP_AGGREGATE || step->kind == STEP_HISTOGRAM
               ? ORDER_UNSEEN
               : own;
}

static enum order_need *find_needs(struct planner *planner, enum order_need of_outputs) {
    const struct plan *plan = planner->plan;
    enum order_need *needs = ARENA_NEW(planner->arena, enum order_need, plan->step_count);
    for (int i = 0; i < plan->output_count; i++) needs[plan->outputs[i].step->number] = of_outputs;
    for (int i = plan->step_count - 1; i >= 0; i--) {
        const struct step *step = plan->steps[i], *inputs[] = {step->input, step->other};
        for (size_t k = 0; k < COUNT_OF(inputs) && inputs[k]; k++)
            needs[inputs[k]->number] =
                GREATER(needs[inputs[k]->number], need_of_input(step, needs[i]));
    }
    return needs;
}

struct exchanges shards_place(struct planner *planner, int shard_count, bool keeps_window_order) {
    struct plan *plan = planner->plan;
    struct placer placer = {planner, .shard_count = shard_count};
    const enum order_need *needs =
        find_needs(planner, keeps_window_order ? ORDER_SEEN : ORDER_OF_TIES);
    struct placed_step *all = ARENA_NEW(planner->arena, struct placed_step, plan->step_count);
    bool *is_drawn = ARENA_NEW(planner->arena, bool, plan->step_count); // it or a step under it
    bool reads_shard = false;
    for (int i = 0; i < plan->step_count; i++) reads_shard |= plan->steps[i]->is_shard;
    for (int i = 0; i < plan->step_count; i++) {
        struct step *step = plan->steps[i];
        planner_poll(planner);
        planner->pointer = step->pointer;
        if (reads_shard && step->kind == STEP_SHARED && is_drawn[step->input->number]) {
            all[step->input->number] = draw_once(&placer, all[step->input->number]);
            is_drawn[step->input->number] = false;
        }
        all[i] = place(&placer, step, all, needs[i]);
        // Each server would work out other values.
        if (step_is_volatile(step)) all[i].placement = GREATER(all[i].placement, PLACED_MERGED);
        is_drawn[i] = step_is_volatile(step) || (step->input && is_drawn[step->input->number]) ||
                      (step->other && is_drawn[step->other->number]);
    }
    for (int i = 0; i < plan->output_count; i++)
        plan->outputs[i].step = gather(&placer, all[plan->outputs[i].step->number]).step;
    return placer.exchanges;
}
