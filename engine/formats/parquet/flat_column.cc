// A batch is a piece of one page that fits the processor's cache.
#include "engine/formats/parquet/flat_column.hh"

#include "engine/formats/parquet/leaf_values.hh"

#include <arrow/array.h>

#include <algorithm>

using arrow::Status;
using bridge::require;

namespace {

constexpr int64_t BATCH_ROWS = 1 << 14, BATCH_BYTES = 1 << 18;

class flat_batches final : public arrow::RecordBatchReader {
  public:
    flat_batches(const bridge::column_chunk &chunk, const std::shared_ptr<arrow::DataType> &type,
                 int64_t first_row, int64_t batch_rows)
        : batch_schema(arrow::schema({arrow::field("", type)})),
          rows_left(chunk.footer->RowGroup(chunk.group)->num_rows() - first_row),
          most_rows(std::min(batch_rows, BATCH_ROWS)), pages(chunk, first_row), values(chunk, type),
          numbers(chunk.memory), valid(chunk.memory) {}

    std::shared_ptr<arrow::Schema> schema() const override { return batch_schema; }

    Status ReadNext(std::shared_ptr<arrow::RecordBatch> *out) override {
        *out = nullptr;
        while (rows_left > 0 && !*out) {
            while (!page_rows_left) enter_page();
            int64_t unwanted = pages.rows_before_first;
            int64_t count = std::min({page_rows_left, page_batch_rows, unwanted ?: rows_left});
            int64_t present = read_levels(count);
            values.read(present);
            auto array = values.take(count, present, &valid);
            page_rows_left -= count;
            (unwanted ? pages.rows_before_first : rows_left) -= count;
            if (batch_schema->field(0)->type() != array->type)
                batch_schema = arrow::schema({arrow::field("", array->type)});
            if (!unwanted) *out = arrow::RecordBatch::Make(batch_schema, count, {array});
        }
        return Status::OK();
    }

  private:
    void enter_page() {
        bridge::page page = pages.next();
        values.enter(page);
        if (page.is_dictionary) return;
        require(page.count <= pages.rows_before_first + rows_left);
        page_rows_left = page.count;
        levels = page.definitions;
        page_batch_rows =
            std::min(most_rows, BATCH_BYTES * page.count / (std::ssize(page.values) + 1) + 1);
    }

    // Returns how many rows are not null. Unless all are, `valid` has a byte for each.
    int64_t read_levels(int64_t count) {
        if (!levels.width || hybrid_skip_run(&levels, count, 1)) return count;
        auto *read = numbers.reserve_items<uint32_t>(count + HYBRID_SLACK_VALUES);
        require(hybrid_read(&levels, count, read));
        uint8_t *flags = valid.reserve(count);
        uint32_t sum = 0;
        for (int64_t i = 0; i < count; i++) sum += flags[i] = read[i];
        return sum;
    }

    std::shared_ptr<arrow::Schema> batch_schema;
    int64_t rows_left, most_rows;
    bridge::page_reader pages;
    bridge::leaf_values values;

    int64_t page_rows_left = 0, page_batch_rows = 0;
    hybrid levels = {};
    bridge::reused_buffer numbers, valid;
};

} // namespace

bridge::batches bridge::read_flat_column(const column_chunk &chunk,
                                         const std::shared_ptr<arrow::DataType> &type,
                                         int64_t first_row, int64_t batch_rows) {
    return std::make_shared<flat_batches>(chunk, type, first_row, batch_rows);
}
