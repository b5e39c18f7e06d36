// Functions of dates, times and timestamps.
#include "engine/plan/bind/bind.h"
#include "engine/plan/bind/names.h"

#include "engine/column/zone.h"
#include "kernels/time/interval_text.h"

enum { MICROSECOND_SCALE = 6 };

const struct expr *bind_moment(struct planner *planner, const struct expr *value) {
    if (value->type->kind == TYPE_NULL || is_string_literal(value))
        return coerce_to(planner, value, TYPE_TIMESTAMP);
    if (type_is_dated(value->type) || value->type->kind == TYPE_TIME) return value;
    planner_fail(planner, STATUS_TYPE_MISMATCH,
                 "A date, time or timestamp is needed here, but %.200s is of type %s. Cast a "
                 "string, or give seconds since 1970 to to_timestamp.",
                 expr_text(planner->arena, planner->plan, value),
                 coerce_name(planner, value->type));
}

const struct expr *bind_microseconds(struct planner *planner, const struct expr *moment) {
    moment = bind_moment(planner, moment);
    enum type_kind kind = moment->type->kind == TYPE_TIME ? TYPE_TIME : TYPE_TIMESTAMP;
    if (!moment->type->note) return coerce_to(planner, moment, kind);
    return coerce_cast(planner, moment,
                       type_temporal(planner->arena, kind, MICROSECOND_SCALE, moment->type->note),
                       false);
}

// A time of day has only the parts from hours down.
static const struct expr *having_part(const struct call *call, const struct expr *moment,
                                      int part) {
    moment = bind_moment(call->planner, moment);
    if (moment->type->kind == TYPE_TIME && part != PART_EPOCH &&
        (part < PART_HOUR || part > PART_MICROSECOND))
        planner_fail(call->planner, STATUS_TYPE_MISMATCH,
                     "\"%s\" needs a date or a timestamp here, not a time of day.", call->name);
    return moment;
}

typedef const struct expr *part_binder(const struct call *call, int part);

// With a column of parts' names, each row chooses among those that the arguments have.
static const struct expr *by_computed_part(const struct call *call, part_binder *bind) {
    struct planner *planner = call->planner;
    const struct expr *name = call_argument(call, 0, TYPE_STRING), *value = call->arguments[1];
    const struct expr *number = EXPAND(call, "name", "_part_named(name)", name);
    const struct expr *result = EXPAND(
        call, "name", "error('\"' || name || '\" is not a part of this kind of value.')", name);
    for (int part = PART_EPOCH; part >= 0; part--) {
        bool is_lacking = value->type->kind == TYPE_TIME ? part < PART_HOUR : part == PART_WEEK;
        is_lacking |= part > PART_MICROSECOND && part != PART_EPOCH;
        if (is_lacking && !type_is_dated(value->type)) continue;
        result = EXPAND(call, "n, part, a, b", "if(n = part, a, b)", number,
                        term_integer(planner, TYPE_INT32, part), bind(call, part), result);
    }
    return result;
}

// Other dialects write the part as a bare word.
static void bind_part_name(const struct call *call) {
    const struct syntax *word = call->syntax->arguments[0];
    if (word->kind == SYNTAX_NAME && !bind_knows_name(call->binder, word)) {
        bool is_part =
            op_date_part_named(str_of((const u8 *)word->name, (i64)strlen(word->name))) >= 0;
        call->planner->position = word->position;
        planner_fail(call->planner, STATUS_UNKNOWN_COLUMN,
                     "There is no column \"%.200s\". Write the part of a date in single quotes, as "
                     "in %s('%s', ...).",
                     word->name, call->name, is_part ? word->name : "day");
    }
    call->arguments[0] = call_bind(call, 0);
}

