// The vectors of the CPU's loops for strings. It is built for AVX2, and once more for AVX-512.
#include "kernels/cpu/strings/bytes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, LONGEST_BYTES = 2 * VECTOR_BYTES + 3 };

static void assert_padded(const void *loaded, i64 size_bytes, const u8 *data, i64 count) {
    for (i64 i = 0; i < size_bytes; i++)
        assert_int_equal(((const u8 *)loaded)[i], i < count ? data[i] : 0);
}

static void check_loads(const u8 *data, i64 count) {
    const __m128i sixteen = load_16(data, count);
    assert_padded(&sixteen, sizeof sixteen, data, count);
    const __m256i thirty_two = load_32(data, count);
    assert_padded(&thirty_two, sizeof thirty_two, data, count);
    u8 stored[VECTOR_BYTES];
    store_vector(stored, load_vector(data, count));
    assert_padded(stored, VECTOR_BYTES, data, count);
    store_vector(stored, load_loosely(data, count));
    assert_padded(stored, LESSER(count, VECTOR_BYTES), data, count);
    if (!count || !has_slack(str_of(data, count))) return;
    for (i64 at = 0; at <= count; at++) {
        const __m256i rest = load_32_in_slack(data + at, count - at);
        assert_padded(&rest, LESSER(count - at, (i64)sizeof rest), data + at, count - at);
    }
}

// The two pages in the middle can be read, and those around them cannot.
static void loads_touch_no_page_beyond_the_string(void **state) {
    (void)state;
    u8 *pages = mmap(NULL, 4UL * PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    u8 *first = pages + PAGE_BYTES, *end = first + 2L * PAGE_BYTES;
    assert_int_equal(mprotect(first, 2UL * PAGE_BYTES, PROT_READ | PROT_WRITE), 0);
    for (int i = 0; i < 2 * PAGE_BYTES; i++) first[i] = (u8)(1 + i % 251);
    for (i64 gap = 0; gap <= LONGEST_BYTES; gap++) {
        for (i64 count = 0; count <= LONGEST_BYTES; count++) {
            check_loads(first + gap, count);
            check_loads(first + PAGE_BYTES - gap, count);
            check_loads(end - gap - count, count);
        }
    }
    check_loads(NULL, 0);
    check_loads(pages + 1, 0);
    munmap(pages, 4UL * PAGE_BYTES);
}

static void tests_give_a_bit_for_each_byte(void **state) {
    (void)state;
    for (int start = 0; start < 256; start += 7) {
        u8 data[VECTOR_BYTES];
        for (int i = 0; i < VECTOR_BYTES; i++) data[i] = (u8)(start + 5 * i);
        const struct byte_vector bytes = load_vector(data, VECTOR_BYTES);
        for (int first = 0; first < 256; first++) {
            const int count = LESSER(1 + first * 3 % 200, 256 - first);
            u64 equal = 0, within = 0;
            for (int i = 0; i < VECTOR_BYTES; i++) {
                equal |= (u64)(data[i] == first) << i;
                within |= (u64)(data[i] >= first && data[i] < first + count) << i;
            }
            assert_int_equal(bytes_equal(bytes, first), equal);
            assert_int_equal(bytes_from(bytes, first, count), within);
        }
    }
}

static void this_cpu_lacks_the_vectors(void **state) {
    (void)state;
    skip();
}

int main(void) {
    static const struct CMUnitTest tests[] = {cmocka_unit_test(
                                                  loads_touch_no_page_beyond_the_string),
                                              cmocka_unit_test(tests_give_a_bit_for_each_byte)},
                                   skipped[] = {cmocka_unit_test(this_cpu_lacks_the_vectors)};
    if (sizeof(byte_register) == VECTOR_BYTES ? has_wide_vectors() : has_fused_vectors())
        return cmocka_run_group_tests(tests, NULL, NULL);
    return cmocka_run_group_tests(skipped, NULL, NULL);
}
