#include "iceberg/planning/partition_filter.h"

#include <algorithm>

namespace floeline::iceberg {
namespace {

ColumnRange range_holding(const Value& value) {
  if (is_null(value) || is_nan(value)) {
    return {.may_hold_null = is_null(value), .may_hold_nan = is_nan(value), .may_hold_others = false};
  }
  return {.lower = value, .upper = value, .may_hold_null = false, .may_hold_nan = false};
}

}  // namespace

PartitionFilter::PartitionFilter(const TableMetadata& metadata, std::span<const ManifestFile> manifests,
                                 const Schema& schema, const Expression& filter) {
  for (const ManifestFile& manifest : manifests) {
    if (!specs_.contains(manifest.spec_id)) {
      const PartitionSpec& spec = metadata.spec(manifest.spec_id);
      specs_[spec.id] = {&spec, partition_types_under(metadata, spec, schema),
                         project_to_partitions(filter, spec, schema)};
    }
  }
}

bool PartitionFilter::admits(const ManifestFile& manifest) const {
  const SpecFilter& spec = specs_.at(manifest.spec_id);
  return spec.admits([&](std::size_t i) { return manifest.partition_range(spec.types, i); });
}

bool PartitionFilter::admits(const DataFile& file) const {
  return specs_.at(file.spec_id).admits([&](std::size_t i) { return range_holding(file.partition[i]); });
}

bool PartitionFilter::SpecFilter::admits(const std::function<ColumnRange(std::size_t)>& range_at) const {
  return might_match(filter, [&](FieldId id) {
    const auto field = std::ranges::find(spec->fields, id, &PartitionField::field_id);
    return field == spec->fields.end() ? ColumnRange{} : range_at(field - spec->fields.begin());
  });
}

}  // namespace floeline::iceberg
