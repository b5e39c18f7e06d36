// Counts the memory of requests that are not yet plans.
#include "engine/run/state.h"

#include <stdlib.h>

struct charge {
    struct buffer buffer;
};

enum status engine_charge(struct engine *engine, struct charge **charge, int64_t size_bytes,
                          struct error *error) {
    if (!*charge) *charge = heap_allocate(sizeof **charge);
    buffer_release(&(*charge)->buffer);
    return pool_charge(engine->host_pool, size_bytes,
                       (struct label){"plan (incoming)", "JSON body", "request"},
                       &(*charge)->buffer, error);
}

void charge_release(struct charge *charge) {
    if (charge) buffer_release(&charge->buffer);
    free(charge);
}
