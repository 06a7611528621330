#pragma once

// The strategies of a `sync` target whose query is a tree of operators; see deltas/.

#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {

/// The cheapest incremental strategy for the sources' changes: by deltas or by scope.
OrObstacle<StrategyPtr> by_deltas_or_scope(RunContext& run_context, const TargetPlan& plan);

/// A recompute that also works out the operators' state, if they have any.
StrategyPtr by_rebuild();

}  // namespace floeline::pipeline
