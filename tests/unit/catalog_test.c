// The catalog from inside: holding and dropping vectors, running out of memory at every step, and
// the bound on the cache.
#include "engine/catalog/catalog_state.h"
#include "tests/unit/column_check.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 20000, COLUMNS = 3 };
static const int all_parts[COLUMNS] = {2, 0, 1};
static char folder[64];

static const char *path_of(const char *name) { return arena_print(&arena, "%s/%s", folder, name); }

static i64 number_at(i64 row) { return (i64)((u64)row * 0x9E3779B97F4A7C15UL >> 24); }

static void write_table(const char *name, i64 rows) {
    FILE *file = fopen(path_of(name), "w");
    assert_non_null(file);
    fputs("a,b,word\n", file);
    for (i64 row = 0; row < rows; row++)
        fprintf(file, "%ld,%ld,w%ld\n", number_at(row), -number_at(row), row % 5);
    assert_int_equal(fclose(file), 0);
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)kind, (void)where;
    return remove(path);
}

static int set_up_folder(void **state) {
    snprintf(folder, sizeof folder, "%s/sluice-test-XXXXXX", P_tmpdir);
    if (set_up(state) || !mkdtemp(folder)) return 1;
    write_table("t.csv", ROWS);
    return 0;
}

static int tear_down_folder(void **state) {
    return nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS) | tear_down(state);
}

static struct catalog *open_catalog(bool has_store) {
    struct catalog *catalog;
    struct error error = {0};
    struct catalog_options options = {folder, has_store ? path_of("store") : NULL, host, workers,
                                      .cache_bytes = 0};
    assert_int_equal(catalog_open(&options, &catalog, &error), STATUS_OK);
    return catalog;
}

static struct table *find_table(struct catalog *catalog, const char *name) {
    struct catalog_entry entry;
    struct error error = {0};
    assert_int_equal(catalog_find(catalog, name, NULL, &entry, &error), STATUS_OK);
    return entry.table;
}

static void check_vectors(const struct table *table, struct vector *const *vectors) {
    for (i64 segment = 0; segment < table->segment_count; segment++)
        for (i64 row = table->segment_start[segment]; row < table->segment_start[segment + 1];
             row += 97) {
            i64 at = row - table->segment_start[segment];
            assert_int_equal(vector_cell(vectors[0], segment, at).bytes[1], '0' + row % 5);
            assert_true(vector_cell(vectors[1], segment, at).value == number_at(row));
            assert_true(vector_cell(vectors[2], segment, at).value == -number_at(row));
        }
}

static enum status hold_and_check(void *table, int64_t index, struct error *error) {
    (void)index;
    struct vector *vectors[COLUMNS];
    enum status status = table_hold(table, all_parts, COLUMNS, NULL, vectors, error);
    if (status != STATUS_OK) return status;
    check_vectors(table, vectors);
    table_unhold(table, all_parts, COLUMNS);
    return STATUS_OK;
}

static enum status hold_or_reclaim(void *table, int64_t index, struct error *error) {
    if (index % 3 == 0) column_cache_reclaim(table_state_of(table)->column_cache, INT64_MAX);
    return hold_and_check(table, index, error);
}

static void only_vectors_that_nobody_holds_are_dropped(void **state) {
    (void)state;
    struct error error = {0};
    struct vector *held, *again;
    struct catalog *catalog = open_catalog(true);
    struct table *table = find_table(catalog, "t");
    assert_int_equal(workers_run(workers, 30, hold_or_reclaim, table, &error), STATUS_OK);
    assert_int_equal(hold_and_check(table, 0, &error), STATUS_OK);

    assert_int_equal(table_hold(table, all_parts, 1, NULL, &held, &error), STATUS_OK);
    assert_true(catalog_reclaim(catalog, INT64_MAX) > 2 * 5 * ROWS);
    assert_int_equal(catalog_reclaim(catalog, INT64_MAX), 0);
    assert_int_equal(table_hold(table, all_parts, 1, NULL, &again, &error), STATUS_OK);
    assert_ptr_equal(held, again);
    table_unhold(table, (int[]){all_parts[0], all_parts[0]}, 2);
    table_release(table);
    catalog_close(catalog);
}

static void a_load_that_is_cancelled_can_be_repeated(void **state) {
    (void)state;
    struct error error = {0};
    struct watch watch = {0};
    struct vector *vectors[COLUMNS];
    struct catalog *catalog = open_catalog(false);
    struct table *table = find_table(catalog, "t");
    watch_cancel(&watch);
    assert_int_equal(table_hold(table, all_parts, COLUMNS, &watch, vectors, &error),
                     STATUS_CANCELLED);
    assert_int_equal(hold_and_check(table, 0, &error), STATUS_OK);
    table_release(table);
    catalog_close(catalog);
}

