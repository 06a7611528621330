#pragma once

#include "base/error.h"
#include "commit/backlog.h"

namespace floeline::sinks {

/// The result of one attempt to bring a sink up to date with its table.
struct Report {
  std::string sink;
  std::string table;
  /// Whether the sink has caught up, and with which snapshot. If it has not and there is no error, it is still sending.
  bool is_current = false;
  std::optional<iceberg::SnapshotId> snapshot_id;
  /// The changes that this process committed.
  std::int64_t upserted = 0;
  std::int64_t deleted = 0;
  /// The changes that the destination refused, and that were skipped.
  std::int64_t skipped = 0;
  std::optional<Error> error;
};

/// How far a sink is behind its table.
struct Lag {
  /// The last snapshot that the sink has received in full.
  std::optional<iceberg::SnapshotId> snapshot_id;
  commit::Backlog backlog;
  /// Why the sink cannot go on. If the destination did not answer, the other members come from the table's records.
  std::optional<Error> error;
};

}  // namespace floeline::sinks
