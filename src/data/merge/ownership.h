#pragma once

#include "exec/exchange/key_set.h"
#include "iceberg/planning/expression.h"

namespace floeline::data {

/// The rows of a table whose values in some columns are in a set.
struct Region {
  std::vector<int> columns;
  /// The set, in the columns' types. A value may come more than once.
  exec::RowSourcePtr keys;
  /// The same in memory. Null on a cluster's driver, and for a Probe task whose Bloom filter holds them instead.
  std::shared_ptr<const exec::KeySet> values;
  /// Passes every stored row of the region.
  iceberg::Expression bounds;
};

/// The stored rows that a change set speaks for. Those of them that it does not hold are deleted.
/// By default there are none, and the change set only adds and replaces.
struct Ownership {
  bool whole_table = false;
  /// A row whose identifier is stored outside every region is a duplicate.
  std::vector<Region> regions;

  [[nodiscard]] bool is_empty() const { return !whole_table && regions.empty(); }
};

}  // namespace floeline::data
