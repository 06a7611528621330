#pragma once

// Folds rows that give only some columns into whole ones. Each column keeps the value with the greatest sequence, and
// a delete clears those up to its own, so the order of arrival decides only ties. Columns that a part of the input
// lacks are another matter: they keep their value, but take the row's sequence.

#include "data/merge/change_set.h"
#include "exec/exchange/row_buckets.h"

namespace floeline::data {

struct PatchInputs {
  const ChangeSet& changes;
  /// Rows to pass over.
  const exec::RowMarks& outdated;
  /// Which values stand for an absent one.
  bool null_is_absent = false;
  bool unavailable_is_absent = false;
  /// The columns in which NULL may stand for an unchanged TOAST value.
  std::vector<int> doubtful_columns;
  /// The stored rows with the change set's identifiers.
  std::shared_ptr<exec::RowBuckets> stored;
  /// Their entries in sequence_columns(), or null if none are kept. A column that has no entry is as new as its row.
  std::shared_ptr<exec::RowBuckets> sequences;
};

/// Each has one row at most for each identifier, and `_change_type` last.
struct Patched {
  exec::RowSourcePtr rows;
  exec::RowSourcePtr sequences;
  /// In place of those of `rows` that lack a value which Debezium left out. These have no `_change_type`.
  exec::RowSourcePtr incomplete;
};

/// The identifier, then `_sequences`: by field id, the sequence values of the columns that are older than their row.
std::vector<iceberg::Field> sequence_columns(const iceberg::Schema& schema, const MergeRules& rules);

Patched fold_patches(const Context& context, const PatchInputs& inputs);

}  // namespace floeline::data
