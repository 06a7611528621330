#pragma once

#include "deltas/binding/binder.h"

namespace floeline::deltas {

/// One SELECT, clause by clause. If it is correlated, the columns that are compared with the outer row become a part
/// of its groups and partitions, so that it is worked out once for all outer rows.
Correlated bind_select(Binder& binder, const Json& select, const Names* outer, Purpose purpose);

}  // namespace floeline::deltas
