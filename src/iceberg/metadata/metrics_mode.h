#pragma once

#include <map>

#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::iceberg {

/// How much a manifest records of a column.
struct MetricsMode {
  enum class Kind : std::uint8_t { None, Counts, Truncate, Full };

  Kind kind = Kind::Truncate;
  int length = 16;
};

constexpr const char* kDefaultMetricsProperty = "write.metadata.metrics.default";
constexpr const char* kInferredMetricsProperty = "write.metadata.metrics.max-inferred-column-defaults";
/// Followed by a column's name.
constexpr const char* kColumnMetricsPrefix = "write.metadata.metrics.column.";

/// The mode of each primitive field of `schema`, from the `write.metadata.metrics.*` properties, as Java reads them.
std::map<FieldId, MetricsMode> metrics_modes(const TableMetadata& metadata, const Schema& schema);

/// The properties that keep statistics for these columns and no others. A name is found as SQL finds it, may have
/// dots, and stands for every primitive field within it. Throws Config for one that `schema` lacks.
Properties metrics_only_for(const Schema& schema, std::span<const std::string> columns);

/// The names of the columns by which the table's rows are identified, partitioned or sorted.
std::vector<std::string> layout_columns(const TableMetadata& metadata);

/// Java orders a UUID as two signed longs. Given bounds that differ in either sign, it prunes rows that match.
bool bounds_mislead_java(const Type& type, const Value& least, const Value& greatest);

/// Sets the bounds of `stats` from a column's exact least and greatest values, as far as `mode` allows. A shortened
/// upper bound is rounded up, or left out if it cannot be.
void set_bounds(ColumnStats& stats, const Type& type, MetricsMode mode, const Value& least, const Value& greatest);

}  // namespace floeline::iceberg
