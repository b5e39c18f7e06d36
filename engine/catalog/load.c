// Makes vectors from a table's files. A task reads one leaf over one run, which also gives the
// lists and structs above that leaf.
#include "engine/catalog/cache/overflow.h"
#include "engine/catalog/data/remote.h"
#include "engine/catalog/scan.h"
#include "engine/column/encode/encode.h"

#include <stdlib.h>

enum { WORTH_MOVING_SHARE = 256, AMPLE_ROOM_BYTES = 256 << 20 };
// A smaller table crosses the link in a moment, and then only the segments that a plan reads do.
enum { PREFETCHED_FROM_ROWS = 1 << 23 };

// A leaf to read, and the parts on its path that are wanted.
struct column_reading {
    int leaf;
    int first, count; // in load->parts
    int64_t first_segment;
};

// Neither is set for a part that came from the cache.
struct vector_maker {
    struct encoder *encoder;
    struct overflow *overflow;
    int64_t first_segment; // those before it need not be read
};

struct spare_gather {
    struct gather gather;
    struct spare_gather *next;
};

struct load {
    struct table_state *table;
    const struct watch *watch;
    struct arena arena;
    const int *parts;
    int count;
    struct loaded *out;
    bool is_overflowing;
    struct pool *device;         // to which segments are copied as they come, or NULL
    struct vector_maker *makers; // for each of `parts`
    struct column_reading *readings;
    int reading_count;
    int64_t shares;            // the tasks for one leaf of one run
    struct prefetch *prefetch; // if it reads objects, which goes run by run and not leaf by leaf
    // Tasks pass their buffers on, because touching fresh memory costs as much as decoding.
    pthread_mutex_t lock;
    struct spare_gather *spares;
};

static struct spare_gather *take_gather(struct load *load) {
    pthread_mutex_lock(&load->lock);
    struct spare_gather *spare = load->spares;
    if (spare) load->spares = spare->next;
    pthread_mutex_unlock(&load->lock);
    if (spare) return spare;
    spare = heap_allocate(sizeof *spare);
    spare->gather.host = load->table->column_cache->host;
    spare->gather.is_for_encoder = true;
    return spare;
}

static void return_gather(struct load *load, struct spare_gather *spare) {
    pthread_mutex_lock(&load->lock);
    spare->next = load->spares;
    load->spares = spare;
    pthread_mutex_unlock(&load->lock);
}

static bool needs_conversion(const struct table_state *table) {
    for (int i = 0; i < table->member_count; i++)
        if (table->members[i].columns) return true;
    return false;
}

// Narrows the run to the segments of one task, at whose first row it makes the scan start.
static enum status take_share(const struct load *load, int64_t share, struct file_scan *scan,
                              struct run *run, struct error *error) {
    bool can_seek = false;
    if (load->shares > 1 && run->segment_count > 1 && scan_can_seek(scan, &can_seek, error))
        return error->status;
    int64_t shares = can_seek ? LESSER(load->shares, run->segment_count) : 1;
    int64_t first = run->segment_count * LESSER(share, shares) / shares;
    int64_t end = run->segment_count * LESSER(share + 1, shares) / shares;
    const int64_t *start = &load->table->table.segment_start[run->first_segment];
    scan->skipped_rows = start[first] - start[0];
    run->first_segment += first;
    run->segment_count = end - first;
    return STATUS_OK;
}

static enum status read_run(void *context, int64_t task, struct error *error) {
    struct load *load = context;
    struct table_state *table = load->table;
    int64_t index = task / load->shares;
    bool by_run = table->reads_by_run || load->prefetch;
    const struct column_reading *reading =
        &load->readings[by_run ? index % load->reading_count : index / table->run_count];
    struct run run = table->runs[by_run ? index / load->reading_count : index % table->run_count];
    if (run.first_segment + run.segment_count <= reading->first_segment) return STATUS_OK;
    struct spare_gather *spare = take_gather(load);
    bool is_checked = needs_conversion(table) || type_has_meaning(table->parts[reading->leaf].type);
    struct gather *gather = reading->count || is_checked ? &spare->gather : NULL;
    spare->gather.label = part_label(&table->parts[reading->leaf], "reading");

    struct file_scan scan;
    scan_open(&scan, table, reading->leaf, run.first_stretch, load->watch);
    enum status status = take_share(load, task % load->shares, &scan, &run, error);
    for (int64_t i = 0; status == STATUS_OK && i < run.segment_count; i++) {
        int64_t segment = run.first_segment + i;
        const int64_t *start = &table->table.segment_start[segment];
        status = scan_read(&scan, start[1] - start[0], gather, error);
        for (int k = reading->first; status == STATUS_OK && k < reading->first + reading->count;
             k++) {
            const struct vector_maker *maker = &load->makers[k];
            if (segment < maker->first_segment) continue;
            struct array values = gather_array(gather, table->parts[load->parts[k]].depth);
            if (maker->encoder) status = encoder_add(maker->encoder, segment, &values, 0, error);
            if (maker->encoder && load->device && status == STATUS_OK)
                encoder_prefetch(maker->encoder, segment, load->device);
            if (maker->overflow) status = overflow_add(maker->overflow, segment, &values, error);
        }
    }
    scan_close(&scan);
    return_gather(load, spare);
    // A value that is too large is no damage: only a plan that reads its column fails.
    if (status != STATUS_OVERFLOW || gather) return status;
    error_release(error);
    return STATUS_OK;
}

