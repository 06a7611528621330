#include "app/project/run_command.h"

#include <algorithm>
#include <deque>

#include "app/project/target_upkeep.h"
#include "base/text.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/observer.h"
#include "pipeline/publish/delivery.h"
#include "pipeline/upkeep.h"
#include "sources/streams.h"
#include "sql/session.h"

namespace floeline::app {
namespace {

using pipeline::Environment;
using pipeline::RunResult;

/// Under --follow, rounds come too often for each to read a table that has not changed.
constexpr std::int64_t kIdleAuditIntervalMs = 10'000;

void check_waived(std::span<const config::Pipeline> pipelines, std::span<const std::string> waived) {
  std::vector<std::string> names;
  for (const config::Pipeline& pipeline : pipelines) {
    for (const config::Target& target : pipeline.targets) {
      for (const config::Audit& audit : target.audits) {
        if (audit.on_fail == config::OnFail::Fail) {
          names.push_back(audit.name);
        }
      }
    }
  }
  for (const std::string& name : waived) {
    if (!std::ranges::contains(names, name)) {
      throw Error(ErrorKind::Usage, "No audit named '{}' can stop this run", printable(name))
          .with_hint("{}", names.empty() ? "Only one with on_fail: fail needs waiving." : suggest(name, names));
    }
  }
}

/// The first that will not pass by itself, or else the first.
std::optional<ErrorKind> worst_failure(std::span<const RunResult> results, bool counts_sinks) {
  std::optional<ErrorKind> worst;
  for (const RunResult& result : results) {
    if (const auto error = counts_sinks ? result.failure() : result.error;
        error && (!worst || worst == ErrorKind::Transient)) {
      worst = error->kind();
    }
  }
  return worst;
}

/// A topic's batch may be due sooner than the next round.
void wait_for_round(const Environment& environment, std::int64_t interval_ms, bool heeds_topics) {
  constexpr std::int64_t kStepMs = 5;
  const Context& context = environment.context;
  if (!heeds_topics) {
    context.sleep(interval_ms);
    return;
  }
  context.throw_if_stopped();
  for (std::int64_t waited_ms = 0; waited_ms < interval_ms && !environment.streams->has_due_batch();
       waited_ms += kStepMs) {
    context.sleep(kStepMs);
  }
}

}  // namespace

std::optional<ErrorKind> run_project(const Environment& given, const RunCommand& command, const Project& project,
                                     const RunReporter& report, const MaintenanceReporter& report_maintenance) {
  using enum pipeline::DeliveryOptions::Pace;
  const std::span pipelines = project.selected;
  pipeline::check_sink_names(pipelines, command.resync);
  check_waived(pipelines, command.options.waived);
  const bool follows_topics = command.follows && std::ranges::any_of(pipelines, pipeline::reads_streams);
  Environment environment = given;
  std::optional<sources::Streams> streams;
  if (follows_topics) {
    environment.streams = &streams.emplace(/*follows=*/true);
  }
  pipeline::RunOptions options = command.options;
  options.is_one_of_several = pipelines.size() > 1;
  Rounds rounds(environment, project, {.pace = command.follows ? InBackground : Together, .resync = command.resync});
  TargetUpkeep upkeep(environment, pipelines, follows_topics);
  const auto play_round = [&](const RunReporter& report_run) {
    const std::vector<RunResult> results = rounds.play(options, report_run);
    upkeep.after_round(results, report_maintenance);
    return worst_failure(results, !command.follows);
  };
  std::optional<ErrorKind> failure = play_round(report);
  const auto report_news = [&](const RunResult& result) {
    if (result.is_news()) {
      report(result);
    }
  };
  std::int64_t audited_ms = environment.context.clock.now_ms();
  while (command.follows && (!failure || failure == ErrorKind::Transient)) {
    // --full, --where and --adopt are asked for once.
    if (!failure) {
      options = {};
    }
    wait_for_round(environment, command.interval_ms, follows_topics && !failure);
    const std::int64_t now_ms = environment.context.clock.now_ms();
    options.audits_idle_targets = now_ms - audited_ms >= kIdleAuditIntervalMs;
    audited_ms = options.audits_idle_targets ? now_ms : audited_ms;
    failure = play_round(report_news);
  }
  return failure;
}

std::optional<ErrorKind> run(Workspace& workspace, const RunCommand& command, const RunReporter& report,
                             const MaintenanceReporter& report_maintenance) {
  const auto is_transient = [](const config::Pipeline& pipeline) {
    return pipeline.fault && pipeline.fault->kind() == ErrorKind::Transient;
  };
  Project project = open_project(workspace, command.project, Purpose::Run);
  // A follower outlasts a catalog that is down as it starts.
  for (auto waiting = std::ranges::find_if(project.selected, is_transient);
       command.follows && waiting != project.selected.end();
       waiting = std::ranges::find_if(project.selected, is_transient)) {
    report({.pipeline = waiting->name, .error = waiting->fault});
    workspace.environment().context.sleep(command.interval_ms);
    project = open_project(workspace, command.project, Purpose::Run);
  }
  return run_project(workspace.sharing_sql(), command, project, report, report_maintenance);
}

void keep_up_after(const Environment& environment, const config::Target& target, const RunResult& result,
                   const MaintenanceReporter& report) {
  if (const iceberg::Table* table = pipeline::settled_table(target, result)) {
    std::ranges::for_each(pipeline::keep_up(environment, target, *table), report);
  }
}

}  // namespace floeline::app
