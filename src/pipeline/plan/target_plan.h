#pragma once

#include "pipeline/audits/quarantined_rows.h"
#include "pipeline/modes/write_mode.h"
#include "pipeline/plan/removal_plan.h"
#include "pipeline/plan/time_dependence.h"
#include "pipeline/run_context.h"
#include "pipeline/table/target_table.h"
#include "sources/source.h"

namespace floeline::pipeline {

using InputPtr = std::shared_ptr<const sources::Input>;

/// The rows that a `references` audit has withheld, and whether this run tries them again.
struct WaitingPlan {
  /// The reasons under which the quarantine table has them, one for each such audit.
  std::vector<std::string> reasons;
  commit::Waiting stored;
  /// In place of a stored list, for a state that has none.
  std::vector<QuarantinedRun> quarantined;
  /// The referenced tables as they are now.
  commit::Offsets referenced;
  /// Something other than the time calls for another try, which the state must then record.
  bool is_due = false;
  /// Nothing else is new, so the query is not run.
  bool are_only_work = false;

  [[nodiscard]] bool has_rows() const { return !stored.list.empty() || !quarantined.empty(); }
};

struct LatestWins {
  /// The query, with only those rows.
  std::string select;
  /// It reads these with their arrivals.
  std::vector<const sources::VersionedInput*> inputs;
};

/// What a run will do for one target, as `floeline plan` prints it. The planner hands it out as const. A run that
/// learns more, such as a processor's columns, goes on with a revised copy.
struct TargetPlan {
  /// The table as it was found, in the shape that the rows give it.
  TargetTable target;
  const WriteMode* mode = nullptr;
  /// What its inputs were told of it: the query, the identifier and where bad rows go.
  sources::TargetInfoPtr info;
  /// Those with versions first, and streams last.
  std::vector<InputPtr> inputs;
  bool is_load = false;
  /// The one input's rows go to the target without passing through SQL.
  bool copies_rows = false;

  /// The state that the run continues from: as published, or as adopted. None if it starts afresh.
  std::optional<commit::PipelineState> previous;
  bool is_adopted = false;
  /// Pipelines that lose the table to this one, by --adopt.
  std::vector<std::string> displaced;

  /// Of all its batches together.
  sources::BatchColumns batch_columns;
  /// The result's columns, and the places of those that go to the target. Null if the query was not bound, and until a
  /// new table's processor is called.
  exec::SchemaPtr result_schema;
  std::vector<int> result_columns;
  /// As in commit::PipelineState.
  std::string logic;
  TimeDependence time;
  RemovalPlan removals;
  /// Set if rows with one identifier may come from several files or records that are kept, of which the latest wins.
  std::optional<LatestWins> latest_wins;

  /// Null if there is nothing to do.
  StrategyPtr strategy;
  /// Why the target is recomputed, in whole or in part. Empty if it is not.
  sources::Obstacle obstacle;
  /// --where has kept a recompute to a part of the target, so the next run must do the rest.
  bool leaves_stale = false;
  /// The query is not run: its only rows, if any, are those that failed an audit before.
  bool skips_query = false;
  /// What the run changes of the table's partitioning, order and properties, one phrase each.
  std::vector<std::string> layout_changes;

  /// None unless an audit can make rows wait, or has.
  std::optional<WaitingPlan> waiting;

  [[nodiscard]] const config::Target& config() const { return target.config(); }
  [[nodiscard]] const sql::Query& query() const { return *info->query; }
  /// What is run for the query.
  [[nodiscard]] const std::string& select() const { return latest_wins ? latest_wins->select : query().text(); }
  /// The input's rows as select() reads them. A filter or a match may leave others out.
  [[nodiscard]] exec::RowSourcePtr rows_of(const sources::VersionedInput& input, const iceberg::Expression& filter,
                                           const std::optional<engine::KeyMatch>& match) const;
  [[nodiscard]] const sql::OutputNames& names() const { return info->names; }
  [[nodiscard]] engine::BadRows& bad_rows() const { return *info->bad_rows; }

  [[nodiscard]] std::vector<const sources::VersionedInput*> versioned_inputs() const;
  /// The others, in order.
  [[nodiscard]] std::vector<const sources::Input*> batch_inputs() const;
  [[nodiscard]] bool reads_batches() const { return info->reads_batches; }
  [[nodiscard]] bool reads_streams() const { return info->stream_count > 0; }
  /// Whether it reads any source as `changes.name`.
  [[nodiscard]] bool reads_changes() const;
  /// Its sources of batches have given no row, and nothing else is new. The query is then not run, since it might not
  /// even bind.
  [[nodiscard]] bool only_moves_offsets() const;
  /// Its batches hold all that the target is to have, as under --full with no file gone.
  [[nodiscard]] bool gives_everything() const;
  [[nodiscard]] bool retries_only() const { return skips_query || (waiting && waiting->are_only_work); }

  /// The rules by which its rows are merged.
  [[nodiscard]] data::MergeRules merge_rules() const;
  /// Binds each input, whole and unread, so that the query can be described.
  void bind_inputs(RunContext& run_context) const;
};

using PlanPtr = std::shared_ptr<const TargetPlan>;

}  // namespace floeline::pipeline
