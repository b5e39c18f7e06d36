#include "engine/run/spill/partitioner.h"

#include "engine/catalog/temporary.h"
#include "engine/run/host_admission.h"
#include "engine/run/spill/packed_rows.h"

enum {
    ROW_BUFFER_BYTES = 32 << 20,
    ROW_BUFFER_BUDGET_SHARE = 32,
    ROUTED_ROWS = 4096,
    HURRIED_ROWS = 8192,
    // Rows are packed if a segment would have less than this for each column, and could be so many
    // times as long.
    SHORT_COLUMN_BYTES = 12 << 10,
    PACKING_GAIN = 2,
};

// Some rows of a batch on their way into the row buffers.
struct delivery {
    struct partitioner *partitioner;
    struct batch batch;
    int64_t start, stop;
    u8 *routes;
    struct array numbers;
    struct selection selections[MOST_PARTS];
};

// A row buffer may take half as much again as it holds, and is encoded beside itself.
static int64_t row_buffer_limit_bytes(const struct spill *spill, int part_count) {
    return LESSER(LESSER(ROW_BUFFER_BYTES, spill->device_bytes / ROW_BUFFER_BUDGET_SHARE),
                  spill->query->space.buffer_bytes / 3 * 2 / GREATER(part_count, 4));
}

static enum status route_some(void *context, int64_t index, struct error *error) {
    (void)error;
    struct delivery *delivery = context;
    int64_t start = delivery->start + index * ROUTED_ROWS;
    delivery->partitioner->route(delivery->partitioner, delivery->batch, start,
                                 LESSER(start + ROUTED_ROWS, delivery->stop),
                                 delivery->routes + index * ROUTED_ROWS);
    return STATUS_OK;
}

// Lists each part's rows, in their order.
static enum status select_rows(struct delivery *delivery, struct arena *arena,
                               struct error *error) {
    const struct partitioner *partitioner = delivery->partitioner;
    int64_t rows = delivery->stop - delivery->start;
    if (!partitioner->route) {
        delivery->selections[0] = (struct selection){NULL, delivery->start, rows};
        return STATUS_OK;
    }
    delivery->routes = ARENA_NEW(arena, u8, rows);
    enum status status = workers_run(partitioner->spill->query->engine->workers,
                                     (rows - 1) / ROUTED_ROWS + 1, route_some, delivery, error);
    int32_t *listed = ARENA_NEW(arena, int32_t, rows), *next[MOST_PARTS];
    for (int64_t i = 0; i < rows; i++) delivery->selections[delivery->routes[i]].count++;
    for (int part = 0; part < partitioner->part_count; listed += delivery->selections[part++].count)
        delivery->selections[part].listed = next[part] = listed;
    for (int64_t i = 0; i < rows; i++)
        *next[delivery->routes[i]]++ = (int32_t)(delivery->start + i);
    return status;
}

static void drop_unwanted(const struct partitioner *partitioner, struct selection *selections) {
    int64_t earlier_rows = 0;
    for (int i = 1; i < partitioner->part_count; i++) {
        earlier_rows += partitioner->parts[i - 1].rows + selections[i - 1].count;
        if (earlier_rows < partitioner->wanted_rows) continue;
        temporary_clear(partitioner->parts[i].table);
        row_buffer_clear(partitioner->parts[i].buffer, false);
        selections[i].count = 0;
    }
}

// Some parts whose row buffers are written at once.
struct flushing {
    struct spill_space *space;
    struct row_buffer **buffers;
    const struct plain_segment *segments;
    bool to_disk;
};

static enum status write_packed(void *context, int64_t index, struct error *error) {
    const struct flushing *flushing = context;
    return packed_rows_write(flushing->buffers[index], flushing->space,
                             flushing->segments[index].table, flushing->to_disk, error);
}

