// Rows that a query writes out or counts off: `values`, `describe`, `range` and `unnest` as tables.
#include "engine/plan/bind/sql/evaluate.h"
#include "engine/plan/bind/sql/query.h"
#include "engine/plan/bind/subquery/subquery.h"

// As in DuckDB, a string is read as the type of the other values, or else they all become strings.
static const struct expr *column_of(struct planner *planner, struct exprs cells,
                                    const struct expr *row) {
    coerce_together(planner, cells.items, cells.count, "values");
    if (cells.count == 1) return cells.items[0];
    const struct expr *list = bind_list_of(planner, cells.items, cells.count);
    return TERM_CALL(planner, FUNCTION_LIST_INDEX, list->type->fields[0].type, list, row);
}

// Each column is a list, which a row's number indexes.
static struct named_rows *relation_of_cells(struct planner *planner, const struct exprs *columns,
                                            struct names names) {
    int row_count = columns[0].count;
    struct named_rows *numbers = row_count == 1
                                     ? relation_one_row(planner)
                                     : relation_sequence(planner, "row", 1, 1, row_count);
    const struct expr *row = term_column(planner, numbers->step->outputs.ids[0]);
    struct named_rows *relation = relation_of(planner, algebra_project(planner, numbers->step));
    for (int i = 0; i < names.count; i++)
        scope_add(planner, &relation->scope, names.items[i],
                  algebra_define(planner, relation->step, names.items[i],
                                 column_of(planner, columns[i], row)));
    struct step *numbered = relation->step->input;
    subqueries_join_under(planner, relation->step);
    if (relation->step->input != numbered && row_count > 1)
        relation->step =
            algebra_sort(planner, relation->step, &(struct sort_order){.expr = row}, 1);
    return relation;
}

struct named_rows *bind_values(struct planner *planner, const struct surroundings *around,
                               const struct query_syntax *query) {
    struct binder binder = surroundings_binder(planner, around, &(struct scope){0});
    struct names names = {0};
    while (names.count < query->items.items[0].syntax->count) {
        const char *name = arena_print(planner->arena, "col%d", names.count);
        ARENA_PUSH(planner->arena, names.items, names.count) = name;
    }
    struct exprs *columns = ARENA_NEW(planner->arena, struct exprs, names.count);
    for (int i = 0; i < query->items.count; i++) {
        const struct syntax *row = query->items.items[i].syntax;
        planner->position = row->position;
        if (row->count != names.count)
            planner_fail(
                planner, STATUS_INVALID_EXPRESSION,
                "This row has %d values, and the first has %d. Give each row the same number.",
                row->count, names.count);
        for (int k = 0; k < row->count; k++) {
            const struct expr *cell = bind_expr(&binder, row->arguments[k]);
            EXPRS_PUSH(planner, &columns[k], cell);
        }
    }
    planner->position = query->position;
    return relation_of_cells(planner, columns, names);
}

struct named_rows *bind_describe(struct planner *planner, const struct named_rows *described) {
    static const char *names[] = {"column_name", "column_type", "null", "key", "default", "extra"};
    struct exprs columns[COUNT_OF(names)] = {0};
    for (int i = 0; i < described->scope.count; i++) {
        const struct named *entry = described->scope.entries[i];
        const char *texts[COUNT_OF(names)] = {
            entry->name, type_sql_name(planner->arena, planner->plan->columns[entry->column].type),
            "YES"};
        for (size_t k = 0; k < COUNT_OF(names); k++)
            EXPRS_PUSH(planner, &columns[k],
                       texts[k] ? term_string(planner, texts[k])
                                : term_null(planner, type_of(TYPE_STRING)));
    }
    return relation_of_cells(planner, columns, (struct names){names, COUNT_OF(names)});
}

const struct expr *unnest_together(struct planner *planner, struct step **rows, struct exprs lists,
                                   bool wants_place) {
    if (lists.count == 1 && !wants_place) {
        *rows = unnest_step(planner, *rows, "unnest", lists.items[0]);
        lists.items[0] = term_column(planner, (*rows)->definitions[0].column);
        return NULL;
    }
    const struct type *whole = type_of(TYPE_INT64);
    const struct expr **lengths = ARENA_NEW(planner->arena, const struct expr *, lists.count);
    for (int i = 0; i < lists.count; i++)
        lengths[i] = TERM_CALL(planner, FUNCTION_LIST_LENGTH, whole, lists.items[i]);
    const struct expr *ends[] = {term_integer(planner, TYPE_INT64, 1),
                                 bind_function(planner, "greatest", lengths, lists.count)};
    *rows = unnest_step(planner, *rows, "ordinality",
                        bind_function(planner, "generate_series", ends, 2));
    const struct expr *place = term_column(planner, (*rows)->definitions[0].column);
    for (int i = 0; i < lists.count; i++)
        lists.items[i] = TERM_CALL(planner, FUNCTION_LIST_INDEX,
                                   lists.items[i]->type->fields[0].type, lists.items[i], place);
    return place;
}

