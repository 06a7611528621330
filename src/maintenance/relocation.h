#pragma once

#include "catalog/sql/moved_tables.h"

namespace floeline::maintenance {

struct RelocationResult {
  /// Manifests, manifest lists and delete files. They contain the locations of other files, so they are rewritten.
  std::int64_t rewritten_files = 0;
  /// Files that existed only at the old location, and were copied.
  std::int64_t copied_files = 0;
};

/// Updates a moved table so that every snapshot names its files where they now are, under the same ids and sequence
/// numbers. Data files are not changed, and the old location is only read.
///
/// `commit` is called with the new metadata file. Until it returns the table is unchanged, so a kill loses nothing.
RelocationResult relocate(const Context& context, const std::shared_ptr<io::Storage>& storage,
                          const catalog::MovedTable& moved, const std::function<void(const std::string&)>& commit);

}  // namespace floeline::maintenance
