// Computes for each group what follows from its other keys and totals, and not for each row.
//
//   aggregate sum(x + 1), sum(x + 2)          derive s + 1 * n, s + 2 * n, k - 1
//             by k, k - 1                =>     aggregate sum(x) as s, count(x) as n by k
//
// A key that picks one of some constant strings is grouped by that string's number.
#include "engine/plan/bind/coerce.h"
#include "engine/plan/optimise/optimise.h"
#include "kernels/text/text_order.h"

// One sum of a moved value costs no more than the sum and the count that would replace it.
enum { FEWEST_MOVED_SUMS = 2 };
enum { MOST_LABEL_PARTS = 128 };

static void derive_keys(struct planner *planner, struct step *grouping, struct step *after) {
    struct column_map grouped = {0};
    struct columns plain = {0};
    for (int i = 0; i < grouping->definition_count; i++) {
        struct definition key = grouping->definitions[i];
        if (key.expr->kind != EXPR_COLUMN || has_equal_forms(key.expr->type)) continue;
        ARENA_PUSH(planner->arena, plain.ids, plain.count) = key.expr->column;
        column_map_set(planner, &grouped, key.expr->column, key.column);
    }
    if (!plain.count) return;
    struct column_set known = column_set_of(planner, plain.ids, plain.count);
    int kept = 0;
    for (int i = 0; i < grouping->definition_count; i++) {
        struct definition key = grouping->definitions[i];
        if (key.expr->kind == EXPR_CALL && !key.expr->is_volatile &&
            !type_is_float(key.expr->type) && key.expr->type->kind != TYPE_INTERVAL &&
            column_set_within(term_reads(planner, key.expr), known))
            algebra_define_as(planner, after, key.column, term_rename(planner, key.expr, &grouped));
        else
            grouping->definitions[kept++] = key;
    }
    grouping->definition_count = kept;
}

// Whether the value of a `case`, a list or an index into one comes from this argument.
static bool is_picked(const struct expr *call, int argument) {
    if (expr_is_call(call, FUNCTION_CASE))
        return argument % 2 || argument + 1 == call->argument_count;
    return expr_is_call(call, FUNCTION_LIST) ||
           (expr_is_call(call, FUNCTION_LIST_INDEX) && !argument);
}

static bool is_label(const struct expr *expr, int *part_count) {
    if (++*part_count > MOST_LABEL_PARTS || expr->kind != EXPR_CALL)
        return expr->kind == EXPR_LITERAL && *part_count <= MOST_LABEL_PARTS;
    for (int i = 0; i < expr->argument_count; i++)
        if (is_picked(expr, i) && !is_label(expr->arguments[i], part_count)) return false;
    return expr_is_call(expr, FUNCTION_CASE) || expr_is_call(expr, FUNCTION_LIST_INDEX) ||
           expr_is_call(expr, FUNCTION_LIST);
}

// A part of a label is a string, or lists of them to any depth.
static const struct type *numbered_type(struct planner *planner, const struct type *type) {
    if (type->kind != TYPE_LIST) return type_of(TYPE_INT32);
    return type_list(planner->arena, numbered_type(planner, type->fields[0].type));
}

// The label with numbers for its strings, which it adds to `texts` unless they are there.
static const struct expr *numbered(struct planner *planner, const struct expr *label,
                                   struct exprs *texts) {
    const struct type *type = numbered_type(planner, label->type);
    if (label->kind == EXPR_LITERAL) {
        expr_settle(label);
        if (label->literal.is_null) return term_null(planner, type);
        int place = 0;
        while (place < texts->count &&
               !text_equal(texts->items[place]->literal.text, label->literal.text))
            place++;
        if (place == texts->count) EXPRS_PUSH(planner, texts, label);
        return term_integer(planner, TYPE_INT32, place + 1);
    }
    struct exprs arguments = {0};
    for (int i = 0; i < label->argument_count; i++) {
        const struct expr *argument = label->arguments[i];
        if (is_picked(label, i)) argument = numbered(planner, argument, texts);
        EXPRS_PUSH(planner, &arguments, argument);
    }
    return term_call(planner, label->function, label->option, type, arguments.count,
                     arguments.items);
}

static void number_labels(struct planner *planner, struct step *grouping, struct step *after) {
    for (int i = 0; i < grouping->definition_count; i++) {
        struct definition *key = &grouping->definitions[i];
        const struct type *type = key->expr->type;
        if (type->kind != TYPE_STRING) continue;
        const struct expr *label = step_resolve(grouping->input, key->expr);
        if (label->is_constant || label->is_volatile || !is_label(label, &(int){0})) continue;
        struct exprs texts = {0};
        const struct expr *number = numbered(planner, label, &texts);
        if (!texts.count) continue;
        column_id column = algebra_column_like(planner, key->column);
        planner->plan->columns[column].type = number->type;
        const struct expr *all = term_call(
            planner, FUNCTION_LIST, 0, type_list(planner->arena, type), texts.count, texts.items);
        algebra_define_as(planner, after, key->column,
                          TERM_CALL(planner, FUNCTION_LIST_INDEX, type, all,
                                    coerce_to(planner, term_column(planner, column), TYPE_INT64)));
        *key = (struct definition){column, number};
    }
}

