#pragma once

#include "base/context.h"
#include "iceberg/metadata/table.h"

namespace floeline::maintenance {

/// The table's earlier metadata files that have left its metadata log, newest first. They are found without listing,
/// through the log of the oldest file of each log, as far as those files exist.
std::vector<std::string> superseded_metadata_files(const Context& context, const iceberg::Table& table);

/// Removes them, unless the table sets `write.metadata.delete-after-commit.enabled` to false. Gives their number.
std::int64_t remove_old_metadata(const Context& context, const iceberg::Table& table, bool is_dry_run);

}  // namespace floeline::maintenance
