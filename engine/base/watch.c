#include "engine/base/watch.h"

#include "engine/base/log.h"

#include <inttypes.h>

void watch_cancel(struct watch *watch) {
    __atomic_store_n(&watch->cancelled, true, __ATOMIC_RELAXED);
}

enum status watch_check(const struct watch *watch, struct error *error) {
    if (!watch) return STATUS_OK;
    if (__atomic_load_n(&watch->cancelled, __ATOMIC_RELAXED))
        return error_set(error, STATUS_CANCELLED, "The plan was cancelled.");
    if (watch->deadline_us && clock_now_us() >= watch->deadline_us)
        return error_set(error, STATUS_TIMEOUT,
                         "The plan did not finish in %" PRId64
                         " ms. Raise options.timeout_ms or ask for less.",
                         watch->timeout_ms);
    if (watch->client_left && watch->client_left(watch->client))
        return error_set(error, STATUS_CANCELLED, "The client closed its connection.");
    return STATUS_OK;
}
