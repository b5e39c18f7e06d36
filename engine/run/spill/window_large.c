// A part of a large partition is a window over some pieces, and over those around them that its
// frames reach. Where a frame has no bound, each piece further off is there too, as one row that
// holds the states of its aggregates: its summary. The ranks come with the pieces.
//
//   sum(x) over (order by t),       pieces     0  1  2  3  4  5  6  7  8
//   lag(x) over (order by t)        one part   s  s  s  ------------  s  s   (keeps 4 to 6)
#include "engine/plan/bind/coerce.h"
#include "engine/plan/bind/functions/call.h"
#include "engine/plan/distribute/partial.h"
#include "engine/run/spill/partitioner.h"
#include "engine/run/spill/window.h"

#define REAL type_of(TYPE_FLOAT64)
#define WHOLE type_of(TYPE_INT64)

enum { PIECES_FOR_A_PART = 8, PIECES_FOR_A_GROUPING = 24, FEWEST_PARTS = 4 };

struct large_window {
    struct spill *spill;
    struct planner *planner;
    const struct job *job;
    const struct step *step;
    struct pieces pieces;
    column_id size; // of the partition
    // What each part runs, from the bottom up. `states` is for the rows that are no summaries.
    struct step *states, *window, *answers;
    // What is worked out for each piece. A summary's columns go by the numbers of those that they
    // stand for.
    struct step *summary, *extents, *skips;
    struct columns summarised;
    struct parts parts;
};

// The pieces of one large partition.
struct partition {
    int first, end;
    struct step *summaries;      // a scan, or NULL if no frame needs them
    const struct array *extents; // for each reach: the least and greatest key, then edge
    const struct array *skips;   // for each lead that skips rows: see add_skipping_reach
};

static bool is_unbounded(const struct frame *frame) {
    return frame->start.edge == EDGE_UNBOUNDED_PRECEDING ||
           frame->end.edge == EDGE_UNBOUNDED_FOLLOWING;
}

// Pieces and their rows keep their order, so `first` needs none of its own. Windows cannot weigh
// the higher moments.
static bool can_summarise(struct aggregate call) {
    call.order_count = 1;
    return call.power <= 1 && aggregate_can_split(&call);
}

static bool can_divide(const struct aggregate *call) {
    return aggregate_traits(call->function)->ignores_frame || !is_unbounded(&call->frame) ||
           can_summarise(*call);
}

static void add_extremes(struct large_window *large, struct step *grouping,
                         const struct expr *value) {
    for (enum aggregate_function extreme = AGGREGATE_MIN; extreme <= AGGREGATE_MAX; extreme++)
        algebra_add_aggregate(large->planner, grouping, "extent", value->type,
                              (struct aggregate){.function = extreme, .argument = value});
}

// Notes that each row sees those whose `key` lies between its own and its `edge`.
static void add_reach(struct large_window *large, const struct expr *key, const struct expr *edge) {
    add_extremes(large, large->extents, key);
    add_extremes(large, large->extents, edge);
}

static void add_counted_reach(struct large_window *large, column_id ranking, enum function way,
                              const struct expr *offset) {
    struct planner *planner = large->planner;
    const struct expr *key = term_column(planner, ranking);
    add_reach(large, key,
              TERM_CALL(planner, way, REAL, coerce_to(planner, key, TYPE_FLOAT64),
                        coerce_to(planner, offset, TYPE_FLOAT64)));
}

// For a lead that counts only the rows that pass its filter: how many of those a piece has, and its
// least and greatest offset.
static void add_skipping_reach(struct large_window *large, const struct aggregate *lead) {
    algebra_add_aggregate(large->planner, large->skips, "rows", WHOLE,
                          (struct aggregate){.function = AGGREGATE_COUNT, .filter = lead->filter});
    add_extremes(large, large->skips, lead->second);
}

static void summarise_as(struct large_window *large, column_id column, struct aggregate call) {
    struct planner *planner = large->planner;
    algebra_add_aggregate(planner, large->summary, "state", planner->plan->columns[column].type,
                          call);
    ARENA_PUSH(planner->arena, large->summarised.ids, large->summarised.count) = column;
}

// A summary is sorted and framed like any row, so it needs these values too.
static void summarise_least(struct large_window *large, const struct expr *value) {
    if (value && value->kind == EXPR_COLUMN && !columns_have(large->summarised, value->column))
        summarise_as(large, value->column,
                     (struct aggregate){.function = AGGREGATE_MIN, .argument = value});
}

