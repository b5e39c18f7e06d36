#include "engine/formats/arrow/read_ipc_index.h"

#include "engine/column/type.h"

#include <stdlib.h>
#include <string.h>

enum { METADATA_LIMIT_BYTES = 1 << 28, MESSAGE_LIMIT = 1 << 24 };
// Fields of the tables in Arrow's Message.fbs and File.fbs, and the size of the struct Block.
enum {
    VERSION = 0,
    MESSAGE_KIND = 1,
    MESSAGE_HEADER = 2,
    MESSAGE_BODY_BYTES = 3,
    MESSAGE_NOTES = 4
};
enum { BATCH_ROWS, BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION, BATCH_VIEWS };
enum { DICTIONARY_ID, DICTIONARY_VALUES, DICTIONARY_IS_DELTA, COMPRESSION_CODEC = 0 };
enum { FOOTER_SCHEMA = 1, FOOTER_DICTIONARIES = 2, FOOTER_BATCHES = 3, BLOCK_BYTES = 24 };
// Likewise of Schema.fbs, and two members of its union Type.
enum { SCHEMA_FIELDS = 1, FIELD_KIND = 2, FIELD_TYPE = 3, FIELD_CHILDREN = 5, FIELD_NOTES = 6 };
enum { INT_BITS = 0, KIND_INT = 2, KIND_FIXED_BINARY = 15, FIELD_DEPTH_LIMIT = 128 };

static const struct {
    int field, entry_bytes;
} LISTS[IPC_LISTS] = {{BATCH_NODES, 16}, {BATCH_BUFFERS, 16}, {BATCH_VIEWS, 8}};

// A read outside the bytes gives 0 and marks the whole as broken.
struct flatbuffer {
    char *data;
    int64_t size_bytes;
    bool is_broken;
};

static int64_t flat_unsigned(struct flatbuffer *flat, int64_t at, int size_bytes) {
    int64_t value = 0;
    if (at < 0 || at > flat->size_bytes - size_bytes)
        flat->is_broken = true;
    else
        memcpy(&value, flat->data + at, (size_t)size_bytes);
    return value;
}

// Where a table's field lies, or 0 if it has its default.
static int64_t flat_field(struct flatbuffer *flat, int64_t table, int field) {
    int64_t fields = table - (int32_t)flat_unsigned(flat, table, 4), entry = 4 + 2 * field;
    if (entry >= flat_unsigned(flat, fields, 2)) return 0;
    int64_t distance = flat_unsigned(flat, fields + entry, 2);
    return distance ? table + distance : 0;
}

static int64_t flat_scalar(struct flatbuffer *flat, int64_t table, int field, int size_bytes) {
    int64_t at = flat_field(flat, table, field);
    return at ? flat_unsigned(flat, at, size_bytes) : 0;
}

static int64_t flat_child(struct flatbuffer *flat, int64_t table, int field) {
    int64_t at = flat_field(flat, table, field);
    return at ? at + flat_unsigned(flat, at, 4) : 0;
}

static enum status damaged(const struct input_file *file, struct error *error) {
    return error_set(
        error, STATUS_INVALID_FILE,
        "%s is damaged or cut off: its messages do not add up. Write or copy it again.",
        file->title);
}

static enum status flat_read(const struct input_file *file, int64_t offset, int64_t size_bytes,
                             struct flatbuffer *out, struct error *error) {
    if (size_bytes <= 0 || size_bytes > METADATA_LIMIT_BYTES || offset < 0 ||
        size_bytes > file->stamp.size_bytes - offset)
        return damaged(file, error);
    *out = (struct flatbuffer){heap_allocate((size_t)size_bytes), size_bytes, false};
    return input_read(file, offset, out->data, size_bytes, error);
}

static void read_batch(struct flatbuffer *flat, struct ipc_message *out) {
    int64_t compression = flat_child(flat, out->table, BATCH_COMPRESSION);
    out->codec = compression ? (int)flat_scalar(flat, compression, COMPRESSION_CODEC, 1) : -1;
    out->rows = flat_scalar(flat, out->table, BATCH_ROWS, 8);
    for (int i = 0; i < IPC_LISTS; i++) {
        int64_t at = flat_child(flat, out->table, LISTS[i].field);
        int64_t count = at ? flat_unsigned(flat, at, 4) : 0;
        out->lists[i] = (struct ipc_range){out->metadata_offset + at + 4, count};
        flat->is_broken |= at + count * LISTS[i].entry_bytes > flat->size_bytes;
    }
}

