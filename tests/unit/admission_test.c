#include "engine/base/log.h"
#include "engine/schedule/admission.h"
#include "tests/device/random.h"

#include <pthread.h>
#include <setjmp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

enum { BUDGET_BYTES = 1000 };

static struct pool *pool;
static struct admission *admission;

struct client {
    struct watch watch;
    int socket, looks; // at whether it has left
    struct entrant *entrant;
    struct error error;
    pthread_t thread;
    u64 seed;
};

static int set_up(void **state) {
    pool = pool_open(NULL, BUDGET_BYTES);
    admission = admission_open(pool, 1000, 4);
    return (void)state, 0;
}

static int tear_down(void **state) {
    bool is_clear = admission_unreserved_bytes(admission) == BUDGET_BYTES;
    admission_close(admission);
    pool_close(pool);
    return (void)state, !is_clear;
}

static enum status enter(struct client *client, const char *id, enum priority priority) {
    return admission_enter(admission, id, priority, &client->watch, client->socket,
                           &client->entrant, &client->error);
}

static enum status reserve(struct client *client, int64_t size_bytes) {
    return admission_reserve(client->entrant, size_bytes, NULL, &client->error);
}

static void *reserve_half(void *client) { return (void *)(long)reserve(client, BUDGET_BYTES / 2); }

static bool lists(size_t index, const char *key, json_t *expected) {
    json_t *list = admission_list(admission);
    bool is_equal = json_equal(
        json_object_get(json_array_get(json_object_get(list, "plans"), index), key), expected);
    json_decref(list), json_decref(expected);
    return is_equal;
}

// Leaves `waiter` queued, on its own thread, behind `holder`.
static void queue_up(struct client *holder, struct client *waiter) {
    assert_int_equal(enter(holder, NULL, PRIORITY_BATCH), STATUS_OK);
    assert_int_equal(reserve(holder, BUDGET_BYTES), STATUS_OK);
    assert_int_equal(enter(waiter, "mine", PRIORITY_INTERACTIVE), STATUS_OK);
    assert_int_equal(pthread_create(&waiter->thread, NULL, reserve_half, waiter), 0);
    while (!lists(1, "state", json_string("queued"))) usleep(100);
}

static void finish(struct client *holder, struct client *waiter, enum status expected) {
    void *status;
    pthread_join(waiter->thread, &status);
    assert_int_equal((long)status, expected);
    admission_leave(waiter->entrant);
    admission_leave(holder->entrant);
}

static void a_waiter_runs_once_there_is_room(void **state) {
    struct client holder = {0}, waiter = {0};
    queue_up(&holder, &waiter);
    admission_progress(holder.entrant, 1, 4);
    assert_true(lists(0, "progress", json_real(0.25)));
    assert_true(lists(0, "reserved_bytes", json_integer(BUDGET_BYTES)));
    assert_true(lists(1, "id", json_string("mine")));
    assert_string_equal(admission_owner(waiter.entrant), "plan mine");
    assert_true(admission_should_yield(holder.entrant));
    assert_true(admission_resize(holder.entrant, BUDGET_BYTES / 2));
    assert_false(admission_resize(holder.entrant, BUDGET_BYTES / 2 + 1));
    assert_int_equal(admission_queued_us(holder.entrant), 0);
    finish(&holder, &waiter, STATUS_OK);
    (void)state;
}

static void a_waiter_is_cancelled_by_its_id(void **state) {
    struct client holder = {0}, waiter = {0};
    queue_up(&holder, &waiter);
    assert_int_equal(admission_cancel(admission, "other", false, &holder.error), STATUS_NOT_FOUND);
    assert_int_equal(admission_cancel(admission, "mine", false, &holder.error), STATUS_OK);
    finish(&holder, &waiter, STATUS_CANCELLED);
    assert_false(holder.watch.cancelled);
    (void)state;
}

static bool has_closed(void *context) {
    struct client *client = context;
    client->looks++;
    return !recv(client->socket, &(char){0}, 1, MSG_DONTWAIT);
}

