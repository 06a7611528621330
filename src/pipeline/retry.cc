#include "pipeline/retry.h"

#include "cluster/cluster.h"
#include "commit/publisher.h"
#include "pipeline/observer.h"

namespace floeline::pipeline {

Attempted unless_work_is_lost(const Environment& environment, const std::function<Attempted()>& attempt) {
  try {
    return attempt();
  } catch (const Error& error) {
    if (!environment.cluster || error.kind() == ErrorKind::Transient || error.kind() == ErrorKind::Interrupted) {
      throw;
    }
    const bool is_lost = environment.cluster->is_loss_of_work(error);
    // Its cause may be mended where no fingerprint sees it, as in a library that a processor calls.
    environment.cluster->clear();
    if (!is_lost) {
      throw;
    }
    environment.context.events.info("Starting afresh, as rows between two stages were lost: {}", error.message());
    return std::nullopt;
  }
}

RunResult run_to_the_end(const Environment& environment, const std::string& pipeline,
                         const std::function<Attempted(const RunIdentity&)>& attempt) {
  const Context& context = environment.context;
  const std::int64_t started_ms = context.clock.now_ms();
  const std::int64_t bytes_before = context.events.data_bytes_read;
  const Traffic traffic_before = context.events.traffic_since();
  RunResult result{.pipeline = pipeline};
  try {
    for (int round = 0;; ++round) {
      result.run_id = commit::new_run_id(context.random);
      const RunIdentity run{.pipeline = pipeline, .id = result.run_id, .time_ms = context.clock.now_ms()};
      if (environment.observer != nullptr) {
        environment.observer->attempt_began(run);
      }
      if (auto targets = attempt(run)) {
        result.targets = std::move(*targets);
        break;
      }
      commit::back_off(context, round, "other writers kept changing the table first");
    }
  } catch (...) {
    result.error = current_error();
  }
  result.data_bytes_read = context.events.data_bytes_read - bytes_before;
  result.traffic = context.events.traffic_since(traffic_before);
  result.duration_ms = context.clock.now_ms() - started_ms;
  return result;
}

}  // namespace floeline::pipeline
