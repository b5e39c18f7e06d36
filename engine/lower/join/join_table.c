#include "engine/lower/join/join_table.h"

#include "engine/lower/join/join_choices.h"
#include "engine/lower/join/join_extremes.h"
#include "engine/lower/join/join_range.h"
#include "engine/lower/window/rank_index.h"

enum {
    ALWAYS_DIRECT_SLOTS = 1024,
    UNIQUE_SLOTS_PER_ROW = 64, // these need no pass over the slots
    SLOTS_PER_ROW = 8,
    EXTREMES_BYTES = 24, // for each slot, roughly
    DIRECT_BUDGET_SHARE = 8,
    ALWAYS_SIEVED_BITS = 1 << 16,
    RUNTIME_FILTER_BITS_PER_ROW = 256,
    RUNTIME_FILTER_BUDGET_SHARE = 16,
};

static const struct range row_range = {0, BUFFER_ROW_LIMIT};

static const struct step *built_side(const struct step *step) {
    return step->builds_left ? step->input : step->other;
}

static const struct expr *key_of(const struct step *step, int key, bool of_left) {
    return of_left ? step->keys[key].left : step->keys[key].right;
}

struct value *join_keys(struct pipeline_builder *builder, const struct step *step, bool of_left) {
    struct value *keys = ARENA_NEW(builder->lowering->arena, struct value, step->key_count);
    for (int i = 0; i < step->key_count; i++) {
        keys[i] = builder_evaluate(builder, key_of(step, i, of_left));
        if (of_left == step->builds_left) keys[i] = value_plain(builder, keys[i]);
    }
    return keys;
}

// Whether the keys can match anything. They are then no longer null, unless nulls match.
static reg take_valid(struct ir *ir, const struct step *step, struct value *keys) {
    reg valid = 0;
    for (int i = 0; i < step->key_count; i++) {
        if (step->keys[i].nulls_match) continue;
        valid = ir_and(ir, valid, keys[i].valid);
        keys[i].valid = 0;
    }
    return valid;
}

static int add_buffer(struct lowering *lowering, const struct step *step, const char *what,
                      int capacity, bool is_zeroed) {
    return buffer_add(lowering,
                      (struct buffer_plan){step_label(lowering, step, what), "join", step, capacity,
                                           sizeof(u32), .is_zeroed = is_zeroed});
}

static void add_runtime_filter(struct pipeline_builder *builder, const struct step *step,
                               struct join_table *table, const struct value *keys) {
    struct lowering *lowering = builder->lowering;
    struct ir *ir = builder->ir;
    f64 rows =
        builder->estimated_rows + (step->builds_left ? step->other : step->input)->estimated_rows;
    for (int i = 0;
         i < step->key_count && !table->runtime_filter && lowering->plan->options.direct_index;
         i++) {
        struct range range = ir_range(ir, keys[i].data);
        enum register_class kind = ir_class(ir, keys[i].data);
        if (step->keys[i].nulls_match || kind == CLASS_b8 || kind > CLASS_i128 ||
            range_bits(range) > 31)
            continue;
        int64_t bits = (int64_t)(range.high - range.low) + 1;
        if (bits > ALWAYS_SIEVED_BITS &&
            ((f64)bits > RUNTIME_FILTER_BITS_PER_ROW * rows ||
             bits / 8 > lowering->target.device_bytes / RUNTIME_FILTER_BUDGET_SHARE))
            continue;
        const struct expr *probe_key = key_of(step, i, !step->builds_left);
        table->runtime_filter_key = i;
        table->runtime_filter = ARENA_NEW(lowering->arena, struct runtime_filter, 1);
        *table->runtime_filter = (struct runtime_filter){
            .column = probe_key->kind == EXPR_COLUMN ? probe_key->column : NO_COLUMN,
            .keys = range,
            .buffer = add_buffer(lowering, step, "key bitmap",
                                 capacity_fixed(lowering, (bits + 31) / 32), true),
            .selectivity = builder->estimated_rows / (f64)bits};
        reg bit = ir_subtract(ir, keys[i].data, ir_argument(ir, range.low));
        IR(ir, set_bit, buffer_start(builder, table->runtime_filter->buffer), bit,
           ir_acting(ir, 0));
    }
}

