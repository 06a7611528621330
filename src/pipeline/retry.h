#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"

namespace floeline::pipeline {

/// What one attempt at a run gives: nothing if the run must be planned again.
using Attempted = std::optional<std::vector<TargetResult>>;

/// What `attempt` gives, or nothing if rows that its tasks left for each other were lost, so that it must start afresh.
/// They are kept only after a failure that may pass.
Attempted unless_work_is_lost(const Environment& environment, const std::function<Attempted()>& attempt);

/// Calls `attempt` for a fresh run until it gives its results. A failure ends up in the result.
RunResult run_to_the_end(const Environment& environment, const std::string& pipeline,
                         const std::function<Attempted(const RunIdentity&)>& attempt);

}  // namespace floeline::pipeline
