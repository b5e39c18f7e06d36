#include "engine/formats/parquet/leaf_values.hh"

#include <arrow/array.h>

#include <algorithm>
#include <cstring>

extern "C" {
#include "engine/formats/bitmap.h"
}

using arrow::Type;
using bridge::leaf_values;
using bridge::value_decoder;
using parquet::Encoding;
using parquet::ParquetException;
using physical = parquet::Type;

namespace {

constexpr int64_t USUAL_TEXT_BYTES = 1 << 18;
constexpr int64_t SHORT_STRING_BYTES = 64; // copied whole, whatever their length

// `dense` has an item before its first, and a null row repeats the one before it.
template <typename item>
void spread(const void *dense, const uint8_t *valid, int64_t count, void *rows) {
    const item *from = static_cast<const item *>(dense) - 1;
    for (int64_t i = 0; i < count; i++) static_cast<item *>(rows)[i] = *(from += valid[i]);
}

template <typename narrow> void narrow_in_place(uint8_t *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        reinterpret_cast<narrow *>(values)[i] = reinterpret_cast<const narrow *>(values + 4 * i)[0];
}

// Decimals are stored with their high byte first.
template <typename integer>
void load_decimals(const parquet::FLBA *stored, int64_t count, int size_bytes, const uint8_t *end,
                   void *out) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t words[sizeof(integer) / 8] = {};
        if (end && end - stored[i].ptr >= static_cast<int64_t>(sizeof words))
            memcpy(words, stored[i].ptr, sizeof words);
        else
            memcpy(words, stored[i].ptr, size_bytes);
        u128 bits = 0;
        for (uint64_t word : words) bits = bits << 64 | __builtin_bswap64(word);
        static_cast<integer *>(out)[i] =
            static_cast<integer>(bits) >> 8 * (sizeof words - size_bytes);
    }
}

} // namespace

void bridge::require(bool is_sound) {
    if (!is_sound) throw ParquetException("a page does not hold the values that it states");
}

value_decoder::value_decoder(const column_chunk &chunk)
    : column(chunk.footer->schema()->Column(chunk.leaf)), memory(chunk.memory),
      has_wide_deltas(chunk.footer->created_by().starts_with("DuckDB")), views(memory) {}

void value_decoder::start(const bridge::page &page) {
    encoding = page.is_dictionary ? Encoding::PLAIN : page.encoding;
    page_count = page.count;
    at = page.values.data();
    end = at + page.values.size();
    decoder.reset();
}

void value_decoder::read_fixed(int64_t count, int value_bytes, void *out) {
    switch (column->physical_type()) {
    case physical::BOOLEAN: decode<parquet::BooleanType>(count, out); break;
    case physical::INT32: read_int32(count, static_cast<int32_t *>(out)); break;
    case physical::INT64: decode<parquet::Int64Type>(count, out); break;
    case physical::FLOAT: decode<parquet::FloatType>(count, out); break;
    case physical::DOUBLE: decode<parquet::DoubleType>(count, out); break;
    default:
        auto *stored = views.reserve_items<parquet::FLBA>(count);
        decode<parquet::FLBAType>(count, stored);
        (value_bytes == 8 ? load_decimals<int64_t>
                          : load_decimals<i128>)(stored, count, column->type_length(),
                                                 encoding == Encoding::PLAIN ? end : nullptr, out);
    }
}

void value_decoder::read_strings(int64_t count, int64_t *ends, reused_buffer *text) {
    if (encoding == Encoding::PLAIN) return read_plain_strings(count, ends, text);
    auto *strings = views.reserve_items<parquet::ByteArray>(count);
    decode<parquet::ByteArrayType>(count, strings);
    int64_t size_bytes = 0;
    for (int64_t i = 0; i < count; i++) ends[i] = size_bytes += strings[i].len;
    uint8_t *out = text->reserve(size_bytes);
    for (int64_t i = 0; i < count; i++) out = std::copy_n(strings[i].ptr, strings[i].len, out);
}

