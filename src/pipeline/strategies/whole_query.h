#pragma once

// Strategies that run the query, or call the processor, on all that the inputs give.

#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {

/// The inputs give only what is new: files, records or `changes.*`.
StrategyPtr by_batch();

/// The inputs give everything, and the merge finds what differs.
StrategyPtr by_recompute();

}  // namespace floeline::pipeline
