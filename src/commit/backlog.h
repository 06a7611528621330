#pragma once

#include "iceberg/metadata/metadata.h"

namespace floeline::commit {

/// False for a compaction, and for a commit whose summary shows that it is empty.
bool may_change_rows(const iceberg::Snapshot& snapshot);

/// The commits to a table's main that a reader has not consumed yet.
struct Backlog {
  std::int64_t commits = 0;
  /// When the oldest of those commits was made. Empty if the reader has caught up.
  std::optional<std::int64_t> since_ms;
};

/// The backlog of a reader that has consumed everything up to `position`, which may have expired or been rolled back.
Backlog backlog_after(const iceberg::TableMetadata& metadata, std::optional<iceberg::SnapshotId> position,
                      std::int64_t sequence_number);

}  // namespace floeline::commit
