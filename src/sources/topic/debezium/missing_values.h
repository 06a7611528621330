#pragma once

#include "pipeline/publish/publication.h"
#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// To remove every row, if the source table of one of the target's topics was truncated.
std::optional<Intent> truncation_intent(const RunScope& scope, const TargetPlan& plan);

/// Has the intent keep the values that Debezium left out, and stop at or set aside the rows that have none to keep.
void expect_unavailable_values(TargetPlan& plan, Intent& intent);

}  // namespace floeline::pipeline
