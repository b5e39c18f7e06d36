#include "engine/formats/arrow/read_bridge.hh"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

using arrow::Result;
using arrow::Status;

namespace {

// The error of the call that this thread is making. Arrow is never given threads of its own.
thread_local struct error *caller_error;

// Arrow's allocator, with each block's charge kept in front of it.
class charged_memory final : public arrow::MemoryPool {
  public:
    charged_memory(struct pool *pool, const char *owner)
        : host(pool), name{owner, "files", "reading"} {}

    Status Allocate(int64_t size, int64_t alignment, uint8_t **out) override {
        struct buffer held = {};
        ARROW_RETURN_NOT_OK(charge(size, &held));
        Status status = system->Allocate(size + header(alignment), header(alignment), out);
        if (!status.ok()) {
            buffer_release(&held);
            return status;
        }
        memcpy(*out, &held, sizeof held);
        *out += header(alignment);
        allocated += size;
        return status;
    }

    Status Reallocate(int64_t old_size, int64_t size, int64_t alignment, uint8_t **data) override {
        // Builders shrink their buffers to fit, which is not worth a copy.
        if (size <= old_size) return Status::OK();
        uint8_t *old = *data, *grown = nullptr;
        ARROW_RETURN_NOT_OK(Allocate(size, alignment, &grown));
        memcpy(grown, old, old_size);
        Free(old, old_size, alignment);
        *data = grown;
        return Status::OK();
    }

    void Free(uint8_t *data, int64_t /*size*/, int64_t alignment) override {
        struct buffer held;
        data -= header(alignment);
        memcpy(&held, data, sizeof held);
        allocated -= held.size_bytes;
        system->Free(data, held.size_bytes + header(alignment), header(alignment));
        buffer_release(&held);
    }

    Status charge(int64_t size, struct buffer *out) {
        struct error refusal = {};
        if (size < 0) return Status::Invalid("a negative size");
        if (pool_charge(host, size, name, out, &refusal) != STATUS_OK)
            return bridge::fail(&refusal);
        return Status::OK();
    }

    int64_t bytes_allocated() const override { return allocated; }
    int64_t total_bytes_allocated() const override { return allocated; }
    int64_t num_allocations() const override { return 0; }
    std::string backend_name() const override { return system->backend_name(); }

  private:
    static int64_t header(int64_t alignment) { return std::max<int64_t>(alignment, 64); }

    arrow::MemoryPool *system = arrow::default_memory_pool();
    struct pool *host;
    struct label name;
    std::atomic<int64_t> allocated = 0;
};

class window final : public arrow::io::RandomAccessFile {
  public:
    window(const input_file *input, int64_t first, int64_t size, arrow::MemoryPool *pool)
        : file(input), start(first), size_bytes(size), memory(pool) {}

    Result<int64_t> ReadAt(int64_t at, int64_t size, bool allow_short, void *out) override {
        ARROW_ASSIGN_OR_RAISE(size, available(at, size, allow_short));
        struct error failure = {};
        if (input_read(file, start + at, out, size, &failure) != STATUS_OK)
            return bridge::fail(&failure);
        return size;
    }
    Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t at, int64_t size,
                                                  bool allow_short) override {
        ARROW_ASSIGN_OR_RAISE(size, available(at, size, allow_short));
        ARROW_ASSIGN_OR_RAISE(auto bytes, arrow::AllocateBuffer(size, memory));
        ARROW_RETURN_NOT_OK(ReadAt(at, size, false, bytes->mutable_data()));
        return bytes;
    }
    arrow::Future<std::shared_ptr<arrow::Buffer>> ReadAsync(const arrow::io::IOContext & /*unused*/,
                                                            int64_t at, int64_t size,
                                                            bool allow_short) override {
        return ReadAt(at, size, allow_short);
    }
    using RandomAccessFile::ReadAsync;
    using RandomAccessFile::ReadAt;

    Result<int64_t> Read(int64_t size, void *out) override {
        ARROW_ASSIGN_OR_RAISE(size, ReadAt(position, size, true, out));
        position += size;
        return size;
    }
    Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
        ARROW_ASSIGN_OR_RAISE(auto bytes, ReadAt(position, size, true));
        position += bytes->size();
        return bytes;
    }
    Status Seek(int64_t at) override {
        position = at;
        return Status::OK();
    }
    Result<int64_t> Tell() const override { return position; }
    Result<int64_t> GetSize() override { return size_bytes; }
    Status Close() override { return Status::OK(); }
    bool closed() const override { return false; }

  private:
    Result<int64_t> available(int64_t at, int64_t size, bool allow_short) const {
        if (at < 0 || size < 0 || at > size_bytes || (!allow_short && size > size_bytes - at))
            return Status::Invalid("it refers to bytes past its end");
        return std::min(size, size_bytes - at);
    }

    const input_file *file;
    int64_t start, size_bytes, position = 0;
    arrow::MemoryPool *memory;
};

