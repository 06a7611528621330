#pragma once

#include "deltas/binding/binder.h"

namespace floeline::deltas {

/// UNION, INTERSECT and EXCEPT. All but UNION ALL are a stored count of each row on either side.
BoundQuery bind_set_operation(Binder& binder, const Json& node, const Names* outer);

}  // namespace floeline::deltas
