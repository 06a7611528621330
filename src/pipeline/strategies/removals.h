#pragma once

#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// Adds the deletes that the plan's `removals` call for, after the query's own rows.
/// `file_part` is as in TargetTable::fit().
void add_removals(RunScope& scope, const TargetPlan& plan, engine::Changes& changes, std::size_t file_part = 0);

/// The same for a processor, which gave `produced`. It is called again: on the rows of `changes.*` as they were before
/// their updates, or on each key's last record.
void add_processor_removals(RunScope& scope, const TargetPlan& plan, const exec::RowSourcePtr& produced,
                            engine::Changes& changes);

}  // namespace floeline::pipeline
