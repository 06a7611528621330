#pragma once

#include "iceberg/manifests/data_file.h"

namespace floeline::iceberg {

/// The files that one snapshot adds and removes, data and deletes alike.
struct FileChanges {
  std::vector<DataFile> added;
  /// Files from a scan plan. Deletes that refer only to a removed data file are removed with it, listed or not.
  std::vector<DataFile> removed;
};

}  // namespace floeline::iceberg