static void add_column(struct planner *planner, struct named_rows *relation, const char *name,
                       const struct expr *value) {
    scope_add(planner, &relation->scope, name,
              algebra_column_for(planner, relation->step, name, value));
}

// Of whole constants, it is a table that takes no memory. NULL for other arguments.
static struct named_rows *bind_sequence(const struct binder *binder,
                                        const struct from_syntax *from) {
    struct planner *planner = binder->planner;
    const struct syntax *call = from->call;
    i128 values[3] = {0, 0, 1};
    bool has_null = false;
    for (int i = 0; i < call->count; i++) {
        const struct expr *value = bind_expr(binder, call->arguments[i]);
        if (call->count > 3 || !value->is_constant || !type_is_exact(value->type)) return NULL;
        int64_t whole = 0;
        has_null |= !bind_whole(binder, call->arguments[i], &whole);
        values[call->count == 1 ? 1 : i] = whole;
    }
    planner->position = call->position;
    i128 stride = values[2], sign = stride < 0 ? -1 : 1;
    if (!call->count || (!stride && !has_null))
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"%s\" needs an end, and a step that is not 0.", call->name);
    i128 span = sign * (values[1] - values[0]) - (strcmp(call->name, "range") == 0);
    int64_t count = has_null || span < 0 ? 0 : (int64_t)LESSER(span / (sign * stride) + 1, I64_MAX);
    struct named_rows *relation = relation_sequence(planner, call->name, (int64_t)values[0],
                                                    count > 1 ? (int64_t)stride : 1, count);
    if (!from->with_ordinality) return relation;
    const struct expr *place = number_rows(planner, &relation->step, (struct exprs){0}, NULL, 0);
    scope_add(planner, &relation->scope, "ordinality", place->column);
    return relation;
}

// A row for each member of a document, from a list of structs.
static struct named_rows *bind_json_each(const struct binder *binder, const struct syntax *call) {
    struct planner *planner = binder->planner;
    struct syntax members = *call;
    members.name = "_json_each";
    if (call->count < 1 || call->count > 2)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"json_each\" takes a document, and perhaps a path.");
    const struct expr *entry = bind_expr(binder, &members);
    struct named_rows *relation = relation_one_row(planner);
    subqueries_join(planner, &relation->step, entry);
    unnest_together(planner, &relation->step, (struct exprs){&entry, 1}, false);
    relation->step = algebra_project(planner, relation->step);
    for (int i = 0; i < entry->type->field_count; i++)
        add_column(planner, relation, entry->type->fields[i].name, term_field(planner, entry, i));
    return relation;
}

struct named_rows *bind_table_function(struct planner *planner, const struct surroundings *around,
                                       const struct from_syntax *from) {
    const struct syntax *call = from->call;
    struct binder binder = surroundings_binder(planner, around, &(struct scope){0});
    if (strcmp(call->name, "json_each") == 0) return bind_json_each(&binder, call);
    bool is_unnest = strcmp(call->name, "unnest") == 0;
    if (!is_unnest && strcmp(call->name, "range") != 0 &&
        strcmp(call->name, "generate_series") != 0)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "The table function \"%.200s\" is not supported. There are unnest, range, "
                     "generate_series and json_each. "
                     "To read a file, upload it or put it in --data, and name its table.",
                     call->name);
    if (is_unnest && call->count != 1)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"unnest\" with other than one list is not supported as a table. Write it in "
                     "\"select\".");
    struct named_rows *relation = is_unnest ? NULL : bind_sequence(&binder, from);
    if (relation) return relation;
    const struct expr *list =
        unnest_argument(planner, bind_expr(&binder, is_unnest ? call->arguments[0] : call));
    relation = relation_one_row(planner);
    subqueries_join(planner, &relation->step, list);
    const struct expr *place =
        unnest_together(planner, &relation->step, (struct exprs){&list, 1}, from->with_ordinality);
    relation->step = algebra_project(planner, relation->step);
    add_column(planner, relation, call->name, list);
    if (place) add_column(planner, relation, "ordinality", place);
    return relation;
}
