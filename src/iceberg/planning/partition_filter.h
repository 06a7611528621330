#pragma once

#include "iceberg/manifests/manifest.h"

namespace floeline::iceberg {

/// Tells which partitions may hold a row that matches a filter. Thread-safe.
class PartitionFilter {
 public:
  /// Only `manifests` and their files may be tested. The filter's ids are `schema`'s. `metadata` must outlive this.
  PartitionFilter(const TableMetadata& metadata, std::span<const ManifestFile> manifests, const Schema& schema,
                  const Expression& filter);

  [[nodiscard]] bool admits(const ManifestFile& manifest) const;
  [[nodiscard]] bool admits(const DataFile& file) const;

 private:
  struct SpecFilter {
    const PartitionSpec* spec = nullptr;
    std::vector<Type> types;
    Expression filter;

    [[nodiscard]] bool admits(const std::function<ColumnRange(std::size_t)>& range_at) const;
  };

  std::map<int, SpecFilter> specs_;
};

}  // namespace floeline::iceberg
