#include "engine/column/encode/draft.h"

#include "engine/column/array.h"
#include "engine/device/pages.h"

enum {
    // Up to here an index is small enough to be made finer, so that most searches end at once.
    FEW_POSITIONS = 4096,
    FINE_ENTRIES_PER_POSITION = 4,
};

struct draft *draft_new(struct scratch *scratch, struct draft draft) {
    return arena_copy(&scratch->arena, &draft, sizeof draft);
}

struct draft *draft_over(struct scratch *scratch, enum encoding encoding, struct draft *first) {
    return draft_new(scratch, (struct draft){.encoding = encoding,
                                             .storage = first->storage,
                                             .length = first->length,
                                             .low = first->low,
                                             .high = first->high,
                                             .first = first});
}

struct draft *draft_constant(struct scratch *scratch, enum storage storage, i64 length,
                             i128 value) {
    struct draft *draft = draft_plain(scratch, storage, 0, NULL, value, value);
    draft->encoding = ENCODING_CONSTANT;
    draft->length = length;
    draft->a = (i64)value;
    draft->b = storage == STORAGE_I128 ? (i64)(value >> 64) : 0;
    return draft;
}

struct draft *draft_plain(struct scratch *scratch, enum storage storage, i64 length,
                          const void *values, i128 low, i128 high) {
    bool has_bounds = !storage_is_float(storage);
    return draft_new(scratch, (struct draft){.encoding = ENCODING_PLAIN,
                                             .storage = storage,
                                             .length = length,
                                             .low = has_bounds ? low : 0,
                                             .high = has_bounds ? high : 0,
                                             .data = values,
                                             .data_bytes = length * storage_bytes(storage)});
}

struct draft *draft_sequence(struct scratch *scratch, enum storage storage, i64 length, i128 base,
                             i64 step) {
    const i128 last = base + (i128)GREATER(length - 1, 0) * step;
    return draft_new(scratch, (struct draft){.encoding = ENCODING_SEQUENCE,
                                             .storage = storage,
                                             .length = length,
                                             .a = (i64)base,
                                             .b = step,
                                             .low = LESSER(base, last),
                                             .high = GREATER(base, last)});
}

struct draft *draft_strings(struct scratch *scratch, struct draft *offsets, const void *bytes,
                            i64 size_bytes) {
    return draft_new(scratch, (struct draft){.encoding = ENCODING_STRINGS,
                                             .storage = STORAGE_STRING,
                                             .length = offsets->length - 1,
                                             .first = offsets,
                                             .data = bytes,
                                             .data_bytes = size_bytes});
}

struct draft *draft_chunked(struct scratch *scratch, struct draft *const *chunks, i64 count) {
    struct draft *draft = draft_over(scratch, ENCODING_CHUNKED, chunks[0]);
    i64 *ends = ARENA_NEW(&scratch->arena, i64, count);
    draft->first = NULL;
    draft->chunks = ARENA_NEW(&scratch->arena, struct draft *, count);
    draft->count = count;
    draft->positions = ends;
    draft->length = 0;
    for (i64 i = 0; i < count; i++) {
        draft->chunks[i] = chunks[i];
        ends[i] = draft->length += chunks[i]->length;
        draft->low = LESSER(draft->low, chunks[i]->low);
        draft->high = GREATER(draft->high, chunks[i]->high);
    }
    return draft;
}

struct draft *draft_add(struct scratch *scratch, enum storage storage, struct draft *first,
                        i128 addend) {
    if (storage == first->storage && !addend) return first;
    struct draft *draft = draft_over(scratch, ENCODING_AFFINE, first);
    draft->storage = storage;
    draft->a = (i64)addend;
    draft->b = 1;
    i128 low, high;
    storage_range(storage, &draft->low, &draft->high);
    if (!__builtin_add_overflow(first->low, addend, &low) &&
        !__builtin_add_overflow(first->high, addend, &high) && low >= draft->low &&
        high <= draft->high) {
        draft->low = low;
        draft->high = high;
    }
    return draft;
}

struct draft *draft_alp(struct scratch *scratch, struct draft *integers, struct alp alp) {
    struct draft *draft = draft_over(scratch, ENCODING_ALP, integers);
    draft->storage = alp.storage;
    draft->a = alp.a;
    draft->b = alp.b;
    draft->low = draft->high = 0;
    return draft;
}

