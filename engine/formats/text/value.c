#include "engine/formats/text/value.h"

#include "engine/base/digits.h"
#include "engine/column/infinity.h"
#include "kernels/text/text_parse.h"
#include "kernels/time/interval_text.h"

enum { NUMBER_LIMIT_BYTES = 400, EXACT_FLOAT_DIGITS = 15, TWO_DIGIT_YEARS_FROM = 69 };
static const i64 HOUR_NS = 3600L * 1000000000;

INLINE bool scan_bytes(struct scanner *in, const char *bytes) {
    size_t length = strlen(bytes);
    if ((size_t)(in->end - in->at) < length || memcmp(in->at, bytes, length) != 0) return false;
    in->at += length;
    return true;
}

static bool scan_any_space(struct scanner *in) {
    return scan_byte(in, ' ') || scan_bytes(in, "\u00A0") || scan_bytes(in, "\u202F");
}

INLINE i64 scan_run(struct scanner *in, struct value_number *number) {
    const u8 *start = in->at;
    u64 digits = number->digits;
    i64 significant = number->significant_digits;
    for (; in->at < in->end && is_ascii_digit(*in->at); in->at++) {
        digits = digits * 10 + (*in->at - '0');
        significant += significant || digits;
    }
    number->digits = digits;
    number->significant_digits = significant;
    return in->at - start;
}

// Groups of three digits after the first, or in India of two before the last.
static bool scan_groups(struct scanner *in, struct value_number *number) {
    u32 other_mark = number->mark == MARK_POINT ? ',' : '.';
    i64 run = 3;
    for (bool is_first = true;; is_first = false) {
        bool is_mark = scan_byte(in, other_mark);
        if (!is_mark && !scan_any_space(in) && !scan_byte(in, '\'') && !scan_bytes(in, "\u2019"))
            return run == 3;
        if (is_first && (number->whole_digits > 3 || !number->digits)) return false;
        run = scan_run(in, number);
        if (run != 3 && !(run == 2 && is_mark && other_mark == ',')) return false;
        number->whole_digits += run;
        number->depends_on_mark |= is_mark;
        if (in->at[-run - 1] == '.' || in->at[-run - 1] == ' ') number->groups += 1 + is_first;
    }
}

// Takes a currency's sign from the start of the text, or else from its end. Letters alone need a
// space beside the number, since EUR12 is more likely a code.
static void scan_currency(struct scanner *in, struct value_number *number) {
    static const char *const signs[] = {
        "US$", "AU$", "CA$", "NZ$", "HK$", "R$",  "A$",  "C$",  "S$",  "$",   "€",   "£",
        "¥",   "￥",  "₹",   "₩",   "₽", "₺",   "₪",   "₫",   "₴",   "₦",   "₱",   "฿",
        "zł",  "Kč",  "kr.", "kr",  "Ft",  "Rs.", "Rs",  "USD", "EUR", "GBP", "CHF", "JPY",
        "CNY", "INR", "CAD", "AUD", "NZD", "SEK", "NOK", "DKK", "PLN", "CZK", "BRL", "MXN"};
    str text = scan_rest(in);
    if (text.length < 2 || (is_ascii_digit(in->at[0]) && is_ascii_digit(in->end[-1]))) return;
    for (size_t i = 0; i < COUNT_OF(signs) && !number->currency.length; i++) {
        i64 length = (i64)strlen(signs[i]);
        bool leads = text.length > length && !memcmp(in->at, signs[i], (size_t)length);
        if (!leads && (text.length <= length || memcmp(in->end - length, signs[i], length) != 0))
            continue;
        str rest = value_trim(str_of(text.data + (leads ? length : 0), text.length - length));
        bool is_letters = ascii_lower((u8)signs[i][0]) - 'a' < 26 && !strchr(signs[i], '$');
        if (is_letters && rest.length == text.length - length) continue;
        number->currency = value_text(signs[i]);
        number->ends_in_currency = !leads;
        *in = (struct scanner){rest.data, rest.data + rest.length};
    }
}

static bool scan_any_sign(struct scanner *in, struct value_number *number) {
    if (scan_byte(in, '+')) return number->has_plus = true;
    return number->is_negative = scan_byte(in, '-') || scan_bytes(in, "\u2212");
}

