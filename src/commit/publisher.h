#pragma once

// The only path by which rows reach a table: write, stage, audit, publish.

#include "base/error.h"
#include "catalog/catalog.h"
#include "commit/snapshot_builder.h"
#include "commit/staged_run.h"
#include "commit/state.h"

namespace floeline::commit {

/// What to commit on top of one particular snapshot of main.
struct Proposal {
  iceberg::FileChanges files;
  /// The state of all the table's pipelines after the commit.
  TableState state;
  /// Further entries for the snapshot's summary.
  iceberg::Properties summary;
  /// Set by maintenance, which changes no row.
  std::optional<Rewrite> rewrite;
};

/// One table's part in a run.
struct Participant {
  catalog::Catalog* catalog = nullptr;
  catalog::TableName name;
  /// The table as the run read it. publish() updates it.
  iceberg::Table table;
  /// Whether the table is not in the catalog yet. It is created once its audits have passed.
  bool is_new = false;
  /// The schema that the files are written in. If it is not the table's current schema, it is added, and made current
  /// on publishing.
  iceberg::Schema schema;
  /// Table properties to set on publishing.
  iceberg::Properties properties;
  /// Whether the snapshot waits on a branch while it is audited. Otherwise, or if the table can have none, it waits
  /// outside the table's metadata.
  bool uses_branch = true;
  /// If set, this staged run's snapshot is published. `propose` is called only if main has moved since it was staged.
  std::optional<StagedRun> staged;

  /// Merges the run's rows into the given table's main. Called again whenever main has moved. If it returns nothing,
  /// the table is left alone.
  std::function<std::optional<Proposal>(const iceberg::Table&)> propose;
  /// Optional. Called before `propose` whenever main has moved. False means that the run must be planned again.
  std::function<bool(const iceberg::Table&)> still_applies;
  /// Throws if the snapshot, a child of the given table's main, must not be published. `branch` is its staging branch,
  /// if it has one. Not called again while the rows stay the same.
  std::function<void(const iceberg::Table&, const iceberg::Snapshot&, const std::optional<std::string>& branch)> audit;

  /// Optional. Called once every audit has passed, unless the run stops on its branch, and again on each retry. It
  /// gives changes to properties that go in the commit that moves main, and that a rollback does not take back.
  std::function<std::vector<iceberg::Update>(const iceberg::Table&, const iceberg::Snapshot&)> accompany;
  /// Optional. Called once main has moved to the snapshot. It must not throw.
  std::function<void()> after_publishing;

  /// Returns StagedRun::details. Required if the run stops on its branch, and called once its audits have passed.
  std::function<std::string()> staged_details;

  /// The new snapshot's id, set once it is published.
  std::optional<iceberg::SnapshotId> published;
  /// Set along with `published` if the run stops on its branch. Only this branch has then moved, not main.
  std::optional<std::string> branch;
};

struct Run {
  /// The pipeline's name. Empty for maintenance.
  std::string pipeline;
  std::string id;
  /// Leaves the audited snapshots on their branches, for a later run to publish.
  bool stops_on_branch = false;
  /// Called after every audit has passed, before anything is published. It may be called more than once. False means
  /// that the run must be planned again.
  std::function<bool()> before_publishing;
  /// Of tables that did not get as far as taking part. The others are audited, and then these are thrown.
  std::vector<Error> failures;
};

/// Throws Usage if a run cannot wait on a branch of the table.
void require_branches(const catalog::Catalog& catalog, const catalog::TableName& name);

/// A fresh id for a run.
std::string new_run_id(Random& random);

/// Audits every participant and then publishes them: in one commit where their catalog can, otherwise in order.
///
/// Returns false if the run must be planned again, because another run of the pipeline published first or a table was
/// created, replaced or altered meanwhile. A file that any commit may refer to is never deleted.
[[nodiscard]] bool publish(const Context& context, const Run& run, std::span<Participant> participants);

/// Waits before another attempt, with exponential backoff and jitter. Throws Transient, quoting `reason`, after too
/// many attempts.
void back_off(const Context& context, int attempt, std::string_view reason);

}  // namespace floeline::commit
