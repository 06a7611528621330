#include "pipeline/publish/publish_staged.h"

#include <algorithm>
#include <deque>

#include "commit/table_properties.h"
#include "config/columns.h"
#include "pipeline/audits/target_audits.h"
#include "pipeline/plan/target_plan.h"
#include "pipeline/publish/publication.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/publish/staged_details.h"
#include "pipeline/retry.h"

namespace floeline::pipeline {
namespace {

using iceberg::Snapshot;

Error stage_again(const TargetTable& target, std::string_view reason) {
  return Error(ErrorKind::Config, "Cannot publish what was staged for {}: {}", target.name(), reason)
      .with_hint("Run the pipeline again, with or without --stage.");
}

/// The run that waits on the table, unless another has been published since.
std::optional<commit::StagedRun> waiting_run(const TargetTable& target, const std::string& pipeline) {
  if (!target.exists()) {
    return std::nullopt;
  }
  const iceberg::TableMetadata& metadata = *target.table().metadata;
  std::optional<commit::StagedRun> staged = commit::find_staged_run(metadata, pipeline);
  const std::string published = commit::run_id_at(metadata, metadata.head(), pipeline);
  // Another engine may have fast-forwarded main to the branch.
  if (!staged || published == staged->run_id) {
    return std::nullopt;
  }
  const std::string branch = commit::staging_branch(pipeline, staged->run_id);
  if (commit::id_of(metadata.head(branch)) != staged->snapshot_id) {
    throw stage_again(target, fmt::format("the branch {} was {} after its audits", branch,
                                          metadata.head(branch) == nullptr ? "removed" : "changed"));
  }
  if (metadata.head(branch)->parent_id != commit::id_of(metadata.head()) && published != staged->previous_run_id) {
    throw stage_again(target, "the pipeline's state on main has changed since");
  }
  if (metadata.current_schema_id != staged->schema_id) {
    throw stage_again(target, "the table's schema has changed since");
  }
  if (commit::property_replaced_since(metadata, metadata.head(branch)->parent_id, kWriteRulesProperty)) {
    throw stage_again(target, "the table's sequence_by or on_update has changed since");
  }
  return staged;
}

/// One table's staged snapshot, on its way to main.
class StagedTable {
 public:
  StagedTable(const Environment& environment, const config::Pipeline& pipeline, const RunIdentity& run,
              config::Target config)
      : environment_(environment),
        pipeline_(pipeline),
        run_(run),
        target_(environment, std::move(config)),
        staged_(waiting_run(target_, pipeline.name)) {
    if (staged_) {
      snapshot_ = metadata().snapshot(staged_->snapshot_id);
      state_ = commit::read_state(metadata(), snapshot_);
      run_.id = staged_->run_id;
      const iceberg::Schema& schema = metadata().schema(snapshot_->schema_id.value_or(staged_->schema_id));
      details_ = StagedDetails::parse(staged_->details);
      const commit::PipelineState& own = state_.pipelines.at(pipeline.name);
      if (own.audits != audit::Auditor::fingerprint_of(target_.config().audits)) {
        throw stage_again(target_, "its audits have been edited since");
      }
      target_.take_shape(schema, own.owns_table
                                     ? config::identifier_columns(schema, target_.config().identifier, target_.name())
                                     : std::vector<int>{});
    }
  }

  [[nodiscard]] const std::optional<commit::StagedRun>& staged() const { return staged_; }

  void add_participants(std::vector<commit::Participant>& participants) {
    place_ = participants.size();
    commit::Participant& participant = participants.emplace_back(target_.participant());
    participant.staged = staged_;
    participant.propose = [this](const iceberg::Table& table) { return propose(table); };
    participant.audit = [this](const iceberg::Table& table, const Snapshot& snapshot, const auto& branch) {
      // Unless it was merged again, the rows are those that were audited.
      if (!merged_.empty() && merged_.front().audit) {
        merged_.front().audit(table, snapshot, branch);
      }
    };
  }

  [[nodiscard]] TargetResult result(std::span<const commit::Participant> participants) const {
    if (!place_) {
      return unchanged(target_);
    }
    TargetResult result = result_of(target_.name(), participants[*place_]);
    result.counts = publication_ ? publication_->counts() : details_.counts;
    result.quarantined = details_.quarantined;
    if (!details_.recompute_reason.empty()) {
      result.recompute_reason = details_.recompute_reason;
    }
    return result;
  }

 private:
  [[nodiscard]] const iceberg::TableMetadata& metadata() const { return *target_.table().metadata; }

  [[nodiscard]] const Snapshot* base() const {
    const Snapshot* base = metadata().snapshot(snapshot_->parent_id);
    if (base == nullptr && snapshot_->parent_id) {
      throw stage_again(target_, "main has moved, and the snapshot that the run started from has expired");
    }
    return base;
  }

  std::optional<commit::Proposal> propose(const iceberg::Table& table) {
    const Context& context = environment_.context;
    if (merged_.empty() && commit::rows_are_same(*table.metadata, snapshot_->parent_id, table.metadata->head())) {
      const data::WrittenChange change{.table = target_.table(),
                                       .base = base(),
                                       .files = commit::files_changed_by(context, target_.table(), *snapshot_)};
      if (auto files =
              data::remap(context, change, table, target_.schema(), commit::read_state(metadata(), base()).unique_by)) {
        const bool changes_rows = !files->added.empty() || !files->removed.empty();
        return commit::Proposal{.files = std::move(*files), .state = state_after(table, changes_rows)};
      }
    }
    if (merged_.empty()) {
      merge_again();
    }
    std::optional<commit::Proposal> proposal = merged_.front().propose(table);
    proposal->state.pipelines.at(run_.pipeline).is_stale |=
        !commit::rows_are_same(*table.metadata, snapshot_->parent_id, table.metadata->head());
    return proposal;
  }