// By the part that the first argument names.
static const struct expr *by_part(const struct call *call, part_binder *bind) {
    struct planner *planner = call->planner;
    if (!call->arguments[0]) bind_part_name(call);
    if (call->arguments[0]->kind != EXPR_LITERAL) return by_computed_part(call, bind);
    const struct literal *name = call_literal(call, 0, TYPE_STRING);
    if (!name) return term_null(planner, bind(call, PART_HOUR)->type);
    int part = op_date_part_named(name->text);
    if (part >= 0) return bind(call, part);
    struct suggestion suggestion = {.word = (const char *)name->text.data};
    for (int i = 0; i <= PART_EPOCH; i++)
        suggestion_offer(&suggestion,
                         arena_print(planner->arena, "%.*s", (int)date_part_name(i).length,
                                     date_part_name(i).data));
    planner->position = call->syntax->arguments[0]->position;
    planner_fail(planner, STATUS_INVALID_EXPRESSION,
                 "\"%.200s\" is not a part of a date, as year, month, day and hour are.%s",
                 suggestion.word, planner_hint(planner, &suggestion));
}

// The unit of time that a part is counted in.
static int unit_of(int part) {
    if (part == PART_DAY_OF_WEEK || part == PART_ISO_DAY_OF_WEEK || part == PART_DAY_OF_YEAR)
        return PART_DAY;
    return part == PART_EPOCH ? PART_SECOND : part;
}

static const struct expr *part_of(const struct call *call, int part) {
    const struct expr *value = call->arguments[call->count - 1];
    if (value->type->kind == TYPE_INTERVAL || value->type->kind == TYPE_DURATION)
        return bind_interval_part(call, value, part);
    const struct expr *moment = having_part(call, value, part);
    if (part == PART_EPOCH)
        return TERM_CALL(call->planner, FUNCTION_EPOCH, type_of(TYPE_FLOAT64), moment);
    return term_call(call->planner, FUNCTION_DATE_PART, part, type_of(TYPE_INT64), 1, &moment);
}

// A struct with a field for each name in the list.
static const struct expr *several_parts(const struct call *call) {
    const struct expr *names = call->arguments[0];
    int count = names->argument_count;
    struct field *fields = bind_named_fields(call, names);
    const struct expr **parts = ARENA_NEW(call->planner->arena, const struct expr *, count);
    for (int i = 0; i < count; i++)
        parts[i] =
            EXPAND(call, "name, t", "date_part(name, t)", names->arguments[i], call->arguments[1]);
    return bind_unless_null(call->planner, call->arguments[1],
                            bind_struct_of(call->planner, fields, parts, count));
}

static const struct expr *date_part(const struct call *call) {
    static const char *const macro_parts[] = {"era",      "yearweek",      "julian",
                                              "timezone", "timezone_hour", "timezone_minute"};
    if (call->count == 1) return part_of(call, call->signature->option);
    bind_part_name(call);
    const struct expr *name = call->arguments[0];
    if (term_is_constant_list(name)) return several_parts(call);
    for (size_t i = 0; i < COUNT_OF(macro_parts) && is_string_literal(name); i++)
        if (is_word(call_literal(call, 0, TYPE_STRING)->text, macro_parts[i]))
            return EXPAND(call, "t", arena_print(call->planner->arena, "%s(t)", macro_parts[i]),
                          call->arguments[1]);
    return by_part(call, part_of);
}

static const struct expr *truncated_interval(const struct call *call, int unit) {
    static const char *const formulas[INTERVAL_FIELDS] = {
        "_interval(_months(i) // n * n, 0, 0)", "_interval(_months(i), _days(i) // n * n, 0)",
        "_interval(_months(i), _days(i), _microseconds(i) // n * n)"};
    if (unit == PART_ISO_YEAR) unit = PART_YEAR;
    return EXPAND(call, "i, n", formulas[unit_field(unit)], call->arguments[1],
                  term_integer(call->planner, TYPE_INT64, unit_sizes[unit]));
}

static const struct expr *truncated(const struct call *call, int part) {
    if (call->arguments[1]->type->kind == TYPE_INTERVAL)
        return truncated_interval(call, unit_of(part));
    const struct expr *moment = having_part(call, call->arguments[1], PART_DAY);
    const struct expr *widened = bind_microseconds(call->planner, moment);
    return term_call(call->planner, FUNCTION_DATE_TRUNC, unit_of(part), widened->type, 1,
                     moment->type->kind == TYPE_DATE ? &moment : &widened);
}

