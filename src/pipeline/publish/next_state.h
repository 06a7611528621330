#pragma once

#include "pipeline/plan/target_plan.h"
#include "pipeline/publish/intent.h"

namespace floeline::pipeline {

/// Fills in all of a strategy's intent but its rows: above all the offsets, which are published with them.
void set_next_state(const RunContext& run_context, const TargetPlan& plan, Intent& intent);

}  // namespace floeline::pipeline
