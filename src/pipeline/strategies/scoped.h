#pragma once

#include <expected>

#include "pipeline/publish/publication.h"
#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// The incremental run. For each changed source it collects the scope values K of the changed rows, before and after;
/// runs the query with that source cut down to K; and keeps the result rows within K. The target's rows within K that
/// were not produced are then the ones to delete. --where adds one more such pass.
///
/// Gives the reason instead if the target should be recomputed after all.
std::expected<Intent, std::string> run_scoped(RunScope& scope, const TargetPlan& plan);

}  // namespace floeline::pipeline
