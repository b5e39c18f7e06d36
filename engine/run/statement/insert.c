// `insert`: a query that converts each value to its column's type, whose rows are appended.
#include "engine/run/statement/script.h"

#include "engine/catalog/row_reader.h"
#include "engine/catalog/store/edit.h"

// Planning takes some kilobytes for each value, so a long list is planned a part at a time.
enum { VALUES_AT_ONCE = 1 << 12 };

// The columns that get values, in the order in which those come.
struct targets {
    struct table *table;
    int *columns, count;
    int rows_composed; // of `values`
};

static struct field target(struct targets targets, int i) {
    return targets.table->columns[targets.columns[i]];
}

static bool has_settled_types(struct targets targets) {
    for (int i = 0; i < targets.count; i++)
        if (!is_type_settled(target(targets, i).type)) return false;
    return true;
}

static enum status check_count(struct script *script, struct targets targets, int count,
                               int position, struct error *error) {
    if (count == targets.count) return STATUS_OK;
    if (script->statement->names.count)
        return script_fail(
            error, position, STATUS_INVALID_PLAN,
            "The number of values is %d, and that of the named columns is %d. Give one for each.",
            count, targets.count);
    return script_fail(error, position, STATUS_INVALID_PLAN,
                       "The number of values is %d, and that of the columns of \"%s\" is %d. Give "
                       "one for each, or "
                       "name the columns in brackets after the table.",
                       count, targets.table->name, targets.count);
}

// Each value is converted by itself, so the rows need no common type but the column's.
static enum status compose_values(struct script *script, struct targets *targets,
                                  struct error *error) {
    const struct statement *statement = script->statement;
    int count = statement->row_count - targets->rows_composed;
    if (has_settled_types(*targets)) count = LESSER(count, VALUES_AT_ONCE / targets->count + 1);
    compose(script, "values ");
    for (int i = 0; i < count; i++) {
        const struct value_row *row = &statement->rows[targets->rows_composed++];
        if (check_count(script, *targets, row->count, row->position, error) != STATUS_OK)
            return error->status;
        for (int k = 0; k < row->count; k++) {
            struct excerpt value = row->values[k];
            compose(script, k ? "," : i ? "),(" : "(");
            compose_cast_begin(script, target(*targets, k).type, value.position);
            compose_value(script, value);
            compose_cast_end(script, target(*targets, k).type, value.position);
        }
    }
    compose(script, ")");
    return STATUS_OK;
}

static enum status compose_select(struct script *script, struct targets targets,
                                  const struct type *given, struct error *error) {
    int position = script->statement->query_text.position;
    if (check_count(script, targets, given->field_count, position, error) != STATUS_OK)
        return error->status;
    for (int i = 0; i < targets.count; i++) {
        const struct type *type = target(targets, i).type;
        bool is_converted = !type_same(type, given->fields[i].type);
        compose(script, i ? ", " : "select ");
        if (is_converted) compose_cast_begin(script, type, position);
        compose(script, "c%d", i + 1);
        if (is_converted) compose_cast_end(script, type, position);
        compose(script, " as c%d", i + 1);
    }
    compose(script, " from ");
    compose_subject(script, targets.count);
    return STATUS_OK;
}

static enum status find_targets(struct script *script, const struct type *given,
                                struct targets *targets, struct error *error) {
    struct names names = script->statement->names;
    if (script->statement->is_by_name)
        for (int i = 0; i < given->field_count; i++)
            ARENA_PUSH(&script->arena, names.items, names.count) = given->fields[i].name;
    targets->count = names.count;
    if (names.count)
        return script_find_columns(script, targets->table, names, NULL, &targets->columns, error);
    for (int i = 0; i < targets->table->column_count; i++)
        ARENA_PUSH(&script->arena, targets->columns, targets->count) = i;
    return STATUS_OK;
}

// `given` is the type of the statement's query, if it has one.
static enum status start_rows(struct script *script, struct targets *targets,
                              const struct type *given, struct error *error) {
    compose_begin(script);
    compose_with(script);
    enum status status = STATUS_OK;
    if (given) {
        status = compose_select(script, *targets, given, error);
    } else if (script->statement->row_count) {
        status = compose_values(script, targets, error);
    } else {
        targets->count = 1;
        compose(script, "select null");
    }
    return status == STATUS_OK ? script_submit(script, error) : status;
}

