// Divides sorts into ranges that a sample of their keys gives. A row's position is its last key, so
// equal keys can be parted, and stay in their order.
#include "engine/run/spill/partitioner.h"

#include <stdlib.h>

enum { SAMPLES_FOR_A_PART = 32, ROUNDS_IN_A_BUFFER = 8, TOP_K_SHRINKAGE = 4 };

struct sort_sample {
    int64_t row;              // in the row buffer
    int64_t position, weight; // in the input, and the rows that it stands for
};

// The input's length is not known, so the rows between samples double after each `round` of them.
// A round of long keys ends sooner, once it has taken `round_bytes`.
struct sampler {
    struct sink sink;
    struct arena *arena;
    const struct step *sort;
    struct row_buffer *keys;
    struct sort_sample *samples, *bounds; // a bound is the first row of a range
    int64_t count, round, round_bytes, round_first, rows, stretch_start, stretch_rows;
    int bound_count;
};

static bool comes_before(const struct sampler *sampler, const struct array *keys, int64_t row,
                         int64_t position, const struct sort_sample *sample) {
    for (int i = 0; i < sampler->sort->order_count; i++) {
        const struct sort_order *order = &sampler->sort->orders[i];
        const struct array *a = &keys[i], *b = &sampler->keys->columns[i];
        bool is_null = array_is_null(a, row);
        if (is_null != array_is_null(b, sample->row)) return is_null == order->nulls_first;
        int sign = arrays_compare(a, row, b, sample->row);
        if (sign) return (sign < 0) != order->descending;
    }
    return position < sample->position;
}

static int compare_samples(const void *left, const void *right, void *context) {
    const struct sampler *sampler = context;
    const struct sort_sample *a = left, *b = right;
    if (a->row == b->row) return 0;
    return comes_before(sampler, sampler->keys->columns, a->row, a->position, b) ? -1 : 1;
}

static enum status take_samples(struct sink *sink, struct batch batch, struct error *error) {
    struct sampler *sampler = (struct sampler *)sink;
    enum status status = STATUS_OK;
    while (status == STATUS_OK) {
        // Anywhere in its stretch, so that no period of the input is missed.
        int64_t position =
            sampler->stretch_start +
            (int64_t)((hash_word((u64)sampler->count) >> 8) % (u64)sampler->stretch_rows);
        if (position >= sampler->rows + batch.rows) break;
        for (int i = 0; i < sampler->sort->order_count && status == STATUS_OK; i++)
            status =
                row_buffer_append(sampler->keys, i, &batch.columns[i],
                                  (struct selection){NULL, position - sampler->rows, 1}, error);
        struct sort_sample sample = {sampler->count, position, sampler->stretch_rows};
        ARENA_PUSH(sampler->arena, sampler->samples, sampler->count) = sample;
        sampler->stretch_start += sampler->stretch_rows;
        if (status != STATUS_OK ||
            (sampler->count - sampler->round_first < sampler->round &&
             arrays_bytes(sampler->keys->columns, sampler->sort->order_count, sampler->round_first,
                          sampler->count) < sampler->round_bytes))
            continue;
        sampler->round_first = sampler->count;
        sampler->stretch_rows *= 2;
    }
    sampler->rows += batch.rows;
    return status;
}

// The least sample is never a bound, so every range is smaller than the whole.
static void choose_bounds(struct sampler *sampler, int count) {
    if (sampler->count)
        qsort_r(sampler->samples, (size_t)sampler->count, sizeof(struct sort_sample),
                compare_samples, sampler);
    int64_t rows = 0;
    for (int64_t i = 0; i < sampler->count; rows += sampler->samples[i++].weight)
        if (rows * count >= (sampler->bound_count + 1) * sampler->stretch_start)
            ARENA_PUSH(sampler->arena, sampler->bounds, sampler->bound_count) = sampler->samples[i];
}

// A number that never falls as the rows rise in the order of their first key. So two rows need be
// compared only if they have the same.
static int64_t rank_of(const struct sort_order *order, const struct array *key, int64_t row) {
    if (array_is_null(key, row)) return order->nulls_first ? I64_MIN : I64_MAX;
    int64_t rank = array_rank(key, row);
    return order->descending ? ~rank : rank;
}

