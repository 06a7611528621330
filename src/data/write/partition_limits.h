#pragma once

#include "exec/rows.h"
#include "iceberg/metadata/table.h"

namespace floeline::data {

/// Throws Input if a row's partition value does not fit its type, as the hour of an infinite timestamp does not. It
/// would wrap around, and engines that skip partitions would then miss the row.
void check_partition_values(const exec::Batch& rows, const iceberg::Schema& schema, const iceberg::PartitionSpec& spec);

}  // namespace floeline::data
