// Sources: tables, views, `with` entries, nested plans and inline columns. This recurses once for
// each plan that reads another, so its frames stay small, and steps are bound elsewhere.
#include "engine/plan/bind/information_schema.h"
#include "engine/plan/bind/sql/query.h"
#include "engine/plan/bind/steps/bind_step.h"

#include <strings.h>

// Keeps a function's locals out of the frames that recurse.
#define APART static __attribute__((noinline))

static struct named_rows *bind_source(struct planner *planner, const struct surroundings *around,
                                      const json_t *source, const char *pointer);

APART struct named_rows *inline_columns(struct planner *planner, const json_t *columns,
                                        const char *pointer) {
    struct table *table = NULL;
    planner->pointer = planner_member(planner, pointer, "columns");
    planner_check(planner,
                  catalog_inline_table(planner->catalog, columns, planner->pointer, planner->owner,
                                       planner->plan->watch, &table, planner->error));
    plan_keep_table(planner->plan, table);
    return relation_scan(planner, table);
}

static struct named_rows *use_first(struct planner *planner, struct subplan *subplan,
                                    struct named_rows *relation) {
    subplan->plan_serial = planner->serial;
    subplan->column_count = 0;
    subplan->columns = ARENA_NEW(planner->arena, struct named, relation->scope.count);
    for (int i = 0; i < relation->scope.count; i++)
        if (!relation->scope.entries[i]->is_hidden)
            subplan->columns[subplan->column_count++] = *relation->scope.entries[i];
    subplan->first_use = relation->step;
    return relation;
}

APART struct named_rows *use_again(struct planner *planner, const struct subplan *subplan) {
    struct named_rows *relation = ARENA_NEW(planner->arena, struct named_rows, 1);
    struct step *first = subplan->first_use;
    column_id *columns = ARENA_NEW(planner->arena, column_id, subplan->column_count);
    for (int i = 0; i < subplan->column_count; i++) columns[i] = subplan->columns[i].column;
    struct column_map copies = {0};
    bool is_scan = first->kind == STEP_SCAN;
    relation->step = is_scan ? algebra_copy(planner, first, &copies)
                             : algebra_share(planner, first, columns, subplan->column_count);
    for (int i = 0; i < subplan->column_count; i++) {
        column_id column =
            is_scan ? column_map_get(&copies, columns[i]) : relation->step->outputs.ids[i];
        planner->plan->columns[column].name = subplan->columns[i].name;
        scope_add(planner, &relation->scope, subplan->columns[i].name, column);
    }
    return relation;
}

struct surroundings *surroundings_inside(struct planner *planner,
                                         const struct surroundings *outer) {
    struct surroundings *around = ARENA_NEW(planner->arena, struct surroundings, 1);
    *around = (struct surroundings){.outer = outer,
                                    .parameters = outer->parameters,
                                    .schema = outer->schema,
                                    .within = outer->within,
                                    .correlation = outer->correlation};
    return around;
}

struct surroundings *surroundings_bare(struct planner *planner,
                                       const struct parameter_scope *parameters) {
    struct surroundings *around = ARENA_NEW(planner->arena, struct surroundings, 1);
    around->parameters = parameters;
    return around;
}

struct surroundings *surroundings_with(struct planner *planner, const struct surroundings *outer,
                                       const struct with_syntax *with) {
    struct surroundings *around = surroundings_inside(planner, outer);
    around->entries = ARENA_NEW(planner->arena, struct subplan, 1);
    *around->entries = (struct subplan){with->name, planner->pointer, .with = with,
                                        .surroundings = outer, .owner = planner};
    scope_add(planner, &around->names, with->name, 0);
    return around;
}

struct binder surroundings_binder(struct planner *planner, const struct surroundings *around,
                                  const struct scope *scope) {
    return (struct binder){
        .planner = planner, .parameters = around->parameters, .around = around, .scope = scope};
}

// Forgets what it was in another plan: the whole, or a part that ran while that was bound.
static bool was_used(const struct planner *planner, struct subplan *subplan) {
    if (subplan->plan_serial != planner->serial)
        subplan->first_use = NULL, subplan->is_binding = false;
    subplan->plan_serial = planner->serial;
    return subplan->first_use;
}

static struct named_rows *use_entry(struct planner *planner, struct subplan *entry) {
    if (was_used(planner, entry)) return use_again(planner, entry);
    if (entry->is_binding)
        planner_fail(
            planner, STATUS_INVALID_PLAN,
            "The \"with\" entry \"%s\" depends on itself through other entries. Break the cycle.",
            entry->name);
    struct surroundings *around = surroundings_inside(planner, entry->surroundings);
    around->within = entry;
    entry->is_binding = true;
    if (entry->with) return use_first(planner, entry, bind_with_entry(planner, around, entry));
    if (json_is_string(entry->json)) planner_count_steps(planner, 1);
    return use_first(planner, entry, bind_source(planner, around, entry->json, entry->pointer));
}

