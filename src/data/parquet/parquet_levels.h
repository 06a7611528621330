#pragma once

// Nested values as Parquet's definition and repetition levels. Arrow's own writer does this too, but it hides the size
// of the row group in progress, and refuses some of what may lie under a NULL struct.

#include "data/parquet/parquet_schema.h"
#include "exec/rows.h"

namespace floeline::data {

struct LeafValues {
  std::int64_t level_count = 0;
  /// Each is empty where the column has no such levels.
  std::vector<std::int16_t> definitions;
  std::vector<std::int16_t> repetitions;
  /// One value for each row, or each entry of the innermost list or map. Values under a NULL struct are arbitrary.
  exec::Array values;
};

/// Extracts a leaf's levels and values from `column`, its top-level column. Throws Input for NULL in a required field.
LeafValues shred(const Leaf& leaf, const exec::Array& column);

}  // namespace floeline::data
