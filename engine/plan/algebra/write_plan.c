// Writes each chain of steps as a plan's `steps`, and what they join or share as `with` entries.
#include "engine/plan/algebra/writer.h"

#include <ctype.h>

#define PRINT(writer, ...) arena_print((writer)->planner->arena, __VA_ARGS__)

struct shared_entry {
    const struct step *step;
    const char *name;
};

void writer_take_name(struct plan_writer *writer, const char *name) {
    char *lower = PRINT(writer, "%s", name);
    for (char *at = lower; *at; at++) *at = (char)tolower((unsigned char)*at);
    json_object_set_new(writer->taken, lower, json_true());
}

const char *writer_name(struct plan_writer *writer, const char *word) {
    for (;;) {
        const char *name = PRINT(writer, "%s_%d", word, ++writer->name_count);
        if (!json_object_get(writer->taken, name)) return name;
    }
}

json_t *writer_keep(struct plan_writer *writer, json_t *json) {
    json_array_append_new(writer->kept, json);
    return json;
}

const char *writer_column(struct plan_writer *writer, column_id column) {
    return PRINT(writer, "c%d", column);
}

// Adds a step whose first member is an empty list, and returns that list.
static json_t *add_list(json_t *steps, const char *verb) {
    json_t *list = json_array();
    json_array_append_new(steps, json_pack("{so}", verb, list));
    return list;
}

static json_t *last_of(const json_t *steps) {
    return json_array_get(steps, json_array_size(steps) - 1);
}

static void define(struct plan_writer *writer, json_t *list, const char *value, column_id column) {
    json_array_append_new(list, json_string(PRINT(writer, "%s as c%d", value, column)));
}

// Rows without columns cannot be written, so they get one.
static json_t *add_select(json_t *steps, int count) {
    json_t *list = add_list(steps, "select");
    if (!count) json_array_append_new(list, json_string("true as present"));
    return list;
}

static void add_renaming(struct plan_writer *writer, json_t *steps, struct columns columns,
                         const column_id *sources) {
    json_t *list = add_select(steps, columns.count);
    for (int i = 0; i < columns.count; i++)
        define(writer, list, writer_column(writer, sources[i]), columns.ids[i]);
}

static void add_limit(json_t *steps, int64_t offset, int64_t limit) {
    if (!offset && limit == NO_LIMIT) return;
    json_array_append_new(steps, json_pack("{sI}", "offset", (json_int_t)offset));
    if (limit != NO_LIMIT) json_object_set_new(last_of(steps), "limit", json_integer(limit));
}

static json_t *write_chain(struct plan_writer *writer, const struct step *top);

static const char *add_entry(struct plan_writer *writer, json_t *plan) {
    const char *name = writer_name(writer, "rows");
    json_object_set(writer->entries, name, plan);
    return name;
}

static const char *shared_entry(struct plan_writer *writer, const struct step *step) {
    struct candidates candidates = {&writer->shared, lookup_mix(0, (uintptr_t)step), 0};
    for (const struct shared_entry *known; (known = lookup_next(&candidates));)
        if (known->step == step) return known->name;
    struct shared_entry entry = {step, add_entry(writer, write_chain(writer, step))};
    lookup_add(writer->planner->arena, &writer->shared, candidates.hash,
               arena_copy(writer->planner->arena, &entry, sizeof entry));
    return entry.name;
}

static void write_scan(struct plan_writer *writer, const struct step *scan, json_t *plan) {
    json_t *steps = json_object_get(plan, "steps"), *columns = table_inline_columns(scan->table);
    json_object_set_new(plan, "from",
                        columns ? json_pack("{sO}", "columns", columns)
                                : json_string(scan->table->name));
    if (!columns) json_object_set_new(writer->tables, scan->table->name, json_true());
    // A limit of 0 must stay even if this table is empty, since another shard may not be.
    bool is_whole = !scan->offset && scan->limit > 0 && scan->limit >= scan->table->rows;
    add_limit(steps, scan->offset, is_whole ? NO_LIMIT : scan->limit);
    json_t *list = add_select(steps, scan->outputs.count);
    for (int i = 0; i < scan->outputs.count; i++)
        define(writer, list,
               write_quoted(writer->planner->arena, scan->table->columns[scan->sources[i]].name),
               scan->outputs.ids[i]);
}

