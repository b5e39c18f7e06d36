// Groups rows. The groups are never compacted: the next pipeline runs over the table's slots.
#include "engine/lower/aggregate/frequencies.h"
#include "engine/lower/aggregate/ordered.h"
#include "engine/lower/aggregate/quantile.h"
#include "engine/lower/aggregate/variance.h"
#include "engine/lower/sharing.h"

enum {
    ALWAYS_DIRECT_SLOTS = 1024,
    DIRECT_SLOTS_PER_ROW = 8,
    DIRECT_SLOTS_PER_GROUP = 64,
    DIRECT_BUDGET_SHARE = 4,
};

struct aggregation {
    struct key_table *keys;
    struct accumulators *accumulators;
    struct counted rows; // tells which slots of a direct table are used
    struct aggregator *aggregators;
};

struct group_answer {
    struct lazy lazy;
    const struct aggregator *aggregator;
    reg group;
};

// A runtime filter on a key that is a column of the input can go on down.
static struct runtime_filter *runtime_filters_below(struct lowering *lowering,
                                                    const struct step *step,
                                                    const struct runtime_filter *runtime_filters) {
    struct runtime_filter *below = NULL;
    for (const struct runtime_filter *runtime_filter = runtime_filters; runtime_filter;
         runtime_filter = runtime_filter->next) {
        for (int i = 0; i < step->definition_count; i++) {
            const struct definition *key = &step->definitions[i];
            if (key->column != runtime_filter->column || key->expr->kind != EXPR_COLUMN) continue;
            struct runtime_filter *copy =
                arena_copy(lowering->arena, runtime_filter, sizeof *runtime_filter);
            copy->column = key->expr->column;
            copy->next = below;
            below = copy;
        }
    }
    return below;
}

static bool is_costly(struct lowering *lowering, const struct expr *expr) {
    return expr && expr_facts(lowering, expr)->is_costly;
}

// Cheap sums take masked rows in their stride; anything more is worth skipping them for.
static struct value *evaluate_keys(struct pipeline_builder *builder, const struct step *step) {
    struct lowering *lowering = builder->lowering;
    f64 source_rows = (f64)lowering->physical->capacities[builder->source_rows].estimate;
    bool commits = builder->runtime_filter_count || builder->commits_early ||
                   (grouping_key_count(step) && builder->estimated_rows < source_rows / 4);
    for (int i = 0; i < step->aggregate_count; i++) {
        const struct aggregate *aggregate = &step->aggregates[i];
        commits |= aggregate->distinct || is_costly(lowering, aggregate->argument) ||
                   is_costly(lowering, aggregate->filter);
    }
    if (commits) builder_commit(builder);
    struct value *keys = ARENA_NEW(lowering->arena, struct value, grouping_key_count(step));
    for (int i = 0; i < grouping_key_count(step); i++)
        keys[i] = builder_evaluate(builder, grouping_key(step, i));
    return keys;
}

static bool suits_direct_index(const struct pipeline_builder *builder, const struct step *step,
                               int64_t slots) {
    const struct lowering *lowering = builder->lowering;
    if (!grouping_key_count(step)) return true;
    if (!lowering->plan->options.direct_index || slots > SLOT_LIMIT) return false;
    int64_t entry_bytes = 8 * ((int64_t)step->aggregate_count + 1);
    f64 worthwhile = LESSER(DIRECT_SLOTS_PER_ROW * builder->estimated_rows,
                            DIRECT_SLOTS_PER_GROUP * grouping_estimate(step));
    return slots <= ALWAYS_DIRECT_SLOTS ||
           ((f64)slots <= worthwhile &&
            slots * entry_bytes <= lowering->target.device_bytes / DIRECT_BUDGET_SHARE);
}

