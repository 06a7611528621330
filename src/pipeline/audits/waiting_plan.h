#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Sets the `waiting` of a plan that is otherwise complete. If a referenced table has changed, that gives it work.
void plan_waiting_rows(RunContext& run_context, TargetPlan& draft);

bool can_make_rows_wait(RunContext& run_context, const TargetPlan& plan);

}  // namespace floeline::pipeline
