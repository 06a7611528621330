#pragma once

#include "maintenance/rewrite.h"

namespace floeline::maintenance {

struct ManifestOptions {
  /// Whether to keep one manifest for each partition. It is recorded in the table, so it holds for later runs too.
  std::optional<bool> is_per_partition;
  /// If set, the statistics of all other columns are stripped, and no longer written.
  std::optional<std::vector<std::string>> stats_columns;
  bool is_dry_run = false;
};

struct ManifestResult {
  std::int64_t manifests_removed = 0;
  std::int64_t manifests_added = 0;
  std::int64_t manifests_kept = 0;
  std::int64_t bytes_removed = 0;
  /// Zero in a dry run, which writes nothing.
  std::int64_t bytes_added = 0;
};

/// Sets the table properties that the options stand for. True if any changed, or would have in a dry run.
bool record_manifest_options(const Context& context, Subject& subject, const ManifestOptions& options);

/// Regroups the entries of main's manifests by partition, in one `replace` snapshot. Only manifests that need it are
/// rewritten. Those that other commits add or replace meanwhile are left for the next time.
ManifestResult rewrite_manifests(const Context& context, Subject& subject, const ManifestOptions& options);

/// What rewrite_manifests() would do.
ManifestResult plan_manifests(const Context& context, const iceberg::Table& table, const ManifestOptions& options);

}  // namespace floeline::maintenance
