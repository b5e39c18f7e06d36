// The way from a request to the plans of its stages, its shards and their merge.
#include "engine/plan/distribute/split.h"

#include "engine/plan/bind/steps/bind_step.h"
#include "engine/plan/distribute/shards.h"

#include <strings.h>

struct splitter {
    struct planner planner;
    struct plan_writer writer;
    const struct split_request *request;
    struct exchanges exchanges;
    bool *is_staged; // for each exchange: something other than the merge reads it
    json_t *reads;   // the names of those that the plan being written reads, as keys
    struct plan trial;
    struct error trial_error;
    json_t *reply;
};

// The parts that run while the plan is bound. Those that read shards are for the cluster to run.
struct cluster_parts {
    const struct split_request *request;
    struct catalog *catalog;
    const struct part_runner *local;
    size_t count;  // of those that read shards, so far
    json_t *split; // of the first whose values the request lacks
};

// A misspelt name would pass for a copied table, and the answer would be one shard's.
static json_t *find_sharded(struct splitter *splitter) {
    struct planner *planner = &splitter->planner;
    json_t *found = writer_keep(&splitter->writer, json_object());
    for (size_t i = 0; i < json_array_size(splitter->request->sharded); i++) {
        const char *name = json_string_value(json_array_get(splitter->request->sharded, i));
        struct catalog_entry entry = {0};
        planner_poll(planner);
        planner_check(planner, catalog_find(planner->catalog, name, planner->plan->watch, &entry,
                                            planner->error));
        json_decref(entry.view);
        if (!entry.table)
            planner_fail(planner, STATUS_INVALID_REQUEST,
                         "\"%s\" in \"sharded\" is a view. Name the tables that it reads.", name);
        json_object_set_new(found, entry.table->name, json_true());
        table_release(entry.table);
    }
    return found;
}

static void bind_only(struct planner *planner, const json_t *request) {
    request_options(planner, request, &planner->plan->options);
    request_check(planner, request, true);
    bind_request(planner, request);
}

static json_t *keys_as_list(json_t *object) {
    json_t *list = json_array(), *value;
    const char *name;
    json_object_foreach(object, name, value) json_array_append_new(list, json_string(name));
    return list;
}

// The names of the tables that the plan reads, as keys.
static json_t *find_tables(struct splitter *splitter) {
    json_t *tables = writer_keep(&splitter->writer, json_object());
    struct steps steps = step_order(&splitter->planner);
    for (int i = 0; i < steps.count; i++) {
        const struct table *table = steps.items[i]->table;
        if (!table || table_is_inline(table)) continue;
        json_object_set_new(tables, table->name, json_true());
        writer_take_name(&splitter->writer, table->name);
    }
    return tables;
}

static struct outside_table *find_exchange(struct plan_writer *writer, const struct step *scan) {
    struct splitter *splitter = (struct splitter *)writer->planner;
    struct outside_table *table = &splitter->exchanges.items[scan->number]->table;
    if (table->name) json_object_set_new(splitter->reads, table->name, json_integer(scan->number));
    return table;
}

static json_t *write_part(struct splitter *splitter, const struct output *outputs, int count) {
    splitter->reads = writer_keep(&splitter->writer, json_object());
    json_t *plan = write_plan(&splitter->writer, outputs, count);
    json_t *options = json_copy(json_object_get(splitter->request->plan, "options"));
    json_object_del(options, "id");
    json_object_set_new(plan, "options", options ?: json_object());
    return plan;
}

static struct output output_of(const struct exchange *exchange, const char *name) {
    return (struct output){name, exchange->source, exchange->columns.count,
                           .columns = exchange->columns.ids};
}

static bool have_same_columns(const struct output *a, const struct output *b) {
    bool are_same = a->column_count == b->column_count;
    for (int i = 0; are_same && i < a->column_count; i++)
        are_same = type_equal(a->fields[i].type, b->fields[i].type);
    return are_same;
}

// Binds all the parts as one plan, so that what would fail or differ on a cluster is refused.
static void try_together(struct splitter *splitter) {
    struct planner *planner = &splitter->planner;
    int count = planner->plan->output_count;
    struct output *outputs =
        arena_copy(planner->arena, planner->plan->outputs, sizeof *outputs * (size_t)count);
    for (int i = 0; i < count; i++) outputs[i].name = writer_name(&splitter->writer, "output");
    for (int i = 0; i < splitter->exchanges.count; i++)
        splitter->exchanges.items[i]->table.stand_in = splitter->exchanges.items[i]->source;
    struct planner trial = {.plan = &splitter->trial,
                            .catalog = planner->catalog,
                            .owner = planner->owner,
                            .error = &splitter->trial_error};
    enum status status = planner_attempt(&trial, write_part(splitter, outputs, count), bind_only);
    planner->pointer = "";
    if (status != STATUS_OK && status_http(status) != status_http(STATUS_CANNOT_SPLIT))
        planner_fail(planner, status, "%s", trial.error->detail);
    if (status != STATUS_OK)
        planner_fail(planner, STATUS_CANNOT_SPLIT, "Once split, this plan fails with: %s",
                     trial.error->detail);
    for (int i = 0; i < count; i++)
        if (!have_same_columns(&outputs[i], &splitter->trial.outputs[i]))
            planner_fail(
                planner, STATUS_CANNOT_SPLIT,
                "Once split, this plan's result would have other types. Cast its columns.");
    for (int i = 0; i < splitter->exchanges.count; i++) {
        struct exchange *exchange = splitter->exchanges.items[i];
        exchange->table.stand_in = NULL;
        exchange->table.name = writer_name(
            &splitter->writer, exchange->destination == TO_ONE ? "partial" : "exchange");
    }
}

