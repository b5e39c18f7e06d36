// `create` and `drop`.
#include "engine/run/statement/script.h"

#include "engine/catalog/store/edit.h"
#include "engine/catalog/store/schemas.h"

#include <strings.h>

static enum status find_schema(struct script *script, const char *name, const char **out,
                               struct error *error) {
    *out = strcasecmp(name, "main") == 0
               ? "main"
               : schemas_resolve(script->engine->catalog, &script->arena, name);
    if (*out) return STATUS_OK;
    return error_set(error, STATUS_UNKNOWN_TABLE,
                     "There is no schema named \"%.200s\". \"create schema\" makes one.", name);
}

// Takes the turn of the name to create. *is_wanted is false if it exists and may stay.
static enum status begin_create(struct script *script, enum change_kind kind, struct change *change,
                                const char **name, bool *is_wanted, struct error *error) {
    const struct statement *statement = script->statement;
    struct catalog *catalog = script->engine->catalog;
    const char *schema;
    *change = (struct change){0};
    *is_wanted = false;
    *name = statement->name;
    if (statement->schema) {
        if (find_schema(script, statement->schema, &schema, error) != STATUS_OK)
            return error->status;
        *name = arena_print(&script->arena, "%s%s", schema, *name + strlen(schema));
    }
    struct catalog_name found = catalog_resolve(catalog, &script->arena, *name);
    *name = found.name;
    if (found.kind && statement->if_not_exists) return STATUS_OK;
    if (change_begin(catalog, *name, kind, &script->watch, change, error) != STATUS_OK)
        return error->status;
    *is_wanted = !change_exists(change) || statement->or_replace;
    if (*is_wanted || statement->if_not_exists) return STATUS_OK;
    return error_set(error, STATUS_CONFLICT,
                     "The %s \"%s\" already exists. Write \"create or replace\", or use another "
                     "name.",
                     kind == CHANGE_PUT_VIEW ? "view" : "table", *name);
}

