#pragma once

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// Stores the first `count` rows, which is at least 1. `order` is a list for ORDER BY that leaves no ties between
/// different rows, and the result has just its columns.
OperatorPtr make_limit(OperatorPtr input, Expression order, std::int64_t count);

}  // namespace floeline::deltas
