#pragma once

// A table that takes a commit every few seconds would outgrow any catalog within its retention. So its snapshots are
// thinned to a budget: all of the recent ones, and fewer of the older.

#include <span>

#include "iceberg/metadata/metadata.h"

namespace floeline::maintenance {

/// Only such a snapshot may stay once its child is gone. Java before 1.10 takes one that is cut off from main for a
/// commit that was rolled back, and on expiring it deletes the files that it added, though main may still have them.
bool adds_no_file(const iceberg::Snapshot& snapshot);

/// The most that the table's snapshots should take of its metadata. Nothing if they are not to be thinned.
std::optional<std::int64_t> history_budget_of(const iceberg::TableMetadata& metadata);

/// Whether its snapshots are near enough to the budget that one may go within hours.
bool is_being_thinned(const iceberg::TableMetadata& metadata);

/// Those to remove of `snapshots`, which are of main or once were, the newest first.
std::vector<iceberg::SnapshotId> thin(const iceberg::TableMetadata& metadata,
                                      std::span<const iceberg::Snapshot* const> snapshots, std::int64_t budget_bytes);

/// Whether main should get an empty snapshot, because its latest will be thinned and none of them could be kept.
bool needs_snapshot_to_keep(const iceberg::TableMetadata& metadata, std::int64_t now_ms, std::int64_t retention_ms);

}  // namespace floeline::maintenance