// Takes what stands around the digits. Returns whether they are negative as accountants write it:
// (1.50) or 1.50-.
static bool scan_frame(struct scanner *in, struct value_number *number) {
    scan_currency(in, number);
    bool has_sign = scan_any_sign(in, number);
    bool is_debit = !has_sign && in->end - in->at > 2 &&
                    (in->end[-1] == '-' || (in->end[-1] == ')' && scan_byte(in, '(')));
    in->end -= is_debit;
    number->is_negative |= is_debit;
    if (has_sign || is_debit) scan_currency(in, number);
    if (!number->currency.length && in->end - in->at > 1 && in->end[-1] == '%') {
        str rest = value_trim(str_of(in->at, in->end - in->at - 1));
        in->end = rest.data + rest.length;
        number->is_percent = number->has_exponent = true;
    }
    return is_debit;
}

bool value_read_number(str text, enum decimal_mark mark, struct value_number *out) {
    struct scanner in = {text.data, text.data + text.length};
    *out = (struct value_number){.mark = mark};
    bool is_debit = scan_frame(&in, out);
    // Spreadsheets show no money as "$ -".
    if (out->currency.length && out->is_negative && scan_is_done(&in)) {
        in = (struct scanner){(const u8 *)"0", NULL};
        in.end = in.at + 1;
        out->is_negative = false;
    }
    out->text = scan_rest(&in);
    out->whole_digits = scan_run(&in, out);
    out->has_leading_zero = out->whole_digits > 1 && out->text.data[0] == '0';
    u32 mark_byte = mark == MARK_POINT ? '.' : ',';
    if (!scan_is_done(&in) && *in.at != mark_byte && !scan_groups(&in, out)) return false;
    if (scan_byte(&in, mark_byte)) {
        out->has_fraction = out->depends_on_mark = true;
        out->scale = scan_run(&in, out);
    }
    // Without a mark, (1) is more likely a label.
    if (is_debit && !out->depends_on_mark && !out->currency.length) return false;
    if (!out->whole_digits && !out->scale) {
        out->has_exponent = true;
        return !out->is_percent && (is_word(out->text, "nan") || is_word(out->text, "inf") ||
                                    is_word(out->text, "infinity"));
    }
    if (!out->is_percent && (scan_byte(&in, 'e') || scan_byte(&in, 'E'))) {
        i32 exponent;
        scan_sign(&in);
        out->has_exponent = true;
        // Past the range of floats it is more likely a code, such as 12E4567.
        if (!scan_digits(&in, 3, &exponent) || exponent > 330) return false;
    }
    return scan_is_done(&in) && text.length + (i64)sizeof "e-2" < NUMBER_LIMIT_BYTES;
}

// As SQL spells it.
static str plain_text(const struct value_number *number, u8 *room) {
    i64 length = 0;
    if (number->is_negative) room[length++] = '-';
    for (i64 i = 0; i < number->text.length; i++) {
        u8 byte = number->text.data[i];
        if (byte == (number->mark == MARK_POINT ? '.' : ','))
            room[length++] = '.';
        else if (byte < 0x80 && byte != '.' && byte != ',' && byte != '\'' && byte != ' ')
            room[length++] = byte;
    }
    if (number->is_percent) length += put_word((char *)room + length, "e-2");
    return str_of(room, length);
}

f64 value_number_f64(const struct value_number *number) {
    f64 value = 0;
    if (!number->has_exponent && number->significant_digits <= EXACT_FLOAT_DIGITS &&
        number->scale <= EXACT_FLOAT_DIGITS) {
        value = value_plain_f64((struct value_plain_number){.digits = (i64)number->digits,
                                                            .scale = (int)number->scale});
        return number->is_negative ? -value : value;
    }
    u8 room[NUMBER_LIMIT_BYTES];
    parse_f64(plain_text(number, room), &value);
    return value;
}

f32 value_number_f32(const struct value_number *number) {
    u8 room[NUMBER_LIMIT_BYTES];
    f32 value = 0;
    parse_f32(plain_text(number, room), &value);
    return value;
}