// Writes the row buffers that hold at least so much. Encoding takes room, so no more of them are
// encoded at a time than there are threads.
static enum status flush(struct partitioner *partitioner, int64_t least_bytes,
                         struct error *error) {
    struct query *query = partitioner->spill->query;
    struct row_buffer *buffers[MOST_PARTS];
    struct plain_segment segments[MOST_PARTS];
    struct flushing flushing = {&query->space, buffers, segments, false};
    enum status status = STATUS_OK;
    for (int first = 0, end; first < partitioner->part_count && status == STATUS_OK; first = end) {
        int count = 0;
        int64_t size_bytes = 0;
        for (end = first; end < partitioner->part_count &&
                          (partitioner->by_part || count < workers_count(query->engine->workers)) &&
                          size_bytes < query->space.buffer_bytes / 8 + 1;
             end++) {
            struct row_buffer *buffer = partitioner->parts[end].buffer;
            int64_t own_bytes = row_buffer_bytes(buffer);
            if (!buffer->rows || (own_bytes < least_bytes && buffer->rows < SEGMENT_ROWS / 2))
                continue;
            size_bytes += own_bytes;
            buffers[count] = buffer;
            segments[count++] =
                (struct plain_segment){partitioner->parts[end].table, buffer->rows, buffer->columns,
                                       buffer->rows < HURRIED_ROWS};
        }
        if (!count) continue;
        status =
            host_choose_tier(query->entrant, &query->space, size_bytes, &flushing.to_disk, error);
        if (status == STATUS_OK)
            status =
                partitioner->by_part
                    ? workers_run(query->engine->workers, count, write_packed, &flushing, error)
                    : temporary_append(segments, count, flushing.to_disk, error);
        // Rows that come in order fill one buffer after another, each far past its share.
        while (count--)
            row_buffer_clear(buffers[count], row_buffer_bytes(buffers[count]) < 2 * least_bytes);
    }
    return status;
}

static int tasks_for_a_column(const struct partitioner *partitioner) {
    return LESSER(partitioner->part_count,
                  workers_count(partitioner->spill->query->engine->workers));
}

static const struct array *delivered_column(const struct delivery *delivery, int64_t column) {
    return column < partitioner_given_count(delivery->partitioner)
               ? &delivery->batch.columns[column]
               : &delivery->numbers;
}

// The tasks go column by column, so that what they pick from stays in the cache.
static enum status append_column(void *context, int64_t index, struct error *error) {
    const struct delivery *delivery = context;
    const struct partitioner *partitioner = delivery->partitioner;
    int tasks = tasks_for_a_column(partitioner), column = (int)(index / tasks);
    int share = (int)(index % tasks), first = partitioner->part_count * share / tasks,
        end = partitioner->part_count * (share + 1) / tasks;
    const struct array *values = delivered_column(delivery, column);
    enum status status = STATUS_OK;
    for (int part = first; part < end && status == STATUS_OK; part++)
        status = row_buffer_append(partitioner->parts[part].buffer, column, values,
                                   delivery->selections[part], error);
    return status;
}

static enum status order_column(void *context, int64_t column, struct error *error) {
    const struct delivery *delivery = context;
    return row_buffer_append(
        delivery->partitioner->by_part, (int)column, delivered_column(delivery, column),
        (struct selection){delivery->selections->listed, 0, delivery->stop - delivery->start},
        error);
}

static enum status pack_share(void *context, int64_t share, struct error *error) {
    const struct delivery *delivery = context;
    const struct partitioner *partitioner = delivery->partitioner;
    int64_t tasks = tasks_for_a_column(partitioner),
            end = partitioner->part_count * (share + 1) / tasks;
    enum status status = STATUS_OK;
    for (int64_t part = partitioner->part_count * share / tasks; part < end && status == STATUS_OK;
         part++) {
        struct selection rows = delivery->selections[part];
        int64_t start = rows.listed - delivery->selections->listed;
        status = packed_rows_add(partitioner->parts[part].buffer, partitioner->by_part, start,
                                 start + rows.count, error);
    }
    return status;
}

