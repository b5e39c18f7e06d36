#include "engine/formats/parquet/read_parquet_schema.hh"

#include <arrow/array.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>

using arrow::Status;
using arrow::Type;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::PrimitiveNode;
using type_pointer = std::shared_ptr<arrow::DataType>;

namespace {

// A list takes two levels of Parquet's for one of ours.
constexpr size_t NODE_DEPTH_LIMIT = 2 * TYPE_DEPTH_LIMIT + 2;
constexpr int ARROW_DECIMAL_DIGITS = 76, DECIMAL_BYTES = 16;

// As much of Thrift's compact protocol as it takes to pass over values. Past the end it reads 0,
// which ends every struct.
struct thrift_reader {
    enum kind { STOP, BYTE = 3, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID };

    uint8_t byte() {
        uint8_t next = rest.empty() ? 0 : rest.front();
        drop(1);
        return next;
    }
    void drop(uint64_t count) { rest.remove_prefix(std::min<uint64_t>(count, rest.size())); }
    uint64_t varint() {
        uint64_t value = 0;
        for (int shift = 0, next = 0x80; next & 0x80 && shift < 64; shift += 7)
            value |= static_cast<uint64_t>((next = byte()) & 0x7F) << shift;
        return value;
    }
    int32_t integer() {
        auto zigzag = static_cast<uint32_t>(varint());
        return static_cast<int32_t>(zigzag >> 1 ^ -(zigzag & 1));
    }
    // Gives the kind of a struct's next field, and moves *id to its number.
    int field(int16_t *id) {
        uint8_t header = byte();
        if (header & 15) *id = static_cast<int16_t>(header >> 4 ? *id + (header >> 4) : integer());
        return header & 15;
    }
    uint32_t list(int *element) {
        uint8_t header = byte();
        *element = header & 15;
        return header >> 4 == 15 ? static_cast<uint32_t>(varint()) : header >> 4;
    }
    // A bool takes a byte only in a container. Thrift refuses values that nest deeper than this
    // goes.
    void skip(int of, bool is_contained = false, int depth = 0) {
        int element = 0;
        int16_t id = 0;
        if (depth > 100 || of == STOP || of > UUID) rest = {};
        if (of >= I16 && of <= I64) varint();
        drop(of == BINARY ? static_cast<uint32_t>(varint())
                          : (of == BYTE || (of < BYTE && is_contained)) + 8 * (of == DOUBLE) +
                                16 * (of == UUID));
        while (of == STRUCT && (element = field(&id))) skip(element, false, depth + 1);
        uint32_t count = of == MAP ? varint() : of == LIST || of == SET ? list(&element) : 0;
        if (of == MAP && count) element = byte();
        for (; count && !rest.empty(); count--) {
            if (of == MAP) skip(element >> 4, true, depth + 1);
            skip(element & 15, true, depth + 1);
        }
    }

