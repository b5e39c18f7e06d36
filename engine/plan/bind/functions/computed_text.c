// Patterns and formats are compiled with the plan. One that is computed, but is the same for every
// row, is therefore worked out first:
//
//   regexp_matches(s, (select string_agg(word, '|') from words))  =>  regexp_matches(s, 'a|b')
#include "engine/plan/bind/sql/evaluate.h"
#include "engine/plan/bind/subquery/subquery.h"

static const struct compiled_argument {
    const char *names;
    int index;
    bool is_pattern; // lowering folds those of flat constants, and their plans can be reused
} compiled_arguments[] = {
    {"~ regexp_matches regexp_full_match regexp_extract regexp_extract_all regexp_replace "
     "string_split_regex str_split_regex regexp_split_to_array",
     1, true},
    {"strftime strptime try_strptime glob", 1, false},
    {"printf format strftime", 0, false}, // the format of strftime may come first too
};

// A part that runs by itself knows none of this query's names or expressions.
static bool stands_alone(const struct syntax *syntax) {
    bool is_alone = syntax->kind != SYNTAX_NAME && syntax->kind != SYNTAX_BOUND;
    for (int i = 0; is_alone && i < syntax->count; i++)
        is_alone = stands_alone(syntax->arguments[i]);
    return is_alone;
}

static bool reads_only_subqueries(struct planner *planner, const struct expr *value) {
    struct column_set read = subqueries_reads(planner, value);
    for (int i = 0; i < read.count; i++)
        if (!subqueries_wait_in(planner, term_column(planner, read.ids[i]))) return false;
    return true;
}

static void work_out(const struct call *call, const struct compiled_argument *wanted) {
    struct planner *planner = call->planner;
    const struct expr **value = &call->arguments[wanted->index];
    if (!*value || (*value)->kind == EXPR_LITERAL || (*value)->type->kind != TYPE_STRING ||
        (*value)->is_volatile || !call_is_among(call, wanted->names) ||
        (wanted->is_pattern && (*value)->is_constant && !term_of(*value)->has_lists))
        return;
    const struct syntax *syntax = call->syntax->arguments[wanted->index];
    if (!stands_alone(syntax) || !reads_only_subqueries(planner, *value)) return;
    struct exprs texts = evaluate_texts(planner, call->binder->around, syntax);
    *value = texts.count ? texts.items[0] : term_null(planner, (*value)->type);
}

void call_work_out_texts(const struct call *call) {
    if (!call->planner->plan->runner || !call->binder->around) return;
    for (size_t i = 0; i < COUNT_OF(compiled_arguments); i++)
        if (call->count > compiled_arguments[i].index) work_out(call, &compiled_arguments[i]);
}
