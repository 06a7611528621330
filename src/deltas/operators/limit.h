#pragma once

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// The order of the rows within each partition. With no columns to partition by, there is one.
struct Ranking {
  Columns partition;
  /// A list for ORDER BY, which may be empty.
  Expression order;

  /// The window that numbers rows by `keys`.
  [[nodiscard]] std::string row_number_by(const std::string& keys) const;
};

/// Stores the first `count` rows of each partition, which is at least 1. They have the ranking's columns, and those
/// `others` that are wanted, which break its ties.
OperatorPtr make_limit(OperatorPtr input, Ranking ranking, std::int64_t count, const Columns& others = {});

}  // namespace floeline::deltas
