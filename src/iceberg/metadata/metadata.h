#pragma once

#include <map>

#include "iceberg/metadata/partition.h"
#include "iceberg/metadata/snapshots.h"

namespace floeline::iceberg {

// A table's metadata file in memory: its schemas, partition specs, snapshots, refs and properties.

constexpr const char* kMainBranch = "main";

struct SnapshotRef {
  SnapshotId snapshot_id = 0;
  bool is_tag = false;
  std::optional<int> min_snapshots_to_keep;
  std::optional<std::int64_t> max_snapshot_age_ms;
  std::optional<std::int64_t> max_ref_age_ms;
  std::string other_keys;
};

struct SnapshotLogEntry {
  std::int64_t timestamp_ms = 0;
  SnapshotId snapshot_id = 0;
};

struct MetadataLogEntry {
  std::int64_t timestamp_ms = 0;
  std::string location;
};

struct TableMetadata {
  int format_version = 2;
  std::string uuid;
  std::string location;
  std::int64_t last_sequence_number = 0;
  std::int64_t last_updated_ms = 0;
  FieldId last_column_id = 0;
  std::vector<Schema> schemas;
  int current_schema_id = 0;
  std::vector<PartitionSpec> specs;
  int default_spec_id = 0;
  FieldId last_partition_id = 999;
  std::vector<SortOrder> sort_orders;
  int default_sort_order_id = 0;
  Properties properties;
  Snapshots snapshots;
  /// The current snapshot is the head of "main".
  std::map<std::string, SnapshotRef, std::less<>> refs;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  std::int64_t next_row_id = 0;
  /// A JSON object of what is not modelled here, such as statistics files, or empty. It is written back.
  std::string other_keys;

  /// The overloads that take an id throw Corrupt if the table has no schema or spec with that id.
  [[nodiscard]] const Schema& schema() const { return schema(current_schema_id); }
  [[nodiscard]] const Schema& schema(int id) const;
  [[nodiscard]] const PartitionSpec& spec() const { return spec(default_spec_id); }
  [[nodiscard]] const PartitionSpec& spec(int id) const;
  [[nodiscard]] const SortOrder& sort_order() const;

  /// These give null if there is no such snapshot, or it has expired.
  [[nodiscard]] const Snapshot* snapshot(std::optional<SnapshotId> id) const;
  [[nodiscard]] const Snapshot* head(std::string_view ref = kMainBranch) const;
  /// `from`, its parent, and so on until a snapshot has expired. Empty if `from` is null.
  [[nodiscard]] std::vector<const Snapshot*> ancestry(const Snapshot* from) const;

  /// The current schema if it has the field, else the newest that does, or null. Partition specs and equality deletes
  /// can refer to dropped columns.
  [[nodiscard]] const Schema* schema_with(FieldId id) const;
  /// The result type of each of the spec's fields.
  [[nodiscard]] std::vector<Type> partition_types(const PartitionSpec& spec) const;

  [[nodiscard]] std::string property(std::string_view name, std::string_view fallback) const;
  /// These throw Config, naming the property, if its value does not parse.
  [[nodiscard]] std::int64_t integer_property(std::string_view name, std::int64_t fallback) const;
  [[nodiscard]] bool boolean_property(std::string_view name, bool fallback) const;

  /// Where a new file goes, honouring `write.data.path` and `write.metadata.path`.
  [[nodiscard]] std::string data_location(std::string_view relative_path) const;
  [[nodiscard]] std::string metadata_location(std::string_view file_name) const;
};

/// `folder` and `name` with one slash between them.
std::string join_location(std::string_view folder, std::string_view name);

/// What a new table is made from. The schema's fields have their ids, which the spec and the order refer to.
struct TableDefinition {
  Schema schema;
  PartitionSpec spec;
  SortOrder sort_order;
  Properties properties;
  int format_version = 2;
};

/// Throws Config if the definition is not legal for its format version, which must be 2 or 3.
TableMetadata new_table_metadata(const TableDefinition& definition, std::string uuid, std::string location,
                                 std::int64_t now_ms);

/// Throws Unsupported, with the reason, for a table that Floeline must not write to: format v1, encryption, or a
/// current spec with an unknown transform.
void check_writable(const TableMetadata& metadata);
/// Throws Unsupported for an encrypted table.
void check_readable(const TableMetadata& metadata);

}  // namespace floeline::iceberg
