#include "engine/lower/join/join_linear.h"

#include "engine/column/zone.h"
#include "engine/plan/algebra/term.h"
#include "kernels/time/interval_text.h"

// Within these, no sum or product overflows, and what underflows is below the least slack.
static const f64 MOST_VALUE = 1e30, MOST_FACTOR = 1e15, LEAST_SLACK = 1e-28;
static const f64 FLOAT64_ROUNDING = 0x1p-44, FLOAT32_ROUNDING = 0x1p-18;
enum { MOST_LINEAR_VISITS = 48 };

struct linear_reader {
    struct lowering *lowering;
    struct columns built, probing;
    struct linear *out;
    int visits_left;
    int sign; // of what an `abs` stands for, since it is at least its argument and the negative
    bool has_abs;
    // A length of time is often split into days and a rest, and then put together again. With
    // x // k as x / k + e, and x % k as -k * e, the two errors cancel.
    const struct expr *dividend;
    f64 divisor, error;
};

static bool read_term(struct linear_reader *reader, const struct expr *expr, f64 factor);

// The value of a number that is written out, or NaN.
static f64 written_number(const struct expr *expr) {
    if (expr_is_call(expr, FUNCTION_CAST) && expr->type->kind == TYPE_FLOAT64)
        expr = expr->arguments[0];
    return expr->kind == EXPR_LITERAL ? term_settled_value(expr) : NAN;
}

static bool read_division(struct linear_reader *reader, const struct expr *call, f64 factor) {
    const struct expr *dividend = call->arguments[0];
    f64 divisor = written_number(call->arguments[1]);
    if (!type_is_exact(call->type) || !(divisor >= 1) ||
        (reader->dividend && (reader->dividend != dividend || reader->divisor != divisor)))
        return false;
    reader->dividend = dividend;
    reader->divisor = divisor;
    bool is_rest = call->function == FUNCTION_MODULO;
    f64 error = is_rest ? -factor * divisor : factor;
    reader->error += error;
    reader->out->slack += fabs(error) * FLOAT32_ROUNDING;
    return is_rest || read_term(reader, dividend, factor / divisor);
}

// It counts boundaries, which the clocks of a zone may move.
static bool read_date_diff(struct linear_reader *reader, const struct expr *call, f64 factor) {
    const struct type *type = call->arguments[0]->type;
    if (call->option < PART_WEEK || !type_is_dated(type)) return false;
    f64 unit_s =
        (f64)unit_sizes[call->option] * (call->option <= PART_DAY ? SECONDS_PER_DAY : 1e-6);
    f64 units = (type->kind == TYPE_DATE ? SECONDS_PER_DAY : 1) / unit_s;
    reader->out->slack += fabs(factor) * (zone_matters(type) ? 3 : 1);
    return read_term(reader, call->arguments[1], factor * units) &&
           read_term(reader, call->arguments[0], -factor * units);
}

static bool read_length(struct linear_reader *reader, const struct expr *interval, f64 factor) {
    const f64 day = (f64)MICROSECONDS_PER_DAY;
    return expr_is_call(interval, FUNCTION_INTERVAL) &&
           read_term(reader, interval->arguments[0], factor * day * DAYS_PER_INTERVAL_MONTH) &&
           read_term(reader, interval->arguments[1], factor * day) &&
           read_term(reader, interval->arguments[2], factor);
}

static bool read_call(struct linear_reader *reader, const struct expr *call, f64 factor) {
    const struct expr *const *x = call->arguments;
    bool is_narrow = call->type->kind == TYPE_FLOAT32;
    if (is_narrow) reader->out->rounding = FLOAT32_ROUNDING;
    switch (call->function) {
    case FUNCTION_ADD: return read_term(reader, x[0], factor) && read_term(reader, x[1], factor);
    case FUNCTION_SUBTRACT:
        return read_term(reader, x[0], factor) && read_term(reader, x[1], -factor);
    case FUNCTION_NEGATE: return read_term(reader, x[0], -factor);
    case FUNCTION_ABS:
        reader->has_abs = true;
        return factor > 0 && read_term(reader, x[0], factor * reader->sign);
    case FUNCTION_MULTIPLY: {
        int own = x[0]->is_constant;
        return !is_narrow && read_term(reader, x[own], factor * written_number(x[!own]));
    }
    case FUNCTION_DIVIDE:
        return !is_narrow && read_term(reader, x[0], factor / written_number(x[1]));
    case FUNCTION_INTEGER_DIVIDE:
    case FUNCTION_MODULO: return read_division(reader, call, factor);
    case FUNCTION_CAST:
        return (type_is_float(call->type)
                    ? type_is_number(x[0]->type)
                    : type_is_exact(x[0]->type) && x[0]->type->scale <= call->type->scale) &&
               read_term(reader, x[0], factor);
    case FUNCTION_CASE:
        return call->argument_count == 3 && x[1]->kind == EXPR_LITERAL && x[1]->literal.is_null &&
               read_term(reader, x[2], factor);
    case FUNCTION_DATE_DIFF: return read_date_diff(reader, call, factor);
    case FUNCTION_INTERVAL_LENGTH: return read_length(reader, x[0], factor);
    default: return false;
    }
}