// The `x` of sum(x + 1) or sum(1 - x) over integers, or NULL.
static const struct expr *moved_value(const struct aggregate *sum) {
    const struct expr *moved = sum->argument;
    if (sum->function != AGGREGATE_SUM || sum->distinct || moved->is_volatile ||
        !(expr_is_call(moved, FUNCTION_ADD) || expr_is_call(moved, FUNCTION_SUBTRACT)))
        return NULL;
    const struct expr *a = moved->arguments[0], *b = moved->arguments[1];
    if (!type_is_integer(a->type) || !type_is_integer(b->type) || a->is_constant == b->is_constant)
        return NULL;
    return (a->is_constant ? a : b)->may_fail ? NULL : a->is_constant ? b : a;
}

// The totals that stand for the sums of one value, under one filter.
struct shared_totals {
    const struct expr *value, *filter, *sum, *count;
    int users;
};

static struct shared_totals *totals_for(struct planner *planner, struct lookup *known,
                                        const struct aggregate *sum) {
    const struct expr *value = moved_value(sum);
    if (!value) return NULL;
    struct candidates candidates = {
        known, lookup_mix((u64)value->number, sum->filter ? (u64)sum->filter->number : 0), 0};
    struct shared_totals *totals;
    while ((totals = (struct shared_totals *)lookup_next(&candidates)))
        if (totals->value == value && totals->filter == sum->filter) return totals;
    totals = ARENA_NEW(planner->arena, struct shared_totals, 1);
    *totals = (struct shared_totals){value, .filter = sum->filter};
    lookup_add(planner->arena, known, candidates.hash, totals);
    return totals;
}

static const struct expr *from_totals(struct planner *planner, struct step *grouping,
                                      struct shared_totals *totals, const struct aggregate *sum) {
    if (!totals->sum) {
        struct aggregate plain = *sum;
        plain.argument = totals->value;
        const struct type *type = aggregate_sum_type(planner->arena, totals->value->type);
        totals->sum =
            term_column(planner, algebra_add_aggregate(planner, grouping, "sum", type, plain));
        plain.function = AGGREGATE_COUNT;
        totals->count = term_column(
            planner, algebra_add_aggregate(planner, grouping, "count", type_of(TYPE_INT64), plain));
    }
    const struct expr *parts[2];
    for (int i = 0; i < 2; i++) {
        const struct expr *part = sum->argument->arguments[i];
        parts[i] = part->is_constant
                       ? TERM_CALL(planner, FUNCTION_MULTIPLY, &wide_integer, part, totals->count)
                       : totals->sum;
    }
    return term_call(planner, sum->argument->function, 0, &wide_integer, 2, parts);
}

static void derive_sums(struct planner *planner, struct step *grouping, struct step *after) {
    struct lookup known = {0};
    const struct aggregate *written = grouping->aggregates;
    int count = grouping->aggregate_count;
    bool has_shared = false;
    for (int i = 0; i < count; i++) {
        struct shared_totals *totals = totals_for(planner, &known, &written[i]);
        has_shared |= totals && ++totals->users >= FEWEST_MOVED_SUMS;
    }
    if (!has_shared) return;
    grouping->aggregates = NULL;
    grouping->aggregate_count = 0;
    for (int i = 0; i < count; i++) {
        struct shared_totals *totals = totals_for(planner, &known, &written[i]);
        if (totals && totals->users >= FEWEST_MOVED_SUMS)
            algebra_define_as(planner, after, written[i].column,
                              from_totals(planner, grouping, totals, &written[i]));
        else
            ARENA_PUSH(planner->arena, grouping->aggregates, grouping->aggregate_count) =
                written[i];
    }
}

// Puts the definitions of `after` in the grouping's place, and returns where the grouping then is.
static struct step *followed_by(struct planner *planner, struct step *grouping,
                                const struct step *after) {
    if (!after->definition_count) return grouping;
    struct step *moved = algebra_move(planner, grouping);
    grouping->definitions = after->definitions;
    grouping->definition_count = after->definition_count;
    return moved;
}

bool optimise_totals(struct planner *planner) {
    struct steps steps = step_order(planner);
    bool has_changed = false;
    for (int i = 0; i < steps.count; i++) {
        struct step *step = steps.items[i], after = {0}, labels = {0};
        if (step->kind != STEP_AGGREGATE) continue;
        planner_poll(planner);
        planner->pointer = step->pointer;
        derive_keys(planner, step, &after);
        derive_sums(planner, step, &after);
        // A derived key may read a label.
        number_labels(planner, step, &labels);
        struct step *grouping = followed_by(planner, followed_by(planner, step, &after), &labels);
        has_changed |= grouping != step;
    }
    return has_changed;
}
