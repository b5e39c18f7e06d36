// The builder's exact arithmetic, and the sharing out of shared memory, on seeded random inputs.
#include "engine/lower/codegen/geometry.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { INPUTS = 3, STEPS = 12, PROGRAMS = 3000 };

static u64 seed;

static u64 random_word(void) { return hash_word(hash_word(++seed)) >> 8; }

// Often at the edge of a class.
static i128 random_integer(void) {
    static const int widths[] = {1, 4, 15, 30, 31, 32, 33, 62, 63, 64, 65, 100};
    i128 limit = (i128)1 << widths[random_word() % COUNT_OF(widths)];
    i128 value = random_word() % 2
                     ? limit - (i128)(random_word() % 3)
                     : (i128)(((u128)random_word() << 56 | random_word()) % (u128)limit);
    return random_word() % 3 ? value : -value;
}

// A register, and the value that it must have.
struct sample {
    reg value;
    i128 wanted;
};

static i128 run(const struct ir *ir, const struct sample *inputs, reg value) {
    union bits *values = ARENA_NEW(ir->arena, union bits, ir->op_count);
    for (op_id id = 1; id <= ir_op_id(ir, value); id++) {
        const struct operation *op = &ir->ops[id];
        union bits operands[OPERANDS];
        for (int i = 0; i < OPERANDS; i++) operands[i] = values[op->operands[i]];
        values[id] = op->opcode == OP_ROOT
                         ? (union bits){.as_i128 = inputs[op->argument.number].wanted}
                     : op->is_known ? op->value
                                    : op_apply(op->opcode, operands, NULL);
    }
    union bits result = values[ir_op_id(ir, value)];
    enum register_class kind = ir_class(ir, value);
    return kind == CLASS_b8    ? result.as_b8
           : kind == CLASS_i32 ? result.as_i32
           : kind == CLASS_i64 ? result.as_i64
                               : result.as_i128;
}

// `fits` must be true exactly when the true result is within the bounds.
static struct sample checked_step(struct ir *ir, const struct sample *inputs, struct sample a,
                                  struct sample b, bool multiplies) {
    const struct range bounds = {-((i128)1 << 120), (i128)1 << 120};
    struct sample out;
    reg fits = 0;
    bool overflows = multiplies ? __builtin_mul_overflow(a.wanted, b.wanted, &out.wanted)
                                : __builtin_sub_overflow(a.wanted, b.wanted, &out.wanted);
    out.value = multiplies ? ir_checked_multiply(ir, a.value, b.value, bounds, &fits)
                           : ir_checked_subtract(ir, a.value, b.value, bounds, &fits);
    overflows |= out.wanted < bounds.low || out.wanted > bounds.high;
    assert_int_equal(run(ir, inputs, ir_truth(ir, fits)), !overflows);
    if (overflows) out.wanted = run(ir, inputs, out.value);
    return out;
}

static struct sample random_step(struct ir *ir, const struct sample *inputs, struct sample a,
                                 struct sample b) {
    int bits = (int)(random_word() % 100);
    switch (random_word() % 9) {
    case 0:
        return (struct sample){ir_divide(ir, a.value, b.value), b.wanted ? a.wanted / b.wanted : 0};
    case 1:
        return (struct sample){ir_remainder(ir, a.value, b.value),
                               b.wanted ? a.wanted % b.wanted : 0};
    case 2: return (struct sample){ir_least(ir, a.value, b.value), LESSER(a.wanted, b.wanted)};
    case 3: return (struct sample){ir_shift_right(ir, a.value, bits), a.wanted >> bits};
    case 4:
        return (struct sample){ir_low_bits(ir, a.value, bits), a.wanted & (((i128)1 << bits) - 1)};
    case 5:
        return (struct sample){ir_select(ir, ir_less(ir, a.value, b.value), b.value, a.value),
                               GREATER(a.wanted, b.wanted)};
    case 6:
        return (struct sample){
            ir_add(ir, ir_shift_right(ir, a.value, 1), ir_shift_right(ir, b.value, 1)),
            (a.wanted >> 1) + (b.wanted >> 1)};
    default: return checked_step(ir, inputs, a, b, random_word() % 2);
    }
}

static struct sample random_input(struct ir *ir, int number) {
    i128 wanted = random_integer(), other = random_integer();
    if (number == INPUTS - 1) return (struct sample){ir_argument(ir, wanted), wanted};
    reg value = ir_source(ir, OP_ROOT, number,
                          (struct range){LESSER(wanted, other), GREATER(wanted, other)});
    // As a column's value is, the first differs from row to row.
    if (number == 0) ir_op_of(ir, value)->scope = &ir->rows;
    return (struct sample){value, wanted};
}

static void arithmetic_is_exact_and_within_its_range(void **state) {
    (void)state;
    for (int program = 0; program < PROGRAMS; program++) {
        struct arena arena = {0};
        struct error error = {0};
        struct checks checks = {0};
        struct ir *ir = ir_open(&arena, &checks, NULL, &error);
        struct sample samples[INPUTS + STEPS];
        for (int i = 0; i < INPUTS + STEPS; i++) {
            samples[i] = i < INPUTS ? random_input(ir, i)
                                    : random_step(ir, samples, samples[random_word() % (u64)i],
                                                  samples[random_word() % (u64)i]);
            i128 found = run(ir, samples, samples[i].value);
            if (found != samples[i].wanted ||
                !range_holds(ir_range(ir, samples[i].value), (struct range){found, found}))
                fail_msg("step %d of program %d is wrong, or outside its range", i, program);
        }
        assert_int_equal(error.status, STATUS_OK);
        arena_release(&arena);
    }
}

static void shared_memory_never_exceeds_its_limit(void **state) {
    (void)state;
    for (int round = 0; round < 100000; round++) {
        i64 cell = cell_make(random_word() % 2 ? CELL_SUM32 : CELL_MAX, 8, 0, 0);
        struct states_plan states = {
            .cell_count = 1, .cells = &cell, .line_bytes = 8U << random_word() % 12};
        struct geometry_request request = {
            .has_warps = random_word() % 4,
            .shared_limit_bytes = (int)(random_word() % (256U << random_word() % 11)),
            .rows = 1L << random_word() % 32,
            .groups = 1 + (int64_t)(random_word() % (1UL << random_word() % 24)),
            .program_bytes = 32L << random_word() % 12,
            .warp_bytes = 256L << random_word() % 12};
        request.is_compiled = request.has_warps && random_word() % 2;
        if (request.is_compiled)
            request.program_bytes = 0, request.dictionary_bytes = 2048 << random_word() % 4;
        struct geometry geometry = geometry_choose(&(struct pipeline){.states = &states}, request);
        int64_t warps = request.has_warps ? geometry.threads / GPU_WARP_LANES : 1;
        assert_in_range(geometry.shared_bytes, 0, request.shared_limit_bytes);
        assert_true(states_local_bytes(&geometry.states) + geometry.shared_program_bytes +
                        (geometry.copies_dictionary ? (u32)request.dictionary_bytes : 0) <=
                    geometry.warp_offset_bytes);
        assert_true(geometry.spills_warps ||
                    geometry.warp_offset_bytes + warps * request.warp_bytes <=
                        geometry.shared_bytes);
        assert_true(geometry.states.is_tagged || geometry.states.lines >= request.groups);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(arithmetic_is_exact_and_within_its_range),
                                       cmocka_unit_test(shared_memory_never_exceeds_its_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
