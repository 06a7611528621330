#include "pipeline/publish/next_state.h"

#include "audit/auditor.h"
#include "pipeline/plan/delta_plan.h"
#include "pipeline/replay/quarantine_table.h"
#include "pipeline/replay/replayed_batch.h"
#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {
namespace {

commit::Offsets store_offsets(const TargetPlan& plan) {
  commit::Offsets offsets;
  for (const InputPtr& input : plan.inputs) {
    if (std::optional<commit::Offset> offset = input->store_offset(plan.target.table())) {
      offsets[input->name()] = std::move(*offset);
    }
  }
  return offsets;
}

/// Nothing was read, so the offsets stay.
void set_state_of_retry(const TargetPlan& plan, Intent& intent) {
  intent.state = *plan.previous;
  intent.state.audits = audit::Auditor::fingerprint_of(plan.config().audits);
  intent.state.is_stale = false;
  intent.state.rolled_back_to.clear();
  intent.moves_state = (plan.waiting && plan.waiting->is_due) || !plan.previous->rolled_back_to.empty();
}

/// A load promises nothing about the table's rows, so its state is no more than its offset.
void set_state_of_load(const TargetPlan& plan, Intent& intent) {
  const commit::PipelineState previous = plan.previous.value_or(commit::PipelineState{});
  intent.state = {.offsets = store_offsets(plan), .is_doubtful = previous.is_doubtful && !intent.ownership.whole_table};
  intent.moves_state = !plan.mode->traits.replaces_rows || intent.state.offsets != previous.offsets;
}

/// For a run that has not gone by deltas. State still holds if no row can have changed.
std::string delta_state_kept(const RunContext& run_context, const TargetPlan& plan) {
  if (!plan.previous || plan.previous->logic != plan.logic || run_context.options.full) {
    return "";
  }
  const bool is_idle = !plan.strategy->recomputes && !run_context.options.where &&
                       std::ranges::none_of(plan.versioned_inputs(), &sources::VersionedInput::has_changes);
  return is_idle || plan.previous->delta_state == kWithoutDeltas ? plan.previous->delta_state : "";
}

void set_state_of_run(const RunContext& run_context, const TargetPlan& plan, Intent& intent) {
  const commit::PipelineState& state =
      intent.state = {.logic = plan.logic,
                      .offsets = store_offsets(plan),
                      .audits = audit::Auditor::fingerprint_of(plan.config().audits),
                      .owns_table = plan.mode->traits.owns_table,
                      .is_stale = plan.leaves_stale,
                      .is_unchecked = plan.previous && plan.previous->is_unchecked && !intent.ownership.whole_table,
                      .time_ms = run_context.clock_ms(),
                      .delta_state = intent.delta_state.value_or(delta_state_kept(run_context, plan))};
  const commit::PipelineState* published = plan.target.state().find(run_context.run.pipeline);
  intent.moves_state = plan.is_adopted || published == nullptr || published->offsets != state.offsets ||
                       published->logic != state.logic || published->audits != state.audits || published->is_doubtful ||
                       !published->rolled_back_to.empty() ||
                       (state.owns_table && published->is_stale != state.is_stale) ||
                       (intent.state_table && intent.state_table->why_unusable()) ||
                       (run_context.options.is_erasure && published->delta_state != state.delta_state) ||
                       // Otherwise every later run of that day would recompute too.
                       (plan.time.is_daily && has_time_moved(run_context, plan));
}

}  // namespace

void set_next_state(const RunContext& run_context, const TargetPlan& plan, Intent& intent) {
  intent.displaced = plan.displaced;
  intent.is_streaming = plan.reads_streams();
  intent.recompute_reason = plan.obstacle.reason;
  if (run_context.options.replay) {
    intent.properties[replay_property(run_context.run.pipeline)] = run_context.options.replay->id;
  }
  if (run_context.options.is_erasure) {
    intent.summary[commit::kErasureKey] = "true";
  }
  if (plan.retries_only()) {
    set_state_of_retry(plan, intent);
    return;
  }
  plan.is_load ? set_state_of_load(plan, intent) : set_state_of_run(run_context, plan, intent);
  if (!plan.only_moves_offsets()) {
    intent.mode = plan.mode;
    for (const InputPtr& input : plan.inputs) {
      input->add_missing_values(plan.target.schema(), plan.target.identifier(), intent.missing);
      intent.origins_read_again.append_range(input->origins_read_again());
    }
  }
}

}  // namespace floeline::pipeline
