#include "pipeline/target_run.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/timed_stage.h"
#include "deltas/storage/state_table.h"
#include "pipeline/audits/idle_audits.h"
#include "pipeline/audits/waiting_rows.h"
#include "pipeline/plan/layout_plan.h"
#include "pipeline/plan/places.h"
#include "pipeline/publish/next_state.h"
#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {
namespace {

/// Runs `action`, so that an error in the rows says which table they were meant for.
template <typename Action>
auto naming_target(const TargetPlan& plan, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.cause() == ErrorCause::QueryFailedOnValue && plan.config().sql) {
      throw at_line_of_query(plan.config(), error.naming(plan.target.name(), "Writing to " + plan.target.name()));
    }
    throw error.kind() == ErrorKind::Input ? error.naming(plan.target.name(), "Writing to " + plan.target.name())
                                           : error;
  }
}

std::unique_ptr<engine::Checkpoint> checkpoint_for(const RunContext& run_context, const TargetPlan& plan) {
  const TargetTable& target = plan.target;
  // In one process, a processor runs before anything could be reused. On a cluster each call is a task of its own.
  const bool can_record = !plan.config().processor || (run_context.engine().checkpoints_tasks() && target.has_home());
  // A stream's batch is small, and never the same twice.
  if (!plan.strategy || plan.reads_streams() || !can_record || run_context.options.replay) {
    return nullptr;
  }
  const commit::PipelineState* published = target.state().find(run_context.run.pipeline);
  return std::make_unique<engine::Checkpoint>(
      run_context.environment.context, target.home(),
      engine::Checkpoint::Key{.pipeline = run_context.run.pipeline,
                              .run_id = run_context.run.id,
                              .previous_run_id = published == nullptr ? "" : published->run_id,
                              // Work from before an erasure may hold what was erased.
                              .logic = plan.logic + target.home().metadata->property(commit::kErasureKey, ""),
                              .sort_by = plan.config().sort_by});
}

}  // namespace

TargetRun::TargetRun(RunContext& run_context, PlanPtr plan)
    : run_context_(run_context),
      checkpoint_(checkpoint_for(run_context, *plan)),
      transformer_(run_context, std::move(plan), checkpoint_.get()) {
  // A processor's audits wait for its columns.
  if (has_work() && !this->plan().config().processor) {
    audits_ = transformer_.audits();
  }
}

const std::string& TargetRun::fingerprint() {
  if (!fingerprint_.empty()) {
    return fingerprint_;
  }
  std::vector<std::string> parts = {
      fmt::format("{} {} {}", plan().strategy->name, plan().leaves_stale, plan().is_adopted),
      dump_json(commit::offsets_to_json(plan().previous ? plan().previous->offsets : commit::Offsets{}))};
  if (run_context_.options.at_ms) {
    parts.push_back(std::to_string(*run_context_.options.at_ms));
  }
  if (run_context_.options.where) {
    parts.push_back(fmt::format("{} {}", commit::id_of(plan().target.head()).value_or(0), *run_context_.options.where));
  }
  for (const InputPtr& input : plan().inputs) {
    parts.push_back(input->fingerprint());
  }
  return fingerprint_ = floeline::fingerprint(join(parts, "\n")).hex();
}

void TargetRun::read() {
  run_context_.engine().work_for({.home = [this] { return plan().target.home(); }, .checkpoint = checkpoint()});
  for (const InputPtr& input : plan().inputs) {
    input->before_reading(plan().target.table());
  }
  if (!plan().retries_only()) {
    naming_target(plan(), [&] { transformer_.read(); });
  }
}

void TargetRun::recompute_instead(const std::string& reason) {
  const auto revised = std::make_shared<TargetPlan>(plan());
  choose_recompute(*revised, {.reason = reason});
  transformer_.revise(revised);
}

Intent TargetRun::process() {
  return naming_target(plan(), [&] {
    std::optional<TimedStage> stage;
    if (!plan().is_load) {
      stage.emplace(run_context_.events(), "Querying");
    }
    std::expected<Intent, std::string> intent = plan().strategy->changes(transformer_);
    if (!intent) {
      recompute_instead(intent.error());
      intent = plan().strategy->changes(transformer_);
    }
    run_context_.engine().collect_bad_rows(plan().bad_rows());
    set_next_state(run_context_, plan(), intent.value());
    return std::move(*intent);
  });
}

