#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Sets the plan's strategy, with its reason, and the scope of each source that needs one.
void choose_strategy(RunScope& scope, TargetPlan& plan);

/// Why changes to the source mean a recompute, and what would change that. Otherwise it sets `use.scope` and gives
/// none.
struct Obstacle {
  std::string reason;
  std::string remedy;
};
std::optional<Obstacle> find_scope(RunScope& scope, const TargetPlan& plan, TableUse& use);

/// The place in the target of a scope column.
int target_column_of(const TargetPlan& plan, const sql::ScopeColumn& column);

/// Whether the target keeps rows that the query alone does not explain, so that a scope must lie within its identifier.
bool needs_scope_within_identifier(const TargetPlan& plan);

}  // namespace floeline::pipeline
