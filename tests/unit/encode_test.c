// The encoder: every value comes back, bounds are true, and the trees are the ones that scan well.
#include "engine/column/encode/encode.h"
#include "kernels/text/text_order.h"
#include "tests/unit/column_check.h"

#include <stdio.h>

static struct array numbers_of(const struct type *type, i64 length) {
    enum storage storage = type_storage(type);
    return (struct array){type, length, .storage = storage,
                          .values =
                              arena_allocate(&arena, (size_t)(length * storage_bytes(storage)))};
}

static void put(const struct array *array, i64 row, i128 value) {
    storage_store(array->storage, (void *)array->values, row, value);
}

static void put_float(const struct array *array, i64 row, f64 value) {
    put(array, row, array->storage == STORAGE_F32 ? f32_bits((f32)value) : f64_bits(value));
}

#define FILL(array, value)                                                                         \
    for (i64 row = 0; row < (array).length; row++) put(&(array), row, value)

static void add_nulls(struct array *array, int percent) {
    u8 *valid = ARENA_NEW(&arena, u8, array->length);
    for (i64 row = 0; row < array->length; row++) valid[row] = random_below(100) >= percent;
    array->valid = valid;
}

static struct vector *add_and_finish(struct encoder *encoder, const struct array *segments,
                                     i64 count, int part) {
    struct error error = {0};
    struct vector *vector;
    for (i64 i = count; i-- > 0;)
        assert_int_equal(encoder_add(encoder, i, &segments[i], part, &error), STATUS_OK);
    assert_int_equal(encoder_finish(encoder, workers, NULL, &vector, &error), STATUS_OK);
    encoder_close(encoder);
    check_segments(vector);
    return vector;
}

static struct vector *encode_part(const struct array *segments, i64 count, int part) {
    return add_and_finish(encoder_open(host, test_label, count), segments, count, part);
}

static struct cell array_cell(const struct array *array, i64 row) {
    if (array->valid && !array->valid[row]) return (struct cell){0};
    if (array->dictionary) return array_cell(array->dictionary, ((const i32 *)array->values)[row]);
    if (!array->offsets)
        return (struct cell){storage_load(array->storage, array->values, row), .valid = true};
    return (struct cell){array->offsets[row + 1] - array->offsets[row],
                         (const u8 *)array->values + array->offsets[row], .valid = true};
}

static f64 real_of(enum storage storage, struct cell cell) {
    return storage == STORAGE_F32 ? f32_of_bits((u32)cell.value) : f64_of_bits((u64)cell.value);
}

static void check_statistics(const struct statistics *statistics, enum storage storage,
                             struct cell cell) {
    f64 real = real_of(storage, cell);
    if (!cell.valid)
        assert_true(statistics->may_be_null);
    else if (!storage_is_float(storage))
        assert_true(cell.value >= statistics->low && cell.value <= statistics->high);
    else if (isnan(real))
        assert_true(statistics->may_be_nan);
    else
        assert_true(real >= statistics->float_low && real <= statistics->float_high);
}

static void check_tightness(const struct segment *segment, enum storage storage) {
    const struct statistics *statistics = &segment->statistics;
    bool has_low = false, has_high = false;
    for (i64 row = 0; row < segment->length; row++) {
        struct cell cell = tree_cell(segment_root(segment), row);
        bool is_float = storage_is_float(storage);
        has_low |= cell.valid && (is_float ? real_of(storage, cell) == statistics->float_low
                                           : cell.value == statistics->low);
        has_high |= cell.valid && (is_float ? real_of(storage, cell) == statistics->float_high
                                            : cell.value == statistics->high);
    }
    assert_true(!statistics->is_tight || (has_low && has_high));
}

