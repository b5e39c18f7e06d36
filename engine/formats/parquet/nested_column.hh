// Decodes a leaf of a fixed width with the lists and structs above it. Arrow's reader branches on
// each value's levels, which are seldom predictable.
#pragma once

#include "engine/formats/parquet/pages.hh"

#include <parquet/arrow/schema.h>

namespace bridge {

// `path` goes from a column down to the leaf, and `type` is from leaf_values_type. Each batch is
// overwritten by the next.
batches read_nested_column(const column_chunk &chunk,
                           std::span<const parquet::arrow::SchemaField *const> path,
                           const std::shared_ptr<arrow::DataType> &type);

} // namespace bridge
