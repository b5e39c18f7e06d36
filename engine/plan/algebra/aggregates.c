#include "engine/plan/algebra/aggregates.h"

#include "engine/plan/algebra/algebra.h"
#include "engine/plan/bind/coerce.h"

#include <assert.h>

#define REAL type_of(TYPE_FLOAT64)
#define WHOLE type_of(TYPE_INT64)

// Aggregates that the stages have, each with its place in its step.
struct staged {
    const struct step *step;
    int place;
};

// The place of this aggregate in the step, to which it is added unless it is there.
static int place_in(struct aggregate_stages *stages, struct step *step, struct aggregate wanted,
                    const struct type *type) {
    struct planner *planner = stages->planner;
    if (!stages->known) stages->known = ARENA_NEW(planner->arena, struct lookup, 1);
    struct candidates candidates = {stages->known, aggregate_hash(&wanted), 0};
    for (const struct staged *known; (known = lookup_next(&candidates));)
        if (known->step == step && aggregate_equal(&step->aggregates[known->place], &wanted))
            return known->place;
    struct staged added = {step, step->aggregate_count};
    algebra_add_aggregate(planner, step, aggregate_traits(wanted.function)->name, type, wanted);
    lookup_add(planner->arena, stages->known, candidates.hash,
               arena_copy(planner->arena, &added, sizeof added));
    if (step == stages->partial) {
        int count = added.place;
        ARENA_PUSH(planner->arena, stages->merged, count) = NULL;
    }
    return added.place;
}

// A state: its column in the rows of the parts, and its value for all of them together.
struct state {
    int place;
    const struct expr *part, *whole;
};

static struct state state_of(struct aggregate_stages *stages, struct aggregate call,
                             const struct type *type) {
    int place = place_in(stages, stages->partial, call, type);
    return (struct state){
        place, term_column(stages->planner, stages->partial->aggregates[place].column), NULL};
}

static struct state merged_as(struct aggregate_stages *stages, struct state state,
                              const struct expr *whole) {
    state.whole = stages->merged[state.place] =
        coerce_cast(stages->planner, whole, state.part->type, false);
    return state;
}

static const struct expr *combined(struct aggregate_stages *stages, struct aggregate call,
                                   const struct type *type) {
    if (stages->filter)
        call.filter = call.filter
                          ? TERM_TEST(stages->planner, FUNCTION_AND, stages->filter, call.filter)
                          : stages->filter;
    int place = place_in(stages, stages->combining, call, type);
    return term_column(stages->planner, stages->combining->aggregates[place].column);
}

static const struct expr *summed(struct aggregate_stages *stages, const struct aggregate *source,
                                 const struct expr *value) {
    return combined(
        stages,
        (struct aggregate){.function = AGGREGATE_SUM, .argument = value, .origin = source->origin},
        aggregate_sum_type(stages->planner->arena, value->type));
}

static const struct expr *of_reals(struct aggregate_stages *stages, const struct expr *a,
                                   enum function function, const struct expr *b) {
    struct planner *planner = stages->planner;
    return TERM_CALL(planner, function, REAL, coerce_to(planner, a, TYPE_FLOAT64),
                     coerce_to(planner, b, TYPE_FLOAT64));
}

static const struct expr *or_zero(struct planner *planner, const struct expr *number) {
    return TERM_CALL(planner, FUNCTION_COALESCE, number->type, number,
                     term_literal(planner, number->type, (struct literal){0}, NULL));
}

static const struct expr *only_if(struct planner *planner, const struct expr *condition,
                                  const struct expr *value) {
    return TERM_CALL(planner, FUNCTION_CASE, value->type, condition, value,
                     term_null(planner, value->type));
}

// A function of one value, over the rows that `source` takes.
static struct aggregate beside(struct planner *planner, const struct aggregate *source,
                               enum aggregate_function function, const struct expr *value) {
    struct exprs conditions = {0};
    if (source->filter) EXPRS_PUSH(planner, &conditions, source->filter);
    const struct expr *arguments[] = {source->argument, source->second};
    for (size_t i = 0; source->second && i < COUNT_OF(arguments); i++)
        if (arguments[i] != value)
            EXPRS_PUSH(planner, &conditions, term_is_not_null(planner, arguments[i]));
    return (struct aggregate){.function = function,
                              .argument = value,
                              .filter = term_connect(planner, FUNCTION_AND, conditions),
                              .origin = source->origin};
}

