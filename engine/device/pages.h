// Host memory from the system, for the host pool and the CPU device. Any thread may call.
#pragma once

#include <stdint.h>

enum { BUFFER_ALIGNMENT_BYTES = 128, MAPPED_FROM_BYTES = 256 << 10 };

// Aligned, uninitialised, and on huge pages if it is large. NULL if the system refuses.
void *pages_allocate(int64_t size_bytes);
void pages_release(void *data, int64_t size_bytes);
// Releases all but the first `kept_bytes`, which are at least MAPPED_FROM_BYTES.
void pages_shrink(void *data, int64_t size_bytes, int64_t kept_bytes);
// Gives the system what was released and is kept for later.
void pages_trim(void);
// Takes a part of a mapped file out of the process's memory. It is read again when it is touched.
void pages_unload(const void *data, int64_t size_bytes);
// The size of the whole pages that such an allocation has to itself, or 0 if it shares its pages.
int64_t pages_own_bytes(int64_t size_bytes);

// What the process has in memory now.
int64_t pages_resident_bytes(void);
// The machine's memory, or the limit of this process's cgroup if that is less.
int64_t pages_total_bytes(void);
