// Host memory from the system, for the host pool and the CPU device. Any thread may call.
#pragma once

#include <stdint.h>

enum { BUFFER_ALIGNMENT_BYTES = 128 };

// Aligned, uninitialised, and on huge pages if it is large. NULL if the system refuses.
void *pages_allocate(int64_t size_bytes);
void pages_release(void *data, int64_t size_bytes);

// The machine's memory, or the limit of this process's cgroup if that is less.
int64_t pages_total_bytes(void);
