#pragma once

#include "maintenance/rewrite.h"

namespace floeline::cluster {
class Cluster;
// Compaction: ranks a table's partitions, and rewrites the small files and deletes of the worst.

}  // namespace floeline::cluster

namespace floeline::maintenance {

/// One partition's files, and what compacting it would do. It comes from metadata alone.
struct PartitionHealth {
  /// The partition's name for people, such as "day=2026-03-01". Empty for an unpartitioned table.
  std::string name;
  std::int64_t data_files = 0;
  std::int64_t small_files = 0;
  std::int64_t data_bytes = 0;
  std::int64_t rows = 0;
  std::int64_t delete_files = 0;
  /// The delete files that apply to no live data file.
  std::int64_t dangling_delete_files = 0;
  /// The number of records in the partition's delete files.
  std::int64_t deletes = 0;
  /// How many fewer files the partition would have after compaction. Zero if compaction would leave it alone.
  std::int64_t files_saved = 0;
};

/// Every partition of main, the worst first. Manifests are streamed, and only digests of their entries are kept.
std::vector<PartitionHealth> rank_partitions(const Context& context, const iceberg::Table& table);

struct CompactionOptions {
  /// How many of the worst partitions to take.
  std::int64_t top = 1000;
  /// A predicate over the table's current schema. Only partitions that may hold such rows are considered.
  iceberg::Expression filter;
  bool is_dry_run = false;
  /// If set, the files are rewritten by tasks on this cluster.
  cluster::Cluster* cluster = nullptr;
};

/// What was done. In a dry run, what would be, with the outputs estimated.
struct CompactionResult {
  std::int64_t partitions = 0;
  std::int64_t data_files_removed = 0;
  std::int64_t delete_files_removed = 0;
  std::int64_t data_files_added = 0;
  std::int64_t bytes_removed = 0;
  std::int64_t bytes_added = 0;
  std::int64_t commits = 0;

  CompactionResult& operator+=(const CompactionResult& other);
};

/// Rewrites the unhealthy files of the worst partitions, committing in groups. Deletes that land meanwhile are mapped
/// onto the new files. If a data file cannot be read, the others are still compacted before the error is thrown.
CompactionResult compact(const Context& context, Subject& subject, const CompactionOptions& options);

}  // namespace floeline::maintenance