// The rows are in order already. One key is enough to tell peers, in the direction of the first.
static void order_by_peers(struct large_window *large) {
    struct planner *planner = large->planner;
    const struct step *step = large->step;
    if (large->window->order_count) return;
    struct sort_order order = {0};
    if (step->order_count > step->partition_count) order = step->orders[step->partition_count];
    order.expr = term_column(planner, large->pieces.dense_rank);
    summarise_least(large, order.expr);
    if (order.descending) order.expr = TERM_CALL(planner, FUNCTION_NEGATE, WHOLE, order.expr);
    ARENA_PUSH(planner->arena, large->window->orders, large->window->order_count) = order;
}

static void add_bound(struct large_window *large, const struct frame *frame,
                      struct frame_bound bound) {
    summarise_least(large, bound.offset);
    if (bound.offset && frame->unit == FRAME_RANGE)
        add_reach(large, frame->key, bound.offset);
    else if (bound.offset)
        add_counted_reach(
            large, frame->unit == FRAME_ROWS ? large->pieces.row_number : large->pieces.dense_rank,
            bound.edge == EDGE_PRECEDING ? FUNCTION_SUBTRACT : FUNCTION_ADD, bound.offset);
}

static const struct expr *state_of_row(struct planner *planner, const struct aggregate *state) {
    const struct type *type = planner->plan->columns[state->column].type;
    const struct expr *value = state->argument ?: term_integer(planner, TYPE_INT64, 1);
    value = partial_where(planner, value, state->filter);
    if (state->function == AGGREGATE_VAR_SAMP) return term_null(planner, type);
    if (state->function == AGGREGATE_COUNT) value = term_is_not_null(planner, value);
    if (state->function == AGGREGATE_COMOMENT)
        value = TERM_CALL(planner, FUNCTION_MULTIPLY, REAL, term_real(planner, 0),
                          TERM_CALL(planner, FUNCTION_MULTIPLY, REAL,
                                    TERM_CALL(planner, FUNCTION_SUBTRACT, REAL, value, value),
                                    state->second));
    return coerce_cast(planner, value, type, false);
}

static const struct expr *over_states(struct large_window *large, struct aggregate call) {
    struct planner *planner = large->planner;
    struct aggregate_stages stages = {planner, algebra_aggregate(planner, NULL),
                                      .combining = algebra_aggregate(planner, NULL)};
    struct frame frame = call.frame;
    call.frame = (struct frame){0};
    const struct expr *answer = aggregate_split(&stages, &call);
    for (int i = 0; i < stages.partial->aggregate_count; i++) {
        const struct aggregate *state = &stages.partial->aggregates[i];
        summarise_as(large, state->column, *state);
        algebra_define_as(planner, large->states, state->column, state_of_row(planner, state));
    }
    for (int i = 0; i < stages.combining->aggregate_count; i++) {
        stages.combining->aggregates[i].frame = frame;
        ARENA_PUSH(planner->arena, large->window->aggregates, large->window->aggregate_count) =
            stages.combining->aggregates[i];
    }
    return answer;
}

static const struct expr *over_rows(struct large_window *large, struct aggregate call) {
    struct field field = large->planner->plan->columns[call.column];
    return term_column(large->planner, algebra_add_aggregate(large->planner, large->window,
                                                             field.name, field.type, call));
}

static const struct expr *over_frame(struct large_window *large, struct aggregate call) {
    const struct frame *frame = &call.frame;
    bool sees_peers = frame->unit != FRAME_ROWS || frame->exclusion > EXCLUDE_CURRENT_ROW;
    if (sees_peers) order_by_peers(large);
    summarise_least(large, frame->key);
    add_bound(large, frame, frame->start);
    add_bound(large, frame, frame->end);
    bool is_of_peers = frame->unit != FRAME_ROWS && !frame->start.offset && !frame->end.offset;
    if ((is_unbounded(frame) || is_of_peers) && can_summarise(call))
        return over_states(large, call);
    const struct expr *peers = term_column(large->planner, large->pieces.dense_rank);
    if (frame->unit != FRAME_ROWS) add_reach(large, peers, peers);
    return over_rows(large, call);
}

#define OF_WHOLES(function, ...) TERM_CALL(planner, FUNCTION_##function, WHOLE, __VA_ARGS__)

