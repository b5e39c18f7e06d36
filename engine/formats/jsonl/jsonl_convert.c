// Turns a JSON file's rows into arrays of the types that were settled.
#include "engine/formats/jsonl/jsonl_state.h"

#include <stdlib.h>

// Rows with few of many keys grow as they are converted, so a batch has a limited number of cells.
enum { TEXT_BYTES_A_CELL = 4, LEAST_BATCH_CELLS = 16 << 10 };

// The values of one node.
struct jsonl_builder {
    int64_t length;
    int width; // of a fixed-width value, or 0
    bool has_offsets;
    struct write_buffer valid, values, offsets;
};

struct jsonl_conversion {
    struct jsonl *jsonl;
    struct jsonl_scanner in;
    struct jsonl_builder *builders; // by the nodes' numbers
    struct arena arena;             // of one batch's arrays
    struct write_buffer written;
    // What was refused, if it was no syntax.
    const struct jsonl_node *bad_node;
    str bad_value;
    struct write_buffer *full;
};

INLINE void *extend(struct jsonl_conversion *conversion, struct write_buffer *buffer,
                    size_t size_bytes) {
    char *room = write_buffer_reserve(buffer, size_bytes);
    if (room)
        buffer->size_bytes += size_bytes;
    else
        conversion->full = buffer;
    return room;
}

// Where a string's or a list's next value starts.
INLINE i64 next_offset(const struct jsonl_conversion *conversion, const struct jsonl_node *node) {
    if (node->reading.type->kind == TYPE_LIST)
        return conversion->builders[node->element->number].length;
    return (i64)conversion->builders[node->number].values.size_bytes;
}

// Adds rows up to `length`, as nulls.
INLINE bool grow(struct jsonl_conversion *conversion, const struct jsonl_node *node,
                 int64_t length) {
    struct jsonl_builder *builder = &conversion->builders[node->number];
    size_t count = (size_t)(length - builder->length);
    u8 *valid = extend(conversion, &builder->valid, count);
    if (!valid) return false;
    builder->length = length;
    memset(valid, 0, count);
    if (builder->width) {
        void *values = extend(conversion, &builder->values, count * builder->width);
        if (values) memset(values, 0, count * builder->width);
        return values;
    }
    if (!builder->has_offsets) return true;
    i64 *offsets = extend(conversion, &builder->offsets, count * sizeof *offsets);
    for (size_t i = 0; offsets && i < count; i++) offsets[i] = next_offset(conversion, node);
    return offsets;
}

static bool add_string(struct jsonl_conversion *conversion, struct jsonl_builder *builder,
                       struct jsonl_token token) {
    u8 *to = extend(conversion, &builder->values, (size_t)token.text.length);
    if (to && token.has_escapes)
        builder->values.size_bytes -= token.text.length - jsonl_unescape(token.text, to);
    else if (to)
        memcpy(to, token.text.data, (size_t)token.text.length);
    return to;
}

// The recursion is bounded by the depth of the tree.
static bool add_value(struct jsonl_conversion *conversion, const struct jsonl_node *node,
                      int64_t row);

static bool add_members(struct jsonl_conversion *conversion, const struct jsonl_node *node,
                        int64_t row) {
    struct jsonl_scanner *in = &conversion->in;
    const struct jsonl_node *field = NULL;
    struct jsonl_token key;
    // The survey met every key, in the same bytes.
    while (node->reading.type->kind == TYPE_STRUCT && jsonl_next_key(in, !field, &key))
        if (!add_value(conversion, field = jsonl_find_field(node, field, key), row)) return false;
    for (bool is_first = true;
         node->reading.type->kind == TYPE_LIST && jsonl_next_element(in, is_first);
         is_first = false)
        if (!add_value(conversion, node->element, next_offset(conversion, node))) return false;
    return !in->expected;
}

static bool add_value(struct jsonl_conversion *conversion, const struct jsonl_node *node,
                      int64_t row) {
    struct jsonl_builder *builder = &conversion->builders[node->number];
    const struct type *type = node->reading.type;
    struct jsonl_token token;
    if (!jsonl_token(&conversion->in, &token) || !grow(conversion, node, row + 1)) return false;
    if (token.kind == TOKEN_NULL) return true;
    builder->valid.data[row] = 1;
    if (type->kind >= TYPE_LIST) return add_members(conversion, node, row);
    if (token.kind >= TOKEN_ARRAY && !jsonl_skip(&conversion->in, &token, 0)) return false;
    if (type->meaning == MEANS_JSON &&
        token.kind == TOKEN_STRING) // with its quotes, as it is written
        token = (struct jsonl_token){.text = str_of(token.text.data - 1, token.text.length + 2)};
    if (!builder->width) return add_string(conversion, builder, token);
    if (value_read_plain(type->kind, type->scale, MARK_POINT, token.text, builder->values.data,
                         row) ||
        (token.text.length && value_read(&node->reading, token.text, builder->values.data, row)))
        return true;
    conversion->bad_node = node;
    conversion->bad_value = token.text;
    return false;
}

