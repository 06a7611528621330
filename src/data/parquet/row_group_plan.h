#pragma once

#include "data/parquet/parquet_bounds.h"

namespace parquet {
class ParquetFileReader;
}

namespace floeline::data {

/// What to read of one row group.
struct RowGroupPlan {
  int index = 0;
  /// The positions that the filter does not rule out, in order. No range is empty.
  std::vector<RowRange> rows;
  /// One for each field. With none, nearly every row is wanted, and the group is read from its start to its end.
  std::vector<PagePlan> pages;
  /// All that will be read.
  std::vector<io::ByteRange> bytes;
};

/// The row groups of the selection's part that may hold selected rows. `reader` and `input` are of the same file.
/// `fields` has, for each top-level field to read, its selected leaves' column numbers.
std::vector<RowGroupPlan> plan_row_groups(const OpenParquet& file, parquet::ParquetFileReader& reader,
                                          const io::InputFile& input, const RowSelection& selection,
                                          const StoredFilter& filter, std::span<const std::vector<int>> fields);

}  // namespace floeline::data
