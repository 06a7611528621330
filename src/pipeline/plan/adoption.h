#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Sets the state that the plan continues from, and the pipelines that it displaces.
///
/// Where the published state cannot be used and the target cannot heal itself, --adopt decides; without it, this throws
/// Config with the user's choices. Where the state can be used, --adopt is ignored, so that the same command can be run
/// again.
void find_starting_point(const RunContext& run_context, TargetPlan& draft);

}  // namespace floeline::pipeline
