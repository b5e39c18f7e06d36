#include "engine/plan/optimise/properties.h"

#include "engine/column/tree.h"
#include "engine/plan/optimise/conditions.h"
#include "engine/plan/optimise/estimate/estimate.h"

enum { MOST_KEY_COLUMNS = 32, MOST_PROOF_STEPS = 256 };
enum { MOST_READ_ROWS = 1 << 17, MOST_READ_BYTES = 4 << 20 };

// Columns whose values are given. Those that a step does not have do no harm.
struct key_set {
    column_id ids[MOST_KEY_COLUMNS];
    int count;
};

struct prover {
    struct planner *planner;
    int steps_left;
};

static bool has(const struct key_set *set, column_id column) {
    return columns_have((struct columns){set->count, (column_id *)set->ids}, column);
}

// The column that `expr` is, or whose different values it keeps apart; else -1.
static column_id column_behind(const struct expr *expr) {
    if (expr_is_call(expr, FUNCTION_CAST) && type_is_exact(expr->type) &&
        type_is_exact(expr->arguments[0]->type) &&
        expr->type->scale >= expr->arguments[0]->type->scale)
        expr = expr->arguments[0];
    return expr->kind == EXPR_COLUMN ? expr->column : -1;
}

static void add(struct key_set *set, column_id column) {
    if (column >= 0 && set->count < MOST_KEY_COLUMNS && !has(set, column))
        set->ids[set->count++] = column;
}

static struct key_set with_keys(struct key_set set, const struct step *join, bool of_left) {
    for (int i = 0; i < join->key_count && set.count < MOST_KEY_COLUMNS; i++)
        add(&set, column_behind(of_left ? join->keys[i].left : join->keys[i].right));
    return set;
}

static bool is_unique(struct prover *prover, const struct step *step, struct key_set set);

// Rows with equal hashes are taken to be equal, which can only lose a proof.
static bool has_repeats(const struct vector *vector) {
    struct arena arena = {0};
    struct lookup seen = {0};
    bool repeats = false;
    for (const struct segment *segment = vector->segments;
         segment < vector->segments + vector->segment_count; segment++)
        for (int64_t row = 0; row < segment->length && !repeats; row++) {
            struct cell cell = tree_cell(segment_root(segment), row);
            uint64_t hash = cell.bytes ? lookup_hash_bytes(0, cell.bytes, (size_t)cell.value)
                                       : lookup_mix(0, (uint64_t)cell.value);
            repeats = lookup_next(&(struct candidates){&seen, hash, 0});
            lookup_add(&arena, &seen, hash, &seen);
        }
    arena_release(&arena);
    return repeats;
}

// The keys of a small table are often in no order. They are read once to see whether they differ.
static bool rows_differ(const struct vector *vector, const struct type *type) {
    if (vector->statistics.may_be_null) return false;
    if (vector->statistics.rising) return true;
    // Floats and intervals can be equal in other bits.
    if (type_is_float(type) || type->kind == TYPE_INTERVAL || vector->is_compressed ||
        vector->length > MOST_READ_ROWS || vector->size_bytes > MOST_READ_BYTES)
        return false;
    enum repeats *known = &((struct vector *)vector)->repeats;
    if (__atomic_load_n(known, __ATOMIC_RELAXED) == REPEATS_UNKNOWN)
        __atomic_store_n(known, has_repeats(vector) ? REPEATS_POSSIBLE : REPEATS_NONE,
                         __ATOMIC_RELAXED);
    return __atomic_load_n(known, __ATOMIC_RELAXED) == REPEATS_NONE;
}

static bool is_scan_unique(struct prover *prover, const struct step *scan,
                           const struct key_set *set) {
    if (scan->is_shard) return false;
    for (int i = 0; i < scan->outputs.count; i++) {
        const struct vector *vector =
            has(set, scan->outputs.ids[i]) ? statistics_vector(prover->planner, scan, i) : NULL;
        if (vector && rows_differ(vector, scan->table->columns[scan->sources[i]].type)) return true;
    }
    return scan->table->rows <= 1;
}

// The set must settle the row of one side, and with the keys the row of the other.
static bool is_join_unique(struct prover *prover, const struct step *join, struct key_set set) {
    if (join->join == JOIN_SEMI || join->join == JOIN_ANTI)
        return is_unique(prover, join->input, set);
    if (join->join != JOIN_INNER && join->join != JOIN_LEFT) return false;
    for (int i = 0; join->join == JOIN_INNER && i < join->key_count && set.count < MOST_KEY_COLUMNS;
         i++) {
        column_id left = column_behind(join->keys[i].left);
        column_id right = column_behind(join->keys[i].right);
        if (has(&set, left)) add(&set, right);
        if (has(&set, right)) add(&set, left);
    }
    if (is_unique(prover, join->other, with_keys(set, join, false)) &&
        is_unique(prover, join->input, set))
        return true;
    return join->join == JOIN_INNER && is_unique(prover, join->other, set) &&
           is_unique(prover, join->input, with_keys(set, join, true));
}

// The keys of a grouping are unique together, and so are those that settle its input's row.
static bool is_grouping_unique(struct prover *prover, const struct step *step,
                               const struct key_set *set) {
    struct key_set below = {0};
    bool has_all = true;
    for (int i = 0; i < step->definition_count; i++) {
        bool is_given = has(set, step->definitions[i].column);
        if (is_given) add(&below, column_behind(step->definitions[i].expr));
        has_all &= is_given;
    }
    return has_all || is_unique(prover, step->input, below);
}

// Whether the set has a window's partition and its row_number.
static bool is_numbered(const struct step *window, const struct key_set *set) {
    for (int i = 0; i < window->partition_count; i++)
        if (!has(set, column_behind(window->orders[i].expr))) return false;
    for (int i = 0; i < window->aggregate_count; i++)
        if (window->aggregates[i].function == AGGREGATE_ROW_NUMBER &&
            has(set, window->aggregates[i].column))
            return true;
    return false;
}

