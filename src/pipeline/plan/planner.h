#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// The plan of each of the run's targets. Making them reads metadata, and what is new in files and streams; it writes
/// nothing. Throws Config or Usage for whatever would stop the run before it has read a row.
std::vector<PlanPtr> make_plans(RunContext& run_context);

/// One target's alone, for a command that only looks.
PlanPtr make_plan(RunContext& run_context, const config::Target& config);

}  // namespace floeline::pipeline
