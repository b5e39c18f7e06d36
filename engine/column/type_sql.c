// Types as DuckDB spells them, which is what tools that read `describe` expect.
#include "engine/base/text.h"
#include "engine/column/type.h"

static const char *const names[] = {
    [TYPE_NULL] = "\"NULL\"",     [TYPE_BOOL] = "BOOLEAN",     [TYPE_INT8] = "TINYINT",
    [TYPE_INT16] = "SMALLINT",    [TYPE_INT32] = "INTEGER",    [TYPE_INT64] = "BIGINT",
    [TYPE_UINT8] = "UTINYINT",    [TYPE_UINT16] = "USMALLINT", [TYPE_UINT32] = "UINTEGER",
    [TYPE_UINT64] = "UBIGINT",    [TYPE_FLOAT32] = "FLOAT",    [TYPE_FLOAT64] = "DOUBLE",
    [TYPE_DATE] = "DATE",         [TYPE_TIME] = "TIME",        [TYPE_DURATION] = "INTERVAL",
    [TYPE_INTERVAL] = "INTERVAL", [TYPE_BINARY] = "BLOB",      [TYPE_UNSUPPORTED] = "UNSUPPORTED",
};

// Its recursion is bounded by TYPE_DEPTH_LIMIT.
static void print_type(struct text *text, const struct type *type) {
    static const char *const units[] = {"_S", "_MS", "", "_NS"};
    static const char *const strings[] = {
        [MEANS_TEXT] = "VARCHAR", [MEANS_JSON] = "JSON", [MEANS_UUID] = "UUID"};
    switch (type->kind) {
    case TYPE_STRING: text_print(text, "%s", strings[type->meaning]); break;
    case TYPE_DECIMAL: text_print(text, "DECIMAL(%d,%d)", type->precision, type->scale); break;
    case TYPE_TIMESTAMP:
        text_print(text, "TIMESTAMP%s",
                   type->note && *type->note ? " WITH TIME ZONE" : units[type->scale / 3]);
        break;
    case TYPE_LIST:
        print_type(text, type->fields[0].type);
        text_print(text, "[]");
        break;
    case TYPE_STRUCT:
        text_print(text, "STRUCT(");
        for (int i = 0; i < type->field_count; i++) {
            if (i) text_print(text, ", ");
            type_print_field_name(text, type->fields[i].name);
            text_print(text, " ");
            print_type(text, type->fields[i].type);
        }
        text_print(text, ")");
        break;
    default: text_print(text, "%s", names[type->kind]);
    }
}

const char *type_sql_name(struct arena *arena, const struct type *type) {
    struct text text = {0};
    print_type(&text, type);
    const char *name = arena_copy(arena, text.data, text.size_bytes + 1);
    text_release(&text);
    return name;
}
