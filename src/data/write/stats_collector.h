#pragma once

#include "exec/rows.h"
#include "iceberg/metadata/metrics_mode.h"

namespace floeline::data {

/// Collects a file's statistics for one field outside lists and maps. Parquet's own would not do: they have no count of
/// NaNs, ignore the sign of zero, and are dropped for long values.
class StatsCollector {
 public:
  /// The field outlives the collector.
  StatsCollector(const iceberg::Field& field, iceberg::MetricsMode mode) : field_(field), mode_(mode) {}

  /// `values` must be NULL wherever an enclosing struct is.
  void add(const exec::Array& values);
  /// Counts values from a summary, without seeing them. None may be NaN. The bounds are NULL if all the values are.
  void add_summary(std::int64_t count, std::int64_t null_count, iceberg::Value least, iceberg::Value greatest);
  /// The statistics, except for `size_bytes`.
  [[nodiscard]] iceberg::ColumnStats result() const;

 private:
  void add_bounds(const arrow::Array& values);
  void widen(iceberg::Value least, iceberg::Value greatest);

  const iceberg::Field& field_;
  iceberg::MetricsMode mode_;
  std::int64_t value_count_ = 0;
  std::int64_t null_count_ = 0;
  std::int64_t nan_count_ = 0;
  iceberg::Value least_;
  iceberg::Value greatest_;
};

}  // namespace floeline::data
