#pragma once

#include "pipeline/audits/target_audits.h"
#include "pipeline/publish/publication.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {

/// Carries out one target's plan. The calls come in the order in which they are declared.
class TargetRun {
 public:
  /// Throws Config if an audit could never run. It writes nothing.
  TargetRun(RunContext& run_context, PlanPtr plan);

  [[nodiscard]] const TargetPlan& plan() const { return transformer_.plan(); }
  [[nodiscard]] bool has_work() const { return plan().strategy != nullptr; }
  /// Where finished work is recorded for a rerun. Null if none is.
  [[nodiscard]] engine::Checkpoint* checkpoint() const { return checkpoint_.get(); }
  /// What decides the target's rows, apart from its logic and the versions of its sources.
  [[nodiscard]] const std::string& fingerprint();

  /// Has each source read its batch.
  void read();
  /// Has the strategy work out the target's changes, and adds the state that goes with them.
  Intent process();
  /// Sets the changes against the stored rows, as the write mode says, and quarantines those that fail their audits.
  void merge(Intent intent);
  /// Adds the tables that it has to publish. If it has none, it runs the audits that time alone can fail.
  void add_participants(std::vector<commit::Participant>& participants);
  /// False if the run must be planned again.
  bool before_publishing();
  /// After the publisher is done with `participants`.
  TargetResult finish(std::span<const commit::Participant> participants);

 private:
  void recompute_instead(const std::string& reason);

  RunContext& run_context_;
  std::unique_ptr<engine::Checkpoint> checkpoint_;
  Transformer transformer_;
  std::string fingerprint_;
  std::unique_ptr<TargetAudits> audits_;
  std::optional<Publication> publication_;
  /// Null unless the run has new state for its deltas.
  std::shared_ptr<deltas::StateTable> state_table_;
  /// Bad records that came before any row to create the target from.
  std::unique_ptr<SideTable> early_quarantine_;
};

}  // namespace floeline::pipeline
