#pragma once

#include "pipeline/run.h"

namespace floeline::pipeline {

/// Recomputes the days of `options.backfill` in each `sync` target that is partitioned by time, with a run for each
/// partition. The table records how far it has got, so the same command carries on from there. The pipeline's other
/// targets then run as usual.
RunResult backfill(const Environment& environment, const config::Pipeline& pipeline, const RunOptions& options);

}  // namespace floeline::pipeline
