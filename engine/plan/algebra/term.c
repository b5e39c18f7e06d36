#include "engine/plan/algebra/term.h"

#include "engine/column/zone.h"

#include "engine/plan/algebra/constant.h"

#include <string.h>

// Sugar and casts deepen what was written; only aliases that build on each other can go past this.
enum { MOST_TERM_DEPTH = 4 * MOST_EXPRESSION_DEPTH };

static bool holds_text(const struct expr *expr) {
    return !expr->literal.is_null && type_storage(expr->type) == STORAGE_STRING;
}

// The bytes that tell one literal of a type from another.
static str literal_bytes(const struct expr *expr) {
    if (expr->kind != EXPR_LITERAL || expr->literal.is_null) return str_of((const u8 *)"", 0);
    if (holds_text(expr)) return expr->literal.text;
    return str_of((const u8 *)&expr->literal.integer,
                  type_is_float(expr->type) ? sizeof(f64) : sizeof(i128));
}

static uint64_t hash_of(const struct term *term) {
    const struct expr *expr = &term->expr;
    uint64_t hash = lookup_mix(expr->kind | expr->function << 4 | expr->type->kind << 12 |
                                   (uint64_t)expr->type->scale << 20 | (uint64_t)expr->option << 32,
                               (uintptr_t)term->source);
    hash = lookup_mix(hash, (uint64_t)expr->column);
    for (int i = 0; i < expr->type->field_count; i++)
        hash = lookup_mix(hash, lookup_hash_name(expr->type->fields[i].name));
    for (int i = 0; i < expr->argument_count; i++)
        hash = lookup_mix(hash, (uint64_t)expr->arguments[i]->number);
    str bytes = literal_bytes(expr);
    return lookup_hash_bytes(hash, bytes.data, (size_t)bytes.length);
}

static bool are_equal(const struct term *first, const struct term *second) {
    const struct expr *a = &first->expr, *b = &second->expr;
    if (a->kind != b->kind || a->function != b->function || a->option != b->option ||
        a->column != b->column || a->argument_count != b->argument_count ||
        first->source != second->source)
        return false;
    for (int i = 0; i < a->argument_count; i++)
        if (a->arguments[i] != b->arguments[i]) return false;
    return type_same(a->type, b->type) && a->type->is_wide_integer == b->type->is_wide_integer &&
           (a->kind != EXPR_LITERAL || literal_equal(a->type, &a->literal, &b->literal));
}

// `term->level` says, of a lambda, its own level.
static void inherit(struct term *term) {
    int own_level = term->level;
    if (term->expr.argument_count) {
        term->level = INT_MAX;
        term->expr.openness = EXPR_SETTLED;
    }
    term->has_lists = type_is_nested(term->expr.type);
    term->expr.is_volatile =
        term->expr.kind == EXPR_CALL && function_rows[term->expr.function].risk == RISK_VOLATILE;
    for (int i = 0; i < term->expr.argument_count; i++) {
        const struct term *argument = term_of(term->expr.arguments[i]);
        if (argument->reads_columns)
            term->sole_column = !term->reads_columns || term->sole_column == argument->sole_column
                                    ? argument->sole_column
                                    : -1;
        term->reads_columns |= argument->reads_columns;
        term->level = LESSER(term->level, argument->level);
        term->depth = GREATER(term->depth, argument->depth + 1);
        term->has_lists |= argument->has_lists;
        term->expr.is_volatile |= argument->expr.is_volatile;
        term->expr.openness = GREATER(term->expr.openness, argument->expr.openness);
    }
    if (term->expr.kind == EXPR_LAMBDA && term->level >= own_level) term->level = INT_MAX;
    term->expr.is_constant =
        !term->reads_columns && term->level == INT_MAX && !term->expr.is_volatile;
}

static const struct expr *intern(struct planner *planner, const struct term *wanted) {
    struct candidates candidates = {&planner->terms, hash_of(wanted), 0};
    for (const struct term *known; (known = lookup_next(&candidates));)
        if (are_equal(known, wanted)) return &known->expr;

    planner_poll(planner);
    struct term *term = arena_copy(planner->arena, wanted, sizeof *wanted);
    struct expr *expr = &term->expr;
    expr->arguments = arena_copy(planner->arena, expr->arguments,
                                 sizeof *expr->arguments * (size_t)expr->argument_count);
    expr->number = planner->plan->expr_count++;
    if (!expr->origin.pointer) expr->origin = planner_origin(planner);
    inherit(term);
    term_judge(term);
    if (term->depth > MOST_TERM_DEPTH)
        planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                     "With the names that it uses written out, the expression passes the depth "
                     "limit of 1,000. Name parts of it in a derive step.");
    lookup_add(planner->arena, &planner->terms, candidates.hash, term);
    if ((expr->is_constant || term_shifts_time(expr)) && expr->openness != EXPR_SETTLED)
        ARENA_PUSH(planner->arena, planner->plan->open, planner->plan->open_count) = expr;
    return expr;
}

