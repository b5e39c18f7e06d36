#include "engine/catalog/schema.h"

#include "engine/formats/arrow/read_bridge.h"
#include "engine/formats/arrow/read_convert.h"
#include "engine/formats/read_names.h"

#include <string.h>

struct schema_merge {
    struct arena *arena;
    enum schema_rule rule;
    const char *title;
    struct error *error;
};

// For each field of `file`, the field of `table` that it goes to, or -1. Exact names choose first.
static int *match_fields(struct arena *arena, const struct type *table, const struct type *file) {
    int *targets = ARENA_NEW(arena, int, file->field_count);
    if (table->kind == TYPE_LIST) return targets;
    bool *is_taken = ARENA_NEW(arena, bool, table->field_count);
    json_t *index = names_index(table->fields, table->field_count);
    for (int i = 0; i < file->field_count; i++) targets[i] = -1;
    for (int exact = 1; exact >= 0; exact--)
        for (int i = 0; i < file->field_count; i++) {
            int target = targets[i] < 0 ? names_find(index, file->fields[i].name) : -1;
            if (target < 0 || is_taken[target]) continue;
            if (exact && strcmp(table->fields[target].name, file->fields[i].name) != 0) continue;
            is_taken[target] = true;
            targets[i] = target;
        }
    json_decref(index);
    return targets;
}

static const struct type *mismatch(struct schema_merge *merge, const char *path,
                                   const struct type *table, const struct type *file) {
    error_set(merge->error, STATUS_TYPE_MISMATCH,
              "%s has column \"%s\" as %s, but %s it as %s. Convert it so that the two agree.",
              merge->title, path, type_name(merge->arena, file),
              merge->rule == SCHEMA_KEEP ? "the table has" : "the files before it have",
              type_name(merge->arena, table));
    return NULL;
}

// The recursion below is bounded by TYPE_DEPTH_LIMIT.
static const struct type *merge_types(struct schema_merge *merge, const char *path,
                                      const struct type *table, const struct type *file);

static const struct type *merge_structs(struct schema_merge *merge, const char *path,
                                        const struct type *table, const struct type *file) {
    int count = table->field_count, *targets = match_fields(merge->arena, table, file);
    struct field *fields = ARENA_NEW(merge->arena, struct field, count + file->field_count);
    for (int i = 0; i < count; i++) fields[i] = table->fields[i];
    for (int i = 0; i < file->field_count; i++) {
        const struct field *field = &file->fields[i];
        const char *name =
            path ? arena_print(merge->arena, "%s.%s", path, field->name) : field->name;
        if (targets[i] < 0 && merge->rule == SCHEMA_KEEP) {
            error_set(merge->error, STATUS_TYPE_MISMATCH,
                      "%s has a column \"%s\" that the table lacks. Leave it out, or replace the "
                      "table.",
                      merge->title, name);
            return NULL;
        }
        if (targets[i] < 0) {
            fields[count++] = *field;
            continue;
        }
        fields[targets[i]].type = merge_types(merge, name, fields[targets[i]].type, field->type);
        if (!fields[targets[i]].type) return NULL;
    }
    return type_struct(merge->arena, fields, count);
}

static const struct type *merge_types(struct schema_merge *merge, const char *path,
                                      const struct type *table, const struct type *file) {
    if (file->kind == TYPE_NULL || type_same(table, file)) return table;
    if (table->kind == TYPE_NULL) return file;
    if (table->kind == TYPE_STRUCT && file->kind == TYPE_STRUCT)
        return merge_structs(merge, path, table, file);
    if (table->kind == TYPE_LIST && file->kind == TYPE_LIST) {
        const struct type *element =
            merge_types(merge, path, table->fields[0].type, file->fields[0].type);
        return element ? type_list(merge->arena, element) : NULL;
    }
    const struct type *merged = merge->rule == SCHEMA_WIDEN
                                    ? convert_common_type(merge->arena, table, file)
                                : convert_is_possible(file, table) ? table
                                                                   : NULL;
    return merged ? merged : mismatch(merge, path, table, file);
}

struct schema_mapping *schema_map(struct arena *arena, const struct type *table,
                                  const struct type *file) {
    struct schema_mapping *mappings = ARENA_NEW(arena, struct schema_mapping, table->field_count);
    for (int i = 0; i < table->field_count; i++) mappings[i].field = -1;
    const int *targets = match_fields(arena, table, file);
    for (int i = 0; i < file->field_count; i++) {
        const struct type *to = table->fields[targets[i]].type, *from = file->fields[i].type;
        mappings[targets[i]].field = i;
        if (type_is_nested(to) && !type_equal(to, from))
            mappings[targets[i]].fields = schema_map(arena, to, from);
    }
    return mappings;
}

enum status schema_merge(struct arena *arena, enum schema_rule rule, const struct type **row,
                         const struct type *file, const char *title, struct error *error) {
    struct schema_merge merge = {arena, rule, title, error};
    const struct type *merged = merge_types(&merge, NULL, *row, file);
    if (!merged) return error->status;
    if (merged->field_count > COLUMN_LIMIT)
        return error_set(error, STATUS_LIMIT_EXCEEDED,
                         "%s brings its table to %d columns, and the limit is %d. Split the folder "
                         "into several tables.",
                         title, merged->field_count, COLUMN_LIMIT);
    *row = merged;
    return STATUS_OK;
}
