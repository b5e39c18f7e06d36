// What the statements that write rows share.
#include "engine/run/statement/script.h"

#include "engine/catalog/store/edit.h"
#include "engine/formats/read_names.h"

enum status script_begin_change(struct script *script, struct change *change, struct table **table,
                                struct error *error) {
    struct catalog *catalog = script->engine->catalog;
    struct catalog_name found = catalog_resolve(catalog, &script->arena, script->statement->name);
    *change = (struct change){0};
    if (found.kind == CATALOG_VIEW)
        return error_set(error, STATUS_CONFLICT,
                         "\"%s\" is a view, and has no rows of its own. Change its tables.",
                         found.name);
    if (!found.kind) return catalog_unknown(catalog, found.name, error);
    enum status status =
        change_begin(catalog, found.name, CHANGE_OLD_TABLE, &script->watch, change, error);
    return status == STATUS_OK ? change_table(change, table, error) : status;
}

static enum status unknown_column(struct script *script, const struct table *table,
                                  const char *name, int position, struct error *error) {
    struct suggestion suggestion = {.word = name};
    for (int i = 0; i < table->column_count; i++)
        suggestion_offer(&suggestion, table->columns[i].name);
    return script_fail(error, position, STATUS_UNKNOWN_COLUMN,
                       "The table \"%s\" has no column \"%.200s\". %s", table->name, name,
                       suggestion.best
                           ? arena_print(&script->arena, "Did you mean \"%s\"?", suggestion.best)
                           : "\"describe\" lists its columns.");
}

enum status script_find_columns(struct script *script, const struct table *table,
                                struct names names, const int *positions, int **out,
                                struct error *error) {
    json_t *index = names_index(table->columns, table->column_count);
    bool *is_taken = ARENA_NEW(&script->arena, bool, table->column_count);
    enum status status = STATUS_OK;
    *out = ARENA_NEW(&script->arena, int, names.count);
    for (int i = 0; status == STATUS_OK && i < names.count; i++) {
        int column = (*out)[i] = names_find(index, names.items[i]);
        int position = positions ? positions[i] : script->statement->name_position;
        if (column < 0)
            status = unknown_column(script, table, names.items[i], position, error);
        else if (is_taken[column])
            status = script_fail(error, position, STATUS_INVALID_PLAN,
                                 "The column \"%s\" is given two values. Name it once.",
                                 table->columns[column].name);
        else
            is_taken[column] = true;
    }
    json_decref(index);
    return status;
}

enum status script_write_result(struct script *script, struct edit *edit, struct error *error) {
    for (struct batch batch; script_next(script, &batch, error) == STATUS_OK;) {
        if (!batch.rows) return STATUS_OK;
        if (edit_write(edit, batch.columns, batch.rows, error) != STATUS_OK) break;
        script->count += batch.rows;
    }
    return error->status;
}

enum status script_replace_table(struct script *script, struct change *change,
                                 const struct type *row, struct error *error) {
    if (script->result) {
        struct result_output output = result_output(script->result, 0);
        row = type_struct(&script->arena, output.columns, output.column_count);
    }
    struct edit *edit = edit_open(change, NULL, row);
    enum status status = script->result ? script_write_result(script, edit, error) : STATUS_OK;
    if (status == STATUS_OK) status = edit_commit(edit, error);
    edit_close(edit);
    return status;
}

enum status script_read_column(struct script *script, const struct column_definition *column,
                               struct field *out, struct error *error) {
    *out = (struct field){column->name, type_parse(&script->arena, column->type)};
    if (out->type) return STATUS_OK;
    return script_fail(error, column->position, STATUS_INVALID_PLAN,
                       "The type %.200s is not supported. There are boolean, integers, float, "
                       "double, decimal(p,s), varchar, blob, date, time, timestamp, timestamptz, "
                       "interval, uuid, json, lists and structs.",
                       column->type);
}
