// Parts that read a step's inputs again, each with a filter on a key, as far down as it can go.
// Where the table is clustered by that key, the parts are ranges: each skips the others' segments,
// and is narrow enough to be indexed directly.
#include "engine/run/spill/build.h"

enum {
    CLUSTERED_OVERLAP = 3, // the most segments that may hold one value, on average
    KEYS_FOR_A_PART = 64,  // with fewer, hashing one key alone would give uneven parts
};
// Every division counts for something, so that dividing one key again and again ends.
static const f64 LEAST_PASSES = 1.5;

// Where a column's values come from.
struct source {
    const struct vector *vector; // NULL if they are not straight from one table
    i128 low, high;
};

// The keys of one part.
struct share {
    struct spill *spill;
    int part, count;
    int64_t salt;
    const struct type *type; // of a range's bounds; NULL for a hash
    i128 low, high;
    f64 skipping_rows; // of the scans that need not read the other parts' rows
};

static const struct expr *bare_column(const struct expr *key) {
    if (key->kind == EXPR_CALL && key->function == FUNCTION_WITHIN) key = key->arguments[0];
    return key->kind == EXPR_COLUMN ? key : NULL;
}

// The input that hands `*column` up unchanged, such that dropping rows there by its value drops
// just the rows with that value here; or NULL. *column becomes its name there.
static struct step *handed_up_by(const struct step *step, column_id *column) {
    for (int i = step->definition_count - 1; i >= 0; i--) {
        if (step->definitions[i].column != *column) continue;
        const struct expr *below = bare_column(step->definitions[i].expr);
        if (!below || step->kind == STEP_UNNEST) return NULL;
        *column = below->column;
    }
    if (step->kind == STEP_JOIN && step->join == JOIN_INNER &&
        columns_have(step->other->outputs, *column))
        return step->other;
    bool passes_on = step->kind == STEP_JOIN
                         ? step->join != JOIN_FULL
                         : step->kind == STEP_AGGREGATE || (step->input && !step_holds(step));
    return passes_on && columns_have(step->input->outputs, *column) ? step->input : NULL;
}

static void narrow(struct source *source, const struct expr *test, column_id column) {
    if (test->kind != EXPR_CALL) return;
    for (int i = 0; test->function == FUNCTION_AND && i < test->argument_count; i++)
        narrow(source, test->arguments[i], column);
    if (test->function < FUNCTION_LESS || test->function > FUNCTION_GREATER_EQUAL) return;
    const struct expr *value = test->arguments[0], *bound = test->arguments[1];
    if (value->kind != EXPR_COLUMN || value->column != column || bound->kind != EXPR_LITERAL ||
        bound->literal.is_null || bound->type->scale != value->type->scale ||
        !(type_equal(bound->type, value->type) || type_is_exact(bound->type)))
        return;
    if (test->function >= FUNCTION_GREATER)
        source->low = GREATER(source->low, bound->literal.integer);
    else
        source->high = LESSER(source->high, bound->literal.integer);
}

static const struct vector *vector_of(struct spill *spill, const struct step *scan,
                                      column_id column) {
    for (int i = 0; i < scan->outputs.count; i++) {
        if (scan->outputs.ids[i] != column) continue;
        // The plan holds the flat columns that it reads, so nothing is loaded here.
        int part = scan->table->first_part[scan->sources[i]];
        struct vector *vector;
        if (table_hold(scan->table, &part, 1, NULL, &vector, spill->error) != STATUS_OK) break;
        table_unhold(scan->table, &part, 1);
        return vector;
    }
    return NULL;
}

static struct source source_of(struct spill *spill, const struct step *step, column_id column) {
    struct source source = {NULL, I128_MIN, I128_MAX};
    for (; step && step->kind != STEP_SCAN; step = handed_up_by(step, &column))
        if (step->kind == STEP_FILTER) narrow(&source, step->condition, column);
    source.vector = step ? vector_of(spill, step, column) : NULL;
    if (!source.vector) return source;
    source.low = GREATER(source.low, source.vector->statistics.low);
    source.high = LESSER(source.high, source.vector->statistics.high);
    return source;
}

