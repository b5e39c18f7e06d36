// Arrow IPC files and streams behind read_bridge.h. Of a batch, only the buffers and dictionaries
// on the way to the wanted leaf are read.
#include "engine/formats/arrow/read_bridge.hh"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>

#include <algorithm>
#include <map>
#include <span>

extern "C" {
#include "engine/formats/arrow/read_ipc_index.h"
}

using arrow::Result;
using arrow::Status;
namespace ipc = arrow::ipc;

namespace {

constexpr int64_t SMALL_MESSAGE_BYTES = 64 << 10;

using type_pointer = std::shared_ptr<arrow::DataType>;

// Where an array lies in a batch's lists, without and with the arrays below it.
struct place {
    ipc_entries own = {}, whole = {};
    std::vector<place> fields;
};

// The place of an array that follows `before`. Arrow bounds the depth of a schema.
place place_after(const ipc_entries &before, const type_pointer &declared, int version) {
    const arrow::DataType &type = *declared;
    place made;
    ipc_range *own = made.own.lists;
    for (int i = 0; i < IPC_LISTS; i++)
        own[i].start = before.lists[i].start + before.lists[i].count;
    own[IPC_NODES].count = 1;
    own[IPC_VIEWS].count = arrow::is_binary_view_like(type.id());
    // Before version 5, every type but null had a place for validity bits.
    bool has_all = version < IPC_VERSION_5 && type.id() != arrow::Type::NA;
    for (const auto &buffer : type.layout().buffers)
        own[IPC_BUFFERS].count += has_all || buffer.kind != arrow::DataTypeLayout::ALWAYS_NULL;
    made.whole = made.own;
    for (const auto &field : type.fields()) {
        made.fields.push_back(place_after(made.whole, field->type(), version));
        for (int i = 0; i < IPC_LISTS; i++)
            made.whole.lists[i].count += made.fields.back().whole.lists[i].count;
    }
    return made;
}

// A list or a struct with the buffers of `outer`, over `inner` alone.
type_pointer wrap(const arrow::DataType &outer, const type_pointer &inner) {
    switch (outer.id()) {
    case arrow::Type::STRUCT: return arrow::struct_({arrow::field("", inner)});
    case arrow::Type::LARGE_LIST: return arrow::large_list(inner);
    case arrow::Type::LIST_VIEW: return arrow::list_view(inner);
    case arrow::Type::LARGE_LIST_VIEW: return arrow::large_list_view(inner);
    case arrow::Type::FIXED_SIZE_LIST:
        return arrow::fixed_size_list(
            inner, static_cast<const arrow::FixedSizeListType &>(outer).list_size());
    default: return arrow::list(inner); // a map too
    }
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
            groups.push_back({message.rows, message.body_bytes / ((schema->num_fields() + 2) / 2),
                              message.body_bytes});
        }
        metadata_bytes = count * 150L + schema->num_fields() * 300L;
        return Status::OK();
    }

    Result<bridge::batches> read(int group, const int *path, int depth, int64_t /*first_row*/,
                                 int64_t /*batch_rows*/) override {
        type_pointer type = schema->field(path[0])->type();
        const place *at = &columns[path[0]];
        std::vector<type_pointer> above;
        std::vector<ipc_entries> arrays;
        int level = 1;
        // A dictionary has no fields here: its values are read whole.
        for (; level < depth && type->num_fields(); level++) {
            above.push_back(type);
            arrays.push_back(at->own);
            type = type->field(path[level])->type();
            at = &at->fields[path[level]];
        }
        arrays.push_back(at->whole);
        ipc::DictionaryMemo memo;
        ARROW_RETURN_NOT_OK(add_dictionaries(*type, {path, path + level}, std::vector<int>(level),
                                             batches[group], &memo));
        for (; !above.empty(); above.pop_back()) type = wrap(*above.back(), type);
        ARROW_ASSIGN_OR_RAISE(auto batch, read_column(*batches[group], type, arrays, memo));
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
        ARROW_ASSIGN_OR_RAISE(schema, bridge::read_ipc_schema(static_cast<char *>(data), size,
                                                              !input->ignores_meanings, &declared,
                                                              &unreadable));
        if (!schema->is_native_endian()) return Status::NotImplemented("it is big-endian");
        return Status::OK();
    }

    void place_columns(int version) {
        for (const auto &field : schema->fields())
            columns.push_back(place_after(columns.empty() ? ipc_entries{} : columns.back().whole,
                                          field->type(), version));
    }

    Result<std::shared_ptr<arrow::RecordBatch>>
    read_column(const ipc_message &message, const std::shared_ptr<arrow::DataType> &type,
                const std::vector<ipc_entries> &arrays, const ipc::DictionaryMemo &memo) {
        scoped_arena scratch;
        struct error failure = {};
        void *data = nullptr;
        int64_t size = 0;
        input_file file = *input;
        // A column takes about ten reads, each of which costs more than copying a small message.
        int64_t message_bytes = message.metadata_bytes + message.body_bytes;
        if (message_bytes <= SMALL_MESSAGE_BYTES) {
            auto *bytes = static_cast<char *>(arena_allocate(&scratch, message_bytes));
            if (input_read(input, message.metadata_offset, bytes, message_bytes, &failure) !=
                STATUS_OK)
                return bridge::fail(&failure);
            file.ahead = bytes;
            file.ahead_offset = message.metadata_offset;
            file.ahead_bytes = message_bytes;
        }
        if (ipc_column_metadata(&file, &message, arrays.data(), static_cast<int>(arrays.size()),
                                &scratch, &data, &size, &failure) != STATUS_OK)
            return bridge::fail(&failure);
        ipc::IpcReadOptions options;
        options.memory_pool = memory;
        options.use_threads = false;
        options.max_recursion_depth = 2 * TYPE_DEPTH_LIMIT;
        options.ensure_alignment = ipc::Alignment::kDataTypeSpecificAlignment;
        auto body = bridge::open_window(&file, message.metadata_offset + message.metadata_bytes,
                                        message.body_bytes, memory);
        return ipc::ReadRecordBatch(arrow::Buffer(static_cast<uint8_t *>(data), size),
                                    arrow::schema({arrow::field("", type)}), &memo, options,
                                    body.get());
    }

    // The values that are in force at `batch`: the last whole dictionary, and what was added to it.
    Result<std::shared_ptr<arrow::Array>>
    read_dictionary(int64_t id, const std::shared_ptr<arrow::DataType> &type,
                    const std::vector<int> &path, const ipc_message *batch) {
        auto found = dictionaries.find(id);
        if (found == dictionaries.end() || found->second[0] > batch)
            return arrow::MakeEmptyArray(type, memory);
        auto end = std::ranges::lower_bound(found->second, batch), at = end - 1;
        while (at != found->second.begin() && (*at)->is_delta) --at;
        arrow::ArrayVector pieces;
        ipc_entries whole = place_after({}, type, batch->version).whole;
        for (; at != end; ++at) {
            ipc::DictionaryMemo inner;
            ARROW_RETURN_NOT_OK(add_dictionaries(*type, path, {0}, batch, &inner));
            ARROW_ASSIGN_OR_RAISE(auto values, read_column(**at, type, {whole}, inner));
            ARROW_RETURN_NOT_OK(values->ValidateFull());
            pieces.push_back(values->column(0));
        }
        return pieces.size() == 1 ? pieces[0] : arrow::Concatenate(pieces, memory);
    }

    // `path` leads to the field in the file's schema, and `local` in the column that is read. The
    // recursion is bounded by TYPE_DEPTH_LIMIT.
    Status add_dictionaries(const arrow::DataType &type, std::vector<int> path,
                            std::vector<int> local, const ipc_message *batch,
                            ipc::DictionaryMemo *memo) {
        if (type.id() == arrow::Type::DICTIONARY) {
            ARROW_ASSIGN_OR_RAISE(int64_t id, declared.fields().GetFieldId(path));
            ARROW_RETURN_NOT_OK(memo->fields().AddField(id, local));
            if (memo->HasDictionary(id)) return Status::OK();
            const auto &values = static_cast<const arrow::DictionaryType &>(type).value_type();
            ARROW_ASSIGN_OR_RAISE(auto dictionary, read_dictionary(id, values, path, batch));
            // Arrow looks up the dictionaries inside it again.
            ARROW_RETURN_NOT_OK(add_dictionaries(*values, path, local, batch, memo));
            return memo->AddDictionary(id, dictionary->data());
        }
        path.push_back(0);
        local.push_back(0);
        for (; path.back() < type.num_fields(); local.back() = ++path.back())
            ARROW_RETURN_NOT_OK(
                add_dictionaries(*type.field(path.back())->type(), path, local, batch, memo));
        return Status::OK();
    }

    const input_file *input;
    arrow::MemoryPool *memory;
    scoped_arena index;
    std::vector<place> columns;
    ipc::DictionaryMemo declared; // which field has which dictionary
    std::vector<const ipc_message *> batches;
    std::map<int64_t, std::vector<const ipc_message *>> dictionaries;
};

} // namespace

Result<std::shared_ptr<arrow::Schema>> bridge::read_ipc_schema(char *metadata, int64_t size_bytes,
                                                               bool keeps_meanings,
                                                               ipc::DictionaryMemo *dictionaries,
                                                               unreadable_columns *unreadable) {
    auto note = [](void *columns, int place) {
        static_cast<unreadable_columns *>(columns)->emplace(place, "an integer of 128 bits");
    };
    ipc_disarm_schema(metadata, size_bytes, keeps_meanings, note, unreadable);
    ARROW_ASSIGN_OR_RAISE(auto opened,
                          ipc::Message::Open(arrow::Buffer::Wrap(metadata, size_bytes), nullptr));
    return ipc::ReadSchema(*opened, dictionaries);
}

Result<std::unique_ptr<bridge::format>> bridge::open_ipc(const input_file *file, bool is_stream,
                                                         arrow::MemoryPool *memory) {
    auto made = std::make_unique<ipc_format>(file, memory);
    ARROW_RETURN_NOT_OK(made->open(is_stream));
    return made;
}
