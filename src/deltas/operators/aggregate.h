#pragma once

#include "deltas/operators/grouping.h"
#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// One value of a group that can be brought up to date from the rows that it gains and loses. An average, say, is made
/// of a sum and a count.
struct Part {
  enum class Kind : std::uint8_t {
    /// Of integers or decimals, or a count. It is 0 for no rows.
    Sum,
    /// See sql/duckdb/sum_functions.h.
    ExactSum,
    Min,
    Max,
  };

  Kind kind = Kind::Sum;
  /// The aggregate that gives it from the input's rows.
  Output output;
};

/// Stores each group's parts, of which the first is `count(*)`.
OperatorPtr make_aggregate(OperatorPtr input, Grouping grouping, std::vector<Part> parts);

}  // namespace floeline::deltas
