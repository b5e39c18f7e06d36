// Writes expressions so that they bind to themselves: every literal with its type, and every
// operator in brackets. expr_text writes them for people.
#include "engine/plan/algebra/writer.h"

#include "engine/column/infinity.h"
#include "kernels/text/text_format.h"
#include "kernels/time/interval.h"

// Shared parts are written each time they are used, so a text can be far longer than its graph.
enum { MOST_WRITTEN_BYTES = 32 << 20 };

// How a function without `types` in the table is written. A digit is that argument, `*` all from
// there on, `T` the call's type, and `P` its date part. One with a `between` is an operator.
static const struct {
    const char *form, *between;
} forms[FUNCTION_COUNT] = {
#define OPERATOR(name, between) [FUNCTION_##name] = {"(*)", between}
#define FORM(name, form) [FUNCTION_##name] = {form, ", "}
#define CALL(name) FORM(name, "N(*)")
    OPERATOR(ADD, " + "),
    OPERATOR(SUBTRACT, " - "),
    OPERATOR(MULTIPLY, " * "),
    OPERATOR(DIVIDE, " / "),
    OPERATOR(INTEGER_DIVIDE, " // "),
    OPERATOR(MODULO, " % "),
    OPERATOR(EQUAL, " = "),
    OPERATOR(NOT_EQUAL, " <> "),
    OPERATOR(LESS, " < "),
    OPERATOR(LESS_EQUAL, " <= "),
    OPERATOR(GREATER, " > "),
    OPERATOR(GREATER_EQUAL, " >= "),
    OPERATOR(NOT_DISTINCT, " is not distinct from "),
    OPERATOR(AND, " and "),
    OPERATOR(OR, " or "),
    OPERATOR(CONCAT, " || "),
    [FUNCTION_LIKE] = {"(0 like *)", " escape "},
    [FUNCTION_ILIKE] = {"(0 ilike *)", " escape "},
    FORM(NEGATE, "(- 0)"),
    FORM(NOT, "(not 0)"),
    FORM(IS_NULL, "(0 is null)"),
    FORM(IN, "(0 in (*))"),
    FORM(CAST, "cast(0 as T)"),
    FORM(TRY_CAST, "try_cast(0 as T)"),
    FORM(PARTITION, "_bucket(*)"),
    FORM(KEY, "0"),
    FORM(FROM_KEY, "0"),
    FORM(ADD_INTERVAL, "(0 + _interval(1, 2, 3))"),
    FORM(TIME_BUCKET, "time_bucket(_interval(1, 2, 3), 0,*)"),
    FORM(DATE_PART, "date_part(P, 0)"),
    FORM(DATE_TRUNC, "date_trunc(P, 0)"),
    FORM(DATE_DIFF, "date_diff(P, *)"),
    FORM(LIST, "[*]"),
    CALL(LIST_INDEX),
    FORM(LIST_SLICE, "(0)[1 : 2]"),
    FORM(COMBINATIONS, "combinations(0, O)"),
    OPERATOR(BIT_AND, " & "),
    OPERATOR(BIT_OR, " | "),
    OPERATOR(SHIFT_LEFT, " << "),
    OPERATOR(SHIFT_RIGHT, " >> "),
    FORM(TICKS, "_ticks(0, cast(null as T))"),
    FORM(LIST_JOIN, "array_to_string(*)"),
    FORM(RANDOM, "random()"),
    CALL(BIT_XOR),
    CALL(BIT_COUNT),
    CALL(HASH),
    CALL(NEXT_AFTER_SINGLE),
    CALL(COALESCE),
    CALL(LEAST),
    CALL(GREATEST),
    CALL(REQUIRE),
    CALL(ABS),
    CALL(ROUND),
    CALL(FLOOR),
    CALL(CEIL),
    CALL(SIGN),
    CALL(EPOCH),
    CALL(TO_TIMESTAMP),
    CALL(STRFTIME),
    CALL(STRPTIME),
    CALL(INTERVAL_MONTHS),
    CALL(INTERVAL_DAYS),
    CALL(INTERVAL_MICROSECONDS),
    CALL(INTERVAL_LENGTH),
    CALL(STRUCT),
    CALL(LIST_LENGTH),
    CALL(LIST_FILTER),
    CALL(LIST_TRANSFORM),
    CALL(LIST_CONCAT),
    CALL(LIST_CONTAINS),
    CALL(LIST_SUM),
    CALL(LIST_AVG),
    CALL(LIST_MIN),
    CALL(LIST_MAX),
    CALL(LIST_BOOL_OR),
    CALL(LIST_BOOL_AND),
    CALL(FLATTEN),
    CALL(ZIP),
    CALL(CARTESIAN),
    CALL(LIST_ANY),
    CALL(LIST_ALL),
    CALL(LIST_COUNT_IF),
    CALL(LIST_ARGMIN),
    CALL(LIST_ARGMAX),
    CALL(LIST_MIN_BY),
    CALL(LIST_MAX_BY),
};

