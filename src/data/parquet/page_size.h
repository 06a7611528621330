#pragma once

#include <cstdint>

namespace floeline::data {

/// The rows in a page of a Parquet file, by default. A lookup decodes a whole page for one row, so this is a fifth of
/// what Java writes.
constexpr std::int64_t kRowsPerDataPage = 4096;

}  // namespace floeline::data