struct draft *draft_runend(struct scratch *scratch, const i64 *ends, struct draft *values) {
    struct draft *draft = draft_over(scratch, ENCODING_RUNEND, values);
    draft->length = ends[values->length - 1];
    draft->count = values->length;
    draft->positions = ends;
    return draft;
}

struct draft *draft_dict(struct scratch *scratch, struct draft *codes, struct draft *values) {
    struct draft *draft = draft_over(scratch, ENCODING_DICT, values);
    draft->length = codes->length;
    draft->count = values->length;
    draft->first = codes;
    draft->second = values;
    return draft;
}

struct draft *draft_patched(struct scratch *scratch, struct draft *first, const i64 *positions,
                            struct draft *values) {
    struct draft *draft = draft_over(scratch, ENCODING_PATCHED, first);
    draft->second = values;
    draft->positions = positions;
    draft->count = values->length;
    draft->low = LESSER(first->low, values->low);
    draft->high = GREATER(first->high, values->high);
    return draft;
}

struct draft *draft_nullable(struct scratch *scratch, struct draft *first, struct draft *validity) {
    if (!validity) return first;
    struct draft *draft = draft_over(scratch, ENCODING_NULLABLE, first);
    draft->second = validity;
    return draft;
}

// Where the next node and the next buffer go. Without `bytes` it only measures.
struct layout {
    u8 *bytes;
    i64 node_at, buffer_at;
    const void *first_data; // of the first buffer
};

static i64 aligned(i64 size_bytes) {
    return (size_bytes + BUFFER_ALIGNMENT_BYTES - 1) & -BUFFER_ALIGNMENT_BYTES;
}

// Gaps are zeroed, so that a segment never carries what its memory held before.
static i64 add_buffer(struct layout *layout, i64 size_bytes) {
    i64 at = layout->buffer_at;
    layout->buffer_at += aligned(size_bytes);
    if (layout->bytes)
        memset(layout->bytes + at + size_bytes, 0, (size_t)(aligned(size_bytes) - size_bytes));
    return at;
}

static int index_shift(const struct draft *draft) {
    i64 entries = draft->count * (draft->count <= FEW_POSITIONS ? FINE_ENTRIES_PER_POSITION : 1);
    int shift = 0;
    while (draft->length >> (shift + 1) >= GREATER(entries, 1)) shift++;
    return shift;
}

// Two bits a row, for which no row's lookup has to search.
static void add_marks(struct layout *layout, const struct draft *draft, struct node *node,
                      i64 node_at) {
    enum { MARKED_ROWS_PER_PATCH = 256 };
    node->field[NODE_A] = 0;
    if (draft->count <= draft->length / MARKED_ROWS_PER_PATCH || draft->length > I32_MAX) return;
    const i64 entries = draft->length / 32 + 1,
              marks_at = add_buffer(layout, entries * (i64)sizeof(u64));
    node->field[NODE_A] = marks_at - node_at;
    for (i64 entry = 0, next = 0; layout->bytes && entry < entries; entry++) {
        u64 marks = (u64)next << 32;
        for (; next < draft->count && draft->positions[next] >> 5 == entry; next++)
            marks |= 1UL << (draft->positions[next] & 31);
        ((u64 *)(layout->bytes + marks_at))[entry] = marks;
    }
}

static void add_positions(struct layout *layout, const struct draft *draft, struct node *node,
                          i64 node_at) {
    const bool is_narrow = draft->length <= I32_MAX;
    const int shift = index_shift(draft);
    const i64 entries = ((draft->length - 1) >> shift) + 2, position_bytes = is_narrow ? 4 : 8;
    const i64 positions_at = add_buffer(layout, (draft->count + 1) * position_bytes);
    const i64 index_at = add_buffer(layout, entries * (i64)sizeof(u32));
    node->field[NODE_WIDTH] = shift;
    node->field[NODE_B] = position_bytes;
    node->field[NODE_DATA] = positions_at - node_at;
    node->field[NODE_INDEX] = index_at - node_at;
    if (node_encoding(node) == ENCODING_PATCHED) add_marks(layout, draft, node, node_at);
    if (!layout->bytes) return;

    if (is_narrow) {
        u32 *positions = (u32 *)(layout->bytes + positions_at);
        for (i64 i = 0; i < draft->count; i++) positions[i] = (u32)draft->positions[i];
        positions[draft->count] = I32_MAX;
    } else {
        i64 *positions = (i64 *)(layout->bytes + positions_at);
        memcpy(positions, draft->positions, (size_t)draft->count * sizeof(i64));
        positions[draft->count] = I64_MAX;
    }
    u32 *index = (u32 *)(layout->bytes + index_at);
    for (i64 entry = 0, before = 0; entry < entries; entry++) {
        while (before < draft->count && draft->positions[before] < entry << shift) before++;
        index[entry] = (u32)before;
    }
}

