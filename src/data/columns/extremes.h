#pragma once

#include "exec/rows.h"

namespace floeline::data {

/// Where an array's least and greatest values are, or -1 if it has none but NULL and NaN.
struct Extremes {
  std::int64_t least = -1;
  std::int64_t greatest = -1;
  std::int64_t nan_count = 0;
};

/// In Iceberg's order. A nested array has none.
Extremes extremes_of(const arrow::Array& array);

}  // namespace floeline::data
