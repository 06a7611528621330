#include "data/write/stats_collector.h"

#include <arrow/array/array_binary.h>

#include "data/columns/arrow_types.h"
#include "data/columns/extremes.h"

namespace floeline::data {
namespace {

using iceberg::TypeId;

/// The value at `index`. Of a long string it copies only enough that truncating gives the same bounds.
iceberg::Value bound_at(const arrow::Array& values, std::int64_t index, const iceberg::MetricsMode& mode) {
  const bool is_text = values.type_id() == arrow::Type::STRING;
  if (mode.kind != iceberg::MetricsMode::Kind::Truncate || !(is_text || values.type_id() == arrow::Type::BINARY)) {
    return value_at(values, index);
  }
  const std::string_view bytes = static_cast<const arrow::BinaryArray&>(values).GetView(index);
  std::size_t end = (std::size_t{4} * mode.length) + 1;
  while (is_text && end < bytes.size() && (bytes[end] & 0xC0) == 0x80) {
    ++end;
  }
  return std::string(bytes.substr(0, end));
}

}  // namespace

void StatsCollector::add(const exec::Array& values) {
  value_count_ += values->length();
  null_count_ += values->null_count();
  // Geospatial bounds are the corners of a box, not the least and greatest bytes, so none are collected.
  const bool is_ordered = field_.type.id != TypeId::Geometry && field_.type.id != TypeId::Geography;
  const bool wants_bounds = mode_.kind != iceberg::MetricsMode::Kind::Counts && is_ordered;
  if (values->null_count() < values->length() && (wants_bounds || field_.type.is_floating())) {
    add_bounds(*values);
  }
}

void StatsCollector::add_bounds(const arrow::Array& values) {
  const Extremes found = extremes_of(values);
  nan_count_ += found.nan_count;
  if (found.least >= 0) {
    widen(bound_at(values, found.least, mode_), bound_at(values, found.greatest, mode_));
  }
}

void StatsCollector::add_summary(std::int64_t count, std::int64_t null_count, iceberg::Value least,
                                 iceberg::Value greatest) {
  value_count_ += count;
  null_count_ += null_count;
  if (!iceberg::is_null(least)) {
    widen(std::move(least), std::move(greatest));
  }
}

void StatsCollector::widen(iceberg::Value least, iceberg::Value greatest) {
  if (iceberg::is_null(least_) || iceberg::compare(least, least_) < 0) {
    least_ = std::move(least);
  }
  if (iceberg::compare(greatest, greatest_) > 0) {
    greatest_ = std::move(greatest);
  }
}

iceberg::ColumnStats StatsCollector::result() const {
  iceberg::ColumnStats stats{.field_id = field_.id, .value_count = value_count_, .null_count = null_count_};
  if (field_.type.is_floating()) {
    stats.nan_count = nan_count_;
  }
  if (!iceberg::is_null(least_)) {
    iceberg::set_bounds(stats, field_.type, mode_, least_, greatest_);
  }
  return stats;
}

}  // namespace floeline::data
