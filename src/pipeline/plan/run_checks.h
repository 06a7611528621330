#pragma once

// What is wrong with a run as a whole, and not with any one target's plan.

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Throws Config if two targets, or a target and another's side table, are one table.
void check_targets_are_distinct(const RunContext& run_context);

/// Throws if the pipeline is paused, or a flag does not apply to its targets.
void check_options_apply(const RunContext& run_context, std::span<const TargetPlan* const> plans);

}  // namespace floeline::pipeline