void expr_mark_columns(struct lowering *lowering, const struct expr *expr, struct code_lookup *seen,
                       struct code_lookup *needed) {
    void **mark = lookup_at(lowering->arena, seen, (uint32_t)expr->number);
    if (*mark) return;
    *mark = lowering;
    if (expr->kind == EXPR_COLUMN)
        *lookup_at(lowering->arena, needed, (uint32_t)expr->column) = lowering;
    for (int i = 0; i < expr->argument_count; i++)
        expr_mark_columns(lowering, expr->arguments[i], seen, needed);
}

bool expr_reads_any(struct lowering *lowering, const struct expr *expr, struct columns columns) {
    struct code_lookup seen = {0}, needed = {0};
    expr_mark_columns(lowering, expr, &seen, &needed);
    for (int i = 0; i < columns.count; i++)
        if (*lookup_at(lowering->arena, &needed, (uint32_t)columns.ids[i])) return true;
    return false;
}

// The built side's columns that are read after a match, and not only as keys.
static struct columns payload_of(struct lowering *lowering, const struct step *step) {
    struct columns all = built_side(step)->outputs,
                   payload = {0, ARENA_NEW(lowering->arena, column_id, all.count)};
    struct code_lookup seen = {0}, needed = {0};
    for (int i = 0; i < step->outputs.count; i++)
        *lookup_at(lowering->arena, &needed, (uint32_t)step->outputs.ids[i]) = lowering;
    if (step->condition) expr_mark_columns(lowering, step->condition, &seen, &needed);
    // Each of several indexes computes its keys again.
    if (step->key_count && join_choices_plan(lowering, step))
        for (int i = 0; i < step->key_count; i++)
            expr_mark_columns(lowering, key_of(step, i, step->builds_left), &seen, &needed);
    for (int i = 0; i < all.count; i++)
        if (*lookup_at(lowering->arena, &needed, (uint32_t)all.ids[i]))
            payload.ids[payload.count++] = all.ids[i];
    return payload;
}

void join_table_collect(struct pipeline_builder *builder, const struct step *step,
                        struct join_table *table, int64_t limit) {
    struct lowering *lowering = builder->lowering;
    table->payload = payload_of(lowering, step);
    struct value *keys = join_keys(builder, step, step->builds_left);
    struct value *values =
        ARENA_NEW(lowering->arena, struct value, table->payload.count + step->key_count);
    int count = 0, *places = table->key_places = ARENA_NEW(lowering->arena, int, step->key_count);
    for (; count < table->payload.count; count++)
        values[count] = builder_column(builder, table->payload.ids[count]);
    for (int i = 0; i < step->key_count; i++) {
        while (places[i] < count &&
               (values[places[i]].data != keys[i].data || values[places[i]].valid != keys[i].valid))
            places[i]++;
        if (places[i] == count) values[count++] = keys[i];
    }
    table->relation =
        relation_collect_as(builder, step, "rows to join", values, count, limit, false);
}

struct value *join_table_keys(struct pipeline_builder *builder, const struct step *step,
                              const struct join_table *table) {
    if (!table->key_places) {
        relation_bind(builder, table->relation, table->payload, builder->row, 0);
        return join_keys(builder, step, step->builds_left);
    }
    struct value *keys = ARENA_NEW(builder->lowering->arena, struct value, step->key_count);
    for (int i = 0; i < step->key_count; i++)
        keys[i] =
            stored_load(builder, &table->relation->columns[table->key_places[i]], builder->row, 0);
    return keys;
}

static bool suits_direct_index(const struct pipeline_builder *builder,
                               const struct join_table *table) {
    const struct lowering *lowering = builder->lowering;
    int64_t slots = table->keys->combinations;
    if (slots > SLOT_LIMIT || (!lowering->plan->options.direct_index && table->keys->key_count))
        return false;
    int64_t slot_bytes = table->extremes ? EXTREMES_BYTES : sizeof(u32);
    return slots <= ALWAYS_DIRECT_SLOTS ||
           ((f64)slots <= (table->is_unique ? UNIQUE_SLOTS_PER_ROW : SLOTS_PER_ROW) *
                              builder->estimated_rows &&
            slots * slot_bytes <= lowering->target.device_bytes / DIRECT_BUDGET_SHARE);
}