bool value_number_exact(const struct value_number *number, int scale, i128 *out) {
    if (!number->has_exponent && number->significant_digits <= 19 && number->scale == scale) {
        *out = number->is_negative ? -(i128)number->digits : number->digits;
        return true;
    }
    u8 room[NUMBER_LIMIT_BYTES];
    bool is_rounded = false;
    return parse_exact(plain_text(number, room), scale, out, &is_rounded) && !is_rounded;
}

bool value_number_passes_float(const struct value_number *number) {
    if (number->significant_digits <= EXACT_FLOAT_DIGITS) return false;
    u8 room[NUMBER_LIMIT_BYTES];
    return !digits_survive_float((const char *)room, (size_t)plain_text(number, room).length);
}

// A number or a month's name in a date.
struct date_field {
    i32 value;
    int digits; // 0 for a name
};

// The 1-based place of the English name that comes next, whole or cut to three letters or more.
static int scan_name(struct scanner *in, const char *const *names, int count) {
    i64 length = 0;
    while (in->at + length < in->end && ascii_lower(in->at[length]) - 'a' < 26) length++;
    for (int i = 0; length >= 3 && i < count; i++) {
        i64 same = 0;
        while (same < length && ascii_lower(in->at[same]) == (u8)names[i][same]) same++;
        if (same < length) continue;
        in->at += length;
        scan_byte(in, '.');
        return i + 1;
    }
    return 0;
}

static bool scan_date_part(struct scanner *in, struct date_field *out) {
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    out->digits = scan_digits(in, 8, &out->value);
    if (!out->digits) return (out->value = scan_name(in, months, 12)) != 0;
    if (out->digits <= 2 && scan_peek(in) > '9' && *in->at != 'T')
        (void)(scan_word(in, "st", 2) || scan_word(in, "nd", 2) || scan_word(in, "rd", 2) ||
               scan_word(in, "th", 2));
    return true;
}

// Returns '-', '/' or '.', or a space for a comma or spaces, or 0.
static u32 scan_date_mark(struct scanner *in) {
    u32 mark = scan_peek(in);
    if (mark != '-' && mark != '/' && mark != '.' && mark != ',' && mark != ' ') return 0;
    in->at++;
    while (scan_byte(in, ' ')) continue;
    return mark == ',' ? ' ' : mark;
}

static bool make_date(struct date_field year, struct date_field month, struct date_field day,
                      i32 *out) {
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || !day.digits || day.digits > 2)
        return false;
    if (year.digits == 2) year.value += year.value < TWO_DIGIT_YEARS_FROM ? 2000 : 1900;
    if (month.value < 1 || month.value > 12 || day.value < 1 ||
        day.value > days_in_month(year.value, month.value))
        return false;
    *out = (i32)days_of_civil(year.value, month.value, day.value);
    return true;
}

static bool date_in_order(const struct date_field parts[3], enum date_order order, i32 *out) {
    return order == ORDER_DMY   ? make_date(parts[2], parts[1], parts[0], out)
           : order == ORDER_MDY ? make_date(parts[2], parts[0], parts[1], out)
                                : make_date(parts[0], parts[1], parts[2], out);
}

static bool compact_date(i32 digits, enum date_order order, i32 *out) {
    struct date_field year_first[] = {
        {digits / 10000, 4}, {digits / 100 % 100, 2}, {digits % 100, 2}};
    struct date_field year_last[] = {
        {digits / 1000000, 2}, {digits / 10000 % 100, 2}, {digits % 10000, 4}};
    return date_in_order(order == ORDER_YMD ? year_first : year_last, order, out);
}

