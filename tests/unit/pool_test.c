// The pools and residency, on the emulated GPU, which checks every copy and release.
#include "engine/base/arena.h"
#include "engine/device/cpu/cpu.h"
#include "engine/device/pages.h"
#include "engine/memory/residency.h"
#include "tests/device/emulated.h"
#include "tests/device/random.h"

#include <pthread.h>
#include <setjmp.h>

#include <cmocka.h>

enum { ITEMS = 40, ITEM_BYTES = 1000, ROOM = 10, BUDGET_BYTES = ROOM * ITEM_BYTES };

static const struct label scratch = {"plan 1", "groups", "hash table"};

static struct workers *workers;
static struct device *device;
static struct stream *stream;
static struct pool *pool, *host;
static struct error error;
static struct movable movables[ITEMS], *items[ITEMS];
static const void *addresses[ITEMS];
static int64_t moved_bytes;

KERNEL(interpret_on_cpu) { (void)launch, (void)block, (void)shared; }

static int set_up(void **state) {
    workers = workers_open(2);
    if (*state)
        device = cpu_open(workers);
    else if (emulated_open(&(struct device_options){.workers = workers}, NULL, &device, &error))
        return 1;
    pool = pool_open(device, BUDGET_BYTES);
    host = pool_open(NULL, ITEMS * ITEM_BYTES);
    moved_bytes = 0;
    for (int i = 0; i < ITEMS; i++) {
        items[i] = &movables[i];
        struct label label = {"table trips", i % 2 ? "fare" : "tip", "column"};
        if (pool_acquire(host, ITEM_BYTES, label, &items[i]->host, &error)) return 1;
        memset(items[i]->host.data, i, ITEM_BYTES);
    }
    return device->stream_take(device, false, &stream, &error);
}

static int tear_down(void **state) {
    for (int i = 0; i < ITEMS; i++) movable_release(items[i]);
    bool has_leaked = pool_in_use_bytes(pool) || pool_in_use_bytes(host) ||
                      pool_available_bytes(pool) != BUDGET_BYTES;
    error_release(&error);
    pool_close(pool);
    pool_close(host);
    device->stream_give(stream);
    device->close(device);
    workers_close(workers);
    return (void)state, has_leaked;
}

static enum status pin(int first, int count) {
    return residency_pin(pool, stream, items + first, count, addresses, &moved_bytes, &error);
}

// Returns how many it had to copy.
static int64_t use(int first, int count) {
    moved_bytes = 0;
    assert_int_equal(pin(first, count), STATUS_OK);
    residency_unpin(pool, items + first, count);
    return moved_bytes / ITEM_BYTES;
}

static int64_t scan(int first, int stop) {
    int64_t copies = 0;
    for (; first < stop; first += 2) copies += use(first, 2);
    return copies;
}

static bool holds_item(struct stream *on, const void *address, int item) {
    u8 bytes[ITEM_BYTES];
    struct error failure = {0};
    device->download(on, bytes, address, sizeof bytes);
    return device->wait(on, &failure) == STATUS_OK && bytes[0] == item &&
           memcmp(bytes, bytes + 1, sizeof bytes - 1) == 0;
}

static void assert_json(json_t *actual, const char *expected) {
    json_t *parsed = json_loads(expected, 0, NULL);
    assert_non_null(parsed);
    if (!json_equal(actual, parsed)) fail_msg("got %s", json_dumps(actual, 0));
    json_decref(parsed);
}

static void the_report_merges_sorts_and_adds_up(void **state) {
    struct buffer held, refused;
    assert_int_equal(pool_acquire(pool, 1500, scratch, &held, &error), STATUS_OK);
    assert_int_equal(pin(0, 1), STATUS_OK);
    use(1, 3);
    assert_int_equal(pool_available_bytes(pool), 7500);
    assert_int_equal(pool_acquire(pool, 7501, scratch, &refused, &error), STATUS_OUT_OF_MEMORY);
    assert_null(refused.allocation);
    assert_non_null(strstr(error.detail, "for \"groups\" of"));
    assert_non_null(strstr(error.detail, "--device-memory"));
    assert_int_equal(json_array_size(json_object_get(error.extra, "tried")), 1);
    report_add_tried(&error, "spilled %d", 2);
    assert_int_equal(json_array_size(json_object_get(error.extra, "tried")), 2);
    json_object_del(error.extra, "tried");
    json_object_del(error.extra, "tiers");
    assert_int_equal(error.exhaustion.tier, MEMORY_DEVICE);
#define TEXT_OF(...) #__VA_ARGS__
    // clang-format off
    assert_json(error.extra, TEXT_OF({
        "memory": "device", "requested_bytes": 7501, "limit_bytes": 10000, "in_use_bytes": 5500,
        "peak_bytes": 5500, "allocations": [
        {"owner": "table trips", "name": "fare", "kind": "column", "size_bytes": 2000, "spillable": true},
        {"owner": "table trips", "name": "tip", "kind": "column", "size_bytes": 2000, "spillable": false},
        {"owner": "plan 1", "name": "groups", "kind": "hash table", "size_bytes": 1500, "spillable": false}]}));
    // clang-format on

    assert_int_equal(pool_acquire(pool, 7500, scratch, &refused, &error), STATUS_OK);
    assert_true(residency_holds(pool, items[0]));
    assert_int_equal(residency_missing_bytes(pool, items, 4), 3 * ITEM_BYTES);
    residency_unpin(pool, items, 1);
    buffer_release(&refused);
    buffer_release(&held);
    (void)state;
}

