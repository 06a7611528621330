#pragma once

#include <mutex>
#include <unordered_set>

#include "iceberg/manifests/manifest.h"
#include "maintenance/rewrite.h"

namespace floeline::maintenance {

/// The statistics files that the metadata names, and the file ledgers of the states in its snapshots and properties.
std::vector<std::string> side_files_of(const iceberg::TableMetadata& metadata);

/// Visits every file reachable from a table's snapshots. Given a later version of the table, it reads only what is new.
class ReachableFiles {
 public:
  /// Called by one thread at a time, and perhaps more than once for a file.
  using Visitor = std::function<void(std::string_view location)>;

  /// With `passes_over_missing`, a manifest or a list that is gone is taken to be empty.
  ReachableFiles(const Context& context, Visitor visit, bool passes_over_missing = false)
      : context_(context), visit_(std::move(visit)), passes_over_missing_(passes_over_missing) {}

  /// Visits the manifest lists, the manifests and the side files.
  void visit_metadata_files(const iceberg::Table& table);
  /// Visits the live data and delete files of the manifests found so far.
  void visit_content_files(const iceberg::Table& table);

 private:
  [[nodiscard]] std::function<void(std::size_t)> as_task(std::function<void(std::size_t)> read) const;

  const Context& context_;
  Visitor visit_;
  bool passes_over_missing_;
  std::mutex mutex_;
  std::unordered_set<iceberg::SnapshotId> snapshots_seen_;
  std::unordered_set<std::string> manifests_seen_;
  std::vector<iceberg::ManifestFile> manifests_unread_;
};

/// Runs `read`. If a file was missing because someone else has expired snapshots meanwhile, reloads the table and runs
/// `read` again.
void despite_other_expiry(const Context& context, Subject& subject, const std::function<void()>& read);

}  // namespace floeline::maintenance
