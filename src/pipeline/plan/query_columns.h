#pragma once

// What a query's result schema does not show: the columns that it lacks only because of what its sources happen to
// hold, and those that have a type only for want of one.

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Tells the target, before it is shaped. The sources are bound, and are so again afterwards. It leaves the files of an
/// upsert in several parts only if they are to be queried one by one.
void examine_result(RunScope& scope, TargetPlan& plan, const arrow::Schema& result);

/// Reads the files once, part by part.
void keep_rows(engine::Engine& engine, FileUse& use);

}  // namespace floeline::pipeline
