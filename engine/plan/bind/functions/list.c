// Functions of lists, and the fields of structs.
#include "engine/plan/bind/bind.h"

#include "engine/plan/algebra/quantile_place.h"
#include "kernels/text/scanner.h"

#include <strings.h>

enum { MOST_TUPLE_FIELDS = 4, SORT_DESCENDING = 1, SORT_NULLS_FIRST = 2, SECOND_UNBOUND = 2 };

static const struct type *list_type(struct planner *planner, const struct type *element) {
    return coerce_checked(planner, type_list(planner->arena, element));
}

static const struct type *element_of(const struct expr *list) { return list->type->fields[0].type; }

const struct expr *bind_as_list(struct planner *planner, const struct expr *value,
                                const char *what) {
    if (value->type->kind == TYPE_NULL) return term_null(planner, list_type(planner, value->type));
    if (value->type->kind == TYPE_LIST) return value;
    planner_fail(planner, STATUS_TYPE_MISMATCH, "\"%s\" needs a list, but %.200s is of type %s.",
                 what, expr_text(planner->arena, planner->plan, value),
                 coerce_name(planner, value->type));
}

static const struct expr *list_at(const struct call *call, int index) {
    return bind_as_list(call->planner, call->arguments[index], call->name);
}

static const struct expr *with_elements(struct planner *planner, const struct expr *list,
                                        const struct type *element) {
    return coerce_cast(planner, list, list_type(planner, element), false);
}

const struct expr *bind_transformed(struct planner *planner, const struct expr *list,
                                    struct made_lambda lambda, const struct expr *body) {
    return TERM_CALL(planner, FUNCTION_LIST_TRANSFORM, list_type(planner, body->type), list,
                     term_close_lambda(planner, lambda, body));
}

// The list with nested elements as their keys, or the keys in it as values of type `element`.
static const struct expr *with_keys(struct planner *planner, const struct expr *list,
                                    const struct type *element) {
    if (!type_is_nested(element ? element : element_of(list))) return list;
    struct made_lambda lambda = term_open_lambda(planner, list);
    const struct expr *body = element ? coerce_from_key(planner, lambda.element, element)
                                      : coerce_to_key(planner, lambda.element);
    return bind_transformed(planner, list, lambda, body);
}

bool bind_is_map(const struct type *list) {
    const struct type *entry = list->fields[0].type;
    return entry->kind == TYPE_STRUCT && entry->field_count == 2 &&
           strcmp(entry->fields[0].name, "key") == 0 && strcmp(entry->fields[1].name, "value") == 0;
}

const struct expr *bind_field(struct planner *planner, const struct expr *value, const char *name) {
    const struct type *type = value->type;
    if (type->kind == TYPE_NULL) return value;
    if (is_json_text(value))
        return bind_function(planner, "->",
                             (const struct expr *[]){value, term_string(planner, name)}, 2);
    if (type->kind != TYPE_STRUCT)
        planner_fail(
            planner, STATUS_TYPE_MISMATCH, "%.200s is of type %s, so it has no field \"%s\".%s",
            expr_text(planner->arena, planner->plan, value), coerce_name(planner, type), name,
            type->kind == TYPE_STRING
                ? arena_print(planner->arena,
                              " If it holds JSON, write j ->> '%.200s', or cast it to json.", name)
            : type->kind != TYPE_LIST ? ""
            : bind_is_map(type)
                ? arena_print(planner->arena, " To look a key up, write m['%.200s'].", name)
                : arena_print(
                      planner->arena,
                      " For that field of each element, write list_transform(l, x -> x.%.200s).",
                      name));
    int found = -1;
    for (int i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name) == 0 ||
            (found < 0 && strcasecmp(type->fields[i].name, name) == 0))
            found = i;
    if (found >= 0) return term_field(planner, value, found);
    struct suggestion suggestion = {.word = name};
    for (int i = 0; i < type->field_count; i++) suggestion_offer(&suggestion, type->fields[i].name);
    planner_fail(planner, STATUS_UNKNOWN_COLUMN, "There is no field \"%.200s\" in %s.%s", name,
                 coerce_name(planner, type), planner_hint(planner, &suggestion));
}

