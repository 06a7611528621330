#pragma once

#include "deltas/binding/builder.h"
#include "deltas/binding/names.h"

namespace floeline::deltas {

/// The fallback for a query that reads only sources, which `scan` gives. It runs as it was written, on the rows of the
/// keys that changed if it has a scope, and its result is stored.
BoundQuery bind_as_written(Builder& builder, Json node,
                           const std::function<BoundQuery(const sql::RelationName&)>& scan);

}  // namespace floeline::deltas