// A view's own parameters are defaults, so they come last.
static const struct parameter_scope *with_defaults(struct planner *planner,
                                                   const struct parameter_scope *given,
                                                   const json_t *defaults) {
    if (!defaults) return given;
    const struct parameter_scope *all = NULL, **end = &all;
    for (;; given = given->next) {
        struct parameter_scope *link = ARENA_NEW(planner->arena, struct parameter_scope, 1);
        link->values = given ? given->values : defaults;
        *end = link;
        end = &link->next;
        if (!given) return all;
    }
}

APART const struct surroundings *open_plan(struct planner *planner,
                                           const struct surroundings *outer, const json_t *plan,
                                           const char *pointer) {
    const json_t *with = json_object_get(plan, "with"), *values = json_object_get(plan, "params");
    const char *schema = json_string_value(json_object_get(plan, "schema"));
    if (!with && !values && !schema) return outer;
    struct surroundings *around = surroundings_inside(planner, outer);
    if (schema) around->schema = schema;
    if (values && planner->view && !pointer[0])
        around->parameters = with_defaults(planner, outer->parameters, values);
    else if (values)
        around->parameters =
            arena_copy(planner->arena, &(struct parameter_scope){values, outer->parameters},
                       sizeof(struct parameter_scope));
    pointer = planner->pointer = planner_member(planner, pointer, "with");
    if (json_object_size(with) > MOST_STEPS)
        planner_count_steps(planner, (int64_t)json_object_size(with));
    around->entries = ARENA_NEW(planner->arena, struct subplan, json_object_size(with));
    const char *name;
    json_t *json;
    json_object_foreach((json_t *)with, name, json) {
        around->entries[around->names.count] =
            (struct subplan){.name = name,
                             .pointer = planner_member(planner, pointer, name),
                             .json = json,
                             .surroundings = around};
        scope_add(planner, &around->names, name, around->names.count);
    }
    return around;
}

APART struct written *step_at(struct planner *planner, const struct surroundings *around,
                              const json_t *json, const char *pointer) {
    struct written *written = ARENA_NEW(planner->arena, struct written, 1);
    *written = (struct written){planner, around, json, .pointer = pointer};
    written->verb = request_verb(planner, json, &written->key);
    return written;
}

APART struct named_rows *bind_sql(struct planner *planner, const struct surroundings *around,
                                  const json_t *text, const char *pointer) {
    planner->pointer = planner_member(planner, pointer, "sql");
    struct named_rows *relation = bind_query(planner, around, syntax_parse_query(planner, text));
    planner->position = 0;
    return relation;
}

static struct named_rows *bind_plan(struct planner *planner, const struct surroundings *outer,
                                    const json_t *plan, const char *pointer) {
    const struct surroundings *around = open_plan(planner, outer, plan, pointer);
    if (json_object_get(plan, "sql"))
        return bind_sql(planner, around, json_object_get(plan, "sql"), pointer);
    const json_t *steps = json_object_get(plan, "steps");
    const char *steps_pointer = planner->pointer = planner_member(planner, pointer, "steps");
    // A plan without steps still reads its source.
    planner_count_steps(planner, GREATER((int64_t)json_array_size(steps), 1));
    struct named_rows *relation = bind_source(planner, around, json_object_get(plan, "from"),
                                              planner_member(planner, pointer, "from"));
    for (size_t i = 0; i < json_array_size(steps); i++) {
        struct written *written = step_at(planner, around, json_array_get(steps, i),
                                          planner_element(planner, steps_pointer, i));
        if (written->verb == VERB_JOIN || written->verb == VERB_UNION)
            written->other =
                bind_source(planner, around, json_object_get(written->json, written->key),
                            planner_member(planner, written->pointer, written->key));
        bind_step(relation, written);
    }
    return relation;
}

static struct view_use *enter_view(struct planner *planner, const char *name) {
    bool is_cycle = planner->checked_view && strcmp(planner->checked_view, name) == 0;
    for (const struct view_use *outer = planner->view; outer; outer = outer->outer)
        is_cycle |= strcmp(outer->name, name) == 0;
    if (is_cycle)
        planner_fail(
            planner, STATUS_INVALID_PLAN,
            "The view \"%s\" would read itself. Break the cycle by changing one of its views.",
            name);
    struct view_use *use = ARENA_NEW(planner->arena, struct view_use, 1);
    *use = (struct view_use){
        planner->view, name, planner_origin(planner).pointer,
        (planner->view ? planner->view->depth : planner->checked_view != NULL) + 1};
    if (use->depth > MOST_VIEW_DEPTH)
        planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                     "Views read views past the depth limit of 64. Store one of them as a table.");
    return use;
}

