// What an open engine holds. For the files that implement engine.h.
#pragma once

#include "engine/catalog/catalog.h"
#include "engine/engine.h"

#include <stdatomic.h>

struct engine {
    struct workers *workers;
    struct device *device;
    struct pool *device_pool, *host_pool;
    struct catalog *catalog;
    struct admission *admission;
    struct cut_cache *cuts;
    struct history *history;
    struct plan_cache *plans;
    const struct entrant *_Atomic turn_holder; // see turn.h
    bool turn_is_last;                         // only the holder uses it
};