template <typename stored> void value_decoder::decode(int64_t count, void *out) {
    if (!count) return;
    if (!decoder) {
        decoder = parquet::MakeDecoder(stored::type_num, encoding, column, memory);
        decoder->SetData(page_count, at, static_cast<int>(end - at));
    }
    auto &typed = dynamic_cast<parquet::TypedDecoder<stored> &>(*decoder);
    require(typed.Decode(static_cast<typename stored::c_type *>(out), static_cast<int>(count)) ==
            count);
}

// DuckDB works out the deltas of unsigned values in 64 bits. The low half is right either way.
void value_decoder::read_int32(int64_t count, int32_t *out) {
    if (encoding != Encoding::DELTA_BINARY_PACKED || !has_wide_deltas)
        return decode<parquet::Int32Type>(count, out);
    auto *wide = views.reserve_items<int64_t>(count);
    decode<parquet::Int64Type>(count, wide);
    std::copy_n(wide, count, out);
}

// Each is its length in four bytes, and then its own.
void value_decoder::read_plain_strings(int64_t count, int64_t *ends, reused_buffer *text) {
    const uint8_t *from = at, *const limit = end;
    uint8_t *out = text->reserve(std::min(limit - from, USUAL_TEXT_BYTES) + SHORT_STRING_BYTES);
    int64_t size_bytes = 0, room_bytes = text->held->size() - SHORT_STRING_BYTES;
    for (int64_t i = 0; i < count; i++) {
        uint32_t length;
        require(limit - from >= 4);
        memcpy(&length, from, sizeof length);
        from += sizeof length;
        require(length <= limit - from);
        if (size_bytes + length > room_bytes) {
            out = text->reserve(size_bytes + length + SHORT_STRING_BYTES, size_bytes);
            room_bytes = text->held->size() - SHORT_STRING_BYTES;
        }
        if (length <= SHORT_STRING_BYTES && limit - from >= SHORT_STRING_BYTES)
            memcpy(out + size_bytes, from, SHORT_STRING_BYTES);
        else
            memcpy(out + size_bytes, from, length);
        from += length;
        ends[i] = size_bytes += length;
    }
    at = from;
}

leaf_values::leaf_values(const column_chunk &chunk, std::shared_ptr<arrow::DataType> as)
    : type(std::move(as)), is_text(arrow::is_large_binary_like(type->id())),
      value_bytes(is_text                    ? 8
                  : type->id() == Type::BOOL ? 1
                                             : std::max(type->byte_width(), 4)),
      plain(chunk), entries(chunk.memory), entry_text(chunk.memory), numbers(chunk.memory),
      dense(chunk.memory), slots(chunk.memory), text(chunk.memory) {}

void leaf_values::enter(const page &page) {
    plain.start(page);
    if (page.is_dictionary) return read_dictionary(page);
    is_coded =
        page.encoding == Encoding::RLE_DICTIONARY || page.encoding == Encoding::PLAIN_DICTIONARY;
    if (!is_coded) return;
    const uint8_t *start = page.values.data(), *end = start + page.values.size();
    // The width of the codes comes first, unless all rows are null.
    int width = start < end ? *start++ : 0;
    require(width <= 32 && entry_count >= 0);
    codes = {start, end, width, 0, nullptr, 0, 0};
}

void leaf_values::read_dictionary(const page &page) {
    require(entry_count < 0 && page.count >= 0 && page.count / 8 <= std::ssize(page.values));
    if (page.encoding != Encoding::PLAIN && page.encoding != Encoding::PLAIN_DICTIONARY)
        throw ParquetException("a dictionary's encoding is not supported");
    entry_count = page.count;
    uint8_t *start = entries.reserve((entry_count + 1) * value_bytes);
    if (!is_text) return plain.read_fixed(entry_count, value_bytes, start);
    auto *offsets = reinterpret_cast<int64_t *>(start);
    offsets[0] = 0;
    entry_text.reserve(std::ssize(page.values) + SHORT_STRING_BYTES);
    plain.read_strings(entry_count, offsets + 1, &entry_text);
    dictionary =
        arrow::ArrayData::Make(type, entry_count, {nullptr, entries.held, entry_text.held}, 0);
    coded_type = arrow::dictionary(arrow::int32(), type);
}