// The text grows in the arena, since a refusal jumps out of the middle of it.
struct sentence {
    struct plan_writer *writer;
    char *data;
    size_t size_bytes;
};

static void put_bytes(struct sentence *out, const void *bytes, size_t size_bytes) {
    struct planner *planner = out->writer->planner;
    if ((out->writer->text_bytes += (int64_t)size_bytes) > MOST_WRITTEN_BYTES)
        planner_fail(planner, STATUS_LIMIT_EXCEEDED,
                     "Once split, the plan's expressions pass the limit of 32 MiB of text.");
    for (size_t i = 0; i < size_bytes; i++)
        ARENA_PUSH(planner->arena, out->data, out->size_bytes) = ((const char *)bytes)[i];
}

static void put(struct sentence *out, const char *text) { put_bytes(out, text, strlen(text)); }
#define PUT(out, ...) put(out, arena_print((out)->writer->planner->arena, __VA_ARGS__))

static const char *finish(struct sentence *out) {
    put_bytes(out, "", 1);
    return out->data;
}

const char *write_quoted(struct arena *arena, const char *name) {
    char *quoted = arena_allocate(arena, 2 * strlen(name) + 3), *end = quoted;
    for (*end++ = '"'; *name; *end++ = *name++)
        if (*name == '"') *end++ = '"';
    *end = '"';
    return quoted;
}

static void put_type(struct sentence *out, const struct type *type) {
    put(out, type->is_wide_integer ? "hugeint" : type_name(out->writer->planner->arena, type));
}

// No expression can hold a NUL character, so such a string is a parameter.
static void put_string(struct sentence *out, str text) {
    if (text.length && memchr(text.data, 0, (size_t)text.length)) {
        const char *name = writer_name(out->writer, "text");
        json_object_set_new(out->writer->params, name,
                            json_stringn((const char *)text.data, (size_t)text.length));
        PUT(out, "$%s", name);
        return;
    }
    put(out, "'");
    for (i64 i = 0; i < text.length; i++)
        put_bytes(out, text.data[i] == '\'' ? (const u8 *)"''" : &text.data[i],
                  1 + (text.data[i] == '\''));
    put(out, "'");
}

static int format_literal(char *digits, const struct type *type, const struct literal *literal) {
    i64 ticks = (i64)literal->integer;
    if (type->kind == TYPE_DATE) return format_date(digits, ticks);
    if (type->kind == TYPE_TIME) return format_time(digits, ticks, type->scale);
    if (type->kind == TYPE_TIMESTAMP) return format_timestamp(digits, ticks, type->scale, ' ');
    if (type_is_float(type)) return format_f64(digits, literal->real);
    return format_decimal(digits, literal->integer, type_is_exact(type) ? type->scale : 0);
}

