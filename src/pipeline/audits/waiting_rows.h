#pragma once

#include "pipeline/publish/publication.h"
#include "pipeline/audits/quarantined_rows.h"
#include "pipeline/audits/waiting_list.h"

namespace floeline::pipeline {

/// Tries again the rows that a `references` audit withheld. They join each later change set ahead of its own rows,
/// unless those replace them, and the ones that fail again are the rows that wait afterwards.
class WaitingRows {
 public:
  /// For a plan that is complete, to which it gives work if a referenced table has changed. Null if no row can wait.
  static std::shared_ptr<WaitingRows> plan_for(RunScope& scope, TargetPlan& plan);
  WaitingRows(RunScope& scope, TargetPlan& plan);

  /// Nothing else is new, so the query is not run.
  [[nodiscard]] bool are_only_work() const { return are_only_work_; }
  /// For that case: no rows, and the offsets as they are.
  [[nodiscard]] Intent intent_without_query() const;

  /// An upsert's change set that will start with them. Null if it need not.
  std::unique_ptr<engine::Changes> new_upsert(const data::MergeRules& rules);
  /// Adds them to the intent, whose own rows are all there.
  void join(Intent& intent);

  /// Once the rows are screened, records in the intent's state those that wait now. Gives how many of `set_aside` an
  /// earlier run had set aside already.
  std::int64_t settle(engine::BadRows& set_aside, Intent& intent);
  /// `pipeline` and `reason` of the quarantine's rows that stay only if they are set aside again. May be null.
  [[nodiscard]] exec::RowSourcePtr retried_in_quarantine() const;

 private:
  [[nodiscard]] bool has_rows() const { return !stored_.file.empty() || !quarantined_.empty(); }
  [[nodiscard]] bool look_at_referenced();
  void make_work(bool is_due);
  [[nodiscard]] bool are_dropped() const;
  [[nodiscard]] exec::Batch read_rows();
  [[nodiscard]] exec::Batch without_others_changes(const exec::Batch& rows);
  void join_sync(exec::Batch rows, Intent& intent) const;

  RunScope& scope_;
  TargetPlan& plan_;
  /// Those of the audits, as the quarantine table gives them.
  std::vector<std::string> reasons_;
  commit::Waiting stored_;
  /// In place of a stored list, for a state that has none.
  std::vector<QuarantinedRun> quarantined_;
  commit::Offsets referenced_;
  /// Something other than the time calls for another try, which the state must then record.
  bool is_due_ = false;
  bool are_only_work_ = false;

  WaitingList list_;
  /// The rows that waited, as a row audit would write them now.
  std::multiset<std::string> earlier_;
  exec::Batch rows_;
  engine::BadRows given_up_;
};

}  // namespace floeline::pipeline
