#include "lifecycle/drop.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "catalog/adapted_catalog.h"
#include "catalog/env_catalog.h"
#include "commit/snapshot_summary.h"
#include "config/catalogs/catalogs.h"
#include "data/index/table_indexes.h"
#include "exec/stage.h"
#include "iceberg/metadata/metadata_json.h"
#include "iceberg/metadata/metadata_text.h"
#include "lifecycle/side_tables.h"
#include "maintenance/expiry/orphans.h"
#include "maintenance/expiry/reachable_files.h"
#include "maintenance/locations.h"
#include "maintenance/metadata_commit.h"
#include "observability/history.h"
#include "sources/table/pins.h"
#include "sources/table/table_offset.h"

namespace floeline::lifecycle {
namespace {

void remove_own(const Context& context, const iceberg::Table& table, std::vector<std::string> files) {
  const maintenance::OwnFolders folders(*table.metadata);
  std::erase_if(files, [&](const std::string& file) { return !folders.contain(file); });
  exec::run_stage(context, "Deleting files", files.size(), [&](std::size_t i) { table.storage->remove(files[i]); });
}

/// A file goes before the one that names it, so that what is left can still be found.
void remove_content(const Context& context, maintenance::Subject& subject) {
  std::vector<std::string> files;
  maintenance::ReachableFiles reachable(
      context, [&](std::string_view file) { files.emplace_back(file); }, /*passes_over_missing=*/true);
  reachable.visit_metadata_files(subject.table);
  std::vector<std::string> lists = std::exchange(files, {});
  reachable.visit_content_files(subject.table);
  for (const data::ListedSegment& segment : data::list_segments(*subject.table.metadata)) {
    files.push_back(segment.location(*subject.table.metadata));
  }
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
  remove_own(context, subject.table, std::move(files));
  const auto manifests = std::ranges::partition(
      lists, [](const std::string& file) { return maintenance::file_name_of(file).starts_with("snap-"); });
  remove_own(context, subject.table, {manifests.begin(), manifests.end()});
  remove_own(context, subject.table, {lists.begin(), manifests.begin()});
  try {
    maintenance::remove_orphans(context, subject, {.is_automatic = true, .takes_all = true});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw;
    }
    context.events.warn("Files that {} no longer referred to may be left: {}", subject.table.name, error.message());
  }
}

/// They hold no rows, so little is left if this does not finish.
void remove_metadata_files(const Context& context, const iceberg::Table& table) try {
  std::vector<std::string> files;
  table.storage->list(table.metadata->metadata_location(""), [&](const io::ListedFile& file) {
    if (file.location.contains(".metadata.json") && !iceberg::is_view_metadata(*table.storage, file.location) &&
        iceberg::read_metadata(*table.storage, file.location).uuid == table.metadata->uuid) {
      files.push_back(file.location);
    }
  });
  remove_own(context, table, std::move(files));
  maintenance::remove_empty_folders(table.metadata->location);
} catch (const Error& error) {
  context.events.warn("Metadata files of {} are left: {}", table.name, error.message());
}

/// Empty if its files are its own to delete.
std::string why_files_are_shared(const maintenance::Subject& subject) {
  if (!subject.abilities().keeps_history) {
    return "other branches of its catalog may need its files";
  }
  // Only files in its own folder are ever deleted, and those that an environment has borrowed are elsewhere.
  const iceberg::TableMetadata& metadata = *subject.table.metadata;
  return metadata.boolean_property("gc.enabled", true) || metadata.properties.contains(catalog::kBorrowedProperty)
             ? ""
             : "it sets gc.enabled to false, so its files may be shared";
}

struct PinsOn {
  maintenance::Subject source;
  std::vector<iceberg::Update> removals;
};

/// A state names its sources only by their UUIDs, so tables are opened until all of those are found.
std::vector<PinsOn> pins_of(const pipeline::Environment& environment, const maintenance::Subject& target) {
  const iceberg::TableMetadata& metadata = *target.table.metadata;
  std::map<std::string, std::vector<std::string>> prefixes;
  for (const auto& [pipeline, state] : commit::read_state(metadata, metadata.head()).pipelines) {
    for (const auto& [source, stored] : state.offsets) {
      if (const auto offset = sources::TableOffset::parse(&stored)) {
        prefixes[offset->table_uuid].push_back(sources::pin_prefix(pipeline, metadata));
      }
    }
  }
  std::vector<PinsOn> pins;
  std::vector catalogs = {target.catalog, &environment.catalogs.get("")};
  catalogs.erase(std::ranges::unique(catalogs).begin(), catalogs.end());
  for (catalog::Catalog* catalog : catalogs) {
    for (const catalog::TableName& name : prefixes.empty() ? std::vector<catalog::TableName>{} : catalog->list()) {
      std::optional<iceberg::Table> table;
      try {
        table = prefixes.empty() ? std::nullopt : catalog->find(name);
      } catch (const Error& error) {
        // One that cannot be read was no source.
        if (error.kind() == ErrorKind::Transient || error.kind() == ErrorKind::Interrupted) {
          throw;
        }
      }
      if (const auto wanted = prefixes.extract(table ? table->metadata->uuid : "")) {
        PinsOn found{.source = {catalog, name, *table}};
        for (const auto& [ref, unused] : table->metadata->refs) {
          if (std::ranges::any_of(wanted.mapped(),
                                  [&](const std::string& prefix) { return ref.starts_with(prefix); })) {
            found.removals.emplace_back(iceberg::RemoveRef{ref});
          }
        }
        pins.push_back(std::move(found));
      }
    }
  }
  std::erase_if(pins, [](const PinsOn& some) { return some.removals.empty(); });
  return pins;
}

Report drop_view(catalog::ViewCatalog& views, const DropCommand& command) {
  if (command.consent == Consent::Given) {
    views.drop(command.table.name);
  }
  return {.table = command.table.to_string(),
          .verb = "dropped",
          .is_done = command.consent == Consent::Given,
          .changes = {"drop the view " + command.table.to_string()}};
}

std::string size_of(const iceberg::Table& table) {
  const auto total = [&](const char* key) { return commit::count_in_summary(table.metadata->head(), key).value_or(0); };
  return fmt::format("{} ({}, {})", table.name,
                     format_count(total("total-records") - total("total-position-deletes"), "row"),
                     format_count(static_cast<std::int64_t>(table.metadata->snapshots.size()), "snapshot"));
}

}  // namespace

