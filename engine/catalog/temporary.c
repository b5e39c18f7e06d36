// Each segment of the table is one extent: an entry for each part, then the parts' bytes. So until
// it is scanned, a table on disk takes next to no memory, however many columns it has.
#include "engine/catalog/temporary.h"

#include "engine/catalog/catalog_state.h"
#include "engine/column/encode/piecewise.h"
#include "engine/device/pages.h"

#include <assert.h>
#include <stdlib.h>

struct temporary_table {
    struct spill_space *space;
    struct extent *extents, *packed;
    int64_t *starts, start_count, packed_count, taken_count;
    struct stripe stripe; // for the packed ones, which are short
    int *columns;         // of each part
    bool is_checked;
};

struct part_entry {
    struct segment_summary summary;
    int64_t offset, size_bytes, length;
};

struct table *temporary_open(struct catalog *catalog, struct spill_space *space,
                             const struct field *columns, int column_count) {
    struct table_state *table = table_new(&catalog->column_cache, "spilled", space->label.owner);
    struct temporary_table *temporary = table->temporary =
        ARENA_NEW(&table->arena, struct temporary_table, 1);
    table->is_inline = true;
    table_set_columns(table, type_struct(&table->arena, columns, column_count));
    temporary->space = space;
    temporary->columns = ARENA_NEW(&table->arena, int, table->part_count);
    for (int part = 0, column = 0; part < table->part_count; part++)
        temporary->columns[part] = column += part == table->table.first_part[column + 1];
    ARENA_PUSH(&table->arena, temporary->starts, temporary->start_count) = 0;
    table->table.segment_start = temporary->starts;
    return &table->table;
}

struct appending {
    const struct plain_segment *segments;
    int part_count;
    struct vector **vectors; // of one segment each, by table and then by part
    bool to_disk;
};

static enum status encode_part(void *context, int64_t index, struct error *error) {
    const struct appending *appending = context;
    const struct plain_segment *segment = &appending->segments[index / appending->part_count];
    const struct table_state *table = table_state_of(segment->table);
    const struct spill_space *space = table->temporary->space;
    int part = (int)(index % appending->part_count), column = table->temporary->columns[part];
    return piecewise_encode(space->host, space->label, table->column_cache->workers,
                            &segment->columns[column], part - table->table.first_part[column],
                            segment->is_hurried, &appending->vectors[index], error);
}

static int64_t aligned(int64_t size_bytes) {
    return (size_bytes + BUFFER_ALIGNMENT_BYTES - 1) & -BUFFER_ALIGNMENT_BYTES;
}

static void add_extent(struct table_state *table, struct extent extent, int64_t rows) {
    struct temporary_table *temporary = table->temporary;
    ARENA_PUSH(&table->arena, temporary->extents, table->table.segment_count) = extent;
    int64_t end = temporary->starts[temporary->start_count - 1] + rows;
    ARENA_PUSH(&table->arena, temporary->starts, temporary->start_count) = end;
    table->table.rows = GREATER(table->table.rows, end);
    table->table.segment_start = temporary->starts;
}

static enum status pack_segment(void *context, int64_t index, struct error *error) {
    const struct appending *appending = context;
    struct table_state *table = table_state_of(appending->segments[index].table);
    struct spill_space *space = table->temporary->space;
    struct vector **vectors = appending->vectors + index * table->part_count;
    int64_t offset = aligned(table->part_count * (int64_t)sizeof(struct part_entry)),
            size_bytes = offset;
    for (int i = 0; i < table->part_count; i++)
        size_bytes += aligned(vectors[i]->segments->bytes.host.size_bytes);
    struct buffer packed;
    enum status status = pool_acquire(space->host, size_bytes, space->label, &packed, error);
    if (status != STATUS_OK) return status;
    memset(packed.data, 0, (size_t)offset);
    for (int i = 0; i < table->part_count; i++) {
        const struct buffer *bytes = &vectors[i]->segments->bytes.host;
        ((struct part_entry *)packed.data)[i] = (struct part_entry){
            piecewise_summary(vectors[i]), offset, bytes->size_bytes, vectors[i]->segments->length};
        memset(mempcpy((u8 *)packed.data + offset, bytes->data, (size_t)bytes->size_bytes), 0,
               (size_t)(aligned(bytes->size_bytes) - bytes->size_bytes));
        offset += aligned(bytes->size_bytes);
        vector_release(vectors[i]);
        vectors[i] = NULL;
    }
    struct extent extent;
    status = extent_make(space, &packed, appending->to_disk, NULL, &extent, error);
    if (status == STATUS_OK) add_extent(table, extent, appending->segments[index].rows);
    return status;
}