static bool scan_any_date(struct scanner *in, enum date_order order, bool is_settled,
                          struct value_moment *out) {
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    struct date_field parts[3];
    i32 *days = &out->moment.days;
    if (!is_ascii_digit(scan_peek(in)) && scan_name(in, weekdays, 7)) scan_date_mark(in);
    if (!scan_date_part(in, &parts[0])) return false;
    if (parts[0].digits == 8) return is_settled && compact_date(parts[0].value, order, days);
    u32 mark = scan_date_mark(in);
    if (!scan_date_part(in, &parts[1])) return false;
    u32 second_mark = scan_date_mark(in);
    if (!scan_date_part(in, &parts[2])) return false;

    out->has_short_year = parts[0].digits != 4 && parts[2].digits != 4;
    out->could_be_year_first =
        out->has_short_year && parts[1].digits == 2 && date_in_order(parts, ORDER_YMD, &(i32){0});
    if (!parts[0].digits) return date_in_order(parts, ORDER_MDY, days);
    if (parts[1].digits && (mark != second_mark || (mark == ' ' && !is_settled))) return false;
    if (parts[0].digits == 4) return date_in_order(parts, ORDER_YMD, days);
    if (!parts[1].digits)
        return date_in_order(
            parts, is_settled && order == ORDER_YMD && parts[2].digits < 4 ? order : ORDER_DMY,
            days);
    out->depends_on_order = true;
    if (is_settled) return date_in_order(parts, order, days);
    // Dots put the day first, and 1.2.10 is a version. Only dashes follow a short year.
    bool is_padded = parts[0].digits == 2 && parts[1].digits == 2;
    if (mark == '.') out->depends_on_order = false;
    if (mark == '.')
        return (is_padded || parts[2].digits == 4) && date_in_order(parts, ORDER_DMY, days);
    return (order != ORDER_YMD || (mark == '-' && is_padded)) && date_in_order(parts, order, days);
}

// Those in wide use that mean one offset. CST, IST, BST and others each mean several.
static bool read_zone_name(str name, i32 *offset_seconds) {
    static const struct {
        const char *name;
        int minutes;
    } zones[] = {{"hst", -600}, {"akst", -540}, {"akdt", -480}, {"pst", -480}, {"pdt", -420},
                 {"mst", -420}, {"mdt", -360},  {"cdt", -300},  {"est", -300}, {"edt", -240},
                 {"wet", 0},    {"west", 60},   {"cet", 60},    {"mez", 60},   {"cest", 120},
                 {"mesz", 120}, {"eet", 120},   {"sast", 120},  {"eest", 180}, {"msk", 180},
                 {"sgt", 480},  {"hkt", 480},   {"awst", 480},  {"jst", 540},  {"kst", 540},
                 {"acst", 570}, {"aest", 600},  {"acdt", 630},  {"aedt", 660}, {"nzst", 720},
                 {"nzdt", 780}};
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        if (!is_word(name, zones[i].name)) continue;
        *offset_seconds = 60 * zones[i].minutes;
        return true;
    }
    return false;
}

// All that is left: Z, +01:00, UTC, GMT+0100 or a name.
static bool read_any_zone(struct scanner in, struct value_moment *out) {
    str name = scan_rest(&in);
    i32 *offset_seconds = &out->moment.offset_seconds;
    if ((scan_word(&in, "utc", 3) || scan_word(&in, "gmt", 3)) && scan_is_done(&in)) return true;
    if (scan_zone(&in, offset_seconds) && scan_is_done(&in)) return true;
    out->has_zone_name = read_zone_name(name, offset_seconds);
    out->has_odd_zone = !out->has_zone_name && out->moment.has_date &&
                        (name.data[0] == '[' || (u32)name.data[0] - 'A' < 26);
    return out->has_zone_name;
}

static bool scan_clock(struct scanner *in, struct value_moment *read) {
    struct moment *out = &read->moment;
    const u8 *colon = memchr(in->at, ':', (size_t)LESSER(in->end - in->at, 3));
    if (!colon || in->end - colon < 3 || !is_ascii_digit(colon[2]) ||
        !scan_time(in, &out->nanoseconds))
        return false;
    out->has_time = true;
    if (scan_is_done(in)) return out->nanoseconds < 24 * HOUR_NS;
    scan_any_space(in);
    bool is_after_noon = scan_word(in, "pm", 2);
    if (is_after_noon || scan_word(in, "am", 2)) {
        if (out->nanoseconds >= 13 * HOUR_NS) return false;
        out->nanoseconds = out->nanoseconds % (12 * HOUR_NS) + is_after_noon * HOUR_NS * 12;
        scan_any_space(in);
    }
    out->has_zone = !scan_is_done(in);
    return (!out->has_zone || read_any_zone(*in, read)) && out->nanoseconds < 24 * HOUR_NS;
}

