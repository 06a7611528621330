#pragma once

#include "deltas/binding/builder.h"

namespace floeline::deltas {

/// Gives `rows` a column for each window, whose names are resolved.
Columns add_windows(Builder& builder, OperatorPtr& rows, std::vector<Json> windows);

}  // namespace floeline::deltas
