// The statistics of columns and of the expressions over them.
#include "engine/plan/optimise/estimate/estimate.h"

static const f64 UNKNOWN_TEST = 0.5, CHOICES_PER_CHARACTER = 10, STRING_LENGTHS = 100;
static const f64 DAYS_PER_YEAR = 365.2425;

const struct vector *statistics_vector(struct planner *planner, const struct step *scan,
                                       int output) {
    struct table *table = scan->table;
    int source = scan->sources[output];
    struct vector *vector = NULL;
    const struct type *type = table->columns[source].type;
    if (!type_is_nested(type) && type->kind != TYPE_UNSUPPORTED)
        planner_check(planner, plan_vector(planner->plan, table, table->first_part[source], &vector,
                                           planner->error));
    return vector;
}

void statistics_load_scan(struct planner *planner, const struct step *scan) {
    int *parts = ARENA_NEW(planner->arena, int, scan->outputs.count), count = 0;
    planner->pointer = scan->pointer;
    for (int i = 0; i < scan->outputs.count; i++) {
        const struct field *column = &scan->table->columns[scan->sources[i]];
        if (column->type->kind == TYPE_UNSUPPORTED)
            planner_fail(planner, STATUS_TYPE_MISMATCH,
                         "The column \"%s\" has a type that is not supported. Leave it out.",
                         column->name);
        if (!type_is_nested(column->type))
            parts[count++] = scan->table->first_part[scan->sources[i]];
    }
    planner_check(planner, plan_load(planner->plan, scan->table, parts, count, planner->error));
}

struct value_statistics statistics_unknown(void) {
    return (struct value_statistics){.present = INFINITY,
                                     .low = NAN,
                                     .high = NAN,
                                     .selectivity = UNKNOWN_TEST,
                                     .table_column = -1,
                                     .stamp = 1,
                                     .may_be_null = true};
}

// Makes room for the item `index`.
static struct value_statistics *item_at(struct arena *arena, struct value_statistics **items,
                                        int *room, int index, int needed) {
    if (index >= *room) {
        int larger = GREATER(needed + needed / 8, 2 * *room);
        struct value_statistics *more = ARENA_NEW(arena, struct value_statistics, larger);
        if (*room) memcpy(more, *items, sizeof *more * (size_t)*room);
        *items = more;
        *room = larger;
    }
    return &(*items)[index];
}

struct value_statistics *statistics_of_column(struct estimator *estimator, column_id column) {
    struct value_statistics *values =
        item_at(estimator->planner->arena, &estimator->columns, &estimator->column_room, column,
                estimator->planner->plan->column_count);
    if (!values->stamp) *values = statistics_unknown();
    return values;
}

static struct value_statistics of_vector(const struct vector *vector, const struct type *type) {
    struct value_statistics values = statistics_unknown();
    const struct statistics *statistics = &vector->statistics;
    values.table_rows = (f64)vector->length;
    values.distinct = vector->dictionary   ? (f64)vector->dictionary->strings.length
                      : statistics->rising ? values.table_rows
                                           : (f64)vector->distinct_estimate;
    values.may_be_null = statistics->may_be_null;
    values.is_plain_text = type_storage(type) == STORAGE_STRING && !vector->dictionary;
    if (type_is_float(type)) {
        values.low = statistics->float_low;
        values.high = statistics->float_high;
    } else if (type_storage(type) != STORAGE_STRING) {
        values.low = term_units(type, statistics->low);
        values.high = term_units(type, statistics->high);
        values.is_whole = type_is_integer(type) || type->kind == TYPE_DATE;
        values.distinct = fmin(values.distinct, (f64)statistics->high - (f64)statistics->low + 1);
    }
    return values;
}

void statistics_read_scan(struct estimator *estimator, const struct step *scan,
                          struct row_source *source) {
    statistics_load_scan(estimator->planner, scan);
    for (int i = 0; i < scan->outputs.count; i++) {
        const struct vector *vector = statistics_vector(estimator->planner, scan, i);
        if (!vector) continue;
        struct value_statistics values =
            of_vector(vector, scan->table->columns[scan->sources[i]].type);
        values.source = source;
        values.table = scan->table;
        values.table_column = scan->sources[i];
        *statistics_of_column(estimator, scan->outputs.ids[i]) = values;
    }
}

f64 statistics_among(struct value_statistics values, f64 rows) {
    if (values.distinct < 1) return rows;
    f64 present = fmax(fmin(values.distinct, values.present), 1);
    return fmax(
        statistics_are_unique(values) ? fmin(present, rows) : -present * expm1(-rows / present), 1);
}