// remote_confirm has to follow.
static enum status read_all(struct load *load, struct error *error) {
    pthread_mutex_init(&load->lock, NULL);
    struct wanted_leaf *leaves = ARENA_NEW(&load->arena, struct wanted_leaf, load->reading_count);
    for (int i = 0; i < load->reading_count; i++)
        leaves[i] = (struct wanted_leaf){load->readings[i].leaf, load->readings[i].first_segment};
    load->prefetch = remote_announce(load->table, leaves, load->reading_count, load->watch);
    struct workers *workers = load->table->column_cache->workers;
    // A few large row groups would leave threads idle. But each share reads the headers of all the
    // pages before it, so there are no more than those threads need.
    int64_t runs = load->table->run_count;
    load->shares = 1;
    if (!load->prefetch && workers_count(workers) > 1 && runs < load->table->table.segment_count)
        load->shares += (2L * workers_count(workers) - 1) / runs;
    enum status status = prefetch_run(
        load->prefetch, workers, load->reading_count * runs * load->shares, read_run, load, error);
    pthread_mutex_destroy(&load->lock);
    while (load->spares) {
        struct spare_gather *spare = load->spares;
        load->spares = spare->next;
        gather_release(&spare->gather);
        free(spare);
    }
    return status;
}

// The leaf to read for the sake of a part above it: a shallow one of a fixed width, if any is.
static int cheapest_leaf(const struct table_state *table, int part) {
    int best = part, least_cost = INT32_MAX;
    for (int i = part; i < table->parts[part].end; i++) {
        const struct part *leaf = &table->parts[i];
        if (leaf->end != i + 1) continue;
        int width = type_is_nested(leaf->type) ? 0 : storage_bytes(type_storage(leaf->type));
        int cost = 32 * leaf->depth + (width && leaf->type->kind != TYPE_UNSUPPORTED ? width : 64);
        if (cost < least_cost) best = i;
        least_cost = LESSER(least_cost, cost);
    }
    return best;
}

// In rising order, the parts of one path follow each other, each below the one before.
static void plan_readings(struct load *load) {
    const struct table_state *table = load->table;
    for (int first = 0, end; first < load->count; first = end) {
        int64_t from = load->makers[first].first_segment;
        for (end = first + 1;
             end < load->count && load->parts[end] < table->parts[load->parts[end - 1]].end; end++)
            from = LESSER(from, load->makers[end].first_segment);
        if (from < table->table.segment_count)
            ARENA_PUSH(&load->arena, load->readings, load->reading_count) = (struct column_reading){
                cheapest_leaf(table, load->parts[end - 1]), first, end - first, from};
    }
}

// Finds the whole vector, or else a start on it, or neither.
static enum status find_encoded(const struct load *load, struct part *part, struct loaded *whole,
                                struct head_start *start, struct error *error) {
    struct column_cache *column_cache = load->table->column_cache;
    struct label label = part_label(part, "column");
    if (!load->is_overflowing) *start = lineage_take(part);
    if (start->vector) return STATUS_OK;
    enum status status = cache_load(column_cache->cache, part_key(part), label,
                                    load->is_overflowing, load->device, load->watch, whole, error);
    if (status != STATUS_OK || whole->vector || load->is_overflowing) return status;
    status =
        cache_load_start(column_cache->cache, part_key(part), label, load->watch, start, error);
    pthread_mutex_lock(&column_cache->lock);
    lineage_note_saved(part, start->segment_count);
    pthread_mutex_unlock(&column_cache->lock);
    return status;
}

// What one part's strings may take while they wait for their dictionary. A GPU would have to be
// sent them, and a small dictionary is built in a moment.
static int64_t provisional_limit_bytes(const struct load *load, const struct part *part) {
    enum { PROVISIONAL_FROM_ROWS = 1 << 18, BUDGET_SHARE = 8 };
    const struct table_state *table = load->table;
    const struct column_cache *column_cache = table->column_cache;
    if (!part->may_be_provisional || !table->lineage || !column_cache->device_is_host ||
        table->table.rows < PROVISIONAL_FROM_ROWS)
        return 0;
    return LESSER(pool_available_bytes(column_cache->host), column_cache->device_bytes) /
           BUDGET_SHARE / load->count;
}

static enum status begin(void *context, int64_t index, struct error *error) {
    struct load *load = context;
    struct table_state *table = load->table;
    struct part *part = &table->parts[load->parts[index]];
    struct vector_maker *maker = &load->makers[index];
    struct head_start start = {0};
    enum status status =
        table->lineage ? find_encoded(load, part, &load->out[index], &start, error) : STATUS_OK;
    maker->first_segment =
        load->out[index].vector ? table->table.segment_count : start.segment_count;
    if (status != STATUS_OK || load->out[index].vector) return status;
    if (load->is_overflowing) return overflow_open(part, &maker->overflow, error);
    maker->encoder = column_cache_encoder(table->column_cache, part_label(part, "column"),
                                          table->table.segment_count);
    if (table->lineage) encoder_keep_notes(maker->encoder);
    if (start.vector)
        encoder_resume(maker->encoder, start.vector, start.segment_count);
    else
        encoder_postpone_dictionary(maker->encoder, provisional_limit_bytes(load, part));
    head_start_release(&start);
    return STATUS_OK;
}

