#pragma once

#include "engine/bad_rows.h"
#include "engine/engine.h"
#include "pipeline/result.h"
#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

class OrderingTables;
class TargetAudits;
class WaitingRows;
struct SideTable;

/// What a run wants a target to become.
struct Intent {
  std::unique_ptr<engine::Changes> changes;
  data::Ownership ownership;
  /// The pipeline's state once it is published. Its run id and audits are filled in then.
  commit::PipelineState state;
  /// Pipelines that lose the table to this one, by --adopt.
  std::vector<std::string> displaced;
  /// Whether to commit even if no row changes, because the state does.
  bool moves_state = false;
  /// For an upsert's rows as they arrived: tombstones and stored rows have yet to be taken into account.
  bool consults_history = false;
  /// Some values are Debezium's placeholder for one that is unchanged.
  bool holds_unavailable = false;
  /// As in data::PatchInputs.
  std::vector<int> doubtful_columns;
  /// Is given the rows that are left out because there is no value to keep in a placeholder's stead.
  std::function<void(const exec::Batch&)> on_incomplete;
  /// One of many small batches.
  bool is_streaming = false;
  /// Empty unless the query ran on everything.
  std::string recompute_reason;
  /// If set, it is told which rows are set aside.
  WaitingRows* waiting = nullptr;
};

/// The key index that the process keeps for the table, or null.
data::RowLocator* locator_for(const Environment& environment, const TargetTable& target);

/// For the target, whose shape is settled. `log` may be null.
std::unique_ptr<engine::Changes> new_changes(const Environment& environment, const TargetTable& target,
                                             data::MergeRules rules, std::int64_t expected_rows,
                                             engine::WorkLog* log = nullptr);

/// An intent to repeat on the target's main the net changes between two of its own snapshots. Rows are matched by the
/// target's identifier, or without one by content.
Intent repeat_changes(const Environment& environment, const TargetTable& target, const iceberg::Snapshot* from,
                      const iceberg::Snapshot* to);

/// For a target that the run leaves as it is.
TargetResult unchanged(const TargetTable& target);

/// What became of a participant's main, or of its branch.
TargetResult result_of(const std::string& table, const commit::Participant& participant);

/// Takes one target's intent through the publisher, with those of its side tables that change.
/// Everything it is given must outlive it. Constructing it makes the merge's decisions, and writes nothing.
class Publication {
 public:
  /// `audits` and `quarantine` may be null. `input_rows` counts the good rows that came with the quarantine's bad ones.
  Publication(const Environment& environment, const RunIdentity& run, const TargetTable& target, Intent intent,
              const TargetAudits* audits, engine::BadRows* quarantine, std::int64_t input_rows);
  ~Publication();

  /// Side tables come first: where tables are published in order, a row is set aside before it is passed over.
  void join(std::vector<commit::Participant>& participants);

  [[nodiscard]] const data::ChangeCounts& counts() const { return intent_.changes->counts(); }

  /// Whether it has anything to commit, as main was when it was last merged into.
  [[nodiscard]] bool has_news() const;

  /// After the publisher is done with `participants`.
  [[nodiscard]] TargetResult result(std::span<const commit::Participant> participants) const;

 private:
  void tell_of_shape() const;
  void merge_into(const iceberg::Table& table);
  bool withhold_failing_rows(engine::BadRows* set_aside);
  [[nodiscard]] std::int64_t newly_quarantined() const;
  void check_quarantine_limit(std::int64_t batch_rows, ErrorKind kind) const;
  std::optional<commit::Proposal> propose(const iceberg::Table& table);
  [[nodiscard]] std::optional<iceberg::FileChanges> remap_onto(const iceberg::Table& table);
  [[nodiscard]] std::string hand_over();
  [[nodiscard]] commit::TableState state_after(const iceberg::Table& table);

  const Environment& environment_;
  const RunIdentity& run_;
  const TargetTable& target_;
  Intent intent_;
  const TargetAudits* audits_;
  engine::BadRows* quarantine_;
  /// Those of its rows that an earlier run had set aside.
  std::int64_t quarantined_before_ = 0;
  std::unique_ptr<OrderingTables> history_;
  const iceberg::TableMetadata* merged_into_ = nullptr;
  std::optional<data::WrittenChange> written_;
  std::vector<std::string> audits_passed_before_;
  std::vector<std::string> unique_by_;
  std::unique_ptr<SideTable> quarantine_table_;
  std::string changes_location_;
  std::size_t place_ = 0;
  std::size_t quarantine_place_ = 0;
};

}  // namespace floeline::pipeline
