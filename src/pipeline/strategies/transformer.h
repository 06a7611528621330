#pragma once

#include "pipeline/publish/publication.h"
#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// The Transform stage: runs the target's query as the plan says. If a scoped run proves unworkable, it recomputes, and
/// the plan then says so.
Intent transform(RunScope& scope, TargetPlan& plan);

/// Runs `select`, whose columns are the query's, and adds its rows to the change set. If the same text is run
/// several times over different rows, `part` tells them apart. `file_part` is as in TargetTable::fit().
void add_result(RunScope& scope, const TargetPlan& plan, const std::string& select, engine::Changes& changes,
                std::string_view part = "", std::size_t file_part = 0);

/// Runs `select` and keeps its rows.
exec::RowSourcePtr run_and_keep(RunScope& scope, const std::string& select);

/// Empty changes for the plan's target, whose work its journal records.
std::unique_ptr<engine::Changes> new_changes(const RunScope& scope, const TargetPlan& plan, data::MergeRules rules,
                                             std::int64_t expected_rows);

/// The rules by which the plan's rows are merged.
data::MergeRules merge_rules_for(const TargetPlan& plan);

}  // namespace floeline::pipeline
