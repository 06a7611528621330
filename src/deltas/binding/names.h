#pragma once

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// A query's rows, and its result among their columns. A column may be in the result twice.
struct BoundQuery {
  OperatorPtr rows;
  Columns columns;
  /// Empty for one that is known only by its expression.
  std::vector<std::string> names;
  /// Whatever reads it may rely on the order of an ORDER BY, of a list, or of the branches of a UNION ALL. SQL promises
  /// none of them, but DuckDB tends to keep them.
  bool is_ordered = false;
};

/// The columns that an expression can name, in the order in which `*` gives them. Names match ignoring case.
struct Names {
  struct Entry {
    std::string table;
    std::string name;
    Column column;
    /// USING has put another in its place.
    bool needs_table = false;
  };

  std::vector<Entry> entries;
  /// Those of the enclosing query, or null.
  const Names* outer = nullptr;

  /// `aliases` rename the first columns.
  void add(const std::string& table, const BoundQuery& query, const Json& aliases);
  /// Null if none has the name. `table` may be empty. Refuses a name that several have.
  [[nodiscard]] const Entry* find(std::string_view table, std::string_view name) const;
  /// A column reference with its names resolved among `entries`, if they can be.
  [[nodiscard]] std::optional<Json> resolve(const Json& reference) const;
};

}  // namespace floeline::deltas
