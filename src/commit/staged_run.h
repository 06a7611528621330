#pragma once

#include "base/context.h"
#include "iceberg/manifests/file_changes.h"
#include "iceberg/metadata/table.h"

namespace floeline::commit {

/// A run that passed its audits and stopped on its branch. A table property says so, since a branch alone may be that
/// of a run that failed them, or may have moved since.
struct StagedRun {
  std::string run_id;
  iceberg::SnapshotId snapshot_id = 0;
  /// The pipeline's run on main, and the table's current schema, as the run found them.
  std::string previous_run_id;
  int schema_id = 0;
  /// A JSON object from the run, for whoever publishes it.
  std::string details;
};

std::string staging_branch(std::string_view pipeline, std::string_view run_id);
std::string staged_run_property(std::string_view pipeline);

std::string serialize_staged_run(const StagedRun& run);
/// Throws Corrupt if the property is damaged, or from a later release.
std::optional<StagedRun> find_staged_run(const iceberg::TableMetadata& metadata, std::string_view pipeline);

/// The files that a snapshot of ours added and removed.
iceberg::FileChanges files_changed_by(const Context& context, const iceberg::Table& table,
                                      const iceberg::Snapshot& snapshot);

}  // namespace floeline::commit
