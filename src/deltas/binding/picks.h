#pragma once

// Aggregates that take their value from one row, such as arg_max() and first(). That row is the least or the greatest
// by a sort key, so they are kept up as min() and max() are.

#include "deltas/binding/builder.h"

namespace floeline::deltas {

struct Pick {
  bool takes_last = false;
  bool skips_nulls = false;
  /// For one that orders rows by a second argument.
  std::string_view direction;
};

/// Null for any other call.
const Pick* find_pick(const Json& call);

/// A struct of a row's sort key and its "value", which is NULL if the call ignores the row. Nothing if the call has no
/// order, or has a type that such a struct does not suit.
std::optional<Expression> value_with_sort_key(Builder& builder, const Json& call);

}  // namespace floeline::deltas