bool value_read_moment(str text, enum date_order order, bool is_settled, struct value_moment *out) {
    struct scanner in = {text.data, text.data + text.length};
    *out = (struct value_moment){0};
    if (text.length > 3 && (text.data[1] == ':' || text.data[2] == ':'))
        return scan_clock(&in, out) && !out->moment.has_zone;
    if (!scan_any_date(&in, order, is_settled, out)) return false;
    out->moment.has_date = true;
    if (scan_is_done(&in)) return true;
    return (scan_byte(&in, 'T') || scan_date_mark(&in) == ' ') && scan_clock(&in, out);
}

bool value_of_moment(struct moment moment, const struct type *type, i128 *out) {
    if (moment.has_date == (type->kind == TYPE_TIME)) return false;
    if (type->kind == TYPE_DATE) {
        *out = moment.days;
        return !moment.nanoseconds && !moment.offset_seconds;
    }
    i64 ticks = ticks_per_second(type->scale), tick_ns = 1000000000 / ticks;
    *out = (i128)((i64)moment.days * SECONDS_PER_DAY - moment.offset_seconds) * ticks +
           moment.nanoseconds / tick_ns;
    return moment.nanoseconds % tick_ns == 0 && *out > I64_MIN && *out <= I64_MAX;
}

bool value_is_missing(str text) {
    static const char *const words[] = {"na", "n/a", "#n/a", "null", "none", "nat", "<na>", "\\n"};
    if (text.length > 4 || (text.length && is_ascii_digit(text.data[0]))) return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_word(text, words[i])) return true;
    return !text.length;
}

str value_trim(str text) {
    for (;;) {
        struct scanner in = scanner_of(text);
        text = scan_rest(&in);
        if (text.length < 2) return text;
        if (memcmp(in.at, "\u00A0", 2) == 0)
            text.data += 2;
        else if (memcmp(in.end - 2, "\u00A0", 2) != 0)
            return text;
        text.length -= 2;
    }
}

bool value_can_have(const struct type *type) {
    return type && type->kind > TYPE_NULL && type->kind < TYPE_LIST;
}

static bool read_integer(const struct value_reading *reading, str text, i128 *out) {
    const struct type *type = reading->type;
    if (type->kind == TYPE_BOOL) {
        b8 truth = 0;
        bool is_read = parse_bool(text, &truth);
        *out = truth;
        return is_read;
    }
    if (type->kind == TYPE_INTERVAL) return (*out = op_parse_interval(text)) != I128_MIN;
    if (type->kind >= TYPE_DATE && type->kind <= TYPE_TIMESTAMP) {
        struct value_moment read;
        if ((*out = infinity_named(type, text))) return true;
        return value_read_moment(text, reading->order, reading->is_order_settled, &read) &&
               value_of_moment(read.moment, type, out);
    }
    struct value_number number;
    return value_read_number(text, reading->mark, &number) &&
           !(number.has_leading_zero && reading->is_the_tables) &&
           value_number_exact(&number, type->kind == TYPE_DECIMAL ? type->scale : 0, out);
}

static bool read_float(const struct value_reading *reading, str text, void *values, int64_t row) {
    struct value_number number;
    if (!value_read_number(text, reading->mark, &number)) return false;
    bool is_narrow = reading->type->kind == TYPE_FLOAT32;
    f64 wide = is_narrow ? (((f32 *)values)[row] = value_number_f32(&number))
                         : (((f64 *)values)[row] = value_number_f64(&number));
    if (!reading->is_the_tables || number.has_exponent) return true;
    if (number.has_fraction)
        return number.scale > DIGITS_AMOUNT_SCALE || !value_number_passes_float(&number);
    i128 exact;
    return value_number_exact(&number, 0, &exact) && (i128)wide == exact;
}

bool value_read(const struct value_reading *reading, str text, void *values, int64_t row) {
    if (type_is_float(reading->type)) return read_float(reading, text, values, row);
    i128 value = 0, low = 0, high = 0;
    type_range(reading->type, &low, &high);
    if (!read_integer(reading, text, &value) || value < low || value > high) return false;
    storage_store(type_storage(reading->type), values, row, value);
    return true;
}
