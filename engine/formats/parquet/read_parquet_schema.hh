// What a Parquet footer says of its columns, made safe for Arrow to read. Arrow refuses a whole
// file for one column that it has no type for, and aborts on some.
#pragma once

#include "engine/formats/arrow/read_bridge.hh"

#include <parquet/metadata.h>

namespace bridge {

// Arrow follows a footer's nesting by recursion, without a limit. `footer` is its Thrift bytes.
bool nests_too_deep(std::string_view footer);

// Gives the columns that cannot be read a harmless type, and notes them.
void disarm_columns(parquet::FileMetaData *footer, unreadable_columns *out);

// Removes the writer's Arrow schema from the footer, and returns it if it can be read. Left there,
// it would force the writer's layouts on the decoder, such as views in place of dictionaries.
std::shared_ptr<arrow::Schema> take_arrow_schema(parquet::FileMetaData *footer,
                                                 unreadable_columns *out);
// `read`, with the zones, the durations and our marks that only the writer's schema tells.
std::shared_ptr<arrow::Schema> with_written_types(const arrow::Schema &read,
                                                  const arrow::Schema &written);
// `read`, with intervals, and strings for UUIDs, where Arrow sees only their bytes. It marks
// UUIDs and JSON if `keeps_meanings`.
std::shared_ptr<arrow::Schema> with_logical_types(const arrow::Schema &read,
                                                  const parquet::FileMetaData &footer,
                                                  bool keeps_meanings);

// Spark has written dates before 15 October 1582 in the Julian calendar, and says so in the footer.
bool has_julian_dates(const parquet::FileMetaData &footer, int leaf);
// The same days of the month, in the Gregorian calendar.
batches as_gregorian(batches julian);

} // namespace bridge