static bool is_clustered(const struct vector *vector, const struct type *type) {
    if (!vector || type->kind <= TYPE_BOOL || type_storage(type) > STORAGE_I128 ||
        vector->statistics.may_be_null || vector->segment_count <= CLUSTERED_OVERLAP ||
        vector->statistics.low < I64_MIN || vector->statistics.high > I64_MAX)
        return false;
    i128 covered = 0;
    for (int64_t i = 0; i < vector->segment_count; i++)
        covered += vector->segments[i].statistics.high - vector->segments[i].statistics.low;
    return covered <= CLUSTERED_OVERLAP * (vector->statistics.high - vector->statistics.low);
}

static const struct expr *hash_test(const struct share *share, const struct expr *const *keys,
                                    int key_count) {
    struct spill *spill = share->spill;
    return EXPR_TEST(spill, FUNCTION_EQUAL,
                     expr_partition(spill, keys, key_count, share->salt, share->count),
                     expr_integer(spill, type_of(TYPE_UINT8), share->part));
}

// The first range takes nulls, and the outer ones are open, for the other side of a join.
static const struct expr *range_test(const struct share *share, const struct expr *key,
                                     bool may_be_null) {
    struct spill *spill = share->spill;
    const struct expr *from =
        EXPR_TEST(spill, FUNCTION_GREATER_EQUAL, key, expr_integer(spill, share->type, share->low));
    const struct expr *to =
        EXPR_TEST(spill, FUNCTION_LESS_EQUAL, key, expr_integer(spill, share->type, share->high));
    if (share->part + 1 == share->count) return from;
    if (share->part) return EXPR_TEST(spill, FUNCTION_AND, from, to);
    return may_be_null ? EXPR_TEST(spill, FUNCTION_OR, to, EXPR_TEST(spill, FUNCTION_IS_NULL, key))
                       : to;
}

static struct step *keep_here(struct share *share, struct step *step, const struct expr *key) {
    const struct vector *vector = step->kind == STEP_SCAN && key->kind == EXPR_COLUMN
                                      ? vector_of(share->spill, step, key->column)
                                      : NULL;
    if (share->type && is_clustered(vector, key->type)) share->skipping_rows += (f64)step->limit;
    return step_filter(share->spill, step,
                       share->type
                           ? range_test(share, key, !vector || vector->statistics.may_be_null)
                           : hash_test(share, &key, 1),
                       1.0 / share->count);
}

static struct step *keep_share(struct share *share, struct step *step, const struct expr *key);

// The other side's rows with other keys would match nothing that is left.
static void keep_matching(struct share *share, struct step *join, bool is_left, column_id column) {
    for (int i = 0; i < join->key_count; i++) {
        const struct join_key *key = &join->keys[i];
        const struct expr *own = bare_column(is_left ? key->left : key->right),
                          *other = bare_column(is_left ? key->right : key->left);
        if (!own || !other || own->column != column) continue;
        struct step **side = is_left ? &join->other : &join->input;
        *side = keep_share(share, *side, other);
        return;
    }
}

static struct step *keep_share(struct share *share, struct step *step, const struct expr *key) {
    if (!bare_column(key)) return keep_here(share, step, key);
    column_id column = bare_column(key)->column;
    struct step *below = handed_up_by(step, &column);
    if (!below) return keep_here(share, step, bare_column(key));
    struct step *copy = step_copy(share->spill, step);
    bool is_left = below == step->input;
    *(is_left ? &copy->input : &copy->other) =
        keep_share(share, below, expr_column(share->spill, column));
    if (step->kind == STEP_JOIN) keep_matching(share, copy, is_left, column);
    copy->estimated_rows = GREATER(step->estimated_rows / share->count, 1);
    return copy;
}

