#include "iceberg/planning/partition_set.h"

#include "base/error.h"

namespace floeline::iceberg {

void PartitionSet::add(const DataFile& file) {
  if (!keys_.insert(partition_key(file.spec_id, file.partition)).second) {
    return;
  }
  const auto [found, is_new] = specs_.try_emplace(file.spec_id);
  SpecValues& spec = found->second;
  if (is_new) {
    spec.types = metadata_.partition_types(metadata_.spec(file.spec_id));
    spec.fields.resize(spec.types.size());
  }
  ensure(file.partition.size() == spec.fields.size(), "a file has a value for each field of its spec");
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    const Value& value = file.partition[i];
    if (is_null(value)) {
      spec.fields[i].has_null = true;
    } else if (is_nan(value)) {
      spec.fields[i].has_nan = true;
    } else {
      spec.fields[i].others.insert(value);
    }
  }
}

bool PartitionSet::contains(const DataFile& file) const {
  return keys_.contains(partition_key(file.spec_id, file.partition));
}

bool PartitionSet::FieldValues::may_overlap(const ColumnRange& range) const {
  if ((has_null && range.may_hold_null) || (has_nan && range.may_hold_nan)) {
    return true;
  }
  // An unknown lower bound is NULL, which comes before every value.
  const auto least = others.lower_bound(range.lower);
  return range.may_hold_others && least != others.end() && (is_null(range.upper) || compare(*least, range.upper) <= 0);
}

bool PartitionSet::may_overlap(const ManifestFile& manifest) const {
  const auto found = specs_.find(manifest.spec_id);
  if (found == specs_.end()) {
    return false;
  }
  const SpecValues& spec = found->second;
  if (!has_known_partition_types(metadata_, metadata_.spec(manifest.spec_id))) {
    return true;
  }
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    if (!spec.fields[i].may_overlap(manifest.partition_range(spec.types, i))) {
      return false;
    }
  }
  return true;
}

}  // namespace floeline::iceberg
