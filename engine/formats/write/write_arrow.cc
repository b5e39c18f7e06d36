// Writes Arrow IPC streams and Parquet through Apache Arrow. Values are lent to it, not copied.
#include <arrow/array.h>
#include <arrow/array/builder_base.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include <array>
#include <cmath>

// In C, a function may have the name of a struct.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
extern "C" {
#include "engine/base/clones.h"
#include "engine/formats/bitmap.h"
#include "engine/formats/write/write.h"
#include "kernels/time/interval.h"
}
#pragma GCC diagnostic pop

using arrow::Result;
using arrow::Status;

namespace {

using bytes = std::shared_ptr<arrow::Buffer>;
using array_data = std::shared_ptr<arrow::ArrayData>;

// A slice of a batch stays in the processor's cache on its way to the socket.
constexpr int64_t slice_cells = 128 << 10, least_slice_rows = 4096;
// A row group is held in memory until it is complete.
constexpr int64_t row_group_rows = 1 << 20, row_group_bytes = 128 << 20, row_groups_in_budget = 16;

std::shared_ptr<arrow::DataType> arrow_type(const struct type *type);

std::shared_ptr<arrow::KeyValueMetadata> mark_of(const struct type *type) {
    if (type->is_wide_integer) return arrow::key_value_metadata({WIDE_INTEGER_KEY}, {"true"});
    if (type->meaning == MEANS_TEXT) return nullptr;
    return arrow::key_value_metadata({MEANING_KEY},
                                     {type->meaning == MEANS_JSON ? "json" : "uuid"});
}

arrow::FieldVector arrow_fields(const struct field *fields, int count) {
    arrow::FieldVector made(count);
    for (int i = 0; i < count; i++)
        made[i] =
            arrow::field(fields[i].name, arrow_type(fields[i].type), true, mark_of(fields[i].type));
    return made;
}

std::shared_ptr<arrow::DataType> arrow_type(const struct type *type) {
    auto unit = static_cast<arrow::TimeUnit::type>(type->scale / 3);
    switch (type->kind) {
    case TYPE_NULL:
    case TYPE_UNSUPPORTED: break;
    case TYPE_BOOL: return arrow::boolean();
    case TYPE_INT8: return arrow::int8();
    case TYPE_INT16: return arrow::int16();
    case TYPE_INT32: return arrow::int32();
    case TYPE_INT64: return arrow::int64();
    case TYPE_UINT8: return arrow::uint8();
    case TYPE_UINT16: return arrow::uint16();
    case TYPE_UINT32: return arrow::uint32();
    case TYPE_UINT64: return arrow::uint64();
    case TYPE_FLOAT32: return arrow::float32();
    case TYPE_FLOAT64: return arrow::float64();
    case TYPE_DECIMAL: return arrow::decimal128(type->precision, type->scale);
    case TYPE_DATE: return arrow::date32();
    case TYPE_TIME:
        return unit < arrow::TimeUnit::MICRO ? arrow::time32(unit) : arrow::time64(unit);
    case TYPE_TIMESTAMP: return arrow::timestamp(unit, type->note ? type->note : "");
    case TYPE_DURATION: return arrow::duration(unit);
    case TYPE_INTERVAL: return arrow::month_day_nano_interval();
    case TYPE_STRING: return arrow::utf8();
    case TYPE_BINARY: return arrow::binary();
    case TYPE_LIST: return arrow::list(arrow_fields(type->fields, 1)[0]->WithName("item"));
    case TYPE_STRUCT: return arrow::struct_(arrow_fields(type->fields, type->field_count));
    }
    return arrow::null();
}

BLOCK_LOOP void subtract(const int64_t *values, int64_t count, int64_t base, int32_t *out) {
    for (int64_t i = 0; i < count; i++) out[i] = static_cast<int32_t>(values[i] - base);
}

// Makes Arrow arrays of `length` rows of ours, from `first` on.
struct slice {
    arrow::MemoryPool *memory;
    int64_t first, length;

