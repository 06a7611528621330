#pragma once

#include "exec/rows.h"
#include "iceberg/metadata/partition.h"

namespace floeline::data {

/// The rows of one batch that belong to one partition.
struct PartitionRows {
  iceberg::Partition partition;
  /// The rows' indices in the batch, ascending.
  std::vector<std::int32_t> rows;
};

/// Groups a batch by partition. The batch starts with the schema's columns, and may have more.
std::vector<PartitionRows> group_by_partition(const exec::Batch& batch, const iceberg::Schema& schema,
                                              const iceberg::PartitionSpec& spec);

/// The batch's row numbers in the sort order, which has no unknown transform. Ties keep their order.
std::vector<std::int32_t> sorted_rows(const exec::Batch& batch, const iceberg::Schema& schema,
                                      const iceberg::SortOrder& order);

}  // namespace floeline::data
