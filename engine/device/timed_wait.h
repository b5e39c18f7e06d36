// Waiting on a condition for a while, for threads that must also look at a watch.
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <time.h>

static inline void timed_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t wait_us) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + wait_us * 1000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}
