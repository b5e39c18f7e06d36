// Parquet behind read_bridge.h. The footer is parsed once, and shared by all cursors.
#include "engine/formats/parquet/flat_column.hh"
#include "engine/formats/parquet/leaf_values.hh"
#include "engine/formats/parquet/nested_column.hh"
#include "engine/formats/parquet/read_parquet_schema.hh"

#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

using arrow::Result;
using arrow::Status;
using parquet::arrow::FileReader;
using field_path = std::vector<const parquet::arrow::SchemaField *>;

namespace {

// A batch of plain values should stay in the processor's cache until it is collected.
constexpr int64_t PLAIN_BATCH_ROWS = 1 << 16;
constexpr int64_t READ_BUFFER_BYTES = 1 << 18;

// Reading as a dictionary hashes every value of the pages that are not dictionary-encoded.
bool is_all_dictionary(const parquet::ColumnChunkMetaData &chunk) {
    if (chunk.type() != parquet::Type::BYTE_ARRAY) return false;
    const auto &pages = chunk.encoding_stats();
    if (pages.empty())
        return chunk.has_dictionary_page() &&
               chunk.total_uncompressed_size() / 3 <= chunk.num_values();
    return std::ranges::all_of(pages, [](const parquet::PageEncodingStats &page) {
        return page.page_type == parquet::PageType::DICTIONARY_PAGE ||
               page.encoding == parquet::Encoding::RLE_DICTIONARY ||
               page.encoding == parquet::Encoding::PLAIN_DICTIONARY;
    });
}

enum class decoding : uint8_t { plain, coded, wide_decimal };

decoding decoding_for(const parquet::ColumnDescriptor &column,
                      const parquet::ColumnChunkMetaData &chunk) {
    if (!column.logical_type()->is_decimal())
        return is_all_dictionary(chunk) ? decoding::coded : decoding::plain;
    // Arrow would choose the width by the digits, and refuse values that are stored wider.
    int room_bytes = column.type_precision() <= 9 ? 4 : 8;
    bool fits = column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY
                    ? column.type_length() <= room_bytes
                    : column.physical_type() != parquet::Type::BYTE_ARRAY &&
                          parquet::GetTypeByteSize(column.physical_type()) <= room_bytes;
    return fits ? decoding::plain : decoding::wide_decimal;
}

template <typename typed> value_bounds bounds_of(const parquet::Statistics &statistics) {
    const auto &numbers = static_cast<const typed &>(statistics);
    return {numbers.min() <= numbers.max(), numbers.min(), numbers.max(), {}, {}};
}

str copy_of(const parquet::ByteArray &text, struct arena *arena) {
    return str_of(static_cast<const u8 *>(arena_copy(arena, text.ptr, text.len)), text.len);
}

class parquet_format final : public bridge::format {
  public:
    parquet_format(const input_file *from, arrow::MemoryPool *pool)
        : input(from), file(bridge::open_window(input, 0, input->stamp.size_bytes, pool)),
          memory(pool) {}

    Status open() {
        ARROW_RETURN_NOT_OK(read_footer());
        bridge::disarm_columns(footer.get(), &unreadable);
        auto written = bridge::take_arrow_schema(footer.get(), &unreadable);
        ARROW_ASSIGN_OR_RAISE(FileReader * reader, reader_for(decoding::plain, PLAIN_BATCH_ROWS));
        ARROW_RETURN_NOT_OK(reader->GetSchema(&schema));
        if (written) schema = bridge::with_written_types(*schema, *written);
        if (!input->keeps_bytes)
            schema = bridge::with_logical_types(*schema, *footer, !input->ignores_meanings);
        manifest = &reader->manifest();
        for (int i = 0; i < footer->num_row_groups(); i++) {
            auto group = footer->RowGroup(i);
            if (group->num_columns() != footer->num_columns())
                return Status::Invalid("a row group lacks columns");
            int64_t largest = 0;
            for (int column = 0; column < group->num_columns(); column++) {
                auto chunk = group->ColumnChunk(column);
                largest = std::max({largest, chunk->total_uncompressed_size(),
                                    std::clamp<int64_t>(chunk->num_values(), 0, 1L << 40) * 8});
            }
            groups.push_back({group->num_rows(), largest, group->total_byte_size()});
        }
        metadata_bytes = (footer->num_row_groups() + 1L) * footer->num_columns() * 700;
        return Status::OK();
    }

    Result<bridge::batches> read(int group, const int *path, int depth, int64_t first_row,
                                 int64_t batch_rows) override {
        const field_path fields = fields_on(path, depth);
        const int leaf = fields.back()->column_index;
        const bridge::column_chunk chunk = {file, footer.get(), group, leaf, memory};
        bridge::batches batches;
        if (auto type = decoded_type(group, fields)) {
            batches = fields.size() == 1
                          ? bridge::read_flat_column(chunk, type, first_row, batch_rows)
                          : bridge::read_nested_column(chunk, fields, type);
        } else {
            ARROW_ASSIGN_OR_RAISE(batches, read_with_arrow(group, leaf, batch_rows));
        }
        return bridge::has_julian_dates(*footer, leaf) ? bridge::as_gregorian(batches) : batches;
    }

    bool can_seek(int group, int column) override {
        const field_path fields = fields_on(&column, 1);
        return fields.size() == 1 && decoded_type(group, fields);
    }

    byte_range locate(int group, const int *path, int depth) override {
        return bridge::chunk_range(*footer->RowGroup(group)->ColumnChunk(leaf_at(path, depth)));
    }

