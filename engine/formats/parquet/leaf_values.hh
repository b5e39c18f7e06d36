// Decodes the values in the pages of one column chunk. A page has only those that are not null, so
// they are decoded first, and then spread over their slots. Calls throw as Arrow's library does.
#pragma once

#include "engine/formats/parquet/pages.hh"

#include <parquet/encoding.h>

namespace bridge {

// The type of the arrays for a leaf that Arrow reads as `type`, or NULL if it is left to Arrow.
std::shared_ptr<arrow::DataType> leaf_values_type(const parquet::ColumnDescriptor &column,
                                                  const std::shared_ptr<arrow::DataType> &type);

// Throws unless a page is sound.
void require(bool is_sound);

// Values of one page that is not dictionary-encoded, or of a dictionary.
class value_decoder {
  public:
    explicit value_decoder(const column_chunk &chunk);
    void start(const page &page);
    void read_fixed(int64_t count, int value_bytes, void *out);
    // Sets where each string ends in `text`.
    void read_strings(int64_t count, int64_t *ends, reused_buffer *text);

  private:
    template <typename stored> void decode(int64_t count, void *out);
    void read_int32(int64_t count, int32_t *out);
    void read_plain_strings(int64_t count, int64_t *ends, reused_buffer *text);

    const parquet::ColumnDescriptor *column;
    arrow::MemoryPool *memory;
    bool has_wide_deltas;
    parquet::Encoding::type encoding = parquet::Encoding::PLAIN;
    int page_count = 0;
    const uint8_t *at = nullptr, *end = nullptr;
    std::unique_ptr<parquet::Decoder> decoder; // once the page has had a value
    reused_buffer views;
};

class leaf_values {
  public:
    leaf_values(const column_chunk &chunk, std::shared_ptr<arrow::DataType> as);
    // A dictionary is read at once. Any other page must last while its values are read.
    void enter(const page &page);
    // Decodes the page's next values, after those that wait for `take`. No string may be waiting.
    void read(int64_t count);
    // An array of `count` slots with the first `present` values. Unless those are equal, `valid`
    // has a byte for each slot, and becomes the array's bitmap. The next call overwrites the array.
    // Strings keep the file's dictionary wherever they have one.
    std::shared_ptr<arrow::ArrayData> take(int64_t count, int64_t present, reused_buffer *valid);

  private:
    void read_dictionary(const page &page);
    int64_t item_bytes() const { return is_text && is_coded ? 4 : value_bytes; }

    std::shared_ptr<arrow::DataType> type, coded_type;
    bool is_text;
    int value_bytes; // as they are decoded; of a string's offset

    bool is_coded = false;
    hybrid codes = {};
    value_decoder plain;

    int64_t entry_count = -1;
    std::shared_ptr<arrow::ArrayData> dictionary; // of strings
    reused_buffer entries, entry_text;

    // `dense` has a zeroed item, then the values that the last array took, and then those that
    // wait.
    int64_t taken_count = 0, waiting_count = 0;
    reused_buffer numbers, dense, slots, text;
};

} // namespace bridge
