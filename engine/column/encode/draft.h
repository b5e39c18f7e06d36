// An encoding tree that is not laid out yet: nodes in a scratch's arena that borrow their data.
// Everything that makes a segment builds a draft, so only draft_write knows the layout.
#pragma once

#include "engine/column/encode/alp.h"
#include "engine/column/encode/scratch.h"
#include "engine/column/vector.h"

// The fields are those of kernels/encoding.h.
struct draft {
    enum encoding encoding;
    enum storage storage;
    i64 length, width, count, a, b;
    i128 low, high;
    struct draft *first, *second, **chunks;
    const i64 *positions; // `count` of them, which decide DATA, INDEX, WIDTH and B

    // DATA, less its first `skipped_bytes`. If `data` is NULL, the bytes are written in place.
    const void *data;
    i64 data_bytes, skipped_bytes;
    void *place; // set by draft_write
    // Called once this node and its children have their places, and before `data` and `positions`
    // are read of this node or of any that is written later: `first` goes before `second`, and both
    // before their parent. It saves packing into a buffer only to copy that.
    void (*fill)(void *context);
    void *context;
};

struct draft *draft_new(struct scratch *scratch, struct draft draft);
// A node whose storage, length and bounds start as those of its first child.
struct draft *draft_over(struct scratch *scratch, enum encoding encoding, struct draft *first);
struct draft *draft_constant(struct scratch *scratch, enum storage storage, i64 length, i128 value);
struct draft *draft_plain(struct scratch *scratch, enum storage storage, i64 length,
                          const void *values, i128 low, i128 high);
// Its last row must fit the storage.
struct draft *draft_sequence(struct scratch *scratch, enum storage storage, i64 length, i128 base,
                             i64 step);
// The caller sets the bounds on their lengths.
struct draft *draft_strings(struct scratch *scratch, struct draft *offsets, const void *bytes,
                            i64 size_bytes);
// None of them is empty.
struct draft *draft_chunked(struct scratch *scratch, struct draft *const *chunks, i64 count);
// `addend + first[i]`, wrapping in `storage`. It is `first` itself if that changes nothing.
struct draft *draft_add(struct scratch *scratch, enum storage storage, struct draft *first,
                        i128 addend);
struct draft *draft_alp(struct scratch *scratch, struct draft *integers, struct alp alp);
struct draft *draft_runend(struct scratch *scratch, const i64 *ends, struct draft *values);
struct draft *draft_dict(struct scratch *scratch, struct draft *codes, struct draft *values);
struct draft *draft_patched(struct scratch *scratch, struct draft *first, const i64 *positions,
                            struct draft *values);
// `first` itself if `validity` is NULL.
struct draft *draft_nullable(struct scratch *scratch, struct draft *first, struct draft *validity);

// Rows [start, stop) of a written tree, at least one, borrowing its data. Fails as a scratch does.
MUST_CHECK struct draft *draft_cut(struct scratch *scratch, const struct node *node, i64 start,
                                   i64 stop);

// Lays the tree out under the scratch's label. The caller owns *out, and sets its statistics. A
// NULL root stands for an earlier failure, which is passed on. If the tree's first buffer lies in
// the scratch's holder, the rest may be written around it, and the holder then becomes the segment.
MUST_CHECK bool draft_write(struct scratch *scratch, struct draft *root, struct segment *out);