static struct state count_state(struct aggregate_stages *stages, const struct aggregate *source,
                                const struct expr *value) {
    struct state count =
        state_of(stages, beside(stages->planner, source, AGGREGATE_COUNT, value), WHOLE);
    return merged_as(stages, count, or_zero(stages->planner, summed(stages, source, count.part)));
}

static struct state sum_state(struct aggregate_stages *stages, const struct aggregate *source,
                              const struct expr *value) {
    struct state sum = state_of(stages, beside(stages->planner, source, AGGREGATE_SUM, value),
                                aggregate_sum_type(stages->planner->arena, value->type));
    return merged_as(stages, sum, summed(stages, source, sum.part));
}

// Of a function that also combines its own answers, as `min` does.
static struct state folded_state(struct aggregate_stages *stages, struct aggregate call) {
    struct state state = state_of(stages, call, call.argument->type);
    call.argument = state.part;
    call.filter = NULL;
    return merged_as(stages, state, combined(stages, call, call.argument->type));
}

static const struct expr *split_count(struct aggregate_stages *stages,
                                      const struct aggregate *aggregate) {
    return count_state(stages, aggregate, aggregate->argument).whole;
}

static const struct expr *split_sum(struct aggregate_stages *stages,
                                    const struct aggregate *aggregate) {
    return sum_state(stages, aggregate, aggregate->argument).whole;
}

static const struct expr *split_folded(struct aggregate_stages *stages,
                                       const struct aggregate *aggregate) {
    return folded_state(stages, *aggregate).whole;
}

// A mean of times is rounded to the nearest microsecond, and a half upward.
static const struct expr *mean_of_times(struct aggregate_stages *stages,
                                        const struct aggregate *aggregate) {
    struct planner *planner = stages->planner;
    const struct type *type = aggregate->argument->type, *wide = &wide_integer;
    const struct expr *ends[] = {term_literal(planner, type, (struct literal){0}, NULL),
                                 aggregate->argument};
    const struct expr *ticks =
        term_call(planner, FUNCTION_DATE_DIFF, PART_MICROSECOND, WHOLE, 2, ends);
    const struct expr *zero = term_integer(planner, TYPE_INT64, 0);
    const struct expr *count = count_state(stages, aggregate, ticks).whole;
    const struct expr *raised =
        TERM_CALL(planner, FUNCTION_ADD, wide, sum_state(stages, aggregate, ticks).whole,
                  TERM_CALL(planner, FUNCTION_INTEGER_DIVIDE, WHOLE, count,
                            term_integer(planner, TYPE_INT64, 2)));
    const struct expr *was_cut_up = TERM_TEST(
        planner, FUNCTION_LESS, TERM_CALL(planner, FUNCTION_MODULO, wide, raised, count), zero);
    const struct expr *mean =
        TERM_CALL(planner, FUNCTION_SUBTRACT, wide,
                  TERM_CALL(planner, FUNCTION_INTEGER_DIVIDE, wide, raised, count),
                  coerce_to(planner, was_cut_up, TYPE_INT64));
    // Whole days would follow a zone's clock, so all of it is given as microseconds.
    return TERM_CALL(planner, FUNCTION_ADD_INTERVAL, type, ends[0], zero, zero,
                     coerce_to(planner, mean, TYPE_INT64));
}

static const struct expr *split_average(struct aggregate_stages *stages,
                                        const struct aggregate *aggregate) {
    if (!type_is_number(aggregate->argument->type)) return mean_of_times(stages, aggregate);
    const struct expr *sum = split_sum(stages, aggregate);
    return of_reals(stages, sum, FUNCTION_DIVIDE, split_count(stages, aggregate));
}

// Each part gives its best row's value with that row's key.
static const struct expr *split_best(struct aggregate_stages *stages,
                                     const struct aggregate *aggregate) {
    const struct type *type = aggregate->argument->type;
    struct state key = folded_state(
        stages, beside(stages->planner, aggregate,
                       aggregate->function == AGGREGATE_ARG_MIN ? AGGREGATE_MIN : AGGREGATE_MAX,
                       aggregate->second));
    struct state value = state_of(stages, *aggregate, type);
    struct aggregate best = {.function = aggregate->function,
                             .argument = value.part,
                             .second = key.part,
                             .origin = aggregate->origin};
    return merged_as(stages, value, combined(stages, best, type)).whole;
}

