#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"

namespace floeline::pipeline {

/// Publishes the snapshots that a run with `stage` audited, on top of whatever has happened to main since. The query is
/// not run again. With none waiting, there is nothing to do.
RunResult publish_staged(const Environment& environment, const config::Pipeline& pipeline);

}  // namespace floeline::pipeline
