#pragma once

#include <variant>

#include "app/maintain_command.h"
#include "app/project/project_commands.h"
#include "app/project/run_command.h"
#include "app/project/status_command.h"
#include "app/queries/history_command.h"
#include "app/queries/read_commands.h"
#include "app/relocate_command.h"
#include "app/runtime.h"
#include "data/write/row_output.h"
#include "lifecycle/alter.h"
#include "lifecycle/drop.h"
#include "lifecycle/erasure/erase.h"
#include "pipeline/load.h"
#include "ui/server.h"

namespace floeline::cli {

/// Help, the version, a script or the schema: it is printed, and nothing is run.
struct PrintText {
  std::string text;
};
struct InitCommand {
  std::string folder = ".";
};
using Command =
    std::variant<PrintText, InitCommand, pipeline::LoadOptions, app::RunCommand, app::PublishCommand,
                 app::RollbackCommand, app::PlanCommand, app::VerifyCommand, app::TestCommand, app::ScanOptions,
                 app::ChangesOptions, app::SqlOptions, app::MaintainCommand, app::DoctorCommand, app::StatusCommand,
                 ui::UiCommand, app::RelocateCommand, app::ReplayCommand, app::HistoryOptions, lifecycle::AlterCommand,
                 lifecycle::DropCommand, lifecycle::EraseCommand, app::DiffCommand>;

struct Arguments {
  Command command;
  app::RuntimeOptions runtime;
  bool json = false;
  bool logs_as_json = false;
  bool logs_metrics = false;
  /// For commands that give rows.
  data::RowFormat format = data::RowFormat::Table;
  std::optional<std::string> output_file;
};

/// Throws Usage.
Arguments parse_arguments(std::span<const char* const> words);

}  // namespace floeline::cli
