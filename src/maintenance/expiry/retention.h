#pragma once

#include "iceberg/metadata/metadata.h"

namespace floeline::maintenance {

constexpr std::int64_t kHourMs = 3'600'000;
constexpr std::int64_t kDayMs = 24 * kHourMs;
/// An unreferenced file younger than this may belong to a commit that is still to come.
constexpr std::int64_t kOrphanAgeMs = 3 * kDayMs;

/// The pipeline's name if the ref is a staging branch, `floeline-<pipeline>-<16 hex digits>`. Such a branch holds a run
/// that waits to be published or that failed its audits.
std::optional<std::string> pipeline_staged_on(std::string_view name, const iceberg::SnapshotRef& ref);

/// What has outlived the table's retention.
struct Outlived {
  std::vector<std::string> refs;
  /// Oldest first.
  std::vector<iceberg::SnapshotId> snapshots;
  /// How many more snapshots would expire, if they were not needed to read the pipelines' states.
  std::int64_t held_for_state = 0;
};

/// Applies the specification's retention rules and the `history.expire.*` properties, without I/O. `max_age_ms`
/// overrides the table's `max-snapshot-age-ms`, but not a branch's own.
Outlived find_outlived(const iceberg::TableMetadata& metadata, std::int64_t now_ms,
                       std::optional<std::int64_t> max_age_ms);

}  // namespace floeline::maintenance
