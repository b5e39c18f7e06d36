// Arrow's types as ours, and its arrays as levels.
#include "engine/formats/arrow/read_bridge.hh"

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <atomic>

extern "C" {
#include "engine/base/clones.h"
#include "engine/base/text.h"
#include "engine/column/uuid.h"
#include "engine/formats/arrow/read_ipc_index.h"
#include "engine/formats/read_names.h"
#include "kernels/time/interval.h"
}

using arrow::Result;
using arrow::Status;
using arrow::Type;
using array_pointer = std::shared_ptr<arrow::Array>;

namespace {

template <typename to, typename from> const to &as(const from &value) {
    return static_cast<const to &>(value);
}

enum type_kind plain_kind(Type::type id) {
    switch (id) {
    case Type::NA: return TYPE_NULL;
    case Type::BOOL: return TYPE_BOOL;
    case Type::INT8: return TYPE_INT8;
    case Type::INT16: return TYPE_INT16;
    case Type::INT32: return TYPE_INT32;
    case Type::INT64: return TYPE_INT64;
    case Type::UINT8: return TYPE_UINT8;
    case Type::UINT16: return TYPE_UINT16;
    case Type::UINT32: return TYPE_UINT32;
    case Type::UINT64: return TYPE_UINT64;
    case Type::HALF_FLOAT:
    case Type::FLOAT: return TYPE_FLOAT32;
    case Type::DOUBLE: return TYPE_FLOAT64;
    case Type::DATE32:
    case Type::DATE64: return TYPE_DATE;
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW: return TYPE_STRING;
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY: return TYPE_BINARY;
    case Type::INTERVAL_MONTH_DAY_NANO: return TYPE_INTERVAL;
    default: return TYPE_UNSUPPORTED;
    }
}

const struct type *unsupported(struct arena *arena, const std::string &name) {
    struct type made = {};
    made.kind = TYPE_UNSUPPORTED;
    made.note = name_repair(arena, name.c_str());
    return type_copy(arena, &made);
}

const struct type *convert(struct arena *arena, const arrow::DataType &from, int depth);

// What a field's notes say that its values are, if they can be that.
const struct type *marked_type(const arrow::Field &field, const struct type *plain) {
    if (!field.HasMetadata()) return plain;
    std::string ours = field.metadata()->Get(MEANING_KEY).ValueOr("");
    std::string extension = field.metadata()->Get(EXTENSION_KEY).ValueOr("");
    if (plain->kind == TYPE_STRING && (ours == "json" || extension == JSON_EXTENSION))
        return &json_text_type;
    if (plain->kind == TYPE_STRING && ours == "uuid") return &uuid_text_type;
    if (extension == UUID_EXTENSION && field.type()->Equals(arrow::fixed_size_binary(UUID_BYTES)))
        return &uuid_text_type;
    bool is_wide = field.metadata()->Contains(WIDE_INTEGER_KEY) && type_equal(plain, &wide_integer);
    return is_wide ? &wide_integer : plain;
}

const struct type *convert_field(struct arena *arena, const arrow::Field &from, int depth) {
    const struct type *type = convert(arena, *from.type(), depth);
    return type ? marked_type(from, type) : nullptr;
}

// The recursion below is bounded by TYPE_DEPTH_LIMIT.
const struct type *convert_fields(struct arena *arena, const arrow::FieldVector &from, int depth) {
    int count = static_cast<int>(from.size());
    auto *fields = ARENA_NEW(arena, struct field, count);
    for (int i = 0; i < count; i++) {
        fields[i] = {name_repair(arena, from[i]->name().c_str()),
                     convert_field(arena, *from[i], depth + 1)};
        if (!fields[i].type) return nullptr;
    }
    names_make_distinct(arena, fields, count);
    return type_struct(arena, fields, count);
}

const struct type *convert_nested(struct arena *arena, const arrow::DataType &from, int depth) {
    if (from.id() == Type::STRUCT) return convert_fields(arena, from.fields(), depth);
    const struct type *element = nullptr;
    if (from.id() == Type::MAP) {
        const auto &map = as<arrow::MapType>(from);
        element = convert_fields(
            arena, {map.key_field()->WithName("key"), map.item_field()->WithName("value")},
            depth + 1);
    } else {
        element = convert_field(arena, *from.field(0), depth + 1);
    }
    return element ? type_list(arena, element) : nullptr;
}

const struct type *convert(struct arena *arena, const arrow::DataType &from, int depth) {
    Type::type id = from.id();
    if (depth > TYPE_DEPTH_LIMIT) return nullptr;
    if (plain_kind(id) != TYPE_UNSUPPORTED) return type_of(plain_kind(id));
    if (id == Type::STRUCT || arrow::is_list_like(id) || arrow::is_list_view(id))
        return convert_nested(arena, from, depth);
    if (id == Type::DICTIONARY)
        return convert(arena, *as<arrow::DictionaryType>(from).value_type(), depth);
    if (id == Type::TIME32 || id == Type::TIME64)
        return type_temporal(arena, TYPE_TIME, 3 * as<arrow::TimeType>(from).unit(), nullptr);
    if (id == Type::DURATION)
        return type_temporal(arena, TYPE_DURATION, 3 * as<arrow::DurationType>(from).unit(),
                             nullptr);
    if (id == Type::TIMESTAMP) {
        const auto &stamp = as<arrow::TimestampType>(from);
        const char *zone = name_repair(arena, stamp.timezone().c_str());
        return type_temporal(arena, TYPE_TIMESTAMP, 3 * stamp.unit(), *zone ? zone : nullptr);
    }
    if (arrow::is_decimal(id)) {
        const auto &decimal = as<arrow::DecimalType>(from);
        if (decimal.precision() <= DECIMAL_DIGITS && decimal.scale() >= 0 &&
            decimal.scale() <= decimal.precision())
            return type_decimal(arena, decimal.precision(), decimal.scale());
    }
    return unsupported(arena, from.ToString());
}

// The type that Arrow should first cast to, for the rare layouts that a level cannot describe.
std::shared_ptr<arrow::DataType> simpler_type(const arrow::DataType &from) {
    switch (from.id()) {
    case Type::HALF_FLOAT: return arrow::float32();
    case Type::DATE64: return arrow::date32();
    case Type::STRING_VIEW: return arrow::large_utf8();
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY: return arrow::large_binary();
    case Type::FIXED_SIZE_LIST: return arrow::large_list(from.field(0));
    case Type::DECIMAL256: {
        const auto &decimal = as<arrow::DecimalType>(from);
        return arrow::decimal128(decimal.precision(), decimal.scale());
    }
    default: return nullptr;
    }
}

i128 interval_at(const arrow::Array &array, int64_t row) {
    if (array.type_id() == Type::INTERVAL_MONTH_DAY_NANO) {
        auto [months, days, nanoseconds] = as<arrow::MonthDayNanoIntervalArray>(array).Value(row);
        return op_interval_of(months, days, nanoseconds / 1000);
    }
    struct {
        uint32_t months, days, milliseconds;
    } parquet;
    memcpy(&parquet, as<arrow::FixedSizeBinaryArray>(array).Value(row), sizeof parquet);
    return op_interval_of(parquet.months, parquet.days, parquet.milliseconds * 1000L);
}

// Gives Arrow's or Parquet's intervals our own form, under Arrow's type.
Result<array_pointer> with_our_intervals(const arrow::Array &array, arrow::MemoryPool *memory) {
    auto data = array.data()->Copy();
    data->type = arrow::month_day_nano_interval();
    ARROW_ASSIGN_OR_RAISE(
        data->buffers[1],
        arrow::AllocateBuffer((data->offset + data->length) * sizeof(i128), memory));
    for (int64_t i = 0; i < data->length; i++) {
        i128 value = array.IsNull(i) ? 0 : interval_at(array, i);
        if (value == I128_MIN) return Status::Invalid("an interval is longer than 160,000 years");
        storage_store(STORAGE_I128, data->buffers[1]->mutable_data(), data->offset + i, value);
    }
    return arrow::MakeArray(data);
}

// UUIDs, which have 16 bytes each, as text.
Result<array_pointer> spelled_uuids(const arrow::Array &array, arrow::MemoryPool *memory) {
    const auto &uuids = as<arrow::FixedSizeBinaryArray>(array);
    if (uuids.byte_width() != UUID_BYTES) return Status::Invalid("a UUID does not have 16 bytes");
    arrow::LargeStringBuilder texts(memory);
    ARROW_RETURN_NOT_OK(texts.Reserve(array.length()));
    ARROW_RETURN_NOT_OK(texts.ReserveData(array.length() * UUID_TEXT_BYTES));
    for (int64_t row = 0; row < array.length(); row++) {
        if (array.IsNull(row)) {
            texts.UnsafeAppendNull();
            continue;
        }
        uint8_t text[UUID_TEXT_BYTES];
        uuid_spell(uuids.Value(row), text);
        texts.UnsafeAppend(text, UUID_TEXT_BYTES);
    }
    return texts.Finish();
}

Result<array_pointer> simplify(array_pointer array, arrow::MemoryPool *memory) {
    arrow::compute::ExecContext context(memory);
    for (;;) {
        Type::type id = array->type_id();
        auto to = simpler_type(*array->type());
        if (id == Type::DICTIONARY) {
            const auto &coded = as<arrow::DictionaryArray>(*array);
            Type::type kind = coded.dictionary()->type_id();
            if (arrow::is_base_binary_like(kind) || arrow::is_binary_view_like(kind)) return array;
            ARROW_ASSIGN_OR_RAISE(array,
                                  arrow::compute::Take(*coded.dictionary(), *coded.indices(),
                                                       arrow::compute::TakeOptions(), &context));
        } else if (id == Type::INTERVAL_MONTH_DAY_NANO) {
            return with_our_intervals(*array, memory);
        } else if (id == Type::LIST_VIEW) {
            return arrow::ListArray::FromListView(as<arrow::ListViewArray>(*array), memory);
        } else if (id == Type::LARGE_LIST_VIEW) {
            return arrow::LargeListArray::FromListView(as<arrow::LargeListViewArray>(*array),
                                                       memory);
        } else if (to) {
            ARROW_ASSIGN_OR_RAISE(
                array, arrow::compute::Cast(*array, to, arrow::compute::CastOptions(), &context));
        } else {
            return array;
        }
    }
}

enum storage storage_of(const arrow::DataType &from) {
    if (plain_kind(from.id()) != TYPE_UNSUPPORTED)
        return type_storage(type_of(plain_kind(from.id())));
    return from.byte_width() == 4   ? STORAGE_I32
           : from.byte_width() == 8 ? STORAGE_I64
                                    : STORAGE_I128;
}

level level_of(const arrow::Array &array) {
    const arrow::ArrayData &data = *array.data();
    Type::type id = array.type_id();
    level made = {};
    made.offset = data.offset;
    made.length = data.length;
    if (id == Type::NA) return made;
    if (array.null_count()) made.validity = array.null_bitmap_data();
    if (id == Type::STRUCT) {
        made.layout = LAYOUT_STRUCT;
    } else if (arrow::is_base_binary_like(id) || arrow::is_list_like(id)) {
        made.layout = arrow::is_list_like(id) ? LAYOUT_LIST : LAYOUT_STRINGS;
        made.storage = arrow::offset_bit_width(id) == 64 ? STORAGE_I64 : STORAGE_I32;
        made.offsets = data.GetValues<uint8_t>(1, 0);
        if (made.layout == LAYOUT_STRINGS) made.values = data.GetValues<uint8_t>(2, 0);
    } else {
        bool coded = id == Type::DICTIONARY;
        made.layout = coded ? LAYOUT_CODES : id == Type::BOOL ? LAYOUT_BITS : LAYOUT_FIXED;
        made.storage =
            storage_of(coded ? *as<arrow::DictionaryType>(*data.type).index_type() : *data.type);
        made.values = data.GetValues<uint8_t>(1, 0);
    }
    return made;
}

array_pointer child_of(const arrow::Array &array, int field) {
    if (array.type_id() != Type::STRUCT) return arrow::MakeArray(array.data()->child_data[0]);
    return as<arrow::StructArray>(array).field(array.num_fields() == 1 ? 0 : field);
}

// These loops have no early exit, so that the compiler vectorises them.
template <typename integer>
BLOCK_LOOP bool all_within(const arrow::ArrayData &data, integer least, integer most) {
    const auto *values = data.GetValues<integer>(1);
    integer outside = 0;
    for (int64_t i = 0; i < data.length; i++) outside |= (values[i] > most) | (values[i] < least);
    return !outside;
}

template <typename integer> bool are_within_precision(const arrow::ArrayData &data) {
    auto most =
        static_cast<integer>(power_of_ten(as<arrow::DecimalType>(*data.type).precision()) - 1);
    return all_within<integer>(data, -most, most);
}

// SQL has the time 24:00:00, which Arrow lacks.
template <typename integer> bool are_within_day(const arrow::ArrayData &data) {
    auto day = 86400 * power_of_ten(3 * as<arrow::TimeType>(*data.type).unit());
    return all_within<integer>(data, 0, static_cast<integer>(day));
}

// Whether the offsets of an array that has rows never fall, and stay within `limit`.
template <typename offset>
BLOCK_LOOP bool are_sound_offsets(const arrow::ArrayData &data, int64_t limit) {
    const auto *offsets = data.GetValues<offset>(1);
    offset falls = 0;
    for (int64_t i = 0; i < data.length; i++) falls |= offsets[i] > offsets[i + 1];
    return !falls && offsets[0] >= 0 && offsets[data.length] <= limit;
}

template <typename offset> BLOCK_LOOP bool are_sound_strings(const arrow::ArrayData &data) {
    const auto *offsets = data.GetValues<offset>(1);
    const auto *bytes = data.GetValues<uint8_t>(2, 0);
    if (!data.length || !bytes || !are_sound_offsets<offset>(data, data.buffers[2]->size()))
        return false;
    const offset start = offsets[0], end = offsets[data.length];
    if (!arrow::is_string(data.type->id())) return true;
    uint8_t bits = 0;
    for (int64_t i = start; i < end; i++) bits |= bytes[i];
    if (bits < 0x80) return true;
    for (int64_t i = 0; i < data.length && offsets[i] < end; i++)
        if ((bytes[offsets[i]] & 0xC0) == 0x80) return false;
    auto size_bytes = static_cast<size_t>(end - start);
    return utf8_valid_bytes(reinterpret_cast<const char *>(bytes + start), size_bytes) ==
           size_bytes;
}

// Checks null rows like any other, so false only means that a closer look is needed.
bool is_plainly_sound(const arrow::ArrayData &data, const arrow::ArrayData *sound_dictionary) {
    switch (data.type->id()) {
    case Type::DECIMAL32: return are_within_precision<int32_t>(data);
    case Type::DECIMAL64: return are_within_precision<int64_t>(data);
    case Type::DECIMAL128:
        return reinterpret_cast<uintptr_t>(data.GetValues<uint8_t>(1, 0)) % alignof(i128) == 0 &&
               are_within_precision<i128>(data);
    case Type::TIME32: return are_within_day<int32_t>(data);
    case Type::TIME64: return are_within_day<int64_t>(data);
    case Type::STRING:
    case Type::BINARY: return are_sound_strings<int32_t>(data);
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY: return are_sound_strings<int64_t>(data);
    case Type::DICTIONARY:
        return as<arrow::DictionaryType>(*data.type).index_type()->id() == Type::INT32 &&
               data.dictionary->length <= INT32_MAX &&
               (data.dictionary.get() == sound_dictionary ||
                is_plainly_sound(*data.dictionary, nullptr)) &&
               all_within<int32_t>(data, 0, static_cast<int32_t>(data.dictionary->length - 1));
    case Type::LARGE_LIST:
        return data.length && are_sound_offsets<int64_t>(data, data.child_data[0]->length) &&
               is_plainly_sound(*data.child_data[0], nullptr);
    case Type::STRUCT:
        return std::ranges::all_of(
            data.child_data, [](const auto &child) { return is_plainly_sound(*child, nullptr); });
    default: return arrow::is_numeric(data.type->id()) && !data.buffers[0];
    }
}

// Arrow goes value by value, and takes longer over that than over decoding them.
Status validate(const arrow::Array &array, const arrow::ArrayData *sound_dictionary) {
    ARROW_RETURN_NOT_OK(array.Validate());
    Status status =
        is_plainly_sound(*array.data(), sound_dictionary) ? Status::OK() : array.ValidateFull();
    // DuckDB writes its 128-bit integers as this type, even those with a digit more.
    if (status.ok() || !array.type()->Equals(arrow::decimal128(DECIMAL_DIGITS, 0))) return status;
    struct error cause = {};
    error_set(&cause, STATUS_OVERFLOW,
              "A column of type decimal(38,0) holds a number of 39 digits, which is not supported. "
              "Leave the column out, or write it as a float or as text.");
    return bridge::fail(&cause);
}

} // namespace

