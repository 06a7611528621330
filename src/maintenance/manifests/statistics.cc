#include "maintenance/manifests/statistics.h"

#include <algorithm>

#include "base/text.h"
#include "iceberg/metadata/metrics_mode.h"

namespace floeline::maintenance {
namespace {

double rough_entry_bytes(const iceberg::DataFile& file) {
  constexpr std::size_t kFixedBytes = 50;
  constexpr std::size_t kCountsBytes = 14;
  std::size_t bytes = kFixedBytes + file.path.size() + (4 * file.split_offsets.size());
  for (const iceberg::ColumnStats& column : file.stats) {
    bytes += kCountsBytes + (column.lower_bound ? column.lower_bound->size() : 0) +
             (column.upper_bound ? column.upper_bound->size() : 0);
  }
  return static_cast<double>(bytes);
}

}  // namespace

void choose_stats_columns(iceberg::TableMetadata& metadata, std::span<const std::string> columns) {
  iceberg::Properties chosen = iceberg::metrics_only_for(metadata.schema(), columns);
  std::erase_if(metadata.properties, [&](const auto& property) {
    const auto& [name, mode] = property;
    return name == iceberg::kDefaultMetricsProperty ||
           (name.starts_with(iceberg::kColumnMetricsPrefix) &&
            (!chosen.contains(name) || equals_ignoring_case(trim(mode), "none")));
  });
  metadata.properties.merge(chosen);
}

std::vector<iceberg::FieldId> stats_column_ids(const iceberg::TableMetadata& metadata) {
  std::vector<iceberg::FieldId> ids;
  for (const auto& [id, mode] : iceberg::metrics_modes(metadata, metadata.schema())) {
    if (mode.kind != iceberg::MetricsMode::Kind::None) {
      ids.push_back(id);
    }
  }
  return ids;
}

double strip_statistics(iceberg::DataFile& file, std::span<const iceberg::FieldId> kept) {
  const double before = rough_entry_bytes(file);
  std::erase_if(file.stats, [&](const iceberg::ColumnStats& column) {
    return column.field_id <= iceberg::kMaxFieldId && !std::ranges::binary_search(kept, column.field_id);
  });
  return rough_entry_bytes(file) / before;
}

}  // namespace floeline::maintenance