    std::string_view rest;
};

// The schema is a list of nodes in pre-order, each with its number of children.
bool list_nests_too_deep(thrift_reader *in) {
    constexpr int CHILD_COUNT = 5;
    std::vector<int32_t> awaited; // by each open group
    int kind = 0;
    for (uint32_t left = in->list(&kind); left && !in->rest.empty(); left--) {
        int32_t children = 0;
        for (int16_t id = 0; (kind = in->field(&id));)
            if (id == CHILD_COUNT && kind == thrift_reader::I32)
                children = in->integer();
            else
                in->skip(kind);
        while (!awaited.empty() && !awaited.back()) awaited.pop_back();
        if (!awaited.empty()) awaited.back()--;
        if (children > 0) awaited.push_back(children);
        if (awaited.size() > NODE_DEPTH_LIMIT) return true;
    }
    return false;
}

parquet::schema::NodeVector children_of(const parquet::schema::Node &node) {
    parquet::schema::NodeVector children;
    const auto *group = node.is_group() ? static_cast<const GroupNode *>(&node) : nullptr;
    for (int i = 0; group && i < group->field_count(); i++) children.push_back(group->field(i));
    return children;
}

parquet::SchemaDescriptor describe(const parquet::schema::NodeVector &columns) {
    parquet::SchemaDescriptor made;
    made.Init(GroupNode::Make("schema", parquet::Repetition::REQUIRED, columns));
    return made;
}

// Each recursion over nodes is bounded by NODE_DEPTH_LIMIT. Empty if there is no such fault.
std::string fault_of(const parquet::schema::Node &node) {
    for (const NodePtr &child : children_of(node))
        if (std::string fault = fault_of(*child); !fault.empty()) return fault;
    if (node.is_group()) return children_of(node).empty() ? "a struct without fields" : "";
    if (!node.logical_type()->is_decimal()) return "";
    const auto &decimal = static_cast<const parquet::DecimalLogicalType &>(*node.logical_type());
    const auto &leaf = static_cast<const PrimitiveNode &>(node);
    std::string name = "decimal(" + std::to_string(decimal.precision()) + "," +
                       std::to_string(decimal.scale()) + ")";
    if (decimal.precision() > ARROW_DECIMAL_DIGITS) return name;
    bool is_padded =
        leaf.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY &&
        leaf.type_length() > (decimal.precision() > DECIMAL_DIGITS ? 2 : 1) * DECIMAL_BYTES;
    return is_padded ? name + " in " + std::to_string(leaf.type_length()) + " bytes" : "";
}

std::string refusal_of(const parquet::schema::NodeVector &columns) {
    parquet::SchemaDescriptor trial = describe(columns);
    std::shared_ptr<arrow::Schema> ignored;
    return parquet::arrow::FromParquetSchema(&trial, &ignored).message();
}

// The same leaves, with no meaning.
NodePtr without_types(const parquet::schema::Node &node) {
    if (!node.is_group()) {
        const auto &leaf = static_cast<const PrimitiveNode &>(node);
        return PrimitiveNode::Make(node.name(), node.repetition(), leaf.physical_type(),
                                   parquet::ConvertedType::NONE, 1);
    }
    parquet::schema::NodeVector children = children_of(node);
    for (NodePtr &child : children) child = without_types(*child);
    return GroupNode::Make(node.name(), node.repetition(), children);
}

// `read` with these fields in place of its own.
type_pointer with_fields(const type_pointer &read, const arrow::FieldVector &fields) {
    if (read->id() == Type::MAP) return arrow::MapType::Make(fields[0]).ValueOr(read);
    return read->id() == Type::STRUCT ? arrow::struct_(fields) : arrow::list(fields[0]);
}

// *leaf is the number of its first leaf, and moves past its last. The recursion is bounded by
// NODE_DEPTH_LIMIT.
std::shared_ptr<arrow::Field> with_logical_leaves(const arrow::Field &read,
                                                  const parquet::FileMetaData &footer,
                                                  bool keeps_meanings, int *leaf) {
    if (!arrow::is_nested(read.type()->id())) {
        const auto &logical = footer.schema()->Column((*leaf)++)->logical_type();
        auto field = read.WithType(logical->is_interval() ? arrow::month_day_nano_interval()
                                   : logical->is_UUID()   ? arrow::utf8()
                                                          : read.type());
        if (!keeps_meanings || !(logical->is_UUID() || logical->is_JSON())) return field;
        return field->WithMetadata(
            arrow::key_value_metadata({MEANING_KEY}, {logical->is_UUID() ? "uuid" : "json"}));
    }
    arrow::FieldVector fields = read.type()->fields();
    for (auto &field : fields) field = with_logical_leaves(*field, footer, keeps_meanings, leaf);
    return read.WithType(with_fields(read.type(), fields));
}

// The recursion is bounded by NODE_DEPTH_LIMIT.
type_pointer with_written_type(const type_pointer &read, const arrow::DataType &written) {
    if (written.id() == Type::DICTIONARY)
        return with_written_type(read,
                                 *static_cast<const arrow::DictionaryType &>(written).value_type());
    if (read->id() == Type::INT64 && written.id() == Type::DURATION) return written.GetSharedPtr();
    if (read->id() == Type::TIMESTAMP && written.id() == Type::TIMESTAMP) {
        const auto &stamp = static_cast<const arrow::TimestampType &>(*read);
        const auto &zone = static_cast<const arrow::TimestampType &>(written).timezone();
        return stamp.timezone().empty() || zone.empty() ? read
                                                        : arrow::timestamp(stamp.unit(), zone);
    }
    if (!read->num_fields() || read->num_fields() != written.num_fields()) return read;
    arrow::FieldVector fields = read->fields();
    for (int i = 0; i < read->num_fields(); i++) {
        const arrow::Field &wrote = *written.field(i);
        fields[i] = fields[i]->WithType(with_written_type(fields[i]->type(), *wrote.type()));
        if (wrote.HasMetadata() && wrote.metadata()->Contains(MEANING_KEY))
            fields[i] = fields[i]->WithMetadata(wrote.metadata());
    }
    return with_fields(read, fields);
}

int64_t floor_divide(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

// How many days to add to a count since 1970, for the Julian date to become the Gregorian one of
// the same name. Years start in March here, so that a leap day is their last.
int64_t gregorian_shift(int64_t days) {
    constexpr int64_t REFORM_DAYS = -141427, JULIAN_MARCH_OF_YEAR_0 = -719470;
    if (days >= REFORM_DAYS) return 0;
    int64_t year = floor_divide(4 * (days - JULIAN_MARCH_OF_YEAR_0) + 3, 4 * 365 + 1);
    return 2 - floor_divide(year, 100) + floor_divide(year, 400);
}

template <typename integer> void shift_days(arrow::ArrayData *leaf, int64_t ticks_a_day) {
    auto *values = leaf->GetMutableValues<integer>(1);
    for (int64_t i = 0; i < leaf->length; i++) {
        int64_t shift = gregorian_shift(floor_divide(values[i], ticks_a_day));
        values[i] = static_cast<integer>(values[i] + shift * ticks_a_day);
    }
}

// The decoder makes new buffers for each batch, so they can be changed in place.
struct gregorian_batches final : arrow::RecordBatchReader {
    explicit gregorian_batches(bridge::batches from) : julian(std::move(from)) {}
    std::shared_ptr<arrow::Schema> schema() const override { return julian->schema(); }
    Status ReadNext(std::shared_ptr<arrow::RecordBatch> *out) override {
        ARROW_RETURN_NOT_OK(julian->ReadNext(out));
        if (!*out) return Status::OK();
        ARROW_RETURN_NOT_OK((*out)->Validate());
        arrow::ArrayData *leaf = (*out)->column_data(0).get();
        while (!leaf->child_data.empty()) leaf = leaf->child_data[0].get();
        if (leaf->type->id() == Type::DATE32) shift_days<int32_t>(leaf, 1);
        if (leaf->type->id() != Type::TIMESTAMP) return Status::OK();
        int scale = 3 * static_cast<const arrow::TimestampType &>(*leaf->type).unit();
        shift_days<int64_t>(leaf, static_cast<int64_t>(86400 * power_of_ten(scale)));
        return Status::OK();
    }

    bridge::batches julian;
};

} // namespace

bool bridge::nests_too_deep(std::string_view footer) {
    constexpr int SCHEMA = 2;
    thrift_reader in{footer};
    int16_t id = 0;
    // It may be given twice, and then the later one counts.
    for (int kind = 0; (kind = in.field(&id));)
        if (id != SCHEMA || kind != thrift_reader::LIST)
            in.skip(kind);
        else if (list_nests_too_deep(&in))
            return true;
    return false;
}

void bridge::disarm_columns(parquet::FileMetaData *footer, unreadable_columns *out) {
    parquet::schema::NodeVector columns = children_of(*footer->schema()->schema_root());
    auto disarm = [&](auto fault_in) {
        for (int i = 0; i < static_cast<int>(columns.size()); i++)
            if (std::string fault = fault_in(columns[i]); !fault.empty()) {
                out->emplace(i, fault);
                columns[i] = without_types(*columns[i]);
            }
    };
    disarm([](const NodePtr &column) { return fault_of(*column); });
    if (!refusal_of(columns).empty())
        disarm([](const NodePtr &column) { return refusal_of({column}); });
    // Each trial gave the nodes another parent, so the schema is made anew in any case.
    *const_cast<parquet::SchemaDescriptor *>(footer->schema()) = describe(columns);
}

std::shared_ptr<arrow::Schema> bridge::take_arrow_schema(parquet::FileMetaData *footer,
                                                         unreadable_columns *out) {
    constexpr const char *KEY = "ARROW:schema";
    auto pairs = std::const_pointer_cast<arrow::KeyValueMetadata>(footer->key_value_metadata());
    if (!pairs || !pairs->Contains(KEY)) return nullptr;
    std::string message = arrow::util::base64_decode(*pairs->Get(KEY)).ValueOr("");
    while (pairs->Delete(KEY).ok()) continue;
    message.erase(0, message.starts_with("\xFF\xFF\xFF\xFF") ? 8 : 4);
    arrow::ipc::DictionaryMemo dictionaries;
    unreadable_columns unreadable;
    auto schema = read_ipc_schema(message.data(), static_cast<int64_t>(message.size()), false,
                                  &dictionaries, &unreadable)
                      .ValueOr(nullptr);
    if (!schema || schema->num_fields() != footer->schema()->group_node()->field_count())
        return nullptr;
    out->merge(unreadable);
    return schema;
}

std::shared_ptr<arrow::Schema> bridge::with_written_types(const arrow::Schema &read,
                                                          const arrow::Schema &written) {
    return arrow::schema(
        with_written_type(arrow::struct_(read.fields()), *arrow::struct_(written.fields()))
            ->fields());
}

std::shared_ptr<arrow::Schema> bridge::with_logical_types(const arrow::Schema &read,
                                                          const parquet::FileMetaData &footer,
                                                          bool keeps_meanings) {
    int leaf = 0;
    return arrow::schema(
        with_logical_leaves({"", arrow::struct_(read.fields())}, footer, keeps_meanings, &leaf)
            ->type()
            ->fields());
}

bool bridge::has_julian_dates(const parquet::FileMetaData &footer, int leaf) {
    const auto &pairs = footer.key_value_metadata();
    const parquet::ColumnDescriptor *column = footer.schema()->Column(leaf);
    bool is_int96 = column->physical_type() == parquet::Type::INT96;
    if (!pairs ||
        !(is_int96 || column->logical_type()->is_date() || column->logical_type()->is_timestamp()))
        return false;
    std::string version = pairs->Get("org.apache.spark.version").ValueOr("");
    return version.starts_with("2.") || (is_int96 && version.starts_with("3.0.")) ||
           pairs->Contains(is_int96 ? "org.apache.spark.legacyINT96"
                                    : "org.apache.spark.legacyDateTime");
}

bridge::batches bridge::as_gregorian(batches julian) {
    return std::make_shared<gregorian_batches>(std::move(julian));
}
