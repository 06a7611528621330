#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

class TargetAudits;
class WaitingRows;

/// What every strategy works with: one target's plan and batches, and the means to run its query over them.
class Transformer {
 public:
  /// `checkpoint` may be null.
  Transformer(RunContext& run_context, PlanPtr plan, engine::Checkpoint* checkpoint = nullptr);
  ~Transformer();
  Transformer(const Transformer&) = delete;
  Transformer& operator=(const Transformer&) = delete;

  [[nodiscard]] RunContext& run_context() const { return run_context_; }
  [[nodiscard]] sql::Session& session() const { return run_context_.session(); }
  [[nodiscard]] engine::Engine& engine() const { return run_context_.engine(); }
  [[nodiscard]] engine::Checkpoint* checkpoint() const { return checkpoint_; }
  /// Null unless the plan has `waiting`.
  [[nodiscard]] WaitingRows* waiting() const { return waiting_.get(); }

  /// The latest. Earlier ones stay valid.
  [[nodiscard]] const TargetPlan& plan() const { return *plan_; }
  void revise(PlanPtr plan) { earlier_plans_.push_back(std::exchange(plan_, std::move(plan))); }

  /// Has each input read its batch. Until then, batch_of() gives it unread.
  void read();
  [[nodiscard]] sources::Batch& batch_of(const sources::Input& input) { return batches_.at(&input); }
  /// How many good rows the batches held.
  [[nodiscard]] std::int64_t batch_rows() const { return batch_rows_; }
  /// About how many rows all the inputs give, whole.
  [[nodiscard]] std::int64_t source_rows() const;

  /// Binds each input, whole. They skip what the filters of `query` rule out, which by default is the target's own.
  void bind(const sql::Query& query);
  void bind() { bind(plan().query()); }
  /// Runs `select` and keeps its rows.
  exec::RowSourcePtr keep(const std::string& select);
  /// Rows with the query's columns, in the target's. `part` is as in TargetTable::fit().
  [[nodiscard]] exec::RowSourcePtr fit(exec::RowSourcePtr rows, std::size_t part = 0) const;

  /// Empty changes for the target, whose work the checkpoint records.
  std::unique_ptr<engine::Changes> new_changes(data::MergeRules rules, std::int64_t expected_rows);
  /// From here on the rows that are added to changes say that they are inserts, so that deletes can go with them.
  void mark_inserts() { marks_inserts_ = true; }
  /// Runs `select`, whose columns are the query's, and adds its rows to the changes. If the same text is run several
  /// times over different rows, `step` tells them apart.
  void add_result(const std::string& select, engine::Changes& changes, std::string_view step = "",
                  std::size_t part = 0);
  /// For a plan that copies rows: adds its one batch.
  void add_copy(engine::Changes& changes);

  /// Null if the target has none. Throws Config if one could never run. They must not outlive this.
  [[nodiscard]] std::unique_ptr<TargetAudits> audits();

 private:
  [[nodiscard]] exec::RowSourcePtr as_change(exec::RowSourcePtr rows) const;

  RunContext& run_context_;
  PlanPtr plan_;
  std::vector<PlanPtr> earlier_plans_;
  engine::Checkpoint* checkpoint_;
  std::map<const sources::Input*, sources::Batch> batches_;
  std::int64_t batch_rows_ = 0;
  bool marks_inserts_ = false;
  std::unique_ptr<WaitingRows> waiting_;
};

}  // namespace floeline::pipeline
