// What the tests of engine/column share: a pool that must end empty, seeded random numbers, and a
// check of everything that kernels rely on in a segment.
#pragma once

#include "engine/base/workers.h"
#include "engine/column/tree.h"
#include "engine/column/vector.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static struct pool *host;
static struct workers *workers;
static struct arena arena;
static u64 random_state;
static const struct label test_label = {"table t", "x", "column"};

static inline u64 random_word(void) {
    u64 word = random_state += 0x9E3779B97F4A7C15UL;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9UL;
    word = (word ^ word >> 27) * 0x94D049BB133111EBUL;
    return word ^ word >> 31;
}

static inline i64 random_below(i64 bound) { return (i64)(random_word() % (u64)bound); }

static inline int set_up(void **state) {
    (void)state;
    host = pool_open(NULL, 1L << 30);
    workers = workers_open(2);
    random_state = 1;
    return 0;
}

static inline int tear_down(void **state) {
    (void)state;
    int leaked = pool_in_use_bytes(host) != 0;
    arena_release(&arena);
    workers_close(workers);
    pool_close(host);
    return leaked;
}

#define COLUMN_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static inline void check_node(const struct segment *segment, const struct node *node) {
    const u8 *start = segment->bytes.host.data;
    const enum encoding encoding = node_encoding(node);
    const i64 length = node->field[NODE_LENGTH];
    assert_int_equal(((const u8 *)node - start) % 16, 0);
    assert_int_equal(node->field[NODE_DATA] ? (intptr_t)node_follow(node, NODE_DATA) % 128 : 0, 0);
    if (node->field[NODE_FIRST]) check_node(segment, node_follow(node, NODE_FIRST));
    if (node->field[NODE_SECOND]) check_node(segment, node_follow(node, NODE_SECOND));
    for (i64 i = 0; encoding == ENCODING_CHUNKED && i < node->field[NODE_COUNT]; i++)
        check_node(segment, tree_chunk(node, i));
    if (encoding == ENCODING_DICT || encoding == ENCODING_PATCHED)
        assert_true(node->field[NODE_COUNT] >= 1);
    if (storage_is_float(node_storage(node))) return;
    for (i64 row = 0; row < length; row += 1 + length / 5000) {
        i128 value = tree_cell(node, row).value;
        assert_true(value >= node->low && value <= node->high);
    }
}

static inline void check_cells_equal(enum storage storage, struct cell a, struct cell b) {
    assert_int_equal(a.valid, b.valid);
    if (!a.valid) return;
    assert_true(a.value == b.value);
    if (storage == STORAGE_STRING && a.value)
        assert_memory_equal(a.bytes, b.bytes, (size_t)a.value);
}

static inline void check_same_kinds(const struct shape *shape, const struct node *node) {
    while (shape && shape->node.field[NODE_KIND] != node->field[NODE_KIND]) shape = shape->other;
    assert_non_null(shape);
    if (node->field[NODE_FIRST]) check_same_kinds(shape->first, node_follow(node, NODE_FIRST));
    if (node->field[NODE_SECOND]) check_same_kinds(shape->second, node_follow(node, NODE_SECOND));
}

static inline void check_cut(const struct vector *vector, const struct segment *segment, i64 start,
                             i64 stop) {
    struct segment cut;
    struct error error = {0};
    assert_int_equal(segment_cut(segment, start, stop, host, &cut, &error), STATUS_OK);
    assert_int_equal(cut.length, stop - start);
    const struct node *root = segment_root(&cut);
    check_same_kinds(vector->shape, root);
    for (i64 row = 0; row < cut.length; row += 1 + cut.length / 2000)
        check_cells_equal(node_storage(root), tree_cell(root, row),
                          tree_cell(segment_root(segment), start + row));
    segment_release(&cut);
}

static inline void check_segments(const struct vector *vector) {
    for (i64 i = 0; i < vector->segment_count; i++) {
        const struct segment *segment = &vector->segments[i];
        assert_int_equal(segment_root(segment)->field[NODE_LENGTH], segment->length);
        check_node(segment, segment_root(segment));
        i64 start = random_below(segment->length + 1);
        check_cut(vector, segment, start, start + random_below(segment->length - start + 1));
        check_cut(vector, segment, start, LESSER(start + 2, segment->length));
    }
}

// Row `row` of a segment, with a code replaced by its string.
static inline struct cell vector_cell(const struct vector *vector, i64 segment, i64 row) {
    struct cell cell = tree_cell(segment_root(&vector->segments[segment]), row);
    if (!vector->dictionary) return cell;
    assert_true(cell.value < vector->dictionary->strings.length);
    str string = dictionary_string(vector->dictionary, (i64)cell.value);
    cell.value = string.length;
    cell.bytes = string.data;
    return cell;
}
