#include "pipeline/publish/rollback.h"

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "commit/table_properties.h"
#include "iceberg/types/field_names.h"
#include "pipeline/audits/waiting_table.h"
#include "pipeline/publish/publication.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/replay/quarantine_table.h"
#include "pipeline/retry.h"
#include "pipeline/run_context.h"
#include "sources/kept/kept_input.h"
#include "sources/source.h"

namespace floeline::pipeline {
namespace {

using iceberg::Snapshot;

/// A run in a target's history.
struct PastRun {
  std::string id;
  std::int64_t time_ms = 0;
  /// The last snapshot before the next run's.
  const Snapshot* end = nullptr;
  /// A snapshot in which someone else changed rows, between that one and main.
  const Snapshot* later_foreign_change = nullptr;
};

struct PastRuns {
  /// Newest first, as far as snapshots survive.
  std::vector<PastRun> runs;
  /// The table before them all, if that can be told. Its `end` is null if the table was empty.
  std::optional<PastRun> start;
};

PastRuns runs_on_main(const iceberg::TableMetadata& metadata, const std::string& pipeline) {
  PastRuns past;
  const Snapshot* foreign_change = nullptr;
  const Snapshot* child = nullptr;
  for (const Snapshot* snapshot : metadata.ancestry(metadata.head())) {
    const commit::TableState state = commit::read_state(metadata, snapshot);
    const commit::PipelineState* own = state.find(pipeline);
    if (own == nullptr || own->is_doubtful) {
      // Before its first run, the state is in doubt only for want of one.
      if (own == nullptr || commit::holder_of_state(metadata, snapshot) == nullptr) {
        past.start = {.end = snapshot, .later_foreign_change = foreign_change};
      }
      break;
    }
    if (past.runs.empty() || past.runs.back().id != own->run_id) {
      past.runs.push_back({.id = own->run_id, .end = snapshot, .later_foreign_change = foreign_change});
    } else if (!commit::rows_are_same(metadata, snapshot->id, child)) {
      foreign_change = child;
    }
    past.runs.back().time_ms = snapshot->timestamp_ms;
    if (snapshot->sequence_number == 1) {
      past.start = {.later_foreign_change = foreign_change};
    }
    child = snapshot;
  }
  return past;
}

/// One target's way back.
class TargetRollback {
 public:
  TargetRollback(RunContext& run_context, config::Target config, bool is_side_table = false)
      : run_context_(run_context),
        environment_(run_context.environment),
        pipeline_(run_context.pipeline),
        is_side_table_(is_side_table),
        target_(environment_, std::move(config)) {
    const config::TableRef& name = target_.config().table;
    if (target_.exists() && !environment_.catalogs.of(name).abilities(name.name).keeps_history) {
      throw Error(ErrorKind::Unsupported, "Cannot roll {} back: its catalog shows only its current snapshot",
                  target_.name())
          .with_hint("Roll it back in the catalog, as by assigning Nessie's branch. The offsets go back with it.");
    }
    if (target_.exists()) {
      past_ = runs_on_main(metadata(), pipeline_.name);
    }
  }

  [[nodiscard]] const std::vector<PastRun>& runs() const { return past_.runs; }

  /// Empty unless the pipeline is paused here.
  [[nodiscard]] std::string rolled_back_to() const {
    const commit::PipelineState* own = target_.state().find(pipeline_.name);
    return own == nullptr ? "" : own->rolled_back_to;
  }

  void join(const PastRun& goal, std::vector<commit::Participant>& participants) {
    if (target_.state().find(pipeline_.name) == nullptr || rolled_back_to() == goal.id) {
      return;
    }
    const Snapshot* old = snapshot_after(goal);
    const commit::TableState old_state = commit::read_state(metadata(), old);
    const iceberg::Schema schema = schema_to_restore(old);
    target_.take_shape(schema, columns_unique_in_both(schema, old_state));
    commit::PipelineState restored = state_at(old, old_state);
    restore_offsets(restored.offsets);
    if (restored.waiting && is_waiting_list_lost(environment_, target_, restored.waiting->list)) {
      // The next run then takes the rows from the quarantine table.
      restored.waiting.reset();
    }
    if (restored.waiting && !restored.waiting->list.empty()) {
      // A copy, since the old list may go with its snapshot before the rollback is committed.
      std::string& id = restored.waiting->list;
      const WaitingList list = read_waiting_list(environment_, target_, id);
      id = new_waiting_list_id(environment_.context);
      store_waiting_list(environment_, run_context_.run, target_, id, list);
    }
    quarantine_ = is_side_table_ ? nullptr : quarantine_before_replays(environment_, run_context_.run, target_, old);
    if (quarantine_) {
      quarantine_->publication->add_participants(participants);
    }
    Intent intent = repeat_changes(environment_, target_, target_.head(), old);
    intent.state = std::move(restored);
    intent.state.rolled_back_to = goal.id;
    publication_.emplace(environment_, run_context_.run, target_, std::move(intent), nullptr, nullptr, 0)
        .add_participants(participants);
    participants.back().uses_branch = false;
    // The tombstones go back too, and are in the sequence of their time. Rules that were first recorded since were
    // in force before as well.
    if (const auto rules = commit::property_replaced_since(metadata(), commit::id_of(old), kWriteRulesProperty);
        rules && !rules->empty()) {
      participants.back().properties[kWriteRulesProperty] = *rules;
    }
    participants.back().audit = [this](const iceberg::Table& table, const Snapshot&, const auto&) {
      if (!commit::rows_are_same(*table.metadata, target_.head()->id, table.metadata->head())) {
        throw Error(ErrorKind::Transient, "Someone changed {} during the rollback", target_.name())
            .with_hint("Run it again.");
      }
    };
  }

