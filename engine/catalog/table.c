#include "engine/catalog/table_state.h"

#include "engine/catalog/temporary.h"
#include "engine/formats/read_names.h"

#include <stdlib.h>

struct table_state *table_new(struct column_cache *column_cache, const char *name,
                              const char *owner) {
    static atomic_uint_fast64_t last_version;
    struct table_state *table = heap_allocate(sizeof *table);
    table->column_cache = column_cache;
    table->references = 1;
    table->table.name = arena_print(&table->arena, "%s", name);
    table->table.version = ++last_version;
    table->owner = arena_print(&table->arena, "%s", owner);
    return table;
}

// Its recursion is bounded by TYPE_DEPTH_LIMIT.
static void add_parts(struct table_state *table, int parent, int position, struct field field) {
    int index = table->part_count++;
    struct part *part = &table->parts[index];
    *part = (struct part){.table = table,
                          .type = field.type,
                          .name = field.name,
                          .parent = parent,
                          .field = position};
    if (parent >= 0) {
        const struct part *above = &table->parts[parent];
        part->depth = above->depth + 1;
        part->name = above->type->kind == TYPE_LIST
                         ? above->name
                         : arena_print(&table->arena, "%s.%s", above->name, field.name);
    }
    for (int i = 0; i < field.type->field_count; i++)
        add_parts(table, index, i, field.type->fields[i]);
    part->end = table->part_count;
}

void table_set_columns(struct table_state *table, const struct type *row) {
    int *first_part = ARENA_NEW(&table->arena, int, row->field_count + 1);
    table->row = row;
    // The row itself is no part, which leaves room for `rowid`.
    table->parts = ARENA_NEW(&table->arena, struct part, type_part_count(row));
    for (int i = 0; i < row->field_count; i++) {
        first_part[i] = table->part_count;
        add_parts(table, -1, i, row->fields[i]);
    }
    first_part[row->field_count] = table->part_count;
    table->table.columns = row->fields;
    table->table.column_count = row->field_count;
    table->table.first_part = first_part;
}

// It is called rowid, unless a column is.
static void add_rowid(struct table_state *table) {
    int count = table->table.column_count;
    struct field *fields = ARENA_NEW(&table->arena, struct field, count + 1);
    for (int i = 0; i < count; i++) fields[i] = table->row->fields[i];
    fields[count] = (struct field){"rowid", type_of(TYPE_INT64)};
    json_t *index = names_index(fields, count);
    for (int suffix = 1; names_find(index, fields[count].name) >= 0; suffix++)
        fields[count].name = arena_print(&table->arena, "rowid_%d", suffix);
    json_decref(index);
    add_parts(table, -1, count, fields[count]);
    table->table.columns = fields;
    table->table.has_rowid = true;
}

// The keys that are not already columns of the files.
static const struct type *add_keys(struct arena *arena, const struct type *row,
                                   const struct type *keys) {
    int count = row->field_count;
    struct field *fields = ARENA_NEW(arena, struct field, count + keys->field_count);
    for (int i = 0; i < count; i++) fields[i] = row->fields[i];
    json_t *index = names_index(row->fields, count);
    for (int i = 0; i < keys->field_count; i++)
        if (names_find(index, keys->fields[i].name) < 0) fields[count++] = keys->fields[i];
    json_decref(index);
    return type_struct(arena, fields, count);
}

static enum status merge_sources(struct table_state *table, const struct table_recipe *recipe,
                                 int *file_columns, struct error *error) {
    const struct type *row = recipe->row ? recipe->row : recipe->sources[0]->contents.row;
    struct arena scratch = {0};
    enum status status = STATUS_OK;
    for (int i = 0; status == STATUS_OK && i < recipe->count; i++)
        status = schema_merge(&scratch, recipe->rule, &row, recipe->sources[i]->contents.row,
                              recipe->sources[i]->file.title, error);
    *file_columns = row->field_count;
    if (recipe->partitions)
        row = add_keys(&scratch, row, partition_row(&scratch, recipe->partitions, recipe->count));
    if (status == STATUS_OK) table_set_columns(table, type_copy(&table->arena, row));
    arena_release(&scratch);
    return status;
}