static struct vector *round_trip(const struct array *segments, i64 count) {
    struct vector *vector = encode_part(segments, count, 0);
    const enum storage storage = type_storage(segments->type);
    i128 last = I128_MIN;
    for (i64 i = 0; i < count; i++) {
        const struct node *root = segment_root(&vector->segments[i]);
        assert_int_equal(node_storage(root), vector->dictionary ? STORAGE_U32 : storage);
        assert_int_equal(vector->segments[i].length, segments[i].length);
        check_tightness(&vector->segments[i], storage);
        for (i64 row = 0; row < segments[i].length; row++) {
            check_cells_equal(storage, vector_cell(vector, i, row), array_cell(&segments[i], row));
            struct cell cell = tree_cell(root, row);
            check_statistics(&vector->statistics, storage, cell);
            check_statistics(&vector->segments[i].statistics, storage, cell);
            assert_true(!vector->statistics.rising || (i == 0 && row == 0) || cell.value > last);
            last = cell.value;
        }
    }
    for (i64 code = 1; vector->dictionary && code < vector->dictionary->strings.length; code++)
        assert_true(text_compare(dictionary_string(vector->dictionary, code - 1),
                                 dictionary_string(vector->dictionary, code)) < 0);
    return vector;
}

static void expect_tree(const struct array *segments, i64 count, const char *description) {
    struct vector *vector = round_trip(segments, count);
    assert_string_equal(vector_describe(&arena, vector), description);
    vector_release(vector);
}

static void every_type_and_width(void **state) {
    (void)state;
    static const i64 lengths[] = {0, 1, 2, 127, 1023, 1024, 1025, 2048, 3071};
    for (enum type_kind kind = TYPE_BOOL; kind <= TYPE_DURATION; kind++) {
        const struct type *type = type_of(kind);
        i128 low, high;
        type_range(type, &low, &high);
        for (int width = 0; !type_is_float(type) && width < 128; width++) {
            const u128 mask = ((u128)1 << width) - 1, room = (u128)high - (u128)low;
            if (mask > room) break;
            const i128 bases[] = {low, (i128)((u128)high - mask), low ? -(i128)(mask / 2) - 1 : 0};
            for (size_t i = 0; i < COUNT_OF(bases); i++) {
                struct array array = numbers_of(type, lengths[random_below(COUNT_OF(lengths))]);
                FILL(array,
                     (i128)((u128)bases[i] + (((u128)random_word() << 64 | random_word()) & mask)));
                if (random_below(2)) add_nulls(&array, (int)random_below(110));
                vector_release(round_trip(&array, 1));
            }
        }
    }
}

static i64 patterned(int pattern, i64 row, i64 scale) {
    switch (pattern) {
    case 0: return scale;
    case 1: return row * scale;
    case 2: return -row * 3;
    case 3: return row * 4 + random_below(4);
    case 4: return row / 900 * scale * 7919 % 100003;
    case 5: return random_below(200) ? random_below(16) : (i64)random_word() >> 20;
    case 6: return (i64)hash_word((u64)random_below(20)) >> 14;
    case 7: return random_below(scale) * 100;
    default: return (i64)random_word() >> (scale % 64);
    }
}

static void unlike_segments(void **state) {
    (void)state;
    static const enum type_kind kinds[] = {TYPE_INT8,   TYPE_INT32,   TYPE_INT64,   TYPE_UINT32,
                                           TYPE_UINT64, TYPE_FLOAT32, TYPE_FLOAT64, TYPE_DECIMAL};
    for (int trial = 0; trial < 400; trial++) {
        const struct type *type = type_of(kinds[trial % COUNT_OF(kinds)]);
        const int usual = (int)random_below(9), null_percent = trial % 3 ? 0 : 20;
        struct array segments[4];
        for (size_t i = 0; i < COUNT_OF(segments); i++) {
            struct array array = numbers_of(type, random_below(random_below(4) ? 6000 : 3));
            const int pattern = random_below(4) ? usual : (int)random_below(9);
            const i64 scale = 1 + random_below(1000);
            for (i64 row = 0; row < array.length; row++)
                if (type_is_float(type))
                    put_float(&array, row, (f64)patterned(pattern, row, scale) / 100);
                else
                    put(&array, row, patterned(pattern, row, scale));
            add_nulls(&array, random_below(12) ? null_percent : 100);
            segments[i] = array;
        }
        vector_release(round_trip(segments, COUNT_OF(segments)));
        arena_release(&arena);
    }
}

