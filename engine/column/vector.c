#include "engine/column/vector.h"

#include "engine/base/text.h"
#include "engine/column/tree.h"
#include "kernels/text/text_order.h"

#include <inttypes.h>
#include <stdlib.h>

// Unlike chunks can make a description as long as the request that held them.
enum { DESCRIPTION_LIMIT_BYTES = 2000 };

struct segment segment_share(const struct segment *segment) {
    return (struct segment){movable_share(&segment->bytes), segment->length, segment->statistics,
                            __atomic_load_n(&segment->likeness, __ATOMIC_RELAXED)};
}

void segment_release(struct segment *segment) {
    movable_release(&segment->bytes);
    *segment = (struct segment){0};
}

void statistics_merge(struct statistics *into, const struct statistics *next) {
    into->rising = into->rising && next->rising && next->low > into->high;
    into->may_be_null |= next->may_be_null;
    into->may_be_nan |= next->may_be_nan;
    into->low = LESSER(into->low, next->low);
    into->high = GREATER(into->high, next->high);
    into->float_low = LESSER(into->float_low, next->float_low);
    into->float_high = GREATER(into->float_high, next->float_high);
}

struct vector *vector_new(int64_t segment_count) {
    static _Atomic uint64_t made;
    struct vector *vector = heap_allocate(sizeof *vector);
    vector->serial = ++made;
    vector->segment_count = segment_count;
    vector->segments = ARENA_NEW(&vector->arena, struct segment, segment_count);
    return vector;
}

void vector_add_segment(struct vector *vector, struct segment *segment) {
    if (vector->notes) movable_allow_sharing(&segment->bytes);
    shape_add(&vector->arena, &vector->shape, segment_root(segment));
    vector->repeats = REPEATS_UNKNOWN;
    vector->length += segment->length;
    vector->size_bytes += segment->bytes.host.size_bytes;
}

void vector_complete(struct vector *vector) {
    for (int64_t i = 0; i < vector->segment_count; i++)
        vector_add_segment(vector, &vector->segments[i]);
    struct dictionary *dictionary = vector->dictionary;
    if (!dictionary) return;
    if (vector->notes) movable_allow_sharing(&dictionary->strings.bytes);
    shape_add(&vector->arena, &dictionary->shape, segment_root(&dictionary->strings));
    vector->size_bytes += dictionary->strings.bytes.host.size_bytes;
}

static bool segments_are_alike(struct segment *a, struct segment *b) {
    static _Atomic uint64_t issued;
    uint64_t first = __atomic_load_n(&a->likeness, __ATOMIC_RELAXED),
             second = __atomic_load_n(&b->likeness, __ATOMIC_RELAXED);
    if (first && first == second) return true;
    const struct buffer *x = &a->bytes.host, *y = &b->bytes.host;
    if (x->size_bytes != y->size_bytes || memcmp(x->data, y->data, (size_t)x->size_bytes) != 0)
        return false;
    // The oldest number spreads, so all twins come to have it.
    uint64_t likeness = first && second ? LESSER(first, second) : first | second;
    if (!likeness) likeness = ++issued;
    __atomic_store_n(&a->likeness, likeness, __ATOMIC_RELAXED);
    __atomic_store_n(&b->likeness, likeness, __ATOMIC_RELAXED);
    return true;
}

bool vectors_are_alike(struct vector *a, struct vector *b) {
    bool are_alike = a->size_bytes == b->size_bytes && a->segment_count == b->segment_count;
    for (int64_t i = 0; are_alike && i < a->segment_count; i++)
        are_alike = segments_are_alike(&a->segments[i], &b->segments[i]);
    return are_alike;
}

void vector_retain(struct vector *vector) {
    __atomic_add_fetch(&vector->sharers, 1, __ATOMIC_RELAXED);
}

void vector_release(struct vector *vector) {
    if (!vector || __atomic_fetch_sub(&vector->sharers, 1, __ATOMIC_ACQ_REL)) return;
    for (int64_t i = 0; i < vector->segment_count; i++) segment_release(&vector->segments[i]);
    if (vector->dictionary) segment_release(&vector->dictionary->strings);
    arena_release(&vector->arena);
    free(vector);
}

const u32 *dictionary_offsets(const struct dictionary *dictionary) {
    return node_follow(node_follow(segment_root(&dictionary->strings), NODE_FIRST), NODE_DATA);
}

const u8 *dictionary_bytes(const struct dictionary *dictionary) {
    return node_follow(segment_root(&dictionary->strings), NODE_DATA);
}

str dictionary_string(const struct dictionary *dictionary, int64_t code) {
    const u32 *offset = dictionary_offsets(dictionary) + code;
    return str_of(dictionary_bytes(dictionary) + offset[0], offset[1] - offset[0]);
}

