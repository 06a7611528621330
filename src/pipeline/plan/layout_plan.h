#pragma once

#include "pipeline/plan/target_plan.h"
#include "pipeline/run_context.h"

namespace floeline::pipeline {

/// What a run changes of an existing table's layout, one phrase each. Throws Config if a term cannot be used.
std::vector<std::string> planned_layout(const RunContext& run_context, const TargetPlan& plan);

/// Commits that, unless it names a column that the run has yet to add. True if the table changed. `table` is the
/// target's, as it now stands.
bool apply_layout(const RunContext& run_context, const TargetPlan& plan, iceberg::Table& table);

}  // namespace floeline::pipeline
