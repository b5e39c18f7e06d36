// `with recursive`. The entry's last operand runs again and again, each time as a plan of its own
// that reads the rows of the turn before, until it gives none.
#include "engine/plan/bind/sql/outer_rows.h"
#include "engine/plan/bind/sql/query.h"

enum {
    MOST_TURNS = 200000,
    // The turns' tables are merged this many at a time, so that few are left to read. Without
    // `all`, every turn reads them.
    MERGED_WITH_ALL = 32,
    MERGED_WITHOUT_ALL = 4,
};

struct recursion {
    const struct surroundings *around;
    const struct with_syntax *with;
    const struct outer_columns *outer; // or NULL
    const struct surroundings *inside; // where the last turn's rows, and those found, have names
    struct table *latest;
    struct tables found;
};

// With the entries of the `with` that stands inside the entry.
static const struct surroundings *with_own_entries(struct planner *planner,
                                                   const struct surroundings *around,
                                                   const struct with_syntax *with) {
    for (int i = 0; i < with->query->with_count; i++)
        around = surroundings_with(planner, around, &with->query->with[i]);
    return around;
}

static struct named_rows *read_tables(struct planner *planner, const void *context) {
    const struct tables *tables = context;
    struct named_rows *all = NULL;
    for (int i = 0; i < tables->count; i++) {
        struct named_rows *one = relation_read(planner, tables->items[i]);
        if (all) relation_union(planner, all, one, (struct union_rules){0});
        if (!all) all = one;
    }
    return all;
}

// The first part decides the types, so one that only nulls have is taken to be an integer.
static const struct type *settled(struct planner *planner, const struct type *type) {
    if (!type_is_nested(type)) return type->kind == TYPE_NULL ? type_of(TYPE_INT32) : type;
    struct field *fields = ARENA_NEW(planner->arena, struct field, type->field_count);
    for (int i = 0; i < type->field_count; i++)
        fields[i] = (struct field){type->fields[i].name, settled(planner, type->fields[i].type)};
    return type->kind == TYPE_LIST ? type_list(planner->arena, fields[0].type)
                                   : type_struct(planner->arena, fields, type->field_count);
}

// `columns` gives the names and types, or is NULL to leave them.
static void cast_columns(struct planner *planner, struct named_rows *rows,
                         const struct field *columns) {
    struct scope cast = {0};
    rows->step = algebra_project(planner, rows->step);
    for (int i = 0; i < rows->scope.count; i++) {
        const struct expr *value = term_column(planner, rows->scope.entries[i]->column);
        struct field field =
            columns ? columns[i]
                    : (struct field){rows->scope.entries[i]->name, settled(planner, value->type)};
        scope_add(planner, &cast, field.name,
                  algebra_column_for(planner, rows->step, field.name,
                                     coerce_cast(planner, value, field.type, false)));
    }
    rows->scope = cast;
}

// All operands but the last. With `using key`, a `union` drops no row.
static struct query_syntax start_of(const struct with_syntax *with) {
    const struct query_syntax *whole = with->query;
    return (struct query_syntax){QUERY_UNION, whole->position, .operands = whole->operands,
                                 .operand_count = whole->operand_count - 1,
                                 .is_all = whole->is_all ||
                                           (with->keys.count && whole->operand_count == 2)};
}

static struct named_rows *bind_start(struct planner *planner, const void *context) {
    const struct recursion *recursion = context;
    struct query_syntax start = start_of(recursion->with);
    struct named_rows *rows =
        bind_query(planner, with_own_entries(planner, recursion->around, recursion->with), &start);
    relation_rename(planner, rows, recursion->with->columns);
    cast_columns(planner, rows, NULL);
    return rows;
}

static struct named_rows *bind_last(struct planner *planner, const struct recursion *recursion,
                                    int column_count) {
    const struct query_syntax *whole = recursion->with->query,
                              *last = whole->operands[whole->operand_count - 1];
    struct named_rows *rows =
        bind_query(planner, with_own_entries(planner, recursion->inside, recursion->with), last);
    planner->position = last->position;
    if (rows->scope.count != column_count)
        planner_fail(
            planner, STATUS_INVALID_EXPRESSION,
            "This query has %d columns, and the one before it has %d. Give both the same number.",
            rows->scope.count, column_count);
    return rows;
}