static int count_below(const int64_t *ranks, int count, int64_t rank) {
    int below = 0;
    for (int step = MOST_PARTS / 2; step; step /= 2)
        below += ranks[LESSER(below + step, count) - 1] < rank ? step : 0;
    return LESSER(below, count);
}

// The keys are the columns after those that are kept.
static void route_by_range(const struct partitioner *partitioner, struct batch batch, int64_t start,
                           int64_t stop, u8 *parts) {
    const struct sampler *sampler = partitioner->context;
    const struct array *keys = batch.columns + partitioner->columns.count;
    const struct sort_order *order = sampler->sort->orders;
    int count = sampler->bound_count;
    int64_t ranks[MOST_PARTS];
    for (int i = 0; i < count; i++)
        ranks[i] = rank_of(order, sampler->keys->columns, sampler->bounds[i].row);
    for (int64_t row = start; row < stop; row++) {
        int64_t rank = rank_of(order, keys, row);
        int low = count_below(ranks, count, rank);
        int high = low < count && ranks[low] == rank ? count : low;
        while (low < high) {
            int middle = (low + high) / 2;
            if (comes_before(sampler, keys, row, partitioner->position + row,
                             &sampler->bounds[middle]))
                high = middle;
            else
                low = middle + 1;
        }
        parts[row - start] = (u8)low;
    }
}

static struct parts write_ranges(struct spill *spill, const struct job *job, struct step *keyed,
                                 struct columns columns, const struct sampler *sampler) {
    const struct step *sort = sampler->sort;
    struct partitioner *partitioner =
        partitioner_open(spill, keyed->input->outputs, sampler->bound_count + 1);
    partitioner->route = route_by_range;
    partitioner->context = sampler;
    partitioner->wanted_rows = sort->limit;
    struct step **scans =
        partitioner_fill(partitioner, job, parts_of_one(spill, keyed), columns, true);
    struct parts parts = {.passes = 1};
    int64_t wanted = sort->limit;
    for (int i = 0; i < partitioner->part_count && (wanted > 0 || !i);
         wanted -= scans[i++]->limit) {
        struct step *part = step_over(spill, sort, scans[i]);
        part->limit = wanted < scans[i]->limit ? wanted : NO_LIMIT;
        part->estimated_rows = (f64)GREATER(LESSER(wanted, scans[i]->limit), 1);
        parts_add(spill, &parts, part);
    }
    return parts;
}

static struct parts divide_into_ranges(struct spill *spill, const struct job *job,
                                       struct step *step, struct step *input, int count) {
    struct planner *planner = &spill->planner;
    struct step *keyed = algebra_project(planner, input);
    struct columns all = algebra_clone(planner, input)->outputs;
    for (int i = 0; i < step->order_count; i++)
        ARENA_PUSH(planner->arena, all.ids, all.count) =
            algebra_define(planner, keyed, "key", step->orders[i].expr);
    struct columns keys = {step->order_count, all.ids + input->outputs.count};
    struct sampler sampler = {{take_samples},
                              planner->arena,
                              step,
                              spill_row_buffer(spill, keys),
                              .round = SAMPLES_FOR_A_PART * count,
                              .round_bytes = spill->query->space.buffer_bytes / ROUNDS_IN_A_BUFFER,
                              .stretch_rows = 1};
    parts_run(spill, job, parts_of_one(spill, keyed), keys, true, &sampler.sink);
    choose_bounds(&sampler, count);
    return sampler.bound_count ? write_ranges(spill, job, keyed, all, &sampler) : (struct parts){0};
}

struct parts divide_sort(struct spill *spill, const struct job *job, struct step *step, int count) {
    struct step *input = spill_unless_plain(spill, job, step->input, true);
    if (step->limit >= step_plain_scan(input)->limit / count / TOP_K_SHRINKAGE)
        return divide_into_ranges(spill, job, step, input, count);
    return parts_of_one(spill, step_combine(spill, job, step, step_slices(spill, input, count)));
}
