// The parts of one division are much alike, but their plans differ in tables and constants, so the
// history of sizes does not know one from another. Each starts from what the one before it needed,
// rather than fill its buffers and run its tasks again.
#pragma once

#include "engine/run/result/produce.h"

// Starts zeroed.
struct sibling_sizes {
    struct sibling_size {
        enum capacity_kind kind;
        int64_t learned;
    } * items;
    int count;
    int64_t batch_rows;
};

// Of a run that is complete.
void siblings_record(struct sibling_sizes *siblings, struct arena *arena, const struct sizes *sizes,
                     const struct production *production);
// For a run that is yet to start. It does nothing if the last was lowered in another way.
void siblings_recall(const struct sibling_sizes *siblings, struct sizes *sizes,
                     struct production *production);