static void put_literal(struct sentence *out, const struct expr *expr) {
    const struct type *type = expr->type;
    const struct literal *literal = &expr->literal;
    char digits[FORMAT_BYTES];
    // A binary null may stand for a list or a struct.
    if (literal->is_null && (type->kind == TYPE_NULL || type->kind == TYPE_BINARY))
        return put(out, "null");
    if (!literal->is_null && type->kind == TYPE_STRING) return put_string(out, literal->text);
    if (!literal->is_null && type->kind == TYPE_BOOL)
        return put(out, literal->integer ? "true" : "false");
    if (!literal->is_null && type->kind == TYPE_INTERVAL)
        return PUT(out, "_interval(%ld, %ld, %ld)", (i64)op_interval_months(literal->integer),
                   (i64)op_interval_days(literal->integer),
                   (i64)op_interval_microseconds(literal->integer));
    if (!literal->is_null && type_is_exact(type)) {
        PUT(out, "cast(%.*s as ", format_literal(digits, type, literal), digits);
        put_type(out, type);
        return put(out, ")");
    }
    if (!literal->is_null && infinity_name(type, literal->integer)) {
        PUT(out, "cast('%s' as ", infinity_name(type, literal->integer));
        put_type(out, type);
        return put(out, ")");
    }
    put(out, literal->is_null ? "cast(null" : "cast('");
    for (i64 i = 0; !literal->is_null && type->kind == TYPE_BINARY && i < literal->text.length; i++)
        PUT(out, "\\x%02X", literal->text.data[i]);
    if (!literal->is_null && type->kind != TYPE_BINARY)
        put_bytes(out, digits, (size_t)format_literal(digits, type, literal));
    put(out, literal->is_null                             ? " as "
             : type->kind == TYPE_TIMESTAMP && type->note ? "+00' as "
                                                          : "' as ");
    put_type(out, type);
    put(out, ")");
}

static void put_expr(struct sentence *out, const struct expr *expr);

static void put_arguments(struct sentence *out, const struct expr *call, int first,
                          const char *between) {
    const struct type *labels = call->function == FUNCTION_ZIP      ? call->type->fields[0].type
                                : call->function == FUNCTION_STRUCT ? call->type
                                                                    : NULL;
    for (int i = first; i < call->argument_count; i++) {
        if (i > first) put(out, between);
        if (labels)
            PUT(out, "%s := ", write_quoted(out->writer->planner->arena, labels->fields[i].name));
        put_expr(out, call->arguments[i]);
    }
}

static void put_form(struct sentence *out, const struct expr *call, const char *form,
                     const char *between) {
    const char *names = function_rows[call->function].names;
    int next = call->function == FUNCTION_PARTITION ? 2 : 0;
    for (; *form; form++) {
        if (*form >= '0' && *form <= '9') {
            put_expr(out, call->arguments[*form - '0']);
            next = GREATER(next, *form - '0' + 1);
        } else if (*form == '*') {
            put_arguments(out, call, next, between);
        } else if (*form == 'N') {
            put_bytes(out, names, strcspn(names, " "));
        } else if (*form == 'T') {
            put_type(out, call->type);
        } else if (*form == 'P') {
            put_string(out, date_part_name(call->option));
        } else if (*form == 'O') {
            PUT(out, "%d", call->option);
        } else if (*form != ',' || form[1] != '*' || next < call->argument_count) {
            put_bytes(out, form, 1);
        }
    }
}

static void put_case(struct sentence *out, const struct expr *call) {
    put(out, "case");
    for (int i = 0; i < call->argument_count; i++) {
        put(out, i + 1 == call->argument_count ? " else " : i % 2 ? " then " : " when ");
        put_expr(out, call->arguments[i]);
    }
    put(out, " end");
}

static const char *ticks_form(const struct expr *call) {
    if (call->type->kind == TYPE_INT64)
        return call->arguments[0]->type->scale == 9 ? "epoch_ns(0)" : "epoch_us(0)";
    if (call->type->kind != TYPE_TIMESTAMP || call->type->note) return NULL;
    return call->type->scale == 9 ? "make_timestamp_ns(0)" : "make_timestamp(0)";
}

// The form of a call that depends on more than its function, or NULL.
static const char *special_form(struct arena *arena, const struct expr *call) {
    if (call->function == FUNCTION_LIST_SORT)
        return arena_print(arena, "list_sort(0, '%s', 'nulls %s')",
                           call->option & 1 ? "desc" : "asc", call->option & 2 ? "first" : "last");
    if (call->function == FUNCTION_LIST && !call->argument_count) return "cast([] as T)";
    if (call->function == FUNCTION_TICKS) return ticks_form(call);
    return function_rows[call->function].types && !call->option ? "N(*)" : NULL;
}

static void put_call(struct sentence *out, const struct expr *call) {
    struct planner *planner = out->writer->planner;
    const char *form = special_form(planner->arena, call) ?: forms[call->function].form;
    if (call->function == FUNCTION_CASE) return put_case(out, call);
    if (call->function == FUNCTION_FIELD) {
        put_form(out, call, "(0).", NULL);
        return put(
            out, write_quoted(planner->arena, call->arguments[0]->type->fields[call->option].name));
    }
    const char *names = function_rows[call->function].names;
    if (!form)
        planner_fail(planner, STATUS_CANNOT_SPLIT, "\"%.*s\" cannot run on a cluster.",
                     (int)strcspn(names, " "), names);
    put_form(out, call, form, forms[call->function].between ?: ", ");
}