const struct expr *bind_list_of(struct planner *planner, const struct expr **elements, int count) {
    const struct type *element = coerce_together(planner, elements, count, "list");
    return term_call(planner, FUNCTION_LIST, 0, list_type(planner, element), count, elements);
}

static const struct expr *list_value(const struct call *call) {
    return bind_list_of(call->planner, call->arguments, call->count);
}

static const struct expr *place_at(const struct call *call, int index) {
    return coerce_argument(call->planner, call->arguments[index], TYPE_INT64, "index");
}

static const struct expr *first_of(struct planner *planner, const struct expr *list) {
    return TERM_CALL(planner, FUNCTION_LIST_INDEX, element_of(list), list,
                     term_integer(planner, TYPE_INT64, 1));
}

static const struct expr *look_up(struct planner *planner, const struct expr *map,
                                  const struct expr *key) {
    struct made_lambda lambda = term_open_lambda(planner, map);
    const struct expr *same =
        bind_comparison(planner, FUNCTION_EQUAL, term_field(planner, lambda.element, 0), key);
    const struct expr *found = TERM_CALL(planner, FUNCTION_LIST_FILTER, map->type, map,
                                         term_close_lambda(planner, lambda, same));
    return term_field(planner, first_of(planner, found), 1);
}

// Whether it calls a function for lists, other than one that may give a map.
static bool is_written_as_list(const struct syntax *value) {
    static const char *const of_one_value[] = {"_extract",   "_element",   "_first", "_last",
                                               "_any_value", "_min",       "_max",   "_mode",
                                               "_histogram", "_aggregate", "_aggr"};
    if (value->kind != SYNTAX_CALL) return false;
    const char *name = value->name;
    if (strncmp(name, "list", 4) != 0 && strncmp(name, "array", 5) != 0)
        return strcmp(name, "map_entries") == 0;
    for (size_t i = 0; i < COUNT_OF(of_one_value); i++)
        if (strcmp(name + strcspn(name, "_"), of_one_value[i]) == 0) return false;
    return true;
}

// Maps have no type of their own. So an integer in brackets is a key wherever the keys are numbers,
// unless the value is written as a list.
static bool takes_key(const struct call *call, const struct type *list) {
    if (!bind_is_map(list)) return false;
    // A null, such as a view's parameter that has no value yet, stands for a key too.
    if (!type_is_whole(call->arguments[1]->type)) return true;
    return call->signature->option && !is_written_as_list(call->syntax->arguments[0]) &&
           type_is_number(list->fields[0].type->fields[0].type);
}

// `option` says that it is written with brackets.
static const struct expr *extract(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *value = call->arguments[0];
    if (is_json_text(value)) return bind_function(planner, "->", call->arguments, 2);
    if (value->type->kind == TYPE_STRUCT && type_is_integer(call->arguments[1]->type)) {
        const struct literal *place = call_literal(call, 1, TYPE_INT64);
        if (place && place->integer >= 1 && place->integer <= value->type->field_count)
            return term_field(planner, value, (int)place->integer - 1);
    }
    if (value->type->kind == TYPE_STRUCT) {
        const struct literal *name = call_literal(call, 1, TYPE_STRING);
        return name ? bind_field(planner, value, (const char *)name->text.data)
                    : term_null(planner, type_of(TYPE_NULL));
    }
    if (value->type->kind == TYPE_STRING)
        return bind_string_slice(planner, value, place_at(call, 1), place_at(call, 1));
    value = bind_as_list(planner, value, call->signature->option ? "list_extract" : call->name);
    if (takes_key(call, value->type)) return look_up(planner, value, call->arguments[1]);
    return TERM_CALL(planner, FUNCTION_LIST_INDEX, element_of(value), value, place_at(call, 1));
}

