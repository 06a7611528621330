#pragma once

#include <functional>

#include "deltas/tree/expression.h"
#include "engine/keyed_scan.h"

namespace floeline::deltas {

/// Values to look for in some columns. With no columns, every row is wanted.
struct Keys {
  /// One column for each of `columns`, perhaps of another width of integer. Rows may repeat.
  exec::RowSourcePtr values;
  Columns columns;
  bool nulls_match = false;

  [[nodiscard]] bool empty() const { return columns.empty(); }
  /// The same for other columns. Those for which `counterpart` gives nothing are left out.
  [[nodiscard]] Keys for_columns(const std::function<std::optional<Column>(const Column&)>& counterpart) const;
  [[nodiscard]] Keys within(const Columns& all) const;
};

/// `places` says where each of the keys' columns is in `schema`.
engine::ScanTerms lookup_of(engine::Engine& engine, const Keys& keys, const iceberg::Schema& schema,
                            std::vector<int> places);

/// Rows that have been worked out, and can be read as often as needed.
struct KeptRows {
  /// A SELECT of them.
  std::string sql;
  /// Null if they were not even looked for.
  exec::RowSourcePtr rows;
  Columns columns;

  [[nodiscard]] std::int64_t count() const { return rows ? rows->estimated_rows() : 0; }
  [[nodiscard]] bool empty() const { return count() == 0; }
  /// Their values in the matches' right columns, as keys for the left ones.
  [[nodiscard]] Keys keys(const std::vector<Match>& matches) const;
};

}  // namespace floeline::deltas
