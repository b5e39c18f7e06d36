// Pairs the columns of a union's sides, and gives each pair one type.
#include "engine/plan/bind/relation.h"

// Where a union's column comes from on each side, or NULL.
struct pairing {
    const char *name;
    const struct named *sides[2];
};

static struct pairing *pair_by_name(struct planner *planner, const struct scope *first,
                                    const struct scope *second, int *count) {
    struct pairing *pairs = ARENA_NEW(planner->arena, struct pairing, first->count + second->count);
    struct scope names = {0};
    scope_check_distinct(planner, first);
    scope_check_distinct(planner, second);
    for (int side = 0; side < 2; side++) {
        const struct scope *scope = side ? second : first;
        for (int i = 0; i < scope->count; i++) {
            const struct named *entry = scope->entries[i];
            if (entry->is_hidden) continue;
            const struct named *match = side ? scope_find(planner, &names, entry->name) : NULL;
            if (match && strcmp(match->name, entry->name) != 0 &&
                (scope_count_exact(second, match->name) || pairs[match->column].sides[1]))
                match = NULL;
            if (!match) match = scope_add(planner, &names, entry->name, names.count);
            pairs[match->column].name = match->name;
            pairs[match->column].sides[side] = entry;
        }
    }
    *count = names.count;
    return pairs;
}

static struct pairing *pair_by_place(struct planner *planner, const struct scope *first,
                                     const struct scope *second, int *count) {
    struct pairing *pairs = ARENA_NEW(planner->arena, struct pairing, first->count);
    for (*count = 0; *count < first->count; ++*count)
        pairs[*count] = (struct pairing){first->entries[*count]->name,
                                         {first->entries[*count], second->entries[*count]}};
    return pairs;
}

// As coerce_common_type, but a string meets anything, also inside lists and structs.
static const struct type *common_or_text(struct planner *planner, const struct type *a,
                                         const struct type *b) {
    const struct type *type = coerce_common_type(planner, a, b);
    if (type) return type;
    if (a->kind == TYPE_STRING || b->kind == TYPE_STRING)
        return type_of(a->kind == TYPE_BINARY || b->kind == TYPE_BINARY ? TYPE_BINARY
                                                                        : TYPE_STRING);
    if (!type_is_nested(a) || a->kind != b->kind || a->field_count != b->field_count) return NULL;
    struct field *fields = ARENA_NEW(planner->arena, struct field, a->field_count);
    for (int i = 0; i < a->field_count; i++) {
        fields[i] = (struct field){a->fields[i].name,
                                   common_or_text(planner, a->fields[i].type, b->fields[i].type)};
        if (!fields[i].type ||
            (a->kind == TYPE_STRUCT && strcmp(fields[i].name, b->fields[i].name) != 0))
            return NULL;
    }
    return a->kind == TYPE_LIST ? type_list(planner->arena, fields[0].type)
                                : type_struct(planner->arena, fields, a->field_count);
}

static const struct type *union_type(struct planner *planner, const char *name,
                                     const struct expr *const values[2], bool meets_as_text) {
    const struct type *type = (meets_as_text ? common_or_text : coerce_common_type)(
        planner, values[0]->type, values[1]->type);
    if (type) return type;
    planner_fail(
        planner, STATUS_TYPE_MISMATCH,
        "The column \"%s\" is %s on one side of the union and %s on the other. Cast one of them.",
        name, coerce_name(planner, values[0]->type), coerce_name(planner, values[1]->type));
}

void relation_union(struct planner *planner, struct named_rows *relation,
                    const struct named_rows *other, struct union_rules rules) {
    int count = 0;
    struct pairing *pairs = (rules.is_by_name ? pair_by_name : pair_by_place)(
        planner, &relation->scope, &other->scope, &count);
    struct step *casts[] = {algebra_step(planner, STEP_PROJECT, relation->step),
                            algebra_step(planner, STEP_PROJECT, other->step)};
    int *sources[] = {ARENA_NEW(planner->arena, int, count), ARENA_NEW(planner->arena, int, count)};
    const struct type **types = ARENA_NEW(planner->arena, const struct type *, count);
    for (int i = 0; i < count; i++) {
        const struct expr *values[2];
        for (int side = 0; side < 2; side++)
            values[side] = pairs[i].sides[side] ? term_column(planner, pairs[i].sides[side]->column)
                                                : term_null(planner, type_of(TYPE_NULL));
        types[i] = union_type(planner, pairs[i].name, values, rules.meets_as_text);
        for (int side = 0; side < 2; side++)
            sources[side][i] =
                algebra_column_for(planner, casts[side], pairs[i].name,
                                   coerce_cast(planner, values[side], types[i], false));
    }
    *relation = (struct named_rows){
        .step = algebra_union(planner, casts[0], sources[0], casts[1], sources[1], count)};
    for (int i = 0; i < count; i++) {
        column_id column = relation->step->outputs.ids[i];
        planner->plan->columns[column].name = pairs[i].name;
        planner->plan->columns[column].type = types[i];
        scope_add(planner, &relation->scope, pairs[i].name, column);
    }
}
