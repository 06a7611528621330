#pragma once

#include "iceberg/planning/expression.h"

namespace floeline::iceberg {

enum class FileContent : std::uint8_t { Data, PositionDeletes, EqualityDeletes };
enum class FileFormat : std::uint8_t { Parquet, Avro, Orc, Puffin };

/// What a manifest records about one column of a file. A statistic that is absent is unknown.
struct ColumnStats {
  FieldId field_id = 0;
  std::optional<std::int64_t> size_bytes;
  std::optional<std::int64_t> value_count;
  std::optional<std::int64_t> null_count;
  std::optional<std::int64_t> nan_count;
  /// The bounds are in Iceberg's binary single-value form; see to_bytes().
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

  /// These two are set, stored or inherited, in a file read from a manifest. A new file gets them at commit.
  std::optional<std::int64_t> first_row_id;
  std::int64_t data_sequence_number = 0;

  [[nodiscard]] bool is_deletion_vector() const { return format == FileFormat::Puffin; }
  /// The path, and for a deletion vector its offset too, since several share a file.
  [[nodiscard]] std::string identity() const;
  /// The data file that all of these position deletes refer to, if `referenced_data_file` or the bounds name one.
  [[nodiscard]] std::optional<std::string> sole_data_file() const;
  /// The range of a column's values in this file, according to its statistics.
  [[nodiscard]] ColumnRange range_of(const Field& field) const;
  /// The column's statistics, or null if the file has none for it.
  [[nodiscard]] const ColumnStats* stats_of(FieldId id) const;
  /// Discards the statistics and frees their memory.
  void drop_stats() { stats = std::vector<ColumnStats>(); }

  bool operator==(const DataFile&) const = default;
};

/// Whether the type can have bounds and partition values.
bool has_ordered_values(const Type& type);

/// Decodes stored bounds into a range. Bounds that cannot be trusted, such as NaN, are left unknown.
ColumnRange range_between(const Type& type, const std::optional<std::string>& lower_bound,
                          const std::optional<std::string>& upper_bound);

/// The JSON form in which a file travels to and from a task on another machine.
void to_json(Json& json, const DataFile& file);
void from_json(const Json& json, DataFile& file);

}  // namespace floeline::iceberg
