#pragma once

#include <deque>

#include "pipeline/retry.h"
#include "pipeline/target_run.h"

namespace floeline::pipeline {

/// One try at a run, from its plans to its publication.
class RunAttempt {
 public:
  /// Plans every target and writes nothing, so that a mistake in the last is found before any work is done for the
  /// first. With `resumed`, the sources and the time are those of that earlier run.
  RunAttempt(const Environment& environment, const config::Pipeline& pipeline, const RunIdentity& run,
             const RunOptions& options, const std::optional<engine::RunInputs>& resumed = std::nullopt);

  /// What an earlier run left unfinished, if the sources still descend from the versions that it read.
  std::optional<engine::RunInputs> find_unfinished();
  /// Whether the sources here are past those inputs, or the clock is for a target that follows it.
  [[nodiscard]] bool is_past(const engine::RunInputs& earlier);
  /// If not, nothing in its plans depends on the time, and they can resume an earlier run as they are.
  [[nodiscard]] bool runs_sql() const;

  /// Starts the targets' checkpoints. True if some target reuses the work of `resumed`, and none would be taken back
  /// to an earlier offset.
  bool begin(const std::optional<engine::RunInputs>& resumed);
  /// Reads, processes, writes, audits and publishes.
  Attempted execute();

 private:
  [[nodiscard]] std::string versions();
  Attempted run_targets();
  bool changes_layout();
  bool publish(std::span<commit::Participant> participants, std::vector<Error> failures);

  Environment environment_;
  RunContext run_context_;
  std::deque<TargetRun> targets_;
};

}  // namespace floeline::pipeline
