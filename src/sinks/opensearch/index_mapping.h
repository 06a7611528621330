#pragma once

#include "base/json/json.h"
#include "iceberg/types/schema.h"

namespace floeline::sinks {

// Derives an index's mapping from a table's schema.

/// A mapping's `properties` for rows of the schema. `overrides` holds the user's own mappings of some columns.
Json properties_for(const iceberg::Schema& schema, const Json& overrides);

/// The part of `wanted` that `present` lacks, at any depth. What is mapped already cannot be changed.
Json missing_properties(const Json& wanted, const Json& present);

}  // namespace floeline::sinks