// The first buckets have one row more than the others. With fewer rows than buckets, the second
// division is by zero, which gives null.
static const struct expr *bucket_of(struct large_window *large, const struct expr *count) {
    struct planner *planner = large->planner;
    const struct expr *one = term_integer(planner, TYPE_INT64, 1),
                      *size = term_column(planner, large->size);
    count = bind_required(planner, count, TERM_TEST(planner, FUNCTION_GREATER_EQUAL, count, one),
                          count, "ntile takes a count of 1 or more.");
    const struct expr *at =
                          OF_WHOLES(SUBTRACT, term_column(planner, large->pieces.row_number), one),
                      *small = OF_WHOLES(INTEGER_DIVIDE, size, count),
                      *beyond = OF_WHOLES(SUBTRACT, at, OF_WHOLES(MODULO, size, count));
    return OF_WHOLES(ADD, one,
                     OF_WHOLES(GREATEST, OF_WHOLES(INTEGER_DIVIDE, at, OF_WHOLES(ADD, small, one)),
                               OF_WHOLES(INTEGER_DIVIDE, beyond, small)));
}

// A large partition has at least two rows.
static const struct expr *share_of(struct large_window *large, const struct expr *rows,
                                   int left_out) {
    struct planner *planner = large->planner;
    const struct expr *sides[] = {rows, term_column(planner, large->size)};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        sides[i] = coerce_to(
            planner, OF_WHOLES(SUBTRACT, sides[i], term_integer(planner, TYPE_INT64, left_out)),
            TYPE_FLOAT64);
    return TERM_CALL(planner, FUNCTION_DIVIDE, REAL, sides[0], sides[1]);
}

static const struct expr *answer_of(struct large_window *large, struct aggregate call) {
    struct planner *planner = large->planner;
    const struct pieces *pieces = &large->pieces;
    switch (call.function) {
    case AGGREGATE_ROW_NUMBER: return term_column(planner, pieces->row_number);
    case AGGREGATE_RANK: return term_column(planner, pieces->rank);
    case AGGREGATE_DENSE_RANK: return term_column(planner, pieces->dense_rank);
    case AGGREGATE_PERCENT_RANK: return share_of(large, term_column(planner, pieces->rank), 1);
    case AGGREGATE_NTILE: return bucket_of(large, call.argument);
    case AGGREGATE_CUME_DIST:
        call.column = large->size;
        call.function = AGGREGATE_COUNT;
        call.frame.end.edge = EDGE_CURRENT_ROW;
        return share_of(large, over_frame(large, call), 0);
    case AGGREGATE_LEAD:
        if (call.filter)
            add_skipping_reach(large, &call);
        else
            add_counted_reach(large, pieces->row_number, FUNCTION_ADD, call.second);
        return over_rows(large, call);
    default: return over_frame(large, call);
    }
}

static struct columns aggregate_columns(struct planner *planner, const struct step *grouping) {
    struct columns columns = {0};
    for (int i = 0; i < grouping->aggregate_count; i++)
        ARENA_PUSH(planner->arena, columns.ids, columns.count) = grouping->aggregates[i].column;
    return columns;
}

// The partition's rows before that piece, or before its end.
static int64_t rows_before(const struct large_window *large, const struct partition *partition,
                           int piece) {
    const struct pieces *pieces = &large->pieces;
    return (piece < pieces->count ? pieces->items[piece].first : pieces->scan->limit) -
           pieces->items[partition->first].first;
}

static const struct expr *is_before(const struct large_window *large,
                                    const struct partition *partition, int piece) {
    return TERM_TEST(
        large->planner, FUNCTION_LESS_EQUAL, term_column(large->planner, large->pieces.row_number),
        term_integer(large->planner, TYPE_INT64, rows_before(large, partition, piece)));
}

// Steps that give the grouping's row for each piece, in order.
static struct parts each_piece(struct large_window *large, const struct partition *partition,
                               const struct step *grouping) {
    struct planner *planner = large->planner;
    struct parts parts = {.passes = 1};
    for (int first = partition->first; first < partition->end; first += PIECES_FOR_A_GROUPING) {
        int end = LESSER(first + PIECES_FOR_A_GROUPING, partition->end);
        struct exprs cases = {0};
        for (int i = first; i < end; i++) {
            EXPRS_PUSH(planner, &cases, is_before(large, partition, i + 1));
            EXPRS_PUSH(planner, &cases, term_integer(planner, TYPE_INT64, i));
        }
        EXPRS_PUSH(planner, &cases, term_null(planner, WHOLE));
        struct step *groups = step_over(large->spill, grouping,
                                        pieces_slice(large->spill, &large->pieces, first, end));
        groups->estimated_rows = end - first;
        column_id piece =
            algebra_define(planner, groups, "piece",
                           term_call(planner, FUNCTION_CASE, 0, WHOLE, cases.count, cases.items));
        parts_add(large->spill, &parts,
                  algebra_sort(planner, groups,
                               &(struct sort_order){.expr = term_column(planner, piece)}, 1));
    }
    return parts;
}