// How many values a part of a date, or a date cut down to it, takes over so many days.
static f64 part_distinct(const struct expr *call, f64 days) {
    static const struct {
        f64 days, cycle;
    } parts[] = {[PART_MILLENNIUM] = {365243, 0},
                 [PART_CENTURY] = {36524, 0},
                 [PART_DECADE] = {3652, 0},
                 [PART_YEAR] = {365, 0},
                 [PART_QUARTER] = {91, 4},
                 [PART_MONTH] = {30, 12},
                 [PART_WEEK] = {7, 53},
                 [PART_DAY] = {1, 31},
                 [PART_HOUR] = {1 / 24.0, 24},
                 [PART_MINUTE] = {1 / 1440.0, 60},
                 [PART_SECOND] = {1 / 864e2, 60},
                 [PART_MILLISECOND] = {1 / 864e5, 6e4},
                 [PART_MICROSECOND] = {1 / 864e8, 6e7},
                 [PART_DAY_OF_WEEK] = {1, 7},
                 [PART_ISO_DAY_OF_WEEK] = {1, 7},
                 [PART_DAY_OF_YEAR] = {1, 366},
                 [PART_ISO_YEAR] = {365, 0}};
    f64 count = ceil(days / parts[call->option].days) + 1, cycle = parts[call->option].cycle;
    return call->function == FUNCTION_DATE_PART && cycle > 0 ? fmin(count, cycle) : count;
}

// For functions that map many values to one; else NaN.
static f64 most_distinct(struct estimator *estimator, const struct expr *call) {
    struct value_statistics first = statistics_of(estimator, call->arguments[0]);
    const struct expr *last = call->arguments[call->argument_count - 1];
    f64 width = first.high - first.low, constant = fabs(term_of(last)->rough), results = 0;
    if (call->type->kind == TYPE_BOOL) return 2;
    switch (call->function) {
    case FUNCTION_MODULO: return type_is_integer(call->type) ? constant : NAN;
    case FUNCTION_INTEGER_DIVIDE: return width / constant + 1;
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL:
    case FUNCTION_CAST: return width + 1;
    case FUNCTION_SIGN: return 3;
    case FUNCTION_LENGTH:
    case FUNCTION_STRLEN: return STRING_LENGTHS;
    case FUNCTION_SUBSTRING:
        return call->argument_count == 3 ? pow(CHOICES_PER_CHARACTER, fmin(constant, 18)) : NAN;
    case FUNCTION_DATE_PART:
    case FUNCTION_DATE_TRUNC: return part_distinct(call, width);
    case FUNCTION_TIME_BUCKET:
        return width /
                   (30 * term_of(call->arguments[1])->rough + term_of(call->arguments[2])->rough +
                    term_of(call->arguments[3])->rough / 864e8) +
               2;
    case FUNCTION_LIST_INDEX:
        return term_is_constant_list(call->arguments[0]) ? (f64)call->arguments[0]->argument_count
                                                         : NAN;
    case FUNCTION_CASE:
        for (int i = 1; i < call->argument_count; i += 2)
            results += statistics_of(estimator, call->arguments[i]).distinct;
        return results + statistics_of(estimator, last).distinct;
    default: return NAN;
    }
}

// The range of a value plus or minus a constant, and that of a date's year.
static void carry_range(struct value_statistics *values, const struct expr *call,
                        struct value_statistics first) {
    if (call->function == FUNCTION_ADD || call->function == FUNCTION_SUBTRACT) {
        f64 shift = term_of(call->arguments[1])->rough * (call->function == FUNCTION_ADD ? 1 : -1);
        values->low = first.low + shift;
        values->high = first.high + shift;
        values->is_whole = first.is_whole;
    } else if (call->function == FUNCTION_DATE_PART && call->option == PART_YEAR) {
        values->low = 1970 + floor(first.low / DAYS_PER_YEAR);
        values->high = 1970 + floor(first.high / DAYS_PER_YEAR);
        values->is_whole = true;
    }
}

static struct value_statistics of_call(struct estimator *estimator, const struct expr *call) {
    struct value_statistics values = statistics_unknown();
    if (call->argument_count == 0 || term_of(call)->has_lists) return values;
    struct value_statistics first = statistics_of(estimator, call->arguments[0]);
    if (call->function == FUNCTION_CAST && (call->type->kind != TYPE_DATE || first.is_whole))
        return first;
    values.distinct = 1;
    bool has_source = false;
    for (int i = 0; i < call->argument_count; i++) {
        struct value_statistics argument = statistics_of(estimator, call->arguments[i]);
        values.distinct = fmin(values.distinct * argument.distinct, (f64)I64_MAX);
        if (call->arguments[i]->is_constant) continue;
        values.source = !has_source || values.source == argument.source ? argument.source : NULL;
        has_source = true;
    }
    f64 most = most_distinct(estimator, call);
    if (most >= 1 && isfinite(most))
        values.distinct = values.distinct > 0 ? fmin(values.distinct, most) : most;
    carry_range(&values, call, first);
    values.is_plain_text = type_storage(call->type) == STORAGE_STRING;
    if (call->type->kind == TYPE_BOOL) values.selectivity = selectivity_of_call(estimator, call);
    return values;
}

struct value_statistics statistics_of(struct estimator *estimator, const struct expr *expr) {
    if (expr->kind == EXPR_COLUMN) return *statistics_of_column(estimator, expr->column);
    struct value_statistics values =
        *item_at(estimator->planner->arena, &estimator->exprs, &estimator->expr_room, expr->number,
                 estimator->planner->plan->expr_count);
    if (values.stamp == estimator->stamp) return values;
    values = expr->kind == EXPR_CALL ? of_call(estimator, expr) : statistics_unknown();
    if (expr->is_constant) values.distinct = 1;
    if (expr->kind == EXPR_LITERAL) values.selectivity = term_of(expr)->rough == 1;
    values.stamp = estimator->stamp;
    return estimator->exprs[expr->number] = values;
}