static void a_waiter_sleeps_until_its_client_leaves(void **state) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct client holder = {0},
                  waiter = {{.client_left = has_closed, .client = &waiter}, .socket = ends[0]};
    queue_up(&holder, &waiter);
    usleep(250000);
    close(ends[1]);
    finish(&holder, &waiter, STATUS_CANCELLED);
    assert_in_range(waiter.looks, 1, 2);
    close(ends[0]);
    (void)state;
}

static void a_new_plan_replaces_the_one_with_its_id(void **state) {
    struct client holder = {0}, waiter = {0}, successor = {0};
    queue_up(&holder, &waiter);
    assert_int_equal(enter(&successor, "mine", PRIORITY_NORMAL), STATUS_OK);
    finish(&holder, &waiter, STATUS_CANCELLED);
    assert_false(successor.watch.cancelled);
    admission_leave(successor.entrant);
    (void)state;
}

static void stopping_cancels_all_and_refuses_more(void **state) {
    struct client holder = {0}, waiter = {0}, late = {0};
    queue_up(&holder, &waiter);
    admission_stop(admission);
    assert_int_equal(enter(&late, NULL, PRIORITY_NORMAL), STATUS_BUSY);
    finish(&holder, &waiter, STATUS_CANCELLED);
    assert_true(holder.watch.cancelled);
    (void)state;
}

static void waiting_ends_at_the_deadline_and_too_much_fails_at_once(void **state) {
    struct client holder = {0}, late = {.watch.deadline_us = clock_now_us() + 2000};
    assert_int_equal(enter(&holder, NULL, PRIORITY_NORMAL), STATUS_OK);
    assert_int_equal(enter(&late, NULL, PRIORITY_NORMAL), STATUS_OK);
    assert_string_not_equal(admission_id(holder.entrant), admission_id(late.entrant));
    assert_int_equal(reserve(&holder, BUDGET_BYTES), STATUS_OK);
    assert_int_equal(reserve(&late, 1), STATUS_TIMEOUT);
    assert_int_equal(reserve(&late, BUDGET_BYTES + 1), STATUS_OUT_OF_MEMORY);
    assert_int_equal(json_integer_value(json_object_get(late.error.extra, "requested_bytes")),
                     BUDGET_BYTES + 1);
    error_release(&late.error);
    admission_leave(late.entrant);
    admission_leave(holder.entrant);
    (void)state;
}

// The pool would refuse a charge if the reservations ever added up to more than the budget.
static void *run_plans(void *argument) {
    struct client *client = argument;
    enum status status = STATUS_OK;
    for (int i = 0; i < 300 && status == STATUS_OK; i++) {
        struct buffer buffer = {0};
        int64_t size_bytes = random_below(&client->seed, BUDGET_BYTES + 1);
        status = enter(client, NULL, (enum priority)random_below(&client->seed, 3));
        if (status == STATUS_OK) status = reserve(client, size_bytes / 2);
        if (status == STATUS_OK && !admission_resize(client->entrant, size_bytes))
            status = reserve(client, size_bytes);
        if (status == STATUS_OK)
            status = pool_charge(pool, size_bytes, (struct label){"cache", "a", "b"}, &buffer,
                                 &client->error);
        sched_yield();
        buffer_release(&buffer);
        admission_leave(client->entrant);
    }
    return (void *)(long)status;
}

static void many_clients_share_the_budget(void **state) {
    struct client clients[8] = {0};
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i].seed = i << 32;
        assert_int_equal(pthread_create(&clients[i].thread, NULL, run_plans, &clients[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        void *status;
        pthread_join(clients[i].thread, &status);
        assert_int_equal((long)status, STATUS_OK);
    }
    (void)state;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_waiter_runs_once_there_is_room),
        TEST(a_waiter_is_cancelled_by_its_id),
        TEST(a_waiter_sleeps_until_its_client_leaves),
        TEST(a_new_plan_replaces_the_one_with_its_id),
        TEST(stopping_cancels_all_and_refuses_more),
        TEST(waiting_ends_at_the_deadline_and_too_much_fails_at_once),
        TEST(many_clients_share_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