// At the marker that ends a stream, leaves out->metadata_bytes 0.
static enum status read_message(const struct input_file *file, int64_t offset,
                                struct ipc_message *out, struct error *error) {
    int32_t prefix[2];
    enum status status = input_read(file, offset, prefix, sizeof prefix, error);
    if (status != STATUS_OK) return status;
    // Before Arrow 0.15 the length came first, with no marker.
    bool is_marked = prefix[0] == -1;
    *out = (struct ipc_message){.metadata_offset = offset + (is_marked ? 8 : 4),
                                .metadata_bytes = prefix[is_marked]};
    if (is_marked && !out->metadata_bytes) return STATUS_OK;

    struct flatbuffer flat = {0};
    status = flat_read(file, out->metadata_offset, out->metadata_bytes, &flat, error);
    if (status == STATUS_OK) {
        int64_t root = flat_unsigned(&flat, 0, 4), header = flat_child(&flat, root, MESSAGE_HEADER);
        out->kind = (enum ipc_kind)flat_scalar(&flat, root, MESSAGE_KIND, 1);
        out->version = (int)flat_scalar(&flat, root, VERSION, 2);
        out->table = header;
        out->body_bytes = flat_scalar(&flat, root, MESSAGE_BODY_BYTES, 8);
        if (out->kind == IPC_DICTIONARY) {
            out->dictionary_id = flat_scalar(&flat, header, DICTIONARY_ID, 8);
            out->table = flat_child(&flat, header, DICTIONARY_VALUES);
            out->is_delta = flat_scalar(&flat, header, DICTIONARY_IS_DELTA, 1);
        }
        if (out->kind != IPC_SCHEMA) read_batch(&flat, out);
        // Arrow 0.17 told of compression there, and its buffers must not pass for plain values.
        int64_t notes = flat_child(&flat, root, MESSAGE_NOTES);
        if (out->kind != IPC_SCHEMA && out->version < IPC_VERSION_5 && notes &&
            flat_unsigned(&flat, notes, 4))
            status = error_set(error, STATUS_INVALID_FILE,
                               "%s is compressed as before Arrow 1.0, which is not supported. "
                               "Write it again with a later version.",
                               file->title);
        int64_t room = file->stamp.size_bytes - out->metadata_offset - out->metadata_bytes;
        if (flat.is_broken || !header || !out->table || out->body_bytes < 0 ||
            out->body_bytes > room)
            status = damaged(file, error);
    }
    free(flat.data);
    return status;
}

static enum status index_stream(const struct input_file *file, struct arena *arena,
                                struct ipc_message **messages, int *count, struct error *error) {
    for (int64_t offset = 0; offset < file->stamp.size_bytes;) {
        struct ipc_message message;
        enum status status = read_message(file, offset, &message, error);
        if (status != STATUS_OK) return status;
        offset = message.metadata_offset + message.metadata_bytes + message.body_bytes;
        if (!message.metadata_bytes && offset < file->stamp.size_bytes)
            return error_set(error, STATUS_INVALID_FILE,
                             "%s goes on after the end of its Arrow stream. Give each stream its "
                             "own file or request.",
                             file->title);
        if (!message.metadata_bytes) break;
        bool is_expected = *count ? message.kind == IPC_DICTIONARY || message.kind == IPC_BATCH
                                  : message.kind == IPC_SCHEMA;
        if (!is_expected || *count == MESSAGE_LIMIT) return damaged(file, error);
        ARENA_PUSH(arena, *messages, *count) = message;
    }
    return *count ? STATUS_OK : damaged(file, error);
}

