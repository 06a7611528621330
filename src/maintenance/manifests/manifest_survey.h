#pragma once

#include <unordered_map>

#include "base/context.h"
#include "iceberg/manifests/manifest.h"
#include "iceberg/metadata/table.h"
#include "maintenance/manifests/manifest_layout.h"

namespace floeline::maintenance {

/// The columns that keep their statistics, ascending. Without a list, all do.
using KeptStatistics = std::optional<std::vector<iceberg::FieldId>>;

/// Where the partitions lie in the manifests of one spec and kind of content.
struct ManifestSurvey {
  /// Those with live files, and the shape of each.
  std::vector<iceberg::ManifestFile> manifests;
  std::vector<ManifestShape> shapes;
  /// Those with none.
  std::vector<iceberg::ManifestFile> empty_manifests;
  /// In order, and each one's place by its partition_key().
  std::vector<iceberg::Partition> partitions;
  std::unordered_map<std::string, std::uint32_t> places;
};

/// Reads every manifest once, and keeps 16 bytes for each partition of each. Specs for which no manifest can be written
/// are left out.
std::vector<ManifestSurvey> survey_manifests(const Context& context, const iceberg::Table& table,
                                             std::span<const iceberg::ManifestFile> manifests,
                                             const KeptStatistics& kept);

}  // namespace floeline::maintenance