static void build_presence(struct pipeline_builder *builder, const struct step *step,
                           struct join_table *table) {
    struct value *keys = join_keys(builder, step, false);
    builder_filter(builder, take_valid(builder->ir, step, keys));
    add_runtime_filter(builder, step, table, keys);
    if (table->extremes || !table->runtime_filter || step->key_count > 1) {
        table->keys = key_table_new(builder, keys, step->key_count);
        if (table->extremes && suits_direct_index(builder, table))
            key_table_index_directly(builder->lowering, table->keys);
        else
            key_table_hash(builder, step, table->keys, builder->estimated_rows, 0);
        reg slot = key_table_insert(builder, table->keys, keys, NULL);
        if (table->extremes) join_extremes_add(table->extremes, builder, table->keys->slots, slot);
    }
    builder_finish(builder, step,
                   table->extremes ? "find each key's extremes"
                   : table->keys   ? "build a set of keys"
                                   : "build a bitmap of keys");
}

// Counts each slot's rows, sums the counts into starts, then puts each row in its place.
static void group_rows(struct pipeline_builder *builder, const struct step *step,
                       struct join_table *table, reg slot, reg valid) {
    struct lowering *lowering = builder->lowering;
    struct ir *ir = builder->ir;
    int rows = table->relation->capacity,
        ranks = add_buffer(lowering, step, "ranks of rows", rows, false);
    table->starts = add_buffer(lowering, step, "starts of keys", table->keys->slots, true);
    lowering->physical->buffers[table->starts].extra_rows = 1;
    table->slots = add_buffer(lowering, step, "slots of rows", rows, false);
    ir_store(ir, STORAGE_I32, buffer_start(builder, table->slots), builder->row,
             ir_select(ir, valid, slot, ir_fixed(ir, -1)), 0);
    ir_store(ir, STORAGE_I32, buffer_start(builder, ranks), builder->row,
             IR(ir, count_up, buffer_start(builder, table->starts), slot, valid), 0);
    builder_finish(builder, step,
                   table->keys->is_direct ? "count keys by direct index" : "count keys by hash");

    numbers_sum(lowering, step, table->starts);
    if (table->range) {
        join_range_index(lowering, step, table);
        return;
    }

    table->rows = add_buffer(lowering, step, "rows by key", rows, false);
    builder = builder_over(lowering, rows, "rows to join");
    ir = builder->ir;
    slot = ir_load(ir, STORAGE_I32, buffer_start(builder, table->slots), builder->row);
    reg start = ir_load(ir, STORAGE_I32, buffer_start(builder, table->starts),
                        ir_greatest(ir, slot, ir_fixed(ir, 0)));
    reg place = IR(ir, add_i32, start,
                   ir_load(ir, STORAGE_I32, buffer_start(builder, ranks), builder->row));
    ir_store(ir, STORAGE_I32, buffer_start(builder, table->rows), place, builder->row,
             ir_less(ir, ir_fixed(ir, -1), slot));
    builder_finish(builder, step, "group rows by key");
}

void join_table_index(struct lowering *lowering, const struct step *step, struct join_table *table,
                      bool drops_misses, bool is_filtered) {
    if (join_range_suits(lowering, table)) {
        if (join_choices_index(lowering, step, table)) return;
        table->range = join_range_plan(lowering, step);
    }
    struct pipeline_builder *builder =
        builder_over(lowering, table->relation->capacity, "rows to join");
    struct ir *ir = builder->ir;
    struct value *keys = join_table_keys(builder, step, table);
    reg valid = take_valid(ir, step, keys);
    table->keys = key_table_new(builder, keys, step->key_count);
    if (suits_direct_index(builder, table))
        key_table_index_directly(lowering, table->keys);
    else
        key_table_hash(builder, step, table->keys, builder->estimated_rows,
                       table->relation->capacity);

    ir_open_guard(ir, valid);
    if (drops_misses && (is_filtered || !table->keys->is_direct))
        add_runtime_filter(builder, step, table, keys);
    reg slot = key_table_insert(builder, table->keys, keys, NULL);
    ir_close(ir);
    table->is_sieved = table->runtime_filter && step->key_count == 1;
    if (!table->is_unique) {
        group_rows(builder, step, table, slot, valid);
        return;
    }
    // Only a direct table with no runtime filter before it learns of a miss from its rows.
    table->rows = add_buffer(lowering, step, "rows by key", table->keys->slots,
                             table->keys->is_direct && !table->is_sieved);
    ir_store(ir, STORAGE_I32, buffer_start(builder, table->rows), slot,
             ir_add(ir, builder->row, ir_fixed(ir, 1)), valid);
    builder_finish(builder, step,
                   table->keys->is_direct ? "index unique keys directly"
                                          : "index unique keys by hash");
}