static void mark_reads_staged(struct splitter *splitter) {
    const char *name;
    json_t *number;
    json_object_foreach(splitter->reads, name, number)
        splitter->is_staged[json_integer_value(number)] = true;
}

// From the last exchange back, since what a stage reads has to be a stage too.
static json_t *write_stages(struct splitter *splitter) {
    static const char *const destinations[] = {
        [TO_ONE] = "one", [TO_ALL] = "all", [TO_BUCKETS] = "keys"};
    json_t *stages = writer_keep(&splitter->writer, json_array());
    for (int i = splitter->exchanges.count - 1; i >= 0; i--) {
        const struct exchange *exchange = splitter->exchanges.items[i];
        struct output output = output_of(exchange, NULL);
        json_t *plan = write_part(splitter, &output, 1);
        mark_reads_staged(splitter);
        if (!(splitter->is_staged[i] |= exchange->destination != TO_ONE)) continue;
        json_t *keys = json_array();
        if (exchange->destination == TO_BUCKETS)
            json_array_append_new(
                keys, json_string(writer_column(&splitter->writer,
                                                output.columns[output.column_count - 1])));
        json_array_insert_new(stages, 0,
                              json_pack("{ss ss sO so ss so}", "name", exchange->table.name, "on",
                                        exchange->is_from_shards ? "shards" : "one", "plan", plan,
                                        "reads", keys_as_list(splitter->reads), "to",
                                        destinations[exchange->destination], "keys", keys));
    }
    return stages;
}

// Turns the partial results of several shards into rows of the same kind.
static struct output combined(struct splitter *splitter, const struct exchange *exchange,
                              const char *name) {
    struct planner *planner = &splitter->planner;
    struct output output = output_of(exchange, name);
    output.step = (struct step *)exchange->table.scan;
    if (!exchange->phases) return output;
    struct columns columns;
    output.step = partial_again(planner, exchange->phases, output.step, &columns);
    output.fields = ARENA_NEW(planner->arena, struct field, columns.count);
    for (int i = 0; i < columns.count; i++)
        output.fields[i].name = writer_column(&splitter->writer, output.columns[i]);
    output.columns = columns.ids;
    return output;
}

static void write_partials(struct splitter *splitter) {
    struct arena *arena = splitter->planner.arena;
    struct output *shard = ARENA_NEW(arena, struct output, splitter->exchanges.count),
                  *combine = ARENA_NEW(arena, struct output, splitter->exchanges.count);
    int count = 0;
    for (int i = 0; i < splitter->exchanges.count; i++) {
        const struct exchange *exchange = splitter->exchanges.items[i];
        if (splitter->is_staged[i]) continue;
        json_array_append_new(json_object_get(splitter->reply, "partials"),
                              json_string(exchange->table.name));
        // Not the table's name, which the combine plan has to read.
        shard[count] = output_of(exchange, writer_name(&splitter->writer, "part"));
        combine[count] = combined(splitter, exchange, shard[count].name);
        count++;
    }
    if (!count) return;
    json_object_set(splitter->reply, "combine", write_part(splitter, combine, count));
    json_object_set(splitter->reply, "shard", write_part(splitter, shard, count));
}

static void write_merge(struct splitter *splitter) {
    const struct plan *plan = splitter->planner.plan;
    json_object_set(splitter->reply, "merge",
                    write_part(splitter, plan->outputs, plan->output_count));
    const char *table;
    json_t *value;
    splitter->planner.pointer = "/outputs";
    json_object_foreach(splitter->writer.tables, table, value) {
        for (int i = 0; plan->outputs->name && i < plan->output_count; i++)
            if (strcasecmp(table, plan->outputs[i].name) == 0)
                planner_fail(&splitter->planner, STATUS_CANNOT_SPLIT,
                             "The output \"%s\" has the name of a table that the merge reads. "
                             "Rename the output.",
                             table);
    }
}

// A recursion's rows are in a table that no written plan can name.
static bool reads_recursion(struct planner *planner) {
    struct steps steps = step_order(planner);
    for (int i = 0; i < steps.count; i++) {
        const struct table *table = steps.items[i]->table;
        if (table && table_is_inline(table) && !table_inline_columns(table)) return true;
    }
    return false;
}

static void open_reply(struct splitter *splitter) {
    const struct plan *plan = splitter->planner.plan;
    splitter->reply =
        writer_keep(&splitter->writer,
                    json_pack("{sos[]snsnsO}", "tables", keys_as_list(find_tables(splitter)),
                              "partials", "shard", "combine", "merge", splitter->request->plan));
    for (int i = 0; plan->outputs->name && i < plan->output_count; i++)
        writer_take_name(&splitter->writer, plan->outputs[i].name);
}

