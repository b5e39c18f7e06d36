#include "engine/plan/optimise/estimate/sample.h"

#include <stdlib.h>

enum { SAMPLE_ROWS = 1024 };
// Tables that are all joined to each other have thousands of pairs of keys. Formulas do the rest.
enum { MOST_SAMPLED_KEYS = 256 };
// Fewer rows of a sample than these tell too little.
enum { FEWEST_HITS = 4, FEWEST_PASSING = 32, FEWEST_MATCHES = 16 };

// A row at random from each of so many equal stretches, and the same ones each time.
static const struct row_sample *sample_of(struct planner *planner, struct table *table) {
    void **known = sample_memory(planner, table, NULL);
    if (*known) return *known;
    struct row_sample *sample = *known = ARENA_NEW(planner->arena, struct row_sample, 1);
    int count = (int)LESSER(table->rows, SAMPLE_ROWS);
    *sample = (struct row_sample){table, count, ARENA_NEW(planner->arena, int64_t, count)};
    for (int i = 0; i < count; i++) {
        int64_t first = (int64_t)((i128)table->rows * i / count);
        int64_t stop = (int64_t)((i128)table->rows * (i + 1) / count);
        u64 chance = lookup_mix(lookup_mix(1, (u64)i), (u64)table->rows);
        sample->rows[i] = first + (int64_t)(chance % (u64)(stop - first));
    }
    return sample;
}

static bool can_sample(const struct estimator *estimator, const struct step *scan) {
    return estimator->takes_samples && scan->kind == STEP_SCAN && scan->table->rows > 0 &&
           scan->limit >= scan->table->rows &&
           estimator->planner->samples.count < SAMPLE_MOST_REMEMBERED;
}

// The rows of a sample that pass those parts of a condition that can be worked out.
struct passing {
    bool passes[SAMPLE_ROWS];
    int count;
    f64 rest; // the selectivity of the other parts
};

static struct passing rows_passing(struct estimator *estimator, const struct row_sample *sample,
                                   const struct step *scan, const struct expr *condition) {
    struct passing passing = {.rest = 1};
    struct exprs parts = term_operands(FUNCTION_AND, &condition);
    for (int i = 0; i < sample->count; i++) passing.passes[i] = sample->rows[i] >= 0;
    for (int k = 0; k < parts.count; k++) {
        const struct sampled *values =
            sample_evaluate(estimator->planner, sample, scan, parts.items[k]);
        if (!values) passing.rest *= statistics_of(estimator, parts.items[k]).selectivity;
        for (int i = 0; values && i < sample->count; i++)
            passing.passes[i] &= values->numbers[i] == 1;
    }
    for (int i = 0; i < sample->count; i++) passing.count += passing.passes[i];
    return passing;
}

// So many of the rows were hits. If they are few, the formula decides within what they allow.
static f64 share_seen(int hits, int rows, f64 formula) {
    if (hits >= FEWEST_HITS) return (f64)hits / rows;
    return fmin(fmax(formula, hits / 2.0 / rows), (hits + 1.0) / rows);
}

f64 sample_selectivity(struct estimator *estimator, const struct step *scan,
                       const struct expr *condition) {
    f64 formula = statistics_of(estimator, condition).selectivity;
    if (!can_sample(estimator, scan)) return formula;
    const struct row_sample *sample = sample_of(estimator->planner, scan->table);
    struct passing passing = rows_passing(estimator, sample, scan, condition);
    if (passing.count == sample->count && passing.rest < 1) return formula;
    if (sample->count == scan->table->rows) return passing.rest * passing.count / sample->count;
    return passing.rest *
           share_seen(passing.count, sample->count, formula / fmax(passing.rest, 1e-12));
}

// For each row of `from`, the row of `to` that has its key; or NULL unless the keys of `to` rise.
static const struct row_sample *rows_referred_to(struct planner *planner,
                                                 struct value_statistics from,
                                                 struct value_statistics to) {
    struct table *table = to.source->step->table;
    const struct field *own = &from.table->columns[from.table_column];
    if (!from.is_whole || !to.is_whole) return NULL;
    struct vector *vector = NULL;
    planner_check(planner, plan_vector(planner->plan, table, table->first_part[to.table_column],
                                       &vector, planner->error));
    if (!vector->statistics.rising || vector->statistics.may_be_null) return NULL;
    void **known = sample_memory(planner, own, vector);
    if (*known) return *known;
    const struct row_sample *referring = sample_of(planner, from.source->step->table);
    const f64 *keys = sample_column(planner, referring, from.table_column)->numbers;
    struct row_sample *sample = *known = ARENA_NEW(planner->arena, struct row_sample, 1);
    *sample = (struct row_sample){table, referring->count,
                                  ARENA_NEW(planner->arena, int64_t, referring->count)};
    for (int i = 0; i < sample->count; i++)
        sample->rows[i] = isnan(keys[i]) ? -1 : sample_find_row(vector, (i128)keys[i]);
    return sample;
}

