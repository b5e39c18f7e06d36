#include "engine/device/supervisor.h"

#include "engine/base/arena.h"
#include "engine/base/log.h"
#include "engine/device/timed_wait.h"

#include <stdlib.h>

// It ticks on for a while after the last ward, so that a run of short plans never has to wake it.
enum { TICK_US = 10000, IDLE_TICKS = 100 };

struct supervisor {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    LIST_HEAD(, ward) wards;
    int idle_ticks;
    bool is_closing;
};

static void check(struct ward *ward) {
    if (!ward->is_stopped && watch_check(ward->watch, &ward->reason) == STATUS_OK) return;
    __atomic_store_n(&ward->is_stopped, true, __ATOMIC_RELAXED);
    if (ward->halt) __atomic_store_n(ward->halt, HALT_STOPPED, __ATOMIC_RELAXED);
}

static void *tick(void *argument) {
    struct supervisor *supervisor = argument;
    pthread_mutex_lock(&supervisor->lock);
    while (!supervisor->is_closing) {
        if (supervisor->idle_ticks >= IDLE_TICKS) {
            pthread_cond_wait(&supervisor->woken, &supervisor->lock);
            continue;
        }
        timed_wait(&supervisor->woken, &supervisor->lock, TICK_US);
        if (LIST_EMPTY(&supervisor->wards)) supervisor->idle_ticks++;
        struct ward *ward;
        LIST_FOREACH(ward, &supervisor->wards, link) check(ward);
    }
    pthread_mutex_unlock(&supervisor->lock);
    return NULL;
}

struct supervisor *supervisor_open(void) {
    struct supervisor *supervisor = heap_allocate(sizeof *supervisor);
    pthread_mutex_init(&supervisor->lock, NULL);
    pthread_cond_init(&supervisor->woken, NULL);
    if (pthread_create(&supervisor->thread, NULL, tick, supervisor)) {
        log_line("the system refused a thread");
        abort();
    }
    return supervisor;
}

void supervisor_close(struct supervisor *supervisor) {
    pthread_mutex_lock(&supervisor->lock);
    supervisor->is_closing = true;
    pthread_cond_signal(&supervisor->woken);
    pthread_mutex_unlock(&supervisor->lock);
    pthread_join(supervisor->thread, NULL);
    free(supervisor);
}

void supervisor_add(struct supervisor *supervisor, struct ward *ward) {
    pthread_mutex_lock(&supervisor->lock);
    LIST_INSERT_HEAD(&supervisor->wards, ward, link);
    if (supervisor->idle_ticks >= IDLE_TICKS) pthread_cond_signal(&supervisor->woken);
    supervisor->idle_ticks = 0;
    pthread_mutex_unlock(&supervisor->lock);
}

void supervisor_remove(struct supervisor *supervisor, struct ward *ward) {
    pthread_mutex_lock(&supervisor->lock);
    LIST_REMOVE(ward, link);
    pthread_mutex_unlock(&supervisor->lock);
}
