#include "app/run_command.h"

#include <algorithm>
#include <deque>

#include "app/target_upkeep.h"
#include "base/text.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/observer.h"
#include "pipeline/publish/delivery.h"
#include "sources/streams.h"
#include "sql/session.h"

namespace floeline::app {
namespace {

using pipeline::Environment;
using pipeline::RunResult;

/// Under --follow, rounds come too often for each to read a table that has not changed.
constexpr std::int64_t kIdleAuditIntervalMs = 10'000;

std::vector<RunResult> run_round(const Environment& environment, std::span<const config::Pipeline> pipelines,
                                 const pipeline::RunOptions& options, std::deque<pipeline::Delivery>& deliveries,
                                 const std::function<void(const RunResult&)>& report) {
  std::vector<RunResult> results;
  for (const config::Pipeline& next : pipelines) {
    std::optional<Error> held_back;
    for (std::size_t i = 0; i < results.size() && !held_back; ++i) {
      const std::optional<Error>& error = results[i].error;
      if (error &&
          (error->kind() == ErrorKind::Interrupted || pipeline::reads_from(environment.catalogs, next, pipelines[i]))) {
        const ErrorKind kind = error->kind() == ErrorKind::Audit ? ErrorKind::Input : error->kind();
        held_back = Error(kind, "{} was not run, because {} did not finish", next.name, pipelines[i].name);
      }
    }
    const auto run = [&] {
      Environment own = environment;
      own.later_pipelines = pipelines.subspan(results.size() + 1);
      const bool is_gathering = environment.streams != nullptr && environment.streams->is_gathering(next.name);
      return is_gathering ? RunResult{.pipeline = next.name} : pipeline::run(own, next, options);
    };
    results.push_back(pipeline::watched(environment, next, [&] {
      return held_back ? RunResult{.pipeline = next.name, .error = held_back} : deliveries[results.size()].around(run);
    }));
    report(results.back());
  }
  return results;
}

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

std::deque<pipeline::Delivery> deliveries_for(const Environment& environment,
                                              std::span<const config::Pipeline> pipelines, const RunCommand& command) {
  using enum pipeline::DeliveryOptions::Pace;
  pipeline::check_sink_names(pipelines, command.resync);
  const pipeline::DeliveryOptions options{.pace = command.follows ? InBackground : Together, .resync = command.resync};
  std::deque<pipeline::Delivery> deliveries;
  for (const config::Pipeline& next : pipelines) {
    deliveries.emplace_back(environment, next, options);
  }
  return deliveries;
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

std::optional<ErrorKind> run_pipelines(const Environment& given, const RunCommand& command,
                                       std::span<const config::Pipeline> pipelines,
                                       const std::function<void(const RunResult&)>& report,
                                       const MaintenanceReporter& report_maintenance) {
  check_waived(pipelines, command.options.waived);
  const bool follows_topics = command.follows && std::ranges::any_of(pipelines, pipeline::reads_streams);
  Environment environment = given;
  std::optional<sql::Session> session;
  std::optional<sources::Streams> streams;
  if (follows_topics) {
    environment.session = &session.emplace(given.context);
    environment.streams = &streams.emplace(/*follows=*/true);
  }
  pipeline::RunOptions options = command.options;
  options.is_one_of_several = pipelines.size() > 1;
  std::deque<pipeline::Delivery> deliveries = deliveries_for(environment, pipelines, command);
  TargetUpkeep upkeep(environment, pipelines, follows_topics);
  const auto play_round = [&](const std::function<void(const RunResult&)>& report_run) {
    const std::vector<RunResult> results = run_round(environment, pipelines, options, deliveries, report_run);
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

}  // namespace floeline::app
