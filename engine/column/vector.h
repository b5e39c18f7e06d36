// One flat part of a column (see type_part_count), encoded: a row of immutable segments. All
// vectors of a table have the same number of segments, cut at the same table rows.
//
// A list's part holds its offsets: one row more than there are lists, never falling, counted in the
// same segment of its element's parts; row i is null if list i is. A struct's part is bool, true
// where the struct is not null.
#pragma once

#include "engine/column/type.h"
#include "engine/memory/residency.h"
#include "kernels/text/symbols.h"

// The most table rows in a segment of a file's table. An inline array is one segment of any length.
enum { SEGMENT_ROWS = 1 << 20 };

// Bounds on the rows that are not null. They may be loose, never wrong.
struct statistics {
    bool may_be_null;
    i128 low, high;            // integers, bools and codes; the lengths of strings
    f64 float_low, float_high; // floats, leaving out NaN
    bool may_be_nan;
    bool rising; // integers: each row is above the one before, so all differ
    // Of one segment. Either may be false where it holds.
    bool is_tight;        // some row has each bound
    bool nulls_are_empty; // lists: a null one's offsets enclose no element
};

struct segment {
    struct movable bytes; // kernels/encoding.h; the root node is at its start
    int64_t length;
    struct statistics statistics;
    uint64_t likeness; // 0, or a number that only segments with the same bytes have
};

// What the nodes at one place of a vector's trees have in common, so that lowering costs the same
// for any number of segments.
struct shape {
    struct node node; // the first such node, with `low` and `high` widened to cover all
    // Over all such nodes; where the two agree, a kernel need not read the field.
    i64 least[NODE_FIELDS], most[NODE_FIELDS];
    struct shape *first, *second; // children; every chunk of a CHUNKED node is in `first`
    struct shape *other;          // nodes at the same place with another NODE_KIND
};

// The distinct strings of a whole vector, sorted by their bytes. There is at least one.
struct dictionary {
    struct segment strings; // ENCODING_STRINGS over plain u32 offsets
    struct shape *shape;
};

enum repeats { REPEATS_UNKNOWN, REPEATS_NONE, REPEATS_POSSIBLE };

struct vector {
    uint64_t serial; // differs between any two vectors of one process
    int64_t segment_count;
    struct segment *segments;
    struct shape *shape;           // NULL without segments
    struct dictionary *dictionary; // if set, the segments hold codes into it
    // If so, the segments' strings are codes for `symbols`. Their statistics are of what those
    // stand for.
    bool is_compressed;
    struct symbols symbols;
    // Its strings deserve a dictionary, which an encoder that resumes from it builds.
    bool is_provisional;
    struct statistics statistics;
    int64_t length, size_bytes;
    int64_t distinct_estimate;
    // Whether all rows differ, once a planner has looked. Threads read and write it atomically.
    enum repeats repeats;
    int64_t longest_list; // of a list's part
    // For encoder_resume, or NULL. They hold no pointer, and go with the segments wherever those
    // go.
    void *notes;
    int64_t notes_bytes;
    int sharers;        // its owners besides the first
    struct arena arena; // holds `segments`, `dictionary`, `notes` and the shapes
};

// Its maker fills in the segments, the dictionary and the statistics, then calls vector_complete
// for the shapes, the length and the size.
struct vector *vector_new(int64_t segment_count);
void vector_complete(struct vector *vector);
// What that does for one segment. A vector without a dictionary needs no more.
void vector_add_segment(struct vector *vector, struct segment *segment);
// Whether they have the same bytes. Segments that were found to are not compared again.
bool vectors_are_alike(struct vector *a, struct vector *b);
void vector_retain(struct vector *vector);
// The last owner's call releases the vector itself too. No segment may be pinned. NULL is fine.
void vector_release(struct vector *vector);
// Its encoding tree for people to read, such as "alp(for(bitpacked 10))". Where segments differ,
// the alternatives are joined by " | ".
const char *vector_describe(struct arena *arena, const struct vector *vector);
// The same for a whole column, from a vector for each of its type's parts:
// "list(frames(bitpacked 12, plain), plain)", "struct(x: constant, y: plain)".
const char *vector_describe_column(struct arena *arena, const struct type *type,
                                   struct vector *const *vectors);

// Where each string starts among the bytes, and then where the last ends.
const u32 *dictionary_offsets(const struct dictionary *dictionary);
const u8 *dictionary_bytes(const struct dictionary *dictionary);
str dictionary_string(const struct dictionary *dictionary, int64_t code);
// How many of its strings sort before `string`.
int64_t dictionary_rank(const struct dictionary *dictionary, str string);

// Rows [start, stop) of a segment as a segment of its own, in `host` memory, for moving only those
// to the device. Packed data is cut at whole blocks and not decoded. The result has the same
// kinds of node at the same places, but any field may differ; `stop - start` becomes its length.
MUST_CHECK enum status segment_cut(const struct segment *segment, int64_t start, int64_t stop,
                                   struct pool *host, struct segment *out, struct error *error);
// Of a vector that has notes: another owner of the same bytes, on the host and the device.
struct segment segment_share(const struct segment *segment);
void segment_release(struct segment *segment);
static inline const struct node *segment_root(const struct segment *segment) {
    return segment->bytes.host.data;
}
// Makes *into cover the rows that follow its own too.
void statistics_merge(struct statistics *into, const struct statistics *next);
// Adds a tree to *shape, which starts NULL.
void shape_add(struct arena *arena, struct shape **shape, const struct node *root);