static void floats_keep_every_bit(void **state) {
    (void)state;
    static const u64 odd_doubles[] = {1UL << 63,          1,
                                      0x800FFFFFFFFFFFFF, 0x7FF0000000000000,
                                      0xFFF0000000000000, 0x7FF0000000000123,
                                      0xFFF8000000ABCDEF};
    static const u32 odd_floats[] = {1U << 31,   1,          0x807FFFFF, 0x7F800000,
                                     0xFF800000, 0x7F800123, 0xFFC0ABCD};
    for (enum type_kind kind = TYPE_FLOAT32; kind <= TYPE_FLOAT64; kind++) {
        struct array array = numbers_of(type_of(kind), 20000);
        FILL(array, random_word());
        expect_tree(&array, 1, "plain");
        for (i64 row = 0; row < array.length; row++) {
            put_float(&array, row,
                      (f64)(random_below(8000) - 1000) / (kind == TYPE_FLOAT32 ? 1 : 100));
            if (row % 300 == 0)
                put(&array, row, kind == TYPE_FLOAT32 ? odd_floats[row % 7] : odd_doubles[row % 7]);
        }
        expect_tree(&array, 1, "patched(alp(for(bitpacked 13)), plain)");
        FILL(array,
             kind == TYPE_FLOAT32 ? odd_floats[random_below(7)] : odd_doubles[random_below(7)]);
        expect_tree(&array, 1, "dict(bitpacked 3, plain)");
    }
}

static void each_form_is_chosen(void **state) {
    (void)state;
    struct array array = numbers_of(type_of(TYPE_INT64), 50000);
    FILL(array, 7);
    expect_tree(&array, 1, "constant");
    FILL(array, 5 - 3 * row);
    expect_tree(&array, 1, "sequence");
    FILL(array, 1 + random_below(1000));
    expect_tree(&array, 1, "bitpacked 10");
    FILL(array, 8036 + random_below(2526));
    expect_tree(&array, 1, "for(bitpacked 12)");
    FILL(array, 100 + 100 * random_below(50));
    expect_tree(&array, 1, "scaled(bitpacked 6)");
    FILL(array, row * 1000 + random_below(1000));
    expect_tree(&array, 1, "frames(bitpacked 20, plain)");
    FILL(array, random_word() >> 24);
    expect_tree(&array, 1, "planes(bitpacked 32, bitpacked 8)");
    FILL(array, row % 1000 ? random_below(64) : 1L << 40);
    expect_tree(&array, 1, "patched(bitpacked 6, plain)");
    FILL(array, hash_word((u64)random_below(200)));
    expect_tree(&array, 1, "dict(bitpacked 8, plain)");
    FILL(array, hash_word((u64)row / 1500));
    expect_tree(&array, 1, "runend(plain)");
    FILL(array, random_word());
    expect_tree(&array, 1, "plain");
    array = numbers_of(type_of(TYPE_BOOL), 5000);
    FILL(array, random_below(2));
    add_nulls(&array, 10);
    expect_tree(&array, 1, "nullable(bitpacked 1, bitpacked 1)");
}

static void segments_get_one_shape(void **state) {
    (void)state;
    const struct type *type = type_decimal(&arena, 15, 2);
    struct array segments[] = {numbers_of(type, 9000), numbers_of(type, 9000),
                               numbers_of(type, 9000), numbers_of(type, 3)};
    for (size_t i = 0; i < COUNT_OF(segments); i++)
        FILL(segments[i], 100 * random_below(i ? 50 : 20));
    expect_tree(segments, 4, "scaled(bitpacked 6)");
    add_nulls(&segments[1], 100);
    expect_tree(segments, 4, "nullable(scaled(bitpacked 6), bitpacked 1)");
}

