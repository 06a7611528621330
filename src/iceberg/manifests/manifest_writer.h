#pragma once

#include "avro/container_writer.h"
#include "iceberg/manifests/manifest.h"
#include "iceberg/metadata/table.h"

namespace floeline::iceberg {

/// The table's `commit.manifest.target-size-bytes`, or its default.
std::int64_t manifest_target_size_bytes(const TableMetadata& metadata);

/// Writes entries of one spec and kind of content, starting a new manifest whenever one reaches the target size.
///
/// An Added entry is stored without its sequence numbers and first row id. It inherits them from the manifest list, so
/// the manifest can serve another attempt of its commit. The snapshot id could be inherited too, but PyIceberg 0.11
/// then loses the entry's sequence number, and silently ignores deletes. A data sequence number below the entry's file
/// sequence number, which is what compaction gives its files, is stored.
class ManifestWriter {
 public:
  /// The files are `<name>-m<n>.avro` in the table's metadata folder. The table must outlive the writer.
  ManifestWriter(const Table& table, const Schema& schema, int spec_id, ManifestContent content, std::string name);

  /// Puts all entries in one manifest, whatever its size.
  void never_split() { target_size_bytes_ = INT64_MAX; }

  void add(const ManifestEntry& entry);
  /// The manifests, or none if there was no entry. Each needs assign_to() before it goes in a list.
  std::vector<ManifestFile> finish();

 private:
  /// The values that one partition field has taken.
  struct FieldValues {
    bool has_null = false;
    bool has_nan = false;
    Value lower;
    Value upper;

    void add(const Value& value);
    [[nodiscard]] FieldSummary summarize(const Type& type) const;
  };

  void open();
  void close();
  void write_file(avro::Encoder& encoder, const ManifestEntry& entry) const;

  const Table& table_;
  const PartitionSpec& spec_;
  ManifestContent content_;
  std::string name_;
  std::vector<Type> partition_types_;
  avro::Metadata header_;
  std::int64_t target_size_bytes_;

  std::optional<avro::ContainerWriter> container_;
  std::vector<FieldValues> partition_values_;
  std::vector<ManifestFile> manifests_;
};

/// Records that `snapshot` is the one that adds a manifest from a ManifestWriter.
void assign_to(const Snapshot& snapshot, ManifestFile& manifest);

}  // namespace floeline::iceberg