static void a_name_that_is_not_utf8_is_still_reported(void **state) {
    struct buffer charge;
    assert_int_equal(pool_charge(pool, 1, scratch, &charge, &error), STATUS_OK);
    assert_null(charge.data);
    buffer_relabel(&charge, (struct label){"cache", "a\xFF", "plan"});
    json_t *description = pool_describe(pool);
    json_t *first = json_array_get(json_object_get(description, "allocations"), 0);
    assert_string_equal(json_string_value(json_object_get(first, "name")), "a?");
    json_decref(description);
    buffer_release(&charge);
    (void)state;
}

static void a_pin_is_all_or_nothing(void **state) {
    struct movable *twice[] = {items[3], items[4], items[3]};
    assert_int_equal(residency_pin(pool, stream, twice, 3, addresses, &moved_bytes, &error),
                     STATUS_OK);
    assert_int_equal(moved_bytes, 2 * ITEM_BYTES);
    assert_ptr_equal(addresses[0], addresses[2]);
    assert_true(holds_item(stream, addresses[0], 3) && holds_item(stream, addresses[1], 4));
    assert_int_equal(addresses[0] == items[3]->host.data, device->reads_host);
    residency_unpin(pool, twice, 3);

    assert_int_equal(pin(0, ROOM + 1), STATUS_OUT_OF_MEMORY);
    assert_int_equal(pool_in_use_bytes(pool), 2 * ITEM_BYTES);
    assert_int_equal(pool_available_bytes(pool), BUDGET_BYTES);
    assert_int_equal(use(0, ROOM), ROOM - 2);
    (void)state;
}

static void a_big_scan_spares_the_hot_set(void **state) {
    use(0, 4), use(0, 4);
    for (int round = 0; round < 3; round++) {
        // From the second round on, it also finds its own first windows.
        assert_int_equal(scan(4, ITEMS), ITEMS - 4 - (round ? 4 : 0));
        assert_int_equal(use(0, 4), 0);
    }
    (void)state;
}

static void a_new_working_set_replaces_a_stale_one(void **state) {
    use(0, ROOM), use(0, ROOM);
    scan(20, 28), scan(20, 28);
    assert_int_equal(scan(20, 28), 0);
    (void)state;
}

static void a_failed_allocation_is_like_a_full_budget(void **state) {
    struct buffer buffer;
    use(0, 2);
    for (int left = 1; left >= 0; left--) {
        emulated_faults(device)->allocation = 1;
        assert_int_equal(pool_acquire(pool, 100, scratch, &buffer, &error), STATUS_OK);
        buffer_release(&buffer);
        assert_int_equal(pool_in_use_bytes(pool), left * ITEM_BYTES);
    }
    emulated_faults(device)->allocation = 1;
    assert_int_equal(pool_acquire(pool, 100, scratch, &buffer, &error), STATUS_OUT_OF_MEMORY);
    assert_non_null(strstr(error.detail, "other programs"));
    assert_int_equal(json_array_size(json_object_get(error.extra, "allocations")), 0);
    (void)state;
}

static void a_failed_pin_leaves_nothing_resident(void **state) {
    struct faults *faults = emulated_faults(device);
    for (int step = 0; step < 6; step++) {
        *(step < 3 ? &faults->allocation : &faults->copy) = step % 3 + 1;
        assert_int_equal(pin(0, 3), step < 3 ? STATUS_OUT_OF_MEMORY : STATUS_INTERNAL);
        assert_int_equal(residency_missing_bytes(pool, items, 3), 3 * ITEM_BYTES);
        assert_int_equal(pool_in_use_bytes(pool), 0);
    }
    assert_int_equal(use(0, 3), 3);
    (void)state;
}

