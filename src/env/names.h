#pragma once

// Which table a name means under --env.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/catalogs/catalogs.h"
#include "config/pipeline.h"

namespace floeline::env {

/// Throws Usage.
void check_name(const std::string& env);

/// The environment's name for production's table.
config::TableRef in_env(const config::Catalogs& catalogs, config::TableRef table);

/// The environment's table if it has one, and otherwise production's. Throws if that has lost its files.
config::TableRef table_to_read(config::Catalogs& catalogs, const config::TableRef& table);

/// The tables of each environment in the catalog.
std::map<std::string, std::vector<catalog::TableName>> environments_in(catalog::Catalog& catalog);

enum class Missing : std::uint8_t {
  /// The command makes the targets that the environment lacks.
  AreMade,
  /// Such targets keep production's names, for a command that shows what a run would make of them.
  StayInProduction,
};

/// Gives the pipelines the environment's tables as their targets and, where it has or will have them, as their sources.
/// They lose their sinks. One that cannot be moved gets a fault.
void move_to_env(config::Catalogs& catalogs, std::span<config::Pipeline> pipelines, Missing missing);

/// Whether the environment has one of the targets of a pipeline that has not been moved.
bool has_target_of(config::Catalogs& catalogs, const config::Pipeline& pipeline);

}  // namespace floeline::env