// Arrow knows a wide integer only as a decimal.
static void write_outside_scan(struct plan_writer *writer, const struct step *scan, json_t *plan) {
    const struct outside_table *table = writer->find_outside(writer, scan);
    json_object_set_new(
        plan, "from",
        json_string(table->stand_in ? shared_entry(writer, table->stand_in) : table->name));
    json_t *list = add_select(json_object_get(plan, "steps"), scan->outputs.count);
    for (int i = 0; i < scan->outputs.count; i++) {
        column_id column = scan->outputs.ids[i];
        bool is_wide = writer->planner->plan->columns[column].type->is_wide_integer;
        define(writer, list, PRINT(writer, is_wide ? "cast(c%d as hugeint)" : "c%d", column),
               column);
    }
}

static void add_keys(struct plan_writer *writer, const struct step *step, json_t *json) {
    if (step->definition_count) json_object_set_new(json, "by", json_array());
    for (int i = 0; i < step->definition_count; i++)
        define(writer, json_object_get(json, "by"), write_expr(writer, step->definitions[i].expr),
               step->definitions[i].column);
}

static void write_calls(struct plan_writer *writer, const struct step *step, json_t *list) {
    for (int i = 0; i < step->aggregate_count; i++)
        define(writer, list, write_aggregate(writer, step, &step->aggregates[i]),
               step->aggregates[i].column);
}

static void write_grouping(struct plan_writer *writer, const struct step *step, json_t *steps) {
    json_t *list = add_list(steps, "aggregate");
    write_calls(writer, step, list);
    if (!step->aggregate_count && !step->definition_count)
        json_array_append_new(list, json_string("count(*) as present"));
    add_keys(writer, step, last_of(steps));
}

static void write_histogram(struct plan_writer *writer, const struct step *step, json_t *steps) {
    const __auto_type bins = &step->histogram;
    const char *value = write_expr(writer, bins->value);
    const char *weight = bins->weight ? write_expr(writer, bins->weight) : NULL;
    json_array_append_new(steps, json_pack("{ss sI s[ff] ss*}", "histogram", value, "bins",
                                           (json_int_t)bins->bins, "range", bins->low, bins->high,
                                           "weight", weight));
    add_keys(writer, step, last_of(steps));
    json_t *list = add_list(steps, "derive");
    define(writer, list, "low", bins->low_column);
    define(writer, list, "high", bins->high_column);
    define(writer, list, "count", bins->count_column);
}

static void write_join(struct plan_writer *writer, const struct step *join, json_t *steps) {
    static const char *const kinds[] = {[JOIN_INNER] = "inner",
                                        [JOIN_LEFT] = "left",
                                        [JOIN_FULL] = "full",
                                        [JOIN_SEMI] = "semi",
                                        [JOIN_ANTI] = "anti"};
    struct planner *planner = writer->planner;
    if (join->join >= COUNT_OF(kinds))
        planner_fail(planner, STATUS_CANNOT_SPLIT, "This kind of join cannot run on a cluster.");
    struct exprs tests = {0};
    for (const struct join_key *key = join->keys; key < join->keys + join->key_count; key++)
        EXPRS_PUSH(planner, &tests,
                   TERM_TEST(planner, key->nulls_match ? FUNCTION_NOT_DISTINCT : FUNCTION_EQUAL,
                             key->left, key->right));
    if (join->condition) EXPRS_PUSH(planner, &tests, join->condition);
    const char *on =
        tests.count ? write_expr(writer, term_connect(planner, FUNCTION_AND, tests)) : "true";
    const char *right = add_entry(writer, write_chain(writer, join->other));
    json_array_append_new(steps,
                          json_pack("{ssssss}", "join", right, "how", kinds[join->join], "on", on));
}

static void write_union(struct plan_writer *writer, const struct step *step, json_t *steps) {
    json_t *other = write_chain(writer, step->other);
    add_renaming(writer, steps, step->outputs, step->sources);
    add_renaming(writer, json_object_get(other, "steps"), step->outputs, step->other_sources);
    json_array_append_new(steps, json_pack("{ss}", "union", add_entry(writer, other)));
}