void drop_table(const Context& context, maintenance::Subject& subject, bool purges) {
  const bool removes_files = purges && !subject.abilities().is_managed && why_files_are_shared(subject).empty();
  if (removes_files) {
    remove_content(context, subject);
  }
  subject.catalog->drop(subject.name);
  if (removes_files) {
    remove_metadata_files(context, subject.table);
  }
}

Report drop(const pipeline::Environment& environment, const DropCommand& command) {
  const Context& context = environment.context;
  if (catalog::ViewCatalog* views = environment.catalogs.of(command.table).views();
      views != nullptr && !environment.catalogs.of(command.table).find(command.table.name) &&
      views->find(command.table.name)) {
    return drop_view(*views, command);
  }
  maintenance::Subject subject = subject_of(environment, command.table);
  const iceberg::Table table = subject.table;
  if (const std::string reason = why_files_are_shared(subject); command.purges && !reason.empty()) {
    throw Error(ErrorKind::Config, "{} cannot be purged: {}", table.name, reason).with_hint("Drop it without --purge.");
  }
  if (!command.purges && subject.abilities().is_managed) {
    throw Error(ErrorKind::Usage, "The service that manages {} deletes its files with it", table.name)
        .with_hint("Add --purge.");
  }
  std::vector<Side> sides = side_tables_of(*subject.catalog, subject.name);
  std::vector<PinsOn> pins = pins_of(environment, subject);
  const std::string action = command.purges ? "drop and delete the files of " : "drop ";
  Report report{.table = command.table.to_string(), .verb = "dropped", .changes = {action + size_of(table)}};
  for (const Side& side : sides) {
    report.changes.push_back(action + size_of(side.subject.table));
    if (side.kind == Side::Kind::Erased) {
      report.notes.emplace_back("What was erased from it is forgotten, and would come back with its files or records.");
    }
  }
  for (const PinsOn& some : pins) {
    report.changes.push_back("remove its pins on " + some.source.table.name);
  }
  if (!command.purges) {
    report.notes.push_back(fmt::format("Its files stay in {}.", table.metadata->location));
  }
  if (command.consent != Consent::Given) {
    return report;
  }
  if (command.purges || !sides.empty()) {
    mark_unfinished(context, subject, "drop");
  }
  for (PinsOn& some : pins) {
    maintenance::commit_metadata(context, some.source,
                                 [&](const auto&) { return catalog::TableCommit{.updates = some.removals}; });
  }
  for (Side& side : sides) {
    drop_table(context, side.subject, command.purges);
  }
  if (!subject.abilities().is_managed) {
    observability::remove_history(table, writers_of(*table.metadata));
  }
  drop_table(context, subject, command.purges);
  report.is_done = true;
  return report;
}

}  // namespace floeline::lifecycle