// Likewise with all its keys. A part's count tells a null value from none.
static const struct expr *split_first(struct aggregate_stages *stages,
                                      const struct aggregate *aggregate) {
    struct planner *planner = stages->planner;
    struct aggregate partial = *aggregate, best = *aggregate;
    struct state states[MOST_AGGREGATE_ORDERS + 1];
    int count = aggregate->order_count;
    best.filter = TERM_TEST(planner, FUNCTION_GREATER, count_state(stages, aggregate, NULL).part,
                            term_integer(planner, TYPE_INT64, 0));
    for (int i = 0; i <= count; i++) {
        partial.argument = i < count ? aggregate->orders[i].expr : aggregate->argument;
        states[i] = state_of(stages, partial, partial.argument->type);
        if (i < count) best.orders[i].expr = states[i].part;
    }
    for (int i = 0; i <= count; i++) {
        best.argument = states[i].part;
        states[i] = merged_as(stages, states[i], combined(stages, best, best.argument->type));
    }
    return states[count].whole;
}

// Moments are merged about the mean of the whole group, so that no digits are lost: each is what
// the parts have about their own means, plus a moment of those means, weighted by the parts' rows.
struct moments {
    struct aggregate_stages *stages;
    const struct aggregate *source;
    struct state count;
};

static const struct expr *part_means(const struct moments *moments, const struct expr *value) {
    struct aggregate_stages *stages = moments->stages;
    struct state mean =
        state_of(stages, beside(stages->planner, moments->source, AGGREGATE_AVG, value), REAL);
    const struct expr *sum =
        summed(stages, moments->source,
               of_reals(stages, mean.part, FUNCTION_MULTIPLY, moments->count.part));
    return merged_as(stages, mean, of_reals(stages, sum, FUNCTION_DIVIDE, moments->count.whole))
        .part;
}

static const struct expr *across_parts(const struct moments *moments, const struct expr *x,
                                       int power, const struct expr *y) {
    struct aggregate moment = {
        .function = AGGREGATE_COMOMENT,
        .argument = x,
        .second = y,
        .third = coerce_to(moments->stages->planner, moments->count.part, TYPE_FLOAT64),
        .power = power,
        .origin = moments->source->origin};
    return combined(moments->stages, moment, REAL);
}

static const struct expr *split_variance(struct aggregate_stages *stages,
                                         const struct aggregate *aggregate) {
    struct planner *planner = stages->planner;
    struct moments moments = {stages, aggregate,
                              count_state(stages, aggregate, aggregate->argument)};
    const struct expr *one = term_integer(planner, TYPE_INT64, 1),
                      *means = part_means(&moments, aggregate->argument);
    struct state variance = state_of(stages, *aggregate, REAL);
    const struct expr *within =
        summed(stages, aggregate,
               of_reals(stages, variance.part, FUNCTION_MULTIPLY,
                        of_reals(stages, moments.count.part, FUNCTION_SUBTRACT, one)));
    const struct expr *squares = of_reals(stages, or_zero(planner, within), FUNCTION_ADD,
                                          across_parts(&moments, means, 1, means));
    const struct expr *whole =
        of_reals(stages, squares, FUNCTION_DIVIDE,
                 of_reals(stages, moments.count.whole, FUNCTION_SUBTRACT, one));
    return merged_as(stages, variance,
                     only_if(planner,
                             TERM_TEST(planner, FUNCTION_GREATER, moments.count.whole, one), whole))
        .whole;
}

static const struct expr *plus_times(struct aggregate_stages *stages, const struct expr *sum,
                                     f64 factor, const struct expr *value) {
    return of_reals(stages, sum, FUNCTION_ADD,
                    of_reals(stages, term_real(stages->planner, factor), FUNCTION_MULTIPLY, value));
}

// With d for a part's mean less the group's, n for its rows and M2, M3, M4 for its central moments:
//   M3 = sum(M3 + 3 M2 d + n d^3)        M4 = sum(M4 + 4 M3 d + 6 M2 d^2 + n d^4)
static struct state moment_state(const struct moments *moments, int power) {
    struct aggregate_stages *stages = moments->stages;
    struct aggregate call = *moments->source;
    const struct expr *x = part_means(moments, call.argument), *rows = moments->count.part;
    call.power = power;
    struct state state = state_of(stages, call, REAL);
    const struct expr *whole =
        of_reals(stages, summed(stages, &call, state.part), FUNCTION_ADD,
                 across_parts(moments, x, power, part_means(moments, call.second)));
    if (power > 1) {
        const struct expr *lower =
            of_reals(stages, moment_state(moments, power - 1).part, FUNCTION_DIVIDE, rows);
        whole = plus_times(stages, whole, power + 1, across_parts(moments, x, 1, lower));
    }
    if (power == 3) {
        const struct expr *squares = moment_state(moments, 1).part;
        const struct expr *mean_square =
            of_reals(stages, summed(stages, &call, squares), FUNCTION_DIVIDE, moments->count.whole);
        whole = plus_times(
            stages, whole, 6,
            of_reals(
                stages,
                across_parts(moments, x, 2, of_reals(stages, squares, FUNCTION_DIVIDE, rows)),
                FUNCTION_ADD,
                of_reals(stages, mean_square, FUNCTION_MULTIPLY, across_parts(moments, x, 1, x))));
    }
    return merged_as(stages, state, whole);
}

