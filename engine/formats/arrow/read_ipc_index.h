// Finds the messages of an Arrow IPC file or stream without reading their bodies, and makes from
// them the metadata that Arrow needs to read a single column. Arrow's own calls go through every
// column of a batch to read one.
#pragma once

#include "engine/base/arena.h"
#include "engine/formats/read_file.h"

// As Arrow's Message.fbs numbers them.
enum ipc_kind { IPC_SCHEMA = 1, IPC_DICTIONARY = 2, IPC_BATCH = 3 };
enum { IPC_VERSION_5 = 4 }; // since Arrow 1.0
// What a batch lists: its arrays in pre-order, their buffers, and for each array of string views
// how many more buffers it has.
enum ipc_list { IPC_NODES, IPC_BUFFERS, IPC_VIEWS, IPC_LISTS };

struct ipc_range {
    int64_t start, count;
};

// What some consecutive arrays have in each list, not counting any view's further buffers.
struct ipc_entries {
    struct ipc_range lists[IPC_LISTS];
};

struct ipc_message {
    enum ipc_kind kind;
    int version;
    int64_t metadata_offset, metadata_bytes; // a flatbuffer, which the body follows
    int64_t body_bytes;
    int64_t table; // where in the metadata the Schema or RecordBatch lies
    // Of a batch, or of a dictionary's values.
    int64_t rows;
    struct ipc_range lists[IPC_LISTS]; // each starts at an offset in the file
    int codec;                         // or -1
    int64_t dictionary_id;
    bool is_delta; // it adds to the earlier dictionaries of that id
};

// The schema comes first, and each dictionary before the batches that use it.
MUST_CHECK enum status ipc_index(const struct input_file *file, bool is_stream, struct arena *arena,
                                 struct ipc_message **messages, int *count, struct error *error);

// Both make the metadata of a message, in the arena, and set *size_bytes.
MUST_CHECK enum status ipc_schema_metadata(const struct input_file *file,
                                           const struct ipc_message *schema, struct arena *arena,
                                           void **out, int64_t *size_bytes, struct error *error);
// Of a batch that has only these arrays, which are given in the order of its lists.
MUST_CHECK enum status ipc_column_metadata(const struct input_file *file,
                                           const struct ipc_message *batch,
                                           const struct ipc_entries *arrays, int count,
                                           struct arena *arena, void **out, int64_t *size_bytes,
                                           struct error *error);

// Arrow's own key for the name of a field's extension type is changed to this, which is as long.
#define EXTENSION_KEY "sluice:was:extension"
#define JSON_EXTENSION "arrow.json"
#define UUID_EXTENSION "arrow.uuid"

// Changes the metadata of a Schema message so that Arrow reads it all. Extension types become their
// storage, and the two above stay noted if `keeps_meanings`. Integers of 128 bits, which Polars
// writes, become a type with the same buffers, and `note` gets the place of each column that has
// them.
void ipc_disarm_schema(char *metadata, int64_t size_bytes, bool keeps_meanings,
                       void note(void *context, int column), void *context);
