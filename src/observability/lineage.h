#pragma once

#include "observability/stream.h"

namespace floeline::observability {

/// Sends OpenLineage run events where OPENLINEAGE_URL says. Null if that is not set.
std::unique_ptr<Outlet> lineage_outlet(const Context& context);

}  // namespace floeline::observability
