#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

constexpr const char* kFileColumn = "_file";

/// Finds and opens what the plan reads from each `files:` source. Gives the columns that are strings only for want of
/// a value, or nothing if the target must wait for files with rows.
std::optional<std::vector<std::string>> open_file_sources(const RunScope& scope, TargetPlan& plan,
                                                          std::span<const std::string> identifier);

}  // namespace floeline::pipeline
