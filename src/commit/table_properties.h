#pragma once

// Table properties that are set with a snapshot. Its summary records them, so that publishing a staged snapshot sets
// them too, and a rollback can find what they were.

#include "iceberg/metadata/metadata.h"

namespace floeline::commit {

/// The summary entry that records the old and new values of `properties`. Empty if there are no properties.
iceberg::Properties properties_entry(const iceberg::TableMetadata& metadata, const iceberg::Properties& properties);

/// The properties that the snapshot's summary records as set. Throws Corrupt if the entry is damaged.
iceberg::Properties properties_set_by(const iceberg::Snapshot& snapshot);

/// The value that a property had at `since`, an ancestor of main, if a later snapshot has set it. The empty string
/// means that it had no value.
std::optional<std::string> property_replaced_since(const iceberg::TableMetadata& metadata,
                                                   std::optional<iceberg::SnapshotId> since, const std::string& name);

}  // namespace floeline::commit