static i64 add_node(struct layout *layout, struct draft *draft);

// Returns the distance to the chunks' pairs.
static i64 add_chunks(struct layout *layout, const struct draft *draft, i64 node_at) {
    i64 pairs_at = add_buffer(layout, draft->count * 2 * (i64)sizeof(i64));
    for (i64 i = 0; i < draft->count; i++) {
        i64 pair[2] = {i ? draft->positions[i - 1] : 0,
                       add_node(layout, draft->chunks[i]) - node_at};
        if (layout->bytes) memcpy(layout->bytes + pairs_at + i * sizeof pair, pair, sizeof pair);
    }
    return pairs_at - node_at;
}

static i64 add_node(struct layout *layout, struct draft *draft) {
    const i64 at = layout->node_at;
    layout->node_at += sizeof(struct node);
    struct node node = {.field = {[NODE_KIND] = node_kind(draft->encoding, draft->storage),
                                  [NODE_LENGTH] = draft->length,
                                  [NODE_WIDTH] = draft->width,
                                  [NODE_COUNT] = draft->count,
                                  [NODE_A] = draft->a,
                                  [NODE_B] = draft->b},
                        .low = draft->low,
                        .high = draft->high};
    if (draft->encoding == ENCODING_PLAIN || draft->encoding == ENCODING_BITPACKED ||
        draft->encoding == ENCODING_STRINGS) {
        i64 data_at = add_buffer(layout, draft->data_bytes);
        if (!data_at) layout->first_data = draft->data;
        node.field[NODE_DATA] = data_at - draft->skipped_bytes - at;
        if (layout->bytes) draft->place = layout->bytes + data_at;
    }
    if (draft->first) node.field[NODE_FIRST] = add_node(layout, draft->first) - at;
    if (draft->second) node.field[NODE_SECOND] = add_node(layout, draft->second) - at;
    if (draft->chunks) node.field[NODE_A] = add_chunks(layout, draft, at);
    if (layout->bytes && draft->fill) draft->fill(draft->context);
    if (draft->positions) add_positions(layout, draft, &node, at);
    if (layout->bytes) {
        if (draft->data && draft->data != draft->place)
            memcpy(draft->place, draft->data, (size_t)draft->data_bytes);
        memcpy(layout->bytes + at, &node, sizeof node);
    }
    return at;
}

static bool fits_around(const struct buffer *holder, const struct layout *sizes) {
    return holder && sizes->buffer_at >= MAPPED_FROM_BYTES &&
           sizes->node_at <= ARRAY_HEADROOM_BYTES &&
           ARRAY_HEADROOM_BYTES + sizes->buffer_at + SEGMENT_PADDING_BYTES <= holder->size_bytes &&
           sizes->first_data == (const u8 *)holder->data + ARRAY_HEADROOM_BYTES;
}

bool draft_write(struct scratch *scratch, struct draft *root, struct segment *out) {
    *out = (struct segment){0};
    if (!root) return false;
    struct layout sizes = {0};
    add_node(&sizes, root);
    const bool is_in_place = fits_around(scratch->holder, &sizes);
    const i64 nodes_bytes = is_in_place ? ARRAY_HEADROOM_BYTES : aligned(sizes.node_at);
    const i64 size_bytes = nodes_bytes + sizes.buffer_at;
    if (is_in_place) {
        out->bytes.host = *scratch->holder;
        *scratch->holder = (struct buffer){0};
        buffer_shrink(&out->bytes.host, size_bytes + SEGMENT_PADDING_BYTES);
        buffer_relabel(&out->bytes.host, scratch->label);
    } else if (pool_acquire(scratch->host, size_bytes + SEGMENT_PADDING_BYTES, scratch->label,
                            &out->bytes.host, scratch->error) != STATUS_OK) {
        return false;
    }
    struct layout layout = {.bytes = out->bytes.host.data, .buffer_at = nodes_bytes};
    memset(layout.bytes, 0, (size_t)nodes_bytes);
    memset(layout.bytes + size_bytes, 0, SEGMENT_PADDING_BYTES);
    add_node(&layout, root);
    out->length = root->length;
    return true;
}
