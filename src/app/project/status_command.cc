#include "app/project/status_command.h"

#include <filesystem>
#include <ranges>

#include "base/text.h"
#include "observability/times.h"

namespace floeline::app {

ProjectOptions with_usual_path(ProjectOptions options) {
  if (std::error_code ignored; options.path.empty()) {
    options.path = std::filesystem::is_directory("pipelines", ignored) ? "pipelines" : ".";
  }
  return options;
}

std::optional<Error> report_status(const pipeline::Environment& environment, const StatusCommand& command,
                                   const std::function<void(const observability::PipelineStatus&)>& report) {
  std::vector<Error> faults;
  const std::vector<config::Pipeline> pipelines =
      pipelines_to_watch(environment, with_usual_path(command.project), faults);
  std::optional<Error> failure = faults.empty() ? std::nullopt : std::optional(faults.front());
  std::vector<std::string> late;
  for (const config::Pipeline& pipeline : pipelines) {
    const observability::PipelineStatus status = observability::measure_status(environment, pipeline, command.runs);
    report(status);
    failure = failure.or_else([&] { return status.first_error(); });
    for (const observability::Lag* lag : status.lags()) {
      if (const std::int64_t age_ms = lag->age_ms(status.measured_ms); age_ms > command.max_lag_ms.value_or(age_ms)) {
        late.push_back(
            fmt::format("{} ({}) by {}", status.name, printable(lag->name), observability::format_duration(age_ms)));
      }
    }
  }
  // Only one error is returned.
  for (const Error& fault : std::views::drop(faults, late.empty() ? 1 : 0)) {
    environment.context.events.warn("{}", fault.message());
  }
  if (late.empty()) {
    return failure;
  }
  return Error(ErrorKind::Audit, "Further behind than --max-lag allows: {}", join(late))
      .with_hint("If its last run failed, mend that. Otherwise see that it is being run.");
}

}  // namespace floeline::app