// Ends the node's rows at `length`. The array is valid until more are added.
static bool take_array(struct jsonl_conversion *conversion, const struct jsonl_node *node,
                       int64_t length, struct array *out) {
    struct jsonl_builder *builder = &conversion->builders[node->number];
    const struct type *type = node->reading.type;
    // One more row gives the offset at which the last one ends.
    if (!grow(conversion, node, length + 1)) return false;
    struct array *children = ARENA_NEW(&conversion->arena, struct array, type->field_count);
    *out = (struct array){
        .type = type,
        .length = length,
        .valid = memchr(builder->valid.data, 0, (size_t)length) ? (u8 *)builder->valid.data : NULL,
        .storage = type_is_nested(type) ? STORAGE_STRING : type_storage(type),
        .values = builder->values.data,
        .offsets = (const i64 *)builder->offsets.data,
        .children = children};
    bool is_done = true;
    for (int i = 0; is_done && i < type->field_count; i++)
        is_done = type->kind == TYPE_LIST
                      ? take_array(conversion, node->element, out->offsets[length], children)
                      : take_array(conversion, node->fields[i], length, &children[i]);
    builder->length = 0;
    builder->valid.size_bytes = builder->values.size_bytes = builder->offsets.size_bytes = 0;
    return is_done;
}

static enum status explain(struct jsonl_conversion *conversion, const struct text_chunk *chunk,
                           const u8 *bytes, struct error *error) {
    const struct textfile *text = &conversion->jsonl->text;
    const struct jsonl_node *node = conversion->bad_node;
    if (conversion->full) return write_buffer_check(conversion->full, error);
    if (!node) return jsonl_syntax_error(text, chunk, bytes, &conversion->in, error);
    return textfile_bad_value(text, node->name ?: "of a list", &node->reading,
                              conversion->bad_value,
                              chunk->offset + (conversion->bad_value.data - bytes), error);
}

static enum status convert_chunk(struct jsonl_conversion *conversion,
                                 const struct text_chunk *chunk, const u8 *bytes,
                                 struct error *error) {
    struct jsonl *jsonl = conversion->jsonl;
    const struct jsonl_node *root = &jsonl->tree.root;
    int64_t cells = GREATER(chunk->size_bytes / TEXT_BYTES_A_CELL, LEAST_BATCH_CELLS);
    int64_t left = chunk->rows;
    conversion->in = (struct jsonl_scanner){bytes, .end = bytes + chunk->size_bytes};
    enum status status = STATUS_OK;
    do {
        int64_t rows = LESSER(left, cells / jsonl->settled_count + 1);
        struct array batch;
        bool is_good = true;
        for (int64_t row = 0; is_good && row < rows; row++)
            is_good = jsonl_next_row(&conversion->in) && add_value(conversion, root, row);
        left -= rows;
        status = is_good && take_array(conversion, root, rows, &batch)
                     ? textfile_write(&jsonl->text, chunk, batch.children, rows, !left,
                                      &conversion->written, error)
                     : explain(conversion, chunk, bytes, error);
        arena_release(&conversion->arena);
    } while (status == STATUS_OK && left);
    return status;
}

static void open_builders(struct jsonl_conversion *conversion, const struct jsonl_node *node) {
    const struct textfile_options *options = &conversion->jsonl->text.options;
    const struct type *type = node->reading.type;
    struct write_buffer empty = {.host = options->host,
                                 .label = {options->owner, "JSON", "reading"}};
    int width = type_is_nested(type) ? 0 : storage_bytes(type_storage(type));
    conversion->builders[node->number] =
        (struct jsonl_builder){0, width, !width && type->kind != TYPE_STRUCT, empty, empty, empty};
    for (int i = 0; i < type->field_count; i++)
        open_builders(conversion, type->kind == TYPE_LIST ? node->element : node->fields[i]);
}

enum status jsonl_convert(void *context, int64_t index, struct error *error) {
    (void)index;
    struct jsonl *jsonl = context;
    int count = jsonl->settled_count;
    struct jsonl_conversion conversion = {
        jsonl, .builders = heap_allocate((size_t)count * sizeof(struct jsonl_builder))};
    struct buffer room = {0};
    open_builders(&conversion, &jsonl->tree.root);
    enum status status = STATUS_OK;
    for (struct text_chunk *chunk; (chunk = textfile_take_chunk(&jsonl->text, status));) {
        status = textfile_load(&jsonl->text, chunk->offset, chunk->size_bytes, &room, error);
        if (status == STATUS_OK) status = convert_chunk(&conversion, chunk, room.data, error);
    }
    for (int i = 0; i < count; i++) {
        write_buffer_release(&conversion.builders[i].valid);
        write_buffer_release(&conversion.builders[i].values);
        write_buffer_release(&conversion.builders[i].offsets);
    }
    write_buffer_release(&conversion.written);
    free(conversion.builders);
    buffer_release(&room);
    return status;
}