static bool is_unique(struct prover *prover, const struct step *step, struct key_set set) {
    if (step->limit <= 1) return true;
    if (--prover->steps_left < 0) return false;
    struct key_set sources = {0};
    switch (step->kind) {
    case STEP_SCAN: return is_scan_unique(prover, step, &set);
    case STEP_JOIN: return is_join_unique(prover, step, set);
    case STEP_AGGREGATE: return is_grouping_unique(prover, step, &set);
    case STEP_SHARED:
        for (int i = 0; i < step->outputs.count; i++)
            if (has(&set, step->outputs.ids[i])) add(&sources, step->sources[i]);
        return is_unique(prover, step->input, sources);
    case STEP_PROJECT:
        for (int i = step->definition_count - 1; i >= 0; i--)
            if (has(&set, step->definitions[i].column))
                add(&set, column_behind(step->definitions[i].expr));
        return is_unique(prover, step->input, set);
    case STEP_WINDOW: return is_numbered(step, &set) || is_unique(prover, step->input, set);
    case STEP_FILTER:
    case STEP_SORT:
    case STEP_LIMIT: return is_unique(prover, step->input, set);
    case STEP_HISTOGRAM:
    case STEP_UNNEST:
    case STEP_UNION: break;
    }
    return false;
}

bool proves_unique(struct planner *planner, const struct step *step,
                   const struct expr *const *exprs, int count) {
    struct key_set set = {0};
    for (int i = 0; i < count; i++) add(&set, column_behind(exprs[i]));
    return is_unique(&(struct prover){planner, MOST_PROOF_STEPS}, step, set);
}

bool proves_groups_single(struct planner *planner, const struct step *grouping) {
    struct key_set set = {0};
    for (int i = 0; i < grouping->definition_count; i++) {
        // A group's key of 0.0 stands for -0.0 too.
        if (type_is_float(grouping->definitions[i].expr->type)) return false;
        add(&set, column_behind(grouping->definitions[i].expr));
    }
    return grouping->definition_count &&
           is_unique(&(struct prover){planner, MOST_PROOF_STEPS}, grouping->input, set);
}

bool proves_keys_unique(struct planner *planner, const struct step *join, bool of_left) {
    return is_unique(&(struct prover){planner, MOST_PROOF_STEPS},
                     of_left ? join->input : join->other,
                     with_keys((struct key_set){0}, join, of_left));
}

static bool has_value(struct prover *prover, const struct step *step, column_id column);

static bool is_never_null(struct prover *prover, const struct step *step, const struct expr *expr) {
    if (--prover->steps_left < 0) return false;
    if (expr->kind == EXPR_LITERAL) return !expr->literal.is_null;
    if (expr->kind == EXPR_COLUMN) return has_value(prover, step, expr->column);
    if (expr_is_call(expr, FUNCTION_COALESCE))
        return is_never_null(prover, step, expr->arguments[expr->argument_count - 1]);
    return expr_is_call(expr, FUNCTION_CAST) && !term_of(expr)->has_lists &&
           is_never_null(prover, step, expr->arguments[0]);
}

static bool source_has_value(struct prover *prover, const struct step *step, column_id column) {
    for (int i = 0; i < step->outputs.count; i++) {
        if (step->outputs.ids[i] != column) continue;
        if (step->input)
            return has_value(prover, step->input, step->sources[i]) &&
                   (!step->other || has_value(prover, step->other, step->other_sources[i]));
        const struct vector *vector = statistics_vector(prover->planner, step, i);
        return vector && !vector->statistics.may_be_null && !step->is_shard;
    }
    return false;
}

// False too if the step has no such column.
static bool has_value(struct prover *prover, const struct step *step, column_id column) {
    if (--prover->steps_left < 0) return false;
    for (int i = 0; step->kind != STEP_UNNEST && i < step->definition_count; i++)
        if (step->definitions[i].column == column)
            return (step->kind == STEP_PROJECT || step->kind == STEP_AGGREGATE) &&
                   is_never_null(prover, step->kind == STEP_PROJECT ? step : step->input,
                                 step->definitions[i].expr);
    switch (step->kind) {
    case STEP_SCAN:
    case STEP_UNION:
    case STEP_SHARED: return source_has_value(prover, step, column);
    case STEP_AGGREGATE:
        for (int i = 0; i < step->aggregate_count; i++)
            if (step->aggregates[i].column == column)
                return step->aggregates[i].function == AGGREGATE_COUNT;
        return false;
    case STEP_JOIN:
        if (step->join == JOIN_INNER && has_value(prover, step->other, column)) return true;
        return step->join != JOIN_FULL && has_value(prover, step->input, column);
    case STEP_FILTER:
        if (condition_rejects_nulls(step->condition, (struct column_set){1, &column}, true))
            return true;
        return has_value(prover, step->input, column);
    case STEP_PROJECT:
    case STEP_SORT:
    case STEP_LIMIT:
    case STEP_WINDOW:
    case STEP_UNNEST: return has_value(prover, step->input, column);
    case STEP_HISTOGRAM: break;
    }
    return false;
}

bool proves_never_null(struct planner *planner, const struct step *step, const struct expr *expr) {
    return is_never_null(&(struct prover){planner, MOST_PROOF_STEPS}, step, expr);
}

bool proves_repeatable(struct planner *planner, struct step *step) {
    struct steps steps = step_tree(planner, step);
    bool has_volatile = false;
    for (int i = 0; i < steps.count; i++) has_volatile |= step_is_volatile(steps.items[i]);
    return !has_volatile;
}
