#pragma once

#include "deltas/binding/builder.h"
#include "deltas/operators/grouping.h"

namespace floeline::deltas {

struct Aggregated {
  /// They have the grouping's outputs too.
  OperatorPtr rows;
  /// One for each call.
  Columns values;
  /// If every call is made of parts. Otherwise the groups that change are worked out again.
  bool is_of_parts = false;
};

/// `calls` are aggregates whose arguments are resolved, and hold no subquery.
Aggregated aggregate(Builder& builder, OperatorPtr rows, const Grouping& grouping, const std::vector<Json>& calls);

/// Whether an aggregate gives the very same value however often DuckDB works it out.
bool is_repeatable(Builder& builder, const Json& call);

/// Each value of the columns once, with a stored count of its rows.
OperatorPtr distinct(Builder& builder, OperatorPtr rows, const Columns& columns);
/// The same, with a count of the rows that are not NULL in each of `counted`. With no columns it is always one row.
Aggregated count_by(Builder& builder, OperatorPtr rows, const Columns& columns, const Columns& counted);

}  // namespace floeline::deltas
