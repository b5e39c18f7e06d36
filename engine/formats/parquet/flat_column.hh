// Decodes a column that is neither in a list nor in a struct. Arrow's reader passes such values
// through several buffers, hashes dictionaries again, and can only start at a row group's top.
#pragma once

#include "engine/formats/parquet/pages.hh"

namespace bridge {

// `type` is from leaf_values_type. Each batch is overwritten by the next.
batches read_flat_column(const column_chunk &chunk, const std::shared_ptr<arrow::DataType> &type,
                         int64_t first_row, int64_t batch_rows);

} // namespace bridge