  void pin() const {
    for (const std::function<void()>& pin : pins_) {
      pin();
    }
  }

  [[nodiscard]] TargetResult result(std::span<const commit::Participant> participants) const {
    return publication_ ? publication_->result(participants) : unchanged(target_);
  }

 private:
  [[nodiscard]] const iceberg::TableMetadata& metadata() const { return *target_.table().metadata; }

  [[nodiscard]] Error refusal(std::string_view reason) const {
    return Error(ErrorKind::Config, "Cannot roll {} back: {}", target_.name(), reason)
        .with_hint("Correct the source or the query instead, and run the pipeline; --full recomputes a sync target.");
  }

  /// A run leaves out the targets for which nothing is new, so there the goal is the last run before it. A table that
  /// the pipeline first wrote after the goal goes back to how it was found.
  [[nodiscard]] const Snapshot* snapshot_after(const PastRun& goal) const {
    auto found = std::ranges::find(past_.runs, goal.id, &PastRun::id);
    if (found == past_.runs.end()) {
      found = std::ranges::find_if(past_.runs, [&](const PastRun& run) { return run.time_ms <= goal.time_ms; });
    }
    // Where snapshots have expired since the goal, they may have been this pipeline's.
    const auto is_too_late = [&] {
      const Snapshot* oldest = metadata().ancestry(metadata().head()).back();
      return oldest->sequence_number > 1 && oldest->timestamp_ms >= goal.time_ms;
    };
    if (found == past_.runs.end() && (!past_.start || is_too_late())) {
      throw refusal(fmt::format("it has no snapshot from as early as run {}", goal.id));
    }
    const PastRun& place = found == past_.runs.end() ? *past_.start : *found;
    if (place.later_foreign_change != nullptr) {
      throw refusal(
          fmt::format("someone else has changed its rows since, in snapshot {}", place.later_foreign_change->id));
    }
    return place.end;
  }

  /// Where the pipeline had not run yet, it starts afresh. Any rows there are others', and must be adopted again.
  [[nodiscard]] commit::PipelineState state_at(const Snapshot* old, const commit::TableState& state) const {
    const commit::PipelineState* own = old == nullptr ? nullptr : state.find(pipeline_.name);
    if (own != nullptr && !own->is_doubtful) {
      return *own;
    }
    return {.owns_table = target_.state().find(pipeline_.name)->owns_table, .is_doubtful = commit::may_hold_rows(old)};
  }

  /// The present schema, unless the pipeline has dropped or replaced a field since. The old rows are then whole only
  /// with the old fields, and those that the pipeline gave in their place would be NULL.
  [[nodiscard]] iceberg::Schema schema_to_restore(const Snapshot* old) const {
    const iceberg::Schema& now = metadata().schema();
    if (old == nullptr || !old->schema_id) {
      return now;
    }
    const iceberg::Schema& then = metadata().schema(*old->schema_id);
    if (!is_side_table_ && !target_.state().find(pipeline_.name)->owns_table) {
      // It drops no column, and replaces only those whose inferred types have widened.
      iceberg::Schema narrow = iceberg::with_earlier_types(now, then);
      narrow.id = narrow == now ? now.id : schema_id_for(metadata(), narrow);
      return narrow;
    }
    const Writer writer{.name = pipeline_.name};
    const GivenColumns given(run_context_.engine(), target_.table(), target_.state(), writer);
    const auto without = [](const iceberg::Schema& schema, const auto& is_unwanted) {
      iceberg::Evolution evolution{.schema = schema};
      for (const iceberg::NamedField& named : iceberg::named_fields(schema)) {
        if (evolution.schema.find(named.field->id) != nullptr && is_unwanted(named.field->id)) {
          iceberg::resolve(evolution, {.field = *named.field});
        }
      }
      return evolution.schema;
    };
    const iceberg::Schema own_then =
        without(then, [&](iceberg::FieldId id) { return now.find(id) == nullptr && !given.has_given(id); });
    iceberg::Schema restored = iceberg::with_dropped_fields(iceberg::with_earlier_types(now, then), own_then);
    if (restored == now) {
      return now;
    }
    restored = without(restored, [&](iceberg::FieldId id) {
      const bool partitions = std::ranges::any_of(metadata().specs, [&](const iceberg::PartitionSpec& spec) {
        return std::ranges::contains(spec.fields, id, &iceberg::PartitionField::source_id);
      });
      return then.find(id) == nullptr && given.has_given(id) && !partitions &&
             !std::ranges::contains(now.identifier_ids, id);
    });
    restored.id = schema_id_for(metadata(), restored);
    return restored;
  }

