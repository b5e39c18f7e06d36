// The pages of one column chunk, decompressed. Arrow parses their headers and checks their sums.
#pragma once

#include "engine/formats/arrow/read_bridge.hh"

#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>

#include <span>

extern "C" {
#include "engine/formats/parquet/hybrid.h"
}

namespace bridge {

// The footer must outlive whatever reads it.
struct column_chunk {
    std::shared_ptr<arrow::io::RandomAccessFile> file;
    const parquet::FileMetaData *footer;
    int group, leaf;
    arrow::MemoryPool *memory;
};

byte_range chunk_range(const parquet::ColumnChunkMetaData &chunk);

// Memory that is used again and again, and only grows.
class reused_buffer {
  public:
    explicit reused_buffer(arrow::MemoryPool *pool) : memory(pool) {}
    // Keeps the first `kept_bytes`. Throws if the pool refuses.
    uint8_t *reserve(int64_t size_bytes, int64_t kept_bytes = 0);
    template <typename item> item *reserve_items(int64_t count) {
        return reinterpret_cast<item *>(reserve(count * static_cast<int64_t>(sizeof(item))));
    }

    std::shared_ptr<arrow::Buffer> held;

  private:
    arrow::MemoryPool *memory;
};

// Borrowed until the next one is read.
struct page {
    bool is_dictionary;
    int count; // of values and nulls
    parquet::Encoding::type encoding;
    hybrid repetitions, definitions; // of width 0 if the column has no such levels
    std::span<const uint8_t> values;
};

// Its calls throw as Arrow's Parquet library does.
class page_reader {
  public:
    // Pages that end by `first_row` are not read. For a column in a list it must be 0.
    page_reader(const column_chunk &chunk, int64_t first_row);
    page_reader(const page_reader &) = delete;
    page next();

    int64_t rows_before_first; // of those that `next` gives

  private:
    class chunk_stream;
    std::span<const uint8_t> decompressed(std::span<const uint8_t> stored,
                                          std::optional<int64_t> stated_bytes);

    std::shared_ptr<chunk_stream> stream;
    std::unique_ptr<parquet::PageReader> headers;
    bool is_snappy, is_always_compressed;
    int repetition_bits, definition_bits;
    reused_buffer content;
};

} // namespace bridge
