// Arrow IPC files and streams behind read_bridge.h. Of a batch, only the wanted column is read.
#include "engine/formats/read_bridge.hh"

#include <arrow/extension_type.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>

#include <algorithm>
#include <map>
#include <span>

extern "C" {
#include "engine/formats/read_ipc_index.h"
}

using arrow::Result;
using arrow::Status;
namespace ipc = arrow::ipc;

namespace {

// NOLINTNEXTLINE(misc-no-recursion): Arrow bounds the depth of a schema
bool has_dictionary(const arrow::DataType &type) {
    if (type.id() == arrow::Type::EXTENSION)
        return has_dictionary(*static_cast<const arrow::ExtensionType &>(type).storage_type());
    bool found = type.id() == arrow::Type::DICTIONARY;
    for (const auto &field : type.fields()) found = found || has_dictionary(*field->type());
    return found;
}

// Chosen messages of a stream, as a stream.
struct replay final : ipc::MessageReader {
    Result<std::unique_ptr<ipc::Message>> ReadNextMessage() override {
        if (next == messages.size()) return nullptr;
        const ipc_message *message = messages[next++];
        int64_t body_offset = message->metadata_offset + message->metadata_bytes;
        ARROW_ASSIGN_OR_RAISE(
            auto metadata, file->ReadAt(message->metadata_offset, message->metadata_bytes, false));
        ARROW_ASSIGN_OR_RAISE(auto body, file->ReadAt(body_offset, message->body_bytes, false));
        return ipc::Message::Open(metadata, body);
    }

    std::shared_ptr<arrow::io::RandomAccessFile> file;
    std::vector<const ipc_message *> messages;
    size_t next = 0;
};

class ipc_format final : public bridge::format {
  public:
    ipc_format(const input_file *from, bool stream, arrow::MemoryPool *pool)
        : input(from), is_stream(stream), memory(pool),
          file(bridge::open_window(from, 0, from->stamp.size_bytes, pool)) {}
    ipc_format(const ipc_format &) = delete;
    ~ipc_format() override { arena_release(&index); }

    Status open() {
        struct error failure = {};
        int count = 0;
        if (ipc_index(input, is_stream, &index, &messages, &count, &failure) != STATUS_OK)
            return bridge::fail(&failure);
        if (is_stream) {
            ARROW_ASSIGN_OR_RAISE(auto reader, open_stream({messages}, options({})));
            schema = reader->schema();
        } else {
            ARROW_ASSIGN_OR_RAISE(auto reader, ipc::RecordBatchFileReader::Open(file, options({})));
            schema = reader->schema();
        }
        for (const ipc_message &message : std::span(messages, count)) {
            if (message.kind == IPC_DICTIONARY)
                dictionaries[message.dictionary_id].push_back(&message);
            if (message.kind != IPC_BATCH) continue;
            batches.push_back(&message);
            groups.push_back({message.rows, message.body_bytes / ((schema->num_fields() + 2) / 2)});
        }
        metadata_bytes = count * 100L + schema->num_fields() * 300L;
        return Status::OK();
    }

    Result<bridge::batches> read(int group, const int *path, int /*depth*/,
                                 int64_t /*batch_rows*/) override {
        ARROW_ASSIGN_OR_RAISE(auto batch, read_column(group, path[0]));
        if (!batch) return Status::Invalid("a record batch is missing");
        return arrow::RecordBatchReader::Make({batch});
    }

  private:
    ipc::IpcReadOptions options(std::vector<int> columns) const {
        ipc::IpcReadOptions made;
        made.memory_pool = memory;
        made.use_threads = false;
        made.max_recursion_depth = 2 * TYPE_DEPTH_LIMIT;
        made.included_fields = std::move(columns);
        made.ensure_alignment = ipc::Alignment::kDataTypeSpecificAlignment;
        return made;
    }

    Result<std::shared_ptr<ipc::RecordBatchStreamReader>>
    open_stream(std::vector<const ipc_message *> chosen, const ipc::IpcReadOptions &settings) {
        auto stream = std::make_unique<replay>();
        stream->file = file;
        stream->messages = std::move(chosen);
        return ipc::RecordBatchStreamReader::Open(std::move(stream), settings);
    }

    // The schema, the dictionaries that are in force at `batch`, and that batch.
    std::vector<const ipc_message *> messages_for(const ipc_message *batch) const {
        std::vector<const ipc_message *> chosen = {messages, batch};
        for (const auto &[id, versions] : dictionaries)
            for (auto at = std::ranges::lower_bound(versions, batch); at != versions.begin();) {
                chosen.push_back(*--at);
                if (!(*at)->is_delta) break;
            }
        std::ranges::sort(chosen);
        return chosen;
    }

    Result<std::shared_ptr<arrow::RecordBatch>> read_column(int group, int column) {
        const ipc_message *batch = batches[group];
        if (!has_dictionary(*schema->field(column)->type())) {
            ARROW_ASSIGN_OR_RAISE(
                auto metadata, file->ReadAt(batch->metadata_offset, batch->metadata_bytes, false));
            auto body = bridge::open_window(input, batch->metadata_offset + batch->metadata_bytes,
                                            batch->body_bytes, memory);
            ipc::DictionaryMemo none;
            return ipc::ReadRecordBatch(*metadata, schema, &none, options({column}), body.get());
        }
        // Only Arrow's whole readers can resolve dictionaries.
        if (is_stream) {
            ARROW_ASSIGN_OR_RAISE(auto reader, open_stream(messages_for(batch), options({column})));
            return reader->Next();
        }
        ARROW_ASSIGN_OR_RAISE(auto reader,
                              ipc::RecordBatchFileReader::Open(file, options({column})));
        return reader->ReadRecordBatch(group);
    }

    const input_file *input;
    bool is_stream;
    arrow::MemoryPool *memory;
    std::shared_ptr<arrow::io::RandomAccessFile> file;
    struct arena index = {};
    ipc_message *messages = nullptr;
    std::vector<const ipc_message *> batches;
    std::map<int64_t, std::vector<const ipc_message *>> dictionaries;
};

} // namespace

Result<std::unique_ptr<bridge::format>> bridge::open_ipc(const input_file *file, bool is_stream,
                                                         arrow::MemoryPool *memory) {
    auto made = std::make_unique<ipc_format>(file, is_stream, memory);
    ARROW_RETURN_NOT_OK(made->open());
    return made;
}
