// What the C++ files behind read_bridge.h share.
#pragma once

// C lets a function share a struct's name, and Arrow has a TABLE of its own.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
extern "C" {
#include "engine/formats/arrow/read_bridge.h"
}
#pragma GCC diagnostic pop
#undef TABLE

#include <arrow/io/interfaces.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>

#include <functional>
#include <map>

namespace bridge {

// Runs `work`, and turns every way in which it can fail into our error.
enum status guard(const input_file *file, struct error *error,
                  const std::function<arrow::Status()> &work);
// Arrow's allocator, counted against the host pool. `owner` must outlive it.
std::unique_ptr<arrow::MemoryPool> charged_pool(struct pool *host, const char *owner);

// Fails with an error of ours, which reaches the C caller whatever Arrow makes of the status.
arrow::Status fail(struct error *cause);

// Bytes [start, start + size_bytes) of an input file, as a file.
std::shared_ptr<arrow::io::RandomAccessFile>
open_window(const input_file *file, int64_t start, int64_t size_bytes, arrow::MemoryPool *memory);

// Batches that hold one column. It may have lost the fields that are not on the way to the leaf.
using batches = std::shared_ptr<arrow::RecordBatchReader>;

// By a column's place: what it holds that Arrow has no type for.
using unreadable_columns = std::map<int, std::string>;

// Reads the metadata of a Schema message, which it changes first.
arrow::Result<std::shared_ptr<arrow::Schema>>
read_ipc_schema(char *metadata, int64_t size_bytes, bool keeps_meanings,
                arrow::ipc::DictionaryMemo *dictionaries, unreadable_columns *unreadable);

struct format {
    virtual ~format() = default;
    virtual arrow::Result<batches> read(int group, const int *path, int depth, int64_t first_row,
                                        int64_t batch_rows) = 0;
    virtual bool can_seek(int /*group*/, int /*column*/) { return false; }
    virtual byte_range locate(int /*group*/, const int * /*path*/, int /*depth*/) { return {}; }
    virtual value_bounds bounds(int /*group*/, int /*column*/, struct arena * /*arena*/) {
        return {};
    }

    std::shared_ptr<arrow::Schema> schema;
    unreadable_columns unreadable;
    std::vector<row_group> groups;
    int64_t metadata_bytes = 0; // about what it holds outside the memory pool
};

arrow::Result<std::unique_ptr<format>> open_parquet(const input_file *file,
                                                    arrow::MemoryPool *memory);
arrow::Result<std::unique_ptr<format>> open_ipc(const input_file *file, bool is_stream,
                                                arrow::MemoryPool *memory);

// The struct type of a schema's rows, or NULL if it is nested past TYPE_DEPTH_LIMIT.
const struct type *row_type(struct arena *arena, const format &format);
arrow::Status too_deep(const input_file *file);

// A batch's column as levels, and the arrays that they point into.
struct levels {
    arrow::Status describe(std::shared_ptr<arrow::Array> array, const struct type *type,
                           const int *path, int depth, arrow::MemoryPool *memory);

    std::vector<level> chain;
    std::vector<std::shared_ptr<arrow::Array>> arrays;
    std::shared_ptr<arrow::ArrayData> dictionary; // the last one seen
    uint64_t dictionary_id = 0;
};

} // namespace bridge