void TargetRun::merge(Intent intent) {
  const std::optional<std::int64_t> expected_deletes = intent.expected_deletes;
  state_table_ = intent.state_table;
  naming_target(plan(), [&] {
    if (WaitingRows* waiting = transformer_.waiting()) {
      waiting->join(intent);
    }
    if (plan().config().processor) {
      audits_ = transformer_.audits();
    }
    const std::function<void()> check_duplicates = intent.check_duplicates;
    const std::int64_t arrived = intent.changes->row_count();
    publication_.emplace(run_context_.environment, run_context_.run, plan().target, std::move(intent), audits_.get(),
                         &plan().bad_rows(), transformer_.batch_rows());
    if (const data::ChangeCounts& counts = publication_->counts();
        check_duplicates && counts.inserted + counts.updated < arrived) {
      check_duplicates();
    }
    for (const InputPtr& input : plan().inputs) {
      input->check_deletes(publication_->counts().deleted);
    }
  });
  if (expected_deletes && publication_->counts().deleted != *expected_deletes) {
    recompute_instead("the table lacks rows that its query once gave");
    merge(process());
  }
}

void TargetRun::add_participants(std::vector<commit::Participant>& participants) {
  if (publication_) {
    publication_->add_participants(participants);
  } else if (plan().bad_rows().count() > 0) {
    run_context_.engine().work_for({.home = [this] { return plan().target.home(); }});
    early_quarantine_ =
        quarantine_table_for(run_context_.environment, run_context_.run, plan().target, plan().bad_rows());
    early_quarantine_->publication->add_participants(participants);
  }
  if (run_context_.options.audits_idle_targets && !(publication_ && publication_->has_news())) {
    audit_idle_target(run_context_, plan());
  }
}

bool TargetRun::before_publishing() {
  const iceberg::Table& table = plan().target.table();
  const auto is_ready = [&](const InputPtr& input) { return input->before_publishing(table); };
  if (table.metadata && !std::ranges::all_of(plan().inputs, is_ready)) {
    return false;
  }
  if (WaitingRows* waiting = publication_ ? transformer_.waiting() : nullptr) {
    waiting->store();
  }
  if (state_table_ && publication_->has_news()) {
    run_context_.engine().work_for({.home = [this] { return plan().target.home(); }});
    if (!state_table_->commit(run_context_.engine())) {
      return false;
    }
  }
  return !checkpoint_ || checkpoint_->claim_files();
}

TargetResult TargetRun::finish(std::span<const commit::Participant> participants) {
  const TargetTable& target = plan().target;
  TargetResult result = publication_ ? publication_->result(participants) : unchanged(target);
  if (!result.branch && (publication_ || plan().previous)) {
    for (const InputPtr& input : plan().inputs) {
      input->after_publishing(target.table());
    }
  }
  if (state_table_) {
    state_table_->maintain_if_due();
  }
  if (!run_context_.options.stage && !publication_ && !plan().is_load) {
    target.record_rules();
  }
  // What names a column that this run has added, and the record of a layout that the table had already.
  if (!run_context_.options.stage && !plan().is_load && result.stored.metadata && result.snapshot_id) {
    apply_layout(run_context_, plan(), result.stored);
  }
  // Which files it has taken is no news to anyone.
  if (plan().only_moves_offsets() && !plan().reads_streams() && !plan().retries_only()) {
    result.is_published &= std::ranges::none_of(plan().inputs, &sources::Input::has_moved) || result.counts.total() > 0;
  }
  result.awaits_records = plan().reads_streams() && !result.snapshot_id;
  if (early_quarantine_) {
    const TargetResult set_aside = early_quarantine_->publication->result(participants);
    result.is_published = set_aside.is_published;
    result.quarantined = set_aside.counts.inserted;
  }
  if (!plan().obstacle.reason.empty()) {
    result.recompute_reason = plan().obstacle.reason;
  } else if (plan().strategy) {
    result.deltas = plan().strategy->explanation();
  }
  if (checkpoint_) {
    result.is_resumed = checkpoint_->has_reused_work();
    checkpoint_->clear();
  }
  return result;
}

}  // namespace floeline::pipeline
