#pragma once

#include "exec/rows.h"
#include "iceberg/planning/expression.h"

namespace floeline::data {

/// A set of whole numbers, as closed intervals that ascend.
using Intervals = std::vector<std::pair<std::int64_t, std::int64_t>>;

/// `number` must be above those that are there.
void append_number(Intervals& intervals, std::int64_t number);
bool holds_number(const Intervals& intervals, std::int64_t number);
/// A filter that passes the field's values in the set.
iceberg::Expression covering(const Intervals& intervals, iceberg::FieldId field);

/// The rows in which each of these columns, all of type long, holds one of its numbers.
exec::RowSourcePtr rows_within(exec::RowSourcePtr rows, std::vector<std::pair<int, Intervals>> tests);

}  // namespace floeline::data
