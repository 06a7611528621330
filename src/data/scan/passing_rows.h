#pragma once

#include "data/scan/file_scan.h"

namespace floeline::data {

/// These columns of the rows of a split that pass `test`. The tested columns are read first, and the others only from
/// the pages that hold a passing row. `scan` and `test` must outlive the stream.
exec::BatchStream read_passing_rows(const Context& context, const FileScan& scan, std::size_t split,
                                    const RowTest& test, std::span<const int> columns);

}  // namespace floeline::data