// The input once more, and each row's group. With a buffer `wanted`, only if its first bit is set.
static struct pipeline_builder *read_again(struct lowering *lowering, const struct step *step,
                                           struct runtime_filter *runtime_filters, int wanted,
                                           reg *group) {
    const struct aggregation *aggregation = lowering->built[step->number];
    struct pipeline_builder *builder = lower_step(
        lowering, step->input, (struct pipeline_request){runtime_filters, step_sees_order(step)});
    if (wanted) {
        reg operands[OPERANDS] = {buffer_start(builder, wanted), ir_fixed(builder->ir, 0)};
        builder_filter(builder, ir_operation_anywhere(builder->ir, OP_test_bit, operands));
        builder_commit(builder);
    }
    reg found;
    *group = key_table_find(builder, aggregation->keys, evaluate_keys(builder, step), &found);
    return builder;
}

static void add_second_pass(struct lowering *lowering, const struct step *step,
                            struct runtime_filter *runtime_filters,
                            struct aggregation *aggregation) {
    bool is_needed = false;
    for (int i = 0; i < step->aggregate_count; i++)
        is_needed |= step->aggregates[i].function != AGGREGATE_VAR_SAMP &&
                     aggregator_has_second_pass(&aggregation->aggregators[i]);
    int wanted =
        is_needed ? 0
                  : variance_find_doubt(aggregation->aggregators, step->aggregate_count, lowering);
    reg group;
    struct pipeline_builder *builder = read_again(lowering, step, runtime_filters, wanted, &group);
    struct accumulators *accumulators = NULL;
    for (int i = 0; i < step->aggregate_count; i++)
        if (aggregator_has_second_pass(&aggregation->aggregators[i]))
            aggregator_add_again(&aggregation->aggregators[i], builder, &accumulators, group);
    builder_finish(builder, step, accumulators ? "sum squared deviations" : "find the best rows");
    for (int i = 0; i < step->aggregate_count; i++)
        aggregator_finish(&aggregation->aggregators[i], lowering, aggregation->keys->slots);
}

void *aggregate_add(struct pipeline_builder *builder, const struct step *step) {
    struct lowering *lowering = builder->lowering;
    struct aggregation *aggregation = ARENA_NEW(lowering->arena, struct aggregation, 1);
    struct value *keys = evaluate_keys(builder, step);
    struct key_table *table = aggregation->keys =
        key_table_new(builder, keys, grouping_key_count(step));
    bool is_direct = suits_direct_index(builder, step, table->combinations);
    if (!sharing_has_room(builder, is_direct ? table->combinations : INT64_MAX)) return NULL;
    if (is_direct)
        key_table_index_directly(lowering, table);
    else
        key_table_hash(builder, step, table, grouping_estimate(step), 0);
    if (!table->is_direct) builder_commit(builder);
    reg group = key_table_insert(builder, table, keys, NULL);

    if (table->is_direct || step->aggregate_count)
        aggregation->accumulators = accumulators_open(builder, step, table->slots, group);
    if (table->is_direct && (grouping_key_count(step) || !step->aggregate_count))
        aggregation->rows = accumulators_count(aggregation->accumulators, 0);
    aggregation->aggregators = ARENA_NEW(lowering->arena, struct aggregator, step->aggregate_count);
    for (int i = 0; i < step->aggregate_count; i++) {
        aggregation->aggregators[i] = (struct aggregator){
            .step = step,
            .aggregate = &step->aggregates[i],
            .leader = quantile_leader(aggregation->aggregators, i, &step->aggregates[i])};
        aggregator_add(&aggregation->aggregators[i], builder, aggregation->accumulators, group);
    }
    return aggregation;
}

