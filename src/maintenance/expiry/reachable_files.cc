#include "maintenance/expiry/reachable_files.h"

#include <algorithm>

#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/metadata/json_object.h"
#include "maintenance/file_stage.h"
#include "maintenance/locations.h"
#include "maintenance/metadata_commit.h"

namespace floeline::maintenance {
namespace {

/// The state is searched as text, so that a state written by a later release protects its files too.
void add_files_of_state(const iceberg::Properties& properties, std::vector<std::string>& files) {
  const auto state = properties.find(commit::kStateKey);
  if (state == properties.end()) {
    return;
  }
  const std::string& text = state->second;
  for (std::size_t at = text.find(kOwnFolder); at != std::string::npos; at = text.find(kOwnFolder, at + 1)) {
    const std::size_t start = text.rfind('"', at) + 1;
    files.push_back(text.substr(start, text.find('"', at) - start));
  }
}

}  // namespace

std::vector<std::string> side_files_of(const iceberg::TableMetadata& metadata) {
  std::vector<std::string> files;
  const Json other = iceberg::object_with(metadata.other_keys);
  for (const char* key : {"statistics", "partition-statistics"}) {
    for (const Json& file : other.value(key, Json::array())) {
      if (const auto path = file.find("statistics-path"); path != file.end() && path->is_string()) {
        files.push_back(*path);
      }
    }
  }
  add_files_of_state(metadata.properties, files);
  for (const iceberg::Snapshot& snapshot : metadata.snapshots) {
    add_files_of_state(snapshot.summary, files);
  }
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
  return files;
}

std::function<void(std::size_t)> ReachableFiles::as_task(std::function<void(std::size_t)> read) const {
  return [this, read = std::move(read)](std::size_t i) {
    try {
      read(i);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::NotFound || !passes_over_missing_) {
        throw;
      }
    }
  };
}

void ReachableFiles::visit_metadata_files(const iceberg::Table& table) {
  std::ranges::for_each(side_files_of(*table.metadata), visit_);
  std::vector<const iceberg::Snapshot*> snapshots;
  for (const iceberg::Snapshot& snapshot : table.metadata->snapshots) {
    if (snapshots_seen_.insert(snapshot.id).second) {
      snapshots.push_back(&snapshot);
    }
  }
  const auto location_of = [&](std::size_t i) { return list_of(*snapshots[i]); };
  run_file_stage(context_, table, "Reading manifest lists", snapshots.size(), location_of, as_task([&](std::size_t i) {
                   std::vector<iceberg::ManifestFile> manifests =
                       iceberg::read_manifest_list(context_, table, snapshots[i]);
                   const std::scoped_lock lock(mutex_);
                   if (!snapshots[i]->manifest_list.empty()) {
                     visit_(snapshots[i]->manifest_list);
                   }
                   for (iceberg::ManifestFile& manifest : manifests) {
                     if (manifests_seen_.insert(manifest.path).second) {
                       visit_(manifest.path);
                       manifests_unread_.push_back(std::move(manifest));
                     }
                   }
                 }));
}

void ReachableFiles::visit_content_files(const iceberg::Table& table) {
  const std::vector<iceberg::ManifestFile> manifests = std::exchange(manifests_unread_, {});
  // Every manifest is read, even if the list counts no live file in it: a wrong count would get live files deleted.
  const auto location_of = [&](std::size_t i) { return &manifests[i].path; };
  run_file_stage(context_, table, "Reading manifests", manifests.size(), location_of, as_task([&](std::size_t i) {
                   iceberg::ManifestReader reader(context_, table, manifests[i], {});
                   while (const iceberg::ManifestEntry* entry = reader.next()) {
                     if (entry->status != iceberg::EntryStatus::Deleted) {
                       const std::scoped_lock lock(mutex_);
                       visit_(entry->file.path);
                     }
                   }
                 }));
}

void despite_other_expiry(const Context& context, Subject& subject, const std::function<void()>& read) {
  for (int attempt = 0;; ++attempt) {
    const std::shared_ptr<const iceberg::TableMetadata> before = subject.table.metadata;
    try {
      read();
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::NotFound) {
        throw;
      }
      const std::shared_ptr<const iceberg::TableMetadata> latest = subject.table.metadata;
      reload(subject);
      const auto is_kept = [&](const iceberg::Snapshot& one) {
        return subject.table.metadata->snapshots.contains(one.id);
      };
      if (std::ranges::all_of(before->snapshots, is_kept) && std::ranges::all_of(latest->snapshots, is_kept)) {
        throw;
      }
      commit::back_off(context, attempt, error.message());
    }
  }
}

}  // namespace floeline::maintenance
