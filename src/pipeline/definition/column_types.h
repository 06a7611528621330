#pragma once

// Iceberg has no JSON, ENUM or 128-bit integer. A table may say in a property which of its columns were of such types,
// so that `total // 7` or `document[1]` means over the table what it would mean over its query.

#include <optional>
#include <string>

#include "iceberg/metadata/metadata.h"

namespace floeline::pipeline {

/// A subquery that reads the table, which SQL calls `name`, with those types. Nothing if it has no such column.
std::optional<std::string> with_declared_types(const iceberg::TableMetadata& metadata, const std::string& name);

}  // namespace floeline::pipeline
