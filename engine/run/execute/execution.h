// A physical plan while it runs: the one place where buffers get addresses and columns become
// resident. It belongs to one thread at a time.
#pragma once

#include "engine/catalog/spill_space.h"
#include "engine/lower/codegen/geometry.h"
#include "engine/run/sizing/sizes.h"
#include "engine/run/state.h"
#include "engine/schedule/admission.h"

struct run_statistics {
    int64_t kernels, interpreted_kernels, rows_scanned, moved_bytes, spilled_bytes, peak_bytes,
        run_us, runs, waits;
    enum graph_use graph;
    json_t *tasks; // owned: their times, if a profile was asked for
};

// The head of the device's block of counters, one for each capacity.
struct run_state {
    u32 halt;
    _Alignas(16) u8 culprit[CULPRIT_BYTES];
    u64 counters[];
};

// Something held on the device for a launch: until the next wait, or while strings may point into
// it.
struct lease {
    struct buffer buffer, host_buffer;
    struct movable **pins;
    int64_t pin_count, pinned_bytes;
    struct pinning *pinning; // while the pins' copies are under way
    struct kernel *kernel;
    int task;
    bool is_lasting;
};

struct execution {
    struct engine *engine;
    struct entrant *entrant;
    const struct physical_plan *physical;
    struct run_statistics *statistics;
    struct spill_space *space;
    struct sizes sizes;
    bool streams_all; // no scan's columns are pinned all at once
    bool was_requeued;
    int64_t least_bytes; // to reserve for the next run
    int64_t refused_pin_bytes;

    struct stream *stream, *copy_stream;
    struct buffer state;
    struct run_state *host_state;
    struct placed_buffer {
        struct buffer buffer;
        int64_t column_rows;
    } * buffers;
    struct lease *leases;
    int lease_count;
    struct arena staging;             // what queued copies read
    int64_t held_bytes, wanted_bytes; // the latter is set when the reservation could not grow
    bool is_busy, may_gather;
    // A speculative run takes the room that proved enough before to be enough again, and waits
    // less. Its next launch checks the `premises`. If one fails, the run has mispredicted: RESTART.
    int confidence; // it speculates if this is positive; else it says for how many runs it will not
    bool has_speculated, has_mispredicted;
    struct premise premises[PREMISES];
    int premise_count;
    int task, first_unchecked_task;
    int64_t unlaunched_rows;         // of a scan that halted between its slices
    int64_t batch_start, batch_rows; // in the source of the output under way
};

void execution_open(struct execution *execution, struct engine *engine, struct entrant *entrant,
                    const struct physical_plan *physical, struct run_statistics *statistics,
                    struct arena *arena);
// Takes the streams and the counters, within the entrant's reservation.
MUST_CHECK enum status execution_begin(struct execution *execution, struct error *error);
// Waits for the device, and releases all that it holds there. It may then begin again.
void execution_end(struct execution *execution);

// These fail as RESTART, having set `wanted_bytes`, if other plans have the memory. The execution
// must then end, and begin again with a larger reservation.
MUST_CHECK enum status execution_acquire(struct execution *execution, int64_t size_bytes,
                                         const char *name, const char *kind, struct buffer *out,
                                         struct error *error);
MUST_CHECK enum status execution_pin(struct execution *execution, struct lease *lease,
                                     const void **addresses, struct error *error);
// The same in two steps, as residency_start and residency_finish.
MUST_CHECK enum status execution_start_pin(struct execution *execution, struct lease *lease,
                                           struct stream *stream, const void **addresses,
                                           struct error *error);
MUST_CHECK enum status execution_finish_pin(struct execution *execution, struct lease *lease,
                                            struct error *error);
// Valid until the next lease is made.
struct lease *execution_lease(struct execution *execution, bool is_lasting);
void execution_release(struct execution *execution, struct buffer *buffer);
void execution_release_lease(struct execution *execution, struct lease *lease);
// Makes the buffer, if it is not there, and clears it if its plan says so.
MUST_CHECK enum status execution_place(struct execution *execution, int buffer,
                                       struct error *error);
void *execution_address(const struct execution *execution, struct buffer_column column);
u64 *execution_counter(const struct execution *execution, int capacity);

// The stream, ready to have work queued on it.
struct stream *execution_stream(struct execution *execution);
// Waits, fetches the counters and the halt word, and ends the leases that do not last.
MUST_CHECK enum status execution_wait(struct execution *execution, struct error *error);
