#include "pipeline/run_attempt.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "pipeline/definition/dependencies.h"
#include "pipeline/plan/explain.h"
#include "pipeline/plan/layout_plan.h"
#include "pipeline/plan/planner.h"

namespace floeline::pipeline {

RunAttempt::RunAttempt(const Environment& environment, const config::Pipeline& pipeline, const RunIdentity& run,
                       const RunOptions& options, const std::optional<engine::RunInputs>& resumed)
    : environment_(for_one_run(environment, pipeline.spark)),
      run_context_(environment_, pipeline, {run.pipeline, run.id, resumed ? resumed->time_ms : run.time_ms}, options) {
  if (resumed) {
    run_context_.reading().as_of = commit::offsets_from_json(parse_json(resumed->offsets));
  }
  for (PlanPtr& plan : make_plans(run_context_)) {
    targets_.emplace_back(run_context_, std::move(plan));
  }
}

Attempted RunAttempt::run_targets() {
  if (changes_layout()) {
    return std::nullopt;
  }
  std::vector<commit::Participant> participants;
  // Every target is tried, so that one run tells of all that are to be mended.
  std::vector<Error> failures;
  for (TargetRun& target : targets_) {
    const std::size_t earlier = participants.size();
    const bool is_ready = note_failure(failures, [&] {
      if (target.has_work()) {
        target.read();
        target.merge(target.process());
      }
      target.add_participants(participants);
    });
    participants.resize(is_ready ? participants.size() : earlier);
  }
  // It writes each participant's files, stages them, audits them, and only then moves main.
  if (!publish(participants, std::move(failures))) {
    return std::nullopt;
  }
  environment_.engine->clear();
  std::vector<TargetResult> results;
  for (TargetRun& target : targets_) {
    results.push_back(target.finish(participants));
  }
  return results;
}

/// It comes before the rows, so that they are written in it. The run must then be planned again.
bool RunAttempt::changes_layout() {
  bool has_changed = false;
  for (const TargetRun& target : targets_) {
    if (iceberg::Table table = target.plan().target.table();
        !target.plan().layout_changes.empty() && !run_context_.options.stage) {
      has_changed |= apply_layout(run_context_, target.plan(), table);
    }
  }
  return has_changed;
}

bool RunAttempt::publish(std::span<commit::Participant> participants, std::vector<Error> failures) {
  std::vector<const TargetTable*> tables;
  for (const TargetRun& target : targets_) {
    if (target.has_work()) {
      tables.push_back(&target.plan().target);
    }
  }
  if (failures.empty()) {
    check_readers_bind(environment_, run_context_.pipeline, tables, run_context_.options);
  }
  const commit::Run run{
      .pipeline = run_context_.run.pipeline,
      .id = run_context_.run.id,
      .stops_on_branch = run_context_.options.stage,
      .before_publishing = [this] { return std::ranges::all_of(targets_, &TargetRun::before_publishing); },
      .failures = std::move(failures)};
  return commit::publish(environment_.context, run, participants);
}

Attempted RunAttempt::execute() {
  try {
    return run_targets();
  } catch (const Error& error) {
    if (!environment_.engine->abandon(error)) {
      throw;
    }
    run_context_.events().info("Starting afresh, as rows between two stages were lost: {}", error.message());
    return std::nullopt;
  }
}

std::string RunAttempt::versions() { return dump_json(commit::offsets_to_json(run_context_.reading().versions)); }

bool RunAttempt::runs_sql() const {
  return std::ranges::any_of(targets_, [](const TargetRun& target) {
    return !target.plan().copies_rows || !target.plan().config().audits.empty();
  });
}

bool RunAttempt::is_past(const engine::RunInputs& earlier) {
  const auto follows_clock = [](const TargetRun& target) { return target.plan().time.call.has_value(); };
  return versions() != earlier.offsets || (!run_context_.options.at_ms && earlier.time_ms != run_context_.run.time_ms &&
                                           std::ranges::any_of(targets_, follows_clock));
}

std::optional<engine::RunInputs> RunAttempt::find_unfinished() {
  const auto is_behind_main = [&](const auto& entry) {
    return run_context_.reading().versions.contains(entry.first) &&
           find_source(run_context_.pipeline, entry.first)->descends_from(run_context_.reading(), entry.second);
  };
  for (TargetRun& target : targets_) {
    std::optional<engine::RunInputs> earlier = target.checkpoint() ? target.checkpoint()->unfinished() : std::nullopt;
    if (earlier && (earlier->plan == target.fingerprint() || is_past(*earlier)) &&
        std::ranges::all_of(commit::offsets_from_json(parse_json(earlier->offsets)), is_behind_main)) {
      return earlier;
    }
  }
  return std::nullopt;
}

bool RunAttempt::begin(const std::optional<engine::RunInputs>& resumed) {
  bool reuses_work = false;
  bool goes_back = false;
  for (TargetRun& target : targets_) {
    const bool resumes =
        target.checkpoint() != nullptr &&
        target.checkpoint()->begin({.time_ms = resumed ? resumed->time_ms : run_context_.run.time_ms,
                                    .threads = resumed ? resumed->threads : run_context_.engine().parallelism(),
                                    .offsets = versions(),
                                    .plan = target.fingerprint()},
                                   resumed.has_value());
    reuses_work |= resumes;
    goes_back |= !resumes && std::ranges::any_of(target.plan().versioned_inputs(), &sources::VersionedInput::goes_back);
  }
  return reuses_work && !goes_back;
}

}  // namespace floeline::pipeline