static enum status fill_buffers(struct delivery *delivery, struct error *error) {
    const struct partitioner *partitioner = delivery->partitioner;
    struct workers *workers = partitioner->spill->query->engine->workers;
    int64_t tasks = tasks_for_a_column(partitioner), columns = partitioner->columns.count;
    if (!partitioner->by_part)
        return workers_run(workers, tasks * columns, append_column, delivery, error);
    row_buffer_clear(partitioner->by_part, true);
    enum status status = workers_run(workers, columns, order_column, delivery, error);
    return status == STATUS_OK ? workers_run(workers, tasks, pack_share, delivery, error) : status;
}

static enum status deliver(struct partitioner *partitioner, struct batch batch, int64_t start,
                           int64_t stop, struct error *error) {
    int64_t limit_bytes = row_buffer_limit_bytes(partitioner->spill, partitioner->part_count);
    if (stop - start > 1 &&
        arrays_bytes(batch.columns, partitioner_given_count(partitioner), start, stop) >
            limit_bytes * GREATER(partitioner->part_count / 4, 1)) {
        int64_t middle = start + (stop - start) / 2;
        enum status status = deliver(partitioner, batch, start, middle, error);
        return status == STATUS_OK ? deliver(partitioner, batch, middle, stop, error) : status;
    }
    struct arena arena = {0};
    struct delivery delivery = {partitioner, batch, start, .stop = stop};
    enum status status = select_rows(&delivery, &arena, error);
    if (partitioner->numbers_rows) {
        int64_t *numbers = ARENA_NEW(&arena, int64_t, stop);
        for (int64_t row = start; row < stop; row++) numbers[row] = partitioner->position + row;
        delivery.numbers =
            (struct array){type_of(TYPE_INT64), stop, .storage = STORAGE_I64, .values = numbers};
    }
    drop_unwanted(partitioner, delivery.selections);
    for (int i = 0; i < partitioner->part_count; i++) {
        int64_t rows = delivery.selections[i].count;
        partitioner->parts[i].rows += rows;
        partitioner->parts[i].buffer->rows += rows;
    }
    if (status == STATUS_OK) status = fill_buffers(&delivery, error);
    arena_release(&arena);
    return status == STATUS_OK ? flush(partitioner, limit_bytes * 3 / 4 + 1, error) : status;
}

static enum status take(struct sink *sink, struct batch batch, struct error *error) {
    struct partitioner *partitioner = (struct partitioner *)sink;
    int64_t start = GREATER(partitioner->skipped_rows - partitioner->position, 0);
    enum status status =
        start < batch.rows ? deliver(partitioner, batch, start, batch.rows, error) : STATUS_OK;
    partitioner->spill->query->statistics.spilled_bytes +=
        arrays_bytes(batch.columns, partitioner_given_count(partitioner), start, batch.rows);
    partitioner->position += batch.rows;
    return status;
}

static struct field *fields_of(struct spill *spill, struct columns columns) {
    struct field *fields = ARENA_NEW(spill->planner.arena, struct field, columns.count);
    for (int i = 0; i < columns.count; i++) fields[i] = spill->plan.columns[columns.ids[i]];
    return fields;
}

static struct row_buffer *open_buffer(struct spill *spill, const struct field *fields, int count) {
    const struct spill_space *space = &spill->query->space;
    return ARENA_PUSH(spill->planner.arena, spill->row_buffers, spill->row_buffer_count) =
               row_buffer_open(space->host, space->label, fields, count);
}

struct row_buffer *spill_row_buffer(struct spill *spill, struct columns columns) {
    return open_buffer(spill, fields_of(spill, columns), columns.count);
}

struct collector {
    struct sink sink;
    struct row_buffer *rows;
};

static enum status collect(struct sink *sink, struct batch batch, struct error *error) {
    struct row_buffer *rows = ((struct collector *)sink)->rows;
    enum status status = STATUS_OK;
    for (int i = 0; i < rows->column_count && status == STATUS_OK; i++)
        status = row_buffer_append(rows, i, &batch.columns[i],
                                   (struct selection){NULL, 0, batch.rows}, error);
    return status;
}

const struct array *parts_collect(struct spill *spill, const struct job *job, struct parts parts,
                                  struct columns columns) {
    struct collector collector = {{collect}, spill_row_buffer(spill, columns)};
    parts_run(spill, job, parts, columns, true, &collector.sink);
    return collector.rows->columns;
}