static const struct expr *slice(const struct call *call) {
    const struct expr *value = call->arguments[0], *first = place_at(call, 1),
                      *last = place_at(call, 2);
    if (value->type->kind == TYPE_STRING)
        return bind_string_slice(call->planner, value, first, last);
    value = list_at(call, 0);
    return TERM_CALL(call->planner, FUNCTION_LIST_SLICE, value->type, value, first, last);
}

static const struct expr *with_lambda(const struct call *call) {
    struct planner *planner = call->planner;
    enum function function = call->signature->function;
    bool picks = function == FUNCTION_LIST_MIN_BY || function == FUNCTION_LIST_MAX_BY;
    const struct expr *list = list_at(call, 0);
    const struct expr *lambda = bind_lambda(call->binder, call->syntax->arguments[1], list,
                                            !picks && function != FUNCTION_LIST_TRANSFORM);
    if (picks)
        lambda =
            term_lambda(planner, lambda->column, lambda->option,
                        coerce_to_key(planner, coerce_comparable(planner, lambda->arguments[0])));
    const struct type *type = picks                              ? element_of(list)
                              : function == FUNCTION_LIST_FILTER ? list->type
                              : function == FUNCTION_LIST_TRANSFORM
                                  ? list_type(planner, lambda->type)
                              : function == FUNCTION_LIST_COUNT_IF ? type_of(TYPE_INT64)
                                                                   : type_of(TYPE_BOOL);
    return TERM_CALL(planner, function, type, list, lambda);
}

const struct expr *bind_list_concat(struct planner *planner, const struct expr *a,
                                    const struct expr *b) {
    const struct expr *lists[] = {bind_as_list(planner, a, "list_concat"),
                                  bind_as_list(planner, b, "list_concat")};
    const struct type *type = coerce_together(planner, lists, 2, "list_concat");
    return term_call(planner, FUNCTION_LIST_CONCAT, 0, type, 2, lists);
}

static const struct expr *concat(const struct call *call) {
    const struct expr *list = list_at(call, 0);
    for (int i = 1; i < call->count; i++)
        list = bind_list_concat(call->planner, list, call->arguments[i]);
    return list;
}

static const struct expr *append(const struct call *call) {
    return bind_list_concat(call->planner, call->arguments[0],
                            bind_list_of(call->planner, call->arguments + 1, 1));
}

const struct expr *bind_unless_null(struct planner *planner, const struct expr *value,
                                    const struct expr *result) {
    return bind_choice(planner, TERM_TEST(planner, FUNCTION_IS_NULL, value),
                       term_null(planner, result->type), result);
}

static const struct expr *contains_nested(struct planner *planner, const struct expr *list,
                                          const struct expr *value) {
    struct made_lambda lambda = term_open_lambda(planner, list);
    const struct expr *same = bind_comparison(planner, FUNCTION_EQUAL, lambda.element, value);
    const struct expr *found =
        TERM_TEST(planner, FUNCTION_LIST_ANY, list, term_close_lambda(planner, lambda, same));
    return bind_unless_null(planner, value, found);
}

// IN searches constants in place of walking them, but is null where it misses beside a null member.
static const struct expr *contains_constant(struct planner *planner, const struct expr *list,
                                            const struct expr *value) {
    const struct expr **values =
        ARENA_NEW(planner->arena, const struct expr *, list->argument_count + 1);
    values[0] = value;
    const struct type *type = type_without_meaning(planner->arena, value->type);
    for (int i = 0; i < list->argument_count; i++)
        values[i + 1] = coerce_cast(planner, list->arguments[i], type, false);
    const struct expr *found = bind_among(planner, values, list->argument_count + 1);
    const struct expr *missed =
        bind_unless_null(planner, value, term_integer(planner, TYPE_BOOL, 0));
    return TERM_CALL(planner, FUNCTION_COALESCE, found->type, found, missed);
}

