#pragma once

#include <span>

#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/metadata.h"

namespace floeline::commit {

/// Nothing if the summary lacks it. With no snapshot, every count is 0.
std::optional<std::int64_t> count_in_summary(const iceberg::Snapshot* snapshot, const char* key);

/// A snapshot's operation, counts and totals, under the keys that Iceberg's Java library uses. A total that the parent
/// lacks is left out.
iceberg::Properties summarize(const iceberg::Snapshot* parent, std::span<const iceberg::DataFile> added,
                              std::span<const iceberg::DataFile> removed);

}  // namespace floeline::commit
