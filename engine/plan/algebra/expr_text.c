// Writes an expression back as text.
#include "engine/plan/plan.h"

#include "engine/base/text.h"
#include "engine/column/infinity.h"
#include "kernels/text/text_format.h"

// Shared parts are written each time they are used, so a text could be far longer than its graph.
enum { MOST_TEXT_BYTES = 2000, MOST_STRING_BYTES = 200 };

// Those with a precedence stand between their arguments.
static const int precedences[FUNCTION_COUNT] = {
    [FUNCTION_OR] = 1,          [FUNCTION_AND] = 2,           [FUNCTION_NOT] = 3,
    [FUNCTION_IS_NULL] = 4,     [FUNCTION_NOT_DISTINCT] = 4,  [FUNCTION_EQUAL] = 4,
    [FUNCTION_NOT_EQUAL] = 4,   [FUNCTION_LESS] = 4,          [FUNCTION_LESS_EQUAL] = 4,
    [FUNCTION_GREATER] = 4,     [FUNCTION_GREATER_EQUAL] = 4, [FUNCTION_IN] = 4,
    [FUNCTION_LIKE] = 4,        [FUNCTION_ILIKE] = 4,         [FUNCTION_CONCAT] = 5,
    [FUNCTION_BIT_AND] = 5,     [FUNCTION_BIT_OR] = 5,        [FUNCTION_SHIFT_LEFT] = 5,
    [FUNCTION_SHIFT_RIGHT] = 5, [FUNCTION_ADD] = 6,           [FUNCTION_SUBTRACT] = 6,
    [FUNCTION_MULTIPLY] = 7,    [FUNCTION_DIVIDE] = 7,        [FUNCTION_INTEGER_DIVIDE] = 7,
    [FUNCTION_MODULO] = 7,      [FUNCTION_NEGATE] = 8,
};

struct expr_printer {
    struct arena *arena;
    const struct plan *plan;
    struct text text;
};

static void write_expr(struct expr_printer *writer, const struct expr *expr, int least_precedence);

static void write_string(struct text *text, str string) {
    size_t shown = utf8_valid_bytes((const char *)string.data,
                                    (size_t)LESSER(string.length, MOST_STRING_BYTES));
    text_print(text, "'");
    for (size_t i = 0; i < shown; i++) {
        u8 byte = string.data[i];
        if (byte < ' ' || byte == 0x7F)
            text_print(text, "\\x%02X", byte);
        else
            text_print(text, byte == '\'' ? "'%c" : "%c", byte);
    }
    text_print(text, (i64)shown < string.length ? "...'" : "'");
}

static void write_literal(struct text *text, const struct type *type,
                          const struct literal *literal) {
    char digits[FORMAT_BYTES];
    i64 ticks = (i64)literal->integer;
    if (literal->is_null || type->kind == TYPE_BOOL)
        text_print(text, literal->is_null ? "null" : ticks ? "true" : "false");
    else if (type_storage(type) == STORAGE_STRING)
        write_string(text, literal->text);
    else if (infinity_name(type, ticks))
        text_print(text, "'%s'", infinity_name(type, ticks));
    else if (type->kind == TYPE_DATE)
        text_print(text, "date '%.*s'", format_date(digits, ticks), digits);
    else if (type->kind == TYPE_TIME)
        text_print(text, "time '%.*s'", format_time(digits, ticks, type->scale), digits);
    else if (type->kind == TYPE_TIMESTAMP)
        text_print(text, "timestamp '%.*s'", format_timestamp(digits, ticks, type->scale, ' '),
                   digits);
    else if (type_is_float(type))
        text_print(text, "%.*s", format_f64(digits, literal->real), digits);
    else
        text_print(text, "%.*s",
                   format_decimal(digits, literal->integer, type_is_exact(type) ? type->scale : 0),
                   digits);
}

// `fields`, if given, label the arguments.
static void write_arguments(struct expr_printer *writer, const struct expr *call, int first,
                            const struct field *fields) {
    for (int i = first; i < call->argument_count && writer->text.size_bytes <= MOST_TEXT_BYTES;
         i++) {
        if (i > first) text_print(&writer->text, ", ");
        if (fields) text_print(&writer->text, "%s := ", fields[i].name);
        write_expr(writer, call->arguments[i], 0);
    }
}