static void statistics_span_segments(void **state) {
    (void)state;
    struct array segments[] = {numbers_of(type_of(TYPE_INT32), 5000),
                               numbers_of(type_of(TYPE_INT32), 5000)};
    for (i64 start = 9990; start <= 10000; start += 10) {
        FILL(segments[0], 2 * row + random_below(2));
        FILL(segments[1], start + row);
        struct vector *vector = round_trip(segments, 2);
        assert_int_equal(vector->statistics.rising, start == 10000);
        assert_true(vector->statistics.high == start + 4999);
        assert_false(vector->statistics.may_be_null);
        vector_release(vector);
    }
    for (int i = 0; i < 2; i++) FILL(segments[i], hash_word((u64)random_below(3000)) >> 40);
    struct vector *vector = round_trip(segments, 2);
    assert_in_range(vector->distinct_estimate, 2300, 3600);
    vector_release(vector);
}

static void narrow_input_of_a_wide_type(void **state) {
    (void)state;
    struct array array = numbers_of(type_of(TYPE_UINT64), 3000);
    array.type = type_decimal(&arena, 38, 0);
    FILL(array, random_word());
    expect_tree(&array, 1, "plain");
    FILL(array, random_below(256));
    expect_tree(&array, 1, "bitpacked 8");
}

// Each is one of `distinct`, counted from `first`.
static struct array strings_of(i64 length, i64 first, i64 distinct) {
    i64 *offsets = ARENA_NEW(&arena, i64, length + 1);
    char *bytes = ARENA_NEW(&arena, char, 48 * length + 16);
    offsets[0] = 3;
    for (i64 row = 0; row < length; row++) {
        i64 number = first + random_below(distinct);
        int size_bytes = sprintf(bytes + offsets[row], "%s%lx",
                                 number % 3 ? "https://example.org/\xC3\xA9/" : "",
                                 (u64)number * 40503 % 1000003);
        offsets[row + 1] = offsets[row] + (number % 50 == 7 ? 0 : size_bytes + (number % 5 == 0));
    }
    return (struct array){type_of(TYPE_STRING), length, NULL,
                          STORAGE_STRING,       bytes,  .offsets = offsets};
}

static void repeated_strings_share_a_dictionary(void **state) {
    (void)state;
    struct array segments[] = {strings_of(9000, 0, 10), strings_of(9000, 5, 10),
                               strings_of(0, 0, 1), strings_of(7, 100, 1), strings_of(50, 0, 3)};
    add_nulls(&segments[4], 100);
    struct vector *vector = round_trip(segments, COUNT_OF(segments));
    assert_string_equal(vector_describe(&arena, vector),
                        "dict(nullable(bitpacked 4, bitpacked 1), strings)");
    assert_int_equal(vector->distinct_estimate, 16);
    assert_int_equal(dictionary_rank(vector->dictionary, dictionary_string(vector->dictionary, 9)),
                     9);
    assert_int_equal(dictionary_rank(vector->dictionary, str_of((const u8 *)"zzzzzzz", 7)), 16);
    vector_release(vector);
}

static void strings_that_repeat_only_across_segments(void **state) {
    (void)state;
    struct array segments[8];
    for (size_t i = 0; i < COUNT_OF(segments); i++) segments[i] = strings_of(30000, 0, 90000);
    struct vector *vector = round_trip(segments, COUNT_OF(segments));
    assert_non_null(vector->dictionary);
    vector_release(vector);
}

static void many_repeated_strings_are_sorted_once(void **state) {
    (void)state;
    struct array segments[] = {strings_of(90000, 0, 30000), strings_of(40, 29990, 20),
                               strings_of(70000, 20000, 20000), strings_of(30, 0, 2)};
    add_nulls(&segments[2], 20);
    add_nulls(&segments[3], 100);
    struct vector *vector = round_trip(segments, COUNT_OF(segments));
    assert_in_range(vector->dictionary->strings.length, 35000, 40000);
    vector_release(vector);
}

