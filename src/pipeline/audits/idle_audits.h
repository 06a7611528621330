#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// For a target with nothing to publish: runs the audits that read the clock, such as `freshness`, on the table as it
/// is. Throws Audit if one fails.
void audit_idle_target(RunContext& run_context, const TargetPlan& plan);

}  // namespace floeline::pipeline