    value_bounds bounds(int group, int column, struct arena *arena) override {
        int leaf = leaf_at(&column, 1);
        const parquet::ColumnDescriptor *described = footer->schema()->Column(leaf);
        auto statistics = footer->RowGroup(group)->ColumnChunk(leaf)->statistics();
        if (!statistics || !statistics->HasMinMax() || bridge::has_julian_dates(*footer, leaf))
            return {};
        if (described->logical_type()->is_string()) {
            const auto &texts = static_cast<const parquet::ByteArrayStatistics &>(*statistics);
            return {true, 0, 0, copy_of(texts.min(), arena), copy_of(texts.max(), arena)};
        }
        if (described->sort_order() != parquet::SortOrder::SIGNED) return {};
        if (described->physical_type() == parquet::Type::INT32)
            return bounds_of<parquet::Int32Statistics>(*statistics);
        if (described->physical_type() == parquet::Type::INT64)
            return bounds_of<parquet::Int64Statistics>(*statistics);
        return {};
    }

  private:
    // NULL if the leaf is left to Arrow.
    std::shared_ptr<arrow::DataType> decoded_type(int group, const field_path &fields) const {
        const int leaf = fields.back()->column_index;
        const parquet::ColumnDescriptor &column = *footer->schema()->Column(leaf);
        if (footer->RowGroup(group)->ColumnChunk(leaf)->crypto_metadata() ||
            (fields.size() > 1 && column.physical_type() == parquet::Type::BYTE_ARRAY))
            return nullptr;
        return bridge::leaf_values_type(column, fields.back()->field->type());
    }

    Result<bridge::batches> read_with_arrow(int group, int leaf, int64_t batch_rows) {
        // Each batch brings a copy of the whole dictionary, so those are not made small.
        decoding how = decoding_for(*footer->schema()->Column(leaf),
                                    *footer->RowGroup(group)->ColumnChunk(leaf));
        batch_rows = std::bit_ceil(static_cast<uint64_t>(batch_rows));
        ARROW_ASSIGN_OR_RAISE(FileReader * reader,
                              reader_for(how, how == decoding::coded
                                                  ? batch_rows
                                                  : std::min(batch_rows, PLAIN_BATCH_ROWS)));
        return reader->GetRecordBatchReader({group}, {leaf});
    }

    field_path fields_on(const int *path, int depth) const {
        field_path fields = {&manifest->schema_fields.at(path[0])};
        for (int at = 1; at < depth || !fields.back()->is_leaf(); at++)
            fields.push_back(&fields.back()->children.at(at < depth ? path[at] : 0));
        return fields;
    }

    int leaf_at(const int *path, int depth) const {
        return fields_on(path, depth).back()->column_index;
    }

    Status read_footer() {
        struct {
            uint32_t footer_bytes;
            char magic[4];
        } tail = {};
        int64_t end = input->stamp.size_bytes - static_cast<int64_t>(sizeof tail);
        ARROW_RETURN_NOT_OK(file->ReadAt(end, sizeof tail, false, &tail));
        if (memcmp(tail.magic, "PAR1", sizeof tail.magic) != 0)
            return Status::Invalid("it does not end in a Parquet footer");
        ARROW_ASSIGN_OR_RAISE(auto bytes,
                              file->ReadAt(end - tail.footer_bytes, tail.footer_bytes, false));
        if (bridge::nests_too_deep(std::string_view(*bytes))) return bridge::too_deep(input);
        footer = parquet::FileMetaData::Make(bytes->data(), &tail.footer_bytes);
        return Status::OK();
    }

    // Making a reader takes time for each column of the file, so they are kept.
    Result<FileReader *> reader_for(decoding how, int64_t batch_rows) {
        bool coded = how == decoding::coded;
        std::scoped_lock held(lock);
        auto &reader = readers[{how, batch_rows}];
        if (reader) return reader.get();

        parquet::ReaderProperties paging(memory);
        paging.enable_buffered_stream();
        paging.set_buffer_size(READ_BUFFER_BYTES);
        paging.set_page_checksum_verification(true);
        auto pages = parquet::ParquetFileReader::Open(file, paging, footer);

        parquet::ArrowReaderProperties arrays(false);
        arrays.set_pre_buffer(false);
        arrays.set_batch_size(batch_rows);
        arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
        arrays.set_smallest_decimal_enabled(how != decoding::wide_decimal);
        // Arrow ignores the request for a dictionary of large strings.
        if (!coded) arrays.set_binary_type(arrow::Type::LARGE_BINARY);
        for (int i = 0; coded && i < footer->num_columns(); i++)
            arrays.set_read_dictionary(i, true);
        ARROW_ASSIGN_OR_RAISE(reader, FileReader::Make(memory, std::move(pages), arrays));
        return reader.get();
    }

    const input_file *input;
    std::shared_ptr<arrow::io::RandomAccessFile> file;
    arrow::MemoryPool *memory;
    std::shared_ptr<parquet::FileMetaData> footer;
    const parquet::arrow::SchemaManifest *manifest = nullptr;
    std::mutex lock;
    std::map<std::pair<decoding, int64_t>, std::unique_ptr<FileReader>> readers;
};

} // namespace

Result<std::unique_ptr<bridge::format>> bridge::open_parquet(const input_file *file,
                                                             arrow::MemoryPool *memory) {
    auto made = std::make_unique<parquet_format>(file, memory);
    ARROW_RETURN_NOT_OK(made->open());
    return made;
}