static void split_finished(struct splitter *splitter) {
    struct planner *planner = &splitter->planner;
    bool has_recursion = reads_recursion(planner);
    splitter->exchanges = shards_place(planner, splitter->request->shard_count,
                                       !json_object_get(splitter->request->plan, "sql"));
    // The plan itself will do, unless its parts would then read one shard.
    if (!splitter->exchanges.count && !json_array_size(splitter->request->values)) return;
    if (has_recursion)
        planner_fail(planner, STATUS_CANNOT_SPLIT,
                     "A recursion cannot run in a query on sharded rows. Run it by itself, and "
                     "copy its result to the cluster.");
    splitter->is_staged = ARENA_NEW(planner->arena, bool, splitter->exchanges.count);
    try_together(splitter);
    json_t *stages = write_stages(splitter);
    write_partials(splitter);
    json_t *shard_reads = splitter->reads;
    write_merge(splitter);
    if (!json_array_size(stages)) return;
    json_object_set(splitter->reply, "stages", stages);
    json_object_set_new(splitter->reply, "reads",
                        json_pack("{soso}", "shard", keys_as_list(shard_reads), "merge",
                                  keys_as_list(splitter->reads)));
}

static void split_whole(struct planner *planner, const json_t *request) {
    struct splitter *splitter = (struct splitter *)planner;
    planner->plan->sharded = find_sharded(splitter);
    bind_only(planner, request);
    open_reply(splitter);
    plan_finish(planner);
    split_finished(splitter);
}

static void split_part(struct planner *planner, const json_t *unused) {
    (void)unused;
    struct splitter *splitter = (struct splitter *)planner;
    open_reply(splitter);
    split_finished(splitter);
    json_object_set_new(splitter->reply, "is_part", json_true());
}

static enum status attempt_split(struct planner planner, const struct split_request *request,
                                 void (*work)(struct planner *, const json_t *), json_t **out) {
    const struct plan *plan = planner.plan;
    struct splitter splitter = {
        planner,
        {&splitter.planner, json_array(), json_object(), .find_outside = find_exchange},
        request,
        .trial = {.watch = plan->watch,
                  .runner = plan->runner,
                  .host = plan->host,
                  .owner = plan->owner}};
    enum status status = planner_attempt(&splitter.planner, request->plan, work);
    *out = status == STATUS_OK ? json_incref(splitter.reply) : NULL;
    json_decref(splitter.writer.kept);
    json_decref(splitter.writer.taken);
    error_release(&splitter.trial_error);
    plan_release(&splitter.trial);
    return status;
}

static const struct table *first_shard(const struct plan *plan) {
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i]->is_shard) return plan->steps[i]->table;
    return NULL;
}

static void take_values(const json_t *values, struct part_result *out) {
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *text = json_array_get(values, i);
        size_t size_bytes = json_string_length(text);
        ARENA_PUSH(out->arena, out->texts, out->text_count) = str_of(
            arena_copy(out->arena, json_string_value(text), size_bytes + 1), (i64)size_bytes);
    }
}

// A part whose values are yet to come fails, which ends the binding of the whole.
static enum status run_part(void *context, struct plan *part, struct part_result *out,
                            struct error *error) {
    struct cluster_parts *parts = context;
    const struct table *shard = first_shard(part);
    if (!shard) return parts->local->run(parts->local->context, part, out, error);
    if (!out->arena)
        return error_set(error, STATUS_CANNOT_SPLIT,
                         "A recursion cannot read the sharded table \"%s\". Copy that table, or "
                         "the rows that the recursion needs.",
                         shard->name);
    const json_t *values = json_array_get(parts->request->values, parts->count++);
    if (values) {
        take_values(values, out);
        return STATUS_OK;
    }
    struct planner planner = {
        .plan = part, .catalog = parts->catalog, .owner = part->owner, .error = error};
    if (parts->request->values && !parts->split &&
        attempt_split(planner, parts->request, split_part, &parts->split) != STATUS_OK)
        return error->status;
    return error_set(error, STATUS_CANNOT_SPLIT,
                     "A pivot without \"in\", a limit or a pattern reads the sharded table \"%s\". "
                     "Send \"values\": [] to get that part, and run it first.",
                     shard->name);
}

enum status plan_split(struct catalog *catalog, const struct split_request *request,
                       const struct watch *watch, const struct part_runner *runner, json_t **out,
                       struct error *error) {
    struct cluster_parts parts = {request, catalog, .local = runner};
    struct plan plan = {.watch = watch,
                        .runner = &(struct part_runner){run_part, &parts},
                        .host = catalog_host(catalog),
                        .owner = "cache"};
    struct planner planner = {
        .plan = &plan, .catalog = catalog, .owner = plan.owner, .error = error};
    enum status status = attempt_split(planner, request, split_whole, out);
    plan_release(&plan);
    if (!parts.split) return status;
    json_decref(*out);
    *out = parts.split;
    error_release(error);
    return STATUS_OK;
}
