#include "pipeline/retry.h"

#include "commit/publisher.h"
#include "pipeline/observer.h"

namespace floeline::pipeline {

RunResult run_to_the_end(const Environment& environment, const std::string& pipeline,
                         const std::function<Attempted(const RunIdentity&)>& attempt, std::string_view id_prefix) {
  const Context& context = environment.context;
  const std::int64_t started_ms = context.clock.now_ms();
  const std::int64_t bytes_before = context.events.data_bytes_read;
  const Traffic traffic_before = context.events.traffic_since();
  RunResult result{.pipeline = pipeline};
  try {
    for (int round = 0;; ++round) {
      result.run_id = commit::new_run_id(context.random).replace(0, id_prefix.size(), id_prefix);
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
