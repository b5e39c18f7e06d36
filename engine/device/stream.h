// What every backend's stream begins with. For this folder and the test device.
#pragma once

#include "engine/device/device.h"

struct stream {
    struct device *device;
    struct error failure; // the first since the last wait
    const struct watch *watch;
    u32 *halt;
};

static inline bool stream_has_failed(const struct stream *stream) {
    return stream->failure.status != STATUS_OK;
}

// Forgets the watch and hands over the failure, as a wait does once the stream is idle.
static inline enum status stream_end_wait(struct stream *stream, struct error *error) {
    stream->watch = NULL;
    stream->halt = NULL;
    return stream_has_failed(stream) ? error_move(&stream->failure, error) : STATUS_OK;
}
