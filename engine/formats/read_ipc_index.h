// Finds the messages of an Arrow IPC file or stream, and their row counts, without reading their
// bodies. Arrow has no call for that.
#pragma once

#include "engine/base/arena.h"
#include "engine/formats/read_file.h"

// As Arrow's Message.fbs numbers them.
enum ipc_kind { IPC_SCHEMA = 1, IPC_DICTIONARY = 2, IPC_BATCH = 3 };

struct ipc_message {
    enum ipc_kind kind;
    int version;
    int64_t metadata_offset, metadata_bytes; // a flatbuffer, which the body follows
    int64_t table;                           // where in that the Schema or RecordBatch lies
    int64_t body_bytes;
    int64_t rows;          // of a batch
    int64_t dictionary_id; // of a dictionary,
    bool is_delta;         // which may add to the earlier ones of that id
};

// The schema comes first, and each dictionary before the batches that use it.
MUST_CHECK enum status ipc_index(const struct input_file *file, bool is_stream, struct arena *arena,
                                 struct ipc_message **messages, int *count, struct error *error);

// Arrow reads a schema or a batch only as a Message, which a file's footer and a dictionary's
// values are not. These bytes, put before the metadata, make one of its table.
enum { IPC_ENVELOPE_BYTES = 32 };
void ipc_envelope(const struct ipc_message *message, void *out);
