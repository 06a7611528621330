#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/json/json.h"

// What an upsert remembers of a Debezium topic beside its offsets.

namespace floeline::sources {

/// A place in PostgreSQL's stream of changes. Its `lsn` is 0 if an event has none.
struct EventPosition {
  std::int64_t last_commit_lsn = 0;
  std::int64_t lsn = 0;
  /// 1 for the create that follows the delete of a key change.
  std::int64_t step = 0;

  auto operator<=>(const EventPosition&) const = default;
};

struct PartitionProgress {
  /// All the partition's events from the one to the other have been read. None was committed after `committed_us`.
  EventPosition first;
  EventPosition last;
  std::int64_t committed_us = 0;
  /// When the connector sent the last event that has no position.
  std::int64_t sent_us = 0;
  /// Below this offset, a record may have lost those before it to compaction.
  std::int64_t compacted_until = 0;
  /// The last record was passed over, so its tombstone is too.
  bool is_skipping = false;
  /// No event from after the truncation has come yet.
  bool awaits_truncation = false;

  bool operator==(const PartitionProgress&) const = default;
};

struct Truncation {
  EventPosition position;
  std::int64_t committed_us = 0;
  std::int64_t sent_us = 0;

  bool operator==(const Truncation&) const = default;
};

struct DebeziumProgress {
  std::vector<PartitionProgress> partitions;
  /// The last one that was applied.
  std::optional<Truncation> truncation;
  /// Stands for the source table of the first event.
  std::uint64_t origin = 0;
  bool has_several_origins = false;
  /// The producer uses transactions, whose markers take an offset each.
  bool has_markers = false;

  bool operator==(const DebeziumProgress&) const = default;
};

void to_json(Json& json, const DebeziumProgress& progress);
void from_json(const Json& json, DebeziumProgress& progress);

}  // namespace floeline::sources