  [[nodiscard]] std::vector<std::string> displaced() const {
    std::vector<std::string> names;
    for (const auto& [name, state] : commit::read_state(metadata(), base()).pipelines) {
      if (state_.find(name) == nullptr) {
        names.push_back(name);
      }
    }
    return names;
  }

  /// Other pipelines may have moved their offsets meanwhile, without changing a row.
  [[nodiscard]] commit::TableState state_after(const iceberg::Table& table, bool changes_rows) const {
    commit::TableState state = commit::read_state(*table.metadata, table.metadata->head());
    if (changes_rows) {
      state.mark_rows_changed();
    }
    for (const std::string& name : displaced()) {
      state.pipelines.erase(name);
    }
    state.unique_by = state_.unique_by;
    state.pipelines[run_.pipeline] = state_.pipelines.at(run_.pipeline);
    return state;
  }

  /// A sync or append target's change set is the branch's net changes. What those miss, the next run repairs.
  [[nodiscard]] Intent staged_changes() const {
    if (details_.needs_same_rows) {
      throw stage_again(target_,
                        "its rows depend on the stored ones or were written by Spark, and the table has changed since");
    }
    if (details_.changes_location.empty()) {
      return repeat_changes(environment_, target_, base(), snapshot_);
    }
    std::unique_ptr<engine::Changes> saved = saved_changes();
    if (!saved) {
      throw stage_again(target_,
                        "main has changed, and the run's rows are no longer kept or are partitioned otherwise");
    }
    return {.changes = std::move(saved), .moves_state = true};
  }

  [[nodiscard]] std::unique_ptr<engine::Changes> saved_changes() const {
    try {
      return environment_.engine->restore_changes(target_.table(), target_.schema(), details_.changes_location);
    } catch (const Error& error) {
      throw error.kind() == ErrorKind::Corrupt
          ? stage_again(target_, "main has changed, and the run's saved rows are damaged: " + error.message())
          : error;
    }
  }

  std::vector<AuditInput> sources_as_staged() {
    try {
      return versions_for_audits(*run_context_);
    } catch (const Error& error) {
      throw error.kind() == ErrorKind::NotFound
          ? stage_again(target_, "main has changed, and the sources can no longer be read as the run saw them")
          : error;
    }
  }

  void merge_again() {
    const commit::PipelineState& own = state_.pipelines.at(run_.pipeline);
    Intent intent = staged_changes();
    intent.state = own;
    intent.displaced = displaced();
    if (!target_.config().audits.empty()) {
      run_context_.emplace(environment_, pipeline_, run_, RunOptions{.at_ms = own.time_ms}).reading().as_of =
          own.offsets;
      audits_.emplace(environment_, run_context_->session(), target_, sources_as_staged());
    }
    publication_.emplace(environment_, run_, target_, std::move(intent), audits_ ? &*audits_ : nullptr, nullptr, 0)
        .add_participants(merged_);
  }

  const Environment& environment_;
  const config::Pipeline& pipeline_;
  RunIdentity run_;
  TargetTable target_;
  std::optional<commit::StagedRun> staged_;
  const Snapshot* snapshot_ = nullptr;
  commit::TableState state_;
  StagedDetails details_;
  std::optional<std::size_t> place_;

  std::optional<RunContext> run_context_;
  std::optional<TargetAudits> audits_;
  std::optional<Publication> publication_;
  /// How that publication proposes and audits.
  std::vector<commit::Participant> merged_;
};

}  // namespace

RunResult publish_staged(const Environment& environment, const config::Pipeline& pipeline) {
  std::string staged_run_id;
  RunResult result = run_to_the_end(environment, pipeline.name, [&](const RunIdentity& run) -> Attempted {
    std::deque<StagedTable> targets;
    std::deque<StagedTable> sides;
    std::vector<commit::Participant> participants;
    for (const config::Target& config : pipeline.targets) {
      StagedTable& target = targets.emplace_back(environment, pipeline, run, config);
      for (config::Target& side_config : side_targets(with_stored_rules(environment, config))) {
        // Tombstones without their target's rows would hold back events that nothing brings again.
        const bool stands_alone = side_config.table.name.table.ends_with(kQuarantineSuffix);
        StagedTable& side = sides.emplace_back(environment, pipeline, run, std::move(side_config));
        if (side.staged() && (target.staged() ? side.staged()->run_id == target.staged()->run_id : stands_alone)) {
          side.add_participants(participants);
        }
      }
      if (target.staged()) {
        target.add_participants(participants);
        staged_run_id = target.staged()->run_id;
      }
    }
    if (participants.empty()) {
      environment.context.events.info("No run of {} is staged", pipeline.name);
      return std::vector<TargetResult>{};
    }
    if (!commit::publish(environment.context, {.pipeline = pipeline.name, .id = run.id}, participants)) {
      return std::nullopt;
    }
    std::vector<TargetResult> results;
    for (const StagedTable& target : targets) {
      results.push_back(target.result(participants));
    }
    return results;
  });
  if (!staged_run_id.empty()) {
    result.run_id = staged_run_id;
  }
  return result;
}

}  // namespace floeline::pipeline
