#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// One changed source's changes, and how it is narrowed to the keys that they affect.
class ChangedSource {
 public:
  /// Chooses among the scope's columns, and reads the changes. All three must outlive this.
  ChangedSource(const TargetPlan& plan, const sources::VersionedInput& input, const sql::Scope& scope);

  /// The source's net changes in the columns that the query reads. A change to any other cannot alter its result.
  [[nodiscard]] const data::RowDiff& changes() const { return changes_; }
  /// The scope columns that make up a key.
  [[nodiscard]] const std::vector<sql::ScopeColumn>& columns() const { return columns_; }

  /// Whether only the changed rows have the affected keys, so that the source itself need not be read.
  [[nodiscard]] bool after_images_suffice() const { return after_images_suffice_; }

  [[nodiscard]] bool is_row_by_row() const { return scope_.row_by_row; }

  /// Binds the source's name to at least its rows with the affected keys. `keys` has one column for each of columns().
  void bind(RunContext& run_context, const sql::RelationName& keys) const;

  /// A filter, beyond the keys' own ranges, that the target's rows with the affected keys pass.
  [[nodiscard]] iceberg::Expression stored_row_bounds(engine::Engine& engine) const;

 private:
  [[nodiscard]] std::optional<int> source_column_of(const sql::ScopeColumn& column) const;
  [[nodiscard]] std::optional<engine::KeyMatch> key_match() const;
  void choose_columns();
  [[nodiscard]] data::RowDiff read_changes() const;

  const TargetPlan& plan_;
  const sources::VersionedInput& input_;
  const sql::Scope& scope_;
  std::vector<sql::ScopeColumn> columns_;
  bool after_images_suffice_ = false;
  data::RowDiff changes_;
};

/// The name of a key relation's column.
std::string key_column_name(std::size_t place);

/// The place in the target of a scope column.
int target_column_of(const TargetPlan& plan, const sql::ScopeColumn& column);

/// Whether the target keeps rows that the query alone does not explain, so that a scope must lie within its identifier.
bool needs_scope_within_identifier(const TargetPlan& plan);

}  // namespace floeline::pipeline
