// The numbers behind a physical plan's capacities in one run: guessed, then counted or grown.
#pragma once

#include "engine/lower/physical_plan.h"

struct size {
    int64_t room;  // what buffers are made for; 0 until first asked
    int64_t count; // what they hold, once `is_counted`
    bool is_counted;
    bool has_grown;
    int crowding;      // of scratch memory: how often the blocks that share it have been halved
    int64_t row_bytes; // of all the buffers that it sizes
};

struct sizes {
    const struct physical_plan *physical;
    int64_t device_bytes, host_bytes;
    struct size *of;    // by capacity
    int64_t *learned;   // by capacity: the room that proved enough before, or 0
    bool is_sparing;    // guesses are low
    bool is_read_ahead; // by many threads, so batches need not fit in the cache of one
};

void sizes_open(struct sizes *sizes, const struct physical_plan *physical, int64_t device_bytes,
                int64_t host_bytes, struct arena *arena);
// Forgets the rooms and counts of this run, from a task on; 0 is all.
void sizes_reset(struct sizes *sizes, int first_task);
// After the budget ran out: keeps only the room that this run has shown to be needed.
void sizes_economise(struct sizes *sizes);
// Whether sizes_economise would leave its room as it is.
bool sizes_is_firm(const struct sizes *sizes, int capacity);
// Its count if that is known, else its room.
int64_t sizes_rows(struct sizes *sizes, int number);
// The capacity whose counter on the device says how many of those rows there are, or 0 if all.
int sizes_pending_counter(const struct sizes *sizes, int number);
// The rows between a buffer's columns, which keeps each aligned.
int64_t sizes_column_rows(struct sizes *sizes, int buffer);
int64_t sizes_buffer_bytes(struct sizes *sizes, int buffer);
// About what one batch of a result may take.
int64_t sizes_batch_bytes(const struct sizes *sizes);
// Takes a counter's value. Returns whether the room was enough; if not, it is raised.
bool sizes_count(struct sizes *sizes, int capacity, int64_t counted);
// For a capacity that halted a scan, with at most `done_rows` of its `rows` done. False if it can
// grow no more.
bool sizes_grow(struct sizes *sizes, int capacity, int64_t done_rows, int64_t rows);
