#include "engine/catalog/excerpt.h"

#include "engine/catalog/table_state.h"

#include <stdlib.h>

enum {
    KEPT_EXCERPTS = 16,
    LEAST_SAVED_SHARE = 8,
    // Local files are cheap to read, and a plan on an excerpt is not cached. So there an excerpt is
    // of a large table, has at most half of it, and if a filter chose it is charged at least a
    // share.
    LEAST_LOCAL_ROWS = 1 << 18,
    LOCAL_SHARE = 4,
    END_STEP_ROWS = 1 << 12,
};

struct excerpts {
    pthread_mutex_t lock; // of all that follows
    struct arena arena;
    const struct value_bounds **bounds; // by column
    struct excerpt {
        struct table *table;
        bool *groups;
        int64_t end_row;
    } kept[KEPT_EXCERPTS]; // the most recently used first
    int count;
    int64_t spent_rows;
    bool is_remote;
    enum schema_rule rule; // by which the files gave the table its types
};

void excerpts_open(struct table_state *table, enum schema_rule rule) {
    bool is_remote = false;
    for (int i = 0; i < table->member_count; i++)
        is_remote |= table->members[i].source->file.bucket != NULL;
    if (!is_remote && table->table.rows < LEAST_LOCAL_ROWS) return;
    struct excerpts *excerpts = table->excerpts = heap_allocate(sizeof *excerpts);
    pthread_mutex_init(&excerpts->lock, NULL);
    excerpts->is_remote = is_remote;
    excerpts->rule = rule;
    excerpts->bounds =
        ARENA_NEW(&excerpts->arena, const struct value_bounds *, table->table.column_count);
}

static void drop(struct excerpt excerpt, bool is_retired) {
    (is_retired ? table_retire : table_release)(excerpt.table);
    free(excerpt.groups);
}

void excerpts_close(struct table_state *table) {
    struct excerpts *excerpts = table->excerpts;
    if (!excerpts) return;
    for (int i = 0; i < excerpts->count; i++) drop(excerpts->kept[i], table->is_retired);
    pthread_mutex_destroy(&excerpts->lock);
    arena_release(&excerpts->arena);
    free(excerpts);
}

bool table_has_excerpts(const struct table *table) {
    return ((const struct table_state *)table)->excerpts;
}

bool table_is_remote(const struct table *table) {
    return table_has_excerpts(table) && ((const struct table_state *)table)->excerpts->is_remote;
}

bool table_has_loaded(struct table *table, const int *columns, int count) {
    struct table_state *state = table_state_of(table);
    bool is_loaded = true;
    pthread_mutex_lock(&state->column_cache->lock);
    for (int i = 0; i < count; i++)
        is_loaded &= state->parts[table->first_part[columns[i]]].loaded.vector != NULL;
    pthread_mutex_unlock(&state->column_cache->lock);
    return is_loaded;
}

int64_t table_group_count(const struct table *table) {
    return ((const struct table_state *)table)->stretch_count;
}

int64_t table_group_start(const struct table *table, int64_t group) {
    const struct table_state *state = (const struct table_state *)table;
    return group < state->stretch_count ? state->stretches[group].first_row : table->rows;
}

static struct value_bounds bounds_of_constant(const struct array *constant) {
    if (!constant) return (struct value_bounds){0};
    struct value_bounds bounds = {.are_known = true};
    if (constant->storage == STORAGE_STRING)
        bounds.low_text = bounds.high_text = str_of(constant->values, constant->offsets[1]);
    else
        bounds.low = bounds.high = *(const int64_t *)constant->values;
    return bounds;
}

static struct value_bounds bounds_of(struct table_state *table, struct table_stretch stretch,
                                     int column) {
    const struct table_member *member = &table->members[stretch.member];
    struct source *source = member->source;
    int field = member->columns ? member->columns[column].field : column;
    if (field < 0) return bounds_of_constant(member->columns[column].constant);
    struct value_bounds bounds = {0};
    struct error ignored = {0};
    const struct type *type = table->row->fields[column].type;
    // A file may spell its UUIDs otherwise than the table does.
    if (type_equal(source->contents.row->fields[field].type, type) && type->meaning != MEANS_UUID &&
        source_borrow_reader(source, &ignored) == STATUS_OK) {
        bounds = reader_bounds(source->reader, stretch.group, field, &table->excerpts->arena);
        source_return_reader(source);
    }
    error_release(&ignored);
    return bounds;
}

