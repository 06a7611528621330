#pragma once

#include <set>
#include <unordered_set>

#include "iceberg/manifests/manifest.h"

namespace floeline::iceberg {

/// The partitions of some files, for finding the manifests that may hold other files of those partitions.
class PartitionSet {
 public:
  /// `metadata` must outlive the set.
  explicit PartitionSet(const TableMetadata& metadata) : metadata_(metadata) {}

  void add(const DataFile& file);

  [[nodiscard]] bool contains(const DataFile& file) const;
  /// False only if the manifest has no entry in any of the partitions.
  [[nodiscard]] bool may_overlap(const ManifestFile& manifest) const;

 private:
  struct Less {
    bool operator()(const Value& left, const Value& right) const { return compare(left, right) < 0; }
  };
  /// The values of one partition field. A manifest's summaries describe each field separately, so this set does too.
  struct FieldValues {
    bool has_null = false;
    bool has_nan = false;
    std::set<Value, Less> others;

    [[nodiscard]] bool may_overlap(const ColumnRange& range) const;
  };
  struct SpecValues {
    std::vector<Type> types;
    std::vector<FieldValues> fields;
  };

  const TableMetadata& metadata_;
  std::unordered_set<std::string> keys_;
  std::map<int, SpecValues> specs_;
};

}  // namespace floeline::iceberg