static struct term blank(enum expr_kind kind, const struct type *type) {
    return (struct term){.expr = {.kind = kind, .type = type}, .sole_column = -1, .level = INT_MAX};
}

struct expr *term_open_literal(struct planner *planner, const struct type *type,
                               struct literal literal, const void *source, enum openness openness) {
    // Text is read in whole words, which the arena's alignment allows and a request's own does not.
    if (!literal.is_null && type_storage(type) == STORAGE_STRING) {
        u8 *copy = arena_allocate(planner->arena, (size_t)literal.text.length + 1);
        if (literal.text.length) memcpy(copy, literal.text.data, (size_t)literal.text.length);
        literal.text.data = copy;
    }
    struct term term = blank(EXPR_LITERAL, type);
    term.expr.literal = literal;
    term.expr.openness = openness;
    term.source = source;
    return &term_of(intern(planner, &term))->expr;
}

const struct expr *term_literal(struct planner *planner, const struct type *type,
                                struct literal literal, const void *source) {
    const struct expr *expr = term_open_literal(planner, type, literal, source, EXPR_SETTLED);
    expr_settle(expr);
    return expr;
}

void expr_settle(const struct expr *expr) {
    if (expr->openness == EXPR_SETTLED) return;
    term_of(expr)->expr.openness = EXPR_SETTLED;
    for (int i = 0; i < expr->argument_count; i++) expr_settle(expr->arguments[i]);
}

f64 term_settled_value(const struct expr *expr) {
    expr_settle(expr);
    return term_of(expr)->rough;
}

const struct expr *term_null(struct planner *planner, const struct type *type) {
    return term_literal(planner, type, (struct literal){.is_null = true}, NULL);
}

const struct expr *term_integer(struct planner *planner, enum type_kind kind, i128 value) {
    return term_literal(planner, type_of(kind), (struct literal){.integer = value}, NULL);
}

const struct expr *term_real(struct planner *planner, f64 value) {
    return term_literal(planner, type_of(TYPE_FLOAT64), (struct literal){.real = value}, NULL);
}

const struct expr *term_string(struct planner *planner, const char *text) {
    struct literal literal = {.text = str_of((const u8 *)text, (i64)strlen(text))};
    return term_literal(planner, type_of(TYPE_STRING), literal, NULL);
}

const struct expr *term_column(struct planner *planner, column_id column) {
    struct term term = blank(EXPR_COLUMN, planner->plan->columns[column].type);
    term.expr.column = term.sole_column = column;
    term.reads_columns = true;
    return intern(planner, &term);
}

const struct expr *term_lambda_parameter(struct planner *planner, column_id column, int level) {
    struct term term = blank(EXPR_COLUMN, planner->plan->columns[column].type);
    term.expr.column = column;
    term.level = level;
    return intern(planner, &term);
}

const struct expr *term_lambda(struct planner *planner, column_id column, int level,
                               const struct expr *body) {
    struct term term = blank(EXPR_LAMBDA, body->type);
    term.expr.column = column;
    term.expr.option = term.level = level;
    term.expr.argument_count = 1;
    term.expr.arguments = &body;
    return intern(planner, &term);
}

const struct expr *term_call(struct planner *planner, enum function function, int option,
                             const struct type *type, int count,
                             const struct expr *const *arguments) {
    struct term term = blank(EXPR_CALL, type);
    term.expr.function = function;
    term.expr.option = option;
    term.expr.argument_count = count;
    term.expr.arguments = arguments;
    return intern(planner, &term);
}

const struct expr *term_field(struct planner *planner, const struct expr *value, int number) {
    return term_call(planner, FUNCTION_FIELD, number, value->type->fields[number].type, 1, &value);
}

const struct expr *term_is_not_null(struct planner *planner, const struct expr *value) {
    return TERM_TEST(planner, FUNCTION_NOT, TERM_TEST(planner, FUNCTION_IS_NULL, value));
}

const struct expr *term_connect(struct planner *planner, enum function function,
                                struct exprs operands) {
    if (operands.count <= 1) return operands.count ? operands.items[0] : NULL;
    return term_call(planner, function, 0, type_of(TYPE_BOOL), operands.count, operands.items);
}

