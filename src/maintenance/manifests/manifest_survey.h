#pragma once

#include <unordered_map>

#include "base/context.h"
#include "iceberg/manifests/manifest.h"
#include "iceberg/metadata/table.h"
#include "maintenance/manifests/manifest_layout.h"

namespace floeline::maintenance {

/// The columns that keep their statistics, ascending. If there is no list, all columns do.
using KeptStatistics = std::optional<std::vector<iceberg::FieldId>>;

/// Which partitions each manifest holds, for the manifests of one spec and kind of content.
struct ManifestSurvey {
  /// The manifests that have live files, and the shape of each.
  std::vector<iceberg::ManifestFile> manifests;
  std::vector<ManifestShape> shapes;
  /// The manifests that have no live files.
  std::vector<iceberg::ManifestFile> empty_manifests;
  /// The partitions in sorted order, and each one's index by its partition_key().
  std::vector<iceberg::Partition> partitions;
  std::unordered_map<std::string, std::uint32_t> places;
};

/// Reads every manifest once, and keeps 16 bytes for each partition of each. Specs for which no manifest can be written
/// are left out.
std::vector<ManifestSurvey> survey_manifests(const Context& context, const iceberg::Table& table,
                                             std::span<const iceberg::ManifestFile> manifests,
                                             const KeptStatistics& kept);

}  // namespace floeline::maintenance
