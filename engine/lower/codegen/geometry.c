#include "engine/lower/codegen/geometry.h"

enum {
    BLOCK_THREADS = 128,
    // Shared memory for each 128 threads that still leaves a multiprocessor enough warps.
    EASY_BYTES = 28 << 10,
    PRIVATE_BYTES = 56 << 10,
    PRIVATE_COUNTS_BYTES = 16 << 10, // shared memory adds 32 bits atomically at little cost
    // The interpreter's registers need room too, and more than states that few rows reach do.
    INTERPRETED_BYTES = 40 << 10,
    SELDOM_REACHED_BYTES = 6 << 10,
    UNTAGGED_BYTES = 100 << 10,
    TAGGED_BYTES = 12 << 10,
    CPU_COPIED_BYTES = 16 << 10,
    CPU_COPIES = 8, // enough that neighbouring rows of one group do not wait for each other
    CPU_TAGGED_BYTES = 128 << 10,
    CPU_UNTAGGED_BYTES = 2 << 20,
    SHARED_PROGRAM_BYTES = 32 << 10,
    // Loops add seldom beside their reads, which want the cache that shared memory takes from.
    LOOPING_COPIES = 4,
    EXACT_LINES = 32,
    WAVES = 8,
};

static int64_t power_of_two_within(int64_t most) {
    return most < 1 ? 0 : 1L << (63 - leading_zeros((u64)most));
}

// Rounded, so that a kernel serves tables of about the same size.
static int64_t lines_for(int64_t groups) {
    int64_t step = GREATER(power_of_two_within(groups) / 4, 1);
    return groups <= EXACT_LINES ? GREATER(groups, 1) : (groups + step - 1) / step * step;
}

static void choose_states(struct group_states *states, const struct pipeline *pipeline,
                          const struct geometry_request *request, int threads, int64_t room_bytes) {
    bool only_counts = true;
    for (int i = 0; i < pipeline->states->cell_count; i++)
        only_counts &= cell_kind(pipeline->states->cells[i]) == CELL_SUM32;
    int64_t lines = lines_for(request->groups), copy_bytes = lines * states->line_bytes, copies;
    // A copy that few rows reach costs more to clear and merge than it saves.
    bool is_worthwhile = lines <= GREATER(request->rows / 16, 1024);
    states->is_private = !request->has_warps;
    if (request->has_warps && !request->is_compiled)
        room_bytes =
            LESSER(room_bytes, pipeline->program.aggregates_every_row ? INTERPRETED_BYTES
                                                                      : SELDOM_REACHED_BYTES);
    if (!is_worthwhile ||
        copy_bytes > LESSER(room_bytes, request->has_warps ? UNTAGGED_BYTES : CPU_UNTAGGED_BYTES)) {
        states->is_tagged = true;
        int64_t tagged_bytes = TAGGED_BYTES;
        // A CPU's threads pay dearly for meeting in the table, and have large caches.
        if (!request->has_warps)
            tagged_bytes = LESSER(GREATER(request->rows / 32, TAGGED_BYTES), CPU_TAGGED_BYTES);
        states->lines =
            (u32)power_of_two_within(LESSER(room_bytes, tagged_bytes) / (states->line_bytes + 4));
        states->copies = 1;
        return;
    }
    if (!request->has_warps) {
        copies =
            LESSER(LESSER(room_bytes, CPU_COPIED_BYTES) / copy_bytes, lines == 1 ? 1 : CPU_COPIES);
    } else if (copy_bytes * threads <=
               LESSER(room_bytes, only_counts ? PRIVATE_COUNTS_BYTES : PRIVATE_BYTES)) {
        copies = threads;
        states->is_private = true;
    } else {
        copies = LESSER(LESSER(room_bytes, EASY_BYTES) / copy_bytes,
                        pipeline->program.has_loops ? LOOPING_COPIES : GPU_WARP_LANES);
    }
    states->lines = (u32)lines;
    states->copies = (u32)GREATER(power_of_two_within(copies), 1);
}

struct geometry geometry_choose(const struct pipeline *pipeline, struct geometry_request request) {
    int lanes = request.has_warps ? GPU_WARP_LANES : 1,
        limit_bytes = request.shared_limit_bytes & -64;
    struct geometry geometry = {.threads = request.has_warps ? BLOCK_THREADS : 1, .waves = WAVES};
    while (geometry.threads > lanes &&
           request.warp_bytes * (geometry.threads / lanes) > limit_bytes)
        geometry.threads /= 2;
    geometry.spills_warps = request.warp_bytes > limit_bytes;
    int64_t warp_bytes = geometry.spills_warps ? 0 : request.warp_bytes, states_bytes = 0;

    if (pipeline->states && pipeline->states->cell_count) {
        geometry.states.entry_bytes = (u32)request.group_bytes;
        geometry.states.line_bytes = pipeline->states->line_bytes;
        // The last piece of a CPU's line is one vector too.
        if (!request.has_warps && geometry.states.line_bytes % CPU_PIECE_BYTES == 24)
            geometry.states.line_bytes += 8;
        choose_states(&geometry.states, pipeline, &request, geometry.threads,
                      limit_bytes - warp_bytes * (geometry.threads / lanes));
        // A GPU keeps an array for each cell, so a last narrow one needs no padding.
        if (request.has_warps &&
            pipeline->states->spare_local_offset + 4 == pipeline->states->line_bytes)
            geometry.states.line_bytes -= 4;
        states_bytes = (int64_t)(states_local_bytes(&geometry.states) + 63) & -64;
        bool is_large =
            states_bytes > EASY_BYTES && !(request.has_warps && geometry.states.is_private);
        if (request.has_warps && (is_large || !geometry.states.is_private))
            geometry.waves = is_large ? 1 : 2;
        // More threads to one large table keep a multiprocessor as busy as small blocks would.
        while (is_large && request.is_compiled && geometry.threads < WIDEST_BLOCK_THREADS &&
               states_bytes > (int64_t)EASY_BYTES * geometry.threads / BLOCK_THREADS / 2 &&
               states_bytes + warp_bytes * (2 * geometry.threads / lanes) <= limit_bytes)
            geometry.threads *= 2;
    }
    // Columns stream through the cache, and would keep pushing the instructions out of it.
    int64_t spare_bytes = limit_bytes - states_bytes - warp_bytes * (geometry.threads / lanes);
    if (request.has_warps && !geometry.spills_warps &&
        request.program_bytes <= LESSER(spare_bytes, SHARED_PROGRAM_BYTES))
        geometry.shared_program_bytes = (uint32_t)request.program_bytes;
    states_bytes += geometry.shared_program_bytes;
    geometry.copies_dictionary =
        request.dictionary_bytes &&
        request.dictionary_bytes <= LESSER(spare_bytes, EASY_BYTES - states_bytes);
    if (geometry.copies_dictionary) states_bytes += request.dictionary_bytes;
    // Each of the interpreter's blocks starts by working out its span's constants a step at a time.
    if (request.has_warps && !request.is_compiled) geometry.waves = 1;
    geometry.warp_offset_bytes = (uint32_t)states_bytes;
    geometry.shared_bytes = (int)(states_bytes + warp_bytes * (geometry.threads / lanes));
    return geometry;
}
