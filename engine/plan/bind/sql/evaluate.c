#include "engine/plan/bind/sql/evaluate.h"

#include "engine/plan/bind/sql/query.h"

#include <stdlib.h>

struct part_planner {
    struct planner planner;
    part_binder *bind;
    const void *context;
    bool runs;
};

static void build_part(struct planner *planner, const json_t *unused) {
    (void)unused;
    const struct part_planner *part = (const struct part_planner *)planner;
    const struct named_rows *rows = part->bind(planner, part->context);
    if (!part->runs) return;
    bind_output(planner, NULL, rows);
    plan_finish(planner);
}

static void run_part(struct planner *planner, part_binder *bind, const void *context,
                     struct part_result *out) {
    const struct plan *whole = planner->plan;
    if (!whole->runner)
        planner_fail(
            planner, STATUS_INVALID_PLAN,
            "A pivot without \"in\", or \"columns(...)\" with a pattern, is not supported here, "
            "where the columns must be known before anything runs. List them.");
    struct plan plan = {.options = whole->options,
                        .watch = whole->watch,
                        .host = whole->host,
                        .owner = whole->owner,
                        .runner = whole->runner,
                        .sharded = whole->sharded};
    struct planner *root = planner->root ? planner->root : planner;
    struct part_planner part = {{.plan = &plan,
                                 .catalog = planner->catalog,
                                 .owner = planner->owner,
                                 .error = planner->error,
                                 .pointer = planner->pointer,
                                 .position = planner->position,
                                 .view = planner->view,
                                 .checked_view = planner->checked_view,
                                 .root = root,
                                 .serial = ++root->part_count,
                                 .depth = planner->depth,
                                 .query_depth = 1},
                                bind,
                                context,
                                out != NULL};
    plan_use_once(root->plan);
    enum status status = planner_attempt(&part.planner, NULL, build_part);
    // The part's own planner has said where a failure to bind it lies.
    bool is_located = status != STATUS_OK;
    if (status == STATUS_OK && out)
        status = whole->runner->run(whole->runner->context, &plan, out, planner->error);
    plan_release(&plan);
    if (is_located) longjmp(planner->failure, 1);
    planner_check(planner, status);
}

struct table *evaluate_table(struct planner *planner, part_binder *bind, const void *context) {
    struct part_result result = {0};
    run_part(planner, bind, context, &result);
    plan_keep_table(planner->plan, result.table);
    return result.table;
}

void evaluate_nothing(struct planner *planner, part_binder *bind, const void *context) {
    run_part(planner, bind, context, NULL);
}

struct limited_part {
    part_binder *bind;
    const void *context;
};

static struct named_rows *bind_limited(struct planner *planner, const void *context) {
    const struct limited_part *part = context;
    struct named_rows *rows = part->bind(planner, part->context);
    rows->step = algebra_limit(planner, rows->step, 0, MOST_COLUMNS + 1);
    return rows;
}

struct exprs evaluate_column(struct planner *planner, part_binder *bind, const void *context) {
    struct part_result result = {.arena = planner->arena};
    run_part(planner, bind_limited, &(struct limited_part){bind, context}, &result);
    if (result.text_count >= MOST_COLUMNS)
        planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                     "These values would pass the limit of 16,384 columns. List those that you "
                     "need with \"in\".");
    struct exprs texts = {0};
    for (int i = 0; i < result.text_count; i++)
        EXPRS_PUSH(planner, &texts,
                   term_literal(planner, type_of(TYPE_STRING),
                                (struct literal){.text = result.texts[i]}, NULL));
    return texts;
}

struct selected_value {
    const struct surroundings *around;
    const struct syntax *value;
};

static struct syntax *cast_to(struct planner *planner, const struct syntax *value,
                              const char *type) {
    struct syntax *cast = bind_syntax_around(planner, type, (struct syntax *)value, NULL);
    cast->kind = SYNTAX_CAST;
    return cast;
}

static struct named_rows *bind_selected(struct planner *planner, const void *context) {
    const struct selected_value *selected = context;
    struct item item = {cast_to(planner, selected->value, "varchar"), .name = "value"};
    return bind_query(
        planner, selected->around,
        &(struct query_syntax){QUERY_SELECT, selected->value->position, .items = {&item, 1}});
}

struct exprs evaluate_texts(struct planner *planner, const struct surroundings *around,
                            const struct syntax *value) {
    return evaluate_column(planner, bind_selected, &(struct selected_value){around, value});
}

bool bind_whole(const struct binder *binder, const struct syntax *syntax, int64_t *out) {
    struct planner *planner = binder->planner;
    const struct expr *value =
        literal_beside(planner, bind_expr(binder, syntax), type_of(TYPE_INT64));
    expr_settle(value);
    if (value->kind == EXPR_LITERAL && value->literal.is_null) return false;
    if (value->kind == EXPR_LITERAL && type_is_exact(value->type) && value->type->scale == 0 &&
        value->literal.integer == (int64_t)value->literal.integer) {
        *out = (int64_t)value->literal.integer;
        return true;
    }
    if (!planner->plan->runner) return false; // the query is only checked
    struct exprs texts =
        evaluate_texts(planner, binder->around, cast_to(planner, syntax, "bigint"));
    if (texts.count) *out = strtoll((const char *)texts.items[0]->literal.text.data, NULL, 10);
    return texts.count;
}

int64_t bind_count(const struct binder *binder, const struct syntax *syntax, const char *what,
                   int64_t fallback) {
    int64_t count = fallback;
    if (!bind_whole(binder, syntax, &count) || count >= 0) return count;
    binder->planner->position = syntax->position;
    planner_fail(binder->planner, STATUS_INVALID_EXPRESSION, "\"%s\" must not be negative.", what);
}
