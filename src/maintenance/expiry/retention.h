#pragma once

#include "iceberg/metadata/metadata.h"

namespace floeline::maintenance {

constexpr std::int64_t kHourMs = 3'600'000;
constexpr std::int64_t kDayMs = 24 * kHourMs;
/// A file that nothing refers to may belong to a commit that is still to come, for this long.
constexpr std::int64_t kOrphanAgeMs = 3 * kDayMs;

/// The pipeline, if the ref is where one of its runs waits to be published or failed its audits:
/// `floeline-<pipeline>-<16 hex digits>`.
std::optional<std::string> pipeline_staged_on(std::string_view name, const iceberg::SnapshotRef& ref);

/// What has outlived the table's retention.
struct Outlived {
  std::vector<std::string> refs;
  /// Oldest first.
  std::vector<iceberg::SnapshotId> snapshots;
  /// How many more would go, if the pipelines' states did not rest on them.
  std::int64_t held_for_state = 0;
};

/// By the specification's rules and the `history.expire.*` properties. `max_age_ms` stands in for the table's
/// `max-snapshot-age-ms`, but not for a branch's own. Pure.
Outlived find_outlived(const iceberg::TableMetadata& metadata, std::int64_t now_ms,
                       std::optional<std::int64_t> max_age_ms);

}  // namespace floeline::maintenance
