#pragma once

#include "data/merge/merge_resolve.h"
#include "data/scan/table_scan.h"
#include "data/write/write_log.h"

namespace floeline::data {

/// The schema, then the two columns of v3's row lineage.
iceberg::Schema with_lineage(iceberg::Schema schema);

/// `write.merge.mode`
bool merges_on_read(const iceberg::TableMetadata& metadata);

/// The Write stage: new rows by partition, and deletions by the data file that they come from. `log` may be null.
iceberg::FileChanges write_merge(const Context& context, const iceberg::Table& table, const ChangeSet& changes,
                                 const Resolution& resolution, const TableScan& stored,
                                 const PositionExchange& deletions, WriteLog* log);

/// The deletions alone. A rewritten file gets the columns of `schema`.
iceberg::FileChanges write_deletions(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
                                     const TableScan& stored, const PositionExchange& deletions);

}  // namespace floeline::data
