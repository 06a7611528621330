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
/// With no id, the ref must not exist.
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

using Requirement =
    std::variant<AssertTableUuid, AssertRef, AssertCurrentSchema, AssertLastColumnId, AssertDefaultSpec>;

/// Keeps the schema's id, and conflicts if a different schema has taken it.
struct AddSchema {
  Schema schema;
};
struct SetCurrentSchema {
  int schema_id = 0;
};
/// Adds the order, unless the table has it under that id, and makes it the default.
struct SetSortOrder {
  SortOrder order;
};
/// Conflicts if the sequence number or the first row id has been taken meanwhile, on any branch.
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
/// Conflicts if a ref still points at one of them, so that a tag set meanwhile keeps its snapshot. Java's REST servers
/// remove such a ref instead.
struct RemoveSnapshots {
  std::vector<SnapshotId> ids;
};
struct SetProperties {
  Properties properties;
};
struct RemoveProperties {
  std::vector<std::string> names;
};

using Update = std::variant<AddSchema, SetCurrentSchema, SetSortOrder, AddSnapshot, SetRef, RemoveRef, RemoveSnapshots,
                            SetProperties, RemoveProperties>;

struct Conflict {
  std::string reason;
};

/// The metadata after a commit. Pure. It keeps the snapshot log; the metadata log is the catalog's to keep.
std::expected<TableMetadata, Conflict> apply(const TableMetadata& metadata, std::span<const Requirement> requirements,
                                             std::span<const Update> updates, std::int64_t now_ms);

}  // namespace floeline::iceberg
