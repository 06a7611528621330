#pragma once

#include "iceberg/planning/expression.h"

namespace floeline::iceberg {

enum class FileContent : std::uint8_t { Data, PositionDeletes, EqualityDeletes };
enum class FileFormat : std::uint8_t { Parquet, Avro, Orc, Puffin };

/// Whatever is missing is unknown.
struct ColumnStats {
  FieldId field_id = 0;
  std::optional<std::int64_t> size_bytes;
  std::optional<std::int64_t> value_count;
  std::optional<std::int64_t> null_count;
  std::optional<std::int64_t> nan_count;
  /// As to_bytes() gives them.
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;

  bool operator==(const ColumnStats&) const = default;
};

/// A data file, a delete file, or one deletion vector within a Puffin file.
struct DataFile {
  FileContent content = FileContent::Data;
  FileFormat format = FileFormat::Parquet;
  std::string path;
  int spec_id = 0;
  Partition partition;
  std::int64_t record_count = 0;
  std::int64_t size_bytes = 0;
  /// Ordered by field id.
  std::vector<ColumnStats> stats;
  std::vector<std::int64_t> split_offsets;
  std::vector<FieldId> equality_ids;
  std::optional<int> sort_order_id;
  std::optional<std::string> key_metadata;
  std::optional<std::string> referenced_data_file;
  std::optional<std::int64_t> content_offset;
  std::optional<std::int64_t> content_size_bytes;

  /// A file read from a manifest has these filled in, inherited or not. A new one gets them when it is committed.
  std::optional<std::int64_t> first_row_id;
  std::int64_t data_sequence_number = 0;

  [[nodiscard]] bool is_deletion_vector() const { return format == FileFormat::Puffin; }
  /// The path, and for a deletion vector its offset too, since several share a file.
  [[nodiscard]] std::string identity() const;
  /// For position deletes that all lie in one data file, that file: from `referenced_data_file` or the path's bounds.
  [[nodiscard]] std::optional<std::string> sole_data_file() const;
  /// What the statistics say of a column.
  [[nodiscard]] ColumnRange range_of(const Field& field) const;
  /// Null if there are none for the column.
  [[nodiscard]] const ColumnStats* stats_of(FieldId id) const;
  /// Frees their memory too.
  void drop_stats() { stats = std::vector<ColumnStats>(); }

  bool operator==(const DataFile&) const = default;
};

/// Whether the type can have bounds and partition values.
bool has_ordered_values(const Type& type);

/// A range with these stored bounds, less any that cannot be trusted.
ColumnRange range_between(const Type& type, const std::optional<std::string>& lower_bound,
                          const std::optional<std::string>& upper_bound);

/// Tasks and their results cross machines in this form.
void to_json(Json& json, const DataFile& file);
void from_json(const Json& json, DataFile& file);

}  // namespace floeline::iceberg
