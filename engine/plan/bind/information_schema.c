#include "engine/plan/bind/information_schema.h"

#include "engine/catalog/store/schemas.h"
#include "engine/plan/syntax/syntax.h"

#include <strings.h>

struct listing {
    struct catalog *catalog;
    const struct watch *watch;
    struct arena arena;
    json_t *schemas;
    json_t *rows; // each an array
    struct error failure;
};

struct listing_place {
    const char *schema, *name;
};

static struct listing_place place_of(const struct listing *listing, const char *name) {
    const char *schema = schemas_holder(listing->schemas, name);
    return schema ? (struct listing_place){schema, name + strlen(schema) + 1}
                  : (struct listing_place){"main", name};
}

static void list_schemas(struct listing *listing) {
    json_array_append_new(listing->rows, json_pack("[ss]", DATABASE_NAME, "main"));
    for (size_t i = 0; i < json_array_size(listing->schemas); i++)
        json_array_append_new(
            listing->rows, json_pack("[sO]", DATABASE_NAME, json_array_get(listing->schemas, i)));
}

static void list_tables(struct listing *listing) {
    for (const struct catalog_name *at = catalog_names(listing->catalog, &listing->arena); at->kind;
         at++) {
        struct listing_place place = place_of(listing, at->name);
        json_array_append_new(listing->rows,
                              json_pack("[sssss]", DATABASE_NAME, place.schema, place.name,
                                        at->kind == CATALOG_VIEW ? "VIEW" : "BASE TABLE",
                                        at->kind == CATALOG_TABLE ? "YES" : "NO"));
    }
}

static void list_views(struct listing *listing) {
    json_t *views = catalog_views(listing->catalog), *view;
    size_t index;
    json_array_foreach(views, index, view) {
        struct listing_place place =
            place_of(listing, json_string_value(json_object_get(view, "name")));
        json_array_append_new(listing->rows,
                              json_pack("[sssO?]", DATABASE_NAME, place.schema, place.name,
                                        json_object_get(json_object_get(view, "plan"), "sql")));
    }
    json_decref(views);
}

// The precision, its radix, and the scale.
static json_t *digits_of(const struct type *type) {
    if (type->kind == TYPE_DECIMAL) return json_pack("[iii]", type->precision, 10, type->scale);
    if (type_is_float(type)) return json_pack("[iii]", type->kind == TYPE_FLOAT32 ? 24 : 53, 2, 0);
    if (!type_is_integer(type)) return json_pack("[nnn]");
    return json_pack("[iii]", 8 * storage_bytes(type_storage(type)), 2, 0);
}

// A table or view that is broken has none.
static void list_columns_of(struct listing *listing, const char *name) {
    struct arena arena = {0};
    struct error error = {0};
    struct catalog_entry entry = {0};
    const struct type *row = NULL;
    if (catalog_find(listing->catalog, name, listing->watch, &entry, &error) == STATUS_OK) {
        if (entry.table) row = type_struct(&arena, entry.table->columns, entry.table->column_count);
        if (entry.view && plan_view_columns(listing->catalog, name, entry.view, listing->watch,
                                            &arena, &row, &error) != STATUS_OK)
            row = NULL;
    }
    struct listing_place place = place_of(listing, name);
    for (int i = 0; row && i < row->field_count; i++) {
        const struct field *field = &row->fields[i];
        json_t *digits = digits_of(field->type);
        json_t *values = json_pack("[ssssinssn]", DATABASE_NAME, place.schema, place.name,
                                   field->name, i + 1, "YES", type_sql_name(&arena, field->type));
        json_array_extend(values, digits);
        json_array_append_new(listing->rows, values);
        json_decref(digits);
    }
    if (error.status == STATUS_CANCELLED || status_http(error.status) >= 500)
        error_move(&error, &listing->failure);
    table_release(entry.table);
    json_decref(entry.view);
    error_release(&error);
    arena_release(&arena);
}

static void list_columns(struct listing *listing) {
    for (const struct catalog_name *at = catalog_names(listing->catalog, &listing->arena);
         at->kind && !listing->failure.status; at++)
        list_columns_of(listing, at->name);
}

// A column is a string unless it has # before its name. Those past the end of a row are null.
static const struct {
    const char *name, *columns;
    void (*list)(struct listing *);
} views[] = {
    {"information_schema.schemata", "catalog_name schema_name", list_schemas},
    {"information_schema.tables",
     "table_catalog table_schema table_name table_type is_insertable_into table_comment",
     list_tables},
    {"information_schema.views", "table_catalog table_schema table_name view_definition",
     list_views},
    {"information_schema.columns",
     "table_catalog table_schema table_name column_name #ordinal_position column_default "
     "is_nullable data_type #character_maximum_length #numeric_precision #numeric_precision_radix "
     "#numeric_scale #datetime_precision column_comment",
     list_columns},
    // No table has a constraint, but tools ask.
    {"information_schema.table_constraints",
     "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name "
     "constraint_type",
     NULL},
    {"information_schema.key_column_usage",
     "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name "
     "column_name #ordinal_position #position_in_unique_constraint",
     NULL},
    {"information_schema.referential_constraints",
     "constraint_catalog constraint_schema constraint_name unique_constraint_catalog "
     "unique_constraint_schema unique_constraint_name match_option update_rule delete_rule",
     NULL},
};

static json_t *columns_of(const char *names, const json_t *rows) {
    json_t *columns = json_object();
    for (size_t number = 0; *names; number++) {
        bool is_integer = *names == '#';
        names += is_integer;
        size_t length = strcspn(names, " ");
        json_t *values = json_array();
        for (size_t i = 0; i < json_array_size(rows); i++)
            json_array_append(values,
                              json_array_get(json_array_get(rows, i), number) ?: json_null());
        json_object_setn_new(
            columns, names, length,
            json_pack("{ss so}", "type", is_integer ? "int32" : "string", "values", values));
        names += length + (names[length] == ' ');
    }
    return columns;
}

json_t *information_schema_view(struct planner *planner, const char *name) {
    size_t number = 0;
    while (number < COUNT_OF(views) && strcasecmp(name, views[number].name) != 0) number++;
    if (number == COUNT_OF(views)) return NULL;
    struct listing listing = {planner->catalog, planner->plan->watch,
                              .schemas = schemas_list(planner->catalog), .rows = json_array()};
    // A view that is only being checked needs no rows, and may be the very one that is being
    // listed.
    if (!planner->checked_view && views[number].list) views[number].list(&listing);
    json_t *columns =
        listing.failure.status ? NULL : columns_of(views[number].columns, listing.rows);
    json_decref(listing.schemas);
    json_decref(listing.rows);
    arena_release(&listing.arena);
    planner_check(planner, error_move(&listing.failure, planner->error));
    return json_pack("{s{so}}", "from", "columns", columns);
}
