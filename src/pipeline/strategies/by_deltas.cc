#include "pipeline/strategies/by_deltas.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/refresh.h"
#include "pipeline/plan/delta_plan.h"
#include "pipeline/strategies/result_delta.h"
#include "pipeline/strategies/scoped.h"
#include "pipeline/strategies/whole_query.h"

namespace floeline::pipeline {
namespace {

using sources::Obstacle;
using sources::VersionedInput;

/// Operators evaluate expressions in another order than the query does, and state may be damaged. Whether the fault is
/// real, the query as it was written will tell.
bool query_may_not_fail(const Error& error) {
  return error.kind() != ErrorKind::Interrupted &&
         (error.kind() != ErrorKind::Transient || sql::is_out_of_memory(error));
}

std::string first_line_of(const Error& error) { return printable(split(error.message(), '\n').front(), 200); }

void attach_state(const DeltaPlanPtr& deltas, Intent& intent) {
  if (deltas->state) {
    intent.state_table = {deltas, deltas->state.get()};
    intent.delta_state = deltas->state->to_json();
  }
}

class ByDeltas final : public Strategy {
 public:
  ByDeltas(DeltaPlanPtr deltas, deltas::TreeExplanation explanation)
      : Strategy("deltas"), deltas_(std::move(deltas)), explanation_(std::move(explanation)) {}

  [[nodiscard]] deltas::TreeExplanation explanation() const override { return explanation_; }

  std::expected<Intent, std::string> changes(Transformer& transformer) const override try {
    return deltas::refresh(*deltas_->tree, deltas_->state.get(), transformer.run_context().reading(),
                           transformer.session())
        .and_then([&](const deltas::ResultDelta& delta) { return apply_result_delta(transformer, delta); })
        .transform([&](Intent intent) {
          attach_state(deltas_, intent);
          return intent;
        });
  } catch (const Error& error) {
    if (!query_may_not_fail(error)) {
      throw;
    }
    return std::unexpected("its deltas failed: " + first_line_of(error));
  }

 private:
  DeltaPlanPtr deltas_;
  deltas::TreeExplanation explanation_;
};

class ByRebuild final : public Strategy {
 public:
  ByRebuild() : Strategy("recompute", /*recomputes=*/true) {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    const OrObstacle<DeltaPlanPtr> deltas = plan_deltas(transformer.run_context(), transformer.plan());
    if (!deltas || !(*deltas)->state) {
      return by_recompute()->changes(transformer);
    }
    try {
      return rebuild(transformer, *deltas);
    } catch (const Error& error) {
      // A run that had only a share of the memory is tried again with all of it.
      if (!query_may_not_fail(error) ||
          (sql::is_out_of_memory(error) && transformer.run_context().environment.context.memory.is_share())) {
        throw;
      }
      std::expected<Intent, std::string> intent = by_recompute()->changes(transformer);
      transformer.run_context().events().warn(
          "{} is not kept from deltas until its query changes or --full is given. Its operators {}",
          transformer.plan().target.name(),
          sql::is_out_of_memory(error) ? "need a higher --memory-limit." : "failed: " + first_line_of(error));
      intent->delta_state = kWithoutDeltas;
      return intent;
    }
  }

 private:
  static Intent rebuild(Transformer& transformer, const DeltaPlanPtr& deltas) {
    const TargetPlan& plan = transformer.plan();
    engine::Engine& engine = transformer.engine();
    const std::string select = deltas::rebuild(*deltas->tree, *deltas->state, engine, transformer.session());
    // There is no checkpoint, since a killed run's rows need not agree with this run's state.
    Intent intent{.changes = new_changes(transformer.run_context().environment, plan.target, plan.merge_rules(),
                                         deltas::size_of(deltas->tree->root(), deltas->state.get()).rows),
                  .ownership = {.whole_table = true}};
    intent.changes->add(transformer.fit(engine.query(transformer.session(), select, std::nullopt)));
    attach_state(deltas, intent);
    return intent;
  }
};

OrObstacle<StrategyPtr> by_deltas(const TargetPlan& plan, const DeltaPlanPtr& deltas) {
  for (const VersionedInput* input : plan.versioned_inputs()) {
    if (const std::optional<Obstacle> obstacle = input->has_changes() ? input->why_not_by_changes() : std::nullopt) {
      return std::unexpected(*obstacle);
    }
  }
  if (const std::optional<Obstacle> obstacle = why_deltas_gain_nothing(*deltas->tree, &VersionedInput::has_changes)) {
    return std::unexpected(*obstacle);
  }
  if (deltas->state && deltas->state->why_unusable()) {
    return std::unexpected(Obstacle{*deltas->state->why_unusable()});
  }
  const deltas::Costs costs(*deltas->tree, deltas->state.get());
  if (const std::optional<std::string> reason = costs.why_recompute()) {
    return std::unexpected(Obstacle{*reason});
  }
  return std::make_shared<ByDeltas>(
      deltas, deltas::TreeExplanation{.operators = deltas::explain(*deltas->tree, deltas->state.get()),
                                      .recompute_bytes = costs.of_recompute()});
}

}  // namespace

OrObstacle<StrategyPtr> by_deltas_or_scope(RunContext& run_context, const TargetPlan& plan) {
  // --where is a pass of its own, and rows that were adopted unchecked may not be those that a delta would remove.
  const bool merges_state = run_context.options.is_erasure && !plan.previous->delta_state.empty() &&
                            plan.previous->delta_state != kWithoutDeltas;
  if ((std::ranges::none_of(plan.versioned_inputs(), &VersionedInput::has_changes) && !merges_state) ||
      run_context.options.where || plan.previous->is_unchecked) {
    return by_scope(run_context, plan);
  }
  const OrObstacle<DeltaPlanPtr> deltas = plan_deltas(run_context, plan);
  if (!deltas) {
    return by_scope(run_context, plan).transform_error([&](Obstacle obstacle) {
      const std::string& reason = deltas.error().reason;
      obstacle.reason += reason.empty() ? "" : fmt::format(" (not kept from deltas: {})", reason);
      return obstacle;
    });
  }
  const OrObstacle<StrategyPtr> strategy = by_deltas(plan, *deltas);
  // Scope would leave state behind. With none, it may still spare comparing the whole target.
  const OrObstacle<StrategyPtr> scoped = strategy || (*deltas)->state ? strategy : by_scope(run_context, plan);
  return scoped ? scoped : strategy;
}

StrategyPtr by_rebuild() { return std::make_shared<ByRebuild>(); }

}  // namespace floeline::pipeline