static enum status index_blocks(const struct input_file *file, struct flatbuffer *footer,
                                enum ipc_kind kind, struct arena *arena,
                                struct ipc_message **messages, int *count, struct error *error) {
    int64_t blocks = flat_child(footer, flat_unsigned(footer, 0, 4),
                                kind == IPC_BATCH ? FOOTER_BATCHES : FOOTER_DICTIONARIES);
    int64_t block_count = blocks ? flat_unsigned(footer, blocks, 4) : 0;
    for (int64_t i = 0; i < block_count && !footer->is_broken; i++) {
        struct ipc_message message = {0};
        enum status status = read_message(
            file, flat_unsigned(footer, blocks + 4 + i * BLOCK_BYTES, 8), &message, error);
        if (status != STATUS_OK) return status;
        footer->is_broken |= message.kind != kind;
        ARENA_PUSH(arena, *messages, *count) = message;
    }
    return footer->is_broken ? damaged(file, error) : STATUS_OK;
}

static enum status index_file(const struct input_file *file, struct arena *arena,
                              struct ipc_message **messages, int *count, struct error *error) {
    struct __attribute__((packed)) {
        int32_t footer_bytes;
        char magic[6];
    } tail;
    int64_t end = file->stamp.size_bytes - (int64_t)sizeof tail;
    enum status status = input_read(file, end, &tail, sizeof tail, error);
    if (status != STATUS_OK) return status;
    if (memcmp(tail.magic, "ARROW1", sizeof tail.magic) != 0) return damaged(file, error);

    struct flatbuffer footer = {0};
    status = flat_read(file, end - tail.footer_bytes, tail.footer_bytes, &footer, error);
    int64_t root = flat_unsigned(&footer, 0, 4);
    ARENA_PUSH(arena, *messages, *count) =
        (struct ipc_message){.kind = IPC_SCHEMA,
                             .version = (int)flat_scalar(&footer, root, VERSION, 2),
                             .metadata_offset = end - tail.footer_bytes,
                             .metadata_bytes = tail.footer_bytes,
                             .table = flat_child(&footer, root, FOOTER_SCHEMA)};
    footer.is_broken |= !(*messages)->table;
    if (status == STATUS_OK)
        status = index_blocks(file, &footer, IPC_DICTIONARY, arena, messages, count, error);
    if (status == STATUS_OK)
        status = index_blocks(file, &footer, IPC_BATCH, arena, messages, count, error);
    free(footer.data);
    return status;
}

enum status ipc_index(const struct input_file *file, bool is_stream, struct arena *arena,
                      struct ipc_message **messages, int *count, struct error *error) {
    *messages = NULL;
    *count = 0;
    return is_stream ? index_stream(file, arena, messages, count, error)
                     : index_file(file, arena, messages, count, error);
}

// A Message as a flatbuffer. Each table follows the list of its fields' places, and refers back to
// it.
struct envelope {
    uint32_t root;
    uint16_t list[6];
    int32_t to_list;
    uint32_t to_header;
    uint16_t version;
    uint8_t kind, padding[5];
};

// `header` is where the Schema or RecordBatch lies, counted from the envelope's end.
static struct envelope envelope_of(enum ipc_kind kind, int version, int64_t header) {
    return (struct envelope){
        .root = offsetof(struct envelope, to_list),
        .list = {10, 16, [2 + VERSION] = 8, [2 + MESSAGE_KIND] = 10, [2 + MESSAGE_HEADER] = 4},
        .to_list = 12,
        .to_header = (uint32_t)(12 + header),
        .version = (uint16_t)version,
        .kind = (uint8_t)kind};
}

enum status ipc_schema_metadata(const struct input_file *file, const struct ipc_message *schema,
                                struct arena *arena, void **out, int64_t *size_bytes,
                                struct error *error) {
    *size_bytes = (int64_t)sizeof(struct envelope) + schema->metadata_bytes;
    struct envelope *envelope = *out = arena_allocate(arena, (size_t)*size_bytes);
    *envelope = envelope_of(IPC_SCHEMA, schema->version, schema->table);
    return input_read(file, schema->metadata_offset, envelope + 1, schema->metadata_bytes, error);
}

// Then come its lists: four bytes of padding, a count and the entries.
struct batch_message {
    struct envelope envelope;
    uint16_t list[8];
    int32_t to_list;
    uint32_t to_compression;
    int64_t rows;
    uint32_t to_lists[IPC_LISTS];
    uint16_t compression_list[4];
    int32_t to_compression_list;
    uint8_t codec, padding[7];
};

