#pragma once

#include "exec/rows.h"
#include "formats/files.h"

namespace floeline::formats {

/// A top-level column of a Parquet input file.
struct StoredColumn {
  std::string name;
  /// With `unknown` where it can hold only NULL. Nothing if its type is declared, or it is unused and may not convert.
  std::optional<iceberg::Type> type;
  /// Only for an unused column: the type that holds all of its values, if there is one.
  std::optional<iceberg::Type> exact_type;
  /// Its leaf columns in Parquet.
  std::vector<int> leaves;
};

/// A column with no name is called `index` if it is the first, and otherwise by its place, as `column_3`. Throws
/// Unsupported if Iceberg has no type for one that is used.
std::vector<StoredColumn> stored_columns(const arrow::Schema& schema, const FileOptions& options);

/// Whether every value of one type is sure to fit the other.
bool always_fits(const iceberg::Type& stored, const iceberg::Type& wanted);

}  // namespace floeline::formats
