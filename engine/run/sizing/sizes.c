#include "engine/run/sizing/sizes.h"

#include "engine/device/device.h"

enum {
    FEWEST_SLOTS = 64,
    MOST_GUESSED_SLOTS = 1 << 24, // a table that is too small halts early, so guessing low is cheap
    FEWEST_ROWS = 1024,
    UNSHRUNK_ROWS = 1 << 16,
    GUESS_BUDGET_SHARE = 8,
    SPARING_BUDGET_SHARE = 128,
    SCRATCH_BUDGET_SHARE = 4,
    MOST_CROWDING = 12,
    BATCH_BYTES = 32 << 20,
    // Of rows that are all sent, batch by batch. So few stay in the cache, and in reused pages.
    PASSED_BATCH_BYTES = 3 << 20,
    BATCH_BUDGET_SHARE = 16,
    BATCH_HOST_SHARE = 32,
    // A batch that has room is not cut, however large, so its guess is what bounds it.
    GUESSED_BATCH_BYTES = 128 << 20,
};

void sizes_open(struct sizes *sizes, const struct physical_plan *physical, int64_t device_bytes,
                int64_t host_bytes, struct arena *arena) {
    *sizes = (struct sizes){physical, device_bytes, host_bytes,
                            ARENA_NEW(arena, struct size, physical->capacity_count),
                            .learned = ARENA_NEW(arena, int64_t, physical->capacity_count)};
    for (int i = 1; i < physical->buffer_count; i++) {
        int capacity = physical->buffers[i].capacity;
        for (; physical->capacities[capacity].kind == CAPACITY_SLICE;
             capacity = physical->capacities[capacity].follows)
            sizes->of[capacity].row_bytes += physical->buffers[i].row_bytes;
        sizes->of[capacity].row_bytes += physical->buffers[i].row_bytes;
    }
}

void sizes_reset(struct sizes *sizes, int first_task) {
    for (int i = 0; i < sizes->physical->capacity_count; i++) {
        const struct capacity *capacity = &sizes->physical->capacities[i];
        struct size *size = &sizes->of[i];
        if (capacity->kind != CAPACITY_BATCH &&
            (!first_task || capacity->last_counting_task > first_task))
            *size = (struct size){.row_bytes = size->row_bytes};
    }
}

void sizes_economise(struct sizes *sizes) {
    sizes->is_sparing = true;
    for (int i = 0; i < sizes->physical->capacity_count; i++) {
        const struct size *size = &sizes->of[i];
        if (size->is_counted)
            sizes->learned[i] = size->count + 1;
        else
            sizes->learned[i] = size->has_grown ? size->room : 0;
    }
}

bool sizes_is_firm(const struct sizes *sizes, int number) {
    const struct capacity *capacity = &sizes->physical->capacities[number];
    if (capacity->follows) return sizes_is_firm(sizes, capacity->follows);
    return capacity->kind == CAPACITY_FIXED || sizes->of[number].is_counted ||
           sizes->of[number].has_grown;
}

int64_t sizes_batch_bytes(const struct sizes *sizes) {
    const struct output_plan *output = sizes->physical->outputs;
    bool is_passed_on = !sizes->is_read_ahead && sizes->physical->is_restartable &&
                        output->relation->capacity == output->batch;
    return LESSER(
        is_passed_on ? PASSED_BATCH_BYTES : BATCH_BYTES,
        LESSER(sizes->device_bytes / BATCH_BUDGET_SHARE, sizes->host_bytes / BATCH_HOST_SHARE));
}

static int64_t slots_for(int64_t least) {
    return LESSER(1L << (64 - leading_zeros((u64)GREATER(least, FEWEST_SLOTS) - 1)), SLOT_LIMIT);
}

static bool makes_a_batch(const struct physical_plan *physical, int task) {
    const struct output_plan *output = physical->outputs;
    while (task >= output->end_task) output++;
    return task >= output->first_batched_task;
}

static int64_t affordable_rows(const struct sizes *sizes, int number) {
    const struct physical_plan *physical = sizes->physical;
    int task = physical->capacities[number].last_counting_task - 1;
    int64_t size_bytes =
        sizes->device_bytes / (sizes->is_sparing ? SPARING_BUDGET_SHARE : GUESS_BUDGET_SHARE);
    if (task >= 0 && makes_a_batch(physical, task))
        size_bytes =
            LESSER(size_bytes, LESSER(GUESSED_BATCH_BYTES, sizes->host_bytes / BATCH_HOST_SHARE));
    // Each list among a task's columns has a guess of its own, and together they take twice that.
    if (task >= 0) size_bytes /= (physical->tasks[task].counted_count + 1) / 2;
    return GREATER(size_bytes / GREATER(sizes->of[number].row_bytes, 1), 1);
}