const struct expr *bind_list_contains(struct planner *planner, const struct expr *list,
                                      const struct expr *value) {
    list = bind_as_list(planner, list, "list_contains");
    bool has_uuids = element_of(list)->meaning == MEANS_UUID;
    bool is_respelled = has_uuids
                            ? value->type->meaning != MEANS_UUID
                            : value->type->meaning == MEANS_UUID && !term_is_constant_list(list);
    if (type_is_nested(element_of(list)) || element_of(list)->kind == TYPE_INTERVAL || is_respelled)
        return contains_nested(planner, list, value);
    const struct expr *pair[] = {first_of(planner, list), value};
    const struct type *type = coerce_together(planner, pair, 2, "list_contains");
    if (term_is_constant_list(list)) return contains_constant(planner, list, pair[1]);
    return TERM_TEST(planner, FUNCTION_LIST_CONTAINS, with_elements(planner, list, type), pair[1]);
}

static const struct expr *contains(const struct call *call) {
    return bind_list_contains(call->planner, call->arguments[0], call->arguments[1]);
}

static bool is_second_choice(const struct call *call, int index, const char *first,
                             const char *second) {
    const struct literal *word =
        index < call->count ? call_literal(call, index, TYPE_STRING) : NULL;
    if (!word || strcasecmp((const char *)word->text.data, first) == 0) return false;
    if (strcasecmp((const char *)word->text.data, second) == 0) return true;
    planner_fail(call->planner, STATUS_INVALID_EXPRESSION,
                 "Argument %d of \"%s\" must be '%s' or '%s'.", index + 1, call->name, first,
                 second);
}

static const struct expr *sort(const struct call *call) {
    const struct expr *list = list_at(call, 0), *keys = with_keys(call->planner, list, NULL);
    int option = call->signature->option, next = 1;
    if (!option && is_second_choice(call, next++, "asc", "desc")) option = SORT_DESCENDING;
    if (is_second_choice(call, next, "nulls last", "nulls first")) option |= SORT_NULLS_FIRST;
    keys = term_call(call->planner, FUNCTION_LIST_SORT, option, keys->type, 1, &keys);
    return with_keys(call->planner, keys, element_of(list));
}

static const struct expr *total(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *list = list_at(call, 0);
    enum type_kind kind = element_of(list)->kind;
    if (kind == TYPE_NULL || kind == TYPE_BOOL || kind == TYPE_DURATION)
        list =
            with_elements(planner, list, type_of(kind == TYPE_DURATION ? TYPE_INT64 : TYPE_INT32));
    if (!type_is_number(element_of(list)))
        planner_fail(planner, STATUS_TYPE_MISMATCH, "\"%s\" needs a list of numbers, not a %s.",
                     call->name, coerce_name(planner, list->type));
    enum function function = call->signature->function;
    return TERM_CALL(planner, function,
                     function == FUNCTION_LIST_AVG
                         ? type_of(TYPE_FLOAT64)
                         : aggregate_sum_type(planner->arena, element_of(list)),
                     list);
}

// `option` says whether it gives the place of the extreme, not its value.
static const struct expr *extreme(const struct call *call) {
    const struct expr *list = list_at(call, 0);
    if (call->signature->option) list = coerce_comparable(call->planner, list);
    const struct expr *keys = with_keys(call->planner, list, NULL);
    enum function function = call->signature->function;
    if (call->signature->option)
        return TERM_CALL(call->planner, function, type_of(TYPE_INT64), keys);
    return coerce_from_key(call->planner,
                           TERM_CALL(call->planner, function, element_of(keys), keys),
                           element_of(list));
}

