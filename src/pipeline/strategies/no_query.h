#pragma once

// Strategies that do not run the query.

#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {

/// For a run that only moves offsets, or only tries again the rows that wait, which are added afterwards.
StrategyPtr without_rows();

/// Removes every row, as the source's own table was truncated.
StrategyPtr by_truncation();

/// For a replay of rows that failed an audit.
StrategyPtr by_replayed_rows();

}  // namespace floeline::pipeline
