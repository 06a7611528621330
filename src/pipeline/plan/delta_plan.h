#pragma once

#include "deltas/query_tree.h"
#include "deltas/storage/state_table.h"
#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {

/// A `sync` target's query as operators, and their state.
struct DeltaPlan {
  std::unique_ptr<deltas::QueryTree> tree;
  /// Null if the operators can go on from any right answer, with nothing stored.
  std::unique_ptr<deltas::StateTable> state;
};

using DeltaPlanPtr = std::shared_ptr<DeltaPlan>;

/// In place of the names of stored rows: the operators failed where the query as it was written did not.
constexpr std::string_view kWithoutDeltas = "false";

/// Otherwise why the target is not kept from deltas, which is empty if there is nothing to mend.
OrObstacle<DeltaPlanPtr> plan_deltas(RunContext& run_context, const TargetPlan& plan);

/// Whether every change to it is a recompute, by its settings.
bool is_read_only_whole(const sources::VersionedInput& input);

/// Why a change to those inputs is no cheaper by deltas than by a recompute, whatever its size.
std::optional<sources::Obstacle> why_deltas_gain_nothing(
    const deltas::QueryTree& tree, const std::function<bool(const sources::VersionedInput&)>& has_changes);

}  // namespace floeline::pipeline