static enum status check_distinct(const struct statement *statement, const struct field *fields,
                                  struct error *error) {
    json_t *seen = json_object();
    struct arena arena = {0};
    enum status status = STATUS_OK;
    for (int i = 0; status == STATUS_OK && i < statement->column_count; i++) {
        char *key = arena_print(&arena, "%s", fields[i].name);
        for (char *at = key; *at; at++) *at = (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
        if (json_object_get(seen, key))
            status =
                script_fail(error, statement->columns[i].position, STATUS_INVALID_PLAN,
                            "There are two columns named \"%.200s\". Rename one.", fields[i].name);
        json_object_set_new(seen, key, json_true());
    }
    arena_release(&arena);
    json_decref(seen);
    return status;
}

static enum status declared_row(struct script *script, const struct type **row,
                                struct error *error) {
    const struct statement *statement = script->statement;
    if (statement->column_count > MOST_COLUMNS)
        return error_set(error, STATUS_LIMIT_EXCEEDED,
                         "The table would have %d columns, and the limit is %d.",
                         statement->column_count, MOST_COLUMNS);
    struct field *fields = ARENA_NEW(&script->arena, struct field, statement->column_count);
    for (int i = 0; i < statement->column_count; i++)
        if (script_read_column(script, &statement->columns[i], &fields[i], error) != STATUS_OK)
            return error->status;
    *row = type_struct(&script->arena, fields, statement->column_count);
    return check_distinct(statement, fields, error);
}

// The statement's query, under the names that it gives the columns.
static void compose_named_query(struct script *script) {
    const struct statement *statement = script->statement;
    compose_begin(script);
    if (statement->names.count) compose(script, "select * from (");
    compose_excerpt(script, statement->query_text);
    compose_at(script, statement->name_position);
    if (statement->names.count)
        compose(script, ") as %s", token_quote(&script->arena, statement->name, '"'));
    for (int i = 0; i < statement->names.count; i++)
        compose(script, "%s%s", i ? ", " : "(",
                token_quote(&script->arena, statement->names.items[i], '"'));
    if (statement->names.count) compose(script, ")");
}

enum status run_create_table(struct script *script, struct error *error) {
    struct change change;
    const struct type *row = NULL;
    const char *name;
    bool is_wanted;
    enum status status = begin_create(script, CHANGE_PUT_TABLE, &change, &name, &is_wanted, error);
    if (status != STATUS_OK || !is_wanted) goto done;
    if (script->statement->query) compose_named_query(script);
    status =
        script->statement->query ? script_submit(script, error) : declared_row(script, &row, error);
    if (status == STATUS_OK) status = script_replace_table(script, &change, row, error);
done:
    change_end(&change);
    return status;
}

enum status run_create_view(struct script *script, struct error *error) {
    struct change change;
    json_t *view = NULL;
    const char *name;
    bool is_wanted;
    enum status status = begin_create(script, CHANGE_PUT_VIEW, &change, &name, &is_wanted, error);
    if (status != STATUS_OK || !is_wanted) goto done;
    compose_named_query(script);
    view = composed_request(script);
    json_object_del(view, "options");
    if (script->statement->schema)
        json_object_set_new(view, "schema", json_stringn(name, strcspn(name, ".")));
    if (!json_is_object(json_object_get(view, "params")) || !strchr(script->query.data, '$'))
        json_object_del(view, "params");
    if (plan_view_columns(script->engine->catalog, name, view, &script->watch, &script->arena, NULL,
                          error) == STATUS_OK)
        status = change_write_view(&change, view, error);
    else
        status = script_relocate(script, error);
done:
    json_decref(view);
    change_end(&change);
    return status;
}

enum status run_drop(struct script *script, struct error *error) {
    const struct statement *statement = script->statement;
    struct catalog *catalog = script->engine->catalog;
    struct catalog_name found = catalog_resolve(catalog, &script->arena, statement->name);
    bool is_view = statement->kind == STATEMENT_DROP_VIEW;
    if (!found.kind)
        return statement->if_exists ? STATUS_OK : catalog_unknown(catalog, found.name, error);
    if (is_view != (found.kind == CATALOG_VIEW))
        return error_set(error, STATUS_CONFLICT, "\"%s\" is a %s. Write \"drop %s\".", found.name,
                         is_view ? "table" : "view", is_view ? "table" : "view");
    struct change change;
    enum status status =
        change_begin(catalog, found.name, is_view ? CHANGE_OLD_VIEW : CHANGE_OLD_TABLE,
                     &script->watch, &change, error);
    if (status == STATUS_OK) status = change_delete(&change, error);
    change_end(&change);
    // Another request has dropped it meanwhile.
    if (status == STATUS_UNKNOWN_TABLE && statement->if_exists) error_release(error);
    return error->status;
}

static bool is_built_in(const char *schema) {
    return strcasecmp(schema, "main") == 0 || strcasecmp(schema, "information_schema") == 0;
}

enum status run_create_schema(struct script *script, struct error *error) {
    const struct statement *statement = script->statement;
    struct catalog *catalog = script->engine->catalog;
    if (!is_built_in(statement->name) && !schemas_resolve(catalog, &script->arena, statement->name))
        return schemas_create(catalog, statement->name, &script->watch, error);
    if (statement->if_not_exists) return STATUS_OK;
    return error_set(
        error, STATUS_CONFLICT,
        "The schema \"%s\" already exists. Add \"if not exists\", or use another name.",
        statement->name);
}

enum status run_drop_schema(struct script *script, struct error *error) {
    const struct statement *statement = script->statement;
    const char *name;
    if (is_built_in(statement->name))
        return error_set(error, STATUS_CONFLICT,
                         "The schema \"%s\" is built in, and cannot be dropped.", statement->name);
    if (find_schema(script, statement->name, &name, error) == STATUS_OK)
        return schemas_drop(script->engine->catalog, name, statement->cascades, &script->watch,
                            error);
    if (statement->if_exists) error_release(error);
    return error->status;
}
