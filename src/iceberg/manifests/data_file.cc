#include "iceberg/manifests/data_file.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace floeline::iceberg {
namespace {

/// Writers disagree on the order of the two zeros, so a bound of either admits both.
void admit_both_zeros(Value& bound, double zero) {
  if (const double* number = std::get_if<double>(&bound); number != nullptr && *number == 0) {
    bound = zero;
  }
}

}  // namespace

bool has_ordered_values(const Type& type) {
  return !type.is_nested() && type.id != TypeId::Unknown && type.id != TypeId::Variant && type.id != TypeId::Geometry &&
         type.id != TypeId::Geography;
}

ColumnRange range_between(const Type& type, const std::optional<std::string>& lower_bound,
                          const std::optional<std::string>& upper_bound) {
  if (!has_ordered_values(type)) {
    return {};
  }
  ColumnRange range{.lower = lower_bound ? from_bytes(type, *lower_bound) : Value(),
                    .upper = upper_bound ? from_bytes(type, *upper_bound) : Value()};
  admit_both_zeros(range.lower, -0.0);
  admit_both_zeros(range.upper, 0.0);
  // Early writers let NaN into bounds, which spoils both of them.
  if (is_nan(range.lower) || is_nan(range.upper) || (!is_null(range.upper) && compare(range.lower, range.upper) > 0)) {
    return {};
  }
  return range;
}

std::string DataFile::identity() const {
  return is_deletion_vector() ? fmt::format("{}#{}", path, content_offset.value_or(0)) : path;
}

const ColumnStats* DataFile::stats_of(FieldId id) const {
  const auto found = std::ranges::lower_bound(stats, id, {}, &ColumnStats::field_id);
  return found != stats.end() && found->field_id == id ? &*found : nullptr;
}

std::optional<std::string> DataFile::sole_data_file() const {
  if (content != FileContent::PositionDeletes) {
    return std::nullopt;
  }
  if (referenced_data_file) {
    return referenced_data_file;
  }
  const ColumnStats* paths = stats_of(kDeleteFilePathId);
  return paths != nullptr && paths->lower_bound == paths->upper_bound ? paths->lower_bound : std::nullopt;
}

ColumnRange DataFile::range_of(const Field& field) const {
  const ColumnStats* column = stats_of(field.id);
  if (column == nullptr) {
    return {.may_hold_nan = field.type.is_floating()};
  }
  ColumnRange range = range_between(field.type, column->lower_bound, column->upper_bound);
  range.may_hold_null = column->null_count != 0;
  range.may_hold_nan = field.type.is_floating() && column->nan_count != 0;
  const std::int64_t values = column->value_count.value_or(0);
  const std::int64_t nulls = column->null_count.value_or(0);
  range.may_hold_others = values <= 0 || nulls < 0 || values - nulls != column->nan_count.value_or(0);
  return range;
}

}  // namespace floeline::iceberg