APART struct named_rows *use_view(struct planner *planner, struct subplan *view) {
    struct view_use *use = enter_view(planner, view->name);
    if (was_used(planner, view)) {
        planner_count_steps(planner, view->step_total);
        planner_count_nodes(planner, view->node_total);
        return use_again(planner, view);
    }
    view->step_total = -planner->step_total;
    view->node_total = -planner->node_total;
    planner->view = use;
    request_check(planner, view->json, false);
    const struct surroundings *around = surroundings_bare(planner, view->parameters);
    struct named_rows *relation =
        use_first(planner, view, bind_plan(planner, around, view->json, ""));
    planner->view = use->outer;
    view->step_total += planner->step_total;
    view->node_total += planner->node_total;
    return relation;
}

static _Noreturn void fail_unknown(struct planner *planner, const struct surroundings *around,
                                   const char *name) {
    if (planner->checked_view && strcasecmp(planner->checked_view, name) == 0)
        enter_view(planner, planner->checked_view);
    if (around->within && strcasecmp(around->within->name, name) == 0)
        planner_fail(planner, STATUS_INVALID_PLAN,
                     "The \"with\" entry \"%s\" reads itself, and no table has that name. %s", name,
                     around->within->with ? "For a recursion, write \"with recursive\", and read "
                                            "the entry only after its last \"union\"."
                                          : "Break the cycle.");
    struct suggestion suggestion = {.word = name};
    for (; around; around = around->outer)
        for (int i = 0; i < around->names.count; i++)
            suggestion_offer(&suggestion, around->entries[i].name);
    if (suggestion.best)
        planner_fail(planner, STATUS_UNKNOWN_TABLE,
                     "There is no table, view or \"with\" entry \"%s\".%s", name,
                     planner_hint(planner, &suggestion));
    planner_check(planner, STATUS_UNKNOWN_TABLE);
    __builtin_unreachable();
}

// Asks the catalog once for each name, so that the plan sees one version of it.
APART struct subplan *find_stored(struct planner *planner, const struct surroundings *around,
                                  const char *name) {
    struct planner *root = planner->root ? planner->root : planner;
    struct candidates candidates = {&root->sources, lookup_hash_name(name), 0};
    const struct subplan *seen = NULL, *twin = NULL;
    for (struct subplan *known; (known = lookup_next(&candidates));) {
        if (known->table) twin = known;
        if (strcmp(known->name, name) != 0) continue;
        if (known->table || known->parameters == around->parameters) return known;
        seen = known;
    }
    struct subplan *stored = ARENA_NEW(root->arena, struct subplan, 1);
    name = arena_print(root->arena, "%s", name);
    *stored = (struct subplan){
        .name = name, .json = seen ? seen->json : NULL, .parameters = around->parameters};
    if (!seen) {
        struct catalog_entry entry = {0};
        enum status status =
            catalog_find(planner->catalog, name, planner->plan->watch, &entry, planner->error);
        if (status == STATUS_UNKNOWN_TABLE) entry.view = information_schema_view(planner, name);
        if (status == STATUS_UNKNOWN_TABLE && !entry.view) fail_unknown(planner, around, name);
        if (!entry.view) planner_check(planner, status);

        bool is_twin = entry.table && twin && strcmp(twin->table->name, entry.table->name) == 0;
        plan_keep_entry(root->plan, name, entry);
        stored->table = is_twin ? twin->table : entry.table;
        stored->json = entry.view;
    }
    lookup_add(root->arena, &root->sources, candidates.hash, stored);
    return stored;
}

struct subplan *surroundings_find(struct planner *planner, const struct surroundings *around,
                                  const char *name) {
    for (const struct surroundings *at = around; at; at = at->outer) {
        const struct named *found = at->names.count ? scope_find(planner, &at->names, name) : NULL;
        if (found && &at->entries[found->column] != around->within)
            return &at->entries[found->column];
    }
    return NULL;
}

static void add_rowid(struct planner *planner, struct named_rows *rows) {
    struct step *scan = rows->step;
    int count = scan->outputs.count;
    struct field field = scan->table->columns[count];
    column_id column = planner_column(planner, field.name, field.type);
    ARENA_PUSH(planner->arena, scan->sources, count) = scan->table->column_count;
    ARENA_PUSH(planner->arena, scan->outputs.ids, scan->outputs.count) = column;
    if (rows->scope.count < MOST_COLUMNS)
        scope_add(planner, &rows->scope, field.name, column)->is_hidden = true;
}

// A view does not hide a table of `main` from its own text.
APART const char *in_schema(struct planner *planner, const char *schema, const char *name) {
    if (!schema || strchr(name, '.')) return name;
    struct planner *root = planner->root ? planner->root : planner;
    const char *own = planner->view ? planner->view->name : planner->checked_view;
    const char *full = arena_print(root->arena, "%s.%s", schema, name);
    if (own && strcasecmp(own, full) == 0) return name;
    if (catalog_resolve(planner->catalog, planner->arena, full).kind) return full;
    plan_keep_entry(root->plan, full, (struct catalog_entry){0});
    return name;
}

