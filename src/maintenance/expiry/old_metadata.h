#pragma once

#include "base/context.h"
#include "iceberg/metadata/table.h"

namespace floeline::maintenance {

/// The table's old metadata files that are no longer in its metadata log, newest first. They are found without listing:
/// the oldest file of a log has a log of its own, and so on for as long as those files exist.
std::vector<std::string> superseded_metadata_files(const Context& context, const iceberg::Table& table);

/// Deletes those files and returns their number, unless `write.metadata.delete-after-commit.enabled` is false.
std::int64_t remove_old_metadata(const Context& context, const iceberg::Table& table, bool is_dry_run);

}  // namespace floeline::maintenance
