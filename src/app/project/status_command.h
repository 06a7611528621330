#pragma once

#include "app/project/project.h"
#include "observability/status.h"

namespace floeline::app {

struct StatusCommand {
  ProjectOptions project;
  std::optional<std::int64_t> max_lag_ms;
  std::size_t runs = 5;
};

/// With no path: `pipelines` if there is such a folder here, or else this one.
ProjectOptions with_usual_path(ProjectOptions options);

/// Reports each pipeline. Gives an Audit error if one is further behind than the command allows, or else the first
/// error that kept something from being read or measured.
std::optional<Error> report_status(const pipeline::Environment& environment, const StatusCommand& command,
                                   const std::function<void(const observability::PipelineStatus&)>& report);

}  // namespace floeline::app
