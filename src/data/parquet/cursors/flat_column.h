#pragma once

// Our own decoding of top-level numbers, times and text, which are most columns. Arrow's reader cannot leave rows out,
// and its builders cost more than decompressing does.

#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>

#include "data/parquet/cursors/column_cursor.h"

namespace floeline::data {

/// Whether open_flat_column() can read the field in these row groups.
bool is_flat_column(const parquet::FileMetaData& file, std::span<const int> groups,
                    const parquet::arrow::SchemaField& field);

/// `runs` are the positions of the rows that `pages` hold, in order. `file` must outlive the result.
std::unique_ptr<ColumnCursor> open_flat_column(const parquet::FileMetaData& file, std::span<const int> groups,
                                               const parquet::arrow::SchemaField& field,
                                               std::unique_ptr<parquet::PageReader> pages, std::vector<RowRange> runs);

}  // namespace floeline::data
