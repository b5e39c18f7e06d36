#include "engine/run/sizing/sizes.h"

#include <setjmp.h>

#include <cmocka.h>

enum { SLOTS = 1 << 24, SLOT_BYTES = 32 };

static int64_t growth(int64_t estimate, f64 share_done, int64_t device_gib) {
    struct capacity capacity = {CAPACITY_SLOTS, estimate, .bound = 64L * SLOTS};
    struct size size = {SLOTS, .row_bytes = SLOT_BYTES};
    struct sizes sizes = {&(struct physical_plan){.capacities = &capacity}, device_gib << 30,
                          .of = &size, .learned = &(int64_t){0}};
    assert_true(sizes_grow(&sizes, 0, share_done));
    return size.room / SLOTS;
}

static void a_table_that_fills_early_skips_a_size(void **state) {
    (void)state;
    assert_int_equal(growth(12L * SLOTS, 0.1, 64), 16);
    assert_int_equal(growth(12L * SLOTS, 0.3, 64), 4);
    assert_int_equal(growth(2L * SLOTS, 0.1, 64), 4);
    assert_int_equal(growth(12L * SLOTS, 0.1, 16), 4);
    assert_int_equal(growth(12L * SLOTS, 0.1, 4), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_table_that_fills_early_skips_a_size)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
