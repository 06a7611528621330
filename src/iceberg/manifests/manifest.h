#pragma once

// What manifests and manifest lists hold.

#include <array>
#include <utility>

#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::iceberg {

/// The numeric values of both enums are fixed by the Iceberg specification.
enum class ManifestContent : std::uint8_t { Data, Deletes };
enum class EntryStatus : std::uint8_t { Existing, Added, Deleted };

inline ManifestContent manifest_content_of(const DataFile& file) {
  return file.content == FileContent::Data ? ManifestContent::Data : ManifestContent::Deletes;
}

struct ManifestEntry {
  EntryStatus status = EntryStatus::Added;
  /// The snapshot that added the file, or for a Deleted entry the one that removed it.
  SnapshotId snapshot_id = 0;
  /// Absent in entries from early v2 writers, which did not record it.
  std::optional<std::int64_t> file_sequence_number;
  DataFile file;
};

/// The values of one partition field within a manifest.
struct FieldSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;

  bool operator==(const FieldSummary&) const = default;
};

/// The files and rows of a manifest's entries of one status. A v1 manifest list may leave them out.
struct EntryCounts {
  std::optional<std::int64_t> files;
  std::optional<std::int64_t> rows;

  bool operator==(const EntryCounts&) const = default;
};

/// A manifest, as a manifest list describes it.
struct ManifestFile {
  std::string path;
  std::int64_t length_bytes = 0;
  int spec_id = 0;
  ManifestContent content = ManifestContent::Data;
  /// No entry's data sequence number is above `sequence_number`, and no live entry's is below `min_sequence_number`.
  std::int64_t sequence_number = 0;
  std::int64_t min_sequence_number = 0;
  SnapshotId added_snapshot_id = 0;
  std::array<EntryCounts, 3> counts;
  /// One for each field of the spec, or none if they are unknown.
  std::vector<FieldSummary> partitions;
  std::optional<std::string> key_metadata;
  std::optional<std::int64_t> first_row_id;

  [[nodiscard]] EntryCounts& count(EntryStatus status) { return counts[std::to_underlying(status)]; }
  [[nodiscard]] const EntryCounts& count(EntryStatus status) const { return counts[std::to_underlying(status)]; }
  [[nodiscard]] bool has_all_counts() const;
  /// Counts one more entry. Unknown counts start at zero.
  void add_to_counts(const ManifestEntry& entry);
  [[nodiscard]] bool may_hold_live_files() const;
  /// What the summaries say of one partition field. `types` are the result types of all the spec's fields.
  [[nodiscard]] ColumnRange partition_range(std::span<const Type> types, std::size_t index) const;

  bool operator==(const ManifestFile&) const = default;
};

constexpr std::array<EntryCounts, 3> kNoEntries = {{{0, 0}, {0, 0}, {0, 0}}};

/// The spec's result types, widened where `schema`, which need not be in the metadata yet, promotes a source column.
std::vector<Type> partition_types_under(const TableMetadata& metadata, const PartitionSpec& spec, const Schema& schema);

/// False for an unknown transform, or a source column that no schema has. No manifest can be written for such a spec.
bool has_known_partition_types(const TableMetadata& metadata, const PartitionSpec& spec);

/// Whether the values of `type` use the alternative that `value` holds. NULL fits every type.
bool is_value_of(const Type& type, const Value& value);

/// Adds counts or ids that come from a file. Throws Corrupt on overflow.
std::int64_t checked_sum(std::int64_t left, std::int64_t right);

}  // namespace floeline::iceberg