static const struct expr *date_trunc(const struct call *call) { return by_part(call, truncated); }

static void take_ends(const struct call *call, int unit, const struct expr *ends[2]) {
    memcpy(ends, call->arguments + 1, 2 * sizeof *ends);
    coerce_together(call->planner, ends, 2, call->name);
    for (int i = 0; i < 2; i++) {
        ends[i] = having_part(call, ends[i], unit);
        if (ends[i]->type->kind != TYPE_DATE) ends[i] = bind_microseconds(call->planner, ends[i]);
    }
}

static const struct expr *boundaries_between(const struct call *call, int part) {
    const struct expr *ends[2];
    take_ends(call, unit_of(part), ends);
    return term_call(call->planner, FUNCTION_DATE_DIFF, unit_of(part), type_of(TYPE_INT64), 2,
                     ends);
}

static const struct expr *date_diff(const struct call *call) {
    return by_part(call, boundaries_between);
}

static const struct expr *whole_units_between(const struct call *call, int part) {
    int unit = part == PART_ISO_YEAR ? PART_YEAR : unit_of(part);
    const struct expr *ends[2];
    take_ends(call, unit, ends);
    const char *formula = unit_field(unit) == INTERVAL_MONTHS
                              ? "if(a <= b, _whole_months(a, b), -_whole_months(b, a)) // n"
                          : unit_field(unit) == INTERVAL_MICROSECONDS ? "date_diff('us', a, b) // n"
                          : zone_matters(ends[0]->type)
                              ? "if(a <= b, _whole_days(a, b), -_whole_days(b, a)) // n"
                              : "date_diff('us', a, b) // 86400000000 // n";
    return EXPAND(call, "a, b, n", formula, ends[0], ends[1],
                  term_integer(call->planner, TYPE_INT64, unit_sizes[unit]));
}

static const struct expr *date_sub(const struct call *call) {
    return by_part(call, whole_units_between);
}

// The third argument is an origin, an interval by which the buckets are moved, or a zone's name.
static const struct expr *time_bucket(const struct call *call) {
    struct planner *planner = call->planner;
    struct interval width = bind_interval_fields(planner, call->arguments[0]), offset = {0};
    const struct expr *moments[2] = {call->arguments[1],
                                     call->count == 3 ? call->arguments[2] : NULL};
    const struct zone *zone =
        moments[1] && is_string_literal(moments[1])
            ? zone_find((const char *)call_literal(call, 2, TYPE_STRING)->text.data)
            : NULL;
    if (zone) {
        moments[0] = EXPAND(call, "t", "t::timestamptz", moments[0]);
        return coerce_cast(
            planner,
            EXPAND(call, "width, t", "time_bucket(width, t)", call->arguments[0],
                   coerce_cast(planner, moments[0], coerce_zoned(planner, zone->name), false)),
            moments[0]->type, false);
    }
    if (moments[1] && moments[1]->type->kind == TYPE_INTERVAL) {
        offset = bind_interval_fields(planner, moments[1]);
        moments[1] = NULL;
    }
    int count = moments[1] ? 2 : 1;
    bool is_date = coerce_together(planner, moments, count, call->name)->kind == TYPE_DATE;
    for (int i = 0; i < count && !is_date; i++)
        moments[i] = bind_microseconds(planner, having_part(call, moments[i], PART_DAY));
    if (offset.days) moments[0] = bind_shifted(planner, moments[0], offset, true);

    const struct expr *arguments[] = {moments[0], width.months, width.days, width.microseconds,
                                      moments[1]};
    const struct expr *bucket =
        term_call(planner, FUNCTION_TIME_BUCKET, 0, moments[0]->type, 3 + count, arguments);
    if (offset.days) bucket = bind_shifted(planner, bucket, offset, false);
    if (moments[1] && (!moments[1]->is_constant || planner->plan->has_infinite_literal))
        bucket = EXPAND(call, "bucket, origin", "if(isfinite(origin), bucket, null)", bucket,
                        moments[1]);
    return is_date ? coerce_to(planner, bucket, TYPE_DATE) : bucket;
}

