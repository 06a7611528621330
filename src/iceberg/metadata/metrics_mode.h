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
/// A column's name follows this prefix.
constexpr const char* kColumnMetricsPrefix = "write.metadata.metrics.column.";

/// The mode of each primitive field of `schema`, from the `write.metadata.metrics.*` properties, as Java reads them.
std::map<FieldId, MetricsMode> metrics_modes(const TableMetadata& metadata, const Schema& schema);

/// The properties that keep statistics for these columns and no others. Names are matched as in SQL, may be dotted, and
/// cover every primitive field nested in them. Throws Config for a name that `schema` lacks.
Properties metrics_only_for(const Schema& schema, std::span<const std::string> columns);

/// The names of the columns by which the table's rows are identified, partitioned or sorted.
std::vector<std::string> layout_columns(const TableMetadata& metadata);

/// Whether Java would prune matching rows given these bounds. It orders a UUID as two signed longs, so UUID bounds
/// mislead it if they differ in either sign.
bool bounds_mislead_java(const Type& type, const Value& least, const Value& greatest);

/// Sets the bounds of `stats` from a column's exact least and greatest values, as far as `mode` allows. A shortened
/// upper bound is rounded up, or left out if it cannot be.
void set_bounds(ColumnStats& stats, const Type& type, MetricsMode mode, const Value& least, const Value& greatest);

}  // namespace floeline::iceberg
