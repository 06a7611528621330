#pragma once

// Column statistics on chosen columns only.

#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::maintenance {

/// Sets the properties by which every engine keeps statistics for these columns alone. One that has a mode of its own
/// keeps it. Throws Config for a column that the table lacks.
void choose_stats_columns(iceberg::TableMetadata& metadata, std::span<const std::string> columns);

/// The columns of the current schema for which writers keep statistics, ascending.
std::vector<iceberg::FieldId> stats_column_ids(const iceberg::TableMetadata& metadata);

/// Drops a file's statistics for all columns but `kept`, which ascend. The path and the position of position deletes
/// always stay: readers find the data file by them. Gives the share of the entry's size that is left.
double strip_statistics(iceberg::DataFile& file, std::span<const iceberg::FieldId> kept);

}  // namespace floeline::maintenance
