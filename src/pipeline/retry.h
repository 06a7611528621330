#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"

namespace floeline::pipeline {

/// What one attempt at a run gives: nothing if the run must be planned again.
using Attempted = std::optional<std::vector<TargetResult>>;

/// Calls `attempt` for a fresh run until it gives its results. A failure ends up in the result.
RunResult run_to_the_end(const Environment& environment, const std::string& pipeline,
                         const std::function<Attempted(const RunIdentity&)>& attempt);

}  // namespace floeline::pipeline
