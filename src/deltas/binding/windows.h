#pragma once

#include "deltas/binding/builder.h"

namespace floeline::deltas {

/// Gives `rows` a column for each window, whose names are resolved.
Columns add_windows(Builder& builder, OperatorPtr& rows, const std::vector<Json>& windows);

/// Keeps the first rows of each partition. `order` leaves no ties between different rows.
void keep_first_rows(Builder& builder, OperatorPtr& rows, const Columns& partition, const Expression& order,
                     std::int64_t count);

}  // namespace floeline::deltas
