// The tables, views and loaded columns that a plan keeps alive.
#include "engine/plan/planner.h"

struct held_table {
    struct table *table;
    struct vector **vectors; // by part; NULL where not loaded
    uint64_t *serials;       // of those, which tell whether the same are loaded later
    int *parts, part_count;  // those that are
    bool *is_filtered;       // by part, as table_hold_filtered takes it
    bool is_held, are_parts_held, is_owned;
};

// What a name meant: a view, a version of a table, or nothing.
struct found_name {
    const char *name;
    json_t *view;
    uint64_t version;
    bool is_absent;
};

struct plan_dependencies {
    struct lookup by_address;
    struct held_table **tables;
    struct found_name *names;
    struct vector **provisional; // which it owns
    int table_count, name_count, provisional_count;
    bool is_used_once;
};

static struct plan_dependencies *dependencies_of(struct plan *plan) {
    if (!plan->dependencies)
        plan->dependencies = ARENA_NEW(&plan->arena, struct plan_dependencies, 1);
    return plan->dependencies;
}

static struct held_table *find(struct plan *plan, const struct table *table) {
    struct candidates candidates = {&dependencies_of(plan)->by_address,
                                    lookup_mix(0, (uintptr_t)table), 0};
    struct held_table *held = lookup_next(&candidates);
    while (held && held->table != table) held = lookup_next(&candidates);
    return held;
}

static struct held_table *keep(struct plan *plan, struct table *table) {
    struct held_table *held = find(plan, table);
    if (held) {
        if (held->is_held) table_release(table);
        held->is_held = true;
        return held;
    }
    held = ARENA_NEW(&plan->arena, struct held_table, 1);
    int parts = table_part_count(table);
    *held = (struct held_table){table,
                                ARENA_NEW(&plan->arena, struct vector *, parts),
                                ARENA_NEW(&plan->arena, uint64_t, parts),
                                ARENA_NEW(&plan->arena, int, parts),
                                .is_filtered = ARENA_NEW(&plan->arena, bool, parts),
                                .is_held = true,
                                .are_parts_held = true};
    struct plan_dependencies *dependencies = dependencies_of(plan);
    lookup_add(&plan->arena, &dependencies->by_address, lookup_mix(0, (uintptr_t)table), held);
    ARENA_PUSH(&plan->arena, dependencies->tables, dependencies->table_count) = held;
    return held;
}

void plan_use_once(struct plan *plan) { dependencies_of(plan)->is_used_once = true; }

void plan_keep_table(struct plan *plan, struct table *table) {
    if (table_is_inline(table)) plan_use_once(plan);
    keep(plan, table);
}

void plan_own_table(struct plan *plan, struct table *table) { keep(plan, table)->is_owned = true; }

void plan_drop_table(struct plan *plan, struct table *table) {
    *find(plan, table) = (struct held_table){0};
    table_release(table);
}

void plan_keep_entry(struct plan *plan, const char *name, struct catalog_entry entry) {
    struct plan_dependencies *dependencies = dependencies_of(plan);
    ARENA_PUSH(&plan->arena, dependencies->names, dependencies->name_count) =
        (struct found_name){name, entry.view, entry.table ? entry.table->version : 0,
                            .is_absent = !entry.table && !entry.view};
    if (entry.table) plan_keep_table(plan, entry.table);
}

void plan_note_filtered(struct plan *plan, struct table *table, int part) {
    struct held_table *held = find(plan, table);
    if (held) held->is_filtered[part] = true;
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
    enum status status = table_hold_filtered(table, missing, missing_count, held->is_filtered,
                                             plan->watch, vectors, error);
    if (status != STATUS_OK) return status;
    for (int i = 0; i < missing_count; i++) {
        held->vectors[missing[i]] = vectors[i];
        held->serials[missing[i]] = vectors[i]->serial;
        if (!vectors[i]->is_provisional) continue;
        plan_use_once(plan);
        ARENA_PUSH(&plan->arena, plan->dependencies->provisional,
                   plan->dependencies->provisional_count) = vectors[i];
    }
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

bool plan_let_go(struct plan *plan) {
    struct plan_dependencies *dependencies = plan->dependencies;
    while (dependencies && dependencies->provisional_count)
        vector_release(dependencies->provisional[--dependencies->provisional_count]);
    for (int i = 0; dependencies && i < dependencies->table_count; i++) {
        struct held_table *held = dependencies->tables[i];
        if (held->are_parts_held && held->part_count)
            table_unhold(held->table, held->parts, held->part_count);
        if (held->is_held && !held->is_owned) table_release(held->table);
        held->is_held &= held->is_owned;
        held->are_parts_held = false;
    }
    return dependencies && !dependencies->is_used_once;
}

static bool find_again(struct plan *plan, struct catalog *catalog, const struct found_name *found,
                       struct error *error) {
    struct catalog_entry entry = {0};
    if (found->is_absent) {
        struct arena arena = {0};
        bool is_absent = !catalog_resolve(catalog, &arena, found->name).kind;
        arena_release(&arena);
        return is_absent;
    }
    if (catalog_find(catalog, found->name, plan->watch, &entry, error) != STATUS_OK) return false;
    bool is_same = entry.view ? entry.view == found->view
                              : !found->view && entry.table->version == found->version;
    if (is_same && entry.table)
        plan_keep_table(plan, entry.table);
    else
        table_release(entry.table);
    json_decref(entry.view);
    return is_same;
}

static bool hold_again(const struct plan *plan, struct held_table *held, struct arena *arena,
                       struct error *error) {
    struct vector **vectors = ARENA_NEW(arena, struct vector *, held->part_count);
    if (held->part_count && table_hold(held->table, held->parts, held->part_count, plan->watch,
                                       vectors, error) != STATUS_OK)
        return false;
    held->are_parts_held = true;
    for (int i = 0; i < held->part_count; i++)
        if (vectors[i]->serial != held->serials[held->parts[i]]) return false;
    return true;
}

bool plan_take_again(struct plan *plan, struct catalog *catalog, struct arena *arena) {
    const struct plan_dependencies *dependencies = plan->dependencies;
    // The plan that is built in its place meets the same failure, and reports it.
    struct error ignored = {0};
    bool is_same = true;
    for (int i = 0; is_same && i < dependencies->name_count; i++)
        is_same = find_again(plan, catalog, &dependencies->names[i], &ignored);
    for (int i = 0; is_same && i < dependencies->table_count; i++)
        is_same = hold_again(plan, dependencies->tables[i], arena, &ignored);
    error_release(&ignored);
    return is_same;
}

void plan_release(struct plan *plan) {
    plan_let_go(plan);
    for (int i = 0; plan->dependencies && i < plan->dependencies->table_count; i++)
        if (plan->dependencies->tables[i]->is_owned)
            table_release(plan->dependencies->tables[i]->table);
    for (int i = 0; plan->dependencies && i < plan->dependencies->name_count; i++)
        json_decref(plan->dependencies->names[i].view);
    arena_release(&plan->arena);
    buffer_release(&plan->charge);
    *plan = (struct plan){0};
}