// Of two values in the middle, numbers and times give their mean, and the rest the lesser.
static const struct expr *middle_of(const struct call *call, const struct expr *low,
                                    const struct expr *high) {
    struct planner *planner = call->planner;
    const struct type *type = low->type;
    if (type->kind == TYPE_DECIMAL && !type->is_wide_integer)
        return coerce_cast(planner,
                           EXPAND(call, "a, b, digits",
                                  quantile_cuts_to_zero(type) ? "trunc((a + b) * 0.5, digits)"
                                                              : "a + trunc((b - a) * 0.5, digits)",
                                  low, high, term_integer(planner, TYPE_INT64, type->scale)),
                           type, false);
    if (type_is_number(type)) return EXPAND(call, "a, b", "a / 2 + b / 2", low, high);
    if (!type_is_dated(type) && type->kind != TYPE_TIME) return low;
    const struct expr *middle =
        EXPAND(call, "a, b", "a + to_microseconds((date_diff('us', a, b) + 1) // 2)", low, high);
    if (type->kind == TYPE_TIME) return middle;
    return EXPAND(call, "a, b, m", "coalesce(m, if(isinf(b), b, a))", low, high, middle);
}

#define LOW_MIDDLE "(len(l) + 1) // 2"
#define HIGH_MIDDLE "len(l) // 2 + 1"

static const struct expr *median_of_sorted(const struct call *call, const struct expr *list) {
    return middle_of(call, EXPAND(call, "l", "l[" LOW_MIDDLE "]", list),
                     EXPAND(call, "l", "l[" HIGH_MIDDLE "]", list));
}

static const struct expr *median(const struct call *call) {
    return median_of_sorted(call, EXPAND(call, "l", "list_sort(_not_null(l))", list_at(call, 0)));
}

// The median distance from the median, of a sorted list without nulls.
static const struct expr *deviation(const struct call *call) {
    const struct expr *list = call->arguments[0], *middle = median_of_sorted(call, list);
    // An infinite date is the farthest, though date_diff gives null for it.
    if (type_is_dated(middle->type) || middle->type->kind == TYPE_TIME)
        return EXPAND(call, "l, m",
                      "_distance(try_cast(list_median(list_transform(l, e -> "
                      "coalesce(abs(date_diff('us', m, e)), 'inf'::float64))) as int64))",
                      list, middle);
    if (!type_is_number(middle->type) && middle->type->kind != TYPE_NULL)
        planner_fail(call->planner, STATUS_TYPE_MISMATCH,
                     "\"mad\" needs numbers, dates or times, not values of type %s.",
                     coerce_name(call->planner, middle->type));
    return middle_of(call, EXPAND(call, "l, m", "_reach(l, m, " LOW_MIDDLE ")", list, middle),
                     EXPAND(call, "l, m", "_reach(l, m, " HIGH_MIDDLE ")", list, middle));
}

static const struct expr *truth(const struct call *call) {
    const struct expr *list = list_at(call, 0);
    if (element_of(list)->kind > TYPE_BOOL)
        planner_fail(
            call->planner, STATUS_TYPE_MISMATCH,
            "\"%s\" needs a list of bool, not a %s. To test elements, use list_any or list_all.",
            call->name, coerce_name(call->planner, list->type));
    return TERM_TEST(call->planner, call->signature->function,
                     with_elements(call->planner, list, type_of(TYPE_BOOL)));
}

static const struct expr *flatten(const struct call *call) {
    const struct expr *list = list_at(call, 0);
    if (element_of(list)->kind == TYPE_NULL) list = with_elements(call->planner, list, list->type);
    if (element_of(list)->kind != TYPE_LIST)
        planner_fail(call->planner, STATUS_TYPE_MISMATCH,
                     "\"flatten\" needs a list of lists, not a %s.",
                     coerce_name(call->planner, list->type));
    return TERM_CALL(call->planner, FUNCTION_FLATTEN, element_of(list), list);
}

