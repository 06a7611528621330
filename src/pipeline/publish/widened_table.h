#pragma once

// Iceberg cannot promote a long to a double, nor a string to anything. A column whose inferred type widens so is a new
// field, and every stored row is written again with it, in the commit of the rows that need it.

#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

/// The rows that the target has now, in the schema that the run gives it.
exec::RowSourcePtr stored_rows(engine::Engine& engine, const TargetTable& target);

class WidenedTable {
 public:
  /// Writes the stored rows again. Throws Input if a value would not be kept exactly.
  WidenedTable(const Environment& environment, const TargetTable& target);

  /// The table with those files alone, which no catalog knows. A merge into it writes no delete file.
  [[nodiscard]] const iceberg::Table& table() const { return table_; }

  /// What takes `main`, whose rows are still the same, to table() with `merged` on top.
  [[nodiscard]] iceberg::FileChanges in_place_of(const iceberg::Table& main, const iceberg::FileChanges& merged) const;

 private:
  const Context& context_;
  iceberg::Table table_;
  std::vector<iceberg::DataFile> files_;
};

}  // namespace floeline::pipeline