static int64_t drop_one(void *context, int64_t wanted_bytes) {
    int *dropped = context;
    assert_true(wanted_bytes > 0);
    if (*dropped == 3) return 0;
    movable_release(items[(*dropped)++]);
    return ITEM_BYTES;
}

static void the_host_pool_asks_for_columns_back(void **state) {
    struct buffer first, second;
    int dropped = 0;
    pool_set_reclaimer(host, drop_one, &dropped);
    use(0, 1);
    assert_int_equal(pool_acquire(host, 1500, scratch, &first, &error), STATUS_OK);
    assert_int_equal(dropped, 2);
    assert_int_equal(pool_in_use_bytes(pool), 0);
    assert_int_equal(pool_acquire(host, 1501, scratch, &second, &error), STATUS_OUT_OF_MEMORY);
    assert_string_equal(json_string_value(json_object_get(error.extra, "memory")), "host");
    assert_non_null(strstr(
        json_string_value(json_array_get(json_object_get(error.extra, "tried"), 0)), "dropped"));
    buffer_release(&first);
    (void)state;
}

struct client {
    pthread_t thread;
    u64 seed;
    int choices; // of where its two items start
    int64_t moved_bytes, wrong;
};

static void *pin_at_random(void *argument) {
    struct client *client = argument;
    struct error failure = {0};
    struct stream *own;
    if (device->stream_take(device, false, &own, &failure)) return client->wrong++, NULL;
    for (int i = 0; i < 150; i++) {
        int first = (int)random_below(&client->seed, client->choices);
        const void *found[2];
        if (residency_pin(pool, own, items + first, 2, found, &client->moved_bytes, &failure)) {
            client->wrong++;
            break;
        }
        client->wrong += !holds_item(own, found[0], first) + !holds_item(own, found[1], first + 1);
        residency_unpin(pool, items + first, 2);
    }
    device->stream_give(own);
    return NULL;
}

