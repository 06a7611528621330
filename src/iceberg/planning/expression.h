#pragma once

#include <functional>
#include <memory>

#include "iceberg/metadata/partition.h"

namespace floeline::iceberg {

/// A filter, used only to skip what cannot match: whoever reads the rows tests them again. It has no NOT, so leaving
/// out a part of an AND is always safe. As in SQL, NULL passes no comparison; as in DuckDB, NaN is equal to itself and
/// above every number, and -0.0 equals 0.0.
struct Expression {
  enum class Op : std::uint8_t { True, False, And, Or, IsNull, NotNull, Lt, LtEq, Gt, GtEq, Eq, NotEq, In };

  Op op = Op::True;
  FieldId field_id = 0;
  /// The literal that a comparison tests against. It has the field's type, and is never NULL.
  Value value;
  std::vector<Expression> children;
  /// The literals of In, in order. None is a float. They are shared, since a filter is copied for every file.
  std::shared_ptr<const std::vector<Value>> values;

  /// Build an AND or an OR, simplifying away children that are True or False.
  static Expression all_of(std::vector<Expression> children);
  static Expression any_of(std::vector<Expression> children);
};

/// What is known of a column's values in a manifest, file or row group. The default knows nothing.
struct ColumnRange {
  /// Bounds on the values that are neither NULL nor NaN. NULL means unknown.
  Value lower;
  Value upper;
  bool may_hold_null = true;
  bool may_hold_nan = true;
  /// False when every row is NULL or NaN.
  bool may_hold_others = true;
};

/// False only if no row within the ranges can match.
bool might_match(const Expression& filter, const std::function<ColumnRange(FieldId)>& range_of);

/// Turns a filter on rows into one on the spec's partition fields. Every partition with a matching row passes it.
Expression project_to_partitions(const Expression& filter, const PartitionSpec& spec, const Schema& schema);

}  // namespace floeline::iceberg
