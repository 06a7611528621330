#pragma once

#include "iceberg/metadata/table.h"
#include "iceberg/types/schema.h"

namespace floeline::sources {

/// The list of files in state of version 1, which lies under the target's folder and knows files by content alone.
struct ReleasedList {
  std::vector<std::string> hashes;
  std::vector<iceberg::Field> columns;

  /// Throws NotFound or Corrupt.
  static ReleasedList read(const iceberg::Table& target, const std::string& location);
};

}  // namespace floeline::sources
