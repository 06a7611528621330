#include "pipeline/plan/adoption.h"

#include <algorithm>

#include "base/text.h"
#include "pipeline/definition/dependencies.h"

namespace floeline::pipeline {
namespace {

using commit::find_offset;
using commit::PipelineState;

/// A target that equals its query belongs to one pipeline.
std::vector<std::string> rivals_of(const RunContext& run_context, const TargetPlan& plan) {
  std::vector<std::string> rivals;
  for (const auto& [name, state] : plan.target.state().pipelines) {
    if (name != run_context.run.pipeline && name != kLoadPipeline &&
        (state.owns_table || plan.mode->traits.owns_table)) {
      rivals.push_back(name);
    }
  }
  return rivals;
}

bool needs_offset(const TargetPlan& plan, const sources::Input& input) {
  return !plan.mode->traits.owns_table || input.source().traits.gives_batches;
}

/// A renamed source would start from nothing, and so append its rows again or overlook its deletes.
std::optional<std::string> find_renamed_source(const TargetPlan& plan, const PipelineState& state) {
  for (const auto& [old_name, offset] : state.offsets) {
    for (const InputPtr& input : plan.inputs) {
      if (!std::ranges::contains(plan.inputs, old_name, &sources::Input::name) &&
          !state.offsets.contains(input->name()) && needs_offset(plan, *input) && input->could_own(offset)) {
        return fmt::format("its offset is for the source {}, and the query now reads {} instead", printable(old_name),
                           input->name());
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> why_cannot_continue(const RunContext& run_context, const TargetPlan& plan,
                                               const PipelineState* own) {
  if (!plan.displaced.empty()) {
    return fmt::format("the pipeline {} writes to it too, and a sync target has only one",
                       join(plan.displaced, " and "));
  }
  // A rollback to before the pipeline's first run leaves a state with no offsets.
  if (own == nullptr || (own->offsets.empty() && !plan.target.holds_rows())) {
    return plan.target.holds_rows() ? std::optional<std::string>("it holds rows that this pipeline did not publish")
                                    : std::nullopt;
  }
  // A recompute heals a sync target, unless what it would be recomputed from is lost.
  const bool heals = plan.mode->traits.owns_table;
  if (own->is_doubtful && !heals) {
    return "the snapshot with this pipeline's state has expired or was rolled back";
  }
  for (const InputPtr& input : plan.inputs) {
    if (auto reason =
            needs_offset(plan, *input) ? input->why_cannot_continue(find_offset(own, input->name())) : std::nullopt) {
      return reason;
    }
  }
  // Changes are read across a change of type if the old values fit the new one, which only reading them tells. So
  // that is a reason only once the user has asked to adopt.
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    if (!heals && !run_context.options.adopt.empty() && input->is_retyped_since(find_offset(own, input->name()))) {
      return "a column has changed its type";
    }
  }
  return find_renamed_source(plan, *own);
}

std::string choices_for(const TargetPlan& plan, const PipelineState* own) {
  std::string choices = "Say where to start, with one of:";
  if (!plan.reads_streams()) {
    choices += fmt::format("\n  --adopt recompute  {}", plan.mode->effect_of_recompute);
  }
  for (const InputPtr& input : plan.inputs) {
    choices += input->adoption_choices();
  }
  std::string offsets;
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    offsets += input->is_followed && !input->source().traits.gives_batches
                   ? fmt::format(" --adopt {}=SNAPSHOT", input->name())
                   : "";
  }
  if (!offsets.empty()) {
    choices += fmt::format("\n {}  takes it as right up to that snapshot, and goes on from there", offsets);
  }
  if (own != nullptr && own->is_doubtful) {
    choices +=
        "\n  --adopt mirror  trusts the copy of the state in the table's properties; right unless it was rolled back";
  }
  return choices;
}

/// A choice for a source that this target does not read may be meant for another target.
void adopt_offset(const RunContext& run_context, const TargetPlan& plan, const std::string& choice,
                  PipelineState& state) {
  const std::size_t equals = choice.rfind('=');
  const std::string name = choice.substr(0, equals);
  const std::string place = equals == std::string::npos ? "" : choice.substr(equals + 1);
  const sources::Source* source = find_source(run_context.pipeline, name);
  if (source == nullptr || source->name != name || !(source->traits.is_stream || parse_integer(place))) {
    throw Error(ErrorKind::Usage, "--adopt {} is none of recompute, mirror and SOURCE=SNAPSHOT", printable(choice))
        .with_hint("SOURCE is a key under sources, and SNAPSHOT the id of one of its snapshots.");
  }
  for (const InputPtr& input : plan.inputs) {
    if (const auto offset = input->name() == name ? input->adopt(place, find_offset(&state, name)) : std::nullopt) {
      state.offsets[name] = *offset;
    }
  }
}

std::optional<PipelineState> adopted_state(const RunContext& run_context, const TargetPlan& plan,
                                           const PipelineState* own) {
  const std::vector<std::string>& choices = run_context.options.adopt;
  if (std::ranges::contains(choices, "recompute")) {
    if (plan.reads_streams() && !plan.mode->traits.replaces_rows) {
      throw Error(ErrorKind::Usage, "There is no telling which of a topic's records {} holds already",
                  plan.target.name())
          .with_hint("{}", choices_for(plan, own));
    }
    return std::nullopt;
  }
  const bool keeps_offsets = own != nullptr && (!own->is_doubtful || std::ranges::contains(choices, "mirror"));
  PipelineState state{.offsets = keeps_offsets ? own->offsets : commit::Offsets{}, .is_unchecked = true};
  state.waiting = keeps_offsets ? own->waiting : commit::Waiting{};
  for (const std::string& choice : choices) {
    if (choice != "mirror") {
      adopt_offset(run_context, plan, choice, state);
    } else if (own == nullptr) {
      throw Error(ErrorKind::Usage, "{} has no mirror of this pipeline's state", plan.target.name())
          .with_hint("{}", choices_for(plan, own));
    } else {
      // Trusting the state means trusting that others have changed the rows since, too.
      state.is_stale = plan.mode->traits.owns_table && own->is_stale;
    }
  }
  for (const InputPtr& input : plan.inputs) {
    if (!input->can_start_from(find_offset(&state, input->name()))) {
      throw Error(ErrorKind::Usage, "--adopt does not say where {} stands in the source {}", plan.target.name(),
                  input->name())
          .with_hint("{}", choices_for(plan, own));
    }
  }
  return state;
}

/// Whether main is known to have been rolled back to before every load, since its whole history survives.
bool predates_loads(const TargetTable& target) {
  const std::vector<const iceberg::Snapshot*> ancestry = target.table().metadata->ancestry(target.head());
  const iceberg::Snapshot* oldest = ancestry.back();
  const bool has_state = std::ranges::any_of(
      ancestry, [](const iceberg::Snapshot* snapshot) { return snapshot->summary.contains(commit::kStateKey); });
  return !target.holds_rows() || (!has_state && !oldest->parent_id && oldest->sequence_number <= 1);
}

/// A load can go into any table. Its state says only which files were appended, and its source deals with any doubt.
std::optional<PipelineState> state_of_loads(const RunContext& run_context, const TargetTable& target,
                                            const PipelineState* own) {
  if (own == nullptr || (own->is_doubtful && predates_loads(target))) {
    return std::nullopt;
  }
  return PipelineState{.offsets = own->offsets,
                       .is_doubtful = own->is_doubtful && !std::ranges::contains(run_context.options.adopt, "mirror")};
}

}  // namespace

void find_starting_point(const RunContext& run_context, TargetPlan& draft) {
  const PipelineState* own = draft.target.state().find(run_context.run.pipeline);
  if (draft.is_load) {
    draft.previous = state_of_loads(run_context, draft.target, own);
    return;
  }
  draft.displaced = rivals_of(run_context, draft);
  if (const std::optional<std::string> reason = why_cannot_continue(run_context, draft, own)) {
    if (run_context.options.adopt.empty()) {
      throw Error(ErrorKind::Config, "Cannot continue {}: {}", draft.target.name(), *reason)
          .with_hint("{}", choices_for(draft, own))
          .with_cause(ErrorCause::CannotContinue);
    }
    draft.previous = adopted_state(run_context, draft, own);
    draft.is_adopted = true;
    return;
  }
  if (!run_context.options.adopt.empty()) {
    run_context.events().info("{} {}, so --adopt is ignored for it", draft.target.name(),
                              own == nullptr ? "holds no rows" : "has this pipeline's state");
  }
  if (own != nullptr) {
    draft.previous = *own;
  }
}

}  // namespace floeline::pipeline
