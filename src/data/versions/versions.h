#pragma once

#include "data/merge/change_set.h"
#include "exec/exchange/row_buckets.h"

namespace floeline::data {

// Folds events into the versions of their rows (SCD type 2). A row's versions follow from all its events in the order
// of their sequence, however they arrived: a version is a run of events that agree in the tracked columns, and has the
// values of the last. The events that the versions do not show are kept in a table beside them.

struct VersionInputs {
  /// Its rules have `history`.
  const ChangeSet& changes;
  const exec::RowMarks& withheld;
  std::int64_t now_micros = 0;
  /// As in PatchInputs.
  bool unavailable_is_absent = false;
  std::vector<int> doubtful_columns;
  /// The stored versions and the kept events that have the change set's identifiers. Either may be null.
  std::shared_ptr<exec::RowBuckets> stored;
  std::shared_ptr<exec::RowBuckets> kept_events;
};

/// The first two are changes, with `_change_type` last, for the table and for the one beside it.
struct Versions {
  exec::RowSourcePtr versions;
  exec::RowSourcePtr events;
  /// As in Patched.
  exec::RowSourcePtr incomplete;
};

constexpr const char* kIsDeleteColumn = "_is_delete";

/// A kept event has the table's columns, with its sequence value in `valid_from`, and then kIsDeleteColumn.
std::vector<iceberg::Field> event_columns(const iceberg::Schema& schema);

Versions fold_versions(const Context& context, const VersionInputs& inputs);

}  // namespace floeline::data
