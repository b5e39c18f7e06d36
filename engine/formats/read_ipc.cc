// Arrow IPC files and streams behind read_bridge.h. Of a batch, only the wanted column's buffers
// and dictionaries are read.
#include "engine/formats/read_bridge.hh"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/extension_type.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

extern "C" {
#include "engine/formats/read_ipc_index.h"
}

using arrow::Result;
using arrow::Status;
namespace ipc = arrow::ipc;

namespace {

using entries = std::array<ipc_range, IPC_LISTS>;

const arrow::DataType &stored(const arrow::DataType &type) {
    if (type.id() != arrow::Type::EXTENSION) return type;
    return *static_cast<const arrow::ExtensionType &>(type).storage_type();
}

// Adds what a column of this type has in a batch's lists. Arrow bounds the depth of a schema.
void count_entries(const arrow::DataType &declared, int version, entries *out) {
    const arrow::DataType &type = stored(declared);
    (*out)[IPC_NODES].count++;
    (*out)[IPC_VIEWS].count += arrow::is_binary_view_like(type.id());
    // Before version 5, every type but null had a place for validity bits.
    bool has_all = version < IPC_VERSION_5 && type.id() != arrow::Type::NA;
    for (const auto &buffer : type.layout().buffers)
        (*out)[IPC_BUFFERS].count += has_all || buffer.kind != arrow::DataTypeLayout::ALWAYS_NULL;
    for (const auto &field : type.fields()) count_entries(*field->type(), version, out);
}

// Holds metadata for as long as Arrow reads it.
struct scoped_arena : arena {
    scoped_arena() : arena{} {}
    scoped_arena(const scoped_arena &) = delete;
    ~scoped_arena() { arena_release(this); }
};

class ipc_format final : public bridge::format {
  public:
    ipc_format(const input_file *from, arrow::MemoryPool *pool) : input(from), memory(pool) {}

    Status open(bool is_stream) {
        struct error failure = {};
        ipc_message *messages = nullptr;
        int count = 0;
        if (ipc_index(input, is_stream, &index, &messages, &count, &failure) != STATUS_OK)
            return bridge::fail(&failure);
        ARROW_RETURN_NOT_OK(read_schema(*messages));
        for (const ipc_message &message : std::span(messages, count)) {
            if (message.kind == IPC_DICTIONARY)
                dictionaries[message.dictionary_id].push_back(&message);
            if (message.kind != IPC_BATCH) continue;
            // A file's footer may claim a later version than its batches have.
            if (batches.empty()) place_columns(message.version);
            batches.push_back(&message);
            if (message.version != batches[0]->version)
                return Status::Invalid("its batches differ in version");
            groups.push_back({message.rows, message.body_bytes / ((schema->num_fields() + 2) / 2)});
        }
        metadata_bytes = count * 150L + schema->num_fields() * 300L;
        return Status::OK();
    }

    Result<bridge::batches> read(int group, const int *path, int /*depth*/,
                                 int64_t /*batch_rows*/) override {
        const auto &type = schema->field(path[0])->type();
        ipc::DictionaryMemo memo;
        ARROW_RETURN_NOT_OK(add_dictionaries(*type, {path[0]}, batches[group], &memo));
        ARROW_ASSIGN_OR_RAISE(auto batch,
                              read_column(*batches[group], type, columns[path[0]], memo));
        return arrow::RecordBatchReader::Make({batch});
    }

  private:
    Status read_schema(const ipc_message &message) {
        scoped_arena scratch;
        struct error failure = {};
        void *data = nullptr;
        int64_t size = 0;
        if (ipc_schema_metadata(input, &message, &scratch, &data, &size, &failure) != STATUS_OK)
            return bridge::fail(&failure);
        ARROW_ASSIGN_OR_RAISE(
            auto opened,
            ipc::Message::Open(arrow::Buffer::Wrap(static_cast<char *>(data), size), nullptr));
        ARROW_ASSIGN_OR_RAISE(schema, ipc::ReadSchema(*opened, &declared));
        if (!schema->is_native_endian()) return Status::NotImplemented("it is big-endian");
        return Status::OK();
    }

    void place_columns(int version) {
        entries column = {};
        for (const auto &field : schema->fields()) {
            for (ipc_range &range : column) range = {range.start + range.count, 0};
            count_entries(*field->type(), version, &column);
            columns.push_back(column);
        }
    }

    Result<std::shared_ptr<arrow::RecordBatch>>
    read_column(const ipc_message &message, const std::shared_ptr<arrow::DataType> &type,
                const entries &column, const ipc::DictionaryMemo &memo) {
        scoped_arena scratch;
        struct error failure = {};
        void *data = nullptr;
        int64_t size = 0;
        if (ipc_column_metadata(input, &message, column.data(), &scratch, &data, &size, &failure) !=
            STATUS_OK)
            return bridge::fail(&failure);
        ipc::IpcReadOptions options;
        options.memory_pool = memory;
        options.use_threads = false;
        options.max_recursion_depth = 2 * TYPE_DEPTH_LIMIT;
        options.ensure_alignment = ipc::Alignment::kDataTypeSpecificAlignment;
        auto body = bridge::open_window(input, message.metadata_offset + message.metadata_bytes,
                                        message.body_bytes, memory);
        return ipc::ReadRecordBatch(arrow::Buffer(static_cast<uint8_t *>(data), size),
                                    arrow::schema({arrow::field("", type)}), &memo, options,
                                    body.get());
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
        entries whole = {};
        count_entries(*type, batch->version, &whole);
        for (; at != end; ++at) {
            ARROW_ASSIGN_OR_RAISE(auto values, read_column(**at, type, whole, {}));
            ARROW_RETURN_NOT_OK(values->ValidateFull());
            pieces.push_back(values->column(0));
        }
        return pieces.size() == 1 ? pieces[0] : arrow::Concatenate(pieces, memory);
    }

    // Its recursion is bounded by TYPE_DEPTH_LIMIT.
    Status add_dictionaries(const arrow::DataType &field_type, std::vector<int> path,
                            const ipc_message *batch, ipc::DictionaryMemo *memo) {
        const arrow::DataType &type = stored(field_type);
        if (type.id() == arrow::Type::DICTIONARY) {
            ARROW_ASSIGN_OR_RAISE(int64_t id, declared.fields().GetFieldId(path));
            path[0] = 0; // it is read as the only column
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
    scoped_arena index;
    std::vector<entries> columns;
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
