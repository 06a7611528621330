#include "app/target_upkeep.h"

#include <algorithm>
#include <future>

#include "pipeline/publish/side_table.h"

namespace floeline::app {
namespace {

using pipeline::Environment;
using pipeline::RunResult;

bool is_settled(const config::Target& target, const RunResult& result) {
  const auto found = std::ranges::find(result.targets, target.table.to_string(), &pipeline::TargetResult::table);
  return !result.error && found != result.targets.end() && found->snapshot_id && !found->branch;
}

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
        catalogs(main.catalogs.reopened()),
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

std::vector<TargetUpkeep::Tables*> TargetUpkeep::find_due(std::span<const RunResult> results) {
  std::vector<Tables*> due;
  for (std::size_t i = 0; i < results.size(); ++i) {
    for (const config::Target& target : pipelines_[i].targets) {
      if (!target.maintenance || !is_settled(target, results[i])) {
        continue;
      }
      std::vector<config::Target> sides;
      try {
        if (!tables_.contains(&target)) {
          sides = pipeline::side_targets(pipeline::with_stored_rules(environment_, target));
        }
      } catch (const Error& error) {
        // The run has published, so this must not fail it. The next round asks again.
        environment_.context.events.warn("Could not maintain {}: {}", target.table.to_string(), error.message());
        continue;
      }
      const auto entry = tables_.try_emplace(&target, Upkeep(target, pipelines_[i].spark)).first;
      for (config::Target& side : sides) {
        side.maintenance = target.maintenance;
        side.maintenance->stats_columns.reset();
        entry->second.sides.emplace_back(side.table, Upkeep(side, pipelines_[i].spark));
      }
      if (entry->second.target.is_due(environment_.context)) {
        due.push_back(&entry->second);
      }
    }
  }
  return due;
}

TargetUpkeep::Results TargetUpkeep::maintain(const Environment& environment, std::span<Tables* const> due) {
  Results results;
  for (Tables* tables : due) {
    if (environment.context.stop_requested) {
      break;
    }
    results.push_back(tables->target.run_round(environment));
    for (auto& [name, upkeep] : tables->sides) {
      // Most targets have few of them or none.
      if (maintenance::MaintenanceResult result = upkeep.run_round(environment);
          result.outcome() != "up_to_date" && !(result.error && result.error->kind() == ErrorKind::NotFound)) {
        results.push_back(std::move(result));
      }
    }
  }
  return results;
}

void TargetUpkeep::after_round(std::span<const RunResult> results, const MaintenanceReporter& report) {
  if (!aside_) {
    std::ranges::for_each(maintain(environment_, find_due(results)), report);
    return;
  }
  if (aside_->round.valid()) {
    if (aside_->round.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      return;
    }
    std::ranges::for_each(aside_->round.get(), report);
  }
  if (std::vector<Tables*> due = find_due(results); !due.empty()) {
    aside_->round = std::async(std::launch::async,
                               [&aside = *aside_, due = std::move(due)] { return maintain(aside.environment, due); });
  }
}

}  // namespace floeline::app
