// How the CPU's searches of hash tables fetch a later row's entry, so that waits for memory overlap
// with work.
#pragma once

#include "kernels/cpu/cpu.h"

enum { AHEAD = 32 };

// A search often runs on into the next line.
INLINE void fetch_entries(i64 table, i32 shift, i64 hash, u64 entry_bytes) {
    const u64 first = (u64)table + slot_first(shift, hash) * entry_bytes;
    __builtin_prefetch((const void *)first);
    __builtin_prefetch((const void *)(first + 2 * entry_bytes));
}