// Takes in the further buffers of the views before each of the arrays, and of its own.
static enum status count_view_buffers(const struct input_file *file,
                                      const struct ipc_message *batch, struct ipc_entries *arrays,
                                      int count, struct arena *arena, struct error *error) {
    struct ipc_range last = arrays[count - 1].lists[IPC_VIEWS];
    int64_t end = last.start + last.count;
    if (!end) return STATUS_OK;
    if (end > batch->lists[IPC_VIEWS].count) return damaged(file, error);
    int64_t *before = ARENA_NEW(arena, int64_t, end + 1);
    enum status status =
        input_read(file, batch->lists[IPC_VIEWS].start, before + 1, end * 8, error);
    if (status != STATUS_OK) return status;
    for (int64_t i = 1; i <= end; i++) {
        if (before[i] < 0 || before[i] > batch->lists[IPC_BUFFERS].count)
            return damaged(file, error);
        before[i] += before[i - 1];
    }
    for (int i = 0; i < count; i++) {
        struct ipc_range views = arrays[i].lists[IPC_VIEWS],
                         *buffers = &arrays[i].lists[IPC_BUFFERS];
        buffers->start += before[views.start];
        buffers->count += before[views.start + views.count] - before[views.start];
    }
    return STATUS_OK;
}

// Writes one list at *at, and moves that past it.
static enum status copy_list(const struct input_file *file, const struct ipc_message *batch,
                             enum ipc_list list, const struct ipc_entries *arrays, int count,
                             uint32_t **at, struct error *error) {
    int64_t entry_bytes = LISTS[list].entry_bytes;
    uint32_t *length = *at + 1;
    *at += 2;
    enum status status = STATUS_OK;
    for (int i = 0; status == STATUS_OK && i < count; i++) {
        struct ipc_range range = arrays[i].lists[list];
        if (!range.count) continue;
        status = input_read(file, batch->lists[list].start + range.start * entry_bytes, *at,
                            range.count * entry_bytes, error);
        *length += (uint32_t)range.count;
        *at += range.count * entry_bytes / 4;
    }
    return status;
}

enum status ipc_column_metadata(const struct input_file *file, const struct ipc_message *batch,
                                const struct ipc_entries *arrays, int count, struct arena *arena,
                                void **out, int64_t *size_bytes, struct error *error) {
    struct ipc_entries *placed = arena_copy(arena, arrays, (size_t)count * sizeof *arrays);
    enum status status = count_view_buffers(file, batch, placed, count, arena, error);
    if (status != STATUS_OK) return status;
    *size_bytes = sizeof(struct batch_message) + 8L * IPC_LISTS;
    for (int i = 0; i < count; i++)
        for (int list = 0; list < IPC_LISTS; list++) {
            struct ipc_range range = placed[i].lists[list];
            if (range.start + range.count > batch->lists[list].count) return damaged(file, error);
            *size_bytes += range.count * LISTS[list].entry_bytes;
        }
    struct batch_message *made = *out = arena_allocate(arena, (size_t)*size_bytes);
    *made = (struct batch_message){
        .envelope = envelope_of(IPC_BATCH, batch->version, sizeof made->list),
        .list = {14, 28, [2 + BATCH_ROWS] = 8, [2 + BATCH_COMPRESSION] = batch->codec < 0 ? 0 : 4},
        .to_list = sizeof made->list,
        .to_compression = offsetof(struct batch_message, to_compression_list) -
                          offsetof(struct batch_message, to_compression),
        .rows = batch->rows,
        .compression_list = {6, 8, [2 + COMPRESSION_CODEC] = 4},
        .to_compression_list = sizeof made->compression_list,
        .codec = (uint8_t)batch->codec};
    uint32_t *at = (uint32_t *)(made + 1);
    for (int i = 0; status == STATUS_OK && i < IPC_LISTS; i++) {
        made->list[2 + LISTS[i].field] =
            (uint16_t)((char *)&made->to_lists[i] - (char *)&made->to_list);
        made->to_lists[i] = (uint32_t)((char *)&at[1] - (char *)&made->to_lists[i]);
        status = copy_list(file, batch, i, placed, count, &at, error);
    }
    return status;
}

