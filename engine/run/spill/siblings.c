#include "engine/run/spill/siblings.h"

void siblings_record(struct sibling_sizes *siblings, struct arena *arena, const struct sizes *sizes,
                     const struct production *production) {
    const struct physical_plan *physical = sizes->physical;
    if (siblings->count != physical->capacity_count)
        siblings->items = ARENA_NEW(arena, struct sibling_size, physical->capacity_count);
    siblings->count = physical->capacity_count;
    siblings->batch_rows = production->batch_rows;
    for (int i = 0; i < siblings->count; i++)
        siblings->items[i] = (struct sibling_size){physical->capacities[i].kind, sizes->learned[i]};
}

void siblings_recall(const struct sibling_sizes *siblings, struct sizes *sizes,
                     struct production *production) {
    const struct capacity *capacities = sizes->physical->capacities;
    if (siblings->count != sizes->physical->capacity_count) return;
    for (int i = 0; i < siblings->count; i++)
        if (siblings->items[i].kind != capacities[i].kind) return;
    production->batch_rows = siblings->batch_rows;
    for (int i = 0; i < siblings->count; i++)
        if (!sizes->learned[i])
            sizes->learned[i] = LESSER(siblings->items[i].learned, capacities[i].bound);
}