static const struct expr *to_timestamp(const struct call *call) {
    return TERM_CALL(call->planner, FUNCTION_TO_TIMESTAMP, coerce_zoned(call->planner, NULL),
                     call_argument(call, 0, TYPE_FLOAT64));
}

// From a timestamp to a count of units since 1970, or the other way. `option` is the units' scale.
static const struct expr *epoch_count(const struct call *call) {
    struct planner *planner = call->planner;
    const struct expr *value = call->arguments[0];
    int scale = call->signature->option;
    const struct expr *per_second = term_integer(planner, TYPE_INT64, ticks_per_second(scale));
    if (type_is_exact(value->type) && scale < 9)
        return EXPAND(call, "n, per", "timestamp 'epoch' + to_microseconds(n * (1000000 // per))",
                      call_argument(call, 0, TYPE_INT64), per_second);
    if (value->type->kind == TYPE_INTERVAL)
        return EXPAND(call, "i, per",
                      "(_months(i) * 30 + _days(i)) * 86400 * per + (_microseconds(i)::hugeint * "
                      "per // 1000000)::int64",
                      value, per_second);
    value = bind_moment(planner, value);
    if (value->type->scale != 9 || scale != 9) value = bind_microseconds(planner, value);
    const struct expr *ticks = TERM_CALL(planner, FUNCTION_TICKS, type_of(TYPE_INT64), value);
    if (value->type->scale == scale) return ticks;
    return EXPAND(call, "n", scale == 9 ? "n * 1000" : "n // 1000", ticks);
}

static const struct expr *nanosecond(const struct call *call) {
    const struct expr *value = call->arguments[0];
    return EXPAND(call, "t",
                  value->type->scale == 9
                      ? "(epoch_ns(t) % 60000000000 + 60000000000) % 60000000000"
                      : "microsecond(t) * 1000",
                  value);
}

static const struct expr *of_nanoseconds(const struct call *call) {
    return TERM_CALL(call->planner, FUNCTION_TICKS,
                     type_temporal(call->planner->arena, TYPE_TIMESTAMP, 9, NULL),
                     call_argument(call, 0, TYPE_INT64));
}

// As a plan that is written back has it: the second argument has the result's type.
static const struct expr *ticks_as(const struct call *call) {
    const struct type *type = call->arguments[1]->type;
    const struct expr *value = type->kind == TYPE_TIMESTAMP
                                   ? call_argument(call, 0, TYPE_INT64)
                                   : bind_moment(call->planner, call->arguments[0]);
    return TERM_CALL(call->planner, FUNCTION_TICKS,
                     type->kind == TYPE_TIMESTAMP ? type : type_of(TYPE_INT64), value);
}

static const struct expr *now(const struct call *call) { return literal_now(call->planner); }

// A local time in the zone becomes an instant, and an instant becomes the local time there.
static const struct expr *at_time_zone(const struct call *call) {
    struct planner *planner = call->planner;
    if (call->count == 1)
        return EXPAND(call, "t", "(epoch_us(t::timestamp) - epoch_us(t)) // 1000000",
                      bind_microseconds(planner, having_part(call, call->arguments[0], PART_DAY)));
    const struct expr *name = call_argument(call, 0, TYPE_STRING), *moment = call->arguments[1];
    if (is_string_literal(moment))
        moment = coerce_cast(planner, moment, coerce_zoned(planner, NULL), false);
    moment = bind_microseconds(planner, having_part(call, moment, PART_DAY));
    const struct type *type =
        moment->type->note ? type_of(TYPE_TIMESTAMP) : coerce_zoned(planner, NULL);
    if (!is_string_literal(name))
        return EXPAND(
            call, "t, same, moved", "if(isinf(t), same, moved)", moment,
            coerce_cast(planner, moment, type, false),
            TERM_CALL(planner, FUNCTION_TICKS, type,
                      EXPAND(call, "name, t, is_local",
                             "_zone_shifted(_zone(name), epoch_us(t), is_local)", name, moment,
                             term_integer(planner, TYPE_BOOL, !moment->type->note))));
    const struct type *there =
        coerce_zoned(planner, (const char *)call_literal(call, 0, TYPE_STRING)->text.data);
    return coerce_cast(planner, coerce_cast(planner, moment, there, false), type, false);
}

