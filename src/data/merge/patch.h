#pragma once

// The input of fold_patches(), which folds rows that give only some columns into whole rows. Each column keeps the
// value with the greatest sequence, and a delete clears the values up to its own sequence, so the order of arrival
// decides only ties. A column that a part of the input lacks keeps its value, but takes the row's sequence.

#include "data/merge/change_set.h"
#include "exec/exchange/row_buckets.h"

namespace floeline::data {

struct PatchInputs {
  const ChangeSet& changes;
  /// Rows of `changes` to skip.
  const exec::RowMarks& outdated;
  /// Whether NULL, and Debezium's placeholder for an unavailable value, mean that a row does not give the column.
  bool null_is_absent = false;
  bool unavailable_is_absent = false;
  /// The columns in which NULL may stand for an unchanged TOAST value.
  std::vector<int> doubtful_columns;
  /// The stored rows with the change set's identifiers.
  std::shared_ptr<exec::RowBuckets> stored;
  /// The stored rows' sequence_columns() entries, or null if none are kept. By default a column is as new as its row.
  std::shared_ptr<exec::RowBuckets> sequences;
};

/// The result of folding. `rows` and `sequences` have at most one row for each identifier, and `_change_type` last.
struct Patched {
  exec::RowSourcePtr rows;
  exec::RowSourcePtr sequences;
  /// Rows left out of `rows` because they lack a value that Debezium did not send. They have no `_change_type`.
  exec::RowSourcePtr incomplete;
};

/// The identifier, then `_sequences`: by field id, the sequence values of the columns that are older than their row.
std::vector<iceberg::Field> sequence_columns(const iceberg::Schema& schema, const MergeRules& rules);

Patched fold_patches(const Context& context, const PatchInputs& inputs);

}  // namespace floeline::data
