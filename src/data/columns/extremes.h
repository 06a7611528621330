#pragma once

#include "exec/rows.h"

namespace floeline::data {

/// The indices of an array's least and greatest values, or -1 if it holds only NULL and NaN.
struct Extremes {
  std::int64_t least = -1;
  std::int64_t greatest = -1;
  std::int64_t nan_count = 0;
};

/// Finds the extremes by Iceberg's ordering of values. A nested array has none.
Extremes extremes_of(const arrow::Array& array);

}  // namespace floeline::data