void aggregate_finish(struct lowering *lowering, const struct step *step,
                      struct runtime_filter *runtime_filters) {
    struct aggregation *aggregation = lowering->built[step->number];
    bool reads_again = false;
    for (int i = 0; i < step->aggregate_count; i++) {
        quantile_follow(&aggregation->aggregators[i], lowering);
        while (quantile_wants_pass(&aggregation->aggregators[i])) {
            reg group;
            struct pipeline_builder *builder =
                read_again(lowering, step, runtime_filters, 0, &group);
            quantile_add_pass(&aggregation->aggregators[i], builder, group);
        }
        if (step->aggregates[i].function == AGGREGATE_ENTROPY)
            entropy_add_pass(&aggregation->aggregators[i], lowering);
        if (step->aggregates[i].function == AGGREGATE_MODE) {
            reg group;
            struct pipeline_builder *builder =
                read_again(lowering, step, runtime_filters, 0, &group);
            mode_add_pass(&aggregation->aggregators[i], builder, group);
        }
        aggregator_finish(&aggregation->aggregators[i], lowering, aggregation->keys->slots);
        reads_again |= aggregator_has_second_pass(&aggregation->aggregators[i]);
    }
    if (reads_again) add_second_pass(lowering, step, runtime_filters, aggregation);
}

static void aggregate_input(struct lowering *lowering, const struct step *step,
                            struct runtime_filter *runtime_filters, bool wants_order) {
    struct pipeline_builder *builder = lower_step(
        lowering, step->input,
        (struct pipeline_request){runtime_filters, wants_order || step_sees_order(step)});
    struct aggregation *aggregation = lowering->built[step->number] = aggregate_add(builder, step);
    const struct key_table *table = aggregation->keys;
    builder_finish(builder, step,
                   !grouping_key_count(step) ? "aggregate"
                   : table->is_direct        ? "aggregate by direct index"
                                             : "aggregate by hash");
    aggregate_finish(lowering, step, runtime_filters);
}

static struct value make_answer(struct pipeline_builder *builder, struct lazy *lazy) {
    const struct group_answer *wanted = (struct group_answer *)lazy;
    return aggregator_read(wanted->aggregator, builder, wanted->group);
}

static void bind_answers(struct pipeline_builder *builder, const struct step *step, reg group) {
    const struct aggregation *aggregation = builder->lowering->built[step->number];
    for (int i = 0; i < step->aggregate_count; i++) {
        struct group_answer answer = {{.make = make_answer}, &aggregation->aggregators[i], group};
        builder_bind(builder, step->aggregates[i].column,
                     arena_copy(builder->lowering->arena, &answer, sizeof answer));
    }
}

struct pipeline_builder *lower_grouping_window(struct lowering *lowering, const struct step *step,
                                               struct pipeline_request request) {
    if (!lowering->built[step->number]) aggregate_input(lowering, step, NULL, request.wants_order);
    const struct aggregation *aggregation = lowering->built[step->number];
    struct pipeline_builder *builder = lower_step(lowering, step->input, request);
    builder_commit(builder);
    reg found;
    bind_answers(builder, step,
                 key_table_find(builder, aggregation->keys, evaluate_keys(builder, step), &found));
    return builder;
}

struct pipeline_builder *lower_aggregate(struct lowering *lowering, const struct step *step,
                                         struct pipeline_request request) {
    sharing_build(lowering, step);
    if (!lowering->built[step->number])
        aggregate_input(lowering, step,
                        runtime_filters_below(lowering, step, request.runtime_filters), false);
    const struct aggregation *aggregation = lowering->built[step->number];
    const struct key_table *table = aggregation->keys;
    struct pipeline_builder *builder = builder_over(lowering, table->slots, "groups");
    struct ir *ir = builder->ir;
    builder->order = 0;
    if (!table->is_direct) {
        builder_filter(builder, key_table_is_used(builder, table, builder->row));
        builder_commit(builder);
    } else if (step->definition_count) {
        builder_filter(builder, ir_less(ir, ir_fixed(ir, 0),
                                        accumulators_read_count(builder, aggregation->accumulators,
                                                                aggregation->rows, builder->row)));
    }
    builder->row_bound = LESSER(builder->row_bound, table->combinations);
    struct value *keys = key_table_read(builder, table, builder->row);
    for (int i = 0; i < step->definition_count; i++)
        builder_bind(builder, step->definitions[i].column, lazy_of(builder, keys[i]));
    bind_answers(builder, step, builder->row);
    return builder;
}
