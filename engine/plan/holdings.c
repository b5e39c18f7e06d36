// The tables, views and loaded columns that a plan keeps alive.
#include "engine/plan/planner.h"

struct held_table {
    struct table *table;
    struct vector **vectors; // by part; NULL where not loaded
    int *parts, part_count;  // those that are
};

struct plan_holdings {
    struct lookup by_address;
    struct held_table **tables;
    json_t **views;
    int table_count, view_count;
};

static struct plan_holdings *holdings_of(struct plan *plan) {
    if (!plan->holdings) plan->holdings = ARENA_NEW(&plan->arena, struct plan_holdings, 1);
    return plan->holdings;
}

static struct held_table *find(struct plan *plan, const struct table *table) {
    struct candidates candidates = {&holdings_of(plan)->by_address, lookup_mix(0, (uintptr_t)table),
                                    0};
    struct held_table *held = lookup_next(&candidates);
    while (held && held->table != table) held = lookup_next(&candidates);
    return held;
}

void plan_keep_table(struct plan *plan, struct table *table) {
    if (find(plan, table)) {
        table_release(table);
        return;
    }
    struct held_table *held = ARENA_NEW(&plan->arena, struct held_table, 1);
    int last = table->column_count - 1;
    int parts = last < 0 ? 0 : table->first_part[last] + type_part_count(table->columns[last].type);
    held->table = table;
    held->vectors = ARENA_NEW(&plan->arena, struct vector *, parts);
    held->parts = ARENA_NEW(&plan->arena, int, parts);
    struct plan_holdings *holdings = holdings_of(plan);
    lookup_add(&plan->arena, &holdings->by_address, lookup_mix(0, (uintptr_t)table), held);
    ARENA_PUSH(&plan->arena, holdings->tables, holdings->table_count) = held;
}

void plan_keep_view(struct plan *plan, json_t *view) {
    struct plan_holdings *holdings = holdings_of(plan);
    ARENA_PUSH(&plan->arena, holdings->views, holdings->view_count) = view;
}

enum status plan_load(struct plan *plan, struct table *table, const int *parts, int count,
                      struct error *error) {
    struct held_table *held = find(plan, table);
    if (!held)
        return error_set(error, STATUS_INTERNAL, "The plan does not read the table \"%s\".",
                         table->name);
    int *missing = held->parts + held->part_count, missing_count = 0;
    for (int i = 0; i < count; i++)
        if (!held->vectors[parts[i]]) missing[missing_count++] = parts[i];
    if (missing_count == 0) return STATUS_OK;

    struct vector **vectors = ARENA_NEW(&plan->arena, struct vector *, missing_count);
    enum status status = table_hold(table, missing, missing_count, plan->watch, vectors, error);
    if (status != STATUS_OK) return status;
    for (int i = 0; i < missing_count; i++) held->vectors[missing[i]] = vectors[i];
    held->part_count += missing_count;
    return STATUS_OK;
}

enum status plan_vector(struct plan *plan, struct table *table, int part, struct vector **out,
                        struct error *error) {
    enum status status = plan_load(plan, table, &part, 1, error);
    *out = status == STATUS_OK ? find(plan, table)->vectors[part] : NULL;
    return status;
}

enum status plan_charge(struct plan *plan, struct error *error) {
    int64_t size_bytes = (int64_t)plan->arena.size_bytes;
    if (!plan->host || size_bytes <= plan->charge.size_bytes) return STATUS_OK;
    buffer_release(&plan->charge);
    return pool_charge(plan->host, size_bytes + size_bytes / 16,
                       (struct label){plan->owner, "steps and programs", "request"}, &plan->charge,
                       error);
}

void plan_release(struct plan *plan) {
    struct plan_holdings *holdings = plan->holdings;
    for (int i = 0; holdings && i < holdings->table_count; i++) {
        struct held_table *held = holdings->tables[i];
        if (held->part_count) table_unhold(held->table, held->parts, held->part_count);
        table_release(held->table);
    }
    for (int i = 0; holdings && i < holdings->view_count; i++) json_decref(holdings->views[i]);
    arena_release(&plan->arena);
    buffer_release(&plan->charge);
    *plan = (struct plan){0};
}
