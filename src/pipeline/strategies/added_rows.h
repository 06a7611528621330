#pragma once

// Strategies for a target that only gains rows: those of the query's new result that were not in its old one. They
// throw Input if a row has changed or gone instead.

#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {

/// Runs the query on the rows that were inserted into `changed`, each of which must give its results by itself. It is
/// null if no input has changed.
StrategyPtr by_inserted_rows(const sources::VersionedInput* changed);

/// Runs the query on the sources as they are and as they were, and subtracts.
StrategyPtr by_subtraction();

}  // namespace floeline::pipeline