    Result<bytes> bitmap(const uint8_t *flags) const {
        ARROW_ASSIGN_OR_RAISE(bytes made, arrow::AllocateEmptyBitmap(length, memory));
        bitmap_of_flags(flags + first, length, made->mutable_data());
        return made;
    }

    Result<bytes> narrow(const int64_t *values, int64_t count, int64_t base) const {
        ARROW_ASSIGN_OR_RAISE(bytes made, arrow::AllocateBuffer(count * sizeof(int32_t), memory));
        subtract(values + first, count, base, made->mutable_data_as<int32_t>());
        return made;
    }

    Result<bytes> intervals(const struct array &array) const {
        using interval = arrow::MonthDayNanoIntervalType::MonthDayNanos;
        ARROW_ASSIGN_OR_RAISE(bytes made, arrow::AllocateBuffer(length * sizeof(interval), memory));
        for (int64_t i = 0; i < length; i++) {
            bool is_null = array.valid && !array.valid[first + i];
            i128 from = is_null ? 0 : storage_load(STORAGE_I128, array.values, first + i);
            interval &to = made->mutable_data_as<interval>()[i];
            to = {op_interval_months(from), op_interval_days(from), 0};
            if (__builtin_mul_overflow(op_interval_microseconds(from), 1000, &to.nanoseconds))
                return Status::CapacityError("an interval has over 292 years in hours");
        }
        return made;
    }

    Result<bytes> fixed_values(const struct array &array, const arrow::DataType &type) const {
        const auto *values = static_cast<const uint8_t *>(array.values);
        if (type.id() == arrow::Type::BOOL) return bitmap(values);
        if (array.type->kind == TYPE_INTERVAL) return intervals(array);
        if (type.id() == arrow::Type::TIME32)
            return narrow(static_cast<const int64_t *>(array.values), length, 0);
        return arrow::Buffer::Wrap(values + first * type.byte_width(), length * type.byte_width());
    }

    // Parquet cannot skip the elements of a null list, and a builder leaves them out.
    Result<array_data> without_hidden_elements(const array_data &list) const {
        const auto *offsets = list->GetValues<int32_t>(1);
        int64_t row = 0;
        while (row < length && (offsets[row] == offsets[row + 1] || list->IsValid(row))) row++;
        if (row == length) return list;
        ARROW_ASSIGN_OR_RAISE(auto builder, arrow::MakeBuilder(list->type, memory));
        ARROW_RETURN_NOT_OK(builder->AppendArraySlice(*list, 0, length));
        ARROW_ASSIGN_OR_RAISE(auto made, builder->Finish());
        return made->data();
    }

    Result<array_data> add_variable(const struct array &array, const array_data &made) const {
        int64_t start = array.offsets[first], size = array.offsets[first + length] - start;
        if (size > INT32_MAX) return Status::CapacityError("one batch of a column passes 2 GiB");
        ARROW_ASSIGN_OR_RAISE(made->buffers.emplace_back(),
                              narrow(array.offsets, length + 1, start));
        if (array.type->kind != TYPE_LIST) {
            const char *values = size ? static_cast<const char *>(array.values) + start : "";
            made->buffers.push_back(arrow::Buffer::Wrap(values, size));
            return made;
        }
        ARROW_ASSIGN_OR_RAISE(
            made->child_data.emplace_back(),
            (slice{memory, start, size}.convert(*array.children, made->type->field(0)->type())));
        return made->buffers[0] ? without_hidden_elements(made) : made;
    }

