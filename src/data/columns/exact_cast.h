#pragma once

// Casts between primitive types that report each value they would change, where Arrow's would fail as a whole.

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::data {

struct CastResult {
  /// Of type to_arrow(target). It is the input itself if that has the type already.
  exec::Array values;
  /// The elements that did not fit, ascending. They hold an arbitrary value.
  std::vector<std::int64_t> failed;
};

/// Whether any value of `source`, which is neither a dictionary nor an extension, could fit.
bool can_cast(const arrow::DataType& source, const iceberg::Type& target);

/// can_cast() holds.
CastResult cast_exactly(const exec::Array& input, const iceberg::Type& target);

/// An element of any type, cut short for a message.
std::string describe_element(const arrow::Array& array, std::int64_t index);

}  // namespace floeline::data