// Rounding keeps the order, and only widens what is reached. It is NaN for null.
static f64 real_at(const struct array *values, int row) {
    if (array_is_null(values, row)) return NAN;
    if (!storage_is_float(values->storage))
        return (f64)storage_load(values->storage, values->values, row);
    return isnan(array_float_at(values, row)) ? INFINITY : array_float_at(values, row);
}

static f64 extent_at(const struct partition *partition, int column, int piece) {
    return real_at(&partition->extents[column], piece - partition->first);
}

struct piece_span {
    int first, end;
};

static bool is_reached(const struct large_window *large, const struct partition *partition,
                       struct piece_span own, int piece) {
    for (int reach = 0; reach < large->extents->aggregate_count; reach += 4) {
        f64 low = NAN, high = NAN;
        for (int i = own.first; i < own.end; i++) {
            for (int column = reach; column < reach + 4; column += 2) {
                low = fmin(low, extent_at(partition, column, i));
                high = fmax(high, extent_at(partition, column + 1, i));
            }
        }
        if (extent_at(partition, reach, piece) <= high &&
            extent_at(partition, reach + 1, piece) >= low)
            return true;
    }
    return false;
}

// The pieces up to where every lead that skips rows has found enough, before and after `own`.
static struct piece_span with_skipped(const struct large_window *large,
                                      const struct partition *partition, struct piece_span own) {
    struct piece_span seen = own;
    for (int lead = 0; lead < large->skips->aggregate_count; lead += 3) {
        const struct array *rows = &partition->skips[lead], *least = rows + 1, *greatest = rows + 2;
        f64 before = 0, after = 0;
        for (int i = own.first; i < own.end; i++) {
            before = fmax(before, -real_at(least, i - partition->first));
            after = fmax(after, real_at(greatest, i - partition->first));
        }
        for (int i = own.first - 1; before > 0 && i >= partition->first; i--) {
            f64 found = real_at(rows, i - partition->first);
            if (found > 0) before -= found, seen.first = LESSER(seen.first, i);
        }
        for (int i = own.end; after > 0 && i < partition->end; i++) {
            f64 found = real_at(rows, i - partition->first);
            if (found > 0) after -= found, seen.end = GREATER(seen.end, i + 1);
        }
    }
    return seen;
}

// The summaries of these pieces, before or after `rows`.
static struct step *with_summaries(struct large_window *large, const struct partition *partition,
                                   struct step *rows, struct piece_span span, bool come_first) {
    struct planner *planner = large->planner;
    if (!partition->summaries || span.first == span.end) return rows;
    struct step *padded =
        algebra_project(planner, step_slice(large->spill, partition->summaries,
                                            span.first - partition->first, span.end - span.first));
    struct columns all = large->states->outputs;
    for (int i = 0; i < all.count; i++)
        if (!columns_have(large->summarised, all.ids[i]))
            algebra_define_as(planner, padded, all.ids[i],
                              term_null(planner, planner->plan->columns[all.ids[i]].type));
    struct step *both = algebra_step(planner, STEP_UNION, come_first ? padded : rows);
    both->other = come_first ? rows : padded;
    both->outputs = all;
    both->sources = both->other_sources = all.ids;
    both->estimated_rows = rows->estimated_rows + span.end - span.first;
    return both;
}