// Gives `inside` the entry's own name, and around that the name `recurring.NAME`.
static struct surroundings *open_inside(struct planner *planner, const struct surroundings *around,
                                        const struct with_syntax *with) {
    struct with_syntax *recurring = arena_copy(planner->arena, with, sizeof *with);
    recurring->name = arena_print(planner->arena, "recurring.%s", with->name);
    return surroundings_with(planner, surroundings_with(planner, around, recurring), with);
}

// Binds every part and runs none: the first rows stand for those of any turn.
static struct named_rows *bind_without_running(struct planner *planner, const void *context) {
    struct recursion recursion = *(const struct recursion *)context;
    struct named_rows *rows = bind_start(planner, &recursion);
    struct query_syntax start = start_of(recursion.with);
    struct with_syntax stand_in = {recursion.with->name, recursion.with->position,
                                   recursion.with->columns, .query = &start};
    start.with = recursion.with->query->with;
    start.with_count = recursion.with->query->with_count;
    recursion.inside = open_inside(planner, recursion.around, &stand_in);
    bind_last(planner, &recursion, rows->scope.count);
    return rows;
}

static int own_column_count(const struct recursion *recursion) {
    return recursion->latest->column_count - (recursion->outer ? recursion->outer->count : 0);
}

static struct named_rows *bind_next(struct planner *planner, const void *context) {
    const struct recursion *recursion = context;
    struct named_rows *rows = bind_last(planner, recursion, own_column_count(recursion));
    cast_columns(planner, rows, recursion->latest->columns);
    return rows;
}

// The values by which rows are told apart: all, or those of `using key` and the outer query's.
static struct exprs keys_of(struct planner *planner, const struct recursion *recursion,
                            const struct named_rows *rows) {
    struct names names = recursion->with->keys;
    struct exprs keys = {0};
    planner->position = recursion->with->position;
    for (int i = 0; i < names.count; i++)
        EXPRS_PUSH(
            planner, &keys,
            term_column(planner, scope_require(planner, &rows->scope, names.items[i])->column));
    for (int i = names.count ? own_column_count(recursion) : 0; i < rows->scope.count; i++)
        EXPRS_PUSH(planner, &keys, term_column(planner, rows->scope.entries[i]->column));
    return keys;
}

static void drop_rows_of(struct planner *planner, const struct recursion *recursion,
                         struct named_rows *rows, const struct named_rows *others) {
    struct exprs tests = keys_of(planner, recursion, rows),
                 theirs = keys_of(planner, recursion, others);
    for (int i = 0; i < tests.count; i++)
        tests.items[i] = keys_match(planner, coerce_comparable(planner, tests.items[i]),
                                    coerce_comparable(planner, theirs.items[i]));
    rows->step = algebra_join(planner, JOIN_ANTI, rows->step, others->step,
                              term_connect(planner, FUNCTION_AND, tests));
}

static struct named_rows *bind_turn(struct planner *planner, const void *context) {
    const struct recursion *recursion = context;
    struct table *latest = recursion->latest;
    part_binder *bind = latest ? bind_next : bind_start;
    struct named_rows *rows =
        recursion->outer
            ? outer_columns_for_each(planner, recursion->around, recursion->outer,
                                     latest ? latest : recursion->outer->values, bind, recursion)
            : bind(planner, recursion);
    if (!latest || recursion->with->query->is_all || recursion->with->keys.count) return rows;
    relation_distinct(planner, rows);
    drop_rows_of(planner, recursion, rows, read_tables(planner, &recursion->found));
    return rows;
}

// With `using key`, the last row for each key takes the place of the one that was found before.
static struct named_rows *bind_replaced(struct planner *planner, const void *context) {
    const struct recursion *recursion = context;
    struct named_rows *rows = relation_read(planner, recursion->latest);
    struct sort_order last_first = {number_rows(planner, &rows->step, (struct exprs){0}, NULL, 0),
                                    .descending = true};
    rows->step = first_rows(planner, rows->step, keys_of(planner, recursion, rows), &last_first, 1);
    if (!recursion->found.count) return rows;
    struct named_rows *old = read_tables(planner, &recursion->found);
    drop_rows_of(planner, recursion, old, relation_read(planner, recursion->latest));
    relation_union(planner, old, rows, (struct union_rules){0});
    return old;
}

