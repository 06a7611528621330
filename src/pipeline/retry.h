#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"

namespace floeline::pipeline {

/// What one attempt at a run gives: nothing if the run must be planned again.
using Attempted = std::optional<std::vector<TargetResult>>;

/// Calls `attempt` for a fresh run until it gives its results. A failure ends up in the result. Each run's id starts
/// with `id_prefix`.
RunResult run_to_the_end(const Environment& environment, const std::string& pipeline,
                         const std::function<Attempted(const RunIdentity&)>& attempt, std::string_view id_prefix = {});

}  // namespace floeline::pipeline
