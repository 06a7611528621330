#pragma once

#include "app/maintain_command.h"
#include "app/project/rounds.h"
#include "pipeline/run.h"

namespace floeline::app {

struct RunCommand {
  ProjectOptions project;
  pipeline::RunOptions options;
  /// The sinks to send everything again.
  std::vector<std::string> resync;
  /// Keeps going, this long after each round.
  bool follows = false;
  std::int64_t interval_ms = 1000;
};

/// Runs each of the command's pipelines and reports it. One that fails holds back only those that read from it. When
/// following, quiet rounds are not reported, and only a failure that will not pass ends it. Gives the failure that
/// matters most, if any. That of a target's maintenance is only reported, and so is a sink's when following.
std::optional<ErrorKind> run(Workspace& workspace, const RunCommand& command, const RunReporter& report,
                             const MaintenanceReporter& report_maintenance);

/// The same for a project that is open.
std::optional<ErrorKind> run_project(const pipeline::Environment& environment, const RunCommand& command,
                                     const Project& project, const RunReporter& report,
                                     const MaintenanceReporter& report_maintenance);

/// The maintenance that is due on a table after a load or a write.
void keep_up_after(const pipeline::Environment& environment, const config::Target& target,
                   const pipeline::RunResult& result, const MaintenanceReporter& report);

}  // namespace floeline::app
