#pragma once

#include "base/context.h"
#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table.h"

namespace floeline::iceberg {

using DeleteFiles = std::vector<std::shared_ptr<const DataFile>>;

/// A live data file and the delete files that apply to it. A deletion vector supersedes all position delete files.
/// Their statistics are dropped after pruning, so that a plan stays small.
struct LiveFile {
  DataFile file;
  DeleteFiles deletes;
};

/// The files of `snapshot` that may hold a row matching `filter`, whose ids are those of `schema`. A null snapshot has
/// none. Manifests are read in parallel, but the result's order is deterministic. Neither the snapshot nor the schema
/// needs to be in the table's metadata yet.
std::vector<LiveFile> plan_scan(const Context& context, const Table& table, const Snapshot* snapshot,
                                const Schema& schema, const Expression& filter = {});

}  // namespace floeline::iceberg
