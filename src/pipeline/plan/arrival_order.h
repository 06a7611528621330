#pragma once

// Carrying the order in which rows arrived through a query, so that of two with one identifier the later can win.

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// The one stream among the target's batches or, with none, its one batch. Null if there are several.
const sources::Input* sole_arriving_input(const TargetPlan& plan);

/// A SELECT of the query's columns and then these, which the relations are bound with and whose names start with
/// sql::kOwnColumnPrefix. Nothing if a result row cannot be traced to a single row of each relation.
std::optional<std::string> passing_on(sql::Session& session, const TargetPlan& plan,
                                      const std::vector<std::pair<sql::RelationName, std::string>>& columns);

/// For a plan whose target has its shape, and whose inputs are bound, as they are again afterwards.
std::optional<LatestWins> plan_latest_wins(RunContext& run_context, const TargetPlan& plan);

}  // namespace floeline::pipeline