static bool read_term(struct linear_reader *reader, const struct expr *expr, f64 factor) {
    struct linear *out = reader->out;
    if (--reader->visits_left < 0 || expr->is_volatile ||
        !(fabs(factor) <= MOST_FACTOR && fabs(factor) >= 1 / MOST_FACTOR))
        return false;
    bool is_built = expr_reads_any(reader->lowering, expr, reader->built);
    if (is_built && expr_reads_any(reader->lowering, expr, reader->probing))
        return expr->kind == EXPR_CALL && type_is_number(expr->type) &&
               read_call(reader, expr, factor);
    if (out->count == MOST_LINEAR_TERMS ||
        !(type_is_number(expr->type) || type_is_dated(expr->type)) ||
        expr_escapes_catch(reader->lowering, expr))
        return false;
    struct linear_term *term = &out->terms[out->count++];
    if (is_built) {
        *term = out->terms[0];
        term = out->terms;
    }
    *term = (struct linear_term){expr, factor, is_built};
    return true;
}

int join_linear_read(struct lowering *lowering, const struct step *join, const struct expr *test,
                     struct linear out[2]) {
    bool is_equal = expr_is_call(test, FUNCTION_EQUAL);
    if (!is_equal && !(test->kind == EXPR_CALL && function_is_inequality(test->function))) return 0;
    if (!type_is_number(test->arguments[0]->type)) return 0;
    int lesser = test->function == FUNCTION_GREATER || test->function == FUNCTION_GREATER_EQUAL;
    int count = 0;
    for (int turn = 0; turn < 2; turn++) {
        out[count] = (struct linear){.slack = LEAST_SLACK, .rounding = FLOAT64_ROUNDING};
        struct linear_reader reader = {lowering,
                                       (join->builds_left ? join->input : join->other)->outputs,
                                       (join->builds_left ? join->other : join->input)->outputs,
                                       &out[count],
                                       MOST_LINEAR_VISITS,
                                       .sign = turn ? -1 : 1};
        bool is_read = read_term(&reader, test->arguments[lesser], 1) &&
                       read_term(&reader, test->arguments[!lesser], -1);
        out[count].slack += fabs(reader.error);
        count += is_read && out[count].terms->is_built;
        if (reader.has_abs) continue;
        if (!is_equal) break;
        lesser = !lesser;
    }
    return count;
}

reg join_linear_side(struct ir *ir, const struct linear *linear, bool is_built, const reg *values,
                     reg *is_open) {
    reg sum = ir_zero(ir, CLASS_f64), magnitude = sum, is_tame = 0;
    for (int i = 0; i < linear->count; i++) {
        const struct linear_term *term = &linear->terms[i];
        if (term->is_built != is_built) continue;
        reg value = ir_convert(ir, values[i], CLASS_f64);
        union bits factor = {.as_f64 = term->factor / (f64)power_of_ten(term->expr->type->scale)};
        is_tame =
            ir_and(ir, is_tame,
                   ir_less(ir, IR(ir, abs_f64, value), ir_fixed_real(ir, CLASS_f64, MOST_VALUE)));
        value = IR(ir, multiply_f64, value, ir_argument_bits(ir, CLASS_f64, factor));
        sum = IR(ir, add_f64, sum, value);
        magnitude = IR(ir, add_f64, magnitude, IR(ir, abs_f64, value));
    }
    *is_open = ir_not(ir, ir_truth(ir, is_tame));
    sum = IR(ir, subtract_f64, sum,
             IR(ir, multiply_f64, magnitude, ir_fixed_real(ir, CLASS_f64, linear->rounding)));
    if (is_built) return sum;
    return IR(ir, subtract_f64,
              ir_argument_bits(ir, CLASS_f64, (union bits){.as_f64 = linear->slack}), sum);
}
