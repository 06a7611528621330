#include "maintenance/expiry/old_metadata.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "iceberg/metadata/metadata_json.h"
#include "maintenance/auto_mode.h"
#include "maintenance/locations.h"

namespace floeline::maintenance {
namespace {

/// The metadata log in an old metadata file. Empty if the file is gone, damaged or another table's.
std::vector<iceberg::MetadataLogEntry> metadata_log_in(const iceberg::Table& table, const std::string& location) {
  try {
    iceberg::TableMetadata earlier = iceberg::read_metadata(*table.storage, location);
    if (earlier.uuid == table.metadata->uuid) {
      return std::move(earlier.metadata_log);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound && error.kind() != ErrorKind::Corrupt) {
      throw;
    }
  }
  return {};
}

bool is_stored(io::Storage& storage, const std::string& location) {
  try {
    return storage.open(location)->size() >= 0;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound) {
      throw;
    }
    return false;
  }
}

}  // namespace

std::vector<std::string> superseded_metadata_files(const Context& context, const iceberg::Table& table) {
  const OwnFolders folders(*table.metadata);
  std::vector<iceberg::MetadataLogEntry> log = table.metadata->metadata_log;
  std::unordered_set<std::string> names;
  for (const iceberg::MetadataLogEntry& entry : log) {
    names.emplace(file_name_of(entry.location));
  }
  std::vector<std::string> files;
  while (!log.empty() && folders.contain(log.front().location)) {
    context.throw_if_stopped();
    log = metadata_log_in(table, log.front().location);
    for (const iceberg::MetadataLogEntry& entry : log | std::views::reverse) {
      if (!folders.contain(entry.location) || !names.emplace(file_name_of(entry.location)).second) {
        return files;
      }
      files.push_back(entry.location);
    }
  }
  return files;
}

std::int64_t remove_old_metadata(const Context& context, const iceberg::Table& table, bool is_dry_run) {
  if (!table.metadata->boolean_property(kDeleteAfterCommitProperty, true)) {
    return 0;
  }
  std::vector<std::string> files = superseded_metadata_files(context, table);
  // Deleting oldest first keeps the rest findable after an interruption. So the files that still exist are a prefix.
  files.erase(std::ranges::partition_point(files, [&](const auto& file) { return is_stored(*table.storage, file); }),
              files.end());
  for (auto file = files.rbegin(); !is_dry_run && file != files.rend(); ++file) {
    context.throw_if_stopped();
    table.storage->remove(*file);
  }
  return std::ssize(files);
}

}  // namespace floeline::maintenance