// Parquet throws one kind of exception for damage and for what it lacks.
bool names_a_feature(const std::string &cause) {
    return std::ranges::any_of(
        std::array{"mplemented", "nsupported", "not supported", "ncrypt", "ecrypt", "not built"},
        [&](const char *word) { return cause.find(word) != std::string::npos; });
}

// Fails with a message that starts with the file's title.
Status refuse(const input_file *file, enum status status, const std::string &rest) {
    struct error failure = {};
    error_set(&failure, status, "%s %s", file->title, rest.c_str());
    return bridge::fail(&failure);
}

} // namespace

Status bridge::too_deep(const input_file *file) {
    return refuse(file, STATUS_LIMIT_EXCEEDED,
                  "nests its types deeper than the limit of " + std::to_string(TYPE_DEPTH_LIMIT) +
                      ". Flatten the column.");
}

enum status bridge::guard(const input_file *file, struct error *error,
                          const std::function<Status()> &work) {
    struct error ours = {};
    caller_error = &ours;
    Status status;
    try {
        status = work();
    } catch (const std::bad_alloc &) {
        status = Status::OutOfMemory("the system refused memory");
    } catch (const std::exception &exception) {
        status = Status::Invalid(exception.what());
    }
    caller_error = nullptr;
    if (!status.ok() && ours.status != STATUS_OK) return error_move(&ours, error);
    error_release(&ours);
    if (status.ok()) return STATUS_OK;
    std::string cause = status.message().substr(0, status.message().find('\n'));
    if (cause.ends_with('.')) cause.pop_back();
    if (status.IsOutOfMemory())
        return error_set(error, STATUS_OUT_OF_MEMORY,
                         "%s cannot be read: %s. Lower --host-memory to what the machine has.",
                         file->title, cause.c_str());
    if (status.IsNotImplemented() || names_a_feature(cause))
        return error_set(
            error, STATUS_INVALID_FILE,
            "%s uses something that is not supported (%s). Write it again without that.",
            file->title, cause.c_str());
    return error_set(error, STATUS_INVALID_FILE,
                     "%s is damaged or cut off (%s). Write or copy it again.", file->title,
                     cause.c_str());
}

std::unique_ptr<arrow::MemoryPool> bridge::charged_pool(struct pool *host, const char *owner) {
    return std::make_unique<charged_memory>(host, owner);
}

Status bridge::fail(struct error *cause) {
    Status status = Status::IOError(cause->detail);
    if (caller_error) error_move(cause, caller_error);
    error_release(cause);
    return status;
}

std::shared_ptr<arrow::io::RandomAccessFile> bridge::open_window(const input_file *file,
                                                                 int64_t start, int64_t size_bytes,
                                                                 arrow::MemoryPool *memory) {
    return std::make_shared<window>(file, start, size_bytes, memory);
}

struct reader {
    reader(const input_file *input, struct pool *host, const char *owner)
        : file(input), memory(host, owner) {}
    reader(const reader &) = delete;
    ~reader() {
        buffer_release(&metadata_charge);
        arena_release(&types);
    }

    const input_file *file;
    charged_memory memory;
    std::unique_ptr<bridge::format> format;
    struct buffer metadata_charge = {};
    struct arena types = {};
    const struct type *row = nullptr;
};

struct leaf_cursor {
    struct reader *source;
    const int *path;
    int depth;
    int64_t rows_left;
    bridge::batches batches;
    bridge::levels levels;
};

static Status open_format(struct reader *reader) {
    const input_file *file = reader->file;
    struct error failure = {};
    char magic[64] = {};
    // An object's end is needed anyway, and its start would take a request of its own.
    if (file->bucket && file->stamp.size_bytes >= FORMAT_MAGIC_BYTES &&
        input_read(file, file->stamp.size_bytes - 4, magic, 4, &failure) != STATUS_OK)
        return bridge::fail(&failure);
    if (memcmp(magic, "PAR1", 4) == 0)
        return bridge::open_parquet(file, &reader->memory).Value(&reader->format);
    int64_t size = std::min<int64_t>(sizeof magic - 1, file->stamp.size_bytes);
    if (input_read(file, 0, magic, size, &failure) != STATUS_OK) return bridge::fail(&failure);
    enum file_format kind = format_of(magic, size);
    if (kind == FORMAT_PARQUET || memcmp(magic, "PAR1", 4) == 0)
        return bridge::open_parquet(file, &reader->memory).Value(&reader->format);
    if (kind == FORMAT_UNKNOWN)
        return refuse(file, STATUS_INVALID_FILE,
                      !size ? "is empty. Write or copy it again." : format_advice(magic) ?: "is neither Parquet nor Arrow IPC. Give it the extension of its format.");
    return bridge::open_ipc(file, kind == FORMAT_ARROW_STREAM, &reader->memory)
        .Value(&reader->format);
}

