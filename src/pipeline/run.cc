#include "pipeline/run.h"

#include "base/text.h"
#include "pipeline/backfill.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/replay/replayed_batch.h"
#include "pipeline/run_attempt.h"

namespace floeline::pipeline {
namespace {

/// Finishes what an earlier run left, if that is possible, and then goes on to what has arrived since.
class Runner {
 public:
  Runner(const Environment& environment, const config::Pipeline& pipeline, RunOptions options)
      : environment_(environment), pipeline_(pipeline), options_(std::move(options)) {}

  Attempted attempt(const RunIdentity& run) {
    RunAttempt fresh(environment_, pipeline_, run, options_);
    const std::optional<engine::RunInputs> unfinished = may_resume_ ? fresh.find_unfinished() : std::nullopt;
    const bool sources_have_moved = unfinished && fresh.is_past(*unfinished);
    // With --stage only one run can wait on the branch, so the old one cannot be finished first.
    const bool starts_afresh = !unfinished || (sources_have_moved && options_.stage);
    if (starts_afresh || !fresh.runs_sql()) {
      fresh.begin(starts_afresh ? std::nullopt : unfinished);
      return fresh.execute().transform([&](auto results) { return sum_of(resumed_, std::move(results)); });
    }
    Attempted results = resume(run, *unfinished, sources_have_moved);
    if (results && sources_have_moved) {
      resumed_ = *std::exchange(results, std::nullopt);
      options_ = {.at_ms = options_.at_ms, .waived = options_.waived, .is_erasure = options_.is_erasure};
      may_resume_ = false;
    }
    return results;
  }

  /// What a resumed run has published so far.
  [[nodiscard]] const std::vector<TargetResult>& resumed() const { return resumed_; }

 private:
  Attempted resume(const RunIdentity& run, const engine::RunInputs& inputs, bool sources_have_moved) {
    try {
      if (RunAttempt attempt(environment_, pipeline_, run, options_, inputs); attempt.begin(inputs)) {
        return attempt.execute();
      }
    } catch (const Error& error) {
      // Reuse is only an optimisation, so it must never be why running again does not help.
      const bool work_is_damaged = error.kind() == ErrorKind::NotFound || error.kind() == ErrorKind::Corrupt;
      if (error.kind() == ErrorKind::Interrupted || !(sources_have_moved || work_is_damaged)) {
        throw;
      }
      environment_.context.events.info("Starting afresh, as the work of an earlier run could not be finished: {}",
                                       split(error.message(), '\n').front());
    }
    may_resume_ = false;
    return std::nullopt;
  }

  const Environment& environment_;
  const config::Pipeline& pipeline_;
  RunOptions options_;
  bool may_resume_ = true;
  std::vector<TargetResult> resumed_;
};

RunResult run_once(const Environment& environment, const config::Pipeline& pipeline, const RunOptions& options) {
  Runner runner(environment, pipeline, options);
  RunResult result = run_to_the_end(
      environment, pipeline.name, [&](const RunIdentity& run) { return runner.attempt(run); },
      options.replay ? options.replay->id : "");
  if (result.error) {
    result.targets = runner.resumed();
  }
  return result;
}

/// Publishes batch after batch, until the streams are read as far as they went at the start.
RunResult drain_streams(Environment environment, const config::Pipeline& pipeline, const RunOptions& options) {
  const Context& context = environment.context;
  std::optional<sql::Session> session;
  std::optional<sources::Streams> streams;
  environment.session = environment.session != nullptr ? environment.session : &session.emplace(context);
  environment.streams = environment.streams != nullptr ? environment.streams : &streams.emplace();
  const Traffic traffic_before = context.events.traffic_since();
  RunResult result = run_once(environment, pipeline, options);
  while (!result.error && !options.stage && environment.streams->is_behind(pipeline.name)) {
    RunResult next = run_once(environment, pipeline, {.at_ms = options.at_ms, .waived = options.waived});
    next.targets = next.targets.empty() ? result.targets : sum_of(result.targets, std::move(next.targets));
    next.data_bytes_read += result.data_bytes_read;
    next.duration_ms += result.duration_ms;
    next.traffic = context.events.traffic_since(traffic_before);
    result = std::move(next);
  }
  return result;
}

}  // namespace

RunResult run(const Environment& environment, const config::Pipeline& pipeline, const RunOptions& options) {
  if (options.backfill) {
    return backfill(environment, pipeline, options);
  }
  const bool follows = environment.streams != nullptr && environment.streams->follows();
  return reads_streams(pipeline) && !follows && !options.replay ? drain_streams(environment, pipeline, options)
                                                                : run_once(environment, pipeline, options);
}

}  // namespace floeline::pipeline
