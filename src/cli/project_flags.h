#pragma once

// The flags of the commands that take pipelines.

#include "app/project/project_commands.h"
#include "app/project/run_command.h"
#include "app/project/status_command.h"
#include "cli/flags.h"
#include "ui/server.h"

namespace floeline::cli {

/// Gives the option for the path.
CLI::Option* add_project(Flags& flags, app::ProjectOptions& project);

template <typename Command>
void add_only_project(Flags& flags, Command& command) {
  add_project(flags, command.project)->required();
}

void add_run(Flags& flags, app::RunCommand& run);
void add_plan(Flags& flags, app::PlanCommand& plan);
void add_rollback(Flags& flags, app::RollbackCommand& rollback);
void add_replay(Flags& flags, app::ReplayCommand& replay);
void add_status(Flags& flags, app::StatusCommand& status);
void add_ui(Flags& flags, ui::UiCommand& ui);

}  // namespace floeline::cli
