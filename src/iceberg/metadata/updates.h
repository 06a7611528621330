#pragma once

// A commit is requirements and updates, as in the REST catalog's specification.

#include <expected>
#include <span>
#include <variant>

#include "iceberg/metadata/metadata.h"

namespace floeline::iceberg {

struct AssertTableUuid {
  std::string uuid;
};
/// Requires the ref to point at `snapshot_id` or, if that is empty, not to exist.
struct AssertRef {
  std::string name;
  std::optional<SnapshotId> snapshot_id;
};
struct AssertCurrentSchema {
  int schema_id = 0;
};
struct AssertLastColumnId {
  FieldId last_column_id = 0;
};
struct AssertDefaultSpec {
  int spec_id = 0;
};
struct AssertLastPartitionId {
  FieldId last_partition_id = 0;
};
struct AssertDefaultSortOrder {
  int order_id = 0;
};

using Requirement = std::variant<AssertTableUuid, AssertRef, AssertCurrentSchema, AssertLastColumnId, AssertDefaultSpec,
                                 AssertLastPartitionId, AssertDefaultSortOrder>;

/// Adds the schema under its own id. Conflicts if a different schema has taken that id.
struct AddSchema {
  Schema schema;
};
struct SetCurrentSchema {
  int schema_id = 0;
};
/// These two conflict as AddSchema does. Send them only for what the table lacks, since Java's servers forget the rest.
struct AddSpec {
  PartitionSpec spec;
};
struct AddSortOrder {
  SortOrder order;
};
struct SetDefaultSpec {
  int spec_id = 0;
};
struct SetDefaultSortOrder {
  int order_id = 0;
};
/// A version that is not above the table's does nothing.
struct UpgradeFormatVersion {
  int format_version = 0;
};
/// Adds a snapshot. Conflicts if a commit on any branch has taken its sequence number or first row id meanwhile.
struct AddSnapshot {
  Snapshot snapshot;
};
struct SetRef {
  std::string name;
  SnapshotRef ref;
};
/// Removing a ref, snapshot or property that is not there does nothing.
struct RemoveRef {
  std::string name;
};
/// Conflicts if a ref still points at one of the snapshots, so that a tag set meanwhile keeps its snapshot. Java's REST
/// servers remove such a ref instead.
struct RemoveSnapshots {
  std::vector<SnapshotId> ids;
};
struct SetProperties {
  Properties properties;
};
struct RemoveProperties {
  std::vector<std::string> names;
};

using Update = std::variant<AddSchema, SetCurrentSchema, AddSpec, SetDefaultSpec, AddSortOrder, SetDefaultSortOrder,
                            UpgradeFormatVersion, AddSnapshot, SetRef, RemoveRef, RemoveSnapshots, SetProperties,
                            RemoveProperties>;

struct Conflict {
  std::string reason;
};

/// What makes the fields the table's default, under the id of an equal spec or order if it has one. Empty if they are
/// the default already. The partition fields' ids and names are chosen here, as Java chooses them.
std::vector<Update> updates_for_spec(const TableMetadata& metadata, std::vector<PartitionField> fields);
std::vector<Update> updates_for_sort_order(const TableMetadata& metadata, std::vector<SortField> fields);

/// Returns the metadata after a commit, without I/O. It updates the snapshot log; the catalog updates the metadata log.
std::expected<TableMetadata, Conflict> apply(const TableMetadata& metadata, std::span<const Requirement> requirements,
                                             std::span<const Update> updates, std::int64_t now_ms);

}  // namespace floeline::iceberg