  [[nodiscard]] std::vector<int> columns_unique_in_both(const iceberg::Schema& schema,
                                                        const commit::TableState& old) const {
    const std::vector<iceberg::Field>& fields = schema.fields;
    std::vector<int> columns;
    for (int i = 0; i < std::ssize(fields); ++i) {
      if (std::ranges::contains(old.unique_by, fields[i].id)) {
        columns.push_back(i);
      }
    }
    return old.unique_by == target_.state().unique_by && columns.size() == old.unique_by.size() ? columns
                                                                                                : std::vector<int>{};
  }

  void restore_offsets(commit::Offsets& offsets) {
    for (const sources::SourcePtr& source : pipeline_.sources) {
      const auto found = offsets.find(source->name);
      if (found == offsets.end()) {
        continue;
      }
      const config::TableRef& name = target_.config().table;
      if (const auto reason = sources::why_kept_rows_are_lost(run_context_.reading(), name, *source, found->second)) {
        throw refusal("it could not go on from there, since " + *reason);
      }
      auto restored = source->restore(run_context_.reading(), {name, target_.table()}, found->second);
      // A sync target is recomputed when it cannot go on from an offset.
      if (!restored && !source->traits.gives_batches && target_.state().find(pipeline_.name)->owns_table) {
        continue;
      }
      if (!restored) {
        throw refusal(restored.error());
      }
      found->second = std::move(restored->offset);
      if (restored->pin) {
        pins_.push_back(std::move(restored->pin));
      }
    }
  }

  RunContext& run_context_;
  const Environment& environment_;
  const config::Pipeline& pipeline_;
  bool is_side_table_;
  TargetTable target_;
  PastRuns past_;
  std::vector<std::function<void()>> pins_;
  std::unique_ptr<SideTable> quarantine_;
  std::optional<Publication> publication_;
};

PastRun choose_goal(const std::deque<TargetRollback>& targets, const std::string& pipeline,
                    std::optional<std::string> to) {
  std::vector<PastRun> runs;
  for (const TargetRollback& target : targets) {
    runs.insert(runs.end(), target.runs().begin(), target.runs().end());
    // A second rollback finishes the first, and goes no further.
    if (!to && !target.rolled_back_to().empty()) {
      to = target.rolled_back_to();
    }
  }
  std::ranges::stable_sort(runs, std::greater(), &PastRun::time_ms);
  const auto found =
      std::ranges::find_if(runs, [&](const PastRun& run) { return to ? run.id == *to : run.id != runs.front().id; });
  if (found != runs.end()) {
    return *found;
  }
  if (to &&
      std::ranges::all_of(targets, [&](const TargetRollback& target) { return target.rolled_back_to() == *to; })) {
    return {.id = *to};
  }
  constexpr std::size_t kRunsShown = 10;
  std::vector<std::string> ids;
  for (const PastRun& run : runs) {
    if (ids.size() < kRunsShown && !std::ranges::contains(ids, run.id)) {
      ids.push_back(run.id);
    }
  }
  throw Error(ErrorKind::NotFound, "The targets of {} hold no {}", pipeline,
              to ? "run " + printable(*to) : "earlier run")
      .with_hint("{}", ids.empty() ? "It has published nothing yet."
                                   : "Its runs whose snapshots survive, newest first, are " + join(ids) + ".");
}

}  // namespace

RunResult rollback(const Environment& environment, const config::Pipeline& pipeline,
                   const std::optional<std::string>& to) {
  // Kept between attempts, so that a rival's run does not change which run is meant.
  std::optional<std::string> goal_id = to;
  RunResult result = run_to_the_end(environment, pipeline.name, [&](const RunIdentity& run) -> Attempted {
    RunContext run_context(environment, pipeline, run);
    std::deque<TargetRollback> targets;
    for (const config::Target& config : pipeline.targets) {
      targets.emplace_back(run_context, config);
    }
    const PastRun goal = choose_goal(targets, pipeline.name, goal_id);
    goal_id = goal.id;
    std::vector<commit::Participant> participants;
    for (TargetRollback& target : targets) {
      target.join(goal, participants);
    }
    // After the targets, since tombstones may be ahead of their table but never behind it.
    std::deque<TargetRollback> side_tables;
    for (const config::Target& config : pipeline.targets) {
      for (config::Target& side : ordering_targets(with_stored_rules(environment, config))) {
        side_tables.emplace_back(run_context, std::move(side), true).join(goal, participants);
      }
    }
    const auto pin = [&] {
      std::ranges::for_each(targets, &TargetRollback::pin);
      return true;
    };
    if (!commit::publish(environment.context, {.pipeline = pipeline.name, .id = run.id, .before_publishing = pin},
                         participants)) {
      return std::nullopt;
    }
    std::vector<TargetResult> results;
    for (const TargetRollback& target : targets) {
      results.push_back(target.result(participants));
    }
    return results;
  });
  result.rolled_back_to = result.error ? std::nullopt : goal_id;
  return result;
}

}  // namespace floeline::pipeline