struct join_table *join_table_build(struct lowering *lowering, const struct step *step,
                                    struct runtime_filter *runtime_filters, bool drops_misses) {
    struct join_table *table = ARENA_NEW(lowering->arena, struct join_table, 1);
    struct pipeline_builder *builder = lower_step(
        lowering, built_side(step), (struct pipeline_request){.runtime_filters = runtime_filters});
    builder_commit(builder);
    table->is_unique = step->build_is_unique;
    bool is_filtered = !builder->is_dense || !builder->scan;
    const struct step *source = step_under_projections(built_side(step));
    table->has_row =
        !is_filtered && source->kind == STEP_SCAN && source->table->rows > 0 && source->limit > 0;
    table->extremes = join_extremes_plan(lowering, step);
    if ((step->join == JOIN_SEMI || step->join == JOIN_ANTI) && !step->builds_left &&
        (!step->condition || table->extremes)) {
        build_presence(builder, step, table);
    } else {
        join_table_collect(builder, step, table, NO_LIMIT);
        builder_finish(builder, step,
                       step->builds_left ? "collect the left side" : "collect the right side");
        join_table_index(lowering, step, table, drops_misses, is_filtered);
    }
    if (table->runtime_filter && !is_filtered) table->runtime_filter->selectivity = 1;
    return table;
}

// A lone key with a dictionary is looked up once for each of its strings.
static reg find_slot(struct pipeline_builder *builder, const struct key_table *table,
                     const struct value *keys, reg *found) {
    struct value string;
    struct pipeline_builder *strings =
        table->key_count == 1
            ? builder_over_dictionary(builder, *keys, builder->estimated_rows, &string)
            : NULL;
    if (!strings) {
        struct value *plain = ARENA_NEW(builder->lowering->arena, struct value, table->key_count);
        for (int i = 0; i < table->key_count; i++) plain[i] = value_plain(builder, keys[i]);
        return key_table_find(builder, table, plain, found);
    }
    reg slot = find_slot(strings, table, (struct value[]){value_plain(strings, string)}, found);
    slot = ir_select(strings->ir, *found, slot, ir_fixed(strings->ir, -1));
    slot = builder_answer_by_code(builder, *keys, strings, value_of_integer(slot)).data;
    *found = ir_less(builder->ir, ir_fixed(builder->ir, -1), slot);
    return ir_greatest(builder->ir, slot, ir_fixed(builder->ir, 0));
}

struct matches join_table_find(struct pipeline_builder *builder, const struct join_table *table,
                               const struct value *keys) {
    if (table->choices) return join_choices_find(builder, table);
    struct ir *ir = builder->ir;
    struct matches matches = {0};
    matches.slot = find_slot(builder, table->keys, keys, &matches.found);
    if (table->is_sieved) matches.found = 0;
    if (!table->relation) return matches;
    if (table->is_unique) {
        reg entry = ir_load(ir, STORAGE_I32, buffer_start(builder, table->rows), matches.slot);
        if (table->keys->is_direct && !table->is_sieved)
            matches.found = ir_and(ir, matches.found, ir_less(ir, ir_fixed(ir, 0), entry));
        matches.first = IR(ir, subtract_i32, entry, ir_fixed(ir, 1));
        return matches;
    }
    reg starts = buffer_start(builder, table->starts);
    matches.first = ir_load(ir, STORAGE_I32, starts, matches.slot);
    reg stop =
        ir_load(ir, STORAGE_I32, ir_add(ir, starts, ir_fixed(ir, sizeof(u32))), matches.slot);
    matches.count = ir_select(ir, matches.found,
                              ir_assume(ir, IR(ir, subtract_i32, stop, matches.first), row_range),
                              ir_fixed(ir, 0));
    matches.found = ir_less(ir, ir_fixed(ir, 0), matches.count);
    return matches;
}