static int64_t guess_room(struct sizes *sizes, int number) {
    const struct capacity *capacity = &sizes->physical->capacities[number];
    int64_t learned = sizes->learned[number];
    int64_t affordable = affordable_rows(sizes, number);
    if (capacity->kind == CAPACITY_SLOTS && capacity->follows)
        return slots_for(2 * sizes_rows(sizes, capacity->follows));
    if (capacity->kind == CAPACITY_SLOTS)
        return learned ? learned
                       : slots_for(LESSER(LESSER(capacity->estimate, affordable / 2),
                                          MOST_GUESSED_SLOTS));
    if (capacity->bound <= LESSER(SMALL_SORT_ROWS, affordable)) return capacity->bound;
    int64_t room =
        learned ? learned : LESSER(GREATER(2 * capacity->estimate, FEWEST_ROWS), affordable);
    return LESSER(room, LESSER(capacity->bound, capacity->is_bytes ? INT64_MAX : BUFFER_ROW_LIMIT));
}

int64_t sizes_rows(struct sizes *sizes, int number) {
    const struct capacity *capacity = &sizes->physical->capacities[number];
    struct size *size = &sizes->of[number];
    if (capacity->kind == CAPACITY_FIXED) return capacity->bound;
    if (capacity->shift) return (sizes_rows(sizes, capacity->follows) >> capacity->shift) + 1;
    if (capacity->kind == CAPACITY_SLICE)
        return LESSER(GREATER(sizes_rows(sizes, capacity->follows) - capacity->offset, 0),
                      capacity->bound);
    if (size->is_counted) return size->count;
    if (!size->room && capacity->kind != CAPACITY_BATCH) size->room = guess_room(sizes, number);
    return size->room;
}

int sizes_pending_counter(const struct sizes *sizes, int number) {
    const struct capacity *capacity = &sizes->physical->capacities[number];
    if (capacity->kind == CAPACITY_SLICE) return sizes_pending_counter(sizes, capacity->follows);
    return capacity->kind == CAPACITY_COUNTED && !sizes->of[number].is_counted ? number : 0;
}

int64_t sizes_column_rows(struct sizes *sizes, int buffer) {
    const struct buffer_plan *plan = &sizes->physical->buffers[buffer];
    return (sizes_rows(sizes, plan->capacity) + plan->extra_rows + 15) & -16;
}

int64_t sizes_buffer_bytes(struct sizes *sizes, int buffer) {
    i128 size_bytes =
        (i128)sizes_column_rows(sizes, buffer) * sizes->physical->buffers[buffer].row_bytes;
    return (int64_t)LESSER(GREATER(size_bytes, 16), INT64_MAX / 4096);
}

bool sizes_count(struct sizes *sizes, int number, int64_t counted) {
    const struct capacity *capacity = &sizes->physical->capacities[number];
    struct size *size = &sizes->of[number];
    int64_t needed = LESSER(counted, capacity->bound);
    // Other parameters give other counts, and how threads share a heap differs from run to run. So
    // room shrinks slowly, and not while it is small: if it stays the same, so does a graph.
    int64_t *learned = &sizes->learned[number];
    if (*learned <= needed + needed / 8)
        *learned = needed + needed / 4 + FEWEST_ROWS;
    else if (*learned > GREATER(4 * needed, UNSHRUNK_ROWS))
        *learned -= *learned / 4;
    if (needed <= size->room) {
        size->count = needed;
        return size->is_counted = true;
    }
    size->has_grown = true;
    size->room = LESSER(capacity->is_bytes ? GREATER(needed + needed / 4, 2 * size->room) : needed,
                        capacity->bound);
    return false;
}

// New keys come ever more slowly, so filling early proves little. The estimate has to agree, or
// else nearly each of millions of rows has to have brought a key.
static int wanted_growth(const struct capacity *capacity, int64_t room, int64_t done_rows,
                         int64_t rows) {
    if (capacity->kind != CAPACITY_SLOTS || done_rows >= rows / 4) return 4;
    if (done_rows < rows / 5 && capacity->estimate > 8 * room) return 16;
    if (room < MOST_GUESSED_SLOTS || done_rows > room) return 4;
    return done_rows < rows / 7 ? 16 : 8;
}

bool sizes_grow(struct sizes *sizes, int number, int64_t done_rows, int64_t rows) {
    const struct capacity *capacity = &sizes->physical->capacities[number];
    struct size *size = &sizes->of[number];
    if (size->room >= capacity->bound) return false;
    // Every thread takes some, so fewer threads can do with what there is.
    if (capacity->kind == CAPACITY_SCRATCH && size->crowding < MOST_CROWDING &&
        2 * size->room > sizes->device_bytes / SCRATCH_BUDGET_SHARE) {
        size->crowding += 2;
        return true;
    }
    size->has_grown = true;
    int64_t ample_rows = sizes->device_bytes / 4 / GREATER(size->row_bytes, 1);
    int factor = wanted_growth(capacity, size->room, done_rows, rows);
    while (factor > 2 && factor * size->room > ample_rows) factor /= 2;
    sizes->learned[number] = size->room = LESSER(size->room * factor, capacity->bound);
    return true;
}
