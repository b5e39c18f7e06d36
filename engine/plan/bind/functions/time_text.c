// strftime and strptime, whose formats are checked here.
#include "engine/plan/bind/bind.h"

static const char *spelt_out(char specifier) {
    return specifier == 'c'                       ? "%Y-%m-%d %H:%M:%S"
           : specifier == 'x'                     ? "%Y-%m-%d"
           : specifier == 'X' || specifier == 'T' ? "%H:%M:%S"
                                                  : NULL;
}

static bool has_specifier(const char *format, char specifier) {
    for (const char *at = format; (at = strchr(at, '%')); at += 2)
        if (at[1] == specifier) return true;
    return false;
}

// NULL if it is null.
static const char *checked_format(const struct call *call, const struct expr *written) {
    struct planner *planner = call->planner;
    written = coerce_argument(planner, written, TYPE_STRING, call->name);
    if (written->kind != EXPR_LITERAL)
        planner_fail(planner, STATUS_INVALID_EXPRESSION,
                     "The format of \"%s\" must be a literal or a parameter.", call->name);
    expr_settle(written);
    if (written->literal.is_null) return NULL;
    char *format = ARENA_NEW(planner->arena, char, 9 * written->literal.text.length + 1),
         *end = format;
    for (const char *at = (const char *)written->literal.text.data; *at;) {
        int size_bytes = *at != '%' ? 1 : at[1] == '-' ? 3 : 2;
        char specifier = at[size_bytes - 1];
        if (size_bytes > 1 &&
            (!specifier ||
             !strchr(size_bytes == 3 ? "dmyHIMSj" : "aAwudbhBmyYGHIpMSfgnzZjUVWcxXT%", specifier)))
            planner_fail(
                planner, STATUS_INVALID_EXPRESSION,
                "\"%.*s\" is not a specifier of a format, as %%Y, %%m, %%d, %%H, %%M and %%S "
                "are. Write %%%% for a percent sign.",
                (int)utf8_valid_bytes(at, strnlen(at, (size_t)size_bytes)), at);
        const char *several = size_bytes == 2 ? spelt_out(specifier) : NULL;
        end = several ? stpcpy(end, several) : mempcpy(end, at, (size_t)size_bytes);
        at += size_bytes;
    }
    return format;
}

static bool shows_time(const char *format) {
    for (const char *at = format; (at = strchr(at, '%')); at += 2)
        if (strchr("HIpMSfgnzZ", at[at[1] == '-' ? 2 : 1])) return true;
    return false;
}

// The format may come first.
static const struct expr *written_as(const struct call *call) {
    struct planner *planner = call->planner;
    int first = type_is_dated(call->arguments[1]->type);
    const struct expr *moment = bind_moment(planner, call->arguments[first]);
    if (!type_is_dated(moment->type)) moment = call_argument(call, first, TYPE_TIMESTAMP);
    const char *format = checked_format(call, call->arguments[!first]);
    if (!format) return term_null(planner, type_of(TYPE_STRING));
    // A grouping can then gather each day's rows before it writes anything.
    if (!shows_time(format)) moment = coerce_to(planner, moment, TYPE_DATE);
    return TERM_CALL(planner, FUNCTION_STRFTIME, type_of(TYPE_STRING), moment,
                     term_string(planner, format));
}

// Whether it names a day in two ways, or mixes ISO's weeks with other weeks or years.
static bool is_ambiguous(const char *format) {
    int ways = 0;
    for (const char *specifier = "UVWj"; *specifier; specifier++)
        ways += has_specifier(format, *specifier);
    bool has_plain_year = has_specifier(format, 'Y') || has_specifier(format, 'y');
    bool has_iso_week = has_specifier(format, 'V');
    return ways > 1 || (has_iso_week && has_plain_year) ||
           (has_specifier(format, 'G') && (has_plain_year || ways > has_iso_week));
}

static const struct expr *read_by(const struct call *call, const struct expr *text,
                                  const char *format) {
    struct planner *planner = call->planner;
    if (!format) return term_null(planner, type_of(TYPE_TIMESTAMP));
    if (is_ambiguous(format))
        planner_fail(
            planner, STATUS_INVALID_EXPRESSION,
            "The format '%.200s' names a date in two ways. Use %%G with %%V, or %%Y with one of "
            "%%U, %%W and %%j.",
            format);
    if (has_specifier(format, 'Z'))
        planner_fail(
            planner, STATUS_INVALID_EXPRESSION,
            "%%Z is not supported in \"%s\". Read the local time without the zone's name, and "
            "give both to timezone(name, t).",
            call->name);
    const struct type *type = has_specifier(format, 'z')
                                  ? coerce_zoned(planner, NULL)
                                  : type_temporal(planner->arena, TYPE_TIMESTAMP,
                                                  has_specifier(format, 'n') ? 9 : 6, NULL);
    return TERM_CALL(planner, FUNCTION_STRPTIME, type, text, term_string(planner, format));
}

// Of a list of formats, the first that fits is taken. `option` says whether one must.
static const struct expr *read_as(const struct call *call) {
    const struct expr *text = call_argument(call, 0, TYPE_STRING), *formats = call->arguments[1];
    bool is_list = term_is_constant_list(formats);
    const struct expr *moment = NULL;
    const char *format = NULL;
    for (int i = is_list ? formats->argument_count - 1 : 0; i >= 0; i--) {
        format = checked_format(call, is_list ? formats->arguments[i] : formats);
        const struct expr *read = read_by(call, text, format);
        moment = moment ? EXPAND(call, "a, b", "coalesce(a, b)", read, moment) : read;
    }
    if (!call->signature->option || !format) return moment;
    return bind_required(
        call->planner, moment, EXPAND(call, "s, t", "s is null or t is not null", text, moment),
        text,
        arena_print(call->planner->arena,
                    "The string '{}' does not fit the format '%.200s'. Use try_strptime to get "
                    "null for such rows.",
                    format));
}

const struct signature time_text_signatures[] = {
    {"strftime", written_as, 2, .most = 2},
    {"strptime", read_as, 2, 2, .option = true},
    {"try_strptime", read_as, 2, 2, .option = false},
    {0},
};
