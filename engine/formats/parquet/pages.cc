#include "engine/formats/parquet/pages.hh"

#include <bit>
#include <cstring>

extern "C" {
#include "engine/formats/parquet/snappy.h"
}

using arrow::Result;
using arrow::Status;
using parquet::ApplicationVersion;
using parquet::ParquetException;
using bytes = std::span<const uint8_t>;

byte_range bridge::chunk_range(const parquet::ColumnChunkMetaData &chunk) {
    int64_t start = chunk.data_page_offset();
    if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0)
        start = std::min(start, chunk.dictionary_page_offset());
    return {start, chunk.total_compressed_size()};
}

uint8_t *bridge::reused_buffer::reserve(int64_t size_bytes, int64_t kept_bytes) {
    if (held && size_bytes <= held->size()) return held->mutable_data();
    // Pages are of nearly one size, so a little to spare saves growing again.
    if (held) size_bytes += size_bytes / 4;
    if (!kept_bytes) held.reset();
    PARQUET_ASSIGN_OR_THROW(std::shared_ptr<arrow::Buffer> grown,
                            arrow::AllocateBuffer(size_bytes + 1, memory));
    if (kept_bytes) memcpy(grown->mutable_data(), held->data(), kept_bytes);
    held = std::move(grown);
    return held->mutable_data();
}

// Lends out its own buffer, where Arrow's streams allocate one for each page and copy into it.
class bridge::page_reader::chunk_stream final : public arrow::io::InputStream {
  public:
    chunk_stream(const column_chunk &chunk, byte_range range)
        : file(chunk.file), position(range.offset), end(range.offset + range.size_bytes),
          buffer(chunk.memory) {}

    Result<std::string_view> Peek(int64_t size) override {
        size = std::min(size, end - position);
        if (size > held_bytes) ARROW_RETURN_NOT_OK(fill(size));
        return std::string_view(reinterpret_cast<const char *>(held), size);
    }
    Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
        size = std::min(size, end - position);
        if (size > held_bytes && !skips_next) ARROW_RETURN_NOT_OK(fill(size));
        skips_next = false;
        int64_t taken_bytes = std::min(size, held_bytes);
        auto lent = std::make_shared<arrow::Buffer>(held, taken_bytes);
        held += taken_bytes;
        held_bytes -= taken_bytes;
        position += size;
        return lent;
    }
    Result<int64_t> Read(int64_t size, void *out) override {
        ARROW_ASSIGN_OR_RAISE(auto lent, Read(size));
        std::copy_n(lent->data(), lent->size(), static_cast<uint8_t *>(out));
        return lent->size();
    }
    Result<int64_t> Tell() const override { return position; }
    Status Close() override { return Status::OK(); }
    bool closed() const override { return false; }

    // Arrow passes over a page by reading it.
    bool skips_next = false;
    bool is_seeking = false;

  private:
    Status fill(int64_t size) {
        // Arrow peeks this far for a header.
        constexpr int64_t HEADER_BYTES = 16 << 10, LEAST_READ_BYTES = 256 << 10;
        if (!is_seeking)
            size = std::min(std::max(size + HEADER_BYTES, LEAST_READ_BYTES), end - position);
        if (held_bytes) memmove(buffer.held->mutable_data(), held, held_bytes);
        uint8_t *start = buffer.reserve(size, held_bytes);
        held = start;
        ARROW_RETURN_NOT_OK(
            file->ReadAt(position + held_bytes, size - held_bytes, false, start + held_bytes));
        held_bytes = size;
        return Status::OK();
    }

    std::shared_ptr<arrow::io::RandomAccessFile> file;
    int64_t position, end;
    reused_buffer buffer;
    const uint8_t *held = nullptr; // the bytes from `position` on
    int64_t held_bytes = 0;
};

