#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// How one changed source is cut down for its pass.
class SourceCut {
 public:
  /// Chooses among the source's scope columns, and reads its changes. The plan must outlive this.
  SourceCut(const TargetPlan& plan, const TableUse& use);

  /// The source's net changes in the columns that the query reads. A change to any other cannot alter its result.
  [[nodiscard]] const data::RowDiff& changes() const { return changes_; }
  [[nodiscard]] const std::vector<sql::ScopeColumn>& columns() const { return columns_; }

  /// Whether the changed rows' after images are the whole of the cut, so that the source need not be read.
  [[nodiscard]] bool after_images_suffice() const { return after_images_suffice_; }

  [[nodiscard]] bool is_row_by_row() const { return use_.scope.row_by_row; }

  /// Binds the source's name to its rows within `keys`, a relation with one column for each of columns(), or to more.
  void bind(RunScope& scope, const sql::RelationName& keys) const;

  /// A filter, beyond the keys' own ranges, that the target's rows within the keys pass.
  [[nodiscard]] iceberg::Expression stored_row_bounds(engine::Engine& engine) const;

 private:
  [[nodiscard]] std::optional<int> source_column_of(const sql::ScopeColumn& column) const;
  [[nodiscard]] std::optional<engine::KeyMatch> key_match() const;
  void choose_columns();
  [[nodiscard]] data::RowDiff read_changes() const;

  const TargetPlan& plan_;
  const TableUse& use_;
  std::vector<sql::ScopeColumn> columns_;
  bool after_images_suffice_ = false;
  data::RowDiff changes_;
};

/// The name of a key relation's column.
std::string key_column_name(std::size_t place);

}  // namespace floeline::pipeline