static void add_members(struct table_state *table, const struct table_recipe *recipe,
                        int file_columns) {
    const struct type *row = table->row;
    table->members = ARENA_NEW(&table->arena, struct table_member, recipe->count);
    for (int i = 0; i < recipe->count; i++) {
        struct table_member *member = &table->members[table->member_count++];
        member->source = source_retain(recipe->sources[i]);
        member->partition = recipe->partitions ? json_incref(recipe->partitions[i]) : NULL;
        if (type_same(row, member->source->contents.row)) continue;
        struct schema_mapping *columns =
            schema_map(&table->arena, row, member->source->contents.row);
        for (int key = file_columns; key < row->field_count; key++)
            columns[key].constant =
                partition_value(&table->arena, row->fields[key].type,
                                json_object_get(recipe->partitions[i], row->fields[key].name));
        member->columns = columns;
    }
}

enum status table_open(struct column_cache *column_cache, const struct table_recipe *recipe,
                       struct table **out, struct error *error) {
    struct table_state *table = table_new(column_cache, recipe->name, recipe->sources[0]->owner);
    int file_columns = 0;
    *out = NULL;
    enum status status = merge_sources(table, recipe, &file_columns, error);
    if (status != STATUS_OK) {
        table_release(&table->table);
        return status;
    }
    add_rowid(table);
    add_members(table, recipe, file_columns);
    table_lay_out(table, recipe);
    if (!recipe->kept_groups) excerpts_open(table, recipe->rule);
    lineage_join(table, recipe->earlier);
    *out = &table->table;
    return STATUS_OK;
}

void table_retain(struct table *table) { table_state_of(table)->references++; }

void table_release(struct table *table) {
    struct table_state *state = table_state_of(table);
    if (!table || --state->references) return;
    column_cache_remove(state);
    if (state->temporary) temporary_clear(table);
    json_decref(state->inline_columns);
    lineage_release(state);
    excerpts_close(state);
    for (int i = 0; i < state->member_count; i++) {
        source_release(state->members[i].source);
        json_decref(state->members[i].partition);
    }
    arena_release(&state->arena);
    free(state);
}

void table_retire(struct table *table) {
    if (table) table_state_of(table)->is_retired = true;
    table_release(table);
}

bool table_is_inline(const struct table *table) {
    return ((const struct table_state *)table)->is_inline;
}

json_t *table_inline_columns(const struct table *table) {
    return ((const struct table_state *)table)->inline_columns;
}

bool table_is_retired(const struct table *table) {
    return ((const struct table_state *)table)->is_retired;
}

static json_t *describe_column(struct table_state *table, int column, struct arena *arena) {
    const struct field *field = &table->table.columns[column];
    json_t *out = json_pack("{ss ss}", "name", field->name, "type", type_name(arena, field->type));
    int first = table->table.first_part[column], count = table->parts[first].end - first, found = 0;
    struct vector **vectors = ARENA_NEW(arena, struct vector *, count);
    int64_t size_bytes = 0;
    pthread_mutex_lock(&table->column_cache->lock);
    for (int i = 0; i < count; i++) {
        vectors[i] = table->parts[first + i].loaded.vector;
        found += vectors[i] != NULL;
        size_bytes += vectors[i] ? vectors[i]->size_bytes : 0;
    }
    const char *encoding =
        found == count ? vector_describe_column(arena, field->type, vectors) : "partly loaded";
    pthread_mutex_unlock(&table->column_cache->lock);
    if (found) {
        json_object_set_new(out, "encoding", json_string(encoding));
        json_object_set_new(out, "size_bytes", json_integer(size_bytes));
    }
    return out;
}

json_t *table_describe(struct table *table) {
    struct arena arena = {0};
    json_t *columns = json_array();
    for (int i = 0; i < table->column_count; i++)
        json_array_append_new(columns, describe_column(table_state_of(table), i, &arena));
    arena_release(&arena);
    return json_pack("{ss sI so}", "name", table->name, "rows", (json_int_t)table->rows, "columns",
                     columns);
}