// Too few lack the prefix for a sample to meet them, and long stretches agree well past it.
static void strings_beside_a_common_prefix_keep_their_order(void **state) {
    (void)state;
    enum { ROWS = 200000 };
    static const char *const odd[] = {"", "a", "https", "https://example.org/", "https://f", "z"};
    i64 *offsets = ARENA_NEW(&arena, i64, ROWS + 1);
    char *bytes = ARENA_NEW(&arena, char, 64 * ROWS);
    for (i64 row = 0, first_odd = ROWS - (i64)COUNT_OF(odd); row < ROWS; row++) {
        const i64 number = random_below(70000);
        char *next = bytes + offsets[row];
        offsets[row + 1] =
            offsets[row] +
            (row >= first_odd
                 ? sprintf(next, "%s", odd[row - first_odd])
                 : sprintf(next, "https://example.org/%ld/a/long/path/%ld", number % 3, number));
    }
    const struct array strings = {type_of(TYPE_STRING), ROWS,  NULL,
                                  STORAGE_STRING,       bytes, .offsets = offsets};
    struct vector *vector = round_trip(&strings, 1);
    assert_non_null(vector->dictionary);
    vector_release(vector);
}

struct adding {
    struct encoder *encoder;
    const struct array *segments;
};

static enum status add_segment(void *context, int64_t index, struct error *error) {
    const struct adding *adding = context;
    return encoder_add(adding->encoder, index, &adding->segments[index], 0, error);
}

// Some look strings up in tables that others replace.
static void threads_fill_one_set(void **state) {
    (void)state;
    struct array segments[12];
    const i64 count = COUNT_OF(segments);
    for (i64 i = 0; i < count; i++) segments[i] = strings_of(40000, 9000 * i, 25000);
    struct vector *alone = round_trip(segments, count), *together;
    struct adding adding = {encoder_open(host, test_label, count), segments};
    struct error error = {0};
    assert_int_equal(workers_run(workers, count, add_segment, &adding, &error), STATUS_OK);
    assert_int_equal(encoder_finish(adding.encoder, workers, NULL, &together, &error), STATUS_OK);
    encoder_close(adding.encoder);
    assert_int_equal(together->dictionary->strings.length, alone->dictionary->strings.length);
    for (i64 i = 0; i < count; i++)
        for (i64 row = 0; row < segments[i].length; row++)
            check_cells_equal(STORAGE_STRING, vector_cell(together, i, row),
                              array_cell(&segments[i], row));
    vector_release(alone);
    vector_release(together);
}

static void strings_that_stop_repeating_get_no_dictionary(void **state) {
    (void)state;
    struct array segments[5];
    for (size_t i = 0; i < 4; i++) segments[i] = strings_of(30000, 0, 900000);
    segments[4] = strings_of(60000, 0, 6000); // which is added first
    struct vector *vector = round_trip(segments, COUNT_OF(segments));
    assert_null(vector->dictionary);
    vector_release(vector);
}

static void a_small_set_is_merged_with_the_dictionaries_of_long_segments(void **state) {
    (void)state;
    struct array segments[] = {strings_of(20000, 0, 6000), strings_of(400000, 3000, 6000),
                               strings_of(20000, 0, 6000)};
    add_nulls(&segments[1], 20);
    struct vector *vector = round_trip(segments, COUNT_OF(segments));
    assert_in_range(vector->dictionary->strings.length, 8700, 8850);
    vector_release(vector);
}

static void strings_that_repeat_too_little_are_written_out_again(void **state) {
    (void)state;
    struct array segments[] = {strings_of(20000, 0, 9000), strings_of(30000, 0, 900000)};
    add_nulls(&segments[0], 5);
    struct vector *vector = round_trip(segments, COUNT_OF(segments));
    assert_null(vector->dictionary);
    vector_release(vector);
}

static void unique_strings_stay_as_they_are(void **state) {
    (void)state;
    struct array segments[] = {strings_of(20000, 0, 900000), strings_of(20000, 0, 900000),
                               strings_of(5, 0, 2)};
    expect_tree(segments, 3, "strings(frames(bitpacked 16, plain))");
    add_nulls(&segments[1], 5);
    expect_tree(segments, 3, "nullable(strings(frames(bitpacked 16, plain)), bitpacked 1)");
}

