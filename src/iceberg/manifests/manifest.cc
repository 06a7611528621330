#include "iceberg/manifests/manifest.h"

#include <algorithm>

#include "base/error.h"

namespace floeline::iceberg {
namespace {

bool is_wider(const Type& type, const Type& than) {
  return (than.id == TypeId::Unknown) || (than.id == TypeId::Int && type.id == TypeId::Long) ||
         (than.id == TypeId::Float && type.id == TypeId::Double) ||
         (than.id == TypeId::Decimal && type.id == TypeId::Decimal && type.precision > than.precision);
}

}  // namespace

bool ManifestFile::has_all_counts() const {
  return std::ranges::all_of(counts, [](const EntryCounts& count) { return count.files && count.rows; });
}

void ManifestFile::add_to_counts(const ManifestEntry& entry) {
  EntryCounts& counted = count(entry.status);
  counted = {counted.files.value_or(0) + 1, checked_sum(counted.rows.value_or(0), entry.file.record_count)};
}

bool ManifestFile::may_hold_live_files() const {
  return count(EntryStatus::Added).files != 0 || count(EntryStatus::Existing).files != 0;
}

ColumnRange ManifestFile::partition_range(std::span<const Type> types, std::size_t index) const {
  if (partitions.size() != types.size()) {
    return {};
  }
  const Type& type = types[index];
  const FieldSummary& summary = partitions[index];
  // Java orders UUIDs as signed numbers and the specification as bytes, so only equal UUID bounds are trusted.
  const bool is_ordered = type.id != TypeId::Uuid || summary.lower_bound == summary.upper_bound;
  ColumnRange range = is_ordered ? range_between(type, summary.lower_bound, summary.upper_bound) : ColumnRange{};
  range.may_hold_null = summary.contains_null;
  range.may_hold_nan = type.is_floating() && summary.contains_nan.value_or(true);
  const bool explains_no_bounds = summary.contains_null || summary.contains_nan.value_or(false);
  range.may_hold_others = summary.lower_bound || summary.upper_bound || !explains_no_bounds;
  return range;
}

std::vector<Type> partition_types_under(const TableMetadata& metadata, const PartitionSpec& spec,
                                        const Schema& schema) {
  std::vector<Type> types = metadata.partition_types(spec);
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (const Field* source = schema.find(spec.fields[i].source_id)) {
      if (Type type = spec.fields[i].transform.result_type(source->type); is_wider(type, types[i])) {
        types[i] = std::move(type);
      }
    }
  }
  return types;
}

bool has_known_partition_types(const TableMetadata& metadata, const PartitionSpec& spec) {
  return std::ranges::all_of(spec.fields, [&](const PartitionField& field) {
    const Transform::Kind kind = field.transform.kind;
    const bool has_source_type = kind == Transform::Kind::Identity || kind == Transform::Kind::Truncate;
    return kind != Transform::Kind::Unknown && (!has_source_type || metadata.schema_with(field.source_id) != nullptr);
  });
}

bool is_value_of(const Type& type, const Value& value) {
  if (is_null(value)) {
    return true;
  }
  switch (type.id) {
    case TypeId::Boolean:
      return std::holds_alternative<bool>(value);
    case TypeId::Int:
    case TypeId::Long:
    case TypeId::Date:
    case TypeId::Time:
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return std::holds_alternative<std::int64_t>(value);
    case TypeId::Float:
    case TypeId::Double:
      return std::holds_alternative<double>(value);
    case TypeId::Decimal:
      return std::holds_alternative<Int128>(value);
    case TypeId::String:
    case TypeId::Binary:
      return std::holds_alternative<std::string>(value);
    case TypeId::Uuid:
    case TypeId::Fixed: {
      const auto* bytes = std::get_if<std::string>(&value);
      return bytes != nullptr && std::ssize(*bytes) == (type.id == TypeId::Uuid ? 16 : type.length);
    }
    default:
      return false;
  }
}

std::int64_t checked_sum(std::int64_t left, std::int64_t right) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) {
    throw Error(ErrorKind::Corrupt, "The recorded counts {} and {} add up to more than 64 bits hold", left, right);
  }
  return sum;
}

}  // namespace floeline::iceberg
