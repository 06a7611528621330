#pragma once

// The commands' results and errors as the public types.

#include "app/project/project_commands.h"
#include "floeline/results.h"
#include "observability/status.h"

namespace floeline::api {

Result public_form(const pipeline::RunResult& result);
Plan public_form(const app::PlanReport& report);
Comparison public_form(const app::VerifyReport& report);
Comparison public_form(const app::DiffReport& report);
TestResult public_form(const app::TestReport& report);
Status public_form(const observability::PipelineStatus& status);
/// From a result's JSON, which has its table and outcome.
Report report_of(std::string json);

[[noreturn]] void throw_failure(const Error& error, std::optional<Result> result = std::nullopt);

}  // namespace floeline::api
