#pragma once

#include "deltas/tree/expression.h"

namespace floeline::deltas {

/// A GROUP BY.
struct Grouping {
  Columns keys;
  /// No two are the same. A plain GROUP BY has one, with all the keys.
  std::vector<ColumnSet> sets;
  /// If there are several: the column that tells a row's set, as `GROUPING(keys)` does.
  std::optional<Column> set_id;

  static Grouping by(const Columns& keys) { return {.keys = keys, .sets = {ColumnSet(keys.begin(), keys.end())}}; }

  [[nodiscard]] std::int64_t id_of(const ColumnSet& set) const;
  /// The keys that are in every set.
  [[nodiscard]] Columns shared_keys() const;
  /// The keys and the set's id, which together tell groups apart.
  [[nodiscard]] std::vector<Output> outputs() const;
  /// The clause, with `also` in every set.
  [[nodiscard]] Expression clause(const Columns& also = {}) const;
};

}  // namespace floeline::deltas