static const struct expr *split_comoment(struct aggregate_stages *stages,
                                         const struct aggregate *aggregate) {
    struct moments moments = {stages, aggregate,
                              count_state(stages, aggregate, aggregate->argument)};
    return moment_state(&moments, aggregate->power).whole;
}

static const struct aggregate_traits table[] = {
    [AGGREGATE_COUNT] = {"count", .split = split_count},
    [AGGREGATE_SUM] = {"sum", .split = split_sum},
    [AGGREGATE_AVG] = {"avg", .split = split_average},
    [AGGREGATE_MIN] = {"min", split_folded, .ignores_repeats = true},
    [AGGREGATE_MAX] = {"max", split_folded, .ignores_repeats = true},
    [AGGREGATE_PRODUCT] = {"product", .split = split_folded},
    [AGGREGATE_BIT_OR] = {"bit_or", split_folded, .ignores_repeats = true},
    [AGGREGATE_BIT_XOR] = {"bit_xor", .split = split_folded},
    [AGGREGATE_VAR_SAMP] = {"var_samp", .split = split_variance},
    [AGGREGATE_ARG_MIN] = {"arg_min", split_best, .ignores_repeats = true, .holds_rows = true},
    [AGGREGATE_ARG_MAX] = {"arg_max", split_best, .ignores_repeats = true, .holds_rows = true},
    [AGGREGATE_QUANTILE] = {"quantile_cont", .holds_rows = true},
    [AGGREGATE_QUANTILE_DISC] = {"quantile_disc", .holds_rows = true},
    [AGGREGATE_COMOMENT] = {"comoment", .split = split_comoment},
    [AGGREGATE_ENTROPY] = {"entropy", .holds_rows = true},
    [AGGREGATE_MODE] = {"mode", .holds_rows = true, .sees_order = true},
    [AGGREGATE_FIRST] = {"first", split_first, .ignores_repeats = true, .holds_rows = true,
                         .sees_order = true, .takes_nulls = true},
    [AGGREGATE_LAST] = {"last", split_first, .ignores_repeats = true, .holds_rows = true,
                        .sees_order = true, .takes_nulls = true},
    [AGGREGATE_LIST] = {"list", .holds_rows = true, .sees_order = true, .takes_nulls = true},
    [AGGREGATE_ROW_NUMBER] = {"row_number", .needs_window = true, .ignores_frame = true,
                              .sees_order = true},
    [AGGREGATE_RANK] = {"rank", .needs_window = true, .ignores_frame = true},
    [AGGREGATE_DENSE_RANK] = {"dense_rank", .needs_window = true, .ignores_frame = true},
    [AGGREGATE_PERCENT_RANK] = {"percent_rank", .needs_window = true, .ignores_frame = true},
    [AGGREGATE_CUME_DIST] = {"cume_dist", .needs_window = true, .ignores_frame = true},
    [AGGREGATE_NTILE] = {"ntile", .needs_window = true, .ignores_frame = true, .sees_order = true},
    [AGGREGATE_LEAD] = {"lead", .needs_window = true, .ignores_frame = true, .takes_nulls = true,
                        .sees_order = true},
    [AGGREGATE_NTH_VALUE] = {"nth_value", .needs_window = true, .takes_nulls = true,
                             .sees_order = true},
};
_Static_assert(COUNT_OF(table) == AGGREGATE_FUNCTIONS, "each function has a row");

const struct aggregate_traits *aggregate_traits(enum aggregate_function function) {
    assert(table[function].name);
    return &table[function];
}

bool aggregate_can_split(const struct aggregate *aggregate) {
    const struct aggregate_traits *traits = &table[aggregate->function];
    // The parts' rows have no order, and the moments of the parts' means are not divided again.
    if (traits->sees_order && !aggregate->order_count) return false;
    if (aggregate->third || (aggregate->power > 1 && aggregate->argument != aggregate->second))
        return false;
    return traits->split && !aggregate->distinct;
}