// Encodes a copy of the array whose values are in a holder. Returns whether that became the
// segment.
static bool takes_holder(const struct array *array, i64 size_bytes, i64 spare_bytes) {
    struct error error = {0};
    struct buffer holder;
    assert_int_equal(pool_acquire(host, ARRAY_HEADROOM_BYTES + size_bytes + spare_bytes,
                                  (struct label){"table t", "x", "reading"}, &holder, &error),
                     STATUS_OK);
    const void *start = memset(holder.data, 0xAB, (size_t)holder.size_bytes);
    struct array held = *array;
    held.values = memcpy((u8 *)holder.data + ARRAY_HEADROOM_BYTES, array->values, size_bytes);
    held.holder = &holder;
    struct vector *vector = encode_part(&held, 1, 0), *copied = round_trip(array, 1);
    const struct buffer *bytes = &vector->segments->bytes.host;
    const bool is_taken = !holder.data;
    assert_int_equal(bytes->data == start, is_taken);
    assert_string_equal(buffer_label(bytes).kind, test_label.kind);
    assert_in_range(vector->size_bytes - copied->size_bytes, 0, ARRAY_HEADROOM_BYTES);
    buffer_release(&holder);
    vector_release(copied);
    assert_int_equal(pool_in_use_bytes(host), vector->size_bytes);
    for (i64 row = 0; row < array->length; row++)
        check_cells_equal(array->storage, vector_cell(vector, 0, row), array_cell(array, row));
    vector_release(vector);
    return is_taken;
}

static void plain_values_stay_in_their_buffer(void **state) {
    (void)state;
    struct array strings = strings_of(40000, 0, 90000000);
    *(i64 *)strings.offsets = 0;
    assert_true(takes_holder(&strings, strings.offsets[strings.length], 1 << 20));
    assert_false(takes_holder(&strings, strings.offsets[strings.length], 1 << 10));
    add_nulls(&strings, 10);
    assert_true(takes_holder(&strings, strings.offsets[strings.length], 1 << 20));

    struct array floats = numbers_of(type_of(TYPE_FLOAT64), 50001);
    FILL(floats, random_word());
    assert_true(takes_holder(&floats, floats.length * 8, 256));
    floats.length = 5000;
    assert_false(takes_holder(&floats, floats.length * 8, 1 << 20));

    struct array packed = numbers_of(type_of(TYPE_INT64), 200000);
    FILL(packed, random_below(1 << 30));
    assert_false(takes_holder(&packed, packed.length * 8, 1 << 20));
}

static struct vector *encode_postponing(const struct array *segments, i64 count, i64 limit_bytes) {
    struct encoder *encoder = encoder_open(host, test_label, count);
    encoder_keep_notes(encoder);
    encoder_postpone_dictionary(encoder, limit_bytes);
    return add_and_finish(encoder, segments, count, 0);
}

static void a_postponed_dictionary_is_built_on_resuming(void **state) {
    (void)state;
    struct array segments[] = {strings_of(40000, 0, 9000), strings_of(40000, 0, 9000),
                               strings_of(7, 20000, 3)};
    const i64 count = COUNT_OF(segments);
    add_nulls(&segments[1], 10);
    struct vector *provisional = encode_postponing(segments, count, 1 << 24);
    assert_true(provisional->is_provisional && !provisional->dictionary);
    struct encoder *encoder = encoder_open(host, test_label, count);
    encoder_resume(encoder, provisional, count);
    struct vector *resumed = add_and_finish(encoder, NULL, 0, 0);
    struct vector *usual = encode_postponing(segments, count, 1 << 16);
    assert_false(resumed->is_provisional || usual->is_provisional);
    assert_int_equal(resumed->size_bytes, usual->size_bytes);
    for (i64 i = 0; i < count; i++)
        for (i64 row = 0; row < segments[i].length; row++) {
            const struct cell cell = array_cell(&segments[i], row);
            check_cells_equal(STORAGE_STRING, vector_cell(provisional, i, row), cell);
            check_cells_equal(STORAGE_STRING, vector_cell(resumed, i, row), cell);
        }
    vector_release(provisional);
    vector_release(resumed);
    vector_release(usual);
}

static void only_many_repeated_strings_are_postponed(void **state) {
    (void)state;
    const struct array cases[][2] = {{strings_of(40000, 0, 50), strings_of(40000, 0, 50)},
                                     {strings_of(40000, 0, 9000), strings_of(400000, 0, 50)},
                                     {strings_of(40000, 0, 900000), strings_of(40000, 0, 900000)}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct vector *vector = encode_postponing(cases[i], 2, 1 << 28);
        assert_false(vector->is_provisional);
        assert_int_equal(vector->dictionary != NULL, i < 2);
        vector_release(vector);
    }
}