const struct value_bounds *table_group_bounds(struct table *table, int column) {
    struct table_state *state = table_state_of(table);
    struct excerpts *excerpts = state->excerpts;
    pthread_mutex_lock(&excerpts->lock);
    if (!excerpts->bounds[column]) {
        struct value_bounds *made =
            ARENA_NEW(&excerpts->arena, struct value_bounds, state->stretch_count);
        for (int64_t i = 0; i < state->stretch_count; i++)
            made[i] = bounds_of(state, state->stretches[i], column);
        excerpts->bounds[column] = made;
    }
    const struct value_bounds *bounds = excerpts->bounds[column];
    pthread_mutex_unlock(&excerpts->lock);
    return bounds;
}

// One with just these groups, or with more if it has the columns loaded; or -1.
static int find_kept(struct table_state *table, struct excerpt wanted, const int *columns,
                     int count) {
    for (int i = 0; i < table->excerpts->count; i++) {
        struct excerpt kept = table->excerpts->kept[i];
        bool has_all = kept.end_row >= wanted.end_row, has_more = kept.end_row > wanted.end_row;
        for (int64_t group = 0; group < table->stretch_count; group++) {
            has_all &= kept.groups[group] || !wanted.groups[group];
            has_more |= kept.groups[group] && !wanted.groups[group];
        }
        if (has_all && (!has_more || table_has_loaded(kept.table, columns, count))) return i;
    }
    return -1;
}

// The same files made the whole table, so they cannot fail to make this one.
static struct table *open_excerpt(struct table_state *whole, const bool *groups, int64_t rows) {
    struct arena arena = {0};
    struct source **sources = ARENA_NEW(&arena, struct source *, whole->member_count);
    json_t **partitions = ARENA_NEW(&arena, json_t *, whole->member_count);
    for (int i = 0; i < whole->member_count; i++) {
        sources[i] = whole->members[i].source;
        partitions[i] = whole->members[i].partition;
    }
    struct table_recipe recipe = {whole->table.name,
                                  sources,
                                  partitions,
                                  whole->member_count,
                                  whole->excerpts->rule,
                                  .kept_groups = groups,
                                  .kept_rows = rows};
    struct table *made = NULL;
    struct error ignored = {0};
    if (table_open(whole->column_cache, &recipe, &made, &ignored) != STATUS_OK)
        error_release(&ignored);
    arena_release(&arena);
    return made;
}

// Returns its place, or -1.
static int add_excerpt(struct table_state *table, struct excerpt made) {
    struct excerpts *excerpts = table->excerpts;
    int64_t rows = 0, all_rows = table->table.rows;
    for (int64_t i = 0; i < table->stretch_count; i++)
        if (made.groups[i])
            rows += LESSER(table_group_start(&table->table, i + 1), made.end_row) -
                    table->stretches[i].first_row;
    int64_t most_rows =
        excerpts->is_remote ? all_rows - all_rows / LEAST_SAVED_SHARE - 1 : all_rows / 2;
    if (excerpts->spent_rows >= all_rows) most_rows = made.end_row < all_rows ? END_STEP_ROWS : -1;
    if (rows > most_rows || !(made.table = open_excerpt(table, made.groups, rows))) return -1;
    made.groups = memcpy(heap_allocate((size_t)table->stretch_count), made.groups,
                         (size_t)table->stretch_count);
    bool is_local_filter = !excerpts->is_remote && made.end_row >= all_rows;
    excerpts->spent_rows += is_local_filter ? GREATER(rows, all_rows / LOCAL_SHARE + 1) : rows;
    if (excerpts->count == KEPT_EXCERPTS) drop(excerpts->kept[--excerpts->count], true);
    excerpts->kept[excerpts->count] = made;
    return excerpts->count++;
}

struct table *table_excerpt(struct table *table, bool *groups, int64_t end_row, const int *columns,
                            int count) {
    struct table_state *state = table_state_of(table);
    struct excerpts *excerpts = state->excerpts;
    struct excerpt wanted = {.groups = groups, .end_row = table->rows};
    // A group in a bucket is fetched whole.
    if (!excerpts->is_remote && end_row < table->rows)
        wanted.end_row = (end_row / END_STEP_ROWS + 1) * END_STEP_ROWS;
    pthread_mutex_lock(&excerpts->lock);
    int place = find_kept(state, wanted, columns, count);
    if (place < 0) place = add_excerpt(state, wanted);
    struct excerpt found = place < 0 ? (struct excerpt){0} : excerpts->kept[place];
    if (found.table) {
        memmove(excerpts->kept + 1, excerpts->kept, (size_t)place * sizeof found);
        excerpts->kept[0] = found;
        memcpy(groups, found.groups, (size_t)state->stretch_count);
        table_retain(found.table);
    }
    pthread_mutex_unlock(&excerpts->lock);
    return found.table;
}
