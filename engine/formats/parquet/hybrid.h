// Parquet's hybrid of runs and bit-packing, in which pages hold their dictionary codes and their
// levels.
#pragma once

#include "engine/base/status.h"

#include <stdbool.h>
#include <stdint.h>

enum { HYBRID_SLACK_VALUES = 8 };

// Starts zeroed but for the first three. It borrows the bytes.
struct hybrid {
    const uint8_t *next, *end; // `next` is the header after the current run
    int width;                 // up to 32
    int64_t left;              // values of the current run
    const uint8_t *packed;     // its bytes; or NULL, and then it repeats `value`
    int64_t bit;
    uint32_t value;
};

// `out` has room for HYBRID_SLACK_VALUES more. False if the bytes are damaged or end too soon.
MUST_CHECK bool hybrid_read(struct hybrid *hybrid, int64_t count, uint32_t *out);
// Passes over the next values if they are one run of `value`.
bool hybrid_skip_run(struct hybrid *hybrid, int64_t count, uint32_t value);
uint32_t hybrid_greatest(const uint32_t *values, int64_t count);
// Sets out[i] to entry codes[i], of 1, 4, 8 or 16 bytes. False if there is no such entry.
MUST_CHECK bool hybrid_look_up(const uint32_t *codes, int64_t count, const void *entries,
                               int64_t entry_count, int entry_bytes, void *out);
