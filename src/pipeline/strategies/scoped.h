#pragma once

// The incremental strategy. For each changed source it collects the affected keys: the values that its changed rows
// have in the scope columns, before and after. It runs the query with that source narrowed to those keys, and keeps the
// result rows that have them. The stored rows that have them and were not produced are then the ones to delete.
// --where adds one more such pass.

#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {

/// What can be proved of the query, or what the processor declares. The inputs are bound.
OrObstacle<sql::Scope> prove_scope(RunContext& run_context, const TargetPlan& plan,
                                   const sources::VersionedInput& input);

/// The same, less the columns that the table cannot be searched by.
OrObstacle<sql::Scope> find_stored_scope(RunContext& run_context, const TargetPlan& plan,
                                         const sources::VersionedInput& input);

/// It applies if every changed input has a scope.
OrObstacle<StrategyPtr> by_scope(RunContext& run_context, const TargetPlan& plan);

/// Only the pass of --where, whatever has changed in the sources.
StrategyPtr by_predicate_alone();

}  // namespace floeline::pipeline