const struct type *bridge::row_type(struct arena *arena, const format &format) {
    const struct type *row = convert_fields(arena, format.schema->fields(), 0);
    for (const auto &[place, name] : format.unreadable)
        if (row && place < row->field_count)
            const_cast<struct field &>(row->fields[place]).type = unsupported(arena, name);
    return row;
}

Status bridge::levels::describe(array_pointer array, const struct type *type, const int *path,
                                int depth, arrow::MemoryPool *memory) {
    static std::atomic<uint64_t> dictionaries_seen;
    ARROW_RETURN_NOT_OK(validate(*array, dictionary.get()));
    chain.clear();
    for (int at = 1;; at++) {
        if (type->kind == TYPE_UNSUPPORTED)
            array = std::make_shared<arrow::NullArray>(array->length());
        bool is_bytes = array->type_id() == Type::FIXED_SIZE_BINARY;
        ARROW_ASSIGN_OR_RAISE(
            array, is_bytes && type->kind == TYPE_INTERVAL ? with_our_intervals(*array, memory)
                   : is_bytes && type->kind == TYPE_STRING ? spelled_uuids(*array, memory)
                                                           : simplify(array, memory));
        arrays.push_back(array);
        chain.push_back(level_of(*array));
        if (chain.back().layout != LAYOUT_LIST && chain.back().layout != LAYOUT_STRUCT) break;
        if (at == depth) break;
        type = type->fields[path[at]].type;
        array = child_of(*array, path[at]);
    }
    if (chain.back().layout == LAYOUT_CODES) {
        if (dictionary != array->data()->dictionary) dictionary_id = ++dictionaries_seen;
        dictionary = array->data()->dictionary;
        chain.back().dictionary_id = dictionary_id;
        ARROW_ASSIGN_OR_RAISE(array, simplify(arrow::MakeArray(dictionary), memory));
        arrays.push_back(array);
        chain.push_back(level_of(*array));
    }
    for (size_t i = 1; i < chain.size(); i++) chain[i - 1].child = &chain[i];
    return Status::OK();
}