bool term_is_constant_list(const struct expr *expr) {
    return expr_is_call(expr, FUNCTION_LIST) && expr->is_constant && expr->argument_count;
}

static void split(struct planner *planner, enum function function, const struct expr *expr,
                  struct exprs *operands) {
    if (term_of(expr)->walk == planner->walk) return;
    term_of(expr)->walk = planner->walk;
    if (!expr_is_call(expr, function)) {
        EXPRS_PUSH(planner, operands, expr);
        return;
    }
    for (int i = 0; i < expr->argument_count; i++)
        split(planner, function, expr->arguments[i], operands);
}

void term_split(struct planner *planner, enum function function, const struct expr *expr,
                struct exprs *operands) {
    planner->walk++;
    if (expr) split(planner, function, expr, operands);
}

static const struct expr *with_arguments(struct planner *planner, const struct expr *expr,
                                         const struct expr *const *arguments) {
    struct term term = blank(expr->kind, expr->type);
    term.expr = *expr;
    term.expr.arguments = arguments;
    if (expr->kind == EXPR_LAMBDA) term.level = expr->option;
    return intern(planner, &term);
}

static const struct expr *rewrite(struct planner *planner, const struct expr *expr,
                                  term_replacer *replace, void *context) {
    struct term *term = term_of(expr);
    if (term->walk == planner->walk) return term->image;
    const struct expr *image = replace(context, expr);
    if (!image) {
        const struct expr **arguments = NULL;
        for (int i = 0; i < expr->argument_count; i++) {
            const struct expr *argument = rewrite(planner, expr->arguments[i], replace, context);
            if (argument == expr->arguments[i]) continue;
            if (!arguments)
                arguments = arena_copy(planner->arena, expr->arguments,
                                       sizeof *arguments * (size_t)expr->argument_count);
            arguments[i] = argument;
        }
        image = arguments ? with_arguments(planner, expr, arguments) : expr;
    }
    term->walk = planner->walk;
    term->image = image;
    return image;
}

const struct expr *term_rewrite(struct planner *planner, const struct expr *expr,
                                term_replacer *replace, void *context) {
    planner->walk++;
    return rewrite(planner, expr, replace, context);
}

struct renaming {
    struct planner *planner;
    const struct column_map *map;
};

static const struct expr *renamed(void *context, const struct expr *expr) {
    const struct renaming *renaming = context;
    if (!term_of(expr)->reads_columns) return expr;
    if (expr->kind != EXPR_COLUMN) return NULL;
    return term_column(renaming->planner, column_map_get(renaming->map, expr->column));
}

const struct expr *term_rename(struct planner *planner, const struct expr *expr,
                               const struct column_map *map) {
    return term_rewrite(planner, expr, renamed, &(struct renaming){planner, map});
}

static void list_reads(struct planner *planner, const struct term *top, const struct expr *expr,
                       struct columns *found) {
    struct term *term = term_of(expr);
    if (!term->reads_columns || term->read_for == top) return;
    term->read_for = top;
    if (expr->kind == EXPR_COLUMN)
        ARENA_PUSH(planner->arena, found->ids, found->count) = expr->column;
    for (int i = 0; i < expr->argument_count; i++)
        list_reads(planner, top, expr->arguments[i], found);
}

struct column_set term_reads(struct planner *planner, const struct expr *expr) {
    if (!expr) return (struct column_set){0};
    struct term *term = term_of(expr);
    if (!term->reads_columns) return (struct column_set){0};
    if (expr->kind == EXPR_COLUMN) return (struct column_set){1, &expr->column};
    if (term->reads.count) return term->reads;
    struct columns found = {0};
    list_reads(planner, term, expr, &found);
    return term->reads = column_set_of(planner, found.ids, found.count);
}

bool term_reads_only(struct planner *planner, const struct expr *expr, struct column_set columns) {
    struct column_set reads = term_reads(planner, expr);
    return reads.count && column_set_within(reads, columns);
}

const struct expr *expr_bare_column(const struct expr *expr) {
    while (expr->kind == EXPR_CALL && expr->function == FUNCTION_CAST) {
        const struct type *from = expr->arguments[0]->type, *to = expr->type;
        bool is_kept = (type_is_exact(from) && type_is_exact(to) && to->scale >= from->scale) ||
                       (from->kind == TYPE_FLOAT32 && to->kind == TYPE_FLOAT64) ||
                       (type_is_dated(from) && to->kind == TYPE_TIMESTAMP &&
                        to->scale >= from->scale && !zone_shifts(from, to));
        if (!is_kept) return NULL;
        expr = expr->arguments[0];
    }
    return expr->kind == EXPR_COLUMN ? expr : NULL;
}