static const struct expr **key_at(struct step *step, int key, bool of_built) {
    if (step->kind != STEP_JOIN) return &step->definitions[key].expr;
    return of_built == step->builds_left ? &step->keys[key].left : &step->keys[key].right;
}

static struct step **side_at(struct step *step, bool is_built) {
    return step->kind != STEP_JOIN || is_built == step->builds_left ? &step->input : &step->other;
}

static int key_count(const struct step *step) {
    return step->kind == STEP_JOIN ? step->key_count : step->definition_count;
}

// With a `key` of -1, all keys are hashed together.
static struct step *make_part(struct share *share, const struct step *step, int key) {
    struct spill *spill = share->spill;
    struct step *part = step_copy(spill, step);
    part->estimated_rows = GREATER(step->estimated_rows / share->count, 1);
    if (step->kind == STEP_JOIN)
        part->keys = arena_copy(spill->arena, step->keys, sizeof *step->keys * step->key_count);
    else
        part->definitions = arena_copy(spill->arena, step->definitions,
                                       sizeof *step->definitions * step->definition_count);
    for (int side = 0; side <= (step->kind == STEP_JOIN); side++) {
        const struct expr **keys = ARENA_NEW(spill->arena, const struct expr *, key_count(step));
        for (int i = 0; i < key_count(step); i++) keys[i] = *key_at(part, i, !side);
        struct step **input = side_at(part, !side);
        *input = key >= 0 ? keep_share(share, *input, keys[key])
                          : step_filter(spill, *input, hash_test(share, keys, key_count(step)),
                                        1.0 / share->count);
    }
    if (!share->type) return part;
    const struct expr **built = key_at(part, key, true);
    *built = EXPR_OF(spill, FUNCTION_WITHIN, share->type, bare_column(*built),
                     expr_integer(spill, share->type, share->low),
                     expr_integer(spill, share->type, share->high));
    return part;
}

// Returns the key to divide by, or -1. It sets *range if that is to be by ranges.
static int choose_key(struct spill *spill, struct step *step, int count, struct source *range) {
    int best = -1;
    int64_t most = KEYS_FOR_A_PART * count;
    for (int i = 0; i < key_count(step); i++) {
        const struct expr *key = bare_column(*key_at(step, i, true));
        struct source source =
            key ? source_of(spill, *side_at(step, true), key->column) : (struct source){0};
        if (!source.vector || source.vector->distinct_estimate < KEYS_FOR_A_PART * count) continue;
        if (is_clustered(source.vector, key->type) && source.high - source.low >= 2 * count) {
            *range = source;
            return i;
        }
        if (source.vector->distinct_estimate >= most)
            best = i, most = source.vector->distinct_estimate;
    }
    return best;
}

static f64 scanned_rows(const struct step *step) {
    if (!step) return 0;
    if (step->kind == STEP_SCAN) return (f64)step->limit;
    return scanned_rows(step->input) + scanned_rows(step->other);
}

struct parts parts_by_filter(struct spill *spill, struct step *step, int count) {
    struct source range = {0};
    int key = choose_key(spill, step, count, &range);
    struct share share = {spill, .count = count, .salt = spill->division_count};
    if (range.vector) {
        share.type = (*key_at(step, key, true))->type;
        share.count = LESSER(count + count / 2, MOST_PARTS);
    }
    struct parts parts = {0};
    for (i128 span = range.high - range.low + 1; share.part < share.count; share.part++) {
        share.low = range.low + span * share.part / share.count;
        share.high = range.low + span * (share.part + 1) / share.count - 1;
        parts_add(spill, &parts, make_part(&share, step, key));
    }
    f64 skipping_share = share.skipping_rows / share.count / GREATER(scanned_rows(step), 1);
    parts.passes = GREATER(1 + (share.count - 1) * (1 - skipping_share), LEAST_PASSES);
    return parts;
}
