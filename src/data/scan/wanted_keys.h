#pragma once

#include "data/scan/file_scan.h"

namespace floeline::data {

/// A test that passes the rows whose `columns` equal a row of `keys`, which has just those columns. NULL equals NULL.
/// Nothing if the keys take more than `most_bytes` of memory.
std::optional<RowTest> test_for_keys(const exec::RowSource& keys, std::vector<int> columns, std::int64_t most_bytes);

}  // namespace floeline::data