static int64_t pin_side_by_side(int choices) {
    struct client clients[ROOM / 2];
    int64_t total_bytes = 0;
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = (struct client){.seed = i << 32, .choices = choices};
        assert_int_equal(pthread_create(&clients[i].thread, NULL, pin_at_random, &clients[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++) pthread_join(clients[i].thread, NULL);
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        assert_int_equal(clients[i].wrong, 0);
        total_bytes += clients[i].moved_bytes;
    }
    return total_bytes;
}

static void plans_share_one_copy_and_never_lose_a_pinned_one(void **state) {
    assert_int_equal(pin_side_by_side(ROOM - 1), BUDGET_BYTES);
    assert_true(pin_side_by_side(ITEMS - 1) > BUDGET_BYTES);
    (void)state;
}

// More than a batch of them, of odd sizes, and one too small to have pages of its own.
enum { LARGE_ITEMS = BATCHED_UPLOADS + 3, LARGE_BYTES = 14777 };

static struct {
    struct pool *pool, *host;
    struct movable movables[LARGE_ITEMS], *items[LARGE_ITEMS];
    const void *addresses[LARGE_ITEMS];
} large;

static void open_large(void) {
    large.pool = pool_open(device, LARGE_ITEMS * LARGE_BYTES);
    large.host = pool_open(NULL, I64_MAX);
    for (int i = 0; i < LARGE_ITEMS; i++) {
        struct buffer *bytes = &(large.items[i] = &large.movables[i])->host;
        assert_int_equal(
            pool_acquire(large.host, i ? LARGE_BYTES : ITEM_BYTES, scratch, bytes, &error),
            STATUS_OK);
        memset(bytes->data, i, (size_t)bytes->size_bytes);
    }
}

static void close_large(void) {
    for (int i = 0; i < LARGE_ITEMS; i++) movable_release(large.items[i]);
    assert_int_equal(emulated_locking(device)->locked_bytes, 0);
    assert_int_equal(pool_in_use_bytes(large.pool), 0);
    pool_close(large.pool);
    pool_close(large.host);
}

static void check_and_unpin_large(void) {
    for (int i = 0; i < LARGE_ITEMS; i++)
        assert_memory_equal(large.addresses[i], large.items[i]->host.data,
                            (size_t)large.items[i]->host.size_bytes);
    residency_unpin(large.pool, large.items, LARGE_ITEMS);
}

static void pin_large(void) {
    assert_int_equal(residency_pin(large.pool, stream, large.items, LARGE_ITEMS, large.addresses,
                                   &moved_bytes, &error),
                     STATUS_OK);
    check_and_unpin_large();
}

static void evict_large(void) {
    struct buffer all;
    assert_int_equal(pool_charge(large.pool, pool_limit_bytes(large.pool), scratch, &all, &error),
                     STATUS_OK);
    buffer_release(&all);
}

static void open_large_after_copies(int count) {
    open_large();
    for (int round = 0; round < count; round++) {
        evict_large();
        pin_large();
    }
}

static void only_what_is_copied_often_is_locked(void **state) {
    const struct locking *locking = emulated_locking(device);
    open_large_after_copies(COPIES_BEFORE_LOCKING);
    pin_large();
    assert_int_equal(locking->attempts, 0);
    for (int round = 1; round <= 2; round++) {
        evict_large();
        pin_large();
        assert_int_equal(locking->attempts, LARGE_ITEMS - 1);
        assert_int_equal(locking->uploaded_bytes, round * (LARGE_ITEMS - 1) * LARGE_BYTES);
    }
    close_large();
    (void)state;
}

static void what_cannot_be_locked_is_staged_and_not_tried_again(void **state) {
    struct locking *locking = emulated_locking(device);
    locking->limit_bytes = 5 * pages_own_bytes(LARGE_BYTES);
    open_large_after_copies(COPIES_BEFORE_LOCKING);
    for (int round = 0; round < 2; round++) {
        evict_large();
        pin_large();
    }
    assert_int_equal(locking->attempts, LARGE_ITEMS - 1);
    assert_int_equal(locking->uploaded_bytes, 2 * 5 * LARGE_BYTES);
    close_large();
    (void)state;
}

static void a_failed_allocation_waits_for_the_batches_before_it(void **state) {
    open_large_after_copies(COPIES_BEFORE_LOCKING);
    evict_large();
    emulated_faults(device)->allocation = LARGE_ITEMS;
    assert_int_equal(residency_pin(large.pool, stream, large.items, LARGE_ITEMS, large.addresses,
                                   &moved_bytes, &error),
                     STATUS_OUT_OF_MEMORY);
    assert_int_equal(emulated_locking(device)->uploaded_bytes, BATCHED_UPLOADS * LARGE_BYTES);
    assert_int_equal(pool_in_use_bytes(large.pool), 0);
    close_large();
    (void)state;
}

// On one thread, so that waiting for the first pin's owner would never end.
static void a_pin_ends_the_started_copies_that_it_needs(void **state) {
    struct stream *other;
    assert_int_equal(device->stream_take(device, false, &other, &error), STATUS_OK);
    open_large_after_copies(COPIES_BEFORE_LOCKING - 1);
    evict_large();
    for (int fails = 0; fails <= 1; fails++) {
        struct pinning *pinning;
        emulated_faults(device)->copy = fails;
        assert_int_equal(residency_start(large.pool, other, large.items, LARGE_ITEMS,
                                         large.addresses, NULL, &pinning, &error),
                         STATUS_OK);
        assert_int_equal(residency_is_direct(pinning), fails);
        pin_large();
        assert_int_equal(residency_finish(&pinning, &moved_bytes, &error),
                         fails ? STATUS_INTERNAL : STATUS_OK);
        if (!fails) check_and_unpin_large();
        evict_large();
    }
    close_large();
    device->stream_give(other);
    (void)state;
}

#define ON_GPU(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define ON_CPU(name) cmocka_unit_test_prestate_setup_teardown(name, set_up, tear_down, "cpu")

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_GPU(the_report_merges_sorts_and_adds_up),
        ON_CPU(the_report_merges_sorts_and_adds_up),
        ON_GPU(a_name_that_is_not_utf8_is_still_reported),
        ON_GPU(a_pin_is_all_or_nothing),
        ON_CPU(a_pin_is_all_or_nothing),
        ON_GPU(a_big_scan_spares_the_hot_set),
        ON_GPU(a_new_working_set_replaces_a_stale_one),
        ON_GPU(a_failed_allocation_is_like_a_full_budget),
        ON_GPU(a_failed_pin_leaves_nothing_resident),
        ON_GPU(the_host_pool_asks_for_columns_back),
        ON_GPU(plans_share_one_copy_and_never_lose_a_pinned_one),
        ON_GPU(only_what_is_copied_often_is_locked),
        ON_GPU(what_cannot_be_locked_is_staged_and_not_tried_again),
        ON_GPU(a_failed_allocation_waits_for_the_batches_before_it),
        ON_GPU(a_pin_ends_the_started_copies_that_it_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