// Its rows that pass its filter; or all of them, if those are too few.
static struct passing side_passing(struct estimator *estimator, const struct row_source *source) {
    const struct row_sample *sample = sample_of(estimator->planner, source->step->table);
    struct passing passing = rows_passing(estimator, sample, source->step, source->condition);
    bool is_enough = passing.count >= FEWEST_PASSING || sample->count == source->step->table->rows;
    return is_enough && passing.count ? passing
                                      : rows_passing(estimator, sample, source->step, NULL);
}

static f64 domain_by_looking_up(struct estimator *estimator, struct value_statistics from,
                                struct value_statistics to, f64 formula) {
    const struct row_sample *found = rows_referred_to(estimator->planner, from, to);
    if (!found) return 0;
    struct passing referring = side_passing(estimator, from.source);
    struct passing referred = rows_passing(estimator, found, to.source->step, to.source->condition);
    int hits = 0;
    for (int i = 0; i < found->count; i++) hits += referring.passes[i] && referred.passes[i];
    f64 rows = to.source->rows / fmax(referred.rest, 1e-12);
    return rows / fmax(share_seen(hits, referring.count, rows / formula), 1e-12);
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const f64 *)a > *(const f64 *)b) - (*(const f64 *)a < *(const f64 *)b);
}

// The keys of the rows that pass, sorted and without nulls.
struct sorted_keys {
    f64 keys[SAMPLE_ROWS];
    int count, rows;
};

static const struct sorted_keys *keys_of(struct estimator *estimator,
                                         struct value_statistics side) {
    struct planner *planner = estimator->planner;
    const struct sampled *values =
        sample_column(planner, sample_of(planner, side.source->step->table), side.table_column);
    if (!values) return NULL;
    void **known = sample_memory(planner, values, side.source->condition);
    if (*known) return *known;
    struct passing passing = side_passing(estimator, side.source);
    struct sorted_keys *sorted = *known = ARENA_NEW(planner->arena, struct sorted_keys, 1);
    sorted->rows = passing.count;
    for (int i = 0; i < SAMPLE_ROWS; i++)
        if (passing.passes[i] && !isnan(values->numbers[i]))
            sorted->keys[sorted->count++] = values->numbers[i];
    qsort(sorted->keys, (size_t)sorted->count, sizeof(f64), compare_numbers);
    return sorted;
}

// Joins the two samples. That finds the keys that are frequent on both sides.
static f64 domain_by_matching(struct estimator *estimator, struct value_statistics left,
                              struct value_statistics right, f64 formula) {
    const struct sorted_keys *a = keys_of(estimator, left), *b = keys_of(estimator, right);
    if (!a || !b) return formula;
    f64 matches = 0, pairs = (f64)a->rows * b->rows;
    for (int i = 0, first = 0, stop = 0; i < a->count; i++) {
        while (first < b->count && b->keys[first] < a->keys[i]) first++;
        while (stop < b->count && b->keys[stop] <= a->keys[i]) stop++;
        // The samples of one column have the same rows, and each of those matches itself.
        bool is_itself = left.table == right.table && left.table_column == right.table_column;
        matches += GREATER(stop - first - is_itself, 0);
    }
    if (matches >= FEWEST_MATCHES && left.table == right.table)
        return fmin(pairs / matches, formula);
    if (matches >= FEWEST_MATCHES) return pairs / matches;
    return left.table == right.table ? formula : fmax(formula, pairs / (2 * FEWEST_MATCHES));
}

f64 sample_key_domain(struct estimator *estimator, struct value_statistics left,
                      struct value_statistics right, f64 formula) {
    if (left.table_column < 0 || right.table_column < 0 ||
        !can_sample(estimator, left.source->step) || !can_sample(estimator, right.source->step))
        return formula;
    // Both keys have a bound, most likely the same one, and the formula has allowed for that.
    if (left.table_rows < (f64)left.table->rows && right.table_rows < (f64)right.table->rows)
        return formula;
    if (estimator->sampled_key_count++ >= MOST_SAMPLED_KEYS) return formula;
    bool is_left_larger = left.table->rows >= right.table->rows;
    struct value_statistics larger = is_left_larger ? left : right;
    struct value_statistics smaller = is_left_larger ? right : left;
    f64 domain = domain_by_looking_up(estimator, larger, smaller, formula);
    if (domain == 0) domain = domain_by_looking_up(estimator, smaller, larger, formula);
    return fmax(domain > 0 ? domain : domain_by_matching(estimator, left, right, formula), 1);
}
