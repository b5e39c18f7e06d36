// The CPU's loops that print times and floats. A tile's strings take their room at once, and the
// operation itself is called for those that are unusual.
#include "kernels/cpu/cpu.h"

VECTORISED static bool format_moments(struct tile tile, const struct instruction *instruction,
                                      struct worker *worker) {
    enum { MOMENT_ROOM_BYTES = 32 };
    BIND_RESULT(str)
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, i32)
    const i32 form = *operand1, scale = *operand2;
    const bool has_clock = form == FORM_TIMESTAMP && scale == 6;
    if (!mask0 || mask1 || mask2 || !(has_clock || form == FORM_DATE)) return false;
    u8 *room = scratch_take(worker, (i64)tile.rows * MOMENT_ROOM_BYTES);
    if (!room) return false;
    const i64 per_day = SECONDS_PER_DAY * 1000000L;
    _Alignas(64) i64 days[TILE_ROWS];
    _Alignas(64) u32 dates[TILE_ROWS];
    for (u64 row = 0; row < tile.rows; row++)
        days[row] = has_clock ? floor_divide(operand0[row], per_day) : operand0[row];
    for (u64 row = 0; row < tile.rows; row++) dates[row] = date_number((i32)days[row]);
    for (u64 row = 0; row < tile.rows; row++, room += MOMENT_ROOM_BYTES) {
        if (!is_plain_date(days[row])) {
            result[row] = op_format_moment(worker, operand0[row], form, scale);
            continue;
        }
        struct text_writer writer = writer_open(room);
        write_plain_date(&writer, dates[row]);
        if (has_clock) write_plain_clock(&writer, operand0[row] - days[row] * per_day);
        result[row] = writer_close(&writer);
    }
    return true;
}

// As %f. A float below 2^52 is its significand over a power of two, so 128 bits round it exactly.
static bool print_reals(struct tile tile, const struct instruction *instruction,
                        struct worker *worker) {
    enum { MOST_PLACES = 9, FRACTION_BITS = 52, BIAS = 1023 };
    BIND_RESULT(str)
    BIND(0, f64)
    BIND(1, i64)
    BIND(2, i64)
    if (!mask0 || mask1 || mask2 || *operand1 != 'f' || (u64)*operand2 > MOST_PLACES) return false;
    u8 *room = scratch_take(worker, (i64)tile.rows * FORMAT_BYTES);
    if (!room) return false;
    for (u32 row = 0; row < tile.rows; row++, room += FORMAT_BYTES) {
        const f64 value = operand0[row];
        const u64 bits = f64_bits(fabs(value));
        if (!(fabs(value) < 1e9)) {
            result[row] = op_print_real(worker, value, 'f', *operand2);
            continue;
        }
        // From a shift of 127 on, all rounds to zero.
        const int shift = LESSER(BIAS + FRACTION_BITS - (int)(bits >> FRACTION_BITS), 127);
        const u128 scaled = (u128)(bits % (1UL << FRACTION_BITS) | 1UL << FRACTION_BITS) *
                            small_powers_of_ten[*operand2];
        const u128 rounded =
            (scaled + ((u128)1 << (shift - 1)) - 1 + (scaled >> shift & 1)) >> shift;
        result[row] = write_plain_number(room, (u64)rounded, signbit(value) != 0, (i32)*operand2);
    }
    return true;
}

bool cpu_run_write(struct tile tile, const struct instruction *instruction, struct worker *worker) {
    switch (instruction->opcode) {
    case OP_format_moment: return format_moments(tile, instruction, worker);
    case OP_print_real: return print_reals(tile, instruction, worker);
    default: return false;
    }
}
