#include "app/project/target_upkeep.h"

#include <algorithm>
#include <future>

#include "exec/memory_growth.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/upkeep.h"

namespace floeline::app {
namespace {

using pipeline::Environment;
using pipeline::RunResult;

}  // namespace

struct TargetUpkeep::Aside {
  explicit Aside(const Environment& main)
      : pool(std::max(1, static_cast<int>(main.context.pool.threads() / 2))),
        context{.clock = main.context.clock,
                .random = main.context.random,
                .pool = pool,
                .memory = main.context.memory,
                .events = events,
                .stop_requested = stop_requested,
                .spill_dir = main.context.spill_dir,
                .tuning = main.context.tuning},
        catalogs(main.catalogs.reopened(context)),
        environment{.context = context, .catalogs = catalogs, .catalog_flags = main.catalog_flags} {
    events.listen([&shown = main.context.events](const Event& event) { shown.emit(event); });
  }
  Aside(const Aside&) = delete;
  Aside& operator=(const Aside&) = delete;
  ~Aside() { stop_requested = true; }

  std::atomic<bool> stop_requested = false;
  /// Its own, so that what it reads does not count against a run that is under way.
  Events events;
  ThreadPool pool;
  Context context;
  config::Catalogs catalogs;
  Environment environment;
  /// Last, since destroying it waits for the round.
  std::future<Results> round;
};

TargetUpkeep::TargetUpkeep(const Environment& environment, std::span<const config::Pipeline> pipelines, bool runs_aside)
    : environment_(environment),
      pipelines_(pipelines),
      aside_(runs_aside ? std::make_unique<Aside>(environment) : nullptr) {}

TargetUpkeep::~TargetUpkeep() = default;

TargetUpkeep::Tables* TargetUpkeep::asked_if_due(const config::Target& target,
                                                 const std::optional<config::Spark>& spark) {
  if (!target.maintenance) {
    return nullptr;
  }
  std::vector<config::Target> sides;
  try {
    if (!tables_.contains(&target)) {
      sides = pipeline::side_targets(pipeline::with_stored_rules(environment_, target));
    }
  } catch (const Error& error) {
    // The run has published, so this must not fail it. The next round asks again.
    environment_.context.events.warn("Could not maintain {}: {}", target.table.to_string(), error.message());
    return nullptr;
  }
  Tables& tables = tables_.try_emplace(&target, Upkeep(target, spark)).first->second;
  for (config::Target& side : sides) {
    side.maintenance = target.maintenance;
    side.maintenance->stats_columns.reset();
    tables.sides.emplace_back(side.table, Upkeep(side, spark));
  }
  return tables.target.is_due(environment_.context) ? &tables : nullptr;
}

std::vector<TargetUpkeep::Job> TargetUpkeep::find_due(std::span<const RunResult> results) {
  const bool is_paused = environment_.context.clock.now_ms() < paused_until_ms_;
  const bool is_busy = aside_ && aside_->round.valid();
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    for (const config::Target& target : pipelines_[i].targets) {
      const iceberg::Table* table = pipeline::settled_table(target, results[i]);
      if (table == nullptr) {
        continue;
      }
      const maintenance::DueWork due =
          is_paused ? maintenance::DueWork{} : pipeline::due_upkeep(environment_, target, *table);
      // The other thread may be using it.
      Tables* asked = is_busy ? nullptr : asked_if_due(target, pipelines_[i].spark);
      if (asked != nullptr || !due.empty()) {
        jobs.push_back(
            {.target = &target,
             .spark = pipelines_[i].spark,
             .table = *table,
             .asked = asked,
             .may_run_aside = environment_.catalogs.of(target.table).abilities(target.table.name).keeps_history,
             .is_expiry_overdue = due.is_expiry_overdue});
      }
    }
  }
  return jobs;
}

TargetUpkeep::Results TargetUpkeep::maintain(const Environment& environment, std::span<const Job> jobs) {
  Results results;
  for (const Job& job : jobs) {
    if (environment.context.stop_requested) {
      break;
    }
    if (job.asked != nullptr) {
      results.push_back(job.asked->target.run_round(environment));
      for (auto& [name, upkeep] : job.asked->sides) {
        // Most targets have few of them or none.
        if (maintenance::MaintenanceResult result = upkeep.run_round(environment);
            result.outcome() != "up_to_date" && !(result.error && result.error->kind() == ErrorKind::NotFound)) {
          results.push_back(std::move(result));
        }
      }
    }
    results.append_range(pipeline::keep_up(environment, *job.target, job.table, job.spark));
  }
  return results;
}

void TargetUpkeep::tell(const Results& results, const MaintenanceReporter& report) {
  for (const maintenance::MaintenanceResult& result : results) {
    report(result);
    if (result.error) {
      paused_until_ms_ = environment_.context.clock.now_ms() + kDefaultMaintenanceIntervalMs;
    }
  }
}

void TargetUpkeep::after_round(std::span<const RunResult> results, const MaintenanceReporter& report) {
  if (aside_ && aside_->round.valid() && aside_->round.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    tell(aside_->round.get(), report);
  }
  std::vector<Job> later;
  for (Job& job : find_due(results)) {
    if (!aside_ || !job.may_run_aside) {
      tell(maintain(environment_, {&job, 1}), report);
      continue;
    }
    // Behind a long compaction, or in a race with quick commits, the metadata would grow without bound.
    if (job.is_expiry_overdue) {
      config::Target only_expiry = *job.target;
      only_expiry.maintenance = only_expiry.maintenance.value_or(config::Maintenance{});
      only_expiry.maintenance->only = {"expire"};
      tell(pipeline::keep_up(environment_, only_expiry, job.table), report);
    }
    later.push_back(std::move(job));
  }
  if (!later.empty() && !aside_->round.valid()) {
    aside_->round = std::async(std::launch::async, [&aside = *aside_, jobs = std::move(later)] {
      Results done = maintain(aside.environment, jobs);
      // Each round's thread may get another of malloc's arenas, and all would keep what they last held.
      exec::return_free_memory();
      return done;
    });
  }
}

}  // namespace floeline::app
