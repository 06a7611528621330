#pragma once

// Settling a plan's result columns, and the schema that they give its table.

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Binds the inputs and describes the query.
void shape_after_query(RunContext& run_context, TargetPlan& draft);

/// A processor's columns are taken to be the table's own, until a call shows otherwise.
void assume_stored_shape(TargetPlan& draft);

/// The plan for a processor whose call has given these columns.
PlanPtr with_columns(TargetPlan plan, const exec::SchemaPtr& columns);

/// TargetPlan::logic, for a target that has its shape.
std::string logic_of(const TargetPlan& plan);

}  // namespace floeline::pipeline
