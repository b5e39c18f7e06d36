#include "engine/run/sizing/sizes.h"

#include <setjmp.h>

#include <cmocka.h>

enum { SLOTS = 1 << 24, SLOT_BYTES = 32 };

static int64_t growth(int64_t estimate, int64_t done_rows, int64_t rows, int64_t device_gib) {
    struct capacity capacity = {CAPACITY_SLOTS, estimate, .bound = 64L * SLOTS};
    struct size size = {SLOTS, .row_bytes = SLOT_BYTES};
    struct sizes sizes = {&(struct physical_plan){.capacities = &capacity}, device_gib << 30,
                          .of = &size, .learned = &(int64_t){0}};
    assert_true(sizes_grow(&sizes, 0, done_rows, rows));
    return size.room / SLOTS;
}

static void a_table_that_fills_early_skips_a_size(void **state) {
    (void)state;
    const int64_t rows = 20L * SLOTS;
    assert_int_equal(growth(12L * SLOTS, rows / 10, rows, 64), 16);
    assert_int_equal(growth(12L * SLOTS, rows / 3, rows, 64), 4);
    assert_int_equal(growth(2L * SLOTS, rows / 10, rows, 64), 4);
    assert_int_equal(growth(12L * SLOTS, rows / 10, rows, 16), 8);
    assert_int_equal(growth(12L * SLOTS, rows / 10, rows, 4), 2);
}

static void keys_that_seldom_repeat_overrule_the_estimate(void **state) {
    (void)state;
    const int64_t done_rows = SLOTS - 1;
    assert_int_equal(growth(SLOTS, done_rows, 3 * done_rows, 64), 4);
    assert_int_equal(growth(SLOTS, done_rows, 6 * done_rows, 64), 8);
    assert_int_equal(growth(SLOTS, done_rows, 99 * done_rows, 64), 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_that_fills_early_skips_a_size),
        cmocka_unit_test(keys_that_seldom_repeat_overrule_the_estimate)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
