#include "pipeline/plan/target_plan.h"

#include <algorithm>

namespace floeline::pipeline {

std::vector<const sources::VersionedInput*> TargetPlan::versioned_inputs() const {
  std::vector<const sources::VersionedInput*> found;
  for (const InputPtr& input : inputs) {
    if (input->versioned() != nullptr) {
      found.push_back(input->versioned());
    }
  }
  return found;
}

std::vector<const sources::Input*> TargetPlan::batch_inputs() const {
  std::vector<const sources::Input*> found;
  for (const InputPtr& input : inputs) {
    if (input->versioned() == nullptr) {
      found.push_back(input.get());
    }
  }
  return found;
}

bool TargetPlan::reads_changes() const {
  return std::ranges::any_of(versioned_inputs(), [](const auto* input) { return input->use.reads_changes; });
}

bool TargetPlan::only_moves_offsets() const {
  return (reads_streams() || (reads_batches() && !batch_inputs().empty())) &&
         std::ranges::none_of(inputs, &sources::Input::has_new_rows);
}

bool TargetPlan::gives_everything() const {
  const std::vector<const sources::Input*> batches = batch_inputs();
  return !batches.empty() && !reads_changes() && std::ranges::all_of(batches, [](const sources::Input* input) {
    return input->takes() != nullptr && input->takes()->is_everything();
  });
}

exec::RowSourcePtr TargetPlan::rows_of(const sources::VersionedInput& input, const iceberg::Expression& filter,
                                       const std::optional<engine::KeyMatch>& match) const {
  return latest_wins && std::ranges::contains(latest_wins->inputs, &input) ? input.with_arrivals(filter, match)
                                                                           : input.whole(filter, match);
}

data::MergeRules TargetPlan::merge_rules() const {
  data::MergeRules rules = mode->merge_rules(*this);
  // A result over whole tables has no order of arrival.
  rules.ties_by_content = batch_inputs().empty() && !reads_batches();
  rules.deletes_yield |= reads_changes();
  rules.deletes_lack_sequence |= removals.clears_before_replacing;
  for (const InputPtr& input : inputs) {
    input->adjust(rules);
  }
  return rules;
}

void TargetPlan::bind_inputs(RunContext& run_context) const {
  for (const InputPtr& input : inputs) {
    input->bind(run_context.session(), query(), input->batch());
  }
}

}  // namespace floeline::pipeline
