#pragma once

// The rows that a `references` audit has withheld. The target's state names their list, so they are published, staged
// and rolled back with its rows and offsets. The quarantine table only shows them.

#include "engine/bad_rows.h"
#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

struct WaitingList {
  /// What the rows are written in.
  iceberg::Schema schema;
  /// Those under which the quarantine table has them.
  std::vector<std::string> reasons;
  /// As JSON.
  std::vector<std::string> rows;

  /// The rows in the columns of a later schema of their table.
  [[nodiscard]] exec::Batch in(const iceberg::Schema& later) const;
};

exec::RowSourcePtr source_of(const exec::Batch& rows);

/// The rows in the schema's columns, found by name, with no value required.
exec::RowSourcePtr loosely_fitted(exec::RowSourcePtr rows, const iceberg::Schema& schema);

/// Leaves out the rows for whose identifier `later`, which starts with the same columns, has a row. With a sequence,
/// that row must not be the older.
exec::Batch without_superseded(const exec::Batch& rows, const TargetTable& target, const exec::RowSourcePtr& later);

/// The snapshot of main that the pipeline's run published. Null if it has expired, or if there never was one.
const iceberg::Snapshot* snapshot_of_run(const TargetTable& target, const std::string& pipeline,
                                         const std::string& run_id);

/// Sets rows aside for good, because it can no longer be told whether they were replaced or deleted since.
void give_up_on(const exec::Batch& rows, const std::string& reason, engine::BadRows& given_up);

bool was_given_up(std::string_view reason);

}  // namespace floeline::pipeline