const struct expr *aggregate_split(struct aggregate_stages *stages,
                                   const struct aggregate *aggregate) {
    const struct expr *answer = table[aggregate->function].split(stages, aggregate);
    return coerce_cast(stages->planner, answer,
                       stages->planner->plan->columns[aggregate->column].type, false);
}

const struct expr *aggregate_pick(struct aggregate_stages *stages,
                                  const struct aggregate *aggregate) {
    struct planner *planner = stages->planner;
    const struct type *type = planner->plan->columns[aggregate->column].type;
    const struct expr *answer = coerce_to_key(planner, state_of(stages, *aggregate, type).part);
    // The least of one value takes a single pass, but gives 0.0 for -0.0 and sorts wide numbers.
    bool takes_first = type_is_float(answer->type) || type_storage(answer->type) == STORAGE_I128;
    struct aggregate pick = {.function = takes_first ? AGGREGATE_FIRST : AGGREGATE_MIN,
                             .argument = answer,
                             .origin = aggregate->origin};
    answer = coerce_from_key(planner, combined(stages, pick, answer->type), type);
    return aggregate->function == AGGREGATE_COUNT ? or_zero(planner, answer) : answer;
}

bool aggregate_grows_with_rows(const struct aggregate *aggregate) {
    if (aggregate->distinct || table[aggregate->function].holds_rows) return true;
    if (aggregate->function != AGGREGATE_MIN && aggregate->function != AGGREGATE_MAX) return false;
    enum storage storage = type_storage(aggregate->argument->type);
    return storage == STORAGE_STRING || storage == STORAGE_I128;
}

bool aggregate_takes_partition(const struct aggregate *aggregate) {
    const struct frame *frame = &aggregate->frame;
    return !table[aggregate->function].needs_window && frame->exclusion == EXCLUDE_NO_OTHERS &&
           frame->start.edge == EDGE_UNBOUNDED_PRECEDING &&
           frame->end.edge == EDGE_UNBOUNDED_FOLLOWING;
}

const struct type *aggregate_sum_type(struct arena *arena, const struct type *type) {
    if (type_is_float(type)) return REAL;
    if (type_is_integer(type) && type->kind != TYPE_INT64 && type->kind != TYPE_UINT64)
        return WHOLE;
    return type_is_whole(type) ? &wide_integer : type_decimal(arena, DECIMAL_DIGITS, type->scale);
}

void aggregate_visit_exprs(struct aggregate *aggregate, expr_visitor *visit, void *context) {
    const struct expr **slots[] = {&aggregate->argument,
                                   &aggregate->second,
                                   &aggregate->third,
                                   &aggregate->filter,
                                   &aggregate->frame.start.offset,
                                   &aggregate->frame.end.offset,
                                   &aggregate->frame.key};
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        if (*slots[i]) visit(context, slots[i]);
    for (int i = 0; i < aggregate->order_count; i++) visit(context, &aggregate->orders[i].expr);
}

static bool bounds_equal(struct frame_bound a, struct frame_bound b) {
    return a.edge == b.edge && a.offset == b.offset;
}

bool aggregate_equal(const struct aggregate *a, const struct aggregate *b) {
    return a->function == b->function && a->distinct == b->distinct && a->argument == b->argument &&
           a->second == b->second && a->third == b->third && a->filter == b->filter &&
           a->fraction == b->fraction && a->power == b->power && a->order_count == b->order_count &&
           sort_orders_equal(a->orders, b->orders, a->order_count) &&
           a->frame.unit == b->frame.unit && a->frame.exclusion == b->frame.exclusion &&
           bounds_equal(a->frame.start, b->frame.start) && bounds_equal(a->frame.end, b->frame.end);
}

static void mix_expr(void *hash, const struct expr **slot) {
    *(uint64_t *)hash = lookup_mix(*(uint64_t *)hash, (uint64_t)(*slot)->number);
}

uint64_t aggregate_hash(const struct aggregate *aggregate) {
    uint64_t hash = lookup_mix(aggregate->function, f64_bits(aggregate->fraction));
    aggregate_visit_exprs((struct aggregate *)aggregate, mix_expr, &hash);
    return hash;
}

bool sort_orders_equal(const struct sort_order *a, const struct sort_order *b, int count) {
    for (int i = 0; i < count; i++)
        if (a[i].expr != b[i].expr || a[i].descending != b[i].descending ||
            a[i].nulls_first != b[i].nulls_first)
            return false;
    return true;
}
