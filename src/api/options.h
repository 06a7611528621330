#pragma once

// The public options as the commands' own, checked as the command line checks its flags. Each throws Usage.

#include "app/options.h"
#include "app/project/run_command.h"
#include "app/queries/query_binder.h"
#include "app/queries/read_commands.h"
#include "app/queries/write_command.h"
#include "floeline/options.h"
#include "lifecycle/alter.h"
#include "pipeline/load.h"

namespace floeline::api {

app::RuntimeOptions runtime_options_of(const SessionOptions& options);
app::ProjectOptions project_of(const Pipelines& pipelines);
pipeline::RunOptions run_options_of(const PlanOptions& options);
app::RunCommand run_command_of(const Pipelines& pipelines, const RunOptions& options);
config::Target target_of(const std::string& table, const TableOptions& options);
config::Pipeline pipeline_of(const std::string& table, const std::string& select, const SyncOptions& options);
app::WriteCommand write_command_of(const std::string& table, const std::string& select, const WriteOptions& options);
pipeline::LoadOptions load_options_of(const std::string& table, const LoadOptions& options);
app::QueryScope scope_of(const QueryOptions& options);
app::ScanOptions scan_options_of(const std::string& table, const ScanOptions& options);
app::MaintainCommand maintain_command_of(const std::string& table, const MaintainOptions& options);
lifecycle::AlterCommand alter_command_of(const std::string& table, const AlterOptions& options);

}  // namespace floeline::api