void leaf_values::read(int64_t count) {
    const int64_t size_bytes = item_bytes(), kept_bytes = (1 + waiting_count) * size_bytes;
    if (waiting_count) {
        uint8_t *first = dense.held->mutable_data() + size_bytes;
        if (taken_count)
            memmove(first, first + taken_count * size_bytes, waiting_count * size_bytes);
    }
    uint8_t *start = dense.reserve(kept_bytes + (count + HYBRID_SLACK_VALUES) * size_bytes,
                                   waiting_count ? kept_bytes : 0);
    uint8_t *out = start + kept_bytes;
    std::fill_n(start, size_bytes, 0);
    taken_count = 0;
    waiting_count += count;
    if (is_coded && is_text) {
        require(hybrid_read(&codes, count, reinterpret_cast<uint32_t *>(out)));
    } else if (is_coded) {
        auto *places = numbers.reserve_items<uint32_t>(count + HYBRID_SLACK_VALUES);
        require(hybrid_read(&codes, count, places) &&
                (!count || hybrid_look_up(places, count, entries.held->data(), entry_count,
                                          value_bytes, out)));
    } else if (is_text) {
        plain.read_strings(count, reinterpret_cast<int64_t *>(out), &text);
    } else {
        plain.read_fixed(count, value_bytes, out);
    }
}

std::shared_ptr<arrow::ArrayData> leaf_values::take(int64_t count, int64_t present,
                                                    reused_buffer *valid) {
    const bool has_codes = is_text && is_coded, has_offsets = is_text && !is_coded;
    const int64_t size_bytes = item_bytes();
    auto array = arrow::ArrayData::Make(has_codes ? coded_type : type, count, {nullptr, dense.held},
                                        count - present);
    uint8_t *first = dense.held->mutable_data() + size_bytes;
    taken_count = present;
    waiting_count -= present;
    if (present < count) {
        const uint8_t *from = first;
        uint8_t *flags = valid->held->mutable_data();
        first = std::fill_n(slots.reserve((1 + count) * size_bytes), size_bytes, 0);
        (size_bytes == 1   ? spread<uint8_t>
         : size_bytes == 4 ? spread<uint32_t>
         : size_bytes == 8 ? spread<uint64_t>
                           : spread<u128>)(from, flags, count, first);
        bitmap_of_flags(flags, count, flags);
        array->buffers = {valid->held, slots.held};
    }
    // The zeroed item is the first offset of strings.
    if (!has_offsets) array->buffers[1] = arrow::SliceMutableBuffer(array->buffers[1], size_bytes);
    if (has_codes) array->dictionary = dictionary;
    if (has_offsets) array->buffers.push_back(text.held);
    if (type->id() == Type::BOOL) bitmap_of_flags(first, count, first);
    if (type->byte_width() == 1) narrow_in_place<uint8_t>(first, count);
    if (type->byte_width() == 2) narrow_in_place<uint16_t>(first, count);
    return array;
}

std::shared_ptr<arrow::DataType>
bridge::leaf_values_type(const parquet::ColumnDescriptor &column,
                         const std::shared_ptr<arrow::DataType> &type) {
    const physical::type stored = column.physical_type();
    if (arrow::is_decimal(type->id())) {
        const int digits = column.type_precision(), scale = column.type_scale();
        const int length = stored == physical::FIXED_LEN_BYTE_ARRAY ? column.type_length() : 0;
        if (stored == physical::INT32)
            return arrow::Decimal32Type::Make(digits, scale).ValueOr(nullptr);
        if (stored == physical::INT64 || (length > 0 && length <= 8))
            return arrow::Decimal64Type::Make(digits, scale).ValueOr(nullptr);
        if (length <= 0 || length > 16) return nullptr;
        return arrow::Decimal128Type::Make(digits, scale).ValueOr(nullptr);
    }
    switch (stored) {
    case physical::BOOLEAN: return type->id() == Type::BOOL ? type : nullptr;
    case physical::BYTE_ARRAY: return arrow::is_large_binary_like(type->id()) ? type : nullptr;
    case physical::INT32:
    case physical::FLOAT: return type->byte_width() > 0 && type->byte_width() <= 4 ? type : nullptr;
    case physical::INT64:
    case physical::DOUBLE: return type->byte_width() == 8 ? type : nullptr;
    default: return nullptr;
    }
}
