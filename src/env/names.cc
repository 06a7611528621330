#include "env/names.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "catalog/env_catalog.h"
#include "env/borrowing.h"
#include "pipeline/definition/dependencies.h"
#include "sources/table/table_source.h"

namespace floeline::env {
namespace {

/// Nothing if the table of that name is someone else's.
std::optional<iceberg::Table> find_own(config::Catalogs& catalogs, const config::TableRef& name) {
  std::optional<iceberg::Table> table = catalogs.of(name).find(name.name);
  return table && catalog::belongs_to_env(catalogs.env(), *table) ? table : std::nullopt;
}

class Mover {
 public:
  Mover(config::Catalogs& catalogs, std::span<const config::Pipeline> pipelines, Missing missing)
      : catalogs_(catalogs), missing_(missing) {
    for (const config::Pipeline& pipeline : pipelines) {
      for (const config::Target& target : pipeline.targets) {
        written_.insert(catalogs.key_of(target.table));
      }
    }
  }

  void move(config::Pipeline& pipeline) {
    for (config::Target& target : pipeline.targets) {
      move(target);
    }
    for (sources::SourcePtr& source : pipeline.sources) {
      if (const auto* table = dynamic_cast<const sources::TableSource*>(source.get())) {
        sources::TableSettings settings = table->settings;
        settings.table = to_read(settings.table);
        source = std::make_shared<sources::TableSource>(source->name, std::move(settings), source->place);
      }
    }
    for (config::Target& target : pipeline.targets) {
      const std::optional<iceberg::Table> found = catalogs_.of(target.table).find(target.table.name);
      if (missing_ == Missing::AreMade && found && !catalog::belongs_to_env(catalogs_.env(), *found)) {
        throw catalog::not_in_env(catalogs_.env(), target.table.name).at(target.place);
      }
      for (config::Audit& audit : target.audits) {
        if (const std::optional<config::TableRef> table = pipeline::table_referred_to(audit)) {
          std::get<config::ReferencesAudit>(audit.rule).table = to_read(*table).to_string();
        }
      }
    }
  }

 private:
  void move(config::Target& target) {
    target.table = to_write(target.table);
    target.sinks.clear();
    target.maintenance.reset();
    // They would put its files among production's.
    std::erase_if(target.properties, [](const auto& property) {
      return property.first.starts_with("write.") && property.first.ends_with(".path");
    });
    target.properties.erase("gc.enabled");
  }

  config::TableRef to_write(const config::TableRef& table) {
    config::TableRef own = in_env(catalogs_, table);
    if (missing_ == Missing::AreMade) {
      return own;
    }
    const std::optional<iceberg::Table> found = find_own(catalogs_, own);
    return found && !has_lost_files(catalogs_, own, *found) ? own : table;
  }

  config::TableRef to_read(const config::TableRef& table) {
    return written_.contains(catalogs_.key_of(table)) ? to_write(table) : table_to_read(catalogs_, table);
  }

  config::Catalogs& catalogs_;
  Missing missing_;
  std::set<std::string> written_;
};

}  // namespace

void check_name(const std::string& env) {
  constexpr std::size_t kLongest = 64;
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (env.empty() || env.size() > kLongest || !std::ranges::all_of(env, is_allowed)) {
    throw Error(ErrorKind::Usage, "--env cannot be '{}'", printable(env))
        .with_hint("Give up to {} letters, digits, '_' and '-', such as dev.", kLongest);
  }
}

config::TableRef in_env(const config::Catalogs& catalogs, config::TableRef table) {
  table.name = catalog::name_in_env(catalogs.env(), std::move(table.name));
  return table;
}

config::TableRef table_to_read(config::Catalogs& catalogs, const config::TableRef& table) {
  const config::TableRef own = in_env(catalogs, table);
  const std::optional<iceberg::Table> found = catalogs.env().empty() ? std::nullopt : find_own(catalogs, own);
  if (found && has_lost_files(catalogs, own, *found)) {
    throw Error(ErrorKind::NotFound, "{} began with files that production no longer keeps", own.to_string())
        .with_hint("Run its pipeline with --env {}, which builds it again.", catalogs.env());
  }
  return found ? own : table;
}

std::map<std::string, std::vector<catalog::TableName>> environments_in(catalog::Catalog& catalog) {
  std::map<std::string, std::vector<catalog::TableName>> environments;
  for (const catalog::TableName& name : catalog.list()) {
    std::optional<iceberg::Table> table;
    std::vector<Error> unreadable;
    note_failure(unreadable, [&] { table = name.name_space.contains('_') ? catalog.find(name) : std::nullopt; });
    if (table && table->metadata->properties.contains(catalog::kEnvProperty)) {
      environments[table->metadata->properties.at(catalog::kEnvProperty)].push_back(name);
    }
  }
  return environments;
}

void move_to_env(config::Catalogs& catalogs, std::span<config::Pipeline> pipelines, Missing missing) {
  Mover mover(catalogs, pipelines, missing);
  for (config::Pipeline& pipeline : pipelines) {
    std::vector<Error> failures;
    if (!note_failure(failures, [&] { mover.move(pipeline); }) && !pipeline.fault) {
      pipeline.fault = failures.front();
    }
  }
}

bool has_target_of(config::Catalogs& catalogs, const config::Pipeline& pipeline) {
  return std::ranges::any_of(pipeline.targets, [&](const config::Target& target) {
    return find_own(catalogs, in_env(catalogs, target.table)).has_value();
  });
}

}  // namespace floeline::env