static void write_operator(struct expr_printer *writer, const struct expr *call) {
    int precedence = precedences[call->function];
    bool is_match = call->function == FUNCTION_LIKE || call->function == FUNCTION_ILIKE;
    struct text *text = &writer->text;
    if (call->function == FUNCTION_NOT) text_print(text, "not ");
    if (call->function == FUNCTION_NEGATE) text_print(text, "-");
    bool chains = precedence > precedences[FUNCTION_EQUAL] && call->argument_count > 1;
    write_expr(writer, call->arguments[0], precedence + !chains);
    if (call->function == FUNCTION_IS_NULL) text_print(text, " is null");
    if (call->function == FUNCTION_IN) {
        text_print(text, " in (");
        write_arguments(writer, call, 1, NULL);
        text_print(text, ")");
        return;
    }
    for (int i = 1; i < call->argument_count && text->size_bytes <= MOST_TEXT_BYTES; i++) {
        text_print(text, " %s ",
                   i == 2 && is_match ? "escape" : function_rows[call->function].names);
        write_expr(writer, call->arguments[i], precedence + 1);
    }
}

static void write_case(struct expr_printer *writer, const struct expr *call) {
    text_print(&writer->text, "case");
    for (int i = 0; i < call->argument_count && writer->text.size_bytes <= MOST_TEXT_BYTES; i++) {
        text_print(&writer->text, i + 1 == call->argument_count ? " else "
                                  : i % 2                       ? " then "
                                                                : " when ");
        write_expr(writer, call->arguments[i], 0);
    }
    text_print(&writer->text, " end");
}

static void write_function(struct expr_printer *writer, const struct expr *call) {
    struct text *text = &writer->text;
    enum function function = call->function;
    const char *names = function_rows[function].names;
    text_print(text, "%.*s(", (int)strcspn(names, " "), names);
    if (function == FUNCTION_DATE_PART || function == FUNCTION_DATE_TRUNC ||
        function == FUNCTION_DATE_DIFF)
        text_print(text, "'%.*s', ", (int)date_part_name(call->option).length,
                   date_part_name(call->option).data);
    const struct type *labelled =
        function == FUNCTION_ZIP ? call->type->fields[0].type : call->type;
    write_arguments(writer, call, 0,
                    function == FUNCTION_ZIP || function == FUNCTION_STRUCT ? labelled->fields
                                                                            : NULL);
    if (function == FUNCTION_CAST || function == FUNCTION_TRY_CAST)
        text_print(text, " as %s", type_name(writer->arena, call->type));
    if (function == FUNCTION_COMBINATIONS) text_print(text, ", %d", call->option);
    if (function == FUNCTION_LIST_SORT && call->option)
        text_print(text, ", '%s', 'nulls %s'", call->option & 1 ? "desc" : "asc",
                   call->option & 2 ? "first" : "last");
    text_print(text, ")");
}

static void write_expr(struct expr_printer *writer, const struct expr *expr, int least_precedence) {
    struct text *text = &writer->text;
    const struct field *column = writer->plan->columns + expr->column;
    int precedence = precedences[expr->function];
    if (text->size_bytes > MOST_TEXT_BYTES) return;
    if (expr->kind == EXPR_LITERAL) {
        write_literal(text, expr->type, &expr->literal);
    } else if (expr->kind == EXPR_COLUMN) {
        text_print(text, "%.200s", column->name);
    } else if (expr->kind == EXPR_LAMBDA) {
        text_print(text, column[1].name[0] ? "(%s, %s) -> " : "%s%s -> ", column[0].name,
                   column[1].name);
        write_expr(writer, expr->arguments[0], 0);
    } else if (expr->function == FUNCTION_FIELD) {
        write_expr(writer, expr->arguments[0], precedences[FUNCTION_NEGATE] + 1);
        text_print(text, ".%s", expr->arguments[0]->type->fields[expr->option].name);
    } else if (precedence) {
        if (precedence < least_precedence) text_print(text, "(");
        write_operator(writer, expr);
        if (precedence < least_precedence) text_print(text, ")");
    } else {
        (expr->function == FUNCTION_CASE ? write_case : write_function)(writer, expr);
    }
}

const char *expr_text(struct arena *arena, const struct plan *plan, const struct expr *expr) {
    struct expr_printer writer = {arena, plan, {0}};
    write_expr(&writer, expr, 0);
    char *text = arena_print(arena, "%.*s%s", MOST_TEXT_BYTES, writer.text.data,
                             writer.text.size_bytes > MOST_TEXT_BYTES ? "..." : "");
    text_release(&writer.text);
    utf8_repair(text);
    return text;
}
