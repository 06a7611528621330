// `write: sync`: the table equals the query, so rows that are not in its result are removed.

#include "pipeline/plan/target_plan.h"
#include "pipeline/strategies/by_deltas.h"

namespace floeline::pipeline {
namespace {

class Sync final : public WriteMode {
 public:
  Sync()
      : WriteMode("sync", {.owns_table = true, .replaces_rows = true},
                  "makes it equal to the query, removing any other rows") {}

  data::MergeRules merge_rules(const TargetPlan& plan) const override {
    return {
        .identifier = plan.target.identifier(), .compared = compared_columns(plan), .sequence = plan.target.sequence()};
  }

  void check_query(const TargetPlan& plan) const override {
    if (plan.reads_changes()) {
      throw Error(ErrorKind::Config,
                  "A sync target equals its query over whole sources, so the query cannot read changes.*")
          .with_hint("Read the source by its plain name, which is incremental too, or use write: upsert or append.");
    }
  }

  std::optional<sources::Obstacle> why_recompute(const RunContext& run_context, const TargetPlan& plan) const override {
    using sources::Obstacle;
    if (run_context.options.full) {
      return Obstacle{"--full was given"};
    }
    if (plan.target.replaces_fields()) {
      return Obstacle{"a column is dropped or changes its type"};
    }
    if (plan.previous->is_doubtful) {
      return Obstacle{"the snapshot with this pipeline's state has expired or was rolled back"};
    }
    if (plan.previous->is_stale) {
      return Obstacle{"the table's rows were changed by someone else, or only partly recomputed"};
    }
    if (!plan.is_adopted && plan.previous->logic != plan.logic) {
      return logic_changed(plan);
    }
    for (const sources::VersionedInput* input : plan.versioned_inputs()) {
      if (auto obstacle = input->why_recompute()) {
        return obstacle;
      }
    }
    return std::nullopt;
  }

  OrObstacle<StrategyPtr> incremental(RunContext& run_context, const TargetPlan& plan) const override {
    return by_deltas_or_scope(run_context, plan);
  }

  StrategyPtr recompute(const TargetPlan& /*plan*/) const override { return by_rebuild(); }
};

}  // namespace

const WriteMode& sync_mode() {
  static const Sync mode;
  return mode;
}

}  // namespace floeline::pipeline
