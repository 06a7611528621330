#pragma once

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// One use of a source. `columns` has one for each of its own. It takes on any condition.
OperatorPtr make_scan(SourceReader& source, const Columns& columns);

}  // namespace floeline::deltas