struct partitioner *partitioner_open(struct spill *spill, struct columns columns, int part_count) {
    struct arena *arena = spill->planner.arena;
    const struct field *fields = fields_of(spill, columns);
    struct partitioner_part *parts = ARENA_NEW(arena, struct partitioner_part, part_count);
    for (int i = 0; i < part_count; i++) {
        parts[i].buffer = open_buffer(spill, fields, columns.count);
        parts[i].table = ARENA_PUSH(arena, spill->tables, spill->table_count) = temporary_open(
            spill->query->engine->catalog, &spill->query->space, fields, columns.count);
    }
    struct partitioner partitioner = {
        {take}, spill, columns, .part_count = part_count, .parts = parts, .wanted_rows = NO_LIMIT};
    int64_t limit_bytes = row_buffer_limit_bytes(spill, part_count);
    if (limit_bytes < (int64_t)SHORT_COLUMN_BYTES * columns.count &&
        limit_bytes * PACKING_GAIN <= row_buffer_limit_bytes(spill, 1))
        partitioner.by_part = open_buffer(spill, fields, columns.count);
    return arena_copy(arena, &partitioner, sizeof partitioner);
}

struct step **partitioner_finish(struct partitioner *partitioner) {
    struct planner *planner = &partitioner->spill->planner;
    planner_check(planner, flush(partitioner, 0, planner->error));
    if (partitioner->by_part) row_buffer_clear(partitioner->by_part, false);
    struct step **scans = ARENA_NEW(planner->arena, struct step *, partitioner->part_count);
    int *sources = ARENA_NEW(planner->arena, int, partitioner->columns.count);
    for (int i = 0; i < partitioner->columns.count; i++) sources[i] = i;
    for (int i = 0; i < partitioner->part_count; i++) {
        struct step *scan = scans[i] = algebra_step(planner, STEP_SCAN, NULL);
        row_buffer_clear(partitioner->parts[i].buffer, false);
        scan->table = partitioner->parts[i].table;
        scan->outputs = partitioner->columns;
        scan->sources = sources;
        scan->limit = scan->table->rows;
        scan->estimated_rows = (f64)GREATER(scan->limit, 1);
    }
    return scans;
}

enum status partitioner_unpack(struct spill *spill, struct table *table, struct error *error) {
    return temporary_has_packed(table)
               ? packed_rows_unpack(spill->query, table, row_buffer_limit_bytes(spill, 1) * 3 / 4,
                                    error)
               : STATUS_OK;
}

struct step **partitioner_fill(struct partitioner *partitioner, const struct job *job,
                               struct parts parts, struct columns columns, bool is_ordered) {
    parts_run(partitioner->spill, job, parts, columns, is_ordered, &partitioner->sink);
    return partitioner_finish(partitioner);
}

struct step *spill_parts(struct spill *spill, const struct job *job, struct parts parts,
                         struct columns columns, bool is_ordered) {
    return *partitioner_fill(partitioner_open(spill, columns, 1), job, parts, columns, is_ordered);
}

struct step *spill_step(struct spill *spill, const struct job *job, struct step *step,
                        bool is_ordered) {
    return spill_parts(spill, job, parts_of_one(spill, step), step->outputs, is_ordered);
}

struct step *spill_numbered(struct spill *spill, const struct job *job, struct step *step,
                            column_id number) {
    struct columns columns = algebra_clone(&spill->planner, step)->outputs;
    ARENA_PUSH(spill->planner.arena, columns.ids, columns.count) = number;
    struct partitioner *partitioner = partitioner_open(spill, columns, 1);
    partitioner->numbers_rows = true;
    return *partitioner_fill(partitioner, job, parts_of_one(spill, step), step->outputs, true);
}

struct step *spill_unless_plain(struct spill *spill, const struct job *job, struct step *step,
                                bool is_ordered) {
    return step_plain_scan(step) && !job->is_volatile ? step
                                                      : spill_step(spill, job, step, is_ordered);
}
