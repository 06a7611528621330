#pragma once

#include "cluster/cluster.h"

namespace floeline::cluster {

/// Whether a region has the identifier's columns. Each shard then needs only its own share of the region's keys.
bool is_settled_in_shards(std::span<const int> columns, const data::MergeRules& rules);

/// Changes held in shuffle files, in shards by key. Each shard is merged as a change set of its own.
std::unique_ptr<engine::Changes> changes_on(Cluster& cluster, const iceberg::Table& table,
                                            const iceberg::Schema& schema, data::MergeRules rules,
                                            std::int64_t expected_rows);

}  // namespace floeline::cluster