static void coded_input(void **state) {
    (void)state;
    static const i64 sizes[][2] = {{40, 10}, {40, 40}, {100000, 20}, {30000, 30000}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct array entries = strings_of(sizes[i][0], 0, sizes[i][0] * (i < 2 ? 1 : 20));
        struct array array = numbers_of(type_of(TYPE_INT32), 20000);
        add_nulls(&array, 10);
        FILL(array, array.valid[row] ? random_below(sizes[i][1]) : I32_MAX);
        array.type = type_of(TYPE_STRING);
        array.dictionary = &entries;
        struct vector *vector = round_trip(&array, 1);
        if (i < 3) assert_in_range(vector->dictionary->strings.length, 2, sizes[i][1]);
        vector_release(vector);
    }
}

static void nested_parts(void **state) {
    (void)state;
    const struct type *type = type_parse(&arena, "list<struct<a: list<int32>, b: int32>>");
    const struct type *element = type->fields[0].type, *integer = type_of(TYPE_INT32);
    const struct array inner = {integer, 6, NULL, STORAGE_I32, .values = (i32[]){0, 1, 2, 3, 4, 5}};
    const struct array fields[] = {
        {element->fields[0].type, 4, .offsets = (i64[]){0, 1, 3, 3, 6}, .children = &inner},
        {integer, 4, NULL, STORAGE_I32, .values = (i32[]){10, 11, 12, 13}}};
    const struct array structs = {element, 4, (u8[]){1, 1, 0, 1}, .children = fields};
    const struct array lists = {type, 3, (u8[]){1, 0, 1}, .offsets = (i64[]){1, 3, 3, 4},
                                .children = &structs};
    static const i64 expected[][6] = {
        {4, 0, 2, 2, 3}, {3, 1, 0, 1}, {4, 0, 2, 2, 5}, {5, 1, 2, 3, 4, 5}, {3, 11, 12, 13}};
    for (int part = 0; part < type_part_count(type); part++) {
        struct vector *vector = encode_part(&lists, 1, part);
        assert_int_equal(vector->length, expected[part][0]);
        for (i64 row = 0; row < vector->length; row++) {
            assert_true(vector_cell(vector, 0, row).value == expected[part][row + 1]);
            assert_int_equal(vector_cell(vector, 0, row).valid, part != 0 || row != 1);
        }
        assert_int_equal(vector->longest_list, part == 0 ? 2 : part == 2 ? 3 : 0);
        vector_release(vector);
    }
}

static void a_cut_keeps_only_its_blocks(void **state) {
    (void)state;
    struct array array = numbers_of(type_of(TYPE_INT32), 100000);
    FILL(array, random_below(256));
    struct vector *vector = round_trip(&array, 1);
    struct segment cut;
    struct error error = {0};
    assert_int_equal(segment_cut(vector->segments, 5119, 5121, host, &cut, &error), STATUS_OK);
    assert_in_range(cut.bytes.host.size_bytes, 2 * 1024, 2 * 1024 + 512);
    segment_release(&cut);
    vector_release(vector);
}

static void an_entry_that_one_row_uses_is_found(void **state) {
    (void)state;
    const struct array entries = strings_of(2, 0, 900000);
    struct array array = numbers_of(type_of(TYPE_INT32), 35000);
    array.type = type_of(TYPE_STRING);
    array.dictionary = &entries;
    for (i64 only = array.length - 1; only >= 0; only -= 2047) {
        FILL(array, row == only);
        struct vector *vector = round_trip(&array, 1);
        assert_int_equal(vector->dictionary->strings.length, 2);
        vector_release(vector);
    }
}

