#pragma once

// What a query's result schema does not show: the columns that it lacks only because of what its sources happen to
// hold, and those that have a type only for want of one.

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// For TargetTable::expect_lacking(). It gives several parts only for a batch whose parts are to be queried one by one.
/// The inputs are bound, and are so again afterwards.
LackedColumns lacked_columns(RunContext& run_context, const TargetPlan& plan, const arrow::Schema& result);

/// For TargetTable::expect_untyped(). DuckDB gives a bare NULL, and the items of `[]`, the type int.
std::vector<iceberg::Field> untyped_columns(RunContext& run_context, const TargetPlan& plan,
                                            const arrow::Schema& result);

}  // namespace floeline::pipeline
