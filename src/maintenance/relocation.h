#pragma once

#include "catalog/sql/moved_tables.h"

namespace floeline::maintenance {

struct RelocationResult {
  /// Manifests, manifest lists and delete files, which name other files.
  std::int64_t rewritten_files = 0;
  /// Those that were only at the old place.
  std::int64_t copied_files = 0;
};

/// Makes every snapshot of the table name its files where they now are, under the same ids and sequence numbers. Data
/// files stay as they are, and the old place is only read.
///
/// `commit` is given the new metadata file. Until it has returned the table is as it was, so a kill loses nothing.
RelocationResult relocate(const Context& context, const std::shared_ptr<io::Storage>& storage,
                          const catalog::MovedTable& moved, const std::function<void(const std::string&)>& commit);

}  // namespace floeline::maintenance
