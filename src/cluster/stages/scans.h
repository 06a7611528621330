#pragma once

#include "cluster/cluster.h"
#include "data/changes/net_changes.h"
#include "data/index/narrowing.h"
#include "iceberg/planning/scan_plan.h"

// Tables as rows for tasks. The driver plans them from metadata, and a split is a bundle of whole files.

namespace floeline::cluster {

/// Rows whose hash of `columns` may be in a filter from make_key_filter().
struct FilterMatch {
  Json filter;
  std::vector<int> columns;
};

/// As Engine::scan(). Nothing is planned, and `match` is not called, until they are asked for their splits.
exec::RowSourcePtr plan_scan(Cluster& cluster, const iceberg::Table& table, const iceberg::Snapshot* snapshot,
                             const iceberg::Schema& schema, const iceberg::Expression& filter,
                             std::function<FilterMatch()> match = nullptr);

/// As data::changed_rows().
data::ChangedRows plan_changed_rows(Cluster& cluster, const iceberg::Table& table,
                                    std::span<const iceberg::ChangedFile> changed, const iceberg::Schema& schema);

/// The rows to decode in each file.
std::vector<std::int64_t> weights_of(std::span<const iceberg::LiveFile> files,
                                     std::span<const data::FoundRows> found = {});

/// What the driver found in indexes for the files from `begin` up to `end`. The task reads the keys for itself.
Json json_of_found(std::span<const data::FoundRows> found, std::size_t begin, std::size_t end);
std::vector<data::FoundRows> found_from_json(const Json& json);

}  // namespace floeline::cluster
