#pragma once

#include <memory>

#include "iceberg/metadata/metadata.h"
#include "io/storage.h"

namespace floeline::iceberg {

/// One version of a table's metadata, and the storage that holds its files. Immutable and cheap to copy.
struct Table {
  /// For messages: "namespace.table", or a metadata file's path.
  std::string name;
  std::shared_ptr<const TableMetadata> metadata;
  std::shared_ptr<io::Storage> storage;
};

}  // namespace floeline::iceberg