static enum status finish(void *context, int64_t index, struct error *error) {
    struct load *load = context;
    const struct vector_maker *maker = &load->makers[index];
    if (maker->overflow) return overflow_finish(maker->overflow, &load->out[index], error);
    if (!maker->encoder) return STATUS_OK;
    return encoder_finish(maker->encoder, load->table->column_cache->workers, load->watch,
                          &load->out[index].vector, error);
}

static enum status attempt(struct load load, struct error *error) {
    const int count = load.count;
    struct workers *workers = load.table->column_cache->workers;
    load.makers = ARENA_NEW(&load.arena, struct vector_maker, count);
    for (int i = 0; i < count; i++) load.out[i] = (struct loaded){0};

    enum status status = workers_run(workers, count, begin, &load, error);
    if (status != STATUS_OK) goto done;
    plan_readings(&load);
    status = read_all(&load, error);
    // Vectors are finished while their objects are checked, unless that puts them in the cache.
    if (status == STATUS_OK && !load.is_overflowing)
        status = workers_run(workers, count, finish, &load, error);
    status = remote_confirm(load.table, load.prefetch, status, error);
    if (status == STATUS_OK && load.is_overflowing)
        status = workers_run(workers, count, finish, &load, error);
done:
    for (int i = 0; i < count; i++) {
        encoder_close(load.makers[i].encoder);
        overflow_close(load.makers[i].overflow);
        if (status != STATUS_OK) loaded_release(&load.out[i]);
    }
    arena_release(&load.arena);
    return status;
}

// One plan may come to hold all loaded columns, so they must not take the memory that it works in.
static void leave_working_room(const struct load *load) {
    struct column_cache *column_cache = load->table->column_cache;
    int64_t limit_bytes = pool_limit_bytes(column_cache->host);
    int64_t room_bytes = GREATER(limit_bytes / 4, LESSER(limit_bytes / 2, AMPLE_ROOM_BYTES));
    int64_t excess_bytes = pool_in_use_bytes(column_cache->host) + room_bytes - limit_bytes;
    excess_bytes -= column_cache_reclaim(column_cache, excess_bytes);
    for (int i = 0; i < load->count && excess_bytes > 0; i++) {
        const struct vector *vector = load->out[i].vector;
        if (vector->is_provisional || vector->size_bytes < limit_bytes / WORTH_MOVING_SHARE)
            continue;
        excess_bytes -= vector->size_bytes;
        overflow_move(&load->table->parts[load->parts[i]], &load->out[i]);
    }
}

static enum status load_together(struct table_state *table, const int *parts, int count,
                                 const struct watch *watch, struct loaded *out,
                                 struct error *error) {
    struct load load = {.table = table, .watch = watch, .parts = parts, .count = count, .out = out};
    if (table->table.rows >= PREFETCHED_FROM_ROWS) load.device = table->column_cache->device;
    enum status status = attempt(load, error);
    if (!table->lineage) return status;
    if (status == STATUS_OK) leave_working_room(&load);
    if (status != STATUS_OUT_OF_MEMORY) return status;

    struct error second = {0};
    load.is_overflowing = true;
    load.device = NULL;
    status = attempt(load, &second);
    if (status == STATUS_DISK_FULL || status == STATUS_INTERNAL) {
        report_add_tried(error, "to keep the columns on disk: %s", second.detail);
        error_release(&second);
        return error->status;
    }
    return error_move(&second, error);
}

enum status table_load(struct table_state *table, const int *parts, int count,
                       const struct watch *watch, struct loaded *out, struct error *error) {
    // An encoder's own records are outside the budget, so there are never many.
    enum { MOST_PARTS_AT_ONCE = 256 };
    if (table->temporary) return temporary_load(table, parts, count, watch, out, error);
    for (int first = 0; first < count; first += MOST_PARTS_AT_ONCE) {
        if (load_together(table, parts + first, LESSER(count - first, MOST_PARTS_AT_ONCE), watch,
                          out + first, error) == STATUS_OK)
            continue;
        while (first--) loaded_release(&out[first]);
        return error->status;
    }
    return STATUS_OK;
}

enum status table_verify(struct table *table, const struct watch *watch, struct error *error) {
    struct load load = {.table = table_state_of(table), .watch = watch};
    for (int i = 0; i < table->first_part[table->column_count]; i++)
        if (load.table->parts[i].end == i + 1)
            ARENA_PUSH(&load.arena, load.readings, load.reading_count) =
                (struct column_reading){.leaf = i};
    enum status status = read_all(&load, error);
    status = remote_confirm(load.table, load.prefetch, status, error);
    arena_release(&load.arena);
    return status;
}
