// Shares out a block's shared memory, on the host and before any launch. What does not fit is
// reshaped: states move to device memory, then the block shrinks, then the interpreter's registers
// move there too. A launch never asks for more than the limit.
#pragma once

#include "engine/lower/physical_plan.h"

struct geometry_request {
    bool has_warps, is_compiled;
    int shared_limit_bytes;
    int64_t rows, groups;
    int64_t group_bytes;   // of the states' table
    int64_t program_bytes; // the interpreter's instructions for tiles
    int64_t warp_bytes;    // the interpreter's registers, or a compiled kernel's queue
    int dictionary_bytes;  // that a compiled kernel would like to copy
};

struct geometry {
    int threads, shared_bytes;
    struct group_states states; // but for its addresses
    uint32_t warp_offset_bytes, shared_program_bytes;
    bool spills_warps, copies_dictionary;
    int waves; // how many times over the blocks should fill the device
};

struct geometry geometry_choose(const struct pipeline *pipeline, struct geometry_request request);
