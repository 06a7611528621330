#pragma once

#include <unordered_map>

#include "maintenance/compaction/compaction_survey.h"

namespace floeline::maintenance::compacting {

/// Reads the live files of a group of partitions from one snapshot after another. It reads no manifest twice, so
/// catching up with main costs only as much as others have changed.
class GroupFiles {
 public:
  /// The live files of one snapshot. The pointers are valid until the next read().
  struct Live {
    std::vector<const iceberg::DataFile*> data;
    /// The partitions' delete files, and the global equality deletes, which apply to every partition.
    std::vector<const iceberg::DataFile*> deletes;
    /// The lowest sequence number among the data files that a Candidate::portion leaves out.
    std::int64_t oldest_left_out = kNoSequenceNumber;
  };

  /// A candidate with a portion must be alone in its group. The candidates must outlive this.
  GroupFiles(const Context& context, iceberg::Table table, std::span<const Candidate> candidates);

  /// `manifests` are those of a snapshot of `table`. Data files have the statistics that equality deletes compare.
  Live read(const iceberg::Table& table, std::span<const iceberg::ManifestFile> manifests);

 private:
  struct Part {
    iceberg::ManifestFile manifest;
    std::vector<iceberg::DataFile> files;
    std::int64_t oldest_left_out = kNoSequenceNumber;
  };

  [[nodiscard]] bool is_in_portion(const std::string& data_path) const;
  [[nodiscard]] Part read_deletes(const iceberg::Table& table, const iceberg::ManifestFile& manifest) const;
  [[nodiscard]] Part read_data(const iceberg::Table& table, const iceberg::ManifestFile& manifest,
                               const std::vector<iceberg::FieldId>& stats_ids) const;

  const Context& context_;
  /// Keeps alive the metadata that `partitions_` points to.
  iceberg::Table first_table_;
  iceberg::PartitionSet partitions_;
  const std::vector<std::uint64_t>* portion_;
  std::unordered_map<std::string, Part> by_path_;
};

}  // namespace floeline::maintenance::compacting
