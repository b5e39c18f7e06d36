// Arrow IPC files and streams behind read_bridge.h. Of a batch, only the wanted column's buffers
// and dictionaries are read.
#include "engine/formats/read_bridge.hh"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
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

class ipc_format final : public bridge::format {
  public:
    ipc_format(const input_file *from, arrow::MemoryPool *pool) : input(from), memory(pool) {}
    ipc_format(const ipc_format &) = delete;
    ~ipc_format() override { arena_release(&index); }

    Status open(bool is_stream) {
        struct error failure = {};
        ipc_message *messages = nullptr;
        int count = 0;
        if (ipc_index(input, is_stream, &index, &messages, &count, &failure) != STATUS_OK)
            return bridge::fail(&failure);
        ARROW_ASSIGN_OR_RAISE(auto metadata, read_metadata(*messages));
        ARROW_ASSIGN_OR_RAISE(auto first, ipc::Message::Open(metadata, nullptr));
        ARROW_ASSIGN_OR_RAISE(schema, ipc::ReadSchema(*first, &declared));
        if (!schema->is_native_endian()) return Status::NotImplemented("it is big-endian");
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
        ipc::DictionaryMemo memo;
        ARROW_RETURN_NOT_OK(
            add_dictionaries(*schema->field(path[0])->type(), {path[0]}, batches[group], &memo));
        ARROW_ASSIGN_OR_RAISE(auto batch, read_column(*batches[group], schema, path[0], memo));
        return arrow::RecordBatchReader::Make({batch});
    }

  private:
    Result<std::shared_ptr<arrow::Buffer>> read_metadata(const ipc_message &message) {
        ARROW_ASSIGN_OR_RAISE(
            auto bytes, arrow::AllocateBuffer(IPC_ENVELOPE_BYTES + message.metadata_bytes, memory));
        struct error failure = {};
        ipc_envelope(&message, bytes->mutable_data());
        if (input_read(input, message.metadata_offset, bytes->mutable_data() + IPC_ENVELOPE_BYTES,
                       message.metadata_bytes, &failure) != STATUS_OK)
            return bridge::fail(&failure);
        return bytes;
    }

    Result<std::shared_ptr<arrow::RecordBatch>>
    read_column(const ipc_message &message, const std::shared_ptr<arrow::Schema> &columns,
                int column, const ipc::DictionaryMemo &memo) {
        ipc::IpcReadOptions options;
        options.memory_pool = memory;
        options.use_threads = false;
        options.max_recursion_depth = 2 * TYPE_DEPTH_LIMIT;
        options.included_fields = {column};
        options.ensure_alignment = ipc::Alignment::kDataTypeSpecificAlignment;
        ARROW_ASSIGN_OR_RAISE(auto metadata, read_metadata(message));
        auto body = bridge::open_window(input, message.metadata_offset + message.metadata_bytes,
                                        message.body_bytes, memory);
        return ipc::ReadRecordBatch(*metadata, columns, &memo, options, body.get());
    }

    // The values that are in force at `batch`: the last whole dictionary, and what was added to it.
    Result<std::shared_ptr<arrow::Array>>
    read_dictionary(int64_t id, const std::shared_ptr<arrow::DataType> &type,
                    const ipc_message *batch) {
        auto found = dictionaries.find(id);
        if (found == dictionaries.end() || found->second[0] > batch)
            return arrow::MakeEmptyArray(type, memory);
        auto end = std::ranges::lower_bound(found->second, batch), at = end - 1;
        while (at != found->second.begin() && (*at)->is_delta) --at;
        arrow::ArrayVector pieces;
        for (; at != end; ++at) {
            ARROW_ASSIGN_OR_RAISE(
                auto values, read_column(**at, arrow::schema({arrow::field("", type)}), 0, {}));
            ARROW_RETURN_NOT_OK(values->ValidateFull());
            pieces.push_back(values->column(0));
        }
        return pieces.size() == 1 ? pieces[0] : arrow::Concatenate(pieces, memory);
    }

    // Its recursion is bounded by TYPE_DEPTH_LIMIT.
    Status add_dictionaries(const arrow::DataType &type, std::vector<int> path,
                            const ipc_message *batch, ipc::DictionaryMemo *memo) {
        if (type.id() == arrow::Type::EXTENSION)
            return add_dictionaries(*static_cast<const arrow::ExtensionType &>(type).storage_type(),
                                    path, batch, memo);
        if (type.id() == arrow::Type::DICTIONARY) {
            ARROW_ASSIGN_OR_RAISE(int64_t id, declared.fields().GetFieldId(path));
            ARROW_RETURN_NOT_OK(memo->fields().AddField(id, path));
            if (memo->HasDictionary(id)) return Status::OK();
            const auto &values = static_cast<const arrow::DictionaryType &>(type).value_type();
            ARROW_ASSIGN_OR_RAISE(auto dictionary, read_dictionary(id, values, batch));
            return memo->AddDictionary(id, dictionary->data());
        }
        for (path.push_back(0); path.back() < type.num_fields(); path.back()++)
            ARROW_RETURN_NOT_OK(
                add_dictionaries(*type.field(path.back())->type(), path, batch, memo));
        return Status::OK();
    }

    const input_file *input;
    arrow::MemoryPool *memory;
    struct arena index = {};
    ipc::DictionaryMemo declared; // which field has which dictionary
    std::vector<const ipc_message *> batches;
    std::map<int64_t, std::vector<const ipc_message *>> dictionaries;
};

} // namespace

Result<std::unique_ptr<bridge::format>> bridge::open_ipc(const input_file *file, bool is_stream,
                                                         arrow::MemoryPool *memory) {
    auto made = std::make_unique<ipc_format>(file, memory);
    ARROW_RETURN_NOT_OK(made->open(is_stream));
    return made;
}