// As in counting: after every so many turns, the latest tables become one.
static void merge_latest(struct planner *planner, struct tables *found, int turn, int width) {
    for (; turn % width == 0; turn /= width) {
        struct tables latest = {found->items + found->count - width, width};
        struct table *merged = evaluate_table(planner, read_tables, &latest);
        for (int i = 0; i < width; i++) plan_drop_table(planner->plan, latest.items[i]);
        found->count -= width;
        found->items[found->count++] = merged;
    }
}

static void keep_latest(struct planner *planner, struct recursion *recursion, int turn) {
    struct tables *found = &recursion->found;
    struct table *kept = recursion->latest;
    if (recursion->with->keys.count) {
        kept = evaluate_table(planner, bind_replaced, recursion);
        if (found->count) plan_drop_table(planner->plan, found->items[--found->count]);
    } else if (turn) {
        merge_latest(planner, found, turn,
                     recursion->with->query->is_all ? MERGED_WITH_ALL : MERGED_WITHOUT_ALL);
    }
    found->items[found->count++] = kept;
}

static struct tables work_out(struct planner *planner, struct recursion *recursion,
                              int64_t wanted_rows) {
    const struct with_syntax *with = recursion->with;
    recursion->inside = open_inside(planner, recursion->around, with);
    struct subplan *own = recursion->inside->entries,
                   *recurring = recursion->inside->outer->entries;
    own->outer = recurring->outer = recursion->outer;
    own->rows = (struct tables){&recursion->latest, 1};
    recursion->found.items = ARENA_NEW(planner->arena, struct table *, 8 * MERGED_WITH_ALL);
    int64_t rows = 0;
    for (int turn = 0; turn <= MOST_TURNS; turn++) {
        uint64_t reader = own->plan_serial + recurring->plan_serial;
        struct table *latest = evaluate_table(planner, bind_turn, recursion);
        if (turn && latest->rows == 0) return recursion->found;
        if (turn && with->keys.count) plan_drop_table(planner->plan, recursion->latest);
        recursion->latest = latest;
        keep_latest(planner, recursion, turn);
        recurring->rows = recursion->found;
        rows += latest->rows;
        // An operand that does not read the entry after all runs once.
        if ((wanted_rows && rows >= wanted_rows) ||
            (turn && own->plan_serial + recurring->plan_serial == reader))
            return recursion->found;
    }
    planner->position = with->position;
    planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                 "\"%.200s\" passes the limit of 200,000 turns. End the recursion with a condition "
                 "in its \"where\".",
                 with->name);
}

// The planner that met the entry keeps its rows, for the other parts that read it.
static void run_recursion(struct planner *planner, struct recursion *recursion,
                          struct subplan *entry) {
    entry->outer = recursion->outer = outer_columns_find(planner, entry->owner, recursion->around,
                                                         bind_without_running, recursion);
    struct tables found = work_out(
        planner, recursion, entry->outer || entry->with->keys.count ? 0 : entry->wanted_rows);
    entry->rows = (struct tables){
        arena_copy(entry->owner->arena, found.items, sizeof *found.items * (size_t)found.count),
        found.count};
    for (int i = 0; i < found.count; i++) {
        table_retain(found.items[i]);
        plan_keep_table(entry->owner->plan, found.items[i]);
    }
}

struct named_rows *bind_recursion(struct planner *planner, const struct surroundings *around,
                                  struct subplan *entry) {
    const struct query_syntax *whole = entry->with->query;
    struct recursion recursion = {around, .with = entry->with};
    planner->position = entry->with->position;
    if (whole->orders.count || whole->limit || whole->offset || whole->is_by_name)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "\"order by\", \"limit\" and \"by name\" are not supported in a recursive "
                     "union. Order and limit the query that reads it.");
    if (!entry->rows.count && (!planner->plan->runner || outer_rows_stand_in(planner, around)))
        return bind_without_running(planner, &recursion);
    if (!entry->rows.count) run_recursion(planner, &recursion, entry);
    struct named_rows *rows = read_tables(planner, &entry->rows);
    if (entry->outer) outer_columns_match(planner, entry->outer, rows);
    return rows;
}
