#pragma once

#include "deltas/explain.h"
#include "pipeline/publish/intent.h"
#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {

/// One way to work out a target's changes from its inputs. The function that makes one says whether it applies.
class Strategy {
 public:
  explicit Strategy(std::string_view name, bool recomputes = false) : name(name), recomputes(recomputes) {}
  virtual ~Strategy() = default;

  /// The rows that the target is to gain and lose. An incremental strategy may find, once it has read the changes,
  /// that the target should be recomputed after all, and then gives the reason. It may revise the transformer's plan.
  [[nodiscard]] virtual std::expected<Intent, std::string> changes(Transformer& transformer) const = 0;

  /// For the run's record. Only a strategy that works from deltas has operators.
  [[nodiscard]] virtual deltas::TreeExplanation explanation() const { return {}; }

  const std::string_view name;
  /// It runs the query on all of its sources.
  const bool recomputes;
};

/// Sets the plan's strategy, and the obstacle if that is a recompute.
void choose_strategy(RunContext& run_context, TargetPlan& draft);

/// Makes the plan a recompute, for that reason.
void choose_recompute(TargetPlan& draft, sources::Obstacle obstacle);

sources::Obstacle logic_changed(const TargetPlan& plan);

}  // namespace floeline::pipeline
