#pragma once

#include <deque>

#include "pipeline/retry.h"
#include "pipeline/publish/publication.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// One try at a run, from its plans to its publication. Making it plans every target and writes nothing, so that a
/// mistake in the last is found before any work is done for the first.
class RunAttempt {
 public:
  /// With `resumed`, the sources and the time are that intent's, and its finished work is reused.
  RunAttempt(const Environment& environment, const config::Pipeline& pipeline, const RunIdentity& run,
             const RunOptions& options, const std::optional<RunIntent>& resumed = std::nullopt);

  /// What an earlier run left unfinished, if the sources still descend from where it meant to end.
  std::optional<RunIntent> find_unfinished();
  /// Whether the sources here are past that intent's, or the clock is for a target that follows it.
  [[nodiscard]] bool is_past(const RunIntent& intent) const;

  /// Whether some target can reuse work, and none would be taken back to an earlier offset.
  [[nodiscard]] bool can_resume() const { return can_resume_; }

  Attempted finish();

 private:
  struct TargetRun {
    TargetRun(RunScope& scope, const config::Target& config) : plan(scope, config, TargetPlan::Depth::StartingPoint) {}
    void complete(RunScope& scope);

    TargetPlan plan;
    std::unique_ptr<TargetAudits> audits;
    std::optional<Publication> publication;
    /// Bad records that came before any row to create the target from.
    std::unique_ptr<SideTable> early_quarantine;
  };

  [[nodiscard]] commit::Offsets offsets() const;
  void check_targets_are_distinct() const;
  void check_options_apply() const;
  void check_readers() const;
  void begin_journals(const std::optional<RunIntent>& resumed);
  void prepare(TargetRun& target);
  Attempted publish();
  bool before_publishing();
  void tell_groups() const;

  Environment environment_;
  RunScope scope_;
  std::deque<TargetRun> targets_;
  bool can_resume_ = false;
};

}  // namespace floeline::pipeline
