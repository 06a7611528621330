#pragma once

#include <span>

#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::commit {

/// A snapshot's operation, counts and totals, under the keys that Iceberg's Java library uses. A total that the parent
/// lacks is left out.
iceberg::Properties summarize(const iceberg::Snapshot* parent, std::span<const iceberg::DataFile> added,
                              std::span<const iceberg::DataFile> removed);

}  // namespace floeline::commit