static Status check_limits(const struct reader *reader) {
    if (!reader->row) return bridge::too_deep(reader->file);
    if (reader->row->field_count > COLUMN_LIMIT)
        return refuse(reader->file, STATUS_LIMIT_EXCEEDED,
                      "has " + std::to_string(reader->row->field_count) +
                          " columns, and the limit is " + std::to_string(COLUMN_LIMIT) +
                          ". Split it into several tables.");
    int64_t room = int64_t{1} << 40;
    for (const row_group &group : reader->format->groups) {
        if (group.rows < 0 || group.rows > room) return Status::Invalid("an impossible row count");
        room -= group.rows;
    }
    return Status::OK();
}

enum status reader_open(const struct input_file *file, struct pool *host, const char *owner,
                        struct reader **out, struct error *error) {
    *out = nullptr;
    return bridge::guard(file, error, [&]() -> Status {
        auto made = std::make_unique<reader>(file, host, owner);
        ARROW_RETURN_NOT_OK(open_format(made.get()));
        made->row = bridge::row_type(&made->types, *made->format);
        ARROW_RETURN_NOT_OK(check_limits(made.get()));
        ARROW_RETURN_NOT_OK(
            made->memory.charge(made->format->metadata_bytes, &made->metadata_charge));
        *out = made.release();
        return Status::OK();
    });
}

void reader_close(struct reader *reader) { delete reader; }

struct reader_contents reader_get_contents(const struct reader *reader) {
    const auto &groups = reader->format->groups;
    return {reader->row, groups.data(), static_cast<int>(groups.size())};
}

int64_t reader_metadata_bytes(const struct reader *reader) {
    return reader->metadata_charge.size_bytes;
}

// What is wrong with the file shows when it is read.
template <typename function> static auto if_possible(struct reader *reader, function ask) {
    decltype(ask()) answer = {};
    struct error ignored = {};
    bridge::guard(reader->file, &ignored, [&] {
        answer = ask();
        return Status::OK();
    });
    error_release(&ignored);
    return answer;
}

struct byte_range reader_locate(struct reader *reader, int group, const int *path, int depth) {
    return if_possible(reader, [&] { return reader->format->locate(group, path, depth); });
}

bool reader_can_seek(struct reader *reader, int group, int column) {
    return if_possible(reader, [&] { return reader->format->can_seek(group, column); });
}

struct value_bounds reader_bounds(struct reader *reader, int group, int column,
                                  struct arena *arena) {
    enum type_kind kind = reader->row->fields[column].type->kind;
    if (kind < TYPE_INT8 || kind > TYPE_STRING) return {};
    return if_possible(reader, [&] { return reader->format->bounds(group, column, arena); });
}

static Result<bridge::batches> nulls(int64_t rows) {
    return arrow::RecordBatchReader::Make(
        {arrow::RecordBatch::Make(arrow::schema({arrow::field("", arrow::null())}), rows,
                                  {std::make_shared<arrow::NullArray>(rows)})});
}

enum status leaf_cursor_open(struct reader *reader, int group, const int *path, int depth,
                             int64_t first_row, int64_t batch_rows, struct leaf_cursor **out,
                             struct error *error) {
    *out = nullptr;
    return bridge::guard(reader->file, error, [&]() -> Status {
        int64_t rows = reader->format->groups[group].rows - first_row;
        bool is_read = reader->row->fields[path[0]].type->kind != TYPE_UNSUPPORTED;
        ARROW_ASSIGN_OR_RAISE(
            auto batches, is_read ? reader->format->read(group, path, depth, first_row, batch_rows)
                                  : nulls(rows));
        *out = new leaf_cursor{reader, path, depth, rows, batches, {}};
        return Status::OK();
    });
}

enum status leaf_cursor_next(struct leaf_cursor *cursor, const struct level **out,
                             struct error *error) {
    struct reader *reader = cursor->source;
    return bridge::guard(reader->file, error, [&]() -> Status {
        cursor->levels.arrays.clear();
        ARROW_ASSIGN_OR_RAISE(auto batch, cursor->batches->Next());
        int64_t rows = batch && batch->num_columns() == 1 ? batch->column(0)->length() : 0;
        if (rows < 1 || rows > cursor->rows_left)
            return Status::Invalid("a column does not have the stated number of rows");
        cursor->rows_left -= rows;
        const struct field &column = reader->row->fields[cursor->path[0]];
        Status status = cursor->levels.describe(batch->column(0), column.type, cursor->path,
                                                cursor->depth, &reader->memory);
        if (status.IsInvalid())
            return refuse(reader->file, STATUS_INVALID_FILE,
                          "has a value in column \"" + std::string(column.name) +
                              "\" that is not valid for its type (" + status.message() +
                              "). Mend it, and write the file again.");
        ARROW_RETURN_NOT_OK(status);
        *out = cursor->levels.chain.data();
        return Status::OK();
    });
}

void leaf_cursor_close(struct leaf_cursor *cursor) { delete cursor; }
