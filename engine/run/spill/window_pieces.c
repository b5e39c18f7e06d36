// Ranks a window's sorted rows on their way into a table, and notes where that can be cut.
#include "engine/run/spill/partitioner.h"
#include "engine/run/spill/window.h"

enum { RANKINGS = 3 };

struct cutter {
    struct sink sink;
    struct spill *spill;
    const struct step *window;
    struct partitioner *partitioner;
    int *key_places;         // among the batches' columns
    struct row_buffer *last; // the keys of the row before the batch
    int64_t piece_rows;
    int64_t position, partition_first, peers_first, dense_rank;
    struct window_piece open;
    bool open_is_of_peers; // it has some rows of a group that is larger than a piece
    struct pieces pieces;
};

// How many keys, from the first on, the row shares with the one before it.
static int shared_keys(const struct cutter *cutter, struct batch batch, int64_t row) {
    int key = 0;
    for (; key < cutter->window->order_count; key++) {
        const struct array *own = &batch.columns[cutter->key_places[key]];
        if (row ? arrays_compare(own, row, own, row - 1)
                : arrays_compare(own, 0, &cutter->last->columns[key], 0))
            break;
    }
    return key;
}

static void cut_at(struct cutter *cutter, int64_t position) {
    struct window_piece *open = &cutter->open;
    open->rows = position - open->first;
    ARENA_PUSH(cutter->spill->planner.arena, cutter->pieces.items, cutter->pieces.count) = *open;
    bool starts_partition = position == cutter->partition_first;
    *open = (struct window_piece){position, 0, !starts_partition, starts_partition};
    cutter->open_is_of_peers = position > cutter->peers_first;
}

// A full piece gives its last partition, or else its last group of peers, to the next.
static void consider_cut(struct cutter *cutter) {
    struct window_piece *open = &cutter->open;
    int64_t here = cutter->position;
    if ((open->is_of_large && here == cutter->partition_first) ||
        (cutter->open_is_of_peers && here == cutter->peers_first)) {
        cut_at(cutter, here);
    } else if (here - open->first >= cutter->piece_rows) {
        open->is_of_large |= cutter->partition_first <= open->first;
        cut_at(cutter, cutter->partition_first > open->first ? cutter->partition_first
                       : cutter->peers_first > open->first   ? cutter->peers_first
                                                             : here);
    }
}

static void rank_rows(struct cutter *cutter, struct batch batch, int64_t *rankings) {
    for (int64_t row = 0; row < batch.rows; row++, cutter->position++) {
        int shared = cutter->position ? shared_keys(cutter, batch, row) : -1;
        if (shared < cutter->window->partition_count)
            cutter->partition_first = cutter->position, cutter->dense_rank = 0;
        if (shared < cutter->window->order_count)
            cutter->peers_first = cutter->position, cutter->dense_rank++;
        consider_cut(cutter);
        rankings[row] = cutter->position - cutter->partition_first + 1;
        rankings[batch.rows + row] = cutter->peers_first - cutter->partition_first + 1;
        rankings[2 * batch.rows + row] = cutter->dense_rank;
    }
}

static enum status take_sorted(struct sink *sink, struct batch batch, struct error *error) {
    struct cutter *cutter = (struct cutter *)sink;
    struct sink *next = &cutter->partitioner->sink;
    int width = cutter->partitioner->columns.count - RANKINGS;
    struct arena arena = {0};
    int64_t *rankings = ARENA_NEW(&arena, int64_t, RANKINGS * batch.rows);
    struct array *columns = ARENA_NEW(&arena, struct array, width + RANKINGS);
    memcpy(columns, batch.columns, sizeof *columns * (size_t)width);
    for (int i = 0; i < RANKINGS; i++)
        columns[width + i] = (struct array){type_of(TYPE_INT64), batch.rows, .storage = STORAGE_I64,
                                            .values = rankings + i * batch.rows};
    rank_rows(cutter, batch, rankings);
    enum status status = next->take(next, (struct batch){batch.rows, columns}, error);
    row_buffer_clear(cutter->last, true);
    for (int i = 0; i < cutter->window->order_count && status == STATUS_OK; i++)
        status = row_buffer_append(cutter->last, i, &batch.columns[cutter->key_places[i]],
                                   (struct selection){NULL, batch.rows - 1, 1}, error);
    arena_release(&arena);
    return status;
}

static int64_t count_rows(struct spill *spill, const struct job *job, struct step *step) {
    const struct step *below = step_under_projections(step);
    if (below->kind == STEP_SCAN) return below->limit;
    struct step *counting = algebra_aggregate(&spill->planner, step);
    column_id count = algebra_add_aggregate(&spill->planner, counting, "rows", type_of(TYPE_INT64),
                                            (struct aggregate){.function = AGGREGATE_COUNT});
    const struct array *counts =
        parts_collect(spill, job, parts_of_one(spill, counting), (struct columns){1, &count});
    return *(const int64_t *)counts->values;
}

struct pieces pieces_write(struct spill *spill, const struct job *job, const struct step *window,
                           int count) {
    struct planner *planner = &spill->planner;
    struct step *input = spill_unless_plain(spill, job, window->input, true);
    struct columns given = input->outputs, all = algebra_clone(planner, input)->outputs, keys = {0};
    struct cutter cutter = {{take_sorted},
                            spill,
                            window,
                            .key_places = ARENA_NEW(planner->arena, int, window->order_count),
                            .piece_rows = GREATER(count_rows(spill, job, input) / count, 1),
                            .open.starts_partition = true};
    for (int i = 0; i < window->order_count; i++) {
        ARENA_PUSH(planner->arena, keys.ids, keys.count) = window->orders[i].expr->column;
        while (given.ids[cutter.key_places[i]] != keys.ids[i]) cutter.key_places[i]++;
    }
    column_id *rankings[] = {&cutter.pieces.row_number, &cutter.pieces.rank,
                             &cutter.pieces.dense_rank};
    for (int i = 0; i < RANKINGS; i++)
        ARENA_PUSH(planner->arena, all.ids, all.count) = *rankings[i] =
            planner_column(planner, "rank", type_of(TYPE_INT64));
    cutter.last = spill_row_buffer(spill, keys);
    cutter.partitioner = partitioner_open(spill, all, 1);
    if (keys.count) input = algebra_sort(planner, input, window->orders, window->order_count);
    parts_run(spill, job, parts_of_one(spill, input), given, true, &cutter.sink);
    cut_at(&cutter, cutter.position);
    cutter.pieces.scan = *partitioner_finish(cutter.partitioner);
    return cutter.pieces;
}

struct step *pieces_slice(struct spill *spill, const struct pieces *pieces, int first, int end) {
    const struct window_piece *from = &pieces->items[first], *last = &pieces->items[end - 1];
    return step_slice(spill, pieces->scan, from->first, last->first + last->rows - from->first);
}
