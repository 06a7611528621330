#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"

namespace floeline::pipeline {

/// Returns the targets' rows and offsets to what they were after the run `to`, or else before the latest, and pauses
/// the pipeline. It does so with new snapshots, so nothing leaves history and readers of net changes follow. Doing it
/// again changes nothing.
///
/// It refuses if it would undo what someone else wrote after the first run that it undoes, or if the sources can no
/// longer be read from the old offsets.
RunResult rollback(const Environment& environment, const config::Pipeline& pipeline,
                   const std::optional<std::string>& to);

}  // namespace floeline::pipeline
