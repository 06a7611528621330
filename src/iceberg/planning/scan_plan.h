#pragma once

#include "base/context.h"
#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table.h"

namespace floeline::iceberg {

using DeleteFiles = std::vector<std::shared_ptr<const DataFile>>;

/// A live data file and the deletes that apply to it. A deletion vector stands in for all position deletes.
/// Statistics are dropped from both once they have been used, so a plan stays small.
struct LiveFile {
  DataFile file;
  DeleteFiles deletes;
};

/// The files of `snapshot` that may hold a row matching `filter`, whose ids are those of `schema`; none for null.
/// Manifests are streamed in parallel, and the order of the result does not depend on the threads. The snapshot need
/// not be in the table's metadata yet, and neither need the schema.
std::vector<LiveFile> plan_scan(const Context& context, const Table& table, const Snapshot* snapshot,
                                const Schema& schema, const Expression& filter = {});

}  // namespace floeline::iceberg
