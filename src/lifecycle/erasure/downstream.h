#pragma once

#include "lifecycle/erasure/target_erasure.h"
#include "lifecycle/erasure/tracing.h"

namespace floeline::lifecycle {

/// Adds to `criteria` what is to go from the plan's target, now that `source`, which it reads as `input`, is erased
/// from. False if the target or its quarantine table may hold more than that finds.
bool trace_downstream(pipeline::RunContext& preview, sql::Session& session, const pipeline::TargetPlan& plan,
                      const sources::VersionedInput& input, TargetErasure& source, Criteria& criteria);

}  // namespace floeline::lifecycle