enum status temporary_append(const struct plain_segment *segments, int count, bool to_disk,
                             struct error *error) {
    const struct table_state *first = table_state_of(segments->table);
    struct workers *workers = first->column_cache->workers;
    int64_t vector_count = (int64_t)count * first->part_count;
    struct appending appending = {segments, first->part_count,
                                  heap_allocate(sizeof(struct vector *) * (size_t)vector_count),
                                  to_disk};
    enum status status = workers_run(workers, vector_count, encode_part, &appending, error);
    if (status == STATUS_OK) status = workers_run(workers, count, pack_segment, &appending, error);
    for (int64_t i = 0; i < vector_count; i++) vector_release(appending.vectors[i]);
    free((void *)appending.vectors);
    return status;
}

enum status temporary_add_packed(struct table *table, struct buffer *bytes, int64_t rows,
                                 bool to_disk, struct error *error) {
    struct table_state *state = table_state_of(table);
    struct temporary_table *temporary = state->temporary;
    struct extent extent;
    enum status status =
        extent_make(temporary->space, bytes, to_disk, &temporary->stripe, &extent, error);
    if (status != STATUS_OK) return status;
    ARENA_PUSH(&state->arena, temporary->packed, temporary->packed_count) = extent;
    table->rows += rows;
    return STATUS_OK;
}

bool temporary_has_packed(struct table *table) {
    const struct temporary_table *temporary = table_state_of(table)->temporary;
    return temporary && temporary->taken_count < temporary->packed_count;
}

int temporary_take_packed(struct table *table, struct extent **out) {
    struct temporary_table *temporary = table_state_of(table)->temporary;
    int count = (int)LESSER(temporary->packed_count - temporary->taken_count, STRIPE_EXTENTS);
    *out = temporary->packed + temporary->taken_count;
    temporary->taken_count += count;
    return count;
}

struct checking {
    const struct extent *extents;
    const struct watch *watch;
};

static enum status check_extent(void *context, int64_t index, struct error *error) {
    const struct checking *checking = context;
    enum status status = watch_check(checking->watch, error);
    if (status == STATUS_OK) status = extent_check(&checking->extents[index], error);
    extent_unload(&checking->extents[index]);
    return status;
}

// The segment borrows the extent's bytes.
static enum status open_segment(const struct temporary_table *temporary, int64_t number, int part,
                                struct vector *vector, struct segment_summary *summary,
                                struct error *error) {
    const struct spill_space *space = temporary->space;
    const struct extent *extent = &temporary->extents[number];
    struct part_entry entry = ((const struct part_entry *)extent->data)[part];
    struct segment *segment = &vector->segments[number];
    const u8 *data = (const u8 *)extent->data + entry.offset;
    *segment = (struct segment){.length = entry.length, .statistics = entry.summary.statistics};
    if (extent->is_on_disk)
        segment->bytes.host = pool_map(space->host, data, entry.size_bytes, space->label);
    else if (pool_charge(space->host, 0, space->label, &segment->bytes.host, error) != STATUS_OK)
        return error->status;
    segment->bytes.host.data = (void *)data;
    segment->bytes.host.size_bytes = entry.size_bytes;
    *summary = entry.summary;
    vector_add_segment(vector, segment);
    return STATUS_OK;
}

enum status temporary_load(struct table_state *table, const int *parts, int count,
                           const struct watch *watch, struct loaded *out, struct error *error) {
    struct temporary_table *temporary = table->temporary;
    int64_t segment_count = table->table.segment_count;
    assert(!temporary_has_packed(&table->table));
    enum status status =
        workers_run(table->column_cache->workers, temporary->is_checked ? 0 : segment_count,
                    check_extent, &(struct checking){temporary->extents, watch}, error);
    temporary->is_checked = status == STATUS_OK;
    struct segment_summary *summaries =
        heap_allocate(sizeof *summaries * (size_t)(count * segment_count));
    for (int i = 0; i < count; i++) out[i] = (struct loaded){.vector = vector_new(segment_count)};
    for (int64_t number = 0; number < segment_count && status == STATUS_OK; number++) {
        for (int i = 0; i < count && status == STATUS_OK; i++)
            status = open_segment(temporary, number, parts[i], out[i].vector,
                                  &summaries[i * segment_count + number], error);
        extent_unload(&temporary->extents[number]);
    }
    for (int i = 0; i < count; i++) {
        if (status == STATUS_OK)
            piecewise_sum_up(&summaries[i * segment_count], segment_count, out[i].vector);
        else
            loaded_release(&out[i]);
    }
    free(summaries);
    return status;
}

void temporary_clear(struct table *table) {
    struct temporary_table *temporary = table_state_of(table)->temporary;
    for (; table->segment_count; temporary->start_count--)
        extent_release(&temporary->extents[--table->segment_count]);
    for (struct extent *extents; temporary_has_packed(table);) {
        int count = temporary_take_packed(table, &extents);
        extents_release(extents, count);
    }
    table->rows = 0;
}
