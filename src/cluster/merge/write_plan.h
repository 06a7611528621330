#pragma once

#include "cluster/cluster.h"
#include "iceberg/planning/scan_plan.h"

// Dividing the Write stage into tasks.

namespace floeline::cluster {

/// Each gets whole partitions, unless one is too large for a task. `written` has written_schema().
std::vector<Json> plan_row_writing(Cluster& cluster, const iceberg::Table& table, const iceberg::Schema& schema,
                                   int spec_id, const ShuffleFiles& written, bool keeps_row_ids);

/// Each gets some of the files that lose rows. `deletions` number them by their place in `files`.
std::vector<Json> plan_row_removal(Cluster& cluster, const iceberg::Table& table, const iceberg::Schema& schema,
                                   std::span<const iceberg::LiveFile> files, const ShuffleFiles& deletions);

}  // namespace floeline::cluster