bridge::page_reader::page_reader(const column_chunk &chunk, int64_t first_row)
    : rows_before_first(first_row), content(chunk.memory) {
    auto described = chunk.footer->RowGroup(chunk.group)->ColumnChunk(chunk.leaf);
    const parquet::ColumnDescriptor *column = chunk.footer->schema()->Column(chunk.leaf);
    const ApplicationVersion &writer = chunk.footer->writer_version();
    byte_range range = chunk_range(*described);
    PARQUET_ASSIGN_OR_THROW(int64_t file_bytes, chunk.file->GetSize());
    if (range.offset < 0 || range.size_bytes < 0 || range.size_bytes > file_bytes - range.offset)
        throw ParquetException("it refers to bytes past its end");
    // Early parquet-mr left the dictionary page's header out of the size, and early parquet-cpp
    // compressed pages that it said were not.
    constexpr int64_t DICTIONARY_HEADER_BYTES = 100;
    if (writer.VersionLt(ApplicationVersion::PARQUET_816_FIXED_VERSION()))
        range.size_bytes =
            std::min(range.size_bytes + DICTIONARY_HEADER_BYTES, file_bytes - range.offset);
    is_always_compressed = writer.VersionLt(ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
    is_snappy = described->compression() == parquet::Compression::SNAPPY;
    repetition_bits = static_cast<int>(std::bit_width<uint16_t>(column->max_repetition_level()));
    definition_bits = static_cast<int>(std::bit_width<uint16_t>(column->max_definition_level()));

    parquet::ReaderProperties properties(chunk.memory);
    properties.set_page_checksum_verification(true);
    stream = std::make_shared<chunk_stream>(chunk, range);
    headers = parquet::PageReader::Open(stream, described->num_values(),
                                        is_snappy ? parquet::Compression::UNCOMPRESSED
                                                  : described->compression(),
                                        properties, *column, is_always_compressed);
    stream->is_seeking = first_row > 0;
    if (!first_row) return;
    headers->set_data_page_filter([this](const parquet::DataPageStats &found) {
        stream->is_seeking &= found.num_values <= rows_before_first;
        if (stream->is_seeking) rows_before_first -= found.num_values;
        return stream->skips_next = stream->is_seeking;
    });
}

bytes bridge::page_reader::decompressed(bytes stored, std::optional<int64_t> stated_bytes) {
    if (!is_snappy || stored.empty()) return stored;
    int64_t size_bytes = snappy_content_bytes(stored.data(), std::ssize(stored));
    uint8_t *start = size_bytes < 0 || size_bytes != stated_bytes.value_or(size_bytes)
                         ? nullptr
                         : content.reserve(size_bytes);
    if (!start || !snappy_decode(stored.data(), std::ssize(stored), start))
        throw ParquetException("a page's Snappy data is corrupt");
    return {start, static_cast<size_t>(size_bytes)};
}

static bytes take(bytes *from, int64_t size_bytes) {
    if (size_bytes < 0 || size_bytes > std::ssize(*from))
        throw ParquetException("a page is too small for its levels");
    bytes taken = from->first(size_bytes);
    *from = from->subspan(size_bytes);
    return taken;
}

static hybrid take_runs(bytes *from, int64_t size_bytes, int width) {
    bytes runs = take(from, size_bytes);
    return {runs.data(), runs.data() + runs.size(), width, 0, nullptr, 0, 0};
}

// In a page of the first version, runs follow their size, and the old encoding has no runs.
static hybrid take_levels(bridge::page *page, parquet::Encoding::type encoding, int width) {
    if (!width) return {};
    if (encoding == parquet::Encoding::BIT_PACKED) {
        hybrid levels = take_runs(&page->values, (int64_t{page->count} * width + 7) / 8, width);
        levels.left = page->count;
        levels.packed = std::exchange(levels.next, levels.end);
        return levels;
    }
    if (encoding != parquet::Encoding::RLE)
        throw ParquetException("a page's levels have an unknown encoding");
    int32_t size_bytes;
    memcpy(&size_bytes, take(&page->values, sizeof size_bytes).data(), sizeof size_bytes);
    return take_runs(&page->values, size_bytes, width);
}

bridge::page bridge::page_reader::next() {
    std::shared_ptr<parquet::Page> read = headers->NextPage();
    if (!read) throw ParquetException("a column does not have the stated number of rows");
    bytes rest(read->data(), read->size());
    if (read->type() == parquet::PageType::DICTIONARY_PAGE) {
        const auto &entries = static_cast<const parquet::DictionaryPage &>(*read);
        return {true, entries.num_values(), entries.encoding(), {}, {}, decompressed(rest, {})};
    }
    const auto &data = static_cast<const parquet::DataPage &>(*read);
    page made = {false, data.num_values(), data.encoding(), {}, {}, {}};
    if (read->type() == parquet::PageType::DATA_PAGE_V2) {
        const auto &second = static_cast<const parquet::DataPageV2 &>(data);
        made.repetitions =
            take_runs(&rest, second.repetition_levels_byte_length(), repetition_bits);
        made.definitions =
            take_runs(&rest, second.definition_levels_byte_length(), definition_bits);
        int64_t stated_bytes = data.uncompressed_size() - (data.size() - std::ssize(rest));
        made.values = second.is_compressed() || is_always_compressed
                          ? decompressed(rest, stated_bytes)
                          : rest;
        return made;
    }
    made.values = decompressed(rest, data.uncompressed_size());
    const auto &first = static_cast<const parquet::DataPageV1 &>(data);
    made.repetitions = take_levels(&made, first.repetition_level_encoding(), repetition_bits);
    made.definitions = take_levels(&made, first.definition_level_encoding(), definition_bits);
    return made;
}
