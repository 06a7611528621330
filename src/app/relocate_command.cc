#include "app/relocate_command.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "catalog/common.h"
#include "config/catalogs/catalog_options.h"
#include "config/pipeline.h"
#include "iceberg/metadata/metadata_json.h"
#include "maintenance/locations.h"

namespace floeline::app {
namespace {

class Relocator {
 public:
  Relocator(const Context& context, const config::CatalogSettings& settings, const std::string& catalog,
            RelocateReport& report)
      : context_(context),
        options_(config::sqlite_options(settings, catalog)),
        storage_(remote::open_storage(context, config::storage_options(settings.of(catalog)))),
        report_(report) {}

  /// A damaged table does not hold back the others.
  void relocate_moved(std::optional<Error>& failure) {
    for (const catalog::MovedTable& table : catalog::find_moved_tables(context_, options_)) {
      try {
        relocate(table);
      } catch (const Error& error) {
        context_.throw_if_stopped();
        if (failure) {
          context_.events.warn("{}", failure->message());
        }
        failure = error.at(fmt::format("Cannot relocate {}", table.name.to_string()));
      }
    }
  }

  void copy_in(const catalog::TableName& name) {
    const auto location = catalog::metadata_location_of(context_, options_, name);
    if (!location) {
      throw Error(ErrorKind::NotFound, "Table {} does not exist", name.to_string());
    }
    const catalog::Move move{
        .from = iceberg::read_metadata(*storage_, *location).location,
        .to = catalog::subfolder(catalog::subfolder(options_.warehouse, name.name_space), name.table)};
    const std::string from = maintenance::normal_location(move.from);
    const std::string to = maintenance::normal_location(move.to);
    if (std::error_code ignored; from != to && !std::filesystem::equivalent(from, to, ignored)) {
      relocate({.name = name, .metadata_location = *location, .moves = {move}});
    } else if (std::ranges::none_of(report_.tables, [&](const auto& done) { return done.table == name.to_string(); })) {
      context_.events.info("{} is in the warehouse {} already. To copy it elsewhere, set another in floeline.yaml.",
                           name.to_string(), options_.warehouse);
    }
  }

 private:
  void relocate(const catalog::MovedTable& table) {
    catalog::settle_database(context_, options_, table.moves);
    const auto files = maintenance::relocate(context_, storage_, table, [&](const std::string& location) {
      if (!catalog::commit_relocation(context_, options_, table, location)) {
        throw Error(ErrorKind::Transient, "Someone changed the table meanwhile").with_hint("Run it again.");
      }
    });
    report_.tables.push_back({.table = table.name.to_string(), .move = table.moves.front(), .files = files});
  }

  const Context& context_;
  catalog::SqliteCatalogOptions options_;
  std::shared_ptr<io::Storage> storage_;
  RelocateReport& report_;
};

}  // namespace

RelocateReport relocate(const Context& context, const RelocateCommand& command,
                        const std::optional<std::string>& config_file, const std::string& default_catalog) {
  const config::CatalogSettings settings = config::gather_catalog_settings(config_file);
  const std::string chosen = !default_catalog.empty()   ? default_catalog
                             : settings.default_catalog ? settings.default_catalog->value()
                                                        : "default";
  std::set<std::string> names = {chosen, "default"};
  for (const auto& [name, properties] : settings.catalogs) {
    names.insert(name);
  }
  RelocateReport report;
  std::optional<Error> failure;
  for (const std::string& name : names) {
    if (name == chosen ? config::catalog_kind(settings.of(name)) == config::CatalogKind::Sqlite
                       : config::names_sqlite(settings.of(name))) {
      Relocator(context, settings, name, report).relocate_moved(failure);
    }
  }
  if (failure) {
    throw Error(*failure);
  }
  for (const std::string& text : command.tables) {
    const auto table = config::TableRef::parse(text);
    const std::string name = table.catalog.empty() ? chosen : table.catalog;
    if (config::catalog_kind(settings.of(name)) != config::CatalogKind::Sqlite) {
      throw Error(ErrorKind::Usage, "{} is not in a SQLite catalog, and only those are copied with a project", text);
    }
    Relocator(context, settings, name, report).copy_in(table.name);
  }
  return report;
}

}  // namespace floeline::app
