#include "pipeline/strategies/strategy.h"

#include <algorithm>

#include "audit/auditor.h"
#include "pipeline/replay/replayed_batch.h"
#include "pipeline/strategies/no_query.h"
#include "pipeline/strategies/scoped.h"
#include "pipeline/strategies/whole_query.h"

namespace floeline::pipeline {
namespace {

using sources::Obstacle;

/// Whether there is anything to commit, if only offsets or a new audit's result.
bool has_news(const TargetPlan& plan) {
  const auto is_news = [&](const InputPtr& input) {
    // Where a stream starts must be stored even before it has a record.
    return input->has_moved() || (input->is_stream() && !plan.previous->offsets.contains(input->name()));
  };
  return !plan.previous || plan.is_adopted || !plan.previous->rolled_back_to.empty() ||
         plan.previous->audits != audit::Auditor::fingerprint_of(plan.config().audits) ||
         std::ranges::any_of(plan.inputs, is_news);
}

StrategyPtr strategy_for_batches(const TargetPlan& plan) {
  if (std::ranges::any_of(plan.inputs, &sources::Input::empties_target)) {
    return by_truncation();
  }
  return plan.only_moves_offsets() ? without_rows() : by_batch();
}

/// Why the sources' changes alone cannot bring the target up to date.
std::optional<Obstacle> why_state_is_not_enough(const RunContext& run_context, const TargetPlan& plan) {
  // A load that does not take its files as a batch keeps no state to go on from.
  if (plan.is_load) {
    return Obstacle{"a sync compares the whole table"};
  }
  if (!plan.previous) {
    return Obstacle{plan.is_adopted ? "the table is being adopted" : "this is the first run"};
  }
  if (const auto& replay = run_context.options.replay; replay && replay->recomputes()) {
    return Obstacle{"quarantined rows are tried again"};
  }
  if (const auto volatility = plan.query().volatility()) {
    return Obstacle{*volatility, "Move it out of the pipeline, into the queries that read the table."};
  }
  if (has_time_moved(run_context, plan)) {
    return Obstacle{
        fmt::format("its rows depend on the {}, through {}", plan.time.is_daily ? "date" : "time", *plan.time.call),
        plan.time.is_daily ? "" : "If the date is enough, use current_date, which recomputes once a day."};
  }
  return plan.mode->why_recompute(run_context, plan);
}

}  // namespace

void choose_strategy(RunContext& run_context, TargetPlan& draft) {
  if (draft.reads_batches()) {
    draft.strategy = has_news(draft) ? strategy_for_batches(draft) : nullptr;
    if (draft.strategy && run_context.options.full &&
        std::ranges::any_of(draft.inputs, &sources::Input::can_give_again)) {
      draft.obstacle = {"--full was given"};
    }
    return;
  }
  const std::optional<Obstacle> obstacle = why_state_is_not_enough(run_context, draft);
  const OrObstacle<StrategyPtr> incremental =
      obstacle ? std::unexpected(*obstacle) : draft.mode->incremental(run_context, draft);
  // A processor's columns are not known before its first call.
  const bool is_partial = run_context.options.where && draft.mode->traits.owns_table && draft.result_schema &&
                          !draft.target.replaces_fields() && !has_new_stamps(draft);
  if (is_partial) {
    draft.strategy = incremental.value_or(by_predicate_alone());
    draft.obstacle = {"--where was given"};
    draft.leaves_stale = !incremental;
  } else if (!incremental) {
    choose_recompute(draft, incremental.error());
  } else if (has_news(draft) || run_context.options.is_erasure) {
    draft.strategy = *incremental;
  }
}

void choose_recompute(TargetPlan& draft, Obstacle obstacle) {
  draft.strategy = draft.mode->recompute(draft);
  draft.obstacle = std::move(obstacle);
  draft.leaves_stale = false;
}

Obstacle logic_changed(const TargetPlan& plan) {
  return {fmt::format("the {} or the table's definition changed", plan.config().processor ? "processor" : "query")};
}

}  // namespace floeline::pipeline