static const struct expr *join(const struct call *call) {
    return TERM_CALL(
        call->planner, FUNCTION_LIST_JOIN, type_of(TYPE_STRING),
        EXPAND(call, "l", "list_transform(l, x -> x::string)", list_at(call, 0)),
        EXPAND(call, "separator", "coalesce(separator::string, ',')", call->arguments[1]));
}

static const struct expr *aggregate(const struct call *call) {
    const struct literal *name = call_literal(call, 1, TYPE_STRING);
    struct syntax list = {SYNTAX_BOUND, .bound = list_at(call, 0)},
                  *arguments[] = {&list, call->syntax->arguments[call->count - 1]};
    char *own =
        arena_print(call->planner->arena, "list_%.100s", name ? (const char *)name->text.data : "");
    for (char *at = own; *at; at++) *at = (char)ascii_lower((u8)*at);
    return bind_call(call->binder,
                     &(struct syntax){SYNTAX_CALL, call->syntax->position, .count = call->count - 1,
                                      .name = own, .arguments = arguments});
}

// `option` says whether the last value may be the stop itself.
static const struct expr *series(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr **x = call->arguments,
                      *closed = term_integer(planner, TYPE_INT32, call->signature->option);
    if (call->count == 3 && x[2]->type->kind == TYPE_INTERVAL) {
        bool is_dated = type_is_dated(coerce_together(planner, x, 2, call->name));
        for (int i = 0; is_dated && i < 2; i++)
            x[i] = EXPAND(call, "t",
                          "_require(t, isfinite(t), 'infinity', 'A series cannot reach {}. Give it "
                          "finite ends.')",
                          x[i]);
        return EXPAND(call, "a, b, step, closed", "_time_series(a, b, step, closed)",
                      bind_microseconds(planner, x[0]), bind_microseconds(planner, x[1]), x[2],
                      closed);
    }
    return EXPAND(call, "a, b, step, closed", "_series(a, b, step, closed)",
                  call->count > 1 ? x[0] : term_integer(planner, TYPE_INT64, 0), x[call->count > 1],
                  call->count > 2 ? x[2] : term_integer(planner, TYPE_INT64, 1), closed);
}

// The first field is an element of `first`, and the others of `rest`.
static const struct type *tuples(struct planner *planner, const struct expr *first,
                                 const struct expr *rest, int count) {
    static const char *const names[MOST_TUPLE_FIELDS] = {"a", "b", "c", "d"};
    struct field *fields = ARENA_NEW(planner->arena, struct field, count);
    for (int i = 0; i < count; i++)
        fields[i] = (struct field){names[i], element_of(i ? rest : first)};
    return list_type(planner, type_struct(planner->arena, fields, count));
}

static const struct expr *combinations(const struct call *call) {
    const struct expr *list = list_at(call, 0);
    const struct literal *size = call_literal(call, 1, TYPE_INT64);
    i128 k = size ? size->integer : call->planner->lacks_parameter ? MOST_TUPLE_FIELDS : 0;
    if (k < 2 || k > MOST_TUPLE_FIELDS)
        planner_fail(call->planner, STATUS_INVALID_EXPRESSION,
                     "\"combinations\" takes 2, 3 or 4 elements at a time.");
    return term_call(call->planner, FUNCTION_COMBINATIONS, (int)k,
                     tuples(call->planner, list, list, (int)k), 1, &list);
}

static const struct expr *cartesian(const struct call *call) {
    const struct expr *a = list_at(call, 0), *b = list_at(call, 1);
    return TERM_CALL(call->planner, FUNCTION_CARTESIAN, tuples(call->planner, a, b, 2), a, b);
}

#define LAMBDA(name, function)                                                                     \
    { name, with_lambda, 2, 2, function, 0, SECOND_UNBOUND }

