#include "pipeline/plan/delta_plan.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/binding/binder.h"
#include "deltas/costs.h"
#include "pipeline/audits/waiting_plan.h"

namespace floeline::pipeline {
namespace {

using sources::Obstacle;
using sources::VersionedInput;

/// Whether the target's rows are just its query's, and those change only when the sources do.
bool suits_deltas(RunContext& run_context, const TargetPlan& plan) {
  const bool follows_clock = plan.time.call && (!plan.time.is_daily || !plan.time.stamps.empty());
  return plan.mode->traits.owns_table && plan.config().sql && !plan.is_load && plan.result_schema &&
         plan.batch_inputs().empty() && !plan.latest_wins && !plan.target.sequence() && !follows_clock &&
         !plan.query().volatility() && !(plan.target.identifier().empty() && can_make_rows_wait(run_context, plan));
}

/// Scope needs no state, and its rule is that of the operators that can only run again. A source that is known to be
/// unique needs nothing but its changes either way, and scope reads fewer of their columns. In a join, though, scope
/// would read the other sources whole.
bool is_scope_as_good(RunContext& run_context, const TargetPlan& plan, const deltas::QueryTree& tree) {
  const auto reruns = [](const deltas::Operator* op) { return op->reruns_partitions() && !op->inputs.empty(); };
  const auto needs_state = [&](const deltas::Operator* op) { return op->is_stored && !reruns(op); };
  const std::vector<const VersionedInput*> inputs = plan.versioned_inputs();
  if (inputs.size() != 1 || tree.breaks_ties() || std::ranges::any_of(tree.operators(), needs_state)) {
    return false;
  }
  const bool has_reruns = std::ranges::any_of(tree.operators(), reruns);
  if (!has_reruns && inputs[0]->unique_by().empty()) {
    return false;
  }
  const sql::Scope scope = sql::derive_scope(run_context.session(), plan.query(), inputs[0]->relation());
  return !scope.columns.empty() && (has_reruns || scope.row_by_row);
}

/// No change to any source would be worth keeping state for.
bool always_recomputes(const TargetPlan& plan, const deltas::QueryTree& tree) {
  return std::ranges::all_of(plan.versioned_inputs(), [&](const VersionedInput* input) {
    return is_read_only_whole(*input) ||
           why_deltas_gain_nothing(tree, [&](const VersionedInput& one) { return &one == input; });
  });
}

}  // namespace

bool is_read_only_whole(const VersionedInput& input) {
  return !input.source().traits.gives_batches && input.why_not_by_changes();
}

std::optional<Obstacle> why_deltas_gain_nothing(const deltas::QueryTree& tree,
                                                const std::function<bool(const VersionedInput&)>& has_changes) {
  const deltas::Operator* op = deltas::find_whole_rerun(tree, deltas::reached_by(tree, has_changes));
  if (op == nullptr) {
    return std::nullopt;
  }
  return Obstacle{fmt::format("its {} must see every row again", op->describe().name)};
}

OrObstacle<DeltaPlanPtr> plan_deltas(RunContext& run_context, const TargetPlan& plan) try {
  if (!suits_deltas(run_context, plan)) {
    return std::unexpected(Obstacle{});
  }
  const bool has_failed = plan.previous && plan.previous->delta_state == kWithoutDeltas;
  if (has_failed && plan.previous->logic == plan.logic && !run_context.options.full) {
    return std::unexpected(Obstacle{"its operators failed in an earlier run (--full tries them again)"});
  }
  const std::string named = plan.previous && !has_failed ? plan.previous->delta_state : "";
  plan.bind_inputs(run_context);
  auto deltas = std::make_shared<DeltaPlan>(std::make_unique<deltas::QueryTree>(
      run_context.session(), deltas::Definition{.query = plan.query(),
                                                .sources = plan.versioned_inputs(),
                                                .result_schema = plan.result_schema,
                                                .has_stamps = !plan.time.stamps.empty()}));
  if (always_recomputes(plan, *deltas->tree) || is_scope_as_good(run_context, plan, *deltas->tree)) {
    return std::unexpected(Obstacle{});
  }
  if (deltas->tree->stores_rows() || deltas->tree->breaks_ties()) {
    deltas->state =
        std::make_unique<deltas::StateTable>(run_context.reading(), plan.config().table, *deltas->tree, named);
  }
  return deltas;
} catch (const Error& error) {
  if (!deltas::is_refusal(error)) {
    throw;
  }
  return std::unexpected(Obstacle{std::string(split(error.message(), '\n').front())});
}

}  // namespace floeline::pipeline
