#include "pipeline/upkeep.h"

#include <algorithm>

#include "pipeline/publish/side_table.h"

namespace floeline::pipeline {

maintenance::MaintenanceOptions maintenance_options_of(const config::Target& target) {
  const config::Maintenance config = target.maintenance.value_or(config::Maintenance{});
  maintenance::MaintenanceOptions options{.manifest_per_partition = config.manifest_per_partition,
                                          .stats_columns = config.stats_columns,
                                          .expire_older_than_ms = config.expire_older_than_ms,
                                          .table_properties = target.properties,
                                          .spares_awaited = true};
  options.top = config.top.value_or(options.top);
  if (!config.only.empty()) {
    options.steps.clear();
    for (const std::string& name : config.only) {
      options.steps.insert(maintenance::parse_step(name));
    }
  }
  return options;
}

const iceberg::Table* settled_table(const config::Target& target, const RunResult& result) {
  const auto found = std::ranges::find(result.targets, target.table.to_string(), &TargetResult::table);
  const bool is_settled =
      !result.error && found != result.targets.end() && found->snapshot_id && !found->branch && found->stored.metadata;
  return is_settled ? &found->stored : nullptr;
}

maintenance::DueWork due_upkeep(const Environment& environment, const config::Target& target,
                                const iceberg::Table& table) try {
  if (!target.is_maintained) {
    return {};
  }
  return maintenance::find_due_work({&environment.catalogs.of(target.table), target.table.name, table},
                                    environment.context.clock.now_ms(), maintenance_options_of(target));
} catch (const Error&) {
  // So that keep_up() meets the error too, and reports it.
  return {.needs_snapshot = true};
}

std::vector<maintenance::MaintenanceResult> keep_up(const Environment& environment, const config::Target& target,
                                                    const iceberg::Table& table,
                                                    const std::optional<config::Spark>& spark) {
  std::vector<maintenance::MaintenanceResult> results;
  if (due_upkeep(environment, target, table).empty()) {
    return results;
  }
  try {
    const Environment round = for_one_run(environment, spark);
    maintenance::MaintenanceOptions options = maintenance_options_of(target);
    options.cluster = round.cluster.get();
    catalog::Catalog& catalog = environment.catalogs.of(target.table);
    maintenance::Subject subject{.catalog = &catalog, .name = target.table.name, .table = table};
    results.push_back(maintenance::maintain_if_due(environment.context, subject, options));
    // They take no more commits than the target does, so they are looked at only when it is.
    options.stats_columns.reset();
    for (const config::Target& side : side_targets(with_stored_rules(environment, target))) {
      if (std::optional<iceberg::Table> found = catalog.find(side.table.name)) {
        subject = {.catalog = &catalog, .name = side.table.name, .table = std::move(*found)};
        results.push_back(maintenance::maintain_if_due(environment.context, subject, options));
      }
    }
  } catch (const Error& error) {
    results.push_back({.table = table.name, .error = error.at(table.name)});
  }
  std::erase_if(results, [](const maintenance::MaintenanceResult& result) { return result.outcome() == "up_to_date"; });
  return results;
}

}  // namespace floeline::pipeline
