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

struct Retention {
  /// Overrides the table's `max-snapshot-age-ms`, but not a branch's own.
  std::optional<std::int64_t> max_age_ms;
  /// Nobody asked for this expiry. A snapshot's age then counts from when the next replaced it, since until then anyone
  /// may have begun to read it.
  bool is_automatic = false;
  /// Pins and staged runs stay however old they are, as they do in an automatic expiry.
  bool spares_awaited = false;
  /// A service expires snapshots by their age, so they are only thinned.
  bool is_managed = false;
};

std::int64_t max_snapshot_age_ms(const iceberg::TableMetadata& metadata, const Retention& retention);

/// Applies the specification's retention rules, the `history.expire.*` properties and thinning, without I/O.
Outlived find_outlived(const iceberg::TableMetadata& metadata, std::int64_t now_ms, const Retention& retention = {});

}  // namespace floeline::maintenance
