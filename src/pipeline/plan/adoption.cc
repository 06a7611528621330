#include "pipeline/plan/adoption.h"

#include <algorithm>

#include "base/text.h"
#include "pipeline/modes/write_mode.h"

namespace floeline::pipeline {
namespace {

using commit::PipelineState;
using commit::TableOffset;
using commit::TopicOffset;
using config::WriteMode;

/// A sync target belongs to one pipeline.
std::vector<std::string> rivals_of(const RunScope& scope, const TargetPlan& plan) {
  std::vector<std::string> rivals;
  for (const auto& [name, state] : plan.target.state().pipelines) {
    if (name != scope.run.pipeline && name != kLoadPipeline && (state.owns_table || plan.mode == WriteMode::Sync)) {
      rivals.push_back(name);
    }
  }
  return rivals;
}

std::optional<std::string> why_unreadable(const TableUse& use, const TargetPlan& plan, const PipelineState& state) {
  if (const auto* offset = commit::find_offset<TableOffset>(&state, use.reader->name())) {
    const bool needs_old_snapshot =
        use.reader->config().mode != config::ReadMode::Full || plan.mode == WriteMode::Append;
    return needs_old_snapshot ? use.reader->why_unreadable(*offset) : std::nullopt;
  }
  // Starting such a source from nothing would append the whole result again.
  return plan.mode == WriteMode::Append && !use.reads_changes
             ? std::optional("it has no offset for the source " + use.reader->name())
             : std::nullopt;
}

/// A renamed source would start from nothing, and so append its rows again or overlook its deletes.
std::optional<std::string> find_renamed_source(const TargetPlan& plan, const PipelineState& state) {
  std::vector<std::string> names;
  for (const TableUse& use : plan.tables) {
    names.push_back(use.reader->name());
  }
  for (const FileUse& use : plan.files) {
    names.push_back(use.source->name);
  }
  for (const TopicUse& use : plan.topics) {
    names.push_back(use.source->name);
  }
  for (const auto& [old_name, offset] : state.offsets) {
    const auto* table = std::get_if<TableOffset>(&offset);
    std::vector<std::string> successors;
    for (const TableUse& use : plan.tables) {
      if (use.is_followed && table != nullptr && table->table_uuid == use.reader->table().metadata->uuid) {
        successors.push_back(use.reader->name());
      }
    }
    for (const FileUse& use : plan.files) {
      if (table == nullptr && plan.mode == WriteMode::Append) {
        successors.push_back(use.source->name);
      }
    }
    for (const TopicUse& use : plan.topics) {
      if (const auto* topic = std::get_if<TopicOffset>(&offset); topic && topic->topic == use.feed->config().topic) {
        successors.push_back(use.source->name);
      }
    }
    std::erase_if(successors, [&](const std::string& name) { return state.offsets.contains(name); });
    if (!successors.empty() && !std::ranges::contains(names, old_name)) {
      return fmt::format("its offset is for the source {}, and the query now reads {} instead", printable(old_name),
                         successors.front());
    }
  }
  return std::nullopt;
}

std::optional<std::string> why_cannot_continue(const TargetPlan& plan, const PipelineState* own) {
  if (!plan.displaced.empty()) {
    return fmt::format("the pipeline {} writes to it too, and a sync target has only one",
                       join(plan.displaced, " and "));
  }
  if (own == nullptr) {
    return plan.target.holds_rows() ? std::optional<std::string>("it holds rows that this pipeline did not publish")
                                    : std::nullopt;
  }
  if (plan.mode == WriteMode::Sync) {
    return std::nullopt;
  }
  if (own->is_doubtful) {
    return "the snapshot with this pipeline's state has expired or was rolled back";
  }
  for (const TableUse& use : plan.tables) {
    if (auto reason = use.is_followed ? why_unreadable(use, plan, *own) : std::nullopt) {
      return reason;
    }
  }
  for (const TopicUse& use : plan.topics) {
    const auto* offset = commit::find_offset<TopicOffset>(own, use.source->name);
    if (auto reason = offset != nullptr ? use.feed->why_unreadable(*offset) : std::nullopt) {
      return reason;
    }
    if (offset != nullptr && plan.mode == WriteMode::Upsert && plan.target.holds_rows()) {
      if (auto reason = use.feed->why_deletes_are_lost(*offset, plan.target.head()->timestamp_ms)) {
        return reason;
      }
    }
  }
  return find_renamed_source(plan, *own);
}

std::string choices_for(const TargetPlan& plan, const PipelineState* own) {
  constexpr std::array kRecompute = {"makes it equal to the query, removing any other rows",
                                     "upserts the query's whole result",
                                     "appends the rows of the query's whole result that it does not hold"};
  std::string choices = "Say where to start, with one of:";
  if (plan.topics.empty()) {
    choices += fmt::format("\n  --adopt recompute  {}", kRecompute.at(static_cast<std::size_t>(plan.mode)));
  }
  for (const TopicUse& use : plan.topics) {
    choices += fmt::format(
        "\n  --adopt {0}=earliest  goes on from the oldest records that the topic holds and it has not read"
        "\n  --adopt {0}=latest  passes over all that the topic holds now",
        use.source->name);
  }
  std::string offsets;
  for (const TableUse& use : plan.tables) {
    offsets += use.is_followed ? fmt::format(" --adopt {}=SNAPSHOT", use.reader->name()) : "";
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

void adopt_offset(const RunScope& scope, const TargetPlan& plan, const std::string& choice, PipelineState& state) {
  const std::size_t equals = choice.rfind('=');
  const std::string name = choice.substr(0, equals);
  for (const TopicUse& use : plan.topics) {
    if (choice == use.source->name + "=earliest" || choice == use.source->name + "=latest") {
      state.offsets[name] =
          use.feed->adopt(commit::find_offset<TopicOffset>(&state, name), choice.ends_with("=latest"));
      return;
    }
  }
  if (const auto source = std::ranges::find(scope.pipeline.sources, name, &config::Source::name);
      source != scope.pipeline.sources.end() && std::holds_alternative<config::KafkaSource>(source->kind)) {
    // It may be meant for another target. If this one needs it, that is said below.
    return;
  }
  const std::optional<std::int64_t> id =
      equals == std::string::npos ? std::nullopt : parse_integer(choice.substr(equals + 1));
  if (!id || !std::ranges::contains(scope.pipeline.sources, name, &config::Source::name)) {
    throw Error(ErrorKind::Usage, "--adopt {} is none of recompute, mirror and SOURCE=SNAPSHOT", printable(choice))
        .with_hint("SOURCE is a key under sources, and SNAPSHOT the id of one of its snapshots.");
  }
  for (const TableUse& use : plan.tables) {
    if (use.reader->name() == name) {
      const iceberg::Snapshot* snapshot = use.reader->table().metadata->snapshot(id);
      if (snapshot == nullptr) {
        throw Error(ErrorKind::NotFound, "{} has no snapshot {}", use.reader->table().name, *id)
            .with_hint("Choose one that has not expired, or use --adopt recompute.");
      }
      state.offsets[name] = use.reader->offset_at(snapshot);
    }
  }
}

std::optional<PipelineState> adopted_state(const RunScope& scope, const TargetPlan& plan, const PipelineState* own) {
  const std::vector<std::string>& choices = scope.options.adopt;
  if (std::ranges::contains(choices, "recompute")) {
    if (!plan.topics.empty() && plan.mode == WriteMode::Append) {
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
      adopt_offset(scope, plan, choice, state);
    } else if (own == nullptr) {
      throw Error(ErrorKind::Usage, "{} has no mirror of this pipeline's state", plan.target.name())
          .with_hint("{}", choices_for(plan, own));
    } else {
      // Trusting the state means trusting that others have changed the rows since, too.
      state.is_stale = plan.mode == WriteMode::Sync && own->is_stale;
    }
  }
  const auto refuse_silence = [&](const std::string& source) {
    throw Error(ErrorKind::Usage, "--adopt does not say where {} stands in the source {}", plan.target.name(), source)
        .with_hint("{}", choices_for(plan, own));
  };
  for (const TableUse& use : plan.tables) {
    const auto* offset = commit::find_offset<TableOffset>(&state, use.reader->name());
    if (use.is_followed && (offset == nullptr || use.reader->why_unreadable(*offset))) {
      refuse_silence(use.reader->name());
    }
  }
  for (const TopicUse& use : plan.topics) {
    const auto* offset = commit::find_offset<TopicOffset>(&state, use.source->name);
    if (offset == nullptr || use.feed->why_unreadable(*offset)) {
      refuse_silence(use.source->name);
    }
  }
  return state;
}

}  // namespace

void find_starting_point(const RunScope& scope, TargetPlan& plan) {
  const PipelineState* own = plan.target.state().find(scope.run.pipeline);
  plan.displaced = rivals_of(scope, plan);
  std::optional<std::string> reason = why_cannot_continue(plan, own);
  // Changes are read across a change of type if the old values fit the new one, which only reading them tells.
  for (const TableUse& use : plan.tables) {
    const auto* offset = commit::find_offset<TableOffset>(own, use.reader->name());
    if (!reason && !scope.options.adopt.empty() && plan.mode != WriteMode::Sync && offset != nullptr &&
        use.reader->is_retyped_since(*offset)) {
      reason = "a column has changed its type";
    }
  }
  if (reason) {
    if (scope.options.adopt.empty()) {
      throw Error(ErrorKind::Config, "Cannot continue {}: {}", plan.target.name(), *reason)
          .with_hint("{}", choices_for(plan, own));
    }
    plan.previous = adopted_state(scope, plan, own);
    plan.is_adopted = true;
  } else if (!scope.options.adopt.empty()) {
    scope.environment.context.events.info("{} {}, so --adopt is ignored for it", plan.target.name(),
                                          own == nullptr ? "holds no rows" : "has this pipeline's state");
  }
  if (own != nullptr && !plan.is_adopted) {
    plan.previous = *own;
  }
  for (TableUse& use : plan.tables) {
    if (const auto* offset = plan.previous_offset<TableOffset>(use.reader->name())) {
      use.since = *offset;
    }
  }
}

}  // namespace floeline::pipeline
