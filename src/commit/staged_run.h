#pragma once

#include "base/context.h"
#include "iceberg/manifests/file_changes.h"
#include "iceberg/metadata/table.h"

namespace floeline::commit {

/// A run that passed its audits and stopped on its branch. It is recorded in a table property, since a branch alone
/// could belong to a run that failed its audits, or could have moved since.
struct StagedRun {
  std::string run_id;
  iceberg::SnapshotId snapshot_id = 0;
  /// The pipeline's latest run on main, and the table's current schema, when this run started.
  std::string previous_run_id;
  int schema_id = 0;
  /// A JSON object in which the run leaves what the command that publishes it needs to know.
  std::string details;
};

std::string staging_branch(std::string_view pipeline, std::string_view run_id);
std::string staged_run_property(std::string_view pipeline);

std::string serialize_staged_run(const StagedRun& run);
/// The pipeline's staged run, if any. Throws Corrupt if the property is damaged, or from a later release.
std::optional<StagedRun> find_staged_run(const iceberg::TableMetadata& metadata, std::string_view pipeline);

/// The files that a snapshot written by Floeline added and removed.
iceberg::FileChanges files_changed_by(const Context& context, const iceberg::Table& table,
                                      const iceberg::Snapshot& snapshot);

}  // namespace floeline::commit
