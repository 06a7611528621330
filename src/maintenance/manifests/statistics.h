#pragma once

// Limits a table's column statistics to chosen columns.

#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::maintenance {

/// Sets the properties that make every engine keep statistics for these columns only. A chosen column that already has
/// a metrics mode other than `none` keeps it. Throws Config for a column that the table lacks.
void choose_stats_columns(iceberg::TableMetadata& metadata, std::span<const std::string> columns);

/// The columns of the current schema for which writers keep statistics, ascending.
std::vector<iceberg::FieldId> stats_column_ids(const iceberg::TableMetadata& metadata);

/// Drops a file's statistics for all columns but `kept`, which must ascend. Those of a position delete's path and
/// position stay, since readers find the data file by them. Returns the estimated fraction of the entry's size left.
double strip_statistics(iceberg::DataFile& file, std::span<const iceberg::FieldId> kept);

}  // namespace floeline::maintenance