// False if it would be little smaller than the whole.
static bool add_part(struct large_window *large, const struct partition *partition,
                     struct piece_span own) {
    struct spill *spill = large->spill;
    struct planner *planner = large->planner;
    struct piece_span seen = with_skipped(large, partition, own);
    while (seen.first > partition->first && is_reached(large, partition, own, seen.first - 1))
        seen.first--;
    while (seen.end < partition->end && is_reached(large, partition, own, seen.end)) seen.end++;
    struct step *rows = pieces_slice(spill, &large->pieces, seen.first, seen.end);
    int summary_count = partition->end - partition->first - (seen.end - seen.first);
    if (rows->limit + (partition->summaries ? summary_count : 0) >
        large->pieces.scan->limit / 8 * 7)
        return false;
    rows = step_over(spill, large->states, rows);
    rows->estimated_rows = rows->input->estimated_rows;
    rows = with_summaries(large, partition, rows, (struct piece_span){partition->first, seen.first},
                          true);
    rows = with_summaries(large, partition, rows, (struct piece_span){seen.end, partition->end},
                          false);

    rows = algebra_filter(
        planner, step_over(spill, large->window, rows),
        TERM_TEST(planner, FUNCTION_AND,
                  TERM_TEST(planner, FUNCTION_NOT, is_before(large, partition, own.first)),
                  is_before(large, partition, own.end)));
    rows = algebra_project(planner, rows);
    algebra_define_as(
        planner, rows, large->size,
        term_integer(planner, TYPE_INT64, rows_before(large, partition, partition->end)));
    parts_add(spill, &large->parts, step_over(spill, large->answers, rows));
    return true;
}

static const struct array *collect_by_piece(struct large_window *large, const struct job *job,
                                            const struct partition *partition,
                                            const struct step *grouping) {
    if (!grouping->aggregate_count) return NULL;
    return parts_collect(large->spill, job, each_piece(large, partition, grouping),
                         aggregate_columns(large->planner, grouping));
}

static bool add_partition(struct large_window *large, struct partition partition) {
    struct spill *spill = large->spill;
    const struct job fresh = {.passes = 1, .depth = large->job->depth};
    if (large->states->definition_count) {
        partition.summaries =
            spill_parts(spill, &fresh, each_piece(large, &partition, large->summary),
                        aggregate_columns(large->planner, large->summary), true);
        partition.summaries->outputs = large->summarised;
    }
    partition.extents = collect_by_piece(large, &fresh, &partition, large->extents);
    partition.skips = collect_by_piece(large, &fresh, &partition, large->skips);
    for (int first = partition.first; first < partition.end; first += PIECES_FOR_A_PART)
        if (!add_part(large, &partition,
                      (struct piece_span){first, LESSER(first + PIECES_FOR_A_PART, partition.end)}))
            return false;
    return true;
}

// Takes the pieces from `first` on that are of one large partition, or a part's worth of others.
static bool add_next(struct large_window *large, int *first) {
    const struct window_piece *items = large->pieces.items;
    bool is_large = items[*first].is_of_large;
    int start = *first, end = start + 1;
    while (end < large->pieces.count && items[end].is_of_large == is_large &&
           (is_large ? !items[end].starts_partition : end - start < PIECES_FOR_A_PART))
        end++;
    *first = end;
    if (is_large) return add_partition(large, (struct partition){start, .end = end});
    struct step *part = step_over(large->spill, large->step,
                                  pieces_slice(large->spill, &large->pieces, start, end));
    part->estimated_rows = part->input->estimated_rows;
    parts_add(large->spill, &large->parts, part);
    return part->input->limit < large->pieces.scan->limit;
}

struct parts divide_large_window(struct spill *spill, const struct job *job, struct step *step,
                                 int count) {
    struct planner *planner = &spill->planner;
    for (int i = 0; i < step->aggregate_count; i++)
        if (!can_divide(&step->aggregates[i])) return (struct parts){0};
    struct large_window large = {
        spill,
        planner,
        job,
        step,
        pieces_write(spill, job, step, GREATER(2 * count, FEWEST_PARTS) * PIECES_FOR_A_PART),
        planner_column(planner, "size", WHOLE),
        algebra_project(planner, NULL),
        algebra_step(planner, STEP_WINDOW, NULL),
        algebra_project(planner, NULL),
        algebra_aggregate(planner, NULL),
        algebra_aggregate(planner, NULL),
        algebra_aggregate(planner, NULL),
        .parts.passes = 1 / job->passes};
    for (int i = 0; i < step->aggregate_count; i++)
        algebra_define_as(planner, large.answers, step->aggregates[i].column,
                          answer_of(&large, step->aggregates[i]));
    struct columns *all = &large.states->outputs;
    *all = algebra_clone(planner, large.pieces.scan)->outputs;
    for (int i = 0; i < large.states->definition_count; i++)
        ARENA_PUSH(planner->arena, all->ids, all->count) = large.states->definitions[i].column;
    for (int first = 0; first < large.pieces.count;)
        if (!add_next(&large, &first)) return (struct parts){0};
    return large.parts;
}
