#include "env/drop.h"

#include "catalog/env_catalog.h"
#include "lifecycle/drop.h"
#include "lifecycle/side_tables.h"
#include "observability/history.h"

namespace floeline::env {
namespace {

/// Those among them that are the environment's.
std::vector<maintenance::Subject> own_tables(const std::string& env, catalog::Catalog& catalog,
                                             std::span<const catalog::TableName> names) {
  std::vector<maintenance::Subject> subjects;
  for (const catalog::TableName& name : names) {
    std::optional<iceberg::Table> table = name.name_space.starts_with(env + "_") ? catalog.find(name) : std::nullopt;
    if (table && catalog::belongs_to_env(env, *table)) {
      subjects.push_back({.catalog = &catalog, .name = name, .table = std::move(*table)});
    }
  }
  return subjects;
}

void purge(const Context& context, maintenance::Subject& subject) {
  if (!subject.abilities().is_managed) {
    observability::remove_history(subject.table, {});
  }
  lifecycle::drop_table(context, subject, /*purges=*/true);
}

}  // namespace

lifecycle::Report drop_table_or_env(const pipeline::Environment& environment, const lifecycle::DropCommand& command) {
  const std::string& env = environment.catalogs.env();
  if (env.empty() == command.table.name.table.empty()) {
    throw Error(ErrorKind::Usage, "drop takes either a table or --env")
        .with_hint("One table of an environment goes by its whole name, such as dev_analytics.channels.");
  }
  if (env.empty()) {
    return lifecycle::drop(environment, command);
  }
  const lifecycle::Consent consent = command.consent;
  catalog::Catalog& catalog = environment.catalogs.get("");
  lifecycle::Report report{.table = "The environment " + env, .verb = "dropped"};
  for (maintenance::Subject& subject : own_tables(env, catalog, catalog.list())) {
    report.changes.push_back("drop " + subject.table.name);
    if (consent == lifecycle::Consent::Given) {
      purge(environment.context, subject);
    }
  }
  report.is_done = consent == lifecycle::Consent::Given || report.changes.empty();
  return report;
}

void drop_with_sides(const pipeline::Environment& environment, const config::TableRef& name) {
  catalog::Catalog& catalog = environment.catalogs.of(name);
  // The target goes first, since without it the next run drops the rest.
  std::vector names = {name.name};
  for (const lifecycle::Side& side : lifecycle::side_tables_of(catalog, name.name)) {
    names.push_back(side.subject.name);
  }
  for (maintenance::Subject& subject : own_tables(environment.catalogs.env(), catalog, names)) {
    purge(environment.context, subject);
  }
}

}  // namespace floeline::env
