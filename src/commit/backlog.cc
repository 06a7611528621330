#include "commit/backlog.h"

#include <algorithm>

#include "commit/state.h"

namespace floeline::commit {

bool may_change_rows(const iceberg::Snapshot& snapshot) {
  if (snapshot.operation() == "replace") {
    return false;
  }
  // Writers leave out counts that are zero, so a summary proves an empty commit only if it has counts at all.
  const auto is_file_count = [](const auto& entry) {
    return (entry.first.starts_with("added-") || entry.first.starts_with("deleted-") ||
            entry.first.starts_with("removed-")) &&
           entry.second != "0";
  };
  return !snapshot.summary.contains("total-records") || std::ranges::any_of(snapshot.summary, is_file_count);
}

Backlog backlog_after(const iceberg::TableMetadata& metadata, std::optional<iceberg::SnapshotId> position,
                      std::int64_t sequence_number) {
  if (rows_are_same(metadata, position, metadata.head())) {
    return {};
  }
  Backlog backlog;
  for (const iceberg::Snapshot* snapshot : metadata.ancestry(metadata.head())) {
    // In format v1 every sequence number is zero.
    if (snapshot->id == position || (sequence_number > 0 && snapshot->sequence_number <= sequence_number)) {
      break;
    }
    if (may_change_rows(*snapshot)) {
      ++backlog.commits;
      backlog.since_ms = snapshot->timestamp_ms;
    }
  }
  if (backlog.commits > 0) {
    return backlog;
  }
  // The rows differ, but no commit explains it: main was rolled back, or the commits that changed it have expired.
  const auto& log = metadata.snapshot_log;
  return {.commits = 1, .since_ms = log.empty() ? metadata.last_updated_ms : log.back().timestamp_ms};
}

}  // namespace floeline::commit
