#include "pipeline/run_attempt.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/timed_stage.h"
#include "pipeline/plan/explain.h"
#include "pipeline/audits/idle_audits.h"
#include "pipeline/naming_target.h"
#include "sources/table/pins.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/strategies/transformer.h"
#include "pipeline/audits/waiting_rows.h"

namespace floeline::pipeline {
namespace {

/// What decides a target's rows, apart from its logic and where the table sources end.
std::string fingerprint_of(const RunScope& scope, const TargetPlan& plan) {
  std::vector<std::string> parts = {
      fmt::format("{} {} {}", static_cast<int>(plan.strategy), plan.leaves_stale, plan.is_adopted),
      dump_json(commit::offsets_to_json(plan.previous ? plan.previous->offsets : commit::Offsets{}))};
  if (scope.options.at_ms) {
    parts.push_back(std::to_string(*scope.options.at_ms));
  }
  if (scope.options.where) {
    parts.push_back(fmt::format("{} {}", commit::id_of(plan.target.head()).value_or(0), *scope.options.where));
  }
  for (const FileUse& use : plan.files) {
    parts.push_back(join(use.paths, "\n") + use.ledger.fingerprint());
  }
  return fingerprint(join(parts, "\n")).hex();
}

/// The sources whose old snapshots the target's next run will read.
std::vector<const TableReader*> sources_to_pin(const TargetPlan& plan) {
  std::vector<const TableReader*> sources;
  for (const TableUse& use : plan.tables) {
    const bool reads_old_snapshot =
        use.reader->config().mode == config::ReadMode::NetChanges || plan.mode == config::WriteMode::Append;
    if (use.is_followed && reads_old_snapshot && plan.target.table().metadata) {
      sources.push_back(use.reader);
    }
  }
  return sources;
}

bool would_go_back(const TargetPlan& plan) {
  return std::ranges::any_of(plan.tables, [](const TableUse& use) {
    return use.is_followed && use.since.sequence_number > use.reader->offset().sequence_number;
  });
}

}  // namespace

void RunAttempt::TargetRun::complete(RunScope& scope) {
  plan.complete(scope);
  // A processor's audits wait for its columns.
  if (plan.strategy != Strategy::Skip && !plan.config.processor) {
    audits = plan.audits(scope);
  }
  const bool can_record = !plan.config.processor || (scope.environment.cluster && plan.target.has_home());
  // A topic's batch is small, and never the same twice.
  if (plan.strategy != Strategy::Skip && plan.topics.empty() && can_record) {
    plan.journal = std::make_unique<Journal>(scope.environment.context, scope.run, plan.target, plan.logic);
  }
}

RunAttempt::RunAttempt(const Environment& environment, const config::Pipeline& pipeline, const RunIdentity& run,
                       const RunOptions& options, const std::optional<RunIntent>& resumed)
    : environment_(for_one_run(environment, pipeline.spark)),
      scope_(environment_, pipeline, {run.pipeline, run.id, resumed ? resumed->time_ms : run.time_ms}, options) {
  if (resumed) {
    scope_.as_of = resumed->offsets;
  }
  check_targets_are_distinct();
  for (const config::Target& config : pipeline.targets) {
    targets_.emplace_back(scope_, config);
  }
  check_options_apply();
  for (TargetRun& target : targets_) {
    target.complete(scope_);
  }
  // The records are rows now, and take as much memory again.
  scope_.topics.clear();
  begin_journals(resumed);
}

/// The pipeline's file cannot show this when only one of two names gives the default catalog.
void RunAttempt::check_targets_are_distinct() const {
  config::Catalogs& catalogs = scope_.environment.catalogs;
  for (const config::Target& first : scope_.pipeline.targets) {
    for (const config::Target& second : scope_.pipeline.targets) {
      if (&first == &second || &catalogs.of(first.table) != &catalogs.of(second.table)) {
        continue;
      }
      if (second.table.name == first.table.name) {
        throw Error(ErrorKind::Config, "{} and {} are one table, which is a target twice", first.table.to_string(),
                    second.table.to_string())
            .with_hint("Combine this query with the one at {}, using UNION ALL.", first.place)
            .at(second.place);
      }
      for (const config::Target& side : side_targets(first)) {
        if (second.table.name == side.table.name) {
          throw Error(ErrorKind::Config, "{} is the {} of {}, so it cannot be a target too", second.table.to_string(),
                      side.table.name.table.substr(first.table.name.table.size() + 1), first.table.to_string())
              .with_hint("Give this target another name.")
              .at(second.place);
        }
      }
    }
  }
}

void RunAttempt::check_options_apply() const {
  const RunOptions& options = scope_.options;
  bool has_sync = false;
  for (const TargetRun& target : targets_) {
    has_sync |= target.plan.mode == config::WriteMode::Sync;
    const commit::PipelineState* state = target.plan.target.state().find(scope_.run.pipeline);
    if (state != nullptr && !state->rolled_back_to.empty() && !options.resume) {
      throw Error(ErrorKind::Config, "The pipeline {} is paused, since it was rolled back to run {}",
                  scope_.run.pipeline, state->rolled_back_to)
          .with_hint("Once the cause is put right, run it with --resume.");
    }
    if (options.stage && scope_.environment.catalogs.of(target.plan.config.table).is_managed()) {
      throw Error(ErrorKind::Usage,
                  "{} cannot be staged, since a branch would stop its catalog from expiring snapshots",
                  target.plan.target.name())
          .with_hint("Run it without --stage. Its audits still come before anything is published.");
    }
  }
  if ((options.full || options.where) && !has_sync && !options.is_one_of_several) {
    throw Error(ErrorKind::Usage, "--full and --where recompute a sync target, and the pipeline {} has none",
                scope_.pipeline.name)
        .with_hint("An upsert or append target holds history that the sources no longer have. Run it without them.");
  }
}

commit::Offsets RunAttempt::offsets() const {
  commit::Offsets offsets;
  for (const auto& [name, reader] : scope_.readers) {
    offsets.emplace(name, reader.offset());
  }
  return offsets;
}

bool RunAttempt::is_past(const RunIntent& intent) const {
  const auto follows_clock = [](const TargetRun& target) { return target.plan.time.call.has_value(); };
  return offsets() != intent.offsets || (!scope_.options.at_ms && intent.time_ms != scope_.run.time_ms &&
                                         std::ranges::any_of(targets_, follows_clock));
}

void RunAttempt::begin_journals(const std::optional<RunIntent>& resumed) {
  bool goes_back = false;
  for (const TargetRun& target : targets_) {
    const TargetPlan& plan = target.plan;
    const bool resumes =
        plan.journal && plan.journal->begin({.time_ms = scope_.run.time_ms,
                                             .threads = resumed ? resumed->threads : environment_.engine->parallelism(),
                                             .offsets = offsets(),
                                             .plan = fingerprint_of(scope_, plan)},
                                            resumed.has_value());
    can_resume_ |= resumes;
    goes_back |= !resumes && would_go_back(plan);
  }
  can_resume_ &= !goes_back;
}

std::optional<RunIntent> RunAttempt::find_unfinished() {
  const auto is_behind_main = [&](const auto& entry) {
    const auto reader = scope_.readers.find(entry.first);
    const auto* offset = std::get_if<commit::TableOffset>(&entry.second);
    return reader != scope_.readers.end() && offset != nullptr && reader->second.descends_from(*offset);
  };
  for (const TargetRun& target : targets_) {
    std::optional<RunIntent> intent = target.plan.journal ? target.plan.journal->unfinished() : std::nullopt;
    if (intent && std::ranges::all_of(intent->offsets, is_behind_main)) {
      return intent;
    }
  }
  return std::nullopt;
}

void RunAttempt::prepare(TargetRun& target) {
  environment_.engine->work_for({.home = [&] { return target.plan.target.home(); }, .log = target.plan.journal.get()});
  WaitingRows* waiting = target.plan.waiting.get();
  const bool retries_only = waiting != nullptr && waiting->are_only_work();
  Intent intent = [&] {
    const TimedStage stage(scope_.environment.context.events, "Querying");
    return retries_only ? waiting->intent_without_query() : transform(scope_, target.plan);
  }();
  if (waiting != nullptr) {
    waiting->join(intent);
  }
  if (target.plan.config.processor) {
    target.audits = target.plan.audits(scope_);
  }
  std::int64_t input_rows = 0;
  for (const FileUse& use : target.plan.files) {
    input_rows += retries_only ? 0 : use.rows->estimated_rows();
  }
  for (const TopicUse& use : target.plan.topics) {
    input_rows += retries_only ? 0 : use.rows->estimated_rows();
  }
  target.publication.emplace(scope_.environment, scope_.run, target.plan.target, std::move(intent), target.audits.get(),
                             &target.plan.quarantine, input_rows);
}

bool RunAttempt::before_publishing() {
  for (const TargetRun& target : targets_) {
    for (const TableReader* source : sources_to_pin(target.plan)) {
      set_pin(scope_.environment, scope_.run, target.plan.target, *source);
    }
  }
  return std::ranges::all_of(
      targets_, [](const TargetRun& target) { return !target.plan.journal || target.plan.journal->claim_files(); });
}

void RunAttempt::tell_groups() const {
  for (const TargetRun& target : targets_) {
    if (!scope_.options.stage && (target.publication || target.plan.previous)) {
      std::ranges::for_each(target.plan.topics, [](const TopicUse& use) { use.feed->note_published(); });
    }
  }
}

void RunAttempt::check_readers() const {
  std::vector<const TargetTable*> tables;
  for (const TargetRun& target : targets_) {
    if (target.publication) {
      tables.push_back(&target.plan.target);
    }
  }
  check_readers_bind(environment_, scope_.pipeline, tables, scope_.options);
}

Attempted RunAttempt::finish() {
  return unless_work_is_lost(environment_, [this] { return publish(); });
}

Attempted RunAttempt::publish() {
  std::vector<commit::Participant> participants;
  for (TargetRun& target : targets_) {
    if (target.plan.strategy != Strategy::Skip) {
      naming_target(target.plan.target.name(), [&] { prepare(target); });
      target.publication->join(participants);
    } else if (target.plan.quarantine.count() > 0) {
      environment_.engine->work_for({.home = [&] { return target.plan.target.home(); }});
      target.early_quarantine =
          quarantine_table_for(scope_.environment, scope_.run, target.plan.config, target.plan.quarantine);
      target.early_quarantine->publication->join(participants);
    }
    if (scope_.options.audits_idle_targets && !(target.publication && target.publication->has_news())) {
      audit_idle_target(scope_, target.plan);
    }
  }
  check_readers();
  const commit::Run run{.pipeline = scope_.run.pipeline,
                        .id = scope_.run.id,
                        .stops_on_branch = scope_.options.stage,
                        .before_publishing = [this] { return before_publishing(); }};
  if (!commit::publish(scope_.environment.context, run, participants)) {
    return std::nullopt;
  }
  tell_groups();
  for (const TargetRun& target : targets_) {
    if (!target.publication && !scope_.options.stage) {
      target.plan.target.record_rules();
    }
  }
  environment_.engine->clear();
  std::vector<TargetResult> results;
  for (const auto& [plan, audits, publication, early_quarantine] : targets_) {
    TargetResult& result =
        results.emplace_back(publication ? publication->result(participants) : unchanged(plan.target));
    result.awaits_records = !plan.topics.empty() && !result.snapshot_id;
    if (early_quarantine) {
      const TargetResult set_aside = early_quarantine->publication->result(participants);
      result.is_published = set_aside.is_published;
      result.quarantined = set_aside.counts.inserted;
    }
    if (!plan.reason.empty()) {
      result.recompute_reason = plan.reason;
    }
    if (plan.journal) {
      result.is_resumed = plan.journal->has_reused_work();
      plan.journal->clear();
    }
    for (const TableReader* source : sources_to_pin(plan)) {
      if (!result.branch) {
        remove_old_pins(scope_.environment, scope_.run, plan.target, *source);
      }
    }
  }
  return results;
}

}  // namespace floeline::pipeline