// The entries of a vector of tables.
static int64_t flat_count(struct flatbuffer *flat, int64_t vector) {
    return vector ? flat_unsigned(flat, vector, 4) : 0;
}

static int64_t flat_entry(struct flatbuffer *flat, int64_t vector, int64_t index) {
    int64_t at = vector + 4 + 4 * index;
    return at + flat_unsigned(flat, at, 4);
}

static bool flat_string_is(struct flatbuffer *flat, int64_t string, const char *text) {
    int64_t size_bytes = (int64_t)strlen(text);
    return flat_count(flat, string) == size_bytes && string + 4 + size_bytes <= flat->size_bytes &&
           memcmp(flat->data + string + 4, text, (size_t)size_bytes) == 0;
}

// Whether it is one that we read, and that Arrow passes on unread. Fields may share a key's bytes.
static bool disarm_note(struct flatbuffer *flat, int64_t note, bool keeps_meanings) {
    enum { NOTE_KEY, NOTE_VALUE };
    int64_t key = flat_child(flat, note, NOTE_KEY), value = flat_child(flat, note, NOTE_VALUE);
    if (flat_string_is(flat, key, "ARROW:extension:name"))
        memcpy(flat->data + key + 4, EXTENSION_KEY, sizeof EXTENSION_KEY - 1);
    if (flat_string_is(flat, key, EXTENSION_KEY))
        return keeps_meanings && (flat_string_is(flat, value, JSON_EXTENSION) ||
                                  flat_string_is(flat, value, UUID_EXTENSION));
    return flat_string_is(flat, key, WIDE_INTEGER_KEY) || flat_string_is(flat, key, MEANING_KEY);
}

// Leaves a field at most one note.
static void disarm_notes(struct flatbuffer *flat, int64_t notes, bool keeps_meanings,
                         int64_t *visits) {
    int64_t count = flat_count(flat, notes), kept = 0;
    for (int64_t i = 0; i < count && !kept && !flat->is_broken && --*visits >= 0; i++)
        if (disarm_note(flat, flat_entry(flat, notes, i), keeps_meanings))
            kept = flat_entry(flat, notes, i);
    uint32_t vector[] = {kept != 0, (uint32_t)(kept - notes - 4)};
    if (count) memcpy(flat->data + notes, vector, kept ? sizeof vector : sizeof *vector);
}

// Returns whether the field has a wide integer. Fields may share their children, so *visits bounds
// the work.
static bool disarm_field(struct flatbuffer *flat, int64_t field, int depth, bool keeps_meanings,
                         int64_t *visits) {
    flat->is_broken |= --*visits < 0 || depth > FIELD_DEPTH_LIMIT;
    disarm_notes(flat, flat_child(flat, field, FIELD_NOTES), keeps_meanings, visits);
    bool is_wide = flat_scalar(flat, field, FIELD_KIND, 1) == KIND_INT &&
                   flat_scalar(flat, flat_child(flat, field, FIELD_TYPE), INT_BITS, 4) == 128;
    if (is_wide) flat->data[flat_field(flat, field, FIELD_KIND)] = KIND_FIXED_BINARY;
    int64_t children = flat_child(flat, field, FIELD_CHILDREN);
    for (int64_t i = 0; i < flat_count(flat, children) && !flat->is_broken; i++)
        is_wide |=
            disarm_field(flat, flat_entry(flat, children, i), depth + 1, keeps_meanings, visits);
    return is_wide;
}

void ipc_disarm_schema(char *metadata, int64_t size_bytes, bool keeps_meanings,
                       void note(void *context, int column), void *context) {
    struct flatbuffer flat = {.size_bytes = size_bytes};
    flat.data = metadata;
    int64_t schema = flat_child(&flat, flat_unsigned(&flat, 0, 4), MESSAGE_HEADER);
    int64_t fields = flat_child(&flat, schema, SCHEMA_FIELDS), visits = size_bytes;
    for (int i = 0; i < flat_count(&flat, fields) && !flat.is_broken; i++)
        if (disarm_field(&flat, flat_entry(&flat, fields, i), 0, keeps_meanings, &visits))
            note(context, i);
}