static void any_shortage_of_memory_fails_cleanly(void **state) {
    (void)state;
    int failures = 0, successes = 0;
    for (i64 room_bytes = 1 << 10; room_bytes < 1 << 23; room_bytes += room_bytes / 3) {
        struct error error = {0};
        struct buffer taken;
        struct catalog_entry entry = {0};
        struct catalog *catalog = open_catalog(false);
        if (room_bytes % 2) table_release(find_table(catalog, "t"));
        i64 taken_bytes = pool_available_bytes(host) - room_bytes;
        assert_int_equal(pool_charge(host, taken_bytes, test_label, &taken, &error), STATUS_OK);
        enum status status = catalog_find(catalog, "t", NULL, &entry, &error);
        if (status == STATUS_OK) status = hold_and_check(entry.table, 0, &error);
        if (status != STATUS_OK) {
            assert_int_equal(status, STATUS_OUT_OF_MEMORY);
            assert_non_null(json_object_get(error.extra, "allocations"));
        }
        *(status == STATUS_OK ? &successes : &failures) += 1;
        buffer_release(&taken);
        table_release(entry.table);

        struct table *table = find_table(catalog, "t");
        assert_int_equal(hold_and_check(table, 0, &error), STATUS_OK);
        table_release(table);
        catalog_close(catalog);
        error_release(&error);
        assert_int_equal(pool_in_use_bytes(host), 0);
    }
    assert_true(failures && successes);
}

static void a_version_lasts_until_its_file_changes(void **state) {
    (void)state;
    struct error error = {0};
    struct catalog *catalog = open_catalog(true);
    struct table *old = find_table(catalog, "t");
    write_table("other.csv", 1);
    struct table *same = find_table(catalog, "T");
    assert_ptr_equal(same, old);
    write_table("t.csv", 10);
    struct table *changed = find_table(catalog, "t");
    assert_int_equal(changed->rows, 10);
    assert_true(table_is_retired(old) && !table_is_retired(changed));
    assert_int_equal(hold_and_check(old, 0, &error), STATUS_OK);
    table_release(old);
    table_release(same);
    table_release(changed);
    catalog_close(catalog);
}

static void the_cache_keeps_to_its_limit(void **state) {
    (void)state;
    struct error error = {0};
    struct vector *vector;
    struct catalog *catalog = open_catalog(false);
    struct table *table = find_table(catalog, "t");
    assert_int_equal(table_hold(table, all_parts + 1, 1, NULL, &vector, &error), STATUS_OK);
    i64 limit_bytes = 5 * vector->size_bytes, size_bytes = 0;
    struct disk_cache *cache = cache_open(folder, limit_bytes, host, workers);
    struct cache_key key = {0, ARENA_NEW(&arena, uint64_t, vector->segment_count),
                            vector->segment_count};
    for (int i = 0; i < 20; i++) {
        key.name++;
        cache_save(cache, key, vector, test_label, NULL);
    }

    glob_t found;
    assert_int_equal(glob(path_of("*.vector*"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat file;
        assert_int_equal(stat(found.gl_pathv[i], &file), 0);
        size_bytes += file.st_size;
    }
    globfree(&found);
    assert_in_range(size_bytes, limit_bytes / 2, limit_bytes);
    struct loaded loaded;
    assert_int_equal(cache_load(cache, key, test_label, false, NULL, NULL, &loaded, &error),
                     STATUS_OK);
    assert_int_equal(loaded.vector->size_bytes, vector->size_bytes);
    assert_true(loaded.vector->statistics.high == vector->statistics.high);
    loaded_release(&loaded);

    assert_true(cache_clear(cache));
    assert_int_equal(cache_load(cache, key, test_label, false, NULL, NULL, &loaded, &error),
                     STATUS_OK);
    assert_null(loaded.vector);
    cache_close(cache);
    table_unhold(table, all_parts + 1, 1);
    table_release(table);
    catalog_close(catalog);
}

#define CATALOG_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_folder, tear_down_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        CATALOG_TEST(only_vectors_that_nobody_holds_are_dropped),
        CATALOG_TEST(a_load_that_is_cancelled_can_be_repeated),
        CATALOG_TEST(any_shortage_of_memory_fails_cleanly),
        CATALOG_TEST(a_version_lasts_until_its_file_changes),
        CATALOG_TEST(the_cache_keeps_to_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