const struct signature list_signatures[] = {
    {"array_to_string", join, 2, .most = 2},
    {"list_aggregate", aggregate, 2, .most = 3},
    {"list_aggr", aggregate, 2, .most = 3},
    {"array_aggr", aggregate, 2, .most = 3},
    {"aggregate", aggregate, 2, .most = 3},
    {"array_aggregate", aggregate, 2, .most = 3},
    {"range", series, 1, 3, .option = false},
    {"generate_series", series, 1, 3, .option = true},
    {"list_pack", list_value, 0, .most = ANY_COUNT},
    {"array_value", list_value, 1, .most = ANY_COUNT},
    {"array_extract", extract, 2, .most = 2},
    {"array_cat", concat, 1, .most = ANY_COUNT},
    {"array_append", append, 2, .most = 2},
    {"array_push_back", append, 2, .most = 2},
    {"array_has", contains, 2, .most = 2},
    {"array_sort", sort, 1, .most = 3},
    {"array_reverse_sort", sort, 1, 2, .option = SORT_DESCENDING},
    LAMBDA("array_apply", FUNCTION_LIST_TRANSFORM),
    LAMBDA("apply", FUNCTION_LIST_TRANSFORM),
    LAMBDA("filter", FUNCTION_LIST_FILTER),
    {"struct_extract", extract, 2, .most = 2},
    {"list_value", list_value, 0, .most = ANY_COUNT},
    {"[]", extract, 2, 2, .option = true},
    {"list_extract", extract, 2, .most = 2},
    {"list_element", extract, 2, .most = 2},
    {"list_slice", slice, 3, .most = 3},
    {"array_slice", slice, 3, .most = 3},
    LAMBDA("list_filter", FUNCTION_LIST_FILTER),
    LAMBDA("array_filter", FUNCTION_LIST_FILTER),
    LAMBDA("list_transform", FUNCTION_LIST_TRANSFORM),
    LAMBDA("array_transform", FUNCTION_LIST_TRANSFORM),
    LAMBDA("list_apply", FUNCTION_LIST_TRANSFORM),
    LAMBDA("list_any", FUNCTION_LIST_ANY),
    LAMBDA("list_all", FUNCTION_LIST_ALL),
    LAMBDA("list_count_if", FUNCTION_LIST_COUNT_IF),
    LAMBDA("list_min_by", FUNCTION_LIST_MIN_BY),
    LAMBDA("list_max_by", FUNCTION_LIST_MAX_BY),
    {"list_concat", concat, 1, .most = ANY_COUNT},
    {"list_cat", concat, 1, .most = ANY_COUNT},
    {"array_concat", concat, 1, .most = ANY_COUNT},
    {"list_append", append, 2, .most = 2},
    {"list_contains", contains, 2, .most = 2},
    {"list_has", contains, 2, .most = 2},
    {"array_contains", contains, 2, .most = 2},
    {"list_sort", sort, 1, .most = 3},
    {"list_reverse_sort", sort, 1, 2, .option = SORT_DESCENDING},
    {"list_sum", total, 1, 1, .function = FUNCTION_LIST_SUM},
    {"list_avg", total, 1, 1, .function = FUNCTION_LIST_AVG},
    {"list_median", median, 1, .most = 1},
    {"_deviation", deviation, 1, .most = 1},
    {"list_min", extreme, 1, 1, .function = FUNCTION_LIST_MIN},
    {"list_max", extreme, 1, 1, .function = FUNCTION_LIST_MAX},
    {"list_argmin", extreme, 1, 1, FUNCTION_LIST_ARGMIN, .option = true},
    {"list_argmax", extreme, 1, 1, FUNCTION_LIST_ARGMAX, .option = true},
    {"list_bool_or", truth, 1, 1, .function = FUNCTION_LIST_BOOL_OR},
    {"list_bool_and", truth, 1, 1, .function = FUNCTION_LIST_BOOL_AND},
    {"flatten", flatten, 1, .most = 1},
    {"combinations", combinations, 2, .most = 2},
    {"cartesian", cartesian, 2, .most = 2},
    {0},
};