static void write_step(struct plan_writer *writer, const struct step *step, json_t *plan) {
    json_t *steps = json_object_get(plan, "steps"), *list;
    writer->planner->pointer = step->pointer;
    switch (step->kind) {
    case STEP_SCAN: (step->table ? write_scan : write_outside_scan)(writer, step, plan); break;
    case STEP_SHARED:
        json_object_set_new(plan, "from", json_string(shared_entry(writer, step->input)));
        add_renaming(writer, steps, step->outputs, step->sources);
        break;
    case STEP_FILTER:
        json_array_append_new(steps,
                              json_pack("{ss}", "filter", write_expr(writer, step->condition)));
        break;
    case STEP_PROJECT:
        list = step->definition_count ? add_list(steps, "derive") : NULL;
        for (int i = 0; i < step->definition_count; i++)
            define(writer, list, write_expr(writer, step->definitions[i].expr),
                   step->definitions[i].column);
        break;
    case STEP_UNNEST:
        json_array_append_new(steps, json_pack("{ssss}", "unnest",
                                               write_expr(writer, step->definitions->expr), "as",
                                               writer_column(writer, step->definitions->column)));
        break;
    case STEP_SORT:
        list = step->order_count ? add_list(steps, "sort") : NULL;
        for (int i = 0; i < step->order_count; i++)
            json_array_append_new(list, json_string(write_order(writer, step->orders[i])));
        add_limit(steps, 0, step->limit);
        break;
    case STEP_LIMIT: add_limit(steps, step->offset, step->limit); break;
    case STEP_WINDOW:
        if (step->aggregate_count) write_calls(writer, step, add_list(steps, "derive"));
        break;
    case STEP_AGGREGATE: write_grouping(writer, step, steps); break;
    case STEP_HISTOGRAM: write_histogram(writer, step, steps); break;
    case STEP_JOIN: write_join(writer, step, steps); break;
    case STEP_UNION: write_union(writer, step, steps); break;
    }
}

static json_t *write_chain(struct plan_writer *writer, const struct step *top) {
    struct steps chain = {0};
    for (;; top = top->input) {
        planner_poll(writer->planner);
        STEPS_PUSH(writer->planner, &chain, (struct step *)top);
        if (top->kind == STEP_SCAN || top->kind == STEP_SHARED) break;
    }
    json_t *plan = writer_keep(writer, json_pack("{sns[]}", "from", "steps"));
    while (chain.count--) write_step(writer, chain.items[chain.count], plan);
    return plan;
}

// Expressions are written as they run, on plain strings. The result's JSON and UUIDs are marked
// again.
static const char *write_result(struct plan_writer *writer, const struct output *output,
                                int place) {
    const char *column = writer_column(writer, output->columns[place]);
    const struct type *type = output->fields ? output->fields[place].type : NULL;
    return type && type_has_meaning(type) ? PRINT(writer, "cast(%s as %s)", column,
                                                  type_full_name(writer->planner->arena, type))
                                          : column;
}

static json_t *write_output(struct plan_writer *writer, const struct output *output) {
    json_t *plan = write_chain(writer, output->step);
    json_t *list = add_select(json_object_get(plan, "steps"), output->column_count);
    for (int i = 0; i < output->column_count; i++) {
        const char *name = output->fields
                               ? write_quoted(writer->planner->arena, output->fields[i].name)
                               : writer_column(writer, output->columns[i]);
        json_array_append_new(
            list, json_string(PRINT(writer, "%s as %s", write_result(writer, output, i), name)));
    }
    return plan;
}

json_t *write_plan(struct plan_writer *writer, const struct output *outputs, int count) {
    json_t *plan = writer_keep(writer, json_pack("{s{}s{}}", "with", "params"));
    writer->entries = json_object_get(plan, "with");
    writer->params = json_object_get(plan, "params");
    writer->tables = writer_keep(writer, json_object());
    writer->shared = (struct lookup){0};
    if (!outputs->name) {
        json_object_update(plan, write_output(writer, outputs));
        return plan;
    }
    json_object_set_new(plan, "outputs", json_array());
    for (int i = 0; i < count; i++) {
        json_object_set(writer->entries, outputs[i].name, write_output(writer, &outputs[i]));
        json_array_append_new(json_object_get(plan, "outputs"), json_string(outputs[i].name));
    }
    return plan;
}
