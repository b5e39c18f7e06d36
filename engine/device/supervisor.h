// A thread that checks watches on behalf of threads that are busy running kernels.
#pragma once

#include "engine/base/watch.h"
#include "kernels/launch.h"

#include <sys/queue.h>

struct supervisor;

// The caller's, between supervisor_add and supervisor_remove.
struct ward {
    LIST_ENTRY(ward) link;
    const struct watch *watch;
    u32 *halt;           // gets HALT_STOPPED; may be NULL
    bool is_stopped;     // atomic
    struct error reason; // once stopped; read it after supervisor_remove
};

struct supervisor *supervisor_open(void);
void supervisor_close(struct supervisor *supervisor);
void supervisor_add(struct supervisor *supervisor, struct ward *ward);
void supervisor_remove(struct supervisor *supervisor, struct ward *ward);
