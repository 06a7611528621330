#pragma once

#include "pipeline/table/target_table.h"
#include "sources/input.h"

namespace floeline::deltas {
class StateTable;
}

namespace floeline::pipeline {

class WaitingRows;
class WidenedTable;
class WriteMode;

/// What a run wants a target to become.
struct Intent {
  std::unique_ptr<engine::Changes> changes;
  /// The stored rows that are to be removed unless `changes` has them.
  data::Ownership ownership;
  /// The pipeline's state once it is published. Its run id and audits are filled in then.
  commit::PipelineState state;
  /// Pipelines that lose the table to this one, by --adopt.
  std::vector<std::string> displaced;
  /// Whether to commit even if no row changes, because the state does.
  bool moves_state = false;
  /// It owns rows that others may write too, so it holds only while the stored rows stay the same.
  bool needs_same_rows = false;
  /// Set for rows as they arrived, which the mode's side tables have yet to take into account.
  const WriteMode* mode = nullptr;
  sources::MissingValues missing;
  /// If set, it is called when some of the changes turn out to write nothing.
  std::function<void()> check_duplicates;
  /// Set if a column widens: the table as it is once that is done, which the changes are merged into.
  std::shared_ptr<const WidenedTable> widened;
  /// One of many small batches.
  bool is_streaming = false;
  /// Empty unless the query ran on everything.
  std::string recompute_reason;
  /// If set, it is told which rows are set aside.
  WaitingRows* waiting = nullptr;
  /// If set, the table must turn out to hold this many of the rows to delete, or else be recomputed.
  std::optional<std::int64_t> expected_deletes;
  /// If set, the state's new `delta_state`, and the table that is to hold what it names.
  std::optional<std::string> delta_state;
  std::shared_ptr<deltas::StateTable> state_table;
  /// As sources::Input::origins_read_again().
  std::vector<std::string> origins_read_again;
  /// Further table properties, and entries for the snapshot's summary.
  iceberg::Properties properties;
  iceberg::Properties summary;
};

/// For the target, whose shape is settled. `checkpoint` may be null.
std::unique_ptr<engine::Changes> new_changes(const Environment& environment, const TargetTable& target,
                                             data::MergeRules rules, std::int64_t expected_rows,
                                             engine::Checkpoint* checkpoint = nullptr);

/// A filter that passes the target's rows whose `columns` hold one of `keys`, which are in those columns' types.
iceberg::Expression covering(engine::Engine& engine, const TargetTable& target, const exec::RowSourcePtr& keys,
                             const std::vector<int>& columns);

/// The target's rows whose `columns` hold one of `keys`, which are in those columns' types. Nothing if the keys do not
/// fit in memory.
std::optional<data::Region> region_of(engine::Engine& engine, const TargetTable& target, const exec::RowSourcePtr& keys,
                                      const std::vector<int>& columns, const data::MergeRules& rules);

/// An intent to repeat on the target's main the net changes between two of its own snapshots. Rows are matched by the
/// target's identifier, or without one by content.
Intent repeat_changes(const Environment& environment, const TargetTable& target, const iceberg::Snapshot* from,
                      const iceberg::Snapshot* to);

}  // namespace floeline::pipeline
