#pragma once

#include <variant>

#include "app/history_command.h"
#include "app/maintain_command.h"
#include "app/read_commands.h"
#include "app/relocate_command.h"
#include "app/run_command.h"
#include "app/runtime.h"
#include "app/status_command.h"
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
struct PublishCommand {
  std::string path;
};
struct RollbackCommand {
  std::string path;
  std::optional<std::string> run_id;
};
struct ReplayCommand {
  std::string path;
  std::optional<std::string> where;
};

struct PlanCommand {
  std::string path;
  pipeline::RunOptions options;
};
struct VerifyCommand {
  std::string path;
};
struct TestCommand {
  std::string path;
};

using Command =
    std::variant<PrintText, InitCommand, pipeline::LoadOptions, app::RunCommand, PublishCommand, RollbackCommand,
                 PlanCommand, VerifyCommand, TestCommand, app::ScanOptions, app::ChangesOptions, app::SqlOptions,
                 app::MaintainCommand, app::DoctorCommand, app::StatusCommand, ui::UiCommand, app::RelocateCommand,
                 ReplayCommand, app::HistoryOptions, lifecycle::AlterCommand, lifecycle::DropCommand,
                 lifecycle::EraseCommand>;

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