// `source` is the name as a plan's JSON has it, or NULL.
static struct named_rows *use_name(struct planner *planner, const struct surroundings *around,
                                   const char *name, const json_t *source) {
    struct subplan *entry = surroundings_find(planner, around, name);
    if (entry) return use_entry(planner, entry);
    struct subplan *stored = find_stored(planner, around, in_schema(planner, around->schema, name));
    if (!stored->table) return use_view(planner, stored);
    struct named_rows *rows =
        (planner->root ? relation_read : relation_scan)(planner, stored->table);
    if (!source && stored->table->has_rowid) add_rowid(planner, rows);
    return rows;
}

struct named_rows *bind_named_source(struct planner *planner, const struct surroundings *around,
                                     const char *name) {
    const char *pointer = planner->pointer;
    int query_depth = planner->query_depth;
    planner->query_depth = 0;
    struct named_rows *relation = use_name(planner, around, name, NULL);
    planner->query_depth = query_depth;
    planner->pointer = pointer;
    return relation;
}

static struct named_rows *bind_source(struct planner *planner, const struct surroundings *around,
                                      const json_t *source, const char *pointer) {
    planner->pointer = pointer;
    if (json_object_get(source, "from") || json_object_get(source, "sql"))
        return bind_plan(planner, around, source, pointer);
    if (json_is_object(source))
        return inline_columns(planner, json_object_get(source, "columns"), pointer);
    return use_name(planner, around, json_string_value(source), source);
}

static void check_supported(struct planner *planner, const char *name, const struct type *type) {
    if (type->kind == TYPE_UNSUPPORTED)
        planner_fail(
            planner, STATUS_TYPE_MISMATCH,
            "The column \"%s\" holds the type %s, which is not supported. Leave it out, as "
            "in \"select\": [\"* exclude (%s)\"].",
            name, type->note ? type->note : "unknown", name);
    for (int i = 0; i < type->field_count; i++)
        check_supported(planner, name, type->fields[i].type);
}

void bind_output(struct planner *planner, const char *name, const struct named_rows *relation) {
    struct plan *plan = planner->plan;
    const struct scope *scope = &relation->scope;
    // Whoever reads a view may yet leave such columns out.
    if (!planner->checked_view) scope_check_distinct(planner, scope);
    struct output output = {name, relation->step, 0,
                            ARENA_NEW(planner->arena, struct field, scope->count),
                            .columns = ARENA_NEW(planner->arena, column_id, scope->count)};
    for (int i = 0; i < scope->count; i++) {
        const struct named *entry = scope->entries[i];
        if (entry->is_hidden) continue;
        struct field field = {entry->name, plan->columns[entry->column].type};
        if (!planner->checked_view) check_supported(planner, field.name, field.type);
        output.fields[output.column_count] = field;
        output.columns[output.column_count++] = entry->column;
    }
    ARENA_PUSH(planner->arena, plan->outputs, plan->output_count) = output;
}

void bind_request(struct planner *planner, const json_t *request) {
    static const struct surroundings nothing;
    const json_t *outputs = json_object_get(request, "outputs");
    if (!outputs) {
        const struct named_rows *relation = bind_plan(planner, &nothing, request, "");
        size_t step_count = json_array_size(json_object_get(request, "steps"));
        planner->pointer = step_count ? planner_element(planner, "/steps", step_count - 1)
                           : json_object_get(request, "sql") ? "/sql"
                                                             : "/from";
        bind_output(planner, NULL, relation);
        return;
    }
    const struct surroundings *around = open_plan(planner, &nothing, request, "");
    bool *is_named = ARENA_NEW(planner->arena, bool, around->names.count);
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const char *name = json_string_value(json_array_get(outputs, i));
        const char *pointer = planner->pointer = planner_element(planner, "/outputs", i);
        struct subplan *entry = surroundings_find(planner, around, name);
        struct suggestion suggestion = {.word = name};
        for (int k = 0; !entry && k < around->names.count; k++)
            suggestion_offer(&suggestion, around->entries[k].name);
        if (!entry)
            planner_fail(planner, STATUS_INVALID_PLAN,
                         "The output \"%.200s\" is not an entry of \"with\".%s", name,
                         planner_hint(planner, &suggestion));
        if (is_named[entry - around->entries])
            planner_fail(planner, STATUS_INVALID_PLAN,
                         "The output \"%s\" is named twice. Name it once.", name);
        is_named[entry - around->entries] = true;
        const struct named_rows *relation = use_entry(planner, entry);
        planner->pointer = pointer;
        bind_output(planner, name, relation);
    }
}
