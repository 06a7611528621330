#pragma once

#include "deltas/operators/limit.h"

namespace floeline::deltas {

/// Gives the input's rows one more column, `number`. If a condition above it keeps only the first few of each
/// partition, as in a query for each user's latest row, it numbers just those, which a limit stores.
OperatorPtr make_row_number(const OperatorPtr& input, Ranking ranking, Column number);

}  // namespace floeline::deltas