    // `outer` is the validity of the struct that holds the array.
    Result<array_data> convert(const struct array &array,
                               const std::shared_ptr<arrow::DataType> &type,
                               const bytes &outer = nullptr) const {
        if (type->id() == arrow::Type::NA || !length) {
            ARROW_ASSIGN_OR_RAISE(auto nulls, arrow::MakeArrayOfNull(type, length, memory));
            return nulls->data();
        }
        bytes validity = outer;
        if (array.valid) {
            ARROW_ASSIGN_OR_RAISE(validity, bitmap(array.valid));
            if (outer)
                arrow::internal::BitmapAnd(validity->data(), 0, outer->data(), 0, length, 0,
                                           validity->mutable_data());
        }
        array_data made = arrow::ArrayData::Make(type, length, {validity});
        if (array.type->kind == TYPE_STRUCT) {
            for (int i = 0; i < type->num_fields(); i++) {
                ARROW_ASSIGN_OR_RAISE(made->child_data.emplace_back(),
                                      convert(array.children[i], type->field(i)->type(), validity));
            }
            return made;
        }
        if (!arrow::is_fixed_width(type->id())) return add_variable(array, made);
        ARROW_ASSIGN_OR_RAISE(made->buffers.emplace_back(), fixed_values(array, *type));
        return made;
    }
};

// The buffer keeps its own failure, so a write here never fails inside the library.
struct buffer_stream final : arrow::io::OutputStream {
    explicit buffer_stream(write_buffer *buffer) : out(buffer) {}
    Status Write(const void *data, int64_t size_bytes) override {
        if (out) write_buffer_append(out, data, size_bytes);
        position += size_bytes;
        return Status::OK();
    }
    using OutputStream::Write;
    Result<int64_t> Tell() const override { return position; }
    Status Close() override { return Status::OK(); }
    bool closed() const override { return false; }

    write_buffer *out;
    int64_t position = 0;
};

template <typename function>
enum status attempt(write_buffer *out, struct error *error, function work) {
    Status status;
    try {
        status = work();
    } catch (const std::exception &exception) {
        status = Status::Invalid(exception.what());
    }
    if (status.ok()) return write_buffer_check(out, error);
    return error_set(error,
                     status.IsOutOfMemory()     ? STATUS_OUT_OF_MEMORY
                     : status.IsCapacityError() ? STATUS_LIMIT_EXCEEDED
                                                : STATUS_INVALID_VALUE,
                     "The result cannot be written in this format (%s). Change the column "
                     "at fault, or ask for JSON.",
                     status.message().c_str());
}

struct batch_writer : writer {
    explicit batch_writer(write_buffer *buffer);
    batch_writer(const batch_writer &) = delete;
    virtual ~batch_writer() { buffer_release(&charge); }
    virtual Status open() = 0;
    virtual Status write(const arrow::RecordBatch &batch) = 0;
    virtual Status seal() = 0;

    Result<std::shared_ptr<arrow::RecordBatch>> batch_of(const struct array *columns,
                                                         const slice &part) const {
        arrow::ArrayDataVector arrays(schema->num_fields());
        for (int i = 0; i < schema->num_fields(); i++) {
            ARROW_ASSIGN_OR_RAISE(arrays[i], part.convert(columns[i], schema->field(i)->type()));
        }
        return arrow::RecordBatch::Make(schema, part.length, std::move(arrays));
    }

    Status write_slice(const struct array *columns, int64_t *position, int64_t length) {
        int64_t most_rows = std::max(slice_cells / (schema->num_fields() + 1), least_slice_rows);
        slice next{&memory, *position, std::min(length - *position, most_rows)};
        *position += next.length;
        ARROW_ASSIGN_OR_RAISE(auto batch, batch_of(columns, next));
        return write(*batch);
    }

    // Runs one bounded step, and then counts what the library has kept.
    template <typename function> enum status step(struct error *error, function work) {
        write_buffer *out = sink->out;
        enum status outcome = attempt(out, error, work);
        if (outcome != STATUS_OK || memory.bytes_allocated() <= charge.size_bytes) return outcome;
        buffer_release(&charge);
        return pool_charge(out->host, memory.bytes_allocated(), out->label, &charge, error);
    }

