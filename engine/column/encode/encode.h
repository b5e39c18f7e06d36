// Makes a vector out of plain values, a segment at a time. All memory that grows with the data,
// temporary or kept, comes from the host pool under the encoder's label.
#pragma once

#include "engine/base/watch.h"
#include "engine/base/workers.h"
#include "engine/column/array.h"
#include "engine/column/vector.h"

// One vector in the making.
struct encoder;

// The label's strings must outlive the vector.
struct encoder *encoder_open(struct pool *host, struct label label, int64_t segment_count);
// A dictionary goes to the device whole, so strings whose own would be larger get none.
void encoder_limit_dictionary(struct encoder *encoder, int64_t size_bytes);
// Strings without a dictionary are compressed if they take this much. Otherwise they never are.
void encoder_compress_from(struct encoder *encoder, int64_t size_bytes);
// Takes no samples and builds no dictionary, which for a short segment cost more than all the rest.
// The vector then has no estimate of its distinct strings, and only a bound for its numbers.
void encoder_hurry(struct encoder *encoder);
// Gives the vector notes, by which a later encoder can resume from it.
void encoder_keep_notes(struct encoder *encoder);
// Leaves a dictionary of many strings to such an encoder, if they take no more than this without
// one. The vector is then provisional.
void encoder_postpone_dictionary(struct encoder *encoder, int64_t size_bytes);
// Takes the first segments from a vector that has notes, in place of encoder_add and before it.
// They are shared, unless the rows that follow call for another shape or other codes.
void encoder_resume(struct encoder *encoder, const struct vector *from, int64_t segment_count);
// Releases whatever encoder_finish has not taken. NULL is fine.
void encoder_close(struct encoder *encoder);

// Makes segment `segment` out of part `part` of `column`, which is only used during the call. Parts
// are numbered within column->type (see type_part_count; 0 for a flat one), and only the arrays on
// the way down to that part are read. Offsets need not start at 0: a list's parts take just the
// elements that its rows cover. Any thread may call, once for each segment, in any order.
MUST_CHECK enum status encoder_add(struct encoder *encoder, int64_t segment,
                                   const struct array *column, int part, struct error *error);

// Copies a segment that this thread has just added to the device, unless encoder_finish is likely
// to write it again.
void encoder_prefetch(struct encoder *encoder, int64_t segment, struct pool *device);

// Once every segment is added: gives them one shape and one dictionary where that pays, in
// parallel, and sums up their statistics. On success the caller owns *out and gives it to
// vector_release. The encoder still has to be closed.
MUST_CHECK enum status encoder_finish(struct encoder *encoder, struct workers *workers,
                                      const struct watch *watch, struct vector **out,
                                      struct error *error);