int64_t dictionary_rank(const struct dictionary *dictionary, str string) {
    int64_t low = 0, high = dictionary->strings.length;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (text_compare(dictionary_string(dictionary, middle), string) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void shape_add(struct arena *arena, struct shape **shape, const struct node *root) {
    while (*shape && (*shape)->node.field[NODE_KIND] != root->field[NODE_KIND])
        shape = &(*shape)->other;
    if (!*shape) {
        *shape = ARENA_NEW(arena, struct shape, 1);
        (*shape)->node = *root;
        memcpy((*shape)->least, root->field, sizeof root->field);
        memcpy((*shape)->most, root->field, sizeof root->field);
    }
    struct shape *same = *shape;
    same->node.low = LESSER(same->node.low, root->low);
    same->node.high = GREATER(same->node.high, root->high);
    for (int i = 0; i < NODE_FIELDS; i++) {
        same->least[i] = LESSER(same->least[i], root->field[i]);
        same->most[i] = GREATER(same->most[i], root->field[i]);
    }
    if (node_encoding(root) == ENCODING_CHUNKED)
        for (i64 i = 0; i < root->field[NODE_COUNT]; i++)
            shape_add(arena, &same->first, tree_chunk(root, i));
    if (root->field[NODE_FIRST]) shape_add(arena, &same->first, node_follow(root, NODE_FIRST));
    if (root->field[NODE_SECOND]) shape_add(arena, &same->second, node_follow(root, NODE_SECOND));
}

static bool is_always(const struct shape *shape, enum node_field field, i64 value) {
    return shape->least[field] == value && shape->most[field] == value;
}

static void describe_shape(struct text *text, const struct shape *shape);

static void describe_node(struct text *text, const struct shape *shape) {
    static const char *const names[] = {
        [ENCODING_PLAIN] = "plain",       [ENCODING_CONSTANT] = "constant",
        [ENCODING_SEQUENCE] = "sequence", [ENCODING_BITPACKED] = "bitpacked",
        [ENCODING_AFFINE] = "for",        [ENCODING_FRAMES] = "frames",
        [ENCODING_PLANES] = "planes",     [ENCODING_ZIGZAG] = "zigzag",
        [ENCODING_ALP] = "alp",           [ENCODING_DICT] = "dict",
        [ENCODING_RUNEND] = "runend",     [ENCODING_PATCHED] = "patched",
        [ENCODING_CHUNKED] = "chunked",   [ENCODING_NULLABLE] = "nullable",
        [ENCODING_STRINGS] = "strings"};
    enum encoding encoding = node_encoding(&shape->node);
    bool is_scaled = encoding == ENCODING_AFFINE && !is_always(shape, NODE_B, 1);
    if (encoding == ENCODING_AFFINE && !is_scaled && is_always(shape, NODE_A, 0)) {
        describe_shape(text, shape->first); // it only changes the storage
        return;
    }
    text_print(text, "%s", is_scaled ? "scaled" : names[encoding]);
    if (encoding == ENCODING_BITPACKED) {
        text_print(text, " %" PRId64, shape->least[NODE_WIDTH]);
        if (shape->most[NODE_WIDTH] != shape->least[NODE_WIDTH])
            text_print(text, "-%" PRId64, shape->most[NODE_WIDTH]);
    }
    if (!shape->first) return;
    text_print(text, "(");
    describe_shape(text, shape->first);
    if (shape->second) text_print(text, ", ");
    describe_shape(text, shape->second);
    text_print(text, ")");
}

static void describe_shape(struct text *text, const struct shape *shape) {
    for (; shape; shape = shape->other) {
        if (text->size_bytes > DESCRIPTION_LIMIT_BYTES) {
            text_print(text, "...");
            return;
        }
        describe_node(text, shape);
        if (shape->other) text_print(text, " | ");
    }
}

const char *vector_describe(struct arena *arena, const struct vector *vector) {
    if (!vector->shape) return "empty";
    struct text text = {0};
    describe_shape(&text, vector->shape);
    const char *description = vector->dictionary
                                  ? arena_print(arena, "dict(%s, strings)", text.data)
                              : vector->is_compressed ? arena_print(arena, "fsst(%s)", text.data)
                                                      : arena_print(arena, "%s", text.data);
    text_release(&text);
    return description;
}

const char *vector_describe_column(struct arena *arena, const struct type *type,
                                   struct vector *const *vectors) {
    if (!type_is_nested(type)) return vector_describe(arena, vectors[0]);
    if (type->kind == TYPE_LIST)
        return arena_print(arena, "list(%s, %s)", vector_describe(arena, vectors[0]),
                           vector_describe_column(arena, type->fields[0].type, vectors + 1));
    struct text text = {0};
    text_print(&text, "struct(");
    vectors++;
    for (int i = 0; i < type->field_count; i++) {
        const struct field *field = &type->fields[i];
        text_print(&text, "%s%s: %s", i ? ", " : "", field->name,
                   vector_describe_column(arena, field->type, vectors));
        vectors += type_part_count(field->type);
    }
    const char *description = arena_print(arena, "%s)", text.data);
    text_release(&text);
    return description;
}