    arrow::ProxyMemoryPool memory{arrow::default_memory_pool()};
    struct buffer charge = {};
    std::shared_ptr<buffer_stream> sink;
    std::shared_ptr<arrow::Schema> schema;
};

batch_writer::batch_writer(write_buffer *buffer)
    : writer{}, sink(std::make_shared<buffer_stream>(buffer)) {
    begin = [](writer *base, const char *name, const struct field *columns, int count,
               struct error *error) {
        auto *self = static_cast<batch_writer *>(base);
        return self->step(error, [&] {
            self->schema =
                arrow::schema(arrow_fields(columns, count),
                              name ? arrow::key_value_metadata({"output"}, {name}) : nullptr);
            return self->open();
        });
    };
    rows = [](writer *base, const struct array *columns, int64_t *position, int64_t length,
              struct error *error) {
        auto *self = static_cast<batch_writer *>(base);
        return self->step(error, [&] { return self->write_slice(columns, position, length); });
    };
    end = [](writer *base, struct error *error) {
        auto *self = static_cast<batch_writer *>(base);
        return self->step(error, [&] { return self->seal(); });
    };
    close = [](writer *base) {
        auto *self = static_cast<batch_writer *>(base);
        self->sink->out = nullptr; // an abandoned Parquet writer would still add its footer
        delete self;
    };
}

struct ipc_writer final : batch_writer {
    ipc_writer(write_buffer *buffer, bool compresses) : batch_writer(buffer) {
        if (compresses) codec = arrow::Compression::LZ4_FRAME;
        options.use_threads = false;
        options.max_recursion_depth *= 2; // it also counts levels that a type's depth leaves out
        rows_apart = [](const writer *base, const struct array *columns, int64_t length,
                        write_buffer *out, struct error *error) {
            const auto *self = static_cast<const ipc_writer *>(base);
            return attempt(out, error, [&] { return self->write_apart(columns, length, out); });
        };
    }
    // There are no dictionaries, so a batch's message stands alone.
    Status write_apart(const struct array *columns, int64_t length, write_buffer *out) const {
        buffer_stream to(out);
        ARROW_ASSIGN_OR_RAISE(auto batch, batch_of(columns, {options.memory_pool, 0, length}));
        return serialize(*batch, &to);
    }
    // A codec serves one thread.
    Status serialize(const arrow::RecordBatch &batch, buffer_stream *to) const {
        arrow::ipc::IpcWriteOptions own = options;
        ARROW_ASSIGN_OR_RAISE(own.codec, arrow::util::Codec::Create(codec));
        return arrow::ipc::SerializeRecordBatch(batch, own, to);
    }
    Status open() override {
        ARROW_ASSIGN_OR_RAISE(auto message, arrow::ipc::SerializeSchema(*schema));
        return sink->Write(message);
    }
    Status write(const arrow::RecordBatch &batch) override { return serialize(batch, sink.get()); }
    Status seal() override {
        constexpr std::array<int32_t, 2> end_of_stream = {-1, 0};
        return sink->Write(end_of_stream.data(), sizeof end_of_stream);
    }

    arrow::ipc::IpcWriteOptions options;
    arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
};

struct parquet_writer final : batch_writer {
    using batch_writer::batch_writer;
    Status open() override {
        auto properties = parquet::WriterProperties::Builder()
                              .memory_pool(&memory)
                              ->compression(parquet::Compression::SNAPPY)
                              ->enable_page_checksum()
                              ->enable_store_decimal_as_integer()
                              ->max_row_group_length(row_group_rows)
                              ->build();
        auto arrow_properties = parquet::ArrowWriterProperties::Builder().store_schema()->build();
        return parquet::arrow::FileWriter::Open(*schema, &memory, sink, properties,
                                                arrow_properties)
            .Value(&file);
    }
    Status write(const arrow::RecordBatch &batch) override {
        int64_t most_bytes =
            std::min(row_group_bytes, pool_limit_bytes(sink->out->host) / row_groups_in_budget);
        if (memory.bytes_allocated() > most_bytes) ARROW_RETURN_NOT_OK(file->NewBufferedRowGroup());
        return file->WriteRecordBatch(batch);
    }
    Status seal() override { return file->Close(); }

    std::unique_ptr<parquet::arrow::FileWriter> file;
};

} // namespace

struct writer *writer_open_arrow(struct write_buffer *out) {
    return new ipc_writer(out, false);
}
struct writer *writer_open_compressed_arrow(struct write_buffer *out) {
    return new ipc_writer(out, true);
}
struct writer *writer_open_parquet(struct write_buffer *out) {
    return new parquet_writer(out);
}