static void a_full_budget_leaks_nothing(void **state) {
    (void)state;
    const struct array segments[] = {strings_of(6000, 0, 5000), strings_of(6000, 0, 50),
                                     strings_of(9, 0, 9)};
    int failures = 0;
    enum status status = STATUS_OUT_OF_MEMORY;
    for (i64 limit_bytes = 1024; status != STATUS_OK; limit_bytes += limit_bytes / 16, failures++) {
        struct pool *small = pool_open(NULL, limit_bytes);
        struct encoder *encoder = encoder_open(small, test_label, COUNT_OF(segments));
        struct error error = {0};
        struct vector *vector = NULL;
        status = STATUS_OK;
        for (i64 i = 0; status == STATUS_OK && i < (i64)COUNT_OF(segments); i++)
            status = encoder_add(encoder, i, &segments[i], 0, &error);
        if (status == STATUS_OK) status = encoder_finish(encoder, workers, NULL, &vector, &error);
        assert_true(status == STATUS_OK || status == STATUS_OUT_OF_MEMORY);
        encoder_close(encoder);
        vector_release(vector);
        error_release(&error);
        assert_int_equal(pool_in_use_bytes(small), 0);
        pool_close(small);
    }
    assert_true(failures > 10);
}

static void type_names(void **state) {
    (void)state;
    static const char *const names[][2] = {
        {"BIGINT", "int64"},
        {"int8", "int8"},
        {"double precision", "float64"},
        {"varchar(10)", "string"},
        {"numeric( 15 , 2 )", "decimal(15,2)"},
        {"decimal", "decimal(18,3)"},
        {"timestamp(us)", "timestamp"},
        {"timestamp with time zone", "timestamp(us,UTC)"},
        {"timestamp_ns", "timestamp(ns)"},
        {"timestamp(3, Europe/Paris)", "timestamp(ms,Europe/Paris)"},
        {"duration(s)", "duration(s)"},
        {"int[][]", "list<list<int32>>"},
        {"struct(a int, \"b \"\"c\" date[])", "struct<a: int32, \"b \"\"c\": list<date>>"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct type *type = type_parse(&arena, names[i][0]);
        assert_string_equal(type_name(&arena, type), names[i][1]);
        assert_true(type_equal(type, type_parse(&arena, names[i][1])));
    }
    static const char *const wrong[] = {"",
                                        "int7",
                                        "int32 x",
                                        "decimal(39,0)",
                                        "decimal(2,3)",
                                        "list<",
                                        "list<int32",
                                        "struct<a: int, a: int>",
                                        "time(ms,UTC)",
                                        "struct<\"a"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) assert_null(type_parse(&arena, wrong[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        COLUMN_TEST(every_type_and_width),
        COLUMN_TEST(unlike_segments),
        COLUMN_TEST(floats_keep_every_bit),
        COLUMN_TEST(each_form_is_chosen),
        COLUMN_TEST(segments_get_one_shape),
        COLUMN_TEST(statistics_span_segments),
        COLUMN_TEST(narrow_input_of_a_wide_type),
        COLUMN_TEST(repeated_strings_share_a_dictionary),
        COLUMN_TEST(strings_that_repeat_only_across_segments),
        COLUMN_TEST(many_repeated_strings_are_sorted_once),
        COLUMN_TEST(strings_beside_a_common_prefix_keep_their_order),
        COLUMN_TEST(threads_fill_one_set),
        COLUMN_TEST(strings_that_stop_repeating_get_no_dictionary),
        COLUMN_TEST(a_small_set_is_merged_with_the_dictionaries_of_long_segments),
        COLUMN_TEST(strings_that_repeat_too_little_are_written_out_again),
        COLUMN_TEST(unique_strings_stay_as_they_are),
        COLUMN_TEST(plain_values_stay_in_their_buffer),
        COLUMN_TEST(a_postponed_dictionary_is_built_on_resuming),
        COLUMN_TEST(only_many_repeated_strings_are_postponed),
        COLUMN_TEST(coded_input),
        COLUMN_TEST(an_entry_that_one_row_uses_is_found),
        COLUMN_TEST(nested_parts),
        COLUMN_TEST(a_cut_keeps_only_its_blocks),
        COLUMN_TEST(a_full_budget_leaks_nothing),
        COLUMN_TEST(type_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