// The columns that are left out are null, as in any append. *out is the caller's to commit and
// close.
static enum status append(struct script *script, struct change *change, struct targets targets,
                          const struct type *given, struct edit **out, struct error *error) {
    struct table *table = targets.table;
    script->count = 0;
    if (start_rows(script, &targets, given, error) != STATUS_OK) return error->status;
    struct result_output output = result_output(script->result, 0);
    if (check_count(script, targets, output.column_count, script->statement->name_position, error))
        return error->status;
    struct field *fields = ARENA_NEW(&script->arena, struct field, targets.count);
    for (int i = 0; i < targets.count; i++)
        fields[i] = (struct field){target(targets, i).name,
                                   type_copy(&script->arena, output.columns[i].type)};
    struct edit *edit = *out =
        edit_open(change, table, type_struct(&script->arena, fields, targets.count));
    enum status status = STATUS_OK;
    for (int i = 0; status == STATUS_OK && i < table_file_count(table); i++)
        status = edit_keep(edit, i, error);
    if (status == STATUS_OK) status = script_write_result(script, edit, error);
    while (status == STATUS_OK && targets.rows_composed < script->statement->row_count) {
        status = start_rows(script, &targets, NULL, error);
        if (status == STATUS_OK) status = script_write_result(script, edit, error);
    }
    return status;
}

// Without brackets a value has no subquery, and so cannot read what the insert before it wrote.
static bool has_plain_values(struct script *script, const struct statement *statement) {
    if (statement->kind != STATEMENT_INSERT || statement->with.start) return false;
    for (int i = 0; i < statement->row_count; i++)
        for (int k = 0; k < statement->rows[i].count; k++) {
            struct excerpt value = statement->rows[i].values[k];
            struct lexer lexer = excerpt_lexer(script, value, '(');
            for (; lexer.token.kind != TOKEN_END; lexer_advance(&lexer))
                if (token_is(lexer.token, "(")) return false;
        }
    return statement->row_count > 0;
}

static bool have_same_target(const struct statement *a, const struct statement *b) {
    bool is_same = strcmp(a->name, b->name) == 0 && a->names.count == b->names.count;
    for (int i = 0; is_same && i < a->names.count; i++)
        is_same = strcmp(a->names.items[i], b->names.items[i]) == 0;
    return is_same;
}

// How many statements, from the running one on, mean the same as one insert of all their rows.
static int count_alike(struct script *script, struct targets targets) {
    const struct statement *first = script->statement, *last = first;
    const struct statement *end = script->statements.items + script->statements.count;
    if (first + 1 == end || !has_settled_types(targets) || !has_plain_values(script, first))
        return 1;
    while (last + 1 < end && has_plain_values(script, last + 1) &&
           have_same_target(first, last + 1))
        last++;
    return (int)(last - first) + 1;
}

static struct statement joined(struct arena *arena, const struct statement *first, int count) {
    struct statement all = *first;
    all.rows = NULL;
    all.row_count = 0;
    for (const struct statement *at = first; at < first + count; at++)
        for (int i = 0; i < at->row_count; i++)
            ARENA_PUSH(arena, all.rows, all.row_count) = at->rows[i];
    return all;
}

// A dump has a statement for each row, and each commit waits for the disk. If one of them fails,
// those before it still count, so ever fewer are tried.
static enum status append_alike(struct script *script, struct change *change,
                                struct targets targets, const struct type *given,
                                struct edit **edit, struct error *error) {
    const struct statement *first = script->statement;
    for (int count = count_alike(script, targets);; count /= 2) {
        struct statement all = joined(&script->arena, first, count);
        if (count > 1) script->statement = &all;
        enum status status = append(script, change, targets, given, edit, error);
        script->statement = status == STATUS_OK ? first + count - 1 : first;
        if (status == STATUS_OK && count > 1) script->count = script->statement->row_count;
        if (status == STATUS_OK || count == 1 || status == STATUS_CANCELLED ||
            status == STATUS_TIMEOUT)
            return status;
        error_release(error);
        edit_close(*edit);
        *edit = NULL;
    }
}

enum status run_insert(struct script *script, struct error *error) {
    struct change change;
    struct table *table = NULL;
    struct edit *edit = NULL;
    enum status status = script_begin_change(script, &change, &table, error);
    struct targets targets = {.table = table};
    const struct type *given = NULL;
    if (status == STATUS_OK && script->statement->query)
        status = script_columns(script, &given, error);
    if (status == STATUS_OK) status = find_targets(script, given, &targets, error);
    const struct statement *first = script->statement;
    if (status == STATUS_OK) status = append_alike(script, &change, targets, given, &edit, error);
    if (status == STATUS_OK && script->count) status = edit_commit(edit, error);
    if (status != STATUS_OK) script->statement = first;
    edit_close(edit);
    change_end(&change);
    return status;
}
