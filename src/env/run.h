#pragma once

#include "pipeline/run.h"

namespace floeline::env {

/// As pipeline::run(), for a pipeline that was moved to the environment. A target that is not there starts from
/// production's, and one that cannot go on is built again.
pipeline::RunResult run(const pipeline::Environment& environment, const config::Pipeline& pipeline,
                        const pipeline::RunOptions& options);

}  // namespace floeline::env