static void put_expr(struct sentence *out, const struct expr *expr) {
    planner_poll(out->writer->planner);
    switch (expr->kind) {
    case EXPR_LITERAL: put_literal(out, expr); break;
    case EXPR_COLUMN: put(out, writer_column(out->writer, expr->column)); break;
    case EXPR_CALL: put_call(out, expr); break;
    case EXPR_LAMBDA:
        PUT(out, "(c%d, c%d) -> ", expr->column, expr->column + 1);
        put_expr(out, expr->arguments[0]);
    }
}

const char *write_expr(struct plan_writer *writer, const struct expr *expr) {
    struct sentence out = {.writer = writer};
    put_expr(&out, expr);
    return finish(&out);
}

static void put_orders(struct sentence *out, const char *lead, const struct sort_order *orders,
                       int count, bool has_directions) {
    for (int i = 0; i < count; i++) {
        put(out, i ? ", " : lead);
        put_expr(out, orders[i].expr);
        if (has_directions && orders[i].descending) put(out, " desc");
        if (has_directions && orders[i].nulls_first) put(out, " nulls first");
    }
}

const char *write_order(struct plan_writer *writer, struct sort_order order) {
    struct sentence out = {.writer = writer};
    put_orders(&out, "", &order, 1, true);
    return finish(&out);
}

static void put_frame(struct sentence *out, const struct frame *frame) {
    static const char *const units[] = {"range", "rows", "groups"};
    static const char *const edges[] = {"unbounded preceding", " preceding", "current row",
                                        " following", "unbounded following"};
    static const char *const exclusions[] = {"", " exclude current row", " exclude group",
                                             " exclude ties"};
    PUT(out, " %s between ", units[frame->unit]);
    const struct frame_bound bounds[] = {frame->start, frame->end};
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        if (bounds[i].offset) {
            put(out, frame->unit == FRAME_RANGE ? "_edge(" : "(");
            put_expr(out, bounds[i].offset);
            put(out, ")");
        }
        put(out, edges[bounds[i].edge]);
        put(out, i ? exclusions[frame->exclusion] : " and ");
    }
}

static void put_operands(struct sentence *out, const struct aggregate *call) {
    const struct expr *operands[] = {call->argument, call->second, call->third};
    if (call->distinct) put(out, "distinct ");
    if (!call->argument && call->function == AGGREGATE_COUNT) put(out, "*");
    for (size_t i = 0; i < COUNT_OF(operands) && operands[i]; i++) {
        if (i) put(out, ", ");
        put_expr(out, operands[i]);
        if (i == 1 && call->power) PUT(out, ", %d", call->power);
    }
}

const char *write_aggregate(struct plan_writer *writer, const struct step *step,
                            const struct aggregate *aggregate) {
    struct sentence out = {.writer = writer};
    const struct aggregate_traits *traits = aggregate_traits(aggregate->function);
    // Only a median takes values that are not numbers.
    bool is_median = aggregate->function == AGGREGATE_QUANTILE && aggregate->fraction == 0.5;
    PUT(&out, "%s(", is_median ? "median" : traits->name);
    put_operands(&out, aggregate);
    if (!is_median && (aggregate->function == AGGREGATE_QUANTILE ||
                       aggregate->function == AGGREGATE_QUANTILE_DISC))
        PUT(&out, ", %.17e", aggregate->fraction);
    put_orders(&out, " order by ", aggregate->orders, aggregate->order_count, true);
    if (aggregate->filter) {
        put(&out, ") filter (where ");
        put_expr(&out, aggregate->filter);
    }
    put(&out, ")");
    if (step->kind != STEP_WINDOW) return finish(&out);
    put(&out, " over (");
    put_orders(&out, "partition by ", step->orders, step->partition_count, false);
    put_orders(&out, " order by ", step->orders + step->partition_count,
               step->order_count - step->partition_count, true);
    if (!traits->ignores_frame) put_frame(&out, &aggregate->frame);
    put(&out, ")");
    return finish(&out);
}