static const struct expr *make_date(const struct call *call) {
    const struct expr *value = call->arguments[0];
    if (call->count == 3) return bind_typed(call, FUNCTION_MAKE_DATE);
    if (call->count == 2)
        planner_fail(call->planner, STATUS_INVALID_EXPRESSION,
                     "\"make_date\" takes a year, a month and a day.");
    if (value->type->kind == TYPE_STRUCT)
        return EXPAND(call, "s", "make_date(s.year, s.month, s.day)", value);
    return EXPAND(call, "days", "date 'epoch' + days", call_argument(call, 0, TYPE_INT64));
}

static const struct expr *to_date(const struct call *call) {
    return coerce_to(call->planner, call->arguments[0], TYPE_DATE);
}

#define PART(name, part)                                                                           \
    { name, date_part, 1, 1, 0, part, 0 }

const struct signature time_signatures[] = {
    {"extract", date_part, 2, .most = 2, .unbound = 1},
    {"date_part", date_part, 2, .most = 2, .unbound = 1},
    {"datepart", date_part, 2, .most = 2, .unbound = 1},
    PART("millennium", PART_MILLENNIUM),
    PART("century", PART_CENTURY),
    PART("decade", PART_DECADE),
    PART("year", PART_YEAR),
    PART("isoyear", PART_ISO_YEAR),
    PART("quarter", PART_QUARTER),
    PART("month", PART_MONTH),
    PART("week", PART_WEEK),
    PART("weekofyear", PART_WEEK),
    PART("day", PART_DAY),
    PART("dayofmonth", PART_DAY),
    PART("dayofweek", PART_DAY_OF_WEEK),
    PART("weekday", PART_DAY_OF_WEEK),
    PART("isodow", PART_ISO_DAY_OF_WEEK),
    PART("dayofyear", PART_DAY_OF_YEAR),
    PART("hour", PART_HOUR),
    PART("minute", PART_MINUTE),
    PART("second", PART_SECOND),
    PART("millisecond", PART_MILLISECOND),
    PART("microsecond", PART_MICROSECOND),
    PART("epoch", PART_EPOCH),
    {"epoch_ms", epoch_count, 1, 1, .option = 3},
    {"epoch_us", epoch_count, 1, 1, .option = 6},
    {"epoch_ns", epoch_count, 1, 1, .option = 9},
    {"nanosecond", nanosecond, 1, .most = 1},
    {"make_timestamp_ns", of_nanoseconds, 1, .most = 1},
    {"_ticks", ticks_as, 2, .most = 2},
    {"now", now, 0, .most = 0},
    {"current_timestamp", now, 0, .most = 0},
    {"get_current_timestamp", now, 0, .most = 0},
    {"transaction_timestamp", now, 0, .most = 0},
    {"timezone", at_time_zone, 1, .most = 2},
    {"date_trunc", date_trunc, 2, .most = 2, .unbound = 1},
    {"datetrunc", date_trunc, 2, .most = 2, .unbound = 1},
    {"date_diff", date_diff, 3, .most = 3, .unbound = 1},
    {"datediff", date_diff, 3, .most = 3, .unbound = 1},
    {"date_sub", date_sub, 3, .most = 3, .unbound = 1},
    {"datesub", date_sub, 3, .most = 3, .unbound = 1},
    {"time_bucket", time_bucket, 2, .most = 3},
    {"to_timestamp", to_timestamp, 1, .most = 1},
    {"make_date", make_date, 1, .most = 3},
    {"date", to_date, 1, .most = 1},
    {0},
};
