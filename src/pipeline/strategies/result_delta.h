#pragma once

#include "deltas/refresh.h"
#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {

/// The intent that takes a target from its query's old result to the new one, or why it must be recomputed instead.
std::expected<Intent, std::string> apply_result_delta(Transformer& transformer, const deltas::ResultDelta& delta);

}  // namespace floeline::pipeline
