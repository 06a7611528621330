#pragma once

#include "observability/status.h"

namespace floeline::app {

struct StatusCommand {
  /// A pipeline file, or a folder of them.
  std::optional<std::string> path;
  std::optional<std::int64_t> max_lag_ms;
  std::size_t runs = 5;
};

/// With no path: `pipelines` if there is such a folder here, or else this one.
std::string project_path(const std::optional<std::string>& path);

/// Reports each pipeline. Gives an Audit error if one is further behind than the command allows, or else the first
/// error that kept something from being read or measured.
std::optional<Error> report_status(const pipeline::Environment& environment, const StatusCommand& command,
                                   const std::function<void(const observability::PipelineStatus&)>& report);

}  // namespace floeline::app
