#pragma once

#include "cluster/cluster.h"

namespace floeline::cluster {

/// Whether the stored rows of a region with these columns can be told within the shards, however many keys it has.
bool is_settled_in_shards(std::span<const int> columns, const data::MergeRules& rules);

/// Changes that lie in the present work's shuffle files, in shards by key. Each shard is merged as a change set of its
/// own.
std::unique_ptr<engine::Changes> changes_on(Cluster& cluster, const iceberg::Table& table,
                                            const iceberg::Schema& schema, data::MergeRules rules,
                                            std::int64_t expected_rows);

}  // namespace floeline::cluster
